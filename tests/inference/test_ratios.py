"""A ratio has the interval and the test of its logarithm, whatever the method."""

import numpy as np
import pytest
from fitting import data_sets, fit, fit_all
from scipy import optimize, special, stats

LIMITS = ["lower", "upper"]
TABLE = {"a": np.repeat([0, 0, 1, 1], [30, 10, 15, 25]), "y": np.repeat([0, 1, 0, 1], [30, 10, 15, 25])}
LOGISTIC = {"family": "bernoulli", "formula": "y ~ a"}
WOOLF = np.sqrt(1 / 30 + 1 / 10 + 1 / 15 + 1 / 25)
WEIGHTED = {
    "steps": {"ps": {"family": "bernoulli", "formula": "a ~ x"}},
    "weights": "a/ps.fit.p + (1 - a)/(1 - ps.fit.p)",
}


@pytest.fixture(scope="module")
def data():
    return data_sets(
        80,
        2,
        g="rep(seq(20), each=4)",
        x="normal()",
        a="bernoulli(expit(x))",
        t="exponential(exp(x + a + normal(0, 0.5, per=g)))",
        y="t < 0.4",
        holed="where(bernoulli(0.2), NA, x)",
    )


@pytest.mark.parametrize(
    ("text", "of"),
    [
        ("exp(coef.a)", lambda r: r),
        ("100*(1 - exp(coef.a))", lambda r: 100 * (1 - r)),
        ("(exp(coef.a) - 1) / 2", lambda r: (r - 1) / 2),
        ("1 / exp(coef.a)", lambda r: 1 / r),
        ("exp(coef.a)^2", lambda r: r**2),
        ("exp(coef.Intercept + coef.a) / exp(coef.Intercept)", lambda r: r),
    ],
)
def test_an_odds_ratio_has_woolfs_interval(text, of):
    row = fit(TABLE, text, h0=of(1), **LOGISTIC)
    assert list(row[LIMITS]) == pytest.approx(sorted(of(5 * np.exp(np.array([-1, 1]) * 1.959964 * WOOLF))))
    assert row.p_value == pytest.approx(2 * stats.norm.sf(np.log(5) / WOOLF))


def test_a_stated_wald_interval_is_on_the_ratios_own_scale():
    row = fit(TABLE, "exp(coef.a)", interval="wald", **LOGISTIC)
    assert (row.se, row.lower) == pytest.approx((5 * WOOLF, 5 - 1.959964 * 5 * WOOLF))


def test_a_ratio_of_zero_has_all_ratios_as_its_interval():
    row = fit({"a": [0, 0, 1, 1], "y": [0, 1, 0, 0]}, "exp(coef.a)", h0=1, **LOGISTIC)
    assert (row.estimate, row.lower, row.upper, row.p_value) == (0, 0, np.inf, 1)


@pytest.mark.parametrize(
    "method",
    [
        {"family": "normal", "formula": "log(t) ~ a", "estimator": "ols"},
        {"family": "normal", "formula": "log(t) ~ a + (1 | g)"},
        {"procedure": "cox", "formula": "t ~ a"},
        {"procedure": "meta_analysis", "formula": "x ~ a", "variance": "t", "interval": "hartung_knapp"},
        LOGISTIC | {"estimator": "gee", "correlation": "exchangeable(g)"},
        LOGISTIC | {"interval": "profile"},
        LOGISTIC | {"interval": "bootstrap", "resamples": 39},
        LOGISTIC | {"se": "bootstrap", "resamples": 39},
        LOGISTIC | WEIGHTED,
        LOGISTIC | WEIGHTED | {"interval": "wald_link"},
        LOGISTIC
        | {
            "formula": "y ~ a + holed",
            "impute": {"times": 3, "columns": {"holed": {"family": "normal", "formula": "holed ~ y + a"}}},
        },
    ],
)
def test_a_ratio_agrees_with_its_coefficient(data, method):
    ratio = fit_all(data, "exp(coef.a)", h0=1, **method)
    plain = fit_all(data, "coef.a", **{k: v for k, v in method.items() if v != "wald_link"})
    assert np.allclose(np.log(ratio[["estimate", *LIMITS]]), plain[["estimate", *LIMITS]], rtol=1e-5)
    assert np.allclose(ratio.p_value, plain.p_value, rtol=1e-4)


def test_a_risk_ratio_near_separation_has_the_upper_limit_of_a_direct_search():
    x = np.array([-1.0, 0.05, 0.34, -1.02, -0.03, -0.47, -0.2, -0.36, 0.79, -0.62, -0.9, 1.71])
    z = np.array([1.46, 1.41, -0.9, 0.11, 1.17, -0.99, -1.32, -0.36, 0.16, 0.38, -1.86, -0.55])
    y = np.array([0.0, 1, 1, 0, 1, 0, 0, 0, 1, 1, 0, 1])
    method = {"family": "bernoulli", "formula": "y ~ x + z", "interval": "profile"}
    found = fit({"x": x, "z": z, "y": y}, "fit.p(x=1, z=0)/fit.p(x=0, z=0)", **method)

    def deviance(free):
        exposed = free[0]
        unexposed = special.logit(special.expit(exposed) / found.upper)
        eta = unexposed + (exposed - unexposed) * x + free[1] * z
        return 2 * (found.loglik - special.log_expit((2 * y - 1) * eta).sum())

    least = min(
        optimize.minimize(deviance, [start, 0], method="Nelder-Mead", tol=1e-9).fun for start in (-3, 3, 20)
    )
    assert least == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-5)
