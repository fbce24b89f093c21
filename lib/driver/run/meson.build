sources += files(
  'array_files.cpp',
  'run_file.cpp',
  'run_model.cpp',
  'run_watchers.cpp',
  'samples.cpp',
  'source_names.cpp',
  'ungroup.cpp',
)
