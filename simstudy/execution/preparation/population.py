"""The part of a scenario from which a true value or a constant is simulated, and large samples of it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from simstudy.draw.batch import Batch
from simstudy.draw.datasets import draw
from simstudy.draw.seeds import Block
from simstudy.errors import InputError
from simstudy.expressions import Call, Expression, Name, names, walk
from simstudy.expressions.evaluate import is_reduction
from simstudy.keys import key
from simstudy.methods.labels import per_of
from simstudy.methods.protocol import Method
from simstudy.plan.mechanism import Process, SimulatedTruth, canonical
from simstudy.study.plan import Scenario

FEWEST_SAMPLES = 20  # the fewest independent samples, from whose spread the Monte Carlo SE comes
FITTED_ROWS = 100_000  # the most in one fit, whose bias is then about 1/100 of the Monte Carlo SE
_AVERAGED_ROWS = 1_000
_RUNNING = ("cumsum", "rank")
_GROWING = (*_RUNNING, "sum", "min", "max")  # statistics that mean something else in a larger sample


@dataclass(frozen=True)
class Population:
    """A scenario cut down to what one truth depends on. Scenarios that share a truth share its `identity`."""

    scenario: Scenario
    estimand: str
    truth: SimulatedTruth
    method: Method | None
    identity: str


def population_of(scenario: Scenario, estimand: str, truth: SimulatedTruth) -> Population:
    method = _point_estimator(scenario, estimand, truth) if truth.limit else None
    reads = method.reads(scenario.keys, scenario.values) if method else names(truth.average)
    process, needed = _needed(scenario.process, reads, scenario.values)
    values = {name: value for name, value in scenario.values.items() if name in needed}
    cut = replace(scenario, process=process, values=values, estimands={}, methods={})
    if _has_free_size(cut, truth, method):
        rows = rows_fitted(truth) if method else _AVERAGED_ROWS
        cut = replace(cut, rows=rows, values=values | ({"n": rows} if "n" in values else {}))
    design = {name: scenario.keys[name] for name in process.fixed}
    described = (process.covariates, process.function, design, process.data)
    settings = {name: canonical(value) for name, value in cut.values.items()}
    identity = key(scenario.seed, cut.rows, described, settings, truth, method, method and estimand)
    # Streams of its own, so that the truth's error is independent of the replicates. Fixed columns stay.
    keys = {name: design.get(name, key("truth", identity, name)) for name in scenario.keys}
    return Population(replace(cut, keys=keys), estimand, truth, method, identity)


def rows_fitted(truth: SimulatedTruth) -> int:
    return min(truth.rows // FEWEST_SAMPLES, FITTED_ROWS)


def draw_sample(scenario: Scenario, rows: int, number: int) -> Batch:
    """Enough data sets to make one large sample of so many rows. Each `number` has its own."""
    copies = math.ceil(rows / (scenario.rows or draw(scenario, Block(0, 1)).rows))
    return draw(scenario, Block(number * copies, (number + 1) * copies))


def _point_estimator(scenario: Scenario, estimand: str, truth: SimulatedTruth) -> Method:
    """The method that the truth names, without the work that goes on intervals and tests."""
    method = scenario.methods[str(truth.limit)].changed(lambda each: each.point_estimator((estimand,)))
    if estimand not in method.estimands:
        raise InputError(f"{truth.place}: the method {method.name} does not estimate {estimand}")
    for each in method.expressions:
        running = (call for call in calls_in(each) if call.function in _RUNNING and not per_of(call))
        if each not in method.procedure.estimates.values() and (call := next(running, None)):
            raise InputError(
                f'{truth.place}: {method.name} has no limit, since "{each.text}" depends on the number of '
                f"rows. Make {call.function}(...) a column of the data, which keeps its meaning"
            )
    return method


def _needed(process: Process, reads: list[str], values: Mapping[str, object]) -> tuple[Process, set[str]]:
    """The process without the columns that `reads` do not depend on, and all the names that they do."""
    table, needed = process.covariates, set(reads)
    if process.function:
        needed.update(process.function.takes([*values, *process.fixed, *(table.columns if table else ())]))
    needed = process.ancestors(needed)
    fixed, data = ({k: v for k, v in part.items() if k in needed} for part in (process.fixed, process.data))
    return Process(
        table if table and needed & table.columns.keys() else None, fixed, process.function, data
    ), needed


def calls_in(*expressions: Expression | None) -> Iterator[Call]:
    return (node for each in expressions if each for node in walk(each.root) if isinstance(node, Call))


def _has_free_size(scenario: Scenario, truth: SimulatedTruth, method: Method | None) -> bool:
    """Whether a sample of any size may be drawn. If not, the scenario's own design is repeated."""
    process = scenario.process
    expressions = [*process.data.values(), *([truth.average] if truth.average else [])]
    if (
        process.fixed
        or process.random_sizes
        or (process.covariates and not process.covariates.resample)
        or "n" in names(*expressions, *(method.expressions if method else ()))
    ):
        return False
    for call in calls_in(*expressions):
        across_rows = is_reduction(call) or (
            call.function == "[]"
            and isinstance(owner := call.arguments[0], Name)
            and owner.name not in scenario.values
        )
        if per_of(call) or call.function in _GROWING or (across_rows and truth.average):
            return False
    if process.function:
        return bool(truth.limit) and process.function.names("n") and "n" in scenario.values
    try:  # a column that is given as a vector has just the one length
        draw(replace(scenario, rows=3 if scenario.rows == 2 else 2), Block(0, 1))
    except InputError:
        return False
    return True


def rounded(value: float, mcse: float) -> float:
    """What is simulated enters content keys, so it loses its last bits, which differ between machines."""
    return round(value, 2 - math.floor(math.log10(mcse))) if mcse else value
