test_sources = files(
  'main.cpp',
  'core/copy_test.cpp',
  'core/maths_test.cpp',
  'core/tally_test.cpp',
  'driver/verify_test.cpp',
  'import/operators_page_test.cpp',
  'ir/dim_test.cpp',
  'om/check_test.cpp',
  'om/container_test.cpp',
  'om/inspect_test.cpp',
  'om/records_test.cpp',
  'om/shared_parser_test.cpp',
  'ops/padding_test.cpp',
  'ops/verify_test.cpp',
  'passes/groups_test.cpp',
  'passes/lower_test.cpp',
  'passes/simplify_test.cpp',
  'plan/plan_test.cpp',
  'support/support_test.cpp',
  'tensor/weight_test.cpp',
)

# The library is optimised; optimising the tests too would only slow the build.
unit_tests = executable('unit_tests', test_sources,
  dependencies: [library, dependency('catch2')],
  cpp_args: vector_args + ['-DOMFORGE_SOURCE_ROOT="@0@"'.format(meson.project_source_root())],
  override_options: ['optimization=0'],
  build_by_default: false)

# The tests tagged [data] are run, or reported as skipped, by test_unit.py.
test('unit', unit_tests, args: ['~[data]'], timeout: 300)

subdir('device')
subdir('fuzz')
subdir('sanitize')
