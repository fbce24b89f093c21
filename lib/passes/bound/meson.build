sources += files(
  'moves.cpp',
  'padding.cpp',
  'sums.cpp',
)
