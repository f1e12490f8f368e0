"""Each of a plan's methods in words, across its scenarios."""

from simstudy.expressions import Expression, names
from simstudy.methods.protocol import Method
from simstudy.plan.description import Aims, Description, merged
from simstudy.study.methods import factors_of
from simstudy.study.plan import Plan, Scenario


def descriptions(plan: Plan) -> dict[str, Description]:
    found = {}
    for name, written in plan.study.methods.items():
        factors = list(dict.fromkeys(factors_of(written).values()))
        variants = {repr([each.values[factor] for factor in factors]): each for each in plan.scenarios}
        described = [
            each.methods[name].describe(_aims(each, each.methods[name])) for each in variants.values()
        ]
        found[name] = merged(described, factors)
    return found


def _aims(scenario: Scenario, method: Method) -> Aims:
    process, estimands = scenario.process, scenario.estimands
    redrawn = process.draws_rows(names(*(each.expression for each in method.procedure.covariates)))
    own = [
        name
        for name, each in estimands.items()
        if isinstance(each.truth, Expression) and process.draws_rows(names(each.truth))
    ]
    return Aims(
        [name for name, each in estimands.items() if each.h0],
        [name for name in estimands if redrawn and name not in own],
    )
