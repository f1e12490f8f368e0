import numpy as np
import pytest
import statsmodels.api as sm
from fitting import data_sets, fit_all
from runner_support import run

from simstudy import InputError

OLS = {"family": "normal", "estimator": "ols", "formula": "y ~ x"}
CROSSED = "normal(0,1,per=firm) + normal(0,1,per=year) + normal(0,1)"
UNBALANCED = {"a": "poisson(4)", "b": "binomial(7, 0.5)", "x": "normal(a)", "y": "normal(a + b)"}


def test_firms_and_years(tmp_path):
    study = {
        "seed": 1,
        "replicates": 300,
        "fixed": {"firm": "rep(seq(30), each=30)", "year": "rep(seq(30), 30)"},
        "data": {"x": CROSSED, "y": CROSSED},
        "estimands": {"b": 0},
        "methods": {"m": {**OLS, "se": "cluster(firm + year)", "estimates": {"b": "coef.x"}}},
    }
    found = run(study, tmp_path).estimates
    assert found.se[0] == pytest.approx(0.076077, abs=1e-6)  # R's sandwich::vcovCL
    assert (found.lower * found.upper < 0).mean() == pytest.approx(0.93, abs=0.005)


@pytest.mark.parametrize("ways", ["a + b", "a:b"])
def test_as_statsmodels(ways):
    data = data_sets(80, 5, **UNBALANCED)
    for i, found in enumerate(fit_all(data, "coef.x", **OLS, se=f"cluster({ways})").se):
        a, b = (data[name][i].astype(int) for name in "ab")
        groups = np.column_stack([a, b]) if "+" in ways else 100 * a + b
        model = sm.OLS(data["y"][i], sm.add_constant(data["x"][i]))
        assert found == pytest.approx(model.fit(cov_type="cluster", cov_kwds={"groups": groups}).bse[1])


@pytest.mark.parametrize("ways", ["a * b", "a - b", "a / b"])
def test_arithmetic_on_groups_is_refused(ways):
    with pytest.raises(InputError, match="a:b"):
        fit_all(data_sets(20, 1, **UNBALANCED), "coef.x", **OLS, se=f"cluster({ways})")
