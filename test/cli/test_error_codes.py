"""Each of atc's error codes that omforge has is raised by some command, and is in the manual."""

import json
import re

import numpy as np
import onnx
import pytest

import harness
from networks import Network
from toolkit import CHIP, failed

BATCH = "--input_shape=image:-1,3,32,32"
SIZES = "--input_shape=image:1,3,-1,-1"
SINGLE = "--singleop"

# Flags on top of the sample's conversion; a single operator's stand alone.
COMMANDS = {
    "E10001": "--precision_mode=fast",
    "E10002": "--input_shape=image",
    "E10003": "--keep_dtype=keep",
    "E10004": "--mode=1",
    "E10005": "--save_original_model=yes",
    "E10006": "--display_model_info=2",
    "E10007": "--framework=4",
    "E10008": "--framework=0",
    "E10009": f"{BATCH} --dynamic_batch_size=1,2 --dynamic_dims=1;2",
    "E10010": "--log=loud",
    "E10011": "--input_shape=image:0,3,32,32",
    "E10013": "--input_shape=image:99999999999999999999,3,32,32",
    "E10014": "--input_shape=image:N,3,32,32",
    "E10016": "--input_shape=imgae:1,3,32,32",
    "E10017": "--input_shape=stem:1,3,32,32",
    "E10018": "--input_shape=image:-1,3,-1,32 --dynamic_batch_size=1,2",
    "E10019": f"{BATCH} --dynamic_image_size=8,8;16,16",
    "E10020": f"{SIZES} --dynamic_image_size=8,8;16",
    "E10021": "--output=" + "a" * 5000,
    "E10022": "--output=folder/",
    "E10023": f"{SINGLE}=absent",
    "E10024": f"{SINGLE}=.",
    "E10025": f"{SINGLE}=keep",
    "E10026": f"{SINGLE}=no_op",
    "E10027": f"{SINGLE}=no_type",
    "E10029": f"{SINGLE}=no_name",
    "E10030": f"{SINGLE}=no_value",
    "E10031": "--dynamic_batch_size=1,2",
    "E10032": "--raw_ge_options=keep",
    "E10034": "--insert_op_conf=aipp --input_fp16_nodes=image",
    "E10035": f"{BATCH} --dynamic_batch_size=4",
    "E10038": f"{BATCH} --dynamic_batch_size=0,4",
    "E10039": f"{BATCH} --dynamic_batch_size=4,4",
    "E10040": "--input_shape=image:1~4,3,32,32 --dynamic_batch_size=1,4",
    "E10041": "--model=keep",
    "E10047": "--enable_compress_weight=true --compress_weight_conf=keep",
    "E10048": "--input_shape= --input_shape_range=image:1~4,3,32,32]",
    "E10049": "--input_shape= --input_shape_range=image:[1~4,3,32]",
    "E10050": "--input_shape= --input_shape_range=image:[1~4,4~8,32,32]",
    "E10052": "--insert_op_conf=keep",
    "E10054": "--soc_version=",
    "E10055": "--mode=7",
    "E10056": "--precision_mode=force_fp16 --precision_mode_v2=fp16",
    "E10057": "--mode=6",
    "E10058": f"{BATCH} --dynamic_dims=;",
    "E10061": "--framework=1 --input_format=CHW",
    "E13000": "--model=absent",
    "E13004": "--output=keep/out",
    "E13014": f"{SINGLE}=no_range",
    "E16001": "--model=empty_graph",
    "E16004": "--model=no_graph",
    "E19010": "--model=mystery --input_shape=",
    "E19025": "--input_shape=image:1,4,32,32",
    "E19999": "--mode=1 --om=huge --json=out.json",
    "E20001": "--soc_version=Ascend610",
}


def files():
    def one(**more):
        return json.dumps([{"op": "Relu"} | more]).encode()

    def model(build):
        net = Network()
        return net.model(build(net, net.input(net.normal(1)))).SerializeToString()

    return {
        "keep": b"OpType::softmax",
        "aipp": b"aipp_op { aipp_mode: static input_format: RGB888_U8 }",
        "no_op": b"[{}]",
        "no_type": one(input_desc=[{"format": "ND", "shape": []}]),
        "no_range": one(input_desc=[{"format": "ND", "shape": [-1], "type": "float"}]),
        "no_name": one(attr=[{}]),
        "no_value": one(attr=[{"name": "a", "type": "int"}]),
        "no_graph": onnx.ModelProto(ir_version=8).SerializeToString(),
        "empty_graph": model(lambda net, x: []),
        "mystery": model(lambda net, x: [net.Mystery(x)]),
    }


@pytest.mark.parametrize("code", COMMANDS)
def test_code(shell, code):
    for name, content in files().items():
        (shell.work / name).write_bytes(content)
    flags = COMMANDS[code].split()
    flags = [*flags, "--output=ops", CHIP] if SINGLE in flags[0] else shell.arguments(*flags)
    limit = []
    if code == "E19999":  # too little memory
        if harness.SANITIZED:
            pytest.skip("a sanitizer cannot start under a cap on memory")
        net = Network()
        onnx.save(net.model([net.Identity(np.zeros(64 << 20, np.uint8))]), shell.work / "huge")
        limit = ["prlimit", f"--data={64 << 20}"]
    failed(shell.execute(*limit, harness.OMFORGE, *flags), code)


def test_no_code_is_left_out():
    header = (harness.ROOT / "lib/support/error.h").read_text().partition("// Ours.")[0]
    assert {f"E{number}" for number in re.findall(r"= (\d{5}),", header)} == COMMANDS.keys()
    page = (harness.ROOT / "docs/from-atc.md").read_text().partition("## Errors")[2]
    spans = re.findall(r"(E\d{5})(?: to (E\d{5}))?", page)
    assert [code for code in COMMANDS if not any(low <= code <= (high or low) for low, high in spans)] == []
