"""A study's `test_data`: how many rows, and whether its columns can be drawn again for them."""

from collections.abc import Mapping
from typing import Any

from simstudy.errors import InputError
from simstudy.expressions import Call, Name, names, walk
from simstudy.plan.expressions import check_expression, to_expression
from simstudy.plan.mechanism import Process, draws_in
from simstudy.plan.source import Source
from simstudy.study import schema
from simstudy.study.grid import number_of
from simstudy.study.process import count_rows

_ONCE = ("per", Name("replicate"))


def count_test_rows(
    stated: schema.TestData | None, process: Process, values: Mapping[str, Any], source: Source
) -> int | None:
    if stated is None:
        return None
    place = source.place("test_data", "n")
    if process.random_sizes:
        raise InputError(f"{place}: the groups have random sizes, so the number of rows cannot be set")
    expression = to_expression(stated.n, place)
    check_expression(expression, values)
    wanted = number_of(expression, values, "n")
    rows = count_rows(process, {**values, "n": int(wanted) if wanted.is_integer() else wanted}, place)
    _check_shared_draws(process)
    if rows != values.get("n"):
        _check_uses_of_n(process, place)
    return rows


def _check_shared_draws(process: Process) -> None:
    for expression in (*process.fixed.values(), *process.data.values()):
        draws = draws_in(expression)
        if draws and expression.root is draws[0] and _ONCE in draws[0].keywords:
            continue
        if once := [call for call in draws if _ONCE in call.keywords]:
            raise InputError(
                f"{expression.place}: the test rows share what is drawn per=replicate, so give this "
                f"{once[0].function}(...) a line of its own"
            )


def _check_uses_of_n(process: Process, place: str) -> None:
    """Laying out rows needs the test's n, but an effect of 2/sqrt(n) must stay that of the training data."""
    if process.function and not process.function.names("n"):
        raise InputError(
            f"{place}: {process.function.label} has no parameter n, so it cannot make so many rows"
        )
    for expression in (*process.fixed.values(), *process.data.values()):
        lays_out = any(
            isinstance(each, Call) and each.function in ("rep", "seq") for each in walk(expression.root)
        )
        if "n" in names(expression) and not lays_out:
            raise InputError(
                f"{expression.place}: with test_data, n here could be either number of rows. For that of the "
                "training data, work the value out under constants. For the rows at hand, write sum(1)"
            )
