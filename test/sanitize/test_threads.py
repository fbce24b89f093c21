"""The pool of threads under TSan, which fails the program if it sees a race."""

import harness


def test_two_callers_nested_work_and_exceptions():
    each_round = sum(range(10)) + sum(sum(range(count)) for count in range(1, 9))
    assert (
        harness.succeed(harness.BUILD / "test/sanitize/threads").stdout.split() == [str(100 * each_round)] * 2
    )
