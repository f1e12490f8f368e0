"""How to draw from a fitted mixed model."""

import itertools
import math

from simstudy.design.formula import RandomTerm
from simstudy.design.matrix import Layout
from simstudy.errors import InputError
from simstudy.expressions import FitReference, Name
from simstudy.methods.likelihood.recipe import draw_response, replace_response
from simstudy.methods.mixed.data import random_formulas
from simstudy.methods.mixed.names import groups_label
from simstudy.methods.mixed.spec import MixedSpec
from simstudy.methods.recipe import DIGITS, Recipe, product, spelt
from simstudy.outcome import Status

_ALL_DIGITS = 15  # for correlations at the boundary, which rounding could make inconsistent


def draw_mixed(recipe: Recipe, spec: MixedSpec) -> None:
    if spec.weights:
        raise InputError("a plan cannot be drawn from a weighted fit")
    replace_response(recipe, spec.model)
    terms = zip(spec.formula.random, random_formulas(spec.formula), strict=True)
    effects = [each for term, key in terms for each in _effects(recipe, term, recipe.frame.layouts[key])]
    draw_response(recipe, spec.model, effects)


def _effects(recipe: Recipe, term: RandomTerm, layout: Layout) -> list[str]:
    """Draw one term's effects, and give what they add to the linear predictor."""
    columns = [root.name for each in term.groups if isinstance(root := each.expression.root, Name)]
    if len(columns) < len(term.groups):
        raise InputError(f"{layout.formula.place}: to write a plan, the groups must be plain columns")
    recipe.groups.append(columns)
    groups, per = groups_label(term), ":".join(map(spelt, columns))
    effects = ["1" if name == "Intercept" else name for name in layout.names]
    sds = []
    for effect in effects:
        reference = FitReference("random_sd", groups if effect == "1" else f"{effect} | {groups}")
        if not math.isfinite(value := recipe.value(reference)):
            raise InputError(f"the pilot has no finite sd for {reference.name}, so no plan can draw from it")
        sds.append(name := recipe.constant(f"sd_{reference.name}", value, reference))
        if value == 0:
            recipe.remarks[name] = "0 is common in a small pilot, and seldom the truth: try more"
    name = recipe.name(f"u_{groups}" if effects[0] == "1" else f"u_{effects[0]}_{groups}")
    if len(effects) == 1:
        recipe.data[name] = f"normal(0, {sds[0]}, per={per})"
        return [product(name, layout, 0)]
    matrix = [[f"{sd}^2" for sd in sds] for _ in sds]
    digits = _ALL_DIGITS if len(sds) > 2 and recipe.fitted.status[0] == Status.BOUNDARY else DIGITS
    for i, j in itertools.combinations(range(len(sds)), 2):
        reference = FitReference("random_cor", f"{effects[i]}, {effects[j]} | {groups}")
        value = recipe.value(reference)  # an effect with no variance has none
        correlation = recipe.constant(
            f"cor_{reference.name}", 0 if math.isnan(value) else value, reference, digits
        )
        matrix[i][j] = matrix[j][i] = f"{correlation}*{sds[i]}*{sds[j]}"
    rows = ", ".join(f"[{', '.join(row)}]" for row in matrix)
    recipe.data[name] = f"mvnormal({[0] * len(sds)}, [{rows}], per={per})"
    return [product(f"{name}[{position}]", layout, position) for position in range(len(sds))]
