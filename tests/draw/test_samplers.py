"""Every way of drawing, against SciPy's distribution function."""

import numpy as np
import pytest
from fitting import data_sets
from scipy import stats

from simstudy import InputError

# ONE is 1 in every row, so a parameter that uses it takes the path of those that vary by row.
DRAWS = {
    "normal(ONE, 2)": stats.norm(1, 2),
    "bernoulli(0.3)": stats.bernoulli(0.3),
    "binomial(10, 0.25)": stats.binom(10, 0.25),
    "binomial(900, 0.999)": stats.binom(900, 0.999),
    "binomial(10 * ONE, 0.25)": stats.binom(10, 0.25),
    "poisson(3.5)": stats.poisson(3.5),
    "poisson(400)": stats.poisson(400),
    "poisson(12 * ONE)": stats.poisson(12),
    "poisson(40 * ONE)": stats.poisson(40),
    "beta_binomial(10, 0.25, 0.2)": stats.betabinom(10, 1.25, 3.75),
    "beta_binomial(10, 0.25, 0)": stats.binom(10, 0.25),
    "beta_binomial(10, 0.25, 0.2 * ONE)": stats.betabinom(10, 1.25, 3.75),
    "extended_beta_binomial(5, 0.4, -0.05)": stats.hypergeom(20, 8, 5),
    "negative_binomial(mean=6, size=0.5)": stats.nbinom(0.5, 0.5 / 6.5),
    "negative_binomial(mean=6, size=2 * ONE)": stats.nbinom(2, 0.25),
    "negative_binomial(mean=6, size=inf)": stats.poisson(6),
    "lognormal(1, 0.5)": stats.lognorm(0.5, scale=np.e),
    "gamma(mean=3, shape=2)": stats.gamma(2, scale=1.5),
    "truncated_normal(1, 2, lower=0)": stats.truncnorm(-0.5, np.inf, 1, 2),
    "truncated_normal(0, 1, upper=-40)": stats.truncnorm(-np.inf, -40),
    "truncated_normal(0, 1, -1, 0.5)": stats.truncnorm(-1, 0.5),
    "exponential(4)": stats.expon(scale=0.25),
    "weibull(rate=4, shape=2)": stats.weibull_min(2, scale=0.5),
    "piecewise_exponential([4, 4 * ONE, 4], [0.1, 0.3])": stats.expon(scale=0.25),
    "piecewise_exponential([0, 4], [2])": stats.expon(2, 0.25),
    "categorical([0.25, 0.5, 0.25])": stats.binom(2, 0.5),
    "multinomial(7, [0.2, 0.3, 0.5])[1]": stats.binom(7, 0.3),
    "uniform(-1, 3)": stats.uniform(-1, 4),
    "beta(2, 5)": stats.beta(2, 5),
    "t(3)": stats.t(3),
    "chisq(4)": stats.chi2(4),
    "scipy.skewnorm(4, scale=2)": stats.skewnorm(4, scale=2),
    "scipy.hypergeom(20, 8, 5)": stats.hypergeom(20, 8, 5),
}


@pytest.mark.parametrize("text", DRAWS)
def test_draws_follow_the_distribution(text):
    y = np.sort(data_sets(100, 2000, ONE="uniform(1, 1)", y=text)["y"].ravel())
    points = y[::200]
    gap = np.searchsorted(y, points, side="right") / len(y) - DRAWS[text].cdf(points)
    assert np.abs(gap).max() < 2.2 / np.sqrt(len(y))
    assert abs(y.mean() - DRAWS[text].mean()) < 4.5 * DRAWS[text].std() / np.sqrt(len(y))


@pytest.mark.parametrize(
    ("text", "only"),
    [
        ("binomial(5, 1)", 5),
        ("binomial(0, 0.5)", 0),
        ("poisson(0)", 0),
        ("beta_binomial(5, 0, 0.3)", 0),
        ("normal(2, 0)", 2),
    ],
)
def test_a_parameter_at_its_limit_draws_one_value(text, only):
    assert set(data_sets(10, 10, y=text)["y"].ravel()) == {only}


@pytest.mark.parametrize(
    "text",
    [
        "normal(0, -1)",
        "binomial(2.5, 0.5)",
        "poisson(normal())",
        "extended_beta_binomial(10, 0.1, -0.05)",
        "tweedie(1, 1, 2)",
        "categorical([0.5, 0.6])",
        "truncated_normal(0, 1, 2, 1)",
        "piecewise_exponential([1, 2], [0, 1])",
        "piecewise_exponential([1, 2, 3], [2, 1])",
        "piecewise_exponential([1, 0], [2])",
        "uniform(1, 0)",
        "scipy.beta(-1, 1)",
    ],
)
def test_an_impossible_parameter_is_an_error_of_the_study(text):
    with pytest.raises(InputError, match=r"^data\.y: .*(must|outside)"):
        data_sets(10, 10, y=text)


def test_a_delayed_effect_has_the_hazard_of_each_arm_and_period():
    draw = "piecewise_exponential(rates=[0.3, 0, 0.8 * 0.5^arm], breaks=[1, 1.5 + arm])"
    data = data_sets(100, 1000, arm="bernoulli(0.5)", t=draw)
    arm, t = data["arm"].ravel(), data["t"].ravel()
    assert not ((t > 1) & (t < 1.5 + arm)).any()
    integral = 0.3 * np.minimum(t, 1) + 0.8 * 0.5**arm * np.maximum(t - 1.5 - arm, 0)
    assert all(stats.kstest(integral[arm == each], "expon").pvalue > 1e-3 for each in (0, 1))


def test_a_chained_comparison_draws_its_middle_once():
    assert data_sets(100, 1000, y="0.2 < uniform(0, 1) <= 0.5")["y"].mean() == pytest.approx(0.3, abs=0.006)


def test_a_series_drawn_for_groups_runs_over_the_groups():
    e = data_sets(12, 10_000, period="rep([3, 1, 2], 4)", e="ar1(0.8, per=period)")["e"]
    assert np.array_equal(e[:, :3], e[:, 3:6])
    assert np.corrcoef(e[:, :3].T)[[1, 2, 1], [2, 0, 0]] == pytest.approx([0.8, 0.8, 0.64], abs=0.025)


def test_a_draw_need_make_sense_only_in_the_rows_that_keep_it():
    data = data_sets(50, 2000, N="poisson(2)", y="where(N > 0, gamma(mean=3*N, shape=2*N), 0)")
    assert np.array_equal(data["y"] == 0, data["N"] == 0)
    assert (data["y"].mean(), data["y"].var()) == pytest.approx((6, 2 * (9 + 4.5)), rel=0.03)
    assert not data_sets(5, 3, x="uniform(-2, -1)", y="where(x > 0, poisson(x), 0)")["y"].any()
    for per in ("g", "replicate"):
        y = f"where(w > 0, gamma(mean=w, shape=2, per={per}), 0)"
        data = data_sets(12, 50, g="seq(n) % 4", w=f"poisson(1, per={per})", y=y)
        assert np.array_equal(data["y"] == 0, data["w"] == 0)
    for wrong in ("where(x > -1, poisson(x), 0)", "where(x > 0, mean(poisson(x)), 0)"):
        with pytest.raises(InputError, match=r"mean must be|NaN"):
            data_sets(50, 3, x="normal()", y=wrong)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("categorical([0.9, 0.1, 1 - 0.9 - 0.1])", {0, 1}),
        ("bernoulli(0.1 * 3 / 0.3)", {1}),
        ("binomial(0.1 * 3 * 10, 1)", {3}),
        ("poisson(0.3 - 0.1 - 0.2)", {0}),
        ("normal(2, sqrt(1 - 0.9 - 0.1))", {2}),
        ("uniform(0.1 + 0.2, 0.3)", {0.3}),
        ("scipy.binom(3, 1 - 0.9 - 0.1)", {0}),
    ],
)
def test_a_parameter_that_only_rounding_puts_out_of_range_is_put_right(text, values):
    assert set(data_sets(50, 20, y=text)["y"].ravel()) == values


def test_more_than_rounding_is_refused():
    with pytest.raises(InputError, match="p must be between 0 and 1, but is -1e-10"):
        data_sets(5, 2, y="bernoulli(-1e-10)")
