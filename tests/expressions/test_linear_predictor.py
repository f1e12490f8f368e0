"""A compiled sum of products has NumPy's values, bit for bit."""

import numpy as np
import pytest

from simstudy.expressions import Scope, Value, evaluate, parse
from simstudy.numerics.compiled import Kernel

RNG = np.random.default_rng(1)
x, z, fixed, b = (RNG.normal(size=shape) for shape in [(30, 37), (30, 37), (1, 37), (30, 1)])


@pytest.mark.parametrize(
    "text",
    [
        "0.2*x + 0.1*z",
        "0.3 - x",
        "-x*z - 0.7*fixed*x*b + b - 3*z/7",
        "1 + 2*3 + 0.1*fixed",
        "-(x + z) + -0.3*b*x",
    ],
)
def test_it_is_rounded_as_numpy_rounds(text, monkeypatch):
    monkeypatch.setattr(Kernel, "any_loaded", True)
    values = {"x": Value(x, True), "z": Value(z, True), "fixed": Value(fixed, True), "b": Value(b)}
    value = evaluate(parse(text).root, Scope(values, draw=print))
    assert value.column and np.array_equal(value.array, eval(text))
