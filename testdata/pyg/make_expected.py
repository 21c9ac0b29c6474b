"""Write the values in this folder, which the tests of package train compare with. They came from PyG 2.7.

PYTHONPATH=examples python testdata/pyg/make_expected.py
"""

import tarfile
from pathlib import Path

import numpy as np
import torch
from load_into_pyg import Network, read_graph, with_counts
from safetensors.torch import load_file, save_file
from torch_geometric.data import HeteroData
from torch_geometric.nn import GATConv, HeteroConv, SAGEConv

HERE = Path(__file__).parent
GOLDEN = HERE.parent / "golden"
MINI = GOLDEN / "mini" / "processed"
LABELS = torch.from_numpy(np.load(MINI / "paper" / "node_label.npy"))
SEEDS = torch.from_numpy(np.load(MINI / "train_idx.npy"))


def train(network: Network, adam: torch.optim.Optimizer, graph: HeteroData, seeds: torch.Tensor, steps: int) -> torch.Tensor:
    losses = []
    for _ in range(steps):
        adam.zero_grad()
        loss = torch.nn.functional.cross_entropy(network(graph)[seeds], LABELS[seeds])
        loss.backward()
        adam.step()
        losses.append(loss.item())
    return torch.tensor(losses)


def step_after(checkpoint_name: str, result_name: str) -> torch.Tensor:
    """One more full-batch step from a checkpoint of the reference's."""
    with tarfile.open(HERE.parent / "fixtures" / "reference.tar.gz") as archive:
        file = archive.extractfile(f"reference/{checkpoint_name}")
        assert file
        checkpoint = torch.load(file)
    # PyG 2.4 lists its one projection under two names.
    weights = {k.replace("lin_src", "lin"): v for k, v in checkpoint["model_state_dict"].items() if "lin_dst" not in k}
    network = Network(weights)
    assert [name for name, _ in network.named_parameters()] == list(weights), "Adam's state is keyed by this order"
    adam = torch.optim.Adam(network.parameters())
    adam.load_state_dict(checkpoint["optimizer_state_dict"])
    loss = train(network, adam, read_graph(MINI), SEEDS, steps=1)
    save_file(network.state_dict(), HERE / f"{result_name}.safetensors")
    return loss


def sparse_graph() -> HeteroData:
    """No edge at papers 60 and up, and no venue at all."""
    graph = read_graph(MINI)
    for (src, name, dst), store in graph.edge_items():
        keep = torch.full((store.num_edges,), "venue" not in name)
        for ids, node_type in zip(store.edge_index, (src, dst), strict=True):
            if node_type == "paper":
                keep &= ids < 60
        store.edge_index = store.edge_index[:, keep]
    return graph


def self_connected(model: str) -> None:
    """Three steps with decay, or with a penalty, and self-connections. Authors have only their first 10 features."""
    torch.manual_seed(0)
    graph = read_graph(MINI)
    weights: dict[str, torch.Tensor] = {}
    graph["author"].x = graph["author"].x[:, :10]
    for depth in range(2):
        width = {t: 4 if depth else x.shape[1] for t, x in graph.x_dict.items()}
        convs: dict[tuple[str, ...], torch.nn.Module] = {}
        for src, name, dst in graph.edge_types:
            widths = width[src] if width[src] == width[dst] else (width[src], width[dst])
            attention = GATConv(widths, 2, 2, add_self_loops=False)
            convs[src, name, dst] = attention if model == "rgat" else SAGEConv(widths, 4, root_weight=False)
        weights |= HeteroConv(convs).state_dict(prefix=f"convs.{depth}.")
        for node_type in width:
            weights |= torch.nn.Linear(width[node_type], 4, bias=False).state_dict(prefix=f"roots.{depth}.<{node_type}>.")
    weights |= torch.nn.Linear(4, 7).state_dict(prefix="lin.")
    save_file(weights, HERE / f"self_{model}_initial.safetensors")
    for result, optimiser, decay in (("final", torch.optim.AdamW, 2), ("penalised", torch.optim.Adam, 0.05)):
        network = Network(weights)
        train(network, optimiser(network.parameters(), lr=0.01, weight_decay=decay), graph, SEEDS, steps=3)
        reached = {name: weight.detach() for name, weight in network.named_parameters() if weight.grad is not None}
        save_file(reached, HERE / f"self_{model}_{result}.safetensors")


def other_tasks() -> dict[str, torch.Tensor]:
    """The first gradients and three steps' losses, for label sets and for values, with neighbour counts."""
    torch.manual_seed(1)
    graph, ids, losses = with_counts(read_graph(MINI)), torch.arange(len(LABELS)), {}
    sets = torch.stack([LABELS % 2 == 0, LABELS > 4, ids % 3 == 0], dim=1).float()
    values = 1000 + 50 * LABELS.double() + ids
    centre = values[SEEDS].sort().values[len(SEEDS) // 2]
    scaled = ((values - centre) / (values[SEEDS] - centre).abs().mean()).float()[:, None]
    weights: dict[str, torch.Tensor] = {}
    convs = {relation: SAGEConv(graph[relation[0]].num_features, 4, root_weight=False) for relation in graph.edge_types}
    weights |= HeteroConv(convs).state_dict(prefix="convs.0.")
    for node_type, x in graph.x_dict.items():
        weights |= torch.nn.Linear(x.shape[1], 4, bias=False).state_dict(prefix=f"roots.0.<{node_type}>.")
    head, functional = torch.nn.Linear(4, 3).state_dict(prefix="lin."), torch.nn.functional
    for metric, loss_of, targets in (
        ("micro_f1", functional.binary_cross_entropy_with_logits, sets),
        ("mae", functional.l1_loss, scaled),
        ("rmse", functional.mse_loss, scaled),
    ):
        weights |= {name: tensor[: targets.shape[1]].clone() for name, tensor in head.items()}
        save_file(weights, HERE / f"task_{metric}_initial.safetensors")
        network, steps = Network(weights), []
        adam = torch.optim.Adam(network.parameters(), lr=0.01)
        for step in range(3):
            adam.zero_grad()
            adam.param_groups[0]["lr"] = 0.01 / (1 + 2 * step)
            loss = loss_of(network(graph)[SEEDS], targets[SEEDS], reduction="sum") / len(SEEDS)
            loss.backward()
            if step == 0:
                gradients = {name: weight.grad for name, weight in network.named_parameters() if weight.grad is not None}
                save_file(gradients, HERE / f"task_{metric}_gradients.safetensors")
            adam.step()
            steps.append(loss.item())
        losses[metric] = torch.tensor(steps)
    return losses


def main() -> None:
    losses = {
        "after_pyg27": step_after("model_seq_3.ckpt", "after_pyg27"),
        "after_pyg24": step_after("pyg24/model_seq_3.ckpt", "after_pyg24"),
    }
    for model in ("rgat", "rsage"):
        self_connected(model)
        for name, seeds in (("sparse", SEEDS), ("lone", torch.tensor([100, 101, 119]))):
            network = Network(load_file(GOLDEN / model / "initial.safetensors"))
            adam = torch.optim.Adam(network.parameters(), lr=0.001)
            losses[f"{name}_{model}"] = train(network, adam, sparse_graph(), seeds, steps=3)
    save_file(losses, HERE / "losses.safetensors")
    save_file(other_tasks(), HERE / "task_losses.safetensors")


if __name__ == "__main__":
    main()
