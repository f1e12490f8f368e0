"""The design of a plan: the pilot's covariates, and factors for the numbers of rows or groups."""

from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.draw.frames import to_frame
from simstudy.errors import InputError
from simstudy.expressions import names
from simstudy.methods.protocol import Procedure
from simstudy.methods.recipe import Recipe, spelt


@dataclass
class Design:
    """`repeat` gives the factor for each column of groups. `fixed` tells apart the groups within copies."""

    table: pd.DataFrame
    factors: dict[str, int]
    repeat: dict[str, str] = field(default_factory=dict)
    fixed: dict[str, str] = field(default_factory=dict)


def design_of(recipe: Recipe, procedure: Procedure) -> Design:
    frame = recipe.frame
    table = to_frame(frame.batch, 0)
    table = table.drop(columns=[*recipe.replaced & {*table.columns}]).assign(**recipe.added)
    table = table if frame.used is None else table[frame.used[0] > 0]
    if not recipe.groups:
        return Design(table, {"n": len(table)})
    covariates = names(*(each.expression for each in procedure.covariates))
    labels = [name for name in dict.fromkeys(chain(*recipe.groups)) if name not in covariates]
    table = table.assign(**{name: pd.factorize(table[name])[0] + 1 for name in labels})
    alone = [name for name in labels if [name] in recipe.groups]
    alone.sort(key=lambda name: table[name].nunique())
    design = Design(table, {})
    for name in alone:
        outer = [each for each in design.repeat if (table.groupby(name)[each].nunique() == 1).all()]
        if outer:
            design.table = design.table.rename(columns={name: (own := recipe.name(f"pilot_{name}"))})
            design.fixed[name] = f"interaction({', '.join(map(spelt, outer))}, {own})"
        else:
            design.repeat[name] = factor = recipe.name(f"n_{name}")
            design.factors[factor] = table[name].nunique()
            design.table[name] = _in_turn(table, name, covariates)
    if not design.repeat:
        raise InputError("to write a plan, some groups must be one column that is not also a covariate")
    design.table = design.table.sort_values(list(design.repeat), kind="stable")
    order = [name for name in labels if name in design.repeat]
    design.factors = {design.repeat[name]: design.factors[design.repeat[name]] for name in order}
    return design


def _in_turn(table: pd.DataFrame, name: str, covariates: list[str]) -> Array:
    """Number the groups so that the first few, however many, have the arms in about the pilot's shares.

    An arm is a combination of the covariates that are the same throughout each group, and often repeated.
    """
    groups = table.groupby(name)
    first, kept = groups.first(), [each for each in covariates if each in table.columns]
    shared = [
        each for each in kept if groups[each].nunique().max() == 1 and 2 * first[each].nunique() <= len(first)
    ]
    arms = first.groupby(shared or np.zeros(len(first)), observed=True)
    turn = (arms.cumcount() + 0.5) / arms.ngroup().map(arms.ngroup().value_counts())
    order = (
        pd.DataFrame({"turn": turn, "arm": arms.ngroup()}).sort_values(["turn", "arm"], kind="stable").index
    )
    return np.asarray(order.get_indexer(pd.Index(table[name])) + 1)
