"""Which column of a table of estimates holds what."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from simstudy.datafiles import place
from simstudy.errors import InputError, unknown
from simstudy.outcome import RESULTS, STATUSES

Names = str | Sequence[str] | None
Truth = str | float | Mapping[str, float] | None
NONE = "none"
PER_METHOD = (*RESULTS, "variance")  # roles that may have a column for each method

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


def flag(role: str) -> str:
    return f"--{role.replace('_', '-')}"


def split_names(table: pd.DataFrame, given: str | Sequence[str]) -> list[str]:
    """Commas part several, unless a column has one in its name."""
    items = [given] if isinstance(given, str) else given
    return [n.strip() for item in items for n in ([item] if item in table.columns else item.split(","))]


def existing(table: pd.DataFrame, role: str, given: str | Sequence[str]) -> list[str]:
    """The columns that an option names."""
    names = split_names(table, given)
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
    if roles.get("variance") and roles.setdefault("se", []):
        raise InputError("give either --se or --variance")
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
    return isinstance(given, str) and (given in table.columns or as_number(given) is None)


def as_number(given: Any) -> float | None:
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
        if len(names) > 1 and role not in (*PER_METHOD, "method", "replicate"):
            raise InputError(f"{flag(role)} takes one column")
    counts = {len(roles[role]) for role in PER_METHOD if role in roles}
    if len(counts) > 1:
        lists = "; ".join(f"{flag(role)} {','.join(roles[role])}" for role in PER_METHOD if role in roles)
        raise InputError(f"{place(table)}: these must name equally many columns, in the same order: {lists}")
    if max(counts) > 1 and "method" in roles and "estimand" in roles:
        raise InputError(
            "several columns are several methods or estimands, but the table has a column for each"
        )
