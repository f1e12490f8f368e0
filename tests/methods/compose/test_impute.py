import numpy as np
import pytest
from fitting import data_sets, fit_all, simulate
from scipy import stats

from simstudy import InputError
from simstudy.inference.scale import OWN_SCALE
from simstudy.methods.compose.impute.pooling import pooled
from simstudy.outcome import Outcome

OLS = {"family": "normal", "formula": "y ~ x", "estimator": "ols"}
NORMAL = {"family": "normal", "formula": "x ~ y"}


def imputing(times=5, **columns):
    return {"impute": {"times": times, "cycles": 5, "columns": columns}}


def test_rubins_rules():
    copies = Outcome.empty(["a"], 4)
    copies.numbers["estimate"][:], copies.numbers["se"][:] = [1.0, 1.4, 0.7, 1.2], [0.5, 0.6, 0.4, 0.55]
    copies.extra("df")[:] = 18
    found = pooled(copies, 4, 0.95, {"a": np.zeros(1)}, ["a"], [OWN_SCALE])
    variance, df = 0.379583333, 8.64536986  # R's mice::pool.scalar with n = 20 and k = 2
    assert found.numbers["se"].item() ** 2 == pytest.approx(variance)
    assert found.extra("df").item() == pytest.approx(df)
    assert found.numbers["upper"].item() == pytest.approx(1.075 + stats.t.ppf(0.975, df) * variance**0.5)


@pytest.mark.parametrize(
    ("full", "model"),
    [
        ("normal()", NORMAL),
        ("normal()", NORMAL | {"donors": 5}),
        ("bernoulli(0.4)", NORMAL | {"family": "bernoulli"}),
        ("categorical([0.3, 0.3, 0.4])", NORMAL | {"family": "categorical"}),
    ],
)
def test_imputation_is_proper_where_missingness_depends_on_the_response(full, model):
    data = {"full": full, "y": "normal(full)", "x": "where(bernoulli(expit(y - 1.5)), NA, full)"}
    method = {**OLS, **imputing(x=model), "estimates": {"b": "coef.x"}}
    found = simulate(
        {"factors": {"n": 300}, "data": data, "estimands": {"b": 1}, "methods": {"m": method}}, 500
    )
    assert found.estimate.mean() == pytest.approx(1, abs=0.025)
    assert found.covers.mean() == pytest.approx(0.95, abs=0.03)


def test_chained_equations_recover_both_slopes():
    data = {
        "u": "normal()",
        "v": "normal(0.7*u)",
        "y": "normal(u - v)",
        "x": "where(bernoulli(expit(y - 1)), NA, u)",
        "z": "where(bernoulli(expit(-y - 1)), NA, v)",
    }
    columns = {"x": NORMAL | {"formula": "x ~ y + z"}, "z": NORMAL | {"formula": "z ~ y + x"}}
    method = {
        **OLS,
        "formula": "y ~ x + z",
        **imputing(**columns),
        "estimates": {"a": "coef.x", "b": "coef.z"},
    }
    study = {"factors": {"n": 200}, "data": data, "estimands": {"a": 1, "b": -1}, "methods": {"m": method}}
    found = simulate(study, 400)
    assert (found.estimate - found.truth).groupby(found.estimand).mean().abs().max() < 0.025
    assert found.covers.mean() == pytest.approx(0.95, abs=0.025)


@pytest.mark.parametrize("family", ["bernoulli", "categorical"])
def test_a_separated_model_keeps_to_its_side(family):
    data = data_sets(60, 50, y="normal()", x="where(bernoulli(0.3), NA, y > 0)")
    found = fit_all(data, "mean(x == (y > 0))", se="stacked", **imputing(x=NORMAL | {"family": family}))
    assert (found.status == "ok").all()
    assert found.estimate.min() > 0.88


def test_complete_data_keep_their_result():
    data = data_sets(30, 4, x="normal()", y="normal(x)")
    found, wanted = (fit_all(data, "coef.x", **OLS, **keys) for keys in (imputing(x=NORMAL), {}))
    np.testing.assert_allclose(found[["estimate", "se"]], wanted[["estimate", "se"]])


def test_around_a_mixed_model():
    data = {
        "g": "rep(seq(20), each=5)",
        "full": "normal()",
        "y": "normal(full + normal(0, 0.5, per=g))",
        "x": "where(bernoulli(0.3), NA, full)",
    }
    method = {"family": "normal", "formula": "y ~ x + (1 | g)", "estimates": {"b": "coef.x"}}
    method |= imputing(x=NORMAL | {"formula": "x ~ y + mean(y, per=g)"})
    found = simulate(
        {"factors": {"n": 100}, "data": data, "estimands": {"b": 1}, "methods": {"m": method}}, 400
    )
    assert found.estimate.mean() == pytest.approx(1, abs=0.05)
    assert found.covers.mean() == pytest.approx(0.95, abs=0.03)


def test_a_column_that_nobody_has_fails_its_replicate_alone():
    data = data_sets(30, 3, x="where(bernoulli(0.2), NA, normal())", y="normal()")
    data["x"] = np.where([[0], [1], [0]], np.nan, data["x"])
    found = fit_all(data, "coef.x", **OLS, **imputing(x=NORMAL))
    assert list(found.status) == ["ok", "error", "ok"]
    assert found.message[1] == "x cannot be imputed: no row has it"


@pytest.mark.parametrize(
    ("estimate", "keys", "cause"),
    [
        ("median(x)", {}, "need a standard error"),
        ("coef.x", {"family": "normal", "formula": "y ~ x", "interval": "profile"}, "cannot be pooled"),
    ],
)
def test_refusals(estimate, keys, cause):
    with pytest.raises(InputError, match=cause):
        fit_all(data_sets(9, 1, x="normal()", y="normal()"), estimate, **keys, **imputing(x=NORMAL))
