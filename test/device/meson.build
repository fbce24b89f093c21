# Programs for the chip's ARM core, which the Python tests run under qemu.
arm_test_command = [arm_compiler, '-std=c++20', '-march=armv8-a', '-O1', '-Wall', '-Wextra', '-Werror']

custom_target('loader',
  input: 'loader.cpp',
  output: 'loader',
  command: arm_test_command + ['@INPUT@', '-o', '@OUTPUT@'],
  build_by_default: false)
