"""What a study found, in sentences computed from its numbers.

A departure from a target, or a difference between methods, is claimed only where `evidence` allows it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.report.contents import Contents, Values
from simstudy.report.describe import method_settings
from simstudy.report.evidence import FEWEST, disagrees, side
from simstudy.report.words import LABELS, amount, counted, in_sentence, nominal, percent, plain, series
from simstudy.summarise.picks import NOT_COMPARED, PICKS


@dataclass(frozen=True)
class Finding:
    """`text` follows "With METHODS, " where there are methods. `weight` says how much it matters, and is 0
    where all is well. The estimand, measure and scenario are those whose figure shows it best.
    """

    topic: str
    methods: tuple[str, ...]
    text: str
    weight: float = 0
    estimand: str = ""
    measure: str = ""
    scenario: int = 0

    def __str__(self) -> str:
        return f"With {series(self.methods)}, {self.text}" if self.methods else self.text


@dataclass(frozen=True)
class Subject:
    """One method and one estimand. Its arrays are (S,)."""

    contents: Contents
    estimand: str
    method: int

    def values(self, measure: str) -> Values:
        return self.contents.summary(self.estimand, measure)

    def value(self, measure: str) -> Array:
        return self.values(measure).value[:, self.method]

    def amount(self, measure: str, scenario: int) -> str:
        mcse = self.values(measure).mcse[scenario, self.method]
        return amount(measure, self.value(measure)[scenario], mcse)

    def side(self, measure: str, target: Array | float) -> Array:
        """A moment of the finite estimates alone supports no claim."""
        values = self.values(measure)
        error = self.contents.truth_error(self.estimand)[:, None] if measure.endswith("bias") else 0
        signs = side(self.contents, measure, values, target, error)
        return np.where(values.noted, 0, signs)[:, self.method]

    def of(self, word: str = "of") -> str:
        """Names the estimand, where there are several."""
        return f" {word} {self.estimand}" if len(self.contents.estimands) > 1 else ""

    def at(self, scenario: int) -> str:
        return f" at {label}" if (label := self.contents.label(scenario)) else ""

    def finding(self, topic: str, text: str, weight: float, measure: str, scenario: int) -> Finding:
        name = self.contents.methods[self.method]
        return Finding(topic, (name,), text, weight, self.estimand, measure, scenario)

    def extent(self, claim: str, where: Array, among: Array) -> str:
        """A sentence on how many scenarios a claim holds in."""
        count, total = int(where.sum()), int(among.sum())
        return f" {claim} in {_share(count, total)}." if total > 1 and count > 1 else ""

    def trend(self, measure: str, scenario: int) -> str:
        """A sentence on the same scenario with the largest sample, if the measure differs there."""
        size = next((each for each in self.contents.factors if each.name == "n" and each.numeric), None)
        if size is None:
            return ""
        alike = ~np.isnan(self.value(measure))
        for factor in self.contents.factors:
            alike &= (factor.codes == factor.codes[scenario]) | (factor is size)
        largest = int(np.where(alike, size.codes, -1).argmax())
        pair = [scenario, largest]
        mcse = self.values(measure).mcse[pair, self.method]
        if not np.ptp(self.value(measure)[pair]) > 4 * np.hypot(*mcse):
            return ""
        return f" At n = {plain(size.value(largest))}, the {in_sentence(LABELS[measure])} is {self.amount(measure, largest)}."


def _share(count: int, total: int) -> str:
    if count < total:
        return f"{count:,} of {total:,} scenarios"
    return "both scenarios" if total == 2 else f"all {total:,} scenarios"


def _worst(where: Array, size: Array) -> int:
    return int(np.where(where, np.nan_to_num(size), -np.inf).argmax())


def _departures(signs: Array, size: Array) -> Iterator[tuple[bool, Array, int]]:
    """For each direction that occurs: whether it is upward, where it holds, and where it is largest."""
    for sign in (-1, 1):
        if (where := signs == sign).any():
            yield sign > 0, where, _worst(where, abs(size))


def _se_error(subject: Subject, scenario: int) -> str:
    ratio = subject.value("se_ratio")[scenario]
    if ratio >= 2:
        return f"{ratio:.1f} times too large"
    return f"{percent(abs(ratio - 1), 0)} too {'large' if ratio > 1 else 'small'}"


def _bias_in_se(subject: Subject, measure: str = "bias") -> Array:
    return np.asarray(subject.value(measure) / subject.value("empirical_se"))


def _is_built_on_se(subject: Subject) -> bool:
    """Whether the interval may be the estimate ± a multiple of the SE."""
    contents = subject.contents
    method = method_settings(contents, contents.methods[subject.method])
    return str(method.get("interval", "wald")).lower() in ("wald", "t", "wald_link")


def _reasons(subject: Subject, scenario: int, *, high: bool) -> str:
    """What else is amiss in a scenario, and would by itself move the coverage a quarter as far, or more."""
    level, miss = subject.contents.manifest.level, 1 - subject.value("coverage")[scenario]
    z, reasons = special.ndtri((1 + level) / 2), []

    def explains(ratio: float, bias: float) -> bool:
        expected = special.ndtr(bias - z * ratio) + special.ndtr(-bias - z * ratio)
        return bool((expected - (1 - level)) / (miss - (1 - level)) > 0.25)

    ratio, bias = subject.value("se_ratio")[scenario], abs(_bias_in_se(subject)[scenario])
    boundary, infinite = (subject.value(rate)[scenario] for rate in ("boundary_rate", "infinite_rate"))
    # More than the misses would mean that some other parameter is on its boundary.
    if not high and _is_built_on_se(subject) and 0.25 * miss < boundary <= miss + 1e-12:
        reasons.append(f"{percent(boundary, 0)} of the fits are on the boundary")
    if high and infinite > 0.01:
        reasons.append(f"{percent(infinite, 0)} of the estimates are infinite")
    if subject.side("bias", 0)[scenario] and explains(1, bias):
        reasons.append(f"the bias is {bias:.1f} times the empirical SE")
    if subject.side("se_ratio", 1)[scenario] and _is_built_on_se(subject) and explains(ratio, 0):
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


def _coverage(subject: Subject) -> Iterator[Finding]:
    contents, level, value = subject.contents, subject.contents.manifest.level, subject.value("coverage")
    # An error in a simulated truth moves the coverage too, unless it is small beside the estimate's spread.
    blurred = contents.truth_error(subject.estimand) > 0.05 * subject.value("empirical_se")
    signs = np.where(blurred, 0, subject.side("coverage", level))
    for high, where, worst in _departures(signs, value - level):
        text = (
            f"the interval{subject.of('for')} covers {subject.amount('coverage', worst)}{subject.at(worst)}, "
            f"{'above' if high else 'below'} the nominal {nominal(level)}{_reasons(subject, worst, high=high)}."
            f"{subject.trend('coverage', worst)}"
            f"{subject.extent('It covers too ' + ('often' if high else 'rarely'), where, ~np.isnan(value))}"
        )
        weight = _rate_weight(1 - value[worst], 1 - level) * (1 + where.mean()) / 2
        yield subject.finding("Coverage", text, weight, "coverage", worst)
    ratio = subject.value("se_ratio")
    for high, where, worst in _departures(subject.side("se_ratio", 1), np.log(ratio)):
        if abs(ratio[worst] - 1) > 0.05 and not (signs == (1 if high else -1)).any():
            text = f"the SE{subject.of()} is {_se_error(subject, worst)}{subject.at(worst)}."
            text += subject.extent(f"It is too {'large' if high else 'small'}", where, ~np.isnan(ratio))
            yield subject.finding("Standard errors", text, min(abs(ratio[worst] - 1), 1), "se_ratio", worst)


def _bias(subject: Subject) -> Iterator[Finding]:
    for measure, kind in (("bias", "on average"), ("median_bias", "at the median")):
        value, signs = subject.value(measure), subject.side(measure, 0)
        if measure == "median_bias":  # it speaks where the mean cannot
            signs = np.where(subject.values("bias").noted[:, subject.method], signs, 0)
        size = np.nan_to_num(_bias_in_se(subject, measure))
        for high, where, worst in _departures(signs, size):
            relative, word = abs(subject.value("relative_bias")[worst]), "large" if high else "small"
            share = f" ({percent(relative, int(relative < 0.1))} of the truth)" if relative < 10 else ""
            text = (
                f"the estimate{subject.of()} is too {word} {kind}: its {in_sentence(LABELS[measure])} is "
                f"{subject.amount(measure, worst)}{share * (measure == 'bias')}{subject.at(worst)}."
                f"{subject.trend(measure, worst)}{subject.extent(f'It is too {word}', where, ~np.isnan(value))}"
            )
            yield subject.finding("Bias", text, min(2.5 * abs(size[worst]), 4), measure, worst)


def _span(subject: Subject, measure: str, where: Array) -> str:
    value = subject.value(measure)
    ends = _worst(where, -value), _worst(where, value)
    if len({subject.amount(measure, each) for each in ends}) == 1:
        return subject.amount(measure, ends[0]) + subject.at(ends[0]) * (int(where.sum()) == 1)
    return "from " + " to ".join(subject.amount(measure, each) + subject.at(each) for each in ends)


def _tests(subject: Subject) -> Iterator[Finding]:
    contents, value = subject.contents, subject.value("rejection")
    if np.isnan(value).all():
        return
    alpha, hypotheses = 1 - contents.manifest.level, contents.hypotheses(subject.estimand)
    null, false = (each & ~np.isnan(value) for each in (hypotheses.null, hypotheses.false))
    claim = f"{subject.estimand} = {plain(contents.h0(subject.estimand))}"
    for high, where, worst in _departures(np.where(null, subject.side("rejection", alpha), 0), value - alpha):
        text = (
            f"the test of {claim} has a type I error of {subject.amount('rejection', worst)}{subject.at(worst)}, "
            f"{'above' if high else 'below'} the nominal {nominal(alpha)}."
            f"{subject.extent('It is too ' + ('high' if high else 'low'), where, null)}"
        )
        yield subject.finding(
            "Tests",
            text,
            _rate_weight(value[worst], alpha) * (0.99 + where[null].mean()) / 2,
            "rejection",
            worst,
        )
    if false.any():
        text = f"the power to reject {claim} is {_span(subject, 'rejection', false)}."
        # A study that sets its own h0, or has the null among its scenarios, is asking about power.
        asked = null.any() or contents.h0(subject.estimand) != 0 or not contents.has(subject.estimand, "bias")
        if asked or value[false].min() < 0.9:
            yield subject.finding("Tests", text, 0.15 if asked else 0.01, "rejection", _worst(false, -value))
    if (unknown := ~np.isnan(value) & ~null & ~false).any():
        text = f"the rejection rate of the test {subject.estimand} is {_span(subject, 'rejection', unknown)}."
        yield subject.finding("Tests", text, 0.1, "rejection", _worst(unknown, value))


def _against_bound(subject: Subject) -> tuple[Array, Array]:
    """The variance over the bound where the estimate seems unbiased, else NaN, and its side of 1.

    Where covariates are redrawn, the bound is itself an average that is good to about 0.5%.
    """
    contents, values = subject.contents, subject.values("variance")
    bound = contents.exact(subject.estimand, "variance", "cramer_rao").exact
    ratio = np.where(values.noted | (values.used < FEWEST), np.nan, values.value / bound)[:, subject.method]
    ratio[(subject.side("bias", 0) != 0) | np.isinf(ratio)] = np.nan
    signs = side(contents, "variance", values, bound, 0.005 * bound)[:, subject.method]
    return ratio, np.where(np.isnan(ratio), 0, signs)


def _bound(subject: Subject) -> Iterator[Finding]:
    ratio, signs = _against_bound(subject)
    if (signs > 0).any():
        worst = _worst(signs > 0, ratio)
        text = (
            f"the variance{subject.of()} is {ratio[worst]:.2f} times the Cramér-Rao bound{subject.at(worst)}."
        )
        yield subject.finding("Precision", text, 0.02, "empirical_se", worst)


def _cautions(subject: Subject) -> Iterator[Finding]:
    infinite = np.nan_to_num(subject.value("infinite_rate"))
    if infinite.any():
        worst = int(infinite.argmax())
        text = (
            f"{percent(infinite[worst])} of the estimates{subject.of()} are infinite{subject.at(worst)}"
            f"{', at most' if np.count_nonzero(infinite) > 1 else ''}. Means and SEs then use the "
            "finite estimates only, so methods are not ranked on them. The median bias uses all."
        )
        yield subject.finding("Cautions", text, min(10 * infinite[worst], 2), "infinite_rate", worst)
    if (wild := subject.values("empirical_se").dominated[:, subject.method]).any():
        worst = _worst(wild, subject.value("empirical_se"))
        more = f" and in {counted(int(wild.sum()) - 1, 'other scenario')}" * bool(wild.sum() > 1)
        text = (
            f"a few replicates dominate the spread{subject.of()}{subject.at(worst)}{more}. Its mean and "
            "variance may not exist, so methods are not ranked on them."
        )
        yield subject.finding("Cautions", text, 0.1, "median_bias", worst)


def _advantage(subject: Subject, other: int, measure: str) -> tuple[Array, Array]:
    """The side of this method's measure from another's on the same replicates, and where that is known."""
    contents, (earlier, later) = subject.contents, sorted((subject.method, other))
    values = contents.comparisons(subject.estimand, f"{measure}_difference", contents.methods[earlier])
    signs = np.where(values.noted, 0, side(contents, "difference", values, 0))[:, later]
    return signs if subject.method == later else -signs, values.present[:, later]


def _smaller_mse(subject: Subject) -> Iterator[Finding]:
    contents = subject.contents
    common, own = contents.common(subject.estimand, "mse"), subject.values("mse")
    mse = np.where(own.noted, np.nan, np.where(common.present, common.value, own.value))
    beaten: dict[tuple[float, int, str], list[str]] = {}
    for other, name in enumerate(contents.methods):
        (signs, among), gain = _advantage(subject, other, "mse"), 1 - mse[:, subject.method] / mse[:, other]
        if (smaller := (signs < 0) & (gain > 0.01)).any():
            best = _worst(smaller, gain)
            beaten.setdefault(
                (round(gain[best], 5), best, subject.extent("It is smaller", smaller, among)), []
            ).append(name)
    for (share, best, extent), names in beaten.items():
        text = f"the MSE{subject.of()} is {percent(share, 0)} smaller than with {series(names, word='or')}"
        text += subject.at(best) + ", on the replicates where all succeeded" * bool(
            common.present[best].any()
        )
        yield subject.finding("Precision", f"{text}.{extent}", 1.2 * share, "rmse", best)


def _more_power(subject: Subject) -> Iterator[Finding]:
    """More rejections are better only at the same type I error, so the study must show that too."""
    contents, value = subject.contents, subject.value("rejection")
    hypotheses = contents.hypotheses(subject.estimand)
    for other, name in enumerate(contents.methods if hypotheses.null.any() else ()):
        rival = replace(subject, method=other)
        gain = value - rival.value("rejection")
        if (
            better := (_advantage(subject, other, "rejection")[0] > 0) & hypotheses.false & (gain > 0.02)
        ).any():
            best = _worst(better, gain)
            rates = f"{subject.amount('rejection', best)} against {rival.amount('rejection', best)}"
            text = f"the test{subject.of()} has more power than with {name}: {rates}{subject.at(best)}."
            if (subject.side("rejection", 1 - contents.manifest.level)[hypotheses.null] > 0).any():
                text += " But its type I error is too high."
            yield subject.finding("Tests", text, 0.15 + gain[best] / 2, "rejection", best)


Remark = tuple[str, str, tuple[int, ...]]  # a topic, a text with {} for the estimands, and methods


def _twins(contents: Contents, estimand: str) -> Iterator[Remark]:
    """Methods whose estimates differ by 0 in every replicate: the paired difference has no error."""
    taken: set[int] = set()
    for first in contents.methods_with(estimand, "bias"):
        values = contents.comparisons(estimand, "bias_difference", contents.methods[first])
        same = np.flatnonzero(((values.value == 0) & (values.mcse == 0)).all(axis=0)).tolist()
        if same and first not in taken:
            taken.update(same)
            yield "Precision", "the estimates{} are the same.", (first, *same)


def _efficient(contents: Contents, estimand: str) -> Iterator[Remark]:
    found = {
        each: _against_bound(Subject(contents, estimand, each)) for each in contents.methods_with(estimand)
    }
    near = [
        each for each, (ratio, signs) in found.items() if (abs(ratio - 1) < 0.1).all() and not signs.any()
    ]
    if near:
        yield (
            "Precision",
            "the variance{} equals the Cramér-Rao bound, within Monte Carlo error.",
            tuple(near),
        )


def _on_target(contents: Contents, estimand: str) -> Iterator[Remark]:
    """The methods for which a check was made in every scenario, and found nothing.

    To be called on target, a method must pass a sharper check than the one that a claim must fail: it allows
    for this method's scenarios alone. Between the two, the question is left open.
    """
    level = contents.manifest.level
    for measure, topic, target in (
        ("bias", "Bias", 0),
        ("coverage", "Coverage", level),
        ("rejection", "Tests", 1 - level),
    ):
        values = contents.summary(estimand, measure)
        among = values.present & (contents.hypotheses(estimand).null[:, None] | (measure != "rejection"))
        error = contents.truth_error(estimand)[:, None] if measure == "bias" else 0
        doubt = values.noted | (values.used < FEWEST) | (side(contents, measure, values, target, error) != 0)
        doubt |= (measure == "bias") & ~(values.mcse > 0) & (values.value != 0)
        unclaimed = among.any(axis=0) & ~(doubt & among).any(axis=0)
        sharper = side(contents, measure, values, target, error, checks=len(contents.scenarios)) != 0
        open_ = (sharper & among).any(axis=0)
        for where, settled in ((unclaimed & ~open_, True), (unclaimed & open_, False)):
            if not where.any():
                continue
            found = values.value[among & where]
            span = " to ".join(dict.fromkeys(map(percent, (found.min(), found.max()))))
            name = f"{'coverage' if measure == 'coverage' else 'the type I error'}{{}} is {span}"
            if measure == "bias":
                text = (
                    "the estimate{} shows no bias beyond Monte Carlo error."
                    if settled
                    else "the estimate{} may have a small bias. More replicates would tell."
                )
            elif settled:
                text = f"{name}, within Monte Carlo error of {nominal(target)}."
            else:
                text = f"{name}. More replicates would tell whether it departs from {nominal(target)}."
            yield topic, text, tuple(np.flatnonzero(where).tolist())


def _remarks(contents: Contents) -> Iterator[Finding]:
    """What is as it should be. Estimands of which the same is said share a sentence."""
    found: dict[Remark, list[str]] = {}
    for make in (_twins, _on_target, _efficient):
        for estimand in contents.estimands:
            for remark in make(contents, estimand):
                found.setdefault(remark, []).append(estimand)
    for (topic, text, methods), estimands in found.items():
        names = f" for {series(estimands, 4)}" if len(contents.estimands) > 1 else ""
        measure = {"Bias": "bias", "Coverage": "coverage", "Tests": "rejection"}.get(topic, "")
        yield Finding(
            topic,
            tuple(contents.methods[each] for each in methods),
            text.format(names),
            0,
            estimands[0],
            measure,
        )


def _theory(contents: Contents) -> Iterator[Finding]:
    checked, agreed = 0, True
    for estimand, measure in contents.summary.rows:
        values, off = contents.summary(estimand, measure), disagrees(contents, estimand, measure)
        checked += int((values.present & ~np.isnan(values.exact) & (values.used >= FEWEST)).sum())
        for method in np.flatnonzero(off.any(axis=0)):
            subject, agreed = Subject(contents, estimand, int(method)), False
            worst = _worst(off[:, method], (abs(values.value - values.exact) / values.mcse)[:, method])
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


def _model_choice(contents: Contents) -> Iterator[Finding]:
    """For each model that AIC prefers somewhere, how often it does."""
    shares = contents.picks(PICKS[0]).value
    favourites = (shares == np.fmax.reduce(shares, axis=1)[:, None]).any(axis=0)
    for method in np.flatnonzero(favourites):
        subject, own = Subject(contents, "", int(method)), shares[:, method]
        ends = {
            percent(own[each], 0): subject.at(each)
            for each in (int(np.nanargmax(own)), int(np.nanargmin(own)))
        }
        first, *rest = ends
        text = f"AIC picks its model in {first} of replicates"
        text += f"{ends[first]}, and in {rest[0]}{ends[rest[0]]}." if rest else "."
        yield subject.finding("Model choice", text, 0, "", 0)
    frame = contents.summary.frame
    refused = frame[(frame["measure"] == PICKS[0]) & frame["note"].str.startswith(NOT_COMPARED)]
    for note, methods in refused.groupby("note", sort=False)["method"]:
        text = f"AIC and BIC are not compared: {note.removeprefix(NOT_COMPARED)}."
        yield Finding("Model choice", tuple(dict.fromkeys(methods)), text)


def _failures(contents: Contents) -> Iterator[Finding]:
    failed, fits = contents.counts("failure_rate"), contents.fits
    for method in np.flatnonzero(failed.any(axis=0)):
        rates = np.nan_to_num(failed[:, method] / fits[:, method])
        worst = int(rates.argmax())
        estimand = max(
            contents.estimands,
            key=lambda each: np.nan_to_num(contents.summary(each, "failure_rate").value[worst, method]),
        )
        subject, count = Subject(contents, estimand, int(method)), failed[:, method].sum()
        text = f"{count:,} of {counted(fits[:, method].sum(), 'fit')} failed"
        if count < fits[:, method].sum():
            text += f", as many as {percent(rates[worst])}{subject.at(worst)}" * (len(rates) > 1)
            text += ". Its measures describe only the fits that succeeded"
        yield subject.finding("Failures", f"{text}.", 0.05 + 10 * rates[worst], "failure_rate", worst)
    boundary = contents.counts("boundary_rate").sum()
    text = "No fit failed. " * (not failed.any())
    if boundary:
        text += f"{percent(boundary / fits.sum())} of the fits are on a boundary; they count as estimates."
    yield Finding("Failures", (), text if boundary else f"{text}No estimate is on a boundary.")
    if unmet := [each for each in contents.scenarios if each.unmet]:
        measures = series(list(dict.fromkeys(name for each in unmet for name in each.unmet)))
        text = f"The precision asked for ({measures}) was not reached in {counted(len(unmet), 'scenario')}."
        yield Finding("Cautions", (), text, 0.2)
    if (fewest := min(each.replicates for each in contents.scenarios)) < FEWEST:
        text = f"With {counted(fewest, 'replicate')}, little can be told from Monte Carlo error. Run more."
        yield Finding("Cautions", (), text, 5)


@np.errstate(all="ignore")
def findings(contents: Contents) -> list[Finding]:
    """The weightiest first. Methods of which the same is said share a sentence."""
    found = [
        finding
        for estimand in contents.estimands
        for method in contents.methods_with(estimand)
        for find in (_coverage, _bias, _tests, _more_power, _smaller_mse, _bound, _cautions)
        for finding in find(Subject(contents, estimand, method))
    ]
    found += [*_remarks(contents), *_model_choice(contents), *_theory(contents), *_failures(contents)]
    merged: dict[tuple[str, str], Finding] = {}
    for finding in sorted(found, key=lambda each: -each.weight):
        # Two pairs of twins are not four of a kind.
        key = finding.text, finding.methods[0] if len(finding.methods) > 1 else ""
        first = merged.get(key)
        merged[key] = replace(first, methods=first.methods + finding.methods) if first else finding
    return list(merged.values())
