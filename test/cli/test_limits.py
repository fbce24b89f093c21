"""A small file cannot take much memory or time: it is converted or refused under caps on both."""

import re
import resource
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper

import harness
from air_graph import AirGraph
from caffe_net import CaffeNet, field
from networks import SAMPLE_ARGS, Network
from om_file import OmFile
from toolkit import CHIP, failed, succeeded

MEMORY = 2 << 30
# A busy machine does not use these up; only work without bound does.
PROCESSOR_SECONDS = 400 if harness.SANITIZED else 20


def capped(*command, cwd, stack=8 << 20, memory=MEMORY):
    def cap():
        if not harness.SANITIZED:  # their shadow memory and frames are far larger
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
            resource.setrlimit(resource.RLIMIT_STACK, (stack, stack))
        resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_SECONDS, PROCESSOR_SECONDS))
        resource.setrlimit(resource.RLIMIT_FSIZE, (MEMORY, MEMORY))

    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, preexec_fn=cap)


def convert(folder, model, *flags, **caps):
    (folder / "m.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    common = ["--model=m.onnx", "--framework=5", CHIP, "--output=m", "--kernels=none"]
    return capped(harness.OMFORGE, *common, *flags, cwd=folder, **caps)


def one_node(shape):
    net = Network()
    model = net.model([net.Relu(net.input(net.normal(1), "x"))])
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape))
    return model


def test_rank_and_size(tmp_path):
    succeeded(convert(tmp_path, one_node([1] * 8)))
    assert "9 axes" in failed(convert(tmp_path, one_node([1] * 9)), "E19010")
    assert "100000 axes" in failed(convert(tmp_path, one_node([1] * 100_000)), "E19010")
    succeeded(convert(tmp_path, one_node([1 << 20, 1 << 20])))
    assert "shape" in failed(convert(tmp_path, one_node([1 << 20, (1 << 20) + 1])), "E19025")


def test_a_huge_size_beside_one_that_varies(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 19]>
    g (bool c, float[n, m] x) => (float[n, m] y) {
        y = If<then_branch = a () => (p) { p = Neg(x) },
               else_branch = b () => (q) { q = Softmax<axis = 5>(x) }>(c)
    }""")
    succeeded(convert(tmp_path, model, "--input_shape=x:2~3,4"))
    assert "shape" in failed(convert(tmp_path, model, f"--input_shape=x:2~3,{(1 << 40) + 1}"), "E19025")


def test_the_memory_of_all_tensors(tmp_path):
    net = Network()
    x = net.input(net.normal(1), "x")
    model = net.model([net.Abs(x), net.Neg(x), net.Relu(x), net.Tanh(x)])
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1 << 40
    assert "16 TiB" in failed(convert(tmp_path, model), "E19025")


def test_gears(tmp_path):
    def gears(count):
        return ["--input_shape=x:-1", "--dynamic_batch_size=" + ",".join(map(str, range(1, count + 1)))]

    succeeded(convert(tmp_path, one_node(["n"]), *gears(1024)))
    assert "1024" in failed(convert(tmp_path, one_node(["n"]), *gears(1025)), "E10001")


def test_the_first_gear_that_fails_ends_the_work(tmp_path):
    """Each gear would take a good part of a second to be refused."""
    model = calling(10, 100)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    gears = f"--dynamic_dims={';'.join(map(str, range(1, 1001)))}"
    flags = [f"--input_shape={model.graph.input[0].name}:-1", "--input_format=ND", gears, "--jobs=2"]
    assert re.search(r"gear 1,.*more than", failed(convert(tmp_path, model, *flags), "E19010"))


def test_a_table_of_indices(tmp_path):
    net = Network()
    model = net.model([net.Pad(net.input(net.normal(2), "x"), [1, 1], mode="wrap")])
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1 << 36
    assert "indices" in failed(convert(tmp_path, model), "E19010")


def test_tables_that_add_up(tmp_path):
    """Each is within its own limit, at 256 MiB."""
    net = Network()
    x = net.input(net.normal(2), "x")
    model = net.model([net.Pad(x, [before, 0], mode="wrap") for before in range(1, 100)])
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1 << 25
    assert "not in its files" in failed(convert(tmp_path, model, memory=3 << 30), "E19010")


def resized(source, result, **settings):
    net = Network()
    model = net.model([net.Resize(net.input(net.normal(1, 1, 1)), "", "", [1, 1, result], **settings)])
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_value = source
    return model


def test_the_tables_of_a_resize(tmp_path):
    succeeded(convert(tmp_path, resized(1000, 5_000_000, mode="linear"), memory=400 << 20))
    for model in (resized(2, (1 << 26) + 1), resized(1 << 36, 1, mode="linear", antialias=1)):
        assert "too large a table" in failed(convert(tmp_path, model), "E19010")


@pytest.mark.parametrize(("weights", "least", "most"), [(1, 1 << 20, 5 << 18), (1 << 20, 1 << 22, 1 << 22)])
def test_the_number_of_tensors_follows_the_size_of_the_file(tmp_path, weights, least, most):
    graph = AirGraph()
    x = graph.input(np.zeros(4096, np.float32))
    parts = [graph.op("SplitD", x, split_dim=0, num_split=4096) for _ in range(1025)]
    graph.finish(*parts, graph.op("Relu", np.zeros(weights, np.float32)))
    done = capped(harness.OMFORGE, *graph.save(tmp_path), CHIP, "--output=m", cwd=tmp_path)
    assert least <= int(re.search(r"more than (\d+) tensors", failed(done, "E19010"))[1]) <= most


DEEP = "[" * 200_000 + "]" * 200_000


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        (["--raw_ge_options=deep"], '{"compile options": {"graph": DEEP}}'),
        (["--modify_mixlist=deep", "--precision_mode_v2=mixed_float16"], '{"white-list": {"to-add": DEEP}}'),
        (["--fusion_switch_file=deep"], '{"Priority": DEEP}'),
        (["--flow_attrs=deep"], '{"graph": {"depth": DEEP}}'),
        (["--singleop=deep"], "DEEP"),
        (["--insert_op_conf=deep"], "aipp_op { " * 200_000),
        (["--model=deep", "--weight=deep", "--framework=0"], "layer { " * 200_000),
        (
            ["--model=deep", "--framework=3"],
            'node { attr { value { func { name: "f" ' + "attr { value { func { " * 100_000,
        ),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_nested_text(tmp_path, flags, text):
    (tmp_path / "deep").write_text(text.replace("DEEP", DEEP))
    source = [] if "--singleop=deep" in flags else SAMPLE_ARGS
    done = capped(harness.OMFORGE, *source, CHIP, "--output=m", *flags, cwd=tmp_path, stack=512 << 10)
    failed(done, r"E(?!19999)\d+")


def test_nested_subgraphs(tmp_path):
    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))  # a node, its attribute, that one's graph
    assert "nested" in convert(tmp_path, field(7, graph), "--depfile=d").stdout


def calling(levels, calls):
    """Each function calls the next so many times."""
    functions = []
    for level in range(levels):
        op, domain = (f"F{level + 1}", "f") if level + 1 < levels else ("Relu", "")
        nodes = [helper.make_node(op, [f"t{i}"], [f"t{i + 1}"], domain=domain) for i in range(calls)]
        opsets = [helper.make_opsetid("", 19)]
        functions.append(helper.make_function("f", f"F{level}", ["t0"], [f"t{calls}"], nodes, opsets))
    net = Network()
    model = net.model([net.F0(net.input(net.normal(2)), domain="f")])
    model.functions.extend(functions)
    return model


def test_functions_that_multiply(tmp_path):
    succeeded(convert(tmp_path, calling(60, 1), stack=1 << 20))
    assert "nested" in failed(convert(tmp_path, calling(70, 1)), "E19025")
    assert "more than" in failed(convert(tmp_path, calling(10, 100)), "E19010")


def test_a_loop_that_would_be_unrolled_for_ever(tmp_path):
    body = onnx.parser.parse_graph("""body (int64 i, bool go, float[n] a) => (bool on, float[m] b) {
        on = Identity(go)
        one = Constant<value_floats = [1.0]>()
        b = Concat<axis = 0>(a, one)
    }""")
    net = Network()
    done = convert(
        tmp_path, net.model([net.Loop(np.int64(1 << 62), "", net.input(net.normal(1)), body=body)])
    )
    assert done.returncode == 0 or "E19010" in done.stdout, done.stdout


def ones(net, *shape):
    return net.ConstantOfShape(list(shape), value=onnx.numpy_helper.from_array(np.float32([1])))


def doubling(net):
    x = ones(net, 1000)
    for _ in range(28):
        x = net.Concat(x, x, axis=0)
    return x


def long_chain(net):
    x = ones(net, 1000, 1000)
    for _ in range(3000):
        x = net.Neg(x)
    return x


def dear_products(net):
    image, window = ones(net, 1, 16, 250, 250), ones(net, 16, 16, 60, 60)
    return net.Sum(*(net.Conv(image, window) for _ in range(1000)))


@pytest.mark.parametrize("bomb", [doubling, long_chain, dear_products])
def test_what_is_too_much_to_fold_is_left_to_the_device(tmp_path, bomb):
    net = Network()
    succeeded(convert(tmp_path, net.model([net.Add(bomb(net), net.input(net.normal(1), "x"))])))
    assert (tmp_path / "m.om").stat().st_size < 64 << 20


def many_readers(read, weights, count):
    """Adds up what `read` makes of one weight and each of so many numbers."""
    net = Network()
    shared = net.constant(weights)
    x = net.input(np.ones((1, len(weights)), np.float16 if weights.dtype == np.float16 else np.float32), "x")
    return net.model([net.Sum(*(read(net, x, shared, 1 + number / 1024) for number in range(count)))])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_shared_weight_is_not_scaled_for_each_reader(tmp_path, dtype):
    def read(net, x, shared, factor):
        return net.Mul(net.MatMul(net.Mul(x, dtype(factor)), shared), dtype(factor))

    weights = (Network().normal(1024, 1024) / 32).astype(dtype)
    succeeded(convert(tmp_path, many_readers(read, weights, 1000), memory=400 << 20))
    assert (tmp_path / "m.om").stat().st_size < 16 << 20


def test_a_weight_that_each_reader_dequantises_otherwise(tmp_path):
    def read(net, x, shared, step):
        return net.MatMul(x, net.DequantizeLinear(shared, step))

    model = many_readers(read, Network().random.integers(-100, 100, (1024, 1024), np.int8), 2000)
    assert "not in its files" in failed(convert(tmp_path, model), "E19010")


def test_a_rule_that_copies_a_weight_for_each_reader(tmp_path):
    (tmp_path / "copy.rules").write_text("""
rule Copy
  match Mul(MatMulV2(x, w: const), k: scalar)
  give MatMulV2(x, reshape(reshape(transpose(w, [1, 0]), [512, 2048]), shape(w)))
""")

    def read(net, x, shared, factor):
        return net.Mul(net.MatMul(net.Mul(x, factor), shared), factor)

    model = many_readers(read, Network().normal(1024, 1024), 2000)
    done = convert(tmp_path, model, "--rules=copy.rules", memory=3 << 30)
    assert "not in its files" in failed(done, "E10001")


@pytest.mark.parametrize("form", ["chain", "backwards", "fan"])
def test_a_deep_or_wide_graph_needs_no_stack(tmp_path, form):
    net = Network()
    x = first = net.input(np.float32([1, 2, 3]))
    for _ in range(10_000):
        x = net.Sub(net.Abs(x), first if form == "fan" else 1.0)
    if form == "backwards":
        net.nodes.reverse()
    small = {"stack": 512 << 10}
    succeeded(convert(tmp_path, net.model([x]), "--kernels=aicpu", **small))
    np.save(tmp_path / "x.npy", net.inputs[first])
    for words in (["check"], ["inspect"], ["run", "--input=x.npy", "--output-dir=."]):
        done = capped(harness.OMTOOL, *words, "m.om", cwd=tmp_path, **small)
        assert done.returncode == 0, done.stderr
    want = net.inputs[first]
    for _ in range(10_000):
        want = abs(want) - (net.inputs[first] if form == "fan" else 1)
    assert np.load(tmp_path / "output_0.npy").tolist() == want.tolist()


def caffe_chain(folder, length):
    net = CaffeNet()
    x = net.input(net.normal(1, 2))
    for _ in range(length):
        x = net.layer("TanH", x)
    return net.save(folder)


def air_chain(folder, length):
    graph = AirGraph()
    x = graph.input(np.float32([[1, 2]]))
    for _ in range(length):
        x = graph.op("Tanh", x)
    graph.finish(x)
    return graph.save(folder)


def tensorflow_chain(folder, length):
    """From the last node to the first."""
    nodes = [f'node {{ name: "n{i}" op: "Tanh" input: "n{i - 1}" }}' for i in range(length, 0, -1)]
    nodes.append('node { name: "n0" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }')
    (folder / "m.pbtxt").write_text("\n".join(nodes))
    return ["--model=m.pbtxt", "--framework=3", "--input_shape=n0:1,2"]


@pytest.mark.parametrize("chain", [caffe_chain, air_chain, tensorflow_chain])
def test_a_deep_graph_of_another_framework_needs_no_stack(tmp_path, chain):
    flags = [*chain(tmp_path, 10_000), CHIP, "--output=m", "--kernels=none", "--oo_level=O1"]
    succeeded(capped(harness.OMFORGE, *flags, cwd=tmp_path, stack=512 << 10))
    assert len(OmFile(tmp_path / "m.om").nodes("Tanh")) == 10_000
