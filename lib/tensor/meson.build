sources += files(
  'npy.cpp',
  'tensor.cpp',
  'weight.cpp',
)
