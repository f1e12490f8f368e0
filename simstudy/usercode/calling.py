"""Calling a user's function for one replicate after another, with its randomness and warnings in hand."""

import random
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.usercode.faults import one_line
from simstudy.usercode.function import UserFunction
from simstudy.usercode.loaded import Loaded

# The global generators and the warning filters belong to the process, so its threads take turns.
_TURN = threading.RLock()
# These concern programmers, and come once a process, so they would fall on whichever replicate came first.
_UNRECORDED = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)


@dataclass(frozen=True)
class Caller:
    loaded: Loaded
    keywords: Mapping[str, Any]
    args: Mapping[str, Any]
    takes_rng: bool
    log: list[warnings.WarningMessage]

    def __call__(self, rng: np.random.Generator, *arguments: Any, **extra: Any) -> Any:
        """Call the function with every generator that it might use seeded from `rng`."""
        self.log.clear()
        self.seed(rng)
        for name, value in self.keywords.items():
            extra[name] = np.array(value) if isinstance(value, list) else value
        if self.args:
            extra |= deepcopy(self.args)
        if self.takes_rng:
            extra["rng"] = rng
        return self.loaded(*arguments, **extra)

    def seed(self, rng: np.random.Generator) -> None:
        # Several words, because among 100,000 seeds of 32 bits two would probably be the same.
        words = rng.bit_generator.random_raw(2)
        np.random.seed(words.view(np.uint32))
        random.seed(int(rng.bit_generator.random_raw()))
        for generator in self.loaded.generators:
            _seed(generator, rng.integers(2**32, size=4).tolist())

    def next_draws(self, rng: np.random.Generator) -> list[float]:
        """One number from each generator, which shows how far it has got."""
        generators: list[Any] = [rng, np.random, random, *self.loaded.generators]
        return [float(each.random()) for each in generators]

    def warned(self) -> str:
        """The latest call's first few distinct warnings."""
        if not self.log:
            return ""
        texts = dict.fromkeys(
            one_line(each.message) for each in self.log if isinstance(each.message, Warning)
        )
        return "; ".join(list(texts)[:3])


def _seed(generator: Any, words: list[int]) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(words).state
    else:
        generator.seed(words if isinstance(generator, np.random.RandomState) else str(words))


@contextmanager
def calling(
    function: UserFunction, keywords: Mapping[str, Any], args: Mapping[str, Any] | None = None
) -> Iterator[Caller]:
    """A caller that passes `keywords`, with lists as arrays, and `args` as they are.

    The global random states are put back afterwards.
    """
    with _TURN, warnings.catch_warnings(record=True) as log, np.errstate(all="warn", under="ignore"):
        states = np.random.get_state(legacy=False), random.getstate()
        try:
            loaded = function.load()
            warnings.simplefilter("always")
            for category in _UNRECORDED:
                warnings.simplefilter("ignore", category)
            yield Caller(loaded, keywords, args or {}, function.names("rng") and "rng" not in keywords, log)
        finally:
            np.random.set_state(states[0])
            random.setstate(states[1])
