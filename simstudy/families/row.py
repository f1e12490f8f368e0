"""One row's log-likelihood as a formula, which serves both NumPy and the compiled search of a long run."""

from collections.abc import Callable
from typing import NamedTuple

from simstudy.numerics.compiled import Real


class Row(NamedTuple):
    """As in `Terms`: ℓ, ∂ℓ/∂η and −∂²ℓ/∂η². For a second parameter α: ∂ℓ/∂α, −∂²ℓ/∂η∂α and −∂²ℓ/∂α²."""

    value: Real
    score: Real
    information: Real
    second_score: Real = 0.0
    cross: Real = 0.0
    second_information: Real = 0.0


class RowFormulas(NamedTuple):
    """A family of counts under its own link. Each of these is a `formula`.

    `row` takes y, the trials, η and α. `start` takes y and the trials, and gives a weight and the weight
    times a rough η, whose regression starts the search. Where ℓ has a part Σ_{j<y} f(α, j) besides,
    `each_count` is f with two derivatives.
    """

    row: Callable[[Real, Real, Real, Real], Row]
    start: Callable[[Real, Real], tuple[Real, Real]] | None = None
    each_count: Callable[[Real, Real], tuple[Real, Real, Real]] | None = None
