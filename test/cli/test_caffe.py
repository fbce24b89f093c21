"""Caffe's files in all their forms, the names that applications see, and what is refused."""

import re

import cv2
import numpy as np
import pytest

import harness
from caffe_net import CaffeNet, blob_message, field, layer_message, varint
from om_file import OmFile
from vendor_files import constants_by_op

RANDOM = np.random.default_rng(0)
X, W, B = (RANDOM.standard_normal(shape).astype(np.float32) for shape in [(2, 3, 4, 4), (5, 3, 1, 1), (5,)])
SUMS = np.einsum("oc,nchw->nohw", W[:, :, 0, 0], X) + B[:, None, None]

INPUT = 'input: "data" input_dim: 2 input_dim: 3 input_dim: 4 input_dim: 4\n'
CONV = """layer { name: "conv" type: "Convolution" bottom: "data" top: "y"
                  convolution_param { num_output: 5 kernel_size: 1 } }\n"""
RELU = 'layer { name: "relu" type: "ReLU" bottom: "y" top: "y" }\n'
WEIGHTS = layer_message("conv", "Convolution", [blob_message(W), blob_message(B)])


@pytest.fixture
def attempt(tmp_path):
    def run(prototxt, *flags, weights=WEIGHTS):
        (tmp_path / "net.prototxt").write_bytes(prototxt.encode())
        (tmp_path / "net.caffemodel").write_bytes(weights)
        files = ["--model=net.prototxt", "--weight=net.caffemodel", "--framework=0", "--output=net"]
        return harness.execute(harness.OMFORGE, *files, *harness.ORIGIN.flags, *flags, cwd=tmp_path)

    return run


@pytest.fixture
def check(attempt, tmp_path):
    """Converts and runs a network on X, compares its outputs, and gives what was printed."""

    def run(want, *args, **more):
        done = attempt(*args, **more)
        assert done.returncode == 0, done.stdout
        harness.assert_close(harness.run(tmp_path / "net.om", [X]), want, harness.ORIGIN.limit)
        return done.stdout

    return run


def ports(printed, side):
    return re.findall(rf"^  {side} +(\S+)", printed, re.MULTILINE)


def test_a_top_that_is_overwritten_in_place(check):
    assert ports(check([SUMS.clip(0)], INPUT + CONV + RELU), "output") == ["relu:0:y"]
    printed = check([SUMS, SUMS.clip(0)], INPUT + CONV + RELU, "--out_nodes=conv:0;y")
    assert ports(printed, "output") == ["conv:0:y", "relu:0:y"]


@pytest.mark.parametrize(("flags", "name"), [([], "source"), (["--input_shape=data:2,3,4,4"], "data")])
def test_an_input_goes_by_its_layer_or_its_top(check, flags, name):
    source = 'layer { name: "source" type: "Input" top: "data" input_param { shape { dim: [2, 3, 4, 4] } } }'
    assert ports(check([SUMS], source + CONV, *flags), "input") == [name]


def old_blob(array):
    sizes = (1,) * (4 - array.ndim) + array.shape
    return b"".join(field(axis + 1, size) for axis, size in enumerate(sizes)) + field(5, array.tobytes())


def shaped(array, data):
    return field(7, b"".join(field(1, size) for size in array.shape)) + data


def current(blob):
    return layer_message("conv", "Convolution", [blob(W), blob(B)])


@pytest.mark.parametrize(
    "weights",
    [
        field(2, field(4, "conv") + field(5, 4) + field(6, old_blob(W)) + field(6, old_blob(B))),
        field(2, field(1, field(1, "conv") + field(50, old_blob(W)) + field(50, old_blob(B)))),
        current(lambda a: shaped(a, field(8, a.astype(np.float64).tobytes()))),
        current(lambda a: shaped(a, field(10, 1) + field(12, a.tobytes()))),
        current(lambda a: shaped(a, b"".join(varint(5 << 3 | 5) + value.tobytes() for value in a.ravel()))),
        current(lambda a: blob_message(a) + field(6, (a * 9).tobytes())),
        layer_message("conv", "Data", []) + WEIGHTS + layer_message("gone", "PReLU", [blob_message(B)]),
    ],
    ids=["layers", "first form", "double", "raw", "not packed", "with gradients", "other layers"],
)
def test_forms_of_the_weight_file(check, weights):
    check([SUMS], INPUT + CONV, weights=weights)


def test_weights_in_float16(check):
    w, b = (a.astype(np.float16).astype(np.float32) for a in (W, B))
    weights = current(lambda a: shaped(a, field(10, 2) + field(12, a.astype(np.float16).tobytes())))
    check([np.einsum("oc,nchw->nohw", w[:, :, 0, 0], X) + b[:, None, None]], INPUT + CONV, weights=weights)


def test_forms_of_the_text(check):
    old = (CONV + RELU).replace("layer", "layers").replace('"Convolution"', "CONVOLUTION blobs_lr: 1")
    check([SUMS.clip(0)], INPUT + old.replace('"ReLU"', "RELU"))
    marked = (
        CONV.replace('"', "'")
        .replace("param {", "param: <")
        .replace("} }", "> fork_param { a: [1, -2e3f] } } # ü")
    )
    check([SUMS], "\ufeff" + (INPUT + marked).replace("\n", "\r\n"))


@pytest.mark.parametrize("phases", [["TRAIN", "TEST"], ["TEST", "TRAIN"], ["TRAIN"]])
def test_a_file_for_training(check, phases):
    data = "".join(
        f'layer {{ name: "set" type: "Data" top: "data" top: "label" include {{ phase: {phase} }} }}'
        for phase in phases
    )
    rest = """layer { name: "noise" type: "Mystery" bottom: "y" top: "y" exclude { phase: TEST } }
              layer { name: "later" type: "ReLU" bottom: "y" top: "y" include { stage: "late" } }
              layer { name: "flat" type: "Flatten" bottom: "label" top: "flat" }
              layer { name: "accuracy" type: "Accuracy" bottom: "y" bottom: "flat" top: "accuracy" }
              layer { name: "loss" type: "SoftmaxWithLoss" bottom: "y" bottom: "flat" top: "loss" }"""
    printed = check([SUMS], data + CONV + rest, "--input_shape=data:2,3,4,4")
    assert ports(printed, "input") + ports(printed, "output") == ["data", "conv:0:y"]


@pytest.mark.parametrize(
    "loss",
    [
        'type: "SoftmaxWithLoss"',
        'type: "SmoothL1LossOHEM" top: "l"',
        'type: "Python" top: "l" loss_weight: 1',
    ],
)
def test_a_loss_of_any_kind_reads_the_prediction(check, loss):
    check([SUMS], INPUT + CONV + f'layer {{ name: "loss" bottom: "y" bottom: "label" {loss} }}')


def test_a_layer_takes_the_weights_that_it_shares_by_name(check):
    shared = CONV.replace("convolution_param", 'param { name: "w" } param { name: "b" } convolution_param')
    negated = 'layer { name: "minus" type: "Power" bottom: "data" top: "m" power_param { scale: -1 } }'
    twin = shared.replace('"conv"', '"twin"').replace('"data"', '"m"').replace('"y"', '"z"')
    check([SUMS, 2 * B[:, None, None] - SUMS], INPUT + shared + negated + twin)


def test_layers_that_the_outputs_do_not_need_may_be_anything(check):
    check([SUMS], INPUT + CONV + RELU.replace("ReLU", "Mystery"), "--out_nodes=conv:0")


def test_a_type_can_be_renamed(check, tmp_path):
    (tmp_path / "map").write_text("Mystery:ReLU\n")
    check([SUMS.clip(0)], INPUT + CONV + RELU.replace("ReLU", "Mystery"), "--op_name_map=map")


def test_fillers_stand_in_for_a_layer_that_was_never_trained(check):
    grow = """layer { name: "up" type: "Deconvolution" bottom: "y" top: "up" convolution_param { num_output: 5
              group: 5 kernel_size: 4 stride: 2 pad: 1 bias_term: false
              weight_filler { type: "bilinear" } } }"""
    net = CaffeNet()
    tent = np.outer(*[[0.25, 0.75, 0.75, 0.25]] * 2)
    settings = "convolution_param { num_output: 5 group: 5 kernel_size: 4 stride: 2 pad: 1 bias_term: false }"
    net.layer("Deconvolution", net.input(SUMS), settings, np.tile(tent, (5, 1, 1, 1)))
    assert 'layer "up": the weight file lacks it' in check(net.opencv(), INPUT + CONV + grow)


@pytest.mark.parametrize(
    ("code", "words", "prototxt", "flags"),
    [
        (
            "E19010",
            'Mystery (2 node(s), such as "relu")',
            INPUT + CONV + RELU.replace("ReLU", "Mystery") * 2,
            [],
        ),
        ("E19010", "did you mean kernel_size", INPUT + CONV.replace("kernel_size", "kernel_sise"), []),
        ("E19025", "[5,3,1,1], but the layer needs [5,4,1,1]", INPUT + CONV, ["--input_shape=data:1,4,4,4"]),
        ("E19025", "has a bias for it", INPUT + CONV.replace("} }", "bias_term: false } }"), []),
        ("E10041", "a web page", "\n\n<!DOCTYPE html>", []),
        ("E19025", "has no weights for it", INPUT + CONV.replace('"conv"', '"other"'), []),
        ("E19025", 'reads "y", which no earlier layer writes', INPUT + RELU, []),
        ("E10041", "line 4: the file ends", INPUT + CONV.replace("} }", "}"), []),
        ("E10041", "line 3: num_output must be a whole number", INPUT + CONV.replace("5", "5.5"), []),
        ("E10041", "nested too deeply", "a { " * 9999, []),
        ("E10041", "a solver's settings", 'net: "train.prototxt" base_lr: 0.01', []),
        ("E10041", "the .caffemodel as --weight", INPUT + CONV, ["--model=net.caffemodel"]),
        ("E10041", "looks like Caffe, not ONNX", INPUT + CONV, ["--framework=5"]),
        (
            "E10041",
            "looks like ONNX, not Caffe",
            "",
            [f"--model={harness.ROOT / 'samples' / 'classifier.onnx'}"],
        ),
        ("E10016", 'did you mean "conv:0"', INPUT + CONV, ["--out_nodes=conb:0"]),
        ("E10003", "none of the 1 top(s)", INPUT + CONV, ["--out_nodes=conv:1"]),
        ("E10003", "has the line", INPUT + CONV, ["--op_name_map=net.prototxt"]),
        ("E10017", "inside the model", INPUT + CONV, ["--input_shape=y:1,5,4,4"]),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_refusals(attempt, code, words, prototxt, flags):
    done = attempt(prototxt, *flags)
    assert done.returncode == 255
    assert code in done.stdout
    assert words in done.stdout


def test_weights_that_are_cut_short_anywhere(attempt):
    for length in range(0, len(WEIGHTS), 7):
        assert re.search("E10041|E19025", attempt(INPUT + CONV, weights=WEIGHTS[:length]).stdout)


def classifier():
    net = CaffeNet()
    x = net.input(net.normal(2, 3, 12, 10), "data")
    x = net.layer(
        "Convolution",
        x,
        "convolution_param { num_output: 4 kernel_size: 3 }",
        net.normal(4, 3, 3, 3),
        net.normal(4),
    )
    x = net.layer("Pooling", x, "pooling_param { pool: MAX kernel_size: 3 stride: 2 }")
    x = net.layer("LRN", x, "lrn_param { local_size: 3 alpha: 0.1 }")
    x = net.layer(
        "Pooling",
        net.layer("Interp", x, "interp_param { zoom_factor: 2 }"),
        "pooling_param { pool: AVE global_pooling: true }",
    )
    net.layer("InnerProduct", x, "inner_product_param { num_output: 5 }", net.normal(5, 4), net.normal(5))
    return net


@pytest.mark.parametrize(
    ("flags", "shape"),
    [
        (["--input_shape=data:-1,3,12,10", "--dynamic_batch_size=2,3"], (3, 3, 12, 10)),
        (["--input_shape=data:2,3,-1,-1", "--dynamic_image_size=12,10;9,15"], (2, 3, 9, 15)),
        (["--input_shape=data:1~4,3,8~20,-1", "--kernels=none"], (3, 3, 9, 15)),
    ],
)
def test_other_sizes(flags, shape, tmp_path):
    net = classifier()
    om = harness.convert([*net.save(tmp_path), *harness.ORIGIN.flags, *flags], tmp_path / "net")
    for image in (net.inputs["data"], net.normal(*shape)):
        net.inputs["data"] = image
        harness.assert_close(harness.run(om, [image]), net.opencv(), harness.ORIGIN.limit)


def test_aipp(tmp_path):
    net = classifier()
    (tmp_path / "aipp.cfg").write_text(
        'aipp_op { aipp_mode: static related_input_name: "data" input_format: RGB888_U8 mean_chn_1: 100 }'
    )
    pixels = net.random.integers(0, 256, (2, 12, 10, 3), np.uint8)
    net.inputs["data"] = np.float32(pixels - np.float32([0, 100, 0])).transpose(0, 3, 1, 2).copy()
    flags = [*net.save(tmp_path), *harness.FP16.flags, f"--insert_op_conf={tmp_path / 'aipp.cfg'}"]
    harness.assert_close(
        harness.run(harness.convert(flags, tmp_path / "net"), [pixels]), net.opencv(), harness.FP16.limit
    )


@pytest.fixture
def vanilla(data):
    """The folder of a real file of the vendor's, and the flags that it was made with."""
    folder = data / "vendor-om" / "vanillacnn-310"
    files = [f"--model={folder / 'vanilla_deploy.prototxt'}", f"--weight={folder / 'vanillacnn.caffemodel'}"]
    return folder, [*files, "--framework=0", "--soc_version=Ascend310", "--input_shape=data:4,3,40,40"]


def filters(path):
    """Each filter with its bias, as stored, in order. The vendor pads some biases."""
    return [
        (constants[0].tobytes(), np.trim_zeros(constants[1], "b").tobytes())
        for op, constants in constants_by_op(OmFile(path))
        if op.type in (b"Conv2D", b"FullyConnection")
    ]


def test_filters_equal_the_vendors(vanilla, tmp_path):
    folder, flags = vanilla
    theirs = filters(folder / "vanillacnn.om")
    assert len(theirs) == 6
    assert filters(harness.convert([*flags, "--kernels=none"], tmp_path / "ours")) == theirs


def test_refit_there_and_back(vanilla, tmp_path):
    folder, flags = vanilla
    original, retrained = folder / "vanillacnn.caffemodel", tmp_path / "retrained.caffemodel"
    net = cv2.dnn.readNetFromCaffe(str(folder / "vanilla_deploy.prototxt"), str(original))
    layers = {name: net.getLayer(net.getLayerId(name)).blobs for name in net.getLayerNames()}
    retrained.write_bytes(
        b"".join(
            layer_message(name, "", [blob_message(b * -0.9) for b in blobs]) for name, blobs in layers.items()
        )
    )

    def refit(om, old, new):
        old_flags = [
            f"--refit={om}",
            f"--refit_model={folder / 'vanilla_deploy.prototxt'}",
            f"--refit_weight={old}",
        ]
        return harness.convert([*flags, *old_flags, f"--weight={new}"], tmp_path / new.stem)

    there = refit(folder / "vanillacnn.om", original, retrained)
    afresh = harness.convert([*flags, f"--weight={retrained}", "--kernels=none"], tmp_path / "afresh")
    assert filters(there) == filters(afresh) != filters(folder / "vanillacnn.om")
    assert filters(refit(there, retrained, original)) == filters(folder / "vanillacnn.om")


def test_a_range_need_not_hold_the_sizes_of_the_deploy_file(tmp_path):
    net = CaffeNet()
    net.layer("TanH", net.input(net.normal(10, 3, 2, 2)))
    flags = [*net.save(tmp_path), *harness.ORIGIN.flags, "--input_shape=in0:1~4,3,5~9,2", "--kernels=none"]
    x = net.normal(2, 3, 7, 2)
    harness.assert_close(harness.run(harness.convert(flags, tmp_path / "net"), [x]), [np.tanh(x)], 1e-6)
