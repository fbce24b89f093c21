# Programs for the chip's ARM core, which the Python tests run under qemu.
arm_test_args = ['-std=c++20', '-Wall', '-Wextra', '-Werror', '-Wno-missing-field-initializers']
foreach folder : ['lib', 'test']
  arm_test_args += '-I' + meson.project_source_root() / folder
endforeach

foreach name, objects : {'loader': [], 'golden': [arm_core]}
  custom_target(name,
    input: [name + '.cpp', objects],
    output: name,
    depfile: name + '.d',
    command: [arm_compiler, arm_test_args, '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'],
    build_by_default: false)
endforeach
