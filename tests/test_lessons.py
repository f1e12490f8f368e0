"""Each lesson's notes, checked against its results."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from scipy import stats

import simstudy
from simstudy.workflows.examples import TEACHING_ORDER

CONFIGS = Path(__file__).parent.parent / "configs"


class Lesson:
    """Calling it gives a measure's values in the order of the scenarios: `exact` ones on request."""

    def __init__(self, results):
        self.results = results

    def __call__(self, measure, method, column="value", **where):
        table = self.results.summary
        for name, value in {"measure": measure, "method": method, **where}.items():
            table = table[table[name] == value]
        assert len(table)
        return table[column].to_numpy()

    def estimates(self, column="estimate", **where):
        table = self.results.estimates
        return table[column][(table[list(where)] == list(where.values())).all(axis=1)].to_numpy()


@pytest.fixture
def run(tmp_path):
    def lesson(name, **options):
        results = simstudy.run(CONFIGS / f"{name}.yaml", tmp_path / name, jobs=1, report=False, **options)
        summary = results.summary
        assert (summary.query("measure == 'failure_rate'")["value"] == 0).all()
        # Whatever is stated or enumerated agrees with the simulation. The slack is for rare events.
        known = summary.dropna(subset="exact").query("measure != 'median_bias'")
        slack = known["measure"].str.contains("rate|miss") * 6 / known["used"]
        assert (abs(known["value"] - known["exact"]) <= 4.5 * known["mcse"] + slack).all()
        assert len(known) or not results.manifest.study.get("theory")
        return Lesson(results)

    return lesson


def near(value, tolerance):
    return pytest.approx(value, abs=tolerance)


def falls(values):
    return bool(np.all(np.diff(values) < 0))


@pytest.mark.parametrize("name", TEACHING_ORDER)
def test_a_lesson_is_complete_and_has_a_test(name):
    study = YAML(typ="safe").load(CONFIGS / f"{name}.yaml")
    assert {"title", "aim", "seed"} <= study.keys()
    assert "Try next:" in study["notes"]
    assert f"test_{name}" in globals()
    assert f"`{name}`" in (CONFIGS.parent / "docs" / "lessons.md").read_text(encoding="utf-8")


def test_fish(run):
    fish = run("fish")
    assert fish.estimates(method="poisson") == near(fish.estimates(method="binomial"), 1e-8)
    assert fish("se_ratio", "poisson", "exact") == near(1 / np.sqrt(1 - fish("bias", "poisson", "phi")), 1e-7)
    assert fish("coverage", "poisson", "exact", n=30, phi=0.25) == near(0.977, 0.0005)
    assert fish("coverage", "binomial", n=30, phi=0.25) == near(0.95, 0.015)
    rare = run("fish", settings={"phi": 0.01, "n": 10})
    assert rare("coverage", "binomial") == near(rare("coverage", "poisson"), 0.005)
    assert rare("coverage", "binomial") == near(1 - rare("boundary_rate", "binomial"), 0.005)
    assert rare("coverage", "binomial") < 0.7


def test_judges(run):
    judges = run("judges")
    assert all(judges("coverage", "wald", "exact") < 0.95)
    assert judges("coverage", "wald", "exact", p=0.1) == near(0.56, 0.005)
    for method in ("wilson", "profile"):
        assert all(judges("coverage", method, "exact") > 0.9)
        assert judges("rejection", method, "exact", p=0.2) == near(0.5, 0.005)
    curves = pd.read_csv(judges.results.path / "curves.csv").query("measure == 'coverage'")
    worst = curves.sort_values("exact").groupby("method").first()
    assert curves.query("method == 'wald'")["exact"].max() < 0.95
    assert worst["exact"]["wilson"] > 0.9
    assert [worst["exact"]["profile"], worst["p"]["profile"]] == near([0.85, 0.215], 0.01)
    two = np.isclose(judges.estimates(method="profile"), 2 / 8)
    p_value = judges.estimates("p_value", method="profile")[two][0]
    assert p_value == near(0.15, 0.005)
    assert np.exp(-stats.chi2.isf(p_value, 1) / 2) == near(0.35, 0.005)


def test_variance(run):
    lesson = run("variance")
    assert lesson("relative_bias", "ml", estimand="sigma2") == near(-4 / np.array([8, 16, 32, 64, 128]), 0.02)
    assert lesson("bias", "ml", estimand="slope") == near(lesson("bias", "ols", estimand="slope"), 1e-8)
    assert lesson("coverage", "ml", estimand="slope", n=8) < 0.8
    assert lesson("coverage", "ols", estimand="slope") == near(0.95, 0.01)
    assert all(lesson("coverage", method, estimand="sigma2", n=8) < 0.9 for method in ("ml", "ols"))


def test_consistency(run):
    lesson = run("consistency")
    assert lesson("relative_bias", "ml", n=5) == near(0.25, 0.03)
    assert falls(lesson("rmse", "ml"))
    assert lesson("empirical_se", "ml", n=1280) / lesson("empirical_se", "ml", n=320) == near(0.5, 0.025)
    assert stats.skew(lesson.estimates(n=5)) > 2
    assert lesson("miss_low", "ml", n=5) > 10 * lesson("miss_high", "ml", n=5)
    assert [*lesson("miss_low", "ml", n=1280), *lesson("miss_high", "ml", n=1280)] == near([0.025] * 2, 0.008)
    assert stats.kstest((lesson.estimates(n=1280) - 2) / lesson.estimates("se", n=1280), "norm")[0] < 0.025


def test_efficiency(run):
    lesson = run("efficiency")

    def ratio(errors):
        return lesson("variance", "median", errors=errors) / lesson("variance", "mean", errors=errors)

    assert ratio("normal") == near(1.54, 0.1)
    assert all(ratio("laplace") < 0.85)
    assert lesson("variance", "mean", errors="normal") * [11, 41, 161] == near(1, 0.06)


def test_invariance(run):
    lesson = run("invariance")
    mean, log_mean, rate = (lesson.estimates(estimand=name) for name in ("mean", "log_mean", "rate"))
    assert np.allclose(np.log(mean), log_mean)
    assert np.allclose(1 / mean, rate)
    assert all(lesson("bias", "wald", estimand="log_mean") < 0)
    assert all(lesson("bias", "wald", estimand="rate") > 0)
    assert lesson("coverage", "wald", estimand="mean", n=5) == near(0.87, 0.015)
    assert lesson("coverage", "wald", estimand="rate", n=5) == near(0.955, 0.01)
    assert np.ptp(lesson("coverage", "profile").reshape(4, 3), axis=1) == near(0, 1e-12)


def test_stopping(run):
    lesson = run("stopping")
    assert lesson("bias", "ml", plan="fixed") == near(0, 0.006)
    assert lesson("bias", "drop_last", plan="stopping") == near(0, 0.01)
    assert falls([*lesson("bias", "ml", plan="stopping"), 0.005])
    assert falls([*-lesson("bias", "drop_last", plan="fixed"), 0.005])
    # Two successes in eight trials, under each plan.
    errors = [
        lesson.estimates("se", **where)[np.isclose(lesson.estimates(**where), 0.25)][0]
        for where in ({"method": "ml", "r": 2, "plan": plan} for plan in ("fixed", "stopping"))
    ]
    assert errors == pytest.approx([np.sqrt(0.25 * 0.75 / 8)] * 2)


def test_pooling(run):
    lesson = run("pooling")
    assert lesson("variance", "pooled", gap=0) / lesson("variance", "alone", gap=0) == near(0.2, 0.02)
    assert lesson("mse", "pooled", gap=0) < lesson("mse", "averaged", gap=0)
    assert falls(lesson("coverage", "pooled"))
    assert lesson("mse", "alone", gap=1) < lesson("mse", "pooled", gap=1)


def test_litters(run):
    lesson = run("litters")
    assert falls(lesson("coverage", "binomial"))
    assert lesson("coverage", "binomial")[[0, -1]] == near([0.95, 2 / 3], 0.025)
    assert lesson("coverage", "beta_binomial") == near(0.945, 0.02)
    assert lesson("boundary_rate", "beta_binomial", gamma=0) > 0.5
    assert lesson("width", "beta_binomial", gamma=0) < 1.05 * lesson("width", "binomial", gamma=0)
    assert [*lesson("bias", "binomial"), *lesson("bias", "beta_binomial")] == near([0] * 10, 0.003)


def test_overdispersion(run):
    lesson = run("overdispersion")
    assert lesson("coverage", "poisson")[[0, -1]] == near([0.95, 0.61], 0.04)
    assert all(lesson("coverage", "quasi_poisson") > 0.89)
    assert lesson("coverage", "negative_binomial") == near(0.95, 0.025)
    assert all(lesson("variance", "negative_binomial")[1:] < lesson("variance", "poisson")[1:])
    assert lesson("bias", "poisson") == near(0, 0.02)


def test_dependence(run):
    lesson = run("dependence")
    rho = lesson("bias", "independent", "rho")
    assert lesson("variance", "independent") * 200 == pytest.approx((1 + rho) / (1 - rho), rel=0.1)
    assert lesson("coverage", "independent", rho=0.8) < 0.5
    assert lesson("coverage", "independent", rho=-0.4) > 0.99
    assert all(lesson("coverage", "blocks") > 0.9)


def test_heteroskedasticity(run):
    lesson = run("heteroskedasticity")
    assert lesson("coverage", "ols", spread=0.75) < 0.8
    assert lesson("coverage", "robust") == near(0.95, 0.02)
    assert (lesson("empirical_se", "modelled") / lesson("empirical_se", "ols"))[-1] == near(0.25, 0.04)


def test_skewed(run):
    lesson = run("skewed")
    assert lesson("mean", "gamma") == near(lesson("mean", "normal"), 1e-6)
    assert all(lesson("miss_low", "normal") > lesson("miss_high", "normal"))
    assert all(lesson("coverage", "gamma", shape="lognormal") < 0.91)
    assert lesson("relative_bias", "lognormal", shape="lognormal") == near(0, 0.02)
    assert lesson("relative_bias", "lognormal", shape="gamma") == near(0.29, 0.03)
    assert falls(lesson("coverage", "lognormal", shape="gamma"))


def test_truncated(run):
    lesson = run("truncated")
    assert falls([1, *lesson("mean", "ols")])
    assert lesson("mean", "ols", cutoff=0) < 0.4
    assert lesson("coverage", "ols", cutoff=0) < 0.01
    assert lesson("bias", "truncated") == near(0, 0.05)
    assert lesson("coverage", "truncated") == near(0.945, 0.025)
    assert falls(-lesson("model_se", "truncated"))
    assert run("truncated", settings={"n": 20, "cutoff": 2}, replicates=200)("infinite_rate", "truncated") > 0


def test_zeros(run):
    lesson = run("zeros")
    assert falls([0, *lesson("bias", "add_one")])
    assert falls([0, *lesson("bias", "drop_zeros")])
    assert lesson("bias", "tweedie") == near(0, 0.04)
    assert lesson("coverage", "tweedie") == near(0.95, 0.03)


def test_shares(run):
    lesson = run("shares")
    lead, leader = (lesson("empirical_se", "multinomial", estimand=name) for name in ("lead", "leader"))
    assert lead / leader == near(1.95, 0.04)
    assert lesson("rejection", "multinomial", estimand="lead", n=1600) == near(0.53, 0.03)
    assert lesson("coverage", "multinomial", estimand="small", n=25) < 0.75
    assert np.mean(lesson.estimates(estimand="small", n=25) == 0) > 0.25
