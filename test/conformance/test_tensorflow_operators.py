"""Every TensorFlow operator that omforge reads computes what TensorFlow does."""

import functools
import itertools
import json
import re

import numpy as np
import pytest

import harness
from tensorflow_graphs import Graph, floats, integers, tf

CASES = {}
NEED_FIXED_SIZES = {"Squeeze", "Slice-moving", "Conv2D-computed-filter", "BlockLSTM", "BlockLSTMV2"}
HOST_ONLY = "--kernels=none"
SIZED_BY_DATA = re.compile(
    r"((Sparse)?Segment(?!.*WithNum)|Dynamic|Where|Unique|ListDiff|CTC|decoding|search).*|NonMaxSuppression(V.)?(-False)?"
)


def case(name, build, *inputs, version=2):
    assert name not in CASES
    CASES[name] = functools.cache(lambda: Graph.of(build, *inputs, version=version))


def raw(op, *inputs, label="", take=None, **attrs):
    """A case of one node. Its inputs are named in order, and those among `attrs` are constants."""

    def build(*tensors):
        make = getattr(tf.raw_ops, op)
        names = [name for name in make.__wrapped__.__code__.co_varnames if name not in attrs]
        results = make(**dict(zip(names, tensors, strict=False)), **attrs)
        return results[:take] if take else results

    case(f"{op}{label and '-'}{label}", build, *inputs)


X, Y = floats(2, 3, 4), floats(3, 1, seed=1)
POSITIVE = floats(2, 3, 4, low=0.25, high=3)
UNIT = floats(2, 3, 4, low=-0.9, high=0.9)
SIGNED, DIVISORS = integers(2, 3, 4, low=-20, high=20), np.int32([3, -4, 7, -1])
WITH_ZEROS = np.where(X > 1, 0, X)
IMAGE, VOLUME = floats(2, 9, 8, 6), floats(2, 5, 6, 7, 3)

# Elementwise

UNARY = """
Abs Asinh Atan Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor Neg Relu Selu Sigmoid Sign Sin Sinh Softplus
Softsign Square Tanh Identity Snapshot StopGradient PreventGradient ZerosLike OnesLike Softmax LogSoftmax
L2Loss Rank Shape Size DeepCopy GuaranteeConst
"""
for op in UNARY.split():
    raw(op, X)
for op in ("Inv", "Log", "Log1p", "Reciprocal", "Rsqrt", "Sqrt"):
    raw(op, POSITIVE)
for op in ("Acos", "Asin", "Atanh", "Tan"):
    raw(op, UNIT)
for op in ("IsFinite", "IsInf", "IsNan"):
    raw(op, np.float32([1, np.inf, -np.inf, np.nan, 0]))
for op in ("Rint", "Round"):
    raw(op, np.float32([-2.5, -1.5, -0.25, 0.5, 1.5, 2.75]))
BINARY = """
Add AddV2 Sub Mul Div RealDiv Maximum Minimum SquaredDifference Less LessEqual Greater GreaterEqual Atan2
"""
for op in BINARY.split():
    raw(op, X, Y)
for op in ("Div", "FloorDiv", "FloorMod", "Mod", "TruncateDiv", "TruncateMod"):
    raw(op, SIGNED, DIVISORS, label="integers")
for op in ("FloorDiv", "FloorMod", "TruncateDiv"):
    raw(op, SIGNED.astype(np.float32) + 0.5, DIVISORS.astype(np.float32))
for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "Equal", "NotEqual", "LeftShift", "RightShift"):
    raw(op, SIGNED, integers(4))
for op in ("LogicalAnd", "LogicalOr"):
    raw(op, X > 0, Y > 0)
for op in ("Xdivy", "Xlogy", "Xlog1py"):
    raw(op, WITH_ZEROS, np.where(X > 1, 0, POSITIVE))
raw(
    "Atan2",
    np.float32([0, -0.0, 1, -1, 1, -1, 0]),
    np.float32([-1, -1, 0, 0, -0.0, -0.0, -0.0]),
    label="zeros",
)
raw("Atan2", np.float32([1, 1, -1, -1]) * np.inf, np.float32([1, -1, 1, -1]) * np.inf, label="infinities")
raw("Acosh", POSITIVE + 1)
raw("Relu6", X * 4)
raw("Invert", SIGNED)
raw("LogicalNot", X > 0)
raw("LeakyRelu", X, alpha=0.1)
raw("Pow", POSITIVE, Y)
raw("Pow", X, label="square", y=2.0)
raw("Pow", X, label="cube", y=3.0)
raw("DivNoNan", POSITIVE, WITH_ZEROS)
raw("MulNoNan", np.where(X > 1, np.float32(np.inf), X), WITH_ZEROS)
raw("ClipByValue", X, clip_value_min=-1.0, clip_value_max=0.5)
raw("Select", np.array([True, False]), X, POSITIVE)
raw("SelectV2", Y > 0, X, POSITIVE)
raw("CheckNumerics", X, message="")
raw("EnsureShape", X, shape=[2, 3, 4])
raw("PlaceholderWithDefault", X, shape=None)
raw("Print", X, data=[1], first_n=0)
for dtype in ("int32", "bool", "float16", "float64"):
    raw("Cast", WITH_ZEROS, label=dtype, DstT=dtype)
case("AddN", lambda x, y: tf.add_n([x, y, x]), X, POSITIVE)
case("AccumulateNV2", lambda x, y: tf.raw_ops.AccumulateNV2(inputs=[x, y, x], shape=X.shape), X, POSITIVE)
case("IdentityN", lambda x, y: tf.identity_n([x, y]), X, Y)

# Reductions

for op, (axis, keep) in itertools.product(
    ("Sum", "Mean", "Max", "Min", "Prod", "EuclideanNorm"), ((-1, False), ([0, 2], True))
):
    raw(op, X, label=f"{keep}", axis=axis, keep_dims=keep)
raw("Sum", X, label="no-axes", axis=np.int32([]))
raw("Mean", SIGNED, label="integers", axis=1)
raw("All", X > -1, axis=2)
raw("Any", X > 1, axis=2)
raw("ArgMax", X, dimension=1)
raw("ArgMin", X, dimension=-1, output_type="int32")
raw("Cumsum", X, axis=1, exclusive=True, reverse=True)
raw("Cumprod", X, axis=-1)
raw("CumulativeLogsumexp", X, axis=0)

# Shapes

raw("Reshape", X, shape=[-1, 6])
raw("ExpandDims", X, axis=-2)
raw("Squeeze", floats(2, 1, 3, 1))
raw("Squeeze", floats(2, 1, 3, 1), label="named", axis=[-1])
raw("Transpose", X, perm=[2, 0, 1])
raw("Tile", X, multiples=[2, 1, 3])
raw("BroadcastTo", Y, shape=[2, 3, 5])
raw("Unpack", X, num=3, axis=1)
raw("Split", X, axis=-1, num_split=2)
raw("SplitV", X, size_splits=[1, -1, 1], axis=2, num_split=3)
raw("Pad", X, paddings=[[0, 1], [2, 0], [1, 3]])
raw("PadV2", X, paddings=[[0, 1], [2, 0], [1, 3]], constant_values=1.5)
raw("MirrorPad", X, paddings=[[0, 1], [2, 0], [1, 3]], mode="REFLECT")
raw("MirrorPad", X, label="symmetric", paddings=[[0, 1], [3, 0], [1, 4]], mode="SYMMETRIC")
raw("MirrorPad", X, label="edge", paddings=[[0, 1], [1, 0], [1, 1]], mode="SYMMETRIC")
raw("Slice", X, begin=[1, 0, 1], size=[1, -1, 2])
raw("Slice", X, np.int32([1, 0, 2]), label="moving", size=[1, 2, 2])
raw("ReverseV2", X, axis=[0, -1])
raw("ReverseSequence", X, np.int64([3, 1]), seq_dim=2)
raw("Roll", X, shift=[1, -5], axis=[1, 2])
raw("LinSpace", np.float32(1), np.float32(4), num=7)
case("Pack", lambda x, y: tf.stack([x, y], -2), X, POSITIVE)
case("ConcatV2", lambda x, y: tf.concat([x, y], -1), X, floats(2, 3, 1))
case("Concat", lambda x, y: tf.raw_ops.Concat(concat_dim=1, values=[x, y]), X, floats(2, 2, 4))
case("ShapeN", lambda x, y: tf.shape_n([x, y], tf.int64), X, Y)
case("Fill", lambda x, y: tf.fill(tf.shape(x), y), X, np.float32(3))
case("Range", lambda x: (tf.range(1, tf.size(x), 5), tf.range(0.5, tf.cast(tf.shape(x)[0], tf.float32))), X)
case("BroadcastArgs", lambda x, y: tf.broadcast_dynamic_shape(tf.shape(x), tf.shape(y)), X, Y)
case("StridedSlice-moving", lambda x, i: x[:, i, ::-1], X, np.int32(-2))
case(
    "Const",
    lambda x: [
        x + tf.constant(1.5, shape=[3, 4]),
        *(
            tf.compat.v1.constant([3, 1], dtype, [5])
            for dtype in ("float16", "float64", "int8", "uint16", "int64")
        ),
        tf.constant(True, shape=[2]),
        tf.constant(2.5, shape=[600, 600])[:2, :3],
        tf.constant(-7, tf.int16),
    ],
    X,
)


def random_slices(x):
    rng = np.random.default_rng(0)
    ends = [None, -9, -3, -1, 0, 1, 2, 9]
    for _ in range(40):
        entries = [
            int(rng.integers(-size, size))
            if rng.random() < 0.3
            else slice(rng.choice(ends), rng.choice(ends[::-1]), rng.choice([None, 1, 2, -1, -2]))
            for size in X.shape
        ]
        first = rng.integers(4)
        if rng.random() < 0.5:
            entries[first : first + rng.integers(3)] = [...]
        if rng.random() < 0.5:
            entries.insert(rng.integers(4), None)
        yield x[tuple(entries)]


case("StridedSlice", lambda x: list(random_slices(x)), X)

# Indices

TUPLES = np.int32([[1, 2], [0, 1], [1, 2]])
raw("Gather", X, integers(2, 2, high=2))
raw("GatherV2", X, integers(5), axis=-1)
raw("GatherV2", floats(2, 3, 4, 2), integers(2, 5), label="batch", axis=2, batch_dims=1)
raw("GatherNd", X, TUPLES)
raw("ScatterNd", TUPLES, floats(3, 4), shape=[2, 3, 4])
raw("TensorScatterUpdate", X, TUPLES[:2], floats(2, 4))
for op in ("Add", "Sub", "Max", "Min"):
    raw(f"TensorScatter{op}", X, TUPLES, floats(3, 4))
raw("SparseToDense", TUPLES[1:], floats(2), output_shape=[2, 4], default_value=-1.0)
raw("InvertPermutation", np.int32([2, 0, 3, 1]))
raw("OneHot", integers(2, 3, low=-1, high=6), depth=5, on_value=2.0, off_value=-1.0, axis=1)
raw("TopKV2", X, k=2)
raw("InTopKV2", floats(5, 4), integers(5), k=2)
raw("Bucketize", X, boundaries=[-1, 0, 0.5])
raw("LowerBound", np.int32([[0, 1, 1, 3]] * 2), integers(2, 5))
raw("UpperBound", np.int32([[0, 1, 1, 3]] * 2), integers(2, 5))
raw("MatrixBandPart", X, num_lower=-1, num_upper=1)
raw("MatrixDiag", X)
raw("MatrixDiagPart", X)
raw("MatrixSetDiag", X, floats(2, 3))
case("MatrixDiagV3", lambda x: tf.linalg.diag(x, padding_value=2), X)
case("MatrixDiagPartV3", lambda x: tf.linalg.diag_part(x), floats(2, 4, 3))
case("MatrixSetDiagV3", lambda x, y: tf.linalg.set_diag(x, y), floats(2, 4, 3), floats(2, 3))
raw("UnsortedSegmentSum", X, integers(2, 3, low=-1), num_segments=5)
for op in ("Max", "Min", "Prod"):
    raw(f"UnsortedSegment{op}", X, np.int32([[2, 0, -1], [1, 2, 0]]), num_segments=3)
    raw(f"UnsortedSegment{op}", SIGNED, np.int32([2, 0]), label="empty", num_segments=4)
for op in ("Sum", "Mean"):
    raw(f"Segment{op}", floats(5, 3), np.int32([0, 0, 2, 3, 3]))
for op in ("Sum", "Mean", "SqrtN"):
    raw(f"SparseSegment{op}", floats(4, 3), integers(5), np.int32([0, 0, 2, 3, 3]))
    raw(f"SparseSegment{op}WithNumSegments", floats(4, 3), integers(3), np.int32([0, 0, 2]), num_segments=5)
raw("SparseTensorDenseMatMul", np.int64(TUPLES), floats(3), floats(2, 5), a_shape=[2, 4], adjoint_a=True)
raw("DynamicPartition", X, integers(2, 3, high=2), num_partitions=3)
case("DynamicStitch", lambda x, i: tf.dynamic_stitch([[3, 0], i], [x, -x]), X, np.int32([1, 2]))
raw("Where", X > 0)
raw("Where", X > 9, label="none")
raw("Unique", integers(12, high=6))
raw("ListDiff", integers(12, high=6), np.int32([1, 4]))

# Layers

raw("MatMul", floats(5, 3), floats(4, 5), transpose_a=True, transpose_b=True)
raw("MatMul", integers(2, 3), integers(3, 4), label="integers")
raw("BatchMatMul", X, floats(2, 5, 4), adj_y=True)
raw("BatchMatMulV2", X, floats(3, 5), adj_x=True)
raw("BatchMatMulV3", X, floats(2, 4, 5), Tout="float32")
case("Einsum", lambda x: tf.einsum("abc,cde->abde", x, floats(4, 2, 5)), X)
raw("BiasAdd", IMAGE, bias=floats(6))
raw("BiasAdd", IMAGE, label="NCHW", bias=floats(9), data_format="NCHW")
raw("BiasAddV1", X, bias=floats(4))
raw("SoftmaxCrossEntropyWithLogits", X[0], POSITIVE[0])
raw("SoftmaxCrossEntropyWithLogits", X[0], label="one-row", labels=POSITIVE[0, :1])
raw("SparseSoftmaxCrossEntropyWithLogits", X[0], integers(3))
raw("LRN", IMAGE, depth_radius=2, bias=2, alpha=0.3, beta=0.75)
STATISTICS = {"scale": floats(6), "offset": floats(6, seed=1), "mean": floats(6, seed=2)}
STATISTICS["variance"] = floats(6, low=0.1)
for op in ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"):
    raw(op, IMAGE, take=1, is_training=False, epsilon=0.01, **STATISTICS)
raw("FusedBatchNormV3", IMAGE, label="training", take=3, **STATISTICS)
raw("FusedBatchNormV3", floats(2, 6, 3, 4), label="NCHW", take=1, data_format="NCHW", **STATISTICS)


@functools.cache
def retired_batch_norm():
    """TensorFlow still runs this operator of the first Inception, but only in a graph of that age."""
    vectors = [STATISTICS[name] for name in ("mean", "variance", "offset", "scale")]
    graph = Graph.of(lambda x: tf.identity_n([x, *vectors])[0], IMAGE)
    graph.definition.versions.producer = 8
    node = graph.definition.node[-1]
    node.op = "BatchNormWithGlobalNormalization"
    node.attr["T"].type = tf.float32.as_datatype_enum
    node.attr["variance_epsilon"].f = 0.01
    node.attr["scale_after_normalization"].b = True
    return graph


CASES["BatchNormWithGlobalNormalization"] = retired_batch_norm


def lstm_weights(inputs, cells):
    peepholes = {name: floats(cells, seed=seed) for seed, name in enumerate(("wci", "wcf", "wco"))}
    return {"w": floats(inputs + cells, 4 * cells) / 2, "b": floats(4 * cells), **peepholes}


STATES = floats(3, 5), floats(3, 5, seed=1)
raw("LSTMBlockCell", X[0], *STATES, use_peephole=True, cell_clip=1, **lstm_weights(4, 5))
raw("BlockLSTM", X, *STATES, seq_len_max=2, forget_bias=0.5, **lstm_weights(4, 5))
raw("BlockLSTMV2", X, *STATES, seq_len_max=2, use_peephole=True, **lstm_weights(4, 5))
raw("GRUBlockCell", X[0], STATES[0], w_ru=floats(9, 10), w_c=floats(9, 5), b_ru=floats(10), b_c=floats(5))

# Windows

for padding, stride in itertools.product(("SAME", "VALID"), (1, 2, 3)):
    window = {"label": f"{padding}-{stride}", "strides": [1, stride, stride, 1], "padding": padding}
    raw("Conv2D", IMAGE, filter=floats(3, 2, 6, 5), **window)
    raw("DepthwiseConv2dNative", IMAGE, filter=floats(2, 3, 6, 2), **window)
    raw("MaxPool", IMAGE, ksize=[1, 3, 2, 1], **window)
    raw("AvgPool", IMAGE, ksize=[1, 2, 3, 1], **window)
    raw("ExtractImagePatches", IMAGE, ksizes=[1, 3, 2, 1], rates=[1, 1, 2, 1], **window)
    raw("MaxPoolWithArgmax", IMAGE, ksize=[1, 3, 2, 1], include_batch_in_index=stride == 2, **window)
    gradient = floats(2, *((size - (padding == "VALID") * 2 - 1) // stride + 1 for size in (9, 8)), 4)
    raw("Conv2DBackpropInput", gradient, input_sizes=IMAGE.shape, filter=floats(3, 3, 6, 4), **window)
ONES = {"strides": [1, 1, 1, 1], "padding": "SAME"}
raw("Conv2D", IMAGE, label="dilated", filter=floats(3, 3, 6, 5), dilations=[1, 2, 3, 1], **ONES)
# TensorFlow's fused kernel differs from its own Pad and Conv2D after a batch's first image.
MIRRORED = {"paddings": [[0, 0], [2, 1], [1, 2], [0, 0]], "filter": floats(3, 3, 6, 5), **ONES}
raw("FusedPadConv2D", IMAGE[:1], mode="SYMMETRIC", **MIRRORED)
raw("FusedResizeAndPadConv2D", IMAGE[:1], size=[12, 5], mode="REFLECT", resize_align_corners=True, **MIRRORED)
raw("Dilation2D", IMAGE, filter=floats(3, 2, 6), strides=[1, 2, 1, 1], rates=[1, 1, 2, 1], padding="SAME")
raw(
    "DepthwiseConv2dNativeBackpropInput",
    floats(2, 5, 4, 12),
    input_sizes=IMAGE.shape,
    filter=floats(3, 3, 6, 2),
    strides=[1, 2, 2, 1],
    padding="SAME",
)
raw("Conv2D", IMAGE, label="groups", filter=floats(3, 3, 2, 6), **ONES)
raw("Conv2D", IMAGE, floats(3, 3, 6, 5), label="computed-filter", **ONES)
case(
    "Conv2D-explicit",
    lambda x: tf.nn.conv2d(x, floats(3, 3, 6, 5), 2, [[0, 0], [1, 2], [3, 0], [0, 0]]),
    IMAGE,
)
raw("MaxPool", IMAGE, label="channels", ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID")
raw("MaxPoolV2", IMAGE, ksize=[1, 2, 2, 1], **ONES)
SOLID = {"strides": [1, 2, 1, 2, 1], "padding": "SAME"}
raw("Conv3D", VOLUME, filter=floats(2, 3, 3, 3, 4), **SOLID)
raw("MaxPool3D", VOLUME, ksize=[1, 2, 3, 2, 1], **SOLID)
raw("AvgPool3D", VOLUME, ksize=[1, 2, 3, 2, 1], **SOLID)
raw(
    "Conv3DBackpropInputV2",
    floats(2, 3, 6, 4, 4),
    input_sizes=VOLUME.shape,
    filter=floats(2, 3, 3, 3, 4),
    **SOLID,
)
raw("SpaceToBatchND", IMAGE, block_shape=[2, 3], paddings=[[1, 0], [2, 2]])
raw("BatchToSpaceND", floats(12, 3, 4, 2), block_shape=[2, 3], crops=[[1, 0], [2, 1]])
raw("SpaceToBatch", IMAGE, block_size=2, paddings=[[1, 0], [2, 2]])
raw("BatchToSpace", floats(8, 3, 4, 2), block_size=2, crops=[[1, 0], [2, 1]])
for padding in ("SAME", "VALID"):
    case(f"atrous-{padding}", lambda x, p=padding: tf.nn.atrous_conv2d(x, floats(3, 3, 6, 5), 3, p), IMAGE)
case(
    "atrous-1d",
    lambda x: tf.compat.v1.nn.convolution(x, floats(3, 4, 5), "SAME", dilation_rate=[2]),
    floats(2, 9, 4),
)

# Images

SAMPLINGS = {"plain": {}, "corners": {"align_corners": True}, "centres": {"half_pixel_centers": True}}
for op, (label, attrs) in itertools.product(("Bilinear", "NearestNeighbor", "Bicubic"), SAMPLINGS.items()):
    raw(f"Resize{op}", IMAGE, label=label, size=[14, 5], **attrs)
raw("ResizeBilinear", integers(1, 4, 4, 3, high=256).astype(np.uint8), label="bytes", size=[7, 9])
raw("ResizeNearestNeighbor", integers(1, 4, 4, 3, high=256), label="integers", size=[7, 9])
raw("AdjustContrastv2", IMAGE, contrast_factor=1.5)
raw("ResizeArea", IMAGE, size=[4, 11])
raw("DepthToSpace", floats(2, 3, 4, 8), block_size=2)
raw("SpaceToDepth", floats(2, 4, 6, 3), block_size=2)
CROPS = (
    np.float32([[0, 0, 1, 1], [0.25, 0.125, 0.75, 0.875], [0.875, -0.25, 0.125, 1.25]]),
    np.int32([1, 0, 1]),
)
raw("CropAndResize", IMAGE, *CROPS, crop_size=[5, 3], extrapolation_value=-3)
raw("CropAndResize", IMAGE, *CROPS, label="nearest", crop_size=[1, 5], method="nearest")

# Detection


def boxes(*shape):
    corners = integers(*shape, 2, high=12) / 16
    return np.concatenate(
        [corners, corners + integers(*shape, 2, low=3, high=8, seed=1) / 16], -1, dtype="f4"
    )


FOUND = boxes(30), floats(30, low=0, high=1)
LIMITS = {"iou_threshold": 0.23, "score_threshold": 0.375}
raw("NonMaxSuppression", *FOUND, max_output_size=20, iou_threshold=0.23)
raw("NonMaxSuppressionV2", *FOUND, max_output_size=4, iou_threshold=0.23)
raw("NonMaxSuppressionV3", *FOUND, max_output_size=20, **LIMITS)
for pad in (False, True):
    padded = {"label": f"{pad}", "max_output_size": 20, "pad_to_max_output_size": pad, **LIMITS}
    raw("NonMaxSuppressionV4", *FOUND, **padded)
    raw("NonMaxSuppressionV5", *FOUND, soft_nms_sigma=0.0, **padded)
for kinds, total in ((1, 7), (3, 20)):
    sizes = {"max_output_size_per_class": 5, "max_total_size": total, "clip_boxes": kinds == 1}
    scores = floats(2, 12, 3, low=0, high=1)
    raw("CombinedNonMaxSuppression", boxes(2, 12, kinds), scores, label=f"{kinds}", **sizes, **LIMITS)
for merge in (False, True):
    raw("CTCGreedyDecoder", floats(12, 2, 3), np.int32([12, 7]), label=f"{merge}", merge_repeated=merge)

# Quantisation


def scaled_by_codes(x, mode, dtype):
    codes = np.array([0, 3, 100, 127], tf.as_dtype(dtype).as_numpy_dtype)
    return x * tf.quantization.dequantize(codes, -1.3, 2, mode)


raw("QuantizeAndDequantizeV2", X, input_min=-1.1, input_max=1.7, range_given=True, round_mode="HALF_UP")
raw("QuantizeAndDequantizeV3", X, input_min=0.0, input_max=1.3, num_bits=7, signed_input=False)
raw("QuantizeAndDequantizeV4", X, input_min=[0.0] * 3, input_max=[0.0] * 3, narrow_range=True, axis=1)
for kernel in ("lanczos3", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"):
    moved = {"size": [4, 13], "scale": [0.45, 1.5], "translation": [0.0, 1.25]}
    raw("ScaleAndTranslate", IMAGE, label=kernel, kernel_type=kernel, antialias=kernel != "box", **moved)
raw("FakeQuantWithMinMaxArgs", X, min=-1.1, max=1.7)
raw("FakeQuantWithMinMaxVars", X, min=0.2, max=1.7, narrow_range=True)
raw("FakeQuantWithMinMaxVarsPerChannel", X, min=floats(4, high=0), max=floats(4, low=0.5))
for mode, dtype in itertools.product(("MIN_COMBINED", "MIN_FIRST", "SCALED"), ("quint8", "qint8")):
    case(f"Dequantize-{mode}-{dtype}", functools.partial(scaled_by_codes, mode=mode, dtype=dtype), X)

# Signals


def parts(z):
    return tf.math.real(z), tf.math.imag(z)


SOUND = floats(2, 100)
case("RFFT", lambda x: parts(tf.signal.rfft(x, [64])), SOUND)
case("IRFFT", lambda x, y: tf.signal.irfft(tf.complex(x, y), [6]), X, POSITIVE)
case("FFT", lambda x, y: parts(tf.signal.fft(tf.complex(x, y))), X, POSITIVE)
case("IFFT", lambda x, y: parts(tf.signal.ifft(tf.complex(x, y))), X, POSITIVE)
case("Angle", lambda x, y: tf.math.angle(tf.complex(x, y)), X, Y)
case("stft", lambda x: tf.abs(tf.signal.stft(x, 30, 10)), SOUND)
raw("AudioSpectrogram", SOUND.T, window_size=30, stride=20)
raw("Mfcc", floats(1, 3, 257, low=0), sample_rate=16000, dct_coefficient_count=10)

# Calls, branches, loops and lists

STEPS = floats(5, 2, 3)


def called(x):
    @tf.function
    def inner(y):
        values, places = tf.math.top_k(y, 2)
        return tf.split(values, 2, -1)[1], places

    return tf.function(lambda y: inner(y * 2))(x)


def called_by_type(x):
    from tensorflow.python.framework.function import Defun

    return Defun(tf.float32, func_name="swish")(lambda y: (y * tf.sigmoid(y), y + 1))(x)[::-1]


def branches(x, y):
    def then():
        return tf.cond(y > 0, lambda: x * y, lambda: -x), tf.constant(1.0)

    return tf.cond(tf.reduce_sum(x) > 0, then, lambda: (x + 1, tf.constant(2.0)))


def recurrence(x):
    return tf.scan(lambda state, step: tf.tanh(state @ floats(3, 3) + step), x, tf.zeros_like(x[0]))


def until_large(x):
    def step(count, y):
        return count + 1, tf.cond(count % 2 > 0, lambda: y * 2, lambda: y + 1)

    return tf.while_loop(lambda _, y: tf.reduce_max(y) < 20, step, (0, x))


def growing(x):
    def step(i, rows):
        return i + 1, tf.concat([rows, x[i : i + 1] + tf.reduce_sum(rows, 0)], 0)

    return tf.while_loop(lambda i, _: i < 3, step, (0, x[:1]), (tf.TensorShape([]), tf.TensorShape(None)))[1]


def decoding(x, count):
    def step(i, found):
        return i + 1, found.write(i, x[i] * 2)

    found = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    found = tf.while_loop(lambda i, _: i < count, step, (0, found))[1]
    return found.stack(), found.size()


def searching(x, count):
    def step(i, found):
        return i + 1, found.write(i, tf.boolean_mask(x[i], x[i, :, 0] > 0))

    found = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False)
    return tf.while_loop(lambda i, _: i < count, step, (0, found))[1].concat()


def shuffled(x):
    array = tf.TensorArray(tf.float32, 5, clear_after_read=False).scatter([4, 0, 3, 1, 2], x)
    return array.gather([1, 4]), array.read(3), array.concat(), array.stack()


for version in (1, 2):
    for signs in itertools.product((1, -1), repeat=2):
        case(
            f"branches-{version}-{signs}",
            branches,
            POSITIVE * signs[0],
            np.float32(signs[1]),
            version=version,
        )
    case(f"recurrence-{version}", recurrence, STEPS, version=version)
    case(f"one-round-{version}", recurrence, STEPS[:1], version=version)
    case(f"nested-{version}", lambda x: tf.map_fn(lambda y: tf.map_fn(tf.sin, y), x), STEPS, version=version)
    case(f"until-large-{version}", until_large, X, version=version)
    case(f"no-rounds-{version}", until_large, X + 30, version=version)
    case(f"growing-{version}", growing, STEPS, version=version)
    case(f"decoding-{version}", decoding, STEPS, np.int32(4), version=version)
    case(f"shuffled-{version}", shuffled, STEPS, version=version)
case("searching", searching, STEPS, np.int32(4), version=1)
case("calls", called, X)
case("call-by-type", called_by_type, X)
for number in (0, 1, 7):
    case(
        f"cases-{number}",
        lambda x, i: tf.switch_case(i, [lambda: x + 1, lambda: x * 2, lambda: -x]),
        X,
        np.int32(number),
    )


def stateful(x, i):
    def checked(y):
        with tf.control_dependencies([tf.Assert(tf.reduce_all(y < 1000), [y])]):
            return y * 2

    y = tf.cond(i > 0, lambda: checked(x), lambda: x)
    y = tf.switch_case(i, [lambda: y, lambda: checked(y)])
    return tf.function(checked)(
        tf.while_loop(lambda z: tf.reduce_max(z) < 50, lambda z: [checked(z)], [y])[0]
    )


def as_stack(x):
    kind = {"element_dtype": tf.float32, "element_shape": [2, 3]}
    items = tf.raw_ops.EmptyTensorList(max_num_elements=-1, **kind)
    for i in range(3):
        items = tf.raw_ops.TensorListPushBack(input_handle=items, tensor=x[i])
    items, last = tf.raw_ops.TensorListPopBack(input_handle=items, **kind)
    longer = tf.raw_ops.TensorListResize(input_handle=items, size=4)
    made = tf.raw_ops.TensorListScatterV2(tensor=x[:2], indices=[2, 0], element_shape=[2, 3], num_elements=-1)
    return last, *(tf.raw_ops.TensorListStack(input_handle=each, **kind) for each in (longer, made))


def restitched(places, numbers, which):
    both = tf.dynamic_partition(places, numbers, 2)
    parts = [both[i] for i in which]
    return tf.size(tf.dynamic_stitch(parts, parts))


def many_results(x, turn):
    def chain(y):
        return list(itertools.accumulate(range(30), lambda z, _: 0.25 + tf.tanh(z), initial=y * 2))

    def nested():
        return [z * x for z in tf.cond(tf.reduce_sum(x) > 0, lambda: chain(x), lambda: chain(-x))]

    return tf.add_n(tf.cond(turn, nested, lambda: [tf.ones([2, 3, 4])] * 31))


case("cond-many-results", many_results, X, np.bool_(True), version=1)
case("sharded-embedding", lambda i: tf.nn.embedding_lookup([X[0], X[1]], i), integers(2, 5, high=6))
case("DynamicStitch-of-some-parts", lambda i: restitched(tf.range(6), i, [0]), np.int32([0, 1, 0, 0, 1, 1]))
case(
    "DynamicStitch-of-odd-places", lambda i: restitched(tf.range(1, 9, 2), i, [0, 1]), np.int32([0, 1, 0, 1])
)
case("stateful", stateful, X, np.int32(1))
case("list-as-stack", as_stack, STEPS)


@pytest.mark.parametrize("name", CASES)
def test_matches_tensorflow(name, tmp_path):
    CASES[name]().check(tmp_path, *([HOST_ONLY] if SIZED_BY_DATA.fullmatch(name) else []))


@pytest.mark.parametrize("name", CASES)
def test_matches_tensorflow_with_a_range(name, tmp_path):
    graph = CASES[name]()
    sizes = {
        key: [f"1~{2 * size}" for size in x.shape[:1]] + [*x.shape[1:]] for key, x in graph.feeds.items()
    }
    shapes = ";".join(f"{key}:{','.join(map(str, dims))}" for key, dims in sizes.items())
    if name in NEED_FIXED_SIZES:
        with pytest.raises(harness.CommandError, match="must be fixed"):
            graph.convert(tmp_path, HOST_ONLY, *harness.ORIGIN.flags, shapes=shapes)
        return
    om = graph.convert(tmp_path, HOST_ONLY, *harness.ORIGIN.flags, shapes=shapes)
    harness.assert_close(harness.run(om, list(graph.feeds.values())), graph.expected(), harness.ORIGIN.limit)


def test_an_empty_segment_holds_the_lowest_float(tmp_path):
    graph = Graph.of(lambda x: tf.math.unsorted_segment_max(x, [2, 0], 3), X)
    (got,) = harness.run(graph.convert(tmp_path, *harness.ORIGIN.flags), [X])
    np.testing.assert_array_equal(got, graph.expected()[0])


def listed_operators():
    page = (harness.ROOT / "docs/operators.md").read_text()
    return set(re.findall(r"\w+", re.search(r"^## TensorFlow .*\n([^#]*)", page, re.MULTILINE)[1]))


# Not imported, and so all the more likely to be cut off.
CUT_OFF = """
CTCBeamSearchDecoder DecodeAndCropJpeg DecodeCSV DecodeJpeg DecodePng DecodeWav LookupTableFindV2 Multinomial
NonMaxSuppressionWithOverlaps ParseExample SparseCross SparseFillEmptyRows SparseReshape StringSplit
StringToHashBucketFast TopK UniqueWithCounts
"""


def typed_outputs(node, rng):
    """Gives a node random types, and yields those of its outputs by TensorFlow's definition."""
    from tensorflow.python.framework import op_def_registry

    definition = op_def_registry.get(node.op)
    usual = [tf.as_dtype(name).as_datatype_enum for name in ("float16", "float32", "int32", "int64", "uint8")]
    for attr in definition.attr:
        allowed = attr.allowed_values.list.type or usual
        choices = [each for each in allowed if each in usual] or allowed
        if attr.type == "type":
            node.attr[attr.name].type = rng.choice(choices)
        elif attr.type == "list(type)":
            node.attr[attr.name].list.type[:] = rng.choice(choices, 2)
        elif attr.type == "int":
            node.attr[attr.name].i = 2
    for output in definition.output_arg:
        if output.type_list_attr:
            types = node.attr[output.type_list_attr].list.type
        else:
            one = node.attr[output.type_attr].type if output.type_attr else output.type
            types = [one] * (2 if output.number_attr else 1)
        yield from (tf.as_dtype(each) for each in types)


@pytest.mark.parametrize("seed", range(3))
def test_an_inner_node_that_is_fed_has_its_own_type(tmp_path, seed):
    rng = np.random.default_rng(seed)
    definition = tf.compat.v1.GraphDef()
    want = {}
    for op in sorted(listed_operators()) + CUT_OFF.split():
        for index, dtype in enumerate(list(typed_outputs(definition.node.add(name=op, op=op), rng))):
            if dtype.is_floating or dtype.is_integer or dtype.is_bool:
                want[f"{op}:{index}"] = dtype.name
    graph = Graph(definition, {}, list(want))
    om = graph.convert(tmp_path, HOST_ONLY, *harness.ORIGIN.flags, shapes=";".join(f"{x}:1" for x in want))
    inputs = json.loads(harness.succeed(harness.OMTOOL, "inspect", "--json", om).stdout)["inputs"]
    assert {port["name"]: port["dtype"] for port in inputs} == want


def test_every_listed_operator_has_a_case():
    listed = listed_operators()
    tested = set().union(*(make().operators() for make in CASES.values()))
    assert len(listed) > 200
    assert listed - tested == set()
