"""The `onnx` package's node tests: each gives the right numbers, or is refused as refused_nodes.txt says.

Every case runs twice: with its data as the model's inputs, and with all of it constant, so that it folds.
"""

import fnmatch
import os
import re
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

import harness

REFUSALS = Path(__file__).with_name("refused_nodes.txt")
CODED = re.compile(r"^E(?!19999)\d{5}\b", re.MULTILINE)  # E19999 is an internal error
BFLOAT16 = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)

JUDGED_BY_ONNX_RUNTIME = {
    # The package's result has only four decimals.
    "test_averagepool_2d_ceil_last_window_starts_on_pad",
    # The package counts the cells by which a window overhangs the pads. ONNX Runtime does not.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
}


def runtime_outputs(model, inputs):
    with tempfile.NamedTemporaryFile() as file:
        onnx.save(model, file.name)
        return harness.reference(Path(file.name), inputs)


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def declared(name, array):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


class Case:
    """A node test whose inputs and outputs are all arrays that a .npy file can hold.

    Sequences, optionals and bfloat16 are put together and taken apart by nodes added to the model.
    """

    def __init__(self, source):
        self.source = source.model
        self.nodes = []
        self.inputs = {}
        self.outputs = {}
        self.limit = harness.ORIGIN.limit
        inputs, outputs = source.data_sets[0]
        if source.name in JUDGED_BY_ONNX_RUNTIME:
            outputs = runtime_outputs(source.model, inputs)
        for info, value in zip(self.source.graph.input, inputs, strict=True):
            self.add_input(info.name, value)
        self.nodes.extend(self.source.graph.node)
        for info, value in zip(self.source.graph.output, outputs, strict=True):
            self.add_output(info.name, value)

    def add_node(self, op, inputs, output, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def noted(self, value):
        array = as_array(value)
        if array.dtype in (np.float16, BFLOAT16):
            self.limit = harness.FP16.limit
        return array

    def add_input(self, name, value):
        if value is None:
            self.add_node("Optional", [], name)
        elif isinstance(value, list):
            parts = [self.add_input(f"{name}.{index}", part) for index, part in enumerate(value)]
            self.add_node("SequenceConstruct" if parts else "SequenceEmpty", parts, name)
        elif (array := self.noted(value)).dtype == BFLOAT16:
            wide = self.add_input(f"{name}.wide", array.astype(np.float32))
            self.add_node("Cast", [wide], name, to=onnx.TensorProto.BFLOAT16)
        else:
            self.inputs[name] = array
        return name

    def add_output(self, name, value):
        if isinstance(value, list):
            self.add_output(self.add_node("SequenceLength", [name], f"{name}.length"), np.int64(len(value)))
            for index, part in enumerate(value):
                position = self.add_node("Constant", [], f"{name}.at{index}", value_int=index)
                self.add_output(self.add_node("SequenceAt", [name, position], f"{name}.{index}"), part)
        elif (array := self.noted(value)).dtype == BFLOAT16:
            wide = self.add_node("Cast", [name], f"{name}.wide", to=onnx.TensorProto.FLOAT)
            self.add_output(wide, array.astype(np.float32))
        else:
            self.outputs[name] = array

    def model(self, constants):
        graph = helper.make_graph(
            self.nodes,
            "case",
            [declared(name, array) for name, array in self.inputs.items() if name not in constants],
            [declared(name, array) for name, array in self.outputs.items()],
            [
                numpy_helper.from_array(array, name)
                for name, array in self.inputs.items()
                if name in constants
            ],
        )
        graph.initializer.extend(self.source.graph.initializer)
        return helper.make_model(
            graph, opset_imports=self.source.opset_import, functions=self.source.functions
        )


@dataclass(frozen=True)
class Outcome:
    refusal: str = ""
    fault: str = ""


def attempt(case, constants, folder):
    source = folder / "model.onnx"
    source.write_bytes(case.model(constants).SerializeToString())
    flags = [f"--model={source}", "--framework=5", "--kernels=none", f"--output={folder / 'model'}"]
    done = harness.execute(harness.OMFORGE, *flags, *harness.ORIGIN.flags)
    message = done.stderr + done.stdout
    if done.returncode != 0:
        return (
            Outcome(refusal=message)
            if done.returncode == 255 and CODED.search(message)
            else Outcome(fault=message)
        )
    try:
        got = harness.run(
            harness.written(folder / "model"), [x for name, x in case.inputs.items() if name not in constants]
        )
        want = list(case.outputs.values())
        assert [x.dtype for x in got] == [x.dtype for x in want], "the types differ"
        harness.assert_close(got, want, case.limit)
    except harness.CommandError as error:  # a node that is imported when it runs is also refused then
        return Outcome(refusal=str(error)) if "E19010" in str(error) else Outcome(fault=str(error))
    except AssertionError as error:
        return Outcome(fault=str(error))
    return Outcome()


def run_case(source):
    case = Case(source)
    with tempfile.TemporaryDirectory() as folder:
        return {
            f"{source.name}/variable": attempt(case, set(), Path(folder)),
            f"{source.name}/constant": attempt(case, set(case.inputs), Path(folder)),
        }


def run_all_cases():
    with warnings.catch_warnings(action="ignore"):  # some cases overflow on purpose
        sources = collect_testcases(None)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return {name: outcome for pair in pool.map(run_case, sources) for name, outcome in pair.items()}


def listed_refusals(outcomes):
    """For each pattern in the list: what the message must say, and the runs that the pattern names."""
    entries = {}
    for line in REFUSALS.read_text().splitlines():
        if line.startswith("["):
            words = line[1:-1]
        elif not line.startswith("#"):
            for pattern in line.split():
                entries[pattern] = (
                    words,
                    fnmatch.filter(outcomes, pattern if "/" in pattern else f"{pattern}/*"),
                )
    return entries


def test_each_case_is_right_or_listed_as_refused():
    """One test, since each worker of pytest would run all the cases for its own."""
    outcomes = run_all_cases()
    assert len(outcomes) > 4000
    assert {name: outcome.fault for name, outcome in outcomes.items() if outcome.fault} == {}

    listed = listed_refusals(outcomes)
    explained = {
        name for words, names in listed.values() for name in names if words in outcomes[name].refusal
    }
    refused = {name: outcome.refusal for name, outcome in outcomes.items() if outcome.refusal}
    assert {name: message for name, message in refused.items() if name not in explained} == {}

    # The list names nothing else.
    assert [pattern for pattern, (_, names) in listed.items() if not names] == []
    assert [name for _, names in listed.values() for name in names if not outcomes[name].refusal] == []
