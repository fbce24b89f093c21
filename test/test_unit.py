"""The unit tests that read outside data. They are run from here, since Catch2 cannot report a skip."""

import harness


def test_unit_tests_on_outside_data(data):
    harness.succeed(harness.OMFORGE.parent.parent / "test" / "unit_tests", "[data]")
