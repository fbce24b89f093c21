omforge = executable('omforge', 'omforge.cpp', dependencies: [library, dependency('CLI11')], link_args: program_link_args, install: true)
omtool = executable('omtool', 'omtool.cpp', dependencies: [library, dependency('CLI11')], link_args: program_link_args, install: true)
