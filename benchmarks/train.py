#!/usr/bin/env python3
"""Time rgat beside PyG and DGL, each at its best, on one graph in one run, and print the ratios.

The programs take turns, round after round, and each figure is the median of its rounds.
There is a table for each precision, and a last line for each program in the one that is best for it.
docs/performance.md says how to make the graph and the two Python environments.
"""

import argparse
import statistics
import sys
from pathlib import Path

from measure import PEERS, TUNED, compared, new_parser, run

# The flags that all three programs take, with the benchmark's model as the default.
SHARED = {
    "dataset_size": "shaped", "model": "rgat", "hidden_channels": "512", "fan_out": "15,10,5",
    "num_classes": "2983", "train_batch_size": "128",
}  # fmt: skip
MODEL_RATES = {"train_seeds_per_s": "training", "eval_seeds_per_s": "evaluation"}
# In bf16 DGL holds its features at half the size, so these are compared in fp32 only.
LOADING_RATES = {
    "loader_seeds_per_s": "sampling and gather",
    "sample_seeds_per_s": "sampling",
}

Figures = dict[str, float]


def measure(name: str, command: list[object]) -> Figures:
    done = run(*command, environment=TUNED)
    figures = {k: v for k, v in done.figures.items() if isinstance(v, int | float)}
    rates = ", ".join(f"{title} {figures[key]:.1f}" for key, title in MODEL_RATES.items())
    print(f"{name}, {done.seconds:.0f} s: {rates}", file=sys.stderr)
    return figures | {"peak_bytes": done.peak_bytes}


def medians(rounds: list[Figures]) -> Figures:
    return {key: statistics.median(figures[key] for figures in rounds) for key in rounds[0]}


def over_the_faster_peer(key: str, programs: dict[str, Figures]) -> tuple[str, float] | None:
    peers = {name: figures[key] for name, figures in programs.items() if name != "rgat" and key in figures}
    if not peers:
        return None
    faster = max(peers, key=lambda name: peers[name])
    return faster, programs["rgat"][key] / peers[faster]


def print_table(precision: str, programs: dict[str, Figures]) -> None:
    print(f"| seeds/s in {precision} | {' | '.join(programs)} | rgat over the faster peer |")
    print("| --- " * (len(programs) + 2) + "|")
    for key, title in (MODEL_RATES | (LOADING_RATES if precision == "fp32" else {})).items():
        cells = [f"{figures[key]:,.1f}" if key in figures else "" for figures in programs.values()]
        lead = over_the_faster_peer(key, programs)
        print(f"| {title} | {' | '.join(cells)} | {f'{lead[1]:.2f}' if lead else ''} |")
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
    for key, title in MODEL_RATES.items():
        if lead := over_the_faster_peer(key, best):
            print(f"Each in its best precision, {title}: {compared(title, *lead):.2f} times {lead[0]}.")


def commands(args: argparse.Namespace, precision: str) -> dict[str, list[object]]:
    common = ["--path", args.path, *(f"--{name}={getattr(args, name)}" for name in SHARED)]
    layers = ["--num_layers", args.fan_out.count(",") + 1]
    ours = ["--cpu_mode", "--json", "--precision", precision, "--repeats", 1, "--steps", args.rgat_steps or args.steps]
    ours += ["--estimate_cores", 0]
    found = {"rgat": [args.rgat, "bench", "train", *ours, *layers, *common]}
    common += ["--steps", args.steps, "--trim", *(["--bf16"] if precision == "bf16" else [])]
    if args.pyg:
        found["PyG"] = [args.pyg, PEERS / "pyg_peer.py", "bench", *layers, *common]
    if args.dgl:
        found["DGL"] = [args.dgl, PEERS / "dgl_peer.py", *common]
    return found


def precisions_here() -> list[str]:
    """Without the instructions, bf16 is best for none of the programs."""
    return ["fp32", "bf16"] if "avx512_bf16" in Path("/proc/cpuinfo").read_text() else ["fp32"]


def main() -> None:
    parser = new_parser(__doc__, "pyg", "dgl")
    parser.add_argument("--path", required=True, help="the folder that holds the graph")
    for name, default in SHARED.items():
        parser.add_argument(f"--{name}", default=default)
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--rgat_steps", type=int, help="more than --steps, where those are too short to time")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--precisions", nargs="+", choices=["fp32", "bf16"], help="by default, all that the processor has")
    args = parser.parse_args()

    rounds: dict[str, dict[str, list[Figures]]] = {precision: {} for precision in args.precisions or precisions_here()}
    for _ in range(args.rounds):
        for precision, programs in rounds.items():
            for name, command in commands(args, precision).items():
                programs.setdefault(name, []).append(measure(f"{name} in {precision}", command))
    tables = {precision: {name: medians(own) for name, own in programs.items()} for precision, programs in rounds.items()}
    for precision, table in tables.items():
        print_table(precision, table)
    print_best(list(tables.values()))


if __name__ == "__main__":
    main()
