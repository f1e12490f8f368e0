"""True values that have no formula, each computed from one large simulation of its own."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from simstudy import limits
from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.draw.datasets import draw
from simstudy.draw.seeds import Block, blocks, stream
from simstudy.errors import InputError, at
from simstudy.expressions import Call, Expression, Name, Value, evaluate, names, walk
from simstudy.expressions.evaluate import is_reduction
from simstudy.keys import key
from simstudy.methods.apply import apply_method
from simstudy.methods.labels import cannot_tell_apart, per_of, pers, read_as_values
from simstudy.methods.protocol import Method
from simstudy.methods.request import Request
from simstudy.outcome import Status
from simstudy.plan.mechanism import Process, SimulatedTruth, canonical
from simstudy.study.plan import Scenario

_SAMPLES = 20  # the fewest independent samples, from whose spread the Monte Carlo SE comes
_FITTED_ROWS = 100_000  # the most in one fit, whose bias is then about 1/100 of the Monte Carlo SE
_AVERAGED_ROWS = 1_000
_LEAST_SHARE = 0.01  # of a sample, that a fit must use: 1,000 rows, on which its bias is 1/7 of that SE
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
        rows = min(truth.rows // _SAMPLES, _FITTED_ROWS) if method else _AVERAGED_ROWS
        cut = replace(cut, rows=rows, values=values | ({"n": rows} if "n" in values else {}))
    design = {name: scenario.keys[name] for name in process.fixed}
    described = (process.covariates, process.function, design, process.data)
    settings = {name: canonical(value) for name, value in cut.values.items()}
    identity = key(scenario.seed, cut.rows, described, settings, truth, method, method and estimand)
    # Streams of its own, so that the truth's error is independent of the replicates. Fixed columns stay.
    keys = {name: design.get(name, key("truth", identity, name)) for name in scenario.keys}
    return Population(replace(cut, keys=keys), estimand, truth, method, identity)


def _point_estimator(scenario: Scenario, estimand: str, truth: SimulatedTruth) -> Method:
    """The method that the truth names, without the work that goes on intervals and tests."""
    method = scenario.methods[str(truth.limit)].changed(lambda each: each.point_estimator((estimand,)))
    if estimand not in method.estimands:
        raise InputError(f"{truth.place}: the method {method.name} does not estimate {estimand}")
    for each in method.expressions:
        running = (call for call in _calls(each) if call.function in _RUNNING and not per_of(call))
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


def _calls(*expressions: Expression | None) -> Iterator[Call]:
    return (node for each in expressions if each for node in walk(each.root) if isinstance(node, Call))


def _has_free_size(scenario: Scenario, truth: SimulatedTruth, method: Method | None) -> bool:
    """Whether a sample of any size may be drawn. If not, the scenario's own design is repeated."""
    process = scenario.process
    expressions = [*process.data.values(), *([truth.average] if truth.average else [])]
    if (
        process.fixed
        or (process.covariates and not process.covariates.resample)
        or "n" in names(*expressions, *(method.expressions if method else ()))
    ):
        return False
    for call in _calls(*expressions):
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


def simulate_truth(population: Population) -> tuple[float, float]:
    """The truth and its Monte Carlo SE."""
    with at(population.truth.place, population.scenario.where()):
        value, mcse = _limit(population, population.method) if population.method else _average(population)
    return rounded(value, mcse), mcse


def rounded(value: float, mcse: float) -> float:
    """What is simulated enters content keys, so it loses its last bits, which differ between machines."""
    return round(value, 2 - math.floor(math.log10(mcse))) if mcse else value


def first_sample(population: Population) -> float:
    """A small part of the simulation, by which a later run can tell whether it would come out the same."""
    scenario = population.scenario
    with at(population.truth.place, scenario.where()):
        if population.method:
            return _estimate(population, population.method, _sample(population, 0), 0)
        assert population.truth.average
        value = evaluate(population.truth.average.root, draw(scenario, next(blocks(scenario, 0, 1))).scope)
        return float(np.nansum(value.array))


def _refuse_drawn_anew(population: Population, batch: Batch) -> None:
    """What is drawn once a replicate makes that replicate's population, which has a truth of its own."""
    process, average = population.scenario.process, population.truth.average
    anew = [
        name
        for name, expression in process.data.items()
        if any(("per", Name("replicate")) in call.keywords for call in _calls(expression))
    ]
    made = batch.columns.keys() - {*process.data, *process.fixed}  # by a function, from any of its singles
    if not average or made & process.ancestors(names(average)):
        anew += sorted(batch.superpopulation)
    if anew:
        lacking = (
            f"{population.method.name} has no single limit"
            if population.method
            else "there is no single average"
        )
        raise InputError(
            f"{anew[0]} is drawn anew in each replicate. Give each replicate's own truth, as in mean(...), "
            f"since {lacking}"
        )


def _average(population: Population) -> tuple[float, float]:
    """θ = ΣS/ΣN, for each data set's sum S and count N of the values that are not missing.

    Its variance is Σ(S − θN)²·R/(R − 1)/(ΣN)² over R data sets, which allows for any dependence within one.
    """
    scenario, truth = population.scenario, population.truth
    assert truth.average is not None
    moments, origin, rows = np.zeros((3, 3)), None, 0  # of S − origin·N, N and 1
    for block in blocks(scenario, 0, limits.REPLICATES):
        batch = draw(scenario, block)
        _refuse_drawn_anew(population, batch)
        value = evaluate(truth.average.root, batch.scope)
        if value.is_text or value.rank:
            raise InputError("average needs a number or a column of numbers")
        array = np.broadcast_to(value.array, (batch.size, batch.rows if value.column else 1))
        kept = np.broadcast_to(True if value.missing is None else ~value.missing, array.shape)
        if value.column and batch.padding is not None:
            kept = kept & ~batch.padding
        if not np.isfinite(array[kept]).all():
            raise InputError(
                f"{truth.average.text} is not a finite number in some rows, so it has no average"
            )
        if origin is None and kept.any():
            origin = float(array[kept].mean())  # so that the sums of squares lose no digits
        sums = np.where(kept, array - (origin or 0), 0).sum(axis=1)
        terms = np.column_stack([sums, kept.sum(axis=1), np.ones(batch.size)])
        moments += np.einsum("bi,bj->ij", terms, terms)
        rows += batch.size * batch.rows
        if rows >= truth.rows and block.stop >= _SAMPLES:
            break
    if origin is None:
        raise InputError(f"{truth.average.text} is always missing")
    total, count, samples = moments[2]
    shift = total / count
    squares = max(moments[0, 0] - 2 * shift * moments[0, 1] + shift**2 * moments[1, 1], 0)
    return float(origin + shift), float(math.sqrt(squares * samples / (samples - 1)) / count)


def _limit(population: Population, method: Method) -> tuple[float, float]:
    """The mean of the method's estimates on several large samples, and its standard error."""
    estimates = []
    for sample in range(max(_SAMPLES, population.truth.rows // _FITTED_ROWS)):
        batch = _sample(population, sample)
        estimates.append(_estimate(population, method, batch, sample))
    if expression := method.procedure.estimates.get(population.estimand):
        grows = "n" in names(expression)
        if any(call.function == "sum" for call in _calls(expression)):
            twice = batch.take(np.tile(np.arange(batch.size), 2))
            grows |= not math.isclose(_estimate(population, method, twice, 0), estimates[-1], rel_tol=0.1)
        if grows:
            raise InputError(
                f'"{expression.text}" depends on the number of rows, so it has no limit. '
                "Estimate a mean instead, or give the truth as an average"
            )
    return float(np.mean(estimates)), float(np.std(estimates, ddof=1) / math.sqrt(len(estimates)))


def _sample(population: Population, number: int) -> Batch:
    """Enough data sets to make one large sample."""
    scenario, rows = population.scenario, min(population.truth.rows // _SAMPLES, _FITTED_ROWS)
    copies = math.ceil(rows / (scenario.rows or draw(scenario, Block(0, 1)).rows))
    batch = draw(scenario, Block(number * copies, (number + 1) * copies))
    _refuse_drawn_anew(population, batch)
    return batch


def _estimate(population: Population, method: Method, copies: Batch, sample: int) -> float:
    scenario = population.scenario
    batch = _end_to_end(copies, scenario, method)
    streams = partial(stream, 0, population.identity)
    request = Request(scenario.level, {}, streams, range(1), streams_of=lambda _: streams)
    outcome = apply_method(method, replace(batch, start=sample), request)
    row = outcome.estimands.index(population.estimand)
    if not np.isfinite(estimate := outcome.numbers["estimate"][row, 0]):
        reason = outcome.texts[outcome.message[row, 0]] or Status(outcome.status[row, 0]).name.lower()
        raise InputError(f"{method.name} gave no finite estimate on {batch.rows:,} rows: {reason}")
    if (used := outcome.numbers["n_used"][row, 0]) < _LEAST_SHARE * batch.rows:
        raise InputError(
            f"{method.name} used only {used:,.0f} of a sample's {batch.rows:,} rows, so its estimate is no "
            "limit. Take the limit of a method whose rows grow with the sample"
        )
    return float(estimate)


def _refuse_group_effects(method: Method, groups: set[str], batch: Batch) -> None:
    """Every copy has new groups, so one coefficient for each label would pool them."""
    for variable in method.procedure.covariates:
        for name in groups.intersection(names(variable.expression)):
            if variable.categorical or batch.columns[name].is_categorical:
                raise InputError(
                    f"{method.name} has a coefficient for each level of {name}, and per={name} makes each "
                    "level new. In a large sample they would be too many to fit. "
                    "Give the truth as an expression"
                )


def _whole_groupings(method: Method) -> list[str]:
    """The columns that make its independent groups alone. In a:b, new labels for either would do."""
    return [name for unit in method.procedure.units if len(found := names(unit)) == 1 for name in found]


def _end_to_end(batch: Batch, scenario: Scenario, method: Method) -> Batch:
    """A batch's data sets as one. Each copy of a group is a group of its own, unless its label is read."""
    drawn = (each.root for each in pers(scenario.process.data.values()))
    groups = {per.name for per in drawn if isinstance(per, Name)} & batch.columns.keys()
    _refuse_group_effects(method, groups, batch)
    if reason := cannot_tell_apart(method.procedure, [*groups, *_whole_groupings(method)]):
        raise InputError(f"{method.name} has no limit that can be computed, since {reason}")
    groups |= set(names(*method.procedure.groupings, *pers(method.expressions))) & batch.columns.keys()
    groups -= read_as_values(method.procedure)
    present = np.ones((batch.size, batch.rows), bool) if batch.padding is None else ~batch.padding

    def joined(array: Array) -> Array:
        cells: Array = np.broadcast_to(array, present.shape + array.shape[2:])[present]
        return cells[None]

    columns = {}
    for name, value in batch.columns.items():
        array, kind, copy = value.array, value.kind, np.arange(batch.size)[:, None]
        if name in groups:
            kind = None
            span = 0 if value.is_text else np.nanmax(array) - np.nanmin(array) + 1
            array = np.char.add(array, copy.astype(str)) if value.is_text else array + span * copy
        if value.column or len(array) > 1:
            value = Value(joined(array), True, None if value.missing is None else joined(value.missing), kind)
        columns[name] = value
    rows = int(present.sum())
    given = {name: value * batch.size if name == "n" else value for name, value in batch.given.items()}
    values = {name: value.take(slice(0, 1)) for name, value in batch.values.items()}
    return Batch(1, rows, columns, values, levels=batch.levels, whole=batch.whole, given=given)
