"""--singleop: a file for each operator of a list."""

import json

import numpy as np
import pytest

import harness
from device import emulator
from om_file import OmFile
from toolkit import CHIP, failed, succeeded


def tensor(dtype, *shape, **more):
    return {"format": "ND", "shape": shape, "type": dtype} | more


def entry(op, inputs, outputs, **more):
    return {"op": op, "input_desc": inputs, "output_desc": outputs} | more


ADD = entry("Add", [tensor("int32", 3)] * 2, [tensor("int32", 3)])


def compile_list(shell, entries, *flags):
    (shell.work / "ops.json").write_text(entries if isinstance(entries, str) else json.dumps(entries))
    return shell.execute(harness.OMFORGE, "--singleop=ops.json", "--output=ops", CHIP, *flags)


def results(om, *inputs):
    """The one output, on the host and on the emulated ARM core."""
    harness.succeed(harness.OMTOOL, "check", om)
    return [output for (output,) in (harness.run(om, inputs), *emulator.run(om, inputs))]


def test_the_vendor_s_gemm(shell, data):
    folder = data / "vendor-om/gemm-910"
    succeeded(compile_list(shell, (folder / "gemm.json").read_text(), "--soc_version=Ascend910B"))
    (theirs,) = folder.glob("*.om")
    ours = shell.work / "ops" / theirs.name
    matrices = [np.fromfile(folder / f"matrix_{name}.bin", np.float16).reshape(16, 16) for name in "abc"]
    for result in results(ours, *matrices, np.array(2, np.float16), np.array(1, np.float16)):
        assert result.tobytes() == (folder / "device_result.bin").read_bytes()

    def signature(path):
        om = OmFile(path)
        return {key: value for key, value in om.attrs(om.model).items() if key.startswith("ATTR_MODEL_")}

    assert signature(ours) == signature(theirs)


def test_names(shell):
    absent = {"format": "RESERVED", "shape": [], "type": "UNDEFINED"}
    matrix = tensor("half", 2, 2, format="nchw")
    entries = [
        ADD,
        {"compile_flag": 1},
        entry("MatMulV2", [matrix, matrix, absent], [matrix]),
        ADD | {"name": "my-add.v2"},
        ADD | {"name": "../add"},
        entry("ConcatD", [tensor("float", 1000)] * 20, [tensor("float", 20000)]),
    ]
    succeeded(compile_list(shell, entries))
    assert {name for name in shell.files() if name.startswith("ops/")} == {
        "ops/0_Add_3_2_3_3_2_3_3_2_3.om",
        "ops/1_MatMulV2_1_0_2_2_1_0_2_2_28_40_1_0_2_2.om",
        "ops/my-add.v2.om",
        "ops/3_Add_3_2_3_3_2_3_3_2_3.om",
        f"ops/{('4_ConcatD' + '_0_2_1000' * 20)[:128]}.om",
    }


def test_attributes_constants_and_places_chosen_at_run_time(shell):
    x = np.random.default_rng(0).standard_normal((4, 6), np.float32)
    whole, pair = tensor("float", 4, 6), tensor("int32", 2)
    axes = [{"name": "axes", "type": "list_int", "value": [0]}]
    factors = tensor("float", 6, is_const=True, const_value=[1, 2, 3, 0.5, -1, 0])
    entries = [
        entry("SoftmaxV2", [whole], [whole], attr=axes, name="softmax"),
        entry("Mul", [factors, whole], [whole], name="mul"),
        entry("Slice", [whole, pair, pair], [tensor("float", 2, 3)], name="slice"),
    ]
    succeeded(compile_list(shell, entries))
    cases = {
        "softmax": ([x], np.exp(x) / np.exp(x).sum(0)),
        "mul": ([x], x * np.float32(factors["const_value"])),
        "slice": ([x, np.int32([1, 3]), np.int32([2, 3])], x[1:3, 3:]),
    }
    for name, (inputs, want) in cases.items():
        for got in results(shell.work / f"ops/{name}.om", *inputs):
            harness.assert_close([got], [want], harness.ORIGIN.limit)


def test_a_failed_entry_does_not_stop_the_others(shell):
    text = failed(compile_list(shell, [ADD | {"op": "AddCustom"}, ADD]), "E19010")
    assert "entry 0 (AddCustom)" in text
    assert "ops/1_Add_3_2_3_3_2_3_3_2_3.om" in shell.files()


def test_a_file_without_kernels_has_a_task_that_the_single_operator_loader_refuses(shell):
    succeeded(compile_list(shell, [ADD | {"name": "add"}], "--kernels=none"))
    tasks = OmFile(shell.work / "ops/add.om").tasks.task
    assert [(task.type, task.kernel.context.kernel_type) for task in tasks] == [(65535, 0), (0, 255)]
    harness.succeed(harness.OMTOOL, "check", shell.work / "ops/add.om")


@pytest.mark.parametrize(
    ("code", "entries"),
    [
        ("E10025", "[{"),
        ("E10025", "[" * 100_000),
        ("E10025", {}),
        ("E10026", [ADD, {"input_desc": []}]),
        ("E10026", [ADD | {"op": "../Add"}]),
        ("E10027", [ADD | {"input_desc": [tensor("flaot", 3)]}]),
        ("E10027", [ADD | {"output_desc": [tensor("float", 3, format="RESERVED")]}]),
        ("E10027", [ADD | {"input_desc": [tensor("float", 3, is_const=True, const_value=[1])]}]),
        ("E10029", [ADD | {"attr": [{"type": "int", "value": 1}]}]),
        ("E10030", [ADD | {"attr": [{"name": "a", "type": "int", "value": "one"}]}]),
        ("E10030", [ADD | {"attr": [{"name": "a", "type": "number", "value": 1}]}]),
        ("E10032", [ADD | {"input_desc": [tensor("float", "three")]}]),
        ("E10032", [ADD | {"input_desc": [tensor("float", 1e39)]}]),
        ("E10030", [ADD | {"attr": [{"name": "a", "type": "list_int", "value": [1.5]}]}]),
        ("E10055", [ADD | {"output_desc": [tensor("int32", -1, shape_range=[[1, 8]])]}]),
        ("E13014", [ADD | {"output_desc": [tensor("int32", -1)]}]),
        ("E13014", [ADD | {"output_desc": [tensor("int32", 4)]}]),
    ],
    ids=lambda value: value if str(value).startswith("E") else "",
)
def test_faults(shell, code, entries):
    failed(compile_list(shell, entries), code)
    assert shell.files() == {"ops.json"}
