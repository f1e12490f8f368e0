"""Likelihoods with a lesser maximum that a plain search would stop at."""

import numpy as np
import pytest
from fitting import data_sets, fit, fit_all
from scipy import optimize, special, stats


def test_one_large_count_does_not_hold_a_negative_binomial_at_the_poisson():
    data = {
        "x": [-1.6, -0.3, -0.5, 0.6, 0, 0.2, -0.1, 2.1, -0.1, -0.9],
        "y": [0, 0, 0, 5, 10, 3, 0, 90, 2, 0],
    }
    rows = fit_all(data, "coef.x", "fit.size", family="negative_binomial", formula="y ~ x")
    assert [*rows.estimate, rows.loglik.iloc[0]] == pytest.approx([1.923426, 1.287761, -20.210627])  # glm.nb


@pytest.mark.parametrize("family", ["beta_binomial", "extended_beta_binomial"])
def test_one_large_litter_does_not_hold_a_beta_binomial_at_the_binomial(family):
    data = {"N": [4, 7, 41, 3, 19, 295, 12, 2], "y": [2, 4, 9, 1, 0, 79, 1, 1]}
    best = optimize.minimize(
        lambda t: -stats.betabinom.logpmf(data["y"], data["N"], *np.exp(t)).sum(), [1, 2]
    )
    row = fit(data, "fit.gamma", family=family, trials="N", formula="y ~ 1")
    assert (row.estimate, row.loglik) == pytest.approx((1 / np.exp(best.x).sum(), -best.fun), rel=1e-3)


def test_no_held_size_fits_much_better_than_a_fit_at_the_limit():
    data = data_sets(25, 600, x="normal()", y="negative_binomial(mean=exp(1.5*x), size=3)")
    method = {"family": "negative_binomial", "formula": "y ~ x"}
    free = fit_all(data, "coef.x", **method)
    held = [fit_all(data, "coef.x", hold={"size": size}, **method).loglik for size in (0.5, 1, 2, 4, 8, 30)]
    assert (free.status == "boundary").sum() > 50
    assert (np.max(held, axis=0) - free.loglik)[free.status == "boundary"].max() < 0.1


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (
            [0.63, 0.49, 3.76, 0.57, 0.52, 0.5, 0.45, 6.69, 1.35, 1.99, 6.16, 32.46, 1.96, 0.95, 0.07],
            [0, 0, 1, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 0],
        ),
        (
            [1.22, 0.3, 0.45, 0.32, 0.73, 0.55, 0.09, 0.55, 0.59, 1.02, 4.75, 0.56, 0.47, 0.89, 1.25],
            [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1],
        ),
    ],
)
def test_firth_finds_the_highest_maximum_with_a_skewed_covariate(x, y):
    design = np.column_stack([np.ones(len(x)), x])

    def loss(beta):
        eta = design @ beta
        information = design.T * special.expit(eta) * special.expit(-eta) @ design
        return -(y * eta - np.logaddexp(0, eta)).sum() - 0.5 * np.linalg.slogdet(information)[1]

    best = optimize.brute(loss, [(-8, 2), (-1, 8)], Ns=40)
    row = fit({"x": x, "y": y}, "coef.x", family="bernoulli", formula="y ~ x", estimator="firth")
    assert row.estimate == pytest.approx(best[1], rel=1e-3)
