project('omforge', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'b_ndebug=true', 'warning_level=2', 'werror=true', 'b_staticpic=false'])

# Fused multiply-add is left to the code that asks for it, so that every processor writes the same bytes.
float_args = ['-ffp-contract=off', '-fno-math-errno']
warning_args = ['-Wshadow=local', '-Wno-missing-field-initializers']
add_project_arguments(
  float_args, meson.get_compiler('cpp').get_supported_arguments(warning_args),
  '-ffunction-sections', '-fdata-sections',
  '-DOMFORGE_VERSION="@0@"'.format(meson.project_version()),
  language: 'cpp')

sanitized = get_option('b_sanitize') != 'none'

# Loading shared libraries would take longer than converting a small model.
protobuf = dependency('protobuf', static: true)
threads = dependency('threads')
header_libraries = [
  dependency('fmt').partial_dependency(compile_args: true, includes: true),
  dependency('libhwy').partial_dependency(includes: true),
  dependency('nlohmann_json'),
]
program_link_args = get_option('b_sanitize') == 'none' ? ['-static-pie', '-Wl,--gc-sections'] : []

python = find_program('python3')

subdir('proto')
subdir('lib')
subdir('lib/omforge')
subdir('tools')
if not meson.is_cross_build()
  subdir('test')
endif

manual = get_option('datadir') / 'doc/omforge'
install_data('LICENSE', 'README.md', 'CHANGELOG.md', install_dir: manual, install_tag: 'doc')
install_subdir('docs', install_dir: manual, install_tag: 'doc')
install_subdir('samples', install_dir: manual, install_tag: 'doc')
