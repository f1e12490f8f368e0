"""From a method's keys to a procedure: that of its kind, inside whatever is composed around it."""

from functools import partial

from simstudy.errors import unknown
from simstudy.methods.compose.impute.read import read_imputation
from simstudy.methods.compose.read_bootstrap import read_bootstrap
from simstudy.methods.compose.steps.read import read_steps
from simstudy.methods.compose.subset import read_subset
from simstudy.methods.options import Options
from simstudy.methods.protocol import Method, Procedure
from simstudy.methods.r_estimates import first_coefficient, refuse_guesses
from simstudy.methods.r_habits import read_habits
from simstudy.methods.registry import find_kind


def read_method(name: str, options: Options) -> Method | None:
    """None where a fault, which is noted, leaves too little to go on with."""
    read_habits(options)
    other, timeout = options.take("fallback"), options.take("timeout")
    procedure = _read_composed(options)
    place = options.place("fallback")
    fallback = None if other is None else options.context.method(other, place)
    if procedure is None:
        return None
    taken = options.context.estimands if options.context.simulating else options.given.get("estimates", {})
    for test in options.given.get("tests", {}):
        if test in taken:
            options.problems.add(
                options.place("tests", test), "an estimand has this name. Give the test another"
            )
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


def _read_composed(options: Options) -> Procedure | None:
    """From the outside in: the bootstrap, imputation, steps and the kind. A subset may come before any."""
    kind = partial(read_subset, read_inner=_read_kind)
    steps = partial(read_subset, read_inner=partial(read_steps, read_inner=kind, read_kind=_read_step))
    imputation = partial(read_subset, read_inner=partial(read_imputation, read_inner=steps))
    return read_subset(options, partial(read_bootstrap, read_inner=imputation))


def _read_step(options: Options) -> Procedure | None:
    read_habits(options)
    return _read_kind(options)


def _read_kind(options: Options) -> Procedure | None:
    refuse_guesses(options)
    kind = find_kind(options)
    procedure = kind.read(options) if kind else None
    if kind:
        options.get(kind.key)
    options.refuse_unasked(kind.label if kind and procedure else None)
    if procedure and not procedure.parts:
        for expression in procedure.expressions:
            estimate = any(expression is each for each in (*procedure.estimates.values(), *procedure.scores))
            options.context.check(expression, fitted=estimate)
    return procedure


def _check_estimands(options: Options, procedure: Procedure) -> None:
    estimands, written = options.context.estimands, options.given.get("estimates", {})
    for name in written:
        if name not in estimands:
            advice = "" if estimands else ". Give its true value under estimands, or list it under outcomes"
            options.problems.add(
                options.place("estimates", name), unknown("estimand", name, estimands) + advice
            )
    if not (procedure.estimands or procedure.open_ended or written or options.given.get("tests")):
        example = f"{next(iter(estimands), 'effect')}: {first_coefficient(options)}"
        advice = f'say what this method estimates: add "estimates: {{{example}}}"'
        if not estimands:
            advice = 'say what this method estimates or tests. To test all its terms, add "tests: {all: ~ 1}"'
        options.refuse("estimates", advice)
