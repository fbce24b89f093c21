#!/usr/bin/env bash
# Installs, builds and runs every test. Suites on outside data run when OMFORGE_TEST_DATA names its folder.
# Usage: test/run.sh [PYTEST_ARGUMENT...]
set -euo pipefail

# The suites run in different folders.
if [[ -n ${OMFORGE_TEST_DATA:-} ]]; then
  OMFORGE_TEST_DATA=$(realpath --canonicalize-existing "$OMFORGE_TEST_DATA")
fi
cd "$(dirname "$0")/.."

tools/setup.sh all test/unit_tests test/device/loader test/device/golden test/fuzz/replay test/sanitize/threads

tools/install_packages.sh python3-venv bash-completion chromium cmake graphviz groff-base make parallel strace time
[[ -x build/venv/bin/pip ]] || python3 -m venv build/venv
build/venv/bin/pip install --quiet --disable-pip-version-check --requirement test/requirements.txt

meson test -C build --print-errorlogs
build/venv/bin/pytest --numprocesses=auto --dist=worksteal "$@"
