"""How the scripts of this folder run and time a program, and report a comparison to all.py.

A child's peak memory starts at its parent's, so this imports no large library.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

PEERS = Path(__file__).resolve().parent / "peers"
# These two pin OpenBLAS to an old kernel on some machines.
UNPINNED = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
# PyG and DGL are at their best with this. Keeping freed memory spares them a page fault for every page of every tensor.
TUNED = UNPINNED | {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(64 << 30),
    "MALLOC_TOP_PAD_": str(1 << 30),
    "DGLBACKEND": "pytorch",
}
# The environment variable that names the file in which all.py collects comparisons.
COMPARISONS = "RGAT_COMPARISONS"


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: str

    @property
    def figures(self) -> dict[str, Any]:
        """The JSON object on the last line of the output."""
        return json.loads(self.output.splitlines()[-1])


def run(*words: object, environment: dict[str, str] = UNPINNED, memory: int = 0) -> Run:
    """Run a command, and exit with its errors if it fails. memory limits what it may allocate."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))

    command = [str(word) for word in words]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        child = subprocess.Popen(command, env=environment, stdout=output, stderr=errors, preexec_fn=limit if memory else None)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if status != 0:
            sys.exit(f"failed: {' '.join(command)}\n{errors.read()}")
        return Run(seconds, usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss, output.read())


def compared(feature: str, peer: str, speedup: float) -> float:
    """Report how many times as fast as the peer rgat is, and return that."""
    if path := os.environ.get(COMPARISONS):
        with open(path, "a") as file:
            print(json.dumps([feature, peer, speedup]), file=file)
    return speedup


def new_parser(description: str | None, *pythons: str) -> argparse.ArgumentParser:
    """Return a parser with --rgat, and with a flag for the Python of each of the peers "pyg" and "dgl" that is named."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rgat", default="rgat", help="the binary to time")
    for name in pythons:
        packages = {"pyg": "PyG and pyg-lib", "dgl": "DGL"}[name]
        parser.add_argument(f"--{name}", help=f"the Python of an environment with {packages}")
    return parser
