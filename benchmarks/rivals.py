"""The cost of one more replicate on one core, beside MCPower and R's packages. Arguments choose studies.

Each runs as a whole process at a large number of replicates and at a tenth of it, three times in turn, and
the median difference in CPU time is taken. MCPower is timed where the Python in MCPOWER_PYTHON, or else this
one, has it (PyPI: mcpower). R is timed once, where Rscript can load the package that a study needs.
"""

import os
import sys
from contextlib import suppress
from functools import partial

from timing import (
    NOT_INSTALLED,
    ROOT,
    beside,
    figure,
    marginal_microseconds,
    process_cpu_seconds,
    row,
    run_cpu_seconds,
    table,
)

FOLDER = ROOT / "benchmarks" / "rivals"
REPLICATES = {
    "linear": {"simstudy": 300_000, "MCPower": 300_000},
    "logistic": {"simstudy": 150_000, "MCPower": 150_000},
    "poisson": {"simstudy": 150_000, "MCPower": 80_000},
    "intercepts": {"simstudy": 100_000, "MCPower": 100_000, "R": 60},
    "slopes": {"simstudy": 50_000, "MCPower": 50_000, "R": 50},
    "crossed": {"simstudy": 20_000, "MCPower": 20_000, "R": 50},
    "glmm": {"simstudy": 10_000, "MCPower": 4_000, "R": 30},
    "cox": {"simstudy": 100_000, "R": 15_000},
    "imputation": {"simstudy": 3_000, "R": 20},
}


def seconds(study: str, runner: str, replicates: int) -> float:
    if runner == "simstudy":
        return run_cpu_seconds(FOLDER / f"{study}.yaml", replicates)
    if runner == "R":
        return process_cpu_seconds("Rscript", FOLDER / "with_r.R", study, replicates)
    python = os.environ.get("MCPOWER_PYTHON", sys.executable)
    return process_cpu_seconds(python, FOLDER / "with_mcpower.py", study, replicates)


def microseconds(study: str, rounds: int = 3) -> dict[str, float]:
    sizes, timed, in_r = dict(REPLICATES[study]), partial(seconds, study), {}
    timed("simstudy", sizes["simstudy"] // 10)  # which leaves the kernels compiled
    if "R" in sizes:
        with suppress(*NOT_INSTALLED):
            in_r = marginal_microseconds(timed, {"R": sizes.pop("R")}, 1)
    if "MCPower" in sizes:
        try:
            timed("MCPower", 100)
        except NOT_INSTALLED:
            del sizes["MCPower"]
    return in_r | marginal_microseconds(timed, sizes, rounds)


if __name__ == "__main__":
    table("study", "simstudy, µs", "MCPower, µs (our speed)", "R, µs (our speed)")
    for study in sys.argv[1:] or REPLICATES:
        costs = microseconds(study)
        row(study, figure(costs["simstudy"]), beside(costs, "MCPower"), beside(costs, "R"))
