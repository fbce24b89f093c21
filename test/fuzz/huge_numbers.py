#!/usr/bin/env python3
"""Puts a huge number in each place of ONNX's node tests, and converts them under caps on memory and time.

    PYTHONPATH=test build/venv/bin/python test/fuzz/huge_numbers.py [--keep=FOLDER] [PATTERN]

The places are the integer attributes, the small constants and the inputs' sizes. Each model must be converted
or refused with a code. A fuzzer finds these slowly, since the numbers lie in nested fields with lengths.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import harness
from conformance.test_onnx_nodes import Case

HUGE = (1 << 30, 1 << 36, (1 << 63) - 1, -(1 << 63))
CAPS = ("prlimit", f"--data={1 << 30}", "--cpu=10", f"--fsize={1 << 28}", "--core=0")


def node_tests(pattern: str = "") -> Iterator[tuple[str, onnx.ModelProto]]:
    """Each with its small inputs as constants, and with all of them so. The "expanded" ones repeat others."""
    with warnings.catch_warnings(action="ignore"):
        sources = collect_testcases(None)
    for source in sources:
        if re.search(pattern, source.name) and "expanded" not in source.name:
            case = Case(source)
            small = {name for name, x in list(case.inputs.items())[1:] if x.size <= 8 and x.ndim <= 1}
            yield source.name, case.model(small)
            yield f"{source.name}.folded", case.model(set(case.inputs))


def variants(model: onnx.ModelProto) -> Iterator[str]:
    """Changes the model in one place at a time, and says where."""
    for number in HUGE:
        for node in model.graph.node:
            for attribute in node.attribute:
                before = attribute.SerializeToString()
                for index in range(len(attribute.ints) or attribute.type == attribute.INT):
                    if attribute.ints:
                        attribute.ints[index] = number
                    else:
                        attribute.i = number
                    yield f"{node.op_type}.{attribute.name}[{index}]={number}"
                    attribute.ParseFromString(before)
        op = model.graph.node[-1].op_type
        for slot, tensor in enumerate(model.graph.initializer):
            values = numpy_helper.to_array(tensor)
            if values.size > 8 or values.ndim > 1 or values.dtype not in (np.int64, np.int32, np.float32):
                continue
            for index in range(values.size):
                changed = values.copy()
                changed.flat[index] = (
                    number >> 32 if values.dtype == np.int32 and abs(number) >> 31 else number
                )
                tensor.CopyFrom(numpy_helper.from_array(changed, tensor.name))
                yield f"{op}.{tensor.name}.{slot}[{index}]={number}"
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
        for value in model.graph.input:
            for axis, dim in enumerate(value.type.tensor_type.shape.dim):
                size, dim.dim_value = dim.dim_value, number
                yield f"{op}.{value.name}.dim{axis}={number}"
                dim.dim_value = size


def fault_of(model: Path) -> str:
    flags = [f"--model={model}", "--framework=5", f"--output={model}", *harness.FP16.flags]
    done = subprocess.run([*CAPS, harness.OMFORGE, *flags], capture_output=True, text=True, errors="replace")
    if done.returncode not in (0, 255):
        return f"exit status {done.returncode}"
    found = re.search(r"^E(19999|13004).*", done.stdout, re.MULTILINE)
    return found[0] if found else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", help="of the tests' names")
    parser.add_argument("--keep", type=Path, help="a folder for the models that fail")
    args = parser.parse_args()
    tried: set[tuple[str, bool, str]] = set()
    faults = 0
    with tempfile.NamedTemporaryFile() as file:
        path = Path(file.name)
        for name, model in node_tests(args.pattern):
            modes = str([a.s for node in model.graph.node for a in node.attribute if a.name == "mode"])
            for place in variants(model):
                if (key := (place, name.endswith("folded"), modes)) in tried:
                    continue
                tried.add(key)
                path.write_bytes(model.SerializeToString())
                if fault := fault_of(path):
                    faults += 1
                    print(f"{name} {place}: {fault}", flush=True)
                    if args.keep:
                        (args.keep / f"{name}.{place}.onnx").write_bytes(path.read_bytes())
        path.with_suffix(".om").unlink(missing_ok=True)
    print(f"{faults} faults in {len(tried)} models")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
