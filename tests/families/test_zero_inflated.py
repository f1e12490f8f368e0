"""Counts with extra zeros, against pscl::zeroinfl and the plain families that are their limits."""

import numpy as np
import pytest
from fitting import data_sets, fit, fit_all
from scipy import stats

COUNTS = [1, 0, 3, 9, 4, 0, 2, 1, 2, 14, 5, 0, 7, 0, 6, 0, 0, 2, 0, 11, 0, 4, 0, 0, 3, 0, 0, 8, 1, 0]
DATA = {"x": np.tile([-1, -0.5, 0, 0.5, 1], 6), "z": np.repeat([0, 1], 15), "y": np.array(COUNTS)}
ZIP = {"family": "zero_inflated_poisson", "formula": "y ~ x"}


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ("poisson", [0.623122764, 1.561322184, 0.204667025, 0.891258246, -62.74905663]),
        ("negative_binomial", [0.760920325, 2.297905766, 0.331128252, 2.09714977, -58.109509932]),
    ],
)
def test_agrees_with_zeroinfl(counts, expected):
    table = fit_all(
        DATA, "coef.x", "zero_coef.z", family=f"zero_inflated_{counts}", formula="y ~ x", zero="~ z"
    )
    assert [*table.estimate, *table.se, table.loglik.iloc[0]] == pytest.approx(expected, rel=1e-4)


def test_too_few_zeros_put_the_estimate_on_the_boundary():
    data = DATA | {"y": DATA["y"] + 1}
    table, plain = (
        fit_all(data, "fit.zero", "coef.x", **ZIP),
        fit(data, "coef.x", family="poisson", formula="y ~ x"),
    )
    assert set(table.status) == {"boundary"}
    assert [*table.estimate, table.loglik.iloc[0]] == pytest.approx([0, plain.estimate, plain.loglik])
    table = fit_all(data, "zero_coef.z", "zero_coef.Intercept", "coef.x", zero="~ z", **ZIP)
    assert list(table.status) == ["infinite", "infinite", "boundary"]


def test_tests_of_no_extra_zeros():
    y = np.repeat([0, 1, 2, 3, 4], [14, 10, 9, 5, 2])
    method = {"family": "zero_inflated_poisson", "formula": "y ~ 1", "h0": 0}
    ratio = fit({"y": y}, "fit.zero", test="lr", **method)
    deviance = 2 * (ratio.loglik - stats.poisson.logpmf(y, y.mean()).sum())
    assert ratio.p_value == pytest.approx(stats.chi2.sf(deviance, 1) / 2, rel=1e-5)
    p0 = np.exp(-y.mean())  # van den Broek (1995)
    score = (14 - 40 * p0) ** 2 / (40 * p0 * (1 - p0) - y.sum() * p0**2)
    assert fit({"y": y}, "fit.zero", test="score", **method).p_value == pytest.approx(
        stats.chi2.sf(score, 1) / 2, rel=1e-5
    )


def test_a_group_of_zeros_has_no_estimate_and_leaves_the_fit_of_the_rest():
    data = DATA | {"y": DATA["y"] * (1 - DATA["z"])}
    table = fit_all(data, "zero_coef.z", "coef.x", zero="~ z", **ZIP)
    rest = fit({name: values[:15] for name, values in DATA.items()}, "coef.x", **ZIP)
    assert list(table.status) == ["infinite", "boundary"]
    assert [*table.estimate, table.se.iloc[1]] == pytest.approx([np.inf, rest.estimate, rest.se], rel=1e-6)


def test_no_cut_of_the_covariate_beats_the_fit():
    """In the limit, the zeros beyond the last positive count drop out, and the other rows are Poisson."""
    data = data_sets(20, 100, x="normal()", z="normal()", y="zero_inflated_poisson(exp(1 + 0.3*x), 0.1)")
    table = fit_all(data, "zero_coef.z", zero="~ z", **ZIP)
    cuts = []
    for side in (data["z"], -data["z"]):
        beyond = side > np.where(data["y"] > 0, side, -np.inf).max(axis=1, keepdims=True)
        kept = data | {"y": np.where(beyond, np.nan, data["y"])}
        cuts.append(fit_all(kept, "coef.x", family="poisson", formula="y ~ x").loglik)
    gain = table.loglik - np.max(cuts, axis=0)
    assert gain.min() > -1e-6
    assert set(table.status[gain < 1e-6]) == {"infinite"}
    assert (gain < 1e-6).sum() > 10


@pytest.mark.parametrize("counts", ["poisson", "negative_binomial"])
def test_a_fit_with_a_formula_for_zero_is_the_same_in_any_batch(counts):
    data = data_sets(
        15, 15, x="normal()", z="normal()", y="zero_inflated_poisson(exp(1 + 0.3*x), expit(z - 1))"
    )
    method = {"family": f"zero_inflated_{counts}", "formula": "y ~ x", "zero": "~ z"}
    together = fit_all(data, "coef.x", "zero_coef.z", **method)
    for r in range(15):
        alone = fit_all({name: values[r] for name, values in data.items()}, "coef.x", "zero_coef.z", **method)
        assert list(alone.status) == list(together.loc[r].status)
        columns = ["estimate", "se", "loglik"]
        np.testing.assert_allclose(alone[columns], together.loc[r, columns], rtol=1e-8)
