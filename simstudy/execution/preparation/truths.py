"""True values that have no formula, each computed from one large simulation of its own."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from simstudy import limits
from simstudy.draw.batch import Batch
from simstudy.draw.datasets import draw
from simstudy.draw.seeds import blocks, stream
from simstudy.errors import InputError, at
from simstudy.execution.preparation.large_sample import as_one_data_set
from simstudy.execution.preparation.population import (
    FEWEST_SAMPLES,
    FITTED_ROWS,
    Population,
    calls_in,
    draw_sample,
    rounded,
    rows_fitted,
)
from simstudy.expressions import Name, evaluate, names
from simstudy.methods.apply import apply_method
from simstudy.methods.protocol import Method
from simstudy.methods.request import Request
from simstudy.outcome import Status

_LEAST_SHARE = 0.01  # of a sample, that a fit must use: 1,000 rows, on which its bias is 1/7 of that SE


def simulate_truth(population: Population) -> tuple[float, float]:
    """The truth and its Monte Carlo SE."""
    with (
        at(population.truth.place, population.scenario.where()),
        np.errstate(over="ignore", invalid="ignore"),
    ):
        value, mcse = _limit(population, population.method) if population.method else _average(population)
        if not math.isfinite(mcse):
            raise InputError("these values are too large for their mean to have a Monte Carlo SE")
    return rounded(value, mcse), mcse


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
        if any(("per", Name("replicate")) in call.keywords for call in calls_in(expression))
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
        if rows >= truth.rows and block.stop >= FEWEST_SAMPLES:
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
    for sample in range(max(FEWEST_SAMPLES, population.truth.rows // FITTED_ROWS)):
        batch = _sample(population, sample)
        estimates.append(_estimate(population, method, batch, sample))
    if expression := method.procedure.estimates.get(population.estimand):
        grows = "n" in names(expression)
        if any(call.function == "sum" for call in calls_in(expression)):
            twice = batch.take(np.tile(np.arange(batch.size), 2))
            grows |= not math.isclose(_estimate(population, method, twice, 0), estimates[-1], rel_tol=0.1)
        if grows:
            raise InputError(
                f'"{expression.text}" depends on the number of rows, so it has no limit. '
                "Estimate a mean instead, or give the truth as an average"
            )
    return float(np.mean(estimates)), float(np.std(estimates, ddof=1) / math.sqrt(len(estimates)))


def _sample(population: Population, number: int) -> Batch:
    batch = draw_sample(population.scenario, rows_fitted(population.truth), number)
    _refuse_drawn_anew(population, batch)
    return batch


def _estimate(population: Population, method: Method, copies: Batch, sample: int) -> float:
    scenario = population.scenario
    batch = as_one_data_set(copies, scenario, method)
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
