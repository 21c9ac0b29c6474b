"""The inputs of the benchmarks on tables, and the job of `rgat import` in polars.

polars_import.py make GRAPH FOLDER SIZE    write a seeded input
polars_import.py import GRAPH SOURCE OUT   write synced .npy files, and print the seconds that took
polars_import.py check GRAPH RGAT OUT      compare them with rgat's data set
"""

import gzip
import io
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

rng = np.random.default_rng(0)


def write(
    folder: Path, name: str, columns: dict[str, Any], forms: tuple[str, ...] = ("csv", "parquet"), group: int = 122_880
) -> None:
    frame = pl.DataFrame(columns)
    for form in forms:
        path = folder / form / f"{name}.{form}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if form == "csv":
            frame.write_csv(path)
        else:
            frame.write_parquet(path, compression="snappy", row_group_size=group)


CHAIN = {"source": np.arange(1000), "target": np.arange(1000) + 1}


def make_numbers(folder: Path, rows: int) -> None:
    """128 columns of floats."""
    x = rng.standard_normal((128, rows), dtype=np.float32)
    write(folder, "item", {"id": np.arange(rows), **{f"f{i}": column for i, column in enumerate(x)}, "label": x[:5].argmax(0)})
    write(folder, "item__near__item", CHAIN)


def make_vectors(folder: Path, rows: int) -> None:
    """One column of 768 floats, as embeddings are stored."""
    x = rng.standard_normal((rows, 768), dtype=np.float32)
    write(folder, "item", {"id": np.arange(rows), "vector": x, "label": x[:, :5].argmax(1)}, ("parquet",), 10_000)
    write(folder, "item__near__item", CHAIN, ("parquet",))


def popular(count: int, size: int) -> Any:
    """Draws numbers below count, of which the smallest are by far the most frequent."""
    return np.minimum((count ** rng.random(size)).astype(np.int64) - 1, count - 1)


def named(prefix: str, numbers: Any) -> pl.Series:
    return prefix + pl.Series(numbers).cast(pl.String)


def make_mixed(folder: Path, rows: int) -> None:
    """Numbers, categories, a list, a date, two texts and a key. A share of each column's values hints at one of 10 classes."""
    label = rng.integers(10, size=rows)

    def hinted(count: int, share: float) -> Any:
        values = popular(count, rows)
        return np.where(rng.random(rows) < share, values // 10 * 10 + label, values)

    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = pl.Series(["".join(word) for word in letters[rng.integers(26, size=(20010, 6))]])

    def text(length: int, vocabulary: int, separator: str) -> pl.Series:
        places = pl.DataFrame({str(place): words.gather(hinted(vocabulary, 0.2)) for place in range(length)})
        return places.select(pl.concat_str(pl.all(), separator=separator)).to_series()

    columns = {
        "id": named("i", np.arange(rows)),
        "price": np.round(rng.lognormal(3 + label / 20, 1), 2),
        "weight": np.round(rng.normal(label / 10, 1), 3),
        "city": named("city_", hinted(200, 0.1)),
        "brand": named("brand_", hinted(1000, 0.1)),
        "tags": text(3, 1000, "|"),
        "day": pl.Series(np.datetime64("2020-01-01") + rng.integers(1500, size=rows)).cast(pl.String),
        "title": text(6, 20000, " "),
        "blurb": text(24, 20000, " "),
        "seller": named("s", hinted(max(rows // 20, 20), 0.5)),
        "label": named("c", label),
    }
    write(folder, "item", columns, ("csv",))


def make_ids(folder: Path, edges: int) -> None:
    """Edges between text ids, with a user for each 10 edges and an item for each 40. A few items are popular."""
    users, items = edges // 10, edges // 40
    user, item = named("user_", rng.permutation(users) + 10**7), named("item_", rng.permutation(items) + 10**7)
    write(folder, "user", {"id": user, "age": rng.random(users, dtype=np.float32), "label": rng.integers(5, size=users)})
    write(folder, "item", {"id": item, "price": rng.random(items, dtype=np.float32)})
    buyers = rng.integers(users, size=edges)
    write(folder, "user__buys__item", {"user": user.gather(buyers), "item": item.gather(popular(items, edges))})


def make_ogb(folder: Path, nodes: int) -> None:
    """The text form of ogbn-products, with 100 features and 25 edges for each node."""

    def put(name: str, array: Any) -> None:
        path, text = folder / "text" / f"{name}.csv.gz", io.BytesIO()
        path.parent.mkdir(parents=True, exist_ok=True)
        frame = pl.DataFrame(np.asarray(array).reshape(len(array), -1), orient="row")
        frame.write_csv(text, include_header=False, float_precision=6)
        path.write_bytes(gzip.compress(text.getvalue(), 1))

    put("raw/num-node-list", [nodes])
    put("raw/num-edge-list", [25 * nodes])
    put("raw/node-feat", rng.standard_normal((nodes, 100), dtype=np.float32))
    put("raw/node-label", rng.integers(47, size=nodes))
    put("raw/edge", rng.integers(nodes, size=(25 * nodes, 2)))
    for name, ids in zip(("train", "valid", "test"), np.array_split(rng.permutation(nodes), 3), strict=True):
        put(f"split/random/{name}", ids)


def save(path: Path, content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        if path.suffix == ".npy":
            np.save(file, content)
        else:
            content.write_csv(file, include_header=False)
        file.flush()
        os.fsync(file.fileno())


def scan(source: Path, name: str) -> pl.LazyFrame:
    text = source / f"{name}.csv"
    return pl.scan_csv(text) if text.exists() else pl.scan_parquet(source / f"{name}.parquet")


def import_nodes(source: Path, out: Path, name: str) -> pl.LazyFrame:
    """Returns each id with its row."""
    table = scan(source, name).collect()
    if "vector" in table:
        features = table["vector"].to_numpy()
    else:
        features = table.drop("id", "label", strict=False).cast(pl.Float32).to_numpy(order="c")
    if table["id"].n_unique() != len(table) or not np.isfinite(features).all():
        sys.exit(f"{name} repeats an id, or lacks a number")
    save(out / name / "node_ids.txt", table.select("id"))
    save(out / name / "node_feat.npy", features)
    if "label" in table:
        save(out / name / "node_label.npy", table["label"].rank("dense").to_numpy() - 1)
    return table.select(pl.col("id").alias(name)).with_row_index(f"{name}_row").lazy()


def import_ids(source: Path, out: Path) -> None:
    edges = scan(source, "user__buys__item")
    for name in ("user", "item"):
        edges = edges.join(import_nodes(source, out, name), on=name, how="left", maintain_order="left")
    rows = edges.select("user_row", "item_row").collect(engine="streaming")
    if rows.null_count().sum_horizontal()[0] > 0:
        sys.exit("an edge names an unknown id")
    save(out / "user__buys__item" / "edge_index.npy", rows.to_numpy(order="c"))


def import_ogb(source: Path, out: Path) -> None:
    def read(name: str, element: Any = pl.Int32) -> Any:
        return pl.read_csv(source / f"{name}.csv.gz", has_header=False).cast(element).to_numpy(order="c")

    save(out / "node" / "node_feat.npy", read("raw/node-feat", pl.Float32))
    save(out / "node__to__node" / "edge_index.npy", read("raw/edge"))
    save(out / "node" / "node_label.npy", read("raw/node-label")[:, 0])
    for name, stored in (("train", "train"), ("valid", "val"), ("test", "test")):
        save(out / f"{stored}_idx.npy", read(f"split/random/{name}")[:, 0])


def standardised(features: Any) -> Any:
    sample = np.array(features[:: max(1, len(features) // 10_000)], dtype=np.float64)
    return (sample - sample.mean(0)) / sample.std(0)


def check(ours: Path, theirs: Path, scaled: bool) -> None:
    """rgat also fits a scale to each column of a table, which polars is spared."""
    for path in theirs.rglob("*.*"):
        other = ours / path.relative_to(theirs)
        if scaled and path.name == "node_feat.npy":
            got, want = np.load(other, mmap_mode="r"), np.load(path, mmap_mode="r")
            equal = got.shape == want.shape and np.allclose(standardised(got), standardised(want), atol=1e-4)
        elif path.suffix == ".npy":
            want = np.load(path)
            equal = np.array_equal(np.load(other), np.sort(want) if path.stem.endswith("_idx") else want)
        else:
            equal = other.read_bytes() == path.read_bytes()
        if not equal:
            sys.exit(f"{other} differs from polars' {path}")


def main() -> None:
    job, graph, first, second = sys.argv[1:]
    start = time.perf_counter()
    if job == "make":
        unfinished = Path(f"{first}.unfinished")
        makers = {"numbers": make_numbers, "vectors": make_vectors, "mixed": make_mixed, "ids": make_ids, "ogb": make_ogb}
        makers[graph](unfinished, int(second))
        unfinished.rename(first)
    elif job == "check":
        check(Path(first), Path(second), scaled=graph != "ogb")
    elif graph == "ids":
        import_ids(Path(first), Path(second))
    elif graph == "ogb":
        import_ogb(Path(first), Path(second))
    else:
        import_nodes(Path(first), Path(second), "item")
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
