"""What a mixed model is fitted to, as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simstudy.arrays import Array, Index, pick
from simstudy.design.formula import Formula, RandomTerm
from simstudy.design.frame import ModelFrame
from simstudy.design.groups import numbered_groups
from simstudy.design.matrix import column_of
from simstudy.expressions import Name
from simstudy.numerics.columns import Columns
from simstudy.numerics.linear_algebra import dot


@dataclass(frozen=True)
class Effects:
    """One random term: its (B|1, q, n) design, and the (B|1, n) groups of its rows, numbered from 0."""

    term: RandomTerm
    z: Columns
    groups: Array

    @property
    def factor(self) -> frozenset[str]:
        """The same for all terms with the same groups."""
        return factor_of(self.term)


@dataclass(frozen=True)
class MixedData:
    """`x` is (B|1, p, n), and the other arrays are (B|1, n|1). A row left out has a weight of 0."""

    size: int
    x: Columns
    y: Array
    offset: Array
    trials: Array
    weights: Array | None
    effects: tuple[Effects, ...]

    @property
    def rows(self) -> int:
        return int(self.x.shape[2])

    @cached_property
    def count(self) -> Array:
        """The rows in use, (B,)."""
        used = self.rows if self.weights is None else np.count_nonzero(self.weights, axis=1)
        return np.zeros(self.size) + used

    @property
    def z(self) -> Columns:
        """The designs of the random terms, side by side."""
        parts = tuple(part for each in self.effects for part in each.z.parts)
        return Columns(
            parts, (max((each.z.shape[0] for each in self.effects), default=1), len(parts), self.rows)
        )

    @property
    def uncentred(self) -> Array:
        """(B,): whether a term without an intercept has a covariate whose mean is two sds or more from 0.

        Its slopes can then pass for intercepts, which gives a second maximum however many the groups.
        """
        found, weights = np.zeros(self.size, bool), np.ones((1, 1)) if self.weights is None else self.weights
        for each in self.effects:
            if () not in each.term.terms:
                z, w = np.broadcast_arrays(each.z.matrix, weights[:, None])
                found |= (dot(z, w) ** 2 > 0.8 * dot(z * z, w) * w.sum(axis=2)).any(axis=1)
        return found

    @property
    def less_offset(self) -> Array:
        return self.y - self.offset if self.offset.any() else self.y

    def take(self, index: Index) -> "MixedData":
        y, offset, trials = (pick(each, index) for each in (self.y, self.offset, self.trials))
        x = columns_of(self.x.take(index))
        effects = tuple(
            replace(e, z=columns_of(e.z.take(index)), groups=pick(e.groups, index)) for e in self.effects
        )
        weights = None if self.weights is None else pick(self.weights, index)
        return MixedData(len(np.arange(self.size)[index]), x, y, offset, trials, weights, effects)


def columns_of(x: Columns | Array) -> Columns:
    return x if isinstance(x, Columns) else Columns(tuple(x.swapaxes(0, 1)), x.shape)


def factor_of(term: RandomTerm) -> frozenset[str]:
    return frozenset(group_names(term))


def group_names(term: RandomTerm) -> list[str]:
    """Groups are categories anyway, so factor(g) is g."""
    return [
        each.expression.root.name if isinstance(each.expression.root, Name) else each.label
        for each in term.groups
    ]


def random_formulas(formula: Formula) -> dict[str, Formula]:
    """The formula of each random term's design, under the name that it has in a frame."""
    return {
        f"random {position}": Formula(None, term.terms, text=formula.text, place=formula.place)
        for position, term in enumerate(formula.random)
    }


def effects_of(formula: Formula, frame: ModelFrame) -> tuple[Effects, ...]:
    def groups(term: RandomTerm) -> Array:
        labels = [column_of(each.expression, frame.batch.scope, text=True) for each in term.groups]
        return numbered_groups(frame, labels)

    found = {factor: groups(term) for factor, term in {factor_of(t): t for t in formula.random}.items()}
    return tuple(
        Effects(term, frame.unstacked(name, None), found[factor_of(term)])
        for term, name in zip(formula.random, random_formulas(formula), strict=True)
    )
