omforge = executable('omforge', 'omforge.cpp', program_sources, dependencies: library, link_args: program_link_args, install: true)
omtool = executable('omtool', 'omtool.cpp', program_sources, dependencies: [library, dependency('CLI11')], link_args: program_link_args, install: true)

# The name atc, for env.sh to put on PATH. It is installed in a folder of its own, where it can replace no real atc.
run_command('ln', '--symbolic', '--force', 'omforge', meson.current_build_dir() / 'atc', check: true)
as_atc = get_option('libexecdir') / 'omforge'
install_data('env.sh', install_dir: as_atc, install_tag: 'runtime')
# The link is relative, so that the tree can be unpacked anywhere.
from_there = run_command('realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', get_option('prefix') / as_atc, get_option('prefix') / get_option('bindir') / 'omforge', check: true)
install_symlink('atc', pointing_to: from_there.stdout().strip(), install_dir: as_atc, install_tag: 'runtime')

emulator = meson.is_cross_build() ? [find_program('qemu-' + host_machine.cpu_family())] : []
foreach name, program : {'omforge': omforge, 'omtool': omtool}
  custom_target(name + '.1',
    output: name + '.1',
    command: [python, files('make_man_page.py'), meson.project_version(), emulator, program],
    capture: true,
    install: true, install_dir: get_option('mandir') / 'man1', install_tag: 'man')
  install_data('completion.bash',
    rename: name, install_dir: get_option('datadir') / 'bash-completion/completions', install_tag: 'runtime')
endforeach
