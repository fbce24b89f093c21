sources += files(
  'error.cpp',
  'fmt.cpp',
  'log.cpp',
  'mapped_file.cpp',
  'output_file.cpp',
  'parallel.cpp',
  'text.cpp',
)
