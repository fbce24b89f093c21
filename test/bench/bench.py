#!/usr/bin/env python3
"""Times the conversion of case folders beside a file copy and ONNX Runtime's offline optimiser.

Each time is the best of fifteen, with a warm cache and the output deleted first. omforge and cp are timed
as whole processes. The optimiser is timed inside this one, so its start-up is not counted.
It does not rewrite external weights, so compare with it only on models that are a single file.
"""

import argparse
import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnxruntime as ort

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import harness

REPEATS = 15
MIB = 1 << 20
COPY = ["/bin/cp", "--reflink=never"]
# Bytes, since converting os.environ for each process would add to its time.
ENVIRONMENT = dict(os.environb)


@dataclass(frozen=True)
class Result:
    """One model's figures, in milliseconds and bytes."""

    name: str
    model_size: int
    omforge: float
    copy: float
    optimiser: float | None  # only for ONNX
    peak_heap: int
    stages: dict[str, float]


def spawn(command: list[str]) -> None:
    """Runs a process with less overhead than subprocess has, which shows against a few milliseconds."""
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status = os.waitpid(os.posix_spawn(command[0], command, ENVIRONMENT, file_actions=silence), 0)
    if status != 0:
        raise harness.CommandError(f"{command[0]} exited with {os.waitstatus_to_exitcode(status)}")


def empty(folder: Path) -> None:
    for file in folder.iterdir():
        file.unlink()


def best_time(action: Callable[[], object], scratch: Path, repeats: int = REPEATS) -> float:
    """The shortest time of an action that writes into `scratch`, after one run to warm the cache."""
    times = []
    for _ in range(1 + repeats):
        empty(scratch)
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
        del result  # Tearing down the optimiser's session is not part of its time.
    return 1000 * min(times[1:])


def optimiser_options(case: Path, model: Path, output: Path) -> ort.SessionOptions:
    """Options that make loading a model save it optimised, with free dims fixed as in the case's inputs."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(output)
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.log_severity_level = 3
    declared = harness.reference_session(model).get_inputs()
    for value, array in zip(declared, harness.load_arrays(case, "input"), strict=True):
        for dim, size in zip(value.shape, array.shape, strict=True):
            if isinstance(dim, str):
                options.add_free_dimension_override_by_name(dim, size)
    return options


def peak_heap(command: Sequence[str], repeats: int = REPEATS) -> int:
    """The most memory not backed by a file that a process was seen to hold: its heap, stacks and data."""
    samples = []
    for _ in range(repeats):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                samples.append(Path(f"/proc/{process.pid}/status").read_text())
    return 1024 * max(map(int, re.findall(r"RssAnon:\s*(\d+)", "".join(samples))))


def stage_times(command: Sequence[str], scratch: Path) -> dict[str, float]:
    """The time of each stage in the fastest of several logged runs."""
    runs = []
    for _ in range(REPEATS):
        empty(scratch)
        log = harness.succeed(*command, "--log=info").stderr
        stages: dict[str, float] = defaultdict(float)
        for name, milliseconds in re.findall(r"^\[info\] stage (.+): ([\d.]+) ms", log, re.MULTILINE):
            stages[name] += float(milliseconds)
        runs.append(stages)
    return min(runs, key=lambda stages: sum(stages.values()))


def optimiser_time(case: Path, scratch: Path) -> float | None:
    model = case / "model.onnx"
    if not model.exists():
        return None
    options = optimiser_options(case, model, scratch / "out.onnx")
    return best_time(lambda: ort.InferenceSession(model, options, harness.PROVIDERS), scratch)


def measure(case: Path, scratch: Path) -> Result:
    files = sorted(case.glob("model.*"))  # with its weights, if they lie apart
    convert = [str(harness.OMFORGE), *harness.case_args(case), *harness.FP16.flags, f"--output={scratch}/out"]
    copy = [*COPY, *map(str, files), str(scratch)]
    with contextlib.chdir(case):
        return Result(
            name=case.name,
            model_size=sum(file.stat().st_size for file in files),
            omforge=best_time(lambda: spawn(convert), scratch),
            copy=best_time(lambda: spawn(copy), scratch),
            optimiser=optimiser_time(case, scratch),
            peak_heap=peak_heap(convert),
            stages=stage_times(convert, scratch),
        )


def print_table(rows: Sequence[dict[str, str]]) -> None:
    """Prints Markdown, with a column for each key."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    rule = ["---"] + ["--:"] * (len(columns) - 1)
    for cells in [columns, rule, *([row.get(column, "") for column in columns] for row in rows)]:
        print(f"| {' | '.join(cells)} |")


def summary_row(result: Result) -> dict[str, str]:
    return {
        "Model": result.name,
        "Size (MiB)": f"{result.model_size / MIB:.1f}",
        "omforge (ms)": f"{result.omforge:.1f}",
        "cp (ms)": f"{result.copy:.1f}",
        "Optimiser (ms)": f"{result.optimiser:.1f}" if result.optimiser else "",
        "omforge / cp": f"{result.omforge / result.copy:.2f}",
        "Optimiser / omforge": f"{result.optimiser / result.omforge:.1f}" if result.optimiser else "",
        "Peak heap (MiB)": f"{result.peak_heap / MIB:.1f}",
    }


def stage_row(result: Result) -> dict[str, str]:
    return {"Stage times (ms)": result.name} | {name: f"{ms:.2f}" for name, ms in result.stages.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, metavar="FOLDER", help="a case, or a folder of cases")
    parser.add_argument("--scratch", type=Path, help="where outputs are written (default: TMPDIR)")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        results = [measure(case, Path(scratch).resolve()) for case in harness.find_cases(args.cases)]
    print(f"{len(os.sched_getaffinity(0))} cores, ONNX Runtime {ort.__version__}, best of {REPEATS}\n")
    print_table([summary_row(result) for result in results])
    if ratios := [result.optimiser / result.omforge for result in results if result.optimiser]:
        mean = statistics.geometric_mean(ratios)
        print(f"\nOptimiser / omforge: geometric mean {mean:.1f}, least {min(ratios):.1f}")
    print()
    print_table([stage_row(result) for result in results])


if __name__ == "__main__":
    main()
