"""Writes a C++ source that embeds the device library, with a name that follows from its contents."""

import hashlib
import json
import sys
from pathlib import Path


def main(library: Path, source: Path) -> None:
    # Loaders keep the first library of a name, so different libraries need different names.
    digest = hashlib.sha256(library.read_bytes()).hexdigest()[:16]
    assembly = f'.pushsection .rodata\nomforge_library:\n.incbin "{library}"\n.popsection\n'
    source.write_text(
        f"""#include "device/library.h"

asm({json.dumps(assembly)});
extern "C" const char omforge_library[];

namespace omforge {{

std::string_view device_library() {{ return {{omforge_library, {library.stat().st_size}}}; }}
std::string_view device_library_name() {{ return "libomforge_{digest}.so"; }}

}}  // namespace omforge
"""
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
