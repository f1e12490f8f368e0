"""Data sets made by a user's function."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from simstudy import limits
from simstudy.arrays import Array
from simstudy.datafiles.frames import categories_of, plain_categories
from simstudy.draw.batch import Batch
from simstudy.draw.frames import column_array
from simstudy.draw.seeds import stream
from simstudy.errors import InputError, at
from simstudy.expressions import Value
from simstudy.expressions.values import Categories, Kind
from simstudy.keys import key
from simstudy.plan.mechanism import Mechanism
from simstudy.usercode import UserFunction
from simstudy.usercode.calling import Caller, calling
from simstudy.usercode.faults import blamed


@dataclass(frozen=True)
class _Made:
    """Some data sets: their `columns` end to end, `singles` with one value for each, and their `lengths`."""

    columns: Mapping[str, Array]
    singles: Mapping[str, Array]
    lengths: list[int]
    warned: str
    categories: Mapping[str, Categories]

    @property
    def layout(self) -> str:
        shapes = (name + "".join(f"[{k}]" for k in a.shape[1:]) for name, a in self.columns.items())
        return ", ".join([*sorted(shapes), *(f"{name} (one value)" for name in sorted(self.singles))])


class _Maker:
    """Calls the function for the data set at a position of the batch or, if it is batched, for all."""

    def __init__(self, call: Caller, function: UserFunction, batch: Batch, reraise: bool = False) -> None:
        self.call, self.function, self.batch, self.reraise = call, function, batch, reraise
        self.size = batch.size if function.batched else None
        self.inputs: dict[str, Any] = {
            name: column_array(batch, name) for name in function.takes(batch.columns)
        }
        if self.size and function.names("size"):
            if "size" in (*call.keywords, *self.inputs):
                raise InputError(
                    "size is the number of replicates, so give the factor or column another name"
                )
            self.inputs["size"] = self.size

    def make(self, position: int, rng: np.random.Generator) -> _Made:
        first = self.batch.start + position + 1
        which = f"replicates {first} to {first + self.size - 1}" if self.size else f"replicate {first}"
        given = {name: copy(each if self.size else each[position]) for name, each in self.inputs.items()}
        with nullcontext() if self.reraise else blamed(f"failed on {which}"):
            returned = self.call(rng, **given)
        return _read(returned, self.size, self.call.warned())


@contextmanager
def making(batch: Batch, scenario: Mechanism, reraise: bool = False) -> Iterator[_Maker]:
    function = scenario.process.function
    assert function is not None
    keywords = {name: scenario.values[name] for name in function.takes(scenario.values)}
    with at(f"{function.place}: {function.label}{scenario.where()}"), calling(function, keywords) as call:
        yield _Maker(call, function, batch, reraise)


def add_made(batch: Batch, scenario: Mechanism, reraise: bool) -> Batch:
    """The batch with the function's columns. An exception is a bad draw, so an error of the study."""
    parts: list[_Made] = []
    values = 0
    with making(batch, scenario, reraise) as maker:
        for position in range(1 if maker.size else batch.size):
            rng = stream(scenario.seed, scenario.keys["function calls"], batch.start + position)
            parts.append(made := maker.make(position, rng))
            if made.layout != parts[0].layout:
                raise InputError(f"returned {parts[0].layout} in one replicate, but {made.layout} in another")
            if (values := values + sum(each.size for each in made.columns.values())) > limits.DATA_VALUES:
                raise InputError("its data sets are too large to hold together. Give n, the number of rows")
        return _joined(batch, parts)


def ignores_streams(batch: Batch, scenario: Mechanism) -> bool:
    """Whether the function makes the same data from any stream, and not by chance, as rare events would.

    One that makes different data from the same stream raises InputError.
    """
    contents, after = [], []
    with making(batch, scenario) as maker:
        maker.call.seed(rng := stream(0, 0))
        idle = maker.call.next_draws(rng)
        for number in (0, 0, 1):
            made = maker.make(0, rng := stream(0, number))
            contents.append(key([a.tolist() for a in (*made.columns.values(), *made.singles.values())]))
            after.append(maker.call.next_draws(rng))
        if contents[0] != contents[1]:
            advice = maker.function.seeding_advice
            raise InputError(
                f"made different data from the same seed, so the study could not be repeated. {advice}"
            )
    drew = any(unused != one != other for unused, one, other in zip(idle, after[0], after[2], strict=True))
    return contents[0] == contents[2] and not drew


def _read(returned: Any, size: int | None, warned: str) -> _Made:
    """What one call returned: a data set or, given their number, a batch of them."""
    if not isinstance(returned, Mapping) and (size or not isinstance(returned, pd.DataFrame)):
        wanted = "a dict of arrays" if size else "a DataFrame or a dict of columns"
        raise InputError(f"must return {wanted}, but returned {type(returned).__name__}")
    arrays, categories = {}, {}
    for name, item in returned.items():
        if not isinstance(name, str) or name in arrays:
            raise InputError(f"each column needs a name of its own, but one is called {name!r}")
        if isinstance(getattr(item, "dtype", None), pd.CategoricalDtype):
            item = plain_categories(item)
            categories[name] = categories_of(item)
        # A copy, since the function may fill the same array again.
        array = np.array(item.to_numpy() if isinstance(item, pd.Series) else item)
        if array.dtype.kind not in "biufUO":
            raise InputError(f"{name} must hold numbers or text, but holds {array.dtype}")
        if size and array.shape[:1] != (size,):
            raise InputError(
                f"{name} must have the shape (size, n) with size = {size}, but has {array.shape}"
            )
        arrays[name] = array if size else array[None]
    lengths = {name: array.shape[1] for name, array in arrays.items() if array.ndim > 1}
    if len(set(lengths.values())) != 1:
        found = ", ".join(f"{name} has {length}" for name, length in lengths.items()) or "there is none"
        raise InputError(f"must return columns that have one number of rows, but {found}")
    return _Made(
        {name: arrays[name].reshape(-1, *arrays[name].shape[2:]) for name in lengths},
        {name: array for name, array in arrays.items() if name not in lengths},
        [max(lengths.values())] * (size or 1),
        warned,
        categories,
    )


def _joined(batch: Batch, parts: Sequence[_Made]) -> Batch:
    lengths = np.concatenate([part.lengths for part in parts])
    rows, first = max(int(lengths.max()), 1), parts[0]
    for name, value in batch.columns.items():
        if value.column and name not in first.columns and (lengths != batch.rows).any():
            wrong = lengths[lengths != batch.rows][0]
            raise InputError(f"returned {wrong} rows, but the column {name} has {batch.rows}")
    present = np.arange(rows) < lengths[:, None]
    columns, whole = {}, set()
    for name in (*first.columns, *first.singles):
        column = name in first.columns
        cells, kind = _plain(name, [(part.columns if column else part.singles)[name] for part in parts])
        if declared := [part.categories.get(name) for part in parts if any(part.lengths)]:
            kind = _common(name, declared) or kind
        if cells.dtype.kind in "biu":
            whole.add(name)
        columns[name] = _laid_out(cells, present if column else np.ones((batch.size, 1), bool), column, kind)
    # A column that comes out the same every time is a fixed design.
    redrawn = {name for name, v in columns.items() if batch.size == 1 or (v.array != v.array[0]).any()}
    notes = np.repeat(np.array([part.warned for part in parts], object), batch.size // len(parts))
    for position in _repeats([columns[name] for name in sorted(redrawn)]):
        notes[position] = "; ".join(filter(None, ["identical to an earlier replicate", notes[position]]))
    same = present.all()
    return replace(
        batch,
        rows=rows,
        columns={**batch.columns, **columns},
        values={"n": Value(lengths[: 1 if same else None, None].astype(float)), **batch.values},
        redrawn=(batch.redrawn - columns.keys()) | redrawn,
        superpopulation=batch.superpopulation | (redrawn & first.singles.keys()),
        whole=(batch.whole - columns.keys()) | whole,
        lengths=None if same else lengths,
        notes=notes if any(notes) else None,
    )


def _repeats(columns: Sequence[Value]) -> list[int]:
    """The data sets that equal an earlier one, where a continuous column shows that it is not by chance."""
    if not columns:
        return []
    first: dict[bytes, int] = {}
    everyone = range(len(columns[0].array))
    for position in everyone:
        first.setdefault(b"".join(each.array[position].tobytes() for each in columns), position)
    distinct = set(first.values())
    if len(distinct) < len(everyone):
        for each in (each for each in columns if not each.is_text):
            values = each.array[list(distinct)]
            values = values[np.isfinite(values)]
            if len(np.unique(values)) == len(values) >= 10 and (values % 1).all():
                return [position for position in everyone if position not in distinct]
    return []


def _common(name: str, declared: Sequence[Categories | None]) -> Categories | None:
    """The categories of all the data sets. Some may lack levels, as after astype("category")."""
    distinct = [each for each in dict.fromkeys(declared) if each]
    if not distinct:
        return None
    fullest = max(distinct, key=lambda each: len(each.levels))
    if None not in declared:
        if all(
            each.levels == tuple(filter(set(each.levels).__contains__, fullest.levels)) for each in distinct
        ):
            return fullest
        with suppress(TypeError):  # text in some, and numbers in others
            if all(list(each.levels) == sorted(each.levels) for each in distinct):
                return replace(fullest, levels=tuple(sorted({x for each in distinct for x in each.levels})))
    raise InputError(
        f"{name} has other categories, or another order of them, in one replicate than in another. "
        "Give the same each time, as in pd.Categorical(values, categories=[...]) or pd.cut(..., labels=[...])"
    )


def _plain(name: str, parts: Sequence[Array]) -> tuple[Array, Kind]:
    """The parts end to end, as numbers with NaN for what is missing, or as text with ""."""
    parts = [part for part in parts if part.size] or parts
    if all(part.dtype.kind in "biuf" for part in parts):
        cells = np.concatenate(parts)
        return cells, bool if cells.dtype == bool else None
    cells = np.concatenate(parts, dtype=object)
    missing = pd.isna(cells)
    kind = pd.api.types.infer_dtype(cells[~missing])
    if kind not in ("string", "integer", "floating", "mixed-integer-float", "boolean", "empty"):
        raise InputError(f"{name} must hold numbers or text, and not a mixture or anything else")
    cells[missing] = "" if kind == "string" else np.nan
    return cells.astype(str if kind == "string" else float), bool if kind == "boolean" else None


def _laid_out(cells: Array, present: Array, column: bool, kind: Kind) -> Value:
    text = cells.dtype.kind == "U"
    array = np.full(
        (*present.shape, *cells.shape[1:]), "" if text else np.nan, cells.dtype if text else float
    )
    array[present] = cells
    missing: Any = (array == "" if text else np.isnan(array)).reshape(*present.shape, -1).any(axis=2)
    return Value(array, column, missing if missing.any() else None, kind)
