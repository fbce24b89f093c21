"""The modes that do not convert (1, 3, 5, 6), and those that only the vendor's compiler has (7, 30)."""

import codecs
import json
import re
import zipfile

import numpy as np
import onnx
import pytest

import harness
from networks import SAMPLE, SAMPLE_ARGS, Network
from om_file import OmFile, Partition, text
from tensorflow_graphs import Graph, floats, tf
from toolkit import CHIP, failed, succeeded


def to_json(shell, *flags):
    succeeded(shell.execute(harness.OMFORGE, *flags, "--json=new/out.json"))
    return json.loads((shell.work / "new/out.json").read_text())


def with_maps(value):
    """Protobuf gives a map's entries in an order that differs from run to run, so the order says nothing."""
    if isinstance(value, dict):
        return {key: with_maps(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    if all(isinstance(item, dict) and "key" in item for item in value):
        assert len({item["key"] for item in value}) == len(value)
        return {item["key"]: with_maps(item) for item in value}
    return [with_maps(item) for item in value]


def test_json_of_a_vendor_file_is_the_vendor_s(shell, data):
    folder = data / "vendor-om/nms-310"
    ours = to_json(shell, "--mode=1", f"--om={folder / 'model.om'}")
    assert with_maps(ours) == with_maps(json.loads((folder / "model.json").read_text()))


def test_json_and_information_for_every_vendor_file(shell, data):
    paths = sorted((data / "vendor-om").glob("*/*.om"))
    assert len(paths) >= 10
    for path in paths:
        om = OmFile(path)
        model = to_json(shell, "--mode=1", f"--om={path}")
        assert not any("enum" in entry["key"] for entry in model["attr"])
        ops = [op for graph in model["graph"] for op in graph["op"]]
        for op, stored in zip(ops, om.ops(), strict=True):
            assert op["name"] == text(stored.name)
            assert with_maps(op.get("attr", [])).keys() - {"group_op_name"} == om.attrs(stored).keys()

        printed = succeeded(shell.execute(harness.OMFORGE, "--mode=6", f"--om={path}"))
        sizes = [int(size) for size in re.findall(r"\[(\d+) B\]", printed)]
        attrs = om.attrs(om.model)
        stated = [attrs["memory_size"], attrs["weight_size"], len(om.partitions[Partition.MODEL_DEF])]
        stated += attrs.get("om_info_list", [])
        assert sizes[: len(stated)] == stated


def test_information_on_our_own_file(shell):
    converted = shell.convert("--display_model_info=1")
    printed = succeeded(shell.execute(harness.OMFORGE, "--mode=6", "--om=out.om"))
    block = re.search(
        r"^=+ Display Model Info start =+\n"
        r"Original Atc command line: .* --display_model_info=1\n"
        r"system   info: atc_version\[omforge .*\], soc_version\[Ascend310B4\], framework_type\[Onnx\]\.\n"
        r"resource info: memory_size\[\d+ B\], weight_size\[\d+ B\], stream_num\[1\], event_num\[0\]\.\n"
        r"om       info: modeldef_size\[\d+ B\], .* so_store_size\[0 B\]\.\n"
        r"=+ Display Model Info end   =+$",
        printed,
        re.MULTILINE,
    )
    assert block[0] in converted
    (graph,) = to_json(shell, "--mode=1", "--om=out.om")["graph"]
    assert graph["op"][0]["output_desc"][0]["dtype"] == "DT_FLOAT"
    assert "output" not in graph
    assert "size" not in graph["op"][0]["output_desc"][0]


def test_json_of_an_onnx_model(shell, tmp_path):
    net = Network()
    model = net.save(tmp_path, net.Mystery(net.input(net.normal(2, 3)), np.uint8([65, 10, 255]), alpha=0.1))
    graph = to_json(shell, "--mode=1", "--framework=5", f"--om={model}")
    assert graph["node"] == [
        {
            "name": "Mystery_0",
            "op_type": "Mystery",
            "input": ["x0", "c0"],
            "output": ["Mystery_0_out"],
            "attribute": [{"name": "alpha", "f": "0.1", "type": "FLOAT"}],
        }
    ]
    assert graph["initializer"] == [{"name": "c0", "dims": [3], "data_type": 2, "raw_data": r"A\n\377"}]
    assert graph["input"][0]["type"]["tensor_type"]["shape"] == {"dim": [{"dim_value": 2}, {"dim_value": 3}]}


def test_json_holds_every_byte_of_the_weights(shell, tmp_path):
    net = Network()
    tensors = [net.random.integers(0, 256, size, np.uint8) for size in (1, 1024, 1025, 300_000)]
    model = net.save(tmp_path, net.Mystery(net.input(net.normal(2)), *tensors))
    shown = to_json(shell, "--mode=1", "--framework=5", f"--om={model}")["initializer"]
    assert [codecs.escape_decode(one["raw_data"])[0] for one in shown] == [one.tobytes() for one in tensors]


def test_json_of_caffe_and_tensorflow_models(shell, data):
    net = to_json(
        shell, "--mode=1", "--framework=0", f"--om={data}/vendor-om/lenet-omg/deploy_mylenet-1.prototxt"
    )
    convolution = next(layer for layer in net["layer"] if layer["type"] == "Convolution")
    assert convolution["bottom"] == ["data"]
    assert convolution["convolution_param"]["kernel_size"] == [5]
    assert convolution["param"][0] == {"lr_mult": "1"}
    pooling = next(layer["pooling_param"] for layer in net["layer"] if layer["type"] == "Pooling")
    assert pooling == {"pool": "MAX", "kernel_size": 2, "stride": 2}

    graph = to_json(shell, "--mode=1", "--framework=3", f"--om={data}/vendor-om/vae-310/hh.pb")
    source = with_maps(next(node for node in graph["node"] if node["name"] == "input"))
    assert source["op"] == "Placeholder"
    assert source["attr"]["dtype"]["value"] == {"type": "DT_FLOAT"}
    assert source["attr"]["shape"]["value"]["shape"]["dim"][1] == {"size": 784}


def test_json_with_inferred_shapes(shell):
    flags = ["--mode=1", "--dump_mode=1", "--framework=5", f"--om={SAMPLE}", "--input_shape=image:5,3,32,32"]
    (graph,) = to_json(shell, *flags)["graph"]
    (want,) = harness.reference(SAMPLE, [np.zeros((5, 3, 32, 32), np.float32)])
    assert graph["op"][-1]["input_desc"][0]["shape"]["dim"] == list(want.shape)


@pytest.mark.parametrize(
    ("code", "flags", "hint"),
    [
        ("E10041", f"--mode=1 --om={SAMPLE} --json=a", "not an .om file"),
        ("E10041", f"--mode=6 --om={SAMPLE}", "not an .om file"),
        ("E10041", f"--mode=1 --framework=3 --om={SAMPLE} --json=a", "--framework=5"),
        ("E10041", "--mode=5 --om=bad.txt --json=a", "line 2"),
        ("E10001", f"--mode=5 --om={SAMPLE} --json=a", "ge_proto"),
        ("E10001", f"--mode=1 --framework=1 --om={SAMPLE} --json=a", "AIR"),
        ("E10001", "--mode=5 --om=bad.txt --json=bad.txt", "replace"),
    ],
)
def test_what_cannot_be_described(shell, code, flags, hint):
    (shell.work / "bad.txt").write_text("graph {\n op { name: } }")
    assert hint in failed(shell.execute(harness.OMFORGE, *flags.split()), code)
    assert shell.files() == {"bad.txt"}


def check(shell, model, *flags):
    return shell.execute(harness.OMFORGE, "--mode=3", f"--model={model}", "--framework=5", CHIP, *flags)


def report_in(path):
    report = json.loads(path.read_text())
    causes = {op["name"]: op["cause"][0]["code"] for op in report["op"] if op["result"] == "failed"}
    assert (report["total"], report["fail"]) == (len(report["op"]), len(causes))
    assert (report["pass"], report["result"]) == (
        report["total"] - len(causes),
        "failed" if causes else "success",
    )
    return [(op["name"], op["type"]) for op in report["op"]], causes


def test_a_check_that_passes(shell):
    assert "W11001" not in succeeded(check(shell, SAMPLE, SAMPLE_ARGS[-1], "--output=out"))
    assert shell.files() == {"check_result.json"}
    ops, causes = report_in(shell.work / "check_result.json")
    assert [kind for _, kind in ops] == [node.op_type for node in onnx.load(SAMPLE).graph.node]
    assert causes == {}


def test_a_check_needs_no_sizes(shell):
    shell.env["ASCEND_WORK_PATH"] = "reports"
    succeeded(check(shell, SAMPLE))
    assert report_in(shell.work / "reports/check_result.json")[1] == {}


def test_every_unknown_operator_is_reported(shell, tmp_path):
    net = Network()
    model = net.save(tmp_path, net.Riddle(net.Mystery(net.Relu(net.Mystery(net.input(net.normal(2)))))))
    failed(check(shell, model, "--check_report=checked.json"), "E19010")
    shell.refuse("E19010", model=model)
    for name in ("checked.json", "check_result.json"):
        ops, causes = report_in(shell.work / name)
        assert ops[1] == ("Relu_1", "Relu")
        assert causes == {"Mystery_0": 1, "Mystery_2": 1, "Riddle_3": 1}


def test_a_node_that_does_not_work_out_is_reported(shell, tmp_path):
    net = Network()
    model = net.save(tmp_path, net.Add(net.Relu(net.input(net.normal(2))), net.normal(3)))
    failed(check(shell, model), "E19025")
    assert report_in(shell.work / "check_result.json")[1] == {"Add_1": 2}


def test_a_caffe_model_is_checked(shell, data):
    folder = data / "vendor-om/lenet-omg"
    source = (folder / "deploy_mylenet-1.prototxt").read_text()
    flags = "--framework=0", f"--weight={folder / 'mylenet-1.caffemodel'}"
    succeeded(check(shell, folder / "deploy_mylenet-1.prototxt", *flags))
    ops, causes = report_in(shell.work / "check_result.json")
    assert ("conv1", "Convolution") in ops
    assert causes == {}
    (shell.work / "odd.prototxt").write_text(source.replace('"Pooling"', '"Puddling"'))
    failed(check(shell, "odd.prototxt", *flags), "E19010")
    assert report_in(shell.work / "check_result.json")[1] == {"pool1": 1, "pool2": 1}


def test_json_of_a_tensorflow_graph_in_text_from_windows(shell, tmp_path):
    text = '\ufeffversions { producer: 27 }\r\nnode { name: "x" op: "Placeholder" }\r\n'
    (tmp_path / "graph.pbtxt").write_bytes(text.encode())
    graph = to_json(shell, "--mode=1", "--framework=3", f"--om={tmp_path / 'graph.pbtxt'}")
    assert graph["node"] == [{"name": "x", "op": "Placeholder"}]


def test_a_tensorflow_model_is_checked(shell, tmp_path):
    graph = Graph.of(lambda x: tf.nn.relu(tf.tanh(x, "inner"), "last"), floats(2, 3), open_axes=0)
    succeeded(check(shell, "", *graph.save(tmp_path)))
    assert report_in(shell.work / "check_result.json") == (
        [("x0", "Placeholder"), ("inner", "Tanh"), ("last", "Relu")],
        {},
    )
    graph.definition.node[1].op = "Mystery"
    failed(check(shell, "", *graph.save(tmp_path)), "E19010")
    assert report_in(shell.work / "check_result.json")[1] == {"inner": 1}
    graph.definition.node[0].attr["shape"].shape.dim[0].size = -1
    assert "--input_shape=x0:1,3" in failed(check(shell, "", *graph.save(tmp_path)), "E10001")


def test_modes_that_need_the_vendor(shell):
    assert "only the vendor's compiler" in shell.refuse("E10055", "--mode=7")
    assert "only the vendor's compiler" in shell.refuse("E10055", "--mode=30", "--soc_version=Ascend035")


def test_modes_that_reach_the_vendor(cann):
    assert "Ascend035" in cann.refuse("E10055", "--mode=30")
    assert "--status_check" in cann.refuse("E10001", "--mode=7", "--status_check=1")
    for mode, made in (("7", "out.om2"), ("30", "out.exeom")):
        cann.plan({"outputs": {made.replace("out", "STEM"): cann.compiled}})
        cann.convert(f"--mode={mode}", "--soc_version=Ascend035")
        assert (cann.call["flags"]["mode"], made in cann.files()) == (mode, True)


def test_an_om2_archive_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.om2", "w") as archive:
        archive.writestr("manifest.json", '{"om2_version": "0"}')
    assert "OM2" in harness.execute(harness.OMTOOL, "inspect", tmp_path / "model.om2").stderr
