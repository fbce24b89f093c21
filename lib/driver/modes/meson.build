sources += files(
  'check_report.cpp',
  'modes.cpp',
  'single_op_file.cpp',
  'single_op_graph.cpp',
  'single_op_route.cpp',
)
