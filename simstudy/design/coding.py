"""Which columns a formula's terms have: R's treatment contrasts (Chambers and Hastie 1992, section 2.4.1)."""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from simstudy import limits
from simstudy.design.formula import Formula, Variable
from simstudy.errors import InputError

Part = tuple[Variable, int | None]  # a variable, and which of its levels or elements
Column = tuple[Part, ...]


def columns_of(
    formula: Formula, levels: Mapping[Variable, int], widths: Mapping[Variable, int]
) -> list[Column]:
    """The columns of R's `model.matrix`, less those that `lm` leaves out whatever the data.

    `levels` counts those of each categorical variable, and `widths` the elements of each vector.
    """
    columns: list[Column] = []
    for term, contrasted in zip(formula.terms, _contrasted(formula, levels), strict=True):
        choices = [_choices(each, each in contrasted, levels, widths) for each in term]
        if len(columns) + math.prod(map(len, choices)) > limits.COEFFICIENTS:
            raise InputError(
                f"{formula.place}: a model may have at most {limits.COEFFICIENTS:,} coefficients. "
                "Is a continuous column being treated as categories?"
            )
        columns += [tuple(zip(term, cell[::-1], strict=True)) for cell in itertools.product(*choices[::-1])]
    if all(len(term) == 1 for term in formula.terms if levels.keys() & term):
        return columns
    aliased = _aliased(_in_order_of_r(columns, formula), levels)
    return [column for column in columns if column not in aliased]


def _choices(
    variable: Variable, contrasted: bool, levels: Mapping[Variable, int], widths: Mapping[Variable, int]
) -> Sequence[int | None]:
    """The levels or the elements of a variable that get a column. A plain number has the one, None."""
    if variable in levels:
        return range(1 if contrasted else 0, levels[variable])
    return range(widths[variable]) if variable in widths else [None]


def _contrasted(formula: Formula, levels: Mapping[Variable, int]) -> list[set[Variable]]:
    """For each term, the factors whose first level is left out: an earlier term holds the rest of this one.

    With no intercept, the first factor keeps all its levels.
    """
    terms = [set(term) for term in formula.terms]
    found = [
        {
            each
            for each in term & levels.keys()
            if len(term) == 1 or any(term - {each} <= t for t in terms[:i])
        }
        for i, term in enumerate(terms)
    ]
    if () not in formula.terms:
        with_factors = [i for i, term in enumerate(terms) if term & levels.keys()]
        if with_factors:
            found[with_factors[0]] = set()
    return found


def _in_order_of_r(columns: list[Column], formula: Formula) -> list[Column]:
    """Within a term, the variable that the formula names first varies fastest."""
    order = [*formula.written, *formula.variables]
    terms = itertools.groupby(columns, lambda column: [variable for variable, _ in column])

    def cell(column: Column) -> list[int]:
        return [which or 0 for _, which in sorted(column, key=lambda part: -order.index(part[0]))]

    return [column for _, same in terms for column in sorted(same, key=cell)]


def _aliased(columns: list[Column], levels: Mapping[Variable, int]) -> set[Column]:
    """The columns that earlier ones add up to, as the cells of a:b add up to the intercept.

    They are the zero pivots of X'X for a complete factorial design, in which numbers are unrelated.
    """
    kinds: dict[frozenset[Part], int] = {}
    numbers = (frozenset(part for part in column if part[0] not in levels) for column in columns)
    kind = np.array([kinds.setdefault(each, len(kinds)) for each in numbers])
    cosines = 1.0 * (kind[:, None] == kind)
    for variable, count in levels.items():
        level = np.array([dict(column).get(variable, -1) for column in columns])
        one_lacks = (level[:, None] < 0) != (level < 0)
        cosines *= np.where(one_lacks, max(count, 1) ** -0.5, level[:, None] == level)
    aliased, root = set(), np.zeros_like(cosines)
    for k, column in enumerate(columns):
        rest = cosines[k:, k] - root[k:, :k] @ root[k, :k]
        if rest[0] < 1e-9:  # any true pivot is a ratio of counts of cells
            aliased.add(column)
        else:
            root[k:, k] = rest / np.sqrt(rest[0])
    return aliased
