"""Fails the build if a folder of lib/ includes a header from one that comes after it."""

import re
import sys
from pathlib import Path


def main(stamp: Path, layers: list[str]) -> None:
    root = Path(__file__).parent
    faults = [
        f"{source}: {layer} may not use {used}"
        for place, layer in enumerate(layers)
        for source in sorted((root / layer).rglob("*"))
        if source.suffix in (".h", ".cpp")
        for used in re.findall(r'^#include "(\w+)/', source.read_text(), re.MULTILINE)
        if used not in layers[: place + 1]
    ]
    if faults:
        sys.exit("\n".join(faults))
    stamp.touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
