"""Small ONNX networks for tests, built a node at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import harness
from harness import Array

SAMPLE = harness.ROOT / "samples" / "classifier.onnx"
SAMPLE_ARGS = [f"--model={SAMPLE}", "--framework=5", "--input_shape=image:1,3,32,32"]
SAMPLE_INPUT = np.load(harness.ROOT / "samples" / "image.npy")


class Network:
    """`net.Relu(x)` adds a node and gives its output's name. An array among the inputs becomes a constant."""

    def __init__(self, seed: int = 0, opset: int = 19) -> None:
        self.random = np.random.default_rng(seed)
        self.opset = opset
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inputs: dict[str, Array] = {}

    def normal(self, *shape: int, scale: float = 1) -> Array:
        return np.asarray(self.random.standard_normal(shape) * scale, np.float32)

    def filter(self, *shape: int, scale: float = 1) -> Array:
        """Weights that keep the size of what passes through them, times `scale`."""
        return self.normal(*shape, scale=scale / float(np.sqrt(np.prod(shape[1:]))))

    def input(self, values: Array, name: str | None = None) -> str:
        name = name or f"x{len(self.inputs)}"
        self.inputs[name] = values
        return name

    def constant(self, values: Any) -> str:
        array = np.asarray(values, np.float32 if isinstance(values, float) else None)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, op_type: str) -> Any:
        def add(*inputs: Any, **attrs: Any) -> str:
            names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
            name = f"{op_type}_{len(self.nodes)}"
            self.nodes.append(helper.make_node(op_type, names, [f"{name}_out"], name, **attrs))
            return f"{name}_out"

        return add

    def model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values.dtype), values.shape)
            for name, values in self.inputs.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "network", inputs, results, self.constants)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)])

    def save(self, folder: Path, *outputs: str) -> Path:
        path = folder / "model.onnx"
        onnx.save(self.model(outputs), path)
        return path

    def check(
        self, folder: Path, precision: harness.Precision, *outputs: str, flags: Sequence[str] = ()
    ) -> Path:
        """Converts and runs the network, and requires ONNX Runtime's numbers. Returns the converted file."""
        model = self.save(folder, *outputs)
        om = harness.convert(
            [f"--model={model}", "--framework=5", *precision.flags, *flags], folder / "model"
        )
        arrays = list(self.inputs.values())
        harness.assert_close(harness.run(om, arrays), harness.reference(model, arrays), precision.limit)
        return om
