"""Networks that plain float16 breaks are right at the default precision, and ordinary ones stay narrow."""

import numpy as np
import onnx
import pytest

import harness
from harness import FP16
from networks import Network
from om_file import OmFile

WIRE_FLOAT16 = 2


def layer_norm_of_large_values(net):
    """Over the first axis, as the next but one, so that it is not fused."""
    x = net.input(net.normal(512, 4, scale=200))
    centred = net.Sub(x, net.ReduceMean(x, [0]))
    return net.Div(centred, net.Sqrt(net.Add(net.ReduceMean(net.Pow(centred, 2.0), [0]), 1e-5)))


def unit_length_of_small_values(net):
    x = net.input(net.normal(4, 64, scale=1e-5))
    return net.Div(x, net.Clip(net.ReduceL2(x, [-1]), 1e-12))


def inverse_root_of_zero(net):
    x = net.Relu(net.input(np.float32([[-1, 1], [-2, 2]])))
    return net.Mul(x, net.Reciprocal(net.Sqrt(net.Add(net.ReduceMean(net.Mul(x, x), [0]), 1e-12))))


def long_sum(net):
    return net.Div(net.ReduceSum(net.Sigmoid(net.input(net.normal(2, 200_000))), [-1]), 1000.0)


def mask(net):
    hidden = net.Sub(1.0, net.Cast(net.input(np.int64([[1, 1, 0, 0]])), to=onnx.TensorProto.FLOAT))
    return net.Softmax(net.Add(net.input(net.normal(3, 4)), net.Mul(hidden, float(np.finfo(np.float32).min))))


def two_masks_on_a_whole_row(net):
    hidden = net.Mul(
        net.Cast(net.input(np.int64([[0, 0, 1, 1], [1, 1, 1, 1]])), to=onnx.TensorProto.FLOAT), -1e9
    )
    return net.Softmax(net.Add(net.Add(net.input(net.normal(2, 4)), hidden), hidden))


def spelt_out_softmax(net):
    powers = net.Exp(net.input(net.normal(4, 10, scale=10)))
    return net.Div(powers, net.ReduceSum(powers, [-1]))


def logarithm_of_probabilities(net):
    return net.Log(net.Softmax(net.input(net.normal(4, 10, scale=8))))


def rms_norm(net, x):
    return net.Div(x, net.Sqrt(net.Add(net.ReduceMean(net.Pow(x, 2.0), [-1]), 1e-6)))


def running_sum_that_only_norms_read(net):
    """As in T5: layers with a large gain, and a few channels that outgrow the rest."""
    x = net.Gather(net.normal(50, 64), net.input(np.arange(8)))
    widen = net.normal(64, 256, scale=0.3)
    narrow = np.float32(net.random.standard_t(2, (256, 64)))
    widen[:, 100], narrow[100, 7] = 400 * widen[:, 100], 300
    x = net.Add(x, net.MatMul(net.Relu(net.MatMul(rms_norm(net, x), widen)), narrow))
    return net.MatMul(rms_norm(net, x), net.filter(64, 64))


def flow_that_undoes_its_couplings(net):
    kept, small = net.normal(4, 32), net.normal(4, 32, scale=0.01)
    inner, outer = net.filter(32, 32), net.filter(32, 32, scale=5)
    x = net.input(np.concatenate([kept, small + np.tanh(kept @ inner) @ outer], axis=1))
    kept, shifted = net.Slice(x, [0], [32], [1]), net.Slice(x, [32], [64], [1])
    y = net.Sub(shifted, net.MatMul(net.Tanh(net.MatMul(kept, inner)), outer))
    return net.MatMul(y, net.filter(32, 32))


def large_whole_numbers(net):
    ids = net.Cast(net.input(np.int32([2049, 4097, 70001])), to=onnx.TensorProto.FLOAT)
    return net.Cast(net.Add(ids, 2.0), to=onnx.TensorProto.INT32)


def positions_as_angles(net):
    return net.Sin(net.Mul(net.input(np.float32([1001, 2003, 3001, 4001])), 1.3))


def two_filters(net, first, second, size=1):
    x = net.Conv(net.input(net.normal(1, 32, 6, 6, scale=size)), net.filter(32, 32, 3, 3, scale=first))
    return net.Conv(net.Relu(x), net.filter(32, 32, 3, 3, scale=second))


def huge_then_tiny_filter(net):
    return two_filters(net, 1e7, 1e-7)


def tiny_then_huge_filter(net):
    return two_filters(net, 1e-8, 1e8)


def tiny_filter_for_huge_input(net):
    return two_filters(net, 1, 1e-6, size=1e6)


def one_huge_weight(net):
    weights = net.filter(64, 64)
    weights[30, 30] = 1e6
    return net.MatMul(net.input(net.normal(2, 64)), weights)


def growth_through_layers(net):
    x = net.input(net.normal(1, 32, 12, 12))
    for _ in range(5):
        x = net.Relu(net.Conv(x, net.normal(32, 32, 3, 3)))
    return x


def batch_norm_of_huge_values(net):
    x = net.Relu(net.input(net.normal(1, 4, 6, 6, scale=1e5)))
    ones = np.ones(4, np.float32)
    return net.BatchNormalization(x, ones, 0 * ones, 4e4 * ones, 1e10 * ones)


def batch_norm_of_tiny_values(net):
    x = net.Relu(net.input(net.normal(1, 4, 6, 6, scale=1e-7)))
    ones = np.ones(4, np.float32)
    return net.BatchNormalization(x, ones, 0 * ones, 4e-8 * ones, 1e-14 * ones, epsilon=1e-20)


def scaled_up_and_back(net):
    return net.Mul(net.Relu(net.Mul(net.input(net.normal(40)), 50000.0)), 0.001)


def gram_matrix_of_pixels(net):
    x = net.input(np.abs(net.normal(8, 4096, scale=20)))
    return net.Div(net.MatMul(x, net.Transpose(x)), 4096.0)


def area_of_boxes(net):
    corners = net.input(np.abs(net.normal(50, 4, scale=400)))
    sides = net.Sub(net.Slice(corners, [2], [4], [1]), net.Slice(corners, [0], [2], [1]))
    return net.Mul(net.Slice(sides, [0], [1], [1]), net.Slice(sides, [1], [2], [1]))


def standardised_table(net):
    mean, spread = np.float32([2015, 37.7, 60000, 1]), np.float32([3, 0.05, 9000, 1])
    x = net.input(mean + spread * net.normal(16, 4))
    return net.MatMul(net.Div(net.Sub(x, mean), spread), net.filter(4, 4))


def local_variance_of_pixels(net):
    x = net.input(200 + net.normal(1, 1, 16, 16, scale=3))
    box = np.full((1, 1, 7, 7), 1 / 49, np.float32)
    mean = net.Conv(x, box)
    return net.Sub(net.Conv(net.Mul(x, x), box), net.Mul(mean, mean))


def untrained_residual_network(net):
    x = net.Relu(net.input(net.normal(1, 32, 6, 6)))
    for _ in range(33):
        inner = net.Relu(net.Conv(x, net.filter(32, 32, 1, 1, scale=1.41)))
        x = net.Relu(net.Add(x, net.Conv(inner, net.filter(32, 32, 1, 1, scale=1.41))))
    return x


def fading_then_normalised(net):
    x = net.input(net.normal(1, 32, 6, 6))
    for _ in range(22):
        x = net.Relu(net.Conv(x, net.filter(32, 32, 1, 1, scale=0.577)))
    return net.LpNormalization(net.Flatten(x))


def best_of_saturated_scores(net):
    return net.ArgMax(net.Sigmoid(net.input(7 + net.normal(100, 10, scale=2))), axis=1)


def odds(net):
    chance = net.Sigmoid(net.input(net.normal(100, scale=4)))
    return net.Div(chance, net.Sub(1.0, chance))


def softmax_of_large_inputs(net):
    return net.Softmax(net.input(10000 + net.normal(4, 10)))


@pytest.mark.parametrize(
    "build",
    [
        area_of_boxes,
        standardised_table,
        local_variance_of_pixels,
        untrained_residual_network,
        fading_then_normalised,
        best_of_saturated_scores,
        odds,
        softmax_of_large_inputs,
        layer_norm_of_large_values,
        unit_length_of_small_values,
        inverse_root_of_zero,
        long_sum,
        two_masks_on_a_whole_row,
        spelt_out_softmax,
        logarithm_of_probabilities,
        running_sum_that_only_norms_read,
        flow_that_undoes_its_couplings,
        large_whole_numbers,
        positions_as_angles,
        huge_then_tiny_filter,
        tiny_then_huge_filter,
        tiny_filter_for_huge_input,
        one_huge_weight,
        growth_through_layers,
        batch_norm_of_huge_values,
        batch_norm_of_tiny_values,
        scaled_up_and_back,
        gram_matrix_of_pixels,
    ],
)
def test_protection_is_needed_and_enough(tmp_path, build):
    net = Network()
    output = build(net)
    net.check(tmp_path, FP16, output)
    with pytest.raises(AssertionError, match="relative error"):
        net.check(tmp_path, FP16, output, flags=["--auto_keep_dtype=0"])


def test_a_mask_of_the_lowest_float(tmp_path):
    net = Network()
    net.check(tmp_path, FP16, mask(net))


def test_the_summary_says_which_nodes_and_why(tmp_path):
    net = Network()
    model = net.save(tmp_path, spelt_out_softmax(net))
    done = harness.succeed(
        harness.OMFORGE, f"--model={model}", "--framework=5", *FP16.flags, "--output=m", cwd=tmp_path
    )
    assert "3 node(s)" in done.stdout
    assert 'from "Exp_0": its values can exceed 65504' in done.stdout


@pytest.mark.parametrize("case", ["mnist", "ultraface", "yunet", "ppocr-cls", "superres", "vittrack"])
def test_real_convolutions_stay_in_float16(data, tmp_path, case):
    folder = data / "models" / f"onnx-{case}"
    om = OmFile(harness.convert([*harness.case_args(folder), *FP16.flags], tmp_path / "m", cwd=folder))
    convolutions = [om.members(op)[0] for op in om.ops("Conv2D")]  # a group may end in a cast
    assert {op.output_desc[0].dtype for op in convolutions} == {WIRE_FLOAT16}


@pytest.mark.parametrize("flags", [["--jobs=1"], [], ["--external_weight=1"]])
def test_a_nan_does_not_hide_a_huge_weight(tmp_path, flags):
    """The file is written in windows, and later ones have neither."""
    net = Network()
    weights = net.filter(1024, 1024)
    weights[300, 5], weights[300, 6] = 1e6, np.nan
    net.check(tmp_path, FP16, net.MatMul(net.input(net.normal(1, 1024)), weights), flags=flags)
