"""What each replicate gives a measure. NaN leaves a replicate out, so each has its own denominator."""

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.averages import count, only, rounding
from simstudy.measures.rows import ABSENT, Rows
from simstudy.measures.sample import Part, Sample, Term, once
from simstudy.outcome import Status

TOLERANCE_SAMPLE = 1000  # replicates, which tell the size of rounding errors well enough


def succeeded(rows: Rows | Part) -> Array:
    return rows["status"] < int(Status.NOT_CONVERGED)


def failed(part: Part) -> Array:
    return np.asarray(exists(part) & ~succeeded(part))


def exists(part: Part) -> Array:
    return np.asarray(part["status"] != ABSENT)


def on_boundary(part: Part) -> Array:
    return np.asarray(part["status"] == int(Status.BOUNDARY))


def is_infinite(part: Rows | Part) -> Array:
    return np.asarray(part["status"] == int(Status.INFINITE))


def diverged(part: Rows | Part) -> Array:
    return np.asarray(is_infinite(part) | (np.isinf(part["estimate"]) & succeeded(part)))


def _finite_truth(part: Part) -> Array:
    return np.asarray(np.isfinite(part["truth"]))


@once
def has_truth(sample: Sample) -> Array:
    """The first chunk nearly always shows that, and so saves a pass."""
    seen = count(_finite_truth(sample.first)) > 0
    return seen if seen.all() else sample.count(_finite_truth) > 0


def estimates(part: Part) -> Array:
    return only(succeeded(part), part["estimate"])


@once
def errors(part: Part) -> Array:
    return np.asarray(estimates(part) - part["truth"])


def errors_or_estimates(part: Part) -> Array:
    """Without any truth there is no bias, but the estimates still have a spread."""
    known = has_truth(part.sample)
    return errors(part) if known.all() else np.where(known, errors(part), estimates(part))


def standard_errors(part: Part) -> Array:
    return only(succeeded(part) & ~diverged(part), part["se"])


@once
def has_interval(part: Part) -> Array:
    return np.asarray(succeeded(part) & ~(np.isnan(part["lower"]) | np.isnan(part["upper"])))


def widths(part: Part) -> Array:
    return only(has_interval(part), part["upper"] - part["lower"])


@once
def can_cover(part: Part) -> Array:
    return np.asarray(has_interval(part) & ~np.isnan(part["truth"]))


def misses(lower: Array, upper: Array, truth: Array) -> tuple[Array, Array]:
    """Where an interval lies below the truth, and above it.

    On discrete data a bootstrap's limit often equals the truth, and rounding must not make that a miss.
    """
    with np.errstate(invalid="ignore"):
        spans = upper - lower
        if not (finite := np.isfinite(spans)).all():
            spans = np.where(finite, spans, typical(only(finite, spans)))
        slack = rounding(np.where(np.isfinite(truth), truth, 0), spans)
        return upper + slack < truth, lower - slack > truth


def typical(values: Array, share: float = 0.5) -> Array:
    """The value with this share of the others below it, or 0 if all are NaN. It serves to set a tolerance."""
    ranks = np.maximum(count(~np.isnan(values)) - 1, 0) * share
    found = np.take_along_axis(np.sort(values), np.rint(ranks).astype(int), -1)
    return np.where(np.isnan(found), 0, found)


@once
def missed(rows: Rows) -> Array:
    return np.asarray(np.logical_or(*misses(rows["lower"], rows["upper"], rows["truth"])))


@once
def _misses(part: Part) -> tuple[Array, Array]:
    return misses(part["lower"], part["upper"], part["truth"])


def too_low(part: Part) -> Array:
    return _misses(part)[0]


def too_high(part: Part) -> Array:
    return _misses(part)[1]


def covers(part: Part) -> Array:
    return np.asarray(~(too_low(part) | too_high(part)))


@once
def has_p_value(part: Part) -> Array:
    return np.asarray(succeeded(part) & ~np.isnan(part["p_value"]))


def significant(p_values: Array, level: float) -> Array:
    """Rounded, since 1 − 0.9 is just below a p-value of 0.1."""
    return p_values <= round(1 - level, 12)


def rejects(part: Part) -> Array:
    return significant(part["p_value"], part.sample.level)


@once
def finite(term: Term) -> Term:
    """The term without its infinite values."""
    return once(lambda part: only(~np.isinf(values := term(part)), values))


@once
def present(term: Term) -> Term:
    return lambda part: ~np.isnan(term(part))


@once
def infinite(term: Term) -> Term:
    return lambda part: np.isinf(term(part))


@once
def unit_of(sample: Sample, term: Term) -> Array:
    return sample.extent(term).unit


@once
def scaled(term: Term) -> Term:
    """A finite term in its own unit, so that a measure is right at any scale."""

    def values(part: Part) -> Array:
        unit = unit_of(part.sample, term)
        return term(part) if (unit == 1).all() else term(part) / unit

    return values


@once
def centred(term: Term) -> Term:
    return lambda part: term(part) - part.sample.mean(term).value


@once
def squared(term: Term) -> Term:
    return lambda part: np.square(term(part))
