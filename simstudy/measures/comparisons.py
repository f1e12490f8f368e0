"""Two methods on the same replicates. Their errors are correlated, so each Monte Carlo SE is paired.

Columns here are (2, G, W): the method's, then its reference's.
"""

from collections.abc import Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.measures import terms
from simstudy.measures.averages import Values, only, rounding
from simstudy.measures.sample import Part, Sample, Term, once
from simstudy.measures.tails import is_dominated
from simstudy.measures.terms import centred, scaled, typical, unit_of

_MOST_FOR_ALL_PAIRS = 5


def pairs(methods: Sequence[str]) -> list[tuple[str, str]]:
    """Each method with each earlier one as its reference; among many methods, with the first alone."""
    references = methods if len(methods) <= _MOST_FOR_ALL_PAIRS else methods[:1]
    return [(method, first) for i, first in enumerate(references) for method in methods[i + 1 :]]


def _both(mask: Array) -> Array:
    return np.asarray(mask[0] & mask[1])


def _either(mask: Array) -> Array:
    return np.asarray(mask[0] | mask[1])


def _known(sample: Sample) -> Array:
    return _both(terms.has_truth(sample))


@once
def _paired(part: Part) -> Array:
    """The errors, or without a truth the estimates, where both are finite."""
    known = _known(part.sample)
    values = terms.errors(part) if known.all() else np.where(known, terms.errors(part), terms.estimates(part))
    return only(_both(np.isfinite(values)), values)


def _unit(sample: Sample) -> Array:
    return np.asarray(unit_of(sample, _paired).max(axis=0))


@once
def _in_one_unit(part: Part) -> Array:
    unit = _unit(part.sample)
    return _paired(part) if (unit == 1).all() else _paired(part) / unit


@once
def _differences(part: Part) -> Array:
    method, reference = _in_one_unit(part)
    return np.asarray(method - reference)


def _differences_of_squares(part: Part) -> Array:
    method, reference = _in_one_unit(part)
    return np.asarray(_differences(part) * (method + reference))


@once
def _typical_error(sample: Sample) -> Array:
    return typical(np.abs(_paired(sample.first)[0, :, : terms.TOLERANCE_SAMPLE]))


def _disagree(part: Part) -> Array:
    method, reference = part["estimate"]
    apart = np.abs(method - reference) > rounding(method, _typical_error(part.sample))
    return np.asarray(apart & ~np.isnan(_paired(part)[0]))


def _noted(sample: Sample, values: Values) -> Values:
    partial = _either(sample.count(terms.diverged) > 0)
    return values.noted(partial, _either(is_dominated(sample, _paired, True)))


def _difference(sample: Sample, term: Term) -> Values:
    """Two ways to one estimate differ in the last bits, which over many replicates would look real."""
    agree, found = sample.count(_disagree) == 0, sample.mean(term)
    value, mcse = (np.where(agree, 0.0, each) for each in (found.value, found.mcse))
    return _noted(sample, Values(value, mcse, found.used).times(_unit(sample)))


def mean_difference(sample: Sample) -> Values:
    return _difference(sample, _differences)


def bias_difference(sample: Sample) -> Values:
    return mean_difference(sample).where(_known(sample))


def mse_difference(sample: Sample) -> Values:
    return _difference(sample, _differences_of_squares).times(_unit(sample)).where(_known(sample))


def coverage_difference(sample: Sample) -> Values:
    return sample.mean(_events_apart(terms.covers, terms.can_cover))


def rejection_difference(sample: Sample) -> Values:
    return sample.mean(_events_apart(terms.rejects, terms.has_p_value))


@once
def _events_apart(event: Term, among: Term) -> Term:
    return lambda part: only(_both(among(part)), np.subtract(*event(part), dtype=float))


def _mean_squares(sample: Sample) -> Array:
    """About the means, each in its own unit."""
    means = sample.mean(scaled(_paired))
    return np.asarray(means.mcse**2 * (means.used - 1))


def relative_precision(sample: Sample) -> Values:
    sample.count(terms.diverged)  # now, so that it needs no pass of its own
    (own, other), (own_unit, other_unit) = _mean_squares(sample), unit_of(sample, _paired)
    ratio = other / own * (other_unit / own_unit) * (other_unit / own_unit)
    influence = sample.mean(_log_ratio_influence)
    return _noted(sample, Values(ratio, ratio * influence.mcse, influence.used)).where(
        (own > 0) & (other > 0)
    )


def _log_ratio_influence(part: Part) -> Array:
    own, other = centred(scaled(_paired))(part) ** 2 / _mean_squares(part.sample)
    return np.asarray(other - own)
