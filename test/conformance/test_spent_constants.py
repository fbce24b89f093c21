"""Constants are dropped while a model is imported. Every way to read one later must still find it."""

import numpy as np
import pytest
from onnx import ValueInfoProto, helper

import harness
from networks import Network


def branch(op_type, inputs):
    node = helper.make_node(op_type, inputs, [f"{op_type}_result"])
    return helper.make_graph([node], op_type, [], [ValueInfoProto(name=node.output[0])])


@pytest.mark.parametrize("seed", range(12))
def test_constants_with_several_names_and_late_readers(tmp_path, seed):
    net = Network(seed)
    x = net.input(net.normal(2, 3))
    constants = [net.constant(net.normal(2, 3)) for _ in range(2)]

    def pick():
        return str(net.random.choice(constants))

    def choose(condition):
        return net.If(
            condition, then_branch=branch("Add", [pick(), pick()]), else_branch=branch("Neg", [pick()])
        )

    steps = [
        lambda: net.Identity(pick()),
        lambda: net.Reshape(pick(), np.array([2, 3])),
        lambda: net.Sub(pick(), pick()),
        lambda: net.Max(*[pick()] * 2),
        lambda: choose(np.array(seed % 2 == 0)),
    ]
    for count in range(30):
        constants.append(steps[net.random.integers(len(steps))]())
        if count % 10 == 9:
            x = net.Add(x, choose(net.Greater(net.ReduceSum(x, keepdims=0), 0.0)))
        if count == 20 and seed % 3 == 0:
            constants.append(net.SequenceAt(net.SequenceConstruct(pick(), pick()), np.array(1)))
    net.check(tmp_path, harness.ORIGIN, net.Mul(x, pick()), constants[5], constants[-1])
