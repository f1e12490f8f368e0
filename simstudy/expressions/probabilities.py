"""Distribution functions and quantiles, with R's names, arguments and limiting cases."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.expressions.values import (
    Value,
    align,
    any_missing,
    constant,
    numbers_only,
    switch,
    with_missing,
)

_ENDLESS = 1e13  # degrees of freedom that stand for infinitely many, which SciPy's F and noncentral t lack


@dataclass(frozen=True)
class Law:
    """A distribution, whose functions are its `name` after `p` or `q`.

    `parameters` have their defaults, or None. The first `positional` are in R's order. `scipy` takes them
    and gives a distribution of scipy.stats with its arguments. `atom` gives the point that holds all the
    probability, in a limiting case that SciPy lacks, and elsewhere NaN.
    """

    name: str
    parameters: Mapping[str, float | None]
    positional: int
    scipy: Callable[..., tuple[Any, ...]] = tuple
    atom: Callable[..., Any] = lambda *_: np.nan

    def probability(self, q: Value, *arguments: Value | None) -> Value:
        return self._apply("p", self._probability, q, *arguments)

    def quantile(self, p: Value, *arguments: Value | None) -> Value:
        return self._apply("q", self._quantile, p, *arguments)

    def _apply(self, letter: str, function: Callable[..., Any], first: Value, *rest: Value | None) -> Value:
        values = [first]
        for (name, default), value in zip(self.parameters.items(), rest, strict=False):
            if value is None and default is None:
                raise InputError(f"{letter}{self.name} needs {name}")
            values.append(value or constant(default))
        self._check(letter + self.name, values)
        array = function(switch(rest[-1], "lower.tail", True), *align(values))
        return with_missing(array, any(value.column for value in values), any_missing(values))

    def _check(self, name: str, values: list[Value]) -> None:
        numbers_only(name, *values)

    def _in_scipy(self, parameters: tuple[Array, ...]) -> tuple[Any, list[Any], bool]:
        from scipy import stats  # slow to import, so only for the studies that ask

        name, *arguments = self.scipy(*parameters)
        law = getattr(stats, name)
        return law, arguments, isinstance(law, stats.rv_discrete)

    def _probability(self, lower: bool, q: Array, *parameters: Array) -> Any:
        (law, arguments, discrete), atom = self._in_scipy(parameters), self.atom(*parameters)
        q = np.floor(q + 1e-7) if discrete else q  # so that 0.29 * 100 is 29
        found = (law.cdf if lower else law.sf)(q, *arguments)
        return np.where(np.isnan(atom + q), found, (q >= atom) == lower)

    def _quantile(self, lower: bool, p: Array, *parameters: Array) -> Any:
        (law, arguments, discrete), atom = self._in_scipy(parameters), self.atom(*parameters)
        found = (law.ppf if lower else law.isf)(p, *arguments)
        found = np.maximum(found, 0) if discrete else found
        return np.where(~np.isnan(atom) & (np.abs(p - 0.5) <= 0.5), atom, found)


@dataclass(frozen=True)
class _Symmetric(Law):
    """A location and a scale, around functions whose slopes are known. So these take what is fitted."""

    cdf: Callable[..., Any] = special.ndtr
    inverse: Callable[..., Any] = special.ndtri

    def _check(self, name: str, values: list[Value]) -> None:
        numbers_only(name, *(value for value in values if value.is_text))

    def _probability(self, lower: bool, q: Array, *parameters: Array) -> Any:
        location, scale = parameters
        z = q if _is_standard(location, scale) else (q - location) / _not_negative(scale)
        return self.cdf(z if lower else -z)

    def _quantile(self, lower: bool, p: Array, *parameters: Array) -> Any:
        location, scale = parameters
        z = self.inverse(p) if lower else -self.inverse(p)
        return z if _is_standard(location, scale) else location + _not_negative(scale) * z


def _is_standard(location: Any, scale: Any) -> bool:
    plain = all(isinstance(each, np.ndarray) and each.size == 1 for each in (location, scale))
    return plain and (location.item(), scale.item()) == (0, 1)


def _not_negative(scale: Any) -> Any:
    return np.where(scale < 0, np.nan, scale) if isinstance(scale, np.ndarray) else scale


def _central_or_not(central: str, noncentral: str) -> Callable[..., tuple[Any, ...]]:
    def choose(*parameters: Array) -> tuple[Any, ...]:
        *df, ncp = (np.minimum(each, _ENDLESS) for each in parameters)
        return (noncentral, *df, ncp) if ncp.any() else (central, *(each + ncp for each in df))

    return choose


def _at(point: Any, limiting: Array) -> Array:
    return np.where(limiting, point, np.nan)


LAWS = (
    _Symmetric("norm", {"mean": 0, "sd": 1}, 2),
    _Symmetric("logis", {"location": 0, "scale": 1}, 2, cdf=special.expit, inverse=special.logit),
    Law("t", {"df": None, "ncp": 0}, 2, _central_or_not("t", "nct")),
    Law("f", {"df1": None, "df2": None, "ncp": 0}, 3, _central_or_not("f", "ncf")),
    Law(
        "chisq",
        {"df": None, "ncp": 0},
        2,
        _central_or_not("chi2", "ncx2"),
        lambda df, ncp: _at(0, (df == 0) & (ncp == 0)),
    ),
    Law(
        "beta",
        {"shape1": None, "shape2": None},
        2,
        lambda a, b: ("beta", a, b),
        lambda a, b: _at(b == 0, (a == 0) != (b == 0)),
    ),
    Law(
        "gamma",
        {"shape": None, "rate": 1, "scale": 1},
        2,
        lambda shape, rate, scale: ("gamma", shape, 0, scale / rate),
        lambda shape, *_: _at(0, shape == 0),
    ),
    Law("exp", {"rate": 1}, 1, lambda rate: ("expon", 0, 1 / rate)),
    Law("weibull", {"shape": None, "scale": 1}, 2, lambda shape, scale: ("weibull_min", shape, 0, scale)),
    Law(
        "lnorm", {"meanlog": 0, "sdlog": 1}, 2, lambda meanlog, sdlog: ("lognorm", sdlog, 0, np.exp(meanlog))
    ),
    Law(
        "unif",
        {"min": 0, "max": 1},
        2,
        lambda low, high: ("uniform", low, high - low),
        lambda low, high: _at(low, low == high),
    ),
    Law(
        "binom",
        {"size": None, "prob": None},
        2,
        lambda size, p: ("binom", size, p),
        lambda size, p: _at(0, p == 0),
    ),
    Law("pois", {"lambda": None}, 1, lambda mean: ("poisson", mean), lambda mean: _at(0, mean == 0)),
    Law(
        "nbinom",
        {"size": None, "mu": None},
        1,
        lambda size, mu: ("nbinom", size, size / (size + mu)),
        lambda size, mu: _at(0, mu == 0),
    ),
)
