"""The measures that endless replicates would give, from every possible result and its probability."""

from collections.abc import Mapping

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.averages import Values
from simstudy.measures.registry import MEASURES
from simstudy.measures.sample import Population, Term, once

_ROUNDING = 1e-9  # what is this small beside its own scale is the solver's or the sum's error


def exact_measures(
    results: Mapping[str, Array], chance: Array, cut: Array, truth: Array, level: float
) -> dict[str, Array]:
    """Each measure at G points, NaN where it has no value.

    `results` has the status and each of outcome.RESULTS. They, `chance` and `cut`, which marks the ends of
    tails that were left out, are (G, W). `truth` is (G, 1), and NaN for a nested test.
    """
    columns = {**results, "truth": np.broadcast_to(truth, chance.shape)}
    population = _Enumerated(columns, chance, cut, level)
    with np.errstate(all="ignore"):
        found = {name: measure.compute(population).value[:, 0] for name, measure in MEASURES.items()}
    population.rest()
    return found


def _sum(*factors: Array) -> Array:
    return np.asarray(np.einsum("gw,gw->g", *factors)[:, None])


def _without_error(value: Array) -> Values:
    return Values(value, 0 * value, np.where(np.isnan(value), 0, np.inf))


class _Enumerated(Population):
    def __init__(self, columns: Mapping[str, Array], chance: Array, cut: Array, level: float) -> None:
        super().__init__(dict, columns, 1, level)
        self.chance, self.cut = chance, cut

    def _among(self, mask: Array) -> Array:
        weights: Array = self.chance * mask
        mass = weights.sum(axis=1, keepdims=True)
        weights /= np.where(mass > _ROUNDING, mass, np.nan)  # less could lie mostly in the cut tails
        return weights

    def share(self, event: Term, among: Term) -> Values:
        return _without_error(_sum(self._among(among(self.first)), event(self.first)).clip(max=1))

    @once
    def mean(self, term: Term) -> Values:
        """NaN if the values grow so fast that a cut tail matters."""
        values = term(self.first)
        weights = self._among(~np.isnan(values))
        terms = weights * np.where(weights > 0, values, 0)
        mean, size = terms.sum(axis=1, keepdims=True), np.abs(terms).sum(axis=1, keepdims=True)
        mean = np.where(np.abs(mean) <= _ROUNDING * size, 0, mean)
        return _without_error(np.where(_sum(np.abs(terms), self.cut) <= _ROUNDING * size, mean, np.nan))

    def median(self, term: Term) -> Values:
        """NaN where exactly half the probability is on each side of a gap, as a sample's never settles."""
        values = term(self.first)
        weights, order = self._among(~np.isnan(values)), np.argsort(values, axis=1, kind="stable")
        below = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
        low, high = (
            np.take_along_axis(
                values, np.take_along_axis(order, (below > half).argmax(1, keepdims=True), 1), 1
            )
            for half in (0.5 - _ROUNDING, 0.5 + _ROUNDING)
        )
        noise = _ROUNDING * _sum(weights, np.where(np.isfinite(values), np.abs(values), 0))
        return _without_error(np.where((low == high) & ~np.isnan(below[:, -1:]), low, np.nan)).beyond(noise)
