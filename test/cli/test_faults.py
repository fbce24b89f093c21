"""Whatever happens to a run, the old output or the new one is there, whole, and nothing else."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import harness
from networks import SAMPLE, SAMPLE_ARGS, SAMPLE_INPUT, Network
from om_file import HEADER_SIZE, WIDE, Partition
from toolkit import CHIP, failed, succeeded

EARLIER = b"an earlier output"
# One thread, which is all that strace follows, and one file.
ARGS = [harness.OMFORGE, *SAMPLE_ARGS, CHIP, "--output=out", "--jobs=1", "--export_compile_stat=0"]
STRACE = ["strace", "-qq", "-E", "LSAN_OPTIONS=detect_leaks=0"]  # a search for leaks cannot run under it


@pytest.fixture
def work(tmp_path):
    """A folder that holds an earlier output."""
    folder = tmp_path / "work"
    folder.mkdir(exist_ok=True)
    (folder / "out.om").write_bytes(EARLIER)
    return folder


def is_untouched(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()} == {"out.om": EARLIER}


def on_a_small_disk(folder, script, *words):
    """Runs a script in a file system of 256 KiB that only it can see, mounted over the folder."""
    alone = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    if harness.execute(*alone, "true").returncode != 0:
        pytest.skip("this system does not let a test mount a file system of its own")
    start = 'mount -t tmpfs -o size=256k small "$0" && cd "$0" && echo earlier >out.om'
    end = "echo status $?; ls -A; cat out.om"
    return harness.succeed(*alone, "sh", "-c", f"{start} && {script}; {end}", folder, *words).stdout


@pytest.mark.parametrize("flags", [[], ["--emit=air"], ["--kernels=none", "--depfile=d"]])
def test_a_full_disk(tmp_path, flags):
    text = on_a_small_disk(tmp_path, '{ cat /dev/zero >filler; "$@"; }', *ARGS, *flags)
    assert re.search("E13004: .*No space left", text)
    assert text.endswith("status 255\nfiller\nout.om\nearlier\n")


def test_a_disk_with_room_for_the_output_but_not_for_its_likely_size(work, tmp_path):
    net = Network()
    net.constant(net.normal(1024, 1024))  # nothing reads it
    model = net.save(tmp_path, net.Relu(net.input(net.normal(4))))
    flags = [f"--model={model}", "--input_shape=", "--kernels=none", "--jobs=2"]
    script = 'omtool=$1 && shift && "$@" && "$omtool" check out.om && echo checked >out.om'
    text = on_a_small_disk(work, script, harness.OMTOOL, *ARGS, *flags)
    assert text.endswith("status 0\nout.om\nchecked\n")


def test_a_read_only_folder(tmp_path):
    text = on_a_small_disk(tmp_path, 'mount -o remount,ro . && "$@"', *ARGS)
    assert re.search("E13004: .*Read-only", text)
    assert text.endswith("status 255\nout.om\nearlier\n")


def test_a_file_size_limit(work, tmp_path):
    limited = ["prlimit", "--fsize=100"]
    for flags in ([], ["--emit=air"]):
        assert "too large" in failed(harness.execute(*limited, *ARGS, *flags, cwd=work), "E13004")
    om = harness.convert([*SAMPLE_ARGS, CHIP], tmp_path / "m")
    image = SAMPLE.with_name("image.npy")
    done = harness.execute(
        *limited, harness.OMTOOL, "run", om, f"--input={image}", "--output-dir=.", cwd=work
    )
    assert (done.returncode, done.stderr[:6]) == (2, "E13004")
    assert is_untouched(work)


def test_a_closed_pipe(work):
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run(ARGS, cwd=work, stdout=writer).returncode == -signal.SIGPIPE
    assert is_untouched(work)
    # Where the signal is ignored, the work goes on unseen.
    assert subprocess.run(ARGS, cwd=work, stdout=writer, restore_signals=False).returncode == 0
    os.close(writer)
    harness.succeed(harness.OMTOOL, "check", work / "out.om")


def test_no_file_takes_the_place_of_a_closed_stream(work):
    command = [*ARGS, "--log=debug"]
    harness.succeed(*command, cwd=work)
    whole = (work / "out.om").read_bytes()
    harness.succeed("sh", "-c", '"$@" <&- >&- 2>&-', "sh", *command, cwd=work)
    assert (work / "out.om").read_bytes() == whole


def test_omtool_reports_output_that_is_lost(tmp_path):
    om = harness.convert([*SAMPLE_ARGS, CHIP], tmp_path / "m")
    with Path("/dev/full").open("w") as full:
        assert subprocess.run([harness.OMTOOL, "inspect", om], stdout=full).returncode == 2


@pytest.fixture
def large(tmp_path):
    """A model of 8 MiB, which is written in several windows."""
    net = Network()
    return net.save(tmp_path, net.MatMul(net.input(net.normal(1, 1024)), net.filter(1024, 2048)))


def held_at(call, when, model, work, *flags):
    """Starts a conversion that stops at the `when`th system call of a kind. Gives strace and its child."""
    trace = work.parent / "trace"
    stop = [*STRACE, "-o", trace, f"-etrace={call}", f"-einject={call}:signal=STOP:when={when}"]
    command = [*stop, *ARGS, f"--model={model}", "--input_shape=", *flags]
    process = subprocess.Popen(command, cwd=work, stdout=subprocess.PIPE, text=True)
    while not trace.exists() or "stopped by SIGSTOP" not in trace.read_text():
        assert process.poll() is None
        time.sleep(0.005)
    return process, int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize(("call", "when"), [("fallocate", 1), ("pwrite64", 3)])
def test_a_signal_while_writing(work, large, stop, call, when):
    process, number = held_at(call, when, large, work)
    os.kill(number, stop)
    if stop != signal.SIGKILL:
        os.kill(number, signal.SIGCONT)
    assert "success" not in process.communicate()[0]
    assert is_untouched(work)


@pytest.mark.parametrize("flag", ["--external_weight=1", "--external_weight=2"])
def test_a_kill_at_any_write_leaves_a_model_whose_weight_files_suit_it(work, flag):
    sources = [SAMPLE, SAMPLE.with_name("retrained.onnx")]
    results = []
    for source in reversed(sources):
        harness.succeed(*ARGS, flag, f"--model={source}", cwd=work)
        results.append(harness.run(work / "out.om", [SAMPLE_INPUT])[0].tolist())
    for when in itertools.count(1):
        kill = [*STRACE, "-etrace=pwrite64", f"-einject=pwrite64:signal=KILL:when={when}"]
        done = harness.execute(*kill, *ARGS, flag, f"--model={sources[1]}", cwd=work)
        assert harness.run(work / "out.om", [SAMPLE_INPUT])[0].tolist() == results[done.returncode != 0]
        assert not list(work.rglob(".omforge*"))
        if done.returncode == 0:
            break


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_while_the_output_takes_its_name(work, large, threads):
    process, number = held_at("linkat", 2, large, work, f"--jobs={threads}")
    os.kill(number, signal.SIGINT)
    os.kill(number, signal.SIGCONT)
    process.communicate()
    assert list(work.iterdir()) == [work / "out.om"]
    harness.succeed(harness.OMTOOL, "check", work / "out.om")


@pytest.mark.parametrize("change", ["emptied", "a byte shorter", "exported again"])
def test_a_model_that_changes_while_it_is_mapped(work, large, change):
    whole = large.read_bytes()
    os.utime(large, (0, 0))
    process, number = held_at("pwrite64", 3, large, work)
    large.write_bytes({"emptied": b"", "a byte shorter": whole[:-1], "exported again": whole[::-1]}[change])
    os.kill(number, signal.SIGCONT)
    assert f'E13000: "{large}" changed while it was being read' in process.communicate()[0]
    assert process.returncode == 255
    assert is_untouched(work)


def test_external_data_that_shrinks_while_it_is_mapped(work, large):
    onnx.save(onnx.load(large), large, save_as_external_data=True, location="weights")
    process, number = held_at("pwrite64", 3, large, work)
    os.truncate(large.with_name("weights"), 100)
    os.kill(number, signal.SIGCONT)
    assert 'weights" changed while it was being read' in process.communicate()[0]
    assert is_untouched(work)


def test_a_model_may_be_replaced_by_a_rename(work, large):
    process, number = held_at("pwrite64", 3, large, work)
    shutil.copy(SAMPLE, large.with_name("new")).rename(large)
    os.kill(number, signal.SIGCONT)
    assert "[1,2048]" in process.communicate()[0]


def test_two_runs_on_one_output(work, large):
    process, number = held_at("pwrite64", 3, large, work)
    succeeded(harness.execute(*ARGS, cwd=work))
    assert (
        len(harness.run(shutil.copy(work / "out.om", work.parent / "first.om"), [SAMPLE_INPUT])[0][0]) == 10
    )
    os.kill(number, signal.SIGCONT)
    assert "ATC run success" in process.communicate()[0]
    assert list(work.iterdir()) == [work / "out.om"]
    x = [np.ones((1, 1024), np.float32)]
    harness.assert_close(harness.run(work / "out.om", x), harness.reference(large, x), harness.FP16.limit)


def test_many_runs_on_one_cache_and_one_output(cann):
    command = [harness.OMFORGE, *cann.arguments("--op_compiler_cache_mode=enable")]
    for process in [cann.start(*command) for _ in range(6)]:
        assert "W11001" not in process.communicate()[0]
        assert process.returncode == 0
    assert "from the cache" in succeeded(cann.execute(*command))
    assert cann.files() == {"out.om"}
    assert (cann.work / "out.om").read_bytes() == cann.compiled.read_bytes()
    assert len([path for path in cann.home.rglob("*") if path.is_file()]) == 1


def test_a_cache_on_a_full_disk_is_only_a_warning(cann):
    flags = ["--op_compiler_cache_mode=enable", f"--op_compiler_cache_dir={cann.home}"]
    variables = [f"{name}={value}" for name, value in cann.env.items()]
    command = ["env", "-C", cann.work, *variables, harness.OMFORGE, *cann.arguments(*flags)]
    text = on_a_small_disk(
        cann.home, '{ cat /dev/zero >filler; "$@"; echo files: $(find . -type f | sort); }', *command
    )
    assert re.search("ATC run success.*W11001: [^\n]*No space left", text, re.DOTALL)
    assert "files: ./filler ./out.om\n" in text
    assert (cann.work / "out.om").read_bytes() == cann.compiled.read_bytes()


def test_the_next_run_clears_up_after_a_kill_but_not_after_a_run_that_goes_on(cann):
    cann.plan({"hang": "yes"}, cann.success())
    process = cann.start(harness.OMFORGE, *cann.arguments())
    while not (cann.records / "hanging").exists():
        assert process.poll() is None
        time.sleep(0.005)
    os.kill(int((cann.records / "hanging").read_text().split()[1]), signal.SIGKILL)
    (scratch,) = cann.work.iterdir()
    cann.convert()
    process.kill()
    process.communicate()
    assert scratch.exists()
    cann.convert()
    assert cann.files() == {"out.om"}


def test_a_file_system_without_nameless_files(work):
    """As NFS is. A run that is killed as it writes leaves a file, which the next removes."""
    trace = [*STRACE, "-etrace=openat,pwrite64"]
    opens = harness.execute(*trace, *ARGS, cwd=work.parent).stderr.splitlines()
    when = next(index for index, call in enumerate(opens) if "O_TMPFILE" in call) + 1
    command = [*trace, f"-einject=openat:error=EOPNOTSUPP:when={when}"]
    for _ in range(3):
        harness.execute(*command, "-einject=pwrite64:signal=KILL", *ARGS, cwd=work)
        assert len(list(work.iterdir())) == 2
    failed(harness.execute(*command, "-einject=pwrite64:error=EIO", *ARGS, cwd=work), "E13004")
    assert is_untouched(work)
    succeeded(harness.execute(*command, *ARGS, cwd=work))
    assert list(work.iterdir()) == [work / "out.om"]
    harness.succeed(harness.OMTOOL, "check", work / "out.om")


@pytest.mark.parametrize(
    "flags",
    [
        ["--model=in.om", "--output=in"],
        ["--model=link", "--output=in"],
        ["--model=hard", "--output=./folder/../in"],
        ["--keep_dtype=in.om", "--output=in"],
        ["--model=in.air", "--output=in", "--emit=air"],
        ["--model=in.om", "--summary=in.om"],
        ["--model=in.om", "--depfile=hard"],
        ["--model=apart.onnx", "--output=weights"],
        ["--model=apart.onnx", "--summary=weights.om"],
        ["--mode=1", "--framework=5", "--om=in.om", "--json=in.om"],
        ["--batch=in.om", "--summary=in.om"],
        ["--summary=out.om"],
        ["--summary=same", "--depfile=./same"],
    ],
    ids=" ".join,
)
def test_no_output_replaces_an_input_or_another_output(tmp_path, flags):
    for name in ("in.om", "in.air"):
        shutil.copy(SAMPLE, tmp_path / name)
    (tmp_path / "link").symlink_to("in.om")
    (tmp_path / "hard").hardlink_to(tmp_path / "in.om")
    (tmp_path / "folder").mkdir()
    onnx.save(onnx.load(SAMPLE), tmp_path / "apart.onnx", save_as_external_data=True, location="weights.om")

    def contents():
        return {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}

    before = contents()
    assert re.search("would replace|twice", failed(harness.execute(*ARGS, *flags, cwd=tmp_path), "E10001"))
    assert contents() == before


def test_omtool_does_not_replace_its_input(tmp_path):
    om = harness.convert([*SAMPLE_ARGS, CHIP], tmp_path / "m")
    for words in (["report", "-o", om], ["verify", f"--model={SAMPLE}", f"--repair={om}"]):
        assert "would replace" in harness.execute(harness.OMTOOL, *words, om).stderr
    harness.succeed(harness.OMTOOL, "check", om)


def test_a_pipe_is_not_taken_for_a_model_or_an_output(tmp_path):
    os.mkfifo(tmp_path / "out.om")
    assert "not a regular file" in failed(harness.execute(*ARGS, cwd=tmp_path), "E13004")
    failed(harness.execute(*ARGS, "--model=out.om", "--output=other", cwd=tmp_path), "E13000")
    assert (tmp_path / "out.om").is_fifo()


def test_inspect_reads_none_of_a_6_gb_files_weights(tmp_path):
    """The weights are a hole in the file, and none of its pages may be asked for."""
    small = harness.convert([*SAMPLE_ARGS, CHIP], tmp_path / "small")
    data = bytearray(small.read_bytes())
    more, end = 6 << 30, 0
    WIDE.length.pack_into(data, WIDE.length_offset, WIDE.stated_length(data) + more)
    (count,) = WIDE.count.unpack_from(data, HEADER_SIZE)
    payloads = HEADER_SIZE + WIDE.count.size + count * WIDE.entry.size
    for at in range(HEADER_SIZE + WIDE.count.size, payloads, WIDE.entry.size):
        kind, offset, size = WIDE.entry.unpack_from(data, at)
        is_weights = kind == Partition.WEIGHTS
        WIDE.entry.pack_into(data, at, kind, offset + (more if end else 0), size + more * is_weights)
        end = payloads + offset + size if is_weights else end
    with (tmp_path / "large.om").open("wb") as file:
        file.write(data[:end])
        file.seek(more, os.SEEK_CUR)
        file.write(data[end:])

    def inspect(path):
        done = harness.succeed("time", "--format=%M", harness.OMTOOL, "inspect", "--json", path)
        return json.loads(done.stdout), int(done.stderr.split()[-1])

    (facts, kilobytes), (usual_facts, usual_kilobytes) = inspect(tmp_path / "large.om"), inspect(small)
    assert facts["file_size"] > more
    assert facts["tasks"] == usual_facts["tasks"]
    assert kilobytes < usual_kilobytes + 8192  # the pages that it reads count
