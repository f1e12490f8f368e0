"""How measures read replicates: a chunk at a time, in as few passes as they can share.

A measure is a plain function of a `Sample`, and asks it for means, shares and order statistics of terms. A
term gives each replicate of a `Part` a number, or NaN to leave it out. Where there is more than one chunk, a
new question raises `Unread`. `in_passes` then reads the chunks once for all open questions, and calls the
measures again. So they must have no side effects.

Arrays are (G, W): W replicates of G cells, which are measured together because that is quicker.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, wraps
from itertools import islice
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.averages import Count, Extent, Mean, Total, Values, count

S = TypeVar("S")
T = TypeVar("T")
P = ParamSpec("P")
Columns = Mapping[str, Array]


def once(function: Callable[Concatenate[S, P], T]) -> Callable[Concatenate[S, P], T]:
    """Keep each result on the first argument, so that it lasts no longer than that does."""

    @wraps(function)
    def remembering(subject: S, /, *arguments: P.args, **_: P.kwargs) -> T:
        results: dict[Hashable, T] = vars(subject).setdefault("results", {})
        if (key := (function, *arguments)) not in results:
            results[key] = function(subject, *arguments, **_)
        return results[key]

    return remembering


class Unread(Exception):
    """The answer needs another pass over the replicates."""


def together(*questions: Callable[[], Any]) -> list[Any]:
    """Their answers. All are asked even if one must wait, so that they share their passes."""
    answers = []
    for question in questions:
        with suppress(Unread):
            answers.append(question())
    if len(answers) < len(questions):
        raise Unread
    return answers


class Tally(Protocol):
    def add(self, values: Array) -> None: ...


A = TypeVar("A", bound=Tally)


class Part:
    """One chunk of a sample."""

    def __init__(self, columns: Columns, sample: "Sample") -> None:
        self.columns, self.sample = columns, sample

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]


Term = Callable[[Part], Array]


class Sample:
    """`size` replicates of some cells. `view` takes their columns from a chunk. `start` is the first."""

    def __init__(self, view: Callable[[Any], Columns], start: Any, size: int, level: float) -> None:
        self.size, self.level, self._view, self._start = size, level, view, start
        self._first: Part | None = None
        self._tallies: dict[Hashable, Any] = {}
        self.unfinished: dict[Hashable, tuple[Tally, Term]] = {}

    @property
    def first(self) -> Part:
        self._first = self._first or Part(self._view(self._start), self)
        return self._first

    @cached_property
    def is_one_chunk(self) -> bool:
        return bool(next(iter(self.first.columns.values())).shape[-1] >= self.size)

    def rest(self) -> None:
        """Free what was worked out for the first chunk."""
        self._first = None

    def read(self, chunk: Any) -> None:
        part = Part(self._view(chunk), self)
        with np.errstate(all="ignore"):
            for tally, term in self.unfinished.values():
                tally.add(term(part))

    def tally(self, term: Term, kind: Callable[..., A], *settings: Hashable) -> A:
        """kind(*settings), once it has been given the term's values in every chunk."""
        if (key := (term, kind, *settings)) not in self._tallies:
            (new := kind(*settings)).add(term(self.first))
            self._tallies[key] = new
            if not self.is_one_chunk:
                self.unfinished[key] = new, term
        if key in self.unfinished:
            raise Unread
        found: A = self._tallies[key]
        return found

    def total(self, counts: Term) -> Array:
        """The sum over the chunks of something that is already summed within each."""
        return self.tally(counts, Total).total

    def count(self, event: Term) -> Array:
        return self.tally(event, Count).total

    def extent(self, term: Term) -> Extent:
        return self.tally(term, Extent)

    @once
    def mean(self, term: Term) -> Values:
        return self.tally(term, Mean).values

    def share(self, event: Term, among: Term) -> Values:
        """The share of the replicates in `among` that have the event, with the SE √(p(1 − p)/R)."""
        events, used = self.total(_counted_among(event, among))
        share = events / used
        return Values(share, np.sqrt(share * (1 - share) / used), used)

    def error(self, influence: Term) -> Array:
        """The Monte Carlo SE of a smooth function of means: that of the mean of its influence values.

        That needs no assumption of normality, so it stays right for skewed estimates.
        """
        return self.mean(influence).mcse


class Population(Sample, ABC):
    """Every possible replicate at once, each with its probability. Its measures have no Monte Carlo error."""

    @abstractmethod
    def median(self, term: Term) -> Values: ...

    def error(self, influence: Term) -> Array:
        return np.array(0.0)


@once
def _counted_among(event: Term, among: Term) -> Term:
    return lambda part: np.array([count(event(part) & among(part)), count(among(part))])


Job = tuple[Sample, Mapping[str, Callable[[Sample], T]]]


def in_passes(jobs: Sequence[Job[T]], chunks: Callable[[], Iterable[Any]]) -> list[dict[str, T]]:
    """The answers to each job's questions, in their order."""
    answers: list[dict[str, T]] = [{} for _ in jobs]
    while True:
        with np.errstate(all="ignore"):
            for (sample, questions), found in zip(jobs, answers, strict=True):
                for name in [name for name in questions if name not in found]:
                    with suppress(Unread):
                        found[name] = questions[name](sample)
                sample.rest()
        if not (waiting := [sample for sample, _ in jobs if sample.unfinished]):
            break
        for chunk in islice(chunks(), 1, None):
            for sample in waiting:
                sample.read(chunk)
        for sample in waiting:
            sample.unfinished.clear()
    return [
        {name: found[name] for name in questions} for (_, questions), found in zip(jobs, answers, strict=True)
    ]
