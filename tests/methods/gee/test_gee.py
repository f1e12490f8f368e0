"""GEE, against R's geepack and against its definition."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fitting import fit, fit_all

from simstudy.errors import InputError

VISITS = pd.read_csv(Path(__file__).parent.parent / "visits.csv")
DATA = {name: column.to_numpy() for name, column in VISITS.items()}
RESPONSES = {"normal": "y", "bernoulli": "b", "poisson": "c", "gamma": "p"}
# The coefficient of arm, its SE, and the first working correlation.
GEEPACK = [
    ("normal", "independent(g)", "1", -0.25157681, 0.28296273, 0),
    ("normal", "exchangeable(g)", "w", -0.28074151, 0.34833384, 0.19512988),
    ("normal", "ar1(t | g)", "1", -0.17731917, 0.29667627, 0.26569172),
    ("normal", "unstructured(t | g)", "1", -0.18014553, 0.27588727, 0.023429605),
    ("bernoulli", "independent(g)", "w", -0.82775917, 0.6312487, 0),
    ("bernoulli", "exchangeable(g)", "1", -0.53621754, 0.60810801, 0.36152485),
    ("bernoulli", "ar1(t | g)", "w", -0.54011917, 0.62143117, 0.47325308),
    ("poisson", "independent(g)", "1", -0.12662996, 0.22725675, 0),
    ("poisson", "exchangeable(g)", "w", -0.20127426, 0.23544324, 0.33964148),
    ("poisson", "ar1(t | g)", "1", -0.1773096, 0.2358226, 0.37122667),
    ("gamma", "independent(g)", "w", -0.292237, 0.19917447, 0),
    ("gamma", "exchangeable(g)", "1", -0.19968958, 0.20951939, 0.14396781),
    ("gamma", "ar1(t | g)", "w", -0.31076225, 0.2040317, -0.16926306),
]


def gee(family="normal", correlation="exchangeable(g)", **keys):
    formula = f"{RESPONSES.get(family, 'c')} ~ x + arm"
    return {"family": family, "formula": formula, "estimator": "gee", "correlation": correlation} | keys


@pytest.mark.parametrize(("family", "correlation", "weights", "estimate", "se", "working"), GEEPACK)
def test_against_geepack(family, correlation, weights, estimate, se, working):
    keys = gee(family, correlation, weights=weights)
    row = fit(DATA, "coef.arm", **keys)
    assert [row.estimate, row.se] == pytest.approx([estimate, se], 1e-6)
    if working:
        pair = "(first=0, second=1)" * correlation.startswith("un")
        row = fit(DATA, f"fit.correlation{pair}", **keys)
        assert row.estimate == pytest.approx(working, 1e-5) and np.isnan(row.se)


def test_the_corrected_sandwiches_follow_their_definitions():
    rows = fit_all(DATA, "coef.Intercept", "coef.x", "coef.arm", "fit.correlation", **gee("poisson"))
    *beta, rho = rows.estimate
    x, same = np.column_stack([np.ones(len(VISITS)), VISITS.x, VISITS.arm]), DATA["g"][:, None] == DATA["g"]
    root = np.exp(x @ beta / 2)
    whiten = np.linalg.inv(np.linalg.cholesky(same * rho + (1 - rho) * np.eye(len(x))))
    x, residuals = whiten @ (x * root[:, None]), whiten @ (DATA["c"] / root - root)
    pseudo = np.linalg.pinv(x)
    values, vectors = np.linalg.eigh(np.eye(len(x)) - same * (x @ pseudo))
    for se, power in (("cr2(g)", 0.5), ("cr3(g)", 1)):
        totals = np.bincount(DATA["g"], pseudo[2] * (vectors / values**power @ vectors.T @ residuals))
        assert fit(DATA, "coef.arm", **gee("poisson", se=se)).se == pytest.approx(np.linalg.norm(totals))


def test_independence_after_steps_is_the_stacked_glm():
    keys = {"steps": {"ps": {"family": "bernoulli", "formula": "b ~ x"}}, "weights": "1 / ps.fit.p"}
    for stated, se in (({}, "stacked(g)"), ({"se": "stacked"}, "stacked")):
        ours = fit(DATA, "coef.arm", **gee("poisson", "independent(g)", **keys, **stated))
        glm = fit(DATA, "coef.arm", family="poisson", formula="c ~ x + arm", se=se, **keys)
        assert ours.se == pytest.approx(glm.se, 1e-6)


def test_trials_count_as_weights():
    data = DATA | {"trials": DATA["c"] + 1 + DATA["t"]}
    counts = fit(data, "coef.arm", **gee("binomial", trials="trials"))
    shares = fit(data, "coef.arm", **gee("bernoulli", formula="I(c / trials) ~ x + arm", weights="trials"))
    assert [counts.estimate, counts.se] == pytest.approx([shares.estimate, shares.se])


def test_statuses():
    rows = fit_all(DATA | {"b": DATA["b"] * DATA["arm"]}, "coef.arm", "coef.x", **gee("bernoulli"))
    assert list(rows.status) == ["infinite", "boundary"] and rows.estimate.iloc[0] == np.inf
    assert fit(DATA | {"g": np.arange(len(VISITS))}, "coef.x", **gee()).status == "singular"
    twice = fit(DATA | {"t": DATA["t"] // 2}, "coef.x", **gee(correlation="ar1(t | g)"))
    assert twice.status == "error" and "at most one row" in twice.message
    split = fit(DATA, "coef.x", **gee(se="cr0(t)"))
    assert np.isnan(split.se) and "more than one cluster" in split.message


def test_time_is_counted_in_steps_of_its_grid():
    plain = fit(DATA, "fit.correlation", **gee(correlation="ar1(t | g)")).estimate
    for times, text in ((4 * DATA["t"] + 1, "t"), (np.exp(DATA["t"]), "C(t)")):
        row = fit(DATA | {"t": times}, "fit.correlation", **gee(correlation=f"ar1({text} | g)"))
        assert row.estimate == pytest.approx(plain)
    assert "whole" in fit(DATA | {"t": DATA["t"] / 2}, "coef.x", **gee(correlation="ar1(t | g)")).message


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"correlation": "ar1(g)"}, r"write ar1\(time \| g\)"),
        ({"correlation": "exchangable(g)"}, 'Did you mean "exchangeable"'),
        ({"family": "weibull"}, "gee is for the families"),
        ({"sd": "~ x"}, "takes no sd"),
        ({"interval": "profile"}, "unknown interval"),
        ({"family": "poisson", "estimator": "ml"}, "needs estimator: gee"),
    ],
)
def test_refusals(keys, words):
    with pytest.raises(InputError, match=words):
        fit(DATA, "coef.x", **gee() | keys)
