"""The compiled loops of a long run give the numbers that NumPy gives in a short one."""

import numpy as np
import pytest
from fitting import data_sets, fit_all

from simstudy.methods.likelihood import maximum_likelihood
from simstudy.numerics.compiled import after_rows

NUMBERS = ["estimate", "se", "lower", "upper", "p_value", "loglik"]


@pytest.mark.parametrize(
    ("y", "method"),
    [
        ("normal(x, 1)", {"family": "normal", "estimator": "ols"}),
        ("where(bernoulli(0.2), NA, normal(x, 1))", {"family": "normal", "formula": "y ~ x + offset(z)"}),
        ("normal(x, 1)", {"family": "normal", "formula": "y ~ x*z*I(m > 2)", "se": "hc3"}),
        ("normal(x, 1)", {"family": "normal", "formula": "y ~ x*z*I(m > 2) + m"}),
        ("bernoulli(expit(x))", {"family": "bernoulli"}),
        ("bernoulli(expit(5*x - 3))", {"family": "bernoulli"}),
        (
            "where(bernoulli(0.2), NA, bernoulli(0.4))",
            {"family": "bernoulli", "formula": "y ~ x + offset(z)"},
        ),
        ("binomial(m, expit(x))", {"family": "binomial", "trials": "m", "estimator": "quasi"}),
        ("poisson(exp(x))", {"family": "poisson", "formula": "y ~ 0 + x + offset(z)"}),
        ("poisson(exp(9 + x/9))", {"family": "poisson", "se": "hc0"}),
        ("poisson(exp(x - 3))", {"family": "poisson"}),
        ("negative_binomial(mean=exp(1 + x/2), size=2)", {"family": "negative_binomial"}),
        ("negative_binomial(mean=exp(5 + x), size=30)", {"family": "negative_binomial"}),
        ("poisson(exp(x))", {"family": "negative_binomial", "formula": "y ~ x + offset(z)"}),
        ("normal(x, 1)", {"family": "normal", "weights": "z", "se": "model"}),
        ("bernoulli(expit(x))", {"family": "bernoulli", "weights": "z", "se": "hc0"}),
        ("poisson(exp(x))", {"family": "poisson", "weights": "m", "se": "model"}),
        ("poisson(gamma(mean=3, shape=2))", {"family": "negative_binomial", "weights": "z", "se": "hc0"}),
        ("gamma(mean=exp(x), shape=2)", {"family": "gamma", "shape": "~ z"}),
    ],
)
def test_a_long_run_gives_the_numbers_of_a_short_one(y, method):
    data = data_sets(45, 150, x="normal()", z="uniform(0, 1)", m="poisson(3)", y=y)
    method = {"formula": "y ~ x + z", **method}
    short = fit_all(data, "coef.x", **method)
    with after_rows(10**9):
        long = fit_all(data, "coef.x", **method)
    assert list(long.status) == list(short.status)
    np.testing.assert_allclose(long[NUMBERS], short[NUMBERS], rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize(
    ("y", "method"),
    [
        ("binomial(m, expit(x + z))", {"family": "binomial", "trials": "m"}),
        ("poisson(exp(3 + x/2 + z))", {"family": "poisson", "weights": "m", "se": "model"}),
        ("negative_binomial(mean=exp(1 + z), size=1)", {"family": "negative_binomial"}),
    ],
)
def test_the_kernel_leaves_no_ordinary_data_set_to_numpy(y, method, monkeypatch):
    data = data_sets(200, 30, x="normal()", z="uniform(0, 1)", m="poisson(3)", y=y)
    monkeypatch.delattr(maximum_likelihood, "_quick")
    with after_rows(10**9):
        assert set(fit_all(data, "coef.x", formula="y ~ x + offset(z)", **method).status) == {"ok"}


@pytest.mark.parametrize("level", [0, 30, 1e4, 1e9])
def test_least_squares_keeps_its_digits_however_close_the_fit(level):
    data = data_sets(50, 20, x="normal()", noise="round(1024*normal())/1024")
    near, far = (
        fit_all({"x": data["x"], "y": data["noise"] + shift}, "coef.x", family="normal", formula="y ~ x")
        for shift in (0, level)
    )
    np.testing.assert_allclose(
        far[NUMBERS], near[NUMBERS], rtol=1e-11 + 1e-15 * level, atol=1e-12 + 1e-15 * level
    )
