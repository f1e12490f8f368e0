"""The measures that are means, or smooth functions of means. They leave out what is infinite, and say so."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from simstudy.arrays import Array
from simstudy.measures import terms
from simstudy.measures.averages import Measured, Values, only
from simstudy.measures.sample import Part, Sample, Term, once, together
from simstudy.measures.tails import is_dominated
from simstudy.measures.terms import centred, finite, has_truth, scaled, squared, unit_of

_ERRORS, _SES, _WIDTHS = map(finite, (terms.errors_or_estimates, terms.standard_errors, terms.widths))
_DEVIATIONS = squared(centred(scaled(_ERRORS)))


@once
def mean_of(sample: Sample, term: Term) -> Values:
    """Of a finite term."""
    return sample.mean(scaled(term)).times(unit_of(sample, term))


def _in_units(sample: Sample, values: Values, power: int) -> Values:
    """Back from this power of the errors' unit."""
    for _ in range(power):
        values = values.times(unit_of(sample, _ERRORS))
    return values


def with_error_notes(sample: Sample, measure: Callable[[Sample], Values]) -> Values:
    """A heavy tail takes several passes to judge, so nothing else waits for that."""
    found, diverged, dominated = together(
        partial(measure, sample),
        partial(sample.count, terms.diverged),
        partial(is_dominated, sample, _ERRORS, True),
    )
    return Values.noted(found, found.partial | (diverged > 0), found.dominated | dominated)


def mean(sample: Sample) -> Values:
    return mean_of(sample, finite(terms.estimates))


@once
def bias(sample: Sample) -> Values:
    return mean_of(sample, _ERRORS).where(has_truth(sample))


def mse(sample: Sample) -> Values:
    return _in_units(sample, sample.mean(squared(scaled(_ERRORS))), 2).where(has_truth(sample))


def rmse(sample: Sample) -> Values:
    return _in_units(sample, sample.mean(squared(scaled(_ERRORS))).root(), 1).where(has_truth(sample))


@once
def _variance(sample: Sample) -> Values:
    """Var(S²) = (μ₄ − σ⁴)/R + 2σ⁴/R(R − 1)."""
    square, mcse, used, *_ = sample.mean(_DEVIATIONS)
    value = square / (1 - 1 / used)
    return Values(value, np.hypot(mcse, value * np.sqrt(2 / used / (used - 1))), used).where(used > 1)


def variance(sample: Sample) -> Values:
    return _in_units(sample, _variance(sample), 2)


@once
def empirical_se(sample: Sample) -> Values:
    return _in_units(sample, _variance(sample).root(), 1)


def _lacks_se(part: Part) -> Array:
    return np.asarray(terms.diverged(part) | np.isinf(terms.standard_errors(part)))


def _model_se(sample: Sample) -> Values:
    return sample.mean(squared(scaled(_SES))).root().times(unit_of(sample, _SES))


def _with_se_notes(sample: Sample, measure: Callable[[Sample], Values]) -> Values:
    found, lacking, dominated = together(
        partial(measure, sample), partial(sample.count, _lacks_se), partial(is_dominated, sample, _SES, False)
    )
    return Values.noted(found, lacking > 0, dominated)


def model_se(sample: Sample) -> Values:
    return _with_se_notes(sample, _model_se)


def se_ratio(sample: Sample) -> Values:
    return _with_se_notes(sample, _se_ratio)


def _se_ratio(sample: Sample) -> Values:
    model, empirical, size = together(
        partial(_model_se, sample), partial(empirical_se, sample), partial(sample.count, terms.exists)
    )
    ratio, used = model.value / empirical.value, np.minimum(model.used, empirical.used)
    spread = sample.error(_log_ratio_influence) * size
    return Values(ratio, np.where(ratio, ratio * spread / 2, 0), used).where(
        (used > 0) & (empirical.value > 0)
    )


def se_ratio_without_failures(found: Measured, size: int, succeeded: int) -> Measured:
    """The same ratio once the failed replicates are gone. They count only in Bessel's correction."""
    if succeeded < 2:
        return found
    return found._replace(mcse=found.mcse * math.sqrt((1 - 1 / size) / (1 - 1 / succeeded)))


def _log_ratio_influence(part: Part) -> Array:
    """Both mean squares come from the same replicates, so their errors are correlated."""
    top, bottom = (_part_in_log(part, term) for term in (squared(scaled(_SES)), _DEVIATIONS))
    return only(terms.exists(part), top - bottom)


def _part_in_log(part: Part, term: Term) -> Array:
    """Each replicate's part in the relative error of the term's mean."""
    found = part.sample.mean(term)
    parts: Array = (term(part) - found.value) / (found.value * found.used)
    parts[np.isnan(parts)] = 0
    return parts


def _truths(part: Part) -> Array:
    return only(~np.isnan(_ERRORS(part)), part["truth"])


def relative_bias(sample: Sample) -> Values:
    """A ratio of two means."""
    truth, found = sample.extent(_truths), bias(sample)
    level, mcse = truth.low, found.mcse
    known = abs(level) > 1e-12 * np.nan_to_num(mcse)  # a truth such as 0.1 + 0.2 - 0.3 is 0
    if (varies := truth.low < truth.high).any():
        average = mean_of(sample, _truths)
        level = np.where(varies, average.value, level)
        mcse = np.where(varies, sample.error(_ratio_influence) * unit_of(sample, _ERRORS), mcse)
        # Where the mean truth may be 0, the ratio would be noise.
        known = np.where(varies, abs(level) > 3 * average.mcse, known)
    return found._replace(mcse=mcse).times(1 / level).where(known)


def _ratio_influence(part: Part) -> Array:
    sample, errors = part.sample, scaled(_ERRORS)
    return np.asarray(
        errors(part) - sample.mean(errors).value * (part["truth"] / mean_of(sample, _truths).value)
    )


def width(sample: Sample) -> Values:
    found, intervals, dominated = together(
        partial(mean_of, sample, _WIDTHS),
        partial(sample.count, terms.has_interval),
        partial(is_dominated, sample, _WIDTHS, False),
    )
    return Values.noted(found, found.used < intervals, dominated)
