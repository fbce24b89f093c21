"""Any path works. Names from a model choose no path, and send no control codes."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import harness
from caffe_net import CaffeNet
from device import emulator
from networks import SAMPLE, SAMPLE_ARGS, SAMPLE_INPUT, Network
from toolkit import CHIP, succeeded

ARGS = [harness.OMFORGE, *SAMPLE_ARGS, CHIP]
NAMES = ["a b", 'it\'s "so"', "模型", "-x", "lr=1", "$(x);`y`*{}", "%s%n", os.fsdecode("模型".encode("gbk"))]
ODD = '模型 it\'s "so"'


@pytest.mark.parametrize("name", NAMES)
def test_odd_paths(tmp_path, name):
    (tmp_path / name).mkdir()
    stem = f"{name}/{name}"
    shutil.copy(SAMPLE, tmp_path / f"{stem}.onnx")
    (tmp_path / f"{stem}.cfg").touch()
    np.save(tmp_path / f"{stem}.npy", SAMPLE_INPUT)
    files = {"model": ".onnx", "keep_dtype": ".cfg", "output": "", "depfile": ".d", "summary": ".json"}
    succeeded(harness.execute(*ARGS, *(f"--{flag}={stem}{end}" for flag, end in files.items()), cwd=tmp_path))
    assert json.loads((tmp_path / f"{stem}.json").read_text())["ok"]
    for words in (["check"], ["inspect", "--json"], ["run", f"--input={stem}.npy", f"--output-dir={name}"]):
        harness.succeed(harness.OMTOOL, *words, f"./{stem}.om", cwd=tmp_path)
    want = harness.reference(SAMPLE, [SAMPLE_INPUT])
    harness.assert_close(harness.load_arrays(tmp_path / name, "output"), want, harness.FP16.limit)
    shutil.copy(tmp_path / f"{stem}.d", tmp_path / "Makefile")
    make = ["make", "--question", "--eval=%.om:;:", f"./{stem}.om"]
    assert harness.execute(*make, cwd=tmp_path).returncode == 0
    os.utime(tmp_path / f"{stem}.cfg", (time.time() + 1,) * 2)
    assert harness.execute(*make, cwd=tmp_path).returncode == 1


def model_in_gbk(folder, renamed):
    """Two nodes and an input, of which one kind gets a name that is not UTF-8."""
    net = Network()
    x = net.input(net.normal(2, 8), "FEED")
    model = net.model([net.Softmax(net.MatMul(x, net.filter(8, 8)))])
    for index, node in enumerate(model.graph.node):
        node.name = f"NODE{index}"
    onnx.save(model, folder / "plain.onnx")
    (folder / "gbk.onnx").write_bytes(model.SerializeToString().replace(renamed, "模型".encode("gbk")))
    return net.inputs[x], [f"--model={folder}/gbk.onnx", "--framework=5", *harness.FP16.flags]


def test_names_that_are_not_utf8_stay_out_of_the_graph(tmp_path):
    x, flags = model_in_gbk(tmp_path, b"NODE")
    om = harness.convert([*flags, "--verify"], tmp_path / NAMES[-1])
    want = harness.reference(tmp_path / "plain.onnx", [x])
    harness.assert_close(emulator.run(om, [x])[0], want, harness.FP16.limit)


def test_an_input_s_name_must_be_utf8(tmp_path):
    _, flags = model_in_gbk(tmp_path, b"FEED")
    with pytest.raises(harness.CommandError, match=r"E19025.*\\xd0.*not UTF-8"):
        harness.convert(flags, tmp_path / "m")


def test_an_input_must_have_a_name(tmp_path):
    net = CaffeNet()
    net.head = 'input: "" input_shape { dim: 1 dim: 4 }\n'
    net.layer("ReLU", "")
    flags = [*net.save(tmp_path), CHIP]
    with pytest.raises(harness.CommandError, match=r'E19025.*the input "" is empty'):
        harness.convert(flags, tmp_path / "m")


def test_an_odd_path_in_every_other_place(tmp_path):
    """Each command must write the file that is listed with it."""
    (tmp_path / ODD).mkdir()
    stem = f"{ODD}/{ODD}"
    source = onnx.load(SAMPLE)
    onnx.save(source, tmp_path / f"{stem}.onnx", save_as_external_data=True, location=f"{ODD}.data")
    np.save(tmp_path / f"{stem}.npy", SAMPLE_INPUT)
    net = CaffeNet()
    net.layer("ReLU", net.input(net.normal(1, 2, 3, 3)))
    model = [*ARGS, f"--model={stem}.onnx"]
    (tmp_path / f"{stem}.jobs").write_text(shlex.join([f"--model={stem}.onnx", f"--output={stem}.job"]))
    commands = {
        ".om": [*model, f"--output={stem}", "--external_weight=1", "--verify", f"--verify_input={stem}.npy"],
        ".air": [*model, f"--output={stem}", "--emit=air"],
        ".again.om": [*ARGS, f"--model={stem}.air", "--framework=1", f"--output={stem}.again"],
        ".caffe.om": [harness.OMFORGE, CHIP, *net.save(tmp_path / ODD, ODD), f"--output={stem}.caffe"],
        ".job.om": [*ARGS, f"--batch={stem}.jobs"],
        ".json": [harness.OMFORGE, "--mode=1", f"--om={stem}.om", f"--json={stem}.json"],
        ".check": [*model, "--mode=3", f"--check_report={stem}.check"],
        ".html": [harness.OMTOOL, "report", f"{stem}.om", "-o", f"{stem}.html"],
    }
    for end, command in commands.items():
        harness.succeed(*command, cwd=tmp_path)
        assert (tmp_path / f"{stem}{end}").stat().st_size > 0
    harness.succeed(harness.OMTOOL, "verify", f"{stem}.om", f"--model={stem}.onnx", cwd=tmp_path)
    assert (
        harness.execute(harness.OMTOOL, "diff", f"{stem}.om", f"{stem}.job.om", cwd=tmp_path).returncode == 1
    )


def test_an_odd_path_for_the_vendor_s_compiler_and_the_cache(cann):
    model = Path(shutil.copy(SAMPLE, cann.work / f"{ODD}.onnx"))
    flags = [
        f"--output={ODD}/{ODD}",
        "--op_compiler_cache_mode=enable",
        f"--op_compiler_cache_dir={ODD}.kept",
    ]
    for hit in (False, True):
        assert ("from the cache" in cann.convert(*flags, f"--model={model.name}")) == hit
        output = cann.work / ODD / f"{ODD}.om"
        assert output.read_bytes() == cann.compiled.read_bytes()
        output.unlink()


def test_names_choose_no_path_and_send_no_control_codes(tmp_path):
    """The escapes clear the screen, set its title, and start a sequence in UTF-8 and in 8 bits."""
    mark = "../../\x1b[2J\x1b]0;x\x07\r\x9b@@"
    net = Network()
    y = net.Relu(net.Mul(net.input(net.normal(2), f"{mark}x"), np.float32([1e6, 1])))
    model = net.model([f"{mark}y"])
    model.graph.node[-1].output[0] = f"{mark}y"
    for node in model.graph.node:
        node.name = mark + node.name
    assert y not in str(model)
    work = tmp_path / "a" / "b"
    work.mkdir(parents=True)
    (work / "m.onnx").write_bytes(model.SerializeToString().replace(b"@@", b"\x9b@"))
    np.save(work / "x.npy", net.normal(2))
    (work / "jobs").write_text("--output=j\n--output=k --input_shape=x:1")
    convert = [harness.OMFORGE, "--model=m.onnx", "--framework=5", CHIP, "--output=m", "--log=debug"]
    commands = [
        *([*convert, *more] for more in ([], ["--input_shape=x:1"], ["--emit=air"], ["--batch=jobs"])),
        *([harness.OMTOOL, *words, "m.om"] for words in (["check"], ["inspect"], ["inspect", "--json"])),
        [harness.OMTOOL, "run", "m.om", "--input=x.npy", "--output-dir=out"],
        [harness.OMTOOL, "run", "m.om", "--output-dir=out"],
        [harness.OMTOOL, "run", "m.om", "--input=x.npy", "--output-dir=out", "--dump-all", "--profile"],
        [harness.OMTOOL, "verify", "m.om", "--model=m.onnx"],
        [harness.OMTOOL, "diff", "m.om", harness.convert([*SAMPLE_ARGS, CHIP], work / "sample")],
        [harness.OMFORGE, "--mode=6", "--om=m.om"],
    ]
    text = b"".join(subprocess.run(c, cwd=work, stdout=-1, stderr=subprocess.STDOUT).stdout for c in commands)
    assert text.count(rb"\x1b[2J") > 5
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text.decode())
    assert [path for path in tmp_path.rglob("*") if work not in path.parents] == [work.parent, work]
    assert not [path for path in work.rglob("*") if "\x1b" in path.name]
