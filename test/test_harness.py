"""The measure of closeness must be able to fail, since every numeric test rests on it."""

import math

import numpy as np
import pytest

import harness


@pytest.mark.parametrize(
    ("got", "want", "error"),
    [
        ([3.0, 4.0], [3.0, 4.0], 0),
        ([3.0, 4.5], [3.0, 4.0], 0.1),
        ([1e-6, 0.0], [0.0, 0.0], 0),
        ([1e-5, 0.0], [0.0, 0.0], math.inf),
        ([math.nan, 4.0], [3.0, 4.0], math.inf),
        ([-math.inf, 4.4], [-math.inf, 4.0], 0.1),
        ([1000000, 1], [1000000, 2], math.inf),
    ],
)
def test_relative_error(got, want, error):
    assert harness.relative_error(np.array(got), np.array(want)) == pytest.approx(error, rel=1e-4)


@pytest.mark.parametrize("got", [[], [np.ones((1, 2))], [np.full(2, 1.001)]], ids=["count", "shape", "value"])
def test_a_wrong_output_fails(got):
    with pytest.raises(AssertionError):
        harness.assert_close(got, [np.ones(2)], 1e-4)
