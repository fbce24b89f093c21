sources += files(
  'batch.cpp',
  'job_list.cpp',
  'journal.cpp',
  'progress.cpp',
  'result.cpp',
  'runner.cpp',
)
