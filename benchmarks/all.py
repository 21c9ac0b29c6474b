#!/usr/bin/env python3
"""Time each feature beside its peer, on a small and a large input, and list the ratios with the worst first.

    pyg/bin/python benchmarks/all.py --rgat bin/rgat --dgl dgl/bin/python --work /tmp/benchmarks

Run it with a Python that has PyG, pyg-lib, pandas, pyarrow, polars and scikit-learn, and with wrk on the PATH. It runs the other
scripts of this folder, one at a time, and keeps up to 15 GB of inputs in --work for the next run.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import COMPARISONS, new_parser, run

HERE = Path(__file__).resolve().parent
SIZES = ("small", "large")
# A job is a note on its input, and a script with its arguments.
Jobs = Iterator[tuple[str, list[object]]]


class Features:
    """Each public method gives the jobs that time one feature."""

    def __init__(self, args: argparse.Namespace, large: bool) -> None:
        self._rgat, self._work, self._large = args.rgat, args.work, large
        self._pyg = ["--pyg", sys.executable]
        self._peers = self._pyg + (["--dgl", args.dgl] if args.dgl else [])
        self._papers = 500_000 if large else 50_000

    def _graph(self, width: int = 1024, classes: int = 2983) -> list[object]:
        name = f"graph-{self._papers}x{width}"
        place = ["--path", self._work, "--dataset_size", name]
        if not (self._work / name).exists():
            run(self._rgat, "generate", *place, "--papers", self._papers, "--dim", width, "--num_classes", classes)
        return place

    def train(self) -> Jobs:
        yield "the benchmark's model", ["train.py", *self._graph(), *self._peers, "--steps", 2]

    def widths(self) -> Jobs:
        for width in (16, 64, 128):
            for model in ("rgat", "rsage"):
                flags = ["--model", model, "--hidden_channels", width, "--fan_out", "15,10", "--train_batch_size", 512]
                flags += ["--num_classes", 19, "--steps", 7, "--rgat_steps", 20, "--precisions", "fp32"]
                yield f"{model}, {width} wide", ["train.py", *self._graph(width, 19), *self._peers, *flags]

    def inference(self) -> Jobs:
        has_avx2 = Path("/proc/cpuinfo").exists() and "avx2" in Path("/proc/cpuinfo").read_text()
        flags = ["--papers", self._papers // 5, "--graphs", self._work, *(["--int8", "avx2"] if has_avx2 else [])]
        yield "", ["inference.py", *self._graph(), *self._peers, *flags]

    def prepare(self) -> Jobs:
        yield "", ["prepare.py", *self._graph(), "--work", self._work, "csc", "fp16", "verify"]

    def tables(self) -> Jobs:
        yield "import", ["tables.py", "--work", self._work, "--scale", 1 if self._large else 0.02]

    def mixed(self) -> Jobs:
        yield "a mixed table", ["mixed.py", "--work", self._work, 1_000_000 if self._large else 5_000]

    def serve(self) -> Jobs:
        yield "a mixed table", ["serve.py", "--work", self._work, "--rows", 1_000_000 if self._large else 5_000]

    def dated(self) -> Jobs:
        yield "dated rows", ["dated.py", *self._pyg, "--rows", 10_000_000 if self._large else 1_000_000]


def main() -> None:
    features: dict[str, Callable[[Features], Jobs]] = {name: jobs for name, jobs in vars(Features).items() if name[0] != "_"}
    parser = new_parser(__doc__, "dgl")
    parser.add_argument("--features", nargs="+", choices=features, default=list(features))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--work", type=Path, required=True)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)

    rows, failed = [], []
    for size in args.sizes:
        for name in args.features:
            for note, (script, *flags) in features[name](Features(args, size == "large")):
                title = ", ".join(filter(None, (size, note)))
                print(f"\n== {name}: {title}", flush=True)
                with tempfile.NamedTemporaryFile("r") as comparisons:
                    command = [sys.executable, HERE / str(script), "--rgat", args.rgat, *map(str, flags)]
                    if subprocess.run(command, env=os.environ | {COMPARISONS: comparisons.name}).returncode != 0:
                        failed.append(f"{name} ({title})")
                    rows += [(speedup, feature, title, peer) for feature, peer, speedup in map(json.loads, comparisons)]

    print("\n| feature | input | beside | times as fast |\n| --- | --- | --- | --- |")
    for speedup, feature, title, peer in sorted(rows):
        print(f"| {feature} | {title} | {peer} | {speedup:.2f} |")
    if failed:
        sys.exit(f"These failed or missed a target: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
