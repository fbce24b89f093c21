# The pool of threads alone, under TSan.
checks = sanitized ? [] : '-fsanitize=thread'
executable('threads', 'threads.cpp', '../../lib/support/parallel.cpp',
  include_directories: lib_includes, dependencies: threads, cpp_args: checks, link_args: checks,
  override_options: ['optimization=1'], build_by_default: false)
