sources += files(
  'cache_key.cpp',
  'compile_cache.cpp',
  'hand_over.cpp',
  'study.cpp',
  'vendor_command.cpp',
)
