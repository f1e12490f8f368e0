"""This sample: a replicate or the class's own numbers, with its picture and its likelihoods.

Whatever here touches data may run a user's code, so for such a study it is called in the sandbox.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.draw.datasets import draw
from simstudy.draw.seeds import Block, blocks
from simstudy.errors import InputError
from simstudy.execution.block import DrawnBlock
from simstudy.explore.likelihoods import Detail, likelihoods
from simstudy.explore.marks import data_marks, model_curves, true_curves
from simstudy.explore.numbers import Json, to_json
from simstudy.explore.picture import Picture, picture_of
from simstudy.explore.subject import subject_of
from simstudy.keys import key
from simstudy.methods.sample_likelihood import Models, SampleLikelihood
from simstudy.study.plan import Scenario

_POPULATION_ROWS = 200_000  # which put a true curve within about a pixel


@dataclass(frozen=True)
class _Population:
    """What all of a scenario's samples share: a great many `rows`, and what is read off them."""

    picture: Picture | None
    truth: Json | None
    rows: Batch


_latest: dict[str, _Population] = {}


def _population(scenario: Scenario) -> _Population:
    name = key(scenario.seed, scenario.keys, scenario.values, [*scenario.methods.values()])
    if name not in _latest:
        rows = draw(scenario, next(blocks(scenario, 0, 1)))
        if scenario.rows and not scenario.process.function:
            width = max((value.array[0, 0].size for value in rows.columns.values()), default=1)
            count = _POPULATION_ROWS // (scenario.rows * (1 + width // 10)) + 1
            with suppress(InputError):  # a rare bad draw, which the replicates that have it report
                rows = draw(scenario, Block(0, count))
        subject = subject_of(scenario, rows.take(slice(1)))
        picture = picture_of(subject, rows) if subject else None
        _latest.clear()
        _latest[name] = _Population(picture, true_curves(picture, scenario, rows) if picture else None, rows)
    return _latest[name]


@np.errstate(all="ignore")
def of_replicates(
    scenario: Scenario, indices: range, methods: Sequence[str], estimand: str, detail: Detail
) -> list[Json]:
    population, found = _population(scenario), []
    for block in blocks(scenario, indices.start, indices.stop):
        drawn = DrawnBlock(scenario, block)
        h0 = drawn.request(methods[0], ()).h0
        for index in (each - block.start for each in indices if block.start <= each < block.stop):
            truths, tested = (
                {name: float(values[index % len(values)]) for name, values in each.items()}
                for each in (drawn.truths, h0)
            )
            batch = drawn.batch.take(slice(index, index + 1))
            found.append(_sample(scenario, batch, population, truths, tested, methods, estimand, detail))
    return found


@np.errstate(all="ignore")
def of_own_data(
    scenario: Scenario,
    batch: Batch,
    h0: Mapping[str, float],
    methods: Sequence[str],
    estimand: str,
    detail: Detail,
) -> Json:
    """The class's numbers have no truth. They keep the study's bars if they fit among them."""
    usual = _population(scenario).picture
    subject = subject_of(replace(scenario, methods={name: scenario.methods[name] for name in methods}), batch)
    picture = picture_of(subject, batch, margin=0.3) if subject else None
    if subject and usual and usual.kind == "bars" and np.isin(subject.columns(batch).y, usual.points).all():
        picture = replace(usual, subject=subject)
    return _sample(scenario, batch, _Population(picture, None, batch), {}, h0, methods, estimand, detail)


def _sample(
    scenario: Scenario,
    batch: Batch,
    population: _Population,
    truths: Mapping[str, float],
    h0: Mapping[str, float],
    methods: Sequence[str],
    estimand: str,
    detail: Detail,
) -> Json:
    picture = population.picture

    def over_data(likelihood: SampleLikelihood, models: Models) -> object:
        if picture is None or likelihood.response != picture.subject.response:
            return None
        curves: Array | None = model_curves(picture, models, batch, population.rows)
        if curves is None:
            return None
        banded = picture.kind in ("scatter", "groups")
        return to_json(curves, float(np.ptp(picture.y_span) if banded else np.nanmedian(curves.max(axis=2))))

    truth, tested = truths.get(estimand, np.nan), h0.get(estimand, np.nan)
    marked = [truth, tested, np.nan if detail.at is None else detail.at]
    estimating = [scenario.methods[name] for name in methods if estimand in scenario.methods[name].estimands]
    return {
        "picture": picture and data_marks(picture, batch) | {"truth": population.truth},
        "truth": to_json(truth),
        "h0": to_json(tested),
        "likelihood": likelihoods(
            estimating, batch, estimand, scenario.level, marked, truths, detail, over_data
        ),
    }
