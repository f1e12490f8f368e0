"""The study in words, from its manifest: data, estimands, methods, and a paragraph for a paper."""

from collections.abc import Iterable, Mapping
from typing import Any

from simstudy.measures.digits import with_mcse
from simstudy.measures.registry import BUILT_IN
from simstudy.plan.description import Description
from simstudy.report.contents import Contents
from simstudy.report.hypotheses import stated, tested_value
from simstudy.report.tables import replicates_text, usual_measures
from simstudy.report.words import (
    POWER,
    REJECTIONS,
    SIZE,
    STATUS_RATES,
    UNKNOWN_NULL,
    counted,
    in_sentence,
    nominal,
    plain,
    series,
    shortened,
)

_DEFINITIONS = {
    name: measure.definition for name, measure in BUILT_IN.items() if name not in STATUS_RATES
} | {
    SIZE: "the share of tests that reject where the hypothesis is true",
    POWER: "the share of tests that reject where the hypothesis is false",
    UNKNOWN_NULL: "the share of tests that reject, where it is not known whether their hypothesis is true. "
    "If a function tests the estimand against a value, state that value as the estimand's h0",
}
_LONGEST = 400


def _shown(value: Any) -> str:
    return shortened(plain(value), _LONGEST)


def is_only_tested(contents: Contents, estimand: str) -> bool:
    """As is a nested test, or the row of a procedure that gives a p-value alone."""
    named = any(estimand in each.tests for each in contents.manifest.descriptions.values())
    return named and stated(contents.manifest, estimand, "truth") is None


def estimand_text(contents: Contents, estimand: str) -> str:
    if estimand in contents.outcomes:
        return "An outcome, which has no true value."
    if not (truth := truth_text(contents, estimand)):
        return (
            "A test, which gives a p-value alone."
            if is_only_tested(contents, estimand)
            else "No true value is given."
        )
    tested = tested_text(contents, estimand)
    return f"True value: {truth}." + f" It is {tested}." * bool(tested)


def _simulated(found: Iterable[Mapping[str, float] | None]) -> str:
    """The range of a number that is found by simulation in each scenario."""
    values = sorted({(each["value"], each["mcse"]) for each in found if each})
    ends = dict.fromkeys("{} ± {}".format(*with_mcse(*each)) for each in values[:1] + values[-1:])
    return f"{' to '.join(ends)} (Monte Carlo SE)"


def factor_rows(contents: Contents) -> dict[str, str]:
    """Each factor's levels, and each constant's value."""
    varied = {factor.name: factor.levels for factor in contents.factors}
    first = {**contents.scenarios[0].factors, **contents.study.get("constants", {})}
    levels = {name: varied.get(name, [first.get(name)]) for name in [*contents.manifest.factors, *first]}
    shown = {name: [_shown(each) for each in values if each is not None] for name, values in levels.items()}
    rows = {
        name: ", ".join(each if len(each) <= 12 else [*each[:8], "…", each[-1]])
        for name, each in shown.items()
    }
    for name in contents.scenarios[0].constants:
        found, rule = _simulated(each.constants.get(name) for each in contents.scenarios), first[name]
        rows[name] = f"{found}, solved so that {_shown(rule['solve'])} = {_shown(rule['target'])}"
    return rows


def data_rows(contents: Contents) -> dict[str, list[str]]:
    """The lines that make the data, under what is done with them."""
    study, found = contents.study, {}
    if covariates := study.get("covariates"):
        how = "resampled in every replicate" if covariates.get("resample") else "the same in every replicate"
        columns = series(covariates.get("columns") or ["its columns"])
        found[f"Covariates, {how}, came from"] = [
            f"{covariates['file']}: {columns}",
            *(
                f"its groups of {name} were taken in turn until there were {count}"
                for name, count in covariates.get("repeat", {}).items()
            ),
        ]
    for key, title in (
        ("fixed", "Once for all replicates, we generated"),
        ("data", "In each replicate, we generated"),
    ):
        if lines := study.get(key):
            found[title] = [
                f"data by {text}" if name == "function" else f"{name} = {_shown(text)}"
                for name, text in lines.items()
            ]
    return found


def truth_text(contents: Contents, estimand: str) -> str:
    truth = stated(contents.manifest, estimand, "truth")
    if truth is None:
        return ""
    if "truth" in contents.manifest.estimates_from.get("columns", ()):
        return f"in the column {truth}"
    if not isinstance(truth, Mapping):
        return _shown(truth)
    text = (
        f"the population average of {truth['average']}"
        if "average" in truth
        else f"the large-sample limit of {truth['limit']}"
    )
    return f"{text}, simulated as {_simulated(each.truths.get(estimand) for each in contents.scenarios)}"


def tested_text(contents: Contents, estimand: str) -> str:
    """The value that an estimand is known to be tested against, and by whom if not by all that test it."""
    testers: dict[Any, list[str]] = {}
    for name in (contents.methods[method] for method in contents.methods_with(estimand, "rejection")):
        testers.setdefault(tested_value(contents.manifest, estimand, name), []).append(name)
    known = {value: names for value, names in testers.items() if value is not None}
    parts = [_shown(value) + f" by {series(names)}" * (len(testers) > 1) for value, names in known.items()]
    return f"tested against {', and '.join(parts)}" if parts else ""


def measures_used(contents: Contents) -> dict[str, str]:
    """With their definitions."""
    used = {name for estimand in contents.subjects for name in usual_measures(contents, estimand)}
    return {name: text for name, text in (_DEFINITIONS | dict(contents.own_measures)).items() if name in used}


def _design(contents: Contents) -> list[str]:
    study, rows, varied = contents.study, factor_rows(contents), [each.name for each in contents.factors]
    count, sentences = len(contents.scenarios), []
    if varied:
        levels = series([f"{name} ({rows[name]})" for name in varied])
        sentences.append(f"We varied {levels}, in {counted(count, 'scenario')}.")
    if held := [f"{name} = {value}" for name, value in rows.items() if name not in varied]:
        sentences.append(f"We set {series(held, 30)}.")
    if "exclude" in study:
        sentences.append(f"Scenarios where {_shown(study['exclude'])} were left out.")
    sentences += [f"{title} {'; '.join(lines)}." for title, lines in data_rows(contents).items()]
    if test := study.get("test_data"):
        sentences.append(f"Each replicate had {_shown(test['n'])} fresh rows as test data.")
    rule = study.get("replicates")
    size = f"{'Each scenario' if count > 1 else 'The study'} had {replicates_text(contents)}"
    if isinstance(rule, Mapping):
        targets = series([f"{plain(value)} for {in_sentence(name)}" for name, value in rule["mcse"].items()])
        unmet = sum(bool(each.unmet) for each in contents.scenarios)
        size += f", aiming at Monte Carlo standard errors of at most {targets}"
        size += f", which {counted(unmet, 'scenario')} did not reach" * bool(unmet)
    return [*sentences, f"{size}."]


def _method_sentences(descriptions: Mapping[str, Description], name: str) -> list[str]:
    """The estimates are given where they differ between methods, for nothing else may tell those apart."""
    own = descriptions[name]
    differing = [
        f"{estimand} as {_shown(text)}"
        for estimand, text in own.estimates.items()
        if any(other.estimates.get(estimand, text) != text for other in descriptions.values())
    ]
    estimated = [f"It estimated {series(differing)}."] * bool(differing)
    if own.before:
        opening = [f"The method {name} first prepared the data.", *own.before, f"It then used {own.text}."]
    else:
        opening = [f"The method {name} used {own.text}."]
    return [*opening, *estimated, *own.after]


def methods_paragraph(contents: Contents) -> str:
    """A draft of a paper's account of the study."""
    manifest, level = contents.manifest, contents.manifest.level
    truths = {name: truth_text(contents, name) for name in contents.estimands}
    for name, text in truths.items():
        if text and (tested := tested_text(contents, name)):
            truths[name] += f", {tested}"
    estimands = [
        f"{name} (true value {text})" if text else name
        for name, text in truths.items()
        if not is_only_tested(contents, name) and name not in contents.outcomes
    ]
    sentences = _design(contents)
    if estimands:
        sentences.append(
            f"The {'estimands were' if estimands[1:] else 'estimand was'} {series(estimands, 30)}."
        )
    if contents.outcomes:
        sentences.append(f"We recorded {series(contents.outcomes, 30)} in each replicate.")
    if contents.manifest.is_simulated:
        if len(contents.methods) > 1:
            sentences.append(f"Every data set was analysed by {len(contents.methods)} methods.")
        sentences += [
            each for name in contents.methods for each in _method_sentences(manifest.descriptions, name)
        ]
    else:
        sentences.append(
            f"The {'methods were' if contents.methods[1:] else 'method was'} {series(contents.methods, 50)}."
        )
    used = measures_used(contents)
    names = {
        "se_ratio": "the ratio of the model SE to the empirical SE",
        "coverage": f"coverage of {nominal(level)} intervals",
    } | {name: f"{name} = {text}" for name, text in contents.own_measures.items()}
    names |= {name: f"the {in_sentence(name)} at the {nominal(1 - level)} level" for name in REJECTIONS}
    if measures := [names.get(name, in_sentence(name)) for name in used]:
        sentences.append(f"We report {series(measures)}, with Monte Carlo standard errors.")
    failed, boundary, infinite = (
        contents.fits.having(f"{name}_rate").sum() for name in ("failure", "boundary", "infinite")
    )
    fell_back = contents.fits.fell_back.sum()
    count = f"{failed + fell_back:,}" if failed or fell_back else "none"
    sentences.append(f"Of {counted(contents.fits.total.sum(), 'fit')}, {count} failed.")
    if fell_back:
        sentences.append(f"In {fell_back:,} of those the method's fallback stood in, and its results count.")
    sentences += [f"A method's measures leave out its {'other ' * bool(fell_back)}failed fits."] * bool(
        failed
    )
    if boundary:
        sentences.append(f"We kept {counted(boundary, 'fit')} on a boundary of the parameter space.")
    if infinite:
        sentences.append(
            f"Infinite estimates, from {counted(infinite, 'fit')}, were left out of means and variances only."
        )
    software = f"simstudy {manifest.versions.get('simstudy', '')}"
    if contents.manifest.is_simulated:
        return " ".join([*sentences, f"The study was run with {software}, with seed {manifest.seed}."])
    return " ".join([*sentences, f"The estimates were summarised with {software}."])
