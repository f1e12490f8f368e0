"""The one way to declare a function that Numba compiles.

    @kernel
    def total(values: Floats) -> float: ...

Numba is imported when a kernel is first called. A kernel may call other kernels, in any file, and read
constants. It is compiled once for each set of argument types, and an array's layout and whether it is
writable are part of its type, so pass `np.ascontiguousarray`. A kernel that is given a function would be
compiled again in every process: make it in a cached factory instead, as a closure over other kernels.

Division by zero gives inf or NaN, as in NumPy, so a kernel returns a status where Python would raise.
To debug one, set NUMBA_BOUNDSCHECK=1 or NUMBA_DISABLE_JIT=1.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, EnumMeta
from functools import cached_property, partial, update_wrapper
from types import CodeType, FunctionType, ModuleType
from typing import Any, Generic, ParamSpec, TypeVar, cast, overload

import numpy as np

from simstudy.numerics.kernel_cache import KernelCache, digest

P = ParamSpec("P")
R = TypeVar("R")
Real = Any  # in a formula: a number, or an array of them

LONG_RUN = 1_500_000  # rows. NumPy gets through fewer in less time than Numba takes to load
_rows_before = ContextVar("rows_before", default=0)


def is_long_run() -> bool:
    """Whether work that NumPy can do too goes to a kernel.

    That depends on the rows in a scenario's earlier blocks alone. So a short run never waits for Numba, and a
    replicate takes the same path in every run, however long, on any number of workers.
    """
    return _rows_before.get() >= LONG_RUN


def rows_before() -> int:
    return _rows_before.get()


@contextmanager
def after_rows(count: int) -> Iterator[None]:
    """Inside, the work is of a block that comes after so many rows."""
    token = _rows_before.set(count)
    try:
        yield
    finally:
        _rows_before.reset(token)


class Kernel(Generic[P, R]):
    any_loaded = False  # in this process, which has then paid for Numba

    def __init__(
        self,
        function: Callable[P, R],
        *,
        inline: bool,
        reorder: bool,
        borrows: bool = False,
        on_arrays: Callable[P, R] | None = None,
    ) -> None:
        update_wrapper(self, function)
        self.function, self.on_arrays = cast(FunctionType, function), on_arrays
        self.options = {
            "error_model": "numpy",
            "nogil": True,
            "no_cfunc_wrapper": True,  # nothing calls a kernel from C, and it takes time to compile
            "forceinline": inline,
            # These two are always stated, or they are inherited from the caller that is compiled first.
            "_nrt": not borrows,
            # Never nnan or ninf, under which isnan(nan) is false.
            "fastmath": {"contract", "reassoc"} if reorder else False,
        }

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = (self.on_arrays or self._dispatcher)(*args, **kwargs)
        return result

    @cached_property
    def _dispatcher(self) -> Any:
        import numba

        Kernel.any_loaded = True
        key = digest(list(_ingredients(self, (), set())))
        # Machine code is linked by name, so two closures from one factory must not share theirs.
        self.function.__qualname__ = f"{self.function.__name__}_{key}"
        dispatcher = numba.njit(**self.options)(self.function)
        dispatcher._cache = KernelCache(self.function.__qualname__)
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        """What Numba asks of a value that it meets in another kernel."""
        return self._dispatcher._numba_type_


@overload
def kernel(function: Callable[P, R], /) -> Kernel[P, R]: ...
@overload
def kernel(
    *, inline: bool = False, reorder: bool = False, borrows: bool = False
) -> Callable[[Callable[P, R]], Kernel[P, R]]: ...
def kernel(
    function: Any = None, /, *, inline: bool = False, reorder: bool = False, borrows: bool = False
) -> Any:
    """`inline` puts a small kernel's code into its callers.

    `reorder` lets sums be regrouped and products fused, without which a loop that adds up is not vectorised.
    The last bits then depend on the processor and on the arrays' layout, as they do in BLAS.

    One that `borrows` its arrays does not count references to them, which takes 10 ns each time. It must not
    make or return an array, nor get one from another kernel, such as `own`: that would never be freed.
    """
    declare = partial(Kernel, inline=inline, reorder=reorder, borrows=borrows)
    return declare if function is None else declare(function)


def formula(function: Callable[P, R], on_arrays: Callable[..., Any] | None = None) -> Kernel[P, R]:
    """Arithmetic that is written once: a kernel applies it to numbers, and Python to NumPy's arrays.

    It may call other formulas. Where NumPy has its own way, as for `exp`, that is given as `on_arrays`.
    """
    return Kernel(function, inline=True, reorder=True, on_arrays=on_arrays or function)


def _names(code: CodeType) -> list[str]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))
    return sorted({*code.co_names, *inner})


def _ingredients(value: Any, names: Sequence[str], seen: set[Any]) -> Iterator[object]:
    """All that Numba freezes into machine code when it meets `value` in a kernel that uses `names`.

    That is the code as it was imported, not its file: a comment, a path or a later edit changes nothing.
    """
    parts: Sequence[object] = ()
    if isinstance(value, Kernel):
        function = value.function
        yield function.__module__, function.__name__
        if value not in seen:
            seen.add(value)
            names = _names(function.__code__)
            cells = [cell.cell_contents for cell in function.__closure__ or ()]
            read = [function.__globals__.get(name) for name in names]
            parts = [*value.options.items(), function.__code__, function.__defaults__, *cells, *read]
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_argcount
        parts = value.co_consts
    elif isinstance(value, ModuleType):
        yield value.__name__
        if (value, *names) not in seen:
            seen.add((value, *names))
            # Of NumPy, the version says all; its submodules come and go as they are imported.
            parts = [] if value is np else [vars(value).get(name) for name in names]
    elif isinstance(value, np.ndarray):
        yield value.dtype.descr, value.shape, value.tobytes()
    elif isinstance(value, tuple | EnumMeta):
        yield getattr(value, "_fields", None), len(value)
        parts = list(value)
    elif isinstance(value, set | frozenset):
        yield sorted(value)
    elif callable(value):  # a library's function, or a named tuple's class
        yield getattr(value, "__name__", None), getattr(value, "_fields", None)
        parts = list(getattr(value, "_field_defaults", {}).values())
    elif isinstance(value, int | float | complex | str | bytes | np.generic | Enum | None):
        yield value
    else:  # Numba cannot read it either: a global that merely shares an attribute's name
        yield type(value).__name__
    for part in parts:
        yield from _ingredients(part, names, seen)
