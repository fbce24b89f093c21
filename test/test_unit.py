"""The unit tests that read outside data. Catch2 cannot report a test as skipped, so they are run from here."""

import harness


def test_unit_tests_on_outside_data(data):
    harness.succeed(harness.OMFORGE.parent.parent / "test" / "unit_tests", "[data]")
