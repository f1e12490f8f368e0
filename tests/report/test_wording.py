"""Numbers, labels and the methods paragraph read as an author would write them."""

import re

import numpy as np
import pytest
from report_support import FISH, MEAN, normal_study, page_text, run, said, summarised

from simstudy.report.markup import Entry, Table
from simstudy.report.plots.canvas import literal, tick_texts
from simstudy.report.words import amount, digits


@pytest.mark.parametrize(
    ("measure", "value", "mcse", "shown"),
    [
        ("width", 0.0619487, 4e-7, ("0.06195", "<0.00001")),
        ("width", 0.168694, 1.2e-4, ("0.1687", "0.0001")),
        ("width", 0.168694, 1.7e-4, ("0.1687", "0.0002")),
        ("bias", -123456.7, 2.0, ("-123500", "<100")),
        ("variance", 3.33333e13, 1e6, ("3.333e13", "<0.001e13")),
        ("bias", 0.00014, 0.00012, ("0.00014", "0.00012")),
        ("mean", 1000.0312, 0.003, ("1000.031", "0.003")),
        ("coverage", 0.99995, 0.00003, ("99.995", "0.003")),
    ],
)
def test_a_tiny_error_does_not_bring_needless_digits(measure, value, mcse, shown):
    assert digits(measure, value, mcse) == shown


def test_a_sentence_has_three_digits_at_most():
    assert [amount("bias", each, 1e-5) for each in (-0.62481, 1.9791, 0.10551)] == ["−0.625", "1.98", "0.106"]


def test_a_limit_on_an_error_is_no_markup():
    table = Table("", ["Width"], [[Entry("0.1950", "<0.0001")]], 0)
    assert "(&lt;0.0001)" in table.html()
    assert "(${<}0.0001$)" in table.latex()


def test_an_axis_has_one_notation():
    assert tick_texts([0, 5e5, 1e6, 1.5e6]) == ["0", "0.5e6", "1e6", "1.5e6"]
    assert tick_texts([-2e-5, 0, 2e-5]) == ["−2e−5", "0", "2e−5"]
    assert tick_texts([0.00005, 0.0001, 0.00015]) == ["0.5e−4", "1e−4", "1.5e−4"]
    assert tick_texts([-50_000, 0, 0.1 + 0.2]) == ["−50000", "0", "0.3"]


def test_a_label_breaks_between_settings_and_never_within_a_name():
    assert literal("errors = skewed, arm = one in five", 30, 2) == "errors = skewed,\narm = one in five"
    assert literal("weighted_by_modelled_sd", 15, 3) == "weighte…lled_sd"
    assert literal("a = 1, b = 2, c = 3, d = 4", 7, 2).count("\n") == 1


def test_the_paragraph_tells_methods_apart_and_names_their_tests(tmp_path):
    line = {"family": "normal", "formula": "y ~ x", "tests": {"flat": "y ~ 1"}}
    methods = {
        "whole": MEAN,
        "half": MEAN | {"estimates": {"mu": "coef.Intercept / 2"}},
        "f": line | {"estimator": "ols"},
        "lr": line | {"sd": "~ x"},
        "robust": line | {"se": "hc3"},
        "known": line | {"hold": {"sd": 1}},
    }
    study = normal_study(replicates=20, data={"x": "normal(0, 1)", "y": "normal(0, 1)"}, methods=methods)
    text = run(study, tmp_path).methods_paragraph
    assert "t intervals and t tests. It estimated mu as coef.Intercept / 2." in text
    assert "The estimand was mu (" in text
    for phrase in (
        "an F test (flat)",
        "a likelihood-ratio test",
        "a Wald test",
        "(sd ~ x)",
        "(sd held at 1)",
    ):
        assert phrase in text


@pytest.mark.parametrize(("truth", "words"), [("0.5", "0.5"), (0.5, "0.5"), ("theta", "in the column theta")])
def test_a_truth_from_elsewhere_is_a_number_or_a_column(truth, words, tmp_path):
    results = summarised({"estimate": np.arange(5.0), "theta": 0.5}, tmp_path, truth=truth)
    assert f"(true value {words})" in results.methods_paragraph


def test_a_study_of_tests_says_nothing_of_intervals(tmp_path):
    method = {"family": "normal", "formula": "y ~ x", "tests": {"flat": "y ~ 1"}}
    study = normal_study(data={"x": "normal()", "y": "normal()"}, estimands={}, methods={"lr": method})
    text = page_text(run(study, tmp_path, report=True))
    assert "A test, which gives a p-value alone" in text
    assert "Intervals are" not in text
    assert "estimand was" not in text


def test_repeats_are_left_out_of_figures_and_outliers(tmp_path):
    methods = FISH["methods"] | {"wilson": FISH["methods"]["binomial"] | {"interval": "wilson"}}
    study = FISH | {"factors": {"n": 1, "N": 8, "phi": 0.5}, "methods": methods}
    text = page_text(run(study, tmp_path, report=True))
    assert "an earlier method's estimates: poisson and wilson" in text
    assert text.count("gives survival = 0,") + text.count("gives survival = 1,") in (1, 2)


def test_a_solved_constant_is_given_with_its_error(tmp_path):
    constants = {"shift": {"solve": "mean(y > 0)", "target": "share", "between": [-3, 3]}}
    study = normal_study(factors={"n": 10, "share": [0.5, 0.975]}, constants=constants, replicates=20)
    results = run(
        study | {"data": {"y": "normal(shift, 1)"}, "estimands": {"mu": "shift"}}, tmp_path, report=True
    )
    pattern = r"shift = (\S+) ± \S+ to (\S+) ± \S+ \(Monte Carlo SE\), solved so that mean\(y > 0\) = share"
    found = re.search(pattern, results.methods_paragraph)
    assert list(map(float, found.groups())) == pytest.approx([0, 1.96], abs=0.01)
    assert f"| 0.975 | {found[2]} (" in (tmp_path / "tables/constants.md").read_text(encoding="utf-8")


def test_a_method_that_chooses_is_said_to_choose_each_so_often(tmp_path):
    rules = [{"when": "t.p_value.mu < 0.3", "use": "t"}, {"use": "z"}]
    methods = {"t": MEAN, "z": MEAN | {"interval": "wald"}, "either": {"choose": rules}}
    results = run(normal_study(methods=methods), tmp_path, report=True)
    share = (results.estimates.query("method == 't'")["p_value"] < 0.3).mean()
    (found,) = said(results, r"With either, the rate of choosing t is (\d+)%")
    assert int(found[1]) == pytest.approx(100 * share, abs=0.5)
    assert results.table().head[-3:] == ("Type I error (%)", "Chose t (%)", "Chose z (%)")
    assert results.table().rows[2][-3].text
