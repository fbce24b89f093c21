#!/usr/bin/env bash
# Installs and builds omforge, converts a small classifier, then checks, shows and runs the result on the host.
set -euo pipefail
cd "$(dirname "$0")/.."

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

tools/setup.sh
mkdir -p build/samples

show build/tools/omforge --model=samples/classifier.onnx --framework=5 --input_shape=image:1,3,32,32 \
  --soc_version=Ascend310B4 --output=build/samples/classifier
show build/tools/omtool check build/samples/classifier.om
show build/tools/omtool inspect build/samples/classifier.om
show build/tools/omtool run build/samples/classifier.om --input samples/image.npy --output-dir build/samples
