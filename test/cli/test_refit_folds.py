"""Refit on imitations of the vendor's files, for the folds and the doubts that no real sample has.

A test gives a network and a function that compiles its weights as the vendor might. Refitting the file of
the old weights must then give the file of the new ones.
"""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import harness
from om_file import OmFile
from vendor_files import Constant, Op, constants_by_op, fractal_nz, fractal_z, imitate, nc1hwc0

IMAGE = (1, 8, 4, 4)
ROWS = (2, 8)
EPSILON = 1e-5
BATCH_NORM = ("scale", "offset", "mean", "variance")
STATISTICS = dict.fromkeys(BATCH_NORM, (8,))
UNTRAINED = {"scale": np.ones(8), "offset": np.zeros(8), "mean": np.zeros(8), "variance": np.ones(8)}


def draw(seed, **shapes):
    random = np.random.default_rng(seed)
    return {name: random.uniform(0.25, 1, shape).astype(np.float32) for name, shape in shapes.items()}


def half(values):
    return np.asarray(values, np.float16)


def vector(values):
    return Constant(half(values).ravel())


def channels(values):
    return Constant(nc1hwc0(half(values).ravel()), "NC1HWC0", values.shape, "NCHW")


def convolution(weights, groups=1):
    return Constant(fractal_z(half(weights), groups), "FRACTAL_Z", weights.shape, "NCHW")


def matrix(values):
    return Constant(fractal_nz(half(values)), "FRACTAL_NZ", values.shape)


def affine(w):
    factor = w["scale"].astype(np.float64) / np.sqrt(w["variance"] + EPSILON)
    return factor, w["offset"] - w["mean"] * factor


class Chain:
    """A network of nodes in a row, each given as its type, name, weights and attributes."""

    def __init__(self, folder, x, y=None):
        self.folder, self.x, self.y = folder, x, y or x
        self.nodes = []

    def add(self, op_type, name, *weights, **attributes):
        previous = self.nodes[-1].name if self.nodes else "x"
        self.nodes.append(helper.make_node(op_type, [previous, *weights], [name], name, **attributes))
        return self

    def save(self, name, weights):
        def port(tensor, shape):
            return [helper.make_tensor_value_info(tensor, onnx.TensorProto.FLOAT, shape)]

        typed = {key: w.astype(np.float32) if w.dtype.kind == "f" else w for key, w in weights.items()}
        tensors = [numpy_helper.from_array(values, key) for key, values in typed.items()]
        graph = helper.make_graph(
            self.nodes, name, port("x", self.x), port(self.nodes[-1].name, self.y), tensors
        )
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), self.folder / name)
        return self.folder / name

    def refit(self, compiled, old, new):
        return harness.execute(
            harness.OMFORGE,
            f"--refit={imitate(self.folder / 'old.om', self.x, compiled(old), self.y)}",
            f"--refit_model={self.save('old.onnx', old)}",
            f"--model={self.save('new.onnx', new)}",
            "--framework=5",
            "--soc_version=Ascend310",
            f"--output={self.folder / 'out'}",
        )

    def check(self, compiled, old, new):
        done = self.refit(compiled, old, new)
        assert done.returncode == 0, done.stderr + done.stdout
        refitted = constants_by_op(OmFile(self.folder / "out.om"))
        for (_, constants), op in zip(refitted, compiled(new), strict=True):
            for got, want in zip(constants, filter(None, op.inputs), strict=True):
                step = np.finfo(got.dtype).eps  # folds here are in float64, so the last bit may differ
                np.testing.assert_allclose(got, want.stored.ravel(), rtol=step, atol=0, err_msg=op.name)

    def refused(self, compiled, old, new, *phrases):
        done = self.refit(compiled, old, new)
        assert done.returncode == 255
        for phrase in ("E20100", *phrases):
            assert phrase in done.stderr + done.stdout
        assert not (self.folder / "out.om").exists()


@pytest.mark.parametrize("groups", [1, 2, 8])
@pytest.mark.parametrize("start", [{}, UNTRAINED], ids=["trained", "untrained"])
def test_batch_norm_scale_and_bias_folded_into_a_convolution(tmp_path, groups, start):
    def compiled(w):
        factor, offset = affine(w)
        k = w["k"].ravel()
        weights = convolution(w["w"] * (factor * k)[:, None, None, None], groups)
        bias = vector((w["b"] * factor + offset) * k + w["c"].ravel())
        return [Op("Conv2D", "conv", [None, weights, bias], ["conv", "norm"])]

    net = Chain(tmp_path, IMAGE).add("Conv", "conv", "w", "b", group=groups, pads=[1] * 4)
    net.add("BatchNormalization", "norm", *BATCH_NORM).add("Mul", "times", "k").add("Add", "plus", "c")
    shapes = {"w": (8, 8 // groups, 3, 3), "b": 8, "k": (8, 1, 1), "c": (8, 1, 1), **STATISTICS}
    net.check(compiled, draw(1, **shapes) | start, draw(2, **shapes))


def test_batch_norm_folded_into_a_transposed_convolution_in_groups(tmp_path):
    def compiled(w):
        factor, offset = affine(w)
        weights = (w["w"].reshape(2, 4, 4, 1, 1) * factor.reshape(2, 1, 4, 1, 1)).reshape(8, 4, 1, 1)
        return [Op("Conv2DTransposeD", "up", [None, convolution(weights, 2), vector(offset)])]

    net = Chain(tmp_path, IMAGE).add("ConvTranspose", "up", "w", group=2)
    net.add("BatchNormalization", "norm", *BATCH_NORM)
    net.check(compiled, *(draw(seed, w=(8, 4, 1, 1), **STATISTICS) for seed in (1, 2)))


def test_a_fold_that_was_rounded_otherwise_is_found_and_kept_while_unchanged(tmp_path):
    def compiled(w):
        twice_rounded = half(w["w"]) * w["k"][:, None]
        return [Op("Conv2D", "conv", [None, convolution(twice_rounded), vector(w["b"])])]

    net = Chain(tmp_path, IMAGE).add("Conv", "conv", "w").add("Mul", "times", "k").add("Add", "plus", "b")
    old = draw(1, w=(8, 8, 1, 1), k=(8, 1, 1), b=(8, 1, 1))
    net.check(compiled, old, old | draw(2, b=(8, 1, 1)))
    before, after = (constants_by_op(OmFile(tmp_path / name))[0][1][0] for name in ("old.om", "out.om"))
    assert np.array_equal(after, before)
    assert not np.array_equal(before, convolution(old["w"] * old["k"][:, None]).stored.ravel())


def test_an_untrained_batch_norm_with_its_own_op_is_not_folded(tmp_path):
    """Its factor is 1, so the old filter looks just as it would after a fold."""

    def compiled(w):
        factor, offset = affine(w)
        return [
            Op("Conv2D", "conv", [None, convolution(w["w"]), vector(w["b"])]),
            Op(
                "BNInferenceD",
                "norm_BNInferenceD",
                [None, channels(offset / factor), channels(factor)],
                ["norm"],
            ),
        ]

    net = Chain(tmp_path, IMAGE).add("Conv", "conv", "w", "b").add("BatchNormalization", "norm", *BATCH_NORM)
    shapes = {"w": (8, 8, 1, 1), "b": 8, **STATISTICS}
    net.check(compiled, draw(1, **shapes) | UNTRAINED, draw(2, **shapes) | {"offset": np.full(8, 4.0)})


@pytest.mark.parametrize("turn", [np.asarray, np.transpose], ids=["as it is", "transposed"])
def test_a_square_matrix_with_a_bias_merged_across_a_reshape(tmp_path, turn):
    def compiled(w):
        return [Op("MatMulV2", "product", [None, matrix(turn(w["w"])), vector(w["b"])])]

    net = Chain(tmp_path, ROWS, (1, *ROWS)).add("MatMul", "product", "w")
    net.add("Reshape", "view", "shape").add("Add", "plus", "b")
    net.check(compiled, *(draw(seed, w=(8, 8), b=8) | {"shape": np.array([1, *ROWS])} for seed in (1, 2)))


def test_a_symmetric_matrix_does_not_show_whether_it_was_transposed(tmp_path):
    def compiled(w):
        return [Op("MatMulV2", "product", [None, matrix(w["w"])])]

    net = Chain(tmp_path, ROWS).add("MatMul", "product", "w")
    net.refused(compiled, {"w": np.eye(8)}, draw(1, w=(8, 8)), '"product"', "fit the file in two ways")
    net.check(compiled, {"w": np.eye(8)}, {"w": 2 * np.eye(8)})


def test_a_filter_that_the_file_knows_as_hwcn(tmp_path):
    def compiled(w):
        return [
            Op("Conv2D", "conv", [None, Constant(fractal_z(half(w["w"])), "FRACTAL_Z", (3, 1, 8, 5), "HWCN")])
        ]

    net = Chain(tmp_path, IMAGE, (1, 5, 2, 4)).add("Conv", "conv", "w")
    net.check(compiled, *(draw(seed, w=(5, 8, 3, 1)) for seed in (1, 2)))


def test_copies_of_one_weight_in_several_types_and_layouts(tmp_path):
    def compiled(w):
        return [
            Op("Add", "a", [None, Constant(nc1hwc0(half(w["k"])), "NC1HWC0", IMAGE, "NCHW")]),
            Op("Mul", "b", [None, Constant(w["k"])]),
            Op("Sub", "c", [None, Constant(half(w["k"]))]),
            Op("RealDiv", "d", [None, Constant(half(1 / w["k"]))]),
        ]

    net = (
        Chain(tmp_path, IMAGE)
        .add("Add", "a", "k")
        .add("Mul", "b", "k")
        .add("Sub", "c", "k")
        .add("Div", "d", "k")
    )
    net.check(compiled, draw(1, k=IMAGE), draw(2, k=IMAGE))


def test_a_further_copy_in_an_unknown_form(tmp_path):
    def compiled(w):
        return [Op("Mul", "times", [None, vector(w["k"]), vector(w["k"][::-1])])]

    net = Chain(tmp_path, ROWS).add("Mul", "times", "k")
    net.refused(compiled, draw(1, k=8), draw(2, k=8), '"times"', "may also be made from it")


def test_a_matrix_of_many_tiles(tmp_path):
    def compiled(w):
        return [Op("MatMulV2", "product", [None, matrix(w["w"])])]

    net = Chain(tmp_path, (2, 1000), (2, 700)).add("MatMul", "product", "w")
    old, new = ({"w": draw(seed, w=(1000, 700))["w"] / 32} for seed in (1, 2))
    last_changed = {"w": old["w"].copy()}
    last_changed["w"][-1, -1] = 0
    net.refused(lambda _: compiled(old), last_changed, new, "does not seem to be the file's source")
    net.check(compiled, old, new)


def test_float32_takes_what_float16_cannot(tmp_path):
    net = Chain(tmp_path, ROWS).add("Mul", "times", "k")
    old, new = draw(1, k=8), {"k": np.full(8, 1e6, np.float32)}
    net.refused(lambda w: [Op("Mul", "times", [None, vector(w["k"])])], old, new, "need another precision")
    net.check(lambda w: [Op("Mul", "times", [None, Constant(w["k"])])], old, new)


class TestEqualOldWeights:
    """Two slopes that were equal, in places of their own because their types differ."""

    OLD = dict.fromkeys("ab", np.full((8, 1, 1), 0.25, np.float32))
    NEW = draw(1, a=(8, 1, 1), b=(8, 1, 1))

    @pytest.fixture
    def net(self, tmp_path):
        return Chain(tmp_path, IMAGE).add("PRelu", "first", "a").add("PRelu", "second", "b")

    @staticmethod
    def apart(names, members=((), ())):
        return lambda w: [
            Op("PRelu", names[1], [None, Constant(w["b"])], members[1]),
            Op("PRelu", names[0], [None, channels(w["a"])], members[0]),
        ]

    def test_the_names_of_the_ops_settle_it(self, net):
        net.check(self.apart(["first", "second"]), self.OLD, self.NEW)

    def test_the_recorded_names_settle_it(self, net):
        net.check(self.apart(["p", "q"], [["first"], ["second"]]), self.OLD, self.NEW)

    def test_one_name_settles_both(self, net):
        net.check(self.apart(["first", "q"]), self.OLD, self.NEW)

    def test_without_names_they_could_be_swapped(self, net):
        net.refused(self.apart(["p", "q"]), self.OLD, self.NEW, '"first"', '"second"', "which is where")

    def test_without_names_they_may_change_together(self, net):
        net.check(self.apart(["p", "q"]), self.OLD, dict.fromkeys("ab", self.NEW["a"]))

    def test_in_one_fused_op_they_could_be_swapped(self, net):
        def compiled(w):
            return [
                Op("PRelu", "firstsecond", [None, channels(w["a"]), Constant(w["b"])], ["first", "second"])
            ]

        net.refused(compiled, self.OLD, self.NEW, "which is where")

    def test_in_one_place_they_cannot_part(self, net):
        def compiled(w):
            return [
                Op("PRelu", "first", [None, channels(w["a"])]),
                Op("PRelu", "second", [None, channels(w["b"])]),
            ]

        net.refused(
            compiled, self.OLD, self.OLD | {"b": self.NEW["b"]}, '"first"', '"second"', "share one place"
        )

    def test_a_place_shared_with_a_constant_of_the_compilers(self, tmp_path):
        def compiled(w):
            return [
                Op("Add", "plus", [None, vector(w["k"])]),
                Op("Tile", "t", [None, Constant(np.zeros(4, np.int32))]),
            ]

        net = Chain(tmp_path, ROWS).add("Add", "plus", "k")
        net.refused(compiled, {"k": np.zeros(8)}, draw(1, k=8), '"plus"', "reads the same bytes")


class TestSingleNumbers:
    OLD, NEW = {"k": np.array(0.5)}, {"k": np.array(0.75)}

    def test_one_that_is_read(self, tmp_path):
        net = Chain(tmp_path, ROWS).add("Mul", "times", "k")
        net.check(lambda w: [Op("Mul", "times", [None, vector(w["k"])])], self.OLD, self.NEW)

    def test_one_that_became_an_attribute(self, tmp_path):
        net = Chain(tmp_path, ROWS).add("Mul", "times", "k")
        net.refused(
            lambda _: [Op("Muls", "times", [None])], self.OLD, self.NEW, '"times"', "compiled into a kernel"
        )

    def test_an_exponent(self, tmp_path):
        net = Chain(tmp_path, ROWS).add("Pow", "power", "k")
        net.refused(
            lambda w: [Op("Pow", "power", [None, vector(w["k"])])], self.OLD, self.NEW, "may be compiled into"
        )

    def test_the_compilers_own_do_not_stand_in_the_way(self, tmp_path):
        def compiled(w):
            return [Op("Conv2D", "convleak", [None, convolution(w["w"]), vector(0.125)], ["conv", "leak"])]

        net = Chain(tmp_path, IMAGE).add("Conv", "conv", "w").add("LeakyRelu", "leak", alpha=0.125)
        net.check(compiled, draw(1, w=(8, 8, 1, 1)), draw(2, w=(8, 8, 1, 1)))


def test_zeros_alone_do_not_identify_a_weight(tmp_path):
    net = Chain(tmp_path, ROWS).add("Add", "plus", "k")
    old, new = {"k": np.zeros(8)}, draw(1, k=8)
    net.refused(lambda w: [Op("Add", "other", [None, vector(w["k"])])], old, new, '"plus"', "all 0 or all 1")
    net.check(lambda w: [Op("Add", "plus", [None, vector(w["k"])])], old, new)


def test_whole_numbers_may_not_change(tmp_path):
    def compiled(w):
        return [Op("GatherV2", "pick", [None, Constant(w["i"])])]

    net = Chain(tmp_path, ROWS).add("Gather", "pick", "i")
    net.refused(
        compiled, {"i": np.array([0, 1])}, {"i": np.array([1, 0])}, '"pick"', "compiled into a kernel"
    )
