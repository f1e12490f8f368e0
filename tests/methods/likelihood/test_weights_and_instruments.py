import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from fitting import data_sets, fit, fit_all
from statsmodels.sandbox.regression.gmm import IV2SLS

import simstudy
from simstudy import InputError

DRAWN = {
    "x": "normal()",
    "z": "normal()",
    "dose": "normal(z + x)",
    "w": "binomial(3, 0.6)",
    "y": "where(bernoulli(0.1), NA, normal(dose))",
    "k": "poisson(exp(0.3*x + 1))",
    "grade": "binomial(2, expit(x))",
    "zeros": "bernoulli(0.7) * poisson(exp(0.3*x + 1))",
}
DATA = pd.DataFrame({name: column[0] for name, column in data_sets(60, 1, **DRAWN).items()})
OLS = {"family": "normal", "estimator": "ols", "formula": "y ~ dose + x"}


@pytest.mark.parametrize("se", ["model", "hc0", "hc3"])
def test_weighted_least_squares_on_a_subset(se):
    rows = DATA.query("w > 0 and z > -1").dropna()
    wanted = smf.wls(OLS["formula"], rows, weights=rows.w).fit(cov_type="nonrobust" if se == "model" else se)
    found = fit(DATA, "coef.dose", **OLS, weights="w", subset="z > -1", se=se)
    assert (found.estimate, found.se, found.n_used) == pytest.approx(
        (wanted.params.dose, wanted.bse.dose, len(rows))
    )


@pytest.mark.parametrize(
    ("family", "response"),
    [
        ("poisson", "k"),
        ("negative_binomial", "zeros"),
        ("ordinal", "grade"),
        ("zero_inflated_poisson", "zeros"),
    ],
)
def test_whole_weights_repeat_their_rows(family, response):
    model, numbers = {"family": family, "formula": f"{response} ~ x"}, ["estimate", "se", "loglik"]
    wanted = fit(DATA.loc[DATA.index.repeat(DATA.w)], "coef.x", **model)[numbers]
    assert list(fit(DATA, "coef.x", **model, weights="w", se="model")[numbers]) == pytest.approx(list(wanted))


def test_two_stage_least_squares():
    rows = sm.add_constant(DATA.dropna())
    wanted = IV2SLS(rows.y, rows[["const", "dose", "x"]], rows[["const", "z", "k", "x"]]).fit()
    found = fit(DATA, "coef.dose", **OLS, instruments="~ z + k + x")
    assert (found.estimate, found.se) == pytest.approx((wanted.params.dose, wanted.bse.dose))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"weights": "w"}, "se: model if the weights are precisions"),
        ({"weights": "x", "se": "hc0"}, "methods.m: .*a weight must be"),
        ({"instruments": "~ z"}, "instruments"),
    ],
)
def test_refusals(keys, cause):
    method = OLS | keys | {"estimates": {"b": "coef.dose"}}
    with pytest.raises(InputError, match=cause):
        simstudy.check(
            {"seed": 1, "factors": {"n": 40}, "data": DRAWN, "estimands": {"b": 1}, "methods": {"m": method}}
        )


def test_a_negative_weight_fails_its_replicate_alone():
    data = {name: np.tile(DATA[name], (2, 1)) for name in DATA}
    data["w"][1, 0] = -1
    assert list(fit_all(data, "coef.x", family="poisson", formula="k ~ x", weights="w", se="hc0").status) == [
        "ok",
        "error",
    ]


def test_a_covariate_called_sd_keeps_its_row_under_instruments():
    rows = DATA.dropna().rename(columns={"x": "sd"}).assign(const=1.0)
    method = {"family": "normal", "formula": "y ~ dose + sd", "instruments": "~ z + sd"}
    found = simstudy.fit_data({"methods": {"m": method}}, rows).estimates.set_index("estimand").estimate
    wanted = IV2SLS(rows.y, rows[["const", "dose", "sd"]], rows[["const", "z", "sd"]]).fit()
    assert [found["sd"], found["fit.sd"]] == pytest.approx([wanted.params["sd"], wanted.mse_resid**0.5])
