"""The performance measures of one method for one estimand, each with its Monte Carlo SE."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.measures.averages import (
    NOTHING,
    Measured,
    average,
    chunks,
    count_where,
    is_dominated,
    kept,
    mean_of,
    rate,
    rescaled,
    rounding,
)
from simstudy.measures.names import MEASURES
from simstudy.measures.picks import PICKS
from simstudy.measures.rows import Rows
from simstudy.outcome import Status

RATES = frozenset([*MEASURES[MEASURES.index("coverage") :], *PICKS]) - {"width"}
_QUANTILES = special.ndtri((np.arange(20) + 0.5) / 20)


def succeeded(rows: Rows) -> Array:
    mask: Array = rows["status"] < int(Status.NOT_CONVERGED)
    return mask


def diverged(rows: Rows) -> Array:
    mask: Array = (rows["status"] == int(Status.INFINITE)) | (np.isinf(rows["estimate"]) & succeeded(rows))
    return mask


def has_truth(rows: Rows) -> bool:
    return bool(np.isfinite(rows["truth"]).any())


def has_interval(rows: Rows) -> Array:
    mask: Array = succeeded(rows) & ~(np.isnan(rows["lower"]) | np.isnan(rows["upper"]))
    return mask


def has_p_value(rows: Rows) -> Array:
    mask: Array = succeeded(rows) & ~np.isnan(rows["p_value"])
    return mask


def misses(lower: Array, upper: Array, truth: Array) -> tuple[Array, Array]:
    """Where an interval lies below the truth, and above it.

    On discrete data a bootstrap's limit often equals the truth, and rounding must not make that a miss.
    """
    with np.errstate(invalid="ignore"):
        widths = upper - lower
        if not (finite := np.isfinite(widths)).all():
            widths = np.where(finite, widths, np.median(widths[finite]) if finite.any() else 0)
        slack = rounding(np.where(np.isfinite(truth), truth, 0), widths)
        return upper + slack < truth, lower - slack > truth


def rejects(p_values: Array, level: float) -> Array:
    return p_values <= round(1 - level, 12)


def measure(rows: Rows, level: float) -> dict[str, Measured]:
    """Every measure, in the order of MEASURES. One that these rows cannot give is NaN, with `used` 0."""
    status, count, sound = rows["status"], len(rows), succeeded(rows)
    with np.errstate(all="ignore"):
        errors = rows["estimate"] - rows["truth"]
        found = _moments(rows, errors, sound)
        found |= _intervals(rows, errors, found.get("bias", NOTHING))
        found["median_bias"] = _median(*kept(sound & ~np.isnan(errors), errors, rows["truth"]))
    (p_values,) = kept(has_p_value(rows), rows["p_value"])
    found["rejection"] = rate(np.count_nonzero(rejects(p_values, level)), len(p_values))
    found["boundary_rate"] = rate(np.count_nonzero(status == int(Status.BOUNDARY)), count)
    found["infinite_rate"] = rate(np.count_nonzero(status == int(Status.INFINITE)), count)
    found["failure_rate"] = rate(count - np.count_nonzero(sound), count)
    return {name: found.get(name, NOTHING) for name in MEASURES}


def _moments(rows: Rows, errors: Array, sound: Array) -> dict[str, Measured]:
    infinite, known = diverged(rows), has_truth(rows)
    partial = bool(infinite.any())
    # Without any truth there is no bias, but the estimates still have a spread.
    errors = errors if known else rows["estimate"]
    has_error = sound & np.isfinite(errors)
    values, unit = rescaled(*kept(has_error, errors))
    bias = average(np.asarray, values)
    second = average(lambda e: (e - bias.value) ** 2, values)
    found = {"mean": mean_of(*kept(sound & np.isfinite(rows["estimate"]), rows["estimate"]))}
    if known:
        mse = average(np.square, values)
        found |= {
            "bias": bias.times(unit),
            "relative_bias": _relative_bias(values, kept(has_error, rows["truth"])[0], bias, unit),
            "mse": mse.times(unit).times(unit),
            "rmse": mse.root().times(unit),
        }
    if (count := second.used) > 1:
        value = second.value * count / (count - 1)
        # Var(S²) = (μ₄ − σ⁴)/R + 2σ⁴/R(R − 1).
        variance = Measured(value, math.hypot(second.mcse, value * math.sqrt(2 / count / (count - 1))), count)
        found |= {"variance": variance.times(unit).times(unit), "empirical_se": variance.root().times(unit)}
    dominated = is_dominated(values, bias.value, second.value)
    found = {name: measured.noted(partial, dominated) for name, measured in found.items()}

    has_se = sound & ~infinite & np.isfinite(rows["se"])
    ses, se_unit = rescaled(*kept(has_se, rows["se"]))
    model = average(np.square, ses)
    partial = partial or (model.used < len(rows) and bool((sound & np.isinf(rows["se"])).any()))
    wild = is_dominated(ses, 0.0, model.value)
    found["model_se"] = model.root().times(se_unit).noted(partial, wild)
    if model.used and count > 1 and second.value > 0:
        ratio = found["model_se"].value / found["empirical_se"].value

        def influence(se: Array, with_se: Array, error: Array, with_error: Array) -> Array:
            # Both come from the same replicates, so their errors are correlated.
            top = _share(se / se_unit, with_se, model)
            return top - _share(error / unit - bias.value, with_error, second)

        spread = average(influence, rows["se"], has_se, errors, has_error).mcse * len(rows)
        mcse = ratio * spread / 2 if ratio else 0.0
        found["se_ratio"] = Measured(ratio, mcse, min(model.used, count)).noted(partial, wild or dominated)
    return found


def _share(values: Array, present: Array, mean_square: Measured) -> Array:
    """Each replicate's part in the relative error of a mean of squares."""
    parts = values * values
    parts -= mean_square.value
    parts /= mean_square.value * mean_square.used
    parts[~present] = 0
    return parts


def _relative_bias(errors: Array, truth: Array, bias: Measured, unit: float) -> Measured:
    """A ratio of two means. `errors` and `bias` are in `unit`."""
    if not bias.used:
        return NOTHING
    if (truth == truth[0]).all():
        noise = 1e-12 * unit * bias.mcse if bias.used > 1 else 0  # a truth such as 0.1 + 0.2 - 0.3 is 0
        return bias.times(unit / float(truth[0])) if abs(truth[0]) > noise else NOTHING
    level = mean_of(truth)
    if abs(level.value) <= 3 * level.mcse:  # the mean truth may be 0, and the ratio would then be noise
        return NOTHING
    influence = average(lambda e, t: e - bias.value * (t / level.value), errors, truth)
    return bias._replace(mcse=influence.mcse).times(unit / level.value)


@lru_cache(maxsize=64)
def _median_weights(count: int) -> tuple[slice, Array]:
    """The middle order statistics, and the chance that each is the median of a resample."""
    first = max(count // 2 - math.ceil(2 * math.sqrt(count)), 0)  # four standard deviations of its rank
    half = (count + 1) / 2
    chances = np.diff(special.betainc(half, half, np.arange(first, count - first + 1) / count))
    return slice(first, count - first), chances / chances.sum()


def _median(errors: Array, truth: Array) -> Measured:
    """The SE is the median's spread under resampling, from order statistics. This sorts `errors`."""
    count = len(errors)
    if not count:
        return NOTHING
    errors.sort()
    low, high = errors[(count - 1) // 2], errors[count // 2]
    value = float(low if low == high else low / 2 + high / 2)
    middle, chances = _median_weights(count)
    # From the shorter tail, since the other may hold estimates that have all but diverged.
    spread = min(abs(errors[count // 10]), abs(errors[-1 - count // 10]))
    noise = float(np.nan_to_num(rounding(np.abs(truth).mean(), spread), posinf=0))
    if count == 1 or not np.isfinite(errors[middle]).all():
        return Measured(value, math.inf if count > 1 and math.isfinite(value) else math.nan, count).beyond(
            noise
        )
    gaps, unit = rescaled(errors[middle] - value)
    gaps -= (chances * gaps).sum()
    return Measured(value, math.sqrt((chances * gaps * gaps).sum()) * unit, count).beyond(noise)


def _intervals(rows: Rows, errors: Array, bias: Measured) -> dict[str, Measured]:
    stated = has_interval(rows)
    lower, upper = kept(stated, rows["lower"], rows["upper"])
    widths = upper - lower
    widths, unit = rescaled(*kept(np.isfinite(widths), widths))
    width = average(np.asarray, widths)
    mean_square = width.value**2 + width.mcse**2 * (width.used - 1)
    found = {"width": width.times(unit).noted(width.used < len(lower), is_dominated(widths, 0, mean_square))}
    lower, upper, truth, errors = kept(
        stated & ~np.isnan(rows["truth"]), rows["lower"], rows["upper"], rows["truth"], errors
    )
    count, (low, high) = len(truth), misses(lower, upper, truth)
    found["coverage"] = rate(count - np.count_nonzero(low | high), count)
    found |= {
        "miss_low": rate(np.count_nonzero(low), count),
        "miss_high": rate(np.count_nonzero(high), count),
    }
    if count and bias.used:
        found["bias_eliminated_coverage"] = _recentred_coverage(lower, upper, truth, errors, bias)
    return found


def _recentred_coverage(lower: Array, upper: Array, truth: Array, errors: Array, bias: Measured) -> Measured:
    """Coverage of truth + bias. The bias is itself estimated, and its error moves the coverage."""

    def covers(low: Array, high: Array, true: Array) -> Array:
        centre = true + bias.value
        inside: Array = (low <= centre) & (centre <= high)
        return inside

    plain = rate(count_where(covers, lower, upper, truth), len(truth))._replace(note=bias.note)
    if not bias.mcse > 0:
        return plain
    # The change in the number covered, as the bias moves over its own distribution and out to ±reach.
    reach = bias.mcse * max(bias.used**0.2, 2)
    shifts = np.array([-reach, *(bias.mcse * _QUANTILES), reach])
    change = np.zeros(len(shifts))
    for low, high, true in chunks(lower, upper, truth):
        centre = true + bias.value
        for gaps, sign in ((low - centre, 1), (high - centre, -1)):
            change += sign * np.searchsorted(np.sort(gaps[np.abs(gaps) <= reach]), shifts)
    slope = (change[-1] - change[0]) / (2 * reach)

    def influence(low: Array, high: Array, true: Array, error: Array) -> Array:
        moved: Array = (error - bias.value) * (slope / bias.used)
        moved[~np.isfinite(moved)] = 0
        moved += covers(low, high, true)
        return moved

    # Where estimates take few values the coverage moves in jumps, which a slope understates. The
    # estimated bias has strayed already, so varying it again counts its error twice: hence the half.
    jumps = max(float(np.var(change[1:-1])) - (slope * bias.mcse) ** 2, 0) / 2 / len(truth) ** 2
    return plain._replace(mcse=math.sqrt(average(influence, lower, upper, truth, errors).mcse ** 2 + jumps))
