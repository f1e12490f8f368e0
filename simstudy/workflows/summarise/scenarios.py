"""The scenarios and replicates of a table of estimates. Scenarios are never pooled unasked."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from simstudy import limits
from simstudy.arrays import Array
from simstudy.datafiles import labels_of, place
from simstudy.errors import InputError
from simstudy.study.grid import OUTPUT_COLUMNS
from simstudy.workflows.summarise.long import level_of


def _groups(table: pd.DataFrame, columns: Sequence[str]) -> Array:
    """Number the combinations that occur: numbers in their order, and texts as they first appear."""
    numbers = np.zeros(len(table), np.intp)
    for name in columns:
        codes, levels = pd.factorize(table[name], sort=table[name].dtype.kind == "f")
        numbers = pd.factorize(numbers * (len(levels) + 1) + codes + 1, sort=True)[0]
    return numbers


def infer_factors(table: pd.DataFrame, roles: Mapping[str, Sequence[str]]) -> list[str]:
    """The other columns that vary as factors do, if they cut the table into cells of one size."""
    taken = {name for names in roles.values() for name in names} | OUTPUT_COLUMNS - {"scenario"}
    cell = [name for role in ("method", "estimand") for name in roles.get(role, ())]
    count = _groups(table, cell).max() + 1
    others = [name for name in table.columns if name not in taken]
    candidates: list[str] = []
    for name in [*others, *roles.get("truth", ())]:
        # A column that the method and estimand settle describes those. The truth counts only if it is new.
        given = [*cell, *candidates] if name not in others else cell
        before = count if name in others else _groups(table, given).max() + 1
        if before < _groups(table, [*given, name]).max() + 1 <= len(table) / 2:
            candidates.append(name)
    sizes = np.bincount(_groups(table, [*cell, *candidates]))
    keys = [*cell, *candidates, *roles.get("replicate", ())]
    distinct = "replicate" not in roles or _groups(table, keys).max() + 1 == len(table)
    if not candidates or (distinct and 1 < sizes.min() == sizes.max()):
        return candidates
    raise InputError(
        f"{place(table)}: say which columns tell the scenarios apart, with --by. They may be among "
        f"{','.join(candidates)}. If all rows are one scenario, give --by none"
    )


def find_scenarios(table: pd.DataFrame, factors: Sequence[str]) -> tuple[Array, list[dict[str, Any]]]:
    """Each row's scenario from 0, and each scenario's factors. A factor that is missing there is left out."""
    levels = pd.DataFrame({name: labels_of(table, name) for name in factors}, index=table.index)
    numbers = _groups(levels, factors)
    if numbers.max() >= limits.SCENARIOS:
        raise InputError(f"{place(table)}: --by gives more than the {limits.SCENARIOS:,} scenarios allowed")
    names = [f"{name}_level" if name in OUTPUT_COLUMNS else name for name in factors]
    first = levels.iloc[np.unique(numbers, return_index=True)[1]]
    return numbers, [
        {name: level_of(value) for name, value in zip(names, row[1:], strict=True) if not pd.isna(value)}
        for row in first.itertuples(name=None)
    ]


def refuse_doubtful_pairing(
    table: pd.DataFrame, roles: Mapping[str, Sequence[str]], factors: Sequence[str]
) -> None:
    """Ask before rows are paired in their order, if other columns could pair them and would differ."""
    cell = [*factors, *(name for role in ("method", "estimand") for name in roles.get(role, ()))]
    rows = pd.DataFrame({"scenario": _groups(table, factors), "cell": _groups(table, cell)})
    rows["order"] = rows.groupby("cell").cumcount()
    paired = rows.duplicated(["scenario", "order"], keep=False).sum()
    if not paired:
        return

    def keyed(columns: Sequence[str]) -> pd.DataFrame:
        return rows.assign(key=_groups(table, columns))[table[columns].notna().all(axis=1).to_numpy()]

    def recurs(name: str) -> bool:
        """Whether its values recur between methods. Rounded fractions often do by chance, but hardly all."""
        cells = keyed([name]).groupby(["scenario", "key"])["cell"].transform("nunique")
        fractions = table[name].dtype.kind == "f" and (table[name] % 1 > 0).any()
        return bool((cells > 1).sum() >= paired * (0.9 if fractions else 0.5))

    taken = {*factors, *(name for role, names in roles.items() if role != "truth" for name in names)}
    shared = [name for name in table.columns if name not in taken and recurs(name)]
    # Two columns may do it together, as a batch and a number within it do.
    parts = [name for name in shared if keyed([name]).duplicated(["cell", "key"]).mean() >= 0.5]
    for columns in [*([name] for name in shared), *map(list, combinations(parts, 2))]:
        # Most rows are enough: a gap or a repeat in the numbering does not make the order of the rows right.
        once = keyed(columns).drop_duplicates(["cell", "key"], keep=False)
        if len(once) <= len(table) / 2:
            continue
        pairs = once.drop_duplicates(["scenario", "key", "order"])
        if pairs.duplicated(["scenario", "key"]).any() or pairs.duplicated(["scenario", "order"]).any():
            names = ",".join(columns)
            raise InputError(
                f"{place(table)}: {names} could number the replicates, and pairs the rows otherwise than "
                f"their order does. Give --replicate {names}, or --replicate none to take the rows in order"
            )


def number_replicates(table: pd.DataFrame, long: pd.DataFrame, columns: Sequence[str]) -> Array:
    """Each result's replicate within its scenario, from 0: in the order of columns, or else of the rows."""
    cell = ["scenario", "method", "estimand"]
    if not columns:
        return np.asarray(long.groupby(cell, observed=True).cumcount())
    position = long["position"].to_numpy()
    for name in columns:
        if (absent := labels_of(table, name).isna().to_numpy()).any():
            raise InputError(f"{place(table, int(absent.argmax()))}: {name} is empty")
    column = ",".join(columns)
    keyed = long[cell].assign(replicate=_groups(table, columns)[position])
    if (twice := keyed.duplicated().to_numpy()).any():
        row = int(twice.argmax())
        earlier = int((keyed == keyed.iloc[row]).all(axis=1).argmax())
        raise InputError(
            f"{place(table, position[row])} has the same scenario, method, estimand and {column} as row "
            f"{table.index[position[earlier]]}. Name the columns that tell them apart, with --by, "
            "--method or --estimand"
        )
    ranks = keyed.groupby("scenario")["replicate"].rank(method="dense").to_numpy(np.intp) - 1
    if (
        len(long) == _groups(keyed, ["scenario", "replicate"]).max() + 1
        and _groups(keyed, cell).max() > keyed["scenario"].max()
    ):
        raise InputError(
            f"{place(table)}: no two results share a value of {column}, so it does not number the data sets. "
            "To take the rows in order, give --replicate none"
        )
    return np.asarray(ranks)
