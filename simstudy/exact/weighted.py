"""The measures that endless replicates would give, from every possible result and its probability.

The rules for failed, infinite and missing results are those of `summarise.measures`.
"""

from collections.abc import Mapping

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.performance import misses, rejects
from simstudy.outcome import Status

_ROUNDING = 1e-9  # what is this small beside its own scale is the solver's or the sum's error


def exact_measures(
    results: Mapping[str, Array], chance: Array, cut: Array, truth: Array, level: float
) -> dict[str, Array]:
    """Each measure at G points, NaN where it has no value.

    `results` has the status and each of outcome.RESULTS. They, `chance` and `cut`, which marks the ends of
    tails that were left out, are (G, W). `truth` is (G, 1), and NaN for a nested test.
    """
    status, estimate, se, lower, upper, p_value = (
        results[name] for name in ("status", "estimate", "se", "lower", "upper", "p_value")
    )
    succeeded = status < Status.NOT_CONVERGED

    def among(mask: Array) -> Array:
        weights: Array = chance * (mask & succeeded)
        mass = weights.sum(axis=1, keepdims=True)
        weights /= np.where(mass > _ROUNDING, mass, np.nan)  # less could lie mostly in the cut tails
        return weights

    def share(weights: Array, event: Array) -> Array:
        total: Array = np.einsum("gw,gw->g", weights, event)
        return total.clip(max=1)

    def moment(weights: Array, values: Array) -> Array:
        """The mean of values that are not negative, unless they grow so fast that a cut tail matters."""
        terms = weights * np.where(weights == 0, 0, values)
        total = terms.sum(axis=1)
        return np.where(np.einsum("gw,gw->g", terms, cut) <= _ROUNDING * total, total, np.nan)

    with np.errstate(all="ignore"):
        finite, errors = np.isfinite(estimate), estimate - truth
        weights = among(finite)
        mse = moment(weights, errors**2)
        noise = _ROUNDING * np.sqrt(mse)
        bias = np.einsum("gw,gw->g", weights, np.where(finite, errors, 0))
        bias = np.where(np.abs(bias) <= noise, 0, bias + 0 * noise)
        variance = moment(weights, (errors - bias[:, None]) ** 2)
        model_se = np.sqrt(moment(among(finite & np.isfinite(se)), se**2))
        stated, centre = among(~np.isnan(lower) & ~np.isnan(upper)), truth + bias[:, None]
        median = _median(errors, among(~np.isnan(errors)))
        low, high = misses(lower, upper, truth)
        return {
            "mean": truth[:, 0] + bias,
            "bias": bias,
            "relative_bias": np.where(truth[:, 0] != 0, bias / truth[:, 0], np.nan),
            "median_bias": np.where(np.abs(median) <= noise, 0, median),
            "variance": variance,
            "empirical_se": np.sqrt(variance),
            "mse": mse,
            "rmse": np.sqrt(mse),
            "model_se": model_se,
            "se_ratio": np.where(variance > 0, model_se / np.sqrt(variance), np.nan),
            "coverage": share(stated, ~(low | high)),
            "bias_eliminated_coverage": share(stated, (lower <= centre) & (centre <= upper)) + 0 * bias,
            "miss_low": share(stated, low),
            "miss_high": share(stated, high),
            "width": moment(among(np.isfinite(upper - lower)), upper - lower),
            "rejection": share(among(~np.isnan(p_value)), rejects(p_value, level)),
            "boundary_rate": share(chance, status == Status.BOUNDARY),
            "infinite_rate": share(chance, status == Status.INFINITE),
            "failure_rate": share(chance, ~succeeded),
        }


def _median(values: Array, weights: Array) -> Array:
    """NaN where exactly half the probability lies on each side of a gap, so that a sample's never settles."""
    order = np.argsort(values, axis=1, kind="stable")
    below = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    points = np.arange(len(values))
    low, high = (
        values[points, order[points, (below > 0.5 + side * _ROUNDING).argmax(axis=1)]] for side in (-1, 1)
    )
    return np.where((low == high) & ~np.isnan(below[:, -1]), low, np.nan)
