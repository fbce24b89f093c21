"""omtool run takes the files that users have, and shows a run's layers and times."""

import json

import numpy as np
import pytest

import harness
from harness import OMTOOL, execute, succeed
from networks import SAMPLE, SAMPLE_ARGS, SAMPLE_INPUT, Network


@pytest.fixture
def pair(tmp_path):
    """A file that gives a - b, and its two inputs."""
    net = Network()
    a, b = net.normal(2, 3), np.arange(6, dtype=np.int32).reshape(2, 3)
    model = net.save(tmp_path, net.Sub(net.input(a, "a"), net.Cast(net.input(b, "in/b:0"), to=1)))
    harness.convert([f"--model={model}", "--framework=5", *harness.ORIGIN.flags], tmp_path / "pair")
    return a, b


def run(folder, om, *args):
    return execute(OMTOOL, "run", om, *args, "--output-dir=out", cwd=folder)


@pytest.mark.parametrize(
    "inputs",
    [
        ["a.bin", "b.bin"],
        ["a.bin,b.npy"],
        ["in/b:0=b.bin", "a.npy"],
        ["named.npz"],
        ["ordered.npz"],
        ["a.txt", "b.txt"],
        ["case"],
    ],
)
def test_inputs_come_in_any_form(inputs, pair, tmp_path):
    a, b = pair
    for name, array in (("a", a), ("b", b)):
        array.tofile(tmp_path / f"{name}.bin")
        np.save(tmp_path / f"{name}.npy", array)
    np.savetxt(tmp_path / "a.txt", a, delimiter="\t")
    np.savetxt(tmp_path / "b.txt", b)
    np.savez_compressed(tmp_path / "named.npz", **{"in/b:0": b, "a": a})
    np.savez(tmp_path / "ordered.npz", a, b)
    (tmp_path / "case").mkdir()
    harness.save_arrays(tmp_path / "case", "input", [a, b])
    done = run(tmp_path, "pair.om", *(f"--input={word}" for word in inputs))
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "out/output_0.npy"), a - b.astype("f"))


def test_folders_hold_many_runs(pair, tmp_path):
    a, b = pair
    for name, array in (("a", a), ("b", b)):
        (tmp_path / name).mkdir()
        for factor in (1, 2):
            (array * factor).tofile(tmp_path / name / f"{name}{factor}.bin")
    assert run(tmp_path, "pair.om", "--input=a,b", "--raw").returncode == 0
    for factor in (1, 2):
        assert (tmp_path / f"out/a{factor}_output_0.bin").read_bytes() == (
            factor * (a - b.astype("f"))
        ).tobytes()
    succeed(
        OMTOOL, "verify", "pair.om", "--model=model.onnx", "--input=a,b", "--device-output=out", cwd=tmp_path
    )


def test_bad_files_are_refused(pair, tmp_path):
    a, b = pair
    a[0].tofile(tmp_path / "short.bin")
    np.save(tmp_path / "b.npy", b)
    np.savez(tmp_path / "misnamed.npz", a=a, c=b)
    np.savez_compressed(tmp_path / "whole.npz", a, b)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "whole.npz").read_bytes()[:-30])
    for inputs, complaint in [
        ("short.bin,b.npy", "has 12 bytes"),
        ("misnamed.npz", '"c"'),
        ("cut.npz", "is damaged"),
        ("b.npy", "2 input(s)"),
    ]:
        done = run(tmp_path, "pair.om", f"--input={inputs}")
        assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr


def test_an_output_does_not_replace_an_input(pair, tmp_path):
    (tmp_path / "out").mkdir()
    paths = harness.save_arrays(tmp_path / "out", "output", pair)
    assert "would replace" in run(tmp_path, "pair.om", *(f"--input={path}" for path in paths)).stderr
    np.testing.assert_equal(harness.load_arrays(tmp_path / "out", "output"), list(pair))


def test_a_raw_file_chooses_its_gear(tmp_path):
    net = Network()
    model = net.save(tmp_path, net.Transpose(net.input(net.normal(1, 1, 2, 2), "x"), perm=[0, 1, 3, 2]))
    gears = ["--input_shape=x:1,1,-1,-1", "--dynamic_image_size=2,3;3,2;4,4"]
    harness.convert([f"--model={model}", "--framework=5", *harness.ORIGIN.flags, *gears], tmp_path / "gears")
    np.arange(16, dtype="f").tofile(tmp_path / "16.bin")
    np.arange(6, dtype="f").tofile(tmp_path / "6.bin")
    assert "[1,1,4,4]" in run(tmp_path, "gears.om", "--input=16.bin").stdout
    assert "several" in run(tmp_path, "gears.om", "--input=6.bin").stderr
    assert run(tmp_path, "gears.om", "--input=6.bin", "--input_shape=x:1,1,3,2").returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out/output_0.npy")[0, 0], np.arange(6).reshape(3, 2).T)


@pytest.mark.parametrize(
    "header",
    [
        "{'shape': (2, 3), 'fortran_order': True, 'descr': '>f4'}",
        '{"descr":"f4","shape":(2,3,),"fortran_order":False}',
    ],
)
def test_an_npy_header_of_another_writer(header, tmp_path):
    net = Network()
    model = net.save(tmp_path, net.Neg(net.input(net.normal(2, 3))))
    harness.convert([f"--model={model}", "--framework=5", *harness.ORIGIN.flags], tmp_path / "net")
    start = b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode()
    (tmp_path / "x.npy").write_bytes(start + bytes(range(48, 72)))
    assert run(tmp_path, "net.om", "--input=x.npy").returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out/output_0.npy"), -np.load(tmp_path / "x.npy"))


def test_layers_are_dumped_plain_under_their_source_names(tmp_path):
    net = Network()
    values = [net.Conv(net.input(net.normal(1, 5, 6, 6)), net.filter(19, 5, 3, 3))]
    values.append(net.Sigmoid(values[-1]))
    values.append(net.MaxPool(values[-1], kernel_shape=[2, 2]))
    values.append(net.Conv(values[-1], net.filter(3, 19, 1, 1)))
    net.nodes[2].name = "../../pool <1>"
    want = harness.reference(net.save(tmp_path, *values), [net.inputs["x0"]])
    model = net.save(tmp_path, values[-1])
    harness.convert([f"--model={model}", "--framework=5", *harness.FP16.flags], tmp_path / "net")
    np.save(tmp_path / "x.npy", net.inputs["x0"])

    def dumped(*flags):
        assert run(tmp_path, "net.om", "--input=x.npy", *flags).returncode == 0
        index = json.loads((tmp_path / "out/layers/index.json").read_text())
        assert all("/" not in entry["file"] for entry in index)
        return {entry["name"]: np.load(tmp_path / "out/layers" / entry["file"]) for entry in index}

    layers = dumped("--dump-all")
    assert list(layers) == ["x0", *(node.name for node in net.nodes)]
    harness.assert_close(list(layers.values())[1:], want, 3e-3)
    assert list(dumped("--dump=Conv_*", "--dump=../../pool <1>")) == ["Conv_0", "../../pool <1>", "Conv_3"]
    assert 'did you mean "Conv_3"' in run(tmp_path, "net.om", "--input=x.npy", "--dump=Konv_3").stderr


def test_a_profile_lists_every_node_and_changes_no_result(tmp_path):
    om = harness.convert([*SAMPLE_ARGS, *harness.FP16.flags], tmp_path / "sample")
    done = run(tmp_path, om, "--input", SAMPLE.with_name("image.npy"), "--profile", "--repeat=2")
    assert "not on a device" in done.stdout
    assert "Best of 2 runs" in done.stdout
    counts = json.loads(succeed(OMTOOL, "inspect", "--json", om).stdout)["operators"]
    nodes = sum(n for op, n in counts.items() if op not in ("Const", "Data", "NetOutput", "OmforgeProgram"))
    assert len(json.loads((tmp_path / "out/profile.json").read_text())) == nodes
    np.testing.assert_array_equal(np.load(tmp_path / "out/output_0.npy"), harness.run(om, [SAMPLE_INPUT])[0])
