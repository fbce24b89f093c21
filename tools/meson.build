omforge = executable('omforge', 'omforge.cpp', dependencies: library, link_args: program_link_args, install: true)
omtool = executable('omtool', 'omtool.cpp', dependencies: [library, dependency('CLI11')], link_args: program_link_args, install: true)

# The name atc, for env.sh to put on PATH. It is installed in a folder of its own, where it can replace no real atc.
run_command('ln', '--symbolic', '--force', 'omforge', meson.current_build_dir() / 'atc', check: true)
as_atc = get_option('libexecdir') / 'omforge'
install_data('env.sh', install_dir: as_atc)
install_symlink('atc', pointing_to: get_option('prefix') / get_option('bindir') / 'omforge', install_dir: as_atc)
