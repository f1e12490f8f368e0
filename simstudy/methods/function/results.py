"""What a user's method returned, checked and gathered into an outcome."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from simstudy.arrays import Array, pick
from simstudy.errors import InputError, Names, unknown
from simstudy.inference.wald import wald_interval, wald_p_value
from simstudy.methods.request import Request
from simstudy.outcome import NUMBERS, RESULTS, STATUSES, Outcome, Status

_FIELDS = {name: position for position, name in enumerate((*NUMBERS, "df", "status"))}
_OWN = ("estimate", "lower", "upper", "p_value")  # one value for a whole batch is a forgotten axis
_SHAPE = '{"ESTIMAND": {"estimate": ..., "se": ..., "lower": ..., "upper": ..., "p_value": ...}}'
_TABLES = (dict, Mapping, pd.Series)


class Collected:
    """For each estimand, a (fields, B) table whose status is NaN until the function returns it."""

    def __init__(self, estimands: Sequence[str], size: int) -> None:
        self.size, self.open = size, not estimands
        self.tables = {name: self._blank() for name in estimands}
        self.notes = np.full(size, "", object)
        self.unforeseen: Names = {}
        self.failed = np.zeros(size, bool)

    def _blank(self) -> Array:
        return np.full((len(_FIELDS), self.size), np.nan)

    def fail(self, position: int, reason: str) -> None:
        self.failed[position], self.notes[position] = True, reason

    def add(self, where: int | Array, returned: Any, warned: str) -> None:
        """Take one replicate's results, or a batch's. Anything malformed raises InputError."""
        if not isinstance(returned, _TABLES):
            raise InputError(f"the function returned {type(returned).__name__}, but must return {_SHAPE}")
        for name, fields in returned.items():
            if name not in self.tables:
                if not isinstance(name, str):
                    raise InputError(f"the function returned the name {name!r}, but must return {_SHAPE}")
                if not self.open:
                    full = not isinstance(fields, _TABLES) or any(each in fields for each in RESULTS[:-1])
                    self.unforeseen[name] = self.unforeseen.get(name, False) or full
                    continue
                self.tables[name] = self._blank()
            table = self.tables[name]
            table[-1, where] = Status.OK
            for field, value in fields.items() if isinstance(fields, _TABLES) else [("estimate", fields)]:
                if field not in _FIELDS:
                    raise InputError(f"{name}: {unknown('field', str(field), _FIELDS)}")
                plain = isinstance(value, float) and isinstance(where, int) and field != "status"
                table[_FIELDS[field], where] = value if plain else _checked(name, field, value, where)
        self.notes[where] = warned

    def outcome(self, request: Request) -> Outcome:
        self.tables = self.tables or {"": self._blank()}  # a row to carry the reason
        outcome = Outcome.empty(list(self.tables), self.size)
        index = np.array(request.wanted)
        codes = {"": 0}
        for row, (name, whole) in enumerate(self.tables.items()):
            table, notes = whole[:, index], self.notes[index]
            status = table[-1].copy()
            status[(status < Status.INFINITE) & np.isinf(table[0])] = Status.INFINITE
            status[self.failed[index]] = Status.ERROR
            for mask, reason in _objections(name, table):
                wrong = mask & ~(status >= Status.NOT_CONVERGED)
                notes[wrong] = [f"{reason}; {note}" if note else reason for note in notes[wrong]]
                status[wrong] = Status.ERROR
            failed = status >= Status.NOT_CONVERGED
            notes[failed & (notes == "")] = "the function reported a failure"
            outcome.status[row, index] = status
            outcome.message[row, index] = [codes.setdefault(note, len(codes)) for note in notes]
            for field in NUMBERS:
                blank = failed & (field in (*RESULTS, "loglik"))
                outcome.numbers[field][row, index] = np.where(blank, np.nan, table[_FIELDS[field]])
            if (stated := ~failed & ~np.isnan(df := table[_FIELDS["df"]])).any():
                outcome.extra("df")[row, index[stated]] = df[stated]
                _infer(outcome, row, index[stated], request)
        outcome.texts = list(codes)
        return outcome


def _infer(outcome: Outcome, row: int, where: Array, request: Request) -> None:
    """Add the limits and the test that follow from an se with its df, where the function gave none."""
    estimate, se, lower, upper, p_value = (outcome.numbers[name][row, where] for name in RESULTS)
    df, h0 = outcome.extra("df")[row, where], request.h0.get(outcome.estimands[row], np.zeros(1))
    se = np.where(np.isnan(estimate), np.nan, se)
    with np.errstate(all="ignore"):
        limits = wald_interval(estimate, se, df, request.level)
        test = wald_p_value(estimate, se, df, pick(h0, where))
    for name, own, found in zip(("lower", "upper"), (lower, upper), limits, strict=True):
        outcome.numbers[name][row, where] = np.where(np.isnan(lower) & np.isnan(upper), found, own)
    outcome.numbers["p_value"][row, where] = np.where(np.isnan(p_value), test, p_value)


def _objections(name: str, table: Array) -> list[tuple[Array, str]]:
    _, se, lower, upper, p_value = table[: len(RESULTS)]
    empty = np.isnan(table[: len(RESULTS)]).all(axis=0) & (table[-1] != Status.INFINITE)
    return [
        (
            np.isnan(table[-1]),
            f'the function did not return "{name}"' if name else "the function returned nothing",
        ),
        (empty, "the function returned only NaN (not a number)"),
        (se < 0, "the function returned a negative se"),
        (table[_FIELDS["df"]] <= 0, "the function returned a df that is not positive"),
        (lower > upper, "the function returned a lower limit above the upper"),
        ((p_value < 0) | (p_value > 1), "the function returned a p_value outside 0 to 1"),
    ]


def _checked(name: str, field: str, value: Any, where: int | Array) -> Any:
    """A field's value as one number, or as one for each replicate of a batch."""
    if field == "status":
        words, position = np.unique(np.asarray(value, str), return_inverse=True)
        if strange := [word for word in words.tolist() if word not in STATUSES]:
            raise InputError(f"{name}: {unknown('status', strange[0], STATUSES)}")
        value = np.array([STATUSES.index(word) for word in words])[position]
    array = np.asarray(np.nan if value is None or value is pd.NA else value)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name}: {field} must be a number, but is {type(value).__name__}")
    count = 1 if isinstance(where, int) else len(where)
    if array.size != count and (array.size != 1 or field in _OWN):
        raise InputError(
            f"{name}: {field} must be one number for each replicate, but is {array.size} numbers"
        )
    return array.item() if array.size == 1 else array.ravel()
