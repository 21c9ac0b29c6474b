#!/usr/bin/env python3
"""Time `rgat import` and `rgat train`, with no tuning, beside scikit-learn on a table of numbers, categories and texts.

It needs polars, pandas, pyarrow and scikit-learn. Both use the same split. scikit-learn's time leaves out Python's start.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from measure import PEERS, compared, new_parser, run


def bytes_below(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def compare(rgat: str, source: Path) -> tuple[float, ...]:
    """Return the figures of one row of the table."""
    with tempfile.TemporaryDirectory(dir=source.parent) as work:
        data, out = ["--path", work, "--dataset", "mixed"], Path(work, "run")
        imported = run(rgat, "import", "--src_path", source, "--link_columns", "seller", *data)
        trained = run(rgat, "train", "--cpu_mode", *data, "--out_dir", out)
        accuracy = json.loads((out / "result.json").read_text())["test"]["accuracy"]
        peer = run(sys.executable, PEERS / "sklearn_table.py", source / "item.csv", Path(work, "mixed", "processed")).figures
        size = bytes_below(Path(work, "mixed")) / bytes_below(source)
    return accuracy, peer["accuracy"], imported.seconds + trained.seconds, peer["seconds"], size


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[5_000, 100_000, 1_000_000])
    parser.add_argument("--work", type=Path, required=True, help="a folder that keeps the tables for another run")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    print("| rows | test accuracy: rgat | scikit-learn | seconds: rgat | scikit-learn | data set over CSV |")
    print("| --- " * 6 + "|")
    for rows in args.rows:
        inputs = args.work / f"mixed-{rows}"
        if not inputs.exists():
            run(sys.executable, PEERS / "polars_import.py", "make", "mixed", inputs, rows)
        rounds = [compare(args.rgat, inputs / "csv") for _ in range(args.repeats)]
        accuracy, peer_accuracy, seconds, peer_seconds, size = map(statistics.median, zip(*rounds, strict=True))
        compared("import and train", "scikit-learn", peer_seconds / seconds)
        print(
            f"| {rows:,} | {accuracy:.3f} | {peer_accuracy:.3f} | {seconds:.1f} | {peer_seconds:.1f} | {size:.2f} |", flush=True
        )


if __name__ == "__main__":
    main()
