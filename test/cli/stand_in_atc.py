"""Stands in for the vendor's atc. It records each call in calls.jsonl, and does what plan.json says.

Both files are in the folder that its first argument names. The plan has an entry for each call, and the last
repeats. An entry has any of these keys, which are acted on in this order:

    outputs   {path beside --output, with STEM for its name: the file to copy there}
    reports   {path in the current folder: its text}
    flagged   {flag: the text of the file that it names, if it is given}
    append    {file: text to add to it}
    say       a line to print
    hang      start a worker, write both process numbers to `hanging`, and wait. With "deaf", ignore signals
    signal    die of this signal
    status    exit with this, by default 0
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

# What these flags name is gone once omforge has finished, so the record holds a copy.
KEPT = ("model", "keep_dtype", "insert_op_conf")


def record(home: Path, words: list[str], flags: dict[str, str]) -> int:
    """Adds this call to the record, and gives the number of earlier ones."""
    copies = {
        name: shutil.copyfile(flags[name], home / f"{os.getpid()}.{name}").as_posix()
        for name in KEPT
        if flags.get(name)
    }
    call = {"words": words, "flags": flags, "copies": copies, "cwd": str(Path.cwd()), "env": dict(os.environ)}
    with (home / "calls.jsonl").open("a") as calls:
        calls.write(json.dumps(call) + "\n")
    return (home / "calls.jsonl").read_text().count("\n") - 1


def hang(home: Path, how: str) -> None:
    if how == "deaf":
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    worker = subprocess.Popen(["sleep", "600"])
    (home / "hanging.tmp").write_text(f"{os.getpid()} {worker.pid}")
    (home / "hanging.tmp").rename(home / "hanging")
    time.sleep(600)


def main(home: Path, words: list[str]) -> int:
    flags = {name[2:]: value for name, _, value in (word.partition("=") for word in words)}
    plan = json.loads((home / "plan.json").read_text())
    step = plan[min(record(home, words, flags), len(plan) - 1)]
    print("ATC start working now, please wait for a moment.\n...", flush=True)

    folder, stem = os.path.split(flags.get("json") or flags.get("output") or "")
    for name, source in step.get("outputs", {}).items():
        target = Path(folder, name.replace("STEM", stem))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    for name, text in step.get("reports", {}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    for flag, text in step.get("flagged", {}).items():
        if flag in flags:
            Path(flags[flag]).write_text(text)
    for name, text in step.get("append", {}).items():
        Path(name).write_text(Path(name).read_text() + text)
    if "say" in step:
        print(step["say"], flush=True)
    if "hang" in step:
        hang(home, step["hang"])
    if "signal" in step:
        os.kill(os.getpid(), step["signal"])

    status: int = step.get("status", 0)
    print(
        "ATC run failed, Please check the detail log"
        if status
        else "ATC run success, welcome to the next use."
    )
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
