"""From replicates to all their measures. Nothing here knows where the replicates are kept."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from simstudy.measures.jobs import Contrast, Jobs, Measures
from simstudy.measures.moments import se_ratio_without_failures
from simstudy.measures.questions import Questions
from simstudy.measures.registry import STATUS_RATES
from simstudy.measures.rows import ABSENT, Cell, Chunk, Replicates, Rows
from simstudy.measures.terms import succeeded


@dataclass
class Summary:
    """One scenario's. A whole method's measure has the estimand "". `common` is empty if nothing failed."""

    measures: dict[Cell, Measures] = field(default_factory=dict)
    comparisons: dict[Contrast, Measures] = field(default_factory=dict)
    common: dict[Cell, Measures] = field(default_factory=dict)


def measure_cells(replicates: Replicates, questions: Questions) -> dict[Cell, Measures]:
    """The measures of each method by itself."""
    jobs, found = Jobs([replicates], questions), Summary()
    jobs.add_measures([found.measures])
    jobs.run()
    return found.measures


def summarise(scenarios: Sequence[Replicates], questions: Questions) -> list[Summary]:
    """Everything, for scenarios whose chunks are equally long. Many small ones are quicker together."""
    jobs, summaries = Jobs(scenarios, questions), [Summary() for _ in scenarios]
    jobs.add_measures([each.measures for each in summaries])
    jobs.add_comparisons([each.comparisons for each in summaries])
    picked: list[dict[Cell, Measures]] = [{} for _ in scenarios]
    jobs.add_picks(picked)
    jobs.run()
    _add_common(scenarios, summaries, questions)
    for summary, picks in zip(summaries, picked, strict=True):
        for cell, found in picks.items():
            summary.measures[cell] |= found
    return summaries


def _add_common(scenarios: Sequence[Replicates], summaries: Sequence[Summary], questions: Questions) -> None:
    """A method can look good by failing on the hard data sets.

    Only its shares of statuses and the study's own measures read a method's failures. So the others are
    measured again only where it loses a replicate on which it succeeded.
    """
    troubled = []
    for scenario, summary in zip(scenarios, summaries, strict=True):
        rates = {cell: summary.measures[cell]["failure_rate"] for cell in scenario.cells}
        if any(rate.value > 0 for rate in rates.values()):
            uneven = {cell[1] for cell, rate in rates.items() if rate.value > 0 or rate.used < scenario.size}
            summary.common.update({cell: dict(summary.measures[cell]) for cell in scenario.cells})
            troubled.append((_on_common(scenario, uneven), summary))
    of_failures = {*(each.name for each in STATUS_RATES), *questions.own}
    _measure_common(troubled, replace(questions, only=of_failures))
    thinned = []
    for scenario, summary in troubled:
        losers = []
        for cell in scenario.cells:
            failures, common = summary.measures[cell]["failure_rate"], summary.common[cell]
            if (kept := common["failure_rate"].used) < round(failures.used * (1 - failures.value)):
                losers.append(cell)
            elif "se_ratio" in common:
                common["se_ratio"] = se_ratio_without_failures(common["se_ratio"], failures.used, kept)
        if losers:
            thinned.append((replace(scenario, cells=losers), summary))
    _measure_common(thinned, replace(questions, only=set(questions.names) - of_failures))


def _measure_common(troubled: Sequence[tuple[Replicates, Summary]], questions: Questions) -> None:
    if troubled:
        jobs = Jobs([scenario for scenario, _ in troubled], questions)
        jobs.add_measures([summary.common for _, summary in troubled], whole_methods=False)
        jobs.run()


def _on_common(scenario: Replicates, estimands: Collection[str]) -> Replicates:
    """Some estimands' cells, on the replicates where every method succeeded."""

    def chunks() -> Iterator[Chunk]:
        for chunk in scenario.chunks():
            common = {
                estimand: reduce(np.logical_and, (succeeded(chunk[c]) for c in chunk if c[1] == estimand))
                for estimand in estimands
            }
            yield {
                cell: Rows(
                    {**rows.columns, "status": np.where(common.get(cell[1], True), rows["status"], ABSENT)}
                )
                for cell, rows in chunk.items()
            }

    return replace(scenario, chunks=chunks, cells=[cell for cell in scenario.cells if cell[1] in estimands])
