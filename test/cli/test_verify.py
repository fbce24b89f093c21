"""--verify and omtool verify pass right files, and name the node and the cause in wrong ones."""

import itertools
import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import harness
from harness import OMFORGE, OMTOOL, execute, succeed
from networks import SAMPLE, SAMPLE_ARGS, SAMPLE_INPUT, Network

CHIP = ["--soc_version=Ascend310B4", "--kernels=none"]


def flags(model, *more):
    return [f"--model={model}", "--framework=5", *CHIP, f"--output={model.parent / 'out'}", *more]


def verify(model, *more):
    return execute(OMTOOL, "verify", model.parent / "out.om", f"--model={model}", "--framework=5", *more)


def blamed(done):
    """The source nodes that a failed verification names, the main one first."""
    place = re.search(r"first departs from the model at node (.*?\)):", done.stdout)
    assert place, done.stdout + done.stderr
    return re.findall(r'"([^"]+)"', place[1])


def figures(done):
    """The error, cosine and largest difference in each row."""
    return [
        [float(x) for x in row]
        for row in re.findall(r"^  (?:ok|DIFFERS) +(\S+) +(\S+) +(\S+)", done.stdout, re.M)
    ]


def tower(depth=5):
    """Conv_0, BatchNormalization_1, Relu_2, Conv_3 and so on, with a short cut around the middle."""
    net = Network()
    layers = [net.input(net.normal(1, 8, 10, 10))]
    for _ in range(depth):
        x = net.Conv(layers[-1], net.filter(8, 8, 3, 3), pads=[1] * 4)
        x = net.BatchNormalization(
            x, 1 + net.normal(8, scale=0.1), net.normal(8), net.normal(8), np.ones(8, "f")
        )
        layers.append(net.Relu(x))
    return net, net.Add(layers[1], layers[-1])


def change_constant(model, node, slot, change):
    proto = onnx.load(model)
    name = next(one for one in proto.graph.node if one.name == node).input[slot]
    tensor = next(one for one in proto.graph.initializer if one.name == name)
    values = numpy_helper.to_array(tensor).copy()
    change(values)
    tensor.CopyFrom(numpy_helper.from_array(values, name))
    onnx.save(proto, model)


def energy(folder):
    """A network whose Mul_2 and Add_3 leave float16's range only for large inputs."""
    net = Network()
    x = net.Relu(net.MatMul(net.input(net.normal(4, 16, scale=900)), net.filter(16, 16)))
    x = net.Sqrt(net.Add(net.Mul(x, net.Abs(x)), 1.0))
    model = net.save(folder, net.Relu(net.MatMul(x, net.filter(16, 16))))
    np.save(folder / "large.npy", net.inputs["x0"])
    return net, model


def test_every_published_model_passes(data, tmp_path):
    for case in harness.find_cases([data / "models"]):
        args = [*harness.case_args(case), *CHIP, f"--output={tmp_path / case.name}/out"]
        succeed(OMFORGE, *args, "--verify_input=.", "--verify_expected=.", cwd=case)
        model = [arg for arg in args if arg.startswith(("--model=", "--weight=", "--framework="))]
        [om] = (tmp_path / case.name).glob("*.om")  # with data-dependent shapes, the name has a suffix
        succeed(OMTOOL, "verify", om, *model, cwd=case)


def test_figures_are_those_that_numpy_gives(tmp_path):
    net, output = tower()
    model = net.save(tmp_path, output)
    [array] = harness.save_arrays(tmp_path, "input", [net.inputs["x0"]])
    done = succeed(OMFORGE, *flags(model, f"--verify_input={array}"))
    [got], [want] = (
        harness.run(tmp_path / "out.om", [net.inputs["x0"]]),
        harness.reference(model, [net.inputs["x0"]]),
    )
    cosine = np.vdot(got, want) / np.linalg.norm(got) / np.linalg.norm(want)
    expected = [harness.relative_error(got, want), cosine, np.abs(got - want).max()]
    assert figures(done) == [pytest.approx(expected, rel=0.02)]


def test_verifying_leaves_the_same_file_and_nothing_else(tmp_path):
    files = []
    for index, more in enumerate([[], ["--verify"]]):
        folder = tmp_path / str(index)
        succeed(OMFORGE, *SAMPLE_ARGS, *CHIP, f"--output={folder}/out", *more)
        assert [path.name for path in folder.iterdir()] == ["out.om"]
        files.append(folder / "out.om")
    succeed(OMTOOL, "diff", *files)


@pytest.mark.parametrize(
    ("node", "slot"), [("Conv_0", 1), ("Conv_6", 1), ("BatchNormalization_10", 2), ("Conv_12", 1)]
)
@pytest.mark.parametrize("size", [3, 0.01])
def test_a_wrong_weight_is_named(node, slot, size, precision, tmp_path):
    net, output = tower()
    model = net.save(tmp_path, output)
    succeed(OMFORGE, *flags(model, *precision.flags))
    assert verify(model).returncode == 0
    change_constant(model, node, slot, lambda values: np.put(values, 5, values.flat[5] + size))
    done = verify(model)
    assert done.returncode == 1
    assert node in blamed(done)
    assert len(blamed(done)) <= 4
    assert "weights in the file are not those of the model" in done.stdout


def test_a_damaged_weight_in_the_file_is_named(tmp_path):
    net = Network()
    x = net.input(net.normal(2, 16))
    marked = np.full((16, 16), 0.0625, np.float32)
    for weight in (net.filter(16, 16), marked, net.filter(16, 16)):
        x = net.Tanh(net.MatMul(x, weight))
    model = net.save(tmp_path, x)
    succeed(OMFORGE, *flags(model))
    om, stored = tmp_path / "out.om", marked.astype(np.float16).tobytes()
    assert stored in om.read_bytes()
    om.write_bytes(om.read_bytes().replace(stored, np.float16(9).tobytes() + stored[2:]))
    done = verify(model)
    assert blamed(done)[0] == "MatMul_2"
    assert "1 of the 256 stored elements" in done.stdout


def test_another_operator_is_named(tmp_path):
    def build(middle):
        net = Network()
        x = net.Sin(net.MatMul(net.input(net.normal(2, 16)), net.filter(16, 16)))
        x = getattr(net, middle)(x)
        net.nodes[-1].name = "middle"
        return net.save(tmp_path, net.Softmax(net.MatMul(x, net.filter(16, 16, scale=4))))

    succeed(OMFORGE, *flags(build("Sigmoid")))
    done = verify(build("Tanh"))
    assert done.returncode == 1
    assert blamed(done)[0] == "middle"


@pytest.mark.parametrize("wrong", ["x * Rsqrt(y + 1)", "x * Rsqrt(y) * 1.2"])
def test_a_bad_rule_is_named(wrong, precision, tmp_path):
    net = Network()
    x = net.Tanh(net.MatMul(net.input(net.normal(2, 16)), net.filter(16, 16)))
    x = net.Div(x, net.Sqrt(net.Sigmoid(x)))
    model = net.save(tmp_path, net.MatMul(net.Relu(x), net.filter(16, 16)))
    rules = tmp_path / "my.rules"
    args = flags(model, *precision.flags, f"--rules={rules}", "--verify")
    rules.write_text(f"rule Mine match RealDiv(x, Sqrt(y)) give {wrong}")
    done = execute(OMFORGE, *args)
    assert blamed(done)[0] == "Div_4"
    assert "without --rules it is right" in done.stdout
    assert not list(tmp_path.glob("out*"))
    rules.write_text("rule Mine match RealDiv(x, Sqrt(y)) give x * Rsqrt(y)")
    succeed(OMFORGE, *args)


def test_an_overflow_from_the_data_is_named_and_repaired(tmp_path):
    net, model = energy(tmp_path)
    succeed(OMFORGE, *flags(model, "--verify"))
    earlier = (tmp_path / "out.om").read_bytes()

    large = f"--verify_input={tmp_path / 'large.npy'}"
    done = execute(OMFORGE, *flags(model, large))
    assert done.returncode == 255
    assert "E20110" in done.stdout
    assert "overflows at 65504" in done.stdout
    assert blamed(done)[0] == "Mul_3"
    assert (tmp_path / "out.om").read_bytes() == earlier

    # The three nodes that meet the large values are needed, and no others.
    repair = tmp_path / "out.keep_dtype"
    nodes = repair.read_text().split()
    assert sorted(nodes) == ["Add_4", "Mul_3", "Sqrt_5"]
    succeed(OMFORGE, *flags(model, large, f"--keep_dtype={repair}"))
    arrays = [net.inputs["x0"]]
    harness.assert_close(harness.run(tmp_path / "out.om", arrays), harness.reference(model, arrays), 3e-2)
    for fewer in itertools.combinations(nodes, 2):
        (tmp_path / "fewer").write_text("\n".join(fewer))
        assert execute(OMFORGE, *flags(model, large, f"--keep_dtype={tmp_path / 'fewer'}")).returncode == 255


def test_omtool_repairs_when_asked_and_keeps_earlier_entries(tmp_path):
    _, model = energy(tmp_path)
    (tmp_path / "mine").write_text("Sqrt_5\n")
    succeed(OMFORGE, *flags(model, "--keep_dtype=mine"), cwd=tmp_path)
    done = verify(model, "--input", tmp_path / "large.npy")
    assert done.returncode == 1
    assert "--repair" in done.stdout
    assert verify(model, "--input", tmp_path / "large.npy", "--repair", tmp_path / "list").returncode == 1
    assert sorted((tmp_path / "list").read_text().split()) == ["Add_4", "Mul_3", "Sqrt_5"]


def test_no_repair_is_offered_where_none_helps(tmp_path):
    net = Network()
    model = net.save(
        tmp_path, net.Mul(net.input(net.normal(8, scale=1e3)), net.input(net.normal(8, scale=1e3)))
    )
    inputs = ",".join(map(str, harness.save_arrays(tmp_path, "input", list(net.inputs.values()))))
    done = execute(OMFORGE, *flags(model, f"--verify_input={inputs}", "--output_type=FP16"))
    assert "no list for --keep_dtype is enough" in done.stdout
    assert not list(tmp_path.glob("out*"))


def test_seeded_inputs_are_valid_ids_and_masks(tmp_path):
    net = Network()
    ids, mask = (
        net.input(np.zeros((2, 24), np.int64), "tokens"),
        net.input(np.ones((2, 24), "f"), "attention_mask"),
    )
    # Any other id would stop the run, and any other mask would give a NaN.
    rows = net.Gather(net.normal(5, 8), net.Cast(ids, to=onnx.TensorProto.INT32))
    model = net.save(
        tmp_path, rows, net.Log(net.ReduceSum(net.Sqrt(net.Mul(mask, net.Sub(1.0, net.Neg(mask))))))
    )
    done = succeed(OMFORGE, *flags(model, "--verify"))
    assert figures(done)[0][2] > 0
    assert "proves little" not in done.stdout


def test_a_silent_output_is_pointed_out(tmp_path):
    net = Network()
    model = net.save(tmp_path, net.Relu(net.Sub(net.input(net.normal(8)), 50.0)))
    assert "proves little" in succeed(OMFORGE, *flags(model, "--verify")).stdout


def test_every_gear_is_verified(tmp_path):
    gears = ["--input_shape=image:-1,3,32,32", "--dynamic_batch_size=1,2,4", f"--output={tmp_path}/out"]
    done = succeed(OMFORGE, *SAMPLE_ARGS, *CHIP, *gears, "--verify")
    assert re.findall(r"seeded inputs \[(\d),", done.stdout) == ["1", "2", "4"]

    retrained = execute(OMTOOL, "verify", tmp_path / "out.om", "--model", SAMPLE.with_name("retrained.onnx"))
    assert retrained.returncode == 1
    assert blamed(retrained)[0] in {node.name for node in onnx.load(SAMPLE).graph.node}


def test_a_range_is_verified_at_both_ends(precision, tmp_path):
    more = [*precision.flags, "--input_shape=image:1~3,3,32,32", "--output=out", "--verify"]
    done = succeed(OMFORGE, *SAMPLE_ARGS, *CHIP, *more, cwd=tmp_path)
    assert re.findall(r"seeded inputs \[(\d),", done.stdout) == ["1", "3"]
    [om] = tmp_path.glob("out*.om")
    retrained = execute(OMTOOL, "verify", om, "--model", SAMPLE.with_name("retrained.onnx"))
    assert blamed(retrained)[0] in {node.name for node in onnx.load(SAMPLE).graph.node}
    np.concatenate([SAMPLE_INPUT] * 2).tofile(tmp_path / "two.bin")
    succeed(OMTOOL, "verify", om, "--model", SAMPLE, "--input=two.bin", "--report=page.html", cwd=tmp_path)
    succeed(OMTOOL, "run", om, "--input=two.bin", "--output-dir=run", "--dump-all", "--profile", cwd=tmp_path)


def masked_cache(folder, spare):
    """Its mask must be as long as the cache, the new token and `spare` more."""
    net = Network()
    token, mask, cache = (net.input(net.normal(*shape)) for shape in ((1, 1), (1, 5 + spare), (1, 4, 1)))
    row = net.Concat(net.Squeeze(cache, [2]), token, net.normal(1, spare), axis=1)
    model = net.model([net.Mul(row, mask)])
    for port in model.graph.input[1:]:
        port.type.tensor_type.shape.dim[1].dim_param = port.name
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def test_seeded_sizes_follow_a_decoders_mask(tmp_path):
    done = succeed(OMFORGE, *flags(masked_cache(tmp_path, 0), "--input_shape=x1:1,-1;x2:1,-1,1", "--verify"))
    assert "seeded inputs [1,1] [1,65] [1,64,1]" in done.stdout


def test_upper_ends_that_the_model_refuses_fail(tmp_path):
    net = Network()
    x = net.input(net.normal(1, 8))
    model = net.model([net.Add(x, net.Slice(net.normal(1, 100), [0, 0], net.Shape(x)))])
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "length"
    onnx.save(model, tmp_path / "model.onnx")
    done = execute(OMFORGE, *flags(tmp_path / "model.onnx", "--input_shape=x0:1,1~200", "--verify"))
    assert "E10001: seeded inputs [1,200] do not suit the model" in done.stdout
    assert not list(tmp_path.glob("*.om"))


def test_seeded_sizes_that_the_model_refuses_are_left_out(tmp_path):
    model = masked_cache(tmp_path, 3)
    done = succeed(OMFORGE, *flags(model, "--input_shape=x1:1,1~104;x2:1,1~100,1", "--verify"))
    assert "on seeded inputs [1,1] [1,104] [1,100,1]" in done.stdout
    assert "left out, since seeded inputs [1,1] [1,64] [1,64,1] do not suit" in done.stdout
    done = execute(OMFORGE, *flags(model, "--input_shape=x1:1,-1;x2:1,-1,1", "--verify"))
    assert done.returncode == 255
    assert re.search(r"(?s)E10001: seeded inputs .* do not suit.*--verify_input", done.stdout)


@pytest.mark.parametrize(
    "settings",
    [
        "aipp_mode: static input_format: YUV420SP_U8 csc_switch: false var_reci_chn_0: 0.004",
        "aipp_mode: dynamic max_src_image_size: 8192",
    ],
)
@pytest.mark.parametrize("gears", [[], ["--input_shape=image:-1,3,32,32", "--dynamic_batch_size=1,2"]])
def test_aipp_is_verified(settings, gears, tmp_path):
    (tmp_path / "aipp.cfg").write_text(f"aipp_op {{ {settings} }}")
    more = [f"--insert_op_conf={tmp_path}/aipp.cfg", f"--output={tmp_path}/out", *gears, "--verify"]
    assert figures(succeed(OMFORGE, *SAMPLE_ARGS, *CHIP, *more))
    (tmp_path / "aipp.cfg").unlink()
    succeed(OMTOOL, "verify", tmp_path / "out.om", "--model", SAMPLE)
    assert (
        execute(
            OMTOOL, "verify", tmp_path / "out.om", "--model", SAMPLE.with_name("retrained.onnx")
        ).returncode
        == 1
    )


def test_expected_outputs_catch_what_a_shared_kernel_cannot(tmp_path):
    succeed(OMFORGE, *SAMPLE_ARGS, *CHIP, f"--output={tmp_path}/out")
    [want] = harness.reference(SAMPLE, [SAMPLE_INPUT])
    command = [OMTOOL, "verify", tmp_path / "out.om", "--model", SAMPLE, "--expected", tmp_path / "want.npy"]
    image = ["--input", SAMPLE.with_name("image.npy")]
    np.save(tmp_path / "want.npy", want)
    assert execute(*command).returncode == 2
    assert execute(*command, *image).returncode == 0
    np.save(tmp_path / "want.npy", want * 1.1)
    done = execute(*command, *image)
    assert done.returncode == 1
    assert "as omforge reads it" in done.stdout
    assert execute(*command, *image, "--limit=0.2").returncode == 0


@pytest.mark.parametrize("name", ["2026_1_1_0_0_0/out_output_0.bin", "image_0.npy", "image_output_0.txt"])
def test_device_outputs_are_compared_with_the_model(name, tmp_path):
    succeed(OMFORGE, *SAMPLE_ARGS, *CHIP, f"--output={tmp_path}/out")
    SAMPLE_INPUT.tofile(tmp_path / "image.bin")
    path = tmp_path / "device" / name
    path.parent.mkdir(parents=True)
    [want] = harness.reference(SAMPLE, [SAMPLE_INPUT])
    for values, status in [(want, 0), (want[:, ::-1].copy(), 1)]:
        {".bin": lambda p, x: x.tofile(p), ".npy": np.save, ".txt": np.savetxt}[path.suffix](path, values)
        more = ["--input", tmp_path / "image.bin", "--device-output", tmp_path / "device"]
        done = execute(OMTOOL, "verify", tmp_path / "out.om", "--model", SAMPLE, *more)
        assert done.returncode == status, done.stdout + done.stderr


def test_a_vendor_file_is_simulated(data):
    folder = data / "vendor-om" / "nanotrack-optg"
    done = succeed(OMTOOL, "verify", folder / "backT.om", "--model", folder / "nanotrack_backbone127.onnx")
    assert "This is a simulation" in done.stdout


def test_a_failed_simulation_stops_the_hand_over(tmp_path):
    _, model = energy(tmp_path)
    args = [f"--model={model}", "--framework=5", CHIP[0], "--emit=air", f"--output={tmp_path}/out"]
    done = execute(OMFORGE, *args, f"--verify_input={tmp_path / 'large.npy'}")
    assert "the simulation first departs" in done.stdout
    assert not (tmp_path / "out.air").exists()
    assert "This is a simulation" in succeed(OMFORGE, *args, "--verify").stdout
    assert (tmp_path / "out.air").exists()


@pytest.mark.parametrize("name", ["my input", "input - copy", "input -v2", "输入 -- 'a'"])
def test_recorded_flags_with_blanks_are_understood(name, tmp_path):
    net = Network()
    model = net.save(tmp_path, net.Tanh(net.input(net.normal(2, 3), name)))
    succeed(OMFORGE, *flags(model, "--input_shape", f"{name}:5,3", "-log", "error"))
    assert "[5,3]" in verify(model).stdout


def test_a_page_or_repair_replaces_no_input(tmp_path):
    net, output = tower(1)
    model = net.save(tmp_path, output)
    succeed(OMFORGE, *flags(model))
    (mine := tmp_path / "mine").write_text("")
    for reads, writes in (("--input", "--report"), ("--keep_dtype", "--repair")):
        assert "would replace" in verify(model, f"{reads}={mine}", f"{writes}={mine}").stderr


def test_mistakes_are_refused(tmp_path):
    net, output = tower(1)
    model = net.save(tmp_path, output)
    succeed(OMFORGE, *flags(model))
    np.save(tmp_path / "small.npy", np.zeros(3, "f"))
    for more in (
        ["--input", tmp_path / "small.npy"],
        ["--input", tmp_path / "none.npy"],
        ["--no_such_flag=1"],
    ):
        done = verify(model, *more)
        assert (done.returncode, "Solution" in done.stderr) == (2, True), done.stdout + done.stderr
    assert execute(OMTOOL, "verify", tmp_path / "out.om", "--model", SAMPLE).returncode == 2
    assert "E10001" in execute(OMFORGE, *flags(model, "--verify_limit=lots")).stdout


def test_seeded_switches_are_set_for_inference(tmp_path):
    """The branch for training cannot be converted, so a run that took it would fail."""
    graph = """<ir_version: 8, opset_import: ["" : 18]>
        g (float[4] x, bool is_training, float keep_prob, float rate) => (float[4] y)
            <float zero = {0}, float one = {1}, int64[1] three = {3}> {
            keeps = Equal(keep_prob, one)
            drops_none = Equal(rate, zero)
            infers = Not(is_training)
            both = And(keeps, drops_none)
            plain = And(both, infers)
            y = If(plain) <then_branch = t () => (float[4] p) { p = Relu(x) },
                           else_branch = e () => (float[4] p) { p = Reshape(x, three) }> }"""
    onnx.save(onnx.parser.parse_model(graph), tmp_path / "model.onnx")
    succeed(OMFORGE, *flags(tmp_path / "model.onnx", "--verify"))


def test_an_output_that_is_cut_to_whole_numbers_passes(tmp_path):
    def scaled(factor):
        net = Network()
        return net.save(tmp_path, net.Mul(net.Sigmoid(net.input(net.normal(64))), factor))

    succeed(OMFORGE, *flags(scaled(9.0), "--output_type=UINT8", "--verify"))
    assert verify(scaled(14.0), "--limit=0.03").returncode == 1


@pytest.mark.parametrize("form", ["text", "floats"])
@pytest.mark.parametrize("op", ["ArgMax", "Greater"])
def test_whole_numbers_must_be_equal_in_whatever_form_they_are_expected(tmp_path, op, form):
    net = Network()
    x = net.normal(8, 5)
    y = net.ArgMax(net.input(x), axis=1) if op == "ArgMax" else net.Greater(net.input(x), 0.0)
    model = net.save(tmp_path, y)
    (right,) = harness.reference(model, [x])
    np.save(tmp_path / "x.npy", x)
    path = tmp_path / ("want.txt" if form == "text" else "want.npy")
    given = [
        "--precision_mode_v2=origin",
        f"--verify_input={tmp_path / 'x.npy'}",
        f"--verify_expected={path}",
    ]
    for want, status in ((right, 0), (right.astype(int) ^ 1, 255)):
        (np.savetxt if form == "text" else np.save)(path, want.astype(np.float32))
        assert execute(OMFORGE, *flags(model, *given)).returncode == status


def test_a_devices_text_may_be_cut_to_whole_numbers(tmp_path):
    net = Network()
    x = net.normal(64)
    model = net.save(tmp_path, net.Mul(net.Sigmoid(net.input(x)), 3.0))
    succeed(OMFORGE, *flags(model, "--output_type=UINT8"))
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "device").mkdir()
    given = [f"--input={tmp_path / 'x.npy'}", f"--device-output={tmp_path / 'device'}"]
    for shift, status in ((0, 0), (2, 1)):
        np.savetxt(tmp_path / "device/x_output_0.txt", np.floor(harness.reference(model, [x])[0]) + shift)
        assert verify(model, *given).returncode == status


def test_a_seeded_number_avoids_the_special_case_that_skips_the_model(tmp_path):
    def guarded(op):
        net = Network()
        x, temperature = net.input(net.normal(2, 8)), net.input(np.float32([0.7]))
        scores = getattr(net, op)(net.MatMul(x, net.filter(8, 8)), temperature)
        return net.save(tmp_path, net.Where(net.Equal(temperature, 0.0), x, scores))

    succeed(OMFORGE, *flags(guarded("Div"), "--verify"))
    assert verify(guarded("Sub")).returncode == 1
