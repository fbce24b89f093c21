"""What the vendor's compiler is given: the user's model or our AIR, and the nodes to keep in float32."""

import shlex
import signal
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import om_file
from networks import Network
from toolkit import succeeded

TWICE = np.float32([1, 1, 2, 2])


def one_node(folder, op_type, *constants, opset=17, shape=(1, 2, 6, 6), dtype=np.float32, **attrs):
    net = Network(opset=opset)
    x = net.input(np.ones(shape, dtype))
    return net.save(folder, getattr(net, op_type)(x, *constants, **attrs))


def forms(cann):
    return [{"5": "source", "1": "air"}[call["flags"]["framework"]] for call in cann.calls]


def read_air(path):
    """The ops of an AIR file, by name."""
    (graph,) = om_file.parse("ModelDef", Path(path).read_bytes()).graph
    return {op.name.decode(): op for op in graph.op}


def attrs(holder):
    return {entry.key.decode(): om_file.value_of(entry.value) for entry in holder.attr}


def case(cause, op_type, *constants, **more):
    return pytest.param(cause, op_type, constants, more, id=f"{op_type}-{cause}")


ASYMMETRIC = {"coordinate_transformation_mode": "asymmetric"}
MATRIX = np.ones((6, 3), np.float32)


# Each cause has a near miss, for which the source will do.
@pytest.mark.parametrize(
    ("cause", "op_type", "constants", "more"),
    [
        case("opset 19", "Relu", opset=19),
        case(None, "Relu", opset=18),
        case("without perm", "Transpose"),
        case(None, "Transpose", perm=[3, 2, 1, 0]),
        case("without bounds", "Clip"),
        case(None, "Clip", 0.0),
        case("without kernel_shape", "ConvTranspose", np.ones((2, 2, 3, 3), np.float32)),
        case(None, "ConvTranspose", np.ones((2, 2, 3, 3), np.float32), kernel_shape=[3, 3]),
        case("has no GroupNormalization", "GroupNormalization", TWICE[:2], TWICE[:2], num_groups=2, opset=18),
        case("ignores alpha", "Gemm", MATRIX, shape=(2, 6), alpha=2.0),
        case(None, "Gemm", MATRIX, MATRIX[0], shape=(2, 6), alpha=2.0),
        case("ignores dilations", "MaxPool", kernel_shape=[2, 2], dilations=[2, 2]),
        case(None, "MaxPool", kernel_shape=[2, 2], dilations=[1, 1]),
        case("ignores SAME_LOWER", "AveragePool", kernel_shape=[2, 2], auto_pad="SAME_LOWER"),
        case(None, "AveragePool", kernel_shape=[3, 3], auto_pad="SAME_LOWER"),
        case("ignores nearest_mode", "Resize", "", TWICE, nearest_mode="ceil", **ASYMMETRIC),
        case("ignores nearest_mode", "Resize", "", TWICE, nearest_mode="floor"),
        case(None, "Resize", "", TWICE, nearest_mode="floor", **ASYMMETRIC),
        case(None, "Resize", "", TWICE, nearest_mode="round_prefer_floor", **ASYMMETRIC),
        case(None, "Resize", "", TWICE),
        case("ignores cubic_coeff_a", "Resize", "", TWICE, mode="cubic", cubic_coeff_a=-0.5),
        case(None, "Resize", "", TWICE, mode="linear", cubic_coeff_a=-0.5),
        case("ignores antialias", "Resize", "", 1 / TWICE, mode="linear", antialias=1, opset=18),
        case(None, "Resize", "", TWICE, mode="linear", antialias=1, opset=18),
        case("older meaning of axis", "LogSoftmax", axis=1, opset=11),
        case(None, "LogSoftmax", axis=1, opset=11, shape=(1, 10, 1, 1)),
        case("ignores fmod", "Mod", np.int32(3), dtype=np.int32),
        case(None, "Mod", np.int32(3), dtype=np.int32, fmod=1),
    ],
)
def test_air_only_where_the_vendor_s_parser_falls_short(cann, tmp_path, cause, op_type, constants, more):
    text = cann.convert(model=one_node(tmp_path, op_type, *constants, **more))
    assert forms(cann) == ["air" if cause else "source"], text
    assert (cause or "as source") in text


def test_air_keeps_the_interface_and_the_weights(cann, tmp_path):
    net = Network()
    weights = net.filter(4, 2, 3, 3)
    y = net.Identity(net.Conv(net.input(net.normal(1, 2, 6, 6), "image"), weights))
    cann.convert("--input_shape=image:5,2,6,6", "--enable_small_channel=1", model=net.save(tmp_path, y))

    assert set(cann.call["flags"]) == {"model", "framework", "soc_version", "output", "enable_small_channel"}
    assert cann.files() == {"out.om"}
    ops = read_air(cann.call["copies"]["model"])
    assert list(ops["image"].input_desc[0].shape.dim) == [5, 2, 6, 6]
    assert attrs(ops["c0"])["value"].data == weights.tobytes()
    assert ops["Identity_1"].type == b"Conv2D"
    assert list(ops["Node_Output"].input) == [b"Identity_1:0"]
    assert attrs(ops["Node_Output"].input_desc[0])["_origin_output_tensor_name"] == y


def test_the_user_may_choose_the_form(cann, tmp_path):
    cann.plan(cann.success())
    cann.convert("--handover=air")
    text = cann.convert(
        "--handover=source", model=one_node(tmp_path, "Gemm", MATRIX, shape=(2, 6), alpha=2.0)
    )
    assert forms(cann) == ["air", "source"]
    assert "W11001: results may differ" in text


@pytest.mark.parametrize("flags", [[], ["--handover=air"]])
def test_custom_operators_always_go_as_source(cann, tmp_path, flags):
    cann.plan({"say": "E19010: no parser", "status": 255})
    text = cann.refuse("E20101", *flags, model=one_node(tmp_path, "Mystery", opset=19))
    assert forms(cann) == ["source"]
    assert "handed over unchecked" in text


def test_an_attribute_of_our_own_never_goes_as_air(cann, tmp_path):
    def lstm(*activations):
        weights = np.ones((1, 4, 1), np.float32)
        more = {"hidden_size": 1, "activations": activations}
        return one_node(tmp_path, "LSTM", weights, weights, shape=(3, 1, 1), opset=19, **more)

    cann.convert(model=lstm("Sigmoid", "Tanh", "Tanh"))
    assert "the vendor's parser ignores activations" in cann.convert(model=lstm("Relu", "Tanh", "Tanh"))
    assert forms(cann) == ["air", "source"]
    assert "no form in AIR" in cann.refuse("E19010", "--emit=air", model=lstm("Relu", "Tanh", "Tanh"))


def test_fed_random_numbers_go_as_air(cann, tmp_path):
    net = Network(opset=17)
    x = net.input(net.normal(2))
    noise = net.RandomNormalLike(x)
    cann.convert(f"--input_shape={noise}:2", model=net.save(tmp_path, net.Add(x, noise)))
    assert forms(cann) == ["air"]


def test_a_function_goes_as_air(cann, tmp_path):
    net = Network(opset=17)
    model = net.model([net.Twice(net.input(net.normal(2)), domain="local")])
    body = [helper.make_node("Add", ["a", "a"], ["b"])]
    model.functions.append(helper.make_function("local", "Twice", ["a"], ["b"], body, model.opset_import))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    cann.convert(model=tmp_path / "model.onnx")
    assert forms(cann) == ["air"]


@pytest.mark.parametrize(
    "flags",
    [
        ["--output_type=FP16"],
        ["--input_shape=x0:-1,2,6,6", "--dynamic_batch_size=1,2"],
        ["--input_shape=x0:1~4,2,6,6"],
    ],
    ids=lambda flags: flags[-1],
)
def test_flags_that_only_the_vendor_s_parser_applies_keep_the_source(cann, tmp_path, flags):
    text = cann.convert(*flags, "--handover=air", model=one_node(tmp_path, "Relu", opset=19))
    assert forms(cann) == ["source"]
    assert set(flags) < set(cann.call["words"])
    assert "W11001: the model was handed over as source, because" in text


@pytest.mark.parametrize(
    "failure",
    [{"say": "E19010: No parser is registered", "status": 255}, {"signal": signal.SIGSEGV}, {"status": 134}],
    ids=["parser", "crash", "crash behind a script"],
)
def test_one_more_try_as_air(cann, failure):
    cann.plan(failure | {"outputs": {"STEM_original.om": cann.compiled}}, cann.success())
    assert "as AIR, because the vendor's compiler failed on the source" in cann.convert()
    assert forms(cann) == ["source", "air"]
    assert cann.files() == {"out.om"}

    cann.plan(failure, cann.success())
    cann.refuse("E20101", "--handover=source")


def test_after_air_fails_the_source_is_tried_unless_it_would_be_misread(cann, tmp_path):
    cann.plan({"status": 255}, cann.success())
    cann.convert(model=one_node(tmp_path, "Relu", opset=19))
    assert forms(cann) == ["air", "source"]

    cann.plan({"status": 255}, cann.success())
    assert "--handover" in cann.refuse(
        "E20101", model=one_node(tmp_path, "Gemm", MATRIX, shape=(2, 6), alpha=2.0)
    )


def overflowing(folder, name="Mul_0", opset=17):
    net = Network(opset=opset)
    y = net.Tanh(net.Mul(net.input(net.normal(4)), 1e6))
    net.nodes[0].name = name
    return net.save(folder, y)


def kept(cann):
    return Path(cann.call["copies"]["keep_dtype"]).read_text().splitlines()


@pytest.mark.parametrize(
    "flag", ["--precision_mode=force_fp16", "--handover=air", "--out_nodes=Tanh_1:0", "--input_shape=x0:1~8"]
)
def test_nodes_that_float16_would_break_join_the_user_s_list(cann, tmp_path, flag):
    users = b"\xef\xbb\xbfmine \r\n\r\n OpType::Pow\r\nMul_0"
    (cann.work / "keep.cfg").write_bytes(users)
    assert "float32" in cann.convert(flag, "--keep_dtype=keep.cfg", model=overflowing(tmp_path))
    assert kept(cann) == ["mine", "OpType::Pow", "Mul_0", "Tanh_1"]
    assert (cann.work / "keep.cfg").read_bytes() == users


@pytest.mark.parametrize(
    "flag", ["--precision_mode=allow_mix_precision", "--precision_mode_v2=origin", "--auto_keep_dtype=0"]
)
def test_nothing_is_added_under_other_modes(cann, tmp_path, flag):
    cann.convert(flag, model=overflowing(tmp_path))
    assert "keep_dtype" not in cann.call["flags"]


@pytest.mark.parametrize("name", ["a\nOpType::Conv2D", "OpType::Conv2D"])
def test_a_node_s_name_cannot_write_other_entries(cann, tmp_path, name):
    assert "cannot hold that name" in cann.convert(model=overflowing(tmp_path, name))
    assert kept(cann) == ["Tanh_1"]


def test_a_config_from_windows_is_handed_over_clean(cann):
    (cann.work / "aipp.cfg").write_bytes(b"\xef\xbb\xbfaipp_op {\r\n  aipp_mode: static\r\n}\r\n")
    cann.convert("--insert_op_conf=aipp.cfg")
    assert Path(cann.call["copies"]["insert_op_conf"]).read_bytes() == b"aipp_op {\naipp_mode: static\n}\n"


def test_emit_air_prints_the_command_that_finishes_it(cann, tmp_path):
    text = cann.convert("--emit=air", "--output=it's here", "--oo_level=O1", model=overflowing(tmp_path))
    assert cann.calls == []
    assert cann.files() == {"it's here.air", "it's here.keep_dtype"}

    command = shlex.split(text.splitlines()[-1])
    succeeded(cann.execute(*command))
    assert cann.call["flags"] == {
        "model": "it's here.air",
        "framework": "1",
        "soc_version": "Ascend310B4",
        "output": "it's here",
        "oo_level": "O1",
        "keep_dtype": "it's here.keep_dtype",
    }
    assert kept(cann) == ["Mul_0", "Tanh_1"]
    assert set(kept(cann)) < set(read_air(cann.work / "it's here.air"))


def test_emit_air_refuses_what_air_cannot_carry(cann, tmp_path):
    cann.refuse("E10055", "--emit=air", "--output_type=FP16")
    cann.refuse("E19010", "--emit=air", model=one_node(tmp_path, "Mystery"))
    assert cann.files() == {"out.om"}


def test_a_large_model_s_weights_lie_beside_its_air(cann, tmp_path):
    net = Network()
    table = np.zeros((1 << 14, 4100), np.float32)
    table[-1] = 1
    rows = net.Gather(table, net.input(np.int64([0])))
    model = net.save(tmp_path, net.Add(rows, 1.5))
    cann.convert("--emit=air", model=model)

    ops = read_air(cann.work / "out.air")
    large, small = attrs(ops["c0"]), attrs(ops["c1"])
    assert large["location"].startswith("air_weight/out/")
    assert (large["length"], large["value"].data) == (table.nbytes, b"")
    assert np.array_equal(np.fromfile(cann.work / large["location"], np.float32), table.ravel())
    assert small["value"].data == np.float32(1.5).tobytes()

    model.unlink()
    cann.convert("--emit=air")
    assert not (cann.work / large["location"]).exists()


@pytest.mark.parametrize("sizes", ["8,8;512,512", "512,512;8,8"])
def test_a_node_that_float16_would_break_in_any_gear_is_listed(cann, tmp_path, sizes):
    net = Network(opset=13)
    model = net.save(
        tmp_path, net.ReduceSum(net.Sigmoid(net.input(net.normal(1, 3, 8, 8))), np.int64([2, 3]))
    )
    cann.convert("--input_shape=x0:1,3,-1,-1", f"--dynamic_image_size={sizes}", model=model)
    assert kept(cann).count(net.nodes[-1].name) == 1


@pytest.mark.parametrize(
    ("sizes", "misread"), [("12,12;5,5", True), ("5,5;12,12", True), ("12,12;6,6", False)]
)
def test_a_model_that_would_be_misread_in_any_gear_gets_a_warning(cann, tmp_path, sizes, misread):
    """Where the sizes divide evenly, every rounding picks the same pixels."""
    size = np.int64([1, 2, 3, 3])
    model = one_node(tmp_path, "Resize", "", "", size, nearest_mode="ceil", **ASYMMETRIC)
    text = cann.convert("--input_shape=x0:1,2,-1,-1", f"--dynamic_image_size={sizes}", model=model)
    assert forms(cann) == ["source"]
    assert ("results may differ" in text) == misread


def test_air_refuses_a_free_size_without_advice_to_use_gears(cann):
    text = cann.refuse(r"E\d+", "--emit=air", "--input_shape=image:-1,3,32,32")
    assert "give a fixed size" in text
    assert "--dynamic" not in text
