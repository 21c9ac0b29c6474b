"""Training by time on PyG's temporal NeighborLoader, with the model and the ages that rgat has.

It first loads a run's weights, and compares its logits for some seeds with rgat's. benchmarks/dated.py runs it.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np
import torch
from pyg_peer import Network, load_graph, seed_logits, update
from safetensors.torch import load_file
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.loader import NeighborLoader

DAY = 24 * 3600 * 10**6
HALVES = torch.tensor([0.125, 1, 8, 64, 512])


def with_ages(batch: HeteroData, target: str) -> HeteroData:
    seed_times = batch[target].seed_time + 1
    for nodes in batch.node_stores:
        ages = torch.zeros(len(nodes.x), 1 + len(HALVES))
        if "time" in nodes:
            days = ((seed_times[nodes.batch] - nodes.time) / DAY)[:, None]
            ages = torch.cat([days.log1p() / 4, HALVES / (HALVES + days)], dim=1)
        nodes.x = torch.cat([ages, nodes.x], dim=1)
    return batch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--graph", type=Path, required=True, help="a data set's folder processed")
    parser.add_argument("--weights", type=Path, required=True)
    parser.add_argument("--logits", type=Path, required=True, help="rgat's, for the validation seeds")
    defaults = {
        "target_type": "question", "model": "rsage", "num_classes": 2, "hidden_channels": 128, "num_heads": 4,
        "num_layers": 3, "dropout": 0.2, "fan_out": "16,16,16", "train_batch_size": 512, "steps": 30,
    }  # fmt: skip
    for name, value in defaults.items():
        parser.add_argument(f"--{name}", type=type(value), default=value)
    args = parser.parse_args()

    began, target = time.perf_counter(), args.target_type
    graph = load_graph(args.graph, target, args.num_classes)
    for file in args.graph.glob("*/node_time.npy"):
        graph[file.parent.name].time = torch.from_numpy(np.load(file))
    train, val = (torch.from_numpy(np.load(args.graph / f"{part}_idx.npy")).long() for part in ("train", "val"))

    def loader(seeds: Tensor, **options: object) -> NeighborLoader:
        # PyG takes the rows up to and at the given time, and rgat those strictly before the seed's.
        return NeighborLoader(
            graph, [int(count) for count in args.fan_out.split(",")], input_nodes=(target, seeds),
            input_time=graph[target].time[seeds] - 1, time_attr="time", temporal_strategy="last",
            batch_size=args.train_batch_size, transform=lambda batch: with_ages(batch, target), **options,
        )  # fmt: skip

    training = loader(train, shuffle=True)
    load_seconds = time.perf_counter() - began
    widths = {name: width + 1 + len(HALVES) for name, width in graph.num_node_features.items()}
    network = Network(graph.edge_types, widths, args).eval()
    network.load_state_dict(load_file(args.weights))
    with torch.no_grad():
        logits, _ = seed_logits(network, next(iter(loader(val, neighbor_sampler=training.node_sampler))), trim=True)
    difference = np.abs(logits.numpy() - np.load(args.logits)[: len(logits)]).max()

    adam, batches, seconds = torch.optim.Adam(network.train().parameters()), iter(training), []
    for _ in range(args.steps + 1):
        start = time.perf_counter()
        update(adam, *seed_logits(network, next(batches), trim=True))
        seconds.append(time.perf_counter() - start)
    rate = args.train_batch_size / statistics.median(seconds[1:])
    print(json.dumps({"train_seeds_per_s": rate, "load_s": load_seconds, "logit_difference": float(difference)}))


if __name__ == "__main__":
    main()
