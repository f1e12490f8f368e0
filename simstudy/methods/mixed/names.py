"""How estimates name random effects: random_sd.g, random_sd["x | g"] and random_cor["1, x | g"]."""

import itertools
from collections.abc import Mapping

from simstudy.design.formula import Formula, RandomTerm
from simstudy.design.matrix import Layout
from simstudy.design.surv import split_arguments
from simstudy.errors import InputError, unknown
from simstudy.expressions import FitReference
from simstudy.methods.mixed.data import factor_of, group_names, random_formulas


def groups_label(term: RandomTerm) -> str:
    return ":".join(group_names(term))


def named_effects(reference: FitReference, formula: Formula) -> tuple[list[str], list[int]]:
    """The effects that a reference names, and the positions of the terms that have its groups."""
    effects, _, groups = reference.name.rpartition("|")
    names = split_arguments(effects or "1")
    if (
        len(names) != 1 + (reference.prefix == "random_cor")
        or len(set(names)) < len(names)
        or reference.covariates
        or reference.category is not None
    ):
        example = (
            '["1, x | g"]' if reference.prefix == "random_cor" else '.g, or random_sd["x | g"] for a slope'
        )
        raise InputError(f"write {reference.prefix}{example}")
    factor = frozenset(part.strip() for part in groups.split(":"))
    terms = [position for position, term in enumerate(formula.random) if factor_of(term) == factor]
    if not terms:
        raise InputError(
            unknown("grouping", groups.strip(), dict.fromkeys(map(groups_label, formula.random)))
        )
    return names, terms


def locate(reference: FitReference, formula: Formula, layouts: Mapping[str, Layout]) -> list[int]:
    """The positions, among all the effects, of those that a reference names."""
    names, terms = named_effects(reference, formula)
    own = [layouts[name] for name in random_formulas(formula)]
    for term in terms:
        try:
            found = [own[term].position("Intercept" if name == "1" else name) for name in names]
        except InputError:
            continue
        return [sum(len(each.columns) for each in own[:term]) + position for position in found]
    offered = [
        label for label, each in every_effect(formula, layouts).items() if each.prefix == reference.prefix
    ]
    advice = f"It has: {', '.join(offered)}" if offered else "Its effects are not correlated"
    raise InputError(f'the model has no {reference.prefix}["{reference.name}"]. {advice}')


def every_effect(formula: Formula, layouts: Mapping[str, Layout]) -> dict[str, FitReference]:
    """Each sd and correlation, as an estimate would write it."""
    found = {}
    for term, key in zip(formula.random, random_formulas(formula), strict=True):
        names = ["1" if name == "Intercept" else name for name in layouts[key].names]
        groups = groups_label(term)
        named = [("random_sd", groups if name == "1" else f"{name} | {groups}") for name in names]
        named += [("random_cor", f"{a}, {b} | {groups}") for a, b in itertools.combinations(names, 2)]
        for prefix, name in named:
            label = f"{prefix}.{name}" if name.isidentifier() else f'{prefix}["{name}"]'
            found[label] = FitReference(prefix, name)
    return found
