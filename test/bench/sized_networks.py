"""Networks of any depth and width, in each format. Sigmoids keep errors from growing with depth."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from caffe_net import CaffeNet, field
from harness import Array
from networks import Network
from om_file import message_classes

SIDE = 4  # of the input "x", an image of three channels


@dataclass(frozen=True)
class Size:
    blocks: int  # of ten nodes
    channels: int
    gears: tuple[int, ...] = ()  # batch sizes


def onnx_network(size: Size, seed: int) -> onnx.ModelProto:
    """Each block has a convolution, and a product over its pixels."""
    net, width = Network(seed, opset=17), size.channels
    x = net.Conv(net.input(net.normal(1, 3, SIDE, SIDE), "x"), net.filter(width, 3, 1, 1))
    for _ in range(size.blocks):
        norm = [1 + net.normal(width, scale=0.1) for _ in range(4)]
        y = net.Relu(net.BatchNormalization(net.Conv(x, net.filter(width, width, 3, 3), pads=[1] * 4), *norm))
        y = net.Transpose(net.Reshape(y, [0, width, -1]), perm=[0, 2, 1])
        y = net.Transpose(net.MatMul(y, net.filter(width, width)), perm=[0, 2, 1])
        x = net.Sigmoid(net.Add(x, net.Reshape(y, [0, width, SIDE, SIDE])))
    model = net.model([x])
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    return model


def filters(size: Size) -> list[Array]:
    """Two for each block, with as many weights as ONNX's."""
    net = Network()
    return [net.filter(size.channels, size.channels if n else 3, 5, 1) for n in range(2 * size.blocks)]


def caffe_network(size: Size) -> CaffeNet:
    net = CaffeNet()
    x = net.input(np.zeros((1, 3, SIDE, SIDE)), "x")
    window = f"num_output: {size.channels} kernel_h: 5 kernel_w: 1 pad_h: 2 pad_w: 0 bias_term: false"
    for weights in filters(size):
        x = net.layer("Convolution", x, f"convolution_param {{ {window} }}", weights)
        y = net.layer("ReLU", net.layer("Scale", x, "", net.normal(size.channels)))
        x = net.layer("Sigmoid", net.layer("Eltwise", [x, y]))
    return net


def tensorflow_network(size: Size) -> bytes:
    """Written without TensorFlow, which would take longer than the whole benchmark."""
    graph = message_classes()["omforge.tensorflow.Graph"]()
    floats = {"type": "DT_FLOAT"}

    def add(op: str, *inputs: str, **attrs: Any) -> str:
        name = f"{op}_{len(graph.node)}" if graph.node else "x"
        entries = [{"key": key, "value": value} for key, value in attrs.items()]
        graph.node.add(name=name, op=op, input=inputs, attr=entries)
        return name

    def constant(array: Array) -> str:
        shape = {"dim": [{"size": dim} for dim in array.shape]}
        name = add("Const", dtype=floats, value={"tensor": {"dtype": "DT_FLOAT", "tensor_shape": shape}})
        graph.node[-1].attr[-1].value.tensor.MergeFromString(field(4, array.tobytes()))
        return name

    x = add("Placeholder", dtype=floats, shape={"shape": {"unknown_rank": True}})
    window = {"strides": {"list": {"i": [1] * 4}}, "padding": {"s": b"SAME"}}
    for weights in filters(size):
        x = add("Conv2D", x, constant(weights.transpose(2, 3, 1, 0)), **window)
        y = add("Relu", add("BiasAdd", x, constant(weights[:, 0, 0, 0])))
        x = add("Sigmoid", add("AddV2", x, y))
    return bytes(graph.SerializeToString())
