"""Maxima that are far out, in a limit, or one of several."""

import numpy as np
import pandas as pd
import pytest
from fitting import fit, fit_all
from mixed_support import FOLDER, indicators
from pytest import approx

SETS = [
    {name: rows[name].to_numpy() for name in "ytxwgh"}
    for _, rows in pd.read_csv(FOLDER / "awkward.csv").groupby("set")
]


@pytest.mark.parametrize(
    ("data", "family", "lme4"), [(SETS[2], "normal", -320.5395717), (SETS[3], "poisson", -108.0271457)]
)
def test_two_slopes_reach_the_maximum_that_lme4_finds(data, family, lme4):
    assert fit(data, "coef.t", family=family, formula="y ~ t + x + w + (1 + x + w | g)").loglik > lme4 - 1e-6


@pytest.mark.parametrize(
    ("data", "random", "lme4"),
    [(SETS[0], "(1 | g) + (1 | h)", -22.1801292), (SETS[1], "(1 + x | g) + (1 | g:h)", -31.1432894)],
)
def test_two_factors_can_leave_no_residual_variance(data, random, lme4):
    found = fit(data, "fit.sd", family="normal", formula=f"y ~ t + x + {random}")
    assert (found.status, found.estimate) == ("boundary", 0)
    assert found.loglik > lme4 - 1e-6


def test_a_likelihood_without_an_upper_limit_is_singular():
    formula = "y ~ t + x + (1 + x | g) + (1 | h)"
    assert fit(SETS[4], "coef.t", family="normal", formula=formula, estimator="ml").status == "singular"


def test_huge_crossed_variances_leave_the_residuals_of_fixed_effects():
    rng = np.random.default_rng(1)
    g, h = rng.integers(6, size=60), rng.integers(5, size=60)
    y = rng.normal(size=(20, 60)) + rng.normal(0, 5e3, (20, 6))[:, g] + rng.normal(0, 5e3, (20, 5))[:, h]
    found = fit_all({"y": y, "g": g, "h": h}, "fit.sd", family="normal", formula="y ~ 1 + (1 | g) + (1 | h)")
    squares = np.linalg.lstsq(np.hstack([indicators(g), indicators(h)[:, 1:]]), y.T)[1]
    assert set(found.status) == {"ok"}
    assert found.estimate.to_numpy() == approx(np.sqrt(squares / 50), rel=1e-4)


@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_slopes_of_an_uncentred_covariate_do_not_pass_for_intercepts_in_many_groups(family):
    rng, g = np.random.default_rng(2), np.repeat(np.arange(20), 10)
    x = rng.normal(50, 1, 200)
    eta = 3 + rng.normal(0, 0.3, (20, 20))[:, g] + rng.normal(0, 0.6, (20, 20))[:, g] * (x - 50)
    y = rng.normal(eta, 0.2) if family == "normal" else rng.poisson(np.exp(eta))
    data, formula = {"y": y, "x": x, "g": g}, "y ~ x + (1 + x || g)"
    found = fit_all(data, 'random_sd["x | g"]', family=family, formula=formula)
    assert found.estimate.min() > 0.1  # slopes that pass for intercepts have about 0.3/50
