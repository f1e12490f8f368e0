"""The CPU time of one more replicate on one core, beside SimDesign (conda-forge: r-simdesign r-fastglm).

Each runs once as a whole process at a large number of replicates, and once at a tenth of it.
"""

import sys
from functools import partial

from speed import REPLICATES
from timing import (
    NOT_INSTALLED,
    PEERS,
    beside,
    figure,
    marginal_microseconds,
    process_cpu_seconds,
    row,
    run_cpu_seconds,
    table,
)

THEIRS = {"fish": 20_000, "variance": 20_000, "litters": 4_000, "logistic": 6_000, "counts": 2_000}


def seconds(study: str, runner: str, replicates: int) -> float:
    if runner == "simstudy":
        return run_cpu_seconds(PEERS / f"{study}.yaml", replicates)
    return process_cpu_seconds("Rscript", PEERS / "simdesign.R", study, replicates, 1)


if __name__ == "__main__":
    try:
        process_cpu_seconds("Rscript", "-e", "library(SimDesign); library(fastglm)")
    except NOT_INSTALLED:
        print("Not timed, since Rscript cannot load SimDesign and fastglm.")
        sys.exit()
    table("study", "simstudy, µs", "SimDesign, µs (our speed)")
    for study, ours in REPLICATES.items():
        seconds(study, "simstudy", ours // 10)  # which leaves the kernels compiled
        costs = marginal_microseconds(
            partial(seconds, study), {"simstudy": ours, "SimDesign": THEIRS[study]}, 1
        )
        row(study, figure(costs["simstudy"]), beside(costs, "SimDesign"))
