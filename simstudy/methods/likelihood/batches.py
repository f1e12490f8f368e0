"""Which of a batch's data sets are fitted, and in what company."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy.families.base import Observed
from simstudy.families.saddle_point import HUGE
from simstudy.methods.likelihood.fit import Fit
from simstudy.methods.likelihood.maximum_likelihood import fit_model
from simstudy.methods.likelihood.problem import Problem
from simstudy.methods.likelihood.tally import has_exchangeable_counts, tallied
from simstudy.methods.request import Request
from simstudy.outcome import Outcome

_TILE_VALUES = 3_000_000  # in the designs and information matrices of the replicates fitted together


@dataclass(frozen=True)
class Analyser:
    """`results` gives the rows of a fit. They may depend on more than the model, as where it `reads_rows`,
    or on the `spread` of counts besides their total. Its estimates name categories up to `top_category`."""

    estimands: Sequence[str]
    results: Callable[[Fit, Problem, Request], Outcome]
    reads_rows: bool
    reads_spread: bool
    top_category: int | None = None

    def __call__(self, problem: Problem, request: Request) -> Outcome:
        model = problem.model
        if self.top_category is not None:
            return self._by_categories(problem, request, self.top_category)
        if self.reads_rows or request.through_steps or problem.weighted or not has_exchangeable_counts(model):
            return self._in_tiles(problem, request)
        same_h0 = all(len(h0) == 1 for h0 in request.h0.values())
        if (
            model.family.sum_is_sufficient
            and not self.reads_spread
            and same_h0
            # The terms of a huge count are not linear in it.
            and all(each.max() <= HUGE for each in (model.observed.y, *model.observed.known.values()))
            and np.ptp(model.observed.count) == 0
        ):
            return self._by_total(problem, request)
        return self._in_tiles(replace(problem, model=tallied(model)), request)

    def _by_categories(self, problem: Problem, request: Request, named: int) -> Outcome:
        """A data set's last category is the last that it has or an estimate names, whatever others have."""
        model = problem.model
        y, weights = model.observed.y, model.observed.weights
        occurs = (y if weights is None else y * weights[..., None]).any(axis=1)
        last = np.broadcast_to(
            np.maximum((occurs * np.arange(y.shape[2])).max(axis=1), max(named, 1)), model.size
        )
        outcome = Outcome.empty(self.estimands, model.size)
        for top in np.unique(last).tolist():
            some = problem.take(chosen := np.flatnonzero(last == top))
            observed = replace(some.model.observed, y=some.model.observed.y[..., : top + 1])
            some = replace(
                some, model=replace(some.model, observed=observed, predictors=some.model.predictors[:top])
            )
            outcome.put(chosen, self._in_tiles(some, request.take(chosen)))
        return outcome

    def _by_total(self, problem: Problem, request: Request) -> Outcome:
        """Data sets with the same total have the same fit, and differ only in the likelihood's constant."""
        model = problem.model
        totals = np.broadcast_to(model.observed.total(model.observed.y)[:, 0], model.size)
        _, first, inverse = np.unique(totals, return_index=True, return_inverse=True)
        # The likelihood is linear in y, so one row with the mean stands for them all.
        count = np.full((len(first), 1), model.observed.count[0, 0])
        observed = Observed(totals[first, None] / count, model.observed.known, count)
        shared = {name: value for name, value in problem.batch.columns.items() if len(value.array) == 1}
        pooled = replace(model, observed=observed, size=len(first))
        batch = replace(problem.batch, columns=shared)
        distinct = self._in_tiles(Problem(pooled, batch.take(first), problem.layouts), request)
        distinct.numbers["loglik"] -= pooled.constant()
        outcome = distinct.take(inverse)
        outcome.numbers["loglik"] += np.broadcast_to(model.constant(), model.size)
        return outcome

    def _in_tiles(self, problem: Problem, request: Request) -> Outcome:
        """Fit a few replicates at a time where the model is wide, so that memory stays bounded."""
        model = problem.model
        tile = max(1, _TILE_VALUES // (model.width * (model.width + model.observed.rows)))
        if model.size > tile:
            outcome = Outcome.empty(self.estimands, model.size)
            for part in (slice(start, start + tile) for start in range(0, model.size, tile)):
                outcome.put(part, self._in_tiles(problem.take(part), request.take(part)))
            return outcome
        (_, fit), *others = fit_model(model)
        outcome = self.results(fit, problem, request)
        for index, fit in others:
            outcome.put(index, self.results(fit, problem.take(index), request.take(index)))
        return outcome
