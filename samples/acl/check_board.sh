#!/usr/bin/env bash
# Converts the sample by every route, runs each file on the device, and compares it with `omtool run`.
# Run it on a machine with an Ascend device, after tools/setup.sh and CANN's set_env.sh.
# Usage: samples/acl/check_board.sh [SOC_VERSION]
set -euo pipefail
cd "$(dirname "$0")/../.."

cann=${ASCEND_HOME_PATH:-${ASCEND_TOOLKIT_HOME:-/usr/local/Ascend/ascend-toolkit/latest}}
work=build/samples/acl
failures=0

stop() {
  echo "$1" >&2
  exit 2
}

line() { printf '%-8s %s\n' "$1" "$2"; }

fail() {
  line "$1" "FAILED: $2 (see $work/$1.log)"
  failures=$((failures + 1))
}

# convert NAME MODEL FLAG...
convert() {
  build/tools/omforge --model="samples/$2.onnx" --framework=5 --input_shape=image:1,3,32,32 \
    --soc_version="$chip" --output="$work/$1" "${@:3}" >"$work/$1.log" 2>&1
}

# run NAME MODEL: sets `said` to the program's last line, and returns its status.
run() {
  local status=0
  "$work/run_model" "$work/$1.om" samples/image.npy "$work/$2/output_0.npy" \
    >"$work/$1.out" 2>>"$work/$1.log" || status=$?
  said=$(tee -a "$work/$1.log" <"$work/$1.out" | tail -n 1)
  return "$status"
}

# route NAME MODEL FLAG...
route() {
  if ! convert "$@"; then
    fail "$1" "not converted"
  elif run "$1" "$2"; then
    line "$1" "ok: $said"
  else
    fail "$1" "${said:-the program crashed}"
  fi
}

[[ -x build/tools/omforge ]] || stop "omforge is not built. Run tools/setup.sh first."
[[ -f $cann/include/acl/acl.h ]] || stop "No AscendCL in $cann. Source CANN's set_env.sh first."
rm -rf "$work"
mkdir -p "$work"
"${CXX:-g++}" -std=c++11 -O2 samples/acl/run_model.cpp -o "$work/run_model" \
  -I"$cann/include" -L"$cann/lib64" -Wl,-rpath,"$cann/lib64" -lascendcl
chip=${1:-$("$work/run_model" | tail -n 1)} || stop "The device did not answer: $chip"

for model in classifier retrained; do
  convert "$model" "$model" --kernels=none || stop "$(cat "$work/$model.log")"
  build/tools/omtool run "$work/$model.om" --input samples/image.npy --output-dir "$work/$model" >/dev/null
done

line omforge "$(build/tools/omforge --version | tail -n 1)"
line system "$chip, $(uname -srm), CANN in $(realpath "$cann")"
route aicpu classifier --kernels=aicpu
if command -v atc >/dev/null; then
  route source classifier --kernels=vendor --handover=source
  route air classifier --kernels=vendor --handover=air
  route refit retrained --refit="$work/source.om" --refit_model=samples/classifier.onnx
else
  line vendor "not tried: no atc on PATH, so no hand-over and no refit"
fi

# A file without device code must not load.
status=0
run classifier classifier || status=$?
if ((status == 2)); then line none "ok: $said"; else fail classifier "loaded without device code"; fi

((failures == 0))
