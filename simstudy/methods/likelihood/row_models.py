"""The distribution that a model gives its response, under several sets of parameters: see `Models`."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from simstudy.arrays import Array
from simstudy.expressions import FitReference, Scope, Value
from simstudy.families.base import Observed
from simstudy.families.moments import MOMENTS
from simstudy.families.ordinal import Ordinal
from simstudy.methods.likelihood.problem import Problem
from simstudy.methods.likelihood.quantity import Reader

_MOST_ROWS = 60  # evenly spaced among the rows, over which a picture's curve is averaged


@dataclass(frozen=True)
class RowModels:
    """`problem` has a copy of one data set for each row of `theta`."""

    problem: Problem
    theta: Array

    def density(self, points: Array) -> Array | None:
        model = self.problem.model
        if not any(each.rank for each in model.family.estimated):
            return self._averaged(points, np.ones(model.observed.rows, bool), event=1)
        given = model.family.given(model.observed, model.working(self.theta))
        if isinstance(model.family, Ordinal):
            below = special.expit(given["thresholds"] - given["location"][:, :, None])
            given["p"] = np.diff(below, prepend=0, append=1)
        shares = np.stack([model.observed.mean(each)[:, 0] for each in np.moveaxis(given["p"], 2, 0)], axis=1)
        return np.pad(shares, ((0, 0), (0, 1)))[:, np.minimum(points.astype(int), shares.shape[1])]

    def survival(self, times: Array, rows: Array) -> Array | None:
        """The likelihood of a censored time is the chance of outliving it."""
        if not self.problem.model.family.censored or len(rows) != self.problem.batch.rows:  # or a subset
            return None
        found = self._averaged(times, rows, event=0)
        return None if found is None else np.where(times > 0, found, 1)

    def _averaged(self, points: Array, among: Array, event: float) -> Array | None:
        model, observed = self.problem.model, self.problem.model.observed
        known = {**observed.known, **({"event": np.full((1, 1), event)} if model.family.censored else {})}
        eta = model.working(self.theta)
        rows = np.flatnonzero(among if observed.weights is None else among & (observed.weights[0] > 0))
        if not len(rows):
            return None
        alike = all(each.shape[1] == 1 for each in (*eta, *known.values()))
        rows = rows[np.linspace(0, len(rows) - 1, 1 if alike else min(len(rows), _MOST_ROWS)).astype(int)]

        def spread(array: Array) -> Array:
            return array if array.shape[1] == 1 else np.repeat(array[:, rows], len(points), axis=1)

        known = {name: spread(each[:1]) for name, each in known.items()}
        y = np.tile(points.astype(float), len(rows))[None]
        outside = sum((mask for mask, _ in model.family.faults(Observed(y, known))), np.zeros(y.shape)) > 0
        at = Observed(np.where(outside, observed.y[0, rows[0]], model.family.response(y, None)), known)
        unknown = np.isnan(self.theta.sum(axis=1, keepdims=True))
        sound = [spread(np.where(unknown, each[np.argmin(unknown) % len(each)], each)) for each in eta]
        density = np.where(
            outside, 0, np.exp(model.family.terms(at, sound).value + model.family.constant(at))
        )
        return np.where(unknown, np.nan, density.reshape(len(density), len(rows), -1).mean(axis=1))

    def moments(self, columns: Mapping[str, Value]) -> tuple[Array, Array] | None:
        model = self.problem.model
        if model.family.name not in MOMENTS:
            return None
        scope = Scope({**self.problem.batch.values, **columns})
        reader = Reader(self.problem, self.theta, None, None)
        given = {name: each.mean(axis=1, keepdims=True) for name, each in model.observed.known.items()}
        for name in (each.name for each in model.family.estimated):
            values = reader.read(FitReference("fit", name), scope).array.value
            given[name] = values if name in self.problem.layouts else values.mean(axis=1, keepdims=True)
        mean, variance = MOMENTS[model.family.name](given)
        return mean, np.sqrt(variance)
