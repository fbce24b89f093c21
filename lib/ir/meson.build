sources += files(
  'dim.cpp',
  'graph.cpp',
  'scanner.cpp',
  'signature.cpp',
  'text.cpp',
  'type.cpp',
)
