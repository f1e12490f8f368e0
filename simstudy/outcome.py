"""One method's results on a batch of replicates: what fitting hands to the store."""

from collections.abc import Callable, Sequence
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
LABELS = ("fallback", "chosen")  # each names the method whose result a row holds, if that is another
NUMBERS = (*RESULTS, "loglik", "n_used", "n_parameters")


@dataclass
class Outcome:
    """Every array is (E, B), for E estimands. NaN marks what is missing; `message` indexes `texts`.

    `extras` has those of `df` (of the reference t) and the LABELS (which index `texts`) that have been set.
    """

    estimands: tuple[str, ...]
    numbers: dict[str, Array]
    status: Array
    message: Array
    texts: list[str] = field(default_factory=lambda: [""])
    extras: dict[str, Array] = field(default_factory=dict)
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

    def fail_as(self, other: "Outcome", prefix: str) -> None:
        """Fail wherever any row of another outcome does, with its gravest status and that one's message."""
        where = np.flatnonzero(other.failed.any(axis=0))
        rows = other.status[:, where].argmax(axis=0)
        statuses, codes = other.status[rows, where], other.message[rows, where]
        for status, code in set(zip(statuses.tolist(), codes.tolist(), strict=True)):
            self.fail(
                where[(statuses == status) & (codes == code)], Status(status), prefix + other.texts[code]
            )

    def lose_inference(self, mask: Array, reason: str, row: int | slice = slice(None)) -> None:
        """Leave some replicates with their estimates, but no standard error, interval or test."""
        if mask.any():
            self.note(mask, reason, row)
            for name in RESULTS[1:]:
                self.numbers[name][row, mask] = np.nan

    def extra(self, name: str) -> Array:
        if name not in self.extras:
            self.extras[name] = (
                np.zeros_like(self.message) if name in LABELS else np.full(self.message.shape, np.nan)
            )
        return self.extras[name]

    def _picked(self, estimands: tuple[str, ...], some: Callable[[Array], Array]) -> "Outcome":
        numbers, extras = (
            {name: some(array) for name, array in each.items()} for each in (self.numbers, self.extras)
        )
        return Outcome(estimands, numbers, some(self.status), some(self.message), list(self.texts), extras)

    def take(self, index: Index) -> "Outcome":
        return self._picked(
            self.estimands,
            lambda array: array[:, index] if isinstance(index, slice) else array.take(index, axis=1),
        )

    def as_rows(self, estimands: tuple[str, ...]) -> "Outcome":
        """Its one row, once for each of these estimands."""
        return self._picked(estimands, lambda array: array.repeat(len(estimands), axis=0))

    def put(self, index: Index, other: "Outcome") -> None:
        """Overwrite some replicates with another outcome, which has the same estimands."""
        self._copy((slice(None), index), other, (slice(None), slice(None)))

    def adopt(self, row: int, where: Array, other: "Outcome", label: str, name: str) -> None:
        """Take one estimand's results in some replicates from the method `name`, and say so under `label`."""
        self._copy((row, where), other, (other.estimands.index(self.estimands[row]), where))
        labels = self.extra(label)
        own = labels[row, where] if label == "fallback" else 0  # which name the last of a chain of fallbacks
        labels[row, where] = np.where(own, own, self.code(name))

    def _copy(
        self, mine: tuple[int | slice, Index], other: "Outcome", theirs: tuple[int | slice, Index]
    ) -> None:
        codes = np.array([self.code(text) for text in other.texts])
        for name, array in self.numbers.items():
            array[mine] = other.numbers[name][theirs]
        self.status[mine], self.message[mine] = other.status[theirs], codes.take(other.message[theirs])
        for name in {*self.extras, *other.extras}:
            values = other.extra(name)[theirs]
            self.extra(name)[mine] = codes.take(values) if name in LABELS else values
