harness = declare_dependency(dependencies: library, link_with: [
  static_library('fuzz_targets', 'fuzzer.cpp', 'targets.cpp', dependencies: library, build_by_default: false,
    cpp_args: '-DOMFORGE_SOURCE_ROOT="@0@"'.format(meson.project_source_root())),
  static_library('mutator', 'mutator.cpp', cpp_args: '-fno-sanitize=all', build_by_default: false),
])

if get_option('cpp_args').contains('-fsanitize=fuzzer-no-link')
  executable('fuzzer', dependencies: harness, link_args: '-fsanitize=fuzzer')
endif

# Sanitizing all of the library takes too long for every test run. So the code that takes bytes and text apart
# is compiled again, and takes the place of the library's. All the rest gets ASan's heap and its checked memcpy.
parsers = []
foreach name : [
  'driver/flags/input_shape', 'import/air/wire', 'import/caffe/weights', 'import/onnx/wire',
  'import/tensorflow/wire', 'om/container', 'om/records', 'support/config_file', 'support/mapped_file',
  'support/text', 'tensor/npy',
]
  parsers += meson.project_source_root() / 'lib' / name + '.cpp'
endforeach
checks = sanitized ? [] : ['-fsanitize=address,undefined', '-fno-sanitize-recover=all']
executable('replay', 'replay.cpp', sanitized ? [] : parsers,
  dependencies: harness, cpp_args: checks, link_args: checks, override_options: ['optimization=0'],
  build_by_default: false)
