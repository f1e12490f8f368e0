"""Recognising an estimate as a monotone function of one linear predictor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from simstudy.arrays import Array

if TYPE_CHECKING:
    from simstudy.inference.dual import Dual

Map = Callable[[Array], Array]

_PAIRS = ((np.exp, np.log), (special.expit, special.logit), (special.ndtr, special.ndtri))
_INVERSES: dict[Any, Map] = {
    **dict(_PAIRS),
    **{back: there for there, back in _PAIRS},
    np.negative: np.negative,
    np.sqrt: lambda y: np.where(y >= 0, y * y, np.nan),
}
_FAR = 1e100  # stands for infinity, and a product of three does not overflow
_GRID = np.geomspace(1e-12, 1e12, 480)  # twenty points to each power of ten


@dataclass(frozen=True)
class Monotone:
    """A value as a monotone function, `forward`, of a linear `origin` that lies within `bounds`."""

    origin: "Dual"
    forward: Map = np.asarray
    backward: Map = np.asarray
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def then(self, forward: Map, backward: Map) -> "Monotone":
        return Monotone(
            self.origin, lambda u: forward(self.forward(u)), lambda y: self.backward(backward(y)), self.bounds
        )

    @property
    def is_positive(self) -> bool:
        return bool((self.forward(np.array([self.bounds])) >= 0).all())


def extend(ufunc: Any, sides: Sequence[Any]) -> Monotone | None:
    """A function of monotone maps and arrays, if the result is still monotone."""
    monotones = [side for side in sides if isinstance(side, Monotone)]
    if len(monotones) == 2:
        return _joined(ufunc, *monotones)
    monotone, first = monotones[0], isinstance(sides[0], Monotone)
    if len(sides) == 1:
        needs_sign = ufunc in (np.log, np.sqrt, special.logit, special.ndtri)
        if ufunc not in _INVERSES or (needs_sign and not monotone.is_positive):
            return None
        return monotone.then(ufunc, _INVERSES[ufunc])
    c = sides[1 if first else 0]
    backward: Map | None = None
    if ufunc is np.add:
        backward = lambda y: y - c  # noqa: E731
    elif ufunc is np.multiply:
        backward = lambda y: y / c  # noqa: E731
    elif ufunc is np.true_divide and (first or monotone.is_positive):
        backward = lambda y: y * c if first else c / y  # noqa: E731
    elif ufunc is np.power and (not first or monotone.is_positive):
        backward = lambda y: np.where(y >= 0, y ** (1 / c), np.nan) if first else np.log(y) / np.log(c)  # noqa: E731
    if backward is None or c.shape[1] > 1:
        return None
    return monotone.then(lambda u: ufunc(u, c) if first else ufunc(c, u), backward)


def _joined(ufunc: Any, left: Monotone, right: Monotone) -> Monotone | None:
    """Where one parameter is written twice, as in γ/(1 + γ). That it is monotone is seen on a grid."""
    ours, theirs = left.origin, right.origin
    if ufunc not in (np.add, np.multiply, np.true_divide) or ours.shape[1] > 1 or left.bounds != right.bounds:
        return None
    if not (
        np.array_equal(ours.gradient, theirs.gradient) and np.array_equal(ours.value, theirs.value, True)
    ):
        return None
    lowest, highest = left.bounds

    def forward(u: Array) -> Array:
        value = ufunc(left.forward(u), right.forward(u))
        for reach in (_FAR, 200):  # for the limit of ∞/∞
            near = np.clip(u, -reach, reach)
            value = np.where(np.isnan(value), ufunc(left.forward(near), right.forward(near)), value)
        return np.asarray(value)

    heights = forward(np.clip(np.concatenate([-_GRID[::-1], [0], _GRID]), lowest, highest)[None])
    sign = np.sign(heights[0, -1] - heights[0, 0])
    falls = sign * np.diff(heights) < -1e-12 * np.abs(heights[:, 1:])
    if len(heights) > 1 or np.isnan(heights).any() or abs(sign) != 1 or falls.any():
        return None

    def backward(y: Array) -> Array:
        low, high = (np.full(y.shape, np.arcsinh(np.clip(end, -_FAR, _FAR))) for end in left.bounds)
        for _ in range(100):
            middle = (low + high) / 2
            short = sign * forward(np.sinh(middle)) < sign * y
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        first, last = forward(np.array([left.bounds]))[0]
        inside = (sign * y > sign * first) & (sign * y < sign * last)
        return np.select([inside, y == first, y == last], [np.sinh(high), lowest, highest], np.nan)

    return Monotone(ours, forward, backward, left.bounds)
