"""Distributions that a study can draw from but not fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simstudy.arrays import Array, pick
from simstudy.errors import InputError
from simstudy.families.base import Distribution, Parameter
from simstudy.families.domains import NON_NEGATIVE, POSITIVE, REAL, Domain

_MIXED_AT_ONCE = 100_000  # values of mvnormal, so that a wide block is not held three times over


class Uniform(Distribution):
    name = "uniform"
    parameters = (Parameter("low", REAL, default=0), Parameter("high", REAL, default=1))

    def check(self, given: Mapping[str, Array]) -> None:
        super().check(given)
        NON_NEGATIVE.require("high - low", given["high"] - given["low"])

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        values: Array = given["low"] + (given["high"] - given["low"]) * rng.random(shape)
        return values


class Beta(Distribution):
    name = "beta"
    parameters = (Parameter("a", POSITIVE), Parameter("b", POSITIVE))

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        return rng.beta(given["a"], given["b"], shape)


class StudentT(Distribution):
    name = "t"
    parameters = (Parameter("df", Domain("above 0", 0, closed_above=True)),)

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        return rng.standard_t(np.minimum(given["df"], 1e300), shape)


class ChiSquare(Distribution):
    name = "chisq"
    parameters = (Parameter("df", POSITIVE),)

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        return rng.chisquare(given["df"], shape)


class MultivariateNormal(Distribution):
    """Each row gets a vector, whose elements are x[0], x[1], ..."""

    name = "mvnormal"
    parameters = (Parameter("mean", REAL, rank=1), Parameter("cov", REAL, rank=2))

    def _root(self, cov: Array) -> Array:
        """A square root of the covariance, from the correlations' symmetric root, which is unique."""
        sd = np.sqrt(np.abs(np.einsum("...ii->...i", cov)))[..., None]
        unit = np.where(sd > 0, sd, 1)
        correlation = cov / unit / unit.swapaxes(-1, -2)
        if np.abs(correlation - correlation.swapaxes(-1, -2)).max() > 1e-10:
            raise InputError("cov must be symmetric")
        values, vectors = np.linalg.eigh(correlation)
        if values.min() < -1e-10:
            raise InputError(
                f"cov is not a possible covariance: its correlations have the eigenvalue {values.min():.3g}"
            )
        roots = np.sqrt(np.where(values > 1e-14, values, 0))
        root: Array = sd * (vectors * roots[..., None, :]) @ vectors.swapaxes(-1, -2)
        return root

    def check(self, given: Mapping[str, Array]) -> None:
        super().check(given)
        size, (rows, columns) = given["mean"].shape[2], given["cov"].shape[2:]
        if not size == rows == columns:
            raise InputError(f"mean has {size} values, so cov must be {size}x{size}, but is {rows}x{columns}")

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        root = self._root(given["cov"])
        values = rng.standard_normal((*shape, size := root.shape[2]))
        independent = not root[..., ~np.eye(size, dtype=bool)].any()
        step = max(_MIXED_AT_ONCE // values[0].size, 1)
        for part in (slice(start, start + step) for start in range(0, len(values), step)):
            own, noise = pick(root, part), values[part]
            if independent:
                mixed = noise * np.einsum("...ii->...i", own)
            elif own.shape[1] == 1:
                mixed = noise @ own[:, 0].swapaxes(-1, -2)
            else:
                mixed = (own @ noise[..., None])[..., 0]
            np.add(pick(given["mean"], part), mixed, out=noise)
        return values


class AutoRegression(Distribution):
    """A stationary series down the rows, with standard deviation `sd` and correlation ρ^k at lag k."""

    name = "ar1"
    parameters = (
        Parameter("rho", Domain("above -1 and below 1", -1, 1)),
        Parameter("sd", NON_NEGATIVE, default=1),
    )

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        carried = np.broadcast_to(given["rho"], (len(given["rho"]), shape[1])).copy()
        carried[:, 0] = 0
        values = rng.standard_normal(shape) * np.sqrt(1 - carried**2)
        lag = 1
        while lag < shape[1]:  # each pass doubles the reach of the recursion
            values[:, lag:] += carried[:, lag:] * values[:, :-lag]
            carried[:, lag:] = carried[:, lag:] * carried[:, :-lag]
            lag *= 2
        scaled: Array = values * given["sd"]
        return scaled


class FromScipy(Distribution):
    """A univariate distribution of scipy.stats, with SciPy's parameters."""

    def __init__(self, name: str, distribution: Any, continuous: bool) -> None:
        self.name, self.distribution = name, distribution
        shapes = [Parameter(word.strip(), REAL) for word in (distribution.shapes or "").split(",") if word]
        scale = [Parameter("scale", POSITIVE, default=1)] if continuous else []
        self.parameters = (*shapes, Parameter("loc", REAL, default=0), *scale)

    def check(self, given: Mapping[str, Array]) -> None:
        lowest, *arrays = np.broadcast_arrays(self.distribution.support(**given)[0], *given.values())
        if (wrong := np.isnan(lowest)).any():
            shown = ", ".join(
                f"{name}={array[wrong][0]:g}" for name, array in zip(given, arrays, strict=True)
            )
            raise InputError(f"{self.name}({shown}) is outside that distribution's parameter space")

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        # Some of SciPy's samplers want counts as integers.
        whole = {
            name
            for name, array in given.items()
            if (array == np.rint(array)).all() and np.abs(array).max() < 2**53
        }
        discrete = "scale" not in given
        arguments = {
            name: array.astype(np.int64) if discrete and name in whole else array
            for name, array in given.items()
        }
        return np.asarray(self.distribution.rvs(**arguments, size=shape, random_state=rng), float).reshape(
            shape
        )


def from_scipy(name: str) -> FromScipy | None:
    """The distribution that `scipy.NAME` names."""
    from scipy import stats  # slow to import, so only for the studies that ask

    distribution = vars(stats).get(name.removeprefix("scipy.").removeprefix("stats."))
    if isinstance(distribution, stats.rv_continuous | stats.rv_discrete):
        return FromScipy(name, distribution, isinstance(distribution, stats.rv_continuous))
    return None
