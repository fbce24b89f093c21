sources += files(
  'depfile.cpp',
  'job.cpp',
  'job_files.cpp',
  'progress_bar.cpp',
  'summary.cpp',
)
