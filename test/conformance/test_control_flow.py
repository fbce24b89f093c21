"""Branches and loops that are decided at run time, against ONNX Runtime, on the host and on the ARM build."""

import numpy as np
import onnx.parser
import pytest

import harness
from device import emulator
from om_file import OmFile

X = np.linspace(-1, 2, 12, dtype=np.float32).reshape(3, 4)

# Each has a graph, the operator that it must keep, and the inputs of several runs.
MODELS = {
    "branches that read outer values": (
        """(bool c, float[3,4] x) => (float[3,4] y, float[3,4] z) <float k = {3.0}> {
            r = Relu(x)
            a, z = If(c) <
                then_branch = t () => (float[3,4] p, float[3,4] q) { p = Mul(r, k) q = Identity(x) },
                else_branch = e () => (float[3,4] p, float[3,4] q)
                    { s = Sin(x) p = Add(s, r) q = Identity(p) }>
            y = Sub(a, r) }""",
        "If",
        [[np.array(flag), X] for flag in (True, False)],
    ),
    "a branch with a result too large for float16": (
        """(bool c, float[3,4] x) => (float[3,4] y) <float big = {1e6}, float small = {0.001}> {
            a = If(c) <then_branch = t () => (float[3,4] p) { p = Mul(x, big) },
                       else_branch = e () => (float[3,4] p) { p = Neg(x) }>
            b = Relu(a)
            y = Mul(b, small) }""",
        "If",
        [[np.array(flag), X] for flag in (True, False)],
    ),
    "a logarithm in a branch, of small values from outside": (
        """(bool c, float[3,4] x) => (float[3,4] y) <float k = {9.0}> {
            steep = Mul(x, k)
            chances = Softmax<axis = 0>(steep)
            y = If(c) <then_branch = t () => (float[3,4] p) { p = Log(chances) },
                       else_branch = e () => (float[3,4] p) { p = Neg(x) }> }""",
        "If",
        [[np.array(True), X]],
    ),
    "a loop that swaps its values": (
        """(int64 n, float[3,4] x) => (float[3,4] y, float[3,4] z) {
            t = Tanh(x)
            y, z = Loop(n, "", x, t) <body = b (int64 i, bool c, float[3,4] p, float[3,4] q)
                => (bool d, float[3,4] u, float[3,4] v)
                { d = Identity(c) u = Identity(q) v = Add(p, t) }> }""",
        "While",
        [[np.array(rounds), X] for rounds in (0, 1, 6)],
    ),
    "a long count in floats": (
        """(float limit) => (float y) <float zero = {0.0}, float one = {1.0}, bool yes = {1}> {
            y = Loop("", yes, zero) <body = b (int64 i, bool c, float p) => (bool d, float u) {
                u = Add(p, one)
                d = Less(u, limit) }> }""",
        "While",
        [[np.array(limit, np.float32)] for limit in (1, 5000)],
    ),
    "a branch inside a loop that collects rows": (
        """(float[3,4] x) => (float[4] y, float[3,4] rows) <int64 n = {3}, float[4] start = {0,0,0,0}> {
            y, rows = Loop(n, "", start) <body = b (int64 i, bool c, float[4] sum)
                => (bool d, float[4] next, float[4] row) <float zero = {0.0}> {
                d = Identity(c)
                line = Gather(x, i)
                least = ReduceMin<keepdims = 0>(line)
                positive = Greater(least, zero)
                row = If(positive) <then_branch = t () => (float[4] p) { p = Sqrt(line) },
                                    else_branch = e () => (float[4] p) { p = Sub(sum, line) }>
                next = Add(sum, row) }> }""",
        "While",
        [[X], [-X]],
    ),
    "a scan backwards along the second axis": (
        """(float[3,4] x) => (float[3] y, float[3,4] sums) <float[3] start = {1,2,3}> {
            y, sums = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                scan_output_axes = [-1], scan_output_directions = [1],
                body = b (float[3] s, float[3] column) => (float[3] next, float[3] out) {
                    next = Add(s, column)
                    out = Neg(next) }> }""",
        "While",
        [[X]],
    ),
    "a loop whose value grows, which is unrolled": (
        """(float[3,4] x) => (float[?,4] y) <int64 n = {2}> {
            y = Loop(n, "", x) <body = b (int64 i, bool c, float[?,4] p) => (bool d, float[?,4] u) {
                d = Identity(c)
                u = Concat<axis = 0>(p, x) }> }""",
        "ConcatD",
        [[X]],
    ),
}


def save(graph, folder):
    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> g {graph}'), folder / "m.onnx"
    )
    return folder / "m.onnx"


@pytest.mark.parametrize("name", MODELS)
def test_control_flow(name, precision, tmp_path):
    graph, kept, runs = MODELS[name]
    model = save(graph, tmp_path)
    om = harness.convert([f"--model={model}", "--framework=5", *precision.flags], tmp_path / "m")
    assert OmFile(om).ops(kept)
    for inputs, emulated in zip(runs, emulator.run(om, *runs), strict=True):
        expected = harness.reference(model, inputs)
        harness.assert_close(harness.run(om, inputs), expected, precision.limit)
        harness.assert_close(emulated, expected, precision.limit)


def test_a_branch_that_cannot_work_is_a_warning_and_fails_only_if_taken(tmp_path):
    save(
        """(bool c, float[3,4] x) => (float[12] y) <int64[1] all = {12}, int64[1] other = {24}> {
            y = If(c) <then_branch = t () => (float[12] p) { p = Reshape(x, all) },
                       else_branch = e () => (float[24] p) { p = Reshape(x, other) }> }""",
        tmp_path,
    )
    flags = ["--model=m.onnx", "--framework=5", *harness.FP16.flags, "--output=m"]
    assert "cannot reshape [3,4] to [24]" in harness.succeed(harness.OMFORGE, *flags, cwd=tmp_path).stdout
    assert np.array_equal(harness.run(tmp_path / "m.om", [np.array(True), X])[0], X.ravel())
    with pytest.raises(harness.CommandError, match="branch of the model that could not be converted"):
        harness.run(tmp_path / "m.om", [np.array(False), X])
    with pytest.raises(emulator.TaskError):
        emulator.run(tmp_path / "m.om", [np.array(False), X])


def test_a_rank_that_depends_on_a_branch_is_refused(tmp_path):
    model = save(
        """(bool c, float[3,4] x) => (float[?,?] y) {
            y = If(c) <then_branch = t () => (float[3,4] p) { p = Neg(x) },
                       else_branch = e () => (float p) { p = ReduceMax<keepdims = 0>(x) }> }""",
        tmp_path,
    )
    with pytest.raises(harness.CommandError, match=r"E19010.*float32\[3,4\] and float32\[\]"):
        harness.convert([f"--model={model}", "--framework=5", *harness.FP16.flags], tmp_path / "m")
