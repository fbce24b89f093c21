"""The compile cache: what is a hit, what is not, and what can go wrong around it."""

import os
import shutil
import stat

import onnx
import pytest

import harness
from networks import SAMPLE, SAMPLE_INPUT
from om_file import OmFile, Partition
from toolkit import succeeded

ENABLE = "--op_compiler_cache_mode=enable"
RETRAINED = SAMPLE.with_stem("retrained")


def is_hit(cann, *flags, model=None):
    before = len(cann.calls)
    text = cann.convert(ENABLE, *flags, model=model)
    hit = len(cann.calls) == before
    assert ("from the cache" in text) == hit
    return hit


def folder(cann):
    return cann.home / "atc_data" / f"omforge-{os.geteuid()}"


def entries(cann):
    return sorted(folder(cann).iterdir())


def test_the_cache_is_off_unless_asked_for(cann):
    cann.convert()
    assert not is_hit(cann, "--op_compiler_cache_mode=disable")
    assert not any(cann.home.iterdir())


def test_a_hit_gives_all_that_the_compiler_gave(cann):
    names = ["STEM_linux_x86_64.om", "STEM_original.om", "weight/weight_1"]
    step = {"outputs": dict.fromkeys(names, cann.compiled), "reports": {"fusion_result.json": "{}"}}
    cann.plan(step | {"say": "W11002: a remark"})
    assert not is_hit(cann)
    shutil.rmtree(cann.work)
    cann.work.mkdir()
    shutil.copy(SAMPLE, cann.work / "moved.onnx")

    text = cann.convert(ENABLE, "--model=moved.onnx", "--output=new/name", "--log=error")
    assert len(cann.calls) == 1
    assert "W11002: a remark" in text
    outputs = {"new/" + name.replace("STEM", "name") for name in names}
    assert cann.files() == outputs | {"moved.onnx", "fusion_result.json"}
    assert all((cann.work / name).read_bytes() == cann.compiled.read_bytes() for name in outputs)


def test_a_hit_writes_the_report_where_its_flag_says(cann):
    cann.plan(cann.success(flagged={"check_report": "all pass"}))
    assert not is_hit(cann)
    assert not is_hit(cann, "--check_report=first.json")
    assert is_hit(cann, "--check_report=new/second.json")
    assert (cann.work / "new/second.json").read_text() == "all pass"


def test_a_report_that_was_there_before_is_not_stored(cann):
    (cann.work / "old.json").write_text("of another model")
    assert not is_hit(cann, "--check_report=old.json")
    assert is_hit(cann, "--check_report=new.json")
    assert cann.files() == {"old.json", "out.om"}


def test_a_report_to_a_pipe_bypasses_the_cache(cann):
    os.mkfifo(cann.work / "pipe")
    assert not is_hit(cann, "--check_report=file.json")
    assert not is_hit(cann, "--check_report=pipe")
    assert (cann.work / "pipe").is_fifo()


def test_gears_are_never_refitted(cann):
    flags = ["--cache_refit", "--input_shape=image:-1,3,32,32", "--dynamic_batch_size=1,2"]
    assert not is_hit(cann, *flags)
    assert is_hit(cann, *flags)
    assert "cannot take these weights" not in cann.convert(ENABLE, *flags, model=RETRAINED)
    assert len(cann.calls) == 2


def test_force_compiles_afresh_and_stores_the_result(cann):
    assert not is_hit(cann)
    cann.plan(cann.success(say="the second time"))
    assert not is_hit(cann, "--op_compiler_cache_mode=force")
    assert "the second time" in cann.convert(ENABLE)
    assert len(cann.calls) == 1


@pytest.mark.parametrize(
    "flag",
    [
        "--soc_version=Ascend310P3",
        "--input_shape=image:2,3,32,32",
        "--precision_mode=force_fp32",
        "--enable_small_channel=1",
        "--handover=air",
        "--a_flag_of_the_future=1",
        f"--model={RETRAINED}",
    ],
    ids=lambda flag: flag.partition("=")[0],
)
def test_another_flag_is_another_entry(cann, flag):
    assert [is_hit(cann), is_hit(cann, flag), is_hit(cann, flag), is_hit(cann)] == [False, False, True, True]


@pytest.mark.parametrize(
    "name",
    [
        "work/aipp.cfg",
        "work/bank/Ascend310B4/conv.json",
        "work/net.data",
        "cann/bin/atc",
        "cann/bin/atc.bin",
        "cann/opp/version.info",
        "cann/compiler/version.info",
        "cann/opp/vendors/mine/op_impl/kernel.py",
        "custom/op_proto/library.so",
        "tuned/Ascend310B4/conv.json",
        "home/Ascend/latest/data/aoe/custom/op/conv.json",
    ],
)
def test_the_key_covers_the_contents_of(cann, tmp_path, name):
    onnx.save(onnx.load(SAMPLE), cann.work / "net.onnx", save_as_external_data=True, location="net.data")
    (cann.work / "aipp.cfg").touch()
    cann.env |= {
        "ASCEND_CUSTOM_OPP_PATH": f"/absent:{tmp_path}/custom",
        "TUNE_BANK_PATH": f"{tmp_path}/tuned",
    }
    flags = ["--model=net.onnx", "--insert_op_conf=aipp.cfg", "--op_bank_path=bank"]
    path = tmp_path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    start = path.read_bytes()
    for version in (b"#1\n", b"#2\n"):
        path.write_bytes(start + version)
        assert [is_hit(cann, *flags), is_hit(cann, *flags)] == [False, True]


def test_other_frameworks_are_cached_by_their_files(cann):
    (cann.work / "net.prototxt").write_text("layer {}")
    flags = ["--framework=0", "--model=net.prototxt", "--weight=net.caffemodel"]
    for weights in ("first", "second"):
        (cann.work / "net.caffemodel").write_text(weights)
        assert [is_hit(cann, *flags), is_hit(cann, *flags)] == [False, True]


def test_a_config_s_line_ends_and_blanks_do_not_count(cann):
    (cann.work / "a.cfg").write_bytes(b"One:off\nTwo:on\n")
    (cann.work / "b.cfg").write_bytes(b"\xef\xbb\xbfOne:off \r\n\r\n Two:on")
    assert not is_hit(cann, "--fusion_switch_file=a.cfg")
    assert is_hit(cann, "--fusion_switch_file=b.cfg")


def test_external_weights_tie_an_entry_to_its_name(cann):
    assert not is_hit(cann, "--external_weight=2")
    assert is_hit(cann, "--external_weight=2", "--output=elsewhere/out")
    assert not is_hit(cann, "--external_weight=2", "--output=other")


def test_runs_for_debugging_always_compile(cann):
    assert not is_hit(cann)
    assert [is_hit(cann, "--op_debug_level=1") for _ in range(2)] == [False, False]
    cann.env["DUMP_GE_GRAPH"] = "2"
    assert not is_hit(cann)


def test_failures_and_runs_whose_input_changed_are_not_stored(cann):
    cann.plan(cann.success(status=255))
    cann.refuse("E20101", ENABLE)
    cann.plan({"outputs": {"STEM.om": SAMPLE}})
    cann.refuse("E20102", ENABLE)
    (cann.work / "keep.cfg").write_text("a\n")
    cann.plan(cann.success(append={str(cann.work / "keep.cfg"): "b\n"}))
    cann.convert(ENABLE, "--keep_dtype=keep.cfg")
    assert entries(cann) == []


DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "a size": lambda data: b"\xff" * 8 + data[8:],
    "one bit": lambda data: data[:5000] + bytes([data[5000] ^ 1]) + data[5001:],
    "longer": lambda data: data + b"\0",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_compiled_afresh(cann, damage):
    assert not is_hit(cann)
    (entry,) = entries(cann)
    entry.write_bytes(DAMAGE[damage](entry.read_bytes()))
    assert [is_hit(cann), is_hit(cann)] == [False, True]
    assert (cann.work / "out.om").read_bytes() == cann.compiled.read_bytes()


def test_the_cache_is_private(cann):
    assert not is_hit(cann)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder(cann), *entries(cann))] == [0o700, 0o600]
    folder(cann).chmod(0o777)
    assert "only you can use" in cann.convert(ENABLE)
    assert len(cann.calls) == 2


def test_the_folder_can_be_chosen_and_a_bad_one_is_only_a_warning(cann):
    assert [is_hit(cann, "--op_compiler_cache_dir=mine") for _ in range(2)] == [False, True]
    assert cann.calls[0]["flags"]["op_compiler_cache_dir"] == str(cann.work / "mine")
    assert not any(cann.home.iterdir())
    assert "W11001: the compile cache was not used" in cann.convert(ENABLE, "--op_compiler_cache_dir=out.om")


def test_verifying_changes_nothing_that_is_compiled(cann):
    assert [is_hit(cann, *flags) for flags in ([], ["--verify", "--verify_limit=0.1"])] == [False, True]


def test_the_entries_used_longest_ago_make_room(cann):
    cann.env["ASCEND_MAX_OP_CACHE_SIZE"] = "4"
    cann.plan(cann.success(reports={"padding": "x" * (1_600_000 - cann.compiled.stat().st_size)}))
    first, second, third = (f"--aicore_num={n}" for n in (1, 2, 3))
    uses = [first, second, first, third, first, second]
    assert [is_hit(cann, flag) for flag in uses] == [False, False, True, False, True, False]
    assert sum(entry.stat().st_size for entry in entries(cann)) <= 4 << 20

    before = entries(cann)
    cann.plan(cann.success(reports={"padding": "x" * 8_000_000}))
    assert "too large for the compile cache" in cann.convert(ENABLE)
    assert entries(cann) == before


def test_jobs_may_share_a_cache_that_is_being_trimmed(cann):
    cann.env["ASCEND_MAX_OP_CACHE_SIZE"] = "1"
    cann.plan(cann.success(reports={"padding": "x" * 200_000}))
    for _ in range(2):
        commands = [cann.arguments(ENABLE, f"--aicore_num={n % 6}", f"--output=out{n}") for n in range(12)]
        for job in [cann.start(harness.OMFORGE, *command) for command in commands]:
            text, _ = job.communicate(timeout=harness.TIMEOUT_SECONDS)
            assert job.returncode == 0 and "W11001" not in text, text
    assert all((cann.work / f"out{n}.om").read_bytes() == cann.compiled.read_bytes() for n in range(12))
    assert len(cann.calls) < 24


def test_with_cache_refit_new_weights_are_a_hit(cann):
    assert not is_hit(cann)
    assert not is_hit(cann, "--cache_refit", "--input_shape=image:2,3,32,32", f"--model={RETRAINED}")
    assert is_hit(cann, "--cache_refit", f"--model={RETRAINED}")

    om = OmFile(cann.work / "out.om")
    om.attr_def(om.model, "atc_version").s = b"omforge 0"  # omtool runs only files of our own
    got = harness.run(om.save(cann.work / "ours.om"), [SAMPLE_INPUT])
    harness.assert_close(got, harness.reference(RETRAINED, [SAMPLE_INPUT]), harness.FP16.limit)


def test_a_refused_refit_is_compiled_afresh(cann):
    """The stand-in always returns the sample's file, so the first entry does not match its source."""
    assert not is_hit(cann, f"--model={RETRAINED}")
    assert "The cached file cannot take these weights" in cann.convert(ENABLE, "--cache_refit")
    assert len(cann.calls) == 2
    assert cann.files() == {"out.om"}


REAL = {
    "lanenet": (
        "lanenet-310b4/my_122_anenet.om",
        "lanenet_epoch_122_batch_8_AUG.onnx",
        ["--input_shape=input_image:1,3,256,512"],
    ),
    "nanotrack": ("nanotrack-optg/backT.om", "nanotrack_backbone127.onnx", ["--soc_version=OPTG"]),
}


@pytest.fixture(params=REAL)
def real(request, cann, data):
    """The vendor's file, which the stand-in returns; its source; and its flags."""
    name, source, flags = REAL[request.param]
    om = data / "vendor-om" / name
    cann.plan({"outputs": {"STEM.om": om}})
    return om, om.with_name(source), flags


def with_filter_scaled(source, path, factor):
    model = onnx.load(source)
    name = next(node for node in model.graph.node if node.op_type == "Conv").input[1]
    tensor = next(tensor for tensor in model.graph.initializer if tensor.name == name)
    tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) * factor, name))
    onnx.save(model, path)
    return path


def test_real_files_come_back_from_the_cache(cann, real):
    om, source, flags = real
    assert not is_hit(cann, *flags, model=source)
    assert cann.call["flags"]["model"] == str(source)
    assert is_hit(cann, *flags, "--output=again", model=source)
    assert (cann.work / "again.om").read_bytes() == om.read_bytes()


def test_real_files_are_refitted_from_the_cache(cann, real, tmp_path):
    om, source, flags = real
    model = shutil.copyfile(source, tmp_path / "net.onnx")
    assert not is_hit(cann, *flags, model=model)
    with_filter_scaled(source, model, -1)  # retraining overwrites the old source
    assert is_hit(cann, *flags, "--cache_refit", model=model)

    refit = [f"--refit={om}", f"--refit_model={source}", "--output=direct"]
    succeeded(cann.execute(harness.OMFORGE, *cann.arguments(*flags, *refit, model=model)))
    old, cached, direct = (
        OmFile(path).partitions for path in (om, cann.work / "out.om", cann.work / "direct.om")
    )
    assert cached[Partition.WEIGHTS] == direct[Partition.WEIGHTS] != old[Partition.WEIGHTS]
    assert cached[Partition.TBE_KERNELS] == old[Partition.TBE_KERNELS]
    assert not is_hit(cann, *flags, model=model)


def test_weights_that_need_another_precision_are_compiled_afresh(cann, real, tmp_path):
    _, source, flags = real
    assert not is_hit(cann, *flags, model=source)
    assert not is_hit(
        cann, *flags, "--cache_refit", model=with_filter_scaled(source, tmp_path / "big.onnx", 1e7)
    )
