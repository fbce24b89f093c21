"""Shape ranges, and sizes that depend on the data, against ONNX Runtime."""

import json
import platform

import numpy as np
import onnx.parser
import pytest
from onnx import helper

import harness
from device import emulator
from networks import Network
from om_file import Partition, models_in
from om_file import parse as parse_message

HOST_ONLY = "--kernels=none"
INT64_MAX = np.iinfo(np.int64).max  # itself, ONNX Runtime takes as the start when a slice runs backwards


def ints(*values):
    return np.array(values, np.int64)


def save_free(net, folder, *outputs):
    """Saves a network whose inputs leave every size open."""
    model = net.model(outputs)
    for value in model.graph.input:
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            dim.dim_param = f"size{axis}"  # as exporters do, though two inputs' sizes may differ
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def parse(graph, folder):
    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> g {graph}'), folder / "m.onnx"
    )
    return folder / "m.onnx"


def convert(model, precision, *flags):
    return harness.convert(
        [f"--model={model}", "--framework=5", *precision.flags, *flags], model.parent / "m"
    )


def facts(om):
    return json.loads(harness.succeed(harness.OMTOOL, "inspect", "--json", om).stdout)


def check(om, model, precision, *runs):
    for inputs in runs:
        harness.assert_close(harness.run(om, inputs), harness.reference(model, inputs), precision.limit)


def size(net, x, axis):
    return net.Gather(net.Shape(x), ints(axis))


def attention(net):
    """As PyTorch's exporter writes it, with every reshape computed from Shape."""
    x = net.input(net.normal(2, 5, 32))
    heads = net.Concat(size(net, x, 0), size(net, x, 1), ints(4), ints(8), axis=0)
    q, k, v = (
        net.Transpose(net.Reshape(net.MatMul(x, net.filter(32, 32)), heads), perm=order)
        for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    mixed = net.Transpose(net.MatMul(net.Softmax(net.MatMul(q, k)), v), perm=[0, 2, 1, 3])
    return net.Reshape(mixed, net.Concat(net.Slice(net.Shape(mixed), ints(0), ints(2)), ints(32), axis=0))


def test_shape_arithmetic_disappears_while_sizes_are_free(precision, tmp_path):
    net = Network()
    model = save_free(net, tmp_path, attention(net))
    om = convert(model, precision, "--input_shape=x0:1~4,1~50,32", HOST_ONLY)
    assert om.name == f"m_linux_{platform.machine()}.om"
    found = facts(om)
    assert not {"Shape", "GatherV2", "ConcatD", "FrameworkOp"} & set(found["operators"])
    assert found["header"]["dynamic"]
    for port in (*found["inputs"], *found["outputs"]):
        assert (port["dims"], port["ranges"]) == ([-1, -1, 32], [[1, 4], [1, 50], [32, 32]])
    assert found["inputs"][0]["size"] == 4 * 50 * 32 * 4
    check(om, model, precision, *([net.normal(b, s, 32)] for b, s in ((1, 1), (3, 17), (4, 50))))


def test_only_bounded_ranges_get_a_bound_on_memory(tmp_path):
    net = Network()
    model = save_free(net, tmp_path, attention(net))
    tensor = 4 * 500 * 32 * 4
    bound = facts(convert(model, harness.ORIGIN, "--input_shape=x0:1~4,1~500,32", HOST_ONLY))["memory_bound"]
    assert 4 * tensor <= bound <= 6 * tensor  # queries, keys, values and the result are alive at once
    assert (
        facts(convert(model, harness.ORIGIN, "--input_shape=x0:1~4,-1,32", HOST_ONLY))["memory_bound"] is None
    )


@pytest.mark.parametrize("shape", [(5, 3, 32), (2, 51, 32), (2, 3, 16), (2, 3)])
def test_a_shape_outside_the_range_is_refused(shape, tmp_path):
    net = Network()
    om = convert(
        save_free(net, tmp_path, attention(net)), harness.FP16, "--input_shape=x0:1~4,1~50,32", HOST_ONLY
    )
    with pytest.raises(harness.CommandError, match=r"(?s)E10001.*float32\[1~4,1~50,32\]"):
        harness.run(om, [net.normal(*shape)])


def test_both_flags_and_the_host_name_the_same_file(tmp_path):
    net = Network()
    model = save_free(net, tmp_path, attention(net))
    om = convert(model, harness.FP16, "--input_shape_range=x0:[1~4, -1, 32]", "--host_env_cpu=arm", HOST_ONLY)
    assert om.name == "m_linux_arm.om"
    assert facts(om)["inputs"][0]["ranges"] == [[1, 4], [0, -1], [32, 32]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--input_shape=x:1~4,6"], r"E20001.*--dynamic_batch_size.*--kernels=none"),
        (["--input_shape=x:1~4,6,6", HOST_ONLY], "E10049"),
        (["--input_shape=x:1~4,1~5", HOST_ONLY], "E10050"),
        (["--input_shape=x:1~4~8,6", HOST_ONLY], "E10048"),
        (["--input_shape=x:4~1,6", HOST_ONLY], "E10048.*below"),
        (["--input_shape=x:1~4,6x", HOST_ONLY], "E10002"),
        (["--input_shape=y:1~4,6", HOST_ONLY], "E10017"),
        (["--input_shape_range=[1~4,6]", HOST_ONLY], "E10048"),
        (["--input_shape_range=x:[-2~4,6]", HOST_ONLY], "E10048"),
        (["--input_shape=x:1~4,6", "--dynamic_batch_size=1,2"], "E10040"),
    ],
)
def test_faults_of_ranges(flags, message, tmp_path):
    model = parse("(float[n,6] x) => (float[n,6] y) { y = Relu(x) }", tmp_path)
    with pytest.raises(harness.CommandError, match="(?s)" + message):
        convert(model, harness.FP16, *flags)


def test_a_picture_of_any_size(precision, tmp_path):
    net = Network()
    x = net.input(net.normal(1, 3, 8, 8))
    fine = net.Relu(net.Conv(x, net.filter(8, 3, 3, 3), pads=[1] * 4))
    coarse = net.MaxPool(fine, kernel_shape=[2, 2], strides=[2, 2], pads=[0, 0, 1, 1], ceil_mode=1)
    same = net.Conv(coarse, net.filter(8, 8, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER")
    doubled = net.Resize(same, "", np.float32([1, 1, 2, 2]), mode="nearest")
    cubic = net.Resize(doubled, "", np.float32([1, 1, 1.5, 1.5]), mode="cubic")
    back = net.Resize(
        net.ConvTranspose(cubic, net.filter(8, 8, 2, 2), strides=[2, 2]),
        "",
        "",
        net.Shape(fine),
        mode="linear",
    )
    model = save_free(net, tmp_path, net.Add(back, fine), net.Flatten(net.GlobalAveragePool(same)))
    om = convert(model, precision, "--input_shape=x0:1~2,3,-1,-1", HOST_ONLY)
    assert facts(om)["outputs"][1]["dims"] == [-1, 8]
    check(
        om,
        model,
        precision,
        *([net.normal(*shape)] for shape in ((1, 3, 16, 16), (2, 3, 9, 30), (1, 3, 23, 7))),
    )


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_a_picture_without_rows_or_columns_is_resized(mode, tmp_path):
    net = Network()
    model = save_free(
        net, tmp_path, net.Resize(net.input(net.normal(1, 2, 3, 4)), "", np.float32([1, 1, 2, 2]), mode=mode)
    )
    om = convert(model, harness.ORIGIN, "--input_shape=x0:1,2,-1,-1", HOST_ONLY)
    check(om, model, harness.ORIGIN, [net.normal(1, 2, 0, 4)], [net.normal(1, 2, 3, 0)])


def test_inputs_of_size_one_broadcast_when_the_model_runs(tmp_path):
    net = Network()
    total = net.Add(net.input(net.normal(2, 3)), net.input(net.normal(2, 3)))
    model = save_free(net, tmp_path, net.Expand(net.constant(1.0), net.Shape(total)), total)
    om = convert(model, harness.ORIGIN, "--input_shape=x0:-1,-1;x1:-1,-1", HOST_ONLY)
    pairs = (((1, 4), (3, 1)), ((0, 2), (1, 2)), ((5, 1), (5, 1)))
    check(om, model, harness.ORIGIN, *([net.normal(*a), net.normal(*b)] for a, b in pairs))
    with pytest.raises(harness.CommandError, match="do not broadcast"):
        harness.run(om, [net.normal(2, 3), net.normal(3, 3)])


def detector(net):
    """A backbone of fixed shapes, then the boxes that survive."""
    features = net.Relu(net.Conv(net.input(net.normal(1, 3, 6, 6)), net.filter(8, 3, 3, 3)))
    rows = net.Transpose(net.Reshape(features, ints(1, 8, 16)), perm=[0, 2, 1])
    boxes = net.input(net.random.uniform(0, 10, (1, 16, 4)).astype(np.float32))
    scores = net.input(net.random.permutation(32).reshape(1, 2, 16).astype(np.float32) / 32)
    chosen = net.NonMaxSuppression(boxes, scores, ints(5), np.float32([0.2]), np.float32([0.3]))
    return net.Gather(net.Squeeze(rows, ints(0)), net.Gather(chosen, np.int64(2), axis=1))


@pytest.mark.parametrize(("build", "count"), [(attention, 1), (detector, 2)])
def test_the_runtime_for_varying_shapes_would_refuse_each_model(build, count, tmp_path):
    """It loads a fixed part as usual if that has two tasks. Elsewhere a kernel's op only has to exist."""
    net = Network()
    y = build(net)
    if build is attention:
        om = convert(save_free(net, tmp_path, y), harness.ORIGIN, "--input_shape=x0:-1,-1,32", HOST_ONLY)
    else:
        om = convert(net.save(tmp_path, y), harness.ORIGIN, HOST_ONLY)
    models = [model for model in models_in(om.read_bytes()) if Partition.TASKS in model]
    assert len(models) == count
    for model in models:
        graph = parse_message("ModelDef", model[Partition.MODEL_DEF]).graph[0]
        varies = any(entry.key == b"_graph_unknown_flag" and entry.value.b for entry in graph.attr)
        unknown, kernel = parse_message("ModelTaskDef", model[Partition.TASKS]).task
        assert (unknown.type, kernel.type, kernel.kernel.context.kernel_type) == (65535, 0, 255)
        assert (kernel.kernel.context.op_index in {op.id for op in graph.op}) != varies


def test_fixed_parts_are_models_of_their_own(precision, tmp_path):
    net = Network()
    found = detector(net)
    summary = net.MatMul(net.ReduceSum(found, ints(0)), net.filter(8, 8))
    om = net.check(tmp_path, precision, found, summary, flags=[HOST_ONLY])
    described = facts(om)
    assert described["header"]["model_count"] == 4
    assert described["operators"]["PartitionedCall"] == 3
    assert [entry["name"] for entry in described["partitions"] if entry["model"] == 0] == [
        "inout_info",
        "model_def",
    ]
    assert described["outputs"][0]["ranges"] == [[0, 10], [8, 8]]
    with pytest.raises(harness.CommandError, match=r"(?s)E20001.*depends on the data.*before node .*NonMax"):
        net.check(tmp_path, precision, found)


def test_detections_padded_to_a_fixed_number_run_on_our_kernels(precision, tmp_path):
    net = Network()
    best = net.Slice(detector(net), ints(0), ints(8))
    padded = net.Pad(best, net.Concat(ints(0, 0), net.Sub(ints(8), size(net, best, 0)), ints(0), axis=0))
    om = net.check(tmp_path, precision, padded)
    assert om.name == "model.om"
    image, boxes, scores = net.inputs.values()
    runs = [[image, boxes, scores * factor] for factor in (1, 0.35, 0)]
    for inputs, emulated in zip(runs, emulator.run(om, *runs), strict=True):
        harness.assert_close(emulated, harness.reference(tmp_path / "model.onnx", inputs), precision.limit)


def heads(net, x, order):
    """Of [length, batch, 16]."""
    return net.Transpose(net.Reshape(net.MatMul(x, net.filter(16, 16)), ints(0, 0, 2, 8)), perm=order)


def attend(net, queries, keys, bias=None):
    scores = net.MatMul(heads(net, queries, [1, 2, 0, 3]), heads(net, keys, [1, 2, 3, 0]))
    shares = net.Softmax(net.Add(scores, bias) if bias else scores)
    return net.Transpose(net.MatMul(shares, heads(net, keys, [1, 2, 0, 3])), perm=[2, 0, 1, 3])


def swapped(net, x):
    return net.Transpose(x, perm=[1, 0, 2])


def codes(net, x):
    return net.QuantizeLinear(x, np.float32(1 / 16), np.uint8(100))


def image(net, x):
    return net.Reshape(x, ints(0, 2, 4, 4))


def rows_of(net, x):
    """Whole numbers from -6 to 5, at each element."""
    return net.Sub(net.Mod(net.Cast(net.Mul(x, 32.0), to=7), np.int64(12)), np.int64(6))


def index_fill(net, chosen, x):
    """As PyTorch writes it: the indices are expanded to a shape that is itself scattered."""
    rows = net.Slice(rows_of(net, chosen), ints(0, 0), ints(1, 1), ints(1, 2))
    shape = net.ScatterElements(net.Shape(x), ints(0), size(net, rows, 0))
    return net.ScatterElements(x, net.Expand(rows, shape), net.Expand(2.0, shape))


def repeated_size(net, x):
    """A size that is data, from the second of two nodes that are then merged."""
    first, second = (net.ArgMax(net.Reshape(x, ints(-1)), keepdims=0) for _ in range(2))
    steps = net.Range(np.int64(0), net.Min(second, np.int64(150)), np.int64(1))
    return net.Cast(net.Add(steps, first), to=1)


# Each takes two selections of the rows of a tensor, which is [6, 2, 16], and the whole.
ON_CHOSEN_ROWS = {
    "self-attention": lambda net, a, b, x: attend(net, a, a),
    "attention to other rows": lambda net, a, b, x: attend(net, a, b),
    "attention from fixed rows": lambda net, a, b, x: attend(
        net, x, a, net.ReduceMax(a, ints(1, 2), keepdims=0)
    ),
    "attention by item": lambda net, a, b, x: attend(net, swapped(net, a), swapped(net, a)),
    "attention with heads of any size": lambda net, a, b, x: net.MatMul(
        net.Softmax(net.MatMul(net.Transpose(a, perm=[1, 2, 0]), swapped(net, a))),
        net.Transpose(b, perm=[1, 2, 0]),
    ),
    "layer norm": lambda net, a, b, x: net.LayerNormalization(swapped(net, a), net.normal(16)),
    "batch norm": lambda net, a, b, x: net.BatchNormalization(
        net.Transpose(a, perm=[1, 2, 0]), *(net.input(net.normal(16) ** 2 + 1) for _ in range(4))
    ),
    "a batch that turns out to be 1": lambda net, a, b, x: net.MatMul(a, net.Transpose(b, perm=[0, 2, 1])),
    "zero points": lambda net, a, b, x: net.Cast(
        net.MatMulInteger(
            codes(net, net.Transpose(a, perm=[1, 2, 0])),
            codes(net, swapped(net, a)),
            np.uint8(100),
            np.uint8(100),
        ),
        to=1,
    ),
    "convolution": lambda net, a, b, x: net.MaxPool(
        net.Conv(image(net, a), net.filter(3, 2, 3, 3)), kernel_shape=[2, 2]
    ),
    "scatter": lambda net, a, b, x: net.ScatterElements(x, rows_of(net, a), a, reduction="add"),
    "index_fill": lambda net, a, b, x: index_fill(net, a, x),
    "a size that is computed twice": lambda net, a, b, x: repeated_size(net, a),
    "points": lambda net, a, b, x: net.GridSample(
        net.normal(2, 3, 4, 4), net.Reshape(net.Tanh(swapped(net, a)), ints(0, 0, 8, 2))
    ),
    "sequences": lambda net, a, b, x: net.GRU(
        swapped(net, a), net.filter(1, 12, 16), net.filter(1, 12, 4), hidden_size=4
    ),
}


def on_chosen_rows(build):
    net = Network()
    x = net.input(np.round(net.normal(6, 2, 16) * 16) / 32)
    a, b = (net.Compress(x, net.input(np.ones(6, bool)), axis=0) for _ in range(2))
    y = build(net, a, b, x)
    return net, net.ReduceSum(net.Mul(y, y))


@pytest.mark.parametrize("name", ON_CHOSEN_ROWS)
def test_spare_rows_reach_no_result(name, precision, tmp_path):
    net, total = on_chosen_rows(ON_CHOSEN_ROWS[name])
    model = net.save(tmp_path, total)
    om = convert(model, precision)
    assert ("PromptFlashAttention" in facts(om)["operators"]) == ("attention" in name)
    x, _, _, *others = net.inputs.values()
    masks = np.array([[1, 1, 1, 1, 1, 1], [1, 0, 1, 0, 0, 1], [0, 1, 1, 1, 0, 0], [0, 0, 0, 1, 0, 0]], bool)
    check(
        om, model, precision, *([x, masks[a], masks[b], *others] for a, b in ((0, 0), (1, 2), (1, 3), (3, 1)))
    )


@pytest.mark.parametrize(
    "build",
    [
        lambda net, a, b, x: net.AveragePool(net.Transpose(a, perm=[1, 2, 0]), kernel_shape=[3], pads=[1, 1]),
        lambda net, a, b, x: net.InstanceNormalization(
            swapped(net, net.Transpose(a)), net.normal(16), net.normal(16)
        ),
        lambda net, a, b, x: net.GRU(a, net.filter(1, 12, 16), net.filter(1, 12, 4), hidden_size=4),
    ],
)
def test_operators_that_would_mix_spare_rows_in_are_refused(build, tmp_path):
    net, total = on_chosen_rows(build)
    with pytest.raises(harness.CommandError, match=r"(?s)E20001.*it needs fixed sizes"):
        net.check(tmp_path, harness.ORIGIN, total)


LOOPS = {
    "a branch decides the shape": (
        """(bool c, float[3,4] x) => (float[?,?] y) {
            y = If(c) <then_branch = t () => (float[3,4] p) { p = Neg(x) },
                       else_branch = e () => (float[4,3] p) { p = Transpose(x) }> }""",
        [np.array(True), np.array(False)],
    ),
    "a value grows for as many rounds as the data say": (
        """(int64 n, float[3,4] x) => (float[?,4] y, float[?,4] sums) <int64[1] down = {0}> {
            y, sums = Loop(n, "", x) <body = b (int64 i, bool c, float[?,4] p)
                => (bool d, float[?,4] u, float[4] s) {
                d = Identity(c)
                u = Concat<axis = 0>(p, x)
                s = ReduceSum<keepdims = 0>(u, down) }> }""",
        [np.array(1), np.array(4)],
    ),
}


@pytest.mark.parametrize("name", LOOPS)
def test_control_flow_that_changes_shapes(name, precision, tmp_path):
    graph, choices = LOOPS[name]
    model = parse(graph, tmp_path)
    x = np.linspace(-1, 2, 12, dtype=np.float32).reshape(3, 4)
    check(convert(model, precision, HOST_ONLY), model, precision, *([choice, x] for choice in choices))


def test_a_sequence_of_any_length(precision, tmp_path):
    model = parse(
        """(float[t,b,4] x, float[1,12,4] w, float[1,12,3] r) => (float[t,1,b,3] y, float[t,b,4] sums) {
            y = LSTM<hidden_size = 3>(x, w, r)
            first = Constant<value = int64[1] {0}>()
            start = ReduceMax<keepdims = 0>(x, first)
            last, sums = Scan(start, x) <num_scan_inputs = 1,
                body = b (float[b,4] s, float[b,4] row) => (float[b,4] next, float[b,4] out) {
                    next = Add(s, row)
                    out = Neg(next) }> }""",
        tmp_path,
    )
    om = convert(model, precision, "--input_shape=x:1~20,1~3,4", HOST_ONLY)
    net = Network()
    weights = [net.normal(1, 12, 4), net.normal(1, 12, 3)]
    check(om, model, precision, *([net.normal(t, b, 4), *weights] for t, b in ((1, 1), (7, 3))))


def random_moves(net, x):
    """A few operators on a matrix that has at least one row, with sizes that are computed from its shape."""
    pick = lambda *options: options[net.random.integers(len(options))]  # noqa: E731

    def place(x, axis):
        length = size(net, x, axis)
        computed = (net.Div(length, ints(2)), net.Sub(length, ints(3)), net.Neg(net.Mod(length, ints(3))))
        return pick(*(ints(n) for n in (0, 1, 2, -1, -3, 50, -50, INT64_MAX - 1, -INT64_MAX)), *computed)

    def cut(x, axis):
        part = net.Slice(x, place(x, axis), place(x, axis), ints(axis), ints(pick(1, 1, 2, -1, -2)))
        return net.Concat(*pick((part, x), (x, part)), axis=axis)

    def pad(x, axis):
        amounts = net.Concat(
            pick(ints(0), ints(2)), pick(ints(1), net.Mod(size(net, x, axis), ints(3))), axis=0
        )
        return net.Pad(x, amounts, net.constant(0.5), ints(axis))

    def refold(x, axis):
        return net.Reshape(
            x, net.Concat(*pick((size(net, x, 1), ints(-1)), (ints(-1), size(net, x, 0))), axis=0)
        )

    def ramp(x, axis):
        steps = net.Range(np.int64(0), net.Squeeze(size(net, x, axis), ints(0)), np.int64(1))
        return net.Add(x, net.Unsqueeze(net.Sin(net.Cast(steps, to=1)), ints(1 - axis)))

    moves = (
        cut,
        cut,
        pad,
        refold,
        ramp,
        lambda x, axis: net.Transpose(x),
        lambda x, axis: net.Tile(x, ints(2 - axis, 1 + axis)),
        lambda x, axis: net.Softmax(x, axis=axis),
        lambda x, axis: net.CumSum(x, np.int64(axis), reverse=pick(0, 1)),
        lambda x, axis: net.Sub(x, pick(net.ReduceMean, net.ReduceMax, net.ReduceMin)(x, ints(axis))),
        lambda x, axis: net.Mul(x, net.Gather(x, ints(-1), axis=axis)),
        lambda x, axis: net.Tanh(net.MatMul(x, net.Transpose(x))),
    )
    for _ in range(4):
        x = pick(*moves)(x, pick(0, 1))
    return ramp(ramp(x, 0), 1)


@pytest.mark.parametrize("seed", range(40))
def test_random_moves_on_a_range(seed, tmp_path):
    net = Network(seed)
    model = save_free(net, tmp_path, random_moves(net, net.input(net.normal(3, 3))))
    om = convert(model, harness.ORIGIN, f"--input_shape=x0:{('1~9,1~9', '-1,-1')[seed % 2]}", HOST_ONLY)
    check(om, model, harness.ORIGIN, *([net.normal(*shape)] for shape in ((1, 1), (2, 9), (7, 4))))


@pytest.mark.parametrize("seed", range(40))
def test_random_moves_on_rows_that_the_data_choose(seed, tmp_path):
    net = Network(seed)
    rows = net.Compress(net.input(net.normal(6, 3)), net.input(np.ones(6, bool)), axis=0)
    moved = random_moves(net, rows)
    model = net.save(tmp_path, net.ReduceSum(net.Mul(moved, moved)), net.Shape(moved))
    om = convert(model, harness.ORIGIN)
    masks = ([1] * 6, [0, 0, 0, 1, 0, 0], [1, 0, 1, 1, 0, 1])
    check(om, model, harness.ORIGIN, *([net.normal(6, 3), np.array(mask, bool)] for mask in masks))


@pytest.mark.parametrize("seed", range(20))
def test_random_moves_inside_a_branch(seed, tmp_path):
    """A count from outside decides a size too, and so does one that is found inside."""
    net = Network(seed)
    x, mask, taken = net.input(net.normal(6, 3)), net.input(np.ones(6, bool)), net.input(np.array(True))
    count = size(net, net.NonZero(mask), 1)
    outside = len(net.nodes)
    branches = {}
    for side, rows in {
        "then_branch": lambda: net.Compress(x, mask, axis=0),
        "else_branch": lambda: net.Slice(x, ints(0), count, ints(0)),
    }.items():
        start = len(net.nodes)
        moved = random_moves(net, rows())
        total = net.ReduceSum(net.Mul(moved, moved), keepdims=0)
        result = helper.make_tensor_value_info(total, onnx.TensorProto.FLOAT, [])
        branches[side] = helper.make_graph(net.nodes[start:], side, [], [result])
    del net.nodes[outside:]
    model = net.save(tmp_path, net.If(taken, **branches))
    om = convert(model, harness.ORIGIN)
    masks = np.array([[1] * 6, [0, 0, 0, 1, 0, 0], [1, 0, 1, 1, 0, 1]], bool)
    runs = ([net.normal(6, 3), mask, np.array(taken)] for mask in masks for taken in (True, False))
    check(om, model, harness.ORIGIN, *runs)


@pytest.mark.parametrize("reduction", ["ReduceSum", "ReduceMean", "ReduceMax"])
def test_bags_of_embeddings_run_on_our_kernels(reduction, precision, tmp_path):
    """As PyTorch exports nn.EmbeddingBag."""
    graph = f"""(float[10,4] table, int64[8] ids, int64[3] starts) => (float[3,4] y)
        <int64 bags = {{3}}, int64[1] first = {{0}}, int64[1] second = {{1}},
         int64[1] far = {{{INT64_MAX}}}> {{
        edges = Concat<axis = 0>(starts, far)
        ends = Slice(edges, second, far)
        y = Loop(bags, "") <body = b (int64 i, bool c) => (bool d, float[4] bag) {{
            d = Identity(c)
            place = Unsqueeze(i, first)
            start = Gather(starts, place)
            end = Gather(ends, place)
            chosen = Slice(ids, start, end, first)
            rows = Gather(table, chosen)
            bag = {reduction}<keepdims = 0>(rows, first) }}> }}"""
    model = parse(graph, tmp_path)
    om = convert(model, precision)
    table, ids = Network().normal(10, 4), ints(9, 0, 3, 3, 7, 1, 4, 2)
    runs = [[table, ids, starts] for starts in (ints(0, 3, 4), ints(0, 1, 7))]
    if reduction == "ReduceSum":
        runs.append([table, ids, ints(0, 0, 8)])  # empty bags
    check(om, model, precision, *runs)
    harness.assert_close(emulator.run(om, runs[0])[0], harness.reference(model, runs[0]), precision.limit)
