#!/usr/bin/env python3
"""Times every feature through its command, and again at ten times the nodes, the gears and the bytes.

The networks are generated. Each time is that of the whole process, and the best of a few. A script that only
links a prepared file stands in for the vendor's compiler, so the time of a hand-over is all omforge's. The
heap of a batch leaves out its workers'. The exit status is 1 if a time or a heap grew more than twelvefold.
"""

import argparse
import contextlib
import functools
import json
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
from sized_networks import SIDE, Size, caffe_network, onnx_network, tensorflow_network

import bench

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import harness
from networks import Network
from om_file import OmFile
from toolkit import CHIP, write_program

MOST_GROWTH = 12
LEAST_HEAP = 2 * bench.MIB  # its first huge page, which samples of a very short run can miss
BATCH_JOBS = 8
OUT = Path("out")
OMFORGE, OMTOOL = str(harness.OMFORGE), str(harness.OMTOOL)

Command = list[str]


AXES = {
    "nodes": ("1,000 and 10,000 nodes", Size(100, 16), Size(1000, 16)),
    # Both lists have the same mean, so that a gear is as much work to run in one as in the other.
    "gears": ("4 and 40 gears", Size(25, 16, (4, 15, 26, 37)), Size(25, 16, tuple(range(1, 41)))),
    "bytes": ("13 and 130 MiB of weights", Size(8, 208), Size(8, 656)),
}


class Files:
    """The inputs for one size, in the current folder. Each is made when it is first asked for."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self.shapes = [f"--input_shape=x:{-1 if size.gears else 1},3,{SIDE},{SIDE}"]
        if size.gears:
            self.shapes.append(f"--dynamic_batch_size={','.join(map(str, size.gears))}")

    def once(self, name: str, make: Callable[[Path], object]) -> str:
        if not Path(name).exists():
            make(Path(name))
        return name

    def text(self, name: str, contents: str) -> str:
        return self.once(name, lambda path: path.write_text(contents))

    def model(self, seed: int = 0) -> str:
        return self.once(f"model{seed}.onnx", lambda path: onnx.save(onnx_network(self.size, seed), path))

    def convert(self, *flags: str, model: str = "") -> Command:
        """Later flags replace earlier ones."""
        source = [f"--model={model or self.model()}", "--framework=5", *self.shapes]
        return [OMFORGE, *source, CHIP, "--kernels=aicpu", f"--output={OUT}/net", *flags]

    def om(self, seed: int = 0) -> str:
        command = self.convert(f"--output=model{seed}", model=self.model(seed))
        return self.once(f"model{seed}.om", lambda _: harness.succeed(*command))

    def air(self) -> str:
        command = Files(replace(self.size, gears=())).convert("--emit=air", "--output=model")
        return self.once("model.air", lambda _: harness.succeed(*command))

    def dump(self) -> str:
        def make(path: Path) -> None:
            harness.succeed("env", "DUMP_GE_GRAPH=2", "DUMP_GRAPH_LEVEL=3", *self.convert())
            next(Path().glob("ge_proto_*.txt")).rename(path)

        return self.once("dump.txt", make)

    def image(self) -> str:
        shape = (self.size.gears[0] if self.size.gears else 1, 3, SIDE, SIDE)
        return self.once("x.npy", lambda path: np.save(path, Network().normal(*shape)))

    def vendors_om(self) -> str:
        """Our file under another maker's name."""

        def make(path: Path) -> None:
            om = OmFile(Path(self.om()))
            om.attr_def(om.model, "atc_version").s = b"stand-in"
            om.save(path)

        return self.once("vendor.om", make)

    def hand_over(self, *flags: str, model: str = "") -> Command:
        link = f'ln {shlex.quote(str(Path(self.vendors_om()).resolve()))} "${{word#*=}}.om"'
        script = f"for word; do case $word in --output=*) {link};; esac; done"
        atc = self.once("atc", lambda path: write_program(path, script))
        return self.convert("--kernels=vendor", f"--vendor_atc={atc}", *flags, model=model)

    def cached(self, *flags: str, model: str = "") -> Command:
        cache = ["--op_compiler_cache_mode=enable", "--op_compiler_cache_dir=cache"]
        harness.succeed(*self.hand_over(*cache))
        return self.hand_over(*cache, *flags, model=model)

    def caffe(self) -> Command:
        model = self.once("net.prototxt", lambda _: caffe_network(self.size).save(Path()))
        return self.convert("--framework=0", "--weight=net.caffemodel", model=model)

    def tensorflow(self) -> Command:
        model = self.once("net.pb", lambda path: path.write_bytes(tensorflow_network(self.size)))
        shape = self.shapes[0].replace(f",3,{SIDE},{SIDE}", f",{SIDE},{SIDE},3")
        return self.convert("--framework=3", shape, model=model)

    def single_ops(self) -> Command:
        """An entry for each block."""
        tensors = ({"format": "ND", "shape": [n + 1], "type": "float16"} for n in range(self.size.blocks))
        entries = [{"op": "Add", "input_desc": [one, one], "output_desc": [one]} for one in tensors]
        ops = self.text("ops.json", json.dumps(entries))
        return [OMFORGE, f"--singleop={ops}", CHIP, "--kernels=aicpu", f"--output={OUT}"]

    def batch(self, folder: Path) -> Command:
        lines = (shlex.join(self.convert(f"--output={folder}/{job}")) + "\n" for job in range(BATCH_JOBS))
        return [OMFORGE, f"--batch={self.text(f'{folder}.jobs', ''.join(lines))}"]

    def finished_batch(self) -> Command:
        harness.succeed(*self.batch(Path("done")))
        return self.batch(Path("done"))


@dataclass(frozen=True)
class Feature:
    name: str
    command: Callable[[Files], Command]
    axes: str = "nodes gears bytes"
    says: str = ""  # a pattern in its output, which shows that it did what is meant
    status: int = 0


AIPP = "aipp_op { aipp_mode: static input_format: RGB888_U8 var_reci_chn_0: 0.004 }"
RANGE = f"--input_shape=x:1~8,3,{SIDE},{SIDE}"
JSON = f"--json={OUT}/net.json"
FIXED = "nodes bytes"

FEATURES = [
    Feature("ONNX", Files.convert),
    Feature("Caffe", Files.caffe),
    Feature("TensorFlow", Files.tensorflow),
    Feature("AIR", lambda f: f.convert("--framework=1", model=f.air()), FIXED),
    Feature("ranges", lambda f: f.convert(RANGE, "--kernels=none"), FIXED),
    Feature("AIPP", lambda f: f.convert(f"--insert_op_conf={f.text('aipp.cfg', AIPP)}"), says="uint8"),
    Feature("--mode=1 of an .om", lambda f: [OMFORGE, "--mode=1", f"--om={f.om()}", JSON]),
    Feature(
        "--mode=1 of ONNX", lambda f: [OMFORGE, "--mode=1", "--framework=5", f"--om={f.model()}", JSON], FIXED
    ),
    Feature("--mode=3", lambda f: f.convert("--mode=3", f"--check_report={OUT}/check.json")),
    Feature("--mode=5", lambda f: [OMFORGE, "--mode=5", f"--om={f.dump()}", JSON]),
    Feature("--mode=6", lambda f: [OMFORGE, "--mode=6", f"--om={f.om()}"]),
    Feature("--singleop", Files.single_ops, "nodes"),
    Feature("--emit=air", lambda f: f.convert("--emit=air"), FIXED),
    Feature("hand-over as source", Files.hand_over, says="as source"),
    Feature("hand-over as AIR", lambda f: f.hand_over("--handover=air"), FIXED, says="as AIR"),
    Feature("cache hit", Files.cached, says="from the cache"),
    Feature("--cache_refit", lambda f: f.cached("--cache_refit", model=f.model(1)), FIXED, says="refitted"),
    Feature(
        "--refit",
        lambda f: f.convert(
            "--kernels=auto", f"--refit={f.vendors_om()}", f"--refit_model={f.model()}", model=f.model(1)
        ),
        FIXED,
        says=r"with [1-9]\d* new constant",
    ),
    Feature("--verify", lambda f: f.convert("--verify"), says="against the model"),
    Feature("--report", lambda f: f.convert(f"--report={OUT}/net.html")),
    Feature(
        "--summary, --depfile", lambda f: f.convert(f"--summary={OUT}/net.json", f"--depfile={OUT}/net.d")
    ),
    Feature(f"--batch of {BATCH_JOBS}", lambda f: f.batch(OUT), says=f"converted +{BATCH_JOBS}"),
    Feature("--batch, up to date", Files.finished_batch, says=f"up to date +{BATCH_JOBS}"),
    Feature("omtool inspect", lambda f: [OMTOOL, "inspect", f.om()]),
    Feature("omtool check", lambda f: [OMTOOL, "check", f.om()]),
    Feature("omtool diff", lambda f: [OMTOOL, "diff", f.om(), f.om(1)], says="weights:", status=1),
    Feature("omtool run", lambda f: [OMTOOL, "run", f.om(), f"--input={f.image()}", f"--output-dir={OUT}"]),
    Feature(
        "omtool verify", lambda f: [OMTOOL, "verify", f.om(), f"--model={f.model()}"], says="against the"
    ),
    Feature("omtool report", lambda f: [OMTOOL, "report", f.om(), "-o", f"{OUT}/net.html"]),
]


@dataclass(frozen=True)
class Cost:
    milliseconds: float
    heap: int


def run_quietly(command: Command) -> None:
    with contextlib.suppress(harness.CommandError):  # measure() has seen its status
        bench.spawn(command)


def measure(feature: Feature, size: Size, folder: Path, repeats: int) -> Cost:
    (folder / OUT).mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(folder):
        command = feature.command(Files(size))
        bench.empty(OUT)
        done = harness.execute(*command)
        if done.returncode != feature.status or not re.search(feature.says, done.stdout):
            raise harness.CommandError(f"{shlex.join(command)}\n{done.stdout}{done.stderr}")
        milliseconds = bench.best_time(functools.partial(run_quietly, command), OUT, repeats)
        bench.empty(OUT)
        heap = bench.peak_heap(command, 15 if milliseconds < 10 else 1)
    return Cost(milliseconds, max(heap, LEAST_HEAP))


def growth(small: Cost, large: Cost) -> tuple[float, float]:
    return large.milliseconds / small.milliseconds, large.heap / small.heap


def row(title: str, feature: Feature, small: Cost, large: Cost) -> dict[str, str]:
    time, heap = (f"{x:.1f}" if x <= MOST_GROWTH else f"**{x:.1f}**" for x in growth(small, large))
    return {
        title: feature.name,
        "Time (ms)": f"{small.milliseconds:.1f}",
        "Tenfold (ms)": f"{large.milliseconds:.1f}",
        "Time ratio": time,
        "Heap (MiB)": f"{small.heap / bench.MIB:.1f}",
        "Tenfold (MiB)": f"{large.heap / bench.MIB:.1f}",
        "Heap ratio": heap,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="", metavar="PATTERN", help="only the features whose names match")
    parser.add_argument("--axes", nargs="+", choices=AXES, default=list(AXES))
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="keep the inputs here, and use them again"
    )
    args = parser.parse_args()

    print(f"{len(os.sched_getaffinity(0))} cores, best of {args.repeats}")
    worst = 0.0
    for axis in args.axes:
        title, usual, tenfold = AXES[axis]
        features = [one for one in FEATURES if axis in one.axes and re.search(args.rows, one.name)]
        if not features:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            small, large = (Path(args.keep or scratch, f"{axis}{factor}") for factor in (1, 10))
            # The two sizes follow each other, so that other work on the machine slows both alike.
            costs = {
                one: (measure(one, usual, small, args.repeats), measure(one, tenfold, large, args.repeats))
                for one in features
            }
        print(flush=True)
        bench.print_table([row(title, feature, *pair) for feature, pair in costs.items()])
        worst = max(worst, *(max(growth(*pair)) for pair in costs.values()))
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
