"""Image preprocessing built into a model (--insert_op_conf)."""

import json
import re
import struct

import numpy as np
import pytest

import harness
from device import emulator
from harness import FP16
from networks import SAMPLE, SAMPLE_ARGS, Network
from om_file import OmFile, Partition, value_of
from tensorflow_graphs import Graph, floats, tf

FORMATS = ("YUV420SP_U8", "XRGB8888_U8", "RGB888_U8", "YUV400_U8")
JPEG_TO_RGB = [[256, 0, 359], [256, -88, -183], [256, 454, 0]]
YUV_TO_BGR = [[298, 516, 0], [298, -100, -208], [298, 0, 409]]
RGB_TO_YUV = [[66, 129, 25], [-38, -74, 112], [112, -94, -18]]
SIDES = ("top", "bottom", "left", "right")

RGB = {"aipp_mode": "static", "input_format": "RGB888_U8"}
NV12 = {"aipp_mode": "static", "input_format": "YUV420SP_U8", "csc_switch": True}
DYNAMIC = {"aipp_mode": "dynamic", "max_src_image_size": 4000}
# From a source of 22 by 14 to 16 by 12.
WINDOW = {
    **{"src_image_size_w": 22, "src_image_size_h": 14},
    **{"crop": True, "load_start_pos_w": 6, "load_start_pos_h": 2, "crop_size_w": 13, "crop_size_h": 9},
    **{"padding": True, "left_padding_size": 1, "right_padding_size": 2, "top_padding_size": 3},
}


def numbered(stem, values):
    return {f"{stem}_{index}": value for index, value in enumerate(values)}


def matrix_keys(rows):
    return {f"matrix_r{i}c{j}": value for i, row in enumerate(rows) for j, value in enumerate(row)}


NORMALISE = (
    numbered("mean_chn", [104, 17, 123])
    | numbered("min_chn", [0.5, 20.25, 3.0])
    | numbered("var_reci_chn", [1 / 58.4, -0.5, 1 / 255])
)


def config(*blocks):
    lines = ("".join(f"  {key}: {value}\n" for key, value in block.items()) for block in blocks)
    return "".join(f"aipp_op {{\n{body}}}\n" for body in lines)


def convert(folder, text, *flags, shapes=((2, 3, 12, 16),), precision=FP16, dtype=np.float32):
    """Converts a model whose outputs are its inputs, so that they show what AIPP gives."""
    net = Network()
    model = net.save(folder, *(net.Identity(net.input(np.zeros(shape, dtype))) for shape in shapes))
    (folder / "aipp.cfg").write_bytes(text.encode())
    flags = (f"--model={model}", "--framework=5", f"--insert_op_conf={folder / 'aipp.cfg'}", *flags)
    return harness.convert([*flags, *precision.flags], folder / "model")


def raw_images(block, batch, height, width):
    height, width = block.get("src_image_size_h") or height, block.get("src_image_size_w") or width
    rows, depth = {
        "YUV420SP_U8": (height * 3 // 2, 1),
        "XRGB8888_U8": (height, 4),
        "RGB888_U8": (height, 3),
        "YUV400_U8": (height, 1),
    }[block["input_format"]]
    return np.random.default_rng(0).integers(0, 256, (batch, rows, width, depth), np.uint8)


def per_channel(block, stem, defaults):
    return np.array([block.get(f"{stem}_{index}", default) for index, default in enumerate(defaults)])


def preprocess(block, raw, height, width):
    """AIPP in real numbers, on whole arrays. The result is NCHW."""
    is_yuv = block["input_format"] == "YUV420SP_U8"
    pixels = raw.astype(np.float64)
    if is_yuv:
        luma, chroma = np.split(pixels, [raw.shape[1] * 2 // 3], axis=1)
        chroma = chroma.reshape(*chroma.shape[:2], -1, 2).repeat(2, axis=1).repeat(2, axis=2)
        pixels = np.concatenate([luma, chroma], axis=3)
    pixels = pixels[..., -3:] if block.get("ax_swap_switch") else pixels[..., :3]
    if block.get("rbuv_swap_switch"):
        pixels = pixels[..., [0, 2, 1] if is_yuv else [2, 1, 0]]
    if block.get("crop"):
        pixels = pixels[:, block.get("load_start_pos_h", 0) :, block.get("load_start_pos_w", 0) :]
        pixels = pixels[:, : block.get("crop_size_h") or height, : block.get("crop_size_w") or width]
    if block.get("csc_switch"):
        usual = matrix_keys(YUV_TO_BGR if is_yuv else RGB_TO_YUV)
        matrix = np.reshape([block.get(key, value) for key, value in usual.items()], (3, 3)).T / 256
        bias = per_channel(block, "input_bias" if is_yuv else "output_bias", [16, 128, 128])
        # Half a level, for the fraction that integer arithmetic drops.
        pixels = np.clip(((pixels - bias) @ matrix if is_yuv else pixels @ matrix + bias) - 0.5, 0, 255)
    offset = per_channel(block, "mean_chn", [0] * 3) + per_channel(block, "min_chn", [0] * 3)
    channels = pixels.shape[3]
    pixels = (pixels - offset[:channels]) * per_channel(block, "var_reci_chn", [1] * channels)
    pads = [block.get(f"{side}_padding_size", 0) if block.get("padding") else 0 for side in SIDES]
    pixels = np.pad(
        pixels, [(0, 0), pads[:2], pads[2:], (0, 0)], constant_values=block.get("padding_value", 0)
    )
    return pixels.transpose(0, 3, 1, 2)


def assert_within_a_level(got, block, raw):
    want = preprocess(block, raw, *got.shape[2:])
    level = np.abs(per_channel(block, "var_reci_chn", [1] * want.shape[1]))
    assert got.shape == want.shape
    assert np.max(np.abs(got - want) / level[:, None, None]) <= 1


def inputs_of(om):
    return json.loads(harness.succeed(harness.OMTOOL, "inspect", "--json", om).stdout)["inputs"]


STEPS = {
    "NV12 to BGR": NV12,
    "NV21 to RGB": NV12 | {"rbuv_swap_switch": True, "input_bias_0": 0} | matrix_keys(JPEG_TO_RGB),
    "NV12 as it is": NV12 | {"csc_switch": False},
    "BGR": RGB | {"rbuv_swap_switch": True},
    "RGB to YUV": RGB | {"csc_switch": True},
    "RGBX": RGB | {"input_format": "XRGB8888_U8"},
    "XBGR": RGB | {"input_format": "XRGB8888_U8", "ax_swap_switch": True, "rbuv_swap_switch": True},
    "grey": RGB | {"input_format": "YUV400_U8"},
}


@pytest.mark.parametrize("steps", STEPS)
def test_each_format_with_crop_and_padding(tmp_path, steps, precision):
    block = STEPS[steps] | WINDOW | NORMALISE | {"padding_value": -7.5}
    om = convert(
        tmp_path, config(block), shapes=[(2, 1 if steps == "grey" else 3, 12, 16)], precision=precision
    )
    raw = raw_images(block, 2, 12, 16)
    for (got,) in (harness.run(om, [raw]), *emulator.run(om, [raw])):
        assert_within_a_level(got, block, raw)


@pytest.mark.parametrize("steps", ["NV21 to RGB", "XBGR", "grey"])
def test_a_tensorflow_model_takes_its_channels_last(tmp_path, steps, precision):
    block = STEPS[steps] | WINDOW | NORMALISE | {"padding_value": -7.5}
    channels = 1 if steps == "grey" else 3
    graph = Graph.of(
        lambda x: (tf.identity(x), tf.nn.conv2d(x, floats(3, 3, channels, 4), 1, "SAME")),
        floats(2, 12, 16, channels),
    )
    (tmp_path / "aipp.cfg").write_text(config(block))
    om = graph.convert(tmp_path, f"--insert_op_conf={tmp_path / 'aipp.cfg'}", *precision.flags)
    raw = raw_images(block, 2, 12, 16)
    for image, features in (harness.run(om, [raw]), *emulator.run(om, [raw])):
        assert_within_a_level(image.transpose(0, 3, 1, 2), block, raw)
        harness.assert_close([features], graph.expected(image)[1:], precision.limit)


def test_a_network_takes_a_frame_as_opencv_holds_it(tmp_path, precision):
    block = NV12 | numbered("mean_chn", [128] * 3) | numbered("var_reci_chn", [1 / 64] * 3)
    block |= matrix_keys(np.eye(3, dtype=int) * 256) | numbered("input_bias", [0] * 3)
    (tmp_path / "aipp.cfg").write_text(config(block))
    om = harness.convert(
        [*SAMPLE_ARGS, *precision.flags, f"--insert_op_conf={tmp_path}/aipp.cfg"], tmp_path / "m"
    )
    raw = raw_images(block, 1, 32, 32)
    image = preprocess(block | {"csc_switch": False}, raw, 32, 32).astype(np.float32)
    harness.assert_close(
        harness.run(om, [raw.squeeze()]), harness.reference(SAMPLE, [image]), precision.limit
    )


def test_a_uint8_model_with_one_channel_gets_the_first_without_normalising(tmp_path):
    om = convert(tmp_path, config(RGB | NORMALISE), shapes=[(1, 1, 4, 6)], dtype=np.uint8)
    raw = raw_images(RGB, 1, 4, 6)
    np.testing.assert_array_equal(harness.run(om, [raw])[0][:, 0], raw[..., 0])


def test_blocks_choose_their_inputs(tmp_path):
    blocks = NV12 | {"related_input_rank": 2}, RGB | NORMALISE | {"related_input_name": '"x0"'}
    om = convert(tmp_path, config(*blocks), shapes=[(1, 3, 4, 6), (5,), (1, 3, 8, 2)])
    arrays = [raw_images(RGB, 1, 4, 6), np.arange(5, dtype=np.float32), raw_images(NV12, 1, 8, 2)]
    first, second, third = harness.run(om, arrays)
    assert_within_a_level(first, blocks[1], arrays[0])
    np.testing.assert_array_equal(second, arrays[1])
    assert_within_a_level(third, blocks[0], arrays[2])


@pytest.mark.parametrize(
    ("block", "flags", "gears", "dims"),
    [
        (
            NV12 | WINDOW,
            ["--input_shape=x0:-1,3,12,16", "--dynamic_batch_size=3,1"],
            {(3,): (3, 12, 16), (1,): (1, 12, 16)},
            [-1, 14, 22, 3],
        ),
        (
            NV12,
            ["--input_shape=x0:1,3,-1,-1", "--dynamic_image_size=4,8;8,6"],
            {(4, 8): (1, 4, 8), (8, 6): (1, 8, 6)},
            [1, -1, -1, 3],
        ),
    ],
)
def test_gears(tmp_path, block, flags, gears, dims):
    om = convert(tmp_path, config(block), *flags)
    port = inputs_of(om)[0]
    assert (port["dims"], port["format"]) == (dims, "NHWC")
    file = OmFile(om)
    assert len(file.attrs(file.ops("Data")[0])["_aipp_inputs"]) == len(gears)
    for gear, sizes in gears.items():
        raw = raw_images(block, *sizes)
        (got,) = harness.run(om, [raw])
        assert_within_a_level(got, block, raw)
        ((buffer,),) = emulator.run(om, [np.resize(raw, port["size"]), np.int32(gear)])
        np.testing.assert_array_equal(buffer.ravel()[: got.size], got.ravel())


def dynamic_settings(blocks):
    """What aclmdlSetInputAIPP passes. The first block speaks for the batch."""

    def numbers(block, *keys):
        return [block.get(key, 0) for key in keys]

    first = blocks[0]
    packed = struct.pack(
        "<5B3x2i9h6x6B18x",
        FORMATS.index(first["input_format"]) + 1,
        *numbers(first, "csc_switch", "rbuv_swap_switch", "ax_swap_switch"),
        len(blocks),
        *numbers(first, "src_image_size_w", "src_image_size_h", *matrix_keys(JPEG_TO_RGB)),
        *per_channel(first, "output_bias", [16, 128, 128]),
        *per_channel(first, "input_bias", [16, 128, 128]),
    )
    for block in blocks:
        packed += struct.pack(
            "<3B5x4i16x4i4h8e16x",
            *numbers(block, "crop", "resize", "padding"),
            *numbers(block, "load_start_pos_w", "load_start_pos_h", "crop_size_w", "crop_size_h"),
            *numbers(block, *(f"{side}_padding_size" for side in SIDES)),
            *per_channel(block, "mean_chn", [0] * 4),
            *per_channel(block, "min_chn", [0] * 4),
            *per_channel(block, "var_reci_chn", [1] * 4),
        )
    return np.frombuffer(packed, np.uint8)


@pytest.mark.parametrize("steps", ["NV21 to RGB", "XBGR"])
def test_dynamic_settings_differ_by_image(tmp_path, steps):
    om = convert(tmp_path, config(DYNAMIC))
    assert [(port["name"], port["dims"], port["size"]) for port in inputs_of(om)] == [
        ("x0", [2, -1, -1, -1], 4000),
        ("ascend_dynamic_aipp_data", [256], 256),
    ]
    assert len(OmFile(om).ops("AippData")) == 1
    blocks = [STEPS[steps] | WINDOW, STEPS[steps] | WINDOW | NORMALISE | {"load_start_pos_w": 2}]
    raw, settings = raw_images(blocks[0], 2, 12, 16), dynamic_settings(blocks)
    for (got,) in (harness.run(om, [raw, settings]), *emulator.run(om, [np.resize(raw, 4000), settings])):
        for index, block in enumerate(blocks):
            assert_within_a_level(got[[index]], block, raw[[index]])


def test_the_runtime_is_told_the_rank_of_an_input_that_a_block_names(tmp_path):
    """aclmdlSetInputAIPP checks the settings against the input of that rank."""
    om = convert(tmp_path, config(DYNAMIC | {"related_input_name": '"x1"'}), shapes=[(5,), (1, 3, 4, 6)])
    file = OmFile(om)
    for op in (file.op("x1"), *file.ops("AippData")):
        settings = {entry.key: value_of(entry.value) for entry in file.attrs(op)["aipp"].attr}
        assert settings[b"related_input_rank"] == 1


def test_the_choice_of_gear_comes_before_the_dynamic_settings(tmp_path):
    flags = ("--input_shape=x0:-1,3,12,16", "--dynamic_batch_size=1,2", "--verify")
    om = convert(tmp_path, config(DYNAMIC), *flags)
    assert [(port["name"], port["format"]) for port in inputs_of(om)] == [
        ("x0", "NHWC"),
        ("ascend_mbatch_shape_data", "ND"),
        ("ascend_dynamic_aipp_data", "ND"),
    ]
    block = RGB | WINDOW
    raw = raw_images(block, 1, 12, 16)
    np.savez(tmp_path / "named.npz", ascend_dynamic_aipp_data=dynamic_settings([block]), x0=raw)
    harness.succeed(harness.OMTOOL, "run", om, f"--input={tmp_path}/named.npz", f"--output-dir={tmp_path}")
    assert_within_a_level(harness.load_arrays(tmp_path, "output")[0], block, raw)


def test_dynamic_settings_choose_the_batch_gear(tmp_path):
    om = convert(tmp_path, config(DYNAMIC), "--input_shape=x0:-1,3,12,16", "--dynamic_batch_size=1,2,3")
    block = RGB | WINDOW
    raw = raw_images(block, 2, 12, 16)
    (got,) = harness.run(om, [raw, dynamic_settings([block] * 2)])
    assert_within_a_level(got, block, raw)
    settings = np.resize(dynamic_settings([block] * 2), 64 + 3 * 96)
    ((buffer,),) = emulator.run(om, [np.resize(raw, 4000), np.int32([2]), settings])
    np.testing.assert_array_equal(buffer[:2], got)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"src_image_size_h": 400}, "do not fit"),
        ({"load_start_pos_w": 10}, "outside"),
        ({"top_padding_size": 2}, "height and width"),
        ({"resize": True}, "not supported"),
    ],
)
def test_bad_dynamic_settings_stop_the_run(tmp_path, change, reason):
    om = convert(tmp_path, config(DYNAMIC))
    arrays = [np.zeros(4000, np.uint8), dynamic_settings([RGB | WINDOW | change] * 2)]
    with pytest.raises(harness.CommandError, match=reason):
        harness.run(om, arrays)
    with pytest.raises(emulator.TaskError):
        emulator.run(om, arrays)


def test_the_form_of_the_text_does_not_matter(tmp_path):
    def content(text):
        file = OmFile(convert(tmp_path, text))
        return list(file.model.graph), file.partitions[Partition.WEIGHTS]

    plain = config(NV12 | WINDOW | NORMALISE)
    windows = "\ufeff# A comment\r\n" + plain.replace(":", "\t :  ").replace("\n", " \r\n\r\n")
    one_line = plain.replace("{\n", "{").replace("\n", ",").replace(" ", "").replace("static", "1")
    assert content(windows) == content(one_line) == content(plain)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ends before"),
        (config(RGB)[:-2], "ends before"),
        ("aipp { }", '"aipp" stands where "aipp_op" should'),
        (config(RGB).replace("}", "crop: true crop: true }"), "crop is given twice"),
        (config({"input_format": "RGB888_U8"}), "aipp_mode is missing"),
        (config({"aipp_mode": "static"}), "needs input_format"),
        (config({"aipp_mode": "dynamic"}), "needs max_src_image_size"),
        (config(RGB, DYNAMIC), "aipp_mode differs"),
        (config(RGB, RGB), "two aipp_op blocks"),
        (config(RGB | {"csc_swich": True}), "did you mean csc_switch"),
        (config(RGB | {"input_format": "RAW10"}), "choose one of YUV420SP_U8"),
        (config(RGB | {"input_format": "YUV400_U8"}), "has one channel"),
        (config(RGB | {"mean_chn_0": 123.675}), "mean_chn_0 cannot.*min_chn"),
        (config(RGB | {"min_chn_1": -1}), "min_chn_1 cannot.*0 to 255"),
        (config(RGB | {"var_reci_chn_1": "nan"}), "var_reci_chn_1 cannot"),
        (config(RGB | {"crop": "yes"}), "true or false"),
        (config(RGB | {"crop": True}), "crop needs src_image_size_w"),
        (config(RGB | {"resize": True}), "resize is reserved"),
        (config(RGB | {"related_input_rank": 1}), "no such input.*x0"),
        (config(RGB | {"src_image_size_w": 20}), "set src_image_size_w to 16"),
        (config(RGB | WINDOW | {"load_start_pos_h": 6}), "exceeds src_image_size_h"),
        (config(RGB | WINDOW | {"crop_size_w": 12}), "set crop_size_w to 13"),
        (config(NV12 | WINDOW | {"load_start_pos_w": 5}), "even"),
    ],
    ids=lambda value: "" if "{" in value else value,
)
def test_broken_rules(tmp_path, text, message):
    with pytest.raises(harness.CommandError, match=f"(?s)E10052.*{message}"):
        convert(tmp_path, text)


def test_a_range_is_refused_with_the_gears_that_would_work(tmp_path):
    with pytest.raises(harness.CommandError, match=r'(?s)E10052.*"x0" vary.*--dynamic_batch_size'):
        convert(tmp_path, config(RGB), "--input_shape=x0:1~4,3,12,16", "--kernels=none")


def test_a_static_window_cannot_go_with_image_size_gears(tmp_path):
    with pytest.raises(harness.CommandError, match=r"E10052.*--dynamic_image_size"):
        convert(tmp_path, config(RGB | WINDOW), "--input_shape=x0:1,3,-1,-1", "--dynamic_image_size=4,8;8,6")


@pytest.mark.parametrize("size", [(4, 8), (8, 6)])
def test_dynamic_settings_choose_the_image_size_gear(tmp_path, size):
    om = convert(tmp_path, config(DYNAMIC), "--input_shape=x0:1,3,-1,-1", "--dynamic_image_size=4,8;8,6")
    block = STEPS["NV21 to RGB"] | NORMALISE | {"src_image_size_h": size[0], "src_image_size_w": size[1]}
    raw, settings = raw_images(block, 1, *size), dynamic_settings([block])
    (got,) = harness.run(om, [raw, settings])
    assert_within_a_level(got, block, raw)
    ((buffer,),) = emulator.run(om, [np.resize(raw, 4000), np.int32(size), settings])
    np.testing.assert_array_equal(buffer.ravel()[: got.size], got.ravel())


def test_a_raw_image_cannot_be_float16(tmp_path):
    with pytest.raises(harness.CommandError, match="E10034"):
        convert(tmp_path, config(RGB), "--input_fp16_nodes=x0")


def test_the_input_is_described_as_in_a_vendor_file(tmp_path, data):
    def description(om):
        file = OmFile(om)
        (op,) = file.ops("Data")
        attrs = file.attrs(op)
        settings = {entry.key.decode(): value_of(entry.value) for entry in attrs["aipp"].attr}
        model_input = attrs["_aipp_inputs"][0].replace("x0", "data")
        port = inputs_of(om)[0] | {"name": "data"}
        return settings, (port, model_input, attrs["input_dims"], attrs["_data_related_aipp_mode"])

    block = NV12 | {"src_image_size_w": 80, "src_image_size_h": 80}
    block |= {"matrix_r0c1": 0, "matrix_r0c2": 409, "matrix_r2c1": 516, "matrix_r2c2": 0}
    our_settings, ours = description(convert(tmp_path, config(block), shapes=[(1, 3, 80, 80)]))
    settings, theirs = description(data / "vendor-om/minifasnet-310-aipp/2.7_80x80_MiniFASNetV2.om")
    assert ours == theirs
    assert our_settings.items() >= settings.items()
    records = OmFile(tmp_path / "model.om").partitions[Partition.INOUT_INFO]
    assert np.int64([1, 80, 80, 3, 1, 120, 80, 1]).tobytes() in records


# Real files that break one of atc's rules.
REFUSED = {
    "007_aipp_release.cfg": 'input_bias_0 cannot be "0DEFINE_bool"',
}


def read_block(text):
    words = {"true": True, "false": False}
    pairs = re.findall(r"(\w+)\s*:\s*([^\s}]+)", re.sub("#.*", "", text))
    numbers = {key: float(word) if "." in word else int(word) for key, word in pairs if not word[0].isalpha()}
    return {key: words.get(word, word) for key, word in pairs} | numbers


def model_size(block, axis, before, after):
    kept = block.get(f"crop_size_{axis}") if block.get("crop") else 0
    pads = block[f"{before}_padding_size"] + block[f"{after}_padding_size"] if block.get("padding") else 0
    return (kept or block.get(f"src_image_size_{axis}") or 32) + pads


def test_real_files(tmp_path, data):
    paths = sorted((data / "configs/aipp").iterdir())
    assert {path.name for path in paths} > REFUSED.keys()
    for path in paths:
        text = path.read_bytes().decode()
        if path.name in REFUSED:
            with pytest.raises(harness.CommandError, match=f"E10052.*{REFUSED[path.name]}"):
                convert(tmp_path, text)
            continue
        block = read_block(text)
        height, width = model_size(block, "h", "top", "bottom"), model_size(block, "w", "left", "right")
        shape = f"--input_shape=x0:1,3,{height},{width}"
        om = convert(tmp_path, text, shape, "--kernels=none")
        settings = []
        if block["aipp_mode"] == "dynamic":
            block = RGB | {"src_image_size_w": width, "src_image_size_h": height}
            settings = [dynamic_settings([block])]
        raw = raw_images(block, 1, height, width)
        assert_within_a_level(harness.run(om, [raw, *settings])[0], block, raw)
