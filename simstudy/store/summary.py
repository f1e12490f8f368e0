"""The tables of a results folder, made from its replicates a few scenarios at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from simstudy.measures.jobs import Measures
from simstudy.measures.own import choice_rates
from simstudy.measures.picks import FIT_COLUMNS
from simstudy.measures.questions import Questions
from simstudy.measures.rows import CHUNK_ROWS, Replicates, chunk_size
from simstudy.measures.summary import Summary, summarise
from simstudy.memory import keep_freed_memory
from simstudy.store.folder import Folder
from simstudy.store.manifest import Manifest
from simstudy.store.tables import COLUMNS, COMMON, COMPARISONS, EXACT, SUMMARY, read_result, with_factors

_MOST_TOGETHER = 500  # scenarios; more would save no time


def questions_of(manifest: Manifest) -> Questions:
    return Questions.of(
        manifest.level, manifest.study.get("outcomes", ()), manifest.study.get("measures", {})
    )


def summarise_folder(folder: Folder) -> dict[str, pd.DataFrame]:
    """The tables SUMMARY, COMPARISONS and COMMON."""
    keep_freed_memory()
    parts = [_tables(summaries) for summaries in _summaries(folder)] or [_tables({})]
    tables = {
        name: with_factors(_stacked([each[name] for each in parts]), folder.manifest) for name in parts[0]
    }
    tables[SUMMARY]["exact"] = _exact_values(
        tables[SUMMARY], read_result(folder.path, EXACT, folder.manifest)
    )
    return tables


def _tables(summaries: Mapping[int, Summary]) -> dict[str, pd.DataFrame]:
    """Tables take a third of the memory of the summaries."""

    def table(name: str, part: Callable[[Summary], Mapping[Any, Measures]]) -> pd.DataFrame:
        rows = [
            (number, *labels, measure, *each)
            for number, summary in summaries.items()
            for labels, measures in part(summary).items()
            for measure, each in measures.items()
        ]
        frame = pd.DataFrame(rows, columns=[column for column in COLUMNS[name] if column != "exact"])
        return frame.reindex(columns=COLUMNS[name])

    return {
        SUMMARY: table(SUMMARY, lambda summary: summary.measures),
        COMPARISONS: table(COMPARISONS, lambda summary: summary.comparisons),
        COMMON: table(COMMON, lambda summary: summary.common),
    }


def _stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """An empty table would take away the types of the columns."""
    return pd.concat([each for each in tables if len(each)] or tables[:1]).sort_values(
        "scenario", kind="stable"
    )


def _summaries(folder: Folder) -> Iterator[dict[int, Summary]]:
    """Some scenarios' at a time, by number."""
    questions = questions_of(folder.manifest)
    chosen = choice_rates({name: each.choices for name, each in folder.manifest.descriptions.items()})
    questions = replace(questions, own={**questions.own, **chosen})
    for group in _groups(folder, questions.columns):
        yield dict(zip(group, summarise(list(group.values()), questions), strict=True))


def _groups(folder: Folder, columns: Sequence[str]) -> Iterator[dict[int, Replicates]]:
    """The scenarios by number. Small ones of one size go together, as many as fill a chunk."""
    group: dict[int, Replicates] = {}
    size = cells = 0
    for scenario in sorted(folder.manifest.scenarios, key=lambda each: each.replicates):
        wanted = dict.fromkeys([*columns, *(FIT_COLUMNS if len(scenario.likelihoods) > 1 else ())])
        replicates = folder.replicates(scenario, list(wanted))
        cells += len(replicates.cells)
        fits = size <= chunk_size(cells) and size * cells <= CHUNK_ROWS and len(group) < _MOST_TOGETHER
        if group and not (replicates.size == size and fits):
            yield group
            group, cells = {}, len(replicates.cells)
        group[scenario.number], size = replicates, replicates.size
    if group:
        yield group


def _exact_values(summary: pd.DataFrame, exact: pd.DataFrame) -> Any:
    """The Cramér-Rao bound is left out: it is no measure's value."""
    keys = ["scenario_id", "method", "estimand", "measure"]
    known = exact[exact["source"].isin(["enumeration", "theory"])]
    if known.empty or summary.empty:
        return np.nan
    return summary[keys].merge(known.drop_duplicates(keys), how="left", on=keys)["exact"].to_numpy()
