"""What the benchmarks share. They report ratios from one run, never bare times to compare across machines."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "benchmarks" / "peers"
SIMSTUDY = [sys.executable, "-m", "simstudy"]
NOT_INSTALLED = (subprocess.CalledProcessError, FileNotFoundError)  # what running an absent peer raises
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


def run_cpu_seconds(study: Path, replicates: int) -> float:
    return process_cpu_seconds(
        *SIMSTUDY, "run", study, "--replicates", replicates, "--jobs", 1, "--no-report"
    )


def marginal_microseconds(
    seconds: Callable[[str, int], float], sizes: dict[str, int], rounds: int = 3
) -> dict[str, float]:
    """Each runner's cost of one more replicate: the median gap between its size and a tenth of it."""
    gaps = [
        {runner: seconds(runner, size) - seconds(runner, size // 10) for runner, size in sizes.items()}
        for _ in range(rounds)
    ]
    return {
        runner: 1e6 * statistics.median(each[runner] for each in gaps) / (0.9 * size)
        for runner, size in sizes.items()
    }


def figure(value: float) -> str:
    """To three digits, or as a whole number."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def beside(costs: dict[str, float], peer: str) -> str:
    """A peer's cost, with our speed over it."""
    return f"{figure(costs[peer])} ({figure(costs[peer] / costs['simstudy'])}×)" if peer in costs else ""


def table(*header: str) -> None:
    row(*header)
    row(*["---"] * len(header))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
