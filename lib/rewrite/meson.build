sources += files(
  'pattern.cpp',
  'rewrite.cpp',
)
