"""The study in words, from its manifest: its factors, its data, its estimands and its measures."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from simstudy.measures.digits import with_mcse
from simstudy.measures.registry import BUILT_IN
from simstudy.report.contents import Contents
from simstudy.report.hypotheses import stated, tested_value
from simstudy.report.tables import usual_measures
from simstudy.report.words import POWER, SIZE, STATUS_RATES, UNKNOWN_NULL, between, plain, series, shortened

_DEFINITIONS = {
    name: measure.definition for name, measure in BUILT_IN.items() if name not in STATUS_RATES
} | {
    SIZE: "the share of tests that reject where the hypothesis is true",
    POWER: "the share of tests that reject where the hypothesis is false",
    UNKNOWN_NULL: "the share of tests that reject, where it is not known whether their hypothesis is true. "
    "If a function tests the estimand against a value, state that value as the estimand's h0",
}
_LONGEST = 400


def brief(value: Any) -> str:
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
    return f"True value: {truth}." + (f" It is {tested}." if tested else "")


def _simulated(found: Iterable[Mapping[str, float] | None]) -> str:
    """The range of a number that is found by simulation in each scenario."""
    values = sorted({(each["value"], each["mcse"]) for each in found if each})
    return between(" ± ".join(with_mcse(*each)) for each in values[:1] + values[-1:]) + " (Monte Carlo SE)"


def factor_rows(contents: Contents) -> dict[str, str]:
    """Each factor's levels, and each constant's value."""
    varied = {factor.name: factor.levels for factor in contents.factors}
    first = {**contents.scenarios[0].factors, **contents.study.get("constants", {})}
    levels = {name: varied.get(name, [first.get(name)]) for name in [*contents.manifest.factors, *first]}
    shown = {name: [brief(each) for each in values if each is not None] for name, values in levels.items()}
    rows = {
        name: ", ".join(each if len(each) <= 12 else [*each[:8], "…", each[-1]])
        for name, each in shown.items()
    }
    for name in contents.scenarios[0].constants:
        found, rule = _simulated(each.constants.get(name) for each in contents.scenarios), first[name]
        rows[name] = f"{found}, solved so that {brief(rule['solve'])} = {brief(rule['target'])}"
    return rows


def data_rows(contents: Contents) -> dict[str, list[str]]:
    """The lines that make the data, under what is done with them."""
    study, found = contents.study, {}
    if covariates := study.get("covariates"):
        how = "resampled in every replicate" if covariates.get("resample") else "the same in every replicate"
        if repeat := covariates.get("repeat"):
            groups = series([f"{brief(count)} groups of {name}" for name, count in repeat.items()])
            how += f" and taken in turn to make {groups}"
        columns = series(covariates.get("columns") or ["its columns"])
        found[f"Covariates, {how}, came from"] = [f"{covariates['file']}: {columns}"]
    for key, title in (
        ("fixed", "Once for all replicates, we generated"),
        ("data", "In each replicate, we generated"),
    ):
        if lines := study.get(key):
            found[title] = [
                f"data by {text}" if name == "function" else f"{name} = {brief(text)}"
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
        return brief(truth)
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
    parts = [
        brief(value) + (f" by {series(names)}" if len(testers) > 1 else "") for value, names in known.items()
    ]
    return f"tested against {', and '.join(parts)}" if parts else ""


def measures_used(contents: Contents) -> dict[str, str]:
    """With their definitions."""
    used = {name for estimand in contents.subjects for name in usual_measures(contents, estimand)}
    return {name: text for name, text in (_DEFINITIONS | dict(contents.own_measures)).items() if name in used}


def changed_settings(contents: Contents) -> Sequence[str]:
    """What `--set` changed from the study file, as in "N = 30"."""
    study, names = contents.study, re.findall(r"""--set ["']?(\w+)=""", contents.manifest.command)
    values = {**contents.scenarios[0].values, **study.get("constants", {}), **study.get("factors", {})}
    return [f"{name} = {shortened(plain(values[name]), 60)}" for name in names if name in values]
