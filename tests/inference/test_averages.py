"""The standard error of an average depends on the data and the keys, and never on the truth."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from fitting import data_sets, fit_all, simulate
from runner_support import run

from simstudy import InputError, replay

DATA = {"x": "normal(0, 1)", "t": "bernoulli(0.5)", "y": "normal(t*(1 + 2*x), 1)"}
MODEL = {"family": "normal", "estimator": "ols", "formula": "y ~ t * x"}
EFFECT = "mean(fit.mean(t=1) - fit.mean(t=0))"


def study(truth, effect=EFFECT, **keys):
    method = {**MODEL, "estimates": {"a": effect}, **keys}
    return {"factors": {"n": 100}, "data": DATA, "estimands": {"a": truth}, "methods": {"m": method}}


@pytest.mark.parametrize("truth", [1, "1 + 0*mean(x)", "1 + 2*mean(x)"])
def test_an_average_of_predictions_has_the_delta_methods_se(truth, tmp_path):
    found = run(study(truth) | {"seed": 1, "replicates": 2}, tmp_path).estimates.se[0]
    first = replay(tmp_path, 1, 1).data
    contrast = smf.ols("y ~ t * x", first).fit().t_test([0, 1, 0, first.x.mean()])
    assert found == pytest.approx(contrast.sd.item())
    assert found == pytest.approx(0.2025, abs=5e-5)


def test_each_se_covers_its_own_truth():
    assert simulate(study("1 + 2*mean(x)"), 4000).covers.mean() == pytest.approx(0.95, abs=0.012)
    assert simulate(study(1, se="stacked"), 4000).covers.mean() == pytest.approx(0.945, abs=0.012)
    assert simulate(study(1), 4000).covers.mean() < 0.86


def test_an_average_of_the_response_is_stacked():
    found = simulate(study(1, "mean(where(t == 1, y - fit.mean(t=0), NA))"), 4000)
    assert found.se.mean() / found.estimate.std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    "keys",
    [
        {"interval": "profile"},
        {"test": "lr"},
        {"test": "score"},
        {"se": "model"},
        {"interval": "bootstrap", "resampling": "parametric"},
    ],
    ids=str,
)
def test_what_takes_the_data_as_constants_is_refused(keys):
    data = data_sets(50, 1, **DATA)
    with pytest.raises(InputError, match=r"as constants|also computes from it"):
        fit_all(
            data, "sum(t * y / fit.p) / sum(t / fit.p)", h0=0, family="bernoulli", formula="t ~ x", **keys
        )


@pytest.mark.parametrize("se", ["model", "stacked", "hc1"])
def test_the_order_of_a_balanced_design_does_not_matter(se):
    data = data_sets(40, 3, x="rep([-1, 0, 1, 2], 10)", t="rep([0, 1], each=20)", y=DATA["y"])
    order = np.random.default_rng(1).permutation(40)
    shuffled = {name: column[:, order] for name, column in data.items()}
    found, wanted = (fit_all(each, EFFECT, **MODEL, se=se).se for each in (shuffled, data))
    np.testing.assert_allclose(found, wanted)


@pytest.mark.parametrize(
    "estimate",
    ["mean(fit.mean > 0.5)", "mean(y > fit.mean)", "floor(10*coef.t)", "coef.t * mean(y > mean(y))"],
)
def test_an_estimate_that_jumps_has_no_standard_error_but_the_bootstraps(estimate):
    data = data_sets(100, 1, **DATA)
    (row,) = fit_all(data, estimate, **MODEL).itertuples()
    assert np.isfinite(row.estimate) and np.isnan([row.se, row.lower, row.upper]).all()
    assert "Use se: bootstrap" in row.message
    with pytest.raises(InputError, match="stacked has no formula for comparing"):
        fit_all(data, estimate, **MODEL, se="stacked")
    (row,) = fit_all(data, estimate, **MODEL, se="bootstrap", resamples=50).itertuples()
    assert row.se > 0 and not row.message


def test_the_bootstrap_finds_the_spread_of_the_share_above_the_mean():
    found = fit_all(data_sets(2000, 1, y="normal()"), "mean(y > mean(y))", se="bootstrap", resamples=500)
    assert found.se[0] == pytest.approx(((1 / 4 - 1 / (2 * np.pi)) / 2000) ** 0.5, rel=0.2)


def test_the_bootstrap_serves_a_mixed_models_average_of_the_response():
    data = data_sets(200, 1, g="rep(seq(40), each=5)", y="normal(normal(per=g))")
    method = {"family": "normal", "formula": "y ~ 1 + (1 | g)", "se": "bootstrap", "resamples": 400}
    found = fit_all(data, "mean(2*y - fit.mean)", **method)
    assert found.se[0] == pytest.approx(data["y"].reshape(40, 5).mean(axis=1).std() / 40**0.5, rel=0.12)
