"""Time `rgat import` beside polars on large tables, and check that both write the same numbers.

    python benchmarks/tables.py --rgat bin/rgat --work /tmp/tables

It needs numpy and polars, and 4 GB in --work, where the inputs are kept for the next run. Each time is the best of
--repeats, with the two taking turns, and ends when the output is on the disk. polars' time leaves out Python's start.
It exits with 1 if a target is missed at the full size, for which they are set.
"""

import argparse
import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from measure import PEERS, Run, compared, new_parser, run

PEER = [sys.executable, PEERS / "polars_import.py"]
MEMORY_TARGET = 1 / 3


class Case(NamedTuple):
    graph: str
    size: int
    form: str
    # The most that rgat may take, as a multiple of polars' time.
    target: float


CASES = {
    "numbers.parquet": Case("numbers", 500_000, "parquet", 2),
    "vectors.parquet": Case("vectors", 100_000, "parquet", 2),
    "numbers.csv": Case("numbers", 500_000, "csv", 1),
    "ids.csv": Case("ids", 20_000_000, "csv", 0.5),
    "ids.parquet": Case("ids", 20_000_000, "parquet", 0.5),
    "ogb": Case("ogb", 400_000, "text", 1),
}


def cost(done: Run) -> str:
    return f"{done.seconds:5.2f} s (CPU {done.cpu_seconds:5.2f} s), {done.peak_bytes / 1e6:4.0f} MB"


def compare(name: str, args: argparse.Namespace) -> bool:
    case = CASES[name]
    size = int(case.size * args.scale)
    inputs, output = args.work / f"{case.graph}-{size}", args.work / "output"
    if not inputs.exists():
        run(*PEER, "make", case.graph, inputs, size)
    source = inputs / case.form
    command = [args.rgat, "import", "--src_path", source, "--path", output, "--dataset_size", "rgat"]
    ours, theirs = [], []
    for _ in range(args.repeats):
        shutil.rmtree(output, ignore_errors=True)
        os.sync()
        ours.append(run(*command))
        done = run(*PEER, "import", case.graph, source, output / "polars")
        theirs.append(done._replace(seconds=float(done.output.split()[-1])))
    again = run(*command)
    run(*PEER, "check", case.graph, output / "rgat" / "processed", output / "polars")
    shutil.rmtree(output)
    rgat, polars = min(ours), min(theirs)
    time_ratio, memory_ratio = rgat.seconds / polars.seconds, max(done.peak_bytes for done in ours) / polars.peak_bytes
    compared(name, "polars", 1 / time_ratio)
    met = args.scale < 1 or (time_ratio <= case.target and memory_ratio < MEMORY_TARGET)
    print(
        f"{name:16} rgat {cost(rgat)}; polars {cost(polars)}; time {time_ratio:.2f} (target {case.target}), "
        f"memory {memory_ratio:.2f}; unchanged input {again.seconds:.2f} s{'' if met else '; MISSED'}",
        flush=True,
    )
    return met


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the inputs' sizes")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"unknown cases: {', '.join(unknown)}")
    results = [compare(name, args) for name in args.cases or CASES]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
