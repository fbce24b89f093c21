"""The flags that choose outputs and element types."""

import numpy as np
import onnx
import pytest

import harness
from harness import FP16
from networks import SAMPLE_ARGS, SAMPLE_INPUT, Network
from om_file import OmFile, text

WIRE_FLOAT32 = 1


@pytest.fixture
def net(tmp_path):
    """Conv_0, Relu_1, ReduceMean_2 and Tanh_3."""
    net = Network()
    x = net.Conv(net.input(net.normal(1, 3, 6, 6)), net.filter(4, 3, 3, 3, scale=5))
    net.save(tmp_path, net.Tanh(net.ReduceMean(net.Relu(x), [2, 3])))
    return net


def convert(folder, *flags):
    return harness.convert(
        ["--model=model.onnx", "--framework=5", *FP16.flags, *flags], folder / "m", cwd=folder
    )


def expected(net, folder, *tensors):
    onnx.save(net.model(tensors), folder / "reference.onnx")
    return harness.reference(folder / "reference.onnx", list(net.inputs.values()))


@pytest.mark.parametrize("nodes", ["Relu_1:0;Conv_0:0", "Relu_1_out; Conv_0_out;"])
def test_out_nodes_cut_off_what_cannot_be_imported(net, tmp_path, nodes):
    wanted = expected(net, tmp_path, "Relu_1_out", "Conv_0_out")
    net.save(tmp_path, net.Mystery("Tanh_3_out"))
    om = convert(tmp_path, f"--out_nodes={nodes}")
    harness.assert_close(harness.run(om, list(net.inputs.values())), wanted, FP16.limit)
    names = OmFile(om).attrs(OmFile(om).model)["attr_model_out_nodes_name"]
    assert names == ["Relu_1:0:Relu_1_out", "Conv_0:0:Conv_0_out"]


def test_float16_at_both_ends_needs_no_cast(net, tmp_path):
    om = convert(tmp_path, "--input_fp16_nodes=x0", "--output_type=FP16")
    assert OmFile(om).nodes("Cast") == []
    (got,) = harness.run(om, [net.inputs["x0"].astype(np.float16)])
    assert got.dtype == np.float16
    harness.assert_close([got], expected(net, tmp_path, "Tanh_3_out"), FP16.limit)


def test_a_type_for_one_output(net, tmp_path):
    om = convert(tmp_path, "--out_nodes=Relu_1:0;Tanh_3:0", "--output_type=Relu_1:0:UINT8")
    whole, other = harness.run(om, list(net.inputs.values()))
    assert (whole.dtype, other.dtype) == (np.uint8, np.float32)
    assert np.array_equal(whole, expected(net, tmp_path, "Relu_1_out")[0].astype(np.uint8))


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--out_nodes=Relu1:0", 'E10016.*\n.*did you mean "Relu_1:0"'),
        ("--out_nodes=Relu_1:1", "E10003"),
        ("--out_nodes=Relu_1", 'E10003.*\n.*"Relu_1:0"'),
        ("--output_type=FP8", "E10001.*\n.*FP16"),
        ("--output_type=Relu_1:0:FP16", "E10001.*\n.*Tanh_3:0"),
        ("--input_fp16_nodes=x", "E10016.*\n.*x0"),
        ("--input_fp16_nodes=Conv_0", "E10017"),
    ],
)
def test_mistakes(net, tmp_path, flag, message):
    with pytest.raises(harness.CommandError, match=message):
        convert(tmp_path, flag)


MIXED = "--precision_mode=allow_mix_precision"


@pytest.mark.parametrize(
    ("flags", "config", "wide"),
    [
        (["--precision_mode=force_fp32"], "", "Conv_0 Relu_1 ReduceMean_2 Tanh_3"),
        (["--precision_mode=allow_fp32_to_fp16"], "", "Relu_1 ReduceMean_2 Tanh_3"),
        ([MIXED], "", "ReduceMean_2 Tanh_3"),
        ([MIXED, "--modify_mixlist=list"], '{"black-list": {"to-remove": ["ReduceMeanD"]}}', ""),
        (
            [MIXED, "--modify_mixlist=list"],
            '\ufeff{"white-list":\r\n {"to-add": ["Tanh"]}}\r\n',
            "ReduceMean_2",
        ),
        (["--keep_dtype=list"], "\ufeffConv_0 \r\n\r\nOpType::ReduceMean\r\n", "Conv_0 ReduceMean_2"),
    ],
)
def test_which_nodes_stay_in_float32(net, tmp_path, flags, config, wide):
    (tmp_path / "list").write_text(config, newline="")
    om = convert(tmp_path, *flags)
    names = {node.name for node in net.nodes}
    ops = [op for op in OmFile(om).nodes() if text(op.name) in names]
    assert [text(op.name) for op in ops if op.output_desc[0].dtype == WIRE_FLOAT32] == wide.split()
    harness.assert_close(
        harness.run(om, list(net.inputs.values())), expected(net, tmp_path, "Tanh_3_out"), FP16.limit
    )


def test_an_entry_that_matches_nothing_is_a_warning(net, tmp_path):
    (tmp_path / "list").write_text("Conv_0\nConv_9\n")
    flags = ["--model=model.onnx", "--framework=5", *FP16.flags, "--output=m", "--keep_dtype=list"]
    assert "does not compute: Conv_9\n" in harness.succeed(harness.OMFORGE, *flags, cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("folder", "flags"), [("keep_dtype", "--keep_dtype={}"), ("mixlist", f"{MIXED} --modify_mixlist={{}}")]
)
def test_real_lists(data, tmp_path, folder, flags):
    paths = sorted((data / "configs" / folder).iterdir())
    assert len(paths) > 5
    wanted = harness.reference(harness.ROOT / "samples/classifier.onnx", [SAMPLE_INPUT])
    for path in paths:
        om = harness.convert(
            [*SAMPLE_ARGS, *FP16.flags, *(flag.format(path) for flag in flags.split())], tmp_path / "m"
        )
        harness.assert_close(harness.run(om, [SAMPLE_INPUT]), wanted, FP16.limit)


def test_an_output_index_that_overflows_is_refused(tmp_path):
    flags = [*SAMPLE_ARGS, *harness.FP16.flags, "--output_type=a:99999999999999999999:FP16"]
    with pytest.raises(harness.CommandError, match="is not node:index:TYPE"):
        harness.convert(flags, tmp_path / "model")


@pytest.mark.parametrize("listed", ["ReduceMean", "ReduceMeanD", "Pow", "Softmax", "SoftmaxV2"])
def test_a_listed_type_stays_in_float32_where_a_fusion_would_cover_it(tmp_path, listed):
    net = Network()
    x = net.input(net.normal(4, 16))
    centred = net.Sub(x, net.ReduceMean(x, [1]))
    spread = net.Sqrt(net.Add(net.ReduceMean(net.Pow(centred, 2.0), [1]), 1e-3))
    net.save(tmp_path, net.Softmax(net.Div(centred, spread)))
    (tmp_path / "list").write_text(f"OpType::{listed}\n")
    ops = OmFile(convert(tmp_path, "--keep_dtype=list", "--auto_keep_dtype=0")).nodes()
    wide = {text(op.name) for op in ops if any(port.dtype == WIRE_FLOAT32 for port in op.output_desc)}
    meant = {node.name for node in net.nodes if listed.startswith(node.op_type)}
    assert meant
    assert meant <= wide
