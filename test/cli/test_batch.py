"""--batch: many jobs, each as if it ran alone; second runs; shards."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import onnx
import pytest

import harness
from networks import SAMPLE, SAMPLE_ARGS, Network
from toolkit import CHIP, failed, succeeded


def job(output, *flags):
    return shlex.join(["atc", *SAMPLE_ARGS, CHIP, f"--output={output}", *flags])


def write_jobs(folder, *lines):
    (folder / "jobs").write_text("".join(f"{line}\n" for line in lines))


def batch(folder, *flags):
    return harness.execute(harness.OMFORGE, "--batch=jobs", "--summary=results", *flags, cwd=folder)


def results(folder, name="results"):
    return [json.loads(line) for line in (folder / name).read_text().splitlines()]


def lines_with(folder, status):
    return [result["line"] for result in results(folder) if result["status"] == status]


def converted(folder, *flags):
    """Runs the batch, which must succeed, and gives the lines that it ran."""
    succeeded(batch(folder, *flags))
    return lines_with(folder, "converted")


def wait_for(condition):
    deadline = time.monotonic() + harness.TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_each_job_writes_what_it_would_alone(tmp_path):
    (tmp_path / "aipp.cfg").write_text("aipp_op { aipp_mode: static input_format: RGB888_U8 }")
    variants = [
        [],
        ["--input_shape=image:4,3,32,32"],
        [f"--out_nodes={onnx.load(SAMPLE).graph.node[0].output[0]}"],
        ["--insert_op_conf=aipp.cfg"],
        [f"--model={SAMPLE.with_name('retrained.onnx')}"],
        ["--input_shape=image:-1,3,32,32", "--dynamic_batch_size=1,2"],
        ["--precision_mode_v2=origin", "--soc_version=Ascend910B4"],
        [],
    ]
    lines = [job(f"out/{index}", *flags) for index, flags in enumerate(variants)]
    write_jobs(tmp_path, *lines)
    assert converted(tmp_path) == list(range(1, len(lines) + 1))
    together = (tmp_path / "out").rename(tmp_path / "together")
    for index, line in enumerate(lines):
        subprocess.run(shlex.split(line), executable=harness.OMFORGE, cwd=tmp_path, check=True)
        assert (together / f"{index}.om").read_bytes() == (tmp_path / "out" / f"{index}.om").read_bytes()


def test_lines_are_quoted_as_in_a_shell_but_no_shell_runs_them(tmp_path):
    common = shlex.join([*SAMPLE_ARGS, CHIP])
    text = f"""﻿# comment

    atc {common} --output "a b;c"  # comment
    {common} \\
        --output='$(touch x)#'
    /usr/local/Ascend/bin/atc {common} --output=模型\\ 1
    """
    (tmp_path / "jobs").write_bytes(text.replace("\n", "\r\n").encode())
    assert converted(tmp_path) == [3, 4, 6]
    assert {path.stem for path in tmp_path.glob("*.om")} == {"a b;c", "$(touch x)#", "模型 1"}
    assert not (tmp_path / "x").exists()


def test_the_batchs_flags_are_every_jobs_defaults(tmp_path):
    write_jobs(tmp_path, "--output=a", "--output=b --input_shape=image:2,3,32,32")
    converted(tmp_path, *SAMPLE_ARGS, CHIP)
    assert [result["inputs"][0]["dims"][0] for result in results(tmp_path)] == [1, 2]


def test_bad_jobs_stop_no_other(tmp_path):
    bad = {
        job("b", "--model=absent"): "E13000",
        job("c", "--input_shape=x:1"): "E10016",
        job("d") + " 'open": "E10001",
        job("e") + " > log": "E10001",
        job("f", "--batch=jobs"): "E10001",
        "touch x": "E10001",
    }
    write_jobs(tmp_path, job("first"), *bad, job("last"))
    text = failed(batch(tmp_path), "E13000")
    assert "6 of 8 jobs failed: lines 2, 3, 4, 5, 6, 7" in text
    assert re.search(r"converted +2 .*\nup to date +0 .*\nfailed +6 ", text)
    assert [result["error"]["code"] for result in results(tmp_path)[1:-1]] == list(bad.values())
    assert {path.name for path in tmp_path.iterdir()} == {
        "first.om",
        "last.om",
        "jobs",
        "jobs.state",
        "results",
    }
    failed(batch(tmp_path), "E13000")
    assert lines_with(tmp_path, "up to date") == [1, 8]


@pytest.mark.parametrize(
    "second", [job("out/a"), job("./out/../out/a"), job("link/a"), job("b", "--summary=out/a.om")]
)
def test_two_jobs_with_one_output_are_refused(tmp_path, second):
    (tmp_path / "out").mkdir()
    (tmp_path / "link").symlink_to("out")
    write_jobs(tmp_path, job("out/a"), second, job("other"))
    assert "is written by line 2 too" in failed(batch(tmp_path), "E10001")
    assert lines_with(tmp_path, "failed") == [1, 2]
    assert "is written by line 1 too" in failed(batch(tmp_path, "--shard=2/2"), "E10001")
    assert [path.name for path in tmp_path.rglob("*.om")] == ["other.om"]


def test_a_job_may_not_read_anothers_output_or_replace_the_list(tmp_path):
    write_jobs(tmp_path, job("a"), job("b", "--model=a.om"), job("c", "--depfile=jobs"))
    assert "second batch" in failed(batch(tmp_path), "E10001")
    assert lines_with(tmp_path, "failed") == [2, 3]


def test_a_second_run_does_only_what_is_missing_or_stale(tmp_path):
    onnx.save(onnx.load(SAMPLE), tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    (tmp_path / "keep").write_text("")
    lines = [job("a"), job("b", "--model=m.onnx"), job("c", "--keep_dtype=keep"), job("d", "--depfile=d.d")]
    write_jobs(tmp_path, *lines)
    assert converted(tmp_path) == [1, 2, 3, 4]
    first = results(tmp_path)
    assert converted(tmp_path) == []
    assert results(tmp_path) == [result | {"status": "up to date"} for result in first]

    # New weights of the same size, under the old date.
    before = (tmp_path / "m.data").stat()
    (tmp_path / "m.data").write_bytes(bytes(before.st_size))
    os.utime(tmp_path / "m.data", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert converted(tmp_path) == [2]
    (tmp_path / "keep").write_text("\n")
    (tmp_path / "a.om").unlink()
    assert converted(tmp_path) == [1, 3]
    (tmp_path / "d.d").unlink()
    (tmp_path / "b.om").write_text("damaged")
    assert converted(tmp_path) == [2, 4]
    write_jobs(tmp_path, job("new"), lines[0] + " --output_type=FP16", *lines[1:])
    assert converted(tmp_path) == [1, 2]
    write_jobs(tmp_path, *lines)
    assert converted(tmp_path) == [1]
    assert converted(tmp_path, "--kernels=none") == [1, 2, 3, 4]


def test_a_variable_that_changes_the_file_makes_it_stale(tmp_path, monkeypatch):
    write_jobs(tmp_path, job("a"))
    converted(tmp_path)
    monkeypatch.setenv("OP_NO_REUSE_MEM", "Conv2D")
    assert [converted(tmp_path), converted(tmp_path)] == [[1], []]


def test_a_damaged_or_unwritable_journal_only_repeats_jobs(tmp_path):
    write_jobs(tmp_path, job("a"), job("b"))
    converted(tmp_path, "--jobs=1")
    (journal,) = (tmp_path / "jobs.state").iterdir()
    journal.write_bytes(journal.read_bytes()[:-9])
    assert converted(tmp_path) == [2]
    assert converted(tmp_path) == []
    shutil.rmtree(journal.parent)
    journal.parent.touch()
    assert "a second run will repeat the jobs" in succeeded(batch(tmp_path))


def test_jobs_on_one_model_parse_it_once(tmp_path):
    models = [SAMPLE, SAMPLE.with_name("retrained.onnx")] * 3
    write_jobs(tmp_path, *(job(index, f"--model={model}") for index, model in enumerate(models)))
    assert batch(tmp_path, "--jobs=1", "--log=info").stderr.count("already parsed") == 4


@pytest.mark.parametrize("count", [1, 3, 7, 12])
def test_shards_cover_each_job_once(tmp_path, count):
    write_jobs(tmp_path, *(f"{job(index)}\n# comment" for index in range(10)))
    done = [line for index in range(count) for line in converted(tmp_path, f"--shard={index + 1}/{count}")]
    assert sorted(done) == list(range(1, 20, 2))
    assert converted(tmp_path, "--shard=1/2") + converted(tmp_path, "--shard=2/2") == []


@pytest.mark.parametrize(
    "flag", ["--shard=0/2", "--shard=3/2", "--shard=1", "--shard=1/2/3", "--jobs=-1", "--batch_memory=1G"]
)
def test_bad_values(tmp_path, flag):
    write_jobs(tmp_path, job("a"))
    assert flag.partition("=")[0] in failed(batch(tmp_path, flag), "E10001")
    assert not (tmp_path / "a.om").exists()


def test_the_sample_for_gnu_parallel(tmp_path):
    folder = tmp_path / "a folder"
    shutil.copytree(harness.ROOT / "samples", folder / "samples")
    jobs = (folder / "samples" / "farm" / "jobs.txt").rename(folder / "my jobs")
    environment = {"PATH": f"{harness.OMFORGE.parent}:/usr/bin:/bin", "HOME": str(tmp_path)}
    subprocess.run(["samples/farm/parallel.sh", jobs.name, "3"], cwd=folder, env=environment, check=True)
    shards = [[result["line"] for result in results(folder, f"my jobs.{k}.jsonl")] for k in (1, 2, 3)]
    assert shards == [[2, 8], [4], [6]]
    assert len(list((folder / "build" / "farm").glob("*.om"))) == 4


def parent_of(process):
    return int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])


def start_hanging(cann, *flags):
    """Starts three jobs; the second hangs in the vendor's compiler. Gives the batch and the worker."""
    cann.plan(cann.success(), {"hang": "yes"}, cann.success())
    write_jobs(cann.work, job("a"), job("b"), job("c"))
    process = cann.start(harness.OMFORGE, "--batch=jobs", "--summary=results", *flags)
    wait_for((cann.records / "hanging").exists)
    compiler, its_child = map(int, (cann.records / "hanging").read_text().split())
    os.kill(its_child, signal.SIGKILL)
    return process, parent_of(compiler)


def test_a_job_that_crashes_stops_no_other(cann):
    process, worker = start_hanging(cann, "--jobs=1")
    os.kill(worker, signal.SIGKILL)
    assert "ended by signal 9" in process.communicate()[0]
    assert lines_with(cann.work, "converted") == [1, 3]
    assert not list(cann.work.glob(".omforge*"))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_batch_goes_on_where_it_stopped(cann, stop):
    process, _ = start_hanging(cann, "--jobs=1")
    wait_for((cann.work / "jobs.state" / "1-of-1").exists)
    assert any("line 1: wrote" in line for line in process.stdout)
    process.send_signal(stop)
    process.communicate()  # until the worker has ended too
    assert cann.files() == {"jobs", "jobs.state/1-of-1", "a.om"}
    succeeded(cann.execute(harness.OMFORGE, "--batch=jobs", "--summary=results"))
    assert lines_with(cann.work, "converted") == [2, 3]


@pytest.mark.parametrize(("megabytes", "at_once"), [(1, 1), (5000, 2), (50000, 3)])
def test_the_memory_budget_holds_jobs_back(cann, megabytes, at_once):
    """Each call of the vendor's compiler notes how many are running, and waits for those that may."""
    real = cann.atc.rename(cann.atc.with_name("real"))
    marks = cann.home
    cann.atc.write_text(
        f"""#!/bin/sh
        touch {marks}/started.$$ {marks}/running.$$
        while [ $(ls {marks}/started.* | wc -l) -lt {at_once} ]; do sleep 0.01; done
        sleep 0.1; ls {marks}/running.* | wc -l >> {marks}/counts
        {real} "$@"; rm {marks}/running.$$"""
    )
    cann.atc.chmod(0o755)
    write_jobs(cann.work, *(job(index) for index in range(4)))
    succeeded(cann.execute(harness.OMFORGE, "--batch=jobs", "--jobs=3", f"--batch_memory={megabytes}"))
    assert max(map(int, (marks / "counts").read_text().split())) == at_once


def test_raw_options_and_the_files_that_they_name(tmp_path):
    options = {"ge.outputDatatype": "FP16", "ge.insertOpFile": "aipp.cfg"}
    (tmp_path / "raw.json").write_text(json.dumps({"compile options": {"graph": options}}))
    (tmp_path / "aipp.cfg").write_text("aipp_op { aipp_mode: static input_format: RGB888_U8 }")
    write_jobs(tmp_path, job("a", "--raw_ge_options=raw.json"))
    assert converted(tmp_path) == [1]
    (result,) = results(tmp_path)
    assert (result["inputs"][0]["dtype"], result["outputs"][0]["dtype"]) == ("uint8", "float16")
    assert "aipp.cfg" in result["files_read"]


@pytest.mark.skipif(harness.SANITIZED, reason="a sanitizer has an allocator of its own")
def test_a_long_batch_needs_no_more_memory_than_a_short_one(tmp_path):
    """One thread of the worker makes the graphs of gears, and another frees them."""
    net = Network()
    x = net.input(net.normal(1, 8))
    for _ in range(400):
        x = net.Tanh(net.Add(x, net.normal(8)))
    flags = [f"--model={net.save(tmp_path, x)}", "--input_shape=x0:-1,8", "--dynamic_batch_size=1,2,3,4"]

    def most_kilobytes(count):
        write_jobs(tmp_path, *(job(f"{count}/{number}", *flags) for number in range(count)))
        command = ["time", "--format=%M", harness.OMFORGE, "--batch=jobs", "--jobs=1"]
        return int(harness.succeed(*command, cwd=tmp_path).stderr.split()[-1])

    assert most_kilobytes(50) < 2 * most_kilobytes(5)


@pytest.mark.skipif(harness.SANITIZED, reason="a sanitizer has an allocator of its own")
def test_a_worker_is_replaced_after_a_large_graph(tmp_path):
    net = Network()
    x = net.input(net.normal(1, 8))
    for _ in range(15000):
        x = net.Tanh(net.Add(x, net.normal(8)))
    model = f"--model={net.save(tmp_path, x)}"
    write_jobs(tmp_path, *(job(number, model, "--input_shape=x0:1,8", "--log=info") for number in range(3)))
    done = batch(tmp_path, "--jobs=1")
    assert "already parsed" not in succeeded(done) + done.stderr
    assert lines_with(tmp_path, "converted") == [1, 2, 3]
    harness.succeed(harness.OMTOOL, "check", tmp_path / "2.om")


def test_a_worker_is_kept_however_long_the_list_is(tmp_path):
    """It inherits all the lines, here those that are refused at once."""
    refused = [job(f"no{number}", "--unknown=" + "x" * 20_000) for number in range(1000)]
    write_jobs(tmp_path, *(job(number) for number in range(3)), *refused)
    assert batch(tmp_path, "--jobs=1", "--log=info").stderr.count("already parsed") == 2
