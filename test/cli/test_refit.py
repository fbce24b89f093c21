"""Refit on files that the vendor's compiler made. Expected values are computed here, in NumPy."""

import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import harness
from om_file import OmFile, Partition, text
from vendor_files import (
    LANENET,
    NANOTRACK_127,
    NANOTRACK_255,
    PAIRS,
    Pair,
    constants_by_op,
    fractal_nz,
    fractal_z,
    nc1hwc0,
    source_names,
)

every_pair = pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair.name)


class Source:
    """An ONNX model to be edited."""

    def __init__(self, path):
        self.model = onnx.load(path)
        self.nodes = {node.name: node for node in self.model.graph.node}
        self.initializers = {tensor.name: tensor for tensor in self.model.graph.initializer}
        # The exporter merged equal weights, and left an Identity for each but the first.
        self.aliases = {n.output[0]: n.input[0] for n in self.nodes.values() if n.op_type == "Identity"}

    def tensor(self, node, slot):
        name = self.nodes[node].input[slot]
        return self.initializers[self.aliases.get(name, name)]

    def weight(self, node, slot):
        return numpy_helper.to_array(self.tensor(node, slot))

    def change(self, node, slot, function):
        change_tensor(self.tensor(node, slot), function)
        return self

    def set_attribute(self, node, name, value):
        (attribute,) = (each for each in self.nodes[node].attribute if each.name == name)
        attribute.CopyFrom(helper.make_attribute(name, value))
        return self

    def attribute(self, node, name, default):
        values = {each.name: helper.get_attribute_value(each) for each in self.nodes[node].attribute}
        return values.get(name, default)


def change_tensor(tensor, function):
    values = numpy_helper.to_array(tensor)
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(function(values), values.dtype), tensor.name))


class Job:
    """A refit of a real file, whose three inputs a test may first edit or replace."""

    def __init__(self, pair, data, folder):
        self.pair, self.folder = pair, folder
        self.om = data / pair.om
        self.old, self.new = Source(data / pair.source), Source(data / pair.source)
        self.output = folder / "out.om"

    def execute(self):
        onnx.save(self.old.model, self.folder / "old.onnx")
        onnx.save(self.new.model, self.folder / "new.onnx")
        return harness.execute(
            harness.OMFORGE,
            f"--refit={self.om}",
            f"--refit_model={self.folder / 'old.onnx'}",
            f"--model={self.folder / 'new.onnx'}",
            "--framework=5",
            f"--soc_version={self.pair.soc_version}",
            f"--output={self.output.with_suffix('')}",
            *self.pair.flags,
        )

    def run(self):
        done = self.execute()
        assert done.returncode == 0, done.stderr + done.stdout
        harness.succeed(harness.OMTOOL, "check", self.output)
        return OmFile(self.output)

    def refused(self, *phrases):
        self.output.write_bytes(b"earlier")
        done = self.execute()
        assert done.returncode == 255
        for phrase in ("E20100", *phrases):
            assert phrase in done.stderr + done.stdout
        assert self.output.read_bytes() == b"earlier"

    def edit_file(self, edit):
        om = OmFile(self.om)
        edit(om)
        self.om = om.save(self.folder / "edited.om")


@pytest.fixture
def lanenet(data, tmp_path):
    return Job(LANENET, data, tmp_path)


@pytest.fixture
def nanotrack(data, tmp_path):
    return Job(NANOTRACK_127, data, tmp_path)


def assert_same_but(refitted, original, *partitions):
    assert list(refitted.partitions) == list(original.partitions)
    for kind in original.partitions.keys() - {Partition.MODEL_DEF, *partitions}:
        assert refitted.partitions[kind] == original.partitions[kind], f"partition {kind} has changed"
    assert refitted.model.graph == original.model.graph
    assert refitted.model.attr[:-1] == original.model.attr[:]
    assert "--refit=" in refitted.attrs(refitted.model)["omforge_refit_cmdline"]


def constants_of(om, node):
    (found,) = (constants for op, constants in constants_by_op(om) if node in source_names(om, op))
    return found


@every_pair
def test_its_own_source_gives_the_file_back(pair, data, tmp_path):
    job = Job(pair, data, tmp_path)
    refitted = job.run()
    assert_same_but(refitted, OmFile(job.om))
    # The reader ignores the table's offsets, but states them anew when it saves.
    assert refitted.save(tmp_path / "again.om").read_bytes() == job.output.read_bytes()


@pytest.mark.parametrize(
    ("pair", "node"),
    [
        (LANENET, "/regular1_1/ext_conv3/ext_conv3.0/Conv"),
        (LANENET, "/upsample_embedding_5_0/ext_tconv1/ConvTranspose"),  # with a BatchNorm folded in
        (NANOTRACK_127, "Conv_3"),  # depthwise
        (NANOTRACK_255, "Gemm_7"),
    ],
    ids=["plain", "folded", "depthwise", "matrix"],
)
def test_a_negated_filter_changes_only_its_sign_bits(pair, node, data, tmp_path):
    job = Job(pair, data, tmp_path)
    job.new.change(node, 1, np.negative)
    refitted, original = job.run(), OmFile(job.om)
    assert_same_but(refitted, original, Partition.WEIGHTS)

    def flipped(after, before):
        bits = np.frombuffer(after, np.uint16) ^ np.frombuffer(before, np.uint16)
        return Counter(bits[bits != 0].tolist())

    signs = {0x8000: job.new.weight(node, 1).size}
    assert flipped(refitted.partitions[Partition.WEIGHTS], original.partitions[Partition.WEIGHTS]) == signs
    assert flipped(constants_of(refitted, node)[0], constants_of(original, node)[0]) == signs


def compiled_slopes(om):
    """The PRelu nodes in the output stage of a convolution, each with its kernel."""
    kernels = om.kernels(Partition.TBE_KERNELS)
    return {
        name: kernels[om.attrs(op)["_kernelname"]]
        for op in om.ops("Conv2D")
        for name in source_names(om, op)
        if name.endswith("/PRelu")
    }


def batch_norm(source, node):
    """The factor and the offset, in float64."""
    scale, offset, mean, variance = (source.weight(node, slot).astype(np.float64) for slot in range(1, 5))
    factor = scale / np.sqrt(variance + source.attribute(node, "epsilon", 1e-5))
    return factor, offset - mean * factor


def expected_constants(source, names):
    """What an op that stands for these nodes reads, unrounded, and how many of those are computed."""
    in_order = [name for name in source.nodes if name in names]
    first = in_order[0]
    kinds = [source.nodes[name].op_type for name in in_order]
    slopes = [source.weight(name, 1) for name, kind in zip(in_order, kinds, strict=True) if kind == "PRelu"]
    if kinds[:2] == ["ConvTranspose", "BatchNormalization"]:
        factor, offset = batch_norm(source, in_order[1])
        return [fractal_z(source.weight(first, 1) * factor[:, None, None]), offset], 2
    if kinds[0] == "BatchNormalization":
        factor, offset = batch_norm(source, first)
        return [nc1hwc0(offset / factor), nc1hwc0(factor), *slopes], 2
    if kinds[0] not in ("Conv", "ConvTranspose", "Gemm"):
        return slopes, 0
    weight, *bias = (source.weight(first, slot) for slot in range(1, len(source.nodes[first].input)))
    stored = (
        fractal_nz(weight) if kinds[0] == "Gemm" else fractal_z(weight, source.attribute(first, "group", 1))
    )
    return [stored, *bias, *slopes], 0


@every_pair
def test_every_weight_changes(pair, data, tmp_path):
    """Every one, that is, but the slopes that are inside LaneNet's kernels: see the test of those."""
    job = Job(pair, data, tmp_path)
    original = OmFile(job.om)
    random = np.random.default_rng(1)
    fixed = {job.new.tensor(node, 1).name for node in compiled_slopes(original)}
    for name, tensor in job.new.initializers.items():
        if name not in fixed and tensor.data_type == onnx.TensorProto.FLOAT:
            change_tensor(
                tensor, lambda w: w * random.uniform(0.5, 0.9, w.shape) + random.uniform(0.01, 0.02, w.shape)
            )
    refitted = job.run()
    assert_same_but(refitted, original, Partition.WEIGHTS)

    unchanged = 0
    for (op, constants), (_, before) in zip(
        constants_by_op(refitted), constants_by_op(original), strict=True
    ):
        expected, computed = expected_constants(job.new, source_names(refitted, op))
        # Sizes and paddings depend on no weight.
        for index, (got, want) in enumerate(zip(constants, expected or before, strict=True)):
            if index < computed:
                np.testing.assert_allclose(
                    got, want.ravel(), rtol=1.001 * 2**-11, atol=2**-24, err_msg=text(op.name)
                )
            else:
                assert got.tobytes() == want.astype(got.dtype).tobytes(), text(op.name)
            unchanged += bool(expected) and np.array_equal(got, before[index])
    assert unchanged == len(fixed)

    # Nothing but the constants has been touched.
    outside = np.frombuffer(refitted.partitions[Partition.WEIGHTS], np.uint8).copy()
    for op in refitted.ops("Const"):
        desc = refitted.attrs(op)["value"].desc
        outside[desc.data_offset : desc.data_offset + desc.weight_size] = 0
    assert not outside.any()


def test_a_slope_that_is_compiled_into_a_kernel_is_refused(lanenet):
    # The evidence: each has a constant, but its kernel loads both halves of the number as immediates.
    kernels = compiled_slopes(OmFile(lanenet.om))
    assert len(kernels) == 124
    for node, kernel in kernels.items():
        halves = lanenet.old.weight(node, 1).ravel().view(np.uint16)
        instructions = np.frombuffer(kernel[: len(kernel) // 4 * 4], np.uint32)
        immediates = instructions[instructions >> 24 == 7] & 0xFFFF
        assert np.isin(halves[halves != 0], immediates).all(), node

    node = "/regular1_1/out_activation/PRelu"
    lanenet.new.change(node, 1, lambda slope: slope + 0.1)
    lanenet.refused(f'"{node}"', "is compiled into the kernel")


def test_the_output_may_be_the_old_file_again_and_again(nanotrack):
    original = OmFile(nanotrack.om)
    nanotrack.om = shutil.copyfile(nanotrack.om, nanotrack.output)
    nanotrack.new.change("Conv_0", 1, np.negative)
    assert np.array_equal(constants_of(nanotrack.run(), "Conv_0")[0], -constants_of(original, "Conv_0")[0])
    nanotrack.old, nanotrack.new = nanotrack.new, nanotrack.old
    assert_same_but(nanotrack.run(), original)


def test_inspect_says_that_a_file_was_refitted(nanotrack):
    nanotrack.run()
    assert "refitted" not in harness.succeed(harness.OMTOOL, "inspect", nanotrack.om).stdout
    assert "refitted with new weights" in harness.succeed(harness.OMTOOL, "inspect", nanotrack.output).stdout
    facts = json.loads(harness.succeed(harness.OMTOOL, "inspect", "--json", nanotrack.output).stdout)
    assert f"--refit={nanotrack.om}" in facts["refit_command"]


def test_a_free_size_is_refused_without_advice_to_use_gears(nanotrack):
    nanotrack.pair = replace(nanotrack.pair, flags=("--input_shape=input:-1,3,127,127",))
    done = nanotrack.execute()
    assert done.returncode == 255
    assert "give a fixed size" in done.stdout


def test_inner_names_and_the_sharing_of_equal_weights_may_differ(lanenet):
    graph = lanenet.new.model.graph
    for alias, name in lanenet.new.aliases.items():
        graph.initializer.append(lanenet.new.initializers[name])
        graph.initializer[-1].name = alias
    outputs = {output.name for output in graph.output}
    for node in list(graph.node):
        if node.op_type == "Identity":
            graph.node.remove(node)
        elif node.output[0] not in outputs:
            node.name += "_again"
    assert_same_but(lanenet.run(), OmFile(lanenet.om))


def test_weights_are_found_by_value_where_the_file_names_no_node(nanotrack):
    nanotrack.new.change("Conv_3", 1, np.negative).change("Gemm_7", 2, np.negative)
    by_name = nanotrack.run()
    for source in (nanotrack.old, nanotrack.new):
        for node in source.nodes.values():
            node.name += "_renamed"
    assert nanotrack.run().partitions[Partition.WEIGHTS] == by_name.partitions[Partition.WEIGHTS]


def test_a_file_of_2020_with_fully_connected_layers(data, tmp_path):
    """Its source is Caffe's, so this makes an ONNX model of the same network from the file's own weights."""
    path = data / "vendor-om/vanillacnn-310/vanillacnn.om"
    original = OmFile(path)
    filters = {
        "Conv1": (16, 3, 5, 5),
        "Conv2": (48, 16, 3, 3),
        "Conv3": (64, 48, 3, 3),
        "Conv4": (64, 64, 2, 2),
        "Dense1": (100, 64, 3, 3),
        "Dense2": (10, 100, 1, 1),
    }
    pools = {"Conv1": 2, "Conv2": 2, "Conv3": 3}
    pads = {"Conv1": 2, "Conv2": 1}
    nodes, tensors, x = [], [], "data"
    for name, shape in filters.items():
        stored, bias = constants_of(original, name)
        positions = fractal_z(np.arange(1, np.prod(shape) + 1).reshape(shape)).ravel()
        weight = stored[np.argsort(positions)[-np.prod(shape) :]].astype(np.float32)
        if name.startswith("Dense"):
            nodes.append(helper.make_node("Flatten", [x], [x := f"{name}_flat"]))
            node, shape = ("Gemm", {"transB": 1}), (shape[0], -1)
        else:
            node = "Conv", {"pads": [pads.get(name, 0)] * 4}
        nodes.append(helper.make_node(node[0], [x, f"{name}_w", f"{name}_b"], [x := name], name, **node[1]))
        tensors.append(numpy_helper.from_array(weight.reshape(shape), f"{name}_w"))
        tensors.append(numpy_helper.from_array(bias[: shape[0]].astype(np.float32), f"{name}_b"))
        number = list(filters).index(name) + 1
        for op_type, stem in (("Tanh", "ActivationTangH"), ("Abs", "ActivationAbs")) if number < 6 else ():
            nodes.append(helper.make_node(op_type, [x], [x := f"{stem}{number}"], x))
        if name in pools:
            window = {"kernel_shape": [pools[name]] * 2, "strides": [2, 2], "ceil_mode": 1}
            nodes.append(helper.make_node("MaxPool", [x], [x := f"Pool{number}"], x, **window))
    ports = [
        [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s)]
        for n, s in (("data", [4, 3, 40, 40]), (x, [4, 10]))
    ]
    onnx.save(helper.make_model(helper.make_graph(nodes, "cnn", *ports, tensors)), tmp_path / "cnn.onnx")

    job = Job(Pair("cnn", str(path), "cnn.onnx", "Ascend310"), tmp_path, tmp_path)
    for tensor in job.new.initializers.values():
        change_tensor(tensor, np.negative)
    refitted = job.run()
    assert_same_but(refitted, original, Partition.WEIGHTS)
    for name in filters:
        for got, before in zip(constants_of(refitted, name), constants_of(original, name), strict=True):
            assert np.array_equal(got, -before)


class TestOtherNetworks:
    def test_an_attribute(self, nanotrack):
        nanotrack.new.set_attribute("HardSigmoid_10", "alpha", 0.25)
        nanotrack.refused('"HardSigmoid_10"', "differ in more than weights", "alpha")

    def test_a_stride_is_named_before_the_shapes_that_follow_from_it(self, nanotrack):
        nanotrack.new.set_attribute("Conv_3", "strides", [4, 4])
        nanotrack.refused('"Conv_3"', "strides")

    def test_an_operator(self, nanotrack):
        nanotrack.new.nodes["Relu_4"].op_type = "Sigmoid"
        nanotrack.refused('"Relu_4" (Sigmoid)', "in its place was")

    def test_the_wiring(self, nanotrack):
        multiplication = nanotrack.new.nodes["Mul_2"]
        multiplication.input[0] = multiplication.input[1]
        nanotrack.refused('"Mul_2"', "comes from elsewhere")

    def test_a_missing_bias(self, nanotrack):
        del nanotrack.new.nodes["Conv_0"].input[2]
        nanotrack.refused('"Conv_0"', "number of its inputs")

    def test_the_shape_of_a_weight(self, lanenet):
        lanenet.new.change("/initial_block/out_activation/PRelu", 1, lambda slope: np.tile(slope, (16, 1, 1)))
        lanenet.refused('"/initial_block/out_activation/PRelu"', "[16,1,1]")

    def test_the_size_of_the_input(self, nanotrack, data):
        nanotrack.new = Source(data / NANOTRACK_255.source)
        nanotrack.refused('"input"', "differ in more than weights")

    def test_the_name_of_an_output(self, nanotrack):
        graph = nanotrack.new.model.graph
        graph.node[-1].output[0] = graph.output[0].name = "features"
        nanotrack.refused("names of the outputs")


class TestWrongSource:
    """The old and the new model agree here, so nothing but the check keeps the file from being copied."""

    @pytest.mark.parametrize(
        ("node", "slot"),
        [
            ("/regular1_1/ext_conv3/ext_conv3.0/Conv", 1),
            ("/regular1_1/ext_conv3/ext_conv3.0/Conv", 2),
            ("/regular1_1/out_activation/PRelu", 1),
            ("/initial_block/batch_norm/BatchNormalization", 3),
        ],
        ids=["filter", "bias", "slope", "mean"],
    )
    def test_one_other_value(self, lanenet, node, slot):
        lanenet.old = lanenet.new.change(
            node, slot, lambda w: w + 0.01 * (np.arange(w.size) == 0).reshape(w.shape)
        )
        lanenet.refused(f'"{node}"', "does not seem to be the file's source")

    def test_another_folded_batch_norm(self, lanenet):
        lanenet.old = lanenet.new.change(
            "/upsample_embedding_5_0/ext_tconv1_bnorm/BatchNormalization", 2, np.negative
        )
        lanenet.refused("/upsample_embedding_5_0/ext_tconv1", "does not seem to be the file's source")

    def test_two_layers_exchanged(self, lanenet):
        first, second = (lanenet.new.nodes[f"/regular1_{i}/ext_conv3/ext_conv3.0/Conv"] for i in (1, 2))
        first.input[1:], second.input[1:] = second.input[1:], first.input[1:]
        lanenet.old = lanenet.new
        lanenet.refused(f'"{first.name}"', "does not seem to be the file's source")

    def test_another_attribute(self, nanotrack):
        nanotrack.old = nanotrack.new.set_attribute("HardSigmoid_10", "alpha", 0.25)
        nanotrack.refused('"HardSigmoid_10"', "does not seem to be the file's source")

    def test_a_missing_bias(self, nanotrack):
        del nanotrack.new.nodes["Conv_0"].input[2]
        nanotrack.old = nanotrack.new
        nanotrack.refused('"Conv_0"', "weights that the model lacks")

    @pytest.mark.parametrize(
        ("job", "node", "op_type", "recorded"),
        [
            ("nanotrack", "Add_24", "Sub", "Add"),
            ("nanotrack", "Relu_4", "Sigmoid", "Relu"),
            ("nanotrack", "Mul_12", "Add", "Mul"),
            ("nanotrack", "GlobalAveragePool_5", "GlobalMaxPool", "ReduceMean"),
            ("lanenet", "/regular1_1/Add", "Mul", "Add"),
        ],
    )
    def test_another_operator(self, request, job, node, op_type, recorded):
        job = request.getfixturevalue(job)
        job.old = job.new
        job.old.nodes[node].op_type = op_type
        job.refused(f'"{node}"', f"the file has {recorded} in its place")

    @pytest.mark.parametrize("name", ["Add_24", "Relu_4", "HardSigmoid_10"])
    def test_a_missing_node(self, nanotrack, name):
        nanotrack.old = nanotrack.new
        node = nanotrack.old.nodes[name]
        node.CopyFrom(helper.make_node("Identity", node.input[-1:], node.output, name="copy"))
        nanotrack.refused(f'"{name}"', "the model lacks its")

    def test_a_further_node(self, nanotrack):
        nanotrack.old = nanotrack.new
        graph, last = nanotrack.old.model.graph, nanotrack.old.model.graph.node[-1]
        graph.node.append(helper.make_node("Relu", ["inner"], last.output, "further"))
        last.output[0] = "inner"
        nanotrack.refused('"further"', "nothing in the file stands for")

    def test_other_wiring(self, nanotrack):
        nanotrack.old = nanotrack.new
        nanotrack.old.nodes["Add_24"].input[:] = 2 * list(nanotrack.old.nodes["Conv_23"].output)
        nanotrack.refused('"Conv_23"', "is not fed by")

    @pytest.mark.parametrize(
        ("job", "node"), [("nanotrack", "Conv_0"), ("lanenet", "/initial_block/ext_branch/MaxPool")]
    )
    def test_other_pads_that_give_the_same_shape(self, request, job, node):
        job = request.getfixturevalue(job)
        job.old = job.new.set_attribute(node, "pads", [2, 2, 0, 0])
        job.refused(f'"{node}"', "the file has pads=")

    def test_a_stride_in_another_place(self, nanotrack):
        nanotrack.old = nanotrack.new.set_attribute("Conv_14", "strides", [2, 2])
        nanotrack.old.set_attribute("Conv_16", "strides", [1, 1])
        nanotrack.refused('"Conv_14"', "its result has the shape")

    def test_the_same_weights_at_another_size(self, nanotrack, data):
        nanotrack.om = data / NANOTRACK_255.om
        nanotrack.refused('"input"', "[1,3,255,255] in the file")

    def test_a_like_network(self, nanotrack, data):
        nanotrack.om = data / "vendor-om/nanotrack-310b4/nanotrack_backbone_127.om"
        nanotrack.pair = replace(nanotrack.pair, soc_version="Ascend310B4")
        nanotrack.refused("does not seem to be the file's source")


def test_equal_weights_that_share_a_place_and_now_differ(lanenet):
    first, second = (f"/regular_binary_3_{i}/ext_conv3/ext_conv3.0/Conv" for i in (0, 4))
    own = numpy_helper.from_array(lanenet.new.weight(second, 1) + np.float32(0.1), "own")
    lanenet.new.model.graph.initializer.append(own)
    lanenet.new.nodes[second].input[1] = "own"
    lanenet.refused(f'"{first}"', f'"{second}"', "share one place")


class TestPrecision:
    @pytest.mark.parametrize(
        ("node", "slot", "factor"),
        [
            ("Conv_0", 1, 1e8),
            ("Conv_0", 2, 1e5),
            ("Conv_0", 1, 1e-6),
            ("Conv_90", 1, 1e-6),
            ("Conv_90", 1, np.nan),
        ],
        ids=["huge", "huge bias", "tiny", "tiny and large", "nan"],
    )
    def test_scaled_weights(self, nanotrack, node, slot, factor):
        nanotrack.new.change(node, slot, lambda w: w * factor)
        nanotrack.refused(f'"{node}"', "need another precision")

    def test_one_wild_value_deep_in_a_filter(self, nanotrack):
        nanotrack.new.change(
            "Conv_90", 1, lambda w: w + 7e4 * (np.arange(w.size) == w.size // 2).reshape(w.shape)
        )
        nanotrack.refused('"Conv_90"', "need another precision")

    @pytest.mark.parametrize(("factor", "reason"), [(1e-7, "need another precision"), (0, "divide by zero")])
    def test_a_batch_norm_whose_scale_vanishes(self, lanenet, factor, reason):
        node = "/initial_block/batch_norm/BatchNormalization"
        lanenet.new.change(node, 1, lambda scale: scale * factor)
        lanenet.refused(f'"{node}"', reason)


class TestOtherFiles:
    def test_a_compressing_operator(self, nanotrack):
        nanotrack.edit_file(lambda om: setattr(om.op("Conv_0"), "type", b"Conv2DCompress"))
        nanotrack.refused('"Conv_0"', "compressed")

    def test_a_compressed_tensor(self, nanotrack):
        nanotrack.edit_file(lambda om: setattr(om.op("Conv_0").input_desc[1], "cmps_size", 1024))
        nanotrack.refused('"Conv_0"', "compressed")

    def test_weights_in_other_files(self, nanotrack):
        nanotrack.edit_file(lambda om: setattr(om.ops("Const")[0], "type", b"FileConstant"))
        nanotrack.refused("a file of their own")

    def test_weights_inside_the_graph(self, nanotrack):
        def copy_inline(om):
            op = om.ops("Const")[0]
            om.attr_def(op, "value").t.data = om.constant(op)

        nanotrack.edit_file(copy_inline)
        nanotrack.refused("inside the graph")

    def test_several_graphs(self, nanotrack):
        nanotrack.edit_file(lambda om: om.model.graph.add(name=b"Batch_0"))
        nanotrack.refused("gears")

    def test_a_constant_outside_the_weights(self, nanotrack):
        nanotrack.edit_file(
            lambda om: setattr(om.attr_def(om.ops("Const")[0], "value").t.desc, "weight_size", 1 << 40)
        )
        nanotrack.refused("damaged")

    def test_omg(self, nanotrack, data):
        nanotrack.om = data / "vendor-om/lenet-omg/mylenet.om"
        nanotrack.refused("omg")

    def test_our_own(self, nanotrack, data):
        flags = [
            f"--model={data / NANOTRACK_127.source}",
            "--framework=5",
            "--soc_version=OPTG",
            "--kernels=none",
        ]
        nanotrack.om = harness.convert(flags, nanotrack.folder / "own")
        nanotrack.refused("omforge made it")
