#!/usr/bin/env python3
"""Time rgat beside PyG and DGL, each at its best, on one graph in one run, and print the ratios.

The programs take turns, round after round, and each figure is the median of its rounds.
There is a table for each precision, and a last line for each program in the one that is best for it.
docs/performance.md says how to make the graph and the two Python environments.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from peers.environment import TUNED

ROOT = Path(__file__).resolve().parent.parent
MODEL_RATES = {"train_seeds_per_s": "training", "eval_seeds_per_s": "evaluation"}
# In bf16 DGL holds its features at half the size, so these are compared in fp32 only.
LOADING_RATES = {
    "loader_seeds_per_s": "sampling and gather",
    "sample_seeds_per_s": "sampling",
}

Figures = dict[str, float]


def measure(command: list[str], environment: dict[str, str]) -> Figures:
    """Run one program, and return the numbers of its last line with its peak memory."""
    began = time.monotonic()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    figures = {k: v for k, v in json.loads(output.splitlines()[-1]).items() if isinstance(v, int | float)}
    rates = ", ".join(f"{title} {figures[key]:.1f}" for key, title in MODEL_RATES.items())
    print(f"{time.monotonic() - began:.0f} s, {rates}: {' '.join(command)}", file=sys.stderr)
    return figures | {"peak_bytes": 1024 * usage.ru_maxrss}


def medians(rounds: list[Figures]) -> Figures:
    return {key: statistics.median(figures[key] for figures in rounds) for key in rounds[0]}


def over_the_faster_peer(key: str, programs: dict[str, Figures]) -> str:
    rival = max((figures.get(key, 0) for name, figures in programs.items() if name != "rgat"), default=0)
    return f"{programs['rgat'][key] / rival:.2f}" if rival else ""


def print_table(precision: str, programs: dict[str, Figures]) -> None:
    print(f"| seeds/s in {precision} | {' | '.join(programs)} | rgat over the faster peer |")
    print("| --- " * (len(programs) + 2) + "|")
    for key, title in (MODEL_RATES | (LOADING_RATES if precision == "fp32" else {})).items():
        cells = [f"{figures[key]:,.1f}" if key in figures else "" for figures in programs.values()]
        print(f"| {title} | {' | '.join(cells)} | {over_the_faster_peer(key, programs)} |")
    memory = [f"{figures['peak_bytes'] / 1e9:.2f}" for figures in programs.values()]
    print(f"| peak memory in GB, with the data | {' | '.join(memory)} | |")
    ours = programs["rgat"]
    rate = ours["train_seeds_per_s"] * ours["gflop_per_seed"]
    print(
        f"\nA seed needs {ours['rows_per_seed']:.0f} rows and {ours['gflop_per_seed']:.2f} GFLOP. rgat trains at "
        f"{rate / ours['peak_gflop_per_s']:.0%} of the measured product peak, {ours['peak_gflop_per_s']:.0f} GFLOP/s.\n"
    )


def print_best(tables: list[dict[str, Figures]]) -> None:
    best = {name: {key: max(table[name][key] for table in tables) for key in MODEL_RATES} for name in tables[0]}
    if len(best) > 1:
        ratios = [f"{title} {over_the_faster_peer(key, best)} times" for key, title in MODEL_RATES.items()]
        print(f"Each in the precision that is best for it: {', '.join(ratios)}.")


def commands(args: argparse.Namespace, precision: str) -> dict[str, list[str]]:
    common = ["--path", args.path, "--dataset_size", args.dataset_size, "--train_batch_size", args.train_batch_size]
    common += ["--steps", args.steps]
    ours = ["--cpu_mode", "--json", "--precision", precision, "--repeats", "1"]
    found = {"rgat": [args.rgat, "bench", "train", *ours, *common]}
    common += ["--trim", *(["--bf16"] if precision == "bf16" else [])]
    if args.pyg:
        found["PyG"] = [args.pyg, str(ROOT / "benchmarks/peers/pyg_peer.py"), "bench", *common]
    if args.dgl:
        found["DGL"] = [args.dgl, str(ROOT / "benchmarks/peers/dgl_peer.py"), *common]
    return found


def precisions_here() -> list[str]:
    """Without the instructions, bf16 is best for none of the programs."""
    return ["fp32", "bf16"] if "avx512_bf16" in Path("/proc/cpuinfo").read_text() else ["fp32"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--path", required=True, help="the folder that holds the graph")
    parser.add_argument("--dataset_size", default="shaped")
    parser.add_argument("--rgat", default="rgat", help="the binary to time")
    parser.add_argument("--pyg", help="the Python of an environment with PyG and pyg-lib")
    parser.add_argument("--dgl", help="the Python of an environment with DGL")
    parser.add_argument("--train_batch_size", default="128")
    parser.add_argument("--steps", default="5")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--precisions", nargs="+", choices=["fp32", "bf16"], help="by default, all that the processor has")
    args = parser.parse_args()

    rounds: dict[str, dict[str, list[Figures]]] = {precision: {} for precision in args.precisions or precisions_here()}
    for _ in range(args.rounds):
        for precision, programs in rounds.items():
            for name, command in commands(args, precision).items():
                programs.setdefault(name, []).append(measure(command, TUNED))
    tables = {precision: {name: medians(own) for name, own in programs.items()} for precision, programs in rounds.items()}
    for precision, table in tables.items():
        print_table(precision, table)
    print_best(list(tables.values()))


if __name__ == "__main__":
    main()
