sources += files(
  'config_file.cpp',
  'error.cpp',
  'fmt.cpp',
  'folders.cpp',
  'hash.cpp',
  'heap.cpp',
  'log.cpp',
  'mapped_file.cpp',
  'output_file.cpp',
  'parallel.cpp',
  'process.cpp',
  'text.cpp',
)
