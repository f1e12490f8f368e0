"""Where a method misses its target: coverage, bias, the size of a test, the bound, and theory."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.report.contents import Contents
from simstudy.report.describe import method_settings
from simstudy.report.evidence import FEWEST, disagrees, side
from simstudy.report.findings.subject import Finding, Subject, largest
from simstudy.report.words import LABELS, amount, in_sentence, nominal, percent, plain, series


def _departures(signs: Array, size: Array) -> Iterator[tuple[bool, Array, int]]:
    """For each direction that occurs: whether it is upward, where it holds, and where it is largest."""
    for sign in (-1, 1):
        if (where := signs == sign).any():
            yield sign > 0, where, largest(where, abs(size))


def _se_error(subject: Subject, scenario: int) -> str:
    ratio = subject.value("se_ratio")[scenario]
    if ratio >= 1.95:
        return f"{ratio:.1f} times too large"
    return f"{percent(abs(ratio - 1), 0)} too {'large' if ratio > 1 else 'small'}"


def _bias_in_se(subject: Subject, measure: str = "bias") -> Array:
    return np.asarray(subject.value(measure) / subject.value("empirical_se"))


def _is_built_on_se(subject: Subject, scenario: int) -> bool:
    """Whether the interval may be the estimate ± a multiple of the SE."""
    contents = subject.contents
    interval = method_settings(contents, contents.methods[subject.method]).get("interval", "wald")
    if isinstance(interval, Mapping):
        record = contents.scenarios[scenario]
        interval = {**record.factors, **record.values}.get(interval["factor"])
    return str(interval).lower() in ("wald", "t", "wald_link")


def _reasons(subject: Subject, scenario: int, *, high: bool) -> str:
    """What else is amiss in a scenario, and would by itself move the coverage a quarter as far, or more."""
    level, miss = subject.contents.manifest.level, 1 - subject.value("coverage")[scenario]
    z, reasons = special.ndtri((1 + level) / 2), []

    def explains(ratio: float, bias: float) -> bool:
        expected = special.ndtr(bias - z * ratio) + special.ndtr(-bias - z * ratio)
        return bool((expected - (1 - level)) / (miss - (1 - level)) > 0.25)

    ratio, bias = subject.value("se_ratio")[scenario], abs(_bias_in_se(subject)[scenario])
    boundary, infinite = (subject.share(rate)[scenario] for rate in ("boundary_rate", "infinite_rate"))
    built_on_se = _is_built_on_se(subject, scenario)
    # More than the misses would mean that some other parameter is on its boundary.
    if not high and built_on_se and 0.25 * miss < boundary <= miss + 1e-12:
        reasons.append(f"{percent(boundary, 0)} of the estimates are on the boundary")
    if high and infinite > 0.01:
        reasons.append(f"{percent(infinite, 0)} of the estimates are infinite")
    if subject.side("bias", 0)[scenario] and explains(1, bias):
        reasons.append(f"the bias is {bias:.1f} times the empirical SE")
    if subject.side("se_ratio", 1)[scenario] and built_on_se and explains(ratio, 0):
        reasons.append(f"its SE is {_se_error(subject, scenario)}")
    low = subject.value("miss_low")[scenario] / miss
    misses = miss * subject.values("coverage").used[scenario, subject.method]
    if not (reasons or high) and abs(low - 0.5) > max(0.25, 2 / np.sqrt(misses)):
        share = percent(round(max(low, 1 - low), 9), 0).replace("100%", "all")
        reasons.append(f"{share} of the misses fall {'below' if low > 0.5 else 'above'} the truth")
    return f": {series(reasons)}" if reasons else ""


def _rate_weight(rate: float, target: float) -> float:
    """Too many errors matter more than too few."""
    return (
        float(np.log(rate / target))
        if rate > target
        else 0.6 * float(np.log(target / max(rate, target / 10)))
    )


def coverage_findings(subject: Subject) -> Iterator[Finding]:
    contents, level, value = subject.contents, subject.contents.manifest.level, subject.value("coverage")
    # An error in a simulated truth moves the coverage too, unless it is small beside the estimate's spread.
    blurred = contents.truth_error(subject.estimand) > 0.05 * subject.value("empirical_se")
    signs = np.where(blurred, 0, subject.side("coverage", level))
    blamed = set()
    for high, where, worst in _departures(signs, value - level):
        reasons = _reasons(subject, worst, high=high)
        if "its SE" in reasons:
            blamed.add(high)
        text = f"the interval{subject.of('for')} covers {subject.amount('coverage', worst)}"
        text += f"{subject.at(worst)}, {'above' if high else 'below'} the nominal {nominal(level)}"
        text += f"{reasons}."
        text += subject.extent(f"It covers too {'often' if high else 'rarely'}", where, ~np.isnan(value))
        text += subject.trend("coverage", worst)
        weight = _rate_weight(1 - value[worst], 1 - level) * (1 + where.mean()) / 2
        yield subject.finding("Coverage", text, weight, "coverage", worst)
    ratio = subject.value("se_ratio")
    for high, where, worst in _departures(subject.side("se_ratio", 1), np.log(ratio)):
        if abs(ratio[worst] - 1) > 0.05 and high not in blamed:
            text = f"the SE{subject.of()} is {_se_error(subject, worst)}{subject.at(worst)}."
            text += subject.extent(f"It is too {'large' if high else 'small'}", where, ~np.isnan(ratio))
            yield subject.finding("Standard errors", text, min(abs(ratio[worst] - 1), 1), "se_ratio", worst)


def bias_findings(subject: Subject) -> Iterator[Finding]:
    for measure, kind in (("bias", "on average"), ("median_bias", "at the median")):
        value, signs = subject.value(measure), subject.side(measure, 0)
        if measure == "median_bias":  # it speaks where the mean cannot
            signs = np.where(subject.values("bias").noted[:, subject.method], signs, 0)
        # As a share of the truth where there is one, because factors can change the scale.
        shares = subject.value("relative_bias")
        size = shares if measure == "bias" and np.isfinite(shares[signs != 0]).all() else value
        for high, where, worst in _departures(signs, size):
            relative, word = abs(shares[worst]), "high" if high else "low"
            share = f" ({percent(relative, int(relative < 0.1))} of the truth)" if relative < 10 else ""
            text = f"the estimate{subject.of()} is too {word} {kind}: its {in_sentence(LABELS[measure])} is "
            text += f"{subject.amount(measure, worst)}{share * (measure == 'bias')}{subject.at(worst)}."
            text += subject.extent(f"It is too {word}", where, ~np.isnan(value)) + subject.trend(
                measure, worst
            )
            weight = 2.5 * np.nan_to_num(abs(_bias_in_se(subject, measure)[where]), nan=0.1).max()
            yield subject.finding("Bias", text, min(weight, 4), measure, worst)


def _span(subject: Subject, measure: str, where: Array) -> str:
    value = subject.value(measure)
    ends = largest(where, -value), largest(where, value)
    if len({subject.amount(measure, each) for each in ends}) == 1:
        return subject.amount(measure, ends[0]) + subject.at(ends[0]) * (int(where.sum()) == 1)
    return "from " + " to ".join(subject.amount(measure, each) + subject.at(each) for each in ends)


def rejection_findings(subject: Subject) -> Iterator[Finding]:
    contents, value = subject.contents, subject.value("rejection")
    if np.isnan(value).all():
        return
    alpha, hypotheses = 1 - contents.manifest.level, contents.hypotheses(subject.estimand)
    null, false = (each & ~np.isnan(value) for each in (hypotheses.null, hypotheses.false))
    claim = f"{subject.estimand} = {plain(contents.h0(subject.estimand))}"
    for high, where, worst in _departures(np.where(null, subject.side("rejection", alpha), 0), value - alpha):
        text = f"the test of {claim} has a type I error of {subject.amount('rejection', worst)}"
        text += f"{subject.at(worst)}, {'above' if high else 'below'} the nominal {nominal(alpha)}."
        text += subject.extent(f"It is too {'high' if high else 'low'}", where, null)
        yield subject.finding(
            "Tests",
            text,
            _rate_weight(value[worst], alpha) * (0.99 + where[null].mean()) / 2,
            "rejection",
            worst,
        )
    if false.any():
        text = f"the power to reject {claim} is {_span(subject, 'rejection', false)}."
        text += subject.overstated_power()
        # A study that sets its own h0, or has the null among its scenarios, is asking about power.
        asked = null.any() or contents.h0(subject.estimand) != 0 or not contents.has(subject.estimand, "bias")
        if asked or (subject.values("rejection").value[false] < 0.9).any():
            yield subject.finding("Tests", text, 0.15 if asked else 0.01, "rejection", largest(false, -value))
    if (unknown := ~np.isnan(value) & ~null & ~false).any():
        text = f"the rejection rate for {subject.estimand} is {_span(subject, 'rejection', unknown)}."
        yield subject.finding("Tests", text, 0.1, "rejection", largest(unknown, value))


def against_bound(subject: Subject) -> tuple[Array, Array]:
    """The variance over the bound where the estimate seems unbiased, else NaN, and its side of 1.

    Where covariates are redrawn, the bound is itself an average that is good to about 0.5%.
    """
    contents, values = subject.contents, subject.values("variance")
    bound = contents.exact(subject.estimand, "variance", "cramer_rao").exact
    ratio = np.where(values.noted | (values.used < FEWEST), np.nan, values.value / bound)[:, subject.method]
    ratio[(subject.side("bias", 0) != 0) | np.isinf(ratio)] = np.nan
    signs = side(contents, "variance", values, bound, 0.005 * bound)[:, subject.method]
    return ratio, np.where(np.isnan(ratio), 0, signs)


def bound_findings(subject: Subject) -> Iterator[Finding]:
    ratio, signs = against_bound(subject)
    if (signs > 0).any():
        worst = largest(signs > 0, ratio)
        text = (
            f"the variance{subject.of()} is {ratio[worst]:.2f} times the Cramér-Rao bound{subject.at(worst)}."
        )
        yield subject.finding("Precision", text, 0.02, "empirical_se", worst)


def theory_findings(contents: Contents) -> Iterator[Finding]:
    checked, agreed = 0, True
    for estimand, measure in contents.summary.rows:
        values, off = contents.summary(estimand, measure), disagrees(contents, estimand, measure)
        checked += int((values.present & ~np.isnan(values.exact) & (values.used >= FEWEST)).sum())
        for method in np.flatnonzero(off.any(axis=0)):
            subject, agreed = Subject(contents, estimand, int(method)), False
            worst = largest(off[:, method], (abs(values.value - values.exact) / values.mcse)[:, method])
            exact = amount(measure, values.exact[worst, method], values.mcse[worst, method])
            text = (
                f"{in_sentence(LABELS[measure])}{subject.of('for')} is {subject.amount(measure, worst)}"
                f"{subject.at(worst)}, but theory says {exact}. The gap is beyond Monte Carlo error."
                f"{subject.extent('They disagree', off[:, method], ~np.isnan(values.exact[:, method]))}"
            )
            yield subject.finding("Theory", text, 10, measure, worst)
    if checked and agreed:
        text = f"No result differs from its exact value beyond Monte Carlo error ({checked:,} checked)."
        yield Finding("Theory", (), text)
