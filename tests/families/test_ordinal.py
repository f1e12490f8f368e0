"""Proportional odds, against MASS::polr and logistic regression."""

import numpy as np
import pytest
from fitting import data_sets, fit, fit_all

from simstudy import InputError

X = np.array([-1.2, 0.3, 0.8, -0.5, 1.9, 0, -0.9, 1.1, 0.4, -1.6, 0.7, 1.4, -0.2, 0.2])
DATA = {"x": X, "y": np.array([1, 2, 4, 1, 5, 4, 2, 5, 1, 1, 2, 4, 4, 5])}
ORDINAL = {"family": "ordinal", "formula": "y ~ x"}


def test_a_sample_without_some_categories_is_fitted_as_polr_fits_it():
    table = fit_all(DATA, "coef.x", *(f"fit.thresholds[{k}]" for k in (1, 2, 4)), **ORDINAL)
    assert list(table.estimate) == pytest.approx(
        [1.768972556, -1.082720579, 0.353845037, 2.26895355], rel=1e-5
    )
    assert list(table.se) == pytest.approx([0.688998726, 0.738125866, 0.665040069, 0.894143299], rel=1e-4)
    assert set(table.status) == {"ok"}
    assert (table.loglik.iloc[0], table.n_parameters.iloc[0]) == pytest.approx((-15.0006094668, 4))
    shares = fit_all(DATA, *(f"fit.p(x=1)[{k}]" for k in range(7)), **ORDINAL).estimate
    assert list(shares) == pytest.approx(
        [0, 0.0545938629, 0.1408327086, 0, 0.4270282932, 0.3775451353, 0], rel=1e-5
    )
    table = fit_all(DATA, "coef.x", interval="profile", test="lr", tests={"x": "y ~ 1"}, **ORDINAL)
    assert list(table.p_value) == pytest.approx([0.00349660574] * 2, rel=1e-5)
    assert (table.lower.iloc[0], table.upper.iloc[0]) == pytest.approx((0.5483699, 3.3310623), rel=2e-3)


def test_the_threshold_of_an_absent_category():
    table = fit_all(DATA, *(f"fit.thresholds[{k}]" for k in (0, 2, 3, 5, 9)), **ORDINAL)
    assert list(table.status) == ["infinite", "ok", "ok", "infinite", "infinite"]
    assert list(table.estimate) == [-np.inf, table.estimate.iloc[1], table.estimate.iloc[1], np.inf, np.inf]


def test_two_categories_are_logistic_regression():
    data = DATA | {"y": 1.0 * (DATA["y"] > 2)}
    ours = fit_all(data, "coef.x", "-fit.thresholds[0]", "mean(fit.p[1])", se="hc0", **ORDINAL)
    logistic = fit_all(
        data, "coef.x", "coef.Intercept", "mean(fit.p)", se="hc0", family="bernoulli", formula="y ~ x"
    )
    columns = ["estimate", "se", "loglik", "n_parameters"]
    np.testing.assert_allclose(ours[columns], logistic[columns], rtol=1e-8)


def test_without_covariates_the_probabilities_are_the_shares():
    y = np.repeat([0, 1, 3], [10, 25, 15])
    table = fit_all({"y": y}, *(f"fit.p[{k}]" for k in range(4)), family="ordinal", formula="y ~ 1")
    p = np.array([0.2, 0.5, 0, 0.3])
    np.testing.assert_allclose(table[["estimate", "se"]].T, [p, np.sqrt(p * (1 - p) / 50)], atol=1e-10)


def test_separation_is_infinite_and_spares_what_it_does_not_touch():
    ordered = fit({"x": X, "y": np.digitize(X, [-0.4, 0.6])}, "coef.x", **ORDINAL)
    assert (ordered.status, ordered.estimate) == ("infinite", np.inf)
    assert ordered.loglik == pytest.approx(0, abs=1e-9)
    data = {"x": [*X, 0, 1], "y": [*DATA["y"], 7, 7], "z": [0] * 14 + [1, 1]}
    table = fit_all(data, "coef.z", "coef.x", "fit.p(x=0, z=1)[7]", family="ordinal", formula="y ~ x + z")
    assert list(table.status) == ["infinite", "boundary", "boundary"]
    assert list(table.estimate) == pytest.approx([np.inf, fit(DATA, "coef.x", **ORDINAL).estimate, 1])
    assert fit({"x": X, "y": np.full(14, 2)}, "coef.x", **ORDINAL).status == "singular"


def test_absent_categories_are_treated_alike_in_any_batch():
    data = data_sets(8, 60, x="normal()", y="ordinal(2*x, [-3, -1, -0.5, 1, 3])")
    data["y"] = np.where(np.arange(8) == np.arange(60)[:, None] % 16, np.nan, data["y"])
    estimates = "coef.x", "fit.thresholds[0]", "fit.thresholds[2]", "fit.p(x=0)[2]", "fit.p(x=0)[5]"
    together = fit_all(data, *estimates, **ORDINAL)
    assert set(together.status) == {"ok", "boundary", "infinite"}
    for r in range(60):
        alone = fit_all({name: values[r] for name, values in data.items()}, *estimates, **ORDINAL)
        assert list(alone.status) == list(together.loc[r].status)
        columns = ["estimate", "se", "loglik", "n_parameters"]
        np.testing.assert_allclose(alone[columns], together.loc[r, columns], rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("resampling", ["parametric", "nonparametric"])
def test_the_bootstrap_agrees_with_the_wald_interval_in_a_large_sample(resampling):
    data = data_sets(300, 1, x="normal()", y="1 + ordinal(x, [-4.5, -1, -1, 1])")
    estimates = "coef.x", "fit.thresholds[3]"
    wald = fit_all(data, *estimates, **ORDINAL)
    resampled = fit_all(
        data, *estimates, interval="bootstrap", resampling=resampling, resamples=399, **ORDINAL
    )
    np.testing.assert_allclose(resampled[["lower", "upper"]], wald[["lower", "upper"]], atol=0.07)


@pytest.mark.parametrize(
    ("estimate", "options", "message"),
    [
        ("coef.Intercept", {}, "in place of an intercept"),
        ('coef["(Intercept)"]', {}, "in place of an intercept"),
        ("fit.p(x=1)", {}, "name a category"),
        ("coef.x", {"formula": "y ~ 0 + x"}, "intercept"),
        ("coef.x", {"tests": {"none": "y ~ 0"}}, "intercept"),
        ("coef.x", {"hold": {"thresholds": 1}}, "cannot be held"),
        ("coef.x", {"se": "hc3"}, "leverage"),
    ],
)
def test_what_the_model_lacks_is_refused(estimate, options, message):
    with pytest.raises(InputError, match=message):
        fit_all(DATA, estimate, **ORDINAL | options)
