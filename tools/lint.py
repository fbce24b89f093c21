#!/usr/bin/env python3
"""Runs the linters on the whole project, or on the files and folders given.

Run it after a build, with the Python that has test/requirements.txt installed:

    build/venv/bin/python tools/lint.py [--fix] [PATH...]

clang-tidy sees a header through the sources that include it.
"""

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("OMFORGE_BUILD", ROOT / "build")).resolve()
# An empty file for each source that clang-tidy has passed, named by a hash of all that it depends on.
TIDY_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "omforge" / "clang-tidy"
# Warnings are the job of the real compiler, whose flags clang does not all know.
TIDY = ("clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", "--extra-arg=-w")

Linter = Callable[[Sequence[Path]], bool]


@dataclass(frozen=True)
class Unit:
    """How one source is compiled, without the flags that name outputs. Paths are relative to the build."""

    source: str
    compiler: str
    flags: tuple[str, ...]


def output_of(*command: str | Path, cwd: Path = ROOT) -> str:
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def project_files(paths: Sequence[Path]) -> list[Path]:
    """The files under `paths` that git tracks, or would."""
    listing = output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths)
    return sorted({ROOT / name for name in listing.split("\0") if (ROOT / name).is_file()})


def compile_units(files: Sequence[Path]) -> list[Unit]:
    units: dict[str, Unit] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = entry["file"]
        if (BUILD / source).resolve() in files:
            compiler, *flags = shlex.split(entry["command"].removeprefix("ccache "))
            # Meson ends each command with the dependency file, the object and the source, from -MD on.
            units.setdefault(source, Unit(source, compiler, tuple(flags[: flags.index("-MD")])))
    return list(units.values())


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def cache_key(unit: Unit, version: str) -> str:
    """Hashes all that clang-tidy's verdict depends on, but not the folder that holds the project."""
    rule = output_of(unit.compiler, *unit.flags, "-M", unit.source, cwd=BUILD)
    _, *included = shlex.split(rule.replace("\\\n", " "))
    contents = [digest(BUILD / name) for name in included]
    parts = [version, digest(ROOT / ".clang-tidy"), *TIDY, unit.source, *unit.flags, *contents]
    return hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def tidy_findings(unit: Unit, version: str) -> str:
    """What clang-tidy has against a source: nothing, if it passes."""
    try:
        passed = TIDY_CACHE / cache_key(unit, version)
        if not passed.exists():
            output_of(*TIDY, unit.source, "--", *unit.flags, cwd=BUILD)
            passed.touch()
    except subprocess.CalledProcessError as error:
        return f"{unit.source}:\n{error.stdout}{error.stderr}"
    return ""


def clang_tidy(files: Sequence[Path]) -> bool:
    TIDY_CACHE.mkdir(parents=True, exist_ok=True)
    check = functools.partial(tidy_findings, version=output_of(TIDY[0], "--version").splitlines()[0])
    clean = True
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in filter(None, pool.map(check, compile_units(files))):
            print(findings, flush=True)
            clean = False
    return clean


def command(*words: str) -> Linter:
    """A linter that takes files as its last arguments and fails by its exit status."""
    return lambda files: subprocess.run([*words, *files], cwd=ROOT).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH")
    parser.add_argument("--fix", action="store_true", help="format the files and apply ruff's fixes")
    args = parser.parse_args()
    if absent := [str(path) for path in args.paths if not path.exists()]:
        parser.error(f"no such file or folder: {', '.join(absent)}")

    files = project_files([path.resolve() for path in args.paths])
    cpp = [file for file in files if file.suffix in (".cpp", ".h")]
    python = [file for file in files if file.suffix == ".py"]
    typed = [file for file in python if not file.name.startswith(("test_", "conftest"))]
    shell = [file for file in files if file.suffix == ".sh" or file == ROOT / ".ci" / "run"]

    module = (sys.executable, "-m")
    linters: list[tuple[str, list[Path], Linter]] = [
        ("clang-format", cpp, command("clang-format-19", "--Werror", "-i" if args.fix else "--dry-run")),
        ("ruff format", python, command(*module, "ruff", "format", "-q" if args.fix else "--diff")),
        ("ruff check", python, command(*module, "ruff", "check", "-q", "--fix" if args.fix else "--no-fix")),
        ("mypy", typed, command(*module, "mypy", "--no-error-summary")),
        ("shellcheck", shell, command("shellcheck")),
        ("clang-tidy", cpp, clang_tidy),
    ]
    status = 0
    for name, chosen, linter in linters:
        if chosen:
            clean = linter(chosen)
            print(f"{name}: {'ok' if clean else 'FAILED'} ({len(chosen)} files)", flush=True)
            status |= not clean
    return status


if __name__ == "__main__":
    sys.exit(main())
