"""The true value of an estimate in a plan: its expression, with the plan's constants for the fit."""

import re
from functools import partial

from simstudy.expressions import FitReference, names, parse
from simstudy.expressions.parse import NAME
from simstudy.inference.settings import is_fitted
from simstudy.methods.recipe import Recipe

_TEXT = r""""[^"]*"|'[^']*'"""
_FITTED = re.compile(
    rf"\b(?:\w*coef|fit|random_\w+)(?:\[\d+\])?(?:\.\w+|\[(?:{_TEXT})\])(?:\(([^()]*)\))?(?![\w(\[])"
)
_SETTING = re.compile(rf"({NAME})\s*=((?:{_TEXT}|[^,])+)")
_WORD = re.compile(rf"{_TEXT}|(?:{NAME})(?![\w(]|=[^=])")


def truth_of(estimate: str, recipe: Recipe) -> str | None:
    """None where something that it reads has no such expression, or is drawn."""
    truth = _FITTED.sub(partial(_substituted, recipe), estimate)
    found = parse(truth)
    return None if is_fitted(found.root) or recipe.data.keys() & names(found) else truth


def _substituted(recipe: Recipe, found: re.Match[str]) -> str:
    reference = parse(found[0]).root
    if not isinstance(reference, FitReference):
        return found[0]
    if reference.prefix != "fit" or reference.name not in recipe.predictions:
        return recipe.truths.get(reference, found[0])
    settings = {name: f"({value.strip()})" for name, value in _SETTING.findall(found[1] or "")}
    if len(settings) != len(reference.covariates):
        return found[0]
    return f"({_WORD.sub(lambda word: settings.get(word[0], word[0]), recipe.predictions[reference.name])})"
