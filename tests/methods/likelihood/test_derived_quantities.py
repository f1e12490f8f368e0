"""Ratios, comparisons and other expressions of a fit, where they are awkward."""

import itertools

import numpy as np
import pandas as pd
import pytest
from fitting import fit, fit_all
from scipy import optimize, special, stats

import simstudy
from simstudy.errors import InputError

NNT, LD50 = "1 / (fit.p(x=1) - fit.p(x=0))", "-coef.Intercept / coef.x"
ARMS = {"family": "binomial", "formula": "y ~ x", "trials": 30}
DOSES = {"family": "binomial", "formula": "y ~ x", "trials": 5}


def lr_p_value(y, trials, free, restricted, bounds):
    """`restricted` gives the probabilities under h0 from one number."""
    best = optimize.minimize_scalar(
        lambda u: -stats.binom.logpmf(y, trials, restricted(u)).sum(), bounds=bounds, options={"xatol": 1e-10}
    )
    return stats.chi2.sf(2 * (free + best.fun), 1)


def test_a_ratio_is_infinite_exactly_where_two_proportions_tie():
    y = np.array(list(itertools.product(range(31), repeat=2)))
    rows = fit_all({"x": [0, 1], "y": y}, NNT, **ARMS)
    tied = y[:, 0] == y[:, 1]
    assert np.array_equal(rows.status == "infinite", tied)
    assert rows.estimate[~tied].to_numpy() == pytest.approx(30 / np.diff(y[~tied])[:, 0])


def test_comparing_and_rounding_are_not_decided_by_rounding_error():
    y = np.array(list(itertools.product(range(1, 30), repeat=2)))
    for text, right in {
        "fit.p(x=1) > fit.p(x=0)": y[:, 1] > y[:, 0],
        "fit.p(x=1) >= 1/3": y[:, 1] >= 10,
        "floor(30 * fit.p(x=1))": y[:, 1],
    }.items():
        assert np.array_equal(fit_all({"x": [0, 1], "y": y}, text, **ARMS).estimate, right), text


def test_the_inverse_of_an_exact_slope_of_zero_is_infinite():
    row = fit({"x": [0, 1, 2, 3, 5], "y": [3.1] * 5}, "1 / coef.x", family="normal", formula="y ~ x")
    assert row.status == "infinite"


@pytest.mark.parametrize("treated", [6, 9, 14])
def test_a_ratio_is_tested_whatever_the_sign_of_its_denominator(treated):
    y = np.array([9, treated])
    row = fit({"x": [0, 1], "y": y}, NNT, h0=5, test="lr", **ARMS)
    assert row.p_value == pytest.approx(lr_p_value(y, 30, row.loglik, lambda p: [p, p + 0.2], (0, 0.8)))


def test_the_profile_interval_of_a_ratio_holds_all_that_is_not_rejected():
    y = np.array([[9, 9], [9, 6], [9, 14], [9, 20]])
    *unsure, sure = fit_all({"x": [0, 1], "y": y}, NNT, interval="profile", **ARMS).iloc
    assert [(row.lower, row.upper) for row in unsure] == [(-np.inf, np.inf)] * 3
    for limit in (sure.lower, sure.upper):
        at_limit = lr_p_value(y[3], 30, sure.loglik, lambda p, d=1 / limit: [p, p + d], (0, 1 - 1 / limit))
        assert at_limit == pytest.approx(0.05, rel=1e-4)


@pytest.mark.parametrize("outer", ["exp({})", "10^({})", "1 - 2 * ({})", "exp(3 - ({}))"])
def test_a_monotone_function_of_a_ratio_has_the_ratios_test_and_interval(outer):
    def function(u):
        return eval(outer.replace("^", "**").format("u"), {"exp": np.exp, "u": np.asarray(u, float)})

    data = {"x": [1, 2, 3, 4, 5], "y": [[0, 1, 2, 4, 5], [3, 4, 5, 4, 5], [2, 2, 4, 4, 4], [2, 3, 2, 3, 2]]}
    plain = fit_all(data, LD50, h0=2, test="lr", interval="profile", **DOSES)
    rows = fit_all(data, outer.format(LD50), h0=function(2), test="lr", interval="profile", **DOSES)
    assert rows.p_value.tolist() == pytest.approx(plain.p_value.tolist())
    assert rows[["lower", "upper"]].to_numpy() == pytest.approx(np.sort(function(plain[["lower", "upper"]])))
    assert plain.upper.tolist() == pytest.approx([3.834631, np.inf, np.inf, np.inf])


@pytest.mark.parametrize("y", [[2, 3, 2, 3, 2], [4, 4, 2, 2, 5], [4, 3, 4, 3, 4]])
def test_a_flat_dose_response_has_no_median_dose_but_has_a_test(y):
    x = np.arange(1, 6)
    row = fit({"x": x, "y": y}, LD50, h0=2, test="lr", **DOSES)
    right = lr_p_value(y, 5, row.loglik, lambda b: special.expit(b * (x - 2)), (-5, 5))
    assert (row.status, row.p_value) == ("infinite", pytest.approx(right))


def test_the_median_dose_is_the_one_dose_with_both_outcomes():
    rows = fit_all({"x": [1, 2, 3, 4, 5], "y": [[0, 0, 2, 5, 5], [0, 0, 0, 5, 5]]}, LD50, **DOSES)
    assert rows.estimate.tolist() == pytest.approx([3, np.nan], nan_ok=True)
    assert rows.status.tolist() == ["boundary", "infinite"]


@pytest.mark.parametrize("test", ["lr", "score"])
def test_the_intraclass_correlation_is_tested_at_its_limit_as_gamma_is(test):
    method = {"family": "beta_binomial", "trials": 10, "formula": "y ~ 1", "interval": "profile"}
    data = {"y": [0, 1, 5, 2, 7, 3, 3, 4, 1, 6, 2, 2]}
    gamma, icc = fit_all(data, "fit.gamma", "fit.gamma / (1 + fit.gamma)", h0=0, test=test, **method).iloc
    assert icc.p_value == pytest.approx(gamma.p_value)
    assert (icc.lower, icc.upper) == pytest.approx([end / (1 + end) for end in (gamma.lower, gamma.upper)])


@pytest.mark.parametrize("count", [0, 1, 4])
def test_the_odds_take_an_interval_for_one_proportion(count):
    method = {"family": "binomial", "trials": 4, "formula": "y ~ 1", "interval": "wilson", "test": "score"}
    row = fit({"y": [count]}, "fit.p / (1 - fit.p)", h0=0.5, **method)
    limits = stats.binomtest(count, 4).proportion_ci(method="wilson")
    assert special.expit(np.log([row.lower + 1e-300, row.upper])) == pytest.approx(list(limits))
    assert row.p_value == pytest.approx(stats.chi2.sf((count - 4 / 3) ** 2 / (8 / 9), 1))


@pytest.mark.parametrize("count", [0, 8])
def test_the_profile_of_a_bernoulli_variance_stops_before_its_fold(count):
    row = fit(
        {"y": [count]},
        "fit.p * (1 - fit.p)",
        family="binomial",
        trials=8,
        formula="y ~ 1",
        interval="profile",
    )
    q = np.exp(-stats.chi2.isf(0.05, 1) / 16)
    assert (row.lower, row.upper) == pytest.approx((0, q * (1 - q)))


@pytest.mark.parametrize("y", [[291, 298, 303, 305, 306], [298, 301, 303, 305, 306]])
@pytest.mark.parametrize("interval", ["wald", "profile"])
def test_a_weibulls_quantiles_stand_where_its_rate_is_too_small_for_a_float(y, interval):
    estimates = "(log(2) / fit.rate)^(1 / fit.shape)", "fit.rate^(-1 / fit.shape)"
    method = {"family": "weibull", "formula": "y ~ 1", "interval": interval}
    large, small = (fit_all({"y": np.array(y) / unit}, *estimates, **method) for unit in (1, 300))
    columns = ["estimate", "se", "lower", "upper"]
    assert large[columns].to_numpy() == pytest.approx(300 * small[columns].to_numpy())
    assert large.estimate.iloc[1] == pytest.approx(stats.weibull_min.fit(np.array(y) / 300, floc=0)[2] * 300)


def test_a_function_that_turns_back_is_not_taken_for_monotone():
    with pytest.raises(InputError, match="monotone"):
        fit(
            {"y": [0, 1, 0]}, "fit.p * (1 - fit.p)", family="bernoulli", formula="y ~ 1", interval="wald_link"
        )


@pytest.mark.parametrize(
    ("estimate", "y", "limits"),
    [
        ("fit.p(x=1) / fit.p(x=0)", [3, 8], [1.161, 6.403]),
        ("fit.p(x=1) - fit.p(x=0)", [0, 0], [-0.274, 0.213]),
        ("fit.p(x=1) - fit.p(x=0)", [0, 3], [0.008, 0.710]),
    ],
)
@pytest.mark.parametrize("link", ["logit", "log", "identity"])
def test_a_profile_of_two_proportions_at_their_limits_is_the_same_under_any_link(estimate, y, limits, link):
    # The limits are from a search over a grid of the two proportions.
    method = {"family": "binomial", "trials": "N", "formula": "y ~ x", "interval": "profile"}
    row = fit({"x": [0, 1], "N": [6, 8], "y": y}, estimate, link=link, **method)
    assert [row.lower, row.upper] == pytest.approx(limits, abs=1e-3)


def test_functions_of_an_infinite_size_are_the_poissons():
    y, prob = [2, 3, 2, 1, 3, 2, 2, 4], "fit.size / (fit.size + fit.mean)"
    estimates = "1 + fit.mean / fit.size", prob, f"({prob})^fit.size"
    rows = fit_all({"y": y}, *estimates, family="negative_binomial", formula="y ~ 1")
    zero = np.exp(-np.mean(y))
    assert rows.estimate.tolist() == pytest.approx([1, 1, zero])
    assert rows.se.tolist() == pytest.approx([0, 0, zero * np.sqrt(np.mean(y) / 8)])
    assert set(rows.status) == {"boundary"}


def test_the_index_of_dispersion_is_tested_at_its_limit():
    y = [1, 4, 5, 0, 2, 1, 0, 1, 1, 6, 3, 1, 1, 3, 2, 3, 1, 7, 1, 1]
    method = {"family": "negative_binomial", "formula": "y ~ 1", "interval": "profile", "test": "lr"}
    row = fit({"y": y}, "1 + fit.mean / fit.size", h0=1, **method)
    deviance = 2 * (row.loglik - stats.poisson.logpmf(y, np.mean(y)).sum())
    assert (row.lower, row.p_value) == pytest.approx((1, stats.chi2.sf(deviance, 1) / 2))


def test_litters_that_are_all_or_none_have_a_correlation_of_one():
    method = {"family": "beta_binomial", "trials": 5, "formula": "y ~ 1"}
    row = fit({"y": [0, 5, 5, 0, 0, 5, 0, 0]}, "fit.gamma / (1 + fit.gamma)", **method)
    assert (row.estimate, row.status) == (1, "boundary")


@pytest.mark.parametrize("y", [[1, 5], [0, 5], [3, 2]])
@pytest.mark.parametrize(("fold", "power"), [("abs({})", 1), ("({})^2", 2)])
def test_the_size_of_a_difference_is_tested_and_bounded_through_the_difference(y, fold, power):
    data, difference = {"x": [0, 1], "y": y}, "fit.p(x=1) - fit.p(x=0)"
    method = {"family": "binomial", "trials": 6, "formula": "y ~ x", "test": "lr", "interval": "profile"}
    row = fit(data, fold.format(difference), h0=0.3**power, **method)
    ways = (lambda p: [p, p + 0.3], lambda p: [p + 0.3, p])
    assert row.p_value == pytest.approx(
        max(lr_p_value(y, 6, row.loglik, way, (0, 0.7)) for way in ways), 1e-5
    )
    signed = fit(data, difference, **method)
    right = max(signed.lower, 0), max(-signed.lower, signed.upper)
    assert (row.lower, row.upper) == pytest.approx(np.power(right, power))


def test_the_profile_interval_of_a_dose_that_separated_data_leave_open():
    x = np.array([-1.3, -0.9, -0.4, 0.1, 0.2, 0.45, 0.55, 0.6, 0.9, 1.1, 1.6, 2.2])
    y = (x > np.array([[0.5], [-0.6], [1.0]])) * 1.0
    rows = fit_all({"x": x, "y": y}, LD50, family="bernoulli", formula="y ~ x", interval="profile")
    for signs, row in zip(2 * y - 1, rows.itertuples(), strict=True):
        assert row.lower < row.upper
        for limit in (row.lower, row.upper):
            least = optimize.minimize_scalar(
                lambda b, z=signs * (x - limit): 2 * np.logaddexp(0, -b * z).sum()
            )
            assert least.fun == pytest.approx(stats.chi2.isf(0.05, 1), rel=1e-6)


def test_a_profile_interval_ends_where_the_deviance_jumps():
    data = {"x": [1, 2, 3, 4, 5], "y": [0, 0, 5, 5, 5]}  # at a dose of 2 or 3, it is 10 log 2
    row = fit(data, LD50, interval="profile", **DOSES)
    assert (row.lower, row.upper) == pytest.approx((2, 3), abs=1e-4)


@pytest.mark.parametrize(("interval", "said"), [("wald", True), ("wald_link", False)])
def test_a_ratio_on_its_own_scale_says_so(interval, said):
    method = {
        "family": "poisson",
        "formula": "y ~ x",
        "interval": interval,
        "estimates": {"r": "exp(coef.x)"},
    }
    fits = simstudy.fit_data({"methods": {"m": method}}, pd.DataFrame({"x": [0, 0, 1, 1], "y": [1, 3, 4, 8]}))
    assert ("ratio's own scale" in " ".join(str(fits).split())) == said
