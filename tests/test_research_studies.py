"""What the notes of the studies in configs/research say, against independent values."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from r_support import need_r
from runner_support import run
from scipy import integrate, special, stats

FOLDER = Path(__file__).parent.parent / "configs" / "research"


def measured(name, out, **options):
    summary = run(FOLDER / f"{name}.yaml", out, progress=False, **options).summary
    return summary.set_index(["method", "estimand", "measure"])[["value", "mcse"]].sort_index()


def assert_near(row, exact):
    assert abs(row["value"] - exact) < 4 * row["mcse"] < 0.4 * exact


def test_the_winners_curse(tmp_path):
    se, critical = 2 / math.sqrt(20), stats.t.ppf(0.975, 18)

    def significant(weight):
        """The pooled SD is independent of the estimate d."""

        def density(d):
            return weight(d) * stats.norm.pdf(d, 0.25, se) * stats.chi2.cdf(18 * (d / se / critical) ** 2, 18)

        return integrate.quad(density, -4, 4, points=[0])[0]

    found, power = (
        measured("winners-curse", tmp_path, settings={"n": 20}).loc["t_test", "effect"],
        significant(np.ones_like),
    )
    assert_near(found.loc["exaggeration"], exaggeration := significant(abs) / 0.25 / power)
    assert_near(found.loc["wrong_sign"], significant(lambda d: d < 0) / power)
    assert 4 < exaggeration < 5


def test_multiple_testing(tmp_path):
    found = measured("multiple-testing", tmp_path, settings={"effect": 0}).loc["t_tests", ""]
    statistics = stats.multivariate_t(shape=(np.eye(3) + 1) / 2, df=116, seed=1)
    for name, alpha in (("familywise_error", 0.05), ("bonferroni_error", 0.05 / 3)):
        critical = np.full(3, stats.t.isf(alpha / 2, 116))
        assert_near(found.loc[name], 1 - statistics.cdf(critical, lower_limit=-critical))


def test_overfitting(tmp_path):
    found = measured("overfitting", tmp_path, replicates=20, settings={"n": 100, "b0": -1.7})["value"]
    slopes = [found[method, "calibration_slope", "median"] for method in ("ml", "firth", "lasso")]
    assert slopes == sorted(slopes) and slopes[1] < 0.9 and found["ml", "", "optimism"] > 0.05


def test_the_lasso_is_that_of_statsmodels():
    code, rng = runpy.run_path(str(FOLDER / "lasso.py")), np.random.default_rng(1)
    x = np.column_stack([np.ones(150), rng.normal(size=(150, 8))])
    y = 1.0 * (rng.random(150) < special.expit(x[:, 1] - 1))
    (path,) = code["fit_paths"](x, y, np.ones((1, 150), bool))
    penalty = code["PENALTIES"][3] * 150 * (np.arange(9) > 0)
    assert path[3] == pytest.approx(sm.Logit(y, x).fit_regularized(alpha=penalty, disp=0).params, abs=2e-3)
    assert code["slope"](y, x @ path[3]) == pytest.approx(
        sm.Logit(y, sm.add_constant(x @ path[3])).fit(disp=0).params[1]
    )


def test_ranks_are_nearly_as_efficient_as_the_mean_or_far_more(tmp_path):
    need_r()
    table = run(FOLDER / "ranks.yaml", tmp_path, replicates=300).estimates
    variances = table.groupby(["tails", "method"], observed=True)["estimate"].var().unstack()
    efficiency = variances["mean"] / variances["hodges_lehmann"]
    assert efficiency["normal"] == pytest.approx(3 / np.pi, abs=0.08)
    assert efficiency["heavy"] == pytest.approx(1.9, abs=0.5)


def test_double_robustness(tmp_path):
    bias = measured("confounding", tmp_path, replicates=200, settings={"n": 1000}).xs("bias", level=2)
    for (method, _), row in bias.iterrows():
        if method.endswith("wrong"):
            assert row["value"] > 0.6
        else:
            assert abs(row["value"]) < 4 * row["mcse"]


def test_weak_instruments(tmp_path):
    found = measured("weak-instruments", tmp_path, settings={"f": 2}).xs("effect", level=1)
    assert_near(found.loc["least_squares", "bias"], 0.8 / (1 + 4 / 200))
    assert 0.4 < found["value"]["two_stage", "bias"] / 0.8 < 0.55
    assert found["value"]["two_stage", "coverage"] < 0.7


def test_imputation(tmp_path):
    found = measured("imputation", tmp_path, replicates=400, settings={"dependence": 0}).xs("slope", level=1)
    # x keeps 3/4 of its variance, and all of its covariance with y.
    assert_near(found.loc["predicted", "mean"], 4 / 3)
    assert_near(found.loc["multiple", "coverage"], 0.95)


def test_peeking(tmp_path):
    found = measured("peeking", tmp_path, settings={"delta": 0}).xs("mean", level=1)
    looks = np.arange(1, 6)
    joint = stats.multivariate_normal(
        cov=np.sqrt(np.minimum.outer(looks, looks) / np.maximum.outer(looks, looks)), seed=1
    )
    critical = np.full(5, stats.norm.isf(0.025))
    assert_near(found.loc["peeking", "rejection"], 1 - joint.cdf(critical, lower_limit=-critical))


def test_a_delayed_effect(tmp_path):
    found = measured("delayed-effect", tmp_path, settings={"delay": 6}, replicates=2000)
    for row in (
        ("cox_after_delay", "later_log_ratio"),
        ("kaplan_meier", "survival_gain"),
        ("kaplan_meier", "months_gained"),
    ):
        assert_near(found.loc[(*row, "coverage")], 0.95)
    power = found.xs("rejection", level="measure")["value"].droplevel("method")
    assert power["months_gained"] < power["arm"] < power["survival_gain"]
    assert found.loc[("cox", "later_log_ratio", "coverage"), "value"] < 0.6


def test_testing_variances_first(tmp_path):
    found = measured("pretest", tmp_path, settings={"sd_ratio": 2}, replicates=10_000)
    error = found.xs(("difference", "rejection"), level=("estimand", "measure"))
    assert_near(error.loc["welch"], 0.05)
    assert 0.075 < error.loc["pretest", "value"] < error.loc["student", "value"]


def test_a_meta_analysis_of_few_studies(tmp_path):
    found = measured("few-studies", tmp_path, replicates=4000, settings={"n": 3, "tau": 0.3})
    coverage = found.xs(("effect", "coverage"), level=("estimand", "measure"))
    weights = np.rint(np.random.default_rng(1).uniform(20, 150, (100_000, 3))) / 2
    inflation = 1 + 0.3**2 * (weights**2).sum(axis=1) / weights.sum(axis=1)
    assert_near(coverage.loc["common"], np.mean(2 * stats.norm.cdf(1.959964 / np.sqrt(inflation)) - 1))
    assert coverage.value["reml"] < 0.87 and coverage.value["dersimonian_laird"] < 0.87
    assert 0.93 < coverage.value["hartung_knapp"] < 0.96
