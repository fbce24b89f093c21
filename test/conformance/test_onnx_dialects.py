"""The same meaning in other words: what older exporters, scripts and protobuf itself may write."""

import numpy as np
import onnx
import onnx.parser
import pytest

import harness
from harness import ORIGIN
from networks import Network


def check_file(model, inputs, want=None):
    om = harness.convert([f"--model={model}", "--framework=5", *ORIGIN.flags], model.with_suffix(""))
    harness.assert_close(harness.run(om, inputs), want or harness.reference(model, inputs), ORIGIN.limit)


def parsed(graph, ir_version=8, opset=11):
    return onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["" : {opset}]> g {graph}')


def test_numbers_of_another_kind_keep_their_value(tmp_path):
    net = Network(opset=11)
    x = net.normal(3, 4)
    y = net.ReduceSum(net.LeakyRelu(net.input(x), alpha=2), axes=0, keepdims=1.0)
    check_file(net.save(tmp_path, y), [x], [np.where(x < 0, 2 * x, x).sum(0, keepdims=True)])


def test_a_graph_in_two_parts_is_one_graph(tmp_path):
    net = Network()
    model = net.model([net.Add(net.input(net.normal(3)), net.normal(3))])
    weights = onnx.ModelProto(graph=onnx.GraphProto(initializer=model.graph.initializer))
    del model.graph.initializer[:]
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString() + weights.SerializeToString())
    check_file(tmp_path / "m.onnx", list(net.inputs.values()))


def test_a_body_that_lists_its_initializers_and_takes_lists(tmp_path):
    model = parsed(
        """(int64 n, bool[1] go, float[4,2] x) => (float[4,2] y) {
            y = Loop(n, go, x) <body = b (int64[1] i, bool[1] c, float[4,2] p, float[2] k = {1, 2})
                => (bool[1] d, float[4,2] q) {
                d = Identity(c)
                row = Gather(x, i)
                total = ReduceSum<axes = [0]>(row)
                q = Sum(p, total, k) }> }""",
        ir_version=3,
    )
    onnx.save(model, tmp_path / "m.onnx")
    check_file(tmp_path / "m.onnx", [np.array(3), np.array([True]), Network().normal(4, 2)])


def test_pooled_regions(tmp_path, precision):
    net = Network()
    regions = net.input(np.float32([[0, 0, 0, 15, 15], [1, 3.2, 4.7, 12.1, 9], [1, 14, 14, 30, 30]]))
    y = net.MaxRoiPool(net.input(net.normal(2, 3, 8, 8)), regions, pooled_shape=[2, 3], spatial_scale=0.5)
    net.check(tmp_path, precision, y)


@pytest.mark.parametrize("opset", [9, 13, 15])
def test_batch_norm_that_measures_its_batch(opset, tmp_path, precision):
    net = Network(opset=opset)
    mode = {"training_mode": 1} if opset >= 14 else {}
    y = net.BatchNormalization(net.input(net.normal(3, 4, 5) + 2), *(net.normal(4, 4) ** 2), **mode)
    net.nodes[-1].output.extend(["mean", "variance", "saved_mean", "saved_variance"][: 2 if mode else 4])
    net.check(tmp_path, precision, y, "mean", "variance")


@pytest.mark.parametrize(
    ("opset", "shape", "channels", "attrs"), [(7, (2, 3, 4), (3, 4), {"spatial": 0}), (15, (5,), (1,), {})]
)
def test_batch_norm_with_other_channels(opset, shape, channels, attrs, tmp_path, precision):
    net = Network(opset=opset)
    statistics = net.normal(4, *channels) ** 2 + 1
    net.check(
        tmp_path, precision, net.BatchNormalization(net.input(net.normal(*shape)), *statistics, **attrs)
    )


def test_clipping_to_the_largest_float_removes_infinities(tmp_path, precision):
    net = Network()
    most = np.finfo(np.float32).max
    x = net.input(np.float32([[-np.inf, -np.inf], [np.inf, 1], [1, 2]]))
    net.check(tmp_path, precision, net.Softmax(net.Clip(x, -most, most)))
