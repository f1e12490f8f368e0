"""From a method's keys to a procedure: that of its kind, inside whatever is composed around it."""

from simstudy.errors import unknown
from simstudy.methods.compose.bootstrap import read_bootstrap
from simstudy.methods.options import Options
from simstudy.methods.protocol import Method, Procedure
from simstudy.methods.registry import find_kind
from simstudy.plan.expressions import check_expression


def read_method(name: str, options: Options) -> Method | None:
    """None where a fault, which is noted, leaves too little to go on with."""
    other, timeout = options.take("fallback"), options.take("timeout")
    procedure = read_bootstrap(options, _read_kind)
    place = options.place("fallback")
    fallback = None if other is None else options.context.method(other, place)
    if procedure is None:
        return None
    if options.context.simulating:
        _check_estimands(options, procedure)
        if procedure.reads_test_rows and not options.context.has_test_rows:
            options.problems.add(
                options.place(), "this needs test rows. Give their number, as in test_data: {n: 1000}"
            )
    if (
        fallback
        and not procedure.open_ended
        and (lacking := set(procedure.estimands) - set(fallback.estimands))
    ):
        options.problems.add(place, f"{other} does not estimate {', '.join(sorted(lacking))}")
    return Method(name, procedure, fallback, timeout, options.place())


def _read_kind(options: Options) -> Procedure | None:
    kind = find_kind(options)
    procedure = kind.read(options) if kind else None
    if kind:
        options.get(kind.key)
    options.refuse_unasked(kind.label if kind and procedure else None)
    if procedure and not procedure.parts:
        for expression in procedure.expressions:
            with options.problems.noting():
                estimate = any(
                    expression is each for each in (*procedure.estimates.values(), *procedure.scores)
                )
                check_expression(expression, options.context.known, fitted=estimate)
    return procedure


def _check_estimands(options: Options, procedure: Procedure) -> None:
    estimands, written = options.context.estimands, options.given.get("estimates", {})
    for name in written:
        if name not in estimands:
            advice = "" if estimands else ". Give its true value under estimands, or list it under outcomes"
            options.problems.add(
                options.place("estimates", name), unknown("estimand", name, estimands) + advice
            )
    for name in options.given.get("tests", {}):
        if name in estimands:
            options.problems.add(
                options.place("tests", name), "an estimand has this name. Give the test another"
            )
    if not (procedure.estimands or procedure.open_ended or written or options.given.get("tests")):
        options.refuse("estimates", "say what this method estimates, as in estimates: {slope: coef.x}")
