"""Time PyG's trimmed model in bf16 on the batches of `rgat sample --format npz`.

    python benchmarks/peers/pyg_batches.py --samples samples --dim 1024

Only the model is timed: forward, backward and Adam. Each batch is on the device, with random
features, before its clock starts. It needs PyTorch Geometric but no pyg-lib, and prints one JSON object.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np
import torch
from pyg_peer import Network, update
from torch_geometric.data import HeteroData

WARM_UP_STEPS = 2


def read_batch(path: Path, width: int, device: torch.device) -> tuple[HeteroData, torch.Tensor]:
    batch = HeteroData()
    with np.load(path) as lists:
        for key in lists:
            owner, _, name = key.partition("/")
            if name == "id":
                batch[owner].x = torch.randn(len(lists[key]), width, device=device, dtype=torch.bfloat16)
                batch[owner].num_sampled_nodes = lists[f"{owner}/num_sampled_nodes"].tolist()
            elif name == "edge_index":
                relation = batch[tuple(owner.split("__"))]
                relation.edge_index = torch.from_numpy(lists[key]).to(device).long()
                relation.num_sampled_edges = lists[f"{owner}/num_sampled_edges"].tolist()
        return batch, torch.from_numpy(lists["label"]).to(device).long()


def seconds_for_step(net: Network, optimizer: torch.optim.Adam, batch: HeteroData, labels: torch.Tensor) -> float:
    if labels.is_cuda:
        torch.cuda.synchronize()
    start = time.perf_counter()
    with torch.autocast(labels.device.type, torch.bfloat16):
        logits = net.forward_trimmed(batch)
    update(optimizer, logits[: len(labels)].float(), labels)  # reading the loss waits for the device
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--samples", type=Path, required=True, help="the --out_dir of rgat sample")
    parser.add_argument("--dim", type=int, default=1024, help="the number of features of every node")
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--num_classes", type=int, default=2983)
    parser.add_argument("--hidden_channels", type=int, default=512)
    parser.set_defaults(model="rgat", target_type="paper", num_heads=4, num_layers=3, dropout=0.2)
    args = parser.parse_args()

    paths = sorted(args.samples.glob("batches/*.npz"))
    if len(paths) <= WARM_UP_STEPS:
        parser.error(f"{args.samples} has {len(paths)} batches, and {WARM_UP_STEPS} are only the warm-up")
    first, _ = read_batch(paths[0], args.dim, args.device)
    net = Network(first.edge_types, first.num_node_features, args).to(args.device)
    del first
    optimizer = torch.optim.Adam(net.parameters(), fused=True)
    rates = []
    for path in paths:
        batch, labels = read_batch(path, args.dim, args.device)
        rates.append(len(labels) / seconds_for_step(net, optimizer, batch, labels))
    parameters = sum(p.numel() for p in net.parameters())
    print(json.dumps({"parameters": parameters, "train_seeds_per_s": statistics.median(rates[WARM_UP_STEPS:])}))


if __name__ == "__main__":
    main()
