"""What each method's p-value tests, and where that is true. No hypothesis is assumed that was not stated."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.expressions import Scope, constant, evaluate, names, parse
from simstudy.expressions.values import number
from simstudy.measures.evidence import is_null
from simstudy.plan.description import Description
from simstudy.report.words import REJECTIONS, series
from simstudy.store.folder import Folder
from simstudy.store.manifest import Manifest, ScenarioRecord


def stated(manifest: Manifest, estimand: str, key: str) -> Any:
    """An estimand's `truth` or `h0` as the study gives it, or None."""
    given = manifest.study.get("estimands", {}).get(estimand)
    return (given if isinstance(given, Mapping) else {"truth": given}).get(key)


def tested_value(manifest: Manifest, estimand: str, method: str) -> Any:
    """The value against which a method is known to test an estimand, or None.

    A function's own p-value may test anything, so it is taken to test h0 only if the study states one.
    """
    h0, description = stated(manifest, estimand, "h0"), manifest.descriptions.get(method)
    if description is None:
        return h0
    return description.nulls.get(estimand) if h0 is None or estimand in description.tests else h0


def _holds(
    folder: Folder, scenario: ScenarioRecord, estimand: str, method: str, spread: float
) -> bool | None:
    tested = tested_value(folder.manifest, estimand, method)
    try:
        expression, values = parse(tested), {**scenario.factors, **scenario.values}
        scope = Scope({name: constant(values[name]) for name in names(expression) if name in values})
        h0 = number(evaluate(expression.root, scope), "h0")
    except InputError:  # it depends on the data
        return True if tested == stated(folder.manifest, estimand, "truth") else None
    truths = next(folder.chunks(scenario, ["truth"], [method]))[method, estimand]["truth"]
    return is_null(truths, h0, spread, scenario.truths.get(estimand, {}).get("mcse", 0))


def rejection_kinds(folder: Folder, estimand: str, tested: Array, spreads: Array) -> dict[str, Array]:
    """(S, M) marks of where a rejection rate is each of REJECTIONS.

    `tested` marks where there is one, and `spreads` are the empirical SEs.
    """
    manifest, (null, false) = folder.manifest, np.zeros((2, *tested.shape), bool)
    values = [tested_value(manifest, estimand, method) for method in manifest.methods]
    for value in {each for each in values if each is not None}:
        testing = tested & [each == value for each in values]
        for index in np.flatnonzero(testing.any(axis=1)):
            method, spread = manifest.methods[testing[index].argmax()], np.nan_to_num(spreads[index])
            least = spread.min(where=spread > 0, initial=1)
            if (holds := _holds(folder, manifest.scenarios[index], estimand, method, least)) is not None:
                (null if holds else false)[index] |= testing[index]
    return dict(zip(REJECTIONS, (null, false, ~null & ~false), strict=True))


def untested_note(manifest: Manifest) -> str:
    """A line on the methods that give no p-value for want of an h0, if there are any."""
    estimands = manifest.study.get("estimands") or {}
    untested = {
        method: names
        for method, each in manifest.descriptions.items()
        if (names := [name for name in each.untested if name in estimands])
    }
    if not untested:
        return ""
    first = next(iter(untested.values()))[0]
    advice = ask_for_h0(first, stated(manifest, first, "truth"), manifest.descriptions.values())
    return f"No p-value from {series(list(untested))}. {advice}."


def ask_for_h0(estimand: str, truth: Any, methods: Iterable[Description]) -> str:
    """For an estimate that is not a coefficient or a difference, no value to test is assumed."""
    for method in methods:
        if ratio := re.fullmatch(r"exp\((coef[^()]*)\)", method.estimates.get(estimand, "")):
            # A Wald test of the ratio itself against 1 has far less power.
            return f"For a test, add an estimand on the log scale, and estimate it by {ratio[1]}"
    shown = truth if isinstance(truth, int | float | str) and "," not in str(truth) else "..."
    return (
        f"For a test, give a value to test under estimands, as in {estimand}: {{truth: {shown}, h0: VALUE}}"
    )
