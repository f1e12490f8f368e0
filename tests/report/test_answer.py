"""The sentences and the table that a report opens with."""

import re

import numpy as np
import pytest
from report_support import FISH, MEAN, POWER, normal_study, page_text, run, said, summarised
from statsmodels.stats.power import TTestIndPower

from simstudy.report.aim import asked_measure
from simstudy.report.contents import Contents
from simstudy.report.overview import overview


@pytest.fixture(scope="module")
def power(tmp_path_factory):
    return run(POWER, tmp_path_factory.mktemp("power"))


def test_a_power_study_leads_with_the_sample_size(power):
    pattern = r"For 80% power, n must be more than 240 at delta = 0.3 and about (\d+) at delta = 0.5\."
    size = int(re.fullmatch(pattern, power.answer[0])[1])
    assert size == pytest.approx(2 * TTestIndPower().solve_power(0.5, alpha=0.05, power=0.8), abs=10)
    assert power.answer[0] in " ".join(repr(power).split())
    _, panel = power.plot_power().axes
    assert panel.get_title() == "delta = 0.5"
    assert [tick.get_text() for tick in panel.get_xticklabels()] == ["20", "60", "100", "160", "240"]
    assert any(list(line.get_ydata()) == [80, 80] for line in panel.lines)
    assert [text.get_text() for text in panel.texts] == [str(size)]


def test_no_column_mixes_size_and_power(power):
    table = power.table(measures="rejection")
    assert table.head == ("n", "delta", "Method", "Type I error (%)", "Power (%)")
    assert all(bool(row[3].text) == (row[1].text == "0") != bool(row[4].text) for row in table.rows)


def test_the_power_wanted_is_the_aims_and_n_may_follow_another_factor(tmp_path):
    factors = {"pairs": [5, 10, 40], "delta": 1.0}
    results = run(
        POWER | {"aim": "What gives 90% power?", "factors": factors, "constants": {"n": "2 * pairs"}},
        tmp_path,
    )
    size = int(re.match(r"For 90% power, pairs must be about (\d+)", results.answer[0])[1])
    assert size == pytest.approx(TTestIndPower().solve_power(1.0, alpha=0.05, power=0.9), abs=3)


def test_a_trial_that_cannot_be_analysed_does_not_reject(tmp_path):
    columns = {"n": np.repeat([10, 20], 100), "p_value": 0.01, "converged": np.arange(200) % 100 < 70}
    results = summarised(columns, tmp_path, truth=1, h0=0, by="n")
    assert results.answer[0].startswith("For 80% power, n must be more than 20. A replicate without")


def test_the_overview_has_each_methods_median_and_its_worst(tmp_path):
    results = run(FISH | {"factors": {"n": 10, "N": 10, "phi": [0.05, 0.3, 0.5]}}, tmp_path)
    cells = overview(Contents(results.folder), "survival", "coverage").cells
    for measure, worst, scale in (("coverage", "idxmin", 100), ("rmse", "idxmax", 1)):
        for method, name in enumerate(results.manifest.methods):
            rows = results.summary.query(f"method == {name!r} and measure == @measure").reset_index()
            cell, at = cells["survival", measure][method], getattr(rows["value"], worst)()
            assert float(cell.typical.text) == pytest.approx(scale * rows["value"].median(), rel=0.01)
            assert [(word, scenario) for word, _, scenario in cell.extremes] == [("worst", at)]
    assert [each.departs for each in cells["survival", "coverage"].values()] == ["▼", "▼▲"]
    assert "the nearest to 95% overall is binomial" in results.answer[0]


def test_winners_that_change_places_are_not_averaged_into_a_draw(tmp_path):
    noise = np.random.default_rng(1).normal(size=8000)
    method, errors, n = np.indices((2, 2, 2, 1000)).reshape(4, -1)[:3]
    columns = {"method": np.array(["mean", "median"])[method], "n": n}
    columns |= {"errors": np.array(["light", "heavy"])[errors], "estimate": noise * (1 + (method != errors))}
    results = summarised(columns, tmp_path, truth=0, by=["n", "errors"])
    assert (
        "The root MSE is smallest with mean at errors = light; with median at errors = heavy."
        in results.answer
    )


def test_a_test_whose_hypothesis_is_unknown_has_a_sample_size_but_no_power(power, tmp_path):
    nested = {"family": "normal", "formula": "y ~ arm", "estimator": "ols", "tests": {"arms": "y ~ 1"}}
    results = run(POWER | {"estimands": {}, "methods": {"f": nested}}, tmp_path)
    assert results.answer[0].startswith("For a rejection rate of 80%, n must be more than 240 at delta = 0, ")
    assert results.answer[0].endswith(power.answer[0].partition("must be")[2])
    assert results.plot_power().axes[2].texts


def test_outcomes_and_own_measures_are_ranked_and_have_no_bias(tmp_path):
    estimates = {"mu": "coef.Intercept", "spread": "fit.sd^2"}
    methods = {name: MEAN | {"estimator": name, "estimates": estimates} for name in ("ols", "ml")}
    own = {"far": "mean(abs(estimate.mu) > 0.5)", "size": "mean(abs(estimate - truth))"}
    study = normal_study(factors={"n": [4, 8]}, replicates=1000, outcomes=["spread"], measures=own)
    results = run(study | {"methods": methods}, tmp_path, report=True)
    pattern = r"The mean of spread is highest on average with ols \((.*)\), and lower with ml \((.*)\)\."
    found = re.fullmatch(pattern, results.answer[0])
    assert list(map(float, found.groups())) == pytest.approx([1, (3 / 4 + 7 / 8) / 2], abs=0.06)
    assert said(results, "With ols, the mean of spread .* It is higher than with ml")
    (far,) = said(results, r"With ols and ml, far is from ([\d.]+) at n = 8 to ([\d.]+) at n = 4")
    assert list(map(float, far.groups())) == pytest.approx([0.157, 0.317], abs=0.045)
    assert results.table("spread").head == ("n", "Method", "Mean", "Median", "SD")
    assert results.table(measures="far").head == ("n", "Method", "far")
    assert results.plot("size").axes
    assert {"spread-mean", "methods-far", "mu-size"} <= {each.stem for each in tmp_path.glob("figures/*")}
    assert not re.search(r"bias (of|for) spread|\b(nan|None)\b", page_text(results))
    assert "far" in repr(results)


def test_measures_that_never_vary_are_still_ranked(tmp_path):
    study = normal_study(fixed={"row": "seq(n)"}, measures={"rows": "mean(n_used)"}, replicates=30)
    results = run(study | {"methods": {"half": MEAN | {"subset": "row <= 5"}, "whole": MEAN}}, tmp_path)
    assert re.match(
        r"The measure rows is highest with whole \(10\S*\), and lower with half \(5", results.answer[0]
    )


def test_coefficients_in_the_aim_do_not_ask_for_efficiency(tmp_path):
    def asked(aim):
        results = run(FISH | {"aim": aim, "replicates": 20}, tmp_path)
        return asked_measure(Contents(results.folder))

    assert asked("What becomes of the coefficients?") == ""
    assert asked("Which is the more efficient?") == "rmse"
