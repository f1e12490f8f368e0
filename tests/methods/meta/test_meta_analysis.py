"""Meta-analysis, against R's metafor and closed forms."""

import numpy as np
import pytest
from fitting import fit, fit_all
from scipy import stats

from simstudy.errors import InputError

DATA = {
    "y": [0.1, 0.9, -0.3, 0.55, 1.4, 0.2, 0.7],
    "v": [0.02, 0.3, 0.08, 0.05, 0.2, 0.01, 0.12],
    "x": [1, 4, 2, 3, 3, 2, 5],
}
META = {"procedure": "meta_analysis", "formula": "y ~ x", "variance": "v"}


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        ("reml", [0.21390765, 0.078299586, 0, 0, 0.10613324, 0.099947078]),
        ("dersimonian_laird", [0.23053438, 0.10311221, 0.037991469, 0.058561794, 0.12028648, 0.11343017]),
        ("paule_mandel", [0.23843974, 0.12950491, 0.09803652, 0.10916771, 0.12950491, 0.12496045]),
    ],
)
def test_against_metafor(estimator, expected):
    slope, tau2 = fit_all(DATA, "coef.x", "fit.tau^2", estimator=estimator, **META).itertuples()
    knapp = fit(DATA, "coef.x", estimator=estimator, interval="hartung_knapp", **META)
    found = [slope.estimate, slope.se, tau2.estimate, tau2.se, knapp.se, knapp.p_value]
    assert found == pytest.approx(expected, 1e-6)
    assert slope.status == ("ok" if expected[2] else "boundary")


def test_the_q_profile_and_the_joint_test_against_metafor():
    row = fit(DATA, "fit.tau", h0=0, **META)
    assert [row.lower, row.upper, row.p_value] == pytest.approx([0, 1.149121, 0.10184949], 1e-6)
    keys = META | {"formula": "y ~ x + I(x^2)", "tests": {"both": "y ~ 1"}}
    assert fit(DATA, interval="hartung_knapp", **keys).p_value == pytest.approx(0.3248801, 1e-5)
    assert fit(DATA, estimator="ml", **keys).loglik == pytest.approx(-1.5389323)


@pytest.mark.parametrize("estimator", ["reml", "dersimonian_laird", "paule_mandel"])
def test_equal_variances_give_the_t_test(estimator):
    keys = META | {"formula": "y ~ 1", "variance": 0.05, "estimator": estimator, "interval": "hartung_knapp"}
    mean, tau2 = fit_all(DATA, "coef.Intercept", "fit.tau^2", **keys).itertuples()
    assert mean.p_value == pytest.approx(stats.ttest_1samp(DATA["y"], 0).pvalue)
    assert tau2.estimate == pytest.approx(np.var(DATA["y"], ddof=1) - 0.05)


def test_a_common_effect_with_a_sandwich_is_weighted_least_squares():
    data = DATA | {"g": [1, 1, 2, 3, 3, 4, 5]}
    for se in ("cr2(g)", "hc3"):
        ours = fit(data, "coef.x", estimator="common", se=se, interval="t", **META)
        keys = {"family": "normal", "formula": "y ~ x", "estimator": "ols", "weights": "1/v"}
        assert ours.se == pytest.approx(fit(data, "coef.x", se=se, **keys).se)


def test_statuses_and_refusals():
    assert fit({name: each[:2] for name, each in DATA.items()}, "coef.x", **META).status == "singular"
    assert fit(DATA, "coef.x", **META | {"variance": "v - 0.01"}).status == "error"
    with pytest.raises(InputError, match="must be made of"):
        fit(DATA, "fit.tau", estimator="common", **META)
    with pytest.raises(InputError, match="sampling variance"):
        fit(DATA, "coef.x", procedure="meta_analysis", formula="y ~ x")
