"""Drives omforge and omtool as a user would, and judges their numbers against ONNX Runtime's.

A case is a folder that holds a model, `args` (atc's arguments, one a line, relative to the folder and
without --output and --soc_version), `input_N.npy` and the expected `output_N.npy`.
A model with free dims may also have `other_input_N.npy` and `other_output_N.npy`, at other sizes. Then
`args.gears` and `args.range` each replace `args`, to make one file that must serve both sizes.
"""

import argparse
import glob
import itertools
import math
import os
import subprocess
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray

Array = NDArray[Any]
Argument = str | Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("OMFORGE_BUILD", ROOT / "build")).resolve()
OMFORGE = BUILD / "tools" / "omforge"
OMTOOL = BUILD / "tools" / "omtool"
# By test/sanitize/run.sh. Memory then cannot be capped, and the programs are not static.
SANITIZED = "OMFORGE_SANITIZER" in os.environ

PROVIDERS = ["CPUExecutionProvider"]
# Long enough for a large network on a busy machine; only a hang reaches it.
TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Precision:
    """The flags that select a precision, and the relative error allowed at it."""

    name: str
    flags: tuple[str, ...]
    limit: float


ORIGIN = Precision("origin", ("--soc_version=Ascend910B4", "--precision_mode_v2=origin"), 1e-4)
FP16 = Precision("fp16", ("--soc_version=Ascend310B4",), 3e-2)
PRECISIONS = (ORIGIN, FP16)
# Another order of summation can move a quantised value by a whole step.
QUANTISED_LIMIT = 0.15
# For each way to give a case's shapes, the file that holds its arguments.
SHAPES = {"static": "args", "gears": "args.gears", "range": "args.range"}


class CommandError(Exception):
    """A command that had to succeed did not."""


def execute(*command: Argument, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    """Runs a command and returns its exit status and output, whatever they are."""
    return subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS
    )


def succeed(*command: Argument, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    """Runs a command that must exit with status 0."""
    done = execute(*command, cwd=cwd)
    if done.returncode != 0:
        program = Path(command[0]).name
        raise CommandError(f"{program} exited with {done.returncode}\n{done.stderr}{done.stdout}")
    return done


def convert(args: Sequence[Argument], output: Path, cwd: Path | None = None) -> Path:
    """Converts a model, has `omtool check` pass the file, and returns its path."""
    succeed(OMFORGE, *args, f"--output={output}", cwd=cwd)
    om = written(output)
    succeed(OMTOOL, "check", om)
    return om


def written(output: Path) -> Path:
    """The newest file for an --output. Where shapes vary, its name also tells the host."""
    files = [Path(f"{output}.om"), *output.parent.glob(f"{glob.escape(output.name)}_linux_*.om")]
    return max(filter(Path.exists, files), key=lambda file: file.stat().st_mtime_ns)


def run(om: Path, inputs: Sequence[Array]) -> list[Array]:
    """Runs a converted file on the host. Inputs and outputs are left in a folder beside it."""
    folder = om.with_suffix(".run")
    folder.mkdir(exist_ok=True)
    for stale in folder.glob("*.npy"):
        stale.unlink()
    flags = [f"--input={path}" for path in save_arrays(folder, "input", inputs)]
    succeed(OMTOOL, "run", om, *flags, "--output-dir", folder)
    return load_arrays(folder, "output")


def save_arrays(folder: Path, stem: str, arrays: Sequence[Array]) -> list[Path]:
    """Writes `<stem>_0.npy` and so on."""
    paths = [folder / f"{stem}_{index}.npy" for index in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        np.save(path, np.asarray(array, order="C"))
    return paths


def load_arrays(folder: Path, stem: str) -> list[Array]:
    """Reads `<stem>_0.npy` and so on."""
    paths = (folder / f"{stem}_{index}.npy" for index in itertools.count())
    return [np.load(path) for path in itertools.takewhile(Path.exists, paths)]


def reference_session(model: Path) -> ort.InferenceSession:
    """Loads a model with optimisation off, so that it is computed as written."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return ort.InferenceSession(model, options, PROVIDERS)


def reference(model: Path, inputs: Sequence[Array]) -> list[Array]:
    """ONNX Runtime's outputs, for inputs in the model's order."""
    session = reference_session(model)
    names = [value.name for value in session.get_inputs()]
    return list(session.run(None, dict(zip(names, inputs, strict=True))))


def relative_error(got: Array, want: Array) -> float:
    """The least `limit` for which |got - want| <= limit * |want| + 1e-6 * sqrt(elements), in the L2 norm.

    It is infinite where integers differ, or where only one side is infinite or NaN.
    """
    if np.array_equal(got, want):
        return 0.0
    if want.dtype.kind != "f":
        return math.inf
    got, want = got.astype(np.float64), want.astype(np.float64)
    finite = np.isfinite(got) & np.isfinite(want)
    if not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return math.inf
    excess = float(np.linalg.norm(got[finite] - want[finite])) - 1e-6 * math.sqrt(want.size)
    if excess <= 0:
        return 0.0
    size = float(np.linalg.norm(want[finite]))
    return excess / size if size else math.inf


def assert_close(got: Sequence[Array], want: Sequence[Array], limit: float) -> float:
    """Requires each output to have its reference's shape and be within `limit`. Returns the worst error."""
    assert len(got) == len(want), f"{len(got)} outputs, expected {len(want)}"
    errors = []
    for index, (ours, theirs) in enumerate(zip(got, want, strict=True)):
        assert ours.shape == theirs.shape, f"output {index} has shape {ours.shape}, expected {theirs.shape}"
        errors.append(relative_error(ours, theirs))
    worst = max(errors)
    assert worst <= limit, f"output {errors.index(worst)} has relative error {worst:.2e}, over {limit:g}"
    return worst


def find_cases(folders: Sequence[Path]) -> list[Path]:
    """The cases that a command line names: each folder is one, or holds some. Exits if there are none."""
    found = [args.parent for folder in folders for args in sorted(folder.resolve().rglob("args"))]
    if not found:
        raise SystemExit(f"no case folder (one with a file `args`) in {', '.join(map(str, folders))}")
    return found


def parse_networks(parser: argparse.ArgumentParser, known: Collection[str]) -> argparse.Namespace:
    """The command line of a script that writes cases: a `folder`, and the `names` of some or all networks."""
    parser.add_argument("folder", type=Path, help="where to write the cases, outside the source tree")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(known)}")
    args = parser.parse_args()
    if unknown := set(args.names) - set(known):
        parser.error(f"no network named {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    args.names = args.names or list(known)
    return args


def case_args(case: Path, shapes: str = "static") -> list[str]:
    """A case's arguments. Their paths are relative to its folder."""
    return (case / SHAPES[shapes]).read_text().splitlines()


def shape_flags(
    names: Sequence[str], inputs: Sequence[Array], other: Sequence[Array]
) -> dict[str, list[str]]:
    """For each kind of SHAPES, the flags for `inputs` and, if there are any, for the `other` ones too."""
    sizes = [list(zip(x.shape, y.shape, strict=True)) for x, y in zip(inputs, other or inputs, strict=True)]

    def input_shape(free: Callable[[int, int], object]) -> str:
        dims = [",".join(str(a if a == b else free(a, b)) for a, b in pairs) for pairs in sizes]
        return "--input_shape=" + ";".join(f"{name}:{text}" for name, text in zip(names, dims, strict=True))

    static = {"static": [input_shape(lambda a, _: a)]}
    free = {(k, axis): (a, b) for k, pairs in enumerate(sizes) for axis, (a, b) in enumerate(pairs) if a != b}
    if not free:
        return static
    gears = [",".join(map(str, gear)) for gear in zip(*free.values(), strict=True)]
    if all(axis == 0 for _, axis in free):
        flag = "--dynamic_batch_size={},{}".format(*next(iter(free.values())))
    else:
        flag = f"--dynamic_{'image_size' if list(free) == [(0, 2), (0, 3)] else 'dims'}={';'.join(gears)}"
    return static | {
        "gears": [input_shape(lambda *_: -1), flag],
        "range": [input_shape(lambda a, b: f"{min(a, b)}~{2 * max(a, b)}"), "--kernels=none"],
    }


def write_case(case: Path, inputs: Sequence[Array], other: Sequence[Array] = ()) -> None:
    """Completes a folder that holds `model.onnx` with arguments, inputs and ONNX Runtime's outputs."""
    model = case / "model.onnx"
    for prefix, arrays in (("", inputs), ("other_", other)):
        if arrays:
            save_arrays(case, f"{prefix}input", arrays)
            save_arrays(case, f"{prefix}output", reference(model, arrays))
    names = [value.name for value in reference_session(model).get_inputs()]
    layout = "NCHW" if all(x.ndim == 4 for x in inputs) else "ND"
    for shapes, flags in shape_flags(names, inputs, other).items():
        args = [f"--model={model.name}", "--framework=5", *flags, f"--input_format={layout}"]
        (case / SHAPES[shapes]).write_text("\n".join(args) + "\n")


def case_limit(case: Path, precision: Precision) -> float:
    """The error allowed in a case. A model's own rounding sets a floor, whatever the precision."""
    for path in case.glob("model.onnx"):
        graph = onnx.load(path, load_external_data=False).graph
        if any("Quantize" in node.op_type for node in graph.node):
            return QUANTISED_LIMIT
        types = [value.type.tensor_type.elem_type for value in graph.input]
        computed_with = {name for node in graph.node if node.op_type != "Cast" for name in node.input}
        types += [weight.data_type for weight in graph.initializer if weight.name in computed_with]
        if onnx.TensorProto.FLOAT16 in types:
            return FP16.limit
    return precision.limit


def check_case(case: Path, precision: Precision, scratch: Path, shapes: str = "static") -> float:
    """Converts, checks and runs a case in `scratch`, and compares its outputs. Returns the worst error."""
    om = convert([*case_args(case, shapes), *precision.flags], scratch / "model", cwd=case)
    limit = case_limit(case, precision)
    return max(
        assert_close(
            run(om, load_arrays(case, f"{prefix}input")), load_arrays(case, f"{prefix}output"), limit
        )
        for prefix in ([""] if shapes == "static" else ["", "other_"])
    )
