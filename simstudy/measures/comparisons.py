"""Two methods on the same replicates. Their errors are correlated, so each Monte Carlo SE is paired."""

from collections.abc import Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.averages import Measured, average, chunks, is_dominated, kept, rescaled, rounding
from simstudy.measures.performance import (
    diverged,
    has_interval,
    has_p_value,
    has_truth,
    misses,
    rejects,
    succeeded,
)
from simstudy.measures.rows import Rows

COMPARED = [
    "bias_difference",
    "mse_difference",
    "coverage_difference",
    "rejection_difference",
    "relative_precision",
]
_MOST_FOR_ALL_PAIRS = 5


def pairs(methods: Sequence[str]) -> list[tuple[str, str]]:
    """Each method with each earlier one as its reference; among many methods, with the first alone."""
    references = methods if len(methods) <= _MOST_FOR_ALL_PAIRS else methods[:1]
    return [(method, first) for i, first in enumerate(references) for method in methods[i + 1 :]]


def compare(method: Rows, reference: Rows, level: float) -> dict[str, Measured]:
    """Those of COMPARED that the rows give: method minus reference, and var(reference)/var(method)."""
    with np.errstate(all="ignore"):
        found = _of_estimates(method, reference)
    both = has_interval(method) & has_interval(reference) & ~np.isnan(method["truth"] + reference["truth"])
    found["coverage_difference"] = _of_shares(*kept(both, _covers(method), _covers(reference)))
    both = has_p_value(method) & has_p_value(reference)
    found["rejection_difference"] = _of_shares(
        *kept(both, rejects(method["p_value"], level), rejects(reference["p_value"], level))
    )
    return {name: found[name] for name in COMPARED if name in found and found[name].used}


def _covers(rows: Rows) -> Array:
    return np.asarray(~np.logical_or(*misses(rows["lower"], rows["upper"], rows["truth"])))


def _of_shares(first: Array, second: Array) -> Measured:
    return average(lambda a, b: np.subtract(a, b, dtype=float), first, second)


def _agree(some_errors: Array, *estimates: Array) -> bool:
    spread = np.median(np.abs(some_errors))
    return all((np.abs(a - b) <= rounding(a, spread)).all() for a, b in chunks(*estimates))


def _of_estimates(method: Rows, reference: Rows) -> dict[str, Measured]:
    known = has_truth(method) and has_truth(reference)
    first, second = (
        rows["estimate"] - rows["truth"] if known else rows["estimate"] for rows in (method, reference)
    )
    both = succeeded(method) & succeeded(reference) & np.isfinite(first) & np.isfinite(second)
    (first, first_unit), (second, second_unit) = map(rescaled, kept(both, first, second))
    first_mean, second_mean = average(np.asarray, first), average(np.asarray, second)
    # The mean squares about the means.
    first_square, second_square = (mean.mcse**2 * (mean.used - 1) for mean in (first_mean, second_mean))
    found: dict[str, Measured] = {}
    if known:
        unit = max(first_unit, second_unit)
        a, b = (
            (first, second)
            if first_unit == second_unit
            else (first * (first_unit / unit), second * (second_unit / unit))
        )
        bias, mse = average(np.subtract, a, b), average(lambda a, b: (a - b) * (a + b), a, b)
        # Two ways to one estimate differ in the last bits, which over many replicates would look real.
        if bias.used and _agree(a[:1000] * unit, *kept(both, method["estimate"], reference["estimate"])):
            bias = mse = Measured(0.0, 0.0, bias.used)
        found |= {"bias_difference": bias.times(unit), "mse_difference": mse.times(unit).times(unit)}
    if first_square > 0 and second_square > 0:
        influence = average(
            lambda a, b: (
                (b - second_mean.value) ** 2 / second_square - (a - first_mean.value) ** 2 / first_square
            ),
            first,
            second,
        )
        ratio = second_square / first_square * (second_unit / first_unit) * (second_unit / first_unit)
        found["relative_precision"] = Measured(ratio, ratio * influence.mcse, influence.used)
    partial = len(first) < len(method) and bool((diverged(method) | diverged(reference)).any())
    dominated = is_dominated(first, first_mean.value, first_square) or is_dominated(
        second, second_mean.value, second_square
    )
    return {name: measured.noted(partial, dominated) for name, measured in found.items()}
