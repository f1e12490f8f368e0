"""What simstudy adds to each call of a user's function. Targets: 100 µs a replicate, and 300 µs in R.

Run with `python benchmarks/overhead.py`. It takes the CPU time of drawing and fitting in one process, and
of its R process, with functions that do next to nothing, and reports the best of five.
"""

import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import simstudy
from simstudy.draw.seeds import blocks
from simstudy.execution.block import DrawnBlock
from simstudy.study.build import make_plan
from simstudy.usercode.r.process import find_rscript

REPLICATES = 10_000
TARGET, TARGET_IN_R = 100.0, 300.0
COLUMNS = {"x": "bernoulli(0.5)", "y": "normal(x, 1)"}
ZEROS = np.zeros(30)


def trivial(data: Any) -> Any:
    return {"mean": {"estimate": 0.0, "se": 1.0, "lower": -2.0, "upper": 2.0, "p_value": 0.5}}


@simstudy.batched
def trivial_batched(data: Any) -> Any:
    return {"mean": data["y"][:, 0]}


def cpu_seconds() -> float:
    return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children())


def microseconds(data: Mapping[str, Any], method: Callable[..., Any] | str, n: int = 30) -> float:
    study = simstudy.Study(
        seed=1,
        factors={"n": n},
        data=dict(data),
        estimands={"mean": 0},
        methods={"m": simstudy.Method(function=method)},
    )
    (scenario,) = make_plan(study).scenarios
    times = []
    for _ in range(5):
        start = cpu_seconds()
        for block in blocks(scenario, 0, REPLICATES):
            DrawnBlock(scenario, block).fit("m", range(block.size))
        times.append(cpu_seconds() - start)
    return 1e6 * min(times) / REPLICATES


def main() -> int:
    cases = {
        "a method, called for each replicate": microseconds(COLUMNS, trivial),
        "a batched method": microseconds(COLUMNS, trivial_batched),
        "a data function, with a batched method": microseconds(
            {"function": lambda: {"y": ZEROS}}, trivial_batched
        ),
    }
    for name, cost in cases.items():
        print(f"{name}: {cost:.1f} microseconds a replicate")
    try:
        find_rscript()
    except simstudy.InputError:
        print("a method in R: not timed, since R is not installed")
        in_r = 0.0
    else:
        in_r = microseconds(COLUMNS, f"{Path(__file__).with_name('trivial.R')}:trivial", n=100)
        print(f"a method in R, at n = 100: {in_r:.1f} microseconds a replicate")
    return int(next(iter(cases.values())) > TARGET or in_r > TARGET_IN_R)


if __name__ == "__main__":
    sys.exit(main())
