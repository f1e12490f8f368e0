"""Every method of a study on one real data set, and what can then be asked of the fits."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from simstudy.datafiles import Data, as_table
from simstudy.errors import InputError, unknown
from simstudy.execution import sandbox
from simstudy.expressions import FitReference
from simstudy.inference.curve import LikelihoodCurve
from simstudy.measures.picks import aic, bic
from simstudy.methods.capabilities import CurveRequest, NoCurve
from simstudy.outcome import NUMBERS, STATUSES
from simstudy.plan.description import Aims
from simstudy.report.terminal.fits import FittedMethod, fits_text
from simstudy.study.build import StudyLike
from simstudy.usercode.function import unload
from simstudy.workflows.fit.analysis import Analysis, read_analysis
from simstudy.workflows.fit.applied import Applied, apply_to
from simstudy.workflows.fit.pilot.write import write_plan

if TYPE_CHECKING:
    from matplotlib.figure import Figure

At = float | Mapping[str, float] | None
_MOST_CURVES = 12


@dataclass(frozen=True, repr=False)
class Fits:
    """The methods' results on one data set. `print` shows them."""

    applied: Sequence[Applied]
    analysis: Analysis

    @property
    def level(self) -> float:
        return self.analysis.level

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """One row for each method and estimand."""
        return pd.concat(map(_rows, self.applied), ignore_index=True)

    def __repr__(self) -> str:
        blocks = [FittedMethod(_heading(each), _rows(each), each.notes) for each in self.applied]
        return fits_text(blocks, self._rivals(), self.level)

    def _rivals(self) -> dict[str, list[str]]:
        """The methods whose AICs can be compared, under what their likelihood is of."""
        groups: dict[tuple[str, bytes], list[str]] = {}
        for each in self.applied:
            if (kind := each.method.for_criteria.likelihood) and not np.isnan(each.ml_loglik).all():
                groups.setdefault((kind, each.used.tobytes()), []).append(each.method.name)
        kinds = [kind for kind, _ in groups]
        return {
            f"the {kind}{f' in the rows of {names[0]}' * (kinds.count(kind) > 1)}": names
            for (kind, _), names in groups.items()
        }

    def likelihoods(
        self, at: At = None, *, only: Sequence[str] = (), search: bool = False
    ) -> list[LikelihoodCurve]:
        """The likelihood of each estimand under each method that has one, profiled over other parameters.

        `at` is a value to compare with the maximum, or one for each of some estimands. `only` picks
        estimands or methods. `search` finds the maximum again by grid search, Brent's method and
        any closed form.
        """
        choices = [(each, name) for each in self.applied for name in each.method.procedure.estimates]
        estimands = list(dict.fromkeys(name for _, name in choices))
        methods = [each.method.name for each in self.applied]
        values = at if isinstance(at, Mapping) else {}
        for name in (*only, *values):
            if name not in (known := estimands if name in values else [*estimands, *methods]):
                raise InputError(unknown("estimand", name, known))
        wanted = [name for name in only if name in estimands] or list(values)
        chosen = [name for name in only if name not in estimands] or methods
        choices = [
            (each, name)
            for each, name in choices
            if each.method.name in chosen and (name in wanted if wanted else not _repeats(each, name))
        ]
        if at is not None and not isinstance(at, Mapping):
            if len({name for _, name in choices}) > 1:
                raise InputError(
                    f"--at: say which estimand the value is for, as in --at {choices[0][1]}={at:g}"
                )
            values = {name: at for _, name in choices}
        if len(choices) > _MOST_CURVES:
            raise InputError(
                f"{len(choices)} likelihoods are too many for one figure. Pick estimands or methods, "
                f"as in --only {choices[0][1]}"
            )
        curves, reasons = [], []
        for each, name in choices:
            try:
                curves.append(_curve(each, name, self.level, values.get(name), search))
            except NoCurve as reason:
                reasons.append(str(reason))
        if not curves:
            raise InputError("\n".join(dict.fromkeys(reasons)) or "no method here has a likelihood")
        return curves

    def write_study(self, path: str | os.PathLike[str], method: str | None = None) -> list[Path]:
        """Write a study that draws from one method's fit, for `solve` to find the sample size.

        Gives its path, and that of the file beside it with the pilot's covariates, if it has any.
        """
        by_name = {each.method.name: each for each in self.applied}
        if method is None and len(by_name) > 1:
            raise InputError(f"name the method to plan from, as in --method {next(iter(by_name))}")
        if (method := method or next(iter(by_name))) not in by_name:
            raise InputError(unknown("method", method, by_name))
        return write_plan(Path(path), by_name[method], self.analysis)

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        at: At = None,
        *,
        only: Sequence[str] = (),
        search: bool = False,
    ) -> "Figure":
        """Draw `likelihoods`, and save the figure if a path is given."""
        from simstudy.report.plots.likelihood import draw_curves  # which imports matplotlib

        return draw_curves(self.likelihoods(at, only=only, search=search), path)


def fit_data(
    study: StudyLike,
    data: Data,
    *,
    settings: Mapping[str, Any] | None = None,
    level: float | None = None,
    seed: int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Fits:
    """Apply a study's methods to a data file, a DataFrame, or a mapping of columns.

    `settings` give values to factors that the study varies. `seed` serves the bootstrap.
    """
    return fit_table(study, as_table(data, sheet=sheet, encoding=encoding), settings or {}, level, seed)


def fit_table(
    study: StudyLike, table: pd.DataFrame, settings: Mapping[str, Any], level: float | None, seed: int | None
) -> Fits:
    unload()  # what the code read on import may have changed unseen
    analysis = read_analysis(study, list(table.columns), len(table), settings, {"level": level, "seed": seed})
    with sandbox.session():
        applied = [apply_to(method, table, analysis) for method in analysis.methods.values()]
    return Fits(applied, analysis)


def _curve(applied: Applied, estimand: str, level: float, at: float | None, search: bool) -> LikelihoodCurve:
    method, outcome = applied.method, applied.outcome
    if outcome.failed[row := outcome.estimands.index(estimand), 0]:
        raise NoCurve(f"{method.name} has no estimate of {estimand}")
    lower, upper = (float(outcome.numbers[end][row, 0]) for end in ("lower", "upper"))
    return method.procedure.curve(
        applied.batch, CurveRequest(method.name, estimand, level, ("", lower, upper), at, search)
    )


def _repeats(applied: Applied, name: str) -> bool:
    """Whether this is a lone intercept, which says again what the parameter before it says."""
    procedure = applied.method.procedure
    root = procedure.estimates[name].root
    intercept = isinstance(root, FitReference) and root.name == "Intercept" and root.prefix == "coef"
    return intercept and not procedure.covariates and name != applied.outcome.estimands[0]


def _heading(applied: Applied) -> str:
    name = applied.method.name
    phrases = applied.method.describe(Aims()).heading.split(", ")
    return f"{name}: {', '.join(phrase for phrase in phrases if phrase != name)}"


def _rows(applied: Applied) -> pd.DataFrame:
    outcome = applied.outcome
    numbers = {name: outcome.numbers[name][:, 0] for name in NUMBERS}
    loglik, rows, parameters = applied.ml_loglik, numbers["n_used"], numbers["n_parameters"]
    with np.errstate(all="ignore"):
        criteria = {"aic": aic(loglik, parameters), "bic": bic(loglik, parameters, rows)}
    table = pd.DataFrame(
        {
            "method": applied.method.name,
            "estimand": outcome.estimands,
            **numbers,
            **criteria,
            "status": np.take(STATUSES, outcome.status[:, 0]),
            "message": np.take(outcome.texts, outcome.message[:, 0]),
        }
    )
    return table.astype({"n_used": "Int64", "n_parameters": "Int64"})
