"""What keeps a language model's file small and its conversion cheap, shown on small ones."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import decoder
import harness
from device import emulator
from harness import FP16
from networks import Network
from om_file import OmFile, Partition


def weight_bytes(om):
    return len(OmFile(om).partitions[Partition.WEIGHTS])


def test_a_decoder_with_gears_on_the_host_and_the_arm_build(tmp_path):
    model = decoder.write(tmp_path, decoder.Sizes(layers=3, width=128, inner=272, words=1000))
    gears = ["--input_shape=input_ids:1,-1", "--dynamic_dims=1;9;20", "--input_format=ND"]
    om = harness.convert([f"--model={model}", "--framework=5", *gears, *FP16.flags], tmp_path / "model")
    for length in (1, 9, 20):
        ids = np.random.default_rng(length).integers(1000, size=(1, length))
        (want,) = harness.reference(model, [ids])
        harness.assert_close(harness.run(om, [ids]), [want], FP16.limit)
        ((buffer,),) = emulator.run(om, [np.resize(ids, (1, 20)), np.int32([length])])
        harness.assert_close([buffer.ravel()[: want.size]], [want.ravel()], FP16.limit)


@pytest.mark.parametrize("chip", ["Ascend310P3", "Ascend310B4", "Ascend910B4"])
@pytest.mark.parametrize("form", ["Transpose", "Gemm", "Gemm of a copy", "transposed copy", "copy first"])
def test_a_tied_output_layer_is_stored_once(tmp_path, form, chip):
    net = Network()
    table = net.normal(700, 96)
    name, ids = net.constant(table), net.input(np.int64([3, 699, 0]))
    first = [net.MatMul(net.input(net.normal(2, 96)), table.T)] if form == "copy first" else []
    x = net.Tanh(net.Gather(name, ids))
    if form.startswith("Gemm"):
        y = net.Gemm(x, table if "copy" in form else name, transB=1)
    else:
        y = net.MatMul(x, table.T if "copy" in form else net.Transpose(name))
    precision = harness.Precision(chip, (f"--soc_version={chip}", "--kernels=none"), FP16.limit)
    assert weight_bytes(net.check(tmp_path, precision, *first, y)) < 1.05 * table.size * 2


def test_a_tied_output_layer_is_stored_once_where_shapes_vary(tmp_path):
    net = Network()
    table, ids = net.normal(700, 96), np.int64([3, 699, 0])
    model = net.model([net.MatMul(net.Tanh(net.Gather(table, net.input(ids, "ids"))), table.T)])
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "length"
    onnx.save(model, path := tmp_path / "model.onnx")
    flags = ["--framework=5", "--input_shape=ids:1~8", "--kernels=none", *FP16.flags]
    om = harness.convert([f"--model={path}", *flags], tmp_path / "model")
    harness.assert_close(harness.run(om, [ids]), harness.reference(path, [ids]), FP16.limit)
    assert om.stat().st_size < 1.1 * table.size * 2


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("place", [None, (0, 2), (200, 100), (511, 509)])
def test_weights_that_differ_in_one_element_are_both_kept(tmp_path, place, transposed):
    net = Network()
    first = np.float32(net.random.integers(-3, 4, (512, 512)))
    second = first.copy()
    if place:
        second[place] += 1
    x = net.input(np.float32(np.eye(512)))
    outputs = net.MatMul(x, first), net.MatMul(x, second.T if transposed else second)
    exact = harness.Precision("exact", (*FP16.flags, "--kernels=none"), 0)
    assert weight_bytes(net.check(tmp_path, exact, *outputs)) // (first.size * 2) == (2 if place else 1)


@pytest.mark.parametrize("differs", [False, True])
def test_a_mask_for_each_sample_is_stored_once_if_all_are_equal(tmp_path, differs):
    net = Network()
    mask = np.tile(np.float32(np.tri(64)), (4, 1, 1))
    mask[3, 5, 9] = differs
    exact = harness.Precision("exact", (*harness.ORIGIN.flags, "--kernels=none"), 0)
    om = net.check(tmp_path, exact, net.Mul(net.input(net.normal(4, 64, 64)), mask))
    assert weight_bytes(om) // mask[0].nbytes == (4 if differs else 1)


def externally(net, folder, outputs, **place):
    model = net.model(outputs)
    (tensor,) = model.graph.initializer
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in place.items():
        tensor.external_data.add(key=key, value=str(value))
    onnx.save(model, folder / "model.onnx")
    return [f"--model={folder}/model.onnx", "--framework=5", *FP16.flags]


def test_a_weight_past_4_gib_in_its_file(tmp_path):
    net = Network()
    x, addend, offset = net.normal(5), net.normal(5), (4 << 30) + 3
    with (tmp_path / "data").open("wb") as file:  # all before it is a hole
        file.seek(offset)
        file.write(addend.tobytes())
    args = externally(net, tmp_path, [net.Add(net.input(x), addend)], location="data", offset=offset)
    harness.assert_close(harness.run(harness.convert(args, tmp_path / "out"), [x]), [x + addend], FP16.limit)


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ({"location": "../private"}, "outside its folder"),
        ({"location": "{root}/private"}, "outside its folder"),
        ({"location": "up/private"}, "outside its folder"),
        ({"location": "../model-data/private"}, "outside its folder"),
        ({"location": "."}, "it is a folder"),
        ({"location": "data", "offset": 4}, "has 16 bytes"),
        ({"location": "data", "offset": 2**64 - 1}, "has 0 bytes"),
        ({"location": "data", "offset": -1}, 'the offset "-1"'),
        ({"location": "data", "length": 8}, "has 8 bytes"),
    ],
)
def test_external_data_that_is_not_the_model_s(tmp_path, place, cause):
    folder = tmp_path / "model"
    for file in (folder / "data", tmp_path / "private", tmp_path / "model-data" / "private"):
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(bytes(20))
    (folder / "up").symlink_to(tmp_path)
    net = Network()
    y = net.Add(net.input(net.normal(5)), net.normal(5))
    args = externally(net, folder, [y], **place | {"location": place["location"].format(root=tmp_path)})
    with pytest.raises(harness.CommandError, match=cause):
        harness.convert(args, tmp_path / "out")


def test_a_network_in_bfloat16(tmp_path, precision):
    """Its values pass 65504, as they may in that type. ONNX Runtime has it in float32 only."""

    def network(dtype):
        net = Network(opset=22)
        kind = onnx.helper.tensor_dtype_to_np_dtype(dtype)
        x = net.Cast(net.input(net.normal(1, 20, 6, 6, scale=1e6)), to=dtype)
        y = net.MaxPool(net.Relu(net.Conv(x, net.filter(24, 20, 3, 3).astype(kind))), kernel_shape=[2, 2])
        y = net.MatMul(net.Flatten(y), net.filter(40, 216).T.astype(kind))
        y = net.Softmax(net.LayerNormalization(y, np.ones(40, kind)))
        return net.save(tmp_path, net.Cast(y, to=TensorProto.FLOAT)), list(net.inputs.values())

    want = harness.reference(*network(TensorProto.FLOAT))
    model, inputs = network(TensorProto.BFLOAT16)
    om = harness.convert([f"--model={model}", "--framework=5", *precision.flags], tmp_path / "out")
    harness.assert_close(harness.run(om, inputs), want, FP16.limit)
