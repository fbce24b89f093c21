"""What `meson install` gives. The packages are checked by test/release/check_packages.py."""

import json
import re
import subprocess

import numpy as np
import pytest

import harness
import installed
from networks import SAMPLE, SAMPLE_ARGS, SAMPLE_INPUT

links = pytest.mark.skipif(harness.SANITIZED, reason="g++ cannot link a library that clang has sanitized")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    harness.succeed("flock", harness.BUILD, "meson", "install", "-C", harness.BUILD, f"--destdir={root}")
    (program,) = root.glob("**/bin/omforge")
    return program.parents[1]


@links
def test_the_programs_and_the_sample(prefix, tmp_path):
    installed.check_programs(prefix, tmp_path)
    installed.check_library(prefix, tmp_path)


@links
def test_the_library_converts_and_runs(prefix, tmp_path):
    installed.compile_against(prefix, harness.ROOT / "test" / "cli" / "library_user.cpp", tmp_path / "user")
    SAMPLE_INPUT.tofile(tmp_path / "image.bin")
    ranges = ["--input_shape=image:1~4,3,32,32", "--kernels=none"]
    for flags in ([], ranges):
        printed = installed.run_bare("./user", *SAMPLE_ARGS, *harness.ORIGIN.flags, *flags, cwd=tmp_path)
        *lines, facts = printed.split("\n", 5)
        assert lines == ["10001 0", "0 1", "0 1", "0 1", "E10001"]
        assert json.loads(facts)["chip"] == "Ascend910B4"
        got = np.fromfile(tmp_path / "output.bin", np.float32).reshape(1, 10)
        harness.assert_close([got], harness.reference(SAMPLE, [SAMPLE_INPUT]), harness.ORIGIN.limit)


def test_the_man_pages_have_every_flag(prefix):
    flags = re.findall(r"^\| `(--\w+)` ", (harness.ROOT / "docs" / "flags.md").read_text(), re.MULTILINE)
    assert len(flags) > 100
    for name, words in {"omforge": flags, "omtool": ["omtool check", "--json", "--output-dir"]}.items():
        done = harness.succeed(
            "groff", "-man", "-Tascii", "-ww", "-P-cbou", prefix / f"share/man/man1/{name}.1"
        )
        assert done.stderr == ""
        assert [word for word in words if word not in done.stdout] == []


def test_completion(prefix, tmp_path):
    (tmp_path / "net.onnx").touch()

    def offers(line):
        script = f"""
            source /usr/share/bash-completion/bash_completion
            source {prefix}/share/bash-completion/completions/{line.split()[0]}
            COMP_LINE=$0 COMP_POINT=${{#0}} COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            _$1 "$1"; echo "${{COMPREPLY[@]}}"
        """
        command = ["/bin/bash", "-c", script, line, *re.findall(r"=|[^ =]+", line)]
        path = {"PATH": f"{prefix}/bin:/usr/bin:/bin"}
        return subprocess.run(command, cwd=tmp_path, env=path, capture_output=True, text=True).stdout.split()

    assert offers("omforge --soc") == ["--soc_version="]
    assert offers("omforge --kernels=a") == ["auto", "aicpu"]
    assert offers("omforge --model=n") == offers("omforge --model n") == ["net.onnx"]
    assert "Ascend310B4" in offers("omforge --soc_version=Ascend310B")
    assert offers("omtool ins") == ["inspect"]
    assert offers("omtool inspect --j") == ["--json"]
    assert offers("omtool --v") == ["--version"]
