"""Replicates for the tests of measures: two methods' in each of four kinds of study."""

import numpy as np

from simstudy.measures.rows import Rows
from simstudy.outcome import Status


def rows(estimate, se=np.nan, truth=0.0, status=0, **others):
    estimate = np.asarray(estimate, float)
    with np.errstate(all="ignore"):
        z = np.abs(estimate - 0.7 * np.mean(truth)) / se
        columns = {"lower": estimate - 1.5 * se, "upper": estimate + 1.5 * se, "p_value": np.exp(-2 * z)}
    columns |= {"estimate": estimate, "se": se, "truth": truth, "status": status, **others}
    return Rows({name: np.broadcast_to(values, estimate.shape).copy() for name, values in columns.items()})


def normal(rng, count):
    shared = rng.normal(size=count)
    return [
        rows(2.3 + shared + k * rng.normal(size=count), rng.gamma(9, 0.1, count), 2.0) for k in (0.3, 0.6)
    ]


def skewed(rng, count):
    """Exponential estimates, each with an SE that grows with it."""
    first = rng.exponential(size=count)
    return [rows(each, 0.8 * each, 0.8) for each in (first, 0.6 * first + 0.3 * rng.exponential(size=count))]


def discrete(rng, count):
    y = rng.binomial(30, 0.15, count)
    shares = y / 30, (y + rng.binomial(10, 0.15, count)) / 40
    return [rows(p, np.sqrt(p * (1 - p) / 30), 0.14, Status.BOUNDARY * (p < 0.05)) for p in shares]


def ragged(rng, count):
    """A truth that varies, failures, infinite estimates, and no SE where estimates are large."""
    truth, shared = rng.gamma(2, 1, count), rng.normal(size=count)
    found = []
    for slope in (1.3, 1.1):
        noise = shared + 0.5 * rng.normal(size=count)
        status = rng.choice([Status.OK, Status.INFINITE, Status.ERROR], count, p=[0.8, 0.05, 0.15])
        estimate = np.select(
            [status == Status.OK, status == Status.INFINITE], [slope * truth + noise, np.inf], np.nan
        )
        found.append(rows(estimate, np.where(noise > 0.7, np.nan, 0.5 + np.abs(noise)), truth, status))
    return found
