"""Survival and restricted mean survival time, from the Kaplan-Meier curve of each group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array, any_in_row
from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame
from simstudy.design.groups import formula_groups
from simstudy.design.matrix import variables_of
from simstudy.draw.batch import Batch
from simstudy.errors import InputError, at
from simstudy.expressions import FitReference, Literal, Scope, names, own_references
from simstudy.inference.estimate import Estimate
from simstudy.inference.prediction import settings_of
from simstudy.inference.wald import Limits, wald_interval, wald_p_value
from simstudy.keys import Identity
from simstudy.methods.capabilities import Screening
from simstudy.methods.describe import describe_model
from simstudy.methods.survival.model import SurvivalModel, tiny_follow_up
from simstudy.methods.survival.product_limit import Curves, Point, compile_curves, fit_curves
from simstudy.outcome import Outcome, Status
from simstudy.plan.description import Aims, Description

_BEYOND = "the time is beyond the last at which anyone in the group is at risk"
_EMPTY = "no row is in the group"
_MOST_SHOWN = 20  # groups, whose estimates are listed unasked


def group_names(formula: Formula) -> list[str]:
    return names(*(variable.expression for variable in formula.variables))


@dataclass(frozen=True)
class KaplanMeier(SurvivalModel[Curves]):
    @property
    def identity(self) -> Identity:
        return Identity("KaplanMeier", spec=self.spec, inference=self.inference)

    def warm_up(self) -> None:
        compile_curves(tiny_follow_up())

    def frame(self, batch: Batch) -> ModelFrame:
        frame = super().frame(batch)
        return frame.refusing((frame.response.array < 0, "the time must be 0 or more"))

    def fit(self, frame: ModelFrame) -> Curves:
        wanted = {node: each for each in self.inference.expressions for node in own_references(each)}
        points = [self._point(frame, node, each.place) for node, each in wanted.items()]
        return fit_curves(frame, self.spec.follow_up(frame), points)

    def _point(self, frame: ModelFrame, reference: FitReference, place: str) -> Point:
        formula, data = self.spec.formula, frame.batch.scope
        with at(place):
            settings = settings_of(reference, data, ["time", *group_names(formula)])
            if "time" not in settings or (time := settings.pop("time")).column or time.is_text or time.rank:
                raise InputError(f"give one number as the time, as in fit.{reference.name}(time=3)")
            if not (np.isfinite(time.array) & (time.array >= 0)).all() and len(time.array) == 1:
                raise InputError(f"the time must be 0 or more, and finite, but is {time.array.item():g}")
            members = np.ones((1, 1), bool)
            chosen = variables_of(formula, Scope({**data.values, **settings}, observed=data))
            for variable, value in frame.variables["time"].items():
                if (level := chosen[variable]).column or level.rank:
                    raise InputError(
                        f"each {variable.label} has a curve. Set one, as in fit.survival(time=3, arm=1)"
                    )
                if level.is_text != value.is_text:
                    raise InputError(
                        f"{variable.label} is {'text' if value.is_text else 'a number, not a text'}"
                    )
                members = members & (value.array == level.array)
        return Point(reference, members, np.where(time.array >= 0, time.array, np.nan))

    def interval(self, estimate: Estimate[Curves], level: float) -> Limits:
        if self.inference.interval != "wald_link":
            return super().interval(estimate, level)
        inside = (estimate.value > 0) & (estimate.value < 1)
        upper, lower = (
            np.where(inside, np.exp(-np.exp(end)), estimate.value)
            for end in wald_interval(*_log_log(estimate), estimate.df, level)
        )
        return lower, upper

    def test(self, estimate: Estimate[Curves], h0: Array) -> Array:
        plain = estimate.wald_p_value(h0)
        if self.inference.interval != "wald_link":
            return plain
        return np.where(
            estimate.se > 0, wald_p_value(*_log_log(estimate), estimate.df, np.log(-np.log(h0))), plain
        )

    def judge(self, outcome: Outcome, fitted: Curves, estimates: Sequence[Estimate[Curves]]) -> None:
        for name, expression in {**self.estimates, **self.inference.scores}.items():
            row = outcome.estimands.index(name)
            read = [fitted.references.index(node) for node in own_references(expression)]
            flat = (fitted.covariance[:, read, read] == 0).any(axis=1)
            outcome.status[row, flat & (outcome.status[row] == Status.OK)] = Status.BOUNDARY
            outcome.fail(any_in_row(fitted.unknown[:, read]), Status.SINGULAR, _BEYOND, row)
            outcome.fail(any_in_row(np.isinf(fitted.last[:, read])), Status.SINGULAR, _EMPTY, row)

    def screen(self, batch: Batch) -> Screening:
        found = replace(super().screen(batch), drops_levels=False)
        if found.faults or not self.estimates or (found.used is not None and not found.used.any()):
            return found
        fitted = self.fit(self.frame(batch))
        for expression in self.estimates.values():
            for k in map(fitted.references.index, own_references(expression)):
                if fitted.unknown[0, k]:
                    cause = (
                        f"{_BEYOND}, which is {last:g}" if np.isfinite(last := fitted.last[0, k]) else _EMPTY
                    )
                    raise InputError(f"{expression.place}: in {expression.text}, {cause}")
        return found

    def default_estimates(self, frame: ModelFrame) -> dict[str, FitReference]:
        """For each group, survival at the median time, and the mean up to the last time that all have."""
        used = np.ones(frame.batch.rows, bool) if frame.used is None else frame.used[0] > 0
        groups, time = formula_groups(frame)[0, used], np.resize(frame.response.array, len(used))[used]
        firsts = np.flatnonzero(used)[np.unique(groups, return_index=True)[1]]
        if len(firsts) > _MOST_SHOWN:
            raise InputError(f"{self.spec.formula.place}: there are {len(firsts)} curves, so give estimates")
        end = min(time[groups == group].max() for group in range(len(firsts)))
        columns = {
            name: frame.batch.columns[name]
            for name in group_names(self.spec.formula)
            if name in frame.batch.columns
        }
        found = {}
        for name, when in (("survival", min(float(f"{np.median(time):.3g}"), end)), ("rmst", end)):
            for row in firsts:
                settings = {"time": float(when)} | {
                    key: each.array[0, row].item() for key, each in columns.items()
                }
                shown = ", ".join(
                    f"{key}={v:.12g}" if isinstance(v, float) else f'{key}="{v}"'
                    for key, v in settings.items()
                )
                covariates = tuple((key, Literal(v)) for key, v in settings.items())
                found[f"{name}({shown})"] = FitReference("fit", name, covariates=covariates)
        return found

    def describe(self, aims: Aims) -> Description:
        heading = [self.spec.formula.text.strip(), "Kaplan-Meier"]
        subject = f"Kaplan-Meier curves of {self.spec.words()}"
        found = describe_model(subject, "", heading, self.inference, self.tests_zero, aims)
        details = dict(found.details)
        if self.inference.se == "model":
            details["se"] = "Greenwood's standard errors"
        if self.inference.interval == "wald_link":
            details["interval"] = "Wald intervals on the log(-log) scale"
        return replace(found, details=details)


def _log_log(estimate: Estimate[Curves]) -> tuple[Array, Array]:
    """log(−log S), and its standard error."""
    hazard = -np.log(estimate.value)
    return np.log(hazard), estimate.se / (estimate.value * hazard)
