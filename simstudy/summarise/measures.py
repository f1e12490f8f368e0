"""The performance measures of one method for one estimand, each with its Monte Carlo SE.

A measure that is a smooth function of means has the SE of the mean of its influence values. That needs
no assumption of normality, so it stays right for skewed estimates.
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.outcome import Status
from simstudy.store.rows import Rows

MEASURES = [
    "mean",
    "bias",
    "relative_bias",
    "median_bias",
    "variance",
    "empirical_se",
    "mse",
    "rmse",
    "model_se",
    "se_ratio",
    "coverage",
    "bias_eliminated_coverage",
    "miss_low",
    "miss_high",
    "width",
    "rejection",
    "boundary_rate",
    "infinite_rate",
    "failure_rate",
]
RATES = frozenset(MEASURES[10:]) - {"width"}

FINITE_ONLY = "finite estimates only"
DOMINATED = "a few replicates dominate"


class Measured(NamedTuple):
    """`used` counts the replicates behind the value. `note` is FINITE_ONLY, DOMINATED, both, or empty."""

    value: float
    mcse: float
    used: int
    note: str = ""


_NOTHING = Measured(math.nan, math.nan, 0)


def _kept(mask: Array, *arrays: Array) -> tuple[Array, ...]:
    return arrays if mask.all() else tuple(array[mask] for array in arrays)


def _sum_of_products(left: Array, right: Array) -> float:
    # Not BLAS, whose last bits depend on its number of threads.
    return float(np.einsum("i,i->", left, right))


def _se_of_mean(centred: Array) -> float:
    count = len(centred)
    return math.sqrt(_sum_of_products(centred, centred) / (count * (count - 1))) if count > 1 else math.nan


def _is_dominated(squares: Array) -> bool:
    """Whether the largest few terms make up so much of a second moment that it may not exist.

    For a moment that exists, their share falls to 0 as replicates are added; otherwise it does not.
    """
    count, total = len(squares), squares.sum()
    if count < 100 or not squares.max() > 0.02 * total:
        return False
    few = np.partition(squares, count - 5)[-5:]
    # A rare value that recurs, as with a count that is nearly always 0, is no heavy tail.
    return bool(few.sum() > (0.15 + 45 / count) * total and len(np.unique(few)) >= 4)


def mean_of(values: Array) -> Measured:
    if not len(values):
        return _NOTHING
    mean = float(values.mean())
    return Measured(mean, _se_of_mean(values - mean), len(values))


def rate(count: int, used: int) -> Measured:
    if not used:
        return _NOTHING
    share = count / used
    return Measured(float(share), math.sqrt(share * (1 - share) / used), int(used))


def _root(square: Measured) -> Measured:
    value = math.sqrt(square.value)
    return square._replace(value=value, mcse=square.mcse / (2 * value) if value else square.mcse)


def _noted(measured: Measured, partial: bool, dominated: bool) -> Measured:
    notes = [FINITE_ONLY] * partial + [DOMINATED] * dominated
    return measured._replace(note="; ".join(notes)) if measured.used else measured


def _median(errors: Array) -> Measured:
    """The SE is a quarter of the width of the distribution-free 95% interval between two order statistics."""
    count = len(errors)
    if not count:
        return _NOTHING
    reach = min(max(round(math.sqrt(count)), 1), (count - 1) // 2)
    low, high = (count - 1) // 2, count // 2
    ordered = np.sort(errors)
    value = ordered[low] if ordered[low] == ordered[high] else (ordered[low] + ordered[high]) / 2
    gap = high - low + 2 * reach
    spread = ordered[high + reach] - ordered[low - reach]
    return Measured(float(value), float(spread * math.sqrt(count) / (2 * gap)) if reach else math.nan, count)


def _moments(estimate: Array, truth: Array, se: Array, succeeded: Array) -> dict[str, Measured]:
    finite = np.isfinite(estimate) & succeeded
    partial = bool(
        np.count_nonzero(finite)
        < np.count_nonzero(succeeded & ~np.isnan(estimate) | succeeded & np.isinf(se))
    )
    estimate, truth, se = _kept(finite, estimate, truth, se)
    found = {"mean": mean_of(estimate)}
    known = np.isfinite(truth)
    # Without any truth there is no bias, but the estimates still have a spread.
    errors, truth, own_se = (
        _kept(known, estimate - truth, truth, se) if known.any() else (estimate, truth, se)
    )
    count, dominated = len(errors), False
    if count:
        bias = float(errors.mean())
        centred = errors - bias
        squares = centred * centred
        dominated = _is_dominated(squares)
        if known.any():
            found["bias"] = Measured(bias, _se_of_mean(centred), count)
            found["mse"] = mean_of(errors * errors)
            found["rmse"] = _root(found["mse"])
            if (level := float(truth.mean())) != 0:
                influence = centred if np.ptp(truth) == 0 else errors - bias / level * truth
                found["relative_bias"] = Measured(bias / level, _se_of_mean(influence) / abs(level), count)
    if count > 1:
        second = mean_of(squares)
        variance = second.value * count / (count - 1)
        # Var(S²) = (μ₄ − σ⁴)/R + 2σ⁴/R(R − 1).
        mcse = math.sqrt(second.mcse**2 + 2 * variance * variance / (count * (count - 1)))
        found["variance"] = Measured(variance, mcse, count)
        found["empirical_se"] = _root(found["variance"])
    found = {name: _noted(measured, partial, dominated) for name, measured in found.items()}
    (model_squares,) = _kept(np.isfinite(se), se * se)
    if len(model_squares):
        wild = _is_dominated(model_squares)
        found["model_se"] = _noted(_root(mean_of(model_squares)), partial, wild)
        if count > 1 and variance > 0:
            ratio = found["model_se"].value / found["empirical_se"].value
            found["se_ratio"] = _noted(_se_ratio(ratio, own_se, squares), partial, wild or dominated)
    return found


def _se_ratio(ratio: float, se: Array, squares: Array) -> Measured:
    """The model and the empirical SE come from the same replicates, so their errors are correlated."""
    has_se = np.isfinite(se)
    used, model = int(np.count_nonzero(has_se)), np.where(has_se, se * se, 0)
    if not model.any():
        return Measured(ratio, 0.0 if used else math.nan, used)
    influence = (model / model.sum() - has_se / used) * len(se) - (squares / squares.mean() - 1)
    return Measured(ratio, ratio / 2 * _se_of_mean(influence), used)


def _coverage(rows: Rows, succeeded: Array, bias: Measured) -> dict[str, Measured]:
    stated = succeeded & ~np.isnan(rows["lower"]) & ~np.isnan(rows["upper"])
    lower, upper, truth, estimate = _kept(
        stated, rows["lower"], rows["upper"], rows["truth"], rows["estimate"]
    )
    widths = upper - lower
    finite = np.isfinite(widths)
    (widths,) = _kept(finite, widths)
    found = {"width": _noted(mean_of(widths), not finite.all(), _is_dominated(widths))}
    lower, upper, truth, estimate = _kept(~np.isnan(truth), lower, upper, truth, estimate)
    if count := len(truth):
        low, high = np.count_nonzero(upper < truth), np.count_nonzero(lower > truth)
        found |= {
            "coverage": rate(count - low - high, count),
            "miss_low": rate(low, count),
            "miss_high": rate(high, count),
        }
        if bias.used:
            found["bias_eliminated_coverage"] = _recentred_coverage(
                lower - truth, upper - truth, estimate - truth, bias
            )
    return found


def _recentred_coverage(lower: Array, upper: Array, errors: Array, bias: Measured) -> Measured:
    """Coverage of truth + bias. The bias is itself estimated, which moves the coverage as its slope says."""

    def covers(centre: float) -> Array:
        return (lower <= centre) & (centre <= upper)

    covered = covers(bias.value)
    plain = rate(np.count_nonzero(covered), len(covered))._replace(note=bias.note)
    if not bias.mcse > 0:
        return plain
    reach = bias.mcse * bias.used**0.2
    slope = (np.count_nonzero(covers(bias.value + reach)) - np.count_nonzero(covers(bias.value - reach))) / (
        2 * reach * len(covered)
    )
    influence = (covered - plain.value) + slope * np.nan_to_num(
        errors - bias.value, copy=False, posinf=0, neginf=0
    )
    return plain._replace(mcse=_se_of_mean(influence))


def measure(rows: Rows, level: float) -> dict[str, Measured]:
    """Every measure, in the order of MEASURES. One that these rows cannot give is NaN, with `used` 0."""
    status, count = rows["status"], len(rows)
    succeeded = status < Status.NOT_CONVERGED
    with np.errstate(all="ignore"):
        found = _moments(rows["estimate"], rows["truth"], rows["se"], succeeded)
        errors = rows["estimate"] - rows["truth"]
        found["median_bias"] = _median(*_kept(succeeded & ~np.isnan(errors), errors))
        found |= _coverage(rows, succeeded, found.get("bias", _NOTHING))
    (p_values,) = _kept(succeeded & ~np.isnan(rows["p_value"]), rows["p_value"])
    found["rejection"] = rate(np.count_nonzero(p_values <= round(1 - level, 12)), len(p_values))
    found["boundary_rate"] = rate(np.count_nonzero(status == Status.BOUNDARY), count)
    found["infinite_rate"] = rate(np.count_nonzero(status == Status.INFINITE), count)
    found["failure_rate"] = rate(count - np.count_nonzero(succeeded), count)
    return {name: found.get(name, _NOTHING) for name in MEASURES}
