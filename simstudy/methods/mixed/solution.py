"""A mixed model at its maximum, whatever its family."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from simstudy.arrays import Array
from simstudy.methods.mixed.covariance import Pattern
from simstudy.methods.mixed.data import MixedData


@dataclass(frozen=True, kw_only=True)
class Solution:
    """`theta` (B, P) has the coefficients, then the entries of Λ, then any σ or overdispersion.

    Those are in orthogonal coordinates: `basis` (B, p, p) and `effect_basis` (B, Q, Q) take them to the
    formula's own. `aliased` (B, p) marks the coefficients that carry nothing.
    """

    theta: Array
    covariance: Array
    loglik: Array
    status: Array
    basis: Array
    aliased: Array
    effect_basis: Array

    @property
    def rank(self) -> Array:
        return np.asarray((~self.aliased).sum(axis=1))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        names = (each.name for each in fields(cls))
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})


def pattern_of(data: MixedData) -> Pattern:
    return Pattern(tuple(each.z.shape[1] for each in data.effects))
