"""The class's own numbers, in place of a simulated sample."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from simstudy.draw.batch import Batch
from simstudy.draw.kinds import holds_whole
from simstudy.draw.seeds import stream
from simstudy.draw.truths import null_values
from simstudy.errors import InputError, at
from simstudy.execution.sandboxed_block import apply_sandboxed
from simstudy.expressions import Value, constant, names
from simstudy.measures.rows import Cell, Rows
from simstudy.methods.apply import apply_method
from simstudy.methods.request import Request, Streams
from simstudy.study.plan import Scenario

_MOST_ROWS = 10_000
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def columns_read(scenario: Scenario) -> list[str]:
    """The columns to ask the class for. Where a function makes the data, only what formulas name is known."""
    process = scenario.process
    made = [*(process.covariates.columns if process.covariates else ()), *process.fixed, *process.data]
    methods = scenario.methods.values()
    if process.function:
        named = names(*(each for method in methods for each in method.expressions))
        made += [name for name in named if name not in scenario.values]
    read = {name for method in methods for name in method.reads(made, scenario.values)}
    return [name for name in dict.fromkeys(made) if name in read]


def own_batch(scenario: Scenario, typed: Mapping[str, str]) -> Batch:
    from simstudy.datafiles.pasted import split_pasted  # whose package imports pandas

    columns = {}
    for name in columns_read(scenario):
        with at(name):
            cells = split_pasted(typed.get(name, "").replace("\N{MINUS SIGN}", "-"))
            if wrong := [
                cell for cell in cells if not (_NUMBER.fullmatch(cell) and math.isfinite(float(cell)))
            ]:
                raise InputError(f'"{wrong[0][:30]}" is not a number')
            if not 0 < len(cells) <= _MOST_ROWS:
                raise InputError(f"give between 1 and {_MOST_ROWS:,} numbers")
        columns[name] = Value(np.array([cells], float), column=True)
    lengths = {name: value.array.shape[1] for name, value in columns.items()}
    if len({*lengths.values()}) != 1:
        counts = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise InputError(f"The columns differ in length: {counts}" if counts else "No method names a column")
    given = {**scenario.values, "n": (rows := max(lengths.values()))}
    whole = frozenset(name for name, value in columns.items() if holds_whole(value))
    return Batch(1, rows, columns, {name: constant(v) for name, v in given.items()}, given=given, whole=whole)


def tested_values(scenario: Scenario, batch: Batch) -> dict[str, float]:
    with suppress(InputError):  # an h0 reads a column that no method does
        return {name: float(values[0]) for name, values in null_values(scenario, batch).items()}
    return {}


def own_results(scenario: Scenario, batch: Batch, methods: Sequence[str]) -> dict[Cell, Rows]:
    h0 = {name: np.array([value]) for name, value in tested_values(scenario, batch).items()}
    cells, streams_of = {}, partial(_streams, scenario.seed)
    for name in methods:
        method = scenario.methods[name]
        request = Request(scenario.level, h0, streams_of(name), range(1), streams_of=streams_of)
        isolated = method.has_timeout or method.functions
        outcome = (apply_sandboxed if isolated else apply_method)(method, batch, request)
        for row, estimand in enumerate(outcome.estimands):
            columns = {field: values[row] for field, values in outcome.numbers.items()}
            message = np.array([outcome.texts[outcome.message[row, 0]]])
            cells[name, estimand] = Rows({**columns, "status": outcome.status[row], "message": message})
    return cells


def _streams(seed: int, method: str) -> Streams:
    return partial(stream, seed, "own data", method)
