import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import simstudy
from simstudy import InputError

ARM = {"formula": "y ~ arm", "estimates": {"d": "coef.arm"}}
OLS = {"family": "normal", "estimator": "ols", **ARM}
PRETEST = [{"when": "spread.p_value.arm < 0.3", "use": "welch"}, {"use": "pooled"}]
METHODS = {
    "spread": {"procedure": "levene", "formula": "y ~ arm"},
    "welch": {"procedure": "welch", **ARM},
    "pooled": OLS,
    "adjusted": OLS | {"formula": "y ~ arm + x"},
}


def study(**methods):
    return {
        "seed": 3,
        "replicates": 12,
        "fixed": {"arm": "rep([0, 1], [18, 12])", "g": "rep(seq(10), each=3)"},
        "data": {"x": "normal()", "y": "normal(0.35*x + normal(0, 0.5, per=g), 1 + 0.4*arm)"},
        "estimands": {"d": 0},
        "methods": METHODS | methods,
    }


def results(tmp_path, **methods):
    """Each replicate's data, and the result of the method m."""
    rows = simstudy.run(study(**methods), tmp_path, jobs=1, report=False).estimates.query("method == 'm'")
    assert rows.chosen.nunique() == 2
    return [(simstudy.replay(tmp_path, 1, row.replicate, methods=[]).data, row) for row in rows.itertuples()]


def test_a_pretest_as_scipy_makes_it(tmp_path):
    for data, row in results(tmp_path, m={"choose": PRETEST}):
        groups = [data.y[data.arm == arm] for arm in (1, 0)]
        equal = stats.levene(*groups).pvalue >= 0.3
        assert row.chosen == ("pooled" if equal else "welch")
        assert row.p_value == pytest.approx(stats.ttest_ind(*groups, equal_var=equal).pvalue)


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_the_lowest_criterion_as_statsmodels_finds_it(tmp_path, criterion):
    for data, row in results(tmp_path, m={"choose": {"lowest": criterion, "among": ["pooled", "adjusted"]}}):
        fits = [smf.ols(formula, data).fit() for formula in ("y ~ arm", "y ~ arm + x")]
        best = min(fits, key=lambda each: getattr(each, criterion))
        assert (row.estimate, row.se) == pytest.approx((best.params["arm"], best.bse["arm"]))


def test_reml_fits_are_compared_by_maximum_likelihood(tmp_path):
    models = {
        f"{name}_{estimator}": OLS | {"formula": f"y ~ arm{more} + (1 | g)", "estimator": estimator}
        for name, more in (("short", ""), ("long", " + x"))
        for estimator in ("ml", "reml")
    }
    choice = {"choose": {"lowest": "aic", "among": ["short_reml", "long_reml"]}}
    rows = simstudy.run(study(**models, m=choice), tmp_path, jobs=1, report=False).estimates
    loglik, se = (
        rows.pivot(index=["replicate", "estimand"], columns="method", values=each).xs("d", level=1)
        for each in ("loglik", "se")
    )
    np.testing.assert_allclose(
        se.m, np.where(loglik.long_ml - loglik.short_ml > 1, se.long_reml, se.short_reml)
    )


def test_a_bootstrap_chooses_anew_in_each_resample():
    """The choice is between 0 and 1 with even chances, so the resampled SD is a half."""
    constant = {
        name: {"estimates": {"d": f"{value} + 0*mean(x)"}} for name, value in (("zero", 0), ("one", 1))
    }
    rules = [{"when": "pooled.estimate.d > 0", "use": "one"}, {"use": "zero"}]
    document = {"methods": {"pooled": OLS, **constant, "m": {"choose": rules, "se": "bootstrap"}}}
    data = pd.DataFrame({"arm": np.arange(30) % 2, "x": 1.0, "y": np.random.default_rng(1).normal(size=30)})
    data["y"] -= data.groupby("arm").y.transform("mean")
    rows = simstudy.fit_data(document, data).estimates
    assert rows[rows.method == "m"].se.item() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        (
            {
                "a": {"choose": [{"when": "b.p_value.d < 0.1", "use": "welch"}, {"use": "b"}]},
                "b": {"choose": [{"when": "welch.p_value.d < 0.1", "use": "a"}, {"use": "welch"}]},
            },
            "a.*b.*a|b.*a.*b",
        ),
        ({"a": {"choose": PRETEST[:1]}}, "give rules"),
        ({"a": {"choose": [{"when": "spread.p_value.d < 0.1", "use": "welch"}, {"use": "pooled"}]}}, "arm"),
    ],
)
def test_refusals(methods, cause):
    with pytest.raises(InputError, match=cause):
        simstudy.check(study(**methods))
