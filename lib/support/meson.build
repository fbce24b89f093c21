sources += files(
  'config_file.cpp',
  'error.cpp',
  'fmt.cpp',
  'folders.cpp',
  'hash.cpp',
  'heap.cpp',
  'log.cpp',
  'mapped_file.cpp',
  'memory.cpp',
  'output_file.cpp',
  'parallel.cpp',
  'process.cpp',
  'progress.cpp',
  'spare_file.cpp',
  'temporary.cpp',
  'text.cpp',
  'utf8.cpp',
  'workers.cpp',
)

# Not for the library, whose users have allocators of their own, nor under a sanitizer, which has.
program_sources = sanitized ? [] : files('small_blocks.cpp')
