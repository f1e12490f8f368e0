"""Keys that are each right alone, and once went wrong together."""

import numpy as np
import pytest
from fitting import data_sets, fit_all, simulate

import simstudy
from simstudy import InputError
from simstudy.keys import key
from simstudy.study.build import make_plan
from simstudy.study.descriptions import descriptions

DATA = {
    "g": "rep(seq(n/4), each=4)",
    "x": "normal()",
    "w": "uniform(1, 2)",
    "y": "normal(x + normal(0, 1, per=g))",
    "holed": "where(bernoulli(0.2), NA, y)",
}


def test_what_is_imputed_cannot_be_asked_whether_it_is_missing():
    impute = {"columns": {"holed": {"family": "normal", "formula": "holed ~ x"}}}
    method = {"family": "normal", "formula": "holed ~ x", "impute": impute}
    with pytest.raises(InputError, match="never missing"):
        fit_all(data_sets(40, 1, **DATA), "coef.x", **method, subset="not is_missing(holed)")


def test_correlated_rows_are_not_stacked_one_by_one():
    method = {"family": "normal", "formula": "y ~ x", "correlation": "exchangeable(g)", "se": "stacked"}
    with pytest.raises(InputError, match=r"Write stacked\(g\)"):
        fit_all(data_sets(40, 1, **DATA), "mean(fit.mean)", **method)


def test_a_subset_without_the_first_category_takes_the_next_as_reference():
    data = {"k": "categorical([0.2, 0.4, 0.4])", "late": "k > 0", "y": "normal(k^2, 1e-6)"}
    method = {
        "family": "normal",
        "formula": "y ~ C(k)",
        "subset": "late",
        "estimates": {"d": 'coef["C(k)[2]"]'},
    }
    study = {"factors": {"n": 40}, "data": data, "estimands": {"d": 3}, "methods": {"m": method}}
    assert np.allclose(simulate(study, 3).estimate, 3)


def scored(**keys):
    estimates = {"error": "mean(w * (y - fit.mean))"}
    method = {"family": "normal", "formula": "y ~ x", "estimates": estimates, **keys}
    return simulate({"factors": {"n": 40}, "data": DATA, "outcomes": ["error"], "methods": {"m": method}}, 2)


@pytest.mark.parametrize("keys", [{}, {"estimator": "gee", "correlation": "independent(g)"}])
def test_a_weighted_fit_that_is_only_scored_needs_no_standard_error(keys):
    assert np.allclose(scored(weights="w", **keys).estimate, 0, atol=1e-7)


def test_a_score_has_no_bootstrap():
    with pytest.raises(InputError, match="only scores its fit"):
        scored(interval="bootstrap")


def resampled_se(data, estimate, **method):
    return fit_all(data, estimate, **method, se="bootstrap", resamples=1000).se[0]


def test_a_cluster_that_is_drawn_twice_is_two_groups_after_per():
    data = data_sets(120, 1, **DATA, pupil="ceiling(cumsum(1) / 2)")
    totals = data["y"].reshape(30, 4).sum(axis=1)
    within = data["y"].reshape(30, 2, 2).sum(axis=2).mean(axis=1)
    for per, values in (("g", totals), ("pupil", within)):
        method = {"family": "normal", "formula": f"sum(y, per={per}) ~ 1", "resampling": "cluster(g)"}
        assert resampled_se(data, "fit.mean", **method) == pytest.approx(values.std() / 30**0.5, rel=0.08)


def test_a_covariate_made_with_per_leaves_the_groups_of_a_resample_apart():
    data = data_sets(120, 1, **DATA, m="mean(x, per=g)")
    made, given = (
        resampled_se(data, "random_sd.g", family="normal", formula=f"y ~ x + {term} + (1 | g)")
        for term in ("I(mean(x, per=g))", "m")
    )
    assert made == pytest.approx(given)


def test_resampled_pairs_are_strata_of_their_own():
    data = data_sets(120, 1, **DATA, copy="g")
    method = {"procedure": "cox", "formula": "y ~ x", "resampling": "cluster(g)"}
    assert resampled_se(data, "coef.x", **method, strata="copy") == pytest.approx(
        resampled_se(data, "coef.x", **method, strata="g")
    )


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ cumsum(x, per=g)", r"resampling: cluster\(g\)"),
        ("y ~ I(g > 5) + (1 | g)", "also read as a value"),
    ],
)
def test_a_bootstrap_that_would_break_up_groups_is_refused(formula, words):
    with pytest.raises(InputError, match=words):
        resampled_se(data_sets(40, 1, **DATA), "coef.Intercept", family="normal", formula=formula)


def test_n_counts_the_rows_of_a_resample_of_unequal_clusters():
    data = {"g": "rep(seq(20), times=poisson(3) + 1)", "y": "normal(10, 1)"}
    method = {"estimates": {"a": "mean(y)", "b": "sum(y) / n"}, "se": "bootstrap", "resampling": "cluster(g)"}
    found = simulate({"data": data, "estimands": {"a": 10, "b": 10}, "methods": {"m": method}}, 2)
    assert np.allclose(found.se[found.estimand == "a"], found.se[found.estimand == "b"])


def test_an_imputation_that_the_analysis_would_not_see_is_refused():
    impute = {"columns": {"holed": {"family": "normal", "formula": "holed ~ x"}}}
    data = data_sets(40, 1, **DATA, high="holed > 0")
    with pytest.raises(InputError, match="does not read holed"):
        fit_all(data, "coef.x", family="bernoulli", formula="high ~ x", impute=impute)


def test_an_imputation_that_a_derived_column_would_undo_is_refused():
    impute = {"columns": {"holed": {"family": "normal", "formula": "holed ~ x"}}}
    method = {
        "family": "normal",
        "formula": "x ~ holed + both",
        "impute": impute,
        "estimates": {"a": "coef.both"},
    }
    study = {"factors": {"n": 40}, "estimands": {"a": 0}, "methods": {"m": method}}
    with pytest.raises(InputError, match="both is made from an imputed column"):
        simulate(study | {"data": DATA | {"both": "holed * w"}}, 1)
    some = {"m": method | {"formula": "x ~ holed", "subset": "high", "estimates": {"a": "coef.holed"}}}
    with pytest.raises(InputError, match="high is made from an imputed column"):
        simulate(study | {"data": DATA | {"high": "holed > 0"}, "methods": some}, 1)
    assert (
        simulate(study | {"data": DATA | {"both": "where(is_missing(holed), w, holed)"}}, 1).n_used[0] == 40
    )


def test_factors_set_the_options_of_an_imputation_and_of_a_step():
    def plan(times, formula, subset, **factors):
        method = {
            "subset": subset,
            "impute": {"times": times, "columns": {"holed": {"family": "normal", "formula": "holed ~ x"}}},
            "steps": {"m": {"family": "normal", "formula": formula}},
            "estimates": {"a": "mean(m.fit.mean)"},
        }
        study = {"seed": 1, "factors": {"n": 40, **factors}, "data": DATA, "estimands": {"a": 0}}
        return make_plan(study | {"methods": {"m": method}})

    varied = plan(*({"factor": name} for name in "kfs"), k=[2, 5], f=["holed ~ w"], s=["x > 0"])
    assert key(varied.scenarios[1].methods) == key(plan(5, "holed ~ w", "x > 0").scenarios[0].methods)
    imputed, step = descriptions(varied)["m"].before
    assert " or missing values were imputed 5 times" in imputed and "set by the factor" in imputed
    assert step.startswith("Step 1 fitted") and "factor" not in step
    with pytest.raises(InputError, match=r"impute.times: unknown factor"):
        plan({"factor": "k"}, "holed ~ w", "x > 0")


@pytest.mark.parametrize(
    "model",
    [
        {"family": "bernoulli", "formula": "is_missing(holed) ~ x"},
        {"family": "lognormal", "formula": "I(w - 1.4) ~ x"},  # which is negative in some of the other rows
        {"family": "normal", "formula": "holed ~ x + (1 | g)"},
        {"family": "normal", "formula": "holed ~ x", "correlation": "exchangeable(g)"},
        {"family": "normal", "formula": "holed ~ x", "correlation": "exchangeable(g)", "estimator": "gee"},
        {"family": "normal", "formula": "holed ~ x", "instruments": "~ y", "estimator": "ols"},
        {"procedure": "cox", "formula": "holed ~ x"},
        {"procedure": "meta_analysis", "formula": "holed ~ x", "variance": "w - 1.4"},
    ],
)
def test_a_step_fits_its_subset_as_a_method_would(model):
    data, model = data_sets(120, 2, **DATA), model | {"subset": "w > 1.4"}
    wanted = fit_all(data, "coef.x", **model).estimate
    assert np.allclose(
        fit_all(data, "m.coef.x", steps={"m": model}, se="bootstrap", resamples=19).estimate, wanted
    )


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + (1 | g)"])
def test_a_parametric_bootstrap_draws_only_for_a_data_sets_own_rows(formula):
    data = data_sets(40, 3, **DATA)
    method = {"family": "normal", "formula": formula, "resampling": "parametric", "resamples": 19}
    kept = data["w"] > 1.4
    assert kept[0].sum() < kept.sum(axis=1).max()
    together = fit_all(data, "coef.x", **method, se="bootstrap", subset="w > 1.4")
    alone = fit_all(
        {name: each[0, kept[0]] for name, each in data.items()}, "coef.x", **method, se="bootstrap"
    )
    assert together.se[0] == pytest.approx(alone.se[0])


@pytest.mark.parametrize(
    "keys",
    [
        {"steps": {"keep": "x > -1"}, "subset": "keep", "formula": "y ~ x + site"},
        {
            "steps": {"q": "site", "m": {"family": "normal", "formula": "y ~ x + q"}},
            "formula": "m.fit.mean ~ x + q",
        },
    ],
)
def test_steps_go_with_categories_that_are_drawn(keys):
    data = {
        "k": "categorical([0.5, 0.5])",
        "site": 'where(k == 1, "a", "b")',
        "x": "normal()",
        "y": "normal(2*x + k, 1e-6)",
    }
    method = {"family": "normal", "se": "model", "estimates": {"a": "coef.x"}, **keys}
    study = {"factors": {"n": 30}, "data": data, "estimands": {"a": 2}, "methods": {"m": method}}
    assert np.allclose(simulate(study, 3).estimate, 2)


def test_a_level_that_only_incomplete_rows_have_takes_no_rows_from_anything_else():
    data = {"site": list("abbcbcc"), "x": [10, 1, 2, 3, 4, 5, 6], "y": [np.nan, 1, 3, 2, 5, 4, 8]}
    line = {"family": "normal", "formula": "y ~ center(x) + site"}
    methods = {
        "centred": line,
        "plain": {"estimates": {"a": "mean(x)"}},
        "fails": line | {"formula": "y ~ x + site", "estimates": {"a": "log(-coef.x)"}, "fallback": "plain"},
    }
    found = simstudy.fit_data({"methods": methods}, data).estimates.set_index(["method", "estimand"]).estimate
    x, later = np.array(data["x"][1:]) - 31 / 7, np.array(data["site"][1:]) == "c"
    wanted = np.linalg.lstsq(np.column_stack([np.ones(6), x, later]), data["y"][1:])[0]
    assert list(found["centred"][["Intercept", "center(x)", "site[c]"]]) == pytest.approx(wanted)
    assert found["fails", "a"] == pytest.approx(31 / 7)


def test_a_total_varies_with_the_sizes_of_its_clusters():
    data = {"g": [1, 2, 2, 3, 3, 3, 4], "y": [1, 2, 1, 3, 1, 2, 4]}
    total, ratio, mean = fit_all(data, "sum(y)", "sum(y) / sum(1)", "mean(y)", se="cluster(g)").se
    assert total == pytest.approx(2 * np.std([1, 3, 6, 4], ddof=1))  # as for a survey's primary units
    assert ratio == pytest.approx(mean)


def test_rows_that_stand_for_clusters_are_not_resampled_as_rows():
    steps = {"average": "mean(y, per=g)", "first": "cumsum(1, per=g) == 1"}
    method = {"steps": steps, "subset": "first", "family": "normal", "formula": "average ~ 1"}
    data = data_sets(120, 1, **DATA)
    with pytest.raises(InputError, match=r"add resampling: cluster\(g\)"):
        resampled_se(data, "fit.mean", **method)
    found = resampled_se(data, "fit.mean", **method, resampling="cluster(g)")
    assert found == pytest.approx(data["y"].reshape(30, 4).mean(axis=1).std() / 30**0.5, rel=0.08)


@pytest.mark.parametrize("se", ["model", "hc3"])
@pytest.mark.parametrize("absent", ["a", "c"])
def test_two_stages_need_no_level_that_an_estimate_does_not(absent, se):
    data = {name: each[0] for name, each in data_sets(40, 1, **DATA, z="normal(x)").items()}
    data["site"] = np.resize(list("abc"), 40)
    method = {
        "family": "normal",
        "estimator": "ols",
        "formula": "y ~ x + site",
        "instruments": "~ z + site",
        "se": se,
    }
    kept, method["tests"] = data["site"] != absent, {"sites": "~ x"}
    found = fit_all(data | {"y": np.where(kept, data["y"], np.nan)}, "coef.x", 'coef["site[c]"]', **method)
    wanted = fit_all({name: each[kept] for name, each in data.items()}, "coef.x", **method)
    assert list(found.status) == ["ok", "singular", "ok"]
    assert found.lower.iloc[0] == pytest.approx(wanted.lower.iloc[0])
    assert found.p_value.iloc[2] == pytest.approx(wanted.p_value.iloc[1])


def test_a_row_that_is_set_to_a_new_level_has_no_prediction():
    data = {"dose": [0, 0, 1, 1, 2, 2], "y": [0, 2, 3, 5, 8, 10]}
    everyone, some = "mean(fit.mean(dose=dose + 1))", "mean(where(dose < 2, fit.mean(dose=dose + 1), NA))"
    found = fit_all(data, everyone, some, family="normal", formula="y ~ C(dose)")
    assert list(found.status) == ["error", "ok"]
    assert found.estimate.iloc[1] == pytest.approx(6.5)


def test_the_scale_of_sampling_weights_does_not_matter():
    data, method = data_sets(40, 2, **DATA), {"family": "bernoulli", "formula": "I(y > 0) ~ x", "se": "hc0"}
    small, plain = (fit_all(data, "coef.x", **method, weights=each) for each in ("w / 10000", "w"))
    assert np.allclose(small[["estimate", "se"]], plain[["estimate", "se"]])


def test_the_test_beside_a_cluster_bootstraps_interval_allows_for_the_clusters():
    data, method = (
        data_sets(120, 1, **DATA),
        {"family": "normal", "formula": "y ~ 1", "interval": "bootstrap"},
    )
    default, stated = (
        fit_all(data, "coef.Intercept", **method, resampling="cluster(g)", **keys).se[0]
        for keys in ({}, {"se": "model"})
    )
    assert default == pytest.approx(data["y"].reshape(30, 4).mean(axis=1).std() / 30**0.5, rel=0.08)
    assert stated == pytest.approx(data["y"].std() / 120**0.5)


def test_an_average_does_not_become_known_by_being_a_step():
    data, steps = data_sets(40, 1, **DATA), {"usual": "mean(w)", "share": "y / usual"}
    with pytest.raises(InputError, match="average in the step usual as known"):
        fit_all(data, "mean(share)", steps=steps, se="cluster(g)")
    inline = fit_all(data, "mean(y) / mean(w)", se="stacked(g)")
    assert fit_all(data, "mean(share)", steps=steps, se="stacked(g)").se[0] == pytest.approx(inline.se[0])


def test_aic_does_not_choose_between_equally_many_other_rows():
    data = {"a": [np.nan, 1, 3, 2, 5], "b": [2, 1, 4, 3, np.nan], "y": [1, 2, 2, 5, 3]}
    methods = {
        name: {"family": "normal", "formula": f"y ~ {name}", "estimates": {"s": "fit.sd"}} for name in "ab"
    }
    methods["m"] = {"choose": {"lowest": "aic", "among": ["a", "b"]}}
    assert list(simstudy.fit_data({"methods": methods}, data).estimates.status) == ["ok", "ok", "error"]


def test_a_baseline_that_the_subset_has_removed_is_not_taken_for_0():
    data = {"id": [1, 1, 1, 2, 2, 2], "t": [0, 1, 2, 0, 1, 2], "y": [10, 11, 13, 20, 22, 26]}
    steps = {"base": "sum(y * (t == 0), per=id)"}
    first = fit_all(data, "mean(y - base)", steps=steps, subset="t > 0")
    assert "add the step keep: t > 0" in first.message[0]
    assert fit_all(data, "mean(y - base)", steps=steps | {"keep": "t > 0"}, subset="keep").estimate[0] == 3


@pytest.mark.parametrize(
    ("subset", "steps", "words"),
    [
        (
            "seen",
            {"r": {"family": "bernoulli", "formula": "seen ~ x"}, "v": "1 / r.fit.p"},
            "a step models seen",
        ),
        ("visit == 4", {"v": "exp(cumsum(log(w), per=g))"}, "cumsum() with per sees one row"),
    ],
)
def test_weights_are_not_estimated_from_what_the_subset_has_left(subset, steps, words):
    data = data_sets(40, 1, **DATA, seen="bernoulli(expit(x))", visit="cumsum(1, per=g)")
    method = {"family": "normal", "formula": "y ~ 1", "weights": "v", "se": "hc0"}
    assert words in fit_all(data, "fit.mean", **method, steps=steps, subset=subset).message[0]
    late = fit_all(data, "fit.mean", **method, steps=steps | {"keep": subset}, subset="keep")
    assert late.status[0] == "ok"


@pytest.mark.parametrize("keys", [{"subset": "x > 0"}, {"se": "bootstrap", "resampling": "cluster(g)"}])
def test_trials_do_not_follow_the_rows_of_a_subset_or_a_resample(keys):
    method = {"family": "binomial", "formula": "k ~ 1", "trials": "n", "estimates": {"p": "fit.p"}, **keys}
    study = {"factors": {"n": 40}, "data": DATA | {"k": "binomial(n, 0.3)"}, "estimands": {"p": 0.3}}
    with pytest.raises(InputError, match="the n that the model reads"):
        simulate(study | {"methods": {"m": method}}, 1)
    copied = {"constants": {"size": 40}, "methods": {"m": method | {"trials": "size"}}}
    assert simulate(study | copied, 1).estimate[0] == pytest.approx(0.3, abs=0.05)


def test_a_column_is_not_imputed_from_itself():
    impute = {"columns": {"holed": {"family": "normal", "formula": "holed ~ x + I(holed^2)"}}}
    with pytest.raises(InputError, match="and only there"):
        fit_all(data_sets(40, 1, **DATA), "coef.x", family="normal", formula="holed ~ x", impute=impute)


def test_the_sd_of_a_row_of_weight_1_is_no_populations():
    data = data_sets(40, 1, **DATA)
    method = {"family": "normal", "formula": "y ~ 1", "weights": "100 * w", "se": "hc0"}
    with pytest.raises(InputError, match="grows with sampling weights"):
        fit_all(data, "fit.sd", **method)
    found = fit_all(data, "sum(w * (y - fit.mean)^2) / sum(w)", **method).estimate[0]
    assert found == pytest.approx(np.cov(data["y"][0], aweights=data["w"][0], ddof=0))


@pytest.mark.parametrize(
    ("subset", "steps"),
    [
        ("not is_missing(holed)", {}),
        ("not is_missing(holed) and x > -1", {}),
        ("holed > -100", {}),
        ("not is_missing(holed)", {"stays": "1 - is_missing(holed)"}),
    ],
)
def test_weights_for_dropout_need_those_who_left_under_any_name(subset, steps):
    data = data_sets(60, 1, **DATA)
    data["seen"] = 1.0 * ~np.isnan(data["holed"])
    steps = steps | {"r": {"family": "bernoulli", "formula": f"{next(iter(steps), 'seen')} ~ x"}}
    method = {"family": "normal", "formula": "holed ~ 1", "weights": "1 / r.fit.p"}
    assert "a step models" in fit_all(data, "fit.mean", **method, steps=steps, subset=subset).message[0]


def test_a_subset_may_happen_to_have_no_events():
    data = {"x": [1, 2, 3, 4, 5, 6], "g": [1, 1, 2, 2, 3, 3], "y": [0, 0, 0, 0, 1, 0]}
    steps = {"m": {"family": "poisson", "formula": "y ~ 1"}, "total": "sum(x * y, per=g)"}
    found = fit_all(data, "mean(m.fit.mean + total)", steps=steps, subset="x < 5", se="none")
    assert found.estimate[0] == 0


@pytest.mark.parametrize(
    ("subset", "steps"),
    [
        ("post", {"base": "sum(y * (t == 0), per=id)"}),
        ("t > 0", {"base": "sum(y * (1 - post), per=id)"}),
        ("t > 0", {"base": "sum(where(not post, y, 0), per=id)"}),
        ("t > 0", {"first": "t == 0", "base": "sum(y * first, per=id)"}),
    ],
)
def test_a_baseline_is_not_taken_for_0_under_another_name(subset, steps):
    data = {
        "id": [1, 1, 1, 2, 2, 2],
        "t": [0, 1, 2] * 2,
        "post": [0, 1, 1] * 2,
        "y": [10, 11, 13, 20, 22, 26],
    }
    assert "holds in no row" in fit_all(data, "mean(y - base)", steps=steps, subset=subset).message[0]
    assert fit_all(data, "mean(y - base)", steps=steps | {"keep": subset}, subset="keep").estimate[0] == 3


def test_a_prediction_does_not_leave_behind_a_step_made_from_what_it_sets():
    data, steps = data_sets(40, 1, **DATA), {"sq": "x^2"}
    model = {"family": "normal", "formula": "y ~ x + sq"}
    with pytest.raises(InputError, match="the step sq is made from x"):
        fit_all(data, "mean(fit.mean(x=2))", **model, steps=steps)
    with pytest.raises(InputError, match="the step sq is made from x"):
        fit_all(data, "mean(m.fit.mean(x=2))", steps=steps | {"m": model})
    found = fit_all(data, "fit.mean(x=2, sq=4)", "mean(fit.mean(x=2, sq=sq))", **model, steps=steps)
    line = np.polyfit(data["x"][0], data["y"][0], 2)
    assert list(found.estimate) == pytest.approx([line @ [4, 2, 1], line @ [np.mean(data["x"] ** 2), 2, 1]])
    between = fit_all(data, "mean(fit.mean(x=2))", **model, steps={"sq": "mean(x, per=g)"})
    assert between.status[0] == "ok"


@pytest.mark.parametrize(
    ("estimate", "method"),
    [
        ("mean(d)", {"steps": {"d": "sum(y * (2*arm - 1), per=pair)"}}),
        ("coef.arm", {"procedure": "cox", "formula": "exp(y) ~ arm", "strata": "pair"}),
    ],
)
def test_pairs_are_not_broken_up_unasked(estimate, method):
    data = data_sets(200, 1, pair="rep(seq(100), each=2)", arm="rep(0:1, 100)", y="normal()")
    with pytest.raises(InputError, match=r"add resampling: cluster\(pair\)"):
        fit_all(data, estimate, **method, se="bootstrap")
    found = fit_all(data, estimate, **method, se="bootstrap", resampling="cluster(pair)", resamples=400)
    differences = np.diff(data["y"].reshape(100, 2))
    wins = np.sum(differences > 0)
    known = differences.std() / 10 if "steps" in method else np.sqrt(1 / wins + 1 / (100 - wins))
    assert found.se[0] == pytest.approx(known, rel=0.12)


def test_a_sum_of_the_fitted_rows_is_not_divided_by_all():
    def variance(response, rows, **keys):
        estimates = {"v": f"sum(({response} - fit.mean)^2) / ({rows} - 2)", "s": "fit.sd^2"}
        method = {
            "family": "normal",
            "formula": f"{response} ~ x",
            "estimator": "ols",
            "estimates": estimates,
        }
        aims = keys or {"estimands": {"v": 2, "s": 2}}
        return simulate({"factors": {"n": 40}, "data": DATA, "methods": {"m": method}, **aims}, 1)

    for keys in ({}, {"outcomes": ["v", "s"]}):
        assert any("counts the incomplete ones" in each for each in variance("holed", "n", **keys).message)
        for found in (variance("holed", "sum(1)", **keys), variance("y", "n", **keys)):
            assert found.estimate.iloc[0] == pytest.approx(found.estimate.iloc[1])


def test_the_bootstrap_redoes_a_subset_that_summarises_the_sample():
    """The mean of the upper half has the influence 2·max(y − median, 0), whose variance is 2 − 2/π."""
    data = data_sets(400, 20, y="normal()")
    found = fit_all(data, "mean(y)", subset="y > median(y)", se="bootstrap", resamples=200)
    assert found.se.mean() == pytest.approx(np.sqrt((2 - 2 / np.pi) / 400), rel=0.05)
    first = fit_all(data, "mean(y)", subset="cumsum(1) <= 100", interval="bootstrap", resamples=200)
    assert (first.lower + first.upper).to_numpy() / 2 == pytest.approx(data["y"][:, :100].mean(1), abs=0.05)


def test_a_column_that_copies_the_gaps_of_an_imputed_one_is_refused():
    data = {**DATA, "twice": "where(is_missing(holed), NA, 2*holed)"}
    impute = {"columns": {"holed": {"family": "normal", "formula": "holed ~ x"}}}
    method = {"family": "normal", "formula": "w ~ holed + I(twice^2)", "impute": impute}
    methods = {"m": {**method, "estimates": {"b": "coef.holed"}}}
    with pytest.raises(InputError, match="twice is made from an imputed column"):
        make_plan({"factors": {"n": 40}, "data": data, "estimands": {"b": 0}, "methods": methods})
