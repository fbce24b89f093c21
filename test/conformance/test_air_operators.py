"""The vendor's operators, read from AIR, compute what NumPy or ONNX Runtime does for the same operation."""

import numpy as np
import pytest

import harness
from air_graph import AirGraph
from networks import Network

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


X, Y = normal(2, 4, 5, 6), normal(2, 4, 5, 6)
LAST = X.transpose(0, 2, 3, 1).copy()
C4, D4, P4 = normal(4), normal(4), np.abs(normal(4)) + 0.1
ROW, OTHER_ROW = normal(6), normal(6)
A, B = normal(3, 5), normal(5, 4)
I = np.int64([3, 0, -1])  # noqa: E741
F = np.float32


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def standard(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def channels(values):
    return values[:, None, None]


def case(kind, inputs, want, **attrs):
    """The first input is the model's, and the others are constants. A tuple wants several outputs."""
    return pytest.param(kind, inputs, want, attrs, id=kind)


def check(kind, inputs, want, attrs, folder):
    graph = AirGraph()
    first = next(i for i, x in enumerate(inputs) if isinstance(x, np.ndarray) and x.dtype.kind in "fb")
    op = graph.op(kind, *inputs[:first], graph.input(inputs[first]), *inputs[first + 1 :], **attrs)
    wanted = {
        i: np.asarray(x) for i, x in enumerate(want if isinstance(want, tuple) else [want]) if x is not None
    }
    graph.finish(*(f"{op}:{i}" for i in wanted))
    harness.assert_close(graph.ours(folder), list(wanted.values()), harness.ORIGIN.limit)


BY_NUMPY = [
    case("Exp", [X], 2 ** (X * 0.5 + 1), base=2.0, scale=0.5, shift=1.0),
    case("Log", [np.abs(X)], np.log10(np.abs(X) + 1), base=10.0, shift=1.0),
    case("Power", [X], (X * 2 - 1) ** 2, power=2.0, scale=2.0, shift=-1.0),
    case("PRelu", [X, C4], np.where(X > 0, X, X * channels(C4))),
    case("PRelu", [LAST, C4], np.where(LAST > 0, LAST, LAST * C4), layouts=["NHWC"]),
    case("Gelu", [X], X / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (X + 0.044715 * X**3)))),
    case("FastGelu", [X], X * sigmoid(1.702 * X)),
    case("Swish", [X], X * sigmoid(2 * X), scale=2.0),
    case("Celu", [X], np.where(X > 0, X, 2 * np.expm1(X / 2)), alpha1=2.0, alpha2=2.0),
    case("Shrink", [X], np.where(abs(X) > 0.5, X - np.sign(X) * 0.25, 0), bias=0.25),
    case("GLU", [X], X[:, :2] * sigmoid(X[:, 2:]), dim=1),
    case("LogSigmoid", [X], np.log(sigmoid(X))),
    case("SoftplusV2", [X], np.log1p(np.exp(2 * X)) / 2, beta=2.0),
    case("Threshold", [X], F(X > 0.25), threshold=0.25),
    case("ThresholdV2", [X, F(0.1), F(7)], np.where(X > 0.1, X, 7)),
    case("Trunc", [X * 3], np.trunc(X * 3)),
    case("Adds", [X], X + 2, value=2.0),
    case("Muls", [X], X * 3, value=3.0),
    case("Mul", [X, np.int64(3)], X * 3),
    case("Div", [X, Y], X / Y),
    case("Cast", [X * 9], np.int32(X * 9), dst_type=3),
    case("CastLike", [X * 9, I], np.int64(X * 9)),
    case("MaskedFill", [X, Y > 0, F(3)], np.where(Y > 0, 3, X)),
    case("Axpy", [X, Y], X + 2 * Y, alpha=2.0),
    case("AxpyV2", [X, Y, F(2)], X + 2 * Y),
    case("Sxpy", [X, Y, F(2)], X - 2 * Y),
    case("Addcmul", [X, Y, ROW, F(2)], X + 2 * Y * ROW),
    case("Addcdiv", [X, Y, ROW, F(2)], X + 2 * Y / ROW),
    case("Eltwise", [X, Y], 2 * X - Y, N=2, coeff=[2.0, -1.0]),
    case("Eltwise", [X, Y], np.maximum(X, Y), N=2, mode=2),
    case("ClipByValueV2", [X, F(-1), F(0.5)], X.clip(-1, 0.5)),
    case("Dropout", [X], X),
    case("TensorMove", [X], X),
    case("ReduceSum", [X, [1, -1]], X.sum((1, 3))),
    case("ReduceSum", [X, np.int64([])], X),
    case("ReduceMean", [X, np.int64([])], X.mean(), noop_with_empty_axes=False),
    case("ReduceMeanD", [X], X.mean((2, 3), keepdims=True), axes=[2, 3], keep_dims=True),
    case("ReduceMaxD", [X], X.max(), axes=[]),
    case("ReduceAnyD", [X > 1], (X > 1).any(1), axes=[1]),
    case("ReduceAll", [X > -1, 1], (X > -1).all(1)),
    case("ReduceLogSumExp", [X, [2]], np.log(np.exp(X).sum(2))),
    case("ReduceLogSumExp", [np.float32([[-np.inf, -np.inf], [0, -np.inf]]), [1]], np.float32([-np.inf, 0])),
    case("ReduceStdWithMean", [X, X.mean(2, keepdims=True)], X.std(2, ddof=1), dim=[2]),
    case("SquareSumV1", [X], (X * X).sum(1), axis=[1]),
    case("LpNormV2", [X], np.linalg.norm(X, 3, 1), p=3.0, axes=[1]),
    case("GlobalLpPool", [X], np.linalg.norm(X, axis=(2, 3), keepdims=True)),
    case("ArgMaxD", [X], X.argmax(2), dimension=2, dtype=3),
    case(
        "ArgMinWithValue",
        [X],
        (X.argmin(1, keepdims=True), X.min(1, keepdims=True)),
        dimension=1,
        keep_dims=True,
    ),
    case("HardMax", [X], F(X.max(1, keepdims=True) == X), axis=1),
    case("Sort", [X], (np.sort(X, 2), np.argsort(X, 2)), axis=2),
    case("TopKV2", [X, 2], (np.sort(X, 1)[:, :2], np.argsort(X, 1)[:, :2]), dim=1, largest=False),
    case("Reshape", [X, [0, -1]], X.reshape(2, -1)),
    case("Reshape", [X, [2, 2]], X.reshape(2, 2, 2, 5, 6), axis=1, num_axes=1),
    case("Flatten", [X], X.reshape(2, -1)),
    case("FlattenV2", [X], X.reshape(2, 20, 6), end_axis=2),
    case("Squeeze", [X[:1, :1]], X[0, :1], axis=[0]),
    case("SqueezeV3", [X[:1, :1]], X[0, 0]),
    case("Unsqueeze", [A], A[None, :, :, None], axes=[0, -1]),
    case("UnsqueezeV3", [A, [1]], A[:, None]),
    case("Size", [X], np.int32(X.size)),
    case("Permute", [X], LAST, order=[0, 2, 3, 1]),
    case(
        "ConfusionTransposeD",
        [X],
        LAST.reshape(60, 4),
        perm=[0, 2, 3, 1],
        shape=[60, 4],
        transpose_first=True,
    ),
    case("ConcatV2D", [X, Y], np.concatenate([X, Y], 2), concat_dim=2, N=2),
    case("SplitD", [X], tuple(np.split(X, 2, 1)), split_dim=1, num_split=2),
    case("SplitVD", [X], tuple(np.split(X, [1], 2)), split_dim=2, size_splits=[1, -1], num_split=2),
    case("SliceD", [A], A[1:, 2:4], offsets=[1, 2], size=[-1, 2]),
    case(
        "StridedSliceD",
        [X],
        X[1, ::-2],
        begin=[1, 0],
        end=[2, 0],
        strides=[1, -2],
        begin_mask=2,
        end_mask=2,
        shrink_axis_mask=1,
    ),
    case("StridedSliceV2", [X, [1], [9], [-1], [2]], X[..., 1::2]),
    case("StridedSliceV2", [X, [1], [2], None, [1]], X[1], shrink_axis_mask=1),
    case("PadD", [A], np.pad(A, [(1, 0), (2, 3)]), paddings=[[1, 0], [2, 3]]),
    case(
        "PadV3",
        [A, [1, 2, 0, 3]],
        np.pad(A, [(1, 0), (2, 3)], "edge"),
        mode="edge",
        paddings_contiguous=False,
    ),
    case(
        "PadV3D",
        [A],
        np.pad(A, [(1, 0), (2, 3)], constant_values=7),
        paddings=[[1, 0], [2, 3]],
        constant_values=7,
    ),
    case("TileD", [A], np.tile(A, (2, 1, 3)), multiples=[2, 1, 3]),
    case("BroadcastToD", [ROW], np.broadcast_to(ROW, (2, 6)), shape=[2, 6]),
    case("FillD", [np.array(2, F)], np.full((2, 3), 2, F), dims=[2, 3]),
    case("ReverseV2D", [X], X[:, ::-1], axis=[1]),
    case("GatherV2D", [X, I], X[:, :, I], axis=2),
    case("Tril", [X], np.tril(X, 1), diagonal=1),
    case("Triu", [X], np.triu(X)),
    case("ShuffleChannel", [X], X[:, [0, 2, 1, 3]], group=2),
    case(
        "DepthToSpace",
        [X],
        X.reshape(2, 1, 2, 2, 5, 6).transpose(0, 1, 4, 2, 5, 3).reshape(2, 1, 10, 12),
        block_size=2,
        mode="CRD",
        data_format="NCHW",
    ),
    case(
        "SpaceToBatchNDD",
        [X],
        np.concatenate([X[..., ::2], X[..., 1::2]]),
        block_shape=[1, 2],
        paddings=[0, 0, 0, 0],
        layouts=["NCHW"],
    ),
    case("AsStrided", [X, [2, 5, 6, 4], [120, 6, 1, 30], 0], LAST),
    case("AsStrided", [X, [3, 2], [2, 7], 1], X.ravel()[[[1, 8], [3, 10], [5, 12]]]),
    case("IndexByTensor", [X, I, I], X[:, :, I, I], indices_mask=[0, 0, 1, 1]),
    case("IndexByTensor", [X, I, I], X[:, I, :, I], indices_mask=[0, 1, 0, 1]),
    case("SoftmaxV2", [X], softmax(X, (1, 2)), axes=[1, 2]),
    case("LogSoftmaxV2", [X], np.log(softmax(X, 1)), axes=[1]),
    case("BatchNorm", [LAST, C4, D4, D4, P4], (LAST - D4) / np.sqrt(P4 + 1e-4) * C4 + D4, is_training=False),
    case(
        "BatchNorm",
        [X, C4, D4],
        standard(X, (0, 2, 3), 1e-4) * channels(C4) + channels(D4),
        data_format="NCHW",
    ),
    case(
        "BNInfer",
        [X, C4, D4, D4, P4],
        (X - channels(D4)) * channels(C4 / np.sqrt(P4 + 0.1)) + channels(D4),
        epsilon=0.1,
    ),
    case("BNInference", [X, D4 * 2, P4 * 2, F([2])], (X - channels(D4)) / channels(np.sqrt(P4 + 1e-5))),
    case("Scale", [X, C4, D4], X * channels(C4) + channels(D4)),
    case("Bias", [X, ROW], X + ROW, axis=3),
    case("BiasAdd", [X, C4], X + channels(C4), data_format="NCHW"),
    case("InstanceNorm", [LAST, C4, D4], standard(LAST, (1, 2), 1e-6) * C4 + D4),
    case(
        "GroupNorm",
        [X, C4, D4],
        standard(X.reshape(2, 2, -1), 2, 1e-4).reshape(X.shape) * channels(C4) + channels(D4),
        num_groups=2,
    ),
    case(
        "LayerNorm",
        [X, ROW, OTHER_ROW],
        (
            standard(X, (2, 3), 1e-7) * ROW + OTHER_ROW,
            X.mean((2, 3), keepdims=True),
            X.var((2, 3), keepdims=True),
        ),
        begin_norm_axis=2,
        begin_params_axis=-1,
    ),
    case(
        "LayerNormV4",
        [X, [6], None, ROW],
        (standard(X, 3, 1e-5) + ROW, None, (X.var(3, keepdims=True) + 1e-5) ** -0.5),
    ),
    case(
        "AddLayerNorm",
        [X, Y, ROW, OTHER_ROW],
        (standard(X + Y, 3, 1e-5) * ROW + OTHER_ROW, None, None, X + Y),
    ),
    case("RmsNorm", [X, ROW], X / np.sqrt((X * X).mean(3, keepdims=True) + 1e-6) * ROW),
    case(
        "AddRmsNorm",
        [X, -X / 2, ROW],
        (X / np.sqrt((X * X).mean(3, keepdims=True) + 4e-6) * ROW, None, X / 2),
    ),
    case("L2Normalize", [X], X / np.linalg.norm(X, axis=1, keepdims=True), axis=[1]),
    case("MVNV2", [X], standard(X, (0, 2, 3), 0)),
    case("MatMul", [A.T.copy(), B, C4], A @ B + C4, transpose_x1=True),
    case("BatchMatMul", [X, Y], X @ Y.swapaxes(2, 3), adj_x2=True),
    case("GEMM", [A, B, C4, F([2]), F([3])], 2 * A @ B + 3 * C4),
    case("FullyConnection", [X, Y, ROW[:2]], X.reshape(2, -1) @ Y.reshape(2, -1).T + ROW[:2], num_output=2),
    case(
        "PromptFlashAttention",
        [X, Y[:, :2], X[:, 2:], None, np.triu(np.ones((5, 5), bool), 1)],
        softmax(X @ Y[:, :2].repeat(2, 1).swapaxes(2, 3) / 2 - np.triu(np.full((5, 5), 99), 1))
        @ X[:, 2:].repeat(2, 1),
        num_heads=4,
        num_key_value_heads=2,
        scale_value=0.5,
        input_layout="BNSD",
    ),
    case("GlobalAveragePool", [X], X.mean((2, 3), keepdims=True)),
    case(
        "AdaptiveAvgPool2d",
        [X],
        np.stack([X[:, :, :3], X[:, :, 2:]], 2).reshape(2, 4, 2, 3, 3, 2).mean((3, 5)),
        output_size=[2, 3],
    ),
    case("Upsample", [X], X.repeat(2, 2).repeat(3, 3), stride_w=3),
    case("ResizeNearestNeighborV2D", [LAST], LAST.repeat(2, 1), size=[10, 6], layouts=["NHWC"]),
    case(
        "BoundingBoxDecode",
        [F([[10, 10, 29, 19]]), F([[5, 0, 0, 10 * np.log(2)]])],
        F([[20, 5, 35, 24]]),
        stds=[0.1] * 4,
        max_shape=[50, 36],
    ),
    case(
        "NMSWithMask",
        [F([[0, 0, 9, 9, 0.9], [1, 0, 10, 9, 0.8], [5, 0, 14, 9, 0.7]])],
        (None, [0, 1, 2], [True, False, True]),
    ),
]


@pytest.mark.parametrize(("kind", "inputs", "want", "attrs"), BY_NUMPY)
def test_against_numpy(kind, inputs, want, attrs, tmp_path):
    check(kind, inputs, want, attrs, tmp_path)


def onnx_result(folder, kind, x, *constants, **attrs):
    net = Network(opset=17)
    return harness.reference(net.save(folder, getattr(net, kind)(net.input(x), *constants, **attrs)), [x])[0]


W, DEPTHWISE, VOLUME = normal(6, 2, 3, 2), normal(2, 4, 3, 3), normal(1, 2, 4, 5, 6)
BACK, CUBE = normal(4, 3, 3, 3), normal(3, 2, 2, 2, 2)
FIRST = {"data_format": "NCHW"}
STRIDED = {"kernel_shape": [3, 3], "strides": [2, 2]}
REGIONS = F([[0, 1, 1, 4, 3], [1, 0, 2, 5, 4]])

# Here `want` is ONNX's operator, its inputs and its attributes.
BY_ONNX = [
    case(
        "Conv2D",
        [X, W, ROW],
        ("Conv", [X, W, ROW], {"strides": [2, 1], "pads": [1, 2, 0, 1], "group": 2}),
        strides=[1, 1, 2, 1],
        pads=[1, 0, 2, 1],
        groups=2,
        **FIRST,
    ),
    case(
        "Conv2D",
        [LAST, W.transpose(2, 3, 1, 0)],
        ("Conv", [X, W], {"strides": [2, 1], "auto_pad": "SAME_UPPER", "group": 2}),
        strides=[1, 2, 1, 1],
        pads=[-1] * 4,
        groups=2,
    ),
    case(
        "Conv2D",
        [LAST, W.transpose(0, 2, 3, 1)],
        ("Conv", [X, W], {"dilations": [1, 2], "group": 2}),
        strides=[1] * 4,
        pads=[0] * 4,
        dilations=[1, 1, 2, 1],
        groups=2,
        layouts=["NHWC", "NHWC"],
    ),
    case(
        "DepthwiseConv2D",
        [X, DEPTHWISE],
        ("Conv", [X, DEPTHWISE.swapaxes(0, 1).reshape(8, 1, 3, 3)], {"group": 4}),
        strides=[1] * 4,
        pads=[0] * 4,
        **FIRST,
    ),
    case(
        "Conv3D",
        [VOLUME, CUBE],
        ("Conv", [VOLUME, CUBE], {}),
        strides=[1] * 5,
        pads=[0] * 6,
        data_format="NCDHW",
    ),
    case(
        "Conv2DTranspose",
        [[0, 0, 0, 0], X, BACK],
        ("ConvTranspose", [X, BACK], {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 0]}),
        strides=[1, 1, 2, 2],
        pads=[1] * 4,
        output_padding=[0, 0, 1, 0],
        **FIRST,
    ),
    case(
        "Deconvolution",
        [X, BACK],
        ("ConvTranspose", [X, BACK], {"strides": [2, 1], "group": 2}),
        strides=[2, 1],
        groups=2,
    ),
    case(
        "MaxPoolV3",
        [LAST],
        ("MaxPool", [X], STRIDED | {"auto_pad": "SAME_UPPER"}),
        ksize=[1, 3, 3, 1],
        strides=[1, 2, 2, 1],
        padding_mode="SAME",
        data_format="NHWC",
    ),
    case(
        "MaxPool",
        [X],
        ("MaxPool", [X], STRIDED),
        ksize=[1, 1, 3, 3],
        strides=[1, 1, 2, 2],
        padding="VALID",
        **FIRST,
    ),
    case(
        "MaxPoolWithArgmax",
        [X],
        ("MaxPool", [X], STRIDED | {"auto_pad": "SAME_UPPER"}),
        ksize=[1, 3, 3, 1],
        strides=[1, 2, 2, 1],
        padding="SAME",
        layouts=["NCHW"],
    ),
    case(
        "MaxPoolWithArgmaxV1",
        [X],
        ("MaxPool", [X], STRIDED | {"pads": [1, 0, 1, 0], "ceil_mode": 1}),
        ksize=[1, 3, 3, 1],
        strides=[1, 2, 2, 1],
        pads=[1, 1, 0, 1],
        ceil_mode=True,
    ),
    case(
        "AvgPoolV2",
        [X],
        ("AveragePool", [X], STRIDED | {"pads": [1] * 4, "count_include_pad": 1}),
        ksize=[1, 1, 3, 3],
        strides=[1, 1, 2, 2],
        pads=[1] * 4,
        divisor_override=9,
    ),
    case(
        "AvgPool3D",
        [VOLUME],
        ("AveragePool", [VOLUME], {"kernel_shape": [2, 2, 3]}),
        ksize=[2, 2, 3],
        strides=[1],
        pads=[0] * 6,
        data_format="NCDHW",
    ),
    case("Pooling", [X], ("MaxPool", [X], STRIDED | {"ceil_mode": 1}), window=[3, 3], stride=[2, 2]),
    case("LRN", [X], ("LRN", [X], {"size": 3, "alpha": 0.3, "beta": 0.5}), depth_radius=1, alpha=0.1),
    case(
        "ResizeBilinearV2D",
        [X],
        ("Resize", [X, "", "", np.int64([2, 4, 7, 9])], {"mode": "linear"}),
        size=[7, 9],
        half_pixel_centers=True,
    ),
    case(
        "Resize",
        [X, None, F([1, 1, 1.5, 2])],
        ("Resize", [X, "", F([1, 1, 1.5, 2])], {"mode": "cubic"}),
        mode="cubic",
    ),
    case(
        "ROIAlign",
        [X, REGIONS],
        (
            "RoiAlign",
            [X, REGIONS[:, 1:] + F([0, 0, 1, 1]), np.int64([0, 1])],
            {"sampling_ratio": 2, "output_height": 2, "coordinate_transformation_mode": "output_half_pixel"},
        ),
        spatial_scale=1.0,
        pooled_height=2,
        pooled_width=1,
    ),
]


@pytest.mark.parametrize(("kind", "inputs", "want", "attrs"), BY_ONNX)
def test_against_onnx_runtime(kind, inputs, want, attrs, tmp_path):
    result = onnx_result(tmp_path, want[0], *want[1], **want[2])
    check(kind, inputs, result.transpose(0, 2, 3, 1) if inputs[0] is LAST else result, attrs, tmp_path)


def test_the_gradient_of_a_convolution(tmp_path):
    graph = AirGraph()
    attrs = {"input_size": [2, 3, 10, 12], "strides": [1, 1, 2, 2], "pads": [0, 1, 0, 1]}
    graph.finish(graph.op("Conv2DBackpropInputD", BACK, graph.input(X), **attrs, **FIRST))
    want = onnx_result(tmp_path, "ConvTranspose", X, BACK, strides=[2, 2], pads=[0, 0, 1, 1])
    harness.assert_close(graph.ours(tmp_path), [want], harness.ORIGIN.limit)


@pytest.mark.parametrize("order", ["ijfo", "ifjo"])
def test_lstm(order, tmp_path):
    x, w, b, h, c = normal(4, 2, 5), normal(8, 12), normal(12), normal(1, 2, 3), normal(1, 2, 3)
    hs, cs = [h[0]], [c[0]]
    for step in x:
        gate = dict(zip(order, np.split(np.hstack([step, hs[-1]]) @ w + b, 4, 1), strict=True))
        cs.append(cs[-1] * sigmoid(gate["f"] + 1) + sigmoid(gate["i"]) * np.tanh(gate["j"]))
        hs.append(np.tanh(cs[-1]) * sigmoid(gate["o"]))
    attrs = {"gate_order": order, "forget_bias": 1.0}
    check("DynamicRNN", [x, w, b, None, h, c], (hs[1:], hs[1:], cs[1:]), attrs, tmp_path)


def test_gru(tmp_path):
    x, w, r, b, other_b, h = normal(4, 2, 5), normal(5, 9), normal(3, 9), normal(9), normal(9), normal(2, 3)
    hs = [h]
    for step in x:
        given, kept = np.split(step @ w + b, 3, 1), np.split(hs[-1] @ r + other_b, 3, 1)
        reset, update = sigmoid(given[0] + kept[0]), sigmoid(given[1] + kept[1])
        hs.append((1 - update) * np.tanh(given[2] + reset * kept[2]) + update * hs[-1])
    check("DynamicGRUV2", [x, w, r, b, other_b, None, h], hs[1:], {"gate_order": "rzh"}, tmp_path)
