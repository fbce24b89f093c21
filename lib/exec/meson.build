sources += files(
  'builder.cpp',
  'fold.cpp',
  'host.cpp',
  'run.cpp',
)
