"""Networks that plain float16 breaks are right at the default precision, and ordinary ones stay narrow."""

import dataclasses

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


def fourier_features(net):
    centred = net.Sub(net.Mul(net.input(np.float32(net.random.random((50, 2)))), 2.0), 1.0)
    return net.MatMul(net.Sin(net.MatMul(centred, net.normal(2, 16, scale=300))), net.filter(16, 8))


def fourier_features_of_moved_points(net):
    moved = net.MatMul(net.Mul(net.input(net.normal(50, 3)), 0.7), net.normal(3, 3))
    return net.MatMul(net.Sin(net.MatMul(net.Abs(moved), net.normal(3, 16, scale=200))), net.filter(16, 8))


def turned_points(net):
    return net.MatMul(
        net.input(500 + net.normal(40, 3)), np.float32([[0.6, 0.8, 0], [-0.8, 0.6, 0], [0, 0, 1]])
    )


def points_in_another_frame(net):
    return net.MatMul(net.Relu(net.Add(turned_points(net), np.float32([100, -700, -500]))), net.filter(3, 8))


def points_around_their_centre(net):
    points = turned_points(net)
    return net.MatMul(net.Sub(points, net.ReduceMean(points, [0])), net.filter(3, 8))


def mix(net, x, channels=8):
    """A trained layer for pictures of as many channels."""
    return net.Conv(x, net.filter(channels, channels, 1, 1))


def warp_by_a_scaled_matrix(net):
    line = np.linspace(-1, 1, 200, dtype=np.float32)
    theta = net.Mul(net.input(np.float32([[[0.9, -0.1], [0.1, 0.9], [0.03, 0.01]]])), 1.01)
    grid = net.Unsqueeze(net.MatMul(np.stack([line, line, 1 + 0 * line], 1)[None], net.Tanh(theta)), [1])
    return mix(net, net.GridSample(mix(net, net.input(net.normal(1, 8, 8, 2000))), grid))


def squared_lengths(net, x):
    return net.ReduceSum(net.Mul(x, x), [1])


def neighbours(net, distances):
    return net.MatMul(net.Exp(net.Neg(distances)), net.filter(30, 30))


def distances_of_raw_points(net):
    x = net.input(20 + net.normal(30, 3, scale=0.5))
    lengths = squared_lengths(net, x)
    twice = net.MatMul(net.Mul(x, 2.0), net.Transpose(x))
    return neighbours(net, net.Sub(net.Add(lengths, net.Transpose(lengths)), twice))


def distances_as_one_product(net):
    x = net.input(20 + net.normal(30, 3, scale=0.5))
    lengths, ones = squared_lengths(net, x), np.ones((30, 1), np.float32)
    left, right = net.Concat(net.Mul(x, -2.0), lengths, ones, axis=1), net.Concat(x, ones, lengths, axis=1)
    return neighbours(net, net.MatMul(left, net.Transpose(right)))


def distances_to_fixed_centres(net):
    x, centres = net.input(20 + net.normal(5, 16, scale=0.2)), 20 + net.normal(16, 30, scale=0.2)
    partial = net.Add(net.MatMul(x, -2 * centres), squared_lengths(net, x))
    return neighbours(net, net.Add(partial, (centres**2).sum(0)))


def distances_of_features(net):
    x = net.Add(net.MatMul(net.input(net.normal(30, 8, scale=0.2)), net.filter(8, 8)), 8 + net.normal(8))
    lengths = squared_lengths(net, x)
    partial = net.Add(net.Mul(net.MatMul(x, net.Transpose(x)), -2.0), lengths)
    return neighbours(net, net.Add(partial, net.Transpose(lengths)))


def features_far_from_zero(net):
    x = net.Tanh(mix(net, net.input(net.normal(1, 8, 12, 12, scale=0.2))))
    return net.Conv(x, net.filter(8, 8, 1, 1), 10 + net.normal(8))


def spread(net, mean_of_squares, mean):
    return net.Sqrt(net.Clip(net.Sub(mean_of_squares, net.Pow(mean, 2.0)), 1e-4))


def statistics_pooling(net):
    x = features_far_from_zero(net)
    return mix(net, spread(net, net.ReduceMean(net.Mul(x, x), [2, 3]), net.ReduceMean(x, [2, 3])))


def variance_as_a_sum(net):
    x = features_far_from_zero(net)
    mean = net.GlobalAveragePool(x)
    return mix(net, net.Add(net.GlobalAveragePool(net.Mul(x, x)), net.Neg(net.Mul(mean, mean))))


def covariance_matrix(net):
    x = net.Reshape(features_far_from_zero(net), [8, 144])
    mean = net.ReduceMean(x, [1])
    products = net.Div(net.MatMul(x, net.Transpose(x)), 144.0)
    return net.MatMul(net.Sub(products, net.MatMul(mean, net.Transpose(mean))), net.filter(8, 8))


def attentive_statistics_pooling(net):
    x = features_far_from_zero(net)
    shares = net.Softmax(mix(net, x))
    weighted = net.Mul(x, shares)
    return mix(net, spread(net, net.ReduceSum(net.Mul(weighted, x), [3]), net.ReduceSum(weighted, [3])))


def spread_under_attention(net):
    x = features_far_from_zero(net)
    shares = net.Softmax(mix(net, x))
    return mix(net, spread(net, net.MatMul(shares, net.Mul(x, x)), net.MatMul(shares, x)))


def local_covariance(net, mean):
    x = features_far_from_zero(net)
    y = net.Relu(x)
    return mix(net, net.Sub(mean(net.Mul(x, y)), net.Mul(mean(x), mean(y))))


def covariance_in_pools(net):
    return local_covariance(net, lambda x: net.AveragePool(x, kernel_shape=[3, 3]))


def covariance_under_a_separable_gaussian(net):
    taps = np.tile(np.float32([1, 4, 6, 4, 1]) / 16, (8, 1, 1, 1))
    return local_covariance(net, lambda x: net.Conv(net.Conv(x, taps, group=8), taps.swapaxes(2, 3), group=8))


def guided_filter(net):
    def mean(x):
        return net.Conv(x, np.full((8, 1, 3, 3), 1 / 9, np.float32), group=8)

    def covariance(x, y):
        return net.Sub(mean(net.Mul(x, y)), net.Mul(mean(x), mean(y)))

    guide = net.input(0.8 + net.normal(1, 8, 12, 12, scale=0.005))
    return mix(net, net.Div(covariance(guide, mix(net, guide)), net.Add(covariance(guide, guide), 1e-6)))


def even_chances(net):
    return net.Sigmoid(net.MatMul(net.input(np.eye(64, dtype=np.float32)), net.normal(64, 64, scale=0.004)))


def sign_of_a_centred_sigmoid(net):
    return net.MatMul(net.Sign(net.Sub(even_chances(net), 0.5)), net.filter(64, 64))


def threshold_on_a_sigmoid(net):
    hidden = net.Less(net.Transpose(even_chances(net)), 0.5)
    return net.MatMul(net.Cast(hidden, to=onnx.TensorProto.FLOAT), net.filter(64, 64))


def steps_of_a_series(net):
    steps = net.Conv(net.input(1000 + net.normal(2, 1, 25, scale=0.3)), np.float32([[[-1, 1]]]))
    return net.MatMul(steps, net.filter(24, 8))


def series_without_its_trend(net):
    x = net.input(1000 + net.normal(2, 1, 28, scale=0.3))
    trend = net.Conv(x, np.full((1, 1, 5), 0.2, np.float32))
    return net.MatMul(net.Sub(net.Slice(x, [2], [26], [2]), trend), net.filter(24, 8))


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
        fourier_features,
        fourier_features_of_moved_points,
        warp_by_a_scaled_matrix,
        distances_of_raw_points,
        distances_as_one_product,
        distances_to_fixed_centres,
        distances_of_features,
        statistics_pooling,
        attentive_statistics_pooling,
        spread_under_attention,
        covariance_in_pools,
        covariance_under_a_separable_gaussian,
        guided_filter,
        points_in_another_frame,
        points_around_their_centre,
        variance_as_a_sum,
        covariance_matrix,
        sign_of_a_centred_sigmoid,
        threshold_on_a_sigmoid,
        steps_of_a_series,
        series_without_its_trend,
    ],
)
def test_protection_is_needed_and_enough(tmp_path, build):
    net = Network()
    output = build(net)
    net.check(tmp_path, FP16, output)
    with pytest.raises(AssertionError, match="relative error"):
        net.check(tmp_path, FP16, output, flags=["--auto_keep_dtype=0"])


def convolution_types(path):
    om = OmFile(path)
    return [om.members(op)[0].output_desc[0].dtype for op in om.ops("Conv2D")]  # a group may end in a cast


@pytest.mark.parametrize("build", [statistics_pooling, attentive_statistics_pooling, covariance_in_pools])
def test_the_layers_around_a_variance_stay_in_float16(tmp_path, build):
    net = Network()
    assert set(convolution_types(net.check(tmp_path, FP16, build(net)))) == {WIRE_FLOAT16}


@pytest.mark.parametrize("build", [guided_filter, steps_of_a_series, distances_of_features])
def test_protection_on_a_chip_whose_cube_lacks_float32(tmp_path, build):
    net = Network()
    net.check(tmp_path, dataclasses.replace(FP16, flags=("--soc_version=Ascend310",)), build(net))


def test_a_difference_of_trained_layers_is_no_variance(tmp_path):
    net = Network()
    x = mix(net, net.input(net.normal(1, 8, 6, 6)))
    gate = net.Mul(net.Conv(x, net.filter(8, 1, 3, 3), group=8), net.Conv(x, net.filter(8, 8, 3, 3)))
    output = mix(net, net.Sub(net.Conv(net.Mul(x, net.Sigmoid(x)), net.filter(8, 8, 3, 3)), gate))
    assert set(convolution_types(net.check(tmp_path, FP16, output))) == {WIRE_FLOAT16}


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
    om = harness.convert([*harness.case_args(folder), *FP16.flags], tmp_path / "m", cwd=folder)
    assert set(convolution_types(om)) == {WIRE_FLOAT16}


@pytest.mark.parametrize("flags", [["--jobs=1"], [], ["--external_weight=1"]])
def test_a_nan_does_not_hide_a_huge_weight(tmp_path, flags):
    """The file is written in windows, and later ones have neither."""
    net = Network()
    weights = net.filter(1024, 1024)
    weights[300, 5], weights[300, 6] = 1e6, np.nan
    net.check(tmp_path, FP16, net.MatMul(net.input(net.normal(1, 1024)), weights), flags=flags)
