"""A study's methods, as they stand in a scenario. Their kinds read their keys."""

from collections.abc import Collection, Iterator, Mapping
from functools import reduce
from operator import getitem
from typing import Any

from pydantic import BaseModel

from simstudy.errors import unknown
from simstudy.methods.options import Context, Options
from simstudy.methods.protocol import Method
from simstudy.methods.read import read_method
from simstudy.plan.mechanism import Process
from simstudy.plan.source import Problems, Source
from simstudy.study import schema
from simstudy.study.grid import declared


def option_factors(study: schema.Study) -> list[str]:
    """The factors that set some method's option."""
    return sorted({factor for method in study.methods.values() for factor in factors_of(method).values()})


def factors_of(method: schema.Method) -> dict[tuple[str, ...], str]:
    """For the path to each of a method's keys that a factor sets, that factor."""
    return dict(_set_by_factors(_plain(method), ()))


def _set_by_factors(keys: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Also those of its steps' models, and of its imputation."""
    for key, each in keys.items() if isinstance(keys, dict) else ():
        if not isinstance(each, dict):
            continue
        if key in ("steps", "columns"):
            for name, model in each.items():
                yield from _set_by_factors(model, (*path, key, name))
        elif key == "impute":
            yield from _set_by_factors(each, (*path, key))
        elif set(each) == {"factor"} and key not in schema.NAMED_PARTS:
            yield (*path, key), str(each["factor"])


def _plain(item: Any) -> Any:
    """A method's keys as YAML would give them, without those that are left empty."""
    if isinstance(item, schema.Method):
        return {key: _plain(value) for key, value in item if value is not None and value != {}}
    if isinstance(item, BaseModel | Mapping):
        return {key: _plain(value) for key, value in dict(item).items()}
    return [_plain(each) for each in item] if isinstance(item, list) else item


def read_methods(
    study: schema.Study,
    values: Mapping[str, Any],
    known: Collection[str] | None,
    source: Source,
    problems: Problems,
    process: Process | None,
) -> dict[str, Method]:
    """The methods, given the factors' `values`. `known` are the names that they may use, if known yet.

    Real data have no `process` and no estimands, so there an estimate may have any name, or be left out.
    """
    simulating = process is not None
    found: dict[str, Method | None] = {}
    reading: list[str] = []

    def method(name: str, place: str) -> Method | None:
        if name not in study.methods:
            problems.add(place, unknown("method", name, study.methods))
        elif name in reading:
            circle = " → ".join([*reading[reading.index(name) :], name])
            problems.add(place, f"these methods go round in a circle: {circle}")
        elif name not in found:
            reading.append(name)
            found[name] = read_method(name, _options(name, study.methods[name], values, context))
            reading.pop()
        return found.get(name)

    constants = (
        [*declared(study), "n"] if simulating else [name for name in values if name not in (known or ())]
    )
    columns = None if known is None else [name for name in known if name not in constants]
    tested = {
        name: isinstance(each, schema.Estimand) and each.h0 is not None
        for name, each in study.estimands.items()
    } | dict.fromkeys(study.outcomes, False)
    context = Context(
        source,
        problems,
        constants,
        columns,
        tested,
        simulating,
        list(schema.Method.model_fields),
        method,
        study.outcomes,
        simulating and study.test_data is not None,
        data=process.data if process else {},
    )
    return {name: read for name in study.methods if (read := method(name, ""))}


def _options(name: str, method: schema.Method, values: Mapping[str, Any], context: Context) -> Options:
    factors = factors_of(method)
    options = Options(("methods", name), _plain(method), context, [key for key, *rest in factors if not rest])
    for (*within, key), factor in factors.items():
        keys = reduce(getitem, within, options.given)
        if factor in values:
            keys[key] = values[factor]
        else:
            del keys[key]
            context.problems.add(options.place(*within, key), unknown("factor", factor, values))
    return options
