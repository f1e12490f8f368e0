"""A study's estimands: the true values, and the values tested."""

from collections.abc import Collection

from simstudy.errors import InputError, unknown
from simstudy.plan.expressions import check_expression, to_expression
from simstudy.plan.mechanism import Estimand, SimulatedTruth
from simstudy.plan.source import Problems, Source
from simstudy.study import schema


def read_estimands(
    study: schema.Study, known: Collection[str] | None, source: Source, problems: Problems
) -> dict[str, Estimand]:
    estimands = {}
    for name, item in study.estimands.items():
        with problems.noting():
            if isinstance(item, schema.Estimand):
                h0 = (
                    None if item.h0 is None else to_expression(item.h0, source.place("estimands", name, "h0"))
                )
                place = source.place("estimands", name, "truth")
                simulated = isinstance(item.truth, schema.SimulatedTruth)
                truth = (
                    _simulated(item.truth, study, place) if simulated else to_expression(item.truth, place)
                )
                estimands[name] = Estimand(truth, h0)
            else:
                estimands[name] = Estimand(to_expression(item, source.place("estimands", name)))
            for expression in estimands[name].expressions:
                check_expression(expression, known)
    return estimands


def _simulated(truth: schema.SimulatedTruth, study: schema.Study, place: str) -> SimulatedTruth:
    if (truth.average is None) == (truth.limit is None):
        raise InputError(f"{place}: give either average: EXPRESSION or limit: METHOD")
    if truth.limit is not None and truth.limit not in study.methods:
        raise InputError(f"{place}: {unknown('method', truth.limit, study.methods)}")
    average = None if truth.average is None else to_expression(truth.average, place)
    return SimulatedTruth(average, truth.limit, truth.rows, place)
