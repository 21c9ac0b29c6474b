"""Time rgat's preparation commands beside their peers, and check them under a memory limit.

    python benchmarks/prepare.py --rgat bin/rgat --path datasets csc fp16 verify limit scaling

Only `csc` needs PyTorch Geometric, with pyg-lib. The data set is never written to: the work is
done in a temporary folder of links to it. Each time is the best of --repeats, with the peers taking
turns, and ends when the output is on the disk.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measure import compared, new_parser, run

LIMITED = ["prlimit", f"--data={640 * 10**6}"]
MEMORY_LIMIT = ["--memory_limit", "128MB"]


class Bench:
    def __init__(self, args: argparse.Namespace, work: Path) -> None:
        self.rgat, self.repeats, self.papers, self.work = args.rgat, args.repeats, args.papers, work
        self.source: Path = (args.path / args.dataset_size / "processed").resolve()
        self.root, self.output = work / "graph" / "processed", work / "output"
        self.compress = [self.rgat, "compress-graph", "--path", work, "--dataset_size", "graph"]

    def reset(self) -> None:
        """Leave only links to the unconverted files."""
        for folder in (self.root, self.output):
            shutil.rmtree(folder, ignore_errors=True)
        self.output.mkdir()
        for pattern in ("*/edge_index.npy", "*/node_feat.npy", "*/node_label*.npy", "*_idx.*"):
            for file in self.source.glob(pattern):
                link = self.root / file.relative_to(self.source)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file)
        os.sync()

    def best(self, *jobs: Callable[[], object], reset: Callable[[], None] | None = None) -> list[float]:
        times = [float("inf")] * len(jobs)
        for _ in range(self.repeats):
            for index, job in enumerate(jobs):
                (reset or self.reset)()
                start = time.perf_counter()
                job()
                times[index] = min(times[index], time.perf_counter() - start)
        return times

    def partition(self, name: str) -> list[Any]:
        paths = ["--src_path", self.work, "--dst_path", self.output]
        return [self.rgat, "partition", *paths, "--dataset_size", name, "--num_partitions", "8"]


def peak_memory(*command: Any) -> int:
    """Run a command, and return the most anonymous memory that it was seen to hold, in bytes."""
    peak = 0
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([str(word) for word in command], stdout=log, stderr=log)
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("RssAnon:"):
                    peak = max(peak, int(line.split()[1]) * 1024)
            time.sleep(0.005)
        if process.returncode != 0:
            log.seek(0)
            sys.exit(log.read())
    return peak


def pyg_csc(root: Path) -> dict[str, tuple[Any, Any]]:
    """The reference's relations, through the conversion that PyG's loaders use."""
    import numpy as np
    import torch
    from torch_geometric.data import HeteroData
    from torch_geometric.sampler.utils import to_hetero_csc
    from torch_geometric.utils import add_self_loops, remove_self_loops

    graph = HeteroData()
    for file in root.glob("*/node_feat.npy"):
        graph[file.parent.name].num_nodes = len(np.load(file, mmap_mode="r"))
    for file in root.glob("*__*__*/edge_index.npy"):
        src, name, dst = file.parent.name.split("__")
        edges = torch.from_numpy(np.load(file)).t().contiguous()
        if src == dst:
            edges = add_self_loops(remove_self_loops(edges)[0])[0]
            graph[src, name, dst].edge_index = torch.cat([edges, edges.flip(0)], dim=1)
        else:
            graph[src, name, dst].edge_index = edges
            graph[dst, f"rev_{name}", src].edge_index = edges.flip(0)
    offsets, sources, _ = to_hetero_csc(graph)
    return {"__".join(relation): (offsets[relation], sources[relation]) for relation in offsets}


def csc(bench: Bench) -> None:
    import numpy as np
    import torch

    def pyg_saved() -> None:
        for relation, tensors in pyg_csc(bench.root).items():
            for name, tensor in zip(("indptr", "indices"), tensors, strict=True):
                with (bench.output / f"{relation}.{name}.pt").open("wb") as file:
                    torch.save(tensor, file)
                    file.flush()
                    os.fsync(file.fileno())

    unsaved, saved, ours = bench.best(lambda: pyg_csc(bench.root), pyg_saved, lambda: run(*bench.compress))
    edges = 0
    for relation, (offsets, sources) in pyg_csc(bench.root).items():
        our_offsets, our_sources = (np.load(bench.root / "CSC" / relation / f"{n}.npy") for n in ("indptr", "indices"))
        lists = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets.numpy()))
        ascending = np.sort(lists << 32 | sources.numpy()) & 0xFFFFFFFF
        if not (np.array_equal(our_offsets, offsets) and np.array_equal(our_sources, ascending)):
            sys.exit(f"{relation} differs from PyG's")
        edges += len(sources)
    compared("COO to CSC", "PyG", saved / ours)
    print(f"COO to CSC, {edges:,} edges, equal to PyG's: rgat {ours:.2f} s, PyG {saved:.2f} s: {saved / ours:.1f} times")
    print(f"  PyG without writing its result {unsaved:.2f} s: {unsaved / ours:.1f} times")


def fp16(bench: Bench) -> None:
    tables = sorted(bench.source.glob("*/node_feat.npy"))

    def copy() -> None:
        for table in tables:
            target = bench.output / table.parent.name
            run("cp", "--reflink=never", table, target)
            run("sync", target)

    copied, ours = bench.best(copy, lambda: run(*bench.compress, "--layout", "COO", "--use_fp16"))
    gigabytes = sum(table.stat().st_size for table in tables) / 1e9
    compared("features to fp16", "cp and sync", copied / ours)
    print(f"fp16, {gigabytes:.1f} GB read: rgat {ours:.2f} s, cp {copied:.2f} s: {copied / ours:.0%} of the copy's rate")


def verify(bench: Bench) -> None:
    bench.reset()
    files = sorted(bench.root.rglob("*.npy"))
    command = [bench.rgat, "verify", "--path", bench.work, "--dataset_size", "graph"]
    summed, ours = bench.best(lambda: run("cksum", *files), lambda: run(*command))
    print(f"verify: rgat {ours:.2f} s, cksum {summed:.2f} s: {compared('verify', 'cksum', summed / ours):.1f} times")


def limit(bench: Bench) -> None:
    for name, command in (("compress-graph", bench.compress), ("partition", bench.partition("graph"))):
        bench.reset()
        start = time.perf_counter()
        peak = peak_memory(*LIMITED, *command, "--use_fp16", *MEMORY_LIMIT)
        print(f"{name} --use_fp16 within 128 MB: {time.perf_counter() - start:.2f} s, held {peak / 1e6:.0f} MB")


def scaling(bench: Bench) -> None:
    names = {"one": bench.papers, "ten": 10 * bench.papers}
    for name, papers in names.items():
        run(bench.rgat, "generate", "--path", bench.work, "--dataset_size", name, "--papers", papers, "--dim", 1)

    def reset() -> None:
        for folder in (bench.output, *(bench.work / name / "processed" / "CSC" for name in names)):
            shutil.rmtree(folder, ignore_errors=True)
        os.sync()

    def compress(name: str) -> list[Any]:
        return [bench.rgat, "compress-graph", "--path", bench.work, "--dataset_size", name]

    peaks: dict[str, int] = {}

    def job(command: Callable[[str], list[Any]], name: str) -> Callable[[], None]:
        return lambda: peaks.update({name: peak_memory(*LIMITED, *command(name), *MEMORY_LIMIT)})

    for title, command in (("compress-graph", compress), ("partition", bench.partition)):
        one, ten = bench.best(job(command, "one"), job(command, "ten"), reset=reset)
        print(
            f"{title} within 128 MB, {names['one']:,} and {names['ten']:,} papers: {one:.2f} s and {ten:.2f} s: "
            f"{ten / one:.1f} times; held {peaks['one'] / 1e6:.0f} and {peaks['ten'] / 1e6:.0f} MB"
        )


def main() -> None:
    measures = {measure.__name__: measure for measure in (csc, fp16, verify, limit, scaling)}
    parser = new_parser(__doc__)
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--path", type=Path, default=Path(os.environ.get("RGAT_DATA", "datasets")))
    parser.add_argument("--dataset_size", default="shaped", help="a graph from `rgat generate`, in fp32")
    parser.add_argument("--work", type=Path, help="where to write; by default the system's temporary folder")
    parser.add_argument("--papers", type=int, default=500_000, help="the smaller graph of `scaling`")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    if args.measures != ["scaling"] and not (args.path / args.dataset_size / "processed").is_dir():
        parser.error(f"{args.path / args.dataset_size} is missing; make it with: rgat generate --path {args.path}")
    with tempfile.TemporaryDirectory(dir=args.work) as work:
        bench = Bench(args, Path(work))
        for name in args.measures:
            measures[name](bench)


if __name__ == "__main__":
    main()
