"""The everyday tests, against R on four small data sets with ties and missing values, and against SciPy."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fitting import data_sets, fit, fit_all, stacked_sets
from scipy import stats

import simstudy
from simstudy import InputError
from simstudy.exact.cases import find_cases
from simstudy.exact.enumeration import enumerate_cases
from simstudy.study.build import make_plan

HERE = Path(__file__).parent
METHODS = {
    "t_test": ("t_test", "y ~ arm", "coef.arm"),
    "welch": ("welch", "y ~ arm", "coef.arm"),
    "one_sample": ("t_test", "y ~ 1", "coef.Intercept"),
    "rank_sum": ("wilcoxon", "y ~ arm"),
    "signed_rank": ("wilcoxon", "y ~ 1"),
    "kruskal_wallis": ("kruskal_wallis", "y ~ g"),
    "chi_square": ("chi_square", "k ~ g"),
    "fisher": ("fisher", "event ~ arm"),
    "pearson": ("pearson", "y ~ x", "fit.correlation"),
    "spearman": ("spearman", "y ~ x", "fit.correlation"),
    "shapiro": ("shapiro", "y ~ 1"),
    "shapiro_groups": ("shapiro", "y ~ g"),
    "levene": ("levene", "y ~ g"),
}
Y = np.array([1.2, 3.4, 0.3, 2.2, 5.1, 4.4, 2.9, 7.0])
ARM = np.repeat([0, 1], 4)


@pytest.mark.parametrize("name", METHODS)
def test_it_agrees_with_r(name):
    procedure, formula, *estimates = METHODS[name]
    ours = fit_all(stacked_sets(HERE / "data.csv"), *estimates, procedure=procedure, formula=formula)
    theirs = pd.read_csv(HERE / "from_r.csv", index_col=[0, 1]).loc[name]
    np.testing.assert_allclose(ours[theirs.index].T, theirs, rtol=1e-7)


@pytest.mark.parametrize(("rows", "method"), [(49, "exact"), (50, "asymptotic")])
def test_wilcoxon_is_exact_below_fifty_rows(rows, method):
    y = data_sets(2 * rows, 1, y="normal(0.2)")["y"][0]
    two = fit({"y": y, "arm": np.repeat([0, 1], rows)}, procedure="wilcoxon", formula="y ~ arm")
    assert two.p_value == pytest.approx(stats.mannwhitneyu(y[:rows], y[rows:], method=method).pvalue)
    one = fit({"y": y[:rows]}, procedure="wilcoxon", formula="y ~ 1")
    assert one.p_value == pytest.approx(stats.wilcoxon(y[:rows], method=method, correction=True).pvalue)


@pytest.mark.parametrize("rows", [3, 4, 5, 6, 11, 12, 200])
def test_shapiro_at_each_of_its_approximations(rows):
    y = data_sets(rows, 1, y="exponential(1)")["y"][0]
    assert fit({"y": y}, procedure="shapiro", formula="y ~ 1").p_value == pytest.approx(
        stats.shapiro(y).pvalue, 1e-5
    )


@pytest.mark.parametrize(
    "arm",
    [
        ARM,
        5 * ARM - 2,
        ARM == 1,
        np.array(["control", "Treated"])[ARM],
        pd.Categorical.from_codes(ARM, ["z", "a"]),
    ],
)
def test_the_difference_is_the_later_level_less_the_earlier(arm):
    row = simstudy.fit_data(
        {"methods": {"m": {"procedure": "welch", "formula": "y ~ arm"}}}, {"y": Y, "arm": arm}
    )
    assert list(row.estimates.loc[0, ["estimand", "estimate"]]) == ["arm", pytest.approx(3.075)]


def test_one_group_of_welch_is_one_sample():
    row = fit({"y": Y, "arm": 3 * ARM}, "fit.mean(arm=3)", procedure="welch", formula="y ~ arm")
    assert [row.lower, row.upper] == pytest.approx(stats.ttest_1samp(Y[4:], 0).confidence_interval())


def test_a_correlation_at_its_own_limit_has_the_level_as_its_p_value():
    data, keys = {"y": Y, "x": np.arange(8)}, {"procedure": "pearson", "formula": "y ~ x"}
    lower = fit(data, "fit.correlation", **keys).lower
    assert fit(data, "fit.correlation", h0=lower, **keys).p_value == pytest.approx(0.05)


@pytest.mark.parametrize("name", METHODS)
def test_an_empty_group_or_constant_data_get_a_status(name):
    procedure, formula, *estimates = METHODS[name]
    varied = {"y": Y, "k": ARM[::-1], "event": Y > 3}, dict.fromkeys(["arm", "g", "x"], ARM)
    lonely, flat = (
        fit(
            varied[0] | varied[1] | dict.fromkeys(side, np.full(8, 0.1)),
            *estimates,
            procedure=procedure,
            formula=formula,
        )
        for side in varied[::-1]
    )
    assert lonely.status == ("ok" if "~ 1" in formula or procedure == "shapiro" else "singular")
    special = {
        "t_test": "boundary",
        "welch": "boundary",
        "one_sample": "boundary",
        "fisher": "ok",
        "signed_rank": "ok",
    }
    assert flat.status == special.get(name, "singular")


def study_of(method, **rest):
    return {
        "seed": 1,
        "factors": {"n": 10},
        "data": {"y": "bernoulli(0.3)"},
        "methods": {"m": method},
        **rest,
    }


def test_without_estimates_a_run_has_the_test_alone(tmp_path):
    data = {"arm": "seq(n) % 2", "y": "normal(arm)"}
    study = study_of({"procedure": "t_test", "formula": "y ~ arm"}, data=data, replicates=2000)
    summary = simstudy.run(study, tmp_path, jobs=1, report=False, progress=False).summary
    row = summary.set_index(["estimand", "measure"]).loc["arm", "rejection"]
    power = stats.ncf.sf(stats.f.isf(0.05, 1, 8), 1, 8, 2.5)
    assert abs(row.value - power) < 4 * row.mcse


def test_enumeration_reaches_one_sample_of_zeros_and_ones():
    method = {"procedure": "t_test", "formula": "y ~ 1", "estimates": {"p": "fit.mean"}}
    scenario = make_plan(study_of(method, estimands={"p": 0.3})).scenarios[0]
    (exact,) = enumerate_cases(list(find_cases(scenario, {}).values()))
    p = np.arange(11) / 10
    covers = np.abs(p - 0.3) <= stats.t.isf(0.025, 9) * np.sqrt(p * (1 - p) / 9)
    assert exact["p", "coverage"] == pytest.approx(stats.binom.pmf(range(11), 10, 0.3) @ covers)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"procedure": "t_test", "formula": "y ~ x"}, "x must have two values"),
        ({"procedure": "wilcoxon", "formula": "y ~ arm + x"}, "y ~ arm for two"),
        ({"procedure": "fisher", "formula": "y ~ arm"}, "use chi_square"),
        ({"procedure": "levene", "formula": "y ~ arm", "estimates": {"a": "coef.arm"}}, "takes no estimates"),
        ({"procedure": "welch", "formula": "y ~ arm", "weights": "x"}, "takes no weights"),
        ({"procedure": "welch", "formula": "y ~ arm", "estimates": {"a": "mean(y)"}}, "an average"),
        ({"procedure": "pearson", "formula": "y ~ x", "estimates": {"a": "coef.x"}}, "fit.correlation"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(InputError, match=message):
        simstudy.fit_data({"methods": {"m": keys}}, {"y": Y, "arm": ARM, "x": np.arange(8)})


GRADES = ["poor", "fair", "good", "best"]
GRADED = data_sets(40, 1, arm="bernoulli(0.5)", y="where(uniform() < 0.1, NA, binomial(3, 0.3 + 0.3*arm))")


def _graded(levels, ordered=True):
    codes = np.nan_to_num(GRADED["y"][0], nan=-1).astype(int)
    return {"arm": GRADED["arm"][0], "y": pd.Categorical.from_codes(codes, levels, ordered)}


@pytest.mark.parametrize("levels", [GRADES, [7, 1, 5, 2]])
def test_an_ordered_factor_counts_as_the_positions_of_its_levels(levels):
    methods = {name: {"procedure": name, "formula": "y ~ arm"} for name in ("wilcoxon", "kruskal_wallis")}
    methods["spearman"] = {"procedure": "spearman", "formula": "arm ~ y"}
    methods["ordinal"] = {"family": "ordinal", "formula": "y ~ arm", "subset": "arm < 2"}
    ours, numbers = (
        simstudy.fit_data({"methods": methods}, data).estimates
        for data in (_graded(levels), {name: column[0] for name, column in GRADED.items()})
    )
    assert set(ours.status) == {"ok"}
    pd.testing.assert_frame_equal(ours, numbers)


@pytest.mark.parametrize(
    ("ordered", "keys", "message"),
    [
        (False, {"procedure": "wilcoxon"}, "y is text, which has no order"),
        (False, {"family": "ordinal"}, "y is text, which has no order"),
        (True, {"procedure": "wilcoxon", "formula": "y ~ 1"}, "y is text"),
        (True, {"procedure": "t_test"}, "y is text"),
    ],
)
def test_a_factor_is_refused_where_its_order_is_unknown_or_not_enough(ordered, keys, message):
    with pytest.raises(InputError, match=message):
        simstudy.fit_data({"methods": {"m": {"formula": "y ~ arm"} | keys}}, _graded(GRADES, ordered))


def test_long_samples_of_unequal_lengths_agree_with_scipy():
    """Their medians are selected and not sorted, and Fisher's test leaves out tables too rare to count."""
    data = data_sets(
        4000, 4, arm="bernoulli(0.4)", y="where(uniform() < 0.1, NA, normal(arm / 4, 1 + arm / 20))"
    )
    ours = [
        fit_all(data, "median(y)").estimate,
        fit_all(data, procedure="levene", formula="y ~ arm").p_value,
        fit_all(data, procedure="fisher", formula="I(y > 0) ~ arm").p_value,
    ]
    for found, y, arm in zip(np.transpose(ours), data["y"], data["arm"], strict=True):
        groups = [y[(arm == k) & ~np.isnan(y)] for k in (0, 1)]
        table = [np.bincount(each > 0) for each in groups]
        theirs = np.nanmedian(y), stats.levene(*groups).pvalue, stats.fisher_exact(table).pvalue
        np.testing.assert_allclose(found, theirs, rtol=1e-8)
