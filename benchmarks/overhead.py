"""What simstudy adds to each call of a user's function. The target for a method is 100 µs a replicate.

Run with `python benchmarks/overhead.py`. It takes the CPU time of drawing and fitting in one process, with
functions that do next to nothing, and reports the best of five.
"""

import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import simstudy
from simstudy.draw.seeds import blocks
from simstudy.execution.block import DrawnBlock
from simstudy.study.build import make_plan

REPLICATES = 10_000
TARGET = 100.0
COLUMNS = {"x": "bernoulli(0.5)", "y": "normal(x, 1)"}
ZEROS = np.zeros(30)


def trivial(data: Any) -> Any:
    return {"mean": {"estimate": 0.0, "se": 1.0, "lower": -2.0, "upper": 2.0, "p_value": 0.5}}


@simstudy.batched
def trivial_batched(data: Any) -> Any:
    return {"mean": data["y"][:, 0]}


def microseconds(data: Mapping[str, Any], method: Callable[..., Any]) -> float:
    study = simstudy.Study(
        seed=1,
        factors={"n": 30},
        data=dict(data),
        estimands={"mean": 0},
        methods={"m": simstudy.Method(function=method)},
    )
    (scenario,) = make_plan(study).scenarios
    times = []
    for _ in range(5):
        start = time.process_time()
        for block in blocks(scenario, 0, REPLICATES):
            DrawnBlock(scenario, block).fit("m", range(block.size))
        times.append(time.process_time() - start)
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
    return int(next(iter(cases.values())) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
