sources += files(
  'convert.cpp',
  'input_shape.cpp',
  'options.cpp',
  'report.cpp',
  'run_file.cpp',
)
