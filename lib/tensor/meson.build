sources += files(
  'allowance.cpp',
  'equal_weights.cpp',
  'npy.cpp',
  'npz.cpp',
  'tensor.cpp',
  'weight.cpp',
)
