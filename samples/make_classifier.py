#!/usr/bin/env python3
"""Writes classifier.onnx, a small image classifier with seeded random weights, and image.npy, an input.

It is untrained, but is built as real classifiers are, so that converting it takes the usual path.
retrained.onnx is the same network with other weights, for trying a refit.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

SIZE = 32
CLASSES = 10
OPSET = 17
IR_VERSION = 8


class Builder:
    """Collects nodes and weights. Each method returns the name of the value that it adds."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def node(self, op: str, name: str, inputs: list[str], **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def weight(self, name: str, values: NDArray[np.float64]) -> str:
        self.weights.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name

    def kernel(self, name: str, *dims: int) -> str:
        """Weights scaled so that a layer's output is about as large as its input."""
        return self.weight(name, self.random.normal(0, math.prod(dims[1:]) ** -0.5, dims))

    def conv(
        self, name: str, x: str, dims: tuple[int, int, int, int], stride: int = 1, group: int = 1
    ) -> str:
        """A convolution with a filter of `dims`, then BatchNorm."""
        inputs = [x, self.kernel(f"{name}.weight", *dims)]
        y = self.node("Conv", name, inputs, pads=[dims[-1] // 2] * 4, strides=[stride] * 2, group=group)
        ranges = {"scale": (0.8, 1.6), "bias": (-0.2, 0.2), "mean": (-0.2, 0.2), "variance": (0.5, 1.5)}
        statistics = [
            self.weight(f"{name}.{part}", self.random.uniform(low, high, dims[0]))
            for part, (low, high) in ranges.items()
        ]
        return self.node("BatchNormalization", f"{name}.norm", [y, *statistics])

    def relu(self, x: str) -> str:
        return self.node("Relu", f"{x}.relu", [x])


def classifier(random: np.random.Generator) -> onnx.ModelProto:
    net = Builder(random)
    stem = net.relu(net.conv("stem", "image", (16, 3, 3, 3), stride=2))

    x = net.relu(net.conv("expand", stem, (48, 16, 1, 1)))
    x = net.relu(net.conv("depthwise", x, (48, 1, 3, 3), group=48))
    x = net.conv("project", x, (16, 48, 1, 1))
    x = net.node("Add", "residual", [stem, x])

    x = net.node("MaxPool", "pool", [x], kernel_shape=[2, 2], strides=[2, 2])
    x = net.relu(net.conv("head", x, (40, 16, 3, 3)))
    x = net.node("GlobalAveragePool", "average", [x])
    x = net.node("Flatten", "features", [x])
    dense = [
        net.kernel("logits.weight", CLASSES, 40),
        net.weight("logits.bias", random.normal(0, 0.1, CLASSES)),
    ]
    x = net.node("Gemm", "logits", [x, *dense], transB=1)
    x = net.node("Softmax", "probabilities", [x], axis=1)

    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, SIZE, SIZE])
    probabilities = helper.make_tensor_value_info(x, TensorProto.FLOAT, ["batch", CLASSES])
    graph = helper.make_graph(net.nodes, "classifier", [image], [probabilities], net.weights)
    return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])


def main() -> None:
    folder = Path(__file__).parent
    random = np.random.default_rng(0)
    model = classifier(random)
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, folder / "classifier.onnx")
    np.save(folder / "image.npy", random.uniform(-1, 1, (1, 3, SIZE, SIZE)).astype(np.float32))
    onnx.save(classifier(random), folder / "retrained.onnx")


if __name__ == "__main__":
    main()
