sources += files('aipp.cpp', 'clean.cpp', 'convert.cpp', 'fuse_weights.cpp', 'gears.cpp',
  'layout.cpp', 'moves.cpp', 'passes.cpp',
                 'ports.cpp',
  'precision.cpp', 'ranges.cpp', )
