"""V = σ²R for an independent, exchangeable or autoregressive R.

In each, Z′R⁻¹Z = Σ M/λ and log|R| = Σ c log λ over a few terms with λ = 1 + aρ^l. So the rows are read once.
The parameters are log σ and Fisher's z = log((1 + (N − 1)ρ)/(1 − ρ)), for the most rows N that share one ρ.
"""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array, Index, cluster_sums, pick
from simstudy.design.panel import Panel, gathered
from simstudy.methods.gls.likelihood import Products, Profile
from simstudy.methods.linear_fit import LinearData
from simstudy.numerics.linear_algebra import cross_products, dot
from simstudy.numerics.newton import Evaluation, Maximum, Space, maximise

# Of z. At the lower, a variance is 6e-6 of another, and the likelihood's slope has few digits left.
_LOWEST, _HIGHEST = -12.0, 25.0
_STARTS = (-2.5, -1.0, 0.3, 1.5, 3.0)  # of z, to either side of independence, which is 0
_LONGEST_STEP = 2.0  # in z, since the likelihood levels off to both sides

Terms = tuple[Array, Array, Array, Array]  # M (B, J, K, K), c (B|1, J), a (J,) and l (J,)


def _by_class(values: Array, classes: Array, wanted: Array) -> Array:
    """(B, J, K, K): the cross-products of (B, K, n) values within each of the J classes that are wanted."""
    return np.stack([cross_products(values, values, 1.0 * (classes == each)) for each in wanted], axis=1)


def _exchangeable(columns: Array, panel: Panel) -> Terms:
    """A term for the departures from the groups' means, and one for the means of each size of group."""
    sizes, distinct = panel.sizes, np.unique(panel.sizes[panel.sizes > 0])
    means = cluster_sums(columns, panel.groups) / np.maximum(sizes, 1)[:, None]
    within = (columns - gathered(means, panel.groups)) * panel.used[:, None]
    between = _by_class(means, sizes, distinct) * distinct[:, None, None]
    counts = np.column_stack(
        [np.maximum(sizes - 1, 0).sum(axis=1), (sizes[..., None] == distinct).sum(axis=1)]
    )
    sums = np.concatenate([cross_products(within, within, None)[:, None], between], axis=1)
    return sums, counts, np.append(-1, distinct - 1), np.ones(len(distinct) + 1, int)


def _autoregressive(columns: Array, panel: Panel) -> Terms:
    """For a row z after a row w, (z − φw)²/(1 − φ²) = (z + w)²/2(1 + φ) + (z − w)²/2(1 − φ) − w²."""
    lags, before = panel.lags, gathered(columns, panel.previous)
    distinct = np.union1d(lags[lags > 0], [1])
    firsts = cross_products(columns, columns, 1.0 * (lags == 0))
    free = firsts - cross_products(before, before, 1.0 * (lags > 0))
    halves = [_by_class(each, lags, distinct) / 2 for each in (columns + before, columns - before)]
    counts = np.pad(np.tile((lags[..., None] == distinct).sum(axis=1), 2), ((0, 0), (1, 0)))
    signs = np.append(0, np.repeat([1, -1], len(distinct)))
    return np.concatenate([free[:, None], *halves], axis=1), counts, signs, np.append(1, np.tile(distinct, 2))


def _independent(columns: Array, panel: Panel) -> Terms:
    return cross_products(columns, columns, None)[:, None], np.zeros((1, 1)), np.zeros(1), np.ones(1, int)


_TERMS = {"independent": _independent, "exchangeable": _exchangeable, "ar1": _autoregressive}


def correlation_at(z: Array, largest: Array) -> tuple[Array, Array, Array]:
    """ρ, and its first two derivatives."""
    odds = np.exp(z)
    total = odds + largest - 1
    slope = largest * odds / total**2
    return (odds - 1) / total, slope, slope * (largest - 1 - odds) / total


@dataclass(frozen=True)
class OneCorrelation:
    """`rows` and `largest`, which is N, are (B|1,)."""

    terms: Terms
    rows: Array
    largest: Array
    is_free: bool

    @classmethod
    def of(cls, structure: str, data: LinearData, panel: Panel) -> "OneCorrelation":
        largest = panel.sizes.max(axis=1) if structure == "exchangeable" else np.ones(1)
        terms, rows = _TERMS[structure](data.columns, panel), panel.used.sum(axis=1)
        return cls(terms, rows, np.maximum(largest, 2), structure != "independent")

    @property
    def n_parameters(self) -> Array:
        return np.array([1 + self.is_free])

    def products(self, parameters: Array, index: Index = slice(None)) -> Products:
        sums, counts, rows, largest = (
            pick(each, index) for each in (*self.terms[:2], self.rows, self.largest)
        )
        rho, slope, bend = correlation_at(parameters[:, 1:], largest[:, None])
        factors, lags = self.terms[2:]
        factors = np.where(counts > 0, factors, 0)  # a size that only other data sets have may have λ ≤ 0
        size, rising = 1 + factors * rho**lags, factors * lags * rho ** (lags - 1)
        first = rising * slope / size
        second = (
            rising * bend + factors * lags * (lags - 1) * rho ** np.maximum(lags - 2, 0) * slope**2
        ) / size
        weights = np.stack([np.ones_like(first), -first, 2 * first**2 - second], axis=1)
        weights *= (np.exp(-2 * parameters[:, :1]) / size)[:, None]
        found = (weights @ sums.reshape(*sums.shape[:2], -1)).reshape(-1, 3, *sums.shape[2:])

        def curvature(matrix: Array) -> Array:
            level, tilt, curve = np.einsum("bdij,bij->db", found, matrix)
            entries = [4 * level, -2 * tilt, -2 * tilt, curve + dot(counts, second - first**2)]
            return np.stack(entries, axis=1).reshape(-1, 2, 2)

        return Products(
            found[:, 0],
            found[:, :2] * np.array([-2, 1])[:, None, None],
            2 * rows * parameters[:, 0] + dot(counts, np.log(size)),
            np.column_stack(np.broadcast_arrays(2.0 * rows, dot(counts, first))),
            curvature,
        )

    def maximum(self, data: LinearData, restricted: bool, searched: Array) -> Maximum:
        """From the best of a few correlations, at each of which σ has a closed form."""
        size, df = len(searched), self.rows - restricted * data.rank
        start, best = np.full((size, 2), np.nan), np.full(size, -np.inf)
        for z in _STARTS if self.is_free else (0.0,):
            point = Profile(self.products(np.tile([0, z], (size, 1))), data.aliased, restricted)
            log_variance = np.log(point.squares / df)
            better = searched & ((value := -point.log_determinants - df * log_variance) > best)
            best[better], start[better, 0], start[better, 1] = value[better], log_variance[better] / 2, z

        def objective(parameters: Array, index: Index) -> Evaluation:
            return Profile(
                self.products(parameters, index), pick(data.aliased, index), restricted
            ).evaluation()

        bounds = np.array([-np.inf, _LOWEST]), np.array([np.inf, _HIGHEST])
        space = Space(*bounds, step_weights=np.full((1, 2), 1 / _LONGEST_STEP))
        return maximise(objective, start, space if self.is_free else space.holding(slice(1, 2)))

    def at_limit(self, parameters: Array) -> Array:
        return np.asarray((parameters[:, 1] <= _LOWEST) | (parameters[:, 1] >= _HIGHEST))
