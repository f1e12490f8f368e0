"""Where a method misses its target: coverage, bias, the size of a test, the bound, and theory."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.evidence import FEWEST
from simstudy.measures.targets import Departure, against_bound, explains_coverage, is_lopsided
from simstudy.report.contents import Contents
from simstudy.report.findings.estimator import Estimator, largest, scenarios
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
    ratio = estimator["se_ratio"].value[scenario]
    if ratio >= 1.95:
        return f"{ratio:.1f} times too large"
    return f"{percent(abs(ratio - 1), 0)} too {'large' if ratio > 1 else 'small'}"


def _bias_in_se(estimator: Estimator, measure: str = "bias") -> Array:
    return np.asarray(estimator[measure].value / estimator["empirical_se"].value)


def _caveat(estimator: Estimator) -> str:
    """What the method itself knows that may make its SE too small, and the mend."""
    description = estimator.contents.manifest.descriptions.get(estimator.name)
    caveat = description.caveats.get(estimator.estimand) if description else ""
    return f" {caveat}" if caveat else ""


def _reasons(estimator: Estimator, scenario: int, *, high: bool) -> dict[str, str]:
    """What else is amiss in a scenario, and would by itself move the coverage much of the way."""
    manifest, coverage, reasons = estimator.contents.manifest, estimator["coverage"].value[scenario], {}
    explains, miss = partial(explains_coverage, manifest.level, coverage), 1 - coverage
    ratio, bias = estimator["se_ratio"].value[scenario], abs(_bias_in_se(estimator)[scenario])
    boundary, infinite = (estimator[rate].value[scenario] for rate in ("boundary_rate", "infinite_rate"))
    description = manifest.descriptions.get(estimator.name)
    uses_se = not description or description.interval_uses_se
    # More than the misses would mean that some other parameter is on its boundary.
    if not high and uses_se and 0.25 * miss < boundary <= miss + 1e-12:
        reasons["boundary"] = f"{estimator.amount('boundary_rate', scenario)} of the fits are on the boundary"
    if high and infinite > 0.01:
        share = estimator.amount("infinite_rate", scenario)
        reasons["infinite"] = f"{share} of the fits give an infinite estimate"
    if estimator["bias"].side()[scenario] and explains(bias=bias):
        reasons["bias"] = f"the bias is {bias:.1f} times the empirical SE"
    if estimator["se_ratio"].side()[scenario] and uses_se and explains(se_ratio=ratio):
        reasons["se"] = f"its SE is {_se_error(estimator, scenario)}"
    low = estimator["miss_low"].value[scenario] / miss
    if not (reasons or high) and is_lopsided(low, miss * estimator["coverage"].used[scenario]):
        share = percent(round(max(low, 1 - low), 9), 0).replace("100%", "all")
        reasons["skew"] = f"{share} of the misses fall {'below' if low > 0.5 else 'above'} the truth"
    return reasons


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
    target, value, where = estimator.contents.target(measure) or 0, estimator[measure].value, departure.where
    worst, word = _worst(departure, value - target), "above" if departure.high else "below"
    there = estimator.amount(measure, worst) + estimator.at(worst)
    if departure.pooled:
        figure, rate = f"{estimator.average(measure, where)} on average over {departure.pooled}", value[where]
        count = np.count_nonzero(where & (value > target if departure.high else value < target))
        share = "all" if count == where.sum() else f"{count:,}"
        more = f" It is {word} in {share} of them, and reaches {there}."
    else:
        figure, rate, more = there, value[worst], estimator.extent(claim, where, ~np.isnan(value))
        usable, sign = estimator[measure].reliable, 1 if departure.high else -1
        if not where[usable].all() and estimator[measure].pooled_side(usable) == sign:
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
        reasons = {} if each.pooled else _reasons(estimator, worst, high=each.high)
        if "se" in reasons:
            blamed.add(each.high)
        because = f": {series([*reasons.values()])}" if reasons else ""
        text = f"the interval{estimator.of('for')} covers {figure}{because}.{more}"
        text += "" if index else estimator.influences("coverage", worst)
        if not each.high:
            text += _caveat(estimator)
        yield estimator.finding("Coverage", text, weight, "coverage", worst)
    ratio = estimator["se_ratio"].value
    for each in estimator.departures("se_ratio"):
        worst = _worst(each, np.log(ratio))
        if abs(ratio[worst] - 1) > 0.05 and each.high not in blamed:
            text = f"the SE{estimator.of()} is {_se_error(estimator, worst)}{estimator.at(worst)}."
            text += estimator.extent(f"It is too {'large' if each.high else 'small'}", each.where, ratio > 0)
            if not each.high:
                text += _caveat(estimator)
            yield estimator.finding("Standard errors", text, min(abs(ratio[worst] - 1), 1), "se_ratio", worst)


def _bias_text(estimator: Estimator, measure: str, departure: Departure, worst: int) -> str:
    word, relative = "high" if departure.high else "low", abs(estimator["relative_bias"].value[worst])
    text = (
        f"the estimate{estimator.of()} is too {word} {'on average' if measure == 'bias' else 'at the median'}"
    )
    if departure.pooled:
        average = estimator.average(measure, departure.where)
        return f"{text}: over {departure.pooled}, its bias averages {average}."
    text += f": its {in_sentence(measure)} is {estimator.amount(measure, worst)}"
    if measure == "bias" and relative < 10:
        text += f" ({percent(relative, int(relative < 0.1))} of the truth)"
    among = estimator[measure].present
    return f"{text}{estimator.at(worst)}.{estimator.extent(f'It is too {word}', departure.where, among)}"


def bias_findings(estimator: Estimator) -> Iterator[Finding]:
    for measure in ("bias", "median_bias"):
        value, shares = estimator[measure].value, estimator["relative_bias"].value
        for index, each in enumerate(estimator.departures(measure)):
            if measure == "median_bias":  # it speaks where the mean cannot
                each = Departure(each.high, each.where & estimator["bias"].noted)
            if each.where.any():
                # As a share of the truth where there is one, because factors can change the scale.
                relative = measure == "bias" and np.isfinite(shares[each.where]).all()
                worst = _worst(each, np.sign(value) * abs(shares) if relative else value)
                text = _bias_text(estimator, measure, each, worst)
                text += "" if index else estimator.influences(measure, worst)
                sizes = np.nan_to_num(_bias_in_se(estimator, measure)[each.where], nan=0.1)
                weight = 2.5 * (abs(sizes.mean()) if each.pooled else abs(sizes).max())
                yield estimator.finding("Bias", text, min(weight, 4), measure, worst)


def rejection_findings(estimator: Estimator) -> Iterator[Finding]:
    contents, estimand = estimator.contents, estimator.estimand
    claim = f"{estimand} = {plain(tested_value(contents.manifest, estimand, estimator.name))}"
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
    asked = contents.has(estimand, SIZE) or stated(contents.manifest, estimand, "h0") is not None
    asked = asked or not contents.has(estimand, "bias")
    if (estimator[POWER].value < (np.inf if asked else 0.9)).any():
        text = f"the power to reject {claim} is {estimator.span(POWER)}.{estimator.overstated_power()}"
        yield estimator.finding("Tests", text, 0.15 if asked else 0.01, POWER, estimator[POWER].ends[0])
    if estimator[UNKNOWN_NULL].present.any():
        text = f"the rejection rate for {estimand} is {estimator.span(UNKNOWN_NULL)}."
        yield estimator.finding("Tests", text, 0.1, UNKNOWN_NULL, estimator[UNKNOWN_NULL].ends[1])


def efficiency(estimator: Estimator) -> tuple[Array, Array]:
    bound = estimator.contents.exact(estimator.estimand, "variance", "cramer_rao").exact[:, estimator.method]
    return against_bound(estimator["variance"], estimator["bias"], bound)


def bound_findings(estimator: Estimator) -> Iterator[Finding]:
    ratio, signs = efficiency(estimator)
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
