"""How CPU time, memory and the number of files grow with a study. Usage: python benchmarks/scale.py

Each case is a whole `simstudy run` on two workers, without the report. Memory is the peak resident size
of the largest process. The exit status is 1 if a limit is passed.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from timing import ENVIRONMENT, PEERS, SIMSTUDY, row, table

from simstudy.study.reader import read_file

GIB = 2**30
FISH = read_file(PEERS / "fish.yaml")[0].document
LONG_DATA = {
    "seed": 1,
    "replicates": 20,
    "factors": {"n": 1_000_000},
    "data": {"x": "normal(0, 1)", "z": "bernoulli(0.5)", "y": "bernoulli(expit(0.5 * x - z))"},
    "estimands": {"slope": 0.5},
    "methods": {
        "logistic": {"family": "bernoulli", "formula": "y ~ x + z", "estimates": {"slope": "coef.x"}}
    },
}

WIDE_COLUMNS = [f"x{j}" for j in range(900)]
WIDE_DATA = {
    **LONG_DATA,
    "replicates": 3,
    "factors": {"n": 1000},
    "data": {**dict.fromkeys(WIDE_COLUMNS, "normal(0, 1)"), "y": "normal(0.5 * x0, 1)"},
    "methods": {
        "ols": {
            "family": "normal",
            "formula": f"y ~ {' + '.join(WIDE_COLUMNS)}",
            "estimates": {"slope": "coef.x0"},
        }
    },
}


class Cost(NamedTuple):
    cpu: float
    memory: int
    files: int
    disk: int


def fish(scenarios: int, replicates: int, n: int = 30) -> dict:
    levels = [round(0.05 + 0.9 * (step + 0.5) / scenarios, 6) for step in range(scenarios)]
    return {**FISH, "replicates": replicates, "factors": {"n": n, "N": 10, "phi": levels}}


def cost_of(study: dict) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        file, out = Path(scratch, "study.yaml"), Path(scratch, "out")
        file.write_text(json.dumps(study), encoding="utf-8")
        command = [*SIMSTUDY, "run", file, "--out", out, "--jobs", "2", "--no-report"]
        memory, cpu = 0, {}
        main = psutil.Popen(command, stdout=subprocess.DEVNULL, env=ENVIRONMENT)
        while main.poll() is None:
            with suppress(psutil.Error):
                for process in (main, *main.children(recursive=True)):
                    memory = max(memory, process.memory_info().rss)
                    cpu[process.pid] = sum(process.cpu_times()[:2])
            time.sleep(0.03)
        if main.returncode:
            sys.exit(f"the run failed with status {main.returncode}")
        sizes = [path.stat().st_size for path in out.rglob("*") if path.is_file()]
        return Cost(sum(cpu.values()), memory, len(sizes), sum(sizes))


def main() -> int:
    cases = {
        "fish, 100 scenarios x 100,000": fish(100, 100_000),
        "fish, 100 scenarios x 10,000": fish(100, 10_000),
        "fish, 10 scenarios x 100,000": fish(10, 100_000),
        "fish, 2,000 scenarios x 100": fish(2_000, 100),
        "fish, 200 scenarios x 100": fish(200, 100),
        "fish, 1 scenario x 10,000,000": fish(1, 10_000_000),
        "fish, n = 1,000,000 x 20": fish(1, 20, 1_000_000),
        "logistic, n = 1,000,000 x 20": LONG_DATA,
        "least squares, 1,000 rows by 900 columns x 3": WIDE_DATA,
    }
    table("case", "CPU seconds", "MiB", "files", "MB on disk")
    costs = []
    for name, study in cases.items():
        costs.append(cost := cost_of(study))
        row(name, f"{cost.cpu:.1f}", round(cost.memory / 2**20), cost.files, f"{cost.disk / 1e6:.1f}")
    large, fewer_replicates, fewer_scenarios, many_small, fewer_small, *_ = costs
    figures = {
        "time for ten times the replicates": (large.cpu / fewer_replicates.cpu, 11),
        "time for ten times the scenarios": (large.cpu / fewer_scenarios.cpu, 11),
        "time for ten times the small scenarios": (many_small.cpu / fewer_small.cpu, 11),
        "GiB in the largest process": (max(cost.memory for cost in costs) / GIB, 1),
        "files for 2,000 scenarios": (many_small.files, 200),
    }
    print()
    table("figure", "measured", "at most")
    for name, (figure, limit) in figures.items():
        row(name, f"{figure:.3g}", limit)
    return int(any(figure > limit for figure, limit in figures.values()))


if __name__ == "__main__":
    sys.exit(main())
