"""Samples a second with the model of dgl_peer.py, without gradients and in float32, with sampling and gathering."""

import argparse
import json
import statistics
import time
from pathlib import Path

import dgl
import numpy as np
import torch
from dgl_peer import Network, load_graph


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("root", "seeds"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    for name, value in {"train_batch_size": 128, "steps": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=value)
    parser.set_defaults(
        target_type="paper", model="rgat", num_classes=2983, hidden_channels=512, num_heads=4, dropout=0.0, trim=True
    )
    args = parser.parse_args()

    graph, features = load_graph(args.root)
    net = Network(graph.etypes, features["paper"].shape[1], 3, args).eval()
    seeds = {"paper": torch.from_numpy(np.load(args.seeds)).long()}
    sampler = dgl.dataloading.NeighborSampler([5, 10, 15])  # DGL wants the last hop first
    batches, seconds = iter(dgl.dataloading.DataLoader(graph, seeds, sampler, batch_size=args.train_batch_size)), []
    with torch.no_grad():
        for _ in range(args.steps + 1):  # the first batch warms up
            start = time.perf_counter()
            inputs, _, blocks = next(batches)
            net(blocks, {t: features[t].index_select(0, ids) for t, ids in inputs.items()}).argmax(1)
            seconds.append(time.perf_counter() - start)
    print(json.dumps({"samples_per_s": args.train_batch_size / statistics.median(seconds[1:])}))


if __name__ == "__main__":
    main()
