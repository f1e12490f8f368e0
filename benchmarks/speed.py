"""The time of one more replicate on two workers, beside a hand-vectorised script. Arguments choose studies.

Each runs as a whole process at a large number of replicates and at a tenth of it, three times in turn.
"""

import sys
from functools import partial

from timing import PEERS, SIMSTUDY, beside, figure, marginal_microseconds, process_seconds, row, table

REPLICATES = {
    "fish": 3_000_000,
    "variance": 2_000_000,
    "litters": 600_000,
    "logistic": 200_000,
    "counts": 100_000,
}


def seconds(study: str, runner: str, replicates: int) -> float:
    if runner == "simstudy":
        options = ["--replicates", replicates, "--jobs", 2, "--no-report"]
        return process_seconds(*SIMSTUDY, "run", PEERS / f"{study}.yaml", *options)
    return process_seconds(sys.executable, PEERS / "vectorised.py", study, replicates, 2)


if __name__ == "__main__":
    table("study", "simstudy, µs", "NumPy script, µs (our speed)")
    for study in sys.argv[1:] or REPLICATES:
        sizes = dict.fromkeys(["simstudy", "NumPy"], REPLICATES[study])
        costs = marginal_microseconds(partial(seconds, study), sizes)
        row(study, figure(costs["simstudy"]), beside(costs, "NumPy"))
