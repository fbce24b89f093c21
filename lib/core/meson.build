core_sources = files(
  'aipp.cpp', 'attention.cpp', 'bands.cpp',
  'group.cpp',
  'quantize.cpp',
  'control.cpp', 'copy.cpp', 'copy_loops.cpp', 'cube.cpp', 'elementwise.cpp', 'image.cpp', 'index.cpp', 'launch.cpp',
  'layout.cpp', 'maths.cpp', 'norm.cpp', 'panels.cpp', 'pool.cpp', 'program.cpp', 'recurrent.cpp',
  'reduce.cpp', 'quick_maths.cpp', 'sample.cpp', 'tile_loops.cpp', 'suppress.cpp')

# Integers wrap, as the frameworks' do, and scratch is read as whatever type a kernel needs.
core_args = ['-O3', '-fwrapv', '-fno-strict-aliasing', '-fno-exceptions', '-fno-rtti']

# Processors older than AVX2 get the scalar code.
if host_machine.cpu_family() == 'x86_64'
  vector_args = ['-DHWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL)']
else
  vector_args = ['-DHWY_COMPILE_ONLY_STATIC']
endif

# With a sanitizer's checks, -O3 takes minutes. Tracing the comparisons of numbers only slows the fuzzer.
sanitizer_args = sanitized ? ['-O1', '-fno-sanitize-coverage=trace-cmp'] : []
# Highway would give clang and newer GCCs emulated vectors for the scalar code, whose float16 casts are wrong.
scalar_args = ['-DHWY_BROKEN_EMU128=1']
core = static_library('core', core_sources, 'dispatch.cpp', 'tally.cpp',
  include_directories: lib_includes, dependencies: header_libraries,
  cpp_args: core_args + vector_args + scalar_args + sanitizer_args)

# The same sources for the chip's ARM core. Meson adds ccache only to the host's compiler.
ccache = find_program('ccache', required: false)
arm_compiler = find_program('aarch64-linux-gnu-g++')
arm_args = [
  '-std=c++20', '-march=armv8-a', '-mtune=cortex-a53', '-DNDEBUG', '-DHWY_COMPILE_ONLY_STATIC', '-fPIC',
  '-fvisibility=hidden', '-fno-threadsafe-statics', '-fno-stack-protector', '-U_FORTIFY_SOURCE',
  '-ffunction-sections', '-fdata-sections', '-fno-asynchronous-unwind-tables', '-fno-unwind-tables',
  '-I' + meson.project_source_root() / 'lib',
] + core_args + float_args
arm_object = generator(ccache.found() ? ccache : find_program('env'),
  output: '@BASENAME@.o',
  depfile: '@BASENAME@.d',
  arguments: [arm_compiler.full_path()] + arm_args + [
    '@EXTRA_ARGS@', '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
  ])
arm_core = custom_target('arm_core',
  input: [
    arm_object.process(core_sources),
    arm_object.process('device_entry.cpp', extra_args: ['-fno-builtin', '-fno-tree-loop-distribute-patterns']),
  ],
  output: 'arm_core.o',
  command: [arm_compiler, '-r', '@INPUT@', '-o', '@OUTPUT@'])

# Linking with -nostdlib and -z defs proves that the library imports nothing.
device_library = custom_target('device_library',
  input: arm_core,
  output: 'device.so',
  depend_files: 'device.map',
  command: [
    arm_compiler, '-shared', '-nostdlib', '-s', '-Wl,--gc-sections,-z,defs,-z,norelro,--hash-style=both',
    '-Wl,--version-script=' + meson.current_source_dir() / 'device.map', '@INPUT@', '-lgcc', '-o', '@OUTPUT@',
  ])
