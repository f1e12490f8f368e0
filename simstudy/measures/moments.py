"""The measures that are means, or smooth functions of means. They leave out what is infinite, and say so."""

import numpy as np

from simstudy.arrays import Array
from simstudy.measures import terms
from simstudy.measures.averages import Values, only
from simstudy.measures.sample import Part, Sample, Term, once
from simstudy.measures.tails import is_dominated
from simstudy.measures.terms import centred, finite, has_truth, scaled, squared, unit_of

_ERRORS, _SES, _WIDTHS = map(finite, (terms.errors_or_estimates, terms.standard_errors, terms.widths))
_DEVIATIONS = squared(centred(scaled(_ERRORS)))


@once
def mean_of(sample: Sample, term: Term) -> Values:
    """Of a finite term."""
    return sample.mean(scaled(term)).times(unit_of(sample, term))


def _of_errors(sample: Sample, values: Values, power: int = 0) -> Values:
    """With the errors' notes, and back from this power of their unit."""
    for _ in range(power):
        values = values.times(unit_of(sample, _ERRORS))
    return values.noted(sample.count(terms.diverged) > 0, is_dominated(sample, _ERRORS, True))


def mean(sample: Sample) -> Values:
    sample.count(terms.diverged)  # now, so that it needs no pass of its own
    return _of_errors(sample, mean_of(sample, finite(terms.estimates)))


@once
def bias(sample: Sample) -> Values:
    return _of_errors(sample, mean_of(sample, _ERRORS)).where(has_truth(sample))


def mse(sample: Sample) -> Values:
    return _of_errors(sample, sample.mean(squared(scaled(_ERRORS))), 2).where(has_truth(sample))


def rmse(sample: Sample) -> Values:
    return _of_errors(sample, sample.mean(squared(scaled(_ERRORS))).root(), 1).where(has_truth(sample))


@once
def _variance(sample: Sample) -> Values:
    """Var(S²) = (μ₄ − σ⁴)/R + 2σ⁴/R(R − 1)."""
    square, mcse, used, *_ = sample.mean(_DEVIATIONS)
    value = square / (1 - 1 / used)
    return Values(value, np.hypot(mcse, value * np.sqrt(2 / used / (used - 1))), used).where(used > 1)


def variance(sample: Sample) -> Values:
    return _of_errors(sample, _variance(sample), 2)


@once
def empirical_se(sample: Sample) -> Values:
    return _of_errors(sample, _variance(sample).root(), 1)


def _lacks_se(part: Part) -> Array:
    return np.asarray(terms.diverged(part) | np.isinf(terms.standard_errors(part)))


@once
def model_se(sample: Sample) -> Values:
    partial = sample.count(_lacks_se) > 0
    found = sample.mean(squared(scaled(_SES))).root().times(unit_of(sample, _SES))
    return found.noted(partial, is_dominated(sample, _SES, False))


def se_ratio(sample: Sample) -> Values:
    model, empirical = model_se(sample), empirical_se(sample)
    ratio, used = model.value / empirical.value, np.minimum(model.used, empirical.used)
    spread = sample.error(_log_ratio_influence) * sample.count(terms.exists)
    found = Values(ratio, np.where(ratio, ratio * spread / 2, 0), used, model.partial)
    return found.noted(model.partial, model.dominated | empirical.dominated).where(
        (used > 0) & (empirical.value > 0)
    )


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
    found = mean_of(sample, _WIDTHS)
    return found.noted(found.used < sample.count(terms.has_interval), is_dominated(sample, _WIDTHS, False))
