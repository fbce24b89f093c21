"""Fixtures shared by the Python tests. The functions that drive the programs are in harness.py."""

import contextlib
import os
import signal
from collections.abc import Iterator
from pathlib import Path

import pytest

import harness

# A shell starts a background job with SIGINT ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of outside data. A test that asks for it is skipped when none is named."""
    folder = os.environ.get("OMFORGE_TEST_DATA")
    if not folder:
        pytest.skip("OMFORGE_TEST_DATA does not name a folder of outside data")
    return Path(folder).resolve(strict=True)


@pytest.fixture(params=harness.PRECISIONS, ids=lambda precision: precision.name)
def precision(request: pytest.FixtureRequest) -> harness.Precision:
    """Runs a test once in float32 and once at the default precision."""
    chosen: harness.Precision = request.param
    return chosen


@pytest.fixture(scope="session", autouse=True)
def work_in_a_scratch_folder(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Conversions leave atc's side files in the current folder."""
    with contextlib.chdir(tmp_path_factory.mktemp("current")):
        yield
