"""Files that earlier releases made still open, and compute their models. Never write them again."""

import shutil
import struct
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

import harness
from networks import SAMPLE, SAMPLE_INPUT

STORED = Path(__file__).parent


def check(name, model, inputs, folder, model_inputs=None):
    """Gives what inspect says of the file."""
    om = Path(shutil.copytree(STORED, folder, dirs_exist_ok=True)) / f"{name}.om"
    harness.succeed(harness.OMTOOL, "check", om)
    want = harness.reference(model, model_inputs or inputs)
    harness.assert_close(harness.run(om, inputs), want, harness.FP16.limit)
    return harness.succeed(harness.OMTOOL, "inspect", om).stdout


@pytest.mark.parametrize("name", ["first-plain", "first-gears"])
def test_the_classifier(name, tmp_path):
    assert "Conv2D" in check(name, SAMPLE, [SAMPLE_INPUT], tmp_path)


def test_a_range(tmp_path):
    images = np.concatenate([SAMPLE_INPUT, -SAMPLE_INPUT, SAMPLE_INPUT * 3])
    assert "[1~4,3,32,32]" in check("second-range", SAMPLE, [images], tmp_path)


def test_groups_aipp_and_external_weights(tmp_path):
    """Its AIPP swaps red and blue, and gives (pixel - 128) / 128."""
    pixels = np.random.default_rng(0).integers(0, [256, 128, 64], (1, 32, 32, 3), np.uint8)
    image = (np.float32(pixels[..., ::-1]) / 128 - 1).transpose(0, 3, 1, 2).copy()
    shown = check("second-aipp-external", SAMPLE, [pixels], tmp_path, [image])
    assert all(words in shown for words in ("5 are groups", "Aipp", "FileConstant"))


def test_dynamic_aipp_settings_that_come_before_the_choice_of_gear(tmp_path):
    pixels = np.random.default_rng(0).integers(0, [256, 128, 64], (2, 32, 32, 3), np.uint8)
    whole = struct.pack("<B3xB3x2i48x", 3, 2, 32, 32)  # RGB888_U8, two images, their size
    each = struct.pack("<56x4h8e16x", *[128] * 4, *[0] * 4, *[1 / 128] * 4)  # means, minima, factors
    image = (np.float32(pixels) / 128 - 1).transpose(0, 3, 1, 2).copy()
    shown = check(
        "second-gears-aipp", SAMPLE, [pixels, np.frombuffer(whole + 2 * each, np.uint8)], tmp_path, [image]
    )
    assert shown.index("ascend_dynamic_aipp_data") < shown.index("ascend_mbatch_shape_data")


@pytest.mark.parametrize(("rounds", "turn"), [(0, False), (3, True)])
def test_a_branch_and_a_loop(rounds, turn, tmp_path):
    model = tmp_path / "flow.onnx"
    onnx.save(onnx.parser.parse_model((STORED / "flow.onnxtxt").read_text()), model)
    x = np.random.default_rng(0).standard_normal((3, 4), np.float32)
    assert "While" in check("second-flow", model, [np.array(rounds), np.array(turn), x], tmp_path)
