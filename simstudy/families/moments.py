"""The mean and the variance of each family whose response is a number, from its parameters."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.families.truncated_normal import standard_moments

Given = Mapping[str, Array]
Moments = tuple[Array, Array]


def _successes(given: Given) -> Moments:
    trials, p, gamma = given.get("trials", 1), given["p"], given.get("gamma", 0)
    return trials * p, trials * p * (1 - p) * (1 + trials * gamma) / (1 + gamma)


def _counts(given: Given) -> Moments:
    mean, zero = given["mean"], given.get("zero", 0)
    return (1 - zero) * mean, (1 - zero) * mean * (1 + mean * (zero + 1 / given.get("size", np.inf)))


def _lognormal(given: Given) -> Moments:
    mean = np.exp(given["meanlog"] + given["sdlog"] ** 2 / 2)
    return mean, mean**2 * np.expm1(given["sdlog"] ** 2)


def _truncated_normal(given: Given) -> Moments:
    mean, sd = given["mean"], given["sd"]
    _, shift, _, variance, *_ = standard_moments((given["lower"] - mean) / sd, (given["upper"] - mean) / sd)
    return mean + sd * shift, sd**2 * variance


def _weibull(given: Given) -> Moments:
    shape = given.get("shape", 1)
    first, second = (special.gamma(1 + k / shape) / given["rate"] ** (k / shape) for k in (1, 2))
    return first, second - first**2


MOMENTS: dict[str, Callable[[Given], Moments]] = {
    "normal": lambda given: (given["mean"], given["sd"] ** 2),
    "gamma": lambda given: (given["mean"], given["mean"] ** 2 / given["shape"]),
    "tweedie": lambda given: (given["mean"], given["dispersion"] * given["mean"] ** given["power"]),
    "lognormal": _lognormal,
    "truncated_normal": _truncated_normal,
    **dict.fromkeys(("bernoulli", "binomial", "beta_binomial", "extended_beta_binomial"), _successes),
    **dict.fromkeys(
        ("poisson", "negative_binomial", "zero_inflated_poisson", "zero_inflated_negative_binomial"), _counts
    ),
    **dict.fromkeys(("exponential", "weibull"), _weibull),
}
