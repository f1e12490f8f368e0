"""NumPy's normal and uniform samplers, bit for bit, compiled together with their generator.

That is Marsaglia and Tsang's (2000) ziggurat on Doty-Humphrey's SFC64. NumPy calls the generator through a
pointer and branches on a random sign, which makes it five times slower.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
from numpy import uint64

from simstudy.arrays import Array
from simstudy.numerics.compiled import Kernel, kernel

_TAIL = 3.6541528853610087963519472518  # where the lowest of the 256 layers ends
_INVERSE_TAIL = 0.27366123732975827203338247596

_MANY_ROWS = 20_000_000  # in a whole run, on which the normal sampler saves the time that Numba takes to load
_rows_in_run = ContextVar("rows_in_run", default=0)

State = tuple[uint64, uint64, uint64, uint64]


@kernel(inline=True)
def _next_bits(state: State) -> tuple[uint64, State]:
    a, b, c, counter = state
    bits = a + b + counter
    rotated = (c << uint64(24)) | (c >> uint64(40))
    return bits, (b ^ (b >> uint64(11)), c + (c << uint64(3)), rotated + bits, counter + uint64(1))


@kernel(inline=True)
def _next_uniform(state: State) -> tuple[float, State]:
    bits, state = _next_bits(state)
    return float(np.int64(bits >> uint64(11))) * 2.0**-53, state


@kernel(inline=True)
def _next_in_tail(state: State) -> tuple[float, State]:
    """Marsaglia's (1964) method."""
    while True:
        first, state = _next_uniform(state)
        second, state = _next_uniform(state)
        beyond = -_INVERSE_TAIL * math.log1p(-first)
        if -2 * math.log1p(-second) > beyond * beyond:
            return _TAIL + beyond, state


@kernel
def _fill_normal(words: Array, out: Array, cores: Array, widths: Array, heights: Array) -> None:
    """`words` are the generator's state. Of a draw's bits, 8 pick a layer, 1 a sign and 52 a place."""
    state = words[0], words[1], words[2], words[3]
    filled, count = uint64(0), uint64(len(out))
    while filled < count:
        bits, state = _next_bits(state)
        signed_layer, place = bits & uint64(511), (bits >> uint64(9)) & uint64(2**52 - 1)
        out[filled] = value = float(np.int64(place)) * widths[signed_layer]
        filled += uint64(1)
        if place >= cores[signed_layer]:  # 1.5% of draws
            layer = bits & uint64(255)
            if layer > 0:
                share, state = _next_uniform(state)
                height = (heights[layer - uint64(1)] - heights[layer]) * share + heights[layer]
                filled -= uint64(height >= math.exp(-0.5 * value * value))  # a branch here would be guesswork
            else:
                value, state = _next_in_tail(state)
                out[filled - uint64(1)] = -value if place & uint64(256) else value
    words[0], words[1], words[2], words[3] = state


@kernel
def _fill_uniform(words: Array, out: Array) -> None:
    state = words[0], words[1], words[2], words[3]
    for i in range(len(out)):
        out[i], state = _next_uniform(state)
    words[0], words[1], words[2], words[3] = state


@cache
def _layers() -> tuple[Array, Array, Array]:
    """NumPy's tables, which Numba ships. The first two are doubled, for the two signs."""
    from numba.np.random._constants import fi_double, ki_double, wi_double

    return np.tile(ki_double, 2), np.concatenate([wi_double, -wi_double]), fi_double


def _drawn(bits: np.random.BitGenerator, size: Any, fill: Callable[..., None], *tables: Array) -> Array:
    values, state = np.empty(size), bits.state
    fill(state["state"]["state"], values.reshape(-1), *tables)
    bits.state = state
    return values


def compiled_normal(bits: np.random.BitGenerator, size: Any) -> Array:
    return _drawn(bits, size, _fill_normal, *_layers())


@cache
def _is_numpys() -> bool:
    """NumPy may change its samplers, and a compiler may fuse arithmetic. These draws reach both tails."""
    bits, theirs = np.random.SFC64(0), np.random.Generator(np.random.SFC64(0))
    normal, uniform = compiled_normal(bits, 100_000), _drawn(bits, 10, _fill_uniform)
    return np.array_equal(normal, theirs.standard_normal(100_000)) and np.array_equal(
        uniform, theirs.random(10)
    )


class CompiledGenerator(np.random.Generator):
    """A generator on SFC64 that gives the values of NumPy's own, sooner."""

    def standard_normal(self, size: Any = None, *args: Any, **kwargs: Any) -> Any:
        if size is None or args or kwargs or not _is_numpys():
            return super().standard_normal(size, *args, **kwargs)
        return compiled_normal(self.bit_generator, size)

    def random(self, size: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Uniforms gain too little to load Numba for."""
        if size is None or args or kwargs or not (Kernel.any_loaded and _is_numpys()):
            return super().random(size, *args, **kwargs)
        return _drawn(self.bit_generator, size, _fill_uniform)


@contextmanager
def in_run_of(rows: int) -> Iterator[None]:
    token = _rows_in_run.set(rows)
    try:
        yield
    finally:
        _rows_in_run.reset(token)


def worth_compiling() -> bool:
    return Kernel.any_loaded or _rows_in_run.get() >= _MANY_ROWS


def quickest(rng: np.random.Generator) -> np.random.Generator:
    """The same stream, compiled where that pays."""
    return CompiledGenerator(rng.bit_generator) if worth_compiling() else rng
