"""Each Caffe layer computes what OpenCV's does. Where OpenCV lacks one, it computes an equal network."""

import cv2
import numpy as np
import onnx
import pytest

import harness
from caffe_net import CaffeNet
from networks import Network

IMAGE = (2, 6, 7, 9)


def one_layer(kind, settings="", inputs=(IMAGE,), blobs=(), tops=1, positive=False):
    net = CaffeNet()
    arrays = [net.normal(*shape) for shape in inputs]
    bottoms = [net.input(np.abs(array) + 0.1 if positive else array) for array in arrays]
    net.layers(kind, bottoms, settings, [net.normal(*shape) for shape in blobs], tops)
    return net


def assert_same(got, want, limit=harness.ORIGIN.limit):
    """OpenCV keeps no tensor of fewer than two axes, and adds axes of size 1 to others."""
    assert [x.squeeze().shape for x in got] == [x.squeeze().shape for x in want]
    harness.assert_close([x.squeeze() for x in got], [x.squeeze() for x in want], limit)


def conv(settings):
    return f"convolution_param {{ {settings} }}"


def pool(settings):
    return f"pooling_param {{ {settings} }}"


# The arguments of one_layer.
SAME_IN_OPENCV = [
    ("AbsVal",),
    ("BNLL",),
    ("Sigmoid",),
    ("TanH",),
    ("Mish",),
    ("Swish",),
    ("ReLU",),
    ("ReLU", "relu_param { negative_slope: 0.2 }"),
    ("ELU", "elu_param { alpha: 0.7 }"),
    ("PReLU", "", [IMAGE], [(6,)]),
    ("PReLU", "prelu_param { channel_shared: true }", [IMAGE], [(1,)]),
    ("Dropout", "dropout_param { dropout_ratio: 0.3 }"),
    ("Dropout", "dropout_param { dropout_ratio: 0.3 scale_train: false }"),
    ("Power", "power_param { power: 2 scale: 0.5 shift: -1 }"),
    ("Power", "power_param { power: -0.5 shift: 1 }", [IMAGE], [], 1, True),
    ("Exp",),
    ("Exp", "exp_param { base: 2 scale: 0.5 shift: 1 }"),
    ("Log", "", [IMAGE], [], 1, True),
    ("Eltwise", "", [IMAGE] * 3),
    ("Eltwise", "eltwise_param { coeff: [2, -1, 0.5] }", [IMAGE] * 3),
    ("Eltwise", "eltwise_param { operation: PROD }", [IMAGE] * 2),
    ("Eltwise", "eltwise_param { operation: MAX }", [IMAGE] * 3),
    ("Scale", "scale_param { bias_term: true }", [IMAGE], [(6,), (6,)]),
    ("Scale", "scale_param { axis: 2 num_axes: 2 }", [IMAGE], [(7, 9)]),
    ("Scale", "scale_param { axis: 0 }", [IMAGE, (2, 6)]),
    ("Softmax",),
    ("Softmax", "softmax_param { axis: -1 }"),
    ("LRN", "lrn_param { local_size: 3 alpha: 0.5 beta: 0.6 }"),
    ("LRN", "lrn_param { local_size: 3 alpha: 0.5 norm_region: WITHIN_CHANNEL }"),
    ("MVN",),
    ("MVN", "mvn_param { across_channels: true }"),
    ("MVN", "mvn_param { normalize_variance: false }"),
    ("Normalize", "norm_param { across_spatial: false channel_shared: false }", [IMAGE], [(6,)]),
    ("Normalize", "norm_param { across_spatial: true }", [IMAGE], [(1,)]),
    ("InnerProduct", "inner_product_param { num_output: 5 }", [IMAGE], [(5, 378), (5,)]),
    ("InnerProduct", "inner_product_param { num_output: 5 bias_term: false }", [(3, 20)], [(5, 20)]),
    ("InnerProduct", "inner_product_param { num_output: 5 axis: 2 }", [IMAGE], [(5, 63), (5,)]),
    ("InnerProduct", "inner_product_param { num_output: 3000 }", [IMAGE], [(3000, 378), (3000,)]),
    ("Convolution", conv("num_output: 4 kernel_size: 3 pad: 1 stride: 2"), [IMAGE], [(4, 6, 3, 3), (4,)]),
    (
        "Convolution",
        conv(
            "num_output: 4 kernel_h: 1 kernel_w: 3 pad_h: 0 pad_w: 2 stride_h: 2 stride_w: 1 "
            "group: 2 bias_term: false"
        ),
        [IMAGE],
        [(4, 3, 1, 3)],
    ),
    ("Convolution", conv("num_output: 4 kernel_size: [3, 2] dilation: 2"), [IMAGE], [(4, 6, 3, 2), (4,)]),
    (
        "Convolution",
        conv("num_output: 4 kernel_size: [2, 3, 3] stride: [1, 1, 2] pad: [0, 1, 1] dilation: [1, 1, 1]"),
        [(1, 3, 4, 5, 6)],
        [(4, 3, 2, 3, 3), (4,)],
    ),
    ("ConvolutionDepthwise", conv("num_output: 6 kernel_size: 3 group: 6"), [IMAGE], [(6, 1, 3, 3), (6,)]),
    ("Deconvolution", conv("num_output: 4 kernel_size: 4 stride: 2 pad: 1"), [IMAGE], [(6, 4, 4, 4), (4,)]),
    (
        "Deconvolution",
        conv("num_output: 6 kernel_size: 2 stride: 2 group: 6 bias_term: false"),
        [IMAGE],
        [(6, 1, 2, 2)],
    ),
    ("Pooling", pool("pool: MAX kernel_size: 2 stride: 2")),
    ("Pooling", pool("pool: MAX kernel_size: 2 stride: 2 ceil_mode: false")),
    ("Pooling", pool("pool: MAX kernel_size: 2 stride: 2 pad: 1")),
    ("Pooling", pool("pool: AVE kernel_size: 4 stride: 2 pad: 1")),
    ("Pooling", pool("pool: AVE kernel_h: 2 kernel_w: 4 stride: 3")),
    ("Pooling", pool("pool: AVE global_pooling: true")),
    ("Pooling", pool("pool: MAX global_pooling: true")),
    ("Pooling", pool("pool: MAX kernel_size: 3 stride: 2 pad: 1"), [IMAGE], [], 2),
    ("Interp", "interp_param { height: 11 width: 5 }"),
    ("Interp", "interp_param { zoom_factor: 3 }"),
    ("Concat", "", [IMAGE, (2, 3, 7, 9)]),
    ("Concat", "concat_param { axis: -1 }", [IMAGE, (2, 6, 7, 1)]),
    ("Slice", "slice_param { axis: 3 slice_point: [2, 7] }", [IMAGE], [], 3),
    ("Crop", "crop_param { offset: 1 }", [IMAGE, (2, 3, 4, 5)]),
    ("Crop", "crop_param { axis: 1 offset: [2, 0, 3] }", [IMAGE, (2, 3, 4, 5)]),
    ("Flatten",),
    ("Flatten", "flatten_param { axis: 1 end_axis: 2 }"),
    ("Reshape", "reshape_param { shape { dim: [0, -1, 3] } }"),
    ("Reshape", "reshape_param { shape { dim: [2, 3] } axis: 1 num_axes: 1 }"),
    ("Permute", "permute_param { order: [0, 2, 3, 1] }"),
    ("ReLU6",),
    ("Reorg", "reorg_param { stride: 2 }", [(1, 8, 6, 4)]),
    ("ShuffleChannel", "shuffle_channel_param { group: 3 }"),
    (
        "PriorBox",
        "prior_box_param { min_size: 8 max_size: 15 aspect_ratio: [2, 3] variance: [0.1, 0.1, 0.2, 0.2] "
        "clip: true flip: true offset: 0.5 }",
        [(1, 2, 3, 4), (1, 3, 30, 50)],
    ),
    (
        "PriorBox",
        "prior_box_param { min_size: [8, 12] aspect_ratio: 2 flip: false variance: 0.1 step: 8 "
        "offset: 0.25 clip: false }",
        [(1, 2, 3, 4), (1, 3, 30, 50)],
    ),
]


@pytest.mark.parametrize("case", SAME_IN_OPENCV, ids=lambda case: case[0])
def test_layer(case, tmp_path):
    net = one_layer(*case)
    assert_same(net.ours(tmp_path), net.opencv())


def ones(*shape):
    return np.ones(shape, np.float32)


def summed(net, x, size, factor=1):
    return net.layer(
        "InnerProduct",
        x,
        "inner_product_param { num_output: 1 axis: 2 bias_term: false }",
        ones(1, size) * factor,
    )


def pyramid(net, x):
    windows = ["global_pooling: true", "kernel_h: 4 kernel_w: 5 stride_h: 4 stride_w: 5 pad: 1"]
    return net.layer(
        "Concat", [net.layer("Flatten", net.layer("Pooling", x, pool(f"pool: MAX {w}"))) for w in windows]
    )


def enlarged(net, x, rows, columns, factor=1):
    window = [rows, columns]
    settings = f"num_output: 6 group: 6 bias_term: false kernel_size: {window} stride: {window}"
    return net.layer("Deconvolution", x, conv(settings), ones(6, 1, rows, columns) * factor)


# The arguments of one_layer, and what adds the equal layers, given the bottoms and then the blobs.
EQUAL_IN_OPENCV = [
    (
        ("Bias", "", [IMAGE], [(6,)]),
        lambda n, x, b: n.layer("Scale", x, "scale_param { bias_term: true }", ones(6), b),
    ),
    (("Bias", "bias_param { axis: 0 }", [IMAGE, IMAGE]), lambda n, x, y: n.layer("Eltwise", [x, y])),
    (
        ("Axpy", "", [(1, 6, 1, 1), (1, 6, 7, 9), (1, 6, 7, 9)]),
        lambda n, a, x, y: n.layer(
            "Eltwise", [n.layer("Scale", [x, n.layer("Flatten", a)], "scale_param { axis: 0 }"), y]
        ),
    ),
    (
        ("LeakyReLU", "relu_param { negative_slope: 0.1 }"),
        lambda n, x: n.layer("ReLU", x, "relu_param { negative_slope: 0.1 }"),
    ),
    (
        ("Log", "log_param { base: 10 scale: 2 shift: 1 }", [IMAGE], [], 1, True),
        lambda n, x: n.layer(
            "Power",
            n.layer("Log", n.layer("Power", x, "power_param { scale: 2 shift: 1 }")),
            f"power_param {{ scale: {1 / np.log(10)} }}",
        ),
    ),
    (
        ("Tile", "tile_param { axis: 2 tiles: 3 }"),
        lambda n, x: n.layer("Concat", [x, x, x], "concat_param { axis: 2 }"),
    ),
    (
        ("Split", "", [IMAGE], [], 2),
        lambda n, x: n.layers("Slice", [n.layer("Concat", [x, x])], "slice_param { slice_point: 6 }", tops=2),
    ),
    (
        ("Slice", "", [IMAGE], [], 2),
        lambda n, x: n.layers("Slice", [x], "slice_param { slice_point: 3 }", tops=2),
    ),
    (
        ("Permute", "permute_param { order: 2 }"),
        lambda n, x: n.layer("Permute", x, "permute_param { order: [2, 0, 1, 3] }"),
    ),
    (("Reduction", "reduction_param { axis: 2 coeff: 3 }"), lambda n, x: summed(n, x, 63, 3)),
    (("Reduction", "reduction_param { axis: -2 operation: MEAN }"), lambda n, x: summed(n, x, 63, 1 / 63)),
    (
        ("Reduction", "reduction_param { axis: 2 operation: ASUM }"),
        lambda n, x: summed(n, n.layer("AbsVal", x), 63),
    ),
    (
        ("Reduction", "reduction_param { axis: 2 operation: SUMSQ }"),
        lambda n, x: summed(n, n.layer("Power", x, "power_param { power: 2 }"), 63),
    ),
    (
        ("InnerProduct", "inner_product_param { num_output: 5 transpose: true }", [IMAGE], [(378, 5), (5,)]),
        lambda n, x, w, b: n.layer("InnerProduct", x, "inner_product_param { num_output: 5 }", w.T, b),
    ),
    (
        (
            "DepthwiseConvolution",
            conv("num_output: 6 kernel_size: 3 group: 6"),
            [IMAGE],
            [(6, 1, 3, 3), (6,)],
        ),
        lambda n, x, w, b: n.layer("Convolution", x, conv("num_output: 6 kernel_size: 3 group: 6"), w, b),
    ),
    (
        ("Im2col", conv("kernel_size: 2 stride: 2 pad: 1 dilation: 2")),
        lambda n, x: n.layer(
            "Convolution",
            x,
            conv("num_output: 24 kernel_size: 2 stride: 2 pad: 1 dilation: 2 bias_term: false"),
            np.eye(24).reshape(24, 6, 2, 2),
        ),
    ),
    (
        ("BN", "bn_param { bn_mode: INFERENCE }", [IMAGE], [(1, 6, 1, 1)] * 2),
        lambda n, x, w, b: n.layer("Scale", x, "scale_param { bias_term: true }", w.ravel(), b.ravel()),
    ),
    (
        ("Pooling", pool("pool: AVE kernel_size: 3 stride: 2"), [(1, 3, 2, 5)]),
        lambda n, x: n.layer("Pooling", x, pool("pool: AVE kernel_h: 2 kernel_w: 3 stride: 2")),
    ),
    (("SPP", "spp_param { pyramid_height: 2 }"), pyramid),
    (("Upsample", "upsample_param { scale: 3 }"), lambda n, x: enlarged(n, x, 3, 3)),
    (("Upsample", "upsample_param { scale: 1 stride: 2 }"), lambda n, x: enlarged(n, x, 2, 2)),
    (
        ("Upsample", "upsample_param { scale: 0.5 stride_h: 1 stride_w: 3 }"),
        lambda n, x: enlarged(n, x, 1, 3, 0.5),
    ),
]


@pytest.mark.parametrize(("case", "equal"), EQUAL_IN_OPENCV, ids=[case[0] for case, _ in EQUAL_IN_OPENCV])
def test_layer_against_equal_layers(case, equal, tmp_path):
    net = one_layer(*case)
    other = CaffeNet()
    equal(other, *map(other.input, net.inputs.values()), *net.blobs)
    assert_same(net.ours(tmp_path), other.opencv())


def rows(x):
    return np.ascontiguousarray(x.reshape(len(x), -1))


def best(x, count):
    places = cv2.sortIdx(rows(x), cv2.SORT_EVERY_ROW | cv2.SORT_DESCENDING)[:, :count]
    return places, np.take_along_axis(rows(x), places, 1)


# The arguments of one_layer, and OpenCV's function for it outside its networks.
FUNCTIONS_OF_OPENCV = [
    (
        ("Threshold", "threshold_param { threshold: 0.3 }"),
        lambda x: cv2.threshold(rows(x), 0.3, 1, cv2.THRESH_BINARY)[1].reshape(IMAGE),
    ),
    (
        ("Clip", "clip_param { min: -0.5 max: 1 }"),
        lambda x: cv2.min(cv2.max(rows(x), -0.5), 1).reshape(IMAGE),
    ),
    (("Reverse", "reverse_param { axis: [1, -1] }"), lambda x: cv2.flipND(cv2.flipND(x, 1), 3)),
    (("ArgMax", "argmax_param { axis: 1 }"), lambda x: cv2.reduceArgMax(x, 1)),
    (("ArgMax", "argmax_param { top_k: 3 }"), lambda x: best(x, 3)[0].reshape(2, 1, 3, 1)),
    (("ArgMax", "argmax_param { top_k: 3 out_max_val: true }"), lambda x: np.stack(best(x, 3), 1)[..., None]),
    (("ArgMax", "argmax_param { top_k: 2 out_max_val: true axis: 1 }", [(3, 8)]), lambda x: best(x, 2)[1]),
    (
        ("BatchedMatMul", "batched_matmul_param { adj_x2: true }", [(2, 3, 4), (2, 5, 4)]),
        lambda a, b: np.stack(
            [cv2.gemm(x, y, 1, None, 0, flags=cv2.GEMM_2_T) for x, y in zip(a, b, strict=True)]
        ),
    ),
]


@pytest.mark.parametrize(
    ("case", "function"), FUNCTIONS_OF_OPENCV, ids=[c[0] for c, _ in FUNCTIONS_OF_OPENCV]
)
def test_layer_against_a_function(case, function, tmp_path):
    net = one_layer(*case)
    harness.assert_close(net.ours(tmp_path), [function(*net.inputs.values())], harness.ORIGIN.limit)


@pytest.mark.parametrize("count", [0, 1, 999.5])
@pytest.mark.parametrize("before", ["", "Convolution", "InnerProduct"])
def test_batch_norm_and_scale(before, count, tmp_path):
    net = CaffeNet()
    x = net.input(net.normal(*IMAGE))
    if before == "Convolution":
        x = net.layer(before, x, conv("num_output: 6 kernel_size: 1"), net.normal(6, 6, 1, 1), net.normal(6))
    if before == "InnerProduct":
        x = net.layer(before, x, "inner_product_param { num_output: 6 }", net.normal(6, 378), net.normal(6))
    statistics = net.normal(6) * count, (np.abs(net.normal(6)) + 0.1) * count, np.float32([count])
    x = net.layer("BatchNorm", x, "batch_norm_param { eps: 0.01 }", *statistics)
    x = net.layer("Scale", x, "scale_param { bias_term: true }", net.normal(6), net.normal(6))
    net.layer("PReLU", x, "", net.normal(6))
    assert_same(net.ours(tmp_path), net.opencv())


def test_batch_norm_that_measures_its_batch(tmp_path):
    net = one_layer(
        "BatchNorm", "batch_norm_param { use_global_stats: false }", [(1, 6, 7, 9)], [(6,), (6,), (1,)]
    )
    assert_same(net.ours(tmp_path), net.opencv())


def test_upsample_with_a_mask(tmp_path):
    nets = CaffeNet(), CaffeNet()
    for net in nets:
        tops = net.layers(
            "Pooling", [net.input(net.normal(1, 3, 6, 8))], pool("pool: MAX kernel_size: 2 stride: 2"), tops=2
        )
    nets[0].layer("Upsample", tops, "upsample_param { scale: 2 }")
    window = " ".join(
        f"pool_{key}_{axis}: {n}" for key, n in {"k": 2, "stride": 2, "pad": 0}.items() for axis in "hw"
    )
    nets[1].layer("MaxUnpool", tops, f"unpool_param {{ {window} }}")
    assert_same(nets[0].ours(tmp_path), nets[1].opencv())


def one_hot_product(indices, table, bias):
    net = CaffeNet()
    settings = f"inner_product_param {{ num_output: {table.shape[1]} }}"
    net.layer("InnerProduct", net.input(np.eye(len(table))[indices]), settings, table.T, bias)
    return net.opencv()


@pytest.mark.parametrize("kind", ["Embed", "BatchReindex", "Filter"])
def test_rows_are_looked_up(kind, tmp_path):
    net = CaffeNet()
    table, bias = net.normal(5, 4), net.normal(4) * (kind == "Embed")
    indices = [0, 3, 4] if kind == "Filter" else [4, 0, 4, 2]
    if kind == "Embed":
        net.layer(kind, net.input(indices), "embed_param { num_output: 4 input_dim: 5 }", table, bias)
    else:
        net.layer(kind, [net.input(table), net.input([1, 0, 0, 2, 1] if kind == "Filter" else indices)])
    assert_same(net.ours(tmp_path, "--kernels=none"), one_hot_product(indices, table, bias))


def test_layers_that_make_constants(tmp_path):
    net, other = CaffeNet(), CaffeNet()
    x, learned = net.normal(3, 4), net.normal(3, 4)
    shape = "shape { dim: [3, 4] }"
    made = [
        net.layer("Parameter", [], f"parameter_param {{ {shape} }}", learned),
        net.layer("DummyData", [], f"dummy_data_param {{ {shape} data_filler {{ value: 2 }} }}"),
        net.layer("ContinuationIndicator", [], "continuation_indicator_param { time_step: 3 batch_size: 4 }"),
    ]
    net.layer("Eltwise", [net.input(x), *made])
    other.layer(
        "Eltwise", [other.input(a) for a in (x, learned, ones(3, 4) * 2, ones(3, 4) * [[0], [1], [1]])]
    )
    assert_same(net.ours(tmp_path), other.opencv())


def opencv_lstm(x, w, b, r, folder):
    """Caffe's gates are input, forget, output and cell. ONNX has output before forget."""
    w, b, r = (np.concatenate([np.split(a, 4)[i] for i in (0, 2, 1, 3)])[None] for a in (w, b, r))
    net = Network(opset=13)
    y = net.LSTM(net.input(x), w, r, np.concatenate([b, 0 * b], 1), hidden_size=r.shape[2])
    model = onnx.shape_inference.infer_shapes(onnx.load(net.save(folder, y)))
    runner = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
    runner.setInput(cv2.Mat(x, wrap_channels=False))
    return runner.forward().reshape(*x.shape[:2], -1)


@pytest.mark.parametrize("marks", ["constant", "restarting", "with a static input"])
def test_lstm(marks, tmp_path):
    net = CaffeNet()
    x, w, b, r = net.normal(6, 2, 5), net.normal(12, 5), net.normal(12), net.normal(12, 3)
    settings = "recurrent_param { num_output: 3 }"
    if marks == "restarting":
        net.layer(
            "LSTM", [net.input(x), net.input(ones(6, 2) * [[0], [1], [1], [1], [0], [1]])], settings, w, b, r
        )
        want = np.concatenate([opencv_lstm(part, w, b, r, tmp_path) for part in (x[:4], x[4:])])
    else:
        start = net.layer(
            "ContinuationIndicator", [], "continuation_indicator_param { time_step: 6 batch_size: 2 }"
        )
        if marks == "constant":
            net.layer("LSTM", [net.input(x), start], settings, w, b, r)
        else:
            x[:, :, 3:] = x[0, :, 3:]
            net.layer(
                "LSTM",
                [net.input(x[:, :, :3]), start, net.input(x[0, :, 3:])],
                settings,
                w[:, :3],
                b,
                w[:, 3:],
                r,
            )
        want = opencv_lstm(x, w, b, r, tmp_path)
    assert_same(net.ours(tmp_path), [want])


def test_rnn(tmp_path):
    net, other = CaffeNet(), CaffeNet()
    x, h = net.normal(2, 4, 5), net.normal(1, 4, 3)
    w, b, r, out, out_bias = (
        net.normal(3, 5),
        net.normal(3),
        net.normal(3, 3),
        net.normal(3, 3),
        net.normal(3),
    )
    bottoms = [net.input(x), net.input(ones(2, 4)), net.input(h)]
    net.layers(
        "RNN", bottoms, "recurrent_param { num_output: 3 expose_hidden: true }", [w, b, r, out, out_bias], 2
    )

    def dense(bottom, *blobs):
        return other.layer(
            "TanH", other.layer("InnerProduct", bottom, "inner_product_param { num_output: 3 }", *blobs)
        )

    states = [other.input(h[0])]
    for step in x:
        states.append(dense(other.layer("Concat", [other.input(step), states[-1]]), np.hstack([w, r]), b))
    dense(other.layer("Concat", states[1:], "concat_param { axis: 0 }"), out, out_bias)
    assert_same(net.ours(tmp_path), [other.opencv()[0].reshape(2, 4, 3), other.opencv(states[-1])[0]])
