"""Whole TensorFlow networks: their numbers, and that their channels are moved only at the edges."""

import dataclasses

import numpy as np
import pytest

import harness
from om_file import OmFile
from tensorflow_graphs import Graph, floats, tf


def convolved(x, channels=8, size=3, stride=1):
    kernel = floats(*[size] * (len(x.shape) - 2), x.shape[-1], channels)
    return tf.nn.convolution(x, kernel / kernel[..., 0].size ** 0.5, stride, "SAME") + floats(channels) / 4


def normalised(x):
    mean, variance = tf.nn.moments(x, list(range(1, len(x.shape) - 1)), keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + 0.5)


def around(x, before, after):
    return [[0, 0], *[[before, after]] * (len(x.shape) - 2), [0, 0]]


# Each takes a sequence, an image or a volume.
BETWEEN_LAYERS = {
    "convolution": convolved,
    "residual": lambda x: x + convolved(x, x.shape[-1]),
    "activation": lambda x: x * tf.nn.relu6(x + 3) / 6,
    "per channel": lambda x: x * floats(x.shape[-1]) - floats(x.shape[-1], seed=1),
    "per place": lambda x: x + floats(*x.shape[1:-1], 1),
    "per element": lambda x: x + floats(*x.shape[1:]),
    "select": lambda x: tf.where(x > 0, x, x * floats(x.shape[-1])),
    "join channels": lambda x: tf.concat([x, convolved(x, 3, 1)], -1),
    "join rows": lambda x: tf.concat([x, x[:, :2]], 1),
    "split": lambda x: tf.multiply(*tf.split(convolved(x), 2, -1)),
    "slice": lambda x: tf.concat([x, x], -1)[..., ::-1, 1:],
    "pad": lambda x: tf.pad(x, around(x, 1, 0)),
    "mirror": lambda x: tf.pad(x, around(x, 0, 1), "REFLECT"),
    "tile": lambda x: tf.tile(x, [1] * (len(x.shape) - 1) + [2]),
    "softmax": lambda x: tf.nn.softmax(x) * 4,
    "channel maximum": lambda x: x - tf.reduce_max(x, -1, keepdims=True),
    "instance norm": normalised,
    "pooling": lambda x: tf.nn.max_pool(x, 2, 1, "SAME"),
}


def transposes(om):
    return len(OmFile(om).nodes("TransposeD"))


@pytest.mark.parametrize("seed", range(24))
def test_random_layers_have_no_transposes_between_them(tmp_path, seed):
    rng = np.random.default_rng(seed)
    steps = [
        list(BETWEEN_LAYERS.values())[i]
        for i in (seed % len(BETWEEN_LAYERS), *rng.integers(len(BETWEEN_LAYERS), size=5))
    ]

    def build(x):
        x = convolved(x)
        for step in steps:
            x = step(x)
        return convolved(x)

    shape = [(2, 7, 6, 3), (2, 9, 4), (1, 4, 5, 3, 2)][rng.integers(3)]
    assert transposes(Graph.of(build, floats(*shape)).check(tmp_path)) <= 2


@pytest.mark.parametrize("name", BETWEEN_LAYERS)
def test_a_last_layer_that_is_no_convolution(tmp_path, name):
    Graph.of(lambda x: BETWEEN_LAYERS[name](convolved(x)), floats(2, 7, 6, 3)).check(tmp_path)


def test_padding_bias_and_batch_norm_fold_into_the_convolution(tmp_path):
    def build(x):
        y = tf.nn.bias_add(
            tf.nn.conv2d(tf.pad(x, around(x, 3, 3)), floats(7, 7, 3, 8), 2, "VALID"), floats(8)
        )
        statistics = floats(8, seed=1), floats(8, low=0.5), floats(8, seed=2), floats(8, seed=3)
        return tf.reduce_mean(tf.nn.batch_normalization(y, *statistics, 1e-3), [1, 2])

    om = Graph.of(build, floats(1, 16, 16, 3)).check(tmp_path)
    assert transposes(om) <= 1
    assert not any(OmFile(om).nodes(kind) for kind in ("PadV3", "Add", "Mul"))


def test_an_atrous_convolution_is_one_dilated_convolution(tmp_path):
    graph = Graph.of(lambda x: tf.nn.atrous_conv2d(x, floats(3, 3, 4, 8), 2, "SAME"), floats(1, 9, 7, 4))
    assert "SpaceToBatchND" in graph.operators()
    file = OmFile(graph.check(tmp_path))
    assert [file.attrs(op)["dilations"] for op in file.nodes("Conv2D")] == [[1, 1, 2, 2]]


def test_an_atrous_convolution_of_the_older_operators_is_dilated_too(tmp_path):
    def build(x):
        blocks = tf.raw_ops.SpaceToBatch(input=x, paddings=[[2, 3], [2, 3]], block_size=2)
        y = tf.nn.conv2d(blocks, floats(3, 3, 4, 8), 1, "VALID")
        return tf.raw_ops.BatchToSpace(input=y, crops=[[0, 1], [0, 1]], block_size=2)

    file = OmFile(Graph.of(build, floats(1, 9, 7, 4)).check(tmp_path))
    assert [file.attrs(op)["dilations"] for op in file.nodes("Conv2D")] == [[1, 1, 2, 2]]


@pytest.mark.parametrize("version", [1, 2])
def test_a_long_recurrence_stays_a_loop_with_its_weights_inside(tmp_path, version):
    def build(x):
        weights = tf.constant(floats(8, 8) / 4)
        return tf.scan(lambda state, step: tf.tanh(state @ weights + step), x, tf.zeros_like(x[0]))

    om = Graph.of(build, floats(300, 2, 8), version=version).check(tmp_path, precisions=[harness.ORIGIN])
    assert len(OmFile(om).ops("While")) == 1
    assert om.stat().st_size < 1 << 20


SHORTENED = {
    "sliced": lambda x: x[:, 1:],
    "pooled": lambda x: tf.nn.max_pool1d(x, 2, 2, "VALID"),
    "pooled and sliced": lambda x: tf.nn.max_pool1d(x, 3, 2, "SAME")[:, 1:],
    "doubled": lambda x: tf.concat([x, x[:, 2:]], 1),
    "flattened": lambda x: tf.reshape(x[:, 1:], [1, -1, 4]),
}


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", SHORTENED)
def test_a_recurrence_whose_length_derives_from_a_range(tmp_path, name, version):
    def build(x):
        steps = tf.transpose(SHORTENED[name](x), [1, 0, 2])
        return tf.scan(lambda state, step: tf.tanh(state @ floats(4, 4) / 4 + step), steps, steps[0])

    graph = Graph.of(build, floats(1, 5, 4), version=version, open_axes=2)
    om = graph.convert(tmp_path, "--kernels=none", *harness.ORIGIN.flags, shapes="x0:1~2,5~14,4")
    for x in (floats(1, 5, 4), floats(2, 14, 4)):
        harness.assert_close(harness.run(om, [x]), graph.expected(x), harness.ORIGIN.limit)


@pytest.mark.parametrize("version", [1, 2])
def test_suppression_that_is_padded_for_each_image_has_device_code(tmp_path, version):
    def best(rows):
        boxes = tf.concat([rows[:, :2], rows[:, :2] + 2 + rows[:, 2:] / 2], 1)
        kept = tf.gather(boxes, tf.image.non_max_suppression(boxes, rows[:, 0], 12, 0.2))
        return tf.pad(kept, [[0, 12 - tf.shape(kept)[0]], [0, 0]])

    graph = Graph.of(lambda x: tf.map_fn(best, x), floats(2, 16, 4), version=version)
    assert not graph.expected()[0][:, -1].any()
    graph.check(tmp_path)


def test_a_detector_whose_results_are_sized_by_the_data(precision, data, tmp_path):
    on_host = dataclasses.replace(precision, flags=(*precision.flags, "--kernels=none"))
    harness.check_case(data / "models" / "tf-mtcnn", on_host, tmp_path)
