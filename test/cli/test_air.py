"""AIR files: their inputs, outputs, weights and subgraphs, and reading back those that omforge writes."""

import re

import numpy as np
import pytest

import harness
from air_graph import AirGraph
from networks import SAMPLE_ARGS

X = np.float32([[1, -2, 3], [-4, 5, -6]])
W = np.float32([2, 3, 4])
ZERO = np.array(0, np.int32)


def attempt(graph, folder, *flags):
    args = [*graph.save(folder), *harness.ORIGIN.flags, "--output=model", *flags]
    return harness.execute(harness.OMFORGE, *args, cwd=folder).stdout


def ports(printed, side):
    return re.findall(rf"^  {side} +(\S+)", printed, re.MULTILINE)


@pytest.mark.parametrize(("indices", "order"), [([1, 0], [1, 0]), ([0, 0], [0, 1]), ([5, 2], [0, 1])])
def test_inputs_go_by_their_indices_if_those_have_no_gap(indices, order, tmp_path):
    graph = AirGraph()
    names = [graph.input(X, index=index) for index in indices]
    graph.finish(graph.op("Sub", *names))
    assert ports(attempt(graph, tmp_path), "input") == [names[i] for i in order]


@pytest.mark.parametrize("way", ["listed", "unread", "by flag"])
def test_outputs_without_a_net_output(way, tmp_path):
    graph = AirGraph()
    first = graph.op("Relu", graph.input(X))
    last = graph.op("Neg", first, f"{graph.op('NoOp')}:-1")
    if way == "listed":
        graph.graph.output.append(f"{first}:0".encode())
    graph.graph.op.reverse()  # they need not be in order
    printed = attempt(graph, tmp_path, *([f"--out_nodes={first}:0"] if way == "by flag" else []))
    assert ports(printed, "output") == [f"{last if way == 'unread' else first}:0"]


def test_operands_of_different_types_as_torchair_writes_them(tmp_path):
    graph = AirGraph()
    graph.finish(graph.op("Mul", graph.input(X), graph.op("Range", np.int32(1), np.int64(4), np.int32(1))))
    np.testing.assert_equal(graph.ours(tmp_path), [X * [1, 2, 3]])


def test_input_shapes(tmp_path):
    graph = AirGraph()
    name = graph.input(X)
    graph.finish(graph.op("Mul", name, W))
    assert "actual_input_1" in attempt(graph, tmp_path, "--input_shape=actual_input_1:7,3")
    graph.graph.op[0].input_desc[0].shape.dim[0] = -1
    assert "E10001" in attempt(graph, tmp_path)
    np.testing.assert_equal(
        graph.ours(tmp_path, f"--input_shape={name}:-1,3", "--dynamic_batch_size=1,2"), [X * W]
    )


def with_weights_apart(kind, location):
    graph = AirGraph()
    if kind == "Const":
        weights = graph.op(kind, value=W, location=location, offset=4, length=12)
        graph.graph.op[0].attr[0].value.t.data = b""
    else:
        weights = graph.op(kind, file_path=location, shape=[3], dtype=0, offset=4)
    graph.finish(graph.op("Mul", graph.input(X), weights))
    return graph


@pytest.mark.parametrize(
    ("kind", "location"), [("Const", "air_weight/w"), ("FileConstant", "/where/it/was/exported/air_weight/w")]
)
def test_weights_in_files_of_their_own(kind, location, tmp_path):
    graph = with_weights_apart(kind, location)
    assert "E13000" in attempt(graph, tmp_path)
    (tmp_path / "air_weight").mkdir()
    (tmp_path / "air_weight" / "w").write_bytes(W.tobytes())
    assert "it has 8 bytes" in attempt(graph, tmp_path)
    (tmp_path / "air_weight" / "w").write_bytes(b"head" + W.tobytes())
    np.testing.assert_equal(graph.ours(tmp_path), [X * W])


@pytest.mark.parametrize(("kind", "location"), [("Const", "dump/w"), ("FileConstant", "/exported/to/dump/w")])
@pytest.mark.parametrize("last", ["Mul", "NoSuchOperator"])
def test_builds_and_the_cache_follow_those_files(kind, location, last, cann):
    graph = with_weights_apart(kind, location)
    graph.graph.op[2].type = last.encode()
    weights = cann.work / "dump" / "w"
    weights.parent.mkdir()
    flags = [*graph.save(cann.work), "--input_shape=", "--op_compiler_cache_mode=enable", "--depfile=out.d"]
    hits = []
    for values in (W, W, -W):
        weights.write_bytes(b"head" + values.tobytes())
        hits.append("from the cache" in cann.convert(*flags))
    assert hits == [False, True, False]
    assert str(weights) in (cann.work / "out.d").read_text()


@pytest.mark.parametrize("kind", ["Const", "FileConstant"])
def test_weights_cannot_come_from_outside_the_folder(kind, tmp_path):
    (tmp_path / "secret").write_bytes(bytes(16))
    (tmp_path / "model").mkdir()
    assert "outside its folder" in attempt(with_weights_apart(kind, "../secret"), tmp_path / "model")


@pytest.mark.parametrize("kind", ["If", "Case"])
@pytest.mark.parametrize("choice", [0, 1])
def test_branches(kind, choice, tmp_path):
    graph = AirGraph()
    first, second = graph.subgraph("first"), graph.subgraph("second")
    first.finish(first.op("Neg", first.input(X)))
    second.finish(second.op("Abs", second.input(X, index=9, _parent_node_index=2)))
    selector = graph.input(np.array(choice, np.int32))
    graph.finish(graph.op(kind, selector, graph.input(X), graph.input(2 * X), subgraphs=["first", "second"]))
    np.testing.assert_equal(graph.ours(tmp_path), [-X if choice == (kind == "If") else abs(2 * X)])


def test_while_in_a_call(tmp_path):
    graph = AirGraph()
    called, test, body = graph.subgraph("called"), graph.subgraph("test"), graph.subgraph("body")
    test.finish(test.op("Less", test.op("ReduceMax", test.input(X), [0, 1]), np.float32(50)))
    body.finish(body.op("Muls", body.input(X), value=2.0))
    called.finish(called.op("While", called.input(X), subgraphs=["test", "body"]))
    graph.finish(graph.op("PartitionedCall", graph.input(X), subgraphs=["called"]))
    np.testing.assert_equal(graph.ours(tmp_path), [X * 16])


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("counting", [(1, 8, 3), (5, 0, -2), (3, 3, 1)])
def test_for(counting, fixed, tmp_path):
    graph = AirGraph()
    body = graph.subgraph("body")
    counter = body.op("Cast", body.input(ZERO, _parent_node_index=0), dst_type=0)
    body.finish(body.op("Add", body.op("Muls", body.input(X, _parent_node_index=3), value=2.0), counter))
    limits = [np.array(n, np.int32) for n in counting]
    graph.finish(
        graph.op("For", *(limits if fixed else map(graph.input, limits)), graph.input(X), subgraphs=["body"])
    )
    want = X
    for step in range(*counting):
        want = want * 2 + step
    np.testing.assert_equal(graph.ours(tmp_path), [want])


def test_refusals(tmp_path):
    graph = AirGraph()
    graph.finish(graph.op("Mystery", graph.op("Mystery", graph.input(X))))
    assert "E19010: no importer for Mystery (2 node(s)" in attempt(graph, tmp_path)
    assert "looks like AIR, not ONNX" in attempt(graph, tmp_path, "--framework=5")
    assert "looks like AIR, not TensorFlow" in attempt(graph, tmp_path, "--framework=3")
    assert "looks like ONNX, not AIR" in attempt(graph, tmp_path, SAMPLE_ARGS[0])

    graph = AirGraph()
    inner = graph.subgraph("inner")
    inner.finish(inner.op("PartitionedCall", inner.input(X), subgraphs=["inner"]))
    graph.finish(graph.op("PartitionedCall", graph.input(X), subgraphs=["inner"]))
    assert "is missing, or is used twice" in attempt(graph, tmp_path)


def test_an_input_that_claims_two_indices(tmp_path):
    graph = AirGraph()
    x, _ = (graph.input(np.ones(2, np.float32), index=index) for index in ([0, 1], []))
    graph.finish(graph.op("Relu", x))
    done = harness.execute(harness.OMFORGE, *graph.save(tmp_path), *harness.FP16.flags, "--output=m")
    assert done.returncode == 255 and "two of its inputs have the same name" in done.stdout
