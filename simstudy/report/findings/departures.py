"""Where a method misses its target: coverage, bias, the size of a test, the bound, and theory."""

import re
from collections.abc import Iterator

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.evidence import FEWEST, miss_rate, side
from simstudy.report.contents import Contents
from simstudy.report.findings.subject import Departure, Finding, Subject, largest, scenarios
from simstudy.report.hypotheses import stated, tested_value
from simstudy.report.words import (
    POWER,
    SIZE,
    UNKNOWN_NULL,
    amount,
    in_sentence,
    nominal,
    percent,
    plain,
    series,
)


def _se_error(subject: Subject, scenario: int) -> str:
    ratio = subject.value("se_ratio")[scenario]
    if ratio >= 1.95:
        return f"{ratio:.1f} times too large"
    return f"{percent(abs(ratio - 1), 0)} too {'large' if ratio > 1 else 'small'}"


def _bias_in_se(subject: Subject, measure: str = "bias") -> Array:
    return np.asarray(subject.value(measure) / subject.value("empirical_se"))


def _is_built_on_se(subject: Subject) -> bool:
    """Whether the interval may be the estimate ± a multiple of the SE."""
    description = subject.contents.manifest.descriptions.get(subject.name)
    words = description.details.get("interval", "") if description else ""
    return not words or bool(re.search(r"\b(wald|wald_link|t)\b", words.lower()))


def _caveat(subject: Subject) -> str:
    """What the method itself knows that may make its SE too small, and the mend."""
    description = subject.contents.manifest.descriptions.get(subject.name)
    caveat = description.caveats.get(subject.estimand) if description else ""
    return f" {caveat}" if caveat else ""


def _reasons(subject: Subject, scenario: int, *, high: bool) -> str:
    """What else is amiss in a scenario, and would by itself move the coverage a quarter as far, or more."""
    level, miss, reasons = subject.contents.manifest.level, 1 - subject.value("coverage")[scenario], []

    def explains(ratio: float, bias: float) -> bool:
        return bool((miss_rate(level, ratio, bias) - (1 - level)) / (miss - (1 - level)) > 0.25)

    ratio, bias = subject.value("se_ratio")[scenario], abs(_bias_in_se(subject)[scenario])
    boundary, infinite = (subject.value(rate)[scenario] for rate in ("boundary_rate", "infinite_rate"))
    built_on_se = _is_built_on_se(subject)
    # More than the misses would mean that some other parameter is on its boundary.
    if not high and built_on_se and 0.25 * miss < boundary <= miss + 1e-12:
        reasons.append(f"{subject.amount('boundary_rate', scenario)} of the fits are on the boundary")
    if high and infinite > 0.01:
        reasons.append(f"{subject.amount('infinite_rate', scenario)} of the fits give an infinite estimate")
    if subject.side("bias")[scenario] and explains(1, bias):
        reasons.append(f"the bias is {bias:.1f} times the empirical SE")
    if subject.side("se_ratio")[scenario] and built_on_se and explains(ratio, 0):
        reasons.append(f"its SE is {_se_error(subject, scenario)}")
    low = subject.value("miss_low")[scenario] / miss
    misses = miss * subject.values("coverage").used[scenario, subject.method]
    if not (reasons or high) and abs(low - 0.5) > max(0.25, 2 / np.sqrt(misses)):
        share = percent(round(max(low, 1 - low), 9), 0).replace("100%", "all")
        reasons.append(f"{share} of the misses fall {'below' if low > 0.5 else 'above'} the truth")
    return f": {series(reasons)}" if reasons else ""


def _rate_weight(rate: float, target: float) -> float:
    """Too many errors matter more than too few."""
    if rate > target:
        return float(np.log(rate / target))
    return 0.6 * float(np.log(target / max(rate, target / 10)))


def _worst(departure: Departure, gap: Array) -> int:
    return largest(departure.where, gap if departure.high else -gap)


def _rate(subject: Subject, measure: str, departure: Departure, claim: str) -> tuple[str, str, int, float]:
    """A rate against its target: the figure with its place, further sentences, the scenario and a weight."""
    target, value, where = subject.contents.target(measure) or 0, subject.value(measure), departure.where
    worst, word = _worst(departure, value - target), "above" if departure.high else "below"
    there = subject.amount(measure, worst) + subject.at(worst)
    if departure.pooled:
        figure, rate = f"{subject.average(measure, where)} on average over {departure.pooled}", value[where]
        count = np.count_nonzero(where & (value > target if departure.high else value < target))
        share = "all" if count == where.sum() else f"{count:,}"
        more = f" It is {word} in {share} of them, and reaches {there}."
    else:
        figure, rate, more = there, value[worst], subject.extent(claim, where, ~np.isnan(value))
        usable = subject.reliable(measure)
        if not where[usable].all() and subject.pooled_side(measure, usable) == (1 if departure.high else -1):
            whole = scenarios(int(usable.sum()), len(usable))
            more += f" Over {whole} it averages {subject.average(measure, usable)}."
    errors = (1 - np.mean(rate), 1 - target) if measure == "coverage" else (np.mean(rate), target)
    weight = _rate_weight(*errors) * (1 + where[~np.isnan(value)].mean()) / 2
    return f"{figure}, {word} the nominal {nominal(target)}", more, worst, weight


def coverage_findings(subject: Subject) -> Iterator[Finding]:
    blamed = set()
    for index, each in enumerate(subject.departures("coverage")):
        claim = f"It covers too {'often' if each.high else 'rarely'}"
        figure, more, worst, weight = _rate(subject, "coverage", each, claim)
        reasons = "" if each.pooled else _reasons(subject, worst, high=each.high)
        if "its SE" in reasons:
            blamed.add(each.high)
        text = f"the interval{subject.of('for')} covers {figure}{reasons}.{more}"
        text += ("" if index else subject.influences("coverage", worst)) + _caveat(subject) * (not each.high)
        yield subject.finding("Coverage", text, weight, "coverage", worst)
    ratio = subject.value("se_ratio")
    for each in subject.departures("se_ratio"):
        worst = _worst(each, np.log(ratio))
        if abs(ratio[worst] - 1) > 0.05 and each.high not in blamed:
            text = f"the SE{subject.of()} is {_se_error(subject, worst)}{subject.at(worst)}."
            text += subject.extent(f"It is too {'large' if each.high else 'small'}", each.where, ratio > 0)
            text += _caveat(subject) * (not each.high)
            yield subject.finding("Standard errors", text, min(abs(ratio[worst] - 1), 1), "se_ratio", worst)


def _bias_text(subject: Subject, measure: str, departure: Departure, worst: int) -> str:
    word, relative = "high" if departure.high else "low", abs(subject.value("relative_bias")[worst])
    text = (
        f"the estimate{subject.of()} is too {word} {'on average' if measure == 'bias' else 'at the median'}"
    )
    if departure.pooled:
        return (
            f"{text}: over {departure.pooled}, its bias averages {subject.average(measure, departure.where)}."
        )
    text += f": its {in_sentence(measure)} is {subject.amount(measure, worst)}"
    if measure == "bias" and relative < 10:
        text += f" ({percent(relative, int(relative < 0.1))} of the truth)"
    among = ~np.isnan(subject.value(measure))
    return f"{text}{subject.at(worst)}.{subject.extent(f'It is too {word}', departure.where, among)}"


def bias_findings(subject: Subject) -> Iterator[Finding]:
    for measure in ("bias", "median_bias"):
        value, shares = subject.value(measure), subject.value("relative_bias")
        for index, each in enumerate(subject.departures(measure)):
            if measure == "median_bias":  # it speaks where the mean cannot
                each = Departure(each.high, each.where & subject.values("bias").noted[:, subject.method])
            if each.where.any():
                # As a share of the truth where there is one, because factors can change the scale.
                relative = measure == "bias" and np.isfinite(shares[each.where]).all()
                worst = _worst(each, np.sign(value) * abs(shares) if relative else value)
                text = _bias_text(subject, measure, each, worst) + (
                    "" if index else subject.influences(measure, worst)
                )
                sizes = np.nan_to_num(_bias_in_se(subject, measure)[each.where], nan=0.1)
                weight = 2.5 * (abs(sizes.mean()) if each.pooled else abs(sizes).max())
                yield subject.finding("Bias", text, min(weight, 4), measure, worst)


def rejection_findings(subject: Subject) -> Iterator[Finding]:
    contents = subject.contents
    claim = f"{subject.estimand} = {plain(tested_value(contents.manifest, subject.estimand, subject.name))}"
    for index, each in enumerate(subject.departures(SIZE)):
        figure, more, worst, weight = _rate(
            subject, SIZE, each, f"It is too {'high' if each.high else 'low'}"
        )
        text = f"the test of {claim} has a type I error of {figure}.{more}"
        text += ("" if index else subject.influences(SIZE, worst)) + _caveat(subject) * each.high
        yield subject.finding("Tests", text, 0.99 * weight, SIZE, worst)
    # A study that sets its own h0, or has the null among its scenarios, is asking about power.
    asked = (
        contents.has(subject.estimand, SIZE) or stated(contents.manifest, subject.estimand, "h0") is not None
    )
    asked = asked or not contents.has(subject.estimand, "bias")
    if (subject.value(POWER) < (np.inf if asked else 0.9)).any():
        text = f"the power to reject {claim} is {subject.span(POWER)}.{subject.overstated_power()}"
        yield subject.finding("Tests", text, 0.15 if asked else 0.01, POWER, subject.ends(POWER)[0])
    if not np.isnan(subject.value(UNKNOWN_NULL)).all():
        text = f"the rejection rate for {subject.estimand} is {subject.span(UNKNOWN_NULL)}."
        yield subject.finding("Tests", text, 0.1, UNKNOWN_NULL, subject.ends(UNKNOWN_NULL)[1])


def against_bound(subject: Subject) -> tuple[Array, Array]:
    """The variance over the bound where the estimate seems unbiased, else NaN, and its side of 1.

    Where covariates are redrawn, the bound is itself an average that is good to about 0.5%.
    """
    contents, values = subject.contents, subject.values("variance")
    bound = contents.exact(subject.estimand, "variance", "cramer_rao").exact
    ratio = np.where(values.reliable, values.value / bound, np.nan)[:, subject.method]
    ratio[(subject.side("bias") != 0) | np.isinf(ratio)] = np.nan
    signs = side(values, bound, contents.tail, error=0.005 * bound)[:, subject.method]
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
        values, off = contents.summary(estimand, measure), contents.disagrees(estimand, measure)
        checked += int((values.present & ~np.isnan(values.exact) & (values.used >= FEWEST)).sum())
        for method in np.flatnonzero(off.any(axis=0)):
            subject, agreed = Subject(contents, estimand, int(method)), False
            worst = largest(off[:, method], (abs(values.value - values.exact) / values.mcse)[:, method])
            exact = amount(measure, values.exact[worst, method], values.mcse[worst, method])
            text = (
                f"{in_sentence(measure)}{subject.of('for')} is {subject.amount(measure, worst)}"
                f"{subject.at(worst)}, but theory says {exact}. The gap is beyond Monte Carlo error."
                f"{subject.extent('They disagree', off[:, method], ~np.isnan(values.exact[:, method]))}"
            )
            yield subject.finding("Theory", text, 10, measure, worst)
    if checked and agreed:
        text = f"No result differs from its exact value beyond Monte Carlo error ({checked:,} checked)."
        yield Finding("Theory", (), text)
