"""The study at one setting of its controls, with the replicates that have been drawn there."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.representer import RepresenterError
from ruamel.yaml.scalarstring import walk_tree

from simstudy.errors import InputError
from simstudy.exact.answers import answers_of, enumerated_at
from simstudy.exact.cramer_rao import cramer_rao
from simstudy.execution.in_memory import simulate
from simstudy.execution.preparation.prepare import prepare
from simstudy.explore.controls import SCENARIOS
from simstudy.measures.rows import MEASURED, Cell, Rows
from simstudy.numerics.compiled import after_rows, is_long_run
from simstudy.plan.source import Problems
from simstudy.study.build import make_plan
from simstudy.study.plan import Plan
from simstudy.study.theory import read_theory

_COLUMNS = (*MEASURED, "message")
FEWEST, MOST = 1000, 10_000  # the most replicates that the page draws lies between these


class Setting:
    """`levels` has a value for each control. Raises InputError where the study cannot be run so."""

    def __init__(self, whole: Plan, levels: Mapping[str, Any]) -> None:
        document = dict(whole.source.document)
        for name, level in levels.items():
            if name == SCENARIOS and whole.study.scenarios:
                document[name] = [level]
            elif name in whole.study.factors:
                document["factors"] = {
                    **document["factors"],
                    name: [level] if isinstance(level, list | str) else level,
                }
            else:
                document["constants"] = {**document["constants"], name: level}
        source = replace(whole.source, document=document)
        try:
            self.plan = prepare(make_plan(source, seed=whole.study.seed))
        except InputError as error:
            if str(error) == f"{source.place('exclude')}: this leaves out every scenario":
                raise InputError(f"The study excludes this setting: {whole.study.exclude}") from None
            raise
        (self.scenario,) = self.plan.scenarios
        self._held: dict[tuple[str, ...], tuple[dict[Cell, Rows], int]] = {}

    @cached_property
    def most(self) -> int:
        """Large samples get fewer replicates, so that the page never waits for the compiler."""
        for count in range(MOST, FEWEST, -1000):
            with after_rows(count * (self.scenario.rows or 1) - 1):
                if not is_long_run():
                    return count
        return FEWEST

    def replicates(
        self, methods: Sequence[str], count: int, seconds: float = math.inf
    ) -> tuple[dict[Cell, Rows], int]:
        """The first `count` replicates, or as many as there is time for, and how many that is."""
        cells, reached = self._held.get(tuple(methods), ({}, 0))
        if reached < count:
            more = simulate(
                self.scenario, range(reached, count), methods=methods, columns=_COLUMNS, seconds=seconds
            )
            cells = {cell: _joined(cells.get(cell), rows, reached) for cell, rows in more.cells.items()}
            cells, reached = self._held[tuple(methods)] = cells, more.replicates.stop
        return {cell: rows.take(slice(count)) for cell, rows in cells.items()}, min(reached, count)

    def replicate(self, methods: Sequence[str], index: int) -> dict[Cell, Rows]:
        cells, reached = self._held.get(tuple(methods), ({}, 0))
        if index < reached:
            return {cell: rows.take(slice(index, index + 1)) for cell, rows in cells.items()}
        return simulate(self.scenario, range(index, index + 1), methods=methods, columns=_COLUMNS).cells

    @cached_property
    def exact(self) -> dict[tuple[str, str, str], float]:
        """By method, estimand and measure."""
        theory = read_theory(self.plan.study, [self.scenario], self.plan.source, Problems())
        (enumerated,) = enumerated_at([(self.scenario, {})])
        found = {row[:3]: row[3] for row in answers_of(self.scenario, enumerated, theory)}
        roots = {"mse": "rmse", "variance": "empirical_se"}
        return {(m, e, roots[k]): v**0.5 for (m, e, k), v in found.items() if k in roots and v >= 0} | found

    @cached_property
    def bounds(self) -> dict[Cell, float]:
        """The least standard deviation that an unbiased estimate can have."""
        return {cell: variance**0.5 for cell, variance in cramer_rao(self.scenario).items()}

    def study_file(self) -> str:
        """The study with this one scenario."""
        given = self.plan.study.model_dump(exclude_unset=True, warnings=False)
        order = [*self.plan.source.document, *given]
        document = {key: given[key] for key in order if key in given}
        walk_tree(document)
        text, yaml = io.StringIO(), YAML()
        yaml.width = 1000
        try:
            yaml.dump(document, text)
        except RepresenterError:
            raise InputError("This study holds Python objects, so it cannot be saved as a file") from None
        return text.getvalue()


def _joined(earlier: Rows | None, later: Rows, before: int) -> Rows:
    """A function may return a name only in some late replicate, and the earlier ones then lack it."""
    if not before:
        return later
    blank = {"status": np.int8(0), "message": ""}
    return Rows(
        {
            name: np.concatenate(
                [earlier[name] if earlier else np.full(before, blank.get(name, np.nan)), values]
            )
            for name, values in later.columns.items()
        }
    )
