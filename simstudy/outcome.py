"""One method's results on a batch of replicates: what fitting hands to the store."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from simstudy.arrays import Array, Index


class Status(IntEnum):
    """The last three are failures."""

    OK = 0
    BOUNDARY = 1
    INFINITE = 2
    NOT_CONVERGED = 3
    SINGULAR = 4
    ERROR = 5


STATUSES = tuple(status.name.lower() for status in Status)
RESULTS = ("estimate", "se", "lower", "upper", "p_value")
FELL_BACK = "fell back on "  # begins the message of a fit for which another method stood in
NUMBERS = (*RESULTS, "loglik", "n_used", "n_parameters")


@dataclass
class Outcome:
    """Every array is (E, B), for E estimands. NaN marks what is missing; `message` indexes `texts`."""

    estimands: tuple[str, ...]
    numbers: dict[str, Array]
    status: Array
    message: Array
    texts: list[str] = field(default_factory=lambda: [""])
    _codes: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def empty(cls, estimands: Sequence[str], size: int) -> "Outcome":
        shape = len(estimands), size
        numbers = {name: np.full(shape, np.nan) for name in NUMBERS}
        return cls(tuple(estimands), numbers, np.zeros(shape, np.int8), np.zeros(shape, np.int32))

    @property
    def size(self) -> int:
        return int(self.status.shape[1])

    @property
    def failed(self) -> Array:
        return self.status >= Status.NOT_CONVERGED

    def code(self, text: str) -> int:
        if len(self._codes) != len(self.texts):
            self._codes = {each: position for position, each in enumerate(self.texts)}
        if text not in self._codes:
            self._codes[text] = len(self.texts)
            self.texts.append(text)
        return self._codes[text]

    def note(self, index: Index, text: str, row: int | slice = slice(None)) -> None:
        """Attach a message to some replicates, for one estimand or all."""
        if self.message[row, index].size:
            self.message[row, index] = self.code(text)

    def fail(self, index: Index, status: Status, text: str, row: int | slice = slice(None)) -> None:
        """Mark failures, which have no results."""
        if self.status[row, index].size:
            self.status[row, index] = status
            self.note(index, text, row)
            for name in (*RESULTS, "loglik"):
                self.numbers[name][row, index] = np.nan

    def take(self, index: Index) -> "Outcome":
        def some(array: Array) -> Array:
            return array[:, index] if isinstance(index, slice) else array.take(index, axis=1)

        numbers = {name: some(array) for name, array in self.numbers.items()}
        return Outcome(self.estimands, numbers, some(self.status), some(self.message), list(self.texts))

    def put(self, index: Index, other: "Outcome") -> None:
        """Overwrite some replicates with another outcome, which has the same estimands."""
        for name, array in self.numbers.items():
            array[:, index] = other.numbers[name]
        self.status[:, index] = other.status
        self.message[:, index] = np.array([self.code(text) for text in other.texts]).take(other.message)
