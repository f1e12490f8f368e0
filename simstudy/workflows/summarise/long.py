"""The results in a table of estimates, checked and completed, as one long table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.datafiles import labels_of, notes, numbers_of, place
from simstudy.datafiles.refusals import refuse_merged_codes
from simstudy.errors import InputError, unknown
from simstudy.inference.wald import wald_interval, wald_p_value
from simstudy.outcome import RESULTS, STATUSES, Status
from simstudy.workflows.summarise.columns import PER_METHOD, Truth, as_number

NO_RESULT = "the file has no result for this replicate"


@dataclass(frozen=True)
class Inference:
    """What the table may leave to be worked out. `df` is a column or a number, and None for the normal."""

    truth: Truth
    df: str | float | None
    level: float
    h0: float | None


def long_table(
    table: pd.DataFrame, roles: Mapping[str, Sequence[str]], inference: Inference, outcomes: Sequence[str]
) -> pd.DataFrame:
    """One row a result, with `position` for its row of the table. Several columns of results are stacked."""
    labels = next(roles[role] for role in RESULTS if role in roles)
    parts = []
    for i, label in enumerate(labels):
        columns = {role: roles[role][i] for role in PER_METHOD if role in roles}
        numbers = _completed(
            _results(table, columns), columns, _degrees(table, roles, inference.df), inference
        )
        # The columns' names serve as the methods, or as the estimands where the methods have a column.
        names = {"method": "method", "estimand": label}
        if len(labels) > 1 and "method" not in roles and not set(labels) & set(outcomes):
            names = {"method": label, "estimand": "estimate"}
        part = pd.DataFrame(
            {"position": np.arange(len(table)), **numbers, **_statuses(table, roles, numbers)}
        )
        for role, name in names.items():
            part[role] = (
                _names(table, roles[role]) if role in roles else pd.Categorical([name]).repeat(len(table))
            )
        parts.append(part)
    long = pd.concat(parts, ignore_index=True)
    if "truth" in roles:
        long["truth"] = numbers_of(table, roles["truth"][0])[long["position"]]
    else:
        long["truth"] = _stated_truth(inference.truth, long["estimand"], outcomes)
    for name in outcomes:
        if name not in (estimands := list(long["estimand"].unique())):
            raise InputError(f"--outcome: {unknown('result', name, estimands)}")
    long.loc[long["estimand"].isin(outcomes), "truth"] = np.nan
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
    numbers = {role: numbers_of(table, columns[role]) if role in columns else absent for role in PER_METHOD}
    for role, name in columns.items():
        labelled = np.isin(numbers[role], list(notes(table).labels.get(name, ())))
        _refuse(table, labelled, name, "must be a result or missing, and not a code with a label")
    variance = numbers.pop("variance")
    checks = {
        "variance": (variance < 0, "is a variance, so it must be 0 or more"),
        "se": (numbers["se"] < 0, "is a standard error, so it must be 0 or more"),
        "lower": (numbers["lower"] > numbers["upper"], f"must be at most {columns.get('upper')}"),
        "p_value": ((numbers["p_value"] < 0) | (numbers["p_value"] > 1), "must be between 0 and 1"),
    }
    for role, (wrong, words) in checks.items():
        _refuse(table, wrong, columns.get(role, ""), words)
    return numbers | ({"se": np.sqrt(variance)} if "variance" in columns else {})


def _degrees(table: pd.DataFrame, roles: Mapping[str, Sequence[str]], df: str | float | None) -> Array | None:
    if "df" in roles:
        values = numbers_of(table, roles["df"][0])
        _refuse(table, values <= 0, roles["df"][0], "must be above 0")
        return values
    number = as_number(df)
    if number is not None and not number > 0:
        raise InputError(f"--df must be above 0, but is {df}")
    return None if number is None else np.array([number])


def _completed(
    numbers: dict[str, Array], columns: Mapping[str, str], df: Array | None, inference: Inference
) -> dict[str, Array]:
    """With Wald or t intervals and tests, where the table has standard errors but none of its own."""
    estimate, se = numbers["estimate"], numbers["se"]
    with np.errstate(all="ignore"):
        if "lower" not in columns:
            numbers["lower"], numbers["upper"] = wald_interval(estimate, se, df, inference.level)
        if "p_value" not in columns and inference.h0 is not None:
            if "estimate" not in columns or not {"se", "variance"} & columns.keys():
                raise InputError("--h0: a test needs --estimate and --se, or else --p-value")
            numbers["p_value"] = wald_p_value(estimate, se, df, np.array(inference.h0))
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
        converged = _yes_or_no(table, name := roles["converged"][0])
        _refuse(table, ~np.isin(converged, (0, 1)) & ~empty, name, "must be TRUE or FALSE, or 1 or 0")
        status[converged == 0], message[converged == 0] = Status.NOT_CONVERGED, f"{name} is false in the file"
    if "message" in roles:
        message = np.where(table["message"].notna(), table["message"].to_numpy(object), message)
    return {"status": status, "message": message}


def _yes_or_no(table: pd.DataFrame, column: str) -> Array:
    """As 1 and 0. Stata's labels go before its codes, which might be 1 for yes and 2 for no."""
    labels = notes(table).labels.get(column, {})
    codes, values = pd.factorize(table[column])
    words = [str(labels.get(value, value)).casefold() for value in values]
    if not set(words) <= {"yes", "no"}:
        return numbers_of(table, column)
    answers: Array = np.array([*(word == "yes" for word in words), np.nan])[codes]
    return answers


def level_of(value: Any) -> Any:
    """A cell as a factor's level: a whole number is an integer."""
    if not isinstance(value, float):
        return str(value)
    return int(value) if value.is_integer() and abs(value) < 1e15 else float(value)


def _names(table: pd.DataFrame, columns: Sequence[str]) -> pd.Categorical:
    """Each row's method or estimand. Several columns are joined by colons, as rsimsum joins them."""
    for name in columns:
        _refuse(table, table[name].isna().to_numpy(), name, "is empty")
        refuse_merged_codes(table, name)
    codes, values = pd.MultiIndex.from_arrays([labels_of(table, name) for name in columns]).factorize()
    names = pd.Index([":".join(str(level_of(part)) for part in parts) for parts in values])
    if names.has_duplicates:
        raise InputError(
            f"{place(table)}: two combinations of {', '.join(columns)} would both be named "
            f'"{names[names.duplicated()][0]}". Take the colons out of their cells'
        )
    return pd.Categorical.from_codes(codes, names)


def _stated_truth(truth: Truth, estimands: pd.Series, outcomes: Sequence[str]) -> Any:
    names = [name for name in estimands.unique() if name not in outcomes]
    if isinstance(truth, Mapping):
        if wrong := next((name for name in truth if name not in names), None):
            raise InputError(f"--truth: {unknown('estimand', wrong, names)}")
        return estimands.map(truth).to_numpy(float)
    number = as_number(truth)
    if number is not None and len(names) > 1:
        raise InputError(
            f"--truth: there are several estimands. Give each its own, as in --truth {names[0]}={truth}"
        )
    return math.nan if number is None else number
