"""Fills the fuzzer's corpus from the tests' models, the samples, OMFORGE_TEST_DATA and any other folders.

Usage: PYTHONPATH=test python -m fuzz.seed CORPUS [FOLDER...]
"""

import contextlib
import hashlib
import io
import itertools
import json
import os
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx

import formulas
import harness
from conformance.test_caffe_layers import EQUAL_IN_OPENCV, SAME_IN_OPENCV, one_layer
from conformance.test_tensorflow_operators import CASES as TENSORFLOW_CASES
from fuzz.huge_numbers import node_tests
from fuzz.misfits import many_lists, misfits
from fuzz.texts import CONFIGS, OPTIONS, SHAPE
from om_file import OmFile, Partition
from rewrite.fusion_cases import CASES as FUSION_CASES

SEPARATOR = b"\n====\n"  # as in fuzz.h
LARGEST = 1 << 16
MODELS = {".onnx": "onnx", ".pb": "tensorflow", ".air": "air"}
RULES = [*(harness.ROOT / "lib/passes/rules").iterdir(), *(harness.ROOT / "samples/rules").iterdir()]
# By a word in a found file's path: the flag that takes it.
FLAGS = {"aipp": "insert_op_conf", "fusion_switch": "fusion_switch_file", "mixlist": "modify_mixlist"}
FLAGS |= {"keep_dtype": "keep_dtype", "singleop": "singleop"}

Shapes = dict[str, list[int]]
Seeds = Iterator[tuple[str, list[bytes | str]]]  # a target, and the parts of an input


def ways(shapes: Shapes) -> list[str]:
    """Flags for a model: its own sizes in two precisions, gears, and ranges of the first axes or of all."""

    def flag(size: Callable[[int, int], object]) -> str:
        dims = {name: ",".join(str(size(*pair)) for pair in enumerate(x)) for name, x in shapes.items() if x}
        return shlex.quote("--input_shape=" + ";".join(f"{name}:{text}" for name, text in dims.items()))

    return [
        flag(lambda _, n: n),
        f"{flag(lambda _, n: n)} {shlex.join(harness.ORIGIN.flags)} --kernels=none",
        flag(lambda axis, n: n if axis else -1) + " --dynamic_batch_size=1,2",
        flag(lambda axis, n: n if axis else f"1~{n + 7}") + " --kernels=none",
        flag(lambda axis, n: -1 if axis == 3 else f"1~{n + 7}") + " --kernels=none",
    ]


def shapes_of(model: onnx.ModelProto) -> Shapes:
    return {x.name: [dim.dim_value or 2 for dim in x.type.tensor_type.shape.dim] for x in model.graph.input}


def onnx_seeds(model: onnx.ModelProto) -> Seeds:
    """The model, and the .om and AIR files that omforge makes of it."""
    data, flags = model.SerializeToString(), ways(shapes_of(model))
    for line in flags:
        yield "onnx", [line, data]
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "m").write_bytes(data)
        common = ["--model=m", "--framework=5", *harness.FP16.flags, "--kernels=none"]
        for index, line in enumerate([*flags, f"{flags[0]} --emit=air"]):
            harness.execute(harness.OMFORGE, *common, f"--output={index}", *shlex.split(line), cwd=Path(name))
        for path in sorted(Path(name).iterdir()):
            yield from seeds_of(path)


def fusion_seeds(every: int) -> Seeds:
    for name, _, _, build in FUSION_CASES[::every]:
        net = formulas.Formulas(opset=20)
        outputs = build(net)
        model = net.model(outputs if isinstance(outputs, list) else [outputs])
        yield from onnx_seeds(model)
        for text in (text for path in RULES if f"rule {name}" in (text := path.read_text())):
            yield "rules", [text, model.SerializeToString()]


def other_seeds(every: int) -> Seeds:
    for make in list(TENSORFLOW_CASES.values())[::every]:
        graph = make()
        for line in ways({name: list(x.shape) for name, x in graph.feeds.items()}):
            yield "tensorflow", [line, graph.definition.SerializeToString()]
    for case in [*SAME_IN_OPENCV, *(case for case, _ in EQUAL_IN_OPENCV)][::every]:
        net = one_layer(*case)
        for line in ways({name: list(x.shape) for name, x in net.inputs.items()}):
            yield "caffe", [line, net.head + net.text, bytes(net.weights)]
    custom = formulas.Formulas()
    model = custom.model([custom.SwiGlu(custom.x(2, 6), domain="com.example", beta=2.0)]).SerializeToString()
    yield "rules", [(harness.ROOT / "samples/rules/custom_operator.rules").read_text(), model]
    for line in OPTIONS:
        yield "options", [line]
    for flag, (more, text) in CONFIGS.items():
        yield "config", [flag, more, text]
    for array in (np.ones((2, 3), "f2"), np.ones((2, 3), ">i4", order="F"), np.array(True), np.ones((0, 2))):
        for save in (np.save, np.savez, np.savez_compressed):
            save(file := io.BytesIO(), array)
            yield "npy", [file.getvalue()]


def node_seeds() -> Seeds:
    """Every node test as it is, and the first few of each operator in all ways."""
    met: list[str] = []
    for name, model in node_tests():
        met.append(model.graph.node[-1].op_type)
        if name.endswith("folded") or met.count(met[-1]) > 6:
            yield "onnx", ["", model.SerializeToString()]
        else:
            yield from onnx_seeds(model)


def shortened(path: Path) -> bytes:
    """The start of a large .om file's graph and tasks, without its weights and kernels."""
    om = OmFile(path)
    del om.model.graph[0].op[4:-1]
    tasks = om.tasks
    del tasks.task[4:]
    om.partitions = {kind: data for kind, data in om.partitions.items() if len(data) < 4096 or kind == 0}
    om.partitions[Partition.TASKS] = tasks.SerializeToString()
    with tempfile.NamedTemporaryFile() as file:
        return om.save(Path(file.name)).read_bytes()


def seeds_of(path: Path) -> Seeds:
    data = path.read_bytes()
    flags = shlex.join(harness.case_args(path.parent)) if path.with_name("args").exists() else ""
    if path.suffix in MODELS:
        yield MODELS[path.suffix], [flags, data]
    elif path.suffix == ".prototxt":
        weights = path.with_suffix(".caffemodel")
        yield "caffe", [flags, data, weights.read_bytes()[: LARGEST // 2] if weights.exists() else b""]
    elif path.suffix == ".om":
        yield "om", [data]
    elif path.suffix == ".rules":
        model = path.with_name("model.onnx")
        yield "rules", [data, model.read_bytes() if model.exists() else b""]
    elif path.suffix not in (".npy", ".d"):
        for flag in (flag for word, flag in FLAGS.items() if word in f"{path.parent.name}/{path.name}"):
            yield "config", [flag, CONFIGS[flag][0], data]


def found_seeds(folders: list[Path]) -> Seeds:
    for path in (path for folder in folders for path in folder.rglob("*")):
        if path.name == "atc-commands.jsonl":
            for line in path.read_text().splitlines()[::10]:
                yield "options", [f"{shlex.join(json.loads(line)['argv'][1:])} {SHAPE}"]
        if path.suffix == ".om" and path.parent.parent.name == "vendor-om":
            yield "om", [shortened(path)]
        with contextlib.suppress(OSError):  # tests leave odd files on purpose
            if path.is_file() and path.stat().st_size < LARGEST:
                yield from seeds_of(path)


def save(corpus: Path, *sources: Seeds) -> None:
    """Writes a folder of inputs for each target."""
    for target, parts in itertools.chain(*sources):
        data = SEPARATOR.join(part.encode() if isinstance(part, str) else part for part in parts)
        if len(data) <= LARGEST:
            (corpus / target).mkdir(parents=True, exist_ok=True)
            (corpus / target / hashlib.sha1(data).hexdigest()).write_bytes(data)


if __name__ == "__main__":
    named = [*sys.argv[2:], *filter(None, [os.environ.get("OMFORGE_TEST_DATA")])]
    made = (fusion_seeds(1), other_seeds(1), node_seeds(), misfits(many_lists()))
    save(Path(sys.argv[1]), *made, found_seeds([*map(Path, named)]))
