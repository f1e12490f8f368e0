"""Methods that have only estimates, against closed forms."""

import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy.errors import InputError
from simstudy.exact.cases import find_cases
from simstudy.exact.enumeration import enumerate_cases
from simstudy.study.build import make_plan

RNG = np.random.default_rng(1)
DATA = {"y": RNG.gamma(2, size=30), "x": RNG.gamma(3, size=30), "g": np.arange(30) // 3}
Y, X = DATA["y"], DATA["x"]


def fit(estimate, data=DATA, **keys):
    study = {
        "estimands": {"a": {"truth": 2, "h0": 2}},
        "methods": {"m": {"estimates": {"a": estimate}, **keys}},
    }
    return simstudy.fit_data(study, data).estimates.iloc[0]


def test_there_is_no_se_unless_asked_for():
    row = fit("median(y)")
    assert row.estimate == pytest.approx(np.median(Y))
    assert np.isnan([row.se, row.lower, row.p_value]).all() and row.status == "ok" and row.n_used == 30


def test_the_stacked_se_of_a_ratio_of_means_by_row_and_by_cluster():
    influence = (Y - Y.mean() / X.mean() * X) / X.sum()
    by_cluster = np.linalg.norm(influence.reshape(10, 3).sum(axis=1))
    expected = {"stacked": np.linalg.norm(influence), "stacked(g)": by_cluster}
    for se, value in (expected | {"cluster(g)": by_cluster * np.sqrt(10 / 9)}).items():
        assert fit("mean(y) / mean(x)", se=se).se == pytest.approx(value, 1e-6)


@pytest.mark.parametrize(
    ("estimate", "keys"),
    [
        ({"estimate": "mean(y)", "se": "sd(y) / sqrt(n)", "df": "n - 1"}, {}),
        ({"estimate": "mean(y)", "se": "sd(y) / sqrt(n)"}, {"interval": "t"}),
        ("mean(y)", {"se": "hc1", "interval": "t"}),
    ],
)
def test_a_t_test_can_be_written_out(estimate, keys):
    row, test = fit(estimate, **keys), stats.ttest_1samp(Y, 2)
    assert [row.lower, row.upper, row.p_value] == pytest.approx([*test.confidence_interval(), test.pvalue])


def test_missing_rows_are_skipped():
    row = fit("mean(y)", {"y": np.r_[Y, np.nan, np.nan]}, se="stacked")
    assert [row.estimate, row.se, row.n_used] == pytest.approx([Y.mean(), Y.std() / np.sqrt(30), 30])


def test_the_bootstrap_goes_around_it():
    assert fit("mean(y)", se="bootstrap", resamples=4000).se == pytest.approx(Y.std() / np.sqrt(30), 0.05)
    row = fit("median(y)", interval="bootstrap")
    assert row.lower < row.estimate < row.upper


def test_statuses():
    assert fit("mean(y) / sum(y < 0)").status == "infinite"
    assert fit("log(-mean(y))").status == "error"
    assert (
        fit({"estimate": "mean(y)", "lower": 2, "upper": 1}).message == "its lower limit is above the upper"
    )
    assert fit({"estimate": "mean(y)", "lower": 1, "upper": "inf"}).upper == np.inf


@pytest.mark.parametrize(
    ("estimate", "keys", "message"),
    [
        ("median(y)", {"se": "stacked"}, "no formula for median"),
        ("mean(y)", {"interval": "t"}, "needs a standard error"),
        ("coef.x", {}, "needs a family"),
        ({"se": 1}, {}, "give the estimate too"),
        ({"estimate": 1, "lower": 0}, {}, "both lower and upper"),
        ({"estimate": "mean(y)", "se": 1}, {"se": "stacked"}, "its own se"),
        ({"estimate": "mean(y)", "lower": 0, "upper": 9}, {"interval": "bootstrap"}, "would replace"),
        ("mean(y)", {"link": "log"}, "takes no link"),
    ],
)
def test_refusals(estimate, keys, message):
    with pytest.raises(InputError, match=message):
        fit(estimate, **keys)


def exact(draw, estimate):
    study = {"factors": {"n": 8}, "data": {"y": draw}, "estimands": {"p": 0.3}}
    scenario = make_plan(study | {"methods": {"m": {"estimates": {"p": estimate}}}}).scenarios[0]
    return enumerate_cases(list(find_cases(scenario, {}).values()))


def test_enumeration_reaches_what_depends_on_the_total_alone():
    assert exact("poisson(0.3)", "(sum(y) + 1)/(n + 2)")[0]["p", "bias"] == pytest.approx(3.4 / 10 - 0.3)
    assert exact("bernoulli(0.3)", "var(y)")[0]["p", "bias"] == pytest.approx(0.21 - 0.3)
    assert exact("poisson(0.3)", "var(y)") == exact("bernoulli(0.3)", "mean(cumsum(y))") == []


@pytest.mark.parametrize(("count", "status"), [("n", "error"), ("sum(not is_missing(y))", "ok")])
def test_n_is_not_taken_for_the_rows_that_an_average_used(count, status):
    row = fit({"estimate": "mean(y)", "se": f"sd(y) / sqrt({count})"}, {"y": [1, np.nan, 3, 5]})
    assert row.status == status
    assert row.se == pytest.approx(2 / 3**0.5 if status == "ok" else np.nan, nan_ok=True)


def test_a_weighted_mean_does_not_count_the_weights_of_missing_rows():
    data = {"y": [1, np.nan, 3, 5], "w": [1, 2, 1, 2]}
    assert fit("sum(w*y) / sum(w)", data).status == "error"
    assert fit("sum(w*y) / sum(w)", data, subset="not is_missing(y)").estimate == 3.5
    assert fit("sum(y) / sum(not is_missing(y))", data).estimate == 3
    assert fit("sum(w*y) / sum(1)", data).estimate == 3.5


def test_one_side_settles_a_condition_though_the_other_is_missing():
    data = {"x": [np.nan, np.nan, 1, 20], "a": [1, 0, 0, 0], "y": [1, 2, 4, 8]}
    totals = {"is_missing(x) or x < 10": 7, "x > 10 or a == 1": 9, "not (x > 10 and a == 1)": 14}  # as in R
    assert {each: fit("sum(y)", data, subset=each).estimate for each in totals} == totals
