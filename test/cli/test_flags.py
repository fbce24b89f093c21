"""atc's flags: their spellings and rules, and what each route does with them."""

import json
import os
import re
from pathlib import Path

import pytest

import harness
from networks import SAMPLE, Network
from om_file import OmFile, Partition
from toolkit import CHIP, failed, succeeded


def test_the_manual_s_list_is_current():
    page = harness.succeed(harness.OMFORGE, "--help_markdown").stdout.partition("\n")[2]
    assert (harness.ROOT / "docs" / "flags.md").read_text() == page


@pytest.mark.parametrize("word", ["-h", "--h", "--help", "-help=Yes", "--hel"])
def test_help_reads_no_further(word):
    assert "--insert_op_conf=FILE" in harness.succeed(harness.OMFORGE, word, "--log=loud").stdout


@pytest.mark.parametrize(
    ("words", "handed"),
    [
        (["--out_nodes", "a:0"], "--out_nodes=a:0"),
        (["-out-nodes=a-b:0"], "--out_nodes=a-b:0"),
        (["--out_node=a=b"], "--out_nodes=a=b"),
        (["--out_nodes=a:0", "--out_nodes=b:0"], "--out_nodes=b:0"),
        (["--input_fp16_nodes="], "--input_fp16_nodes="),
        (["--static_model_ops_lower_limit", "-1"], "--static_model_ops_lower_limit=-1"),
        (["--v=1"], "--virtual_type=1"),  # not --vendor_atc or --version
        (["--raw_ge_options_ignore_unsupported"], "--raw_ge_options_ignore_unsupported=true"),
        (["--enable_attr_compression=False"], "--enable_attr_compression=False"),
        (["--enable_small_channel=true"], "--enable_small_channel=1"),
        (["--input_hint_shape=0:[1, 3];1:[]"], "--input_hint_shape=0:[1, 3];1:[]"),
        (["--input_shape=image\uff1a1\uff0c3,32,32\uff1b"], "--input_shape=image:1,3,32,32"),
        (["--soc_version=ascend310p3"], "--soc_version=Ascend310P3"),
        (["--input_shape=image:[1~8,3,32,32];"], "--input_shape=image:1~8,3,32,32"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_spellings(cann, words, handed):
    assert "W11001" not in cann.convert(*words)
    name = handed.partition("=")[0]
    assert [word for word in cann.call["words"] if word.startswith(name + "=")] == [handed]


def test_flags_from_the_environment_yield_to_the_command_line(cann):
    cann.env["OMFORGE_FLAGS"] = """ --out_nodes='a b:0;c:0'  --aicore_num "2" --device_id=\\1 --kern=none """
    cann.convert("--kernels=vendor", "--aicore_num=4")
    assert {"--out_nodes=a b:0;c:0", "--aicore_num=4", "--device_id=1"} < set(cann.call["words"])
    cann.env["OMFORGE_FLAGS"] = "--out_nodes='a"
    assert "quote" in cann.refuse("E10001")


@pytest.mark.parametrize(
    ("words", "complaint", "hint"),
    [
        (
            ["--input_shap=a:1"],
            "unknown command line flag 'input_shap'",
            "--input_shape or --input_shape_range",
        ),
        (["--modle=a"], "unknown command line flag 'modle'", "did you mean --model?"),
        (["--soc_verison=a"], "unknown command line flag 'soc_verison'", "did you mean --soc_version?"),
        (["--log"], "flag '--log' is missing its argument", "needs a value"),
    ],
)
def test_syntax_errors_are_atc_s(cann, words, complaint, hint):
    done = cann.execute(harness.OMFORGE, *cann.arguments("--kernels=aicpu", *words))
    assert done.stderr == f"ERROR: {complaint}\n"
    assert hint in failed(done, "E10001")


def test_words_that_older_releases_took_are_dropped_with_a_warning(cann):
    text = cann.convert("stray", "--head_stream=1")
    assert text.count("W11001") == 2
    assert not any("stray" in word or "head" in word for word in cann.call["words"])


def test_a_line_that_the_shell_cut_short_is_explained(shell):
    line = f"{harness.OMFORGE} --framework=5 --input_shape=a:1;b:2 --model={SAMPLE} {CHIP} --output=out"
    assert "; without quotes" in shell.execute("sh", "-c", line).stdout


def test_unknown_flags_and_chips_go_to_the_vendor_with_a_warning(cann):
    (cann.work / "new.cfg").touch()
    text = cann.convert("--new_level", "3", "--new_conf=new.cfg", "--soc_version=Ascend960")
    assert cann.call["words"][-3:] == ["--new_level", "3", f"--new_conf={cann.work}/new.cfg"]
    assert cann.call["flags"]["soc_version"] == "Ascend960"
    assert text.count("W11001") == 3


@pytest.mark.parametrize(
    ("code", "flags"),
    [
        ("E10001", "--mode=2"),
        ("E10003", "--mode=x"),
        ("E10001", "--precision_mode="),
        ("E10001", "--op_select_implmode=high_preformance"),
        ("E10001", "--oo_level=O2 --oo_level=O3"),
        ("E10001", "--input_format=NHWC"),
        ("E10005", "--save_original_model=1"),
        ("E10006", "--disable_reuse_memory=true"),
        ("E10004", "--mode=1"),
        ("E10004", "--dynamic_batch_size=1,2 --input_shape="),
        ("E10008", "--framework=0"),
        ("E10009", "--dynamic_batch_size=1,2 --dynamic_dims=1;2"),
        ("E10047", "--enable_compress_weight=true --compress_weight_conf=a"),
        ("E10056", "--precision_mode=force_fp16 --precision_mode_v2=fp16"),
        ("E10057", "--mode=6 --om=a"),
        ("E10001", "--singleop=a"),
        ("E10001", "--optypelist_for_implmode=Gelu"),
        ("E10001", "--modify_mixlist=a"),
        ("E10001", "--deterministic=0 --deterministic_level=2"),
        ("E10001", "--enable_small_channel=2"),
        ("E10001", "--aicore_num=1|2|3"),
        ("E10001", "--multi_stream_parallel_mode=LoadBalance:65"),
        ("E10001", "--static_model_ops_lower_limit=-2"),
        ("E10001", "--h2d_overlapped_with_compute=yes"),
        ("E10005", "--is_output_adjust_hw_layout=true,1"),
        ("E10014", "--input_hint_shape=0:[1];0:[2]"),
        ("E10058", "--input_shape=image:-1,3,32,32 --dynamic_dims=;"),
        ("E10061", "--framework=1 --input_format=NWHC"),
        ("E10001", "--keep_dtype=absent"),
        ("E13000", "--fusion_switch_file=absent"),
        ("E10054", "--refit=a"),
        ("E10001", "--refit=a --refit_model=b --kernels=none"),
        ("E13000", "--refit=a --refit_model=b"),
    ],
)
def test_rules_are_checked_before_the_vendor_is_called(cann, code, flags):
    cann.refuse(code, *flags.split())
    assert cann.calls == []


@pytest.mark.parametrize(
    "flag",
    [
        "--precision_mode_v2=mixed_hif8",
        "--compression_optimize_conf=a",
    ],
)
def test_our_own_routes_refuse_what_they_would_ignore(cann, flag):
    for kernels in ("aicpu", "none"):
        assert "vendor's compiler" in cann.refuse("E10055", f"--kernels={kernels}", flag)


@pytest.mark.parametrize(
    ("flags", "equivalent"),
    [
        (
            "--op_debug_level=1 --op_select_implmode=high_precision --op_compiler_cache_mode=enable",
            "",
        ),
        ("--mode=0 --disable_reuse_memory=0 --save_original_model=false --input_fp16_nodes=", ""),
        ("--precision_mode=force_fp16", ""),
        ("--precision_mode=must_keep_origin_dtype", "--precision_mode_v2=origin"),
    ],
)
def test_our_own_routes_record_what_changes_nothing(cann, flags, equivalent):
    def made_with(words):
        cann.convert("--kernels=aicpu", *words.split())
        return OmFile(cann.work / "out.om")

    ours, other = made_with(flags), made_with(equivalent)
    assert ours.attrs(ours.model)["atc_cmdline"].endswith(flags)
    assert ours.model.graph == other.model.graph
    assert ours.partitions[Partition.WEIGHTS] == other.partitions[Partition.WEIGHTS]


def test_a_refit_takes_only_the_flags_of_the_old_file(cann, tmp_path):
    old = OmFile(cann.compiled)
    old.attr_def(
        old.model, "atc_cmdline"
    ).s = b"atc.bin --out_node probabilities:0 --fusion_switch_file=/gone/a.cfg"
    refit = [f"--refit={old.save(tmp_path / 'old.om')}", f"--refit_model={SAMPLE}"]
    (cann.work / "a.cfg").touch()
    assert "refitted" in cann.convert(*refit, "--out_nodes=probabilities:0", "--fusion_switch_file=a.cfg")
    for flag in (
        "--soc_version=Ascend310",
        "--out_nodes=logits:0",
        "--output_type=FP16",
        "--precision_mode_v2=origin",
    ):
        assert flag.partition("=")[2] in cann.refuse("E20100", *refit, flag)
    cann.refuse("E10055", *refit, "--save_original_model=true")
    assert cann.calls == []


def test_a_missing_file_of_single_operators(cann):
    failed(cann.execute(harness.OMFORGE, "--singleop=absent.json", "--output=ops", CHIP), "E10023")


INPUT_FILES = {
    *("model", "weight", "om", "singleop", "insert_op_conf", "keep_dtype", "modify_mixlist"),
    *("customize_dtypes", "op_precision_mode", "fusion_switch_file"),
}
OTHER_PATHS = {"output", "json", "debug_dir", "check_report"}
ABBREVIATIONS = {"device": "device_id"}


def flags_of(words):
    flags = {}
    rest = iter(words)
    for word in rest:
        name, equals, value = word.lstrip("-").partition("=")
        name = name.replace("-", "_")
        flags[ABBREVIATIONS.get(name, name)] = value if equals else next(rest)
    return flags


def test_published_command_lines_reach_the_vendor_intact(cann, data, tmp_path):
    lines = (data / "atc-commands.jsonl").read_text().splitlines()
    assert len(lines) == 372
    net = Network(opset=11)
    model = net.model([net.Mystery(net.input(net.normal(1)))]).SerializeToString()  # its inputs go unchecked
    atc = tmp_path / "atc"
    atc.symlink_to(harness.OMFORGE)

    for number, line in enumerate(lines):
        # Every path, absolute or upward, stays inside this line's folder.
        root = tmp_path / "lines" / str(number)
        cann.work = root / "a" / "b" / "c" / "d"
        cann.work.mkdir(parents=True)
        words = json.loads(line)["argv"][1:]
        for name, value in flags_of(words).items():
            if name in INPUT_FILES | OTHER_PATHS and value.startswith("/"):
                words = [
                    f"{word[: -len(value)]}{root}{value}" if word.endswith(value) else word for word in words
                ]
        given = flags_of(words)
        paths = {name: cann.work / given[name] for name in given.keys() & (INPUT_FILES | OTHER_PATHS)}
        assert all(path.resolve().is_relative_to(root) for path in paths.values()), line
        for name in paths.keys() & INPUT_FILES:
            paths[name].parent.mkdir(parents=True, exist_ok=True)
            paths[name].write_bytes(model if name == "model" else b"text\n")

        output = "json" if "json" in given else "output"
        made = "0_Add.om" if "singleop" in given else "STEM" if output == "json" else "STEM.om"
        cann.plan({"outputs": {made: cann.compiled} if output in given else {}})
        assert "left to the vendor" not in succeeded(cann.execute(atc, *words)), line

        handed = cann.call["flags"]
        assert handed.keys() == given.keys(), line
        for name, value in given.items():
            if name == output:
                delivered = (
                    paths[name] / made if "singleop" in given else made.replace("STEM", str(paths[name]))
                )
                assert Path(delivered).is_file(), line
            elif name in paths:
                assert os.path.normpath(handed[name]) == os.path.normpath(paths[name]), line
            else:
                assert handed[name] == value, line


def test_published_command_lines_pass_option_checking_without_the_vendor(shell, data):
    """Their files do not exist, and a missing file is reported only after every value has been checked."""
    for line in (data / "atc-commands.jsonl").read_text().splitlines():
        printed = shell.execute(harness.OMFORGE, *json.loads(line)["argv"][1:]).stdout
        assert re.search(
            r"^E\d+: cannot read .*: No such file or directory \(--\w+\)$", printed, re.MULTILINE
        ), line
