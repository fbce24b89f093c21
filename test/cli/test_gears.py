"""One file for several input shapes."""

import json

import numpy as np
import onnx
import pytest

import harness
from device import emulator
from harness import FP16
from networks import SAMPLE, SAMPLE_ARGS, Network
from om_file import OmFile

# For each flag: the sample's input, the flag's value, and each gear with its input's shape.
KINDS = {
    "dynamic_batch_size": (
        "-1,3,32,32",
        "1, 4,2,",
        {(1,): (1, 3, 32, 32), (4,): (4, 3, 32, 32), (2,): (2, 3, 32, 32)},
    ),
    "dynamic_image_size": ("1,3,-1,-1", "16,48;40,24;", {(16, 48): (1, 3, 16, 48), (40, 24): (1, 3, 40, 24)}),
    "dynamic_dims": ("-1,3,32,-1", "2,20;1,64", {(2, 20): (2, 3, 32, 20), (1, 64): (1, 3, 32, 64)}),
}


@pytest.fixture
def model(tmp_path):
    """The sample, with no size fixed, so that ONNX Runtime takes every gear."""
    free = onnx.load(SAMPLE)
    for index, dim in enumerate(free.graph.input[0].type.tensor_type.shape.dim):
        dim.dim_param = f"d{index}"
    onnx.save(free, tmp_path / "free.onnx")
    return tmp_path / "free.onnx"


def convert(model, flag, precision=FP16):
    shape, value, _ = KINDS[flag]
    flags = [f"--model={model}", "--framework=5", f"--input_shape=image:{shape}", f"--{flag}={value}"]
    return harness.convert([*flags, *precision.flags], model.with_name(flag))


def room_for(om, array):
    """What an application passes: a buffer for the largest gear, with this one's data at its start."""
    return np.resize(array, OmFile(om).ops("Data")[0].input_desc[0].shape.dim)


@pytest.mark.parametrize("flag", KINDS)
def test_every_gear_is_right_on_the_host_and_the_arm_build(model, flag, precision):
    om = convert(model, flag, precision)
    for gear, shape in KINDS[flag][2].items():
        image = Network().normal(*shape)
        (expected,) = harness.reference(model, [image])
        harness.assert_close(harness.run(om, [image]), [expected], precision.limit)
        ((buffer,),) = emulator.run(om, [room_for(om, image), np.int32(gear)])
        harness.assert_close([buffer.ravel()[: expected.size]], [expected.ravel()], precision.limit)


def test_another_shape_is_refused(model):
    om = convert(model, "dynamic_batch_size")
    image = Network().normal(3, 3, 32, 32)
    with pytest.raises(
        harness.CommandError, match=r"(?s)no gear has the shapes \[3,3,32,32\].*\[4,3,32,32\]"
    ):
        harness.run(om, [image])
    with pytest.raises(emulator.TaskError):
        emulator.run(om, [room_for(om, image), np.int32([3])])


def test_applications_see_the_gears(model):
    om = convert(model, "dynamic_batch_size")
    facts = json.loads(harness.succeed(harness.OMTOOL, "inspect", "--json", om).stdout)
    inputs = [(port["name"], port["dims"]) for port in facts["inputs"]]
    assert inputs == [("image", [-1, 3, 32, 32]), ("ascend_mbatch_shape_data", [1])]
    assert facts["outputs"][0]["dims"][0] == 4
    file = OmFile(om)
    (case,) = file.ops("Case")
    assert case.subgraph_name == [b"Batch_0", b"Batch_1", b"Batch_2"]
    assert [file.attrs(case)[f"_pred_value_{gear}"] for gear in range(3)] == [[1], [4], [2]]


def test_a_model_may_have_the_name_of_its_gears(model):
    flags = [f"--model={model}", "--framework=5", "--input_shape=image:-1,3,32,32", *FP16.flags]
    om = harness.convert([*flags, "--dynamic_batch_size=1,2"], model.with_name("Batch"))
    images = Network().normal(2, 3, 32, 32)
    for got in (harness.run(om, [images]), *emulator.run(om, [images, np.int32([2])])):
        harness.assert_close(got, harness.reference(model, [images]), FP16.limit)


def test_gears_share_the_weights_and_the_arena(model, tmp_path):
    def sizes(om):
        attrs = OmFile(om).attrs(OmFile(om).model)
        return attrs["weight_size"], attrs["memory_size"]

    flags = [*SAMPLE_ARGS, *FP16.flags, "--kernels=none"]
    one = sizes(harness.convert([*flags, "--input_shape=image:4,3,32,32"], tmp_path / "one"))
    many = sizes(
        harness.convert(
            [*flags, "--input_shape=image:-1,3,32,32", "--dynamic_batch_size=1,2,3,4"], tmp_path / "many"
        )
    )
    # A block for the table of gears, and for each other gear's shape constant; for the choice, and
    # its number.
    assert many[0] <= one[0] + 4 * 512
    assert many[1] <= one[1] + 2 * 512


def test_a_gear_that_cannot_work_is_named_with_its_node(tmp_path):
    net = Network()
    path = net.save(tmp_path, net.Reshape(net.input(net.normal(2, 6)), [-1, 4]))
    flags = [f"--model={path}", "--framework=5", "--input_shape=x0:-1,6", "--dynamic_batch_size=2,3,4,5"]
    with pytest.raises(
        harness.CommandError, match=r'gear 3, node "Reshape_0" \(Reshape\): cannot reshape \[3,6\]'
    ):
        harness.convert([*flags, *FP16.flags], tmp_path / "m")


@pytest.mark.parametrize(
    ("code", "shape", "flag"),
    [
        ("E10003", "-1,3,32,32", "dynamic_batch_size=1,two"),
        ("E10018", "-1,3,-1,32", "dynamic_batch_size=1,2"),
        ("E10031", "1,3,32,32", "dynamic_batch_size=1,2"),
        ("E10035", "-1,3,32,32", "dynamic_batch_size=4"),
        ("E10038", "-1,3,32,32", "dynamic_batch_size=1,-2"),
        ("E10039", "-1,3,32,32", "dynamic_batch_size=2,1,2"),
        ("E10040", "1~4,3,32,32", "dynamic_batch_size=1,2"),
        ("E10019", "1,3,-1,32", "dynamic_image_size=8,8;16,16"),
        ("E10020", "1,3,-1,-1", "dynamic_image_size=8,8;16"),
        ("E10003", "-1,3,-1,32", "dynamic_dims=1,8;2"),
        ("E10001", "1,3,32,32", "dynamic_dims=1;2"),
    ],
)
def test_bad_gears(tmp_path, code, shape, flag):
    with pytest.raises(harness.CommandError, match=code):
        harness.convert(
            [*SAMPLE_ARGS, *FP16.flags, f"--input_shape=image:{shape}", f"--{flag}"], tmp_path / "m"
        )


def test_the_summary_lists_the_float32_nodes_of_every_gear(tmp_path):
    net = Network(opset=13)
    model = net.save(
        tmp_path, net.ReduceSum(net.Sigmoid(net.input(net.normal(1, 3, 8, 8))), np.int64([2, 3]))
    )
    flags = [f"--model={model}", "--framework=5", *FP16.flags, f"--output={tmp_path / 'out'}"]
    for sizes in ("8,8;512,512", "512,512;8,8"):
        gears = ["--input_shape=x0:1,3,-1,-1", f"--dynamic_image_size={sizes}"]
        assert "that float16 could break" in harness.succeed(harness.OMFORGE, *flags, *gears).stdout
