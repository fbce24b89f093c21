"""The filters and matrices that omforge writes are those in the vendor's files, to the byte."""

import onnx
import pytest

import harness
from om_file import OmFile, text
from vendor_files import PAIRS, constants_by_op, source_names

WITH_FILTERS = ("Conv", "ConvTranspose", "Gemm")


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair.name)
def test_filters_matrices_and_their_biases_equal_the_vendors(pair, data, tmp_path):
    nodes = {node.name for node in onnx.load(data / pair.source).graph.node if node.op_type in WITH_FILTERS}
    flags = [*pair.flags, f"--soc_version={pair.soc_version}", "--kernels=none"]
    converted = harness.convert([f"--model={data / pair.source}", "--framework=5", *flags], tmp_path / "ours")
    ours = {text(op.name): constants for op, constants in constants_by_op(OmFile(converted))}

    vendors = OmFile(data / pair.om)
    theirs = {
        name: constants
        for op, constants in constants_by_op(vendors)
        for name in nodes.intersection(source_names(vendors, op))
    }
    assert theirs.keys() == nodes

    # A fused op of the vendor's has further constants after the filter and the bias.
    differing = [
        (name, slot)
        for name in sorted(nodes)
        for slot, constant in enumerate(ours[name])
        if constant.tobytes() != theirs[name][slot].tobytes()
    ]
    assert differing == []
