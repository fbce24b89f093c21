#!/usr/bin/env bash
# Runs the unit tests and the Python tests under ASan and UBSan, or under TSan. Run test/run.sh first.
# Usage: test/sanitize/run.sh address|thread [PYTEST_ARGUMENT...]
set -euo pipefail
cd "$(dirname "$0")/../.."
kind=${1:?give address or thread}
shift
test/sanitize/build.sh "$kind" all test/unit_tests test/device/loader test/device/golden \
  test/fuzz/replay test/sanitize/threads

# Reports go to files, since a test that expects a failure would not notice one.
export OMFORGE_SANITIZER=$kind OMFORGE_BUILD=$PWD/build-$kind
reports=$OMFORGE_BUILD/reports
rm -rf "$reports"
mkdir "$reports"
options="log_path=$reports/report:external_symbolizer_path=/usr/bin/llvm-symbolizer:allocator_may_return_null=1"
export ASAN_OPTIONS=$options:malloc_context_size=2 UBSAN_OPTIONS=$options:print_stacktrace=1
export LSAN_OPTIONS=suppressions=$PWD/test/sanitize/leaks.txt:print_suppressions=0
export TSAN_OPTIONS=$options:die_after_fork=0 # a forked child may start workers of its own
TSAN_OPTIONS+=:suppressions=$PWD/test/sanitize/threads.txt

status=0
"$OMFORGE_BUILD/test/unit_tests" '~[data]' || status=1
build/venv/bin/pytest --numprocesses=auto --dist=worksteal "$@" || status=1
if grep --recursive SUMMARY "$reports"; then status=1; fi
exit $status
