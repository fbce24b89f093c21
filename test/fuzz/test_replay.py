"""Each of the fuzzer's targets on some of its seeds and seeded changes of them, under ASan and UBSan."""

import pytest

import harness
from fuzz import misfits, seed

# At least a tenth of these must be accepted, or the changes would test only the refusals.
INPUTS = {"onnx": 600, "caffe": 400, "tensorflow": 400, "air": 400, "om": 300}
INPUTS |= {"npy": 400, "rules": 300, "config": 200, "options": 200}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    seed.save(folder, seed.fusion_seeds(every=10), seed.other_seeds(every=10))
    return folder


@pytest.mark.parametrize("target", INPUTS)
def test_no_input_ends_in_a_crash_or_an_internal_error(corpus, tmp_path, target):
    rounds = INPUTS[target] // len(list((corpus / target).iterdir()))
    command = [harness.BUILD / "test/fuzz/replay", target, str(rounds), corpus / target]
    tried, _, accepted, _ = harness.succeed(*command, cwd=tmp_path).stdout.split()
    assert int(tried) > INPUTS[target]
    assert int(tried) / 10 < int(accepted) < int(tried)


def test_every_operator_with_inputs_that_do_not_suit_it(tmp_path):
    seed.save(
        tmp_path,
        misfits.misfits(
            [[], [misfits.IMAGE], [misfits.IMAGE, misfits.NUMBER], [misfits.IMAGE[0, 0, :0]] * 2]
        ),
    )
    for target in ("onnx", "caffe", "tensorflow", "air"):
        done = harness.succeed(harness.BUILD / "test/fuzz/replay", target, "0", target, cwd=tmp_path)
        assert int(done.stdout.split()[0]) > 100
