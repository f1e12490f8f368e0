"""Intervals and tests, against closed forms, statsmodels and direct optimisation."""

import numpy as np
import pytest
import statsmodels.api as sm
from fitting import data_sets, fit, fit_all, simulate
from scipy import optimize, special, stats
from statsmodels.stats.proportion import proportion_confint

from simstudy import InputError

CUTOFF = stats.chi2.ppf(0.95, 1)
EVERY_COUNT = {"y": np.arange(9)[:, None]}
JUDGES = {"family": "binomial", "formula": "y ~ 1", "trials": 8}


@pytest.mark.parametrize(
    ("interval", "theirs"),
    [
        ("wilson", "wilson"),
        ("agresti_coull", "agresti_coull"),
        ("clopper_pearson", "beta"),
        ("jeffreys", "jeffreys"),
    ],
)
def test_intervals_for_a_proportion(interval, theirs):
    lower, upper = proportion_confint(np.arange(9), 8, method=theirs)
    lower[0], upper[8] = 0, 1
    for link in ("logit", "probit"):
        rows = fit_all(EVERY_COUNT, "1 - fit.p", interval=interval, link=link, **JUDGES)
        np.testing.assert_allclose([rows.lower, rows.upper], [1 - upper, 1 - lower], atol=1e-12)


def test_wald_link_is_wald_on_the_logit_scale():
    rows = fit_all(EVERY_COUNT, "fit.p", interval="wald_link", h0=0.5, **JUDGES)
    se = np.sqrt(1 / 2 + 1 / 6)
    assert list(rows.loc[2, ["lower", "upper"]]) == pytest.approx(
        special.expit(np.log(1 / 3) + np.array(stats.norm.interval(0.95)) * se)
    )
    assert rows.p_value[2] == pytest.approx(2 * stats.norm.sf(np.log(3) / se))
    assert list(rows.loc[0, ["lower", "upper", "p_value"]]) == [0, 1, 1]


def test_chi_square_interval_and_its_test():
    y = np.array([1.0, 4, 2, 8, 5, 7])
    total = 5 * y.var(ddof=1)
    for estimator in ("ml", "ols"):
        row = fit(
            {"y": y},
            "fit.sd^2",
            family="normal",
            formula="y ~ 1",
            interval="chi_square",
            estimator=estimator,
            h0=3,
        )
        assert (row.upper, row.lower) == pytest.approx(total / np.array(stats.chi2.interval(0.95, 5)))
        assert row.p_value == pytest.approx(2 * stats.chi2.sf(total / 3, 5))


@pytest.mark.parametrize("link", ["logit", "cloglog", "identity"])
def test_profile_and_likelihood_tests_of_a_proportion_at_every_count(link):
    rows = fit_all(EVERY_COUNT, "fit.p", interval="profile", test="lr", h0=0.5, link=link, **JUDGES)
    y = np.arange(9)

    def deviance(p):
        return 2 * (stats.binom.logpmf(y, 8, y / 8) - stats.binom.logpmf(y, 8, p))

    np.testing.assert_allclose(deviance(rows.lower)[1:], CUTOFF, rtol=1e-5)
    np.testing.assert_allclose(deviance(rows.upper)[:-1], CUTOFF, rtol=1e-5)
    assert (rows.lower[0], rows.upper[8]) == pytest.approx((0, 1), abs=1e-6)
    np.testing.assert_allclose(rows.p_value, stats.chi2.sf(deviance(0.5), 1), rtol=1e-5)
    score = fit_all(EVERY_COUNT, "fit.p", test="score", h0=0.3, link=link, **JUDGES)
    np.testing.assert_allclose(score.p_value, stats.chi2.sf((y - 2.4) ** 2 / (8 * 0.21), 1), rtol=1e-5)


def test_profile_of_a_coefficient_agrees_with_refitting_on_an_offset():
    data = {k: v[0] for k, v in data_sets(40, 1, x="normal()", z="normal()", y="bernoulli(expit(x))").items()}

    def loglik(slope):
        return (
            sm.GLM(data["y"], sm.add_constant(data["z"]), sm.families.Binomial(), offset=slope * data["x"])
            .fit()
            .llf
        )

    method = {"family": "bernoulli", "formula": "y ~ x + z"}
    row = fit(data, "exp(coef.x)", interval="profile", test="lr", h0=2, **method)
    assert [2 * (row.loglik - loglik(np.log(end))) for end in (row.lower, row.upper)] == pytest.approx(
        [CUTOFF] * 2
    )
    assert row.p_value == pytest.approx(stats.chi2.sf(2 * (row.loglik - loglik(np.log(2))), 1))
    nested = fit(data, tests={"x": "y ~ z"}, **method)
    assert nested.p_value == pytest.approx(stats.chi2.sf(2 * (row.loglik - loglik(0)), 1))
    assert np.isnan(nested.estimate)
    null = sm.GLM(data["y"], sm.add_constant(data["z"]), sm.families.Binomial()).fit(tol=1e-12)
    assert fit(data, "coef.x", test="score", **method).p_value == pytest.approx(
        null.score_test(data["x"][:, None], observed=False).pvalue
    )


def test_profile_of_a_risk_difference_in_every_two_by_two_table():
    counts = np.array([(a, b) for a in range(7) for b in range(6)])
    table = {"y": counts, "N": [6, 5], "x": [0, 1]}
    method = {"family": "binomial", "formula": "y ~ x", "trials": "N", "interval": "profile", "test": "lr"}
    rows = fit_all(table, "fit.p(x=1) - fit.p(x=0)", **method)

    def deviance(y, difference):
        def loss(p):
            return -stats.binom.logpmf(y, [6, 5], np.clip([p, p + difference], 0, 1)).sum()

        ends = max(0, -difference), min(1, 1 - difference)
        best = optimize.minimize_scalar(loss, bounds=ends, options={"xatol": 1e-11}).fun
        return 2 * (stats.binom.logpmf(y, [6, 5], y / [6, 5]).sum() + min(best, *map(loss, ends)))

    for y, row in zip(counts, rows.itertuples(), strict=True):
        assert row.estimate == pytest.approx(y[1] / 5 - y[0] / 6, abs=1e-9)
        for end, extreme in ((row.lower, -1), (row.upper, 1)):
            if row.estimate == extreme:
                assert end == pytest.approx(extreme, abs=1e-6)
            else:
                assert deviance(y, end) == pytest.approx(CUTOFF, abs=1e-4)
        assert row.p_value == pytest.approx(stats.chi2.sf(deviance(y, 0), 1), abs=1e-4)


def test_profile_of_a_normal_mean_and_score_test_have_their_closed_forms():
    y = np.array([1.0, 4, 2, 8, 5, 7]) * 1e5
    row = fit(
        {"y": y}, "fit.mean", family="normal", formula="y ~ 1", interval="profile", test="score", h0=2e5
    )
    assert row.upper - row.estimate == pytest.approx(y.std() * np.sqrt(np.expm1(CUTOFF / 6)), rel=1e-6)
    assert row.p_value == pytest.approx(stats.chi2.sf(6 * (y.mean() - 2e5) ** 2 / ((y - 2e5) ** 2).mean(), 1))


def test_a_likelihood_ratio_at_a_limit_uses_the_mixture():
    data = data_sets(40, 60, y="binomial(10, 0.3)")
    plain = fit_all(data, "fit.p", family="binomial", formula="y ~ 1", trials=10)
    rows = fit_all(
        data,
        "fit.gamma",
        family="beta_binomial",
        formula="y ~ 1",
        trials=10,
        test="lr",
        interval="profile",
        h0=0,
    )
    at_zero, deviance = rows.estimate == 0, 2 * (rows.loglik - plain.loglik)
    assert 10 < at_zero.sum() < 50
    np.testing.assert_allclose(rows.p_value, np.where(at_zero, 1, stats.chi2.sf(deviance, 1) / 2), rtol=1e-4)
    assert ((rows.lower == 0) == (deviance < CUTOFF)).all()
    assert (rows.upper > rows.estimate).all()


def test_only_coefficients_and_differences_are_tested_against_zero_by_default():
    data = {"y": [1, 3, 2, 7, 4, 9], "x": [0, 0, 0, 1, 1, 1]}
    tested = ["coef.x", "10*coef.x", "fit.mean(x=1) - fit.mean(x=0)", "mean(fit.mean(x=x+1) - fit.mean)"]
    untested = ["exp(coef.x)", "fit.mean(x=1)", "fit.mean(x=1) / fit.mean(x=0)", "1 - fit.mean(x=0)"]
    rows = fit_all(data, *tested, *untested, family="poisson", formula="y ~ x")
    assert list(rows.p_value.notna()) == [True] * 4 + [False] * 4


def test_bootstrap_of_a_proportion_gives_binomial_quantiles():
    data = {"y": [1] * 12 + [0] * 28}
    for resampling in ("nonparametric", "parametric"):
        row = fit(
            data,
            "fit.p",
            family="bernoulli",
            formula="y ~ 1",
            interval="bootstrap",
            resampling=resampling,
            resamples=50_000,
        )
        assert (row.lower, row.upper) == pytest.approx(np.array(stats.binom.interval(0.95, 40, 0.3)) / 40)


def test_bootstrap_of_a_slope_agrees_with_scipy():
    data = {k: v[0] for k, v in data_sets(30, 1, x="normal()", y="normal(x, exp(x))").items()}

    def slope(x, y, axis):
        x = x - x.mean(axis, keepdims=True)
        return (x * y).sum(axis) / (x * x).sum(axis)

    theirs = stats.bootstrap(
        (data["x"], data["y"]), slope, paired=True, method="percentile", n_resamples=30_000, random_state=1
    )
    row = fit(data, "coef.x", family="normal", formula="y ~ x", interval="bootstrap", resamples=30_000)
    assert (row.lower, row.upper) == pytest.approx(
        theirs.confidence_interval, abs=0.1 * theirs.standard_error
    )


def test_the_bootstrap_recomputes_what_a_formula_takes_from_the_data():
    data = data_sets(50, 2, x="normal()", y="normal(2*x)")
    method = {"family": "normal", "interval": "bootstrap", "resamples": 199}
    scaled = fit_all(data, 'coef["scale(x)"]', formula="scale(y) ~ scale(x)", **method)
    spelt = fit_all(data, "coef.x * sd(x) / sd(y)", formula="y ~ x", **method)
    np.testing.assert_allclose(scaled[["lower", "upper"]], spelt[["lower", "upper"]])
    with pytest.raises(InputError, match="also computes from it"):
        fit_all(data, "coef.x * sd(x) / sd(y)", formula="y ~ x", resampling="parametric", **method)


def test_the_bootstrap_centres_on_the_rows_that_the_fit_does():
    data = data_sets(200, 5, x="normal()", y="where(bernoulli(expit(2*x)), NA, normal(x, 0.3))")
    rows = fit_all(
        data, "coef.Intercept", family="normal", formula="y ~ center(x)", interval="bootstrap", resamples=199
    )
    assert ((rows.lower < rows.estimate) & (rows.estimate < rows.upper)).all()


def test_score_tests_of_overdispersed_counts_use_the_expected_information():
    data = {
        k: v[0]
        for k, v in data_sets(30, 1, x="normal()", y="negative_binomial(mean=exp(1 + 1.5*x), size=2)").items()
    }
    x, y = data["x"] - data["x"].mean(), data["y"]
    size = fit(data, "fit.size", family="negative_binomial", formula="y ~ 1").estimate
    statistic = (x @ y) ** 2 / (x @ x) / (y.mean() + y.mean() ** 2 / size)
    row = fit(data, "coef.x", family="negative_binomial", formula="y ~ x", test="score")
    assert row.p_value == pytest.approx(stats.chi2.sf(statistic, 1), rel=1e-4)
    # Tarone's test of the binomial against the beta-binomial.
    y = np.array([0, 1, 5, 2, 6, 1, 3])
    z = (((y - y.mean()) ** 2).sum() / (y.mean() / 8 * (1 - y.mean() / 8)) - 56) / np.sqrt(2 * 7 * 56)
    row = fit({"y": y}, "fit.gamma", family="beta_binomial", formula="y ~ 1", trials=8, test="score", h0=0)
    assert row.p_value == pytest.approx(stats.norm.sf(z), rel=1e-4)


def test_the_bootstrap_resamples_clusters():
    method = {
        "family": "normal",
        "formula": "y ~ 1",
        "interval": "bootstrap",
        "resamples": 199,
        "se": "cluster(g)",
    }
    study = {
        "fixed": {"g": "rep(seq(30), each=5)"},
        "data": {"y": "normal(0, 2, per=g) + normal()"},
        "estimands": {"mean": 0},
        "methods": {"m": method | {"estimates": {"mean": "fit.mean"}}},
    }
    assert simulate(study, 300).covers.mean() == pytest.approx(0.935, abs=0.05)


def test_a_variance_about_a_known_mean_has_n_degrees_of_freedom():
    y = np.array([1, 2.5, 4, 3, 0.7])
    row = fit({"y": y}, "fit.sd^2", family="normal", formula="y ~ 0 + offset(2)", interval="chi_square")
    squares = ((y - 2) ** 2).sum()
    right = squares / 5, *(squares / stats.chi2.ppf([0.975, 0.025], 5))
    assert (row.estimate, row.lower, row.upper) == pytest.approx(right)


def test_a_fit_on_the_edge_of_its_link_has_a_parametric_bootstrap():
    # The first group's mean is 0, so a resample's difference is a Poisson total over the group's size.
    y = np.column_stack([np.zeros((12, 4)), np.arange(48).reshape(12, 4) % 7])
    method = {"family": "poisson", "link": "identity", "formula": "y ~ x", "resampling": "parametric"}
    rows = fit_all({"x": [0] * 4 + [1] * 4, "y": y}, "coef.x", interval="bootstrap", **method)
    right = stats.poisson.ppf([0.025, 0.975], y.sum(axis=1, keepdims=True)) / 4
    assert rows[["lower", "upper"]].to_numpy() == pytest.approx(right, abs=0.51)
