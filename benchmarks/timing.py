"""What the benchmarks share. They report ratios from one run, never bare times to compare across machines."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "benchmarks" / "peers"
SIMSTUDY = [sys.executable, "-m", "simstudy"]
THREADS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"]
# Users' installations have compiled bytecode.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def process_seconds(*command: object, **variables: str) -> float:
    """The wall time of a whole process, run in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run(
            list(map(str, command)), check=True, capture_output=True, cwd=folder, env=ENVIRONMENT | variables
        )
        return time.perf_counter() - start


def process_cpu_seconds(*command: object) -> float:
    """The CPU time of a whole process on one thread, which other work on the machine sways less."""
    before = os.times()
    process_seconds(*command, **dict.fromkeys(THREADS, "1"))
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def table(*header: str) -> None:
    row(*header)
    row(*["---"] * len(header))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
