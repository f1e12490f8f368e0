"""The profile partial likelihood of one estimand on one data set, for drawing."""

import numpy as np

from simstudy.errors import InputError
from simstudy.expressions import Expression
from simstudy.inference.curve import LikelihoodCurve
from simstudy.inference.estimate import Estimate
from simstudy.inference.reference import critical_value
from simstudy.inference.settings import Inference
from simstudy.inference.uncertainty import assess
from simstudy.methods.capabilities import CurveRequest, NoCurve
from simstudy.methods.survival.fitted import CoxFit
from simstudy.methods.survival.profile import Profile

_POINTS = 81
_BEYOND = 1.25  # how much further the root of the deviance is drawn than the interval's limits


def curve_of(fitted: CoxFit, expression: Expression, asked: CurveRequest) -> LikelihoodCurve:
    plain = Inference({})
    estimate = Estimate(expression, fitted, plain, assess(fitted, plain))
    if estimate.dual.path is None or not 0 < estimate.se[0] < np.inf:
        raise NoCurve(f"{asked.method} has no partial likelihood to draw for {asked.estimand}")
    profile, critical = Profile(estimate, "a curve"), critical_value(asked.level, None)

    def loglik(value: float) -> float:
        return float(profile.loglik(np.array([value]))[0][0])

    values = np.linspace(*profile.limits(critical + _BEYOND), _POINTS)[:, 0]
    if asked.at is not None:
        if loglik(asked.at) == -np.inf:
            raise InputError(f"--at: {asked.estimand} cannot be {asked.at:g} under {asked.method}")
        values = np.union1d(values, np.linspace(asked.at, values.mean(), _POINTS // 2))
    (lower,), (upper,) = profile.limits(critical)
    return LikelihoodCurve(
        method=asked.method,
        estimand=asked.estimand,
        values=values,
        loglik=np.array([loglik(value) for value in values]),
        estimate=float(estimate.value[0]),
        peak=float(fitted.loglik[0]),
        se=float(estimate.se[0]),
        level=asked.level,
        cutoff=float(fitted.loglik[0] - critical[0] ** 2 / 2),
        interval=(lower, upper),
        reported=asked.reported,
        profiled=bool(fitted.n_parameters[0] > 1),
        penalised=False,
        at=None if asked.at is None else (asked.at, loglik(asked.at)),
    )
