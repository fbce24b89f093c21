"""Every operator of every reader with no settings, and with inputs that were not made for it."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

import harness
from air_graph import AirGraph
from caffe_net import CaffeNet
from harness import Array
from networks import Network

IMAGE, NUMBER, PAIR = np.ones((1, 2, 4, 4), np.float32), np.array(1, np.int64), np.array([1, 2], np.int64)
Parts = list[bytes | str]


def onnx(operator: str, inputs: Sequence[Array]) -> Parts:
    net = Network(opset=23)
    names = [net.input(x) if x.dtype.kind == "f" else x for x in inputs]
    contributed = f'{{"{operator}"' in (harness.ROOT / "lib/import/onnx/microsoft.cpp").read_text()
    output = getattr(net, operator)(*names, domain="com.microsoft" if contributed else "")
    return ["", net.model([output]).SerializeToString()]


def caffe(operator: str, inputs: Sequence[Array]) -> Parts:
    net = CaffeNet()
    net.layers(operator, [net.input(x) for x in inputs])
    return ["", net.head + net.text, bytes(net.weights)]


def air(operator: str, inputs: Sequence[Array]) -> Parts:
    graph = AirGraph()
    graph.finish(graph.op(operator, *(graph.input(x) if x.dtype.kind == "f" else x for x in inputs)))
    return ["", graph.model.SerializeToString()]


def tensorflow(operator: str, inputs: Sequence[Array]) -> Parts:
    def source(name: str, x: Array) -> str:
        dims = "".join(f"dim {{ size: {size} }}" for size in x.shape)
        if x.dtype.kind == "f":
            attrs = (
                'key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape {' + dims + "}}"
            )
            return f'node {{ name: "{name}" op: "Placeholder" attr {{ {attrs} }} }}'
        tensor = f"dtype: DT_INT64 tensor_shape {{ {dims} }} int64_val: {x.ravel().tolist()}"
        return (
            f'node {{ name: "{name}" op: "Const" attr {{ key: "value" value {{ tensor {{ {tensor} }} }} }} }}'
        )

    names = " ".join(f'input: "x{slot}"' for slot in range(len(inputs)))
    nodes = [source(f"x{slot}", x) for slot, x in enumerate(inputs)]
    return ["", "\n".join([*nodes, f'node {{ name: "y" op: "{operator}" {names} }}'])]


def misfits(lists: Sequence[Sequence[Array]]) -> Iterator[tuple[str, Parts]]:
    """The operators' names are those that start the rows of a reader's tables."""
    readers: list[Callable[[str, Sequence[Array]], Parts]] = [onnx, caffe, air, tensorflow]
    for make in readers:
        sources = "".join(
            path.read_text() for path in (harness.ROOT / "lib/import" / make.__name__).iterdir()
        )
        for operator, inputs in itertools.product(
            sorted(set(re.findall(r'\{"([A-Z]\w+)",', sources))), lists
        ):
            yield make.__name__, make(operator, inputs)


def many_lists() -> list[list[Array]]:
    firsts = [IMAGE, IMAGE[0, 0, 0, 0], IMAGE[0, 0, :0], PAIR]
    return [[], *([x] for x in firsts)] + [
        [first, *[other] * count]
        for first in firsts
        for other in (first, NUMBER, PAIR)
        for count in (1, 2, 4)
    ]
