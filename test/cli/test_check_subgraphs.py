"""What `omtool check` makes of the memory that a subgraph shares with the graph around it."""

import numpy as np
import onnx.parser
import pytest

import harness
from harness import ORIGIN
from networks import Network
from om_file import OmFile

# The LogSoftmax's result is needed again after the node with the subgraphs. Only those have a Sin.
GRAPHS = {
    "branch": """(bool c, float[3,4] x) => (float[3,4] y) {
        r = LogSoftmax(x)
        q = Tanh(r)
        a = If(c) <then_branch = t () => (float[3,4] p) { s = Sin(q) p = Softmax(s) },
                   else_branch = e () => (float[3,4] p) { p = Neg(x) }>
        y = Sub(a, r) }""",
    "loop": """(int64 n, bool c, float[3,4] x) => (float[3,4] y) {
        r = LogSoftmax(x)
        q = Tanh(r)
        a = Loop(n, c, q) <body = b (int64 i, bool d, float[3,4] v) => (bool e, float[3,4] p) {
            e = Identity(d) s = Sin(v) p = Softmax(s) }>
        y = Sub(a, r) }""",
}


def move_output(om, op, offset):
    """Moves an op's result, and tells its readers."""
    (graph,) = (graph for graph in om.model.graph if op in graph.op)
    op.output_i[0] = offset
    for reader in graph.op:
        for slot, name in enumerate(reader.input):
            if name == op.name + b":0":
                reader.input_i[slot] = offset


def findings(om, folder):
    done = harness.execute(harness.OMTOOL, "check", om.save(folder / "edited.om"))
    assert done.returncode == 1
    return done.stdout


@pytest.mark.parametrize("name", GRAPHS)
def test_a_subgraph_must_spare_what_is_needed_after_it(name, tmp_path):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> graph {GRAPHS[name]}')
    onnx.save(model, tmp_path / "model.onnx")
    flags = [f"--model={tmp_path / 'model.onnx'}", "--framework=5", *ORIGIN.flags]  # no Cast to fuse with
    om = OmFile(harness.convert(flags, tmp_path / "sound"))
    (kept,), (sine,) = om.ops("LogSoftmaxV2"), om.ops("Sin")
    move_output(om, sine, kept.output_i[0])
    assert "still in use outside the subgraph" in findings(om, tmp_path)


def test_views_may_share_a_subgraph_s_input_but_nothing_else_may(tmp_path):
    net = Network()
    x = net.input(net.normal(1, 4))
    product = net.MatMul(net.Sin(net.Unsqueeze(x, np.int64([2]))), net.Unsqueeze(x, np.int64([1])))
    outer = net.Add(net.Unsqueeze(x, np.int64([2])), net.Unsqueeze(x, np.int64([1])))
    model = net.save(tmp_path, net.Add(product, outer))
    gears = ["--input_shape=x0:-1,4", "--dynamic_batch_size=1,2"]
    om = OmFile(
        harness.convert([f"--model={model}", "--framework=5", *ORIGIN.flags, *gears], tmp_path / "sound")
    )
    move_output(om, om.ops("Sin")[0], om.ops("Data")[0].output_i[0])
    assert "overlaps" in findings(om, tmp_path)


@pytest.mark.parametrize("victim", ["LogSoftmaxV2", "Sub"])
def test_an_inner_subgraph_must_spare_the_outermost_graph_s_tensors_and_outputs(victim, tmp_path):
    text = """<ir_version: 8, opset_import: ["": 17]>
        graph (bool c, bool d, float[3,4] x) => (float[3,4] y) {
        r = LogSoftmax(x)
        q = Tanh(r)
        a = If(c) <else_branch = e () => (float[3,4] p) { p = Neg(x) },
                   then_branch = t () => (float[3,4] p) {
            p = If(d) <then_branch = tt () => (float[3,4] u) { s = Sin(q) u = Softmax(s) },
                       else_branch = te () => (float[3,4] u) { u = Abs(x) }> }>
        y = Sub(a, r) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    flags = [f"--model={tmp_path / 'model.onnx'}", "--framework=5", *ORIGIN.flags]
    om = OmFile(harness.convert(flags, tmp_path / "sound"))
    move_output(om, om.ops("Sin")[0], om.ops(victim)[0].output_i[0])
    assert "still in use outside the subgraph" in findings(om, tmp_path)
