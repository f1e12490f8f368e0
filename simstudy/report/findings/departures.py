"""Where a method misses its target: coverage, bias, the size of a test, the bound, and theory."""

import re
from collections.abc import Iterator

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.evidence import FEWEST, miss_rate, side
from simstudy.report.contents import Contents
from simstudy.report.findings.estimator import Departure, Estimator, largest, scenarios
from simstudy.report.findings.finding import Finding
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


def _se_error(estimator: Estimator, scenario: int) -> str:
    ratio = estimator.value("se_ratio")[scenario]
    if ratio >= 1.95:
        return f"{ratio:.1f} times too large"
    return f"{percent(abs(ratio - 1), 0)} too {'large' if ratio > 1 else 'small'}"


def _bias_in_se(estimator: Estimator, measure: str = "bias") -> Array:
    return np.asarray(estimator.value(measure) / estimator.value("empirical_se"))


def _is_built_on_se(estimator: Estimator) -> bool:
    """Whether the interval may be the estimate ± a multiple of the SE."""
    description = estimator.contents.manifest.descriptions.get(estimator.name)
    words = description.details.get("interval", "") if description else ""
    return not words or bool(re.search(r"\b(wald|wald_link|t)\b", words.lower()))


def _caveat(estimator: Estimator) -> str:
    """What the method itself knows that may make its SE too small, and the mend."""
    description = estimator.contents.manifest.descriptions.get(estimator.name)
    caveat = description.caveats.get(estimator.estimand) if description else ""
    return f" {caveat}" if caveat else ""


def _reasons(estimator: Estimator, scenario: int, *, high: bool) -> str:
    """What else is amiss in a scenario, and would by itself move the coverage a quarter as far, or more."""
    level, miss, reasons = estimator.contents.manifest.level, 1 - estimator.value("coverage")[scenario], []

    def explains(ratio: float, bias: float) -> bool:
        return bool((miss_rate(level, ratio, bias) - (1 - level)) / (miss - (1 - level)) > 0.25)

    ratio, bias = estimator.value("se_ratio")[scenario], abs(_bias_in_se(estimator)[scenario])
    boundary, infinite = (estimator.value(rate)[scenario] for rate in ("boundary_rate", "infinite_rate"))
    built_on_se = _is_built_on_se(estimator)
    # More than the misses would mean that some other parameter is on its boundary.
    if not high and built_on_se and 0.25 * miss < boundary <= miss + 1e-12:
        reasons.append(f"{estimator.amount('boundary_rate', scenario)} of the fits are on the boundary")
    if high and infinite > 0.01:
        reasons.append(f"{estimator.amount('infinite_rate', scenario)} of the fits give an infinite estimate")
    if estimator.side("bias")[scenario] and explains(1, bias):
        reasons.append(f"the bias is {bias:.1f} times the empirical SE")
    if estimator.side("se_ratio")[scenario] and built_on_se and explains(ratio, 0):
        reasons.append(f"its SE is {_se_error(estimator, scenario)}")
    low = estimator.value("miss_low")[scenario] / miss
    misses = miss * estimator.values("coverage").used[scenario, estimator.method]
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


def _rate(
    estimator: Estimator, measure: str, departure: Departure, claim: str
) -> tuple[str, str, int, float]:
    """A rate against its target: the figure with its place, further sentences, the scenario and a weight."""
    target, value, where = estimator.contents.target(measure) or 0, estimator.value(measure), departure.where
    worst, word = _worst(departure, value - target), "above" if departure.high else "below"
    there = estimator.amount(measure, worst) + estimator.at(worst)
    if departure.pooled:
        figure, rate = f"{estimator.average(measure, where)} on average over {departure.pooled}", value[where]
        count = np.count_nonzero(where & (value > target if departure.high else value < target))
        share = "all" if count == where.sum() else f"{count:,}"
        more = f" It is {word} in {share} of them, and reaches {there}."
    else:
        figure, rate, more = there, value[worst], estimator.extent(claim, where, ~np.isnan(value))
        usable = estimator.reliable(measure)
        if not where[usable].all() and estimator.pooled_side(measure, usable) == (
            1 if departure.high else -1
        ):
            whole = scenarios(int(usable.sum()), len(usable))
            more += f" Over {whole} it averages {estimator.average(measure, usable)}."
    errors = (1 - np.mean(rate), 1 - target) if measure == "coverage" else (np.mean(rate), target)
    weight = _rate_weight(*errors) * (1 + where[~np.isnan(value)].mean()) / 2
    return f"{figure}, {word} the nominal {nominal(target)}", more, worst, weight


def coverage_findings(estimator: Estimator) -> Iterator[Finding]:
    blamed = set()
    for index, each in enumerate(estimator.departures("coverage")):
        claim = f"It covers too {'often' if each.high else 'rarely'}"
        figure, more, worst, weight = _rate(estimator, "coverage", each, claim)
        reasons = "" if each.pooled else _reasons(estimator, worst, high=each.high)
        if "its SE" in reasons:
            blamed.add(each.high)
        text = f"the interval{estimator.of('for')} covers {figure}{reasons}.{more}"
        text += "" if index else estimator.influences("coverage", worst)
        if not each.high:
            text += _caveat(estimator)
        yield estimator.finding("Coverage", text, weight, "coverage", worst)
    ratio = estimator.value("se_ratio")
    for each in estimator.departures("se_ratio"):
        worst = _worst(each, np.log(ratio))
        if abs(ratio[worst] - 1) > 0.05 and each.high not in blamed:
            text = f"the SE{estimator.of()} is {_se_error(estimator, worst)}{estimator.at(worst)}."
            text += estimator.extent(f"It is too {'large' if each.high else 'small'}", each.where, ratio > 0)
            if not each.high:
                text += _caveat(estimator)
            yield estimator.finding("Standard errors", text, min(abs(ratio[worst] - 1), 1), "se_ratio", worst)


def _bias_text(estimator: Estimator, measure: str, departure: Departure, worst: int) -> str:
    word, relative = "high" if departure.high else "low", abs(estimator.value("relative_bias")[worst])
    text = (
        f"the estimate{estimator.of()} is too {word} {'on average' if measure == 'bias' else 'at the median'}"
    )
    if departure.pooled:
        average = estimator.average(measure, departure.where)
        return f"{text}: over {departure.pooled}, its bias averages {average}."
    text += f": its {in_sentence(measure)} is {estimator.amount(measure, worst)}"
    if measure == "bias" and relative < 10:
        text += f" ({percent(relative, int(relative < 0.1))} of the truth)"
    among = ~np.isnan(estimator.value(measure))
    return f"{text}{estimator.at(worst)}.{estimator.extent(f'It is too {word}', departure.where, among)}"


def bias_findings(estimator: Estimator) -> Iterator[Finding]:
    for measure in ("bias", "median_bias"):
        value, shares = estimator.value(measure), estimator.value("relative_bias")
        for index, each in enumerate(estimator.departures(measure)):
            if measure == "median_bias":  # it speaks where the mean cannot
                each = Departure(each.high, each.where & estimator.values("bias").noted[:, estimator.method])
            if each.where.any():
                # As a share of the truth where there is one, because factors can change the scale.
                relative = measure == "bias" and np.isfinite(shares[each.where]).all()
                worst = _worst(each, np.sign(value) * abs(shares) if relative else value)
                text = _bias_text(estimator, measure, each, worst) + (
                    "" if index else estimator.influences(measure, worst)
                )
                sizes = np.nan_to_num(_bias_in_se(estimator, measure)[each.where], nan=0.1)
                weight = 2.5 * (abs(sizes.mean()) if each.pooled else abs(sizes).max())
                yield estimator.finding("Bias", text, min(weight, 4), measure, worst)


def rejection_findings(estimator: Estimator) -> Iterator[Finding]:
    contents = estimator.contents
    claim = (
        f"{estimator.estimand} = {plain(tested_value(contents.manifest, estimator.estimand, estimator.name))}"
    )
    for index, each in enumerate(estimator.departures(SIZE)):
        figure, more, worst, weight = _rate(
            estimator, SIZE, each, f"It is too {'high' if each.high else 'low'}"
        )
        text = f"the test of {claim} has a type I error of {figure}.{more}"
        text += "" if index else estimator.influences(SIZE, worst)
        if each.high:
            text += _caveat(estimator)
        yield estimator.finding("Tests", text, 0.99 * weight, SIZE, worst)
    # A study that sets its own h0, or has the null among its scenarios, is asking about power.
    asked = (
        contents.has(estimator.estimand, SIZE)
        or stated(contents.manifest, estimator.estimand, "h0") is not None
    )
    asked = asked or not contents.has(estimator.estimand, "bias")
    if (estimator.value(POWER) < (np.inf if asked else 0.9)).any():
        text = f"the power to reject {claim} is {estimator.span(POWER)}.{estimator.overstated_power()}"
        yield estimator.finding("Tests", text, 0.15 if asked else 0.01, POWER, estimator.ends(POWER)[0])
    if not np.isnan(estimator.value(UNKNOWN_NULL)).all():
        text = f"the rejection rate for {estimator.estimand} is {estimator.span(UNKNOWN_NULL)}."
        yield estimator.finding("Tests", text, 0.1, UNKNOWN_NULL, estimator.ends(UNKNOWN_NULL)[1])


def against_bound(estimator: Estimator) -> tuple[Array, Array]:
    """The variance over the bound where the estimate seems unbiased, else NaN, and its side of 1.

    Where covariates are redrawn, the bound is itself an average that is good to about 0.5%.
    """
    contents, values = estimator.contents, estimator.values("variance")
    bound = contents.exact(estimator.estimand, "variance", "cramer_rao").exact
    ratio = np.where(values.reliable, values.value / bound, np.nan)[:, estimator.method]
    ratio[(estimator.side("bias") != 0) | np.isinf(ratio)] = np.nan
    signs = side(values, bound, contents.tail, error=0.005 * bound)[:, estimator.method]
    return ratio, np.where(np.isnan(ratio), 0, signs)


def bound_findings(estimator: Estimator) -> Iterator[Finding]:
    ratio, signs = against_bound(estimator)
    if (signs > 0).any():
        worst = largest(signs > 0, ratio)
        text = f"the variance{estimator.of()} is {ratio[worst]:.2f} times the Cramér-Rao bound"
        text += f"{estimator.at(worst)}."
        yield estimator.finding("Precision", text, 0.02, "empirical_se", worst)


def theory_findings(contents: Contents) -> Iterator[Finding]:
    checked, agreed = 0, True
    for estimand, measure in contents.summary.rows:
        values, off = contents.summary(estimand, measure), contents.disagrees(estimand, measure)
        checked += int((values.present & ~np.isnan(values.exact) & (values.used >= FEWEST)).sum())
        for method in np.flatnonzero(off.any(axis=0)):
            estimator, agreed = Estimator(contents, estimand, int(method)), False
            worst = largest(off[:, method], (abs(values.value - values.exact) / values.mcse)[:, method])
            exact = amount(measure, values.exact[worst, method], values.mcse[worst, method])
            text = (
                f"{in_sentence(measure)}{estimator.of('for')} is {estimator.amount(measure, worst)}"
                f"{estimator.at(worst)}, but theory says {exact}. The gap is beyond Monte Carlo error."
                f"{estimator.extent('They disagree', off[:, method], ~np.isnan(values.exact[:, method]))}"
            )
            yield estimator.finding("Theory", text, 10, measure, worst)
    if checked and agreed:
        text = f"No result differs from its exact value beyond Monte Carlo error ({checked:,} checked)."
        yield Finding("Theory", (), text)
