"""Constants that are solved for, against closed forms and quadrature."""

import math

import numpy as np
import pandas as pd
import pytest
from runner_support import OLS, assert_same, count_fits, run
from scipy import optimize, special, stats

import simstudy
from simstudy import InputError
from simstudy.execution.preparation.prepare import prepare
from simstudy.study.build import make_plan

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(80)
LOGISTIC = {"x": "normal(0, 1)", "y": "bernoulli(expit(b0 + 2*x))"}


def sought(statistic, target, low, high, rows=100_000):
    return {"solve": statistic, "target": target, "between": [low, high], "rows": rows}


def study(**changes):
    return {
        "seed": 1,
        "replicates": 50,
        "factors": {"n": 40},
        "constants": {"b0": sought("mean(y)", 0.1, -10, 10)},
        "data": LOGISTIC,
        "estimands": {"slope": 2},
        "methods": {"ols": OLS},
        **changes,
    }


def solutions(document, seed=None):
    (scenario,) = prepare(make_plan(document, seed=seed)).scenarios
    return {name: (scenario.values[name], each.mcse) for name, each in scenario.solved.items()}


def intercept(prevalence):
    return optimize.brentq(
        lambda b: WEIGHTS @ special.expit(b + 2 * NODES) / WEIGHTS.sum() - prevalence, -9, 9
    )


def test_the_error_of_a_solved_constant_is_calibrated():
    document = study(constants={"b0": sought("mean(y)", 0.1, -6, 0, rows=40_000)})
    z = np.array(
        [(x - intercept(0.1)) / mcse for x, mcse in (solutions(document, seed)["b0"] for seed in range(20))]
    )
    assert abs(z.mean()) < 0.7 and 0.6 < z.std() < 1.4


def made(rng, n, rate):
    return {"x": rng.normal(size=n), "y": rng.exponential(1 / rate, n)}


@pytest.mark.parametrize(
    ("changes", "exact"),
    [
        (  # a censoring rate, with an end at which nothing can be drawn
            {
                "constants": {"rate": sought("mean(x < y)", 0.3, 0, 10)},
                "data": {"x": "exponential(rate)", "y": "exponential(2)"},
            },
            {"rate": 2 * 0.3 / 0.7},
        ),
        (  # an R², of the population although the design is small and fixed, through a derived constant
            {
                "factors": {"n": 6},
                "constants": {"b": sought("var(slope*x) / var(y)", 0.5, 0, 10), "slope": "2*b"},
                "fixed": {"x": "rep([0, 1], each=n/2)"},
                "data": {"y": "normal(slope*x, 1)"},
            },
            {"b": 1},
        ),
        (  # a marginal mean, over what each replicate draws
            {
                "constants": {"b": sought("mean(y)", 3, -3, 3)},
                "data": {
                    "u": "normal(0, 0.5, per=replicate)",
                    "x": "normal(0, 1)",
                    "y": "poisson(exp(b + u))",
                },
            },
            {"b": math.log(3) - 0.125},
        ),
        (  # two that depend on each other
            {
                "constants": {
                    "a": sought("mean(y > 0)", 0.8, -5, 9),
                    "b": sought("sd(y) + mean(y)/4", 3, 0, 5),
                },
                "data": {"x": "normal(0, 1)", "y": "a + b*x"},
            },
            {"a": 3 * (z := stats.norm.ppf(0.8)) / (1 + z / 4), "b": 3 / (1 + z / 4)},
        ),
        (
            {
                "factors": {"n": 1000},
                "constants": {"rate": sought("median(y)", 2, 0.1, 3)},
                "data": {"function": made},
            },
            {"rate": math.log(2) / 2},
        ),
    ],
)
def test_a_constant_has_its_known_value(changes, exact):
    for name, (value, mcse) in solutions(study(**changes)).items():
        assert abs(value - exact[name]) < 4 * mcse < 0.1 * exact[name]


def test_a_solved_constant_is_kept_recorded_and_used_as_if_typed(tmp_path, monkeypatch):
    document = study(factors={"n": [40, 80]})
    first, second = run(document, tmp_path / "solved").manifest.scenarios
    value = first.constants["b0"]["value"]
    assert first.constants == second.constants and value == first.values["b0"]
    run({**document, "constants": {"b0": value}}, tmp_path / "typed")
    assert_same(tmp_path / "solved", tmp_path / "typed")
    monkeypatch.setattr("simstudy.execution.preparation.answers.solve_constant", pytest.fail)
    asked = count_fits(monkeypatch)
    run(document, tmp_path / "solved")
    assert not asked and simstudy.verify(tmp_path / "solved", sample=2, jobs=1, progress=False)


def test_real_data_are_never_fitted_with_the_stand_in():
    document = study(methods={"ols": {**OLS, "formula": "y ~ x + offset(b0)"}})
    with pytest.raises(InputError, match="the study solves for b0"):
        simstudy.fit_data(document, pd.DataFrame({"x": [1, 2, 4], "y": [1, 3, 2]}))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"constants": {"b0": sought("mean(y)", 0.1, 0, 2)}},
            r"runs from 0\.\d+ to 0\.7\d+\. It cannot reach 0.1",
        ),
        ({"constants": {"b0": sought("var(y)", 0.2, -9, 9)}}, "Narrow this"),
        (
            {
                "constants": {"b0": sought("median(y)", 0.4, -9, 7)},
                "data": {"x": "normal(0, 1)", "y": "b0 > 1"},
            },
            "jumps past",
        ),
        ({"constants": {"b0": sought("sum(y)", 5, -9, 9)}}, "very large sample"),
        ({"constants": {"b0": sought("y", 0.2, -9, 9)}}, "one number"),
        ({"constants": {"b0": sought("mean(x)", 0.2, -9, 9)}}, "does not depend on b0"),
        ({"constants": {"b0": sought("mean(y)", "b0", -9, 9)}}, 'unknown name "b0"'),
        ({"constants": {"b0": sought("mean(y)", 0.2, 9, -9)}}, "the smaller first"),
        ({"constants": {"b0": {"solve": "mean(y)", "target": 0.2}}}, "between: this key is required"),
        ({"factors": {"n": 40, "twice": "2*b0"}}, "factors and exclude cannot depend"),
        ({"fixed": {"z": "normal(b0, 1)"}}, "under data, not fixed"),
    ],
)
def test_what_cannot_be_solved_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        solutions(study(**changes))
