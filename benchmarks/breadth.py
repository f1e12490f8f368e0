"""Every model, standard error, interval and test, at three sizes and two widths, beside a peer.

A cell is the CPU time of one fit in a long run on one core, drawing left out, and in brackets our speed
over that of the peer in a loop on the same data sets. Words on the command line choose rows.
"""

import json
import sys
import time
import warnings
from functools import partial

import numpy as np
from breadth_cases import CASES, FIXED
from threadpoolctl import threadpool_limits
from timing import row, table

from simstudy.draw.datasets import draw
from simstudy.draw.seeds import Block, block_size, stream
from simstudy.draw.truths import null_values
from simstudy.methods.apply import apply_method
from simstudy.methods.request import Request
from simstudy.numerics.compiled import after_rows
from simstudy.study.build import make_plan

SHAPES = [(20, 2), (200, 2), (200, 20), (20_000, 2), (20_000, 20)]  # 20 rows cannot carry 20 covariates


def cpu_seconds(function):
    """The better of two calls, unless the first is long enough to be steady."""

    def once():
        start = time.process_time()
        function()
        return time.process_time() - start

    first = once()
    return first if first > 0.05 else min(first, once())


def scenario_of(case, rows, names):
    data = {**dict.fromkeys(names, "normal()"), "eta": "0.5*x0 - 0.3*x1", "arm": "x0 > 0", "y": case.response}
    method = {
        "formula": "y ~ RIGHT" if case.covariates else "y ~ 1",
        "estimates": case.estimate and {"a": case.estimate},
        **case.method,
    }
    text = json.dumps({key: value for key, value in method.items() if value is not None})
    methods = {**case.others, "m": json.loads(text.replace("RIGHT", " + ".join(names)))}
    study = {"seed": 1, "factors": {"n": rows}, "fixed": FIXED, "data": data, "methods": methods}
    return make_plan(study | {"estimands": {"a": 0} if case.estimate or case.others else {}}).scenarios[0]


def cell(case, rows, width):
    names = [f"x{j}" for j in range(width)]
    scenario = scenario_of(case, rows, names)
    size = max(min(block_size(scenario), 4000, 1_000_000 // (rows * width)) // case.share, 1)
    batch = draw(scenario, Block(0, size))
    request = Request(0.95, null_values(scenario, batch), stream, range(size), streams_of=lambda _: stream)
    fit = partial(apply_method, scenario.methods["m"], batch, request)
    if fit().failed.all():  # as Shapiro-Wilk does past 5,000 rows. This call also compiles
        return ""
    ours = cpu_seconds(fit) / size
    shown = f"{ours * 1e6:,.{max(0, 1 - int(np.log10(ours * 1e6)))}f}"
    if case.peer is None:
        return shown
    count = min(size, 1 if rows > 500 else 2 if case.share > 10 else 10)
    sets = [
        (
            batch.columns["y"].array[r],
            np.column_stack([np.ones(rows), *(batch.columns[x].array[r] for x in names)]),
        )
        for r in range(count)
    ]

    def loop():
        for y, x in sets:
            try:
                case.peer(y, x)
            except (ValueError, np.linalg.LinAlgError):  # separated data, which statsmodels cannot fit
                continue

    theirs = cpu_seconds(loop) / count
    return f"{shown} ({theirs / ours:,.{int(theirs / ours < 10)}f}×)"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    np.empty(30_000_000, np.uint8)  # as a worker does, so that glibc keeps NumPy's temporaries
    table("µs a fit", *(f"n = {rows:,}, k = {width}" for rows, width in SHAPES))
    with threadpool_limits(1), after_rows(10**9):
        for label, case in CASES.items():
            if not sys.argv[1:] or any(word in label for word in sys.argv[1:]):
                row(
                    label,
                    *(cell(case, *shape) if case.covariates or shape[1] == 2 else "" for shape in SHAPES),
                )
