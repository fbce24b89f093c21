"""Finding the vendor's compiler, running it, and delivering what it makes."""

import shlex
import shutil
import signal
import time
from pathlib import Path

import pytest

import harness
from networks import SAMPLE, SAMPLE_ARGS
from toolkit import CHIP, failed, succeeded, write_program

ENV_SH = harness.ROOT / "tools" / "env.sh"


def used(cann):
    return Path(cann.call["env"]["STAND_IN"]).resolve()


def test_the_user_s_model_and_flags_are_handed_over(cann):
    shutil.copy(SAMPLE, cann.work / "my $(model).onnx")
    cann.plan(cann.success(say="compiling kernels"))
    text = cann.convert(
        "--model=my $(model).onnx", "--output=deep/er/net.v2", "--debug_dir=dbg", "--handover=auto"
    )

    flags = cann.call["flags"]
    output = Path(flags.pop("output"))
    assert flags == {
        "model": str(cann.work / "my $(model).onnx"),
        "framework": "5",
        "input_shape": "image:1,3,32,32",
        "soc_version": "Ascend310B4",
        "debug_dir": str(cann.work / "dbg"),
    }
    assert output.is_absolute() and output.name == "net.v2"
    assert not Path(cann.call["cwd"]).exists()
    assert cann.files() == {"my $(model).onnx", "deep/er/net.v2.om"}
    assert (cann.work / "deep/er/net.v2.om").read_bytes() == cann.compiled.read_bytes()
    assert "compiling kernels" in text
    assert "device code  by the vendor's compiler" in text
    assert "W11001" not in text


def test_relative_paths_in_the_environment_keep_their_meaning(cann):
    cann.env["DUMP_GRAPH_PATH"] = "../dumps"
    cann.convert()
    assert cann.call["env"]["DUMP_GRAPH_PATH"] == f"{cann.work}/../dumps"


def test_the_order_of_the_search(cann, tmp_path):
    named = cann.install(tmp_path / "named" / "compiler")
    on_path = cann.install(tmp_path / "path" / "atc")
    usual = cann.install(cann.home / "Ascend/ascend-toolkit/latest/bin/atc")
    path = {"PATH": f"{on_path.parent}:/usr/bin:/bin"}
    for variables, flags, expected in [
        (path | {"ASCEND_TOOLKIT_HOME": str(cann.root)}, [f"--vendor_atc={named}"], named),
        (path | {"ASCEND_TOOLKIT_HOME": str(cann.root)}, [], cann.atc),
        (path | {"ASCEND_OPP_PATH": str(cann.root / "opp")}, [], cann.atc),
        (path, [], on_path),
        ({}, [], usual),
    ]:
        cann.env = cann.bare_env | variables
        cann.plan(cann.success())
        cann.convert(*flags)
        assert used(cann) == expected


@pytest.mark.parametrize("ours_first", [True, False])
@pytest.mark.parametrize("kind", ["link", "copy", "script"])
def test_omforge_named_atc_never_takes_itself_for_the_vendor(cann, tmp_path, kind, ours_first):
    ours = tmp_path / "ours" / "atc"
    write_program(ours, f'exec {shlex.quote(str(harness.OMFORGE))} "$@"')
    if kind != "script":
        ours.unlink()
        ours.symlink_to(harness.OMFORGE) if kind == "link" else shutil.copy(harness.OMFORGE, ours)
    order = [ours.parent, cann.atc.parent][:: 1 if ours_first else -1]
    cann.env = cann.bare_env | {"PATH": ":".join(map(str, order))}
    for program in (ours, harness.OMFORGE):
        cann.plan(cann.success())
        succeeded(cann.execute(program, *cann.arguments()))
        assert used(cann) == cann.atc

    cann.env["PATH"] = str(ours.parent)
    alone = cann.execute(ours, *cann.arguments())
    if kind == "script":
        assert "a script that calls omforge" in failed(alone, "E20101")
    else:
        assert "ARM core" in succeeded(alone)


def in_shell(cann, scripts, *flags):
    cann.env = cann.bare_env | {"OMFORGE_BUILD": str(harness.BUILD)}
    sourcing = "".join(f"source {shlex.quote(str(script))}; " for script in scripts)
    return cann.execute("bash", "-euc", sourcing + 'atc "$@"', "-", *cann.arguments(*flags))


def test_env_sh_makes_atc_mean_omforge(cann):
    before = cann.atc.read_bytes()
    text = succeeded(in_shell(cann, [cann.root / "set_env.sh", ENV_SH, ENV_SH]))
    assert "handed over" in text
    assert "kernels" not in cann.call["flags"]
    assert cann.atc.read_bytes() == before


def test_env_sh_never_leads_to_a_slow_file_unasked(cann):
    failed(in_shell(cann, [ENV_SH]), "E20001")
    assert "ARM core" in succeeded(in_shell(cann, [ENV_SH], "--kernels=aicpu"))


def test_set_env_sh_afterwards_gives_the_vendor_s_atc_back(cann):
    assert "handed over" not in succeeded(in_shell(cann, [ENV_SH, cann.root / "set_env.sh"]))
    assert cann.call["flags"]["output"] == "out"


def test_faults_come_in_order_and_before_the_compiler(cann):
    (cann.work / "empty.onnx").touch()
    for installed in (True, False):
        cann.env = cann.env if installed else cann.bare_env
        cann.refuse("E10010", "--kernels=vendor", "--log=loud", "--model=absent.onnx")
        cann.refuse("E13000", "--kernels=vendor", "--insert_op_conf=absent.cfg", "--model=empty.onnx")
        cann.refuse("E10041", "--kernels=vendor", "--model=empty.onnx")
        cann.refuse("E10016", "--kernels=vendor", "--input_shape=imgae:1,3,32,32")
    assert "set_env.sh" in cann.refuse("E20001", "--kernels=vendor")
    assert cann.calls == []


def test_a_named_compiler_must_be_one(cann):
    cann.refuse("E13000", "--vendor_atc=absent")
    assert "not a program" in cann.refuse("E10001", f"--vendor_atc={SAMPLE}")
    assert "omforge itself" in cann.refuse("E10001", f"--vendor_atc={harness.OMFORGE}")


def test_installed_but_not_set_up(cann):
    toolkit = cann.home / "Ascend" / "ascend-toolkit"
    write_program(toolkit / "latest/bin/atc", "echo 'cannot open libascend_hal.so' >&2; exit 127")
    (toolkit / "set_env.sh").touch()
    cann.env = cann.bare_env
    text = cann.refuse("E20101")
    assert "cannot open libascend_hal.so" in text
    assert f"source {toolkit}/set_env.sh" in text


def test_a_compiler_that_cannot_start(cann):
    cann.atc.write_text("#!/no/such/interpreter\n")
    assert "No such file" in cann.refuse("E20101")


def test_a_failure_is_reported_with_its_log_and_reports(cann):
    cann.plan(cann.success(status=255, say="EZ3002: no kernel for Conv", reports={"check_result.json": "{}"}))
    assert "failed with status 255: EZ3002: no kernel for Conv" in cann.refuse("E20101")
    assert len(cann.calls) == 1
    assert cann.files() == {"out.om", "check_result.json"}


def test_a_crash_is_reported_after_one_more_try(cann):
    cann.plan(cann.success(signal=signal.SIGSEGV))
    assert "Segmentation fault" in cann.refuse("E20101")
    assert [call["flags"]["framework"] for call in cann.calls] == ["5", "1"]


def test_a_compiler_that_is_killed_gets_no_second_try(cann):
    cann.plan({"signal": signal.SIGKILL})
    assert "memory" in cann.refuse("E20101")
    assert len(cann.calls) == 1


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("sent", "how"), [(signal.SIGINT, "plain"), (signal.SIGTERM, "plain"), (signal.SIGTERM, "deaf")]
)
def test_an_interrupt_ends_the_compiler_and_leaves_nothing(cann, sent, how):
    (cann.work / "out.om").write_text("earlier")
    cann.plan(cann.success(say="still compiling", hang=how))
    process = cann.start(harness.OMFORGE, *cann.arguments())
    assert "still compiling\n" in process.stdout  # shown while it runs
    wait_until((cann.records / "hanging").exists)
    process.send_signal(sent)
    process.communicate(timeout=60)

    assert process.returncode == -sent
    wait_until(lambda: not any(map(is_running, (cann.records / "hanging").read_text().split())))
    assert len(cann.calls) == 1
    assert cann.files() == {"out.om"}
    assert (cann.work / "out.om").read_text() == "earlier"


@pytest.mark.parametrize("fault", ["nothing", "empty", "cut short", "no device code"])
def test_a_false_success_is_refused(cann, tmp_path, fault):
    bad = harness.convert([*SAMPLE_ARGS, CHIP, "--kernels=none"], tmp_path / "bad")
    if fault != "no device code":
        bad.write_bytes(cann.compiled.read_bytes()[: 0 if fault == "empty" else -100])
    cann.plan({"outputs": {} if fault == "nothing" else {"STEM.om": bad}})
    cann.refuse("E20102")


def test_a_file_of_our_own_is_not_passed_off_as_the_vendor_s(cann, tmp_path):
    cann.plan(
        {"outputs": {"STEM.om": harness.convert([*SAMPLE_ARGS, CHIP, "--kernels=aicpu"], tmp_path / "own")}}
    )
    assert "no AI Core code" in cann.convert()


def test_the_output_may_not_replace_the_model(cann):
    shutil.copy(SAMPLE, cann.work / "net.om")
    cann.refuse("E10001", "--model=net.om", "--output=net")
    assert (cann.work / "net.om").read_bytes() == SAMPLE.read_bytes()


NAMES = {
    "plain": ["STEM.om"],
    "host suffix": ["STEM_linux_aarch64.om"],
    "original": ["STEM.om", "STEM_original.om"],
    "weights": ["STEM.om", "weight/meta.json", "weight/weight_0a1b"],
}


def check_delivery(cann, names, returned):
    reports = {"fusion_result.json": "{}", "dumps/ge_proto_00000_PreRunBegin.txt": "graph"}
    cann.plan({"outputs": dict.fromkeys(names, returned), "reports": reports | {"kernel_meta_7/a.o": ""}})
    assert "W11001" not in cann.convert("--output=built/net")
    outputs = {"built/" + name.replace("STEM", "net") for name in names}
    assert cann.files() == outputs | set(reports)
    assert all((cann.work / name).read_bytes() == returned.read_bytes() for name in outputs)


@pytest.mark.parametrize("kind", NAMES)
def test_everything_is_delivered_under_atc_s_names(cann, kind):
    check_delivery(cann, NAMES[kind], cann.compiled)


@pytest.mark.parametrize("kind", NAMES)
def test_real_files_are_delivered(cann, data, kind):
    files = sorted((data / "vendor-om").glob("*/*.om"))
    assert len(files) > 10
    for returned in files:
        check_delivery(cann, NAMES[kind], returned)


def test_weights_of_other_models_stay(cann):
    (cann.work / "weight").mkdir()
    (cann.work / "weight" / "weight_other").touch()
    cann.plan({"outputs": dict.fromkeys(NAMES["weights"], cann.compiled)})
    cann.convert("--external_weight=1")
    assert {"weight/weight_other", "weight/weight_0a1b"} < cann.files()


def test_kernel_files_are_delivered_when_asked_for(cann):
    cann.plan(cann.success(reports={"kernel_meta/a.o": ""}))
    cann.convert("--op_debug_level=1")
    assert cann.files() == {"out.om", "kernel_meta/a.o"}


def test_single_operators_that_compiled_are_delivered_despite_a_failure(cann):
    (cann.work / "ops.json").write_text("[]")
    command = [harness.OMFORGE, "--singleop=ops.json", "--output=ops/", CHIP]
    cann.plan({"outputs": {"0_Add.om": cann.compiled}, "status": 255})
    failed(cann.execute(*command), "E20101")
    assert cann.files() == {"ops.json", "ops/0_Add.om"}
    cann.plan({"outputs": dict.fromkeys(["0_Add.om", "1_Mul.om"], cann.compiled)})
    succeeded(cann.execute(*command))
    assert cann.files() == {"ops.json", "ops/0_Add.om", "ops/1_Mul.om"}


def test_other_modes(cann):
    cann.plan({"outputs": {"STEM": SAMPLE}})
    succeeded(cann.execute(harness.OMFORGE, "--mode=1", f"--om={cann.compiled}", "--json=text/net.json"))
    cann.plan({"say": "Display Model Info"})
    assert "Display Model Info" in succeeded(
        cann.execute(harness.OMFORGE, "--mode=6", f"--om={cann.compiled}")
    )
    cann.plan({"reports": {"check_result.json": "{}"}})
    cann.convert("--mode=3")
    cann.plan({"outputs": {"STEM.om2": SAMPLE}})
    cann.convert("--mode=7")
    assert cann.files() == {"text/net.json", "check_result.json", "out.om2"}
