"""Cox regression where R has no answer to compare with: at infinity, after steps, and on bad input."""

import numpy as np
import pytest
from fitting import data_sets, fit, fit_all
from scipy import optimize, special, stats

import simstudy
from simstudy import InputError

COX = {"procedure": "cox", "formula": "time ~ arm + x", "event": "died"}
DATA = {
    name: column[0]
    for name, column in data_sets(
        60,
        1,
        x="normal()",
        arm="bernoulli(expit(x))",
        time="ceiling(8 * exponential(exp(0.5*x - 0.5*arm)))",
        died="bernoulli(0.8)",
    ).items()
}


def loglik(eta, time, died, entry=-np.inf):
    """Breslow's, straight from its definition."""
    return sum(
        eta[i] - special.logsumexp(eta[(time >= time[i]) & (entry < time[i])]) for i in np.flatnonzero(died)
    )


def test_a_monotone_likelihood_is_infinite_but_has_a_test_and_a_limit():
    time, arm = np.arange(1.0, 7), np.array([1.0, 1, 1, 0, 0, 0])
    keys = {"procedure": "cox", "formula": "time ~ arm"}
    row = fit({"time": time, "arm": arm}, "coef.arm", interval="profile", test="lr", **keys)
    assert (row.status, row.estimate, row.upper) == ("infinite", np.inf, np.inf)
    assert row.loglik == pytest.approx(-2 * np.log(6))
    assert row.p_value == pytest.approx(stats.chi2.sf(2 * np.log(20), 1))
    assert 2 * (row.loglik - loglik(row.lower * arm, time, time)) == pytest.approx(stats.chi2.ppf(0.95, 1))
    assert fit({"time": time, "arm": arm}, "coef.arm", **keys).p_value == 1


def test_one_early_event_in_a_rare_group_is_not_a_large_number():
    time = np.arange(400.0)
    assert (
        fit({"time": time, "arm": time == 0}, "coef.arm", procedure="cox", formula="time ~ arm").estimate
        == np.inf
    )


@pytest.mark.parametrize("keys", [{}, {"se": "hc0"}, {"interval": "profile", "test": "score"}])
def test_a_group_with_no_events_leaves_the_other_coefficients_as_without_it(keys):
    spared = DATA | {"died": DATA["died"] * DATA["arm"]}
    rest = {name: column[DATA["arm"] == 1] for name, column in DATA.items()}
    row, alone = (
        fit(spared, "coef.x", **COX, **keys),
        fit(rest, "coef.x", **COX | {"formula": "time ~ x"}, **keys),
    )
    fields = ["estimate", "se", "lower", "upper", "p_value", "loglik"]
    assert row.status == "boundary"
    assert list(row[fields]) == pytest.approx(list(alone[fields]))


def test_infinite_estimates_are_those_that_linear_programming_finds():
    data = data_sets(
        6,
        120,
        arm="bernoulli(0.5)",
        x="round(normal())",
        time="ceiling(3 * exponential(1))",
        entry="floor(time * uniform())",
        died="bernoulli(0.7)",
    )
    found = fit_all(data, "coef.arm", entry="entry", **COX)
    for b, row in enumerate(found.itertuples()):
        x, time = np.column_stack([data["arm"][b], data["x"][b]]), data["time"][b]
        risk = (time >= time[:, None]) & (data["entry"][b] < time[:, None]) & (data["died"][b, :, None] > 0)
        gaps = np.vstack([(x[:, None] - x)[risk], [0, 0]])
        if np.linalg.matrix_rank(gaps) == 2:
            down, up = (
                optimize.linprog([side, 0], -gaps, 0 * gaps[:, 0], bounds=(-1, 1)).fun < -1e-9
                for side in (1, -1)
            )
            assert (row.status == "infinite") == (up or down)
            assert (row.estimate == np.inf, row.estimate == -np.inf) == (up and not down, down and not up)
    assert {"ok", "infinite", "boundary", "singular"} == set(found.status)


def test_late_entry_keeps_its_digits_beside_far_larger_risks():
    late = np.arange(60) >= 30
    data = DATA | {"time": DATA["time"] + 100 * late, "entry": 100.0 * late, "big": 80.0 * late}
    row = fit(data, "coef.arm", entry="entry", offset="big", **COX)
    strata = fit(data, "coef.arm", strata="big", **COX)
    assert [row.estimate, row.se, row.loglik] == pytest.approx(
        [strata.estimate, strata.se, strata.loglik], 1e-9
    )


def test_the_scale_of_weights_and_covariates_does_not_matter():
    plain = fit(DATA, "coef.x", se="hc0", **COX)
    row = fit(DATA | {"x": 1e9 + 1e3 * DATA["x"]}, "1e3 * coef.x", weights=1e-14, **COX)
    assert [row.estimate, row.se] == pytest.approx([plain.estimate, plain.se])


def test_a_row_of_weight_zero_is_left_out():
    kept = DATA["x"] > -1
    row, rest = (
        fit(DATA, "coef.x", weights="x > -1", **COX),
        {name: each[kept] for name, each in DATA.items()},
    )
    fields = ["estimate", "se", "loglik", "n_used"]
    assert list(row[fields]) == pytest.approx(list(fit(rest, "coef.x", se="hc0", **COX)[fields]))


def test_a_hazard_ratio_has_the_limits_of_its_logarithm():
    for keys, plain in (({"interval": "profile", "test": "lr"},) * 2, ({"interval": "wald_link"}, {})):
        ratio, log = (
            fit(DATA, "exp(-coef.arm)", h0=2, **COX, **keys),
            fit(DATA, "coef.arm", h0=-np.log(2), **COX, **plain),
        )
        assert [ratio.lower, ratio.upper, ratio.p_value] == pytest.approx(
            [np.exp(-log.upper), np.exp(-log.lower), log.p_value]
        )


def test_the_stacked_se_is_the_infinitesimal_jackknife_of_both_fits():
    steps = {"ps": {"family": "bernoulli", "formula": "arm ~ x"}, "e": "ps.fit.p"}
    keys = COX | {"formula": "time ~ arm", "steps": steps, "weights": "arm/e + (1 - arm)/(1 - e)"}
    nudged = {name: np.tile(column, (120, 1)) for name, column in DATA.items()}
    nudged["w"] = 1 + 1e-4 * np.vstack([np.eye(60), -np.eye(60)])
    again = {"steps": steps | {"ps": steps["ps"] | {"weights": "w"}}, "weights": f"w * ({keys['weights']})"}
    up, down = fit_all(nudged, "coef.arm", se="hc0", **keys | again).estimate.to_numpy().reshape(2, 60)
    assert fit(DATA, "coef.arm", **keys).se == pytest.approx(np.linalg.norm(up - down) / 2e-4, 1e-5)


def test_what_the_data_do_not_determine_is_singular():
    assert fit(DATA | {"died": 0 * DATA["died"]}, "coef.x", **COX).message == "there are no events"
    assert list(fit_all(DATA, "coef.arm", "coef.x", strata="arm", **COX).status) == ["singular", "ok"]
    assert fit(DATA, strata="arm", tests={"arm": "~ x"}, **COX).status == "singular"


def test_fit_shows_every_coefficient_and_compares_only_on_the_same_risk_sets():
    methods = {
        "both": COX,
        "one": COX | {"formula": "time ~ x"},
        "strata": COX | {"formula": "time ~ x", "strata": "arm"},
    }
    fits = simstudy.fit_data(
        {"methods": {name: keys | {"ties": "breslow"} for name, keys in methods.items()}}, DATA
    )
    assert list(fits.estimates.estimand) == ["arm", "x", "x", "x"]
    assert "(both, one); the partial" in " ".join(repr(fits).split())
    (curve,) = fits.likelihoods(0.2, only=["one"])
    assert curve.at[1] == pytest.approx(loglik(0.2 * DATA["x"], DATA["time"], DATA["died"]))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"weights": "x"}, "a weight must be .* 0 or more, but here"),
        ({"event": "died + 1"}, "event must be 0 or 1"),
        ({"entry": 3}, "entry must be before the time"),
        ({"formula": "time ~ 1"}, "needs a covariate"),
        ({"formula": "time ~ x:strata(arm)"}, "strata: site"),
        ({"estimates": {"a": "coef.Intercept"}}, "no intercept"),
        ({"estimates": {"a": "fit.hazard"}}, "log hazard ratios"),
        ({"estimates": {"a": "coef.x * coef.arm"}, "interval": "profile"}, "monotone function"),
        ({"weights": "1 + arm", "test": "lr"}, "robust se"),
        ({"interval": "bootstrap", "resampling": "parametric"}, "baseline hazard"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(InputError, match=message):
        simstudy.fit_data({"methods": {"m": COX | keys}}, DATA)


@pytest.mark.parametrize("change", [lambda time: 10 ** (-30 / time), lambda time: -1 / time])
def test_only_the_order_of_the_times_matters_however_small_they_are(change):
    moved = fit(DATA | {"time": change(DATA["time"])}, "coef.arm", **COX)
    assert moved.estimate == pytest.approx(fit(DATA, "coef.arm", **COX).estimate, rel=1e-10)


@pytest.mark.parametrize("far", [1e6, 1e8, 1e9, 1e10])
def test_an_outlier_that_says_nothing_changes_nothing_or_fails_the_fit(far):
    """It outlives everyone, and its hazard is 0 at any slope near the estimate."""
    extra = {"x": -far, "arm": 0, "time": 999, "died": 0}
    row = fit({name: np.append(DATA[name], extra[name]) for name in extra}, "coef.x", **COX)
    without = fit(DATA, "coef.x", **COX)
    assert row.status == "ok" if far == 1e6 else row.status in ("ok", "not_converged")
    if row.status == "ok":
        assert (row.estimate, row.se) == pytest.approx((without.estimate, without.se), rel=1e-3)


@pytest.mark.parametrize("late", [False, True])
def test_outliers_may_put_the_risks_further_apart_than_a_float_reaches(late):
    x = np.concatenate([[9000, 3000, -2000, -5000], DATA["x"][4:]])
    time = stats.rankdata(np.log(DATA["time"]) - x - np.linspace(0, 1e-3, len(x)))
    entry, died = np.floor(time / 3) * late, np.where(np.abs(x) > 1000, 1, DATA["died"])
    keys = COX | {"formula": "time ~ x"} | ({"entry": "entry"} if late else {})
    data = {"time": time, "x": x, "died": died, "entry": entry}
    row, robust = (fit(data, "coef.x", se=se, **keys) for se in ("model", "hc0"))
    heights = [loglik((row.estimate + step) * x, time, died, entry) for step in (-1e-3, 0, 1e-3)]
    assert row.status == "ok"
    assert row.loglik == pytest.approx(heights[1])
    assert heights[0] == pytest.approx(heights[2], abs=1e-7)
    assert row.se == pytest.approx((-np.diff(heights, 2)[0] / 1e-6) ** -0.5, rel=1e-4)
    # Those four rows fail first or last for certain, so they say nothing.
    assert robust.se == pytest.approx(fit({k: v[4:] for k, v in data.items()}, "coef.x", se="hc0", **keys).se)
