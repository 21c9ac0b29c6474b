#!/usr/bin/env python3
"""Time training on dated rows beside PyG's temporal NeighborLoader, and on a tenth of the rows.

The made-up graph has dated orders, each of a user and an item, and a dated question about a user for every 50 orders.
rgat trains for a whole epoch. PyG trains the same model for --steps, after a check that it gives rgat's logits.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import PEERS, TUNED, compared, new_parser, run

YEAR = 365 * 24 * 3600 * 10**6


def make_graph(folder: Path, orders: int) -> None:
    random = np.random.default_rng(0)
    counts = {"order": orders, "question": orders // 50, "user": orders // 50, "item": orders // 200}

    def save(name: str, values: np.ndarray) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / name, values)

    for name, count in counts.items():
        save(f"{name}/node_feat.npy", random.standard_normal((count, 16), dtype=np.float32))
    for name in ("order", "question"):
        save(f"{name}/node_time.npy", np.sort(random.integers(5 * YEAR, size=counts[name])))
    for src, dst in (("order", "user"), ("order", "item"), ("question", "user")):
        keys = (counts[dst] * random.random(counts[src]) ** 2).astype(np.int64)  # some have far more rows than others
        save(f"{src}__of__{dst}/edge_index.npy", np.stack([np.arange(counts[src]), keys], axis=1))
    save("question/node_label.npy", random.integers(2, size=counts["question"]))
    train, val = np.split(np.arange(counts["question"]), [counts["question"] * 95 // 100])
    save("train_idx.npy", train)
    save("val_idx.npy", val)


def main() -> None:
    parser = new_parser(__doc__, "pyg")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--model", default="rsage")
    parser.add_argument("--fan_out", default="16,16,16")
    parser.add_argument("--steps", type=int, default=30)
    args = parser.parse_args()
    if not args.pyg:
        parser.error("--pyg is required")
    model = ["--model", args.model, "--fan_out", args.fan_out, "--num_layers", args.fan_out.count(",") + 1]
    model += ["--hidden_channels", 128, "--train_batch_size", 512]

    with tempfile.TemporaryDirectory() as work:
        results = []
        for rows in (args.rows // 10, args.rows):
            graph, out = Path(work, str(rows), "processed"), Path(work, f"run{rows}")
            make_graph(graph, rows)
            schedule = ["--auto=false", "--epochs", 1, "--validation_frac_within_epoch", 1]
            run(args.rgat, "train", "--cpu_mode", "--path", work, "--dataset", rows, "--out_dir", out, *schedule, *model)
            results.append(json.loads((out / "result.json").read_text()))
        logits = out / "logits.npy"
        run(args.rgat, "predict", out, "--seeds", graph / "val_idx.npy", "--logits", logits)
        files = ["--graph", graph, "--weights", out / "model.safetensors", "--logits", logits]
        peer = run(args.pyg, PEERS / "pyg_dated.py", *files, *model, "--steps", args.steps, environment=TUNED).figures
    if peer["logit_difference"] > 1e-4:
        sys.exit(f"the two are not the same model: their logits differ by {peer['logit_difference']:.2g}")

    tenth, whole = results
    print("| | training, seeds/s | loading, s | one epoch in all, s |\n| --- | --- | --- | --- |")
    for rows, result in ((args.rows // 10, tenth), (args.rows, whole)):
        cells = f"{result['train_seeds_per_s']:,.0f} | {result['load_s']:.1f} | {result['time_to_train_s']:.1f}"
        print(f"| rgat, {rows:,} rows | {cells} |")
    print(f"| PyG, {args.rows:,} rows | {peer['train_seeds_per_s']:,.0f} | {peer['load_s']:.1f} | |")
    speedup = compared("training", "PyG", whole["train_seeds_per_s"] / peer["train_seeds_per_s"])
    print(f"\nrgat trains {speedup:.1f} times as fast as PyG.")
    print(f"Their logits differ by at most {peer['logit_difference']:.1g}.")
    print(f"Ten times the rows take {whole['time_to_train_s'] / tenth['time_to_train_s']:.1f} times as long.")


if __name__ == "__main__":
    main()
