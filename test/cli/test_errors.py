"""Bad input gets a coded message with the fix, exit status 255, and leaves an earlier output as it was."""

import random
import re
import resource
import shlex
import subprocess

import numpy as np
import onnx
import pytest

import harness
from networks import SAMPLE, SAMPLE_ARGS, Network

EARLIER = b"an earlier output"


@pytest.fixture
def refuse(tmp_path):
    """Runs the sample's conversion with more flags, which must fail. Gives the message and the fix."""

    def run(code, *flags):
        (tmp_path / "out.om").write_bytes(EARLIER)
        before = set(tmp_path.iterdir())
        base = [*SAMPLE_ARGS, "--soc_version=Ascend310B4", "--output=out"]
        done = harness.execute(harness.OMFORGE, *base, *flags, cwd=tmp_path)
        assert done.returncode == 255, done.stdout
        found = re.search(r"^ATC run failed.*\n(E\d+): (.*)\n +Solution: (.+)$", done.stdout, re.MULTILINE)
        assert found, done.stdout
        assert found[1] == code, done.stdout
        assert (tmp_path / "out.om").read_bytes() == EARLIER
        report = {tmp_path / "check_result.json"} if code == "E19010" else set()
        assert set(tmp_path.iterdir()) - report == before - report
        return found[2], found[3]

    return run


def test_missing_model(refuse):
    assert "absent.onnx" in refuse("E13000", "--model=absent.onnx")[0]
    assert "folder" in refuse("E13000", "--model=.")[0]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (SAMPLE.read_bytes()[:5000], "cut short"),
        (b"name: 'a Caffe network'\nlayer {}\n", "ONNX"),
        (b"\x89PNG\r\n\x1a\n" + bytes(100), "ONNX"),
        (b"PK\x03\x04checkpoint", "PyTorch"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
    ],
    ids=["empty", "truncated", "text", "picture", "zip", "pointer"],
)
def test_not_a_model(refuse, tmp_path, contents, cause):
    (tmp_path / "bad.onnx").write_bytes(contents)
    assert cause in refuse("E10041", "--model=bad.onnx")[0]


def test_unknown_operators_are_listed_once_each(refuse, tmp_path):
    net = Network()
    x = net.input(net.normal(2), "image")
    y = net.Mystery(net.Mystery(net.Relu(x, domain="com.example")))
    message, _ = refuse("E19010", f"--model={net.save(tmp_path, y)}", "--input_shape=")
    assert 'ai.onnx::19::Mystery (2 node(s), such as "Mystery_1")' in message
    assert "com.example::Relu (1 node(s)" in message


def test_unknown_operators_in_functions_and_branches_are_listed_in_the_same_run(refuse, tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 19, "local" : 1]>
        g (float[2] x, bool c) => (float[2] y) {
            a = local.First(x)
            y = If(c) <then_branch = t () => (float[2] p) { p = Riddle(a) },
                       else_branch = e () => (float[2] q) { q = Mystery(a) }>
        }
        <domain: "local", opset_import: ["" : 19]> First (x) => (y) { y = Mystery(x) }""")
    onnx.save(model, tmp_path / "inner.onnx")
    message, solution = refuse("E19010", "--model=inner.onnx", "--input_shape=")
    assert "Mystery (2 node(s)" in message
    assert "Riddle (1 node(s)" in message
    assert "export the model without" in solution


@pytest.mark.parametrize(
    ("code", "shape"), [("E10016", "imgae:1,3,32,32"), ("E10001", ""), ("E10001", "image:3,32,32")]
)
def test_the_fix_for_an_input_can_be_pasted(refuse, tmp_path, code, shape):
    _, fix = refuse(code, f"--input_shape={shape}")
    flag = shlex.split(fix)[-1]
    harness.convert([*SAMPLE_ARGS, "--soc_version=Ascend310B4", flag], tmp_path / "fixed")


def test_a_missing_shape_is_guessed_from_a_given_one(refuse, tmp_path):
    net = Network()
    model = net.model([net.Mul(net.input(net.normal(1, 1), "ids"), net.input(net.normal(1, 1), "mask"))])
    for port in model.graph.input:
        port.type.tensor_type.shape.dim[1].dim_param = "length"
    onnx.save(model, tmp_path / "text.onnx")
    _, fix = refuse("E10001", "--model=text.onnx", "--input_shape=ids:1,12")
    assert shlex.split(fix)[-1] == "--input_shape=ids:1,12;mask:1,12"


def test_an_inner_tensor_is_not_an_input(refuse):
    refuse("E10017", f"--input_shape={onnx.load(SAMPLE).graph.node[0].output[0]}:1")


def test_a_shape_that_cannot_work_names_the_node(refuse):
    message, _ = refuse("E19025", "--input_shape=image:1,4,32,32")
    assert "(Conv)" in message
    assert "[1,4,32,32]" in message


@pytest.mark.parametrize(
    ("code", "flag"),
    [
        ("E10002", "--input_shape=1,3,32,32"),
        ("E10002", "--input_shape=image:1,3x,32,32"),
        ("E10011", "--input_shape=image:0,3,32,32"),
        ("E10013", "--input_shape=image:99999999999999999999,3,32,32"),
        ("E10014", "--input_shape=image:n,3,32,32"),
        ("E10007", "--framework=9"),
        ("E10010", "--log=loud"),
        ("E10001", "--precision_mode_v2=fast"),
        ("E10001", "--soc_version=Ascend310B"),
        ("E10054", "--soc_version="),
        ("E10022", "--output=folder/"),
    ],
)
def test_bad_values_come_before_a_missing_model(refuse, code, flag):
    refuse(code, flag, "--model=absent.onnx")


def test_unwritable_output(refuse, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "folder.om").mkdir()
    assert "file/out.om" in refuse("E13004", "--output=file/out")[0]
    assert "folder.om" in refuse("E13004", "--output=folder")[0]


def test_no_room_leaves_the_earlier_output(tmp_path):
    (tmp_path / "out.om").write_bytes(EARLIER)
    done = subprocess.run(
        [harness.OMFORGE, *SAMPLE_ARGS, "--soc_version=Ascend310B4", "--output=out"],
        cwd=tmp_path,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert done.returncode == 255
    assert b"E13004" in done.stdout
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [EARLIER]


def test_the_output_may_not_replace_the_model(refuse, tmp_path):
    (tmp_path / "model.om").write_bytes(SAMPLE.read_bytes())
    refuse("E10001", "--model=model.om", "--output=model")
    assert (tmp_path / "model.om").read_bytes() == SAMPLE.read_bytes()


def test_external_data_must_exist_and_lie_beside_the_model(refuse, tmp_path):
    folder = tmp_path / "models"
    folder.mkdir()
    onnx.save(onnx.load(SAMPLE), folder / "m.onnx", save_as_external_data=True, location="m.data")
    (folder / "m.data").rename(tmp_path / "private")
    assert "m.data" in refuse("E13000", "--model=models/m.onnx")[0]
    (folder / "m.data").symlink_to(tmp_path / "private")
    assert "outside its folder" in refuse("E10041", "--model=models/m.onnx")[0]


def test_names_reach_the_terminal_as_text(refuse, tmp_path):
    net = Network()
    y = net.Relu(net.input(net.normal(2), "x\x1b[2J"))
    message, fix = refuse("E10016", f"--model={net.save(tmp_path, y)}")
    assert r"x\x1b[2J" in message
    assert "\x1b" not in message + fix


def test_a_damaged_model_never_crashes_the_converter(tmp_path):
    """Most of the sample is weights, so this network is nearly all structure."""
    net = Network()
    x = net.Conv(net.input(net.normal(1, 2, 6, 6)), net.filter(2, 1, 1, 1), group=2, pads=[1, 0, 1, 0])
    x = net.Resize(net.MaxPool(x, kernel_shape=[2, 2]), "", np.float32([1, 1, 2, 2]))
    x = net.Slice(net.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1], mode="reflect"), [1], [9], [2], [2])
    x = net.Reshape(net.Transpose(x, perm=[0, 2, 3, 1]), net.Concat(net.Shape(x, end=1), [-1], axis=0))
    whole = net.model([net.Softmax(x)]).SerializeToString()
    generator = random.Random(7)
    refusals = 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[generator.randrange(len(whole))] = generator.choice([0, 1, 2, 3, 9, 127, 255])
        (tmp_path / "damaged.onnx").write_bytes(damaged)
        flags = ["--model=damaged.onnx", "--framework=5", "--soc_version=Ascend310B4", "--output=out"]
        done = harness.execute(harness.OMFORGE, *flags, cwd=tmp_path)
        assert done.returncode in (0, 255), damaged.hex()
        assert "E19999" not in done.stdout, done.stdout
        refusals += done.returncode != 0
    assert refusals > 100
