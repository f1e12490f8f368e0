"""Kernels: what the cache is keyed on, and the arithmetic that they are compiled with."""

import importlib
import math
import subprocess
import sys

import numpy as np
import pytest

from simstudy.numerics.compiled import kernel
from simstudy.numerics.kernel_cache import on_compiling

INNER = """
from simstudy.numerics.compiled import kernel
STEP = 1.0
@kernel
def shift(x):
    return x + STEP
@kernel
def unrelated(x):
    return x * 7
"""
OUTER = """
from typing import NamedTuple
import toy_inner
from simstudy.numerics.compiled import kernel
class Pair(NamedTuple):
    a: float
    b: float
@kernel
def twice(pair):
    return 2 * toy_inner.shift(pair.a)
"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """Import the two modules afresh from a new folder. Gives the answer, and whether it had to compile."""
    monkeypatch.setenv("SIMSTUDY_CACHE_DIR", str(tmp_path / "cache"))

    def answer(inner=INNER, outer=OUTER):
        folder = tmp_path / f"checkout{len(list(tmp_path.iterdir()))}"
        folder.mkdir()
        for name, text in {"toy_inner": inner, "toy_outer": outer}.items():
            (folder / f"{name}.py").write_text(text)
            monkeypatch.delitem(sys.modules, name, raising=False)
        monkeypatch.syspath_prepend(folder)
        module, said = importlib.import_module("toy_outer"), []
        with on_compiling(lambda: said.append(1)):
            return module.twice(module.Pair(1.0, 10.0)), len(said)

    return answer


def test_the_cache_is_keyed_on_all_that_matters_and_nothing_else(checkout):
    assert checkout() == (4, 1)
    assert checkout() == (4, 0)
    assert checkout(inner="# a remark\n" + INNER.replace("x * 7", "x * 8")) == (4, 0)
    assert checkout(inner=INNER.replace("x + STEP", "x - STEP")) == (0, 1)
    assert checkout(inner=INNER.replace("STEP = 1.0", "STEP = 2.0")) == (6, 1)
    assert checkout(outer=OUTER.replace("a: float\n    b: float", "b: float\n    a: float")) == (22, 1)


def test_a_damaged_or_unwritable_cache_only_costs_time(checkout, tmp_path, monkeypatch):
    checkout()
    for file in (tmp_path / "cache").iterdir():
        file.write_bytes(file.read_bytes()[:100])
    assert [checkout(), checkout()] == [(4, 1), (4, 0)]
    (tmp_path / "file").touch()
    monkeypatch.setenv("SIMSTUDY_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert checkout() == (4, 1)


def test_another_process_imports_numba_late_and_compiles_nothing(checkout, tmp_path):
    checkout()
    code = """
import sys, toy_outer
from simstudy.numerics.kernel_cache import on_compiling
print("numba" in sys.modules)
with on_compiling(lambda: print("compiling")):
    print(toy_outer.twice(toy_outer.Pair(1.0, 10.0)))
"""
    shown = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path / "checkout0", text=True)
    assert shown.split() == ["False", "4.0"]


def test_closures_of_one_factory_keep_their_own_code():
    def adding(step):
        @kernel(inline=True)
        def add(x):
            return x + step

        return kernel(lambda x: add(x))

    assert [adding(step)(1.0) for step in (1.0, 2.0)] == [2, 3]


def test_nan_and_division_by_zero_are_numpys_even_when_sums_are_reordered():
    @kernel(reorder=True)
    def mean_is_nan(values):
        total = 0.0
        for value in values:
            total += value
        return math.isnan(total / len(values))

    assert [mean_is_nan(np.array(v, float)) for v in ([], [1, np.nan], [1, np.inf])] == [True, True, False]
