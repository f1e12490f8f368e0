"""Which column of a table of estimates holds what, and its results in one long table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.datafiles import numbers_of, place
from simstudy.errors import InputError, unknown
from simstudy.fit.reference import critical_value, two_sided
from simstudy.outcome import RESULTS, STATUSES, Status

Names = str | Sequence[str] | None
Truth = str | float | Mapping[str, float] | None
NONE = "none"

# The names under which a column is found unasked: our own, then those of broom and of common habit.
_USUAL = {
    "estimate": ("estimate", "est"),
    "se": ("se", "std.error", "std_error"),
    "lower": ("lower", "conf.low", "conf_low", "ci_lower"),
    "upper": ("upper", "conf.high", "conf_high", "ci_upper"),
    "p_value": ("p_value", "p.value", "pvalue"),
    "truth": ("truth", "true"),
    "method": ("method",),
    "estimand": ("estimand", "term"),
    "replicate": ("replicate", "replication", "rep", "dataset"),
    "converged": ("converged",),
}
NO_RESULT = "the file has no result for this replicate"


def flag(role: str) -> str:
    return f"--{role.replace('_', '-')}"


def existing(table: pd.DataFrame, role: str, given: str | Sequence[str]) -> list[str]:
    """The columns that an option names. Commas part several."""
    items = [given] if isinstance(given, str) else given
    names = [n.strip() for item in items for n in ([item] if item in table.columns else item.split(","))]
    if names == [NONE] and NONE not in table.columns:
        return []
    for name in names:
        if name not in table.columns:
            raise InputError(f"{place(table)}: {flag(role)}: {unknown('column', name, table.columns)}")
    return list(dict.fromkeys(names))


def find_roles(table: pd.DataFrame, given: Mapping[str, Any], factors: Sequence[str]) -> dict[str, list[str]]:
    """The columns for each role that has any. A truth or df given as a number has none."""
    roles = {
        role: existing(table, role, names)
        for role, names in given.items()
        if names is not None and (role not in ("truth", "df") or _is_name(names, table))
    }
    taken = {*factors, *(name for names in roles.values() for name in names)}
    for role, usual in _USUAL.items():
        found = [name for name in table.columns if name.casefold() in usual and name not in taken]
        if role not in roles and given.get(role) is None:
            if len(found) > 1:
                raise InputError(
                    f"{place(table)}: {' or '.join(found)} could be the {role}. Say which with {flag(role)}"
                )
            roles[role] = found
    if "status" in table.columns and "status" not in taken and table["status"].isin(STATUSES).all():
        roles |= {name: [name] for name in ("status", "message") if name in table.columns}
    roles = {role: names for role, names in roles.items() if names}
    _check(table, roles)
    return roles


def _is_name(given: Any, table: pd.DataFrame) -> bool:
    return isinstance(given, str) and (given in table.columns or _number(given) is None)


def _number(given: Any) -> float | None:
    try:
        return float(given)
    except (TypeError, ValueError):
        return None


def _check(table: pd.DataFrame, roles: Mapping[str, Sequence[str]]) -> None:
    if not {"estimate", "lower", "upper", "p_value"} & roles.keys():
        raise InputError(
            f"{place(table)}: name the column of estimates with --estimate, or give --lower and --upper, or "
            f"--p-value. The columns are: {', '.join(table.columns[:30])}"
        )
    if ("lower" in roles) != ("upper" in roles):
        raise InputError(
            f"{place(table)}: give both --lower and --upper. A one-sided interval has a limit of Inf"
        )
    for role, names in roles.items():
        if len(names) > 1 and role not in RESULTS:
            raise InputError(f"{flag(role)} takes one column")
    counts = {len(roles[role]) for role in RESULTS if role in roles}
    if len(counts) > 1:
        lists = "; ".join(f"{flag(role)} {','.join(roles[role])}" for role in RESULTS if role in roles)
        raise InputError(f"{place(table)}: these must name equally many columns, in the same order: {lists}")
    if max(counts) > 1 and "method" in roles and "estimand" in roles:
        raise InputError(
            "several columns are several methods or estimands, but the table has a column for each"
        )


@dataclass(frozen=True)
class Inference:
    """What the table may leave to be worked out. `df` is a column or a number, and None for the normal."""

    truth: Truth
    df: str | float | None
    level: float
    h0: float | None


def long_table(table: pd.DataFrame, roles: Mapping[str, Sequence[str]], inference: Inference) -> pd.DataFrame:
    """One row a result, with `position` for its row of the table. Several columns of results are stacked."""
    labels = next(roles[role] for role in RESULTS if role in roles)
    parts = []
    for i, label in enumerate(labels):
        columns = {role: roles[role][i] for role in RESULTS if role in roles}
        numbers = _completed(
            _results(table, columns), columns, _degrees(table, roles, inference.df), inference
        )
        # The columns' names serve as the methods, or as the estimands where the methods have a column.
        names = {"method": "method", "estimand": label}
        if len(labels) > 1 and "method" not in roles:
            names = {"method": label, "estimand": "estimate"}
        part = pd.DataFrame(
            {"position": np.arange(len(table)), **numbers, **_statuses(table, roles, numbers)}
        )
        for role, name in names.items():
            part[role] = (
                _labels(table, roles[role][0]) if role in roles else pd.Categorical([name]).repeat(len(table))
            )
        parts.append(part)
    long = pd.concat(parts, ignore_index=True)
    if "truth" in roles:
        long["truth"] = numbers_of(table, roles["truth"][0])[long["position"]]
    else:
        long["truth"] = _stated_truth(inference.truth, long["estimand"])
    return long


def _refuse(table: pd.DataFrame, wrong: Array, column: str, words: str) -> None:
    if wrong.any():
        first = int(wrong.argmax())
        value = table[column].iloc[first]
        raise InputError(
            f"{place(table, first)}: {column} {words}{'' if pd.isna(value) else f', but is {value}'}"
        )


def _results(table: pd.DataFrame, columns: Mapping[str, str]) -> dict[str, Array]:
    absent = np.full(len(table), np.nan)
    numbers = {role: numbers_of(table, columns[role]) if role in columns else absent for role in RESULTS}
    checks = {
        "se": (numbers["se"] < 0, "is a standard error, so it must be 0 or more"),
        "lower": (numbers["lower"] > numbers["upper"], f"must be at most {columns.get('upper')}"),
        "p_value": ((numbers["p_value"] < 0) | (numbers["p_value"] > 1), "must be between 0 and 1"),
    }
    for role, (wrong, words) in checks.items():
        _refuse(table, wrong, columns.get(role, ""), words)
    return numbers


def _degrees(table: pd.DataFrame, roles: Mapping[str, Sequence[str]], df: str | float | None) -> Array | None:
    if "df" in roles:
        values = numbers_of(table, roles["df"][0])
        _refuse(table, values <= 0, roles["df"][0], "must be above 0")
        return values
    number = _number(df)
    if number is not None and not number > 0:
        raise InputError(f"--df must be above 0, but is {df}")
    return None if number is None else np.array([number])


def _completed(
    numbers: dict[str, Array], columns: Mapping[str, str], df: Array | None, inference: Inference
) -> dict[str, Array]:
    """With Wald or t intervals and tests, where the table has standard errors but none of its own."""
    estimate, se = numbers["estimate"], numbers["se"]
    endless = np.isinf(estimate) & ~np.isnan(se)
    with np.errstate(all="ignore"):
        if "lower" not in columns:
            margin = critical_value(inference.level, df) * se
            numbers["lower"] = np.where(endless, -np.inf, estimate - margin)
            numbers["upper"] = np.where(endless, np.inf, estimate + margin)
        if "p_value" not in columns and inference.h0 is not None:
            if not {"estimate", "se"} <= columns.keys():
                raise InputError("--h0: a test needs --estimate and --se, or else --p-value")
            null = endless | ((estimate == inference.h0) & (se == 0))
            numbers["p_value"] = two_sided(np.where(null, 0, (estimate - inference.h0) / se), df)
    return numbers


def _statuses(
    table: pd.DataFrame, roles: Mapping[str, Sequence[str]], numbers: Mapping[str, Array]
) -> dict[str, Any]:
    status = np.where(np.isinf(numbers["estimate"]), Status.INFINITE, Status.OK).astype(np.int8)
    message = np.full(len(table), "", object)
    empty = np.all([np.isnan(numbers[role]) for role in RESULTS if role != "se"], axis=0)
    status[empty], message[empty] = Status.ERROR, NO_RESULT
    if "status" in roles:
        stated = pd.Index(STATUSES).get_indexer(table["status"])
        status = np.where(stated == Status.OK, status, stated).astype(np.int8)
    if "converged" in roles:
        converged = numbers_of(table, name := roles["converged"][0])
        _refuse(table, ~np.isin(converged, (0, 1)) & ~empty, name, "must be TRUE or FALSE, or 1 or 0")
        status[converged == 0], message[converged == 0] = Status.NOT_CONVERGED, f"{name} is false in the file"
    if "message" in roles:
        message = np.where(table["message"].notna(), table["message"].to_numpy(object), message)
    return {"status": status, "message": message}


def level_of(value: Any) -> Any:
    """A cell as a factor's level: a whole number is an integer."""
    if not isinstance(value, float):
        return str(value)
    return int(value) if value.is_integer() and abs(value) < 1e15 else float(value)


def _labels(table: pd.DataFrame, column: str) -> pd.Categorical:
    codes, values = pd.factorize(table[column])
    _refuse(table, codes < 0, column, "is empty")
    return pd.Categorical.from_codes(codes, [str(level_of(value)) for value in values])


def _stated_truth(truth: Truth, estimands: pd.Series) -> Any:
    names = list(estimands.unique())
    if isinstance(truth, Mapping):
        if wrong := next((name for name in truth if name not in names), None):
            raise InputError(f"--truth: {unknown('estimand', wrong, names)}")
        return estimands.map(truth).to_numpy(float)
    number = _number(truth)
    if number is not None and len(names) > 1:
        raise InputError(
            f"--truth: there are several estimands. Give each its own, as in --truth {names[0]}={truth}"
        )
    return math.nan if number is None else number
