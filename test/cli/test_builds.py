"""--depfile and --summary, and the build tools' samples, which must rebuild exactly when they should."""

import json
import os
import re
import shlex
import shutil
import subprocess
import threading
import time

import numpy as np
import onnx
import pytest

import harness
from networks import SAMPLE, SAMPLE_ARGS
from toolkit import CHIP, failed

SHAPE = "--input_shape=image:1,3,32,32"
AIPP = "aipp_op { aipp_mode: static input_format: RGB888_U8 }\n"


def omforge(folder, *flags):
    return harness.execute(harness.OMFORGE, *SAMPLE_ARGS, CHIP, "--output=out", *flags, cwd=folder)


def save_apart(path, location):
    """The sample, with its weights in another file."""
    onnx.save(onnx.load(SAMPLE), path, save_as_external_data=True, location="weights")
    (path.parent / "weights").rename(path.parent / location)
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            entry.value = location if entry.key == "location" else entry.value
    path.write_bytes(model.SerializeToString())


def prerequisites(depfile):
    target, *files = shlex.split(depfile.read_text().replace("\\\n", "").splitlines()[0])
    return target, files


def touch(path):
    """Waits out the file system's clock, which ticks every few milliseconds."""
    time.sleep(0.02)
    os.utime(path)


# For each tool: its file, how to set a folder up, and how to build.
TOOLS = {
    "make": ("Makefile", None, "make"),
    "ninja": ("build.ninja", None, "ninja"),
    "cmake-make": ("CMakeLists.txt", "cmake -B out -G 'Unix Makefiles'", "cmake --build out"),
    "cmake-ninja": ("CMakeLists.txt", "cmake -B out -G Ninja", "cmake --build out"),
    "meson": ("meson.build", "meson setup out", "ninja -C out"),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_sample_rebuilds_exactly_when_it_should(tmp_path, tool):
    name, setup, build = TOOLS[tool]
    root = tmp_path / "my 模型"
    folder = shutil.copytree(harness.ROOT / "samples" / "builds", root / "builds")
    model, config, program = root / "classifier.onnx", tmp_path / "aipp.cfg", tmp_path / "bin" / "omforge"
    program.parent.mkdir()
    shutil.copy(harness.OMFORGE, program)
    save_apart(model, "权重 1.data")
    config.write_text(AIPP)
    environment = {"PATH": f"{program.parent}:/usr/bin:/bin"}

    def run(command):
        return subprocess.run(
            command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
        )

    def rebuilds():
        """Builds twice. The second time there must be nothing to do."""
        counts = []
        for _ in range(2):
            done = run(build)
            assert done.returncode == 0, done.stdout + done.stderr
            counts.append(done.stdout.count("ATC run success"))
        assert counts[1] == 0
        return counts[0] == 1

    if setup:
        assert run(setup).returncode == 0
    assert rebuilds()
    harness.succeed(harness.OMTOOL, "check", folder / "out" / "classifier.om")
    touch(config)
    assert not rebuilds()

    more = f"--insert_op_conf={config}" + ("', '" if tool == "meson" else " ")
    (folder / name).write_text((folder / name).read_text().replace(SHAPE, more + SHAPE))
    touch(folder / name)
    assert rebuilds()
    for changed in (model, root / "权重 1.data", config, program):
        touch(changed)
        assert rebuilds(), changed
    (folder / "out" / "classifier.om").unlink()
    assert rebuilds()

    # A failure is tried again, and a file that the model no longer has is forgotten.
    time.sleep(0.02)
    (root / "权重 1.data").write_bytes(b"cut short")
    assert "E10041" in run(build).stdout
    assert "E10041" in run(build).stdout
    (root / "权重 1.data").unlink()
    shutil.copy(SAMPLE, model)
    assert rebuilds()


ODD_NAMES = [
    *(
        "a b",
        "it's",
        'a"b',
        "权重",
        "a#b",
        "a:b",
        "lr=0.1",
        "100%",
        "a|b",
        "a\\b",
        "a\\ b",
        "a\tb",
        "[1]",
        "a*",
    ),
    *("a (1).data", "~root", "a&", "blank ", "colon:", ".IGNORE", "SHELL=false", "include x"),
    *("$(shell touch hacked).data", "a;touch hacked", "a\n\ttouch hacked"),
]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_make_reads_any_name_as_that_of_a_file(tmp_path, name):
    save_apart(tmp_path / "m.onnx", name)
    assert omforge(tmp_path, "--model=m.onnx", "--depfile=out.d").returncode == 0
    (tmp_path / "Makefile").write_text("out.om:\n\t@echo rebuilt; false\n\t@echo ignored\ninclude out.d\n")
    done = harness.execute("make", "-s", cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    touch(tmp_path / name)
    assert harness.execute("make", "-s", cwd=tmp_path).stdout == "rebuilt\n"
    assert not (tmp_path / "hacked").exists()


def test_a_name_that_make_cannot_read_forces_a_rebuild(tmp_path):
    save_apart(tmp_path / "m.onnx", "a(b)")
    assert omforge(tmp_path, "--model=m.onnx", "--depfile=out.d").returncode == 0
    (tmp_path / "Makefile").write_text("out.om:\n\t@echo rebuilt\ninclude out.d\n")
    assert harness.succeed("make", "-s", cwd=tmp_path).stdout == "rebuilt\n"


@pytest.mark.parametrize("name", ["a b", "权重", "a#b", "a$b", "a:b", "lr=0.1", "100%", "[1]", "a (1).data"])
def test_ninja_reads_odd_names(tmp_path, name):
    save_apart(tmp_path / "m.onnx", name)
    command = shlex.join(
        [str(harness.OMFORGE), *SAMPLE_ARGS, CHIP, "--model=m.onnx", "--output=o", "--depfile=d"]
    )
    (tmp_path / "build.ninja").write_text(f"rule r\n command = {command}\n depfile = d\nbuild o.om: r\n")
    assert "ATC run success" in harness.succeed("ninja", cwd=tmp_path).stdout
    assert "no work to do" in harness.succeed("ninja", cwd=tmp_path).stdout
    touch(tmp_path / name)
    assert "ATC run success" in harness.succeed("ninja", cwd=tmp_path).stdout


def test_the_depfile_has_every_kind_of_input(cann):
    (cann.work / "bank" / "deep").mkdir(parents=True)
    names = ["aipp.cfg", "switch.cfg", "bank/deep/a.json", "new.cfg"]
    for name in names:
        (cann.work / name).write_text(AIPP if name == "aipp.cfg" else "{}")
    flags = ["--insert_op_conf=aipp.cfg", "--op_precision_mode=switch.cfg", "--op_bank_path=bank"]
    cann.convert(*flags, "--newer_flag=new.cfg", "--debug_dir=bank2", "--depfile=deps/out.d")
    target, files = prerequisites(cann.work / "deps" / "out.d")
    assert target == "out.om:"
    toolkit = [cann.atc, cann.root / "opp" / "version.info"]
    assert set(files) == {str(file) for file in (harness.OMFORGE, SAMPLE, *names, *toolkit)}


def test_the_depfile_has_the_arrays_to_verify_on(tmp_path):
    image = SAMPLE.with_name("image.npy")
    flags = ["--verify", f"--verify_input=image={image}", "--report=out.html", "--depfile=out.d"]
    assert omforge(tmp_path, *flags).returncode == 0
    assert prerequisites(tmp_path / "out.d") == ("out.om:", [str(harness.OMFORGE), str(SAMPLE), str(image)])


def test_external_data_is_found_in_attributes_and_subgraphs(tmp_path):
    def branch(name):
        value = onnx.numpy_helper.from_array(np.ones(4, "f"), name)
        node = onnx.helper.make_node("Constant", [], [name], value=value)
        return onnx.helper.make_graph([node], name, [], [onnx.ValueInfoProto(name=name)])

    choice = onnx.helper.make_node("If", ["c"], ["y"], then_branch=branch("one"), else_branch=branch("two"))
    condition = onnx.helper.make_tensor_value_info("c", onnx.TensorProto.BOOL, [1])
    graph = onnx.helper.make_graph([choice], "g", [condition], [onnx.ValueInfoProto(name="y")])
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 19)])
    apart = {"all_tensors_to_one_file": False, "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, **apart)
    assert omforge(tmp_path, "--model=m.onnx", "--input_shape=", "--depfile=out.d").returncode == 0
    assert prerequisites(tmp_path / "out.d")[1][1:] == ["m.onnx", "one", "two"]


def test_the_summary_agrees_with_the_file(tmp_path):
    gears = ["--input_shape=image:-1,3,32,32", "--dynamic_batch_size=1,4"]
    assert omforge(tmp_path, *gears, "--log=default", "--summary=s.json").returncode == 0
    summary = json.loads((tmp_path / "s.json").read_text())
    facts = json.loads(harness.succeed(harness.OMTOOL, "inspect", "--json", tmp_path / "out.om").stdout)
    assert summary["ok"]
    assert summary["gears"] == [[1], [4]]
    for key in ("inputs", "outputs", "weight_size", "memory_size", "command"):
        assert summary[key] == facts[key]
    assert summary["files_written"] == [{"path": "out.om", "size": (tmp_path / "out.om").stat().st_size}]
    assert summary["files_read"] == [str(SAMPLE)]
    assert ["--log=default" in warning for warning in summary["warnings"]] == [True]


def test_a_failure_is_in_the_summary_and_spares_the_depfile(tmp_path):
    (tmp_path / "out.d").write_text("earlier")
    text = failed(omforge(tmp_path, "--input_shape=x:1", "--summary=s.json", "--depfile=out.d"), "E10016")
    summary = json.loads((tmp_path / "s.json").read_text())
    assert not summary["ok"]
    assert "{code}: {message}\n        Solution: {fix}".format(**summary["error"]) in text
    assert (tmp_path / "out.d").read_text() == "earlier"


@pytest.mark.parametrize("fault", ["--framework=9", "--raw_ge_options=absent", "--log"])
def test_a_command_that_cannot_be_read_replaces_an_earlier_summary(tmp_path, fault):
    assert omforge(tmp_path, "--summary=s.json").returncode == 0
    done = omforge(tmp_path, "--mode=9", "--summary=s.json", fault)
    assert "--mode cannot be" in json.loads((tmp_path / "s.json").read_text())["error"]["message"]
    assert done.returncode == 255
    done = omforge(tmp_path, "--summary=s.json", fault)
    assert json.loads((tmp_path / "s.json").read_text())["error"]["message"] in done.stdout


def test_the_summary_of_a_faulty_command_spares_its_inputs(tmp_path):
    (tmp_path / "keep").write_text("mine")
    assert "would replace" in omforge(tmp_path, "--mode=9", "--keep_dtype=keep", "--summary=keep").stdout
    assert (tmp_path / "keep").read_text() == "mine"


@pytest.mark.parametrize("flag", ["--depfile", "--summary", "--report"])
def test_no_model_is_written_if_its_companion_cannot_be(tmp_path, flag):
    (tmp_path / "folder").mkdir()
    assert re.search("folder.*it is a folder", failed(omforge(tmp_path, f"{flag}=folder"), "E13004"))
    assert not (tmp_path / "out.om").exists()


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    got = []
    reader = threading.Thread(target=lambda: got.append(pipe.read_text()), daemon=True)
    reader.start()
    done = omforge(tmp_path, "--summary=pipe", "--depfile=/dev/fd/2")
    reader.join(harness.TIMEOUT_SECONDS if done.returncode == 0 else 0)
    assert json.loads(got[0])["ok"]
    assert pipe.is_fifo()
    assert done.stderr.startswith("out.om: ")
