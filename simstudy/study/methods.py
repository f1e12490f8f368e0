"""A study's methods, as they stand in a scenario."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from simstudy.errors import unknown
from simstudy.methods.likelihood.read_inference import read_inference
from simstudy.methods.likelihood.read_model import Options, read_model
from simstudy.plan.expressions import check_expression
from simstudy.plan.source import Problems, Source
from simstudy.study import schema
from simstudy.study.plan import Method
from simstudy.usercode import find_function


def option_factors(study: schema.Study) -> list[str]:
    """The factors that set some method's option."""
    settings = (setting for method in study.methods.values() for setting in _settings(method).values())
    return sorted({setting.factor for setting in settings if isinstance(setting, schema.FromFactor)})


def read_methods(
    study: schema.Study,
    values: Mapping[str, Any],
    known: Collection[str] | None,
    source: Source,
    problems: Problems,
    *,
    simulating: bool = True,
) -> dict[str, Method]:
    """The methods, given the factors' `values`. `known` are the names that they may use, if known yet.

    Real data have no estimands, so unless `simulating` an estimate may have any name, or there may be none.
    """
    methods = {}
    for name, method in study.methods.items():
        options = Options(name, {}, source, problems)
        options.given = _with_factors(options, _settings(method), values)
        if found := _from_function(options, study) if method.function else _built_in(options, known):
            methods[name] = replace(found, timeout=method.timeout, place=options.place())
            if simulating:
                _check_estimands(options, method, study)
    return {name: _with_fallback(name, methods, study, source, problems) for name in methods}


def _settings(method: schema.Method) -> dict[str, Any]:
    extras = {key: _as_reference(setting) for key, setting in (method.model_extra or {}).items()}
    return {key: setting for key, setting in method if setting is not None and setting != {}} | extras


def _as_reference(setting: Any) -> Any:
    if isinstance(setting, Mapping) and set(setting) == {"factor"}:
        return schema.FromFactor(factor=str(setting["factor"]))
    return setting


def _with_factors(options: Options, settings: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    given = {}
    for key, setting in settings.items():
        if not isinstance(setting, schema.FromFactor):
            given[key] = setting
        elif setting.factor in values:
            given[key] = values[setting.factor]
            options.from_factors.add(key)
        else:
            options.refuse(key, unknown("factor", setting.factor, values))
    return given


def _from_function(options: Options, study: schema.Study) -> Method | None:
    for key in options.given.keys() - {"function", "fallback", "timeout"}:
        options.refuse(key, "a method with a function takes only fallback and timeout besides")
    with options.problems.noting(options.place("function")):
        function = find_function(options.given["function"], options.source.folder)
        return Method(options.name, function, tuple(study.estimands))
    return None


def _built_in(options: Options, known: Collection[str] | None) -> Method | None:
    model = read_model(options)
    if model is None:
        return None
    procedure = read_inference(options, model)
    estimates = procedure.estimates.values()
    for expression in procedure.expressions:
        with options.problems.noting():
            check_expression(expression, known, fitted=any(expression is each for each in estimates))
    return Method(options.name, procedure, procedure.estimands)


def _check_estimands(options: Options, method: schema.Method, study: schema.Study) -> None:
    for name in method.estimates:
        if name not in study.estimands:
            message = unknown("estimand", name, study.estimands)
            advice = "" if study.estimands else ". Give its true value under estimands"
            options.problems.add(options.place("estimates", name), message + advice)
    for name in method.tests:
        if name in study.estimands:
            options.problems.add(
                options.place("tests", name), "an estimand has this name. Give the test another"
            )
    if not (method.estimates or method.tests or method.function):
        options.refuse("estimates", "say what this method estimates, as in estimates: {slope: coef.x}")


def _with_fallback(
    name: str, methods: Mapping[str, Method], study: schema.Study, source: Source, problems: Problems
) -> Method:
    chain = [name]
    while (other := study.methods[chain[-1]].fallback) is not None:
        place = source.place("methods", chain[-1], "fallback")
        if other not in study.methods:
            problems.add(place, unknown("method", other, study.methods))
        elif other in chain:
            problems.add(place, "the fallbacks go round in a circle")
        if other not in methods or other in chain:
            break
        lacking = set(methods[chain[-1]].estimands) - set(methods[other].estimands)
        if lacking and not study.methods[chain[-1]].function:  # a function's estimands are not known yet
            problems.add(place, f"{other} does not estimate {', '.join(sorted(lacking))}")
        chain.append(other)
    method = methods[chain.pop()]
    while chain:
        method = replace(methods[chain.pop()], fallback=method)
    return method
