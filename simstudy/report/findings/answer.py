"""The few sentences that a report opens with. Each weighs all the methods over all the scenarios."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.pooling import difference
from simstudy.measures.sample_size import SampleSize
from simstudy.report.contents import Contents
from simstudy.report.design import Factor
from simstudy.report.findings.subject import Finding, Subject, scenarios, subjects
from simstudy.report.question import needed_sizes, size_factor, wanted_power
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

_MOST_NAMED = 6  # methods in one list. The table beside the answer has them all
_MOST_SIZES = 6
Score = Callable[[Array], tuple[Array, Array]]  # each value's score, and its derivative


def _names(
    methods: Sequence[Subject], detail: Callable[[Subject], str] = lambda _: "", whole: str = "every"
) -> str:
    """Methods with the same detail share it."""
    shared: dict[str, list[str]] = {}
    for each in methods:
        shared.setdefault(detail(each), []).append(each.name)
    every = len(shared) == 1 and len(methods) == len(methods[0].contents.methods) > 2
    parts = [
        (f"{whole} method" if every else series(names, _MOST_NAMED)) + f" ({text})" * bool(text)
        for text, names in shared.items()
    ]
    return "; ".join(parts) if 1 < len(parts) < len(methods) else series(parts, _MOST_NAMED)


def _with(methods: Sequence[Subject], detail: Callable[[Subject], str]) -> str:
    """To follow a claim. The only method of a study needs no naming."""
    return f"with {_names(methods, detail)}" if methods[0].contents.methods[1:] else f"({detail(methods[0])})"


def _reaching(measure: str, *, high: bool) -> Callable[[Subject], str]:
    """What gives a method's highest value, or its lowest."""

    def detail(each: Subject) -> str:
        several = np.count_nonzero(~np.isnan(each.value(measure))) > 1
        return f"{'up' if high else 'down'} to " * bool(several) + each.amount(
            measure, each.ends(measure)[high]
        )

    return detail


def _shared(methods: Sequence[Subject], measure: str) -> Array:
    """The scenarios in which the methods can be compared."""
    return np.asarray(np.all([each.reliable(measure) for each in methods], axis=0))


def _leaders(
    methods: Sequence[Subject], measure: str, score: Score, among: Array | bool = True
) -> tuple[list[Subject], list[Subject]]:
    """Those with the lowest mean score, up to Monte Carlo error, and the others. Both are best first."""
    among, tail = among & _shared(methods, measure), methods[0].contents.tail
    if not among.any():
        return list(methods), []
    ranked = sorted(methods, key=lambda each: score(each.value(measure)[among])[0].mean())

    def is_behind(other: Subject) -> bool:
        its, best = (each.series(measure, among).scored(score) for each in (other, ranked[0]))
        return difference(its, best, tail) > 0

    behind = [each for each in ranked[1:] if is_behind(each)]
    return [each for each in ranked if each not in behind], behind


def _reversal(methods: Sequence[Subject], measure: str, score: Score) -> str:
    """Who leads at each level of a factor, if no method leads at all of them."""
    shared = _shared(methods, measure)
    scores = np.array([score(each.value(measure)[shared])[0] for each in methods])

    def best_by_level(factor: Factor) -> float:
        codes = factor.codes[shared]
        return float(sum(scores[:, codes == level].sum(axis=1).min() for level in np.unique(codes)))

    for factor in sorted(methods[0].contents.factors, key=best_by_level):
        levels: dict[tuple[int, ...], list[str]] = {}
        for level in np.unique(factor.codes[shared]):
            best, _ = _leaders(methods, measure, score, factor.codes == level)
            levels.setdefault(tuple(sorted(map(methods.index, best))), []).append(factor.texts[level])
        if levels and not set.intersection(*map(set, levels)):
            return "; ".join(
                f"with {_names([methods[each] for each in best])} at {factor.name} = {series(texts, 5)}"
                for best, texts in levels.items()
            )
    return ""


def _nearest(methods: Sequence[Subject], measure: str) -> str:
    """A sentence on the best of some methods. An interval that is infinite covers, and is of no use."""
    contents, target = methods[0].contents, methods[0].contents.target(measure) or 0
    finite = [each for each in methods if not np.nanmax(each.value("infinite_rate")) > 0] or methods
    if len(finite) < len(methods):
        return f" Of those, only {_names(finite)} gave no infinite estimate."
    nearest, rest = _leaders(methods, measure, lambda v: (abs(v - target), np.sign(v - target)))
    named = f"{'are' if nearest[1:] else 'is'} {_names(nearest, lambda each: each.range(measure))}"
    average = " on average" * (len(contents.scenarios) > 1)
    return f" Of those, the nearest to {nominal(target)}{average} {named}." * bool(rest)


def _held(methods: Sequence[Subject], measure: str) -> str:
    """Which methods keep the promise of a coverage or of a test's level."""
    contents, above = methods[0].contents, measure == SIZE  # the side on which the promise is broken
    promise, name = nominal(contents.target(measure) or 0), in_sentence(measure) + methods[0].of("for")
    sides = {each.method: {found.high for found in each.departures(measure)} for each in methods}
    broken = [each for each in methods if above in sides[each.method]]
    broken.sort(key=lambda each: np.nanmax(each.value(measure) * (1 if above else -1)))
    breaks, fault = ("exceeds", "excess over") if above else ("falls short of", "shortfall from")
    if len(contents.methods) == 1:
        verdict = f"It {breaks} {promise}." if broken else f"No {fault} {promise} is found."
        return f"The {name} is {methods[0].range(measure)}. {verdict}"
    worst = f"{breaks} {promise} with {_names(broken, _reaching(measure, high=above))}." if broken else ""
    if kept := [each for each in methods if each not in broken]:
        text = f"No {fault} {promise} is found in the {name} with {_names(kept, whole='any')}."
        text += _nearest(kept, measure) * (not above) + f" It {worst}" * bool(broken)
    else:
        text = f"The {name} {worst}{_nearest(methods, measure)}"
    if not above and (cautious := [each for each in methods if True in sides[each.method]]):
        text += f" It is higher than it need be with {_names(cautious, _reaching(measure, high=True))}."
    return text


def _bias(methods: Sequence[Subject], measure: str) -> str:
    if not (methods := [each for each in methods if each.reliable(measure).any()]):
        return ""

    def sizes(each: Subject) -> Array:
        return np.where(each.values(measure).noted[:, each.method], np.nan, abs(each.value(measure)))

    def worst(each: Subject) -> str:
        several = len(each.contents.scenarios) > 1
        return "at worst " * several + each.amount(measure, int(np.nanargmax(sizes(each))))

    biased = [each for each in methods if each.departures(measure) or np.isinf(each.value(measure)).any()]
    biased.sort(key=lambda each: np.nanmax(sizes(each)))
    clear, name = (
        [each for each in methods if each not in biased],
        in_sentence(measure) + methods[0].of("for"),
    )
    if not biased:
        return (
            f"No {name} is found{f' with {_names(clear)}' * (len(clear) < len(methods[0].contents.methods))}."
        )
    found = f"There is {name} {_with(biased, worst)}."
    return found + (f" None is found with {_names(clear)}." if clear else "")


def _logarithm(values: Array) -> tuple[Array, Array]:
    return np.log(values), 1 / values


def _negative(values: Array) -> tuple[Array, Array]:
    return -values, -np.ones(len(values))


def _precision(methods: Sequence[Subject], measure: str) -> str:
    """By the geometric mean over scenarios, since factors can change the scale."""
    among = _shared(methods, measure)
    if (
        len(methods) < 2
        or not among.any()
        or not all((each.value(measure)[among] > 0).all() for each in methods)
    ):
        return ""
    best, rest = _leaders(methods, measure, _logarithm)
    name, where = f"{in_sentence(measure)}{methods[0].of('for')}", ""
    if not among.all():
        where = f", in the {scenarios(int(among.sum()), len(among))} where all can be compared"
    if reversal := _reversal(methods, measure, _logarithm):
        return f"The {name} is smallest {reversal}{where}."
    average = " on average" * (int(among.sum()) > 1)
    if not rest:
        return f"No difference in {name} is found between the methods{average}{where}."

    def excess(each: Subject) -> str:
        ratio = np.exp(np.log(each.value(measure)[among] / best[0].value(measure)[among]).mean())
        return f"by {percent(ratio - 1, 0)}" if ratio < 2 else f"{ratio:.1f} times"

    text = f"The {name} is smallest{average} with {_names(best)}{where}."
    return f"{text} It is larger with {_names(rest, excess)}."


def _too_ready(methods: Sequence[Subject]) -> str:
    return f" But {_names(methods)} may reject too readily." if methods else ""


def _level(methods: Sequence[Subject], measure: str) -> str:
    """Of a measure that has no target, and of which more need not be better."""
    first, among = methods[0], _shared(methods, measure)
    name = f"The {in_sentence(measure)}{first.of('for')}"
    if first.estimand in first.contents.outcomes and measure == "mean":
        name = f"The mean of {first.estimand}"
    if len(methods) == 1:
        several = len(first.contents.factors) > 1
        return f"{name} is {first.span(measure)}.{first.influences(measure) if several else ''}"
    highest, rest = _leaders(methods, measure, _negative)
    if reversal := _reversal(methods, measure, _negative):
        liberal = [each for each in methods if measure == POWER and each.overstated_power()]
        return f"{name} is highest {reversal}.{_too_ready(liberal)}"
    if not rest:
        return f"{name} is, by method: {_names(methods, lambda each: each.range(measure))}."
    high, low = (_names(each, lambda one: one.average(measure, among)) for each in (highest, rest))
    text = f"{name} is highest{' on average' * (int(among.sum()) > 1)} with {high}, and lower with {low}."
    liberal = [each for each in highest if measure == POWER and each.overstated_power()]
    return text + _too_ready(liberal)


def _size_text(found: SampleSize) -> str:
    if found.side:
        return f"{'at most' if found.side < 0 else 'more than'} {plain(found.size)}"
    return f"about {math.ceil(found.size - 1e-9):,}"


def sample_size_answer(methods: Sequence[Subject]) -> str:
    """It is empty unless the sample size varies."""
    contents, estimand = methods[0].contents, methods[0].estimand
    needed, factor = list(needed_sizes(contents, estimand)), size_factor(contents)
    if factor is None or not needed:
        return ""
    parts = []
    for each in methods[:_MOST_NAMED]:
        own = [one for one in needed if one.method == each.method]
        if many := len(own) > max(_MOST_SIZES // len(methods), 2):
            own.sort(key=lambda one: (one.found.size, one.found.side))
            own = [own[0], own[-1]]
        texts = [_size_text(one.found) + f" at {one.where}" * bool(one.where) for one in own]
        text = "from " + " to ".join(texts) if many else series(texts)
        parts += [f"with {each.name}, " * (len(contents.methods) > 1) + text] * bool(own)
    text = f"For {nominal(wanted_power(contents))} power{methods[0].of('for')}, {factor.name} must be"
    text += f"{':' * (len(contents.methods) > 1)} {'; '.join(parts)}."
    if (contents.summary(estimand, POWER).used < contents.fits.total)[
        contents.summary(estimand, POWER).present
    ].any():
        text += " A replicate without a p-value counts here as not rejecting."
    liberal = [each for each in methods if each.overstated_power()]
    return text + _too_ready(liberal)


def _troubles(methods: Sequence[Subject]) -> Iterator[tuple[str, str]]:
    contents = methods[0].contents
    for measure, start in (("infinite_rate", "Estimates are infinite"), ("failure_rate", "Fits fail")):
        if affected := [each for each in methods if np.nanmax(each.value(measure)) > 0]:
            yield measure, f"{start} {_with(affected, _reaching(measure, high=True))}."
    if helped := [each for each in methods if each.method in contents.fits.stand_ins]:
        fits = _names(helped, lambda each: counted(contents.fits.fell_back[:, each.method].sum(), "fit"))
        yield "", f"Fits failed, and fell back on another method, with {fits}."


def answered_measures(contents: Contents, estimand: str, lead: str = "") -> list[str]:
    """The measures by which the methods are judged at a glance, with `lead` first."""
    bias = "median_bias" if contents.summary(estimand, "bias").finite_only.any() else "bias"
    usual = [bias if contents.has(estimand, bias) else "mean", "coverage", "rmse", SIZE, POWER, UNKNOWN_NULL]
    first = [bias if lead == "bias" else lead] * (lead not in (*STATUS_RATES, "rejection"))
    wanted = dict.fromkeys([*first, *usual, *contents.own_measures])
    return [name for name in wanted if contents.has(estimand, name)]


@np.errstate(all="ignore")
def answer(contents: Contents, estimand: str, lead: str) -> list[Finding]:
    """The measure `lead` comes first. Power is spoken of only if it leads, or there is only a test."""
    measures = answered_measures(contents, estimand, lead)
    if lead != POWER and contents.has(estimand, "bias"):
        measures = [name for name in measures if name != POWER]
    judges = {"coverage": _held, SIZE: _held, "bias": _bias, "median_bias": _bias, "rmse": _precision}
    found = []
    for measure in measures:
        methods = subjects(contents, estimand, measure)
        text = sample_size_answer(methods) if measure == POWER else ""
        found.append((measure, text or judges.get(measure, _level)(methods, measure)))
    troubles = list(_troubles(subjects(contents, estimand))) if estimand else []
    if troubles:
        place = 0 if lead in STATUS_RATES else len(found)
        found.insert(place, (troubles[0][0], " ".join(text for _, text in troubles)))
    return [Finding("Answer", (), text, 0, estimand, measure) for measure, text in found if text]
