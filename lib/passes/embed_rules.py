"""Writes the tables of built-in rules for fuse.cpp: each file's text, and the operators that it needs."""

import argparse
import re
from pathlib import Path


def row(file: Path) -> str:
    text = file.read_text()
    needs = re.search(r"^# Read for graphs with: (.+)$", text, re.MULTILINE)
    if not needs:
        raise SystemExit(f'{file} needs a line like "# Read for graphs with: Mul Sigmoid|Tanh"')
    bare = re.sub(r"^ *(#.*)?", "", text, flags=re.MULTILINE)  # less to scan, on the same lines
    return f'{{R"rules({bare})rules", "{needs[1]}"}},\n'


def table(name: str, files: list[Path]) -> str:
    return f"constinit BuiltIn {name}[] = {{\n{''.join(map(row, files))}}};\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("header", type=Path)
    parser.add_argument("--formulas", type=Path, nargs="+", required=True)
    parser.add_argument("--moves", type=Path, nargs="+", required=True)
    args = parser.parse_args()
    args.header.write_text(table("formulas", args.formulas) + table("moves", args.moves))


if __name__ == "__main__":
    main()
