"""A method that is applied to several completed copies of each data set, and pooled."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from simstudy.design.formula import Formula
from simstudy.draw.batch import Batch
from simstudy.expressions import Expression
from simstudy.keys import Identity
from simstudy.methods.capabilities import Screening
from simstudy.methods.compose.impute.chained import ColumnModel, impute
from simstudy.methods.compose.impute.draws import RandomNumbers
from simstudy.methods.compose.impute.pooling import pooled
from simstudy.methods.compose.wrapper import Wrapper
from simstudy.methods.request import Request, take_data_sets
from simstudy.outcome import Outcome
from simstudy.plan.description import Aims, Description, listed

_TILE_VALUES = 100_000  # copies times rows: few enough for a column to stay in the processor's cache
_MODELS = {
    "normal": "Bayesian linear regression",
    "bernoulli": "logistic regression",
    "categorical": "multinomial logistic regression",
}


@dataclass(frozen=True)
class Imputation(Wrapper):
    """The estimands that are `unpooled` need no standard error, and are only averaged."""

    columns: Mapping[str, ColumnModel]
    times: int
    cycles: int
    unpooled: frozenset[str] = frozenset()

    @property
    def identity(self) -> Identity:
        return self.inner.identity.plus(
            impute=list(self.columns.items()), times=self.times, cycles=self.cycles
        )

    @property
    def expressions(self) -> list[Expression]:
        return [
            *(each for model in self.columns.values() for each in model.formula.expressions),
            *self.inner.expressions,
        ]

    @property
    def formulas(self) -> list[Formula]:
        return [*self.inner.formulas, *(model.formula for model in self.columns.values())]

    @property
    def is_random(self) -> bool:
        return True

    def grain(self, rows: int) -> int:
        return 1 if self.inner.grain(rows) else max(1, _TILE_VALUES // (self.times * rows))

    def point_estimator(self, estimands: tuple[str, ...]) -> Self:
        return replace(self, inner=self.inner.point_estimator(estimands), unpooled=frozenset(self.estimands))

    def apply(self, batch: Batch, request: Request) -> Outcome:
        batch, outcome = self.narrowed(batch), None
        # With nothing wanted, one data set still shows any mistake in the method.
        for chosen in [*request.tiles(batch.size, self.grain(batch.rows))] or [np.zeros(1, np.intp)]:
            with np.errstate(all="ignore"):
                part = self._pooled(*take_data_sets(batch, request, chosen))
            outcome = outcome or Outcome.empty(part.estimands, batch.size)
            outcome.put(chosen, part)
        assert outcome
        return outcome

    def _pooled(self, batch: Batch, request: Request) -> Outcome:
        random = RandomNumbers([request.streams(position) for position in range(batch.size)], self.times)
        copies, failures = impute(batch, self.columns, self.cycles, random)
        each = self.inner.apply(copies, replace(request.for_copies(self.times), wanted=range(copies.size)))
        h0 = dict.fromkeys(self.tests_zero, np.zeros(1)) | dict(request.h0)
        scales = [self.scale_of(name) for name in each.estimands]
        outcome = pooled(each, self.times, request.level, h0, set(each.estimands) - self.unpooled, scales)
        outcome.fail_as(failures, "")
        return outcome

    def seen_by_inner(self, batch: Batch) -> Batch:
        with np.errstate(all="ignore"):
            return impute(batch, self.columns, 1, RandomNumbers([np.random.default_rng(0)], 1))[0]

    def screen(self, batch: Batch) -> Screening:
        """Rows that the analysis leaves out still inform the imputations, so none is taken away."""
        inner, gaps = super().screen(batch), {name: batch.columns[name].missing for name in self.columns}
        counts = [f"{0 if missing is None else missing.sum():,} of {name}" for name, missing in gaps.items()]
        return replace(
            inner, drops_levels=False, notes=(f"Imputed {self.times} times: {listed(counts)}.", *inner.notes)
        )

    def describe(self, aims: Aims) -> Description:
        inner = self.inner.describe(aims)
        models = [
            f"{name} by {_in_words(each)} ({each.formula.text.strip()})"
            for name, each in self.columns.items()
        ]
        chained = f", by {self.cycles} cycles of chained equations" if len(models) > 1 else ""
        before = [f"Missing values were imputed {self.times} times{chained}: {listed(models)}."]
        if any(each.family != "normal" for each in self.columns.values()):
            before.append("Pseudo-observations (White, Daniel and Royston 2010) guarded against separation.")
        after = (
            "The results were pooled by Rubin's rules, with Barnard and Rubin's degrees of freedom where the "
            "analysis has a finite number."
        )
        details = {
            **inner.details,
            **{key: f"t {key}s" for key in ("interval", "test") if key in inner.details},
        }
        heading = f"{inner.heading}, {self.times} imputations"
        return replace(
            inner,
            heading=heading,
            details=details,
            before=(*before, *inner.before),
            after=(*inner.after, after),
            caveats={},
        )


def _in_words(model: ColumnModel) -> str:
    return f"predictive mean matching with {model.donors} donors" if model.donors else _MODELS[model.family]
