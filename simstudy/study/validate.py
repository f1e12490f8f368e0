"""Checking a study's keys and types, with pydantic's errors put into the user's words."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from simstudy.errors import unknown
from simstudy.plan.source import Key, Problems, Source
from simstudy.study import schema

_SECTIONS: dict[str, type[schema.Keys]] = {
    "replicates": schema.Precision,
    "covariates": schema.Covariates,
    "solve": schema.Solve,
    "constants": schema.SolvedConstant,
    "test_data": schema.TestData,
    "theory": schema.Theory,
    "questions": schema.Question,
    "estimands": schema.Estimand,
    "truth": schema.SimulatedTruth,
    "family": schema.Likelihood,
    "methods": schema.FromFactor,
}
_TYPES = {
    "int_type": "a whole number",
    "float_type": "a number",
    "string_type": "a text",
    "bool_type": "true or false",
    "list_type": "a list",
    "is_instance_of": "a list",
    "sequence_str": "a list",
    "dict_type": 'a set of "name: value" lines, indented below it',
    "model_type": 'a set of "key: value" lines, indented below it',
}
# What other programs call a study's keys.
_SYNONYMS = {
    "replicates": "nsim nsims n_sim n_sims sims simulations reps nrep n_reps replications iterations",
    "factors": "parameters params conditions design grid",
    "data": "generate dgp",
    "estimands": "truth truths true_values",
    "methods": "models model method analysis analyses",
}
# Nothing else in a study depends on these.
_LEAVES = [(key,) for key in ("measures", "metrics", "performance", "theory", "solve", "questions")]
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def in_our_words(source: Source, problems: Problems) -> Source:
    """With our keys for those of other programs. Each is a fault, but the rest can then be checked too."""
    ours = {
        word: key
        for key, words in _SYNONYMS.items()
        for word in words.split()
        if word in source.document and key not in source.document
    }
    for word, key in ours.items():
        problems.add(source.place(word), f'in place of "{word}", write: {key}')
    document = {ours.get(key, key): value for key, value in source.document.items()}
    if "n" in document and isinstance(factors := document.get("factors") or {}, Mapping):
        problems.add(source.place("n"), "move this line under factors:, and indent it")
        document["factors"] = {"n": document.pop("n"), **factors}
    return replace(
        source,
        document=document,
        lines={(ours.get(str(key[0]), key[0]), *key[1:]): line for key, line in source.lines.items()},
    )


def validate(source: Source, problems: Problems) -> schema.Study:
    """The study. Where it has faults, they are noted and patched, so that checking can go on."""
    document: Any = source.document
    try:
        study = schema.Study.model_validate(document)
    except ValidationError as error:
        for detail in error.errors():
            key = _key(detail["loc"])
            message = _for_habit(key, detail["input"]) or _describe(key, detail)
            problems.add(source.place(*key), message, final=True)
            if len(key) < 2 and isinstance(detail["input"], Mapping | list) and key not in _LEAVES:
                document = None  # a whole section is lost, and all else would seem wrong
            document = _patched(document, key)
        try:
            study = schema.Study.model_validate(document)
        except ValidationError:
            problems.raise_any()
            raise
    return study


def _patched(document: Any, key: Key) -> Any:
    """A copy in which a wrong setting is left out, and a wrong definition is 1."""
    if not isinstance(document, Mapping) or not key:
        return document
    rest = {name: value for name, value in document.items() if name != key[0]}
    if key[0] in ("factors", "constants", "fixed", "data", "estimands") and len(key) > 1:
        return {**document, key[0]: {**document[key[0]], key[1]: 1}}
    if key[0] == "methods" and len(key) > 1:
        methods = dict(document["methods"])
        if len(key) > 2:
            methods[key[1]] = {name: value for name, value in methods[key[1]].items() if name != key[2]}
        else:  # a text such as lm(y ~ x) is then told its keys
            methods[key[1]] = {"model": str(methods[key[1]])}
        return {**document, "methods": methods}
    return document if key[0] in ("scenarios", "covariates", "data", "fixed", "factors") else rest


def _key(location: Key) -> Key:
    return tuple(part for part in location if part not in ("<value>", "<keys>", "<factor>", "[key]"))


def _for_habit(path: Key, given: Any) -> str | None:
    """What to type instead, where the key or its value is as other programs have it."""
    key = path[0] if len(path) == 1 else None
    if key in ("data", "covariates") and isinstance(given, str):
        return (
            f"to simulate from a file's columns, write covariates: {{file: {given}}}, and draw the response "
            f"under data. To analyse the file as it is: simstudy fit STUDY --data {given}"
        )
    if key in ("measures", "metrics", "performance") and isinstance(given, list | str):
        return (
            "leave this out: bias, rmse, coverage, power and the other usual measures are always in "
            "summary.csv. Your own have a name and a formula, as in measures: {strict: mean(p_value < 0.01)}"
        )
    if key == "alpha" and isinstance(given, float):
        return f'in place of "alpha: {given}", write "level: {1 - given:g}"'
    if key in ("power", "target_power") and isinstance(given, float):
        return (
            f'in place of "{key}: {given}", write "solve: {{target: {given}}}", and then use simstudy solve'
        )
    return None


def _shown(given: Any) -> str:
    if isinstance(given, list):
        return "a list"
    return "a set of keys" if isinstance(given, Mapping) else repr(given)[:60]


def _describe(key: Key, detail: Mapping[str, Any]) -> str:
    kind, given, context = detail["type"], detail["input"], detail.get("ctx", {})
    if kind == "extra_forbidden":
        owners = [part for part in (*key[-2:-1], key[0]) if part in _SECTIONS] if len(key) > 1 else []
        return unknown(
            "key", str(key[-1]), (_SECTIONS[str(owners[0])] if owners else schema.Study).model_fields
        )
    if kind == "missing":
        return "this key is required"
    if kind == "value_error":
        return str(context["error"])
    if given is None:
        return "has no value"
    shown = _shown(given)
    if kind == "is_instance_of" and context["class"] == "Mapping":
        kind = "dict_type"
    if kind in _TYPES:
        quoted = isinstance(given, str) and kind in ("int_type", "float_type") and given[:1].isdigit()
        advice = ". Write the number alone, without quotes" if quoted else ""
        return f"must be {_TYPES[kind]}, but is {shown}{advice}"
    if kind == "too_short" and not given:
        return "is empty"
    for bound, words in _BOUNDS.items():
        if bound in context:
            return f"must be {words} {context[bound]:,.10g}, but is {shown}"
    return str(detail["msg"])
