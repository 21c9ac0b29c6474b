#!/usr/bin/env python3
"""Time exact prediction beside PyG, and `rgat infer` beside PyG and DGL, in one run, and print the ratios.

Exact prediction runs on graphs that are generated here. `infer` runs with --path, and needs a build with LoadGen.
docs/performance.md says how to make that graph and the two Python environments.
"""

import argparse
import filecmp
import tempfile
from pathlib import Path

from measure import PEERS, TUNED, UNPINNED, compared, new_parser, run

WIDTH, CLASSES, NODES_PER_PAPER = 128, 19, 2.15
LEAST_MEMORY = 500_000_000


def exact(args: argparse.Namespace, work: Path) -> None:
    sizes = {"small": args.papers, "large": 10 * args.papers}
    graphs, names = args.graphs or work, {name: f"exact-{papers}" for name, papers in sizes.items()}
    for name, papers in sizes.items():
        if not (graphs / names[name]).exists():
            data = ["--path", graphs, "--dataset_size", names[name]]
            run(args.rgat, "generate", *data, "--papers", papers, "--dim", WIDTH, "--num_classes", CLASSES)
    model = ["--hidden_channels", WIDTH, "--cpu_mode", "--max_steps", 3, "--train_batch_size", 64]
    run(args.rgat, "train", "--path", graphs, "--dataset_size", names["small"], *model, "--out_dir", work / "run")

    def predict(name: str, logits: str, memory: int = 0) -> float:
        flags = ["--dataset_size", names[name], "--fan_out=-1,-1,-1", "--logits", work / logits]
        return run(args.rgat, "predict", work / "run", *flags, memory=memory).seconds

    small, large = min(predict("small", "small.npy") for _ in range(2)), predict("large", "large.npy")
    layer = sizes["large"] * NODES_PER_PAPER * WIDTH * 4
    memory = max(int(0.7 * layer), LEAST_MEMORY)
    limited = predict("large", "limited.npy", memory)
    same = "the same" if filecmp.cmp(work / "large.npy", work / "limited.npy", shallow=False) else "OTHER"
    print(f"Exact predict, the whole process: {small:.2f} s for {sizes['small']:,} papers.")
    print(f"Ten times the graph: {large:.2f} s, {large / small:.1f} times as long.")
    print(f"That within {memory / 1e6:.0f} MB, where a layer's rows take {layer / 1e6:.0f}: {limited:.2f} s, with {same} logits.")
    if args.pyg:
        model = ["--weights", work / "run/model.safetensors", "--num_classes", CLASSES, "--hidden_channels", WIDTH]
        files = ["--root", graphs / names["small"] / "processed", "--logits", work / "small.npy"]
        pyg = run(args.pyg, PEERS / "pyg_inference.py", "exact", *model, *files, environment=TUNED).figures
        speedup = compared("exact predict", "PyG", pyg["seconds"] / small)
        print(f"PyG's forward pass alone: {pyg['seconds']:.2f} s, {speedup:.1f} times as long.", end=" ")
        print(f"The logits differ by {pyg['difference']:.1e} at most.")


def sampled(args: argparse.Namespace, work: Path) -> None:
    data = ["--path", args.path, "--dataset_size", args.dataset_size, "--cpu_mode"]
    run(args.rgat, "train", *data, "--max_steps", 1, "--train_batch_size", 8, "--in_memory=0", "--out_dir", work / "full-size")

    def infer(*flags: object, precision: str = "fp32", kernels: str = "") -> dict:
        flags += ("--weights", work / "full-size/model.safetensors", "--precision", precision, "--time", args.time, "--json")
        logs = tempfile.mkdtemp(dir=work)
        ours = run(args.rgat, "infer", *data, *flags, "--out_dir", logs, environment=UNPINNED | {"RGAT_KERNELS": kernels}).figures
        print(f"infer, in {precision} {kernels and f'with {kernels} '}and batches of {ours['batch_size']}:", end=" ")
        print(f"{ours['samples_per_s']:.1f} samples/s, {ours['validity']}.")
        return ours

    results = [infer(), infer("--val_batch_size", args.batch_size)]
    for kernels in args.int8:
        fp32, int8 = (infer(precision=precision, kernels=kernels)["samples_per_s"] for precision in ("fp32", "int8"))
        print(f"With {kernels}, int8 is {compared(f'infer in int8 with {kernels}', 'fp32', int8 / fp32):.2f} times as fast.")
    root = args.path / args.dataset_size / "processed"
    # The peers take the training seeds, which are as random and last for more batches.
    common = ["--root", root, "--seeds", root / "train_idx.npy", "--train_batch_size", args.batch_size, "--steps", args.steps]
    for name, python, script in (("PyG", args.pyg, ["pyg_inference.py", "sampled"]), ("DGL", args.dgl, ["dgl_inference.py"])):
        if python:
            rate = run(python, PEERS / script[0], *script[1:], *common, environment=TUNED).figures["samples_per_s"]
            own, same = (ours["samples_per_s"] / rate for ours in results)
            compared("infer", name, same)
            print(f"{name}, in batches of {args.batch_size}: {rate:.1f} samples/s.", end=" ")
            print(f"infer answers {same:.1f} times as many in such batches, and {own:.1f} times in those of its choice.")


def main() -> None:
    parser = new_parser(__doc__, "pyg", "dgl")
    parser.add_argument("--papers", type=int, default=100_000, help="the smaller graph of exact prediction; 0 leaves that out")
    parser.add_argument("--graphs", type=Path, help="a folder that keeps the generated graphs for another run")
    parser.add_argument("--path", type=Path, help="the folder that holds the graph for infer")
    parser.add_argument("--dataset_size", default="shaped")
    parser.add_argument("--batch_size", type=int, default=1024, help="of the peers, and of a second run of infer")
    parser.add_argument("--steps", type=int, default=1, help="the batches that a peer is timed on")
    parser.add_argument("--time", type=float, default=3, help="the least seconds of LoadGen's test")
    parser.add_argument("--int8", nargs="+", default=[], metavar="KERNELS", help="also time int8 with these, such as avx2")
    args = parser.parse_args()
    for part, wanted in ((exact, args.papers), (sampled, args.path)):
        if wanted:
            with tempfile.TemporaryDirectory() as work:
                part(args, Path(work))


if __name__ == "__main__":
    main()
