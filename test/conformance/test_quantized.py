"""Quantised models: from ONNX Runtime's quantisers and the vendor's, and operator by operator."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import harness
from device import emulator
from harness import FP16, ORIGIN, QUANTISED_LIMIT
from networks import Network
from om_file import OmFile, text

OLD_CHIP = harness.Precision("old", ("--soc_version=Ascend310",), FP16.limit)
INT8, INT32 = 3, 7  # in a tensor descriptor
LAYERS = ("Conv2D", "Conv2DTransposeD", "MatMulV2", "BatchMatMulV2")


def convert(model, precision=FP16):
    return harness.convert([f"--model={model}", "--framework=5", *precision.flags], model.with_suffix(""))


def layers(om):
    return [op for op in OmFile(om).nodes() if text(op.type) in LAYERS]


def count(om, op_type):
    return len(OmFile(om).nodes(op_type))


def codes(net, dtype, *shape):
    return net.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)


def steps(net, *shape, size=0.01):
    return np.float32(size * net.random.uniform(0.5, 1.5, shape))


def small_classifier(folder):
    """Has a layer of each kind, with channels that leave blocks of 16 and of 32 partly empty."""
    net = Network(opset=17)
    x = net.input(net.normal(2, 3, 12, 12) + 0.5)
    y = net.Relu(net.Conv(x, net.filter(40, 3, 3, 3), net.normal(40, scale=0.2), pads=[1] * 4))
    z = net.Relu(net.Conv(y, net.filter(40, 1, 3, 3), net.normal(40, scale=0.2), pads=[1] * 4, group=40))
    z = net.Conv(z, net.filter(40, 20, 1, 1), group=2)
    y = net.MaxPool(net.Add(y, z), kernel_shape=[2, 2], strides=[2, 2])
    y = net.Conv(net.Reshape(y, [2, 40, 36]), net.filter(18, 40, 3), pads=[2, 0], strides=[3])
    y = net.Relu(net.MatMul(y, net.filter(12, 12)))
    y = net.Gemm(net.Flatten(y), net.filter(35, 216), net.normal(35, scale=0.2), transB=1)
    return net.save(folder, y), list(net.inputs.values())


class Samples(quantization.CalibrationDataReader):
    def __init__(self, x):
        self.left = iter([{"x0": x}])

    def get_next(self):
        return next(self.left, None)


STATIC = {
    "int8 by channel": {"per_channel": True},
    "uint8": {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8, "per_channel": True},
    "uint8 inputs": {"activation_type": QuantType.QUInt8},
    "kept relu, float weights": {
        "extra_options": {"AddQDQPairToWeight": True, "QDQKeepRemovableActivations": True}
    },
    "operators": {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8},
}


def quantised_classifier(folder, style):
    model, inputs = small_classifier(folder)
    quantization.quantize_static(model, folder / "q.onnx", Samples(inputs[0]), **STATIC[style])
    return folder / "q.onnx", inputs


@pytest.mark.parametrize("precision", [ORIGIN, FP16, OLD_CHIP], ids=lambda precision: precision.name)
@pytest.mark.parametrize("style", STATIC)
def test_static_quantisation_runs_on_int8(tmp_path, style, precision):
    model, inputs = quantised_classifier(tmp_path, style)
    om = convert(model, precision)
    harness.assert_close(harness.run(om, inputs), harness.reference(model, inputs), 0.05)
    assert len(layers(om)) == 6
    for layer in layers(om):
        assert [layer.input_desc[0].dtype, layer.input_desc[1].dtype] == [INT8, INT8]
        assert layer.output_desc[0].dtype == INT32
    assert (count(om, "AscendRequant") > 0) == (precision != OLD_CHIP)


@pytest.mark.parametrize("style", ["uint8", "operators"])
def test_the_arm_build_gives_the_host_s_result(tmp_path, style):
    model, inputs = quantised_classifier(tmp_path, style)
    om = convert(model)
    harness.assert_close(emulator.run(om, inputs)[0], harness.run(om, inputs), 0)


@pytest.mark.parametrize("weight_type", [QuantType.QUInt8, QuantType.QInt8])
def test_dynamic_quantisation_keeps_int8_weights(tmp_path, precision, weight_type):
    model, inputs = small_classifier(tmp_path)
    quantization.quantize_dynamic(model, tmp_path / "q.onnx", weight_type=weight_type)
    om = convert(tmp_path / "q.onnx", precision)
    harness.assert_close(harness.run(om, inputs), harness.reference(tmp_path / "q.onnx", inputs), 0.05)
    assert {layer.input_desc[1].dtype for layer in layers(om)} == {INT8}


@pytest.mark.parametrize("seed", range(12))
def test_integer_convolutions_are_exact(tmp_path, seed):
    net = Network(seed)
    pick = lambda low, high: int(net.random.integers(low, high + 1))  # noqa: E731
    dtype, groups, axes = (np.uint8, np.int8)[seed % 2], (1, 1, 3, 20)[seed % 4], 1 + seed % 3
    inputs, outputs, side = pick(1, 300 // groups), groups * pick(1, 150 // groups), pick(1, 3)
    known = (lambda values: values) if seed < 8 else net.input
    x = net.input(codes(net, dtype, 2, groups * inputs, *[5] * axes))
    w = codes(net, dtype, outputs, inputs, *[side] * axes)
    window = {"group": groups, "pads": [pick(0, 2) for _ in range(2 * axes)], "strides": [pick(1, 2)] * axes}
    x_zero, w_zero = known(codes(net, dtype)), known(codes(net, dtype))
    sums = net.ConvInteger(x, w, x_zero, w_zero, **window)
    scales = steps(net), steps(net, outputs), steps(net, size=inputs**0.5 / 40)
    bias = np.int32(net.normal(outputs, scale=5000))
    y = net.QLinearConv(
        x, scales[0], x_zero, w, scales[1], w_zero, scales[2], codes(net, dtype), bias, **window
    )
    net.check(tmp_path, (ORIGIN, FP16, OLD_CHIP)[seed // 2 % 3], sums, y)


@pytest.mark.parametrize("precision", [FP16, OLD_CHIP], ids=lambda precision: precision.name)
@pytest.mark.parametrize(
    ("x_shape", "x_zero_shape", "w_shape", "w_zero_shape"),
    [
        ((7, 600), (), (600, 140), (140,)),
        ((7, 40), (7,), (40, 9), ()),
        ((2, 3, 7, 40), (2, 3, 7, 1), (2, 3, 40, 9), (2, 3, 1, 9)),
        ((40,), (), (2, 40, 9), ()),
        ((7, 40), (), (40,), ()),
    ],
)
def test_zero_points_of_every_shape(tmp_path, precision, x_shape, x_zero_shape, w_shape, w_zero_shape):
    net = Network()
    x, x_zero = codes(net, np.uint8, *x_shape), codes(net, np.uint8, *x_zero_shape)
    w, w_zero = codes(net, np.int8, *w_shape), codes(net, np.int8, *w_zero_shape)
    om = convert(net.save(tmp_path, net.MatMulInteger(net.input(x), w, x_zero, w_zero)), precision)
    rows = x_zero[:, None] if x_zero.ndim == 1 else x_zero
    assert np.array_equal(harness.run(om, [x])[0], (x.astype(int) - rows) @ (w.astype(int) - w_zero))


def pair(net, x, step, zero):
    return net.DequantizeLinear(net.QuantizeLinear(x, float(step), zero), float(step), zero)


def test_what_follows_a_layer_is_folded_into_its_scales(tmp_path, precision):
    net = Network()
    x = pair(net, net.input(net.normal(1, 20, 6, 6)), 0.03, np.uint8(100))
    w = net.DequantizeLinear(codes(net, np.int8, 20, 24, 2, 2), steps(net, 24, size=0.003), axis=1)
    y = net.ConvTranspose(x, w, net.normal(24), strides=[2, 2], pads=[1, 0, 0, 1])
    gains = np.float32([0, -1, *net.normal(22)])  # no number of steps of 0 can make up a bias
    y = net.Relu(net.BatchNormalization(y, gains, net.normal(24), net.normal(24), steps(net, 24, size=1)))
    om = net.check(tmp_path, precision, y)
    assert [layer.input_desc[1].dtype for layer in layers(om)] == [INT8]


def test_a_product_of_two_quantised_activations(tmp_path, precision):
    net = Network()
    a, b = (pair(net, net.input(net.normal(2, 3, 9, 40)), 0.03, np.int8(zero)) for zero in (-7, 10))
    om = net.check(tmp_path, precision, net.MatMul(a, net.Transpose(b, perm=[0, 1, 3, 2])))
    assert [layer.output_desc[0].dtype for layer in layers(om)] == [INT32]


@pytest.mark.parametrize("size", [1e-7, 1e6])
def test_scales_far_from_1(tmp_path, size):
    net = Network()
    x = pair(net, net.input(net.normal(4, 40, scale=size)), size / 30, np.int8(3))
    y = net.MatMul(x, net.DequantizeLinear(codes(net, np.int8, 40, 30), 0.002))
    y = pair(net, net.LeakyRelu(y), size / 30, np.int8(-20))
    net.check(tmp_path, FP16, net.MatMul(y, net.DequantizeLinear(codes(net, np.int8, 30, 9), 0.002 / size)))


def weight_only(net, style, rows, columns):
    x = net.input(net.normal(3, rows))
    if style == "by channel":
        parts = codes(net, np.uint8, columns, rows), steps(net, columns), codes(net, np.uint8, columns)
        return net.MatMul(x, net.Transpose(net.DequantizeLinear(*parts, axis=0)))
    if style == "in blocks":
        parts = codes(net, np.int8, rows, columns), steps(net, rows // 32, columns)
        return net.MatMul(x, net.DequantizeLinear(*parts, axis=0, block_size=32))
    bits, blocks = int(style[0]), -(-rows // 64)
    zeros = [codes(net, np.uint8, columns, -(-blocks * bits // 8))] if "zero" in style else []
    parts = codes(net, np.uint8, columns, blocks, 8 * bits), steps(net, columns, blocks), *zeros
    return net.MatMulNBits(x, *parts, K=rows, N=columns, bits=bits, block_size=64, domain="com.microsoft")


def save_with_microsoft(net, folder, outputs):
    model = net.model(outputs)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize("style", ["by channel", "in blocks", "4 bits", "4 bits with zero points", "8 bits"])
def test_quantised_weights_alone(tmp_path, precision, style):
    net = Network(opset=21)
    model = save_with_microsoft(net, tmp_path, [weight_only(net, style, 160, 300)])
    inputs = list(net.inputs.values())
    harness.assert_close(
        harness.run(convert(model, precision), inputs), harness.reference(model, inputs), precision.limit
    )


@pytest.mark.skipif(harness.SANITIZED, reason="a sanitizer cannot start under a cap on memory")
@pytest.mark.parametrize("style", ["by channel", "in blocks", "4 bits"])
def test_quantised_weights_stay_off_the_heap(tmp_path, style):
    """As floats they would take 96 MiB."""
    net = Network(opset=21)
    model = save_with_microsoft(net, tmp_path, [weight_only(net, style, 768, 1024) for _ in range(32)])
    flags = [f"--model={model}", "--framework=5", *FP16.flags, f"--output={tmp_path}/out"]
    harness.succeed("prlimit", f"--data={64 << 20}", "taskset", "1", harness.OMFORGE, *flags)


def words(scales, offset=0):
    return np.uint64(np.float32(scales).view(np.uint32)) | np.uint64((offset & 0x1FF) << 37)


def test_the_vendor_s_quantised_model(tmp_path, precision):
    """Its meaning is that of the same network in ONNX's own operators."""
    ours, plain = Network(), Network()
    x = ours.normal(2, 20, 8, 8)
    filters = (
        codes(ours, np.int8, 24, 20, 3, 3),
        codes(ours, np.int8, 8, 24, 1, 1),
        codes(ours, np.int8, 128, 5),
    )
    scales, bias = steps(ours, 24, size=0.001), np.int32(ours.normal(24, scale=9000))
    pool = {"kernel_shape": [2, 2], "strides": [2, 2]}

    y = ours.AscendQuant(ours.input(x), scale=32.0, offset=-10.0, quant_bit=8, dst_type="INT8")
    y = ours.Conv(y, filters[0], bias, pads=[1] * 4)
    y = ours.Conv(ours.AscendRequant(y, words(scales / 32 * 64, -128), relu_flag=1), filters[1])
    y = ours.AscendQuant(ours.AscendDequant(y, words([0.002 / 64])), scale=4.0, offset=6.0, sqrt_mode=1)
    y = ours.AscendDequant(ours.AveragePool(y, **pool), words([1 / 16]))
    y = ours.AscendAntiQuant(ours.AscendQuant(y, scale=16.0, offset=2.0), scale=1 / 16, offset=-2.0)
    y = ours.MatMul(ours.Flatten(ours.AscendQuant(y, scale=16.0, offset=4.0)), filters[2])
    y = ours.AscendDequant(ours.Add(np.int32([1, -2000, 3, 4000, 5]), y), words([0.01 / 16] * 5))

    z = pair(plain, plain.input(x), 1 / 32, np.int8(-10))
    z = plain.Conv(
        z, np.float32(filters[0] * scales[:, None, None, None]), np.float32(bias * scales / 32), pads=[1] * 4
    )
    z = plain.Conv(pair(plain, z, 1 / 64, np.int8(-128)), np.float32(filters[1] * 0.002))
    z = pair(plain, plain.AveragePool(pair(plain, z, 1 / 16, np.int8(6)), **pool), 1 / 16, np.int8(2))
    z = plain.MatMul(plain.Flatten(z), np.float32(filters[2] * 0.01))
    z = plain.Add(z, np.float32([1, -2000, 3, 4000, 5]) * np.float32(0.01 / 16))

    want = harness.reference(plain.save(tmp_path, z), [x])
    harness.assert_close(harness.run(convert(ours.save(tmp_path, y), precision), [x]), want, 0.02)


@pytest.mark.parametrize(
    ("attrs", "cause"),
    [
        ({"scale": 1.0, "offset": 0.0, "dst_type": "INT4"}, "only quantising to int8"),
        ({"offset": 0.0}, "the attribute scale is missing"),
        ({"scale": 1.0, "offset": 0.0, "round_mode": "Up"}, 'no round_mode "Up"'),
    ],
)
def test_a_bad_ascend_quant_is_refused(tmp_path, attrs, cause):
    net = Network()
    with pytest.raises(harness.CommandError, match=cause):
        convert(net.save(tmp_path, net.AscendQuant(net.input(net.normal(4)), **attrs)))


def test_the_real_quantised_model_is_all_int8(data, tmp_path):
    case = data / "models" / "onnx-retinaface-qdq"
    assert harness.check_case(case, FP16, tmp_path) < QUANTISED_LIMIT
    assert [layer.input_desc[1].dtype for layer in layers(tmp_path / "model.om")] == [INT8] * 56


def test_bits_are_read_before_any_narrowing(tmp_path):
    net = Network(opset=26)
    x = net.normal(3, 5)
    y = net.BitCast(net.BitwiseAnd(net.BitCast(net.input(x), to=TensorProto.INT32), np.int32(~0xFF)), to=1)
    got = harness.run(convert(net.save(tmp_path, y)), [x])[0]
    assert np.array_equal(got.view(np.int32), x.view(np.int32) & ~0xFF)
