"""The library and tasks inside a finished file compute the model on an emulated ARM core."""

import numpy as np
import onnx.parser
import pytest

import harness
from conformance.test_models import CASES
from device import emulator
from om_file import OmFile

SAMPLES = harness.ROOT / "samples"
OWN_KERNELS = "--kernels=aicpu"

# Each stresses how the application's buffers reach the program.
PORT_GRAPHS = {
    "input as output": "(float[2,3] x) => (float[2,3] x, float[2,3] y) { y = Relu(x) }",
    "constant as output": """(float[3] x) => (int64[2] c, float[3] y) {
        c = Constant<value = int64[2] {7, -9}>()
        y = Neg(x) }""",
    "one value as two outputs": """(float[5] x) => (float[5] y, float[5] z) {
        y = Relu(x)
        z = Identity(y) }""",
    "view of an input as output": "(float[2,3,4] x) => (float[2,12] y) { y = Flatten(x) }",
    "views on both sides": """(float[2,3,4] x) => (float[24] y) <int64[1] all = {24}> {
        rows = Flatten(x)
        soft = Softmax(rows)
        y = Reshape(soft, all) }""",
    "unused input": "(float[4] unused, float[3] x) => (float[3] y) { y = Abs(x) }",
    "scalars": "(float a, float b) => (float y) { y = Sub(a, b) }",
    "odd sizes": """(uint8[3] a, int64[1] b) => (bool[3] y, int64[1] z) {
        y = Cast<to = 9>(a)
        z = Neg(b) }""",
    "empty beside full": """(float[0,3] none, float[2,3] x) => (float[0,3] y, float[2,3] z) {
        y = Relu(none)
        z = Concat<axis = 0>(none, x) }""",
    "nothing to compute": "(float[2,0] x) => (float[2,0] y) { y = Relu(x) }",
    "many ports": "({}) => ({}) {{ {} }}".format(
        ", ".join(f"float[{i + 1}] x{i}" for i in range(40)),
        ", ".join(f"float[{i + 1}] y{i}" for i in reversed(range(40))),
        " ".join(f"y{i} = Neg(x{i})" for i in range(40)),
    ),
}

# These reach the kernels that the real models do not.
KERNEL_GRAPHS = {
    "top k": "(int32[3,9] x) => (int32[3,4] y, int64[3,4] i) <int64[1] k = {4}> { y, i = TopK(x, k) }",
    "running sum": "(float[3,9] x) => (float[3,9] y) <int64 axis = {1}> { y = CumSum(x, axis) }",
    "gather and scatter": """(float[5,3] x, int64[4,3] i) => (float[5,3] y) {
        picked = GatherElements(x, i)
        y = ScatterElements<reduction = "add">(x, i, picked) }""",
    "grid": """(float[1,3,5,7] x, float[1,4,6,2] grid) => (float[1,3,4,6] y) {
        y = GridSample<padding_mode = "reflection">(x, grid) }""",
    "doubles": "(double[7,5] x) => (double[7,5] y) { y = Softmax(x) }",
}
GRAPHS = PORT_GRAPHS | KERNEL_GRAPHS


def convert_graph(graph, folder):
    """Converts a graph in ONNX's text form. Returns the source and the result."""
    model = folder / "model.onnx"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> g {graph}'), model)
    args = [f"--model={model}", "--framework=5", "--input_format=ND", OWN_KERNELS, *harness.FP16.flags]
    return model, harness.convert(args, folder / "model")


def random_inputs(model, seed):
    generator = np.random.default_rng(seed)
    inputs = []
    for value in onnx.load(model).graph.input:
        tensor = value.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        shape = [dim.dim_value for dim in tensor.shape.dim]
        inputs.append(np.array(generator.uniform(-4 if dtype.kind != "u" else 0, 4, shape)).astype(dtype))
    return inputs


def bits(arrays):
    return [array.tobytes() for array in arrays]


def check_case(case, precision, folder):
    om = harness.convert(
        [*harness.case_args(case), OWN_KERNELS, *precision.flags], folder / "model", cwd=case
    )
    inputs = harness.load_arrays(case, "input")
    first, second = emulator.run(om, inputs, inputs)
    harness.assert_close(first, harness.load_arrays(case, "output"), harness.case_limit(case, precision))
    assert bits(second) == bits(first)


@pytest.mark.parametrize("name", CASES)
def test_real_model(name, data, tmp_path):
    check_case(data / "models" / name, harness.FP16, tmp_path)


def test_real_model_in_float32(data, tmp_path):
    check_case(data / "models" / "onnx-yunet", harness.ORIGIN, tmp_path)


def test_sample_gives_the_same_result_after_another_run(precision, tmp_path):
    model, image = SAMPLES / "classifier.onnx", np.load(SAMPLES / "image.npy")
    args = [f"--model={model}", "--framework=5", "--input_shape=image:1,3,32,32", OWN_KERNELS]
    om = harness.convert([*args, *precision.flags], tmp_path / "model")

    first, _, _, last = emulator.run(om, [image], [-image], [image * 100], [image])

    harness.assert_close(first, harness.reference(model, [image]), precision.limit)
    assert bits(last) == bits(first)


@pytest.mark.parametrize("name", GRAPHS)
def test_small_graph(name, tmp_path):
    model, om = convert_graph(GRAPHS[name], tmp_path)
    runs = [random_inputs(model, seed) for seed in (1, 2)]
    for inputs, outputs in zip(runs, emulator.run(om, *runs), strict=True):
        harness.assert_close(outputs, harness.reference(model, inputs), harness.FP16.limit)


def test_many_tasks_neither_skip_nor_repeat_work(tmp_path):
    # Each step moves every row, and later steps reuse the memory of earlier ones, so any slip shows.
    steps, rows, columns = 400, 61, 1 << 16
    shape = f"uint8[{rows},{columns}]"
    nodes = " ".join(f"x{i + 1} = Gather(x{i}, order)" for i in range(steps))
    _, om = convert_graph(f"({shape} x0, int32[{rows}] order) => ({shape} x{steps}) {{ {nodes} }}", tmp_path)
    x = np.random.default_rng(0).integers(256, size=(rows, columns), dtype=np.uint8)

    ((moved,),) = emulator.run(om, [x, np.roll(np.arange(rows), 1)])

    assert len(OmFile(om).tasks.task) > 10
    assert np.array_equal(moved, np.roll(x, steps, axis=0))


@pytest.mark.parametrize("index", [4, -5, 1 << 40])
def test_index_out_of_range_fails_the_task(index, tmp_path):
    _, om = convert_graph("(float[4,2] x, int64[2] i) => (float[2,2] y) { y = Gather(x, i) }", tmp_path)
    x = np.arange(8).reshape(4, 2)

    ((edges,),) = emulator.run(om, [x, np.array([3, -4])])
    assert edges.tolist() == [[6, 7], [0, 1]]
    with pytest.raises(emulator.TaskError, match="task 0"):
        emulator.run(om, [x, np.array([0, index])])


def product(rows, depth, columns):
    operands = f"float[{rows},{depth}] a, float[{depth},{columns}] b"
    return f"({operands}) => (float[{rows},{columns}] y) {{ y = MatMul(a, b) }}"


def test_long_run_still_fits_in_a_stream(tmp_path):
    _, om = convert_graph(product(8192, 8192, 8192), tmp_path)
    assert 100 < len(OmFile(om).tasks.task) < 2000


@pytest.mark.parametrize(
    ("graph", "reason"),
    [(product(1 << 15, 1 << 15, 1 << 15), "a run would take"), (product(64, 1 << 23, 64), "cannot be split")],
    ids=["in all", "in one step"],
)
def test_work_that_no_task_list_can_hold_is_refused(graph, reason, tmp_path):
    with pytest.raises(harness.CommandError, match=f"(?s)too large.*{reason}.*vendor's compiler"):
        convert_graph(graph, tmp_path)


def test_layouts_and_casts_match_the_vendors_bit_for_bit(data):
    done = harness.succeed(*emulator.QEMU, emulator.PROGRAMS / "golden", data / "layouts")
    assert done.stdout.splitlines() == ["293 layouts", "143 casts"]


def test_emulator_notices_a_write_past_a_buffer(tmp_path):
    _, path = convert_graph("(int32[9] x) => (int32[9] y) { y = Neg(x) }", tmp_path)
    om = OmFile(path)
    om.ops("NetOutput")[0].input_desc[0].shape.dim[0] = 8

    with pytest.raises(AssertionError, match="the loader exited"):
        emulator.run(om.save(path), [np.arange(9)])
