#!/usr/bin/env python3
"""Measure `rgat serve` on loopback with wrk, and check its answers and memory under a mix of good and bad requests.

    python benchmarks/serve.py --rgat bin/rgat --work /tmp/serve

It needs wrk, numpy and polars. The model is trained with no tuning on the table of mixed.py, and kept in --work.
The clients share the machine's cores with the server. It exits with 1 if a target is missed.
"""

import collections
import contextlib
import csv
import http.client
import itertools
import json
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from measure import PEERS, new_parser, run

HOST = "127.0.0.1"
LEAST_RATE, MOST_MILLISECONDS, MOST_GROWTH = 10_000, 5, 1.1
# wrk sends the lines of a file in turn, and prints its figures as JSON.
SCRIPT = """
local requests, at = {}, 0
function init(args)
  for body in io.lines(args[1]) do requests[#requests + 1] = wrk.format("POST", "/predict", nil, body) end
end
function request() at = at % #requests + 1; return requests[at] end
function done(all, latency)
  local e = all.errors
  print(string.format('{"rate": %f, "median": %f, "p99": %f, "errors": %d}', all.requests / all.duration * 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout))
end
"""


def trained(rgat: str, work: Path, rows: int) -> tuple[Path, Path]:
    """Return the table and a run on it."""
    inputs, out = work / f"mixed-{rows}", work / f"served-{rows}"
    if not inputs.exists():
        run(sys.executable, PEERS / "polars_import.py", "make", "mixed", inputs, rows)
    if not (out / "run" / "result.json").exists():
        data = ["--path", out, "--dataset", "mixed"]
        run(rgat, "import", "--src_path", inputs / "csv", "--link_columns", "seller", *data)
        run(rgat, "train", "--cpu_mode", *data, "--out_dir", out / "run")
    return inputs / "csv" / "item.csv", out / "run"


def new_rows(table: Path, count: int) -> list[str]:
    """Each request has a row of the table under a new id, and so a known seller with all its other items."""
    with table.open() as file:
        rows: list[dict[str, Any]] = list(itertools.islice(csv.DictReader(file), count))
    for row in rows:
        row.update(id="new", price=float(row["price"]), weight=float(row["weight"]))
        del row["label"]
    return [json.dumps({"rows": {"item": [row]}}) for row in rows]


@contextlib.contextmanager
def serving(rgat: str, out: Path) -> Iterator[int]:
    """Yield the port."""
    with tempfile.NamedTemporaryFile("w") as log:
        server = subprocess.Popen(
            [rgat, "serve", out, "--listen", f"{HOST}:0"], stderr=log, env=os.environ | {"RGAT_SERVE_TOKEN": ""}
        )
        try:
            while not (found := re.search(r"Listening on \S+:(\d+)\n", Path(log.name).read_text())) and server.poll() is None:
                time.sleep(0.05)
            if found:
                yield int(found[1])
        finally:
            server.terminate()
            if server.wait() != 0:
                sys.exit(f"the server failed:\n{Path(log.name).read_text()}")


def wrk(port: int, bodies: list[str], clients: int, seconds: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        script, lines = Path(folder, "script.lua"), Path(folder, "bodies")
        script.write_text(SCRIPT)
        lines.write_text("\n".join(bodies))
        return run("wrk", "-t1", f"-c{clients}", f"-d{seconds}s", "-s", script, f"http://{HOST}:{port}", "--", lines).figures


def ask(port: int, path: str, body: str | None = None) -> tuple[int, str]:
    with contextlib.closing(http.client.HTTPConnection(HOST, port)) as connection:
        connection.request("GET" if body is None else "POST", path, body)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()


def metric(port: int, name: str) -> float:
    return float(re.findall(rf"^{name} (.*)", ask(port, "/metrics")[1], re.MULTILINE)[0])


def mixed_client(port: int, alone: dict[str, tuple[int, str]], seed: int, end: float) -> collections.Counter[str]:
    """Abandon every third request, in the middle of its body or after it. Compare the answers to the others."""
    draw, bodies, counts = random.Random(seed), list(alone), collections.Counter[str]()
    while time.monotonic() < end:
        body = draw.choice(bodies)
        if draw.randrange(3) > 0:
            answer = ask(port, "/predict", body)
            counts[str(answer[0]) if answer == alone[body] else "wrong"] += 1
            continue
        head = f"POST /predict HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {len(body)}\r\n\r\n"
        with socket.create_connection((HOST, port)) as connection:
            connection.sendall((head + body[: len(body) // draw.randint(1, 2)]).encode())
        counts["abandoned"] += 1
    return counts


def endure(port: int, ids: list[str], rows: list[str], seconds: int) -> bool:
    malformed = [body[:-3] for body in ids[:10]] + [body.replace('"price": ', '"price": "dear", "note": ') for body in rows[:10]]
    oversized = [ids[0] + " " * (2 << 20), json.dumps({"ids": ["i0"] * 20_000})]
    many = json.dumps({"ids": [f"i{number}" for number in range(2000)]})
    alone = {
        body: ask(port, "/predict", body) for body in [*ids[:50], *rows[:50], *malformed, *oversized, many, '{"ids": ["new"]}']
    }
    end, memory = time.monotonic() + seconds, []
    with ThreadPoolExecutor(9) as pool:
        steady = pool.submit(wrk, port, ids, 16, seconds)
        clients = [pool.submit(mixed_client, port, alone, seed, end) for seed in range(8)]
        while time.monotonic() < end:
            memory.append(metric(port, "process_resident_memory_bytes") / 1e6)
            time.sleep(seconds / 120)
    counts = sum((client.result() for client in clients), collections.Counter[str]())
    peaks = [max(memory[third * len(memory) // 3 : (third + 1) * len(memory) // 3]) for third in range(3)]
    print(f"\n{seconds} s of mixed requests, beside {steady.result()['rate']:,.0f} single ids a second")
    print("answers:", ", ".join(f"{counts[kind]:,} {kind}" for kind in sorted({*counts, "wrong"})))
    print("peak memory in each third:", ", ".join(f"{peak:.0f} MB" for peak in peaks))
    return counts["200"] > 0 and counts["wrong"] == 0 and steady.result()["errors"] == 0 and peaks[2] <= MOST_GROWTH * peaks[0]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder that keeps the table and the run")
    parser.add_argument("--rows", type=int, default=1_000_000, help="at least 2000")
    parser.add_argument("--seconds", type=int, default=10, help="for each line of the table")
    parser.add_argument("--mixed_seconds", type=int, default=60, help="0 leaves out the mixed requests")
    args = parser.parse_args()
    table, out = trained(args.rgat, args.work, args.rows)
    draw = random.Random(1)
    ids, rows = [json.dumps({"ids": [f"i{draw.randrange(args.rows)}"]}) for _ in range(100_000)], new_rows(table, 2000)
    with serving(args.rgat, out) as port:
        print("| request | clients | answers a second | median, ms | 99th percentile, ms | server's CPU time for each, ms |")
        print("| --- " * 6 + "|")
        got = {}
        for (name, bodies), clients in itertools.product({"one id": ids, "one new row": rows}.items(), (1, 64)):
            before = metric(port, "process_cpu_seconds_total")
            f = got[name, clients] = wrk(port, bodies, clients, args.seconds)
            cpu = 1e3 * (metric(port, "process_cpu_seconds_total") - before) / (f["rate"] * args.seconds)
            print(f"| {name} | {clients} | {f['rate']:,.0f} | {f['median']:.2f} | {f['p99']:.2f} | {cpu:.3f} |", flush=True)
        met = {
            "no failed request": not any(f["errors"] for f in got.values()),
            f"{LEAST_RATE:,} ids a second": got["one id", 64]["rate"] >= LEAST_RATE,
            f"a new row within {MOST_MILLISECONDS} ms": got["one new row", 1]["median"] < MOST_MILLISECONDS,
            "right answers and steady memory": args.mixed_seconds == 0 or endure(port, ids, rows, args.mixed_seconds),
        }
    if missed := [target for target, is_met in met.items() if not is_met]:
        sys.exit(f"missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
