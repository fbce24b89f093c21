"""Seeded random networks against ONNX Runtime. Odd sizes put every kernel across the edges of its blocks."""

import numpy as np
import pytest

import harness
from networks import Network

OLD_CHIP = harness.Precision("fp16-310P", ("--soc_version=Ascend310P3",), harness.FP16.limit)


def pick(net, *choices):
    return choices[net.random.integers(len(choices))]


def window(net, sizes):
    """A kernel, and attributes with which it fits."""
    kernel = [min(size, pick(net, 1, 2, 3)) for size in sizes]
    attrs = {"strides": [pick(net, 1, 1, 2, 3) for _ in sizes]}
    attrs["pads"] = [min(size - 1, pick(net, 0, 1, 2)) for size in kernel * 2]
    return kernel, attrs


def convolution(net, x, shape):
    channels = shape[1]
    groups = pick(net, 1, *(count for count in range(1, channels + 1) if channels % count == 0))
    outputs = pick(net, 1, 1, 2, 3) if groups > 4 else pick(net, 1, 5, 16, 17, 40)
    kernel, attrs = window(net, shape[2:])
    bias = [net.normal(groups * outputs)] * pick(net, 0, 1)
    if pick(net, False, False, True):
        attrs["output_padding"] = [pick(net, 0, stride - 1) for stride in attrs["strides"]]
        attrs["pads"] = [
            min(pad, (size - 1) // 2) for pad, size in zip(attrs["pads"], kernel * 2, strict=True)
        ]
        return net.ConvTranspose(x, net.filter(channels, outputs, *kernel), *bias, group=groups, **attrs)
    attrs["dilations"] = [pick(net, 1, 2) if size >= 5 else 1 for size in shape[2:]]
    return net.Conv(
        x, net.filter(groups * outputs, channels // groups, *kernel), *bias, group=groups, **attrs
    )


def pooling(net, x, shape):
    kernel, attrs = window(net, shape[2:])
    attrs |= {"kernel_shape": kernel, "ceil_mode": pick(net, 0, 1)}
    if pick(net, False, True):
        return net.MaxPool(x, **attrs)
    return net.AveragePool(x, count_include_pad=pick(net, 0, 1), **attrs)


def batch_norm(net, x, shape):
    scale, offset, mean, variance = net.normal(4, shape[1])
    return net.BatchNormalization(x, scale, offset, mean, variance**2 + 0.5)


def arithmetic(net, x, shape):
    kept = [pick(net, 1, size) for size in shape][pick(net, 0, 1, len(shape)) :]
    return getattr(net, pick(net, "Add", "Mul", "Sub", "PRelu", "Max"))(x, net.normal(*kept))


def gate(net, x, shape):
    axes = pick(net, [1], list(range(2, len(shape))), [-1])
    return net.Mul(x, net.Sigmoid(net.ReduceMean(x, axes)))


def activation(net, x, shape):
    return getattr(net, pick(net, "LeakyRelu", "Tanh", "HardSwish", "Elu", "Softplus"))(x)


def join(net, x, shape):
    return net.Concat(x, net.Tanh(x), axis=pick(net, 0, 1, 1, -1))


def cut(net, x, shape):
    axis = pick(net, *range(len(shape)))
    start = min(pick(net, 0, 1, 8, 16), shape[axis] - 1)
    step = pick(net, 1, 1, 2, -1)
    return net.Slice(x, [start], [step * 1000], [axis], [step])


def pad(net, x, shape):
    pads = [0, 0, *(min(size - 1, pick(net, 0, 1, 2)) for size in shape[2:])]
    return net.Pad(x, pads * 2, pick(net, 0.0, 0.5), mode=pick(net, "constant", "edge", "reflect"))


def resize(net, x, shape):
    scales = np.float32([1, 1, *(pick(net, 1.5, 2, 0.7 if size > 3 else 1) for size in shape[2:])])
    mode = pick(net, "nearest", "linear") if len(shape) > 3 else "nearest"
    transform = pick(net, "half_pixel", "asymmetric", "align_corners")
    return net.Resize(
        x, "", scales, mode=mode, coordinate_transformation_mode=transform, nearest_mode="floor"
    )


def product(net, x, shape):
    return net.MatMul(x, net.filter(pick(net, 3, 16, 17), shape[-1]).T)


def transpose(net, x, shape):
    return net.Transpose(x, perm=net.random.permutation(len(shape)).tolist())


LAYERS = [convolution] * 4 + [pooling, batch_norm, arithmetic, arithmetic, gate, activation, join, cut, pad]
LAYERS += [resize, product, transpose]


@pytest.mark.parametrize("seed", range(60))
def test_random_network(tmp_path, seed):
    net = Network(seed, opset=22)
    shape = (
        pick(net, 1, 2),
        pick(net, 1, 3, 16, 18, 48),
        *pick(net, (9, 7), (9, 7), (20, 13), (30,), (4, 5, 6)),
    )
    values = [net.input(net.normal(*shape))]
    while len(values) < 7 and np.prod(shape) < 100_000:
        values.append(pick(net, *LAYERS)(net, values[-1], shape))
        shape = harness.reference(net.save(tmp_path, values[-1]), list(net.inputs.values()))[0].shape
    outputs = {values[-1], pick(net, *values)}
    for precision in (*harness.PRECISIONS, OLD_CHIP):
        net.check(tmp_path, precision, *sorted(outputs))
