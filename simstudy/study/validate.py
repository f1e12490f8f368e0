"""Checking a study's keys and types, with pydantic's errors put into the user's words."""

import copy
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from simstudy.errors import unknown
from simstudy.study import schema
from simstudy.study.source import Key, Problems, Source

_SECTIONS: dict[str, type[schema.Keys]] = {
    "replicates": schema.Precision,
    "covariates": schema.Covariates,
    "solve": schema.Solve,
    "theory": schema.Theory,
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
    "dict_type": 'a set of "name: value" lines, indented below it',
    "model_type": 'a set of "key: value" lines, indented below it',
}
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def validate(source: Source, problems: Problems) -> schema.Study:
    """The study, less any wrong settings on which nothing else depends, so that checking can go on."""
    try:
        return schema.Study.model_validate(source.document)
    except ValidationError as error:
        faults = [(_key(detail["loc"]), detail) for detail in error.errors()]
    for key, detail in faults:
        problems.add(source.place(*key), _describe(key, detail))
    settings = ("title", "aim", "notes", "seed", "replicates", "level", "solve", "theory")
    rest = copy.copy(dict(source.document))
    for key, detail in faults:
        misspelt_setting = len(key) == 1 and not isinstance(detail["input"], Mapping | list)
        if not key or not (key[0] in settings or (detail["type"] == "extra_forbidden" and misspelt_setting)):
            problems.raise_any()
        rest.pop(str(key[0]), None)
    return schema.Study.model_validate(rest)


def _key(location: Key) -> Key:
    return tuple(part for part in location if part not in ("<value>", "<keys>", "<factor>", "[key]"))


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
    shown = (
        "a list"
        if isinstance(given, list)
        else "a set of keys"
        if isinstance(given, Mapping)
        else repr(given)
    )
    if kind in _TYPES:
        return f"must be {_TYPES[kind]}, but is {shown[:60]}"
    if kind == "too_short" and not given:
        return "is empty"
    for bound, words in _BOUNDS.items():
        if bound in context:
            return f"must be {words} {context[bound]:,.10g}, but is {shown[:60]}"
    return str(detail["msg"])
