"""Load a run's weights into PyG, and print their accuracy on the validation seeds, from all neighbours.

python examples/load_into_pyg.py RUN/model.safetensors PATH/SIZE/processed
"""

import re
import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch_geometric.data import HeteroData
from torch_geometric.nn import GATConv, HeteroConv, SAGEConv


def read_graph(folder: Path) -> HeteroData:
    """The stored edges, with the reverses and self-loops that rgat adds."""
    graph = HeteroData()
    for file in folder.glob("*/node_feat.npy"):
        graph[file.parent.name].x = torch.from_numpy(np.load(file)).float()
    for file in folder.glob("*__*__*/edge_index.npy"):
        src, name, dst = file.parent.name.split("__")
        edges = torch.from_numpy(np.load(file)).long().t()
        if name.startswith("rev_") or (folder / f"{dst}__rev_{name}__{src}").exists():
            pass  # it is stored in both directions
        elif src == dst:
            edges = edges[:, edges[0] != edges[1]]
            edges = torch.cat([edges, torch.arange(int(edges.max()) + 1).expand(2, -1)], dim=1)
            edges = torch.cat([edges, edges.flip(0)], dim=1)
        else:
            graph[dst, f"rev_{name}", src].edge_index = edges.flip(0)
        graph[src, name, dst].edge_index = edges
    return graph


def with_counts(graph: HeteroData) -> HeteroData:
    """The features of --neighbour_counts: before a node's own, a count for each relation that leads to it."""
    for relation in sorted(graph.edge_types, reverse=True):
        nodes = graph[relation[2]]
        counts = torch.bincount(graph[relation].edge_index[1], minlength=len(nodes.x))
        nodes.x = torch.cat([counts.log1p()[:, None] / 2, nodes.x], dim=1)
    return graph


def dotted(key: str) -> str:
    """PyG writes # for a dot in a module's name."""
    return key.replace("#", ".")


def convolution(weights: dict[str, torch.Tensor], prefix: str) -> torch.nn.Module:
    if prefix + "lin_l.weight" in weights:
        hidden, width = weights[prefix + "lin_l.weight"].shape
        return SAGEConv(width, hidden, root_weight=False)
    _, heads, channels = weights[prefix + "att_src"].shape
    if prefix + "lin.weight" in weights:
        return GATConv(weights[prefix + "lin.weight"].shape[1], channels, heads, add_self_loops=False)
    widths = weights[prefix + "lin_src.weight"].shape[1], weights[prefix + "lin_dst.weight"].shape[1]
    return GATConv(widths, channels, heads, add_self_loops=False)


class Network(torch.nn.Module):
    """Takes its shape from the weights. It has no dropout."""

    def __init__(self, weights: dict[str, torch.Tensor]) -> None:
        super().__init__()
        classes, hidden = weights["lin.weight"].shape
        self.lin = torch.nn.Linear(hidden, classes)
        layers: dict[int, dict[tuple[str, ...], torch.nn.Module]] = {}
        for name in weights:
            if found := re.match(r"(convs\.(\d+)\.convs\.<(.+)>\.).*bias", name):
                layers.setdefault(int(found[2]), {})[tuple(dotted(found[3]).split("___"))] = convolution(weights, found[1])
        self.convs = torch.nn.ModuleList(HeteroConv(layers[depth]) for depth in sorted(layers))
        self.roots = torch.nn.ModuleList(torch.nn.ModuleDict() for _ in layers)
        for name, weight in weights.items():  # of a run with --self_connection
            if found := re.match(r"roots\.(\d+)\.(<.+>)\.weight", name):
                self.roots[int(found[1])].add_module(found[2], torch.nn.Linear(weight.shape[1], hidden, bias=False))
        self.load_state_dict(weights)

    def forward(self, graph: HeteroData, target: str = "paper") -> torch.Tensor:
        x = graph.x_dict
        for depth, (convs, roots) in enumerate(zip(self.convs, self.roots, strict=True)):
            if depth > 0:
                x = {t: torch.nn.functional.leaky_relu(h) for t, h in x.items()}
            out = convs(x, graph.edge_index_dict)
            for name, root in roots.named_children():
                node_type = dotted(name[1:-1])
                out[node_type] = out.get(node_type, 0) + root(x[node_type])
            x = out
        logits: torch.Tensor = self.lin(x[target])
        return logits


def main() -> None:
    weights, folder = load_file(sys.argv[1]), Path(sys.argv[2])
    network, graph = Network(weights), read_graph(folder)
    roots = {dotted(name): weight for name, weight in weights.items()}
    if any(roots.get(f"roots.0.<{name}>.weight", x).shape[1] > x.shape[1] for name, x in graph.x_dict.items()):
        graph = with_counts(graph)
    label_file = {19: "node_label_19.npy", 2983: "node_label_2K.npy"}.get(network.lin.out_features, "node_label.npy")
    label_path = [*folder.glob(f"*/{label_file}"), *folder.glob("*/node_label.npy")][0]
    labels, seeds = np.load(label_path), np.load(folder / "val_idx.npy")
    with torch.no_grad():
        classes = network(graph, label_path.parent.name).argmax(dim=1).numpy()
    print(f"accuracy {(classes == labels)[seeds].mean():.6f} on {len(seeds)} seeds")


if __name__ == "__main__":
    main()
