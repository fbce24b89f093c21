# A folder uses only those before it.
layers = [
  'core', 'support', 'tensor', 'ir', 'ops', 'target', 'plan', 'exec', 'om', 'import', 'rewrite', 'passes',
  'device', 'driver',
]

lib_includes = include_directories('.')
sources = []
foreach layer : layers
  subdir(layer)
endforeach

layers_checked = custom_target('layers',
  input: ['check_layers.py', core_sources, sources],
  output: 'layers.stamp',
  command: [python, '@INPUT0@', '@OUTPUT@', layers])

minizip = dependency('minizip', static: true).partial_dependency(link_args: true, links: true)
library_dependencies = [header_libraries, messages, minizip, threads]
library = declare_dependency(
  link_with: [
    static_library('omforge', sources, cpp_pch: sanitized ? '../test/sanitize/common.h' : [],
      include_directories: lib_includes, dependencies: library_dependencies, link_depends: layers_checked),
    core,
  ],
  include_directories: lib_includes,
  dependencies: library_dependencies)
