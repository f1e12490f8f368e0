"""The report invents no hypothesis, gives no verdict that was not asked for, and leaves nothing unsaid."""

import re

import numpy as np
import pytest
from report_support import MEAN, normal_study, page_text, run, said, summarised
from scipy import stats


def test_aic_gives_no_verdict_unasked(tmp_path):
    """Adjusting for a mediator fits better, and answers another question."""
    total = {"family": "normal", "formula": "y ~ a", "estimates": {"mu": "coef.a"}}
    methods = {"total": total, "direct": total | {"formula": "y ~ a + m"}}
    methods["logged"] = total | {"formula": "exp(y) ~ a"}
    data = {"a": "normal()", "m": "normal(a, 1)", "y": "normal(m, 1)"}
    results = run(normal_study(data=data, estimands={"mu": 1}, methods=methods), tmp_path, report=True)
    assert "AIC" not in " ".join(
        [*results.findings, *results.answer, repr(results), results.methods_paragraph]
    )
    assert not list(tmp_path.glob("figures/*aic*"))
    assert "not which estimates best" in page_text(results)
    assert "Left out are logged" in page_text(results)


def ratio(data):
    return {"gmr": {"estimate": np.exp(data["y"].mean()), "p_value": stats.ttest_1samp(data["y"], 0).pvalue}}


def test_no_null_is_invented_for_a_functions_own_p_value(tmp_path):
    study = normal_study(factors={"n": 10, "r": [1, 2]}, data={"y": "normal(log(r), 1)"}, replicates=40)
    study |= {"estimands": {"gmr": "r"}, "methods": {"own": {"function": ratio}}}
    results = run(study, tmp_path, report=True)
    assert said(results, "the rejection rate for gmr is from")
    assert not re.search(r"gmr = 0\b(?!\.)|[Pp]ower|tested against|ype I", page_text(results) + repr(results))

    results = run(study | {"estimands": {"gmr": {"truth": "r", "h0": 1}}}, tmp_path)
    assert said(results, "the power to reject gmr = 1 is .* at r = 2")
    assert results.table().head[-2:] == ("Type I error (%)", "Power (%)")
    assert "tested against 1" in results.methods_paragraph


def test_no_null_is_invented_for_p_values_from_elsewhere(tmp_path):
    results = summarised({"estimate": np.linspace(0, 2, 50), "p_value": 0.5}, tmp_path, truth=1)
    assert results.table().head[-1] == "Rejection (%)"
    assert "tested against" not in results.methods_paragraph


def test_fits_that_fell_back_are_never_said_not_to_have_failed(tmp_path):
    gamma = {"family": "gamma", "formula": "y ~ 1", "estimates": {"mu": "fit.mean"}}
    study = normal_study(
        data={"y": "where(bernoulli(0.04), 0, gamma(mean=2, shape=2))"}, estimands={"mu": 1.92}
    )
    alone = run(study | {"methods": {"g": gamma}}, tmp_path / "alone").estimates
    failed = (alone["status"] != "ok").sum()
    results = run(
        study | {"methods": {"g": gamma | {"fallback": "t"}, "t": MEAN}}, tmp_path / "b", report=True
    )
    assert f"Of 400 fits, {failed} failed. In {failed} of those" in results.methods_paragraph
    for text in (page_text(results), repr(results)):
        assert f"{failed} of 200 fits failed and fell back on t" in text
        assert not re.search("none failed|No fit failed", text)


def test_poor_coverage_is_found_though_the_truth_is_simulated(tmp_path):
    data, truth = {"y": "normal(0, 3)"}, {"truth": {"limit": "t", "rows": 2000}}
    methods = {"narrow": MEAN | {"estimator": "ml", "hold": {"sd": 1}}, "t": MEAN}
    results = run(
        normal_study(factors={"n": 50}, data=data, estimands={"mu": truth}, methods=methods), tmp_path
    )
    (found,) = said(results, r"With (\w+), the interval covers (\d+)%, below the nominal")
    assert (found[1], int(found[2])) == ("narrow", pytest.approx(49, abs=11))  # P(|Z| < 1.96/3)
    assert said(results, "With t, coverage is")
    assert said(results, "The true value of mu is simulated, with an error of up to 1.% of the empirical SE")


def test_a_finding_of_under_coverage_gives_the_methods_own_caveat(tmp_path):
    effect = {
        "family": "normal",
        "formula": "y ~ a*x",
        "estimates": {"mu": "mean(fit.mean(a=1) - fit.mean(a=0))"},
    }
    study = normal_study(factors={"n": 50}, estimands={"mu": {"truth": {"average": "5*x"}}})
    study["data"] = {"x": "normal()", "a": "bernoulli(0.5)", "y": "normal(5*a*x, 1)"}
    results = run(study | {"methods": {"plain": effect, "stacked": effect | {"se": "stacked"}}}, tmp_path)
    (found,) = said(results, r"With (\w+), the interval covers .* With se: stacked it includes")
    assert found[1] == "plain"
    assert "the standard error was the delta method's, given the covariates" in results.methods_paragraph
