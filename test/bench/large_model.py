#!/usr/bin/env python3
"""Generates a 6 GB float16 decoder, and times its conversion with six gears beside a copy of its files.

It then times omtool inspect on the result. It needs 12 GB of disk, and as much free memory for the file
cache. Everything is deleted afterwards.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import bench

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import decoder
import harness

GEARS = ["--input_shape=input_ids:1,-1", "--dynamic_dims=1;16;32;64;128;256", "--input_format=ND"]
REPEATS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=37, help="of 159 MB each")
    parser.add_argument("--scratch", type=Path, help="where the files are written (default: TMPDIR)")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
        model = decoder.write(Path(folder), decoder.Sizes(args.layers, width=2560, inner=6912, words=32000))
        files = sorted(Path(folder).iterdir())
        out = Path(folder) / "out"
        out.mkdir()
        flags = [f"--model={model}", "--framework=5", *GEARS, *harness.FP16.flags, f"--output={out}/model"]
        convert = [str(harness.OMFORGE), *flags]
        copy = bench.best_time(lambda: bench.spawn([*bench.COPY, *map(str, files), str(out)]), out, REPEATS)
        ours = bench.best_time(lambda: bench.spawn(convert), out, REPEATS)
        bench.empty(out)
        heap = bench.peak_heap(convert, repeats=1)
        harness.succeed(harness.OMTOOL, "check", out / "model.om")
        nothing = Path(folder) / "nothing"  # for best_time() to empty
        nothing.mkdir()
        inspect = bench.best_time(
            lambda: bench.spawn([str(harness.OMTOOL), "inspect", str(out / "model.om")]), nothing
        )
        size, source = (out / "model.om").stat().st_size, sum(file.stat().st_size for file in files)
    row = {
        "Source (GB)": f"{source / 1e9:.2f}",
        "File / source": f"{size / source:.3f}",
        "omforge (ms)": f"{ours:.0f}",
        "cp (ms)": f"{copy:.0f}",
        "omforge / cp": f"{ours / copy:.2f}",
        "Peak heap (MiB)": f"{heap / bench.MIB:.0f}",
        "inspect (ms)": f"{inspect:.1f}",
    }
    bench.print_table([row])


if __name__ == "__main__":
    main()
