"""omtool diff names what differs between two files, and nothing else."""

import re

import numpy as np
import pytest

import harness
from harness import OMTOOL, execute
from networks import SAMPLE_ARGS, Network


def compared(tmp_path, flags=(), nudge=0.0, slope=0.1, batch=1, tail=False):
    """The sections of the difference between a plain file and one with a change."""

    def build(name, more=(), nudge=0.0, slope=0.1, batch=1, tail=False):
        net = Network()
        first, second = net.filter(16, 16), np.full((16, 16), 0.5, np.float32)
        second[3, :2] += nudge
        x = net.LeakyRelu(net.MatMul(net.input(np.zeros((batch, 16), "f")), first), alpha=slope)
        x = net.MatMul(net.Softmax(x), second)
        model = net.save(tmp_path, net.Softmax(x) if tail else x)
        return harness.convert(
            [f"--model={model}", "--framework=5", *harness.FP16.flags, *more], tmp_path / name
        )

    done = execute(OMTOOL, "diff", build("a"), build("b", flags, nudge, slope, batch, tail))
    sections = dict(re.findall(r"^(\w+):\n((?:  .*\n)+)", done.stdout, re.M))
    assert done.returncode == (1 if sections else 0), done.stderr
    return sections


def test_the_output_name_is_no_difference(tmp_path):
    assert compared(tmp_path) == {}


def test_weights(tmp_path):
    sections = compared(tmp_path, nudge=0.25)
    assert list(sections) == ["weights"]
    assert re.fullmatch(r' +input 1 of "MatMul_3": 2 of the 256 .* by up to 0.25\n', sections["weights"])


def test_an_attribute(tmp_path):
    sections = compared(tmp_path, slope=0.5)
    assert re.fullmatch(r'.*"LeakyRelu_1" negative_slope: 0.1 -> 0.5\n', sections["graph"])
    assert "weights" not in sections


def test_a_node_and_the_interface(tmp_path):
    assert '+ "Softmax_4": SoftmaxV2' in compared(tmp_path, tail=True)["graph"]
    assert re.search(r"input 0: x0 .*\[1,16\].* -> .*\[4,16\]", compared(tmp_path, batch=4)["interface"])


def test_options_and_device_code(tmp_path):
    sections = compared(tmp_path, flags=["--kernels=none"])
    assert list(sections) == ["options", "device"]
    assert "+ --kernels: none" in sections["options"]


def test_vendor_files(data):
    folder = data / "vendor-om" / "nanotrack-optg"
    assert execute(OMTOOL, "diff", folder / "backT.om", folder / "backT.om").returncode == 0
    done = execute(OMTOOL, "diff", folder / "backT.om", folder / "backX.om")
    assert done.returncode == 1
    assert re.search(r"input 0: .*\[1,3,127,127\].* -> .*\[1,3,255,255\]", done.stdout)
    assert "--all shows them" in done.stdout


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"short")])
def test_external_weights_that_cannot_be_read_do_not_pass_for_equal(tmp_path, damage):
    flags = [*SAMPLE_ARGS, *harness.FP16.flags, "--external_weight=2"]
    one, other = (harness.convert(flags, tmp_path / name / "net") for name in ("one", "other"))
    harness.succeed(harness.OMTOOL, "diff", one, other)
    (weights,) = (path for path in (other.parent / "weight").iterdir() if path.name != "meta.json")
    damage(weights)
    done = harness.execute(harness.OMTOOL, "diff", one, other)
    assert (done.returncode, "E13000" in done.stderr, weights.name in done.stderr) == (2, True, True)
