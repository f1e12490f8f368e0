"""The few sentences that a report opens with. Each weighs all the methods over all the scenarios."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.measures import ranking
from simstudy.measures.pooling import DIRECTED
from simstudy.measures.sample_size import SampleSize
from simstudy.measures.targets import Evidence
from simstudy.report.aim import answered_measures, planned_measure, wanted_rate
from simstudy.report.contents import Contents
from simstudy.report.findings.estimator import Estimator, estimators, scenarios
from simstudy.report.findings.finding import Finding
from simstudy.report.findings.naming import MOST_NAMED, named, reaching, with_named
from simstudy.report.sample_sizes import needed_sizes, size_factor
from simstudy.report.words import (
    POWER,
    SIZE,
    STATUS_RATES,
    UNKNOWN_NULL,
    counted,
    in_sentence,
    nominal,
    percent,
    plain,
    series,
)

_MOST_SIZES = 6


def _evidence(methods: Sequence[Estimator], measure: str) -> dict[Estimator, Evidence]:
    return {each: each[measure] for each in methods}


def _reversal(methods: Mapping[Estimator, Evidence], score: ranking.Score) -> str:
    """Who leads at each level of a factor, if no method leads at all of them."""
    factors = next(iter(methods)).contents.factors
    if not (found := ranking.reversal(methods, score, [each.codes for each in factors])):
        return ""
    factor, leading = factors[found[0]], found[1]
    return "; ".join(
        f"with {named(best)} at {factor.name} = {series([factor.texts[each] for each in levels], 5)}"
        for best, levels in leading.items()
    )


def _nearest(methods: Sequence[Estimator], measure: str) -> str:
    """A sentence on the best of some methods. An interval that is infinite covers, and is of no use."""
    contents, target = methods[0].contents, methods[0].contents.target(measure) or 0
    finite = [each for each in methods if not np.nanmax(each["infinite_rate"].value) > 0] or methods
    if len(finite) < len(methods):
        return f" Of those, only {named(finite)} gave no infinite estimate."
    nearest, rest = ranking.leaders(_evidence(methods, measure), ranking.squared_gap(target))
    names = f"{'are' if nearest[1:] else 'is'} {named(nearest, lambda each: each.range(measure))}"
    average = " overall" if len(contents.scenarios) > 1 else ""
    return f" Of those, the nearest to {nominal(target)}{average} {names}." if rest else ""


def _against_nominal(methods: Sequence[Estimator], measure: str) -> str:
    """Which methods keep to the nominal coverage, or to a test's level."""
    contents, above = methods[0].contents, measure == SIZE  # the side on which the promise is broken
    promise, name = nominal(contents.target(measure) or 0), in_sentence(measure) + methods[0].of("for")
    sides = {each.method: {found.high for found in each.departures(measure)} for each in methods}
    broken = [each for each in methods if above in sides[each.method]]
    broken.sort(key=lambda each: np.nanmax(each[measure].value * (1 if above else -1)))
    breaks, fault = ("exceeds", "excess over") if above else ("falls short of", "shortfall from")
    if len(contents.methods) == 1:
        verdict = f"It {breaks} {promise}." if broken else f"No {fault} {promise} is found."
        return f"The {name} is {methods[0].range(measure)}. {verdict}"
    worst = f"{breaks} {promise} with {named(broken, reaching(measure, high=above))}." if broken else ""
    if kept := [each for each in methods if each not in broken]:
        text = f"No {fault} {promise} is found in the {name} with {named(kept, whole='any')}."
        if not above:
            text += _nearest(kept, measure)
        if broken:
            text += f" It {worst}"
    else:
        text = f"The {name} {worst}{_nearest(methods, measure)}"
    if not above and (cautious := [each for each in methods if True in sides[each.method]]):
        text += f" It is higher than it need be with {named(cautious, reaching(measure, high=True))}."
    return text


def _bias(methods: Sequence[Estimator], measure: str) -> str:
    if not (methods := [each for each in methods if each[measure].reliable.any()]):
        return ""

    def sizes(each: Estimator) -> Array:
        return np.where(each[measure].noted, np.nan, abs(each[measure].value))

    def worst(each: Estimator) -> str:
        several = len(each.contents.scenarios) > 1
        return ("at worst " if several else "") + each.amount(measure, int(np.nanargmax(sizes(each))))

    biased = [each for each in methods if each.departures(measure) or np.isinf(each[measure].value).any()]
    biased.sort(key=lambda each: np.nanmax(sizes(each)))
    clear = [each for each in methods if each not in biased]
    name = in_sentence(measure) + methods[0].of("for")
    if len(clear) == len(methods[0].contents.methods):
        return f"No {name} is found."
    if not biased:
        return f"No {name} is found with {named(clear)}."
    found = f"There is {name} {with_named(biased, worst)}."
    return found + (f" None is found with {named(clear)}." if clear else "")


def _where(among: Array) -> str:
    if among.all():
        return ""
    return f", in the {scenarios(int(among.sum()), len(among))} where all can be compared"


def _precision(methods: Sequence[Estimator], measure: str) -> str:
    """By the geometric mean over scenarios, since factors can change the scale."""
    evidence = _evidence(methods, measure)
    among = ranking.comparable(evidence.values())
    if not (methods[1:] and among.any() and all((each.value[among] > 0).all() for each in evidence.values())):
        return ""
    best, rest = ranking.leaders(evidence, ranking.logarithm)
    name, where = f"{in_sentence(measure)}{methods[0].of('for')}", _where(among)
    if levels := _reversal(evidence, ranking.logarithm):
        return f"The {name} is smallest {levels}{where}."
    average = " on average" if int(among.sum()) > 1 else ""
    if not rest:
        return f"No difference in {name} is found between the methods{average}{where}."

    def excess(each: Estimator) -> str:
        ratio = ranking.geometric_ratio(each[measure], best[0][measure], among)
        return f"by {percent(ratio - 1, 0)}" if ratio < 2 else f"{ratio:.1f} times"

    text = f"The {name} is smallest{average} with {named(best)}{where}."
    return f"{text} It is larger with {named(rest, excess)}."


def _too_liberal(methods: Sequence[Estimator], measure: str = POWER) -> str:
    liberal = [each for each in methods if measure == POWER and each.overstated_power()]
    return f" But {named(liberal)} may reject too readily." if liberal else ""


def _untargeted(methods: Sequence[Estimator], measure: str) -> str:
    """Of a measure that has no target, and of which more need not be better."""
    first, evidence = methods[0], _evidence(methods, measure)
    among = ranking.comparable(evidence.values())
    article = "The measure" if measure in first.contents.own_measures else "The"
    name = f"{article} {in_sentence(measure)}{first.of('for')}"
    if first.estimand in first.contents.outcomes and measure == "mean":
        name = f"The mean of {first.estimand}"
    if len(methods) == 1:
        several = len(first.contents.factors) > 1
        if len(first.contents.methods) > 1:
            name += f" with {first.name}"
        return f"{name} is {first.span(measure)}.{first.influences(measure) if several else ''}"
    highest, rest = ranking.leaders(evidence, ranking.negative)
    if levels := _reversal(evidence, ranking.negative):
        return f"{name} is highest {levels}{_where(among)}.{_too_liberal(methods, measure)}"
    if not rest:
        ranges = f"{name} is, by method: {named(methods, lambda each: each.range(measure))}."
        compared = among.any() and measure in DIRECTED
        return f"{ranges} They are not found to differ overall." if compared else ranges
    high, low = (named(each, lambda one: one.average(measure, among)) for each in (highest, rest))
    average = " on average" if int(among.sum()) > 1 else ""
    text = f"{name} is highest{average} with {high}, and lower with {low}{_where(among)}."
    return text + _too_liberal(highest, measure)


def _size_text(found: SampleSize) -> str:
    if found.side:
        return f"{'at most' if found.side < 0 else 'more than'} {plain(found.size)}"
    return f"about {found.rounded_up:,}"


def sample_size_answer(methods: Sequence[Estimator]) -> str:
    """It is empty unless the sample size varies."""
    contents, estimand = methods[0].contents, methods[0].estimand
    needed, factor = list(needed_sizes(contents, estimand)), size_factor(contents)
    if factor is None or not needed:
        return ""
    parts = []
    for each in methods[:MOST_NAMED]:
        own = [one for one in needed if one.method == each.method]
        if many := len(own) > max(_MOST_SIZES // len(methods), 2):
            own.sort(key=lambda one: (one.found.size, one.found.side))
            own = [own[0], own[-1]]
        texts = [_size_text(one.found) + (f" at {one.where}" if one.where else "") for one in own]
        text = "from " + " to ".join(texts) if many else series(texts)
        if own:
            parts.append((f"with {each.name}, " if len(contents.methods) > 1 else "") + text)
    text = f"For {wanted_rate(contents, estimand)}{methods[0].of('for')}, {factor.name} must be"
    text += f"{':' if len(contents.methods) > 1 else ''} {'; '.join(parts)}."
    rates = contents.summary(estimand, planned_measure(contents, estimand))
    if (rates.present & (rates.used < contents.fits.total)).any():
        text += " A replicate without a p-value counts here as not rejecting."
    return text + _too_liberal(methods)


def _failures(methods: Sequence[Estimator]) -> Iterator[tuple[str, str]]:
    contents = methods[0].contents
    for measure, start in (("infinite_rate", "Estimates are infinite"), ("failure_rate", "Fits fail")):
        if affected := [each for each in methods if np.nanmax(each[measure].value) > 0]:
            yield measure, f"{start} {with_named(affected, reaching(measure, high=True))}."
    if helped := [each for each in methods if each.method in contents.fits.fallbacks]:
        fits = named(helped, lambda each: counted(contents.fits.fell_back[:, each.method].sum(), "fit"))
        yield "", f"Fits failed, and fell back on another method, with {fits}."


@np.errstate(all="ignore")
def answer(contents: Contents, estimand: str, lead: str) -> list[Finding]:
    """The measure `lead` comes first. Power is spoken of only if it leads, or there is only a test."""
    measures = answered_measures(contents, estimand, lead)
    if lead not in (POWER, UNKNOWN_NULL) and contents.has(estimand, "bias"):
        measures = [name for name in measures if name != POWER]
    judges = {
        "coverage": _against_nominal,
        SIZE: _against_nominal,
        "bias": _bias,
        "median_bias": _bias,
        "rmse": _precision,
    }
    found = []
    for measure in measures:
        methods = estimators(contents, estimand, measure)
        text = sample_size_answer(methods) if measure == planned_measure(contents, estimand) else ""
        found.append((measure, text or judges.get(measure, _untargeted)(methods, measure)))
    failures = list(_failures(estimators(contents, estimand))) if estimand else []
    if failures:
        place = 0 if lead in STATUS_RATES else len(found)
        found.insert(place, (failures[0][0], " ".join(text for _, text in failures)))
    return [Finding("Answer", (), text, 0, estimand, measure) for measure, text in found if text]
