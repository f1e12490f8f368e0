"""Eight small problems at once, one in each lane of the processor's vectors.

A loop over a few parameters is too short to vectorise. So a kernel takes `lanes` as an argument, makes arrays
`in_lanes`, and `load`s a problem into each lane. It then computes as if each element were one number, with
+ − * / and math's sqrt, log and copysign. No lane affects another, and none can take a branch of its own.

The functions here are what they do with one lane, in plain Python. `lanes_llvm.py` compiles them for any.
"""

import os
from collections.abc import Callable
from functools import cache
from importlib import resources
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from simstudy.arrays import Array
from simstudy.numerics.kernel_cache import digest

P = ParamSpec("P")
R = TypeVar("R")

Lanes = tuple[int, ...]  # Numba knows a tuple's length when it compiles
ONE_LANE = (0,)  # plain numbers, in an array that starts on a line of the cache

_LARGEST = 100_000  # values in one problem. Larger ones come few at a time, and have long loops of their own


def lanes_for(values: int) -> Lanes:
    """For problems that each hold so many values."""
    return ONE_LANE * (1 if values > _LARGEST or os.environ.get("NUMBA_DISABLE_JIT") else 8)


@cache
def version() -> str:
    """It changes with `lanes_llvm.py`, and so does the key of every kernel that has lanes."""
    return digest((resources.files("simstudy.numerics") / "lanes_llvm.py").read_bytes())


class _Intrinsic(Generic[P, R]):
    def __init__(self, function: Callable[P, R]) -> None:
        self.function = function

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    @property
    def __name__(self) -> str:
        return self.function.__name__ + version()

    @property
    def _numba_type_(self) -> Any:
        from simstudy.numerics.lanes_llvm import type_of

        return type_of(self.function.__name__)


@_Intrinsic
def in_lanes(shape: tuple[int, ...], lanes: Lanes) -> Array:
    """An empty array."""
    return np.empty(shape)


@_Intrinsic
def load(into: Array, array: Array, jobs: Array, first: int) -> None:
    """Lane l gets `array[jobs[first + l]]`, which has as many values. Spare lanes repeat the last job."""
    into[:] = array[jobs[first]].reshape(into.shape)


@_Intrinsic
def store(source: Array, array: Array, jobs: Array, first: int) -> None:
    """The reverse of `load`."""
    array.reshape(len(array), -1)[jobs[first]] = source.ravel()
