"""The flags that choose layouts: the two adjust_hw_layout flags and --enable_small_channel."""

import json

import numpy as np
import pytest

import harness
from device import emulator
from harness import FP16
from networks import Network
from om_file import OmFile


def blocked(x):
    """NCHW as NC1HWC0."""
    n, c, h, w = x.shape
    padded = np.pad(x, [(0, 0), (0, -c % 16), (0, 0), (0, 0)])
    return padded.reshape(n, -1, 16, h, w).transpose(0, 1, 3, 4, 2)


def convert(net, folder, outputs, *flags):
    model = net.save(folder, *outputs)
    om = harness.convert([f"--model={model}", "--framework=5", *FP16.flags, *flags], folder / "m")
    return om, harness.reference(model, list(net.inputs.values()))


BOTH_ENDS = ("--input_fp16_nodes=x0", "--is_input_adjust_hw_layout=true", "--is_output_adjust_hw_layout=true")


@pytest.mark.parametrize(("inputs", "outputs"), [(3, 5), (16, 32), (17, 16)])
def test_blocked_ports(tmp_path, inputs, outputs):
    net = Network()
    x = net.input(net.normal(2, inputs, 5, 4))
    y = net.Sigmoid(net.Conv(x, net.filter(outputs, inputs, 3, 3)))
    om, (want, flat) = convert(net, tmp_path, [y, net.Flatten(x)], *BOTH_ENDS)
    given = blocked(net.inputs["x0"]).astype(np.float16)

    ports = json.loads(harness.succeed(harness.OMTOOL, "inspect", "--json", om).stdout)
    shown = [
        (port["format"], port["dims"], port["size"]) for port in (ports["inputs"][0], ports["outputs"][0])
    ]
    assert shown == [("NC1HWC0", list(z.shape), z.size * 2) for z in (given, blocked(want))]
    for got in (harness.run(om, [given]), harness.run(om, [net.inputs["x0"]]), *emulator.run(om, [given])):
        harness.assert_close(got, [blocked(want), flat], FP16.limit)
        assert not got[0][blocked(want) == 0].any()  # the padding
        assert [z.dtype for z in got] == [np.float16, np.float32]


def test_blocked_ports_save_the_conversions(tmp_path):
    net = Network()
    om, _ = convert(
        net, tmp_path, [net.Conv(net.input(net.normal(1, 3, 5, 4)), net.filter(16, 3, 3, 3))], *BOTH_ENDS
    )
    assert OmFile(om).ops("TransData") == OmFile(om).ops("Cast") == []


def test_blocked_ports_with_gears_and_another_type(tmp_path):
    net = Network()
    y = net.Relu(net.input(net.normal(2, 3, 5, 4)))
    gears = "--input_shape=x0:-1,3,5,4", "--dynamic_batch_size=2,3"
    om, (want,) = convert(net, tmp_path, [y], *BOTH_ENDS, *gears, "--output_type=FP32")
    (got,) = harness.run(om, [blocked(net.inputs["x0"]).astype(np.float16)])
    assert got.dtype == np.float32
    harness.assert_close([got], [blocked(want)], FP16.limit)


def test_only_images_have_that_layout(tmp_path):
    net = Network()
    with pytest.raises(harness.CommandError, match=r"E10001.*\[2,3\].*NC1HWC0"):
        convert(net, tmp_path, [net.Relu(net.input(net.normal(2, 3)))], "--is_output_adjust_hw_layout=true")


def test_a_single_operator_in_a_blocked_layout(shell):
    x = np.random.default_rng(0).standard_normal((1, 20, 2, 3)).astype(np.float16)
    tensor = {"type": "float16", "format": "NC1HWC0", "shape": blocked(x).shape}
    tensor |= {"origin_format": "NCHW", "origin_shape": x.shape}
    entry = {"op": "Relu", "name": "relu", "input_desc": [tensor], "output_desc": [tensor]}
    (shell.work / "ops.json").write_text(json.dumps([entry]))
    harness.succeed(harness.OMFORGE, "--singleop=ops.json", "--output=.", *FP16.flags, cwd=shell.work)
    np.testing.assert_array_equal(harness.run(shell.work / "relu.om", [blocked(x)])[0], blocked(x.clip(0)))


def c04(weights):
    """Channels padded to 4 and flattened with the window, in tiles of 16 by 16."""
    rows = np.pad(weights, [(0, 0), (0, 4 - weights.shape[1]), (0, 0), (0, 0)]).transpose(0, 2, 3, 1)
    rows = rows.reshape(len(weights), -1)
    rows = np.pad(rows, [(0, -size % 16) for size in rows.shape])
    return rows.reshape(len(rows), -1, 16).transpose(1, 0, 2).astype(np.float16)


@pytest.mark.parametrize(("chip", "image"), [("Ascend310", b"NC1HWC0"), ("Ascend310P3", b"NC1HWC0_C04")])
@pytest.mark.parametrize("shape", [(20, 3, 7, 7), (4, 1, 1, 2), (16, 4, 3, 5)])
def test_small_channels(tmp_path, chip, image, shape):
    net = Network()
    weights = net.filter(*shape)
    y = net.Conv(net.input(net.normal(2, shape[1], 11, 12)), weights, pads=[1, 2, 0, 1], strides=[2, 1])
    y = net.Conv(net.Relu(y), net.filter(3, shape[0], 3, 3))
    om, want = convert(net, tmp_path, [y], "--enable_small_channel=1", f"--soc_version={chip}")
    for got in (harness.run(om, list(net.inputs.values())), *emulator.run(om, list(net.inputs.values()))):
        harness.assert_close(got, want, FP16.limit)

    file = OmFile(om)
    (packed,) = (op for op in file.ops("Const") if op.output_desc[0].layout == b"FRACTAL_Z_C04")
    assert file.constant(packed) == c04(weights).tobytes()
    (reader,) = (op for op in file.ops() if packed.name + b":0" in op.input)
    assert image in [desc.layout for desc in reader.input_desc]


@pytest.mark.parametrize(("dtype", "warns"), [(np.int64, True), (np.uint8, False), (np.float32, False)])
def test_float16_for_wide_integers_is_pointed_out(tmp_path, dtype, warns):
    net = Network()
    model = net.save(tmp_path, net.Cast(net.input(np.zeros(4, dtype)), to=1))
    flags = [f"--model={model}", "--framework=5", *harness.FP16.flags, "--input_fp16_nodes=x0"]
    done = harness.succeed(harness.OMFORGE, *flags, "--output=out", cwd=tmp_path)
    assert ("above 2048" in done.stdout + done.stderr) == warns
