"""A method sees only its data, so `fit` on a replayed data set gives what `run` stored, in any design."""

import random

import numpy as np
import pytest
from runner_support import run

import simstudy

COVARIATES = ["normal()", "normal(0, 1, per=g)", "normal(0, 1, per=replicate) + uniform(0, 1)", "visit"]
ARMS = ["bernoulli(0.5)", "g % 2", "bernoulli(0.5, per=g)", "bernoulli(expit(x))"]
RESPONSES = {
    "normal": "normal(arm + x)",
    "bernoulli": "bernoulli(expit(arm - 0.3*x))",
    "poisson": "poisson(exp(0.3*x))",
    "negative_binomial": "poisson(gamma(mean=2, shape=2))",
}
ESTIMATES = [
    "coef.arm",
    "mean(fit.mean(arm=1) - fit.mean(arm=0))",
    "mean(where(arm == 1, y - fit.mean(arm=0), NA))",
    "mean(fit.mean) / sd(x)",
]
TRUTHS = [1, "1 + 0*mean(x)", "mean(y)", {"truth": {"average": "mean(y)"}}]


@pytest.mark.parametrize("seed", range(16))
def test_fit_on_replayed_data_equals_run(seed, tmp_path):
    pick = random.Random(seed).choice
    family, x = pick(list(RESPONSES)), pick(COVARIATES)
    design = {"g": "rep(seq(10), each=4)", "visit": "rep(seq(4), 10)"}
    fixed = design | ({"x": x} if "replicate" not in x and pick([0, 1]) else {})
    data = {"x": x, "arm": pick(ARMS), "y": f"where(bernoulli({pick([0, 0.1])}), NA, {RESPONSES[family]})"}
    mean = "fit.p" if family == "bernoulli" else "fit.mean"
    model = {"family": family, "formula": pick(["y ~ arm + x", "y ~ arm * scale(x)"])}
    model["estimates"] = {f"e{i}": each.replace("fit.mean", mean) for i, each in enumerate(ESTIMATES)}
    study = {
        "seed": seed,
        "replicates": 130,
        "fixed": fixed,
        "data": {name: each for name, each in data.items() if name not in fixed},
        "estimands": {name: pick(TRUTHS[: 3 if "replicate" in x else 4]) for name in model["estimates"]},
        "methods": {"plain": model} | {se: model | {"se": se} for se in ("stacked", "hc1", "cluster(g)")},
    }
    stored = run(study, tmp_path).estimates.set_index(["replicate", "method", "estimand"]).sort_index()
    for replicate in (1, 130):
        data = simstudy.replay(tmp_path, 1, replicate, methods=[]).data
        found = simstudy.fit_data(study, data).estimates.set_index(["method", "estimand"])
        wanted, numbers = (
            stored.loc[replicate].loc[found.index],
            ["estimate", "se", "lower", "upper", "p_value"],
        )
        assert list(found.status) == list(wanted.status)
        np.testing.assert_allclose(found[numbers].astype(float), wanted[numbers], rtol=1e-7, atol=1e-8)


def test_a_status_does_not_depend_on_the_categories_of_other_data_sets(tmp_path):
    study = {
        "seed": 1,
        "replicates": 1000,
        "factors": {"n": 30},
        "data": {"x": "normal(0, 1)", "y": "binomial(2, expit(-4.6))+bernoulli(0.4)"},
        "estimands": {"b": 0},
        "methods": {"m": {"family": "categorical", "formula": "y ~ x", "estimates": {"b": "coef[1].x"}}},
    }
    rows = run(study, tmp_path).estimates
    for row in rows.iloc[::100].itertuples():
        data = simstudy.replay(tmp_path, 1, row.replicate, methods=[]).data
        assert simstudy.fit_data(study, data).estimates.status.item() == row.status
    assert (rows.status[100:] == "ok").mean() > 0.9
