#!/usr/bin/env bash
# Builds the fuzzer with clang under ASan and UBSan, seeds it, and fuzzes each parser in turn, on one core.
# Usage: test/fuzz/run.sh SECONDS [TARGET...]
# Run test/run.sh first. SEEDS may list folders of more small models, split by ":", such as those that the
# tests leave. The corpus and any findings are kept in build-address/fuzz.
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=${1:?give the seconds for each target}
shift
(($#)) || set -- onnx caffe tensorflow air om npy rules config options

test/sanitize/build.sh address test/fuzz/fuzzer
fuzzer=$PWD/build-address/test/fuzz/fuzzer
kept=$PWD/build-address/fuzz
if [[ ! -d $kept/corpus ]]; then
  IFS=: read -ra folders <<<"${SEEDS:-}"
  PYTHONPATH="test" build/venv/bin/python -m fuzz.seed "$kept/corpus" "${folders[@]}"
fi

work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT
cd "$work"
export HOME=$work ASAN_SYMBOLIZER_PATH=/usr/bin/llvm-symbolizer UBSAN_OPTIONS=print_stacktrace=1
export ASAN_OPTIONS=malloc_context_size=2 # whole stacks would take much of the time
status=0
for target in "$@"; do
  if nice -n 19 "$fuzzer" --target="$target" -max_total_time="$seconds" -max_len=65536 -timeout=120 \
    -rss_limit_mb=4096 -artifact_prefix="$kept/$target-" "$kept/corpus/$target" 2>"$kept/$target.log"; then
    echo "$target: clean. $(tail -n 1 "$kept/$target.log")"
  else
    echo "$target: FINDING, see $kept/$target.log"
    status=1
  fi
done
exit $status
