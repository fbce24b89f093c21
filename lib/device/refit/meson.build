sources += files(
  'changes.cpp',
  'compiled.cpp',
  'forms.cpp',
  'likeness.cpp',
  'locate.cpp',
  'operations.cpp',
  'output.cpp',
  'precision.cpp',
  'refit.cpp',
  'retraining.cpp',
  'structure.cpp',
)
