"""The cost of one more replicate on one core, beside MCPower and R's packages. Arguments choose studies.

Each runs as a whole process at a large number of replicates and at a tenth of it, three times in turn, and
the median difference in CPU time is taken. MCPower is timed where the Python in MCPOWER_PYTHON, or else this
one, has it (PyPI: mcpower). R is timed where Rscript can load the package that a study needs.
"""

import os
import statistics
import subprocess
import sys

from timing import ROOT, SIMSTUDY, process_cpu_seconds, row, table

FOLDER = ROOT / "benchmarks" / "rivals"
REPLICATES = {
    "linear": {"simstudy": 300_000, "MCPower": 300_000},
    "logistic": {"simstudy": 150_000, "MCPower": 150_000},
    "poisson": {"simstudy": 150_000, "MCPower": 80_000},
    "intercepts": {"simstudy": 100_000, "MCPower": 100_000, "R": 100},
    "slopes": {"simstudy": 50_000, "MCPower": 50_000, "R": 80},
    "crossed": {"simstudy": 20_000, "MCPower": 20_000, "R": 80},
    "glmm": {"simstudy": 10_000, "MCPower": 4_000, "R": 40},
    "cox": {"simstudy": 100_000, "R": 15_000},
    "imputation": {"simstudy": 3_000, "R": 20},
}


def seconds(runner: str, study: str, replicates: int) -> float:
    if runner == "simstudy":
        options = ["--replicates", replicates, "--jobs", 1, "--no-report"]
        return process_cpu_seconds(*SIMSTUDY, "run", FOLDER / f"{study}.yaml", *options)
    if runner == "R":
        return process_cpu_seconds("Rscript", FOLDER / "with_r.R", study, replicates)
    python = os.environ.get("MCPOWER_PYTHON", sys.executable)
    return process_cpu_seconds(python, FOLDER / "with_mcpower.py", study, replicates)


def can_run(runner: str, study: str, replicates: int) -> bool:
    """This also leaves our kernels compiled."""
    try:
        seconds(runner, study, replicates)
    except (subprocess.CalledProcessError, FileNotFoundError):
        if runner == "simstudy":
            raise
        return False
    return True


def microseconds(study: str) -> dict[str, float]:
    sizes = {runner: size for runner, size in REPLICATES[study].items() if can_run(runner, study, size // 10)}
    rounds = [
        {
            runner: seconds(runner, study, size) - seconds(runner, study, size // 10)
            for runner, size in sizes.items()
        }
        for _ in range(3)
    ]
    return {
        runner: 1e6 * statistics.median(each[runner] for each in rounds) / (0.9 * size)
        for runner, size in sizes.items()
    }


if __name__ == "__main__":
    table("study", "simstudy, µs", "MCPower, µs (our speed)", "R, µs (our speed)")
    for study in sys.argv[1:] or REPLICATES:
        costs = microseconds(study)
        cells = {runner: f"{cost:,.1f} ({cost / costs['simstudy']:,.2f}×)" for runner, cost in costs.items()}
        row(study, f"{costs['simstudy']:,.1f}", cells.get("MCPower", ""), cells.get("R", ""))
