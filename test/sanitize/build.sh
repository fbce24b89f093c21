#!/usr/bin/env bash
# Builds ninja targets with clang into build-address (ASan, UBSan and the fuzzer's coverage) or build-thread (TSan).
# Usage: test/sanitize/build.sh address|thread [NINJA_ARGUMENT...]
set -euo pipefail
cd "$(dirname "$0")/../.."
kind=${1:?give address or thread}
shift

flags='-gline-tables-only -fpch-instantiate-templates -w'
case $kind in
  address)
    sanitizers=address,undefined
    flags+=' -fsanitize=fuzzer-no-link -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS'
    flags+=' -fno-sanitize=object-size,vptr' # they are slow, and ASan finds the same faults
    ;;
  thread) sanitizers=thread ;;
  *) echo "$kind is neither address nor thread" >&2 && exit 2 ;;
esac

tools/install_packages.sh clang-19 libclang-rt-19-dev llvm mold
[[ -f build-$kind/build.ninja ]] || CXX=clang++-19 CXX_LD=mold meson setup "build-$kind" \
  -Db_sanitize="$sanitizers" -Db_lundef=false -Doptimization=1 -Dwerror=false -Dcpp_args="$flags"
ninja -C "build-$kind" "$@"
