"""Generalised least squares, against R's nlme and mmrm, and against exact tests."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fitting import fit, fit_all
from scipy import stats

from simstudy.errors import InputError

DATA = {
    name: each.to_numpy() for name, each in pd.read_csv(Path(__file__).parent.parent / "visits.csv").items()
}
AR1, UNSTRUCTURED = "ar1(t | g)", "unstructured(t | g)"


@pytest.mark.parametrize(
    ("estimator", "correlation", "expected"),
    [
        ("reml", "exchangeable(g)", [-0.25505298, 0.28285409, 1.3979108, -109.81833]),
        ("reml", AR1, [-0.27165994, 0.4072975, 1.3985694, -108.93863]),
        ("ml", "exchangeable(g)", [-0.267326, 0.23813057, 1.3546967, -107.41028]),
        ("ml", AR1, [-0.27715629, 0.37401277, 1.3575844, -106.48286]),
    ],
)
def test_against_nlme_with_weights(estimator, correlation, expected):
    keys = {"estimator": estimator, "correlation": correlation, "weights": "w", "se": "model"}
    rows = fit_all(
        DATA, "coef.arm", "fit.correlation", "fit.sd", family="normal", formula="y ~ x + arm", **keys
    )
    assert [*rows.estimate, rows.loglik.iloc[0]] == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [-1.078468, 0.38176505, 0.01252318, -93.588633, 0.085786716, 0.95714647, -0.0016791]),
        (
            {"df": "kenward_roger"},
            [-1.078468, 0.416919, 0.0202851, -93.588633, 0.206672, 0.957146, -0.0016791],
        ),
        ({"estimator": "ml"}, [-1.0769087, 0.3625424, 0.008971, -89.287652, 0.0566252, 0.904786, 0.0015219]),
        ({"correlation": AR1}, [-0.8748633, 0.481428, 0.0741189, -98.85766, 0.280095, 1.009411, 0.33669]),
        (
            {"correlation": "exchangeable(g)"},
            [-0.865552, 0.483138, 0.078108, -99.579978, 0.270603, 1.01367, 0.233669],
        ),
    ],
)
def test_against_mmrm(keys, expected):
    spread = ["fit.sd(t=3)", "fit.correlation(first=0, second=1)"]
    spread = ["fit.sd", "fit.correlation"] if "correlation" in keys else spread
    keys = {"formula": "y ~ x + arm * C(t)", "correlation": UNSTRUCTURED, **keys}
    rows = fit_all(DATA, "coef.arm", *spread, family="normal", tests={"t": "y ~ x + arm + C(t)"}, **keys)
    arm, sd, correlation, test = rows.itertuples()
    found = [arm.estimate, arm.se, arm.p_value, arm.loglik, test.p_value, sd.estimate, correlation.estimate]
    assert found == pytest.approx(expected, abs=1e-4)


def test_complete_data_give_the_t_test_at_the_last_visit():
    g, t = np.divmod(np.arange(36), 3)
    data = {"g": g, "t": t, "arm": g % 2, "y": np.random.default_rng(2).normal(size=36) * (1 + t)}
    keys = {"family": "normal", "formula": "y ~ C(t) * arm", "correlation": UNSTRUCTURED}
    exact = stats.ttest_ind(*(data["y"][(t == 2) & (g % 2 == arm)] for arm in (1, 0))).pvalue
    for df in ("satterthwaite", "kenward_roger"):
        row = fit(data, "fit.mean(t=2, arm=1) - fit.mean(t=2, arm=0)", df=df, **keys)
        assert row.p_value == pytest.approx(exact)


def test_independence_is_least_squares():
    keys = {"family": "normal", "formula": "y ~ x + C(t)", "tests": {"t": "y ~ x"}}
    for se in ("model", "cr2(g)"):
        ours = fit_all(DATA, "coef.x", correlation="independent(g)", se=se, **keys)
        assert list(ours.p_value) == pytest.approx(
            list(fit_all(DATA, "coef.x", estimator="ols", se=se, **keys).p_value)
        )
    ratio = fit(DATA, correlation="independent(g)", test="lr", **keys)
    assert ratio.p_value == pytest.approx(fit(DATA, **keys).p_value)


@pytest.mark.parametrize("correlation", ["exchangeable(g)", AR1, UNSTRUCTURED])
def test_data_sets_with_other_groups_and_visits_do_not_disturb_one_another(correlation):
    kept = np.array([DATA["t"] >= 0, DATA["t"] != 2, DATA["g"] % 5 > 0])
    data = DATA | {"y": np.where(kept, DATA["y"], np.nan), "g": DATA["g"] + np.arange(3)[:, None]}
    keys = {
        "family": "normal",
        "formula": "y ~ x + C(t)",
        "correlation": correlation,
        "tests": {"t": "y ~ x"},
    }
    together = fit_all(data, "coef.x", **keys)
    for b, rows in enumerate(kept):
        alone = fit_all({name: each[rows] for name, each in DATA.items()}, "coef.x", **keys)
        assert list(alone.p_value) == pytest.approx(list(together.p_value[b]), 1e-8)


def test_statuses():
    keys = {"family": "normal", "formula": "y ~ 1", "correlation": "exchangeable(g)"}
    row = fit(DATA | {"y": np.sin(DATA["g"])}, "fit.correlation", **keys)
    assert (row.status, row.estimate) == ("boundary", 1)
    assert fit(DATA | {"g": np.arange(len(DATA["g"]))}, "fit.mean", **keys).status == "singular"
    few = {name: each[DATA["g"] < 3] for name, each in DATA.items()}
    assert fit(few, "fit.mean", **keys | {"correlation": UNSTRUCTURED}).status == "not_converged"


@pytest.mark.parametrize(
    ("estimate", "keys", "words"),
    [
        ("coef.x", {"df": "kenward_roger"}, "needs reml, and an unstructured"),
        ("coef.x", {"test": "lr"}, "for tests alone"),
        ("fit.sd", {"correlation": UNSTRUCTURED}, r"fit.sd\(t=...\)"),
    ],
)
def test_refusals(estimate, keys, words):
    with pytest.raises(InputError, match=words):
        fit(DATA, estimate, **{"family": "normal", "formula": "y ~ x", "correlation": AR1, **keys})
