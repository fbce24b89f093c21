sources += files('clean.cpp', 'convert.cpp', 'fuse_weights.cpp', 'layout.cpp', 'moves.cpp', 'passes.cpp',
                 'precision.cpp', 'ranges.cpp', )
