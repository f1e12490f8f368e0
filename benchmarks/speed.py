"""The cost of one more replicate on two workers, beside a hand-vectorised script and SimDesign.

Each runs as a whole process at a large number of replicates and at a tenth of it, three times in turn.
SimDesign is timed where Rscript can load it (conda-forge: r-simdesign r-fastglm).
"""

import shutil
import statistics
import subprocess
import sys

from timing import PEERS, SIMSTUDY, process_seconds, row, table

REPLICATES = {
    "fish": 3_000_000,
    "variance": 2_000_000,
    "litters": 600_000,
    "logistic": 200_000,
    "counts": 100_000,
}


def seconds(runner: str, study: str, replicates: int) -> float:
    if runner == "simstudy":
        options = ["--replicates", replicates, "--jobs", 2, "--no-report"]
        return process_seconds(*SIMSTUDY, "run", PEERS / f"{study}.yaml", *options)
    script = (
        [sys.executable, PEERS / "vectorised.py"] if runner == "NumPy" else ["Rscript", PEERS / "simdesign.R"]
    )
    return process_seconds(*script, study, replicates, 2)


def has_simdesign() -> bool:
    probe = ["Rscript", "-e", "library(SimDesign); library(fastglm)"]
    return bool(shutil.which("Rscript")) and subprocess.run(probe, capture_output=True).returncode == 0


if __name__ == "__main__":
    with_r = {"SimDesign": 14_000} if has_simdesign() else {}
    table(
        "study",
        "simstudy, µs",
        "NumPy script, µs (our speed)",
        *[f"{name}, µs (our speed)" for name in with_r],
    )
    for study, large in REPLICATES.items():
        sizes = {"simstudy": large, "NumPy": large, **with_r}
        rounds = [
            [
                (seconds(runner, study, size) - seconds(runner, study, size // 10)) / (0.9 * size)
                for runner, size in sizes.items()
            ]
            for _ in range(3)
        ]
        ours, *theirs = (1e6 * statistics.median(costs) for costs in zip(*rounds, strict=True))
        row(study, f"{ours:.3g}", *(f"{cost:.3g} ({cost / ours:.3g}×)" for cost in theirs))
