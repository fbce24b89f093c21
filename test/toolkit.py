"""A made-up CANN installation around the stand-in atc, and a user's shell in which it is set up."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import harness
from harness import Argument
from networks import SAMPLE_ARGS
from om_file import OmFile

STAND_IN = harness.ROOT / "test" / "cli" / "stand_in_atc.py"
CHIP = "--soc_version=Ascend310B4"
SUCCESS = "ATC run success"

Done = subprocess.CompletedProcess[str]


def make_compiled_file(folder: Path) -> Path:
    """A sound file for the stand-in to return: one of ours, under another maker's name."""
    om = OmFile(harness.convert([*SAMPLE_ARGS, CHIP, "--kernels=aicpu"], folder / "compiled"))
    om.attr_def(om.model, "atc_version").s = b"stand-in"
    return om.save(folder / "compiled.om")


def write_program(path: Path, script: str) -> Path:
    """Writes an executable shell script."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


class Toolkit:
    """Commands run in `work` with `env`, and nothing of the real environment."""

    def __init__(self, folder: Path, compiled: Path) -> None:
        self.compiled = compiled
        self.home, self.work, self.records = folder / "home", folder / "work", folder / "records"
        self.root = folder / "cann"
        for path in (self.home, self.work, self.records, self.root / "opp"):
            path.mkdir(parents=True)
        self.atc = self.install(self.root / "bin" / "atc")
        (self.root / "opp" / "version.info").write_text("Version=8.0\n")
        (self.root / "set_env.sh").write_text(
            f'export PATH={shlex.quote(str(self.atc.parent))}:"$PATH"\n'
            f"export ASCEND_OPP_PATH={shlex.quote(str(self.root / 'opp'))}\n"
        )
        self.bare_env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin"}
        self.bare_env |= {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
        self.env = self.bare_env | {
            "PATH": f"{self.atc.parent}:/usr/bin:/bin",
            "ASCEND_OPP_PATH": str(self.root / "opp"),
        }
        self.plan(self.success())

    def install(self, path: Path) -> Path:
        """Puts a stand-in at `path`. A call's record has that path in its variable STAND_IN."""
        command = shlex.join([sys.executable, "-IS", str(STAND_IN), str(self.records)])
        return write_program(path, f'STAND_IN="$0" exec {command} "$@"')

    def success(self, **more: Any) -> dict[str, Any]:
        return {"outputs": {"STEM.om": self.compiled}} | more

    def plan(self, *steps: dict[str, Any]) -> None:
        """What the stand-in does on its next calls. It forgets the earlier ones."""
        (self.records / "plan.json").write_text(json.dumps(steps, default=str))
        (self.records / "calls.jsonl").write_text("")

    @property
    def calls(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.records / "calls.jsonl").read_text().splitlines()]

    @property
    def call(self) -> dict[str, Any]:
        """The one call that there must have been."""
        (only,) = self.calls
        return only

    def files(self) -> set[str]:
        """What is in the user's folder: files, and folders that are empty."""
        leaves = (path for path in self.work.rglob("*") if path.is_file() or not any(path.iterdir()))
        return {str(path.relative_to(self.work)) for path in leaves}

    def start(self, *command: Argument) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        return subprocess.Popen(command, cwd=self.work, env=self.env, stdout=pipe, stderr=pipe, text=True)

    def execute(self, *command: Argument) -> Done:
        process = self.start(*command)
        output, errors = process.communicate(timeout=harness.TIMEOUT_SECONDS)
        return Done(command, process.returncode, output, errors)

    @staticmethod
    def arguments(*flags: Argument, model: Path | None = None) -> list[Argument]:
        """Converts the sample, or another ONNX model, to out.om."""
        source = SAMPLE_ARGS if model is None else [f"--model={model}", "--framework=5"]
        return [*source, CHIP, "--output=out", *flags]

    def convert(self, *flags: Argument, model: Path | None = None) -> str:
        """A conversion that must succeed. Gives what it printed."""
        return succeeded(self.execute(harness.OMFORGE, *self.arguments(*flags, model=model)))

    def refuse(self, code: str, *flags: Argument, model: Path | None = None) -> str:
        """A conversion that must fail with this code, and spare an earlier output. Gives what it printed."""
        (self.work / "out.om").write_text("earlier")
        text = failed(self.execute(harness.OMFORGE, *self.arguments(*flags, model=model)), code)
        assert (self.work / "out.om").read_text() == "earlier"
        assert not list(self.work.glob(".omforge*"))
        return text


def succeeded(done: Done) -> str:
    """Requires success, and each banner once."""
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.findall(r"ATC \w+ \w+", done.stdout) == ["ATC start working", SUCCESS], done.stdout
    return done.stdout


def failed(done: Done, code: str) -> str:
    """Requires a failure with this code and a fix, and no word of success."""
    assert done.returncode == 255, done.stdout + done.stderr
    assert re.search(rf"^ATC run failed.*\n{code}: .+\n +Solution: .+", done.stdout, re.MULTILINE), (
        done.stdout
    )
    assert SUCCESS not in done.stdout
    return done.stdout
