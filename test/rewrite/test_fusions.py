"""Every graph fusion on its cases and near misses, against ONNX Runtime before and after."""

import re

import pytest

import formulas
import harness
from rewrite.fusion_cases import CASES, layer_norm, rms_norm


def built(build):
    net = formulas.Formulas(opset=20)
    outputs = build(net)
    return net, outputs if isinstance(outputs, list) else [outputs]


def ids(cases):
    return [f"{name}-{'case' if applies else 'miss'}" for name, applies, *_ in cases]


@pytest.mark.parametrize(("name", "applies", "_", "build"), CASES, ids=ids(CASES))
def test_fusion(tmp_path, name, applies, _, build):
    net, outputs = built(build)
    assert (name in formulas.check(net, tmp_path, outputs)) == applies
    if applies:
        assert formulas.check(net, tmp_path, outputs, ["--oo_level=O1"]) == {}
        formulas.check(net, tmp_path, outputs, precision=harness.FP16)


OPEN_CASES = [case for case in CASES if case[2]]


@pytest.mark.parametrize(("name", "applies", "_", "build"), OPEN_CASES, ids=ids(OPEN_CASES))
def test_fusion_with_an_open_first_axis(tmp_path, name, applies, _, build):
    net, outputs = built(build)
    shapes = ";".join(f"{x}:{','.join(['1~8', *map(str, a.shape[1:])])}" for x, a in net.inputs.items())
    assert name in formulas.check(net, tmp_path, outputs, ["--kernels=none", f"--input_shape={shapes}"])


def test_every_rule_has_a_case_a_near_miss_and_a_row_in_the_manual():
    files = [*(harness.ROOT / "lib/passes/rules").iterdir(), *(harness.ROOT / "samples/rules").glob("bmm*")]
    names = {name for file in files for name in re.findall(r"^rule (\w+)", file.read_text(), re.MULTILINE)}
    names |= {name for name, *_ in CASES}
    manual = (harness.ROOT / "docs/rules.md").read_text()
    for name in names:
        assert {applies for other, applies, *_ in CASES if other == name} == {True, False}, name
        assert f"`{name}`" in manual


@pytest.mark.parametrize("norm", [layer_norm, rms_norm])
@pytest.mark.parametrize(("before", "after"), [(200, 1), (1e6, 1), (1e-6, 1), (1, 1e5), (1, 1e-7)])
def test_float16_protection_sees_through_a_fused_norm(tmp_path, norm, before, after):
    net = formulas.Formulas()
    y = norm(net, net.x(4, 64) * float(before)) * net.normal(64, scale=after)
    y = (y * net.Sigmoid(net.x(4, 64))) / float(after)
    assert "NormScaleFusionPass" in formulas.check(net, tmp_path, [y], precision=harness.FP16)


def test_a_node_that_keeps_its_type_is_not_fused(tmp_path):
    net = formulas.Formulas()
    y = (x := net.x(4)) * net.Sigmoid(x)
    (tmp_path / "keep").write_text("Sigmoid_0")
    assert formulas.check(net, tmp_path, [y], ["--keep_dtype=keep"], harness.FP16) == {}
