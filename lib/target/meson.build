sources += files(
  'chip.cpp',
)
