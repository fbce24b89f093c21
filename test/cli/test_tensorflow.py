"""TensorFlow graphs under atc's flags, and the messages for files that cannot be converted."""

import json

import numpy as np
import pytest

import harness
from harness import FP16
from om_file import OmFile
from tensorflow_graphs import Graph, evaluate, floats, tf

IMAGES = floats(2, 12, 10, 3)


def small_network(x):
    y = tf.nn.conv2d(x, floats(3, 3, 3, 8) / 4, 2, "SAME") + floats(8)
    y = tf.nn.max_pool2d(tf.nn.relu(y, name="features"), 3, 2, "SAME")
    y = tf.nn.avg_pool2d(tf.nn.depthwise_conv2d(y, floats(3, 3, 8, 1), [1, 1, 1, 1], "SAME"), 2, 2, "SAME")
    rows = tf.reshape(y, [tf.shape(y)[0], -1, 8])
    return tf.nn.softmax(tf.reduce_mean(rows, 1) @ floats(8, 5) / 8, name="scores")


def ports(om):
    found = json.loads(harness.succeed(harness.OMTOOL, "inspect", "--json", om).stdout)
    return found["inputs"], found["outputs"]


def names(om):
    return tuple([port["name"] for port in side] for side in ports(om))


def refusal(folder, *flags):
    done = harness.execute(harness.OMFORGE, *flags, *FP16.flags, f"--output={folder / 'refused'}", cwd=folder)
    assert done.returncode == 255
    assert not (folder / "refused.om").exists()
    return done.stdout + done.stderr


def test_input_shape_orders_the_inputs_and_unread_nodes_are_the_outputs(tmp_path):
    def build(a, b, scale):
        tf.compat.v1.placeholder(tf.float32, [1], "labels")
        return tf.subtract(a, b * scale, name="difference"), tf.split(a, 2, name="halves")

    a, b, scale = floats(2, 3), floats(2, 3, seed=1), np.float32(3)
    graph = Graph.of(build, a, b, scale)
    om = harness.convert([*graph.save(tmp_path), "--input_shape=x1:2,3;x0:2,3", *FP16.flags], tmp_path / "m")
    assert names(om) == (["x1", "x0", "x2"], ["difference:0", "halves:0", "halves:1"])
    harness.assert_close(harness.run(om, [b, a, scale]), graph.expected(), FP16.limit)


def test_the_edges_stay_nhwc(tmp_path):
    om = Graph.of(lambda x: tf.nn.conv2d(x, floats(1, 1, 3, 4), 1, "SAME"), IMAGES).check(tmp_path)
    file = OmFile(om)
    (data,) = file.ops("Data")
    assert (data.output_desc[0].layout, list(data.output_desc[0].shape.dim)) == (b"NHWC", [2, 12, 10, 3])
    assert [port["format"] for side in ports(om) for port in side] == ["NHWC", "NHWC"]
    assert file.attrs(file.model)["framework_type"] == "TensorFlow"


@pytest.mark.parametrize("name", ["features", "features:0"])
def test_an_inner_node_becomes_the_input(tmp_path, name):
    graph = Graph.of(small_network, IMAGES)
    om = graph.convert(tmp_path, *FP16.flags, shapes=f"{name}:1,6,5,8")
    x = floats(1, 6, 5, 8)
    assert names(om) == ([name], ["scores:0"])
    want = evaluate(graph.definition, {"features": x}, graph.outputs)
    harness.assert_close(harness.run(om, [x]), want, FP16.limit)


def test_out_nodes_choose_the_outputs_and_their_types(tmp_path):
    graph = Graph.of(small_network, IMAGES)
    flags = ["--input_shape=x0:2,12,10,3", "--out_nodes=scores:0;features:0", "--output_type=features:0:FP16"]
    om = harness.convert([*graph.save(tmp_path), *flags, *FP16.flags], tmp_path / "m")
    got = harness.run(om, [IMAGES])
    assert names(om)[1] == ["scores:0", "features:0"]
    assert [x.dtype for x in got] == [np.float32, np.float16]
    harness.assert_close(got, evaluate(graph.definition, graph.feeds, names(om)[1]), FP16.limit)


VARYING = {
    "batch gears": ("-1,12,10,3", ["--dynamic_batch_size=1,3"], [(1, 12, 10), (3, 12, 10)]),
    "image gears": ("1,-1,-1,3", ["--dynamic_image_size=9,12;16,7"], [(1, 9, 12), (1, 16, 7)]),
    "dims gears": ("-1,-1,8,3", ["--dynamic_dims=1,5;2,8", "--input_format=ND"], [(1, 5, 8), (2, 8, 8)]),
    "ranges": ("1~4,4~20,-1,3", ["--kernels=none"], [(1, 4, 9), (3, 15, 16), (4, 20, 1)]),
}


@pytest.mark.parametrize("kind", VARYING)
def test_one_file_serves_several_shapes(tmp_path, kind):
    shape, flags, sizes = VARYING[kind]
    graph = Graph.of(small_network, IMAGES, open_axes=3)
    om = graph.convert(tmp_path, *flags, *harness.ORIGIN.flags, shapes=f"x0:{shape}")
    for size in sizes:
        x = floats(*size, 3)
        harness.assert_close(harness.run(om, [x]), graph.expected(x), harness.ORIGIN.limit)


AIPP = """aipp_op {
  aipp_mode: static  input_format: RGB888_U8  rbuv_swap_switch: true
  src_image_size_w: 14  src_image_size_h: 16
  crop: true  load_start_pos_w: 3  load_start_pos_h: 1  crop_size_w: 10  crop_size_h: 12
  mean_chn_0: 100  mean_chn_1: 110  mean_chn_2: 120
  var_reci_chn_0: 0.015625  var_reci_chn_1: 0.03125  var_reci_chn_2: 0.0078125
}"""


@pytest.mark.parametrize("gears", [[], ["--dynamic_batch_size=1,2"]], ids=["fixed", "gears"])
def test_aipp_feeds_an_nhwc_input(tmp_path, precision, gears):
    graph = Graph.of(lambda x: (small_network(x), x * 2), IMAGES)
    (tmp_path / "aipp.cfg").write_text(AIPP)
    flags = [f"--insert_op_conf={tmp_path / 'aipp.cfg'}", *gears, *precision.flags]
    om = graph.convert(tmp_path, *flags, shapes=f"x0:{-1 if gears else 2},12,10,3")
    raw = np.random.default_rng(0).integers(0, 256, (2, 16, 14, 3), np.uint8)
    x = (raw[:, 1:13, 3:13, ::-1] - np.float32([100, 110, 120])) / np.float32([64, 32, 128])
    harness.assert_close(harness.run(om, [raw]), graph.expected(x), precision.limit)


def with_training_branch(training):
    def build(x, *flag):
        weight = tf.constant(floats(3))
        return tf.cond(training(*flag), lambda: x + tf.random.normal(tf.shape(x)), lambda: x * weight)

    return build


@pytest.mark.parametrize("version", [1, 2])
def test_a_branch_that_only_training_takes_may_hold_anything(tmp_path, version):
    off = with_training_branch(lambda: tf.compat.v1.placeholder_with_default(False, []))
    assert not OmFile(Graph.of(off, IMAGES, version=version).check(tmp_path)).ops("If")

    om = Graph.of(with_training_branch(lambda flag: flag), IMAGES, False, version=version).check(tmp_path)
    with pytest.raises(harness.CommandError, match="branch"):
        harness.run(om, [IMAGES, np.array(True)])


def old_dropout(x, rate):
    with tf.name_scope("dropout"):
        return x / (1 - rate) * tf.floor((1 - rate) + tf.random.uniform(tf.shape(x)))


@pytest.mark.parametrize("dropout", [old_dropout, lambda x, rate: tf.nn.dropout(x, rate)], ids=["old", "new"])
def test_dropout_keeps_everything_at_a_rate_of_zero_and_refuses_any_other(tmp_path, dropout):
    om = Graph.of(dropout, IMAGES, np.float32(0)).check(tmp_path)
    with pytest.raises(harness.CommandError, match="branch"):
        harness.run(om, [IMAGES, np.float32(0.5)])
    graph = Graph.of(lambda x: dropout(x, tf.constant(0.5)), IMAGES)
    assert "at random" in refusal(tmp_path, *graph.save(tmp_path), "--input_shape=x0:2,12,10,3")


SETTINGS = {
    "flag": (with_training_branch(lambda flag: flag), np.bool_(False)),
    "mode": (with_training_branch(lambda mode: tf.equal(mode, 1)), np.int32(0)),
    "old rate": (old_dropout, np.float32(0)),
    "share to keep": (lambda x, share: tf.compat.v1.nn.dropout(x, keep_prob=share), np.float32(1)),
}


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", SETTINGS)
def test_a_training_setting_of_unknown_rank_is_one_number(tmp_path, name, version):
    build, value = SETTINGS[name]
    unranked = lambda x: build(x, tf.compat.v1.placeholder(value.dtype, None, "setting"))  # noqa: E731
    graph = Graph.of(unranked, IMAGES, version=version)
    want = evaluate(graph.definition, {"x0": IMAGES, "setting": value}, graph.outputs)
    for given, shape in (("", []), (";setting:1", [1])):
        om = graph.convert(tmp_path, *FP16.flags, shapes=f"x0:2,12,10,3{given}")
        harness.assert_close(harness.run(om, [IMAGES, np.reshape(value, shape)]), want, FP16.limit)


def test_any_other_input_of_unknown_rank_needs_a_shape(tmp_path):
    graph = Graph.of(lambda x: x * tf.compat.v1.placeholder(tf.float32, None, "gain"), IMAGES)
    assert '"gain" of unknown rank' in refusal(tmp_path, *graph.save(tmp_path), "--input_shape=x0:2,12,10,3")


def test_a_mask_of_unknown_rank_needs_a_shape(tmp_path):
    graph = Graph.of(lambda x: tf.where(tf.compat.v1.placeholder(tf.bool, None, "mask"), x, -x), IMAGES)
    assert '"mask" of unknown rank' in refusal(tmp_path, *graph.save(tmp_path), "--input_shape=x0:2,12,10,3")


@pytest.mark.parametrize(("open_axes", "hint"), [(3, "give x0:1,12,30,3"), (4, "channels last")])
def test_sizes_with_the_channels_first_are_told_where_they_go(tmp_path, open_axes, hint):
    graph = Graph.of(small_network, IMAGES, open_axes=open_axes)
    assert hint in refusal(tmp_path, *graph.save(tmp_path), "--input_shape=x0:1,3,12,30")


@pytest.mark.parametrize("marks", [("", "\n"), ("\ufeff", "\r\n")], ids=["clean", "windows"])
def test_a_graph_in_text_gives_the_same_results(tmp_path, marks):
    def build(x):
        y = tf.function(small_network)(x)
        return y * tf.constant(0.5, shape=[5]), tf.constant(-3, tf.int64), tf.cast(y, tf.float16) + 1.5

    graph = Graph.of(build, IMAGES)
    (tmp_path / "model.pbtxt").write_bytes(
        (marks[0] + str(graph.definition).replace("\n", marks[1])).encode()
    )
    flags = [f"--model={tmp_path / 'model.pbtxt'}", "--framework=3", "--input_shape=x0:2,12,10,3"]
    om = harness.convert([*flags, f"--out_nodes={';'.join(graph.outputs)}", *FP16.flags], tmp_path / "text")
    harness.assert_close(harness.run(om, [IMAGES]), graph.expected(), FP16.limit)


def test_an_old_placeholder_without_axes_has_any_shape(tmp_path):
    graph = Graph.of(lambda x: x * tf.constant([1.0, 2.0]), np.float32(1))
    graph.definition.versions.producer = 21
    assert '"x0" of unknown rank has no fixed shape' in refusal(tmp_path, *graph.save(tmp_path))
    om = graph.convert(tmp_path, *FP16.flags, shapes="x0:3,2")
    harness.assert_close(harness.run(om, [floats(3, 2)]), graph.expected(floats(3, 2)), FP16.limit)


@pytest.mark.parametrize("shape", [None, [None] * 4, [None, None, None, 3]])
def test_the_flag_to_paste_has_the_picture_before_the_channels(tmp_path, shape):
    graph = Graph.of(lambda x: x + tf.compat.v1.placeholder(tf.float32, shape, "image"), np.float32(1))
    assert "image:1,224,224,3" in refusal(tmp_path, *graph.save(tmp_path))


@pytest.mark.parametrize("listed", [[], [3], [3, 4], [3, 4, 5, 6]])
def test_a_constant_may_list_fewer_or_more_values_than_it_has(tmp_path, listed):
    graph = Graph.of(lambda x: x + tf.constant(1.0, shape=[3], name="c"), IMAGES)
    (constant,) = (node for node in graph.definition.node if node.name == "c")
    constant.attr["value"].tensor.float_val[:] = listed
    graph.check(tmp_path, precisions=[FP16])


def test_a_saved_model_is_told_how_to_freeze_it(tmp_path):
    module = tf.Module()
    module.weight = tf.Variable(floats(3))
    module.serve = tf.function(lambda x: x * module.weight, input_signature=[tf.TensorSpec([2, 3])])
    tf.saved_model.save(module, str(tmp_path / "saved"))
    for path in ("saved", "saved/saved_model.pb"):
        message = refusal(tmp_path, f"--model={tmp_path / path}", "--framework=3")
        assert "SavedModel" in message

    # What the message says to do works.
    recipe = message[message.index("from tensorflow") : message.index("as_text=False)") + 14]
    recipe = recipe.replace("FOLDER", repr(str(tmp_path / "saved"))).replace("'.'", repr(str(tmp_path)))
    exec(recipe, {"tf": tf})
    om = harness.convert([f"--model={tmp_path}/frozen.pb", "--framework=3", *FP16.flags], tmp_path / "m")
    harness.assert_close(harness.run(om, [floats(2, 3)]), [floats(2, 3) * floats(3)], FP16.limit)


def test_an_unfrozen_graph_and_a_checkpoint_are_told_how_to_freeze_them(tmp_path):
    def build(x):
        y = x * tf.compat.v1.get_variable("weight", [3])
        tf.compat.v1.train.export_meta_graph(str(tmp_path / "model.meta"))
        return y

    flags = Graph.of(build, IMAGES).save(tmp_path)
    message = refusal(tmp_path, *flags, "--input_shape=x0:2,12,10,3")
    assert "not frozen" in message and '"weight"' in message and "convert_variables_to_constants" in message
    message = refusal(tmp_path, f"--model={tmp_path / 'model.meta'}", "--framework=3")
    assert "checkpoint" in message and "convert_variables_to_constants" in message


def test_one_run_lists_every_unknown_operator(tmp_path):
    graph = Graph.of(lambda x: tf.math.lgamma(tf.math.digamma(tf.math.digamma(x))), IMAGES)
    message = refusal(tmp_path, *graph.save(tmp_path), "--input_shape=x0:2,12,10,3")
    assert "E19010" in message and "Digamma (2 node(s)" in message and "Lgamma (1 node(s)" in message


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], ["E10001", "--input_shape=x0:1,12,10,3"]),
        (["--input_shape=image:1,12,10,3"], ["E10016", '"x0"']),
        (["--input_shape=x0:1,12,10"], ["E10001", "3 sizes"]),
        (["--input_shape=x0:1,12,10,4"], ["E19025", '"Conv2D"']),
        (["--input_shape=x0:1,12,10,3", "--out_nodes=score:0"], ["E10016", '"scores:0"']),
        (["--input_shape=x0:1,12,10,3", "--out_nodes=scores:1"], ["E10003", '"scores:1"']),
    ],
)
def test_wrong_flags_are_told_what_to_type(tmp_path, flags, expected):
    message = refusal(tmp_path, *Graph.of(small_network, IMAGES).save(tmp_path), *flags)
    assert [text for text in expected if text not in message] == []


def test_another_framework_is_told_that_it_is_tensorflow(tmp_path):
    model, _ = Graph.of(small_network, IMAGES).save(tmp_path)
    assert "--framework=3" in refusal(tmp_path, model, "--framework=5")


def test_rewired_and_damaged_graphs_end_in_a_coded_error_or_a_file(tmp_path):
    def build(x):
        rows = tf.map_fn(lambda image: tf.cond(image[0, 0, 0] > 0, lambda: image, lambda: -image), x)
        return small_network(rows)

    rng = np.random.default_rng(0)
    for version in (1, 2):
        graph = Graph.of(build, IMAGES, version=version)
        flags = [*graph.save(tmp_path), "--input_shape=x0:2,12,10,3", *FP16.flags, f"--output={tmp_path}/m"]
        for _ in range(100):
            damaged = type(graph.definition).FromString(graph.definition.SerializeToString())
            nodes = [*damaged.node, *(node for f in damaged.library.function for node in f.node_def)]
            node, other = (nodes[i] for i in rng.integers(len(nodes), size=2))
            match rng.integers(4):
                case 0:
                    node.op = other.op
                case 1:
                    node.input[:1] = [other.name]
                case 2:
                    del node.input[-1:]
                case 3:
                    node.attr.clear()
            (tmp_path / "model.pb").write_bytes(damaged.SerializeToString())
            done = harness.execute(harness.OMFORGE, *flags, cwd=tmp_path)
            assert done.returncode in (0, 255) and "E19999" not in done.stdout + done.stderr, node
