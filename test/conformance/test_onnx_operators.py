"""What ONNX's node tests leave out: rarer attributes, whole-model features, float16, and bad models."""

import itertools
import re

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import harness
from harness import FP16, ORIGIN
from networks import Network

MICROSOFT = "com.microsoft"


def several(net, op_type, count, *inputs, **attrs):
    """Adds a node with several outputs."""
    first = getattr(net, op_type)(*inputs, **attrs)
    net.nodes[-1].output.extend(f"{first}{index}" for index in range(1, count))
    return list(net.nodes[-1].output)


def save(net, folder, outputs, functions=(), sparse=()):
    model = net.model(outputs)
    model.opset_import.extend(helper.make_opsetid(domain, 1) for domain in (MICROSOFT, "local"))
    model.functions.extend(functions)
    model.graph.sparse_initializer.extend(sparse)
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def run(net, model, precision):
    om = harness.convert([f"--model={model}", "--framework=5", *precision.flags], model.with_suffix(""))
    return harness.run(om, list(net.inputs.values()))


def check(net, folder, precision, *outputs, **parts):
    model = save(net, folder, outputs, **parts)
    want = harness.reference(model, list(net.inputs.values()))
    harness.assert_close(run(net, model, precision), want, precision.limit)


def refusal(net, folder, *outputs, **parts):
    with pytest.raises(harness.CommandError, match="omforge exited with 255") as caught:
        run(net, save(net, folder, outputs, **parts), ORIGIN)
    return str(caught.value)


def subgraph(nodes, output):
    return helper.make_graph(nodes, "branch", [], [onnx.ValueInfoProto(name=output)])


def recurrent(net, op_type, *, steps=6, width=5, hidden=20, lengths=(6, 2, 0), **attrs):
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[op_type]
    directions = 2 if attrs.get("direction") == "bidirectional" else 1
    state = (directions, len(lengths), hidden)
    inputs = [
        net.input(net.normal(steps, len(lengths), width)),
        net.normal(directions, gates * hidden, width, scale=width**-0.5),
        net.normal(directions, gates * hidden, hidden, scale=0.5 * hidden**-0.5),
        net.normal(directions, 2 * gates * hidden, scale=0.3),
        net.input(np.int32(lengths)),
        net.input(net.normal(*state)),
    ]
    if op_type == "LSTM":
        inputs += [net.input(net.normal(*state)), net.normal(directions, 3 * hidden, scale=0.3)]
    return several(net, op_type, 3 if op_type == "LSTM" else 2, *inputs, hidden_size=hidden, **attrs)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("op_type", "attrs"),
    [
        ("RNN", {}),
        ("RNN", {"clip": 0.5}),
        ("GRU", {"clip": 0.5}),
        ("GRU", {"linear_before_reset": 1}),
        ("LSTM", {"clip": 0.5}),
        ("LSTM", {"input_forget": 1}),
    ],
)
def test_recurrent_layers(tmp_path, precision, op_type, attrs, direction):
    net = Network()
    check(net, tmp_path, precision, *recurrent(net, op_type, direction=direction, **attrs))


@pytest.mark.parametrize(
    ("activations", "alphas", "betas"),
    [
        (
            ["HardSigmoid", "Softsign", "ScaledTanh", "Sigmoid", "Elu", "LeakyRelu"],
            [0.3, 2, 0.7, 0.1],
            [0.4, 0.5],
        ),
        (["Sigmoid", "Affine", "Softplus", "Sigmoid", "Relu", "ThresholdedRelu"], [0.5, 1e-6], [0.1]),
    ],
)
def test_recurrent_activations(tmp_path, precision, activations, alphas, betas):
    net = Network()
    attrs = {"activations": activations, "activation_alpha": alphas, "activation_beta": betas}
    check(net, tmp_path, precision, *recurrent(net, "LSTM", direction="bidirectional", **attrs))


def test_a_long_sequence_carries_its_state_from_one_instruction_to_the_next(tmp_path, precision):
    net = Network()
    sizes = {"steps": 120, "width": 200, "hidden": 256, "lengths": (120, 70)}
    check(net, tmp_path, precision, *recurrent(net, "LSTM", direction="bidirectional", **sizes))


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bmchw,bnmc->bmhwn", [(1, 2, 3, 4, 5), (1, 6, 2, 3)]),
        ("ij,jk,kl", [(2, 3), (3, 4), (4, 5)]),
        ("...ij,...jk->...ik", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("i,j->ji", [(3,), (4,)]),
        ("iji,kj->k", [(3, 4, 3), (5, 4)]),
        ("iii->i", [(3, 3, 3)]),
        ("bA, A b", [(2, 3), (3, 2)]),
        ("ba...", [(2, 3, 4)]),
        ("ij,ij->i", [(3, 1), (3, 4)]),
    ],
)
def test_einsum(tmp_path, precision, equation, shapes):
    net = Network()
    y = net.Einsum(*(net.input(net.normal(*shape)) for shape in shapes), equation=equation)
    want = np.asarray(np.einsum(equation, *net.inputs.values()))
    harness.assert_close(run(net, save(net, tmp_path, [y]), precision), [want], precision.limit)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample_of_a_wide_image_and_far_outside_it(tmp_path, precision, mode):
    net = Network(opset=20)
    image = net.input(net.normal(2, 3, 5, 700))
    grid = net.Mul(net.input(net.normal(2, 8, 9, 2)), 1.7)
    settings = itertools.product(["zeros", "border", "reflection"], [0, 1])
    outputs = [net.GridSample(image, grid, mode=mode, padding_mode=p, align_corners=a) for p, a in settings]
    check(net, tmp_path, precision, *outputs)


@pytest.mark.parametrize("axis", [2, 3])
def test_pictures_without_rows_or_columns(tmp_path, precision, axis):
    """ONNX Runtime pools none, and convolves one only where the padding fills a window."""
    net = Network()
    x = net.input(net.normal(1, 2, 4, 4))
    empty = net.Slice(x, [0], [0], [axis])
    shrinking = np.float32([1, 1, 2, 2])
    shrinking[axis] = 0.2
    outputs = [
        net.Conv(empty, net.filter(3, 2, 1, 1), net.normal(3), pads=[1] * 4),
        net.ConvTranspose(empty, net.filter(2, 3, 3, 3), net.normal(3)),
    ]
    for mode in ("nearest", "linear", "cubic"):
        outputs.append(net.Resize(empty, "", np.float32([1, 1, 2, 2]), mode=mode))
        outputs.append(net.Resize(x, "", shrinking, mode=mode))
    check(net, tmp_path, precision, *outputs)


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align_of_regions_that_leave_the_image(tmp_path, precision, mode):
    net = Network()
    image = net.input(net.normal(2, 3, 20, 600))
    regions = net.input(
        np.float32([[1001.3, 2.2, 1011.9, 30.1], [-90, -80, 33, 99], [5, 5, 5.2, 5.1], [9, 60, 30, 70]])
    )
    attrs = {"mode": mode, "output_height": 3, "output_width": 2, "spatial_scale": 0.5}
    outputs = [
        net.RoiAlign(
            image,
            regions,
            np.int64([1, 0, 1, 0]),
            sampling_ratio=r,
            coordinate_transformation_mode=c,
            **attrs,
        )
        for r, c in itertools.product([0, 2], ["half_pixel", "output_half_pixel"])
    ]
    check(net, tmp_path, precision, *outputs)


def test_running_totals_and_rankings_keep_their_digits(tmp_path):
    net = Network()
    totals = net.CumSum(net.Sigmoid(net.input(net.normal(2, 9000))), 1)
    steps = net.Sub(net.Slice(totals, [1], [9000], [1]), net.Slice(totals, [0], [-1], [1]))
    crowded = net.Add(net.input(np.float32(net.random.permutation(500)) / 1000), 100.0)
    check(net, tmp_path, FP16, steps, *several(net, "TopK", 2, crowded, [20]))


@pytest.mark.parametrize("storage_order", [0, 1])
@pytest.mark.parametrize("shape", [(2, 3, 9), (2, 3, 7, 8), (1, 2, 5, 6, 7)])
def test_max_pool_gives_the_first_of_equal_maxima(tmp_path, precision, shape, storage_order):
    net = Network()
    axes = len(shape) - 2
    window = {"kernel_shape": [3] * axes, "strides": [2] * axes, "pads": [1] * 2 * axes, "ceil_mode": 1}
    x = net.input(np.round(net.normal(*shape)))
    check(net, tmp_path, precision, *several(net, "MaxPool", 2, x, storage_order=storage_order, **window))


def test_determinant_swaps_rows(tmp_path, precision):
    net = Network()
    matrices = net.normal(4, 6, 6)
    matrices[0, 0, 0] = 0
    matrices[1, :, 2] = 0
    check(net, tmp_path, precision, net.Det(net.input(matrices)))


def test_deformable_convolution_in_groups(tmp_path, precision):
    net = Network(opset=22)
    x, offsets, mask = (net.input(net.normal(2, *shape)) for shape in [(8, 9, 10), (24, 4, 10), (12, 4, 10)])
    attrs = {"group": 4, "offset_group": 2, "strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 2]}
    check(
        net,
        tmp_path,
        precision,
        net.DeformConv(x, net.filter(12, 2, 3, 2), offsets, net.normal(12), mask, **attrs),
    )


@pytest.mark.parametrize("depth", [258, 259, 5000, 20000])
def test_integer_products_are_exact_beyond_float32(tmp_path, precision, depth):
    net = Network()
    left, right = (net.random.integers(200, 256, shape, np.uint8) for shape in [(3, depth), (depth, 4)])
    product = net.MatMulInteger(net.input(left), right, np.uint8(1), np.uint8([0, 1, 2, 3]))
    image = net.input(left.T.reshape(1, depth, 3, 1))
    convolved = net.ConvInteger(image, right.T.reshape(4, depth, 1, 1), np.uint8(255))
    want = [(np.int32(left) - 1) @ (np.int32(right) - np.int32([0, 1, 2, 3])), (np.int32(left) - 255) @ right]
    want[1] = want[1].T.reshape(1, 4, 3, 1)
    harness.assert_close(run(net, save(net, tmp_path, [product, convolved]), precision), want, 0)


def test_nested_branches_read_outer_values(tmp_path):
    net = Network()
    x = net.input(net.normal(2, 3))
    outer = net.Relu(x)  # which only the inner branch reads
    is_matrix = net.Equal(net.Size(net.Shape(x)), 2)
    inner = helper.make_node(
        "If",
        [net.Not(is_matrix)],
        ["chosen"],
        then_branch=subgraph([helper.make_node("RandomNormalLike", [x], ["noise"])], "noise"),
        else_branch=subgraph([helper.make_node("Add", [outer, "negated"], ["sum"])], "sum"),
    )
    taken = subgraph([helper.make_node("Neg", [x], ["negated"]), inner], "chosen")
    other = subgraph([helper.make_node("Abs", [x], ["size"])], "size")
    check(net, tmp_path, ORIGIN, net.If(is_matrix, then_branch=taken, else_branch=other))


def function(name, inputs, nodes, **attrs):
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, ["y"], nodes, opsets, **attrs)


def referring(node, name, reference):
    node.attribute.append(
        onnx.AttributeProto(name=name, ref_attr_name=reference, type=onnx.AttributeProto.FLOAT)
    )
    return node


def test_functions_pass_on_attributes_and_absent_inputs(tmp_path):
    leaky = referring(helper.make_node("LeakyRelu", ["x"], ["t"]), "alpha", "slope")
    inner = function(
        "Inner", ["x", "low"], [leaky, helper.make_node("Clip", ["t", "low"], ["y"])], attributes=["slope"]
    )
    call = referring(helper.make_node("Inner", ["x"], ["y"], domain="local"), "slope", "gain")
    outer = function("Outer", ["x"], [call], attribute_protos=[helper.make_attribute("gain", 0.25)])
    net = Network()
    x = net.input(net.normal(4, 5))
    outputs = [
        net.Outer(x, domain="local"),
        net.Outer(x, gain=3.0, domain="local"),
        net.Inner(x, -0.005, domain="local"),
    ]
    check(net, tmp_path, ORIGIN, *outputs, functions=[inner, outer])


def test_a_function_that_calls_itself_is_refused(tmp_path):
    net = Network()
    endless = function("Endless", ["x"], [helper.make_node("Endless", ["x"], ["y"], domain="local")])
    y = net.Endless(net.input(net.normal(2)), domain="local")
    assert "or call themselves" in refusal(net, tmp_path, y, functions=[endless])


def test_functions_that_unfold_without_bound_are_refused(tmp_path):
    functions = [function("F0", ["x"], [helper.make_node("Identity", ["x"], ["y"])])]
    for level in range(1, 50):
        twice = [helper.make_node(f"F{level - 1}", [a], [b], domain="local") for a, b in ["xt", "ty"]]
        functions.append(function(f"F{level}", ["x"], twice))
    net = Network()
    assert "unfold into more than" in refusal(
        net, tmp_path, net.F49(net.input(net.normal(2)), domain="local"), functions=functions
    )


def test_sequences_leave_only_tensors(tmp_path):
    net = Network()
    parts = net.SplitToSequence(net.input(net.normal(2, 4, 3)), axis=1, keepdims=0)
    parts = net.SequenceInsert(net.SequenceErase(parts, 1), net.Neg(net.SequenceAt(parts, -1)), -2)
    outputs = [net.ConcatFromSequence(parts, axis=-1, new_axis=new) for new in (0, 1)]
    check(net, tmp_path, ORIGIN, *outputs, net.SequenceLength(parts))
    assert "is a sequence or an optional" in refusal(net, tmp_path, parts)
    assert "must be tensors" in refusal(net, tmp_path, net.Relu(parts))
    assert "no position 4 in a sequence of 4" in refusal(net, tmp_path, net.SequenceAt(parts, 4))


def sparse_tensor(indices):
    values = numpy_helper.from_array(np.float32([5, 7]), "sparse")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers(tmp_path, indices):
    net = Network()
    y = net.Add(net.input(net.normal(2, 3)), "sparse")
    check(net, tmp_path, ORIGIN, y, sparse=[sparse_tensor(indices)])
    assert "has the index" in refusal(net, tmp_path, y, sparse=[sparse_tensor(np.add(indices, 1))])


@pytest.mark.parametrize("op_type", ["GatherElements", "GatherND", "ScatterElements", "ScatterND"])
def test_an_index_out_of_range_stops_the_run(tmp_path, op_type):
    net = Network()
    updates = {"ScatterElements": [net.normal(1, 1)], "ScatterND": [net.normal(1, 3)]}.get(op_type, [])
    y = getattr(net, op_type)(net.input(net.normal(2, 3)), net.input(np.int64([[-3]])), *updates)
    with pytest.raises(harness.CommandError, match=r"omtool exited with 2\n.*an index is out of range"):
        run(net, save(net, tmp_path, [y]), ORIGIN)


def fused_activations(net):
    x = net.input(net.normal(2, 3, 8))
    return [
        net.Gelu(x, domain=MICROSOFT),
        net.BiasGelu(x, net.normal(8), domain=MICROSOFT),
        net.FastGelu(x, net.normal(8), domain=MICROSOFT),
        net.QuickGelu(x, domain=MICROSOFT),
        net.Trilu(x, np.int64(1), upper=0, domain=MICROSOFT),
    ]


def fused_products(net):
    image, matrix, cube = (net.input(net.normal(*shape)) for shape in [(1, 3, 6, 6), (4, 5), (5, 2, 3)])
    conv = [image, net.filter(3, 3, 1, 1), net.normal(3)]
    return [
        net.GridSample(image, net.input(net.normal(1, 2, 3, 2)), mode="bilinear", domain=MICROSOFT),
        net.FusedConv(*conv, image, activation="Relu", domain=MICROSOFT),
        net.FusedConv(*conv, activation="Clip", activation_params=[-0.5, 0.7], domain=MICROSOFT),
        net.FusedConv(*conv, activation="HardSigmoid", activation_params=[0.3, 0.4], domain=MICROSOFT),
        net.FusedGemm(
            matrix,
            net.normal(5, 3),
            net.normal(3),
            activation="LeakyRelu",
            activation_alpha=0.2,
            alpha=2.0,
            domain=MICROSOFT,
        ),
        net.FusedMatMul(
            cube, net.normal(2, 4, 5), transA=1, transBatchA=1, transB=1, alpha=0.5, domain=MICROSOFT
        ),
    ]


def fused_normalisations(net):
    x, skip = net.input(net.normal(2, 3, 8)), net.input(net.normal(2, 3, 8))
    ids, flags = net.input(np.int32([[4, 0, 2], [1, 1, 3]])), net.input(np.int32([[1, 1, 0], [1, 0, 0]]))
    gamma, beta, bias = net.normal(3, 8)
    tables = [net.normal(rows, 8) for rows in (5, 4, 2)]
    skipped = several(net, "SkipLayerNormalization", 4, x, skip, gamma, beta, bias, domain=MICROSOFT)
    return [
        skipped[0],
        skipped[3],
        net.SkipSimplifiedLayerNormalization(x, skip, gamma, bias, domain=MICROSOFT),
        net.SimplifiedLayerNormalization(x, gamma),
        *several(
            net, "EmbedLayerNormalization", 3, ids, flags, *tables, gamma, beta, flags, domain=MICROSOFT
        ),
    ]


def fused_attention(net):
    x, memory, past = (net.input(net.normal(*shape)) for shape in [(2, 3, 8), (2, 5, 8), (2, 2, 4, 4)])
    lengths, flags = net.input(np.int32([3, 2])), net.input(np.int32([[1, 0, 1], [1, 1, 0]]))
    projection = [x, net.filter(24, 8).T, net.normal(24)]
    heads = {"num_heads": 2, "domain": MICROSOFT}
    return [
        net.Attention(*projection, lengths, **heads),
        net.Attention(*projection, flags, "", net.normal(1, 2, 3, 3), qkv_hidden_sizes=[6, 6, 12], **heads),
        net.Attention(*projection, unidirectional=1, scale=0.3, **heads),
        net.MultiHeadAttention(x, memory, memory, net.normal(24), lengths, **heads),
        *several(net, "MultiHeadAttention", 3, x, x, x, "", "", "", past, past, unidirectional=1, **heads),
    ]


def rotary_embeddings(net):
    x, heads = net.input(net.normal(2, 3, 16)), net.input(net.normal(2, 2, 3, 8))
    places, tables = net.input(np.int64([[4, 0, 2], [1, 2, 3]])), net.normal(2, 9, 4)
    some = {"num_heads": 2, "rotary_embedding_dim": 4, "interleaved": 1}
    return [
        net.RotaryEmbedding(x, places, *tables, domain=MICROSOFT),
        net.RotaryEmbedding(heads, net.input(np.int64([5])), *tables, domain=MICROSOFT),
        net.RotaryEmbedding(x, places, *net.normal(2, 9, 2), domain=MICROSOFT, **some),
    ]


def grouped_attention(net):
    def layer(batch, length, room, last, total, packed=False, **attrs):
        widths = [128] if packed else [64, 32, 32]
        fresh = [*(net.input(net.normal(batch, length, width)) for width in widths), "", ""][:3]
        past = [net.input(net.normal(batch, 2, room, 16)) for _ in "kv"]
        sizes = [net.input(np.int32(last)), np.int32(total)]
        tables = net.normal(2, 12, 8, scale=0.7) if "do_rotary" in attrs else []
        attrs |= {"num_heads": 4, "kv_num_heads": 2, "domain": MICROSOFT}
        return several(net, "GroupQueryAttention", 3, *fresh, *past, *sizes, *tables, **attrs)

    return [
        *layer(2, 5, 0, [4, 4], 5, do_rotary=1),
        *layer(2, 1, 6, [6, 3], 7, do_rotary=1, rotary_interleaved=1, scale=0.1),
        *layer(1, 3, 10, [6], 7, packed=True, local_window_size=3, softcap=2.0),
    ]


def quantised_transformer(net):
    def codes(*shape):
        return net.random.integers(0, 256, shape, np.uint8)

    ids, flags = net.input(np.int32([[4, 0, 2], [1, 1, 3]])), net.input(np.int32([[1, 1, 0], [1, 0, 0]]))
    tables = [codes(*shape) for shape in [(5, 8), (4, 8), (2, 8), (8,), (8,)]]
    steps = [0.011, 0.013, 0.017, 0.007, 0.003, *np.uint8([120, 125, 130, 100, 128])]
    projection = [net.input(codes(2, 3, 8)), codes(8, 24), net.normal(24), 0.01, 0.005]
    return [
        *several(net, "QEmbedLayerNormalization", 2, ids, flags, *tables, flags, *steps, domain=MICROSOFT),
        net.QAttention(*projection, flags, np.uint8(120), np.uint8(130), num_heads=2, domain=MICROSOFT),
    ]


def quantised_elementwise(net):
    steps, result = [0.0513, np.uint8(120)], [0.0737, np.uint8(100)]
    a, b = (
        [net.QuantizeLinear(net.input(net.normal(1, 3, 4, 4)), *steps, domain=MICROSOFT), *steps]
        for _ in "ab"
    )
    return [
        net.DequantizeLinear(*a, domain=MICROSOFT),
        net.QLinearAdd(*a, *b, *result, domain=MICROSOFT),
        net.QLinearMul(*a, *b, *result, domain=MICROSOFT),
        net.QLinearWhere(net.input(net.normal(4, 4) > 0), *a, *b, *result, domain=MICROSOFT),
        net.QLinearSigmoid(*a, *result, domain=MICROSOFT),
        net.QLinearSoftmax(*a, 1 / 256, np.uint8(0), axis=1, opset=13, domain=MICROSOFT),
        net.QLinearLeakyRelu(*a, *result, alpha=0.2, domain=MICROSOFT),
        net.QLinearConcat(*result, *a, *b, axis=1, domain=MICROSOFT),
        net.QLinearAveragePool(*a, *result, kernel_shape=[2, 2], domain=MICROSOFT),
        net.QLinearGlobalAveragePool(*a, *result, domain=MICROSOFT),
    ]


def quantised_products(net):
    a = net.input(net.random.integers(0, 256, (4, 6), np.uint8))
    b = net.random.integers(0, 256, (6, 3), np.uint8)
    scales, zeros = np.float32([0.011, 0.023, 0.037]), np.uint8([120, 128, 130])
    gemm = [a, 0.0513, np.uint8(100), b, scales, zeros, np.int32([100, -2000, 30])]
    return [
        net.QGemm(*gemm, alpha=0.5, domain=MICROSOFT),
        net.QGemm(*gemm, 0.377, np.uint8(128), domain=MICROSOFT),
        net.MatMulIntegerToFloat(a, b, 0.0513, scales, np.uint8(100), zeros, net.normal(3), domain=MICROSOFT),
        net.DynamicQuantizeMatMul(
            net.input(net.normal(4, 6)), b, scales, zeros, net.normal(3), domain=MICROSOFT
        ),
    ]


@pytest.mark.parametrize(
    "build",
    [
        fused_activations,
        fused_products,
        fused_normalisations,
        fused_attention,
        rotary_embeddings,
        grouped_attention,
        quantised_transformer,
        quantised_elementwise,
        quantised_products,
    ],
)
def test_microsoft_operators(tmp_path, precision, build):
    net = Network()
    check(net, tmp_path, precision, *build(net))


def test_dynamically_quantised_lstm(tmp_path, precision):
    net = Network()
    w, r = (net.random.integers(0, 256, (1, rows, 32), np.uint8) for rows in (5, 8))
    steps = [np.float32([0.004]), np.uint8([128])]
    x = net.input(net.normal(6, 2, 5))
    y = net.DynamicQuantizeLSTM(
        x, w, r, net.normal(1, 64), "", "", "", "", *steps, *steps, hidden_size=8, domain=MICROSOFT
    )
    model = save(net, tmp_path, [y])
    want = harness.reference(model, list(net.inputs.values()))
    harness.assert_close(run(net, model, precision), want, harness.QUANTISED_LIMIT)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_a_cubic_resize_saturates_pixels(tmp_path, dtype):
    net = Network()
    limits = np.iinfo(dtype)
    pixels = net.random.choice([limits.min, limits.max], (1, 2, 5, 5)).astype(dtype)
    y = net.Resize(net.input(pixels), "", np.float32([1, 1, 2, 2]), mode="cubic")
    (want,) = ReferenceEvaluator(net.model([y])).run(None, net.inputs)
    om = harness.convert([f"--model={net.save(tmp_path, y)}", "--framework=5", *ORIGIN.flags], tmp_path / "m")
    np.testing.assert_array_equal(harness.run(om, [pixels])[0], want, strict=True)


def test_a_nan_spoils_only_its_neighbours_in_a_resize(tmp_path):
    net = Network()
    x = net.normal(1, 1, 6)
    x[..., 0] = np.nan
    net.check(tmp_path, ORIGIN, net.Resize(net.input(x), "", np.float32([1, 1, 2]), mode="linear"))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_a_resize_of_no_pictures(tmp_path, mode):
    net = Network()
    x = net.input(net.normal(0, 2, 5, 5))
    net.check(tmp_path, ORIGIN, net.Resize(x, "", np.float32([1, 1, 2, 2]), mode=mode))


def test_fed_noise_takes_the_type_of_what_it_is_like(tmp_path):
    net = Network()
    x, noise = net.normal(2, 4).astype(np.float16), net.normal(2, 4)
    drawn = net.RandomNormalLike(net.input(x))
    flags = [f"--model={net.save(tmp_path, net.Add('x0', drawn))}", f"--input_shape={drawn}:2,4"]
    om = harness.convert([*flags, "--framework=5", *ORIGIN.flags], tmp_path / "fed")
    np.testing.assert_array_equal(harness.run(om, [x, noise])[0], x + noise.astype(np.float16))


@pytest.mark.parametrize("source", ["RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"])
def test_random_numbers_are_fed(tmp_path, source):
    def sampler(fed):
        net = Network()
        x = net.input(net.normal(2, 8))
        mean, spread = net.MatMul(x, net.filter(8, 4)), net.Exp(net.MatMul(x, net.filter(8, 4)))
        draw = getattr(net, source)
        noise = (
            net.input(net.normal(2, 4)) if fed else draw(spread) if "Like" in source else draw(shape=[2, 4])
        )
        return net, noise, net.Add(mean, net.Mul(spread, noise))

    net, _, result = sampler(fed=True)
    arrays = list(net.inputs.values())
    want = harness.reference(net.save(tmp_path, result), arrays)
    net, noise, result = sampler(fed=False)
    sizes = "SIZES" if "Like" in source else "2,4"
    assert f"add {noise}:{sizes} to --input_shape" in refusal(net, tmp_path, result)
    flags = [f"--model={net.save(tmp_path, result)}", "--framework=5", f"--input_shape={noise}:2,4"]
    om = harness.convert([*flags, *ORIGIN.flags, "--verify"], tmp_path / "fed")
    harness.assert_close(harness.run(om, arrays), want, ORIGIN.limit)


@pytest.mark.parametrize(
    ("source", "sizes", "says"), [("RandomNormalLike", "1,4", "draws [2,4]"), ("RandomNormal", "4", "[2,4]")]
)
def test_noise_that_would_be_broadcast_is_refused(tmp_path, source, sizes, says):
    net = Network()
    x = net.input(net.normal(2, 4))
    noise = net.RandomNormalLike(x) if "Like" in source else net.RandomNormal(shape=[2, 4])
    flags = [f"--model={net.save(tmp_path, net.Add(x, noise))}", f"--input_shape={noise}:{sizes}"]
    with pytest.raises(harness.CommandError, match=re.escape(says)):
        harness.convert([*flags, "--framework=5", *ORIGIN.flags], tmp_path / "fed")


@pytest.mark.parametrize("later", [0, 1])
def test_an_opset_later_than_the_standards_is_a_warning(tmp_path, later):
    net = Network()
    model = net.model([net.Relu(net.input(net.normal(4)))])
    model.opset_import[0].version = onnx.defs.onnx_opset_version() + later
    onnx.save(model, tmp_path / "m.onnx")
    flags = ["--model=m.onnx", "--framework=5", *FP16.flags, "--output=m"]
    assert ("the newest that" in harness.succeed(harness.OMFORGE, *flags, cwd=tmp_path).stdout) == bool(later)
