sources += files(
  'aicpu.cpp',
  'cache.cpp',
  'vendor.cpp',
  'workspace.cpp',
)

sources += custom_target('embedded_library',
  input: ['embed.py', device_library], output: 'library.cpp', command: [python, '@INPUT@', '@OUTPUT@'])

subdir('refit')
