"""The key `choose`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from simstudy.errors import unknown
from simstudy.expressions import Expression, names
from simstudy.methods.compose.choose import RESULT, ByCriterion, ByRules, Choice
from simstudy.methods.kind import Kind
from simstudy.methods.options import Options
from simstudy.methods.protocol import Method
from simstudy.plan.expressions import check_expression

_FORMS = "give rules, as in [{when: a.p_value.x < 0.05, use: a}, {use: b}], or {lowest: aic, among: [a, b]}"


def _read(options: Options) -> Choice | None:
    written = options.get("choose")
    if isinstance(written, Mapping):
        choice = _by_criterion(options, written)
    elif (
        isinstance(written, list) and len(written) > 1 and all(isinstance(each, Mapping) for each in written)
    ):
        choice = _by_rules(options, written)
    else:
        options.refuse("choose", _FORMS)
        return None
    if choice and options.context.simulating and not choice.estimands:
        options.refuse("choose", f"{' and '.join(choice.among)} have no estimand or test in common")
        return None
    return choice


CHOICE = Kind("a method that chooses among others", "choose", _read)


def _part(options: Options, keys: Mapping[str, Any], *path: str | int) -> Options:
    return Options((*options.path, "choose", *path), dict(keys), replace(options.context, keys=()))


def _consult(methods: dict[str, Method | None], name: object, options: Options, key: str) -> Method | None:
    method = methods[str(name)] = options.context.method(str(name), options.place(key))
    if method and method.has_timeout:
        options.refuse(
            key, f"{name} has a timeout, which would not apply here. Give it to this method instead"
        )
    return method


def _by_criterion(options: Options, written: Mapping[str, Any]) -> Choice | None:
    own = _part(options, written)
    criterion, among = own.choice("lowest", ("aic", "bic"), "aic"), own.get("among")
    own.refuse_unasked(None)
    if "lowest" not in own or not isinstance(among, list) or len(set(map(str, among))) < 2:
        options.refuse("choose", _FORMS)
        return None
    methods: dict[str, Method | None] = {}
    if not all([_consult(methods, name, own, "among") for name in among]):  # noqa: C419
        return None
    sound = {name: method for name, method in methods.items() if method}
    likelihoods = {name: method.for_criteria.likelihood for name, method in sound.items()}
    if lacking := [name for name, words in likelihoods.items() if not words]:
        own.refuse("among", f"{lacking[0]} has no likelihood that {criterion.upper()} can compare")
    elif len(set(likelihoods.values())) > 1:
        kinds = "; ".join(f"{name}, the {words}" for name, words in likelihoods.items())
        own.refuse("among", f"these likelihoods are of different things: {kinds}")
    return ByCriterion(sound, tuple(sound), criterion)


def _by_rules(options: Options, rules: Sequence[Mapping[str, Any]]) -> Choice | None:
    methods: dict[str, Method | None] = {}
    among, conditions = [], []
    for position, keys in enumerate(rules):
        rule = _part(options, keys, position)
        name, condition = rule.get("use"), rule.expression("when")
        rule.get("when")
        rule.refuse_unasked(None)
        if name is None or ("when" in rule) == (position == len(rules) - 1):
            options.problems.add(rule.place(), "each rule has use, and all but the last have when")
            return None
        _consult(methods, name, rule, "use")
        among.append(str(name))
        if condition:
            _check_condition(condition, methods, rule)
            conditions.append(condition)
    sound = {name: method for name, method in methods.items() if method}
    return ByRules(sound, tuple(among), tuple(conditions)) if len(sound) == len(methods) else None


def _check_condition(condition: Expression, methods: dict[str, Method | None], rule: Options) -> None:
    known, results = rule.context.known, []
    for name in names(condition):
        if name not in (known or ()) and (found := RESULT.fullmatch(name)):
            results.append(name)
            method = _consult(methods, found["method"], rule, "when")
            if (
                method
                and method.estimands
                and not method.procedure.open_ended
                and found["row"] not in method.estimands
            ):
                rule.refuse(
                    "when", f"{method.name}: {unknown('estimand or test', found['row'], method.estimands)}"
                )
        elif "." in name and name not in (known or [name]):
            results.append(name)
            rule.refuse(
                "when", f'"{name}" is no column. A result is METHOD.FIELD.NAME, as in welch.p_value.effect'
            )
    with rule.problems.noting():
        check_expression(condition, known and [*known, *results])
