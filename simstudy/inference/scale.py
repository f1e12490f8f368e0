"""The scale on which an estimate is taken to be normal: its own, or for a ratio its logarithm's."""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.expressions import Call, Literal, Node
from simstudy.inference.wald import Limits, wald_interval, wald_p_value


class Scale:
    """An estimate's own. Standard errors that are passed in or out are always on that."""

    def to(self, values: Array) -> Array:
        return values

    def back(self, values: Array) -> Array:
        return values

    def se_to(self, estimate: Array, se: Array) -> Array:
        return se

    def se_back(self, estimate: Array, se: Array) -> Array:
        return se

    def interval(self, estimate: Array, se: Array, df: Array | None, level: float) -> Limits:
        return self.limits(*wald_interval(self.to(estimate), self.se_to(estimate, se), df, level))

    def limits(self, lower: Array, upper: Array) -> Limits:
        return lower, upper

    def p_value(self, estimate: Array, se: Array, df: Array | None, h0: Array) -> Array:
        return wald_p_value(self.to(estimate), self.se_to(estimate, se), df, self.to(h0))


OWN_SCALE = Scale()


@dataclass(frozen=True)
class LogScale(Scale):
    """That of u in origin + sign·exp(u). An odds ratio has the origin 0, and a vaccine's efficacy has 1."""

    origin: float = 0.0
    sign: float = 1.0

    def to(self, values: Array) -> Array:
        return np.asarray(np.log(self.sign * (values - self.origin)))

    def back(self, values: Array) -> Array:
        return np.asarray(self.origin + self.sign * np.exp(values))

    def se_to(self, estimate: Array, se: Array) -> Array:
        endless = (estimate == self.origin) | np.isinf(se)
        return np.where(endless & ~np.isnan(se), np.inf, se / np.abs(estimate - self.origin))

    def se_back(self, estimate: Array, se: Array) -> Array:
        return np.where(np.isinf(se), np.inf, se * np.abs(estimate - self.origin))

    def limits(self, lower: Array, upper: Array) -> Limits:
        return (self.back(lower), self.back(upper)) if self.sign > 0 else (self.back(upper), self.back(lower))


def log_scale_of(node: Node) -> LogScale | None:
    """Of exp(...), alone or with numbers as in 100*(1 - exp(...)), and of a product or power of such."""
    match node:
        case Call("exp") | Call("^", (Literal(), _)):
            return LogScale()
        case Call("^", (base, _)) if log_scale_of(base) == LogScale():
            return LogScale()
        case Call("-", (inner,)):
            return _times(log_scale_of(inner), -1.0)
        case Call("+", (Literal(float() as shift), inner) | (inner, Literal(float() as shift))):
            scale = log_scale_of(inner)
            return scale and LogScale(scale.origin + shift, scale.sign)
        case Call("*", (Literal(float() as factor), inner) | (inner, Literal(float() as factor))):
            return _times(log_scale_of(inner), factor)
        case Call("/", (inner, Literal(float() as divisor))) if divisor:
            return _times(log_scale_of(inner), 1 / divisor)
        case Call("/", (Literal(float() as factor), inner)) if log_scale_of(inner) == LogScale():
            return _times(LogScale(), factor)
        case Call("*" | "/", sides) if all(log_scale_of(each) == LogScale() for each in sides):
            return LogScale()
    return None


def _times(scale: LogScale | None, factor: float) -> LogScale | None:
    return LogScale(scale.origin * factor, scale.sign * np.sign(factor)) if scale and factor else None
