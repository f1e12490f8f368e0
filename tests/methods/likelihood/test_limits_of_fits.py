"""Estimates on the boundary, and estimates that do not exist."""

import numpy as np
import pytest
from fitting import data_sets, fit, fit_all
from scipy import optimize, stats

INF = np.inf


@pytest.mark.parametrize(
    ("family", "parameter", "extra"),
    [
        ("binomial", "p", {"trials": 10}),
        ("beta_binomial", "p", {"trials": 10}),
        ("extended_beta_binomial", "p", {"trials": 10}),
        ("poisson", "mean", {}),
        ("negative_binomial", "mean", {}),
        ("tweedie", "mean", {}),
    ],
)
def test_all_zero_data(family, parameter, extra):
    rows = fit_all(
        {"y": [0] * 6}, f"fit.{parameter}", "coef.Intercept", family=family, formula="y ~ 1", **extra
    )
    natural, intercept = rows.itertuples()
    assert (natural.estimate, natural.se, natural.lower, natural.upper, natural.status) == (
        0,
        0,
        0,
        0,
        "boundary",
    )
    assert (intercept.estimate, intercept.lower, intercept.upper, intercept.p_value) == (-INF, -INF, INF, 1)
    assert (intercept.status, intercept.loglik) == ("infinite", pytest.approx(0))


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "tweedie"])
def test_an_all_zero_group_leaves_the_other_group_its_fit(family):
    y = [0, 9, 1, 4, 14, 0, 2, 3]
    rows = fit_all(
        {"y": [0, 0, 0, *y], "x": [0] * 3 + [1] * 8},
        "coef.x",
        "coef.Intercept + coef.x",
        family=family,
        formula="y ~ x",
    )
    alone = fit({"y": y}, "coef.Intercept", family=family, formula="y ~ 1")
    slope, total = rows.itertuples()
    assert (slope.estimate, slope.status, total.status) == (INF, "infinite", "boundary")
    assert (total.estimate, total.se, total.loglik) == pytest.approx(
        (alone.estimate, alone.se, alone.loglik), rel=1e-6
    )


@pytest.mark.parametrize("family", ["exponential", "weibull"])
def test_a_group_with_no_event(family):
    data = {"t": [1, 2, 4, 3, 5, 5], "d": [1, 1, 1, 0, 0, 0], "x": [0, 0, 0, 0, 1, 1]}
    rows = fit_all(data, "coef.x", "exp(coef.x)", "coef.Intercept", family=family, formula="t ~ x", event="d")
    alone = fit(
        {k: v[:4] for k, v in data.items()}, "coef.Intercept", family=family, formula="t ~ 1", event="d"
    )
    assert list(rows.estimate) == pytest.approx([-INF, 0, alone.estimate])
    none = fit({"t": [1, 2, 3], "d": [0, 0, 0]}, "fit.rate", family=family, formula="t ~ 1", event="d")
    assert (none.estimate, none.status) == (0, "boundary")


def test_a_weibull_whose_only_event_is_the_last_time_has_no_shape():
    row = fit({"t": [1, 2, 5], "d": [0, 0, 1]}, "fit.shape", family="weibull", formula="t ~ 1", event="d")
    assert (row.estimate, row.status) == (INF, "infinite")


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_a_separated_fit_keeps_its_probabilities_and_its_profile(link):
    data = {"y": [0, 1, 0, 0, 1, 1, 1, 1], "x": [0] * 5 + [1] * 3}
    method = {"family": "bernoulli", "formula": "y ~ x", "link": link}
    rows = fit_all(data, "coef.x", "fit.p(x=1)", "fit.p(x=1) - fit.p(x=0)", "mean(fit.p)", **method)
    assert list(rows.estimate) == pytest.approx([INF, 1, 0.6, 5 / 8])
    assert list(rows.status) == ["infinite", "boundary", "boundary", "boundary"]
    assert rows.se.iloc[2] == pytest.approx(np.sqrt(0.24 / 5), rel=1e-6)
    row = fit(data, "coef.x", interval="profile", test="lr", **method)
    deviance = 2 * (
        stats.bernoulli.logpmf(data["y"][:5], 0.4).sum() - stats.bernoulli.logpmf(data["y"], 5 / 8).sum()
    )
    assert (row.p_value, row.upper) == (pytest.approx(stats.chi2.sf(deviance, 1)), INF)
    held = fit(data, "coef.Intercept", **method | {"formula": "y ~ 1", "offset": f"{row.lower} * x"})
    assert 2 * (row.loglik - held.loglik) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-5)


def tendency(walls, goal):
    """By linear programming: where goal·d can go in the cone walls·d ≥ 0."""
    up, down = (
        -optimize.linprog(-s * goal, -walls, np.zeros(len(walls)), bounds=(-1, 1)).fun > 1e-7 for s in (1, -1)
    )
    return np.nan if up and down else INF if up else -INF if down else 0


@pytest.mark.parametrize("first", ["normal()", "categorical([0.3, 0.3, 0.4])"])
def test_separation_agrees_with_linear_programming(first):
    data = data_sets(11, 120, a=first, b="bernoulli(0.5)", c="normal()", y="bernoulli(expit(1.5*a - 1 + b))")
    rows = fit_all(
        data, "coef.Intercept", "coef.a", "coef.b", "coef.c", family="bernoulli", formula="y ~ a + b + c"
    )
    assert 0.2 < (rows.status == "infinite").mean() < 0.8
    for r in range(120):
        x = np.column_stack([np.ones(11), data["a"][r], data["b"][r], data["c"][r]])
        if np.linalg.matrix_rank(x) == 4:
            expected = [tendency(x * (2 * data["y"][r, :, None] - 1), goal) for goal in np.eye(4)]
            ours = rows.loc[r]
            assert set(ours.status) <= {"ok", "boundary", "infinite"}
            np.testing.assert_array_equal(np.where(ours.status == "infinite", ours.estimate, 0), expected)


def test_a_category_that_one_group_lacks():
    data = {"y": [0, 0, 1, 2, 2, 2, 0, 1, 1], "x": [0] * 6 + [1] * 3}
    rows = fit_all(
        data,
        "coef[2].x",
        "coef[1].x",
        "fit.p(x=1)[1]",
        "fit.p(x=1)[2]",
        family="categorical",
        formula="y ~ x",
    )
    assert list(rows.estimate) == pytest.approx([-INF, np.log(4), 2 / 3, 0])
    assert rows.se.iloc[1] == pytest.approx(np.sqrt(1 / 2 + 1 + 1 + 1 / 2))


def test_no_overdispersion_gives_the_binomial_and_poisson_fits():
    data = {"y": [3, 4, 3, 5, 4, 4, 6, 5], "x": np.arange(8)}
    for wide, narrow, second, limit, extra in (
        ("beta_binomial", "binomial", "fit.gamma", (0, "boundary"), {"trials": 10}),
        ("negative_binomial", "poisson", "fit.size", (INF, "infinite"), {}),
    ):
        slope, spread = fit_all(data, "coef.x", second, family=wide, formula="y ~ x", **extra).itertuples()
        plain = fit(data, "coef.x", family=narrow, formula="y ~ x", **extra)
        assert (slope.estimate, slope.se, slope.loglik) == pytest.approx(
            (plain.estimate, plain.se, plain.loglik)
        )
        assert (slope.status, (spread.estimate, spread.status)) == ("boundary", limit)
    assert fit(data, "fit.gamma", family="beta_binomial", formula="y ~ 1", trials=10).se == 0


def test_data_exactly_as_spread_as_the_simpler_model_are_on_the_boundary():
    y = data_sets(6, 3000, y="binomial(4, 0.4)")["y"]
    total, squares = y.sum(axis=1), 6 * (y * y).sum(axis=1) - y.sum(axis=1) ** 2
    for method, estimate, limit, excess in (
        ({"family": "negative_binomial"}, "fit.size", INF, squares - 6 * total),
        ({"family": "beta_binomial", "trials": 4}, "fit.gamma", 0, 4 * squares - total * (24 - total)),
    ):
        assert (excess == 0).sum() > 10
        rows = fit_all({"y": y}, estimate, formula="y ~ 1", **method)
        assert list(rows.estimate == limit) == list(excess <= 0)


def test_all_or_none_litters_have_an_infinite_gamma():
    rows = fit_all(
        {"y": [0, 0, 0, 5, 5]}, "fit.gamma", "fit.p", family="beta_binomial", formula="y ~ 1", trials=5
    )
    assert list(rows.estimate) == pytest.approx([INF, 0.4])
    assert rows.se.iloc[1] == pytest.approx(np.sqrt(0.24 / 5), rel=1e-5)


def test_a_group_without_overdispersion_under_a_second_formula():
    data = {"y": [0, 9, 1, 14, 2, 4, 4, 5, 4, 3], "x": [0] * 5 + [1] * 5}
    rows = fit_all(
        data, "size_coef.x", "fit.size(x=0)", family="negative_binomial", formula="y ~ x", size="~ x"
    )
    alone = fit({"y": data["y"][:5]}, "fit.size", family="negative_binomial", formula="y ~ 1")
    assert list(rows.estimate) == pytest.approx([INF, alone.estimate])


def test_the_extended_beta_binomial_stops_at_its_least_gamma():
    p, gamma = fit_all(
        {"y": [3, 3, 4, 3, 3]},
        "fit.p",
        "fit.gamma",
        family="extended_beta_binomial",
        formula="y ~ 1",
        trials=10,
    ).itertuples()
    assert (gamma.estimate, gamma.status) == (pytest.approx(-p.estimate / 9, rel=1e-8), "boundary")


@pytest.mark.parametrize(
    ("link", "y", "p"),
    [
        ("identity", [0, 4], [0, 0.4]),
        ("log", [3, 10], [0.3, 1]),
        ("log", [0, 10], [0, 1]),
        ("log", [0, 0], [0, 0]),
    ],
)
def test_a_link_that_can_leave_the_domain_stops_at_its_edge(link, y, p):
    rows = fit_all(
        {"y": y, "x": [0, 1]},
        "fit.p(x=0)",
        "fit.p(x=1)",
        family="binomial",
        formula="y ~ x",
        trials=10,
        link=link,
    )
    assert list(rows.estimate) == pytest.approx(p, abs=1e-9)
    assert list(rows.se) == pytest.approx(np.sqrt(np.multiply(p, 1 - np.array(p)) / 10), rel=1e-6, abs=0)
    assert set(rows.status) == {"boundary"}


@pytest.mark.parametrize(
    ("family", "second", "limit"), [("normal", "sd", 0), ("lognormal", "sdlog", 0), ("gamma", "shape", INF)]
)
def test_an_exact_fit(family, second, limit):
    rows = fit_all(
        {"y": [0.3, 0.3, 7, 7], "x": [0, 0, 1, 1]}, f"fit.{second}", "coef.x", family=family, formula="y ~ x"
    )
    assert rows.estimate.iloc[0] == limit
    assert list(rows.iloc[1][["se", "status", "loglik"]]) == [0, "boundary", INF]


@pytest.mark.parametrize(
    "method",
    [
        {"family": "normal", "estimator": "ols"},
        {"family": "normal", "se": "hc3"},
        {"family": "poisson", "se": "hc0"},
        {"family": "poisson", "estimator": "quasi", "interval": "wald_link"},
    ],
)
def test_rounding_error_in_an_exact_fit_rejects_nothing(method):
    data = {
        "y": np.arange(1, 41)[:, None] * np.ones(20),
        "t": [0] * 7 + [1] * 13,
        "x": np.sqrt(np.arange(20)) * 1e-5,
    }
    rows = fit_all(data, "coef.t", "coef.x", formula="y ~ t + x", **method)
    assert rows[["estimate", "se", "lower", "upper", "p_value"]].drop_duplicates().to_numpy().tolist() == [
        [0, 0, 0, 0, 1]
    ]


def test_as_many_rows_as_coefficients_is_an_exact_fit():
    data = data_sets(2, 2000, x="normal()", y="normal(x)")
    rows = fit_all(data, "coef.x", family="normal", formula="y ~ x", estimator="ols")
    assert set(rows.status) == {"boundary"}
    assert rows.se.isna().all()
    np.testing.assert_allclose(rows.estimate, (np.diff(data["y"]) / np.diff(data["x"]))[:, 0], rtol=1e-8)


def test_a_risk_ratio_that_the_data_leave_open_is_still_positive():
    row = fit(
        {"y": [0, 0], "x": [0, 1]},
        "fit.p(x=1) / fit.p(x=0)",
        family="binomial",
        formula="y ~ x",
        trials=6,
        interval="profile",
    )
    assert (np.isnan(row.estimate), row.lower, row.upper) == (True, pytest.approx(0, abs=1e-6), INF)


def test_a_truncated_normal_has_no_maximum_exactly_when_the_data_are_as_spread_as_an_exponential():
    data = data_sets(20, 2000, y="truncated_normal(mean=-2, sd=1, lower=0)")
    rows = fit_all(data, "fit.mean", "fit.sd", family="truncated_normal", formula="y ~ 1", lower=0)
    mean, sd = rows.iloc[:2000], rows.iloc[2000:]
    spread = data["y"].std(axis=1) >= data["y"].mean(axis=1)
    assert spread.mean() > 0.05
    assert list(mean.status) == list(np.where(spread, "infinite", "ok"))
    assert (set(mean.estimate[spread]), set(sd.estimate[spread])) == ({-INF}, {INF})
    np.testing.assert_allclose(mean.loglik[spread], -20 * (1 + np.log(data["y"][spread].mean(axis=1))))


def test_a_doubly_truncated_normal_has_no_maximum_for_u_shaped_data():
    rows = fit_all(
        {"y": [0.05, 0.1, 0.9, 0.95, 0.99]},
        "fit.mean",
        "fit.sd",
        family="truncated_normal",
        formula="y ~ 1",
        lower=0,
        upper=1,
    )
    assert list(rows.estimate) == [INF, INF]


@pytest.mark.parametrize("hold", [{}, {"power": 1.5}])
def test_a_tweedie_whose_one_positive_value_is_separated_fits_it_exactly(hold):
    data = {"x": [0.0, 1, 2, 3, 4], "y": [0, 0, 0, 0, 2.5]}
    estimates = "coef.x", "fit.mean(x=4)", "fit.dispersion"
    rows = fit_all(data, *estimates, family="tweedie", formula="y ~ x", hold=hold)
    assert rows.estimate.tolist() == pytest.approx([INF, 2.5, 0])
    assert rows.status.tolist() == ["infinite", "boundary", "boundary"]
    assert (rows.loglik == INF).all()


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_the_score_test_of_an_exact_fit_has_the_statistic_n(scale):
    # The statistic is n times the squared correlation, and needs only the fit under h0.
    x = np.array([0.0, 1, 2, 3, 5])
    data = {"x": x, "y": scale * (3 + 2 * x)}
    row = fit(data, "coef.x", family="normal", formula="y ~ x", test="score")
    assert (row.status, row.p_value) == ("boundary", pytest.approx(stats.chi2.sf(5, 1)))
    assert fit(data, "coef.x", family="normal", formula="y ~ x", test="lr").p_value == 0


@pytest.mark.parametrize(
    ("y", "method"),
    [
        ([2, 0, 4, 3, 2, 3, 5, 2, 9, 9, 11, 1, 2, 7, 5, 2], {"family": "negative_binomial", "size": "~ g"}),
        ([3, 5, 3, 0, 1, 3, 2, 2, 0, 9, 4, 4, 5, 8, 8, 0], {"family": "negative_binomial", "size": "~ g"}),
        (
            [2, 4, 2, 2, 3, 7, 1, 0, 5, 4, 3, 5, 2, 3, 4, 2],
            {"family": "beta_binomial", "gamma": "~ g", "trials": 8},
        ),
    ],
)
def test_a_profile_where_one_group_is_not_overdispersed(y, method):
    y, spread = np.reshape(y, (2, 1, 8)), np.geomspace(1e-2, 1e7, 3000)[:, None]

    def loglik(eta, group):
        if "trials" in method:
            p = 1 / (1 + np.exp(-eta))
            return stats.betabinom.logpmf(group, 8, p * spread, (1 - p) * spread).sum(axis=1).max()
        return stats.nbinom.logpmf(group, spread, spread / (spread + np.exp(eta))).sum(axis=1).max()

    def p_value(slope):
        best = optimize.minimize_scalar(lambda a: -loglik(a, y[0]) - loglik(a + slope, y[1]), bounds=(-3, 3))
        return stats.chi2.sf(2 * (row.loglik + best.fun), 1)

    data = {"g": [0] * 8 + [1] * 8, "y": y.ravel()}
    row = fit(data, "coef.g", formula="y ~ g", interval="profile", test="lr", **method)
    assert list(map(p_value, (0, row.lower, row.upper))) == pytest.approx([row.p_value, 0.05, 0.05], rel=1e-3)


@pytest.mark.parametrize("unit", [1e-10, 1e5, 1e10])
@pytest.mark.parametrize("link", ["log", "identity"])
def test_quasi_poisson_fits_at_a_limit_do_not_depend_on_the_units(unit, link):
    data = data_sets(10, 30, g="seq(n) % 2", x="uniform()", y="tweedie(0.3 + g + x, 2, 1.5)")
    method = {"family": "poisson", "estimator": "quasi", "formula": "y ~ g + x", "interval": "profile"}
    plain, scaled = (
        fit_all(data | {"y": data["y"] * each}, "fit.mean(g=1, x=0.5)", link=link, **method)
        for each in (1, unit)
    )
    assert scaled.status.tolist() == plain.status.tolist()
    for column in ("estimate", "lower", "upper"):
        assert (scaled[column] / unit).tolist() == pytest.approx(plain[column].tolist(), 1e-4, 1e-6, True)


def test_the_stratified_score_test_stands_where_a_stratum_has_no_event():
    data = data_sets(40, 100, s="seq(n) % 5", x="seq(n) > 20", y="bernoulli(expit(-1.5 + x))")
    rows = fit_all(data, "coef.x", family="bernoulli", formula="y ~ x + C(s)", test="score")
    y = data["y"].reshape(100, 8, 5)
    share = y.mean(axis=1)
    statistic = (y[:, 4:].sum(axis=1) - 4 * share).sum(axis=1) ** 2 / (2 * share * (1 - share)).sum(axis=1)
    assert (rows.status == "boundary").any()
    assert rows.p_value.to_numpy() == pytest.approx(stats.chi2.sf(statistic, 1))


@pytest.mark.parametrize(
    ("second", "method"),
    [
        ("shape", {"family": "weibull", "event": "y > 0 and g == 0"}),
        ("dispersion", {"family": "tweedie", "hold": {"power": 1.5}}),
    ],
)
def test_a_group_that_drops_out_leaves_only_its_own_second_parameter_open(second, method):
    y = [1, 2, 3, 4, 2.5, 1.5, 0.5, 3.3]
    data = {"g": [0] * 8 + [1] * 8, "y": y + (y if second == "shape" else [0] * 8)}
    estimates = f"fit.{second}(g=0)", f"fit.{second}(g=1)"
    kept, gone = fit_all(data, *estimates, formula="y ~ g", **{second: "~ g"}, **method).iloc
    alone = fit({"g": [0] * 8, "y": y}, f"fit.{second}", formula="y ~ 1", **method)
    assert (kept.estimate, kept.se) == pytest.approx((alone.estimate, alone.se))
    assert (kept.status, gone.status, np.isnan(gone.estimate)) == ("boundary", "infinite", True)


def test_with_a_formula_for_gamma_the_extended_beta_binomial_is_the_plain_one():
    data = data_sets(16, 40, g="seq(n) % 2", y="beta_binomial(6, 0.3, 0.1)")
    plain, extended = (
        fit_all(data, "coef.g", family=family, trials=6, formula="y ~ g", gamma="~ g")
        for family in ("beta_binomial", "extended_beta_binomial")
    )
    assert set(extended.status) == {"ok", "boundary"}
    assert extended.estimate.tolist() == pytest.approx(plain.estimate.tolist(), abs=1e-6)


def test_separation_does_not_hide_that_an_estimate_needs_a_missing_level():
    data = {"y": [0, 0, 0, 1, 0, 1, 1], "g": [0, 0, 0, 1, 1, 1, 2], "x": [1, 2, 3, 1, 2, 3, np.nan]}
    estimates = "fit.p(g=2, x=1) - fit.p(g=1, x=1)", "mean(fit.p(g=2))", "mean(fit.p(g=1) - fit.p(g=0))"
    rows = fit_all(data, *estimates, family="bernoulli", formula="y ~ C(g) + x")
    assert rows.status.tolist() == ["singular", "singular", "boundary"]
    assert rows.estimate.iloc[2] == pytest.approx(2 / 3)


def test_a_level_without_trials_is_a_missing_level():
    data = {"y": [0, 0, 1, 2, 3, 1], "N": [0, 0, 3, 4, 4, 4], "g": [2, 2, 0, 0, 1, 1]}
    method = {"family": "binomial", "trials": "N", "formula": "y ~ C(g)", "tests": {"any": "y ~ 1"}}
    effect, test = fit_all(data, 'coef["g[1]"]', **method).iloc
    assert effect.estimate == pytest.approx(np.log(4 / 3))
    assert test.p_value == pytest.approx(stats.chi2_contingency([[3, 4], [4, 4]], False, "log-likelihood")[1])


def test_a_level_with_one_row_spoils_only_its_own_slope():
    data = {"g": [0, 0, 0, 1, 1, 1, 2], "x": [1, 2, 3, 1, 2, 4, 2], "y": [1, 3, 2, 5, 4, 8, 1]}
    rows = fit_all(data, "coef.x", 'coef["g[2]:x"]', family="normal", formula="y ~ C(g) * x")
    assert (rows.estimate.iloc[0], rows.status.tolist()) == (pytest.approx(0.5), ["ok", "singular"])


def test_a_factor_with_one_level_has_nothing_to_test():
    row = fit({"y": [1, 2, 4, 3], "g": ["a"] * 4}, family="normal", formula="y ~ g", tests={"any": "y ~ 1"})
    assert np.isnan(row.p_value)
    assert "cannot be computed" in row.message


def test_a_truncated_normal_has_a_maximum_just_short_of_the_exponential():
    y = stats.expon.ppf((np.arange(200) + 0.5) / 200)
    power = optimize.brentq(lambda k: stats.variation(y**k) - 0.9995, 0.9, 1.1)
    rows = fit_all({"y": y**power}, "fit.mean", "fit.sd", family="truncated_normal", lower=0, formula="y ~ 1")
    mean, sd = rows.estimate
    assert set(rows.status) == {"ok"}
    # In an exponential family, the fitted moments are the sample's.
    grid = np.linspace(0, 40, 400_001)
    density = np.exp(grid * (2 * mean - grid) / (2 * sd * sd))
    moments = [np.trapezoid(grid**k * density) / np.trapezoid(density) for k in (1, 2)]
    assert moments == pytest.approx([np.mean(y**power), np.mean(y ** (2 * power))], rel=1e-6)


def test_a_group_without_events_leaves_a_large_shapes_profile_as_it_is():
    data = {"x": [0, 1] * 3, "d": [1, 0, 1, 0, 0, 0], "y": [0.755, 0.961, 0.811, 0.68, 0.272, 0.281]}
    method = {"family": "weibull", "event": "d", "interval": "profile"}
    both = fit(data, "fit.shape", formula="y ~ x", **method)
    alone = fit({name: column[::2] for name, column in data.items()}, "fit.shape", formula="y ~ 1", **method)
    assert (both.lower, both.upper) == pytest.approx((alone.lower, alone.upper))


@pytest.mark.parametrize("options", [{"se": "hc0"}, {"test": "score"}, {"interval": "profile"}])
@pytest.mark.parametrize(
    "family", ["poisson", "negative_binomial", "tweedie", "beta_binomial", "extended_beta_binomial", "normal"]
)
def test_degenerate_neighbours_leave_a_fit_as_it_is_alone(family, options):
    x = np.array([[0, 0, 1, 1, 0], [0] * 5, [0, 0, 1, 1, 0], [0, 1, 1, 1, 0], [0, 1, 0, 1, 0]])
    y = np.array([[1, 0, 2, 1, 3], [0, 0, 9, 1, 5], [0] * 5, [0, 9, 9, 9, 0], [2, 4, 3, 3, 2]])
    method = {"family": family, "formula": "y ~ x", **options} | ({"trials": 9} if "beta" in family else {})
    columns = ["estimate", "se", "lower", "upper", "p_value"]
    together = fit_all({"x": x, "y": y}, "coef.x", **method)
    for b in (0, 4):
        alone = fit({"x": x[b], "y": y[b]}, "coef.x", **method)
        assert together[columns].iloc[b].tolist() == pytest.approx(alone[columns].tolist(), nan_ok=True)
        assert np.isfinite([alone.se, alone.p_value]).all()


def test_one_group_of_a_truncated_normal_can_tend_to_the_exponential_alone():
    data = data_sets(20, 100, g="(seq(n) > 10) + 0", y="truncated_normal(mean=-g, sd=1, lower=0)")
    method = {"family": "truncated_normal", "lower": 0}
    both = [fit_all(data, f"fit.mean(g={g})", formula="y ~ g", sd="~ g", **method) for g in (0, 1)]
    apart = [fit_all({"y": y}, "fit.mean", formula="y ~ 1", **method) for y in np.hsplit(data["y"], 2)]
    assert (apart[1].status == "infinite").sum() > 5
    for joint, alone in zip(both, apart, strict=True):
        np.testing.assert_allclose(joint.estimate, alone.estimate, rtol=1e-3)
        np.testing.assert_allclose(joint.loglik, apart[0].loglik + apart[1].loglik, atol=1e-7)


def test_all_or_none_litters_have_a_profile_limit_under_the_extended_beta_binomial():
    data = {"x": [0, 1, 1, 1, 0], "y": [0, 9, 9, 9, 0]}
    method = {"formula": "y ~ x", "interval": "profile"}
    litters = fit(data, "coef.x", family="extended_beta_binomial", trials=9, **method)
    units = fit(
        data | {"y": data["x"]}, "coef.x", family="bernoulli", **method
    )  # as γ → ∞, a litter is one trial
    assert (litters.lower, litters.upper) == pytest.approx((units.lower, INF))
