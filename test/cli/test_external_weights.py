"""--external_weight: the weights in files beside the model."""

import json
import shutil

import numpy as np
import onnx
import pytest
from onnx import ValueInfoProto, helper, numpy_helper

import harness
from device import emulator
from harness import FP16
from networks import SAMPLE, SAMPLE_ARGS, SAMPLE_INPUT, Network
from om_file import OmFile, Partition
from toolkit import CHIP


def convert(folder, *flags, name="m"):
    return harness.convert([*SAMPLE_ARGS, *FP16.flags, *flags], folder / name)


@pytest.mark.parametrize("mode", ["1", "2"])
def test_the_files_hold_what_the_model_would(tmp_path, mode):
    inside = convert(tmp_path, name="inside")
    convert(tmp_path / "made", f"--external_weight={mode}")
    om = shutil.move(tmp_path / "made", tmp_path / "moved") / "m.om"
    (want,) = harness.run(inside, [SAMPLE_INPUT])
    np.testing.assert_array_equal(harness.run(om, [SAMPLE_INPUT])[0], want)
    harness.assert_close(emulator.run(om, [SAMPLE_INPUT])[0], [want], FP16.limit)

    file, whole = OmFile(om), OmFile(inside)
    places = [file.attrs(op) for op in file.ops("FileConstant" if mode == "1" else "OmforgeSameFileConstant")]
    contents = {
        (om.parent / "weight" / at["location"]).read_bytes()[at["offset"] :][: at["length"]] for at in places
    }
    assert contents == {whole.constant(op) for op in whole.ops("Const")[:-1]}  # the last is the program
    assert len(file.ops("Const")) == 1
    assert max(contents, key=len) not in file.partitions[Partition.WEIGHTS]

    names = {at["location"] for at in places}
    assert {path.name for path in (om.parent / "weight").iterdir()} == names | {"meta.json"}
    assert len(names) == len(contents) if mode == "1" else names == {"m_weight_combined"}
    index = json.loads((om.parent / "weight/meta.json").read_text())
    assert set(index["hash_to_weight_file"].values()) == {f"weight/{name}" for name in names}


@pytest.mark.parametrize("mode", ["1", "2"])
def test_diff_and_verify_look_into_the_files(tmp_path, mode):
    model = onnx.load(SAMPLE)
    tensor = max(model.graph.initializer, key=lambda one: len(one.raw_data))
    values = numpy_helper.to_array(tensor).copy()
    values.flat[0] += 0.01
    tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    onnx.save(model, tmp_path / "changed.onnx")
    om, again = (convert(tmp_path / name, f"--external_weight={mode}") for name in "ab")
    changed = convert(tmp_path / "c", f"--external_weight={mode}", f"--model={tmp_path}/changed.onnx")

    harness.succeed(harness.OMTOOL, "diff", om, again)
    assert "1 of the" in harness.execute(harness.OMTOOL, "diff", om, changed).stdout
    harness.succeed(harness.OMTOOL, "verify", om, f"--model={SAMPLE}")
    done = harness.execute(harness.OMTOOL, "verify", changed, f"--model={SAMPLE}")
    assert (done.returncode, "are not those of the model: 1 of the" in done.stdout) == (1, True)


def test_models_and_gears_share_files(tmp_path):
    first = convert(tmp_path, "--external_weight=1", name="first")
    before = set((tmp_path / "weight").iterdir())
    om = convert(
        tmp_path, "--external_weight=1", "--input_shape=image:-1,3,32,32", "--dynamic_batch_size=1,2"
    )
    added = set((tmp_path / "weight").iterdir()) - before
    assert all(path.stat().st_size <= 16 for path in added)  # shapes, and the list of gears
    pair = np.concatenate([SAMPLE_INPUT, -SAMPLE_INPUT])
    want = harness.reference(SAMPLE, [pair])
    for got in (harness.run(om, [pair]), *emulator.run(om, [pair, np.int32([2])])):
        harness.assert_close(got, want, FP16.limit)
    harness.assert_close(harness.run(first, [SAMPLE_INPUT]), [want[0][:1]], FP16.limit)


def test_gears_in_one_file(tmp_path):
    om = convert(
        tmp_path, "--external_weight=2", "--input_shape=image:-1,3,32,32", "--dynamic_batch_size=1,2"
    )
    (whole,) = map(OmFile(om).attrs, OmFile(om).ops("FileConstant"))
    assert (whole["offset"], whole["length"]) == (0, (tmp_path / "weight/m_weight_combined").stat().st_size)
    pair = np.concatenate([SAMPLE_INPUT, -SAMPLE_INPUT])
    for got in (harness.run(om, [pair]), *emulator.run(om, [pair, np.int32([2])])):
        harness.assert_close(got, harness.reference(SAMPLE, [pair]), FP16.limit)


@pytest.mark.parametrize("mode", ["1", "2"])
def test_a_model_without_weights_has_no_folder(tmp_path, mode):
    net = Network()
    net.check(tmp_path, FP16, net.Tanh(net.input(net.normal(5))), flags=[f"--external_weight={mode}"])
    assert not (tmp_path / "weight").exists()


@pytest.mark.parametrize("mode", ["1", "2"])
def test_branches_may_name_different_weights_alike(tmp_path, mode):
    net = Network()
    x, condition = net.input(net.normal(2, 40)), net.input(np.array(True))

    def branch():
        weights = numpy_helper.from_array(net.filter(40, 40), "w")
        product = helper.make_node("MatMul", [x, "w"], ["y"])
        return helper.make_graph([product], "branch", [], [ValueInfoProto(name="y")], [weights])

    result = net.If(condition, then_branch=branch(), else_branch=branch())
    om = net.check(tmp_path, FP16, result, flags=[f"--external_weight={mode}"])
    for choice in (True, False):
        arrays = [net.inputs[x], np.array(choice)]
        want = harness.reference(tmp_path / "model.onnx", arrays)
        harness.assert_close(emulator.run(om, arrays)[0], want, FP16.limit)


def test_a_single_operator_keeps_its_constants(tmp_path):
    """The runtime's loader of single operators reads no other file."""
    vector = {"format": "ND", "shape": [3], "type": "float"}
    factors = vector | {"is_const": True, "const_value": [2, 3, 4]}
    entry = {"op": "Mul", "name": "mul", "input_desc": [factors, vector], "output_desc": [vector]}
    (tmp_path / "ops.json").write_text(json.dumps([entry]))
    flags = ["--singleop=ops.json", "--output=ops", "--external_weight=1", CHIP]
    harness.succeed(harness.OMFORGE, *flags, cwd=tmp_path)
    assert [path.name for path in (tmp_path / "ops").iterdir()] == ["mul.om"]
    np.testing.assert_array_equal(emulator.run(tmp_path / "ops/mul.om", [np.ones(3)])[0][0], [2, 3, 4])


@pytest.mark.parametrize("flags", [[], ["--verify"]])
def test_the_index_keeps_the_other_models_entries(tmp_path, flags):
    convert(tmp_path, "--external_weight=1", name="first")
    convert(tmp_path, "--external_weight=1", f"--model={SAMPLE.with_stem('retrained')}", *flags)
    listed = json.loads((tmp_path / "weight" / "meta.json").read_text())["hash_to_weight_file"].values()
    assert {tmp_path / name for name in listed} == set(tmp_path.glob("weight/weight_*"))


def test_a_weight_that_float16_cannot_hold_is_still_found(tmp_path):
    net = Network()
    weights = net.filter(300, 300)
    weights[123, 45] = 1e6
    net.check(
        tmp_path, FP16, net.MatMul(net.input(net.normal(2, 300)), weights), flags=["--external_weight=1"]
    )
    assert [path.stat().st_size for path in tmp_path.glob("weight/weight_*")] == [weights.nbytes]


@pytest.mark.parametrize("damage", ["missing", "short"])
def test_a_damaged_folder_is_named(tmp_path, damage):
    om = convert(tmp_path, "--external_weight=2")
    combined = tmp_path / "weight/m_weight_combined"
    combined.write_bytes(combined.read_bytes()[:-1])
    if damage == "missing":
        combined.unlink()
    with pytest.raises(harness.CommandError, match="m_weight_combined"):
        harness.run(om, [SAMPLE_INPUT])
