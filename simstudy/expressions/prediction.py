"""How well predicted probabilities p foretell a response y of 0 and 1. These have no gradient."""

from dataclasses import replace

import numpy as np
from scipy import special

from simstudy.arrays import Array, Index
from simstudy.errors import InputError
from simstudy.expressions.statistics import Sample, ranks, sample
from simstudy.expressions.values import Value
from simstudy.numerics.newton import Evaluation, Space, maximise


def _scored(what: str, y: Value, p: Value, weights: Array | None) -> Sample:
    if not isinstance(p.array, np.ndarray):
        p = replace(p, array=p.array.settled().value)
    rows = sample(what, weights, y, p)
    if (wrong := np.abs(rows.columns[0] * (1 - rows.columns[0])) > 0).any():
        raise InputError(f"in {what}(y, p), y must be 0 or 1, but is {rows.columns[0][wrong][0]:g}")
    return rows


def auc(y: Value, p: Value, weights: Array | None) -> Value:
    """The chance that a case has a higher p than a control, with ties as half (Hanley and McNeil 1982)."""
    rows = _scored("auc", y, p, weights)
    case, score = rows.columns
    cases = rows.total(case)
    wins = rows.total(case * ranks(score, rows.weights)) - cases * (cases + 1) / 2
    return Value(rows.result(wins / (cases * (rows.count - cases))))


def calibration_slope(y: Value, p: Value, weights: Array | None) -> Value:
    """The slope in the logistic regression of y on logit(p) (Cox 1958).

    It is infinite where p separates the cases from the controls, and NaN where p is constant, or ever 0 or 1.
    """
    rows = _scored("calibration_slope", y, p, weights)
    case, used = rows.columns[0], rows.weights > 0
    x = rows.centred(np.where(used, special.logit(rows.columns[1]), 0))
    spread = np.sqrt(rows.total(x * x) / rows.count)
    x = x / spread
    lowest = [x.min(axis=1, initial=np.inf, where=used & (case == each)) for each in (0, 1)]
    highest = [x.max(axis=1, initial=-np.inf, where=used & (case == each)) for each in (0, 1)]
    slope = np.select([highest[0] <= lowest[1], highest[1] <= lowest[0]], [np.inf, -np.inf], 0.0)
    slope[~np.isfinite(lowest).all(axis=0)] = np.nan
    if (exists := slope == 0).any():
        slope[exists] = _logistic_slope(x[exists], case[exists], rows.weights[exists])
    return Value(rows.result(slope[:, None] / spread))


def _logistic_slope(x: Array, y: Array, weights: Array) -> Array:
    def loglik(theta: Array, index: Index) -> Evaluation:
        design = np.stack([np.ones_like(x[index]), x[index]], axis=1)
        eta, w = theta[:, :1] + theta[:, 1:] * x[index], weights[index]
        p = special.expit(eta)
        value = (w * (y[index] * eta - np.logaddexp(0, eta))).sum(axis=1)
        score = np.einsum("bkn,bn->bk", design, w * (y[index] - p))
        return Evaluation(value, score, (design * (w * p * (1 - p))[:, None]) @ design.swapaxes(1, 2))

    found = maximise(loglik, np.zeros((len(x), 2)), Space.unbounded(2))
    return np.where(found.stationary, found.theta[:, 1], np.nan)


def on_test(value: Value) -> Value:
    """What was evaluated on the test rows."""
    if value.column:
        raise InputError("on_test() must give one number, as in on_test(mean((y - fit.mean)^2))")
    return value
