sources += files(
  'arithmetic.cpp',
  'idioms.cpp',
  'layers.cpp',
)
