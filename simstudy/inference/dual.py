"""Values that carry their gradient in θ through an expression, for the delta method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.families.links import Link, normal_density
from simstudy.inference.monotone import Monotone, extend
from simstudy.numerics.linear_algebra import dot
from simstudy.numerics.recession_cone import Limit

# Each function's partial derivatives, from its arguments and then its result.
_PARTIALS: dict[Any, Callable[..., tuple[Any, ...]]] = {
    np.add: lambda a, b, _: (1.0, 1.0),
    np.subtract: lambda a, b, _: (1.0, -1.0),
    np.negative: lambda a, _: (-1.0,),
    np.multiply: lambda a, b, _: (b, a),
    np.true_divide: lambda a, b, y: (1 / b, -y / b),
    np.power: lambda a, b, y: (b * a ** (b - 1), y * np.log(a)),
    np.exp: lambda a, y: (y,),
    np.log: lambda a, _: (1 / a,),
    np.sqrt: lambda a, y: (0.5 / y,),
    np.absolute: lambda a, _: (np.sign(a),),
    np.sin: lambda a, _: (np.cos(a),),
    np.cos: lambda a, _: (-np.sin(a),),
    np.minimum: lambda a, b, _: (a <= b, a > b),
    np.maximum: lambda a, b, _: (a >= b, a < b),
    special.expit: lambda a, y: (y * special.expit(-a),),
    special.logit: lambda a, _: (1 / (a * (1 - a)),),
    special.ndtr: lambda a, _: (normal_density(a),),
    special.ndtri: lambda a, y: (1 / normal_density(y),),
    special.gammaln: lambda a, _: (special.digamma(a),),
}
_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)


@dataclass(frozen=True, eq=False)
class Dual(np.lib.mixins.NDArrayOperatorsMixin):
    """A (B|1, n|1) value and its (B|1, n|1, P) gradient.

    While a value is `linear` in θ it stays finite, so that infinite coefficients can cancel. Any other
    operation first settles it at its `limit`. `noise` gives the (B, P) rounding error of θ. A value that
    may be too small or too large for a float, as a Weibull's rate can, keeps its `logarithm`.
    """

    value: Array
    gradient: Array
    linear: bool = False
    limit: Limit | None = None
    monotone: Monotone | None = None
    noise: Callable[[], Array] | None = None
    logarithm: "Dual | None" = None

    dtype = np.dtype(float)
    ndim = 2

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def size(self) -> int:
        return self.value.size

    @property
    def rounding_error(self) -> Array:
        return np.zeros(1) if self.noise is None else dot(np.abs(self.gradient), self.noise()[:, None])

    @property
    def path(self) -> Monotone | None:
        if self.linear and self.monotone is None:
            return Monotone(self)
        return self.monotone

    @property
    def origin(self) -> "Dual":
        """The linear value that this is a monotone function of, or else this value itself."""
        return self.path.origin if self.path else self

    def settled(self) -> "Dual":
        """The value in the limit."""
        if not self.linear or self.limit is None:
            return self
        tendency = self.limit.tendency(self.gradient)
        return replace(
            self,
            value=np.where(tendency == 0, self.value, tendency),
            linear=False,
            limit=None,
            monotone=self.path,
        )

    def through(self, link: Link) -> "Dual":
        """The parameter whose link this is."""
        if link.name == "identity":
            return self
        settled = self.settled()
        monotone = settled.path and settled.path.then(link.inverse, link.forward)
        value = _chain(link.inverse(settled.value), [(settled, link.slope(settled.value))])
        extreme = link.name == "log" and (np.isfinite(settled.value) & (np.abs(settled.value) > 100)).any()
        return replace(value, monotone=monotone, logarithm=settled if extreme else None)

    def totals(self, weights: Array | None) -> tuple["Dual", Array]:
        """The sum over the rows, and their number."""
        weights = np.ones((1, self.shape[1])) if weights is None else weights
        shape = np.broadcast_shapes(weights.shape, self.shape)
        kept = _where(np.broadcast_to(weights, shape) > 0, self, 0.0) if (weights == 0).any() else self
        count, total = (
            np.broadcast_to(weights, shape).sum(axis=1, keepdims=True),
            (kept.value * weights).sum(axis=1, keepdims=True),
        )
        gradient = np.broadcast_to(weights, shape)[:, None] @ np.broadcast_to(
            kept.gradient, (len(kept.gradient), shape[1], kept.gradient.shape[2])
        )
        return Dual(total, gradient, self.linear, self.limit, noise=self.noise), count

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> "Dual":
        if function is not np.where:
            raise InputError("this function cannot be applied to something fitted")
        return _where(*arguments)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        duals = [each for each in inputs if isinstance(each, Dual)]
        scaling = len(duals) == 1 and (
            ufunc is np.multiply or (ufunc is np.true_divide and inputs[0] is self)
        )
        linear = all(each.linear for each in duals) and (
            ufunc in (np.add, np.subtract, np.negative) or scaling
        )
        monotone = _monotone(ufunc, inputs) if not linear or (self.monotone and len(duals) == 1) else None
        if not linear:
            inputs = tuple(each.settled() if isinstance(each, Dual) else each for each in inputs)
        values = [each.value if isinstance(each, Dual) else np.asarray(each) for each in inputs]
        values = _snapped(ufunc, inputs, values)
        result = ufunc(*values)
        if ufunc not in _PARTIALS:  # a comparison or a rounding, whose derivative is 0
            return Dual(np.where(np.isnan(sum(values)), np.nan, result), np.zeros_like(self.gradient[:1, :1]))
        if monotone and len(duals) == 2:  # ∞/∞ has a limit here
            result = np.where(np.isnan(result), monotone.forward(monotone.origin.settled().value), result)
        slopes = zip(inputs, _PARTIALS[ufunc](*values, result), strict=True)
        chained = _chain(result, [(each, slope) for each, slope in slopes if isinstance(each, Dual)])
        if ufunc is np.true_divide and len(duals) == 2 and all(each.linear and each.limit for each in duals):
            chained = _ratio_in_limit(duals[0], duals[1], chained)
        if any(each.logarithm for each in duals):
            chained = _through_logarithms(ufunc, inputs, chained)
        return replace(chained, linear=linear, limit=self.limit if linear else None, monotone=monotone)


def _where(test: Any, *sides: Any) -> Dual:
    if isinstance(test, Dual):
        raise InputError("a condition cannot depend on something fitted")
    duals = [side for side in sides if isinstance(side, Dual)]
    linear = all(side.linear for side in duals)
    sides = tuple(side.settled() if isinstance(side, Dual) and not linear else side for side in sides)
    value = np.where(test, *(getattr(side, "value", side) for side in sides))
    gradient = np.where(test[..., None], *(getattr(side, "gradient", 0.0) for side in sides))
    return Dual(value, gradient, linear, duals[0].limit if linear else None, noise=duals[0].noise)


def _chain(value: Array, parts: list[tuple[Dual, Any]]) -> Dual:
    """The chain rule. At a limit, an infinite slope meets a gradient or a variance of 0, and counts as 0."""
    gradient = np.zeros(())
    for dual, slope in parts:
        slope = np.atleast_2d(np.asarray(slope, float))
        if not np.isfinite(slope.sum()):
            slope = np.where(np.isfinite(slope), slope, 0)
        term = dual.gradient * slope[..., None]
        gradient = term if gradient.ndim == 0 else gradient + term
    return Dual(value, gradient, noise=parts[0][0].noise)


def _monotone(ufunc: Any, inputs: tuple[Any, ...]) -> Monotone | None:
    sides = [each.path if isinstance(each, Dual) else np.atleast_2d(each) for each in inputs]
    return None if any(side is None for side in sides) else extend(ufunc, sides)


def _snapped(ufunc: Any, inputs: tuple[Any, ...], values: list[Array]) -> list[Array]:
    """The arguments, with any that only rounding keeps from a pole or a jump of the function put on it.

    Two equal proportions may differ by 1e-17, and 1 over their difference must not be a finite number.
    """
    first, last = values[0], values[-1]
    if ufunc is np.true_divide:
        side, point = 1, np.zeros(1)
    elif ufunc in (np.log, np.sqrt) or (ufunc is np.power and ((last < 0) | (last % 1 != 0)).any()):
        side, point = 0, np.zeros(1)
    elif ufunc in (np.floor, np.ceil, np.rint):
        side, point = 0, np.rint(2 * first) / 2
    elif ufunc in _COMPARISONS:
        side, point = 0, last
    else:
        return values
    involved = inputs if ufunc in _COMPARISONS else inputs[side : side + 1]
    rounding_error = sum(each.rounding_error for each in involved if isinstance(each, Dual))
    return [
        np.where(np.abs(each - point) <= rounding_error, point, each) if i == side else each
        for i, each in enumerate(values)
    ]


def _through_logarithms(ufunc: Any, inputs: tuple[Any, ...], plain: Dual) -> Dual:
    """A product, a ratio or a power, from the logarithms of its arguments wherever they have them."""
    if ufunc not in (np.multiply, np.true_divide, np.power, np.log):
        return plain
    first, *others = (getattr(each, "logarithm", None) or np.log(each) for each in inputs)
    if ufunc is np.log:
        assert isinstance(first, Dual)
        return first
    log = first * inputs[1] if ufunc is np.power else first + others[0] * (1 if ufunc is np.multiply else -1)
    whole, known = np.exp(log), np.isfinite(log.value)
    value = np.where(known, whole.value, plain.value)
    gradient = np.where(known[..., None], whole.gradient, plain.gradient)
    return replace(plain, value=value, gradient=gradient, logarithm=log)


def _ratio_in_limit(top: Dual, bottom: Dual, plain: Dual) -> Dual:
    """Where both sides run off in step, as for the dose that kills half, their ratio comes to rest."""
    assert top.limit is not None
    ratio = top.limit.ratio(top.gradient, bottom.gradient)
    rests = ~np.isnan(ratio)
    return replace(
        plain,
        value=np.where(rests, ratio, plain.value),
        gradient=np.where(rests[..., None], 0, plain.gradient),
    )
