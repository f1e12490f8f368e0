"""Chained equations (van Buuren and Groothuis-Oudshoorn 2011): each column in turn, given all the others."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simstudy import limits
from simstudy.arrays import Array, any_in_row, numbered, surely_finite
from simstudy.design.formula import Formula
from simstudy.design.matrix import lay_out, variables_of
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import Value
from simstudy.keys import Identity
from simstudy.methods.compose.impute.categories import category_codes
from simstudy.methods.compose.impute.draws import MissingCells, RandomNumbers, matched_values, normal_values
from simstudy.outcome import Outcome, Status


@dataclass(frozen=True)
class ColumnModel:
    """`family` is normal, bernoulli or categorical. `donors` are for predictive mean matching."""

    family: str
    formula: Formula
    donors: int | None

    @property
    def identity(self) -> Identity:
        return Identity("ColumnModel", family=self.family, formula=self.formula, donors=self.donors)


def impute(
    batch: Batch, models: Mapping[str, ColumnModel], cycles: int, random: RandomNumbers
) -> tuple[Batch, Outcome]:
    """`times` completed copies of each data set in turn, and an outcome that says where that failed."""
    failures = Outcome.empty([""], batch.size)
    copies = batch.take(np.repeat(np.arange(batch.size), random.times))
    copies = replace(
        copies, start=0, redrawn=copies.redrawn | models.keys(), pilot=batch.pilot or (lambda: batch)
    )
    columns = {name: _Column(name, model, copies, random, failures) for name, model in models.items()}
    copies = replace(
        copies, columns={**copies.columns, **{name: each.value for name, each in columns.items()}}
    )
    # A column's predictors are then complete from the start, so one pass draws from its posterior.
    for _ in range(cycles if len(models) > 1 else 1):
        for column in columns.values():
            column.redraw(copies)
    return copies, failures


class _Column:
    """One column in all the copies. Its `value` starts as random observed values, and changes in place."""

    def __init__(
        self, name: str, model: ColumnModel, copies: Batch, random: RandomNumbers, outcome: Outcome
    ) -> None:
        self.name, self.model, self.random = name, model, random
        given, shape = copies.columns[name], (copies.size, copies.rows)
        present = np.ones(shape, bool) if copies.padding is None else ~copies.padding
        observed = present if given.missing is None else present & ~given.missing
        missing = present & ~observed
        sets, rows = np.divmod(np.flatnonzero(missing), copies.rows)
        gaps = self.gaps = MissingCells(observed * 1.0, sets, rows, missing[:: random.times].sum(axis=1))
        self.failed, self.outcome = np.zeros(copies.size, bool), outcome
        self._fail(np.flatnonzero(any_in_row(missing) & (gaps.present == 0)), "no row has it")
        array, once = np.broadcast_to(given.array, shape).copy(), slice(None, None, random.times)
        self._check(given, array[once][observed[once]])
        self.value = Value(array, True, copies.padding, given.kind)
        self._members = np.argsort(~observed[once], axis=1, kind="stable").repeat(random.times, axis=0)
        picks = random.for_gaps(gaps.counts, np.random.Generator.random) * gaps.present[sets]
        firsts = sets * copies.rows
        self._fill(array.take(firsts + self._members.take(firsts + picks.astype(np.intp))))

    @cached_property
    def _observed_values(self) -> Array:
        return np.where(self.gaps.observed > 0, self.value.array, 0)

    def _check(self, given: Value, values: Array) -> None:
        place, family = self.model.formula.place, self.model.family
        if given.rank or not given.column:
            raise InputError(f"{place}: only a column with one value in each row can be imputed")
        if given.is_text and family != "categorical":
            raise InputError(f"{place}: {self.name} is text, so its family is categorical")
        if family == "bernoulli" and (wrong := (values != 0) & (values != 1)).any():
            raise InputError(
                f"{place}: for the bernoulli family {self.name} must be 0 or 1, but is {values[wrong][0]:g}"
            )

    def _fail(self, copies: Array, reason: str) -> None:
        """A data set fails in all its copies, for the first reason that is found."""
        sets = np.unique(copies[~self.failed[copies]] // self.random.times)
        self.failed.reshape(-1, self.random.times)[sets] = True
        self.outcome.fail(sets, Status.ERROR, f"{self.name} cannot be imputed: {reason}")

    def _fill(self, values: Array) -> None:
        self.value.array.reshape(-1)[self.gaps.cells] = values

    def redraw(self, copies: Batch) -> None:
        x, gaps, model = self._design(copies), self.gaps, self.model
        if model.family != "normal":
            return self._redraw_categories(x)
        y = self._observed_values
        values = (
            matched_values(x, y, gaps, self.random, model.donors)
            if model.donors
            else normal_values(x, y, gaps, self.random)
        )
        if not surely_finite(values):
            self._fail(gaps.copies[lost := ~np.isfinite(values)], "too few rows have it")
            values[lost] = 0
        return self._fill(values)

    def _design(self, copies: Batch) -> Array:
        formula, padding = self.model.formula, copies.padding
        values = variables_of(formula, copies.scope)
        for variable, value in values.items():
            if value.missing is not None:
                lacking = np.resize(
                    any_in_row(value.missing if padding is None else value.missing & ~padding), copies.size
                )
                self._fail(
                    np.flatnonzero(lacking),
                    f"its predictor {variable.label} has missing values. Impute that too",
                )
        x = lay_out(formula, values, copies).matrix(values, copies.rows)
        finite, x = surely_finite(x), np.broadcast_to(x, (copies.size, *x.shape[1:]))
        if not finite:
            sound = np.isfinite(x)
            self._fail(
                np.flatnonzero(~(sound if padding is None else sound | padding[:, None]).all(axis=(1, 2))),
                "a predictor is not a finite number",
            )
            x = np.where(sound, x, 0)
        return x

    def _redraw_categories(self, x: Array) -> None:
        """A data set's categories are those that it has, so data sets with equally many go together."""
        array, gaps, times = self.value.array, self.gaps, self.random.times
        filled = np.where(gaps.observed > 0, array, np.take_along_axis(array, self._members[:, :1], axis=1))
        binary = self.model.family == "bernoulli"
        codes = np.nan_to_num(filled).astype(np.intp) if binary else numbered(filled, array.shape[1])
        counts = np.full(len(codes), 2) if binary else np.where(self.failed, 1, codes.max(axis=1) + 1)
        if counts.max() > limits.CATEGORIES:
            raise InputError(
                f"{self.model.formula.place}: {self.name} may have at most {limits.CATEGORIES} categories"
            )
        for count in np.unique(counts[counts > 1]).tolist():
            chosen = np.flatnonzero((counts == count) & np.repeat(gaps.counts > 0, times) & ~self.failed)
            if not len(chosen):
                continue
            sets, among = chosen[::times] // times, np.isin(gaps.copies, chosen)
            some = MissingCells(
                gaps.observed[chosen],
                np.searchsorted(chosen, gaps.copies[among]),
                gaps.rows[among],
                gaps.counts[sets],
            )
            drawn = category_codes(
                x[chosen],
                codes[chosen],
                some,
                RandomNumbers([self.random.streams[b] for b in sets], times),
                count,
            )
            copies, lost = gaps.copies[among], np.isnan(drawn)
            self._fail(copies[lost], "its model did not converge")
            drawn = np.where(lost, 0, drawn).astype(np.intp)
            example = np.zeros((len(codes), count), np.intp)  # a row of each category
            np.put_along_axis(example, np.minimum(codes, count - 1), np.arange(codes.shape[1]), axis=1)
            array[copies, some.rows] = drawn if binary else filled[copies, example[copies, drawn]]
