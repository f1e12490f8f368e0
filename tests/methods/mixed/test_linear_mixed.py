"""Linear mixed models, against R, the analysis of variance, and the likelihood written out."""

import numpy as np
import pytest
from fitting import data_sets, fit, fit_all
from mixed_support import DATA, from_r, indicators
from pytest import approx
from scipy import optimize, stats

import simstudy

G = np.repeat(np.arange(6), 4)


def linear(formula, *estimates, data=DATA, **keys):
    return fit_all(data, *estimates, family="normal", formula=formula, **keys)


def restricted_loglik(y, x, covariance):
    inverse = np.linalg.inv(covariance)
    information = x.T @ inverse @ x
    residuals = y - x @ np.linalg.solve(information, x.T @ inverse @ y)
    logs = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(information)[1]
    return -(logs + residuals @ inverse @ residuals + (len(y) - x.shape[1]) * np.log(2 * np.pi)) / 2


def mean_squares(y):
    groups = y.reshape(-1, 6, 4)
    return 4 * groups.mean(axis=2).var(axis=1, ddof=1), groups.var(axis=2, ddof=1).mean(axis=1)


@pytest.mark.parametrize("r", from_r("linear"), ids=lambda r: f"{r.Index} {r.random}")
def test_lmertest_and_pbkrtest_agree(r):
    formula, keys = f"{r.response} ~ t + x + a + {r.random}", {"tests": {"F": f"~ x + {r.random}"}}
    keys |= {"estimator": "reml" if r.reml else "ml"} | (
        {"weights": "w", "se": "model"} if r.weighted else {}
    )
    effect, sd, test = linear(formula, "coef.t", "fit.sd", **keys).itertuples()
    assert effect.status == ("boundary" if r.boundary else "ok")
    assert effect.loglik == approx(r.loglik, abs=1e-7)
    found = effect.estimate, effect.se, effect.p_value, sd.estimate, test.p_value
    assert found == approx((r.estimate, r.se, r.p_value, r.sd, r.f_test), rel=1e-4)
    if not np.isnan(r.kr_se):
        effect, test = linear(formula, "coef.t", df="kenward_roger", **keys).itertuples()
        assert (effect.se, effect.p_value, test.p_value) == approx(
            (r.kr_se, r.kr_p_value, r.kr_f_test), rel=1e-4
        )


def test_balanced_groups_give_the_analysis_of_variance_or_else_the_boundary():
    y = (
        np.random.default_rng(1).normal(size=(300, 24))
        + np.random.default_rng(2).normal(0, 0.4, (300, 6))[:, G]
    )
    between, within = mean_squares(y)
    found = linear("y ~ 1 + (1 | g)", "random_sd.g^2", data={"y": y, "g": G})
    assert found.estimate.to_numpy() == approx(np.maximum(between - within, 0) / 4, abs=1e-6)
    assert list(found.status) == list(np.where(between > within, "ok", "boundary"))
    assert 50 < (found.estimate == 0).sum() < 150
    # A variance is a difference of independent mean squares, on 5 and 18 degrees of freedom.
    inside = between > within
    assert found.se[inside].to_numpy() == approx(
        np.sqrt(2 * between**2 / 5 + 2 * within**2 / 18)[inside] / 4, rel=1e-4
    )


@pytest.mark.parametrize("df", ["satterthwaite", "kenward_roger"])
def test_tests_between_balanced_groups_are_those_of_the_group_means(df):
    g, rng = np.repeat(np.arange(9), 3), np.random.default_rng(3)
    y = rng.normal(size=27) + rng.normal(0, 3, 9)[g]
    found = linear(
        "y ~ C(arm) + (1 | g)", data={"y": y, "g": g, "arm": g // 3}, df=df, tests={"F": "~ (1 | g)"}
    )
    assert found.p_value.item() == approx(stats.f_oneway(*y.reshape(3, 3, 3).mean(axis=2)).pvalue, rel=1e-5)


@pytest.mark.parametrize("df", ["satterthwaite", "kenward_roger"])
def test_the_scale_and_origin_of_the_data_do_not_matter(df):
    moved = DATA | {"x": DATA["x"] * 1e-5 + 2.0, "y": DATA["y"] * 1e4 + 1e9}
    plain, far = (
        linear("y ~ t + x + (1 + x | g) + (1 | h)", "coef.x", 'random_sd["x | g"]', data=data, df=df)
        for data in (DATA, moved)
    )
    assert far[["estimate", "se", "upper"]].to_numpy() == approx(
        1e9 * plain[["estimate", "se", "upper"]].to_numpy(), rel=1e-6
    )


def test_the_spreads_are_the_maximum_of_the_likelihood_and_have_its_curvature():
    names = "random_sd.g", 'random_sd["x | g"]', 'random_cor["1, x | g"]', "random_sd.h", "fit.sd"
    found = linear("y ~ x + (1 + x | g) + (1 | h)", *names)
    x, same_g, same_h = DATA["x"], *(indicators(DATA[each]) @ indicators(DATA[each]).T for each in "gh")

    def loglik(point):
        a, b, rho, c, sd = point
        by_g = a * a + rho * a * b * (x + x[:, None]) + b * b * np.outer(x, x)
        covariance = same_g * by_g + c * c * same_h + sd * sd * np.eye(len(x))
        return restricted_loglik(DATA["y"], np.column_stack([x**0, x]), covariance)

    point, steps = found.estimate.to_numpy(), 1e-3 * np.eye(5)
    hessian = [
        [
            loglik(point + i + j) - loglik(point + i - j) - loglik(point - i + j) + loglik(point - i - j)
            for i in steps
        ]
        for j in steps
    ]
    assert loglik(point) == approx(found.loglik.iloc[0], abs=1e-9)
    assert optimize.approx_fprime(point, loglik) == approx(0, abs=1e-3)
    assert found.se.to_numpy() == approx(np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / -4e-6))), rel=1e-3)


def test_the_higher_of_two_maxima_is_found():
    rng, g = np.random.default_rng(4), np.repeat(np.arange(4), [15, 15, 1, 1])
    y, x, same = rng.normal(size=(150, 32)) * np.where(g > 1, 2.5, 1), np.ones((32, 1)), g == g[:, None]
    found, twice = linear("y ~ 1 + (1 | g)", "coef.Intercept", data={"y": y, "g": g}), 0
    inverses = np.linalg.inv(np.append(0, np.geomspace(1e-3, 100, 60))[:, None, None] * same + np.eye(32))
    total, logs = inverses.sum(axis=(1, 2)), np.linalg.slogdet(inverses)[1]
    for one, loglik in zip(y, found.loglik, strict=True):
        squares = inverses @ one @ one - (inverses @ one @ x[:, 0]) ** 2 / total
        profile = (logs - np.log(total) - 31 * (1 + np.log(2 * np.pi * squares / 31))) / 2
        twice += (np.diff(np.sign(np.diff(profile))) > 0).any()
        assert loglik > profile.max() - 1e-9
    assert twice > 5


@pytest.mark.parametrize("random", ["(0 + x | g)", "(1 + x || g)"])
def test_a_far_maximum_for_the_slopes_of_an_uncentred_covariate_is_found(random):
    rng, g = np.random.default_rng(2), np.repeat(np.arange(3), [4, 10, 2])
    t, x = 1.0 * (g == 1), rng.normal(50, 1, 16)
    y = rng.normal(size=(40, 16)) + rng.normal(0, 2, (40, 3))[:, g] * (x - 50)
    found = linear(f"y ~ t + x + {random}", "coef.t", data={"y": y, "g": g, "t": t, "x": x})
    design, slopes = np.column_stack([np.ones(16), t, x]), (g == g[:, None]) * np.outer(x, x)
    for one, loglik in zip(y, found.loglik, strict=True):
        grid = [(variance, ratio) for variance in (0.5, 1, 2) for ratio in (1, 4, 16)]
        assert loglik > max(restricted_loglik(one, design, v * (np.eye(16) + r * slopes)) for v, r in grid)


@pytest.mark.parametrize("random", ["(1 | g) + (1 | h)", "(1 | g/h)", "(1 + x | g) + (1 | g:h)"])
def test_a_balanced_design_gives_the_same_beside_others_that_are_not(random):
    rng = np.random.default_rng(5)
    g, h = np.repeat(np.arange(5), 8), np.tile(np.arange(4), 10)
    x, y = rng.normal(size=(2, 3, 40))
    y += rng.normal(size=5)[g] + rng.normal(size=4)[h]
    y[1, ::3] = np.nan
    batch = {"x": x, "y": y, "g": np.array([g, g, rng.integers(0, 7, 40)]), "h": h}
    together = linear(f"y ~ x + {random}", "coef.x", data=batch, df="kenward_roger")
    for position, row in enumerate(together.itertuples()):
        kept = ~np.isnan(y[position])
        one = {name: np.broadcast_to(values, y.shape)[position, kept] for name, values in batch.items()}
        (alone,) = linear(f"y ~ x + {random}", "coef.x", data=one, df="kenward_roger").itertuples()
        assert alone[1:8] == approx(row[1:8], abs=1e-8)


def test_small_awkward_designs_all_converge():
    data = data_sets(
        24,
        1500,
        g="categorical([0.4, 0.3, 0.1, 0.1, 0.05, 0.05])",
        x="normal()",
        y="normal(x*normal(0, 2, per=g))",
    )
    for random in ("(1 + x | g)", "(1 + x || g)"):
        assert "not_converged" not in set(linear(f"y ~ x + {random}", "coef.x", data=data).status)


@pytest.mark.parametrize(
    ("formula", "change"),
    [
        ("y ~ x + (1 | g)", {"g": np.arange(112)}),
        ("y ~ x + (1 | g)", {"g": np.zeros(112)}),
        ("y ~ C(g) + x + (1 | g)", {}),
        ("y ~ x + (1 + t | g)", {}),
        ("y ~ x + (1 | g) + (1 | h)", {"h": DATA["g"] + 1}),
        ("y ~ x + (1 | g)", {"y": DATA["g"] ** 2.0}),
        ("y ~ x + z + (1 | g)", {"z": 2 * DATA["x"]}),
    ],
)
@pytest.mark.parametrize("estimator", ["reml", "ml"])
def test_what_the_data_cannot_determine_is_singular(formula, change, estimator):
    assert linear(formula, "coef.x", data=DATA | change, estimator=estimator).status.item() == "singular"


def test_a_correlation_at_its_limit_is_exactly_one_and_without_a_variance_there_is_none():
    g, x = np.repeat(np.arange(8), 4), np.tile([-3.0, -1, 1, 3], 8)
    bend = np.tile([1, -1, -1, 1], 8) * (1 + g % 3)  # which neither an intercept nor a slope explains
    data = {"g": g, "x": x, "y": np.array([bend + (g - 3) * (4 - x), bend])}
    tied, flat = linear("y ~ x + (1 + x | g)", 'random_cor["x, 1 | g"]', data=data).itertuples()
    assert (tied.status, tied.estimate, flat.status) == ("boundary", -1, "singular")


def test_the_residual_variance_can_be_zero():
    data = {"g": np.repeat(np.arange(6), 2), "x": np.array([0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6.0])}
    data["y"] = np.repeat([1, -2, 3, 0, -1, 2], 2) + data["x"] * np.repeat([0.1, -0.2, 1, -1, 2, -2], 2)
    sd, slope = linear("y ~ x + (1 + x || g)", "fit.sd", "coef.x", data=data).itertuples()
    assert (sd.status, sd.estimate) == ("boundary", 0)
    assert slope.estimate == approx(-0.1 / 6, abs=1e-5)


def test_a_category_that_a_sample_lacks_spoils_only_its_own_estimate():
    data = DATA | {"y": np.array([DATA["y"], np.where(DATA["a"] == "c", np.nan, DATA["y"])])}
    keys = {"tests": {"F": "~ x + (1 | g)"}}
    found = linear("y ~ x + a + (1 | g)", "coef.x", 'coef["a[c]"]', data=data, **keys).loc[1]
    alone = linear(
        "y ~ x + a + (1 | g)", "coef.x", data={k: v[DATA["a"] != "c"] for k, v in DATA.items()}, **keys
    )
    assert list(found.status) == ["ok", "singular", "ok"]
    for name in ("p_value", "loglik", "n_parameters"):
        assert found[name].to_numpy()[::2] == approx(alone[name].to_numpy(), abs=1e-8)


def test_likelihood_ratios_use_the_right_fits_and_references():
    def loglik(terms, by):
        return linear(f"noise ~ {terms}", "coef.x", data=data, estimator=by).loglik.item()

    full = "t + x + (1 + x | g) + (1 | h)"
    cases = [
        ("x + (1 + x | g) + (1 | h)", "ml", [1]),
        ("t + x + (1 + x | g)", "reml", [0, 1]),
        ("t + x + (1 | g) + (1 | h)", "reml", [1, 2]),
        ("t + x + (1 + x || g) + (1 | h)", "reml", [1]),
        ("t + x + (1 | h)", "reml", [3]),
        ("x + (1 + x | g)", "ml", [2]),
    ]
    data = DATA | {"noise": 2 * DATA["noise"] + DATA["y"]}
    tests = {str(position): f"~ {case[0]}" for position, case in enumerate(cases)}
    found = linear(f"noise ~ {full}", data=data, test="lr", tests=tests).p_value.to_numpy()
    for p_value, (terms, by, dfs) in zip(found, cases, strict=True):
        statistic = 2 * (loglik(full, by) - loglik(terms, by))
        assert p_value == approx(np.mean([stats.chi2.sf(statistic, df) if df else 0 for df in dfs]), rel=1e-6)
    named = linear(
        f"noise ~ {full}", "coef.t", "random_sd.h^2", 'random_sd["x | g"]', data=data, test="lr", h0=0
    )
    assert named.p_value.to_numpy() == approx(found[:3], rel=1e-6)


def test_the_only_variance_is_tested_against_the_plain_regression():
    y = np.random.default_rng(6).normal(size=(40, 24))
    between, within = mean_squares(y)
    statistic = 23 * np.log((5 * between + 18 * within) / 23) - 5 * np.log(between) - 18 * np.log(within)
    found = linear("y ~ 1 + (1 | g)", data={"y": y, "g": G}, tests={"groups": "y ~ 1"})
    assert found.p_value.to_numpy() == approx(
        np.where(between > within, stats.chi2.sf(statistic, 1) / 2, 1), rel=1e-5
    )


def test_a_ratio_test_of_a_prediction_is_that_of_the_model_with_an_offset():
    found = linear("y ~ t + x + (1 | g)", "exp(fit.mean(t=1, x=2))", estimator="ml", test="lr", h0=2)
    held = linear("y ~ 0 + I(t - 1) + I(x - 2) + offset(log(2) + 0*x) + (1 | g)", "fit.sd", estimator="ml")
    assert found.p_value.item() == approx(stats.chi2.sf(2 * (found.loglik.item() - held.loglik.item()), 1))


def test_the_lognormal_is_the_linear_model_of_the_logarithm():
    logs = linear("y ~ x + (1 | g)", "fit.mean(x=1)", estimator="ml").iloc[0]
    found = fit(DATA, "fit.meanlog(x=1)", family="lognormal", formula="exp(y) ~ x + (1 | g)", estimator="ml")
    assert (found.estimate, found.se, found.loglik) == approx(
        (logs.estimate, logs.se, logs.loglik - DATA["y"].sum())
    )


def test_criteria_under_reml_are_those_of_maximum_likelihood():
    small, large = (
        {"family": "normal", "formula": f"y ~ x {more} + (1 | g)"} for more in ("", "+ I(noise / 1e6)")
    )
    methods = {"small": small, "large": large, "ml": large | {"estimator": "ml"}}
    methods["best"] = {"choose": {"lowest": "bic", "among": ["large", "small"]}}
    found = simstudy.fit_data({"methods": methods}, DATA).estimates.groupby("method").first()
    assert found.loglik["large"] > found.loglik["small"] + 10  # REML's depends on the units of a covariate
    assert found.aic["large"] == approx(found.aic["ml"]) == 10 - 2 * found.loglik["ml"]
    assert found.loglik["best"] == found.loglik["small"]
