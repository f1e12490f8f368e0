"""Estimates, standard errors and formulas, against statsmodels and exact arithmetic."""

import gc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from fitting import data_sets, fit, fit_all
from scipy import optimize, special, stats

import simstudy
from simstudy import InputError
from simstudy.methods.likelihood.fit import Fit

pytestmark = pytest.mark.filterwarnings("ignore")
LINKS = sm.families.links


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(5), 150
    x, z, t = rng.uniform(-1, 1, n), rng.integers(0, 2, n), rng.integers(1, 5, n)
    eta = 0.3 * x + 0.2 * z
    columns = {
        "y": eta + rng.normal(size=n) * np.exp(x / 2),
        "b": rng.binomial(1, 0.35 + eta / 3),
        "k": rng.negative_binomial(3, 3 / (3 + t * np.exp(1 + eta))),
        "s": rng.binomial(t, 0.35 + eta / 3),
        "w": rng.gamma(3, np.exp(eta) / 3),
        "c": rng.integers(0, 3, n),
        "g": rng.choice(["north", "south", "east"], n),
        "site": rng.integers(0, 12, n),
    }
    return pd.DataFrame({"x": x, "z": z, "t": t, **columns})


def assert_agrees(row, result, name="x", loglik=True):
    assert row.status == "ok"
    assert (row.estimate, row.se) == pytest.approx((result.params[name], result.bse[name]), rel=1e-6)
    assert (row.lower, row.upper) == pytest.approx(tuple(result.conf_int().loc[name]), rel=1e-5)
    assert row.p_value == pytest.approx(result.pvalues[name], rel=1e-5)
    assert not loglik or row.loglik == pytest.approx(result.llf, rel=1e-9)


def glm(formula, data, family, fit=None, **options):
    model = smf.glm(formula, data, family=family, **options)
    return model.fit(model.fit(tol=1e-13).params, method="newton", **(fit or {}))  # observed information


@pytest.mark.parametrize(
    ("link", "theirs"),
    [
        ("logit", LINKS.Logit),
        ("probit", LINKS.Probit),
        ("cloglog", LINKS.CLogLog),
        ("log", LINKS.Log),
        ("identity", LINKS.Identity),
    ],
)
def test_binomial_links(data, link, theirs):
    family = sm.families.Binomial(theirs())
    assert_agrees(
        fit(data, "coef.x", family="bernoulli", formula="b ~ x + z", link=link),
        glm("b ~ x + z", data, family),
    )
    ours = fit(data, "coef.x", family="binomial", formula="s ~ x + z", trials="t", link=link)
    assert_agrees(ours, glm("s + I(t - s) ~ x + z", data, family))


def test_poisson_with_an_offset_as_a_key_or_in_the_formula(data):
    theirs = glm("k ~ x + z", data, sm.families.Poisson(), exposure=data.t)
    assert_agrees(fit(data, "coef.x", family="poisson", formula="k ~ x + z", offset="log(t)"), theirs)
    assert_agrees(fit(data, "coef.x", family="poisson", formula="k ~ x + offset(log(t)) + z"), theirs)


def test_negative_binomial(data):
    theirs = smf.negativebinomial("k ~ x + z", data).fit(method="newton", disp=0)
    assert_agrees(fit(data, "coef.x", family="negative_binomial", formula="k ~ x + z"), theirs)
    alpha = fit(data, "1/fit.size", family="negative_binomial", formula="k ~ x + z")
    assert (alpha.estimate, alpha.se) == pytest.approx(
        (theirs.params["alpha"], theirs.bse["alpha"]), rel=1e-6
    )
    held = fit(data, "coef.x", family="negative_binomial", formula="k ~ x", hold={"size": 2})
    assert_agrees(held, glm("k ~ x", data, sm.families.NegativeBinomial(alpha=0.5)))
    assert held.n_parameters == 2


def test_categorical(data):
    theirs = smf.mnlogit("c ~ x + z", data).fit(disp=0)
    ours = fit_all(data, "coef[2].x", "fit.p(x=0.5, z=1)[0]", family="categorical", formula="c ~ x + z")
    assert ours.estimate.iloc[0] == pytest.approx(theirs.params[1]["x"], rel=1e-6)
    assert ours.se.iloc[0] == pytest.approx(theirs.bse[1]["x"], rel=1e-6)
    assert ours.estimate.iloc[1] == pytest.approx(theirs.predict({"x": [0.5], "z": [1]})[0][0])


@pytest.mark.parametrize(
    ("link", "theirs"), [("log", LINKS.Log), ("identity", LINKS.Identity), ("inverse", LINKS.InversePower)]
)
def test_gamma_links(data, link, theirs):
    ours = fit(data, "coef.x", family="gamma", formula="w ~ x + z", link=link)
    assert ours.estimate == pytest.approx(
        glm("w ~ x + z", data, sm.families.Gamma(theirs())).params["x"], rel=1e-6
    )


@pytest.mark.parametrize("se", ["model", "hc0", "HC1", "hc2", "hc3", "cluster(site)"])
def test_least_squares(data, se):
    options = {"model": {}, "cluster(site)": {"cov_type": "cluster", "cov_kwds": {"groups": data.site}}}
    theirs = smf.ols("y ~ x + g", data).fit(use_t=True, **options.get(se, {"cov_type": se}))
    method = {"family": "normal", "formula": "y ~ x + g", "estimator": "ols", "se": se}
    assert_agrees(fit(data, "coef.x", **method), theirs)
    joint = theirs.f_test("g[T.north] = 0, g[T.south] = 0")
    assert fit(data, tests={"g": "y ~ x"}, **method).p_value == pytest.approx(float(joint.pvalue))


def test_robust_errors_of_a_glm(data):
    method, family = {"family": "poisson", "formula": "k ~ x + z"}, sm.families.Poisson()
    plain = glm("k ~ x + z", data, family, {"cov_type": "HC0"})
    assert_agrees(fit(data, "coef.x", se="hc0", **method), plain)
    assert fit(data, "coef.x", se="hc1", **method).se == pytest.approx(plain.bse["x"] * np.sqrt(150 / 147))
    grouped = glm(
        "k ~ x + z",
        data,
        family,
        {"cov_type": "cluster", "cov_kwds": {"groups": data.site, "use_correction": False}},
    )
    assert fit(data, "coef.x", se="cluster(site)", **method).se == pytest.approx(
        grouped.bse["x"] * np.sqrt(12 / 11)
    )
    x, mean = plain.model.exog, plain.fittedvalues.to_numpy()
    bread = np.linalg.inv(x.T * mean @ x)
    leverage = mean * np.einsum("ni,ij,nj->n", x, bread, x)
    hc3 = bread @ (x.T * ((data.k.to_numpy() - mean) / (1 - leverage)) ** 2 @ x) @ bread
    assert fit(data, "coef.x", se="hc3", **method).se == pytest.approx(np.sqrt(hc3[1, 1]))


def test_quasi_poisson(data):
    theirs = smf.glm("k ~ x + z", data, family=sm.families.Poisson()).fit(scale="X2", use_t=True, tol=1e-13)
    method = {"family": "poisson", "formula": "k ~ x + z", "estimator": "quasi"}
    ours = fit(data, "coef.x", **method)
    assert_agrees(ours, theirs, loglik=False)
    assert np.isnan(ours.loglik)
    drop = smf.glm("k ~ 1", data, family=sm.families.Poisson()).fit().deviance - theirs.deviance
    assert fit(data, tests={"all": "k ~ 1"}, **method).p_value == pytest.approx(
        stats.f.sf(drop / 2 / theirs.scale, 2, 147)
    )


def test_quasi_poisson_takes_any_non_negative_response_on_any_scale(data):
    theirs = smf.glm("w ~ x", data, family=sm.families.Poisson()).fit(scale="X2", use_t=True, tol=1e-13)
    for scale in (1e-6, 1, 1e6):
        ours = fit(
            data.assign(w=data.w * scale), "coef.x", family="poisson", formula="w ~ x", estimator="quasi"
        )
        assert_agrees(ours, theirs, loglik=False)


def test_leverage_one_leaves_hc3_missing_but_keeps_the_estimate():
    row = fit({"y": [1, 2, 4, 9], "d": [0, 0, 0, 1]}, "coef.d", family="normal", formula="y ~ d", se="hc3")
    assert row.estimate == pytest.approx(9 - 7 / 3)
    assert np.isnan([row.se, row.lower, row.p_value]).all()
    assert (row.status, "leverage 1" in row.message) == ("ok", True)


@pytest.mark.parametrize(
    ("formula", "name"),
    [
        ("y ~ x * g", "x:g[T.south]"),
        ("y ~ 0 + g + x", "g[east]"),
        ("y ~ C(c) * g - 1", "C(c)[T.2]:g[T.north]"),
        ("y ~ g + x:g", "x:g[east]"),
        ("y ~ g / x", "g[north]:x"),
        ("y ~ (x + z + t)**2", "z:t"),
        ("y ~ x + I(x ** 2)", "I(x ** 2)"),
        ("y ~ center(x) * z", "z"),
        ("y ~ I(x > 0):t", "I(x > 0)[False]:t"),
        ("y ~ 0 + I(x > 0)", "I(x > 0)[True]"),
        ("y ~ x + I(x > 0)", "I(x > 0)[T.True]"),
        ("y ~ z + I(x - x.mean()):z + x", "z"),
    ],
)
def test_formulas_are_coded_as_in_r(data, formula, name):
    ours = fit(
        data,
        f'coef["{name}"]',
        family="normal",
        formula=formula.replace("x.mean()", "mean(x)"),
        estimator="ols",
    )
    assert_agrees(ours, smf.ols(formula, data).fit(), name)


def test_a_prediction_keeps_the_centre_of_the_observed_data(data):
    plain, centred = (
        fit(data, "fit.mean(x=3)", family="normal", formula=f) for f in ("y ~ x", "y ~ scale(x)")
    )
    assert (centred.estimate, centred.se) == pytest.approx((plain.estimate, plain.se))


def test_average_marginal_effect(data):
    theirs = smf.logit("b ~ x + z", data).fit(disp=0).get_margeff(dummy=True)
    ours = fit(data, "mean(fit.p(z=1) - fit.p(z=0))", family="bernoulli", formula="b ~ x + z")
    assert (ours.estimate, ours.se, ours.p_value) == pytest.approx(
        (theirs.margeff[1], theirs.margeff_se[1], theirs.pvalues[1])
    )


def test_firth_adds_a_half_to_each_cell_of_a_table():
    table = {"y": [0, 7], "N": [10, 12], "x": [0, 1]}
    row = fit(table, "coef.x", family="binomial", formula="y ~ x", trials="N", estimator="firth")
    assert (row.estimate, row.status) == (pytest.approx(np.log(7.5 / 5.5 * 10.5 / 0.5)), "ok")
    assert fit(
        {"y": [0, 0, 0]}, "fit.mean", family="poisson", formula="y ~ 1", estimator="firth"
    ).estimate == pytest.approx(0.5 / 3)


def test_firth_maximises_the_penalised_likelihood(data):
    few = data.head(15)
    x = np.column_stack([np.ones(15), few.x, few.z])

    def loss(beta):
        p = special.expit(x @ beta)
        return -stats.bernoulli.logpmf(few.b, p).sum() - 0.5 * np.linalg.slogdet(x.T * (p * (1 - p)) @ x)[1]

    best = optimize.minimize(loss, np.zeros(3), tol=1e-10)
    null = optimize.minimize(lambda b: loss([b[0], 0, b[1]]), np.zeros(2), tol=1e-10)
    method = {
        "family": "bernoulli",
        "formula": "b ~ x + z",
        "estimator": "firth",
        "test": "lr",
        "tests": {"x": "b ~ z"},
    }
    rows = fit_all(few, "coef.x", **method)
    assert rows.estimate.iloc[0] == pytest.approx(best.x[1], abs=1e-5)
    assert list(rows.p_value) == pytest.approx([stats.chi2.sf(2 * (null.fun - best.fun), 1)] * 2, rel=1e-5)


def test_a_second_formula_by_group_gives_each_group_its_own_fit(data):
    for family, response, second in (
        ("normal", "y", "sd"),
        ("negative_binomial", "k", "size"),
        ("weibull", "w", "shape"),
    ):
        both = fit(data, f"fit.{second}(z=1)", family=family, formula=f"{response} ~ z", **{second: "~ z"})
        alone = fit(data[data.z == 1], f"fit.{second}", family=family, formula=f"{response} ~ 1")
        assert (both.estimate, both.se) == pytest.approx((alone.estimate, alone.se), rel=1e-6)


def test_badly_conditioned_data_agree_with_exact_arithmetic():
    rng = np.random.default_rng(2)
    year = np.arange(1990, 2020)
    income, y = rng.integers(250_000, 260_000, 30), rng.integers(60_000, 70_000, 30) + 5 * (year - 2000) ** 2
    x = [[Fraction(int(v)) for v in (1, a, a * a, b)] for a, b in zip(year, income, strict=True)]
    system = [
        [sum(r[i] * r[j] for r in x) for j in range(4)]
        + [sum(r[i] * int(v) for r, v in zip(x, y, strict=True))]
        for i in range(4)
    ]
    for i in range(4):
        system[i] = [v / system[i][i] for v in system[i]]
        system = [
            r if r is system[i] else [a - r[i] * b for a, b in zip(r, system[i], strict=True)] for r in system
        ]
    names = "coef.Intercept", "coef.year", 'coef["I(year^2)"]', "coef.income"
    data = {"y": y, "year": year, "income": income, "k": y // 1000}
    ours = fit_all(data, *names, family="normal", formula="y ~ year + I(year^2) + income")
    assert list(ours.estimate) == pytest.approx([float(row[4]) for row in system], rel=1e-9)
    raw, centred = (
        fit(data, "fit.mean(year=2000)", family="poisson", formula=f"k ~ {v} + I({v}^2)")
        for v in ("year", "center(year)")
    )
    assert (raw.estimate, raw.se) == pytest.approx((centred.estimate, centred.se), rel=1e-8)


def test_many_coefficients(data):
    wide = data.assign(site=np.arange(150) % 40)
    assert_agrees(
        fit(wide, "coef.x", family="poisson", formula="k ~ x + C(site)"),
        glm("k ~ x + C(site)", wide, sm.families.Poisson()),
    )


def test_a_collinear_design_is_singular_and_spares_its_batch(data):
    other = np.stack([2 * data.x - 0.1, data.z])
    rows = fit_all({"y": data.y, "x": data.x, "v": other}, "coef.x", family="normal", formula="y ~ x + v")
    assert list(rows.status) == ["singular", "ok"]
    assert np.isnan(rows.estimate[0])
    assert rows.estimate[1] == pytest.approx(smf.ols("y ~ x + z", data).fit().params["x"])


@pytest.mark.parametrize("absent", [0, 2])
def test_a_level_that_a_sample_lacks_spoils_only_the_estimates_that_need_it(data, absent):
    lacking = data.c.replace(absent, 1)
    batch = {"y": data.y, "x": data.x, "c": np.stack([data.c, lacking])}
    rows = fit_all(
        batch, "coef.x", 'coef["C(c)[2]"]', family="normal", formula="y ~ x + C(c)", estimator="ols"
    ).loc[1]
    assert_agrees(rows.iloc[0], smf.ols("y ~ x + C(c)", data.assign(c=lacking)).fit())
    assert rows.status.iloc[1] == "singular"
    method = {"family": "normal", "formula": "y ~ x + C(c)", "se": "hc1", "tests": {"c": "y ~ x"}}
    assert fit_all(batch, **method).p_value[1] == pytest.approx(fit(data.assign(c=lacking), **method).p_value)


def test_a_category_of_the_response_that_a_sample_lacks_adds_no_parameters(data):
    rows = fit_all(
        {"x": data.x, "c": np.stack([data.c, data.z])}, "coef[1].x", family="categorical", formula="c ~ x"
    )
    assert list(rows.n_parameters) == [4, 2]


def test_a_coefficient_means_the_same_in_every_block(tmp_path):
    method = {"family": "normal", "formula": "y ~ C(k)", "estimates": {"top": 'coef["k[4]"]'}}
    study = {
        "seed": 1,
        "replicates": 5000,
        "factors": {"n": 10},
        "estimands": {"top": 0},
        "methods": {"m": method},
    }
    data = {"k": "binomial(4, 0.9)", "y": "normal(k, 0.001)"}
    rows = simstudy.run(study | {"data": data}, tmp_path, jobs=1, report=False).estimates
    assert rows.estimate.round().nunique() == 1
    assert set(rows.status) == {"ok", "singular"}


def test_a_sum_runs_over_the_complete_rows_of_a_tallied_model():
    y = [1, 2, 3, 2, 1, 3, *[np.nan] * 4]
    assert fit({"y": y}, "sum(fit.mean)", family="poisson", formula="y ~ 1").estimate == pytest.approx(12)


def test_complete_cases(data):
    holed = data.assign(x=data.x.where(data.index % 7 > 0), k=data.k.where(data.index % 5 > 0))
    for estimate, se in (("coef.x", "hc3"), ("mean(fit.mean(z=1))", "cluster(site)")):
        ours, theirs = (
            fit(d, estimate, family="negative_binomial", formula="k ~ x + z", se=se)
            for d in (holed, holed.dropna())
        )
        assert list(ours[:8].fillna(0)) == pytest.approx(list(theirs[:8].fillna(0)), rel=1e-7)
        assert ours.n_used == len(holed.dropna())


def test_a_response_outside_the_support_fails_its_replicate_alone():
    rows = fit_all({"y": [[1, 2, 6], [1, -2, 3], [1, 2.5, 3]]}, "fit.mean", family="poisson", formula="y ~ 1")
    assert list(rows.status) == ["ok", "error", "error"]
    assert rows.estimate[0] == pytest.approx(3)
    assert "whole number" in rows.message[1]


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ({"se": "hc0", "interval": "profile"}, "Here you can choose from: wald, t, wald_link, bootstrap"),
        ({"se": "hc3", "test": "lr"}, "robust"),
        ({"interval": "wilson"}, "one proportion"),
        ({"interval": "chi_square"}, "variance"),
        ({"estimator": "ols"}, "Choose from: ml, quasi, firth"),
        ({"link": "logit"}, 'unknown link "logit"'),
        ({"trials": 3}, "takes no trials"),
        ({"tests": {"a": "k ~ z"}}, "terms left out"),
        ({"resamples": 99}, "only with interval: bootstrap"),
    ],
)
def test_senseless_combinations_are_refused(data, method, words):
    with pytest.raises(InputError, match=words):
        fit(data, "coef.x", family="poisson", formula="k ~ x", **method)


@pytest.mark.parametrize(
    ("estimate", "words"),
    [
        ("coef.X", 'Did you mean "x"'),
        ("fit.mean", "differs from row to row"),
        ("fit.p", "unknown parameter"),
        ("mean(k)", "names nothing fitted"),
        ("fit.mean(z=1)", "no such covariate"),
    ],
)
def test_wrong_estimates_are_refused(data, estimate, words):
    with pytest.raises(InputError, match=words):
        fit(data, estimate, family="poisson", formula="k ~ x")


@pytest.mark.parametrize(
    "method", [{"estimator": "quasi"}, {"se": "hc1"}, {"se": "cluster(g)", "interval": "t"}]
)
def test_rows_with_no_trials_add_no_degrees_of_freedom(method):
    data = {"y": [0, 0, 0, 1, 3, 0, 4, 2], "N": [0, 0, 0, 4, 4, 3, 5, 2], "g": [0, 1, 2, 2, 3, 3, 4, 5]}
    whole, kept = (
        fit(each, "coef.Intercept", family="binomial", trials="N", formula="y ~ 1", **method)
        for each in (data, {name: column[3:] for name, column in data.items()})
    )
    assert (whole.se, whole.p_value) == pytest.approx((kept.se, kept.p_value))
    if "estimator" in method:  # R's glm with quasibinomial
        assert (whole.se, whole.p_value) == pytest.approx((0.6990, 0.7655), abs=1e-4)


@pytest.mark.parametrize("value", [0, 1])
def test_an_indicator_that_happens_to_be_constant_spoils_only_its_own_coefficient(value):
    data = {"y": [1, 2, 4, 3, 6, 5.5], "t": [0, 0, 0, 1, 1, 1], "r": [value] * 6}
    effect, own = fit_all(
        data, "coef.t", "coef.r", family="normal", formula="y ~ t + r", estimator="ols"
    ).iloc
    right = stats.ttest_ind(data["y"][3:], data["y"][:3])
    assert (effect.estimate, effect.p_value) == pytest.approx((2.5, right.pvalue))
    assert (effect.status, own.status) == ("ok", "singular")


@pytest.mark.parametrize(("terms", "columns"), [("a:x + b:x", 5), ("a:b + x", 7), ("0 + a:b + x", 7)])
def test_interactions_without_their_margins_are_coded_at_full_rank(terms, columns):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"a": list("pqr") * 20, "b": list("uv") * 30, "x": rng.normal(size=60)})
    table["y"] = rng.normal(size=60)
    row = fit(dict(table), "fit.sd", family="normal", formula=f"y ~ {terms}")
    assert row.n_parameters == columns + 1
    assert row.loglik == pytest.approx(smf.ols(f"y ~ {terms}", table).fit().llf)


def test_a_fit_leaves_nothing_for_the_garbage_collector():
    # A cycle would keep each block's arrays alive, and every later block would need fresh memory.
    data = data_sets(50, 20, x="normal()", y="bernoulli(expit(x))")
    gc.collect()
    gc.disable()
    try:
        before = sum(type(each) is Fit for each in gc.get_objects())
        fit_all(data, "coef.x", "1 / coef.x", family="bernoulli", formula="y ~ x")
        assert sum(type(each) is Fit for each in gc.get_objects()) == before
    finally:
        gc.enable()
