"""The expression language."""

import math

import numpy as np
import pytest
from fitting import fit

from simstudy import InputError
from simstudy.expressions import Scope, Value, constant, evaluate, parse

SCOPE = Scope(
    {
        "x": Value(np.array([[1.0, 2, 6], [0, 0, 3]]), column=True),
        "v": constant([10, 20, 30]),
        "m": constant([[1, 2], [3, 4]]),
        "lambda": constant(2),
        "kind": constant("a^b"),
        "body mass": constant(5),
    }
)


def value(text):
    return evaluate(parse(text).root, SCOPE).array.squeeze().tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 * 3^2", 18),
        ("-2^2", -4),
        ("2^3**2", 512),
        ("2^-1", 0.5),
        ("10 - 2*3 - 1", 3),
        ("8 / 2 / 2", 2),
        ("1 − lambda × 2", -3),
        ("`body mass` + 1_000", 1005),
        ("1 < 2 < 2", 0),
        ("not 1 > 2 and (0 or 3)", 1),
        ("(1 > 0) + (2 > 0)", 2),
        ('kind == "a^b"', 1),
        ("rep([1, 0], [1, 2])", [1, 0, 0]),
        ("rep([1, 0], 2)", [1, 0, 1, 0]),
        ("rep(seq(2), each=2)", [1, 1, 2, 2]),
        ("rep([0, 1], length.out=5)", [0, 1, 0, 1, 0]),
        ("rep([0, 1], each=2, length=5)", [0, 0, 1, 1, 0]),
        ("seq(3, 1)", [3, 2, 1]),
        ("seq(0, 0.3, 0.1)", [0, 0.1, 0.2, 0.3]),
        ("seq(-0.3, 0.3, 0.1)[3]", 0),
        ("seq(0, 1, length.out=3)", [0, 0.5, 1]),
        ("v[0] + m[1, 0] + m[0][1]", 15),
        ("v[x > 1]", [[10, 20, 20], [10, 10, 20]]),
        ("x[2]", [6, 3]),
        ("mean(x)", [3, 1]),
        ("sum(x > 0)", [3, 1]),
        ("sum(lambda)", 6),
        ("sd(x)", pytest.approx([math.sqrt(7), math.sqrt(3)])),
        ("mean(v) + sd(v)", 30),
        ("mean(where(x > 2, NA, x))", [1.5, 0]),
        ("sum(is_missing(where(x > 2, NA, x) + 1))", [1, 1]),
        ("where(x > 0, sqrt(x - 1), 7)[0]", [0, 7]),
        ("minimum(x, 5, lambda)", [[1, 2, 2], [0, 0, 2]]),
        ("qnorm(pnorm(logit(expit(0.7))))", pytest.approx(0.7)),
        (" + ".join(["1"] * 500), 500),
    ],
)
def test_values(text, expected):
    assert value(text) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("v * x", "vector cannot be combined with a column"),  # although both have length 3
        ("v[-1]", "count from 0"),
        ("v[3]", "from 0 to 2"),
        ("v + [1, 2]", "differ in size"),
        ("kind + 1", "text"),
        ("x > 1 | x < 3", 'write "or"'),
        ("(1).real", "cannot read"),
        ("[y for y in v]", "cannot read"),
        ("exp(1, 2)", "2 arguments"),
        ("coef.x", "belongs in a method's estimates"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(InputError, match=words):
        value(text)


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"{f}(A)"
            for f in ("exp", "log", "sqrt", "abs", "expit", "logit", "pnorm", "qnorm", "sin", "cos", "lgamma")
        ),
        *(
            "A^3 / (1 + A)",
            "2^A - A*A",
            "minimum(A, 1) + maximum(A, 0)",
            "where(1 > 0, -A, 0)",
            "sd(A * y)",
            "sum(A + y)",
        ),
    ],
)
def test_the_delta_method_uses_each_functions_slope(text):
    def row(estimate):
        return fit(
            {"z": [0.3, 0.2, 0.8], "y": [0.1, 0.2, 0.9]},
            estimate,
            family="normal",
            formula="z ~ 1",
            hold={"sd": "y"},
        )

    up, down = (row(text.replace("A", f"(coef.Intercept + {h})")).estimate for h in (1e-6, -1e-6))
    assert row(text.replace("A", "coef.Intercept")).se == pytest.approx(
        abs(up - down) / 2e-6 * row("coef.Intercept").se
    )
