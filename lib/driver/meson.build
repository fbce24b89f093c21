sources += files(
  'convert.cpp',
  'diff.cpp',
  'fusion_result.cpp',
  'graph_dumps.cpp',
  'own_route.cpp',
  'refit_route.cpp',
  'report.cpp',
  'varying.cpp',
)

subdir('batch')
subdir('flags')
subdir('handover')
subdir('job')
subdir('modes')
subdir('page')
subdir('run')
subdir('verify')
