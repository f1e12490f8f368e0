"""Results folders of format 1, read as format 2. The folder itself is left as it is."""

import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from simstudy.plan.description import FROM_SE, Description

_FELL_BACK = re.compile(r"fell back on (.+?) after: ")
_APART = ("estimates", "tests", "fallback", "timeout", "family", "function", "formula")


def with_labels(table: pa.Table) -> pa.Table:
    """Format 1 named a fallback only in the message, and had no method that chose another."""
    messages = table["message"].cast(pa.string()).combine_chunks().dictionary_encode()
    found = (_FELL_BACK.findall(text) for text in messages.dictionary.to_pylist())
    fallback = pa.array([names[-1] if names else None for names in found], pa.string()).take(messages.indices)
    for name, column in (("fallback", fallback), ("chosen", pa.nulls(len(table), pa.string()))):
        table = table.append_column(name, column.dictionary_encode().cast(table["message"].type))
    return table


def descriptions_in(study: Mapping[str, Any]) -> dict[str, Description]:
    """Format 1 kept only each method's keys, so they stand as they were written."""
    return {name: _described(keys) for name, keys in study.get("methods", {}).items() if keys}


def _described(keys: Mapping[str, Any]) -> Description:
    if "function" in keys:
        return Description(f"the Python function {keys['function']}", fallback=keys.get("fallback", ""))
    estimates = {name: str(text) for name, text in keys.get("estimates", {}).items()}
    tests = keys.get("tests", {})
    details = {key: f"{key} {_shown(value)}" for key, value in keys.items() if key not in _APART}
    details |= {f"tests.{name}": f"a test ({name}) against {formula}" for name, formula in tests.items()}
    return Description(
        f"the {_shown(keys['family'])} model {_shown(keys['formula'])}",
        details=details,
        estimates=estimates,
        tests=tuple(tests),
        nulls={
            name: "0" for name, text in estimates.items() if re.fullmatch(r"\w*coef(\[[^]]*]|\.\w+)+", text)
        },
        fallback=keys.get("fallback", ""),
        interval_uses_se=str(keys.get("interval", "wald")).lower() in FROM_SE,
    )


def _shown(value: Any) -> str:
    if not isinstance(value, Mapping):
        return str(value)
    if "factor" in value:
        return f"(set by the factor {value['factor']})"
    return str(value.get("function") or ", ".join(f"{name} = {each}" for name, each in value.items()))
