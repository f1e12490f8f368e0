"""The bootstrap (Efron 1979) around any kind of method: percentile intervals, and standard errors."""

import re
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array, numbered
from simstudy.design.matrix import column_of
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import Expression, names
from simstudy.inference.curve import LikelihoodCurve
from simstudy.keys import Identity
from simstudy.methods.capabilities import ByTotal, CurveRequest, Information
from simstudy.methods.compose.resample import resampled
from simstudy.methods.compose.wrapper import Wrapper
from simstudy.methods.labels import pers, read_as_values
from simstudy.methods.padding import by_length, without_padding
from simstudy.methods.protocol import Procedure
from simstudy.methods.recipe import IGNORES_CLUSTERS, Recipe
from simstudy.methods.request import Request, substream, take_data_sets
from simstudy.methods.sample_likelihood import SampleLikelihood
from simstudy.numerics.compiled import after_rows, rows_before
from simstudy.outcome import Outcome, Status
from simstudy.plan.description import Aims, Description

_BATCH_VALUES = 400_000  # resamples times rows. The streams depend on it


@dataclass(frozen=True)
class Bootstrap(Wrapper):
    """It `gives` the interval, the se or both. `clusters` are resampled if stated, else the inner units."""

    gives: tuple[str, ...]
    resampling: str
    resamples: int
    clusters: Expression | None = None

    @property
    def identity(self) -> Identity:
        plain = self.inner.identity.plus(
            resampling=self.resampling, resamples=self.resamples, resampled_clusters=self.clusters
        )
        return plain.plus(
            **{"interval" if each == "interval" else "bootstrap_se": "bootstrap" for each in self.gives}
        )

    @property
    def expressions(self) -> list[Expression]:
        return [*self.inner.expressions, *([self.clusters] if self.clusters else [])]

    @property
    def groupings(self) -> list[Expression]:
        return [*self.inner.groupings, *([self.clusters] if self.clusters else [])]

    def recipe(self, batch: Batch) -> Recipe:
        if self.clusters:
            raise InputError(IGNORES_CLUSTERS)
        return self.inner.recipe(batch)

    @property
    def _unit(self) -> Expression | None:
        return self.clusters or next(iter(self.inner.units), None)

    @property
    def is_random(self) -> bool:
        return True

    def grain(self, rows: int) -> int | None:
        return self._tile(rows) if self.gives else self.inner.grain(rows)

    def _tile(self, rows: int) -> int:
        return 1 if self.inner.grain(rows) else max(1, _BATCH_VALUES // (self.resamples * rows))

    def warm_up(self) -> None:
        with after_rows(rows_before() * self.resamples):
            self.inner.warm_up()

    def point_estimator(self, estimands: tuple[str, ...]) -> Procedure:
        return replace(self, inner=self.inner.point_estimator(estimands), gives=())

    def apply(self, batch: Batch, request: Request) -> Outcome:
        whole = list(request.tiles(batch.size, self._tile(batch.rows) if self.gives else 1))
        own = replace(
            request,
            streams=lambda r: substream(request.streams(r), 0),
            wanted=[each for tile in whole for each in tile.tolist()],
        )
        outcome = self.inner.apply(batch, own)
        if not self.gives:
            return outcome
        sound = np.asarray(~outcome.failed.all(axis=0))
        for tile in whole:
            if len(chosen := tile[sound[tile]]):
                part, (some, asked) = outcome.take(chosen), take_data_sets(batch, request, chosen)
                with np.errstate(all="ignore"), after_rows(rows_before() * self.resamples):
                    self._fill(part, self._estimates(some, outcome.estimands, asked), asked)
                outcome.put(chosen, part)
        return outcome

    def _estimates(self, batch: Batch, estimands: tuple[str, ...], request: Request) -> Array:
        """(E, B, R) estimates, NaN where a fit failed. Each replicate has its own stream."""
        streams = [request.streams(position) for position in range(batch.size)]
        estimator = self.inner.with_estimands(estimands).point_estimator(estimands)
        found = np.full((len(estimands), batch.size, self.resamples), np.nan)
        rows = [estimands.index(name) for name in estimator.estimands]
        batch = self.narrowed(batch)
        if self.resampling == "parametric":
            for part in by_length(batch):
                some, own = without_padding(batch, part), [streams[position] for position in part]
                found[np.ix_(np.array(rows), part)] = estimator.redrawn_estimates(
                    some, own, [*self._counts(some).values()]
                )
            return found
        complete, clusters = self._what_is_drawn(batch)
        for done, count in self._counts(batch).items():
            copies = resampled(batch, complete, clusters, self._labels, streams, count)
            outcome = estimator.apply(
                copies, replace(request.for_copies(count, done), wanted=range(copies.size), reraise=False)
            )
            found[rows, :, done : done + count] = outcome.numbers["estimate"].reshape(
                len(rows), batch.size, count
            )
        return found

    def _counts(self, batch: Batch) -> dict[int, int]:
        """How many resamples to make at a time, by the number of the first."""
        step = max(1, _BATCH_VALUES // batch.rows)
        return {done: min(step, self.resamples - done) for done in range(0, self.resamples, step)}

    @property
    def _labels(self) -> dict[str, bool]:
        """The columns that only label groups, and whether each is the innermost of the unit's own."""
        values = read_as_values(self.inner)
        own = [name for name in names(self._unit) if name not in values]
        grouped = names(*self.groupings, *self.strata, *pers(self.expressions))
        return {name: name in own[-1:] for name in grouped if name not in values}

    def _what_is_drawn(self, batch: Batch) -> tuple[Array | None, Array | None]:
        """The rows that take part, unless all do, and their clusters if there are any."""
        complete = self.inner.complete_rows(batch)
        if self._unit is None:
            return complete, None
        groups = column_of(self._unit, batch.scope, text=True)
        if groups.missing is not None:
            complete = ~groups.missing if complete is None else complete & ~groups.missing
        return complete, numbered(groups.array, batch.rows)

    def _fill(self, outcome: Outcome, estimates: Array, request: Request) -> None:
        numbers = outcome.numbers
        enough = 2 * (~np.isnan(estimates)).sum(axis=2) > self.resamples
        for row, name in enumerate(outcome.estimands):
            estimate = numbers["estimate"][row]
            sound = ~np.isnan(estimate) | (outcome.status[row] == Status.INFINITE)  # so not a mere test
            if np.isnan(estimates[row]).all() and self.estimates and name not in self.estimates:
                continue
            found: dict[str, Array] = {}
            if "se" in self.gives:
                scale = self.scale_of(name)
                found["se"] = _spread(estimates[row])
                se = scale.se_back(estimate, _spread(scale.to(estimates[row])))
                df = (
                    np.nan_to_num(outcome.extras["df"][row], nan=np.inf, posinf=np.inf)
                    if "df" in outcome.extras
                    else None
                )
                found["lower"], found["upper"] = scale.interval(estimate, se, df, request.level)
                h0 = request.null_value(name, self.tests_zero)
                found["p_value"] = np.full(1, np.nan) if h0 is None else scale.p_value(estimate, se, df, h0)
            if "interval" in self.gives:
                found["lower"], found["upper"] = _percentiles(estimates[row], request.level)
            for field, values in found.items():
                numbers[field][row] = np.where(
                    sound, np.where(enough[row], values, np.nan), numbers[field][row]
                )
            outcome.note(
                sound & ~enough[row] & ~np.isnan(estimate), "most of the bootstrap's fits failed", row
            )

    def describe(self, aims: Aims) -> Description:
        inner = self.inner.describe(aims)
        by = f" of the clusters of {self._unit.text}" if self._unit else ""
        how = f"({self.resampling}{by}; resamples: {self.resamples})"
        details, heading = dict(inner.details), inner.heading
        if "se" in self.gives:
            details = {"se": "", "interval": "Wald intervals"} | details  # in that order
            details["se"] = f"bootstrap standard errors {how}"
            heading += ", bootstrap SE"
        if "interval" in self.gives:
            details["interval"] = f"percentile bootstrap intervals {how}"
            heading = re.sub(r", \w+ interval", "", heading) + ", bootstrap interval"
        after = () if "se" in self.gives else inner.after
        uses_se = inner.interval_uses_se and "interval" not in self.gives
        return replace(
            inner, heading=heading, details=details, after=after, caveats={}, interval_uses_se=uses_se
        )

    @property
    def likelihood(self) -> str | None:
        return self.inner.likelihood

    def curve(self, batch: Batch, asked: CurveRequest) -> LikelihoodCurve:
        reported = ("bootstrap", *asked.reported[1:]) if "interval" in self.gives else asked.reported
        return self.inner.curve(batch, replace(asked, reported=reported))

    def likelihood_of(self, batch: Batch, estimand: str) -> SampleLikelihood:
        return self.inner.likelihood_of(batch, estimand)

    @property
    def by_total(self) -> ByTotal | None:
        inner = self.inner.by_total
        unknown = ("lower", "upper", "se", "p_value") if "se" in self.gives else ("lower", "upper")
        return inner and replace(inner, unknown=tuple(dict.fromkeys([*inner.unknown, *unknown])))

    @property
    def information(self) -> Information | None:
        return self.inner.information


def _percentiles(estimates: Array, level: float) -> tuple[Array, Array]:
    """The (R + 1)α/2-th smallest and largest. Without interpolation, infinite estimates need no care."""
    ordered = np.sort(estimates, axis=1)  # failures go last
    usable = (~np.isnan(ordered)).sum(axis=1, keepdims=True)
    rank = np.maximum(np.floor((usable + 1) * (1 - level) / 2 + 1e-9).astype(np.intp), 1)
    lower, upper = (
        np.take_along_axis(ordered, np.maximum(at, 0), axis=1)[:, 0] for at in (rank - 1, usable - rank)
    )
    return lower, upper


def _spread(estimates: Array) -> Array:
    """The SD of the estimates that exist. One that is infinite makes it so."""
    finite = np.isfinite(estimates)
    count, values = finite.sum(axis=1), np.where(finite, estimates, 0)
    squares = (finite * (values - (values.sum(axis=1) / count)[:, None]) ** 2).sum(axis=1)
    return np.where(np.isinf(estimates).any(axis=1), np.inf, np.sqrt(squares / (count - 1)))
