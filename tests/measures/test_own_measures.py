"""A study's own measures and outcomes: against their definitions, and their SEs against repeated studies."""

import math

import numpy as np
import pytest
from made_up_rows import discrete, normal, ragged, rows, skewed

from simstudy import InputError
from simstudy.measures.averages import DOMINATED, FINITE_ONLY
from simstudy.measures.questions import Questions
from simstudy.measures.rows import CHUNK, Replicates
from simstudy.measures.summary import summarise
from simstudy.plan.source import Problems
from simstudy.study.measures import check_measures


def summaries(studies, outcomes=(), **measures):
    scenarios = [Replicates.of(cells, values={"alpha": 0.2}) for cells in studies]
    return summarise(scenarios, Questions.of(0.95, outcomes, measures))


def own(text, table):
    return summaries([{("m", "e"): table}], mine=text)[0].measures["m", "e"]["mine"]


@pytest.mark.parametrize("count", [500, CHUNK + 9])
def test_a_measure_that_restates_a_built_in_one_has_its_value_and_its_error(count):
    restated = {
        "bias": "mean(estimate - truth)",
        "rmse": "sqrt(mean((estimate - truth)^2))",
        "relative_bias": "mean(estimate - truth) / mean(estimate - (estimate - truth))",
        "coverage": "mean(lower <= truth <= upper)",
        "rejection": "mean(p_value <= 0.05)",
        "infinite_rate": 'mean(status == "infinite")',
        "empirical_se": "sd(estimate - truth)",
        "se_ratio": "sqrt(mean(se^2 + 0*estimate) / var(estimate - truth))",
    }
    cells = dict(zip([("a", "e"), ("b", "e")], ragged(np.random.default_rng(1), count), strict=True))
    (found,) = summaries([cells], **{f"my_{name}": text for name, text in restated.items()})
    for table in (found.measures, found.common):
        for name in restated:
            mine, theirs = (table["a", "e"][each] for each in (f"my_{name}", name))
            assert mine.value == pytest.approx(theirs.value, rel=1e-12), name
            assert mine.mcse == pytest.approx(theirs.mcse, rel=0.01), name
            assert (mine.used, mine.note) == (theirs.used, theirs.note), name


def test_a_paired_difference_has_the_error_of_the_built_in_one():
    cells = dict(zip([("a", "e"), ("b", "e")], normal(np.random.default_rng(1), 500), strict=True))
    (found,) = summaries(
        [cells], my_mse="mean((estimate - truth)^2)", my_coverage="mean(lower <= truth <= upper)"
    )
    compared = found.comparisons["e", "b", "a"]
    for name in ("mse_difference", "coverage_difference"):
        assert compared[f"my_{name}"][:3] == pytest.approx(compared[name][:3], rel=1e-6)


def test_a_mean_skips_what_is_missing_and_says_when_it_skips_more():
    table = rows(
        [1, 2, 6, -4, np.nan], truth=1.0, status=[0, 0, 0, 0, 5], p_value=[0.01, 0.1, 0.3, 0.1, np.nan]
    )
    found = own("mean(where(p_value < alpha, estimate - truth, NA))", table)
    assert found == pytest.approx((-4 / 3, np.std([0, 1, -5], ddof=1) / math.sqrt(3), 3, ""))
    assert own("mean(log(estimate))", table)[2:] == (3, FINITE_ONLY)
    assert own("mean(where(is_missing(p_value), 0, p_value < alpha))", table)[::2] == (0.6, 5)
    assert own("mean(se)", table).used == 0
    assert math.isnan(own("mean(where(estimate > 5, estimate, NA))", table).mcse)
    assert own("mean(1 / estimate)", rows(np.random.default_rng(1).normal(size=2000))).note == DOMINATED


def test_a_measure_across_estimands_is_of_each_method_that_has_them():
    first, second = (rows(np.zeros(4), p_value=p) for p in ([0.01, 0.01, 0.5, 0.5], [0.01, 0.5, 0.01, 0.5]))
    cells = {
        ("a", "b1"): first,
        ("a", "b2"): second,
        ("b", "b1"): first,
        ("b", "b2"): first,
        ("c", "b1"): first,
    }
    (found,) = summaries([cells], fwer="mean(p_value.b1 < 0.05 or p_value.b2 < 0.05)")
    shares = {cell: each["fwer"].value for cell, each in found.measures.items() if "fwer" in each}
    assert shares == {("a", ""): 0.75, ("b", ""): 0.5}
    assert found.comparisons["", "b", "a"]["fwer_difference"][:3] == pytest.approx((-0.25, 0.25, 4))


def test_an_outcome_has_a_mean_a_median_and_an_sd_and_no_bias():
    first, second = np.random.default_rng(2).exponential(size=(2, 301))
    cells = {("a", "loss"): rows(first, truth=np.nan), ("b", "loss"): rows(second, truth=np.nan)}
    (found,) = summaries([cells], ["loss"])
    values = {name: each.value for name, each in found.measures["a", "loss"].items()}
    expected = {"mean": first.mean(), "median": np.median(first), "sd": first.std(ddof=1)}
    assert values == pytest.approx(
        expected | dict.fromkeys(["boundary_rate", "infinite_rate", "failure_rate"], 0)
    )
    gaps = second - first
    assert found.comparisons["loss", "b", "a"] == {
        "mean_difference": pytest.approx((gaps.mean(), gaps.std(ddof=1) / math.sqrt(301), 301, ""))
    }


@pytest.mark.parametrize("draw", [normal, skewed, discrete, ragged])
def test_each_mcse_matches_the_spread_of_repeated_studies(draw):
    measures = {
        "curse": "mean(where(p_value < alpha, estimate - truth, NA))",
        "ratio": "log(mean(upper - lower) / mean(abs(estimate - truth)))",
        "nested": "mean(abs(estimate - mean(estimate))) / sd(estimate)",
    }
    if draw is not discrete:  # where it moves in jumps
        measures["above"] = "mean(estimate > mean(estimate))"
    rng = np.random.default_rng(3)
    studies = [dict(zip([("a", "e"), ("b", "e")], draw(rng, 500), strict=True)) for _ in range(300)]
    found = [
        each.measures["a", "e"] | each.comparisons["e", "b", "a"]
        for each in summaries(studies, ["e"], **measures)
    ]
    names = ["mean", "sd", "mean_difference", *measures, *(f"{name}_difference" for name in measures)]
    for name in names + ["median"] * (draw is not discrete):
        values, errors = np.array([study[name][:2] for study in found]).T
        assert 0.86 < math.sqrt(np.mean(errors**2)) / values.std(ddof=1) < 1.16, name  # give or take 4%


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("bias", "mean(estimate)", "built-in measure"),
        ("m", "p_value < 0.05", r"inside a mean, as in mean\(p_value\)"),
        ("m", "median(estimate)", "not a smooth function of means"),
        ("m", "mean(rank(estimate))", "not a smooth function of means"),
        ("m", "mean(estimate, per=status)", "not a smooth function of means"),
        ("m", "mean(pvalue < 0.05)", 'Did you mean "p_value"'),
        ("m", "mean(p_value.slop < 0.05)", 'Did you mean "slope"'),
        ("m", "mean(slope > 0)", "as in estimate.slope"),
        ("m", 'mean(status == "failed")', 'unknown status "failed"'),
        ("m", 'mean(chosen == "osl")', 'unknown method "osl"'),
        ("m", "mean(estimate + kind)", "is text"),
        ("m", "mean(status)", "needs numbers"),
        ("m", "mean(normal(estimate, 1))", "draws"),
        ("m", 0.05, "means over the replicates"),
    ],
)
def test_a_measure_that_makes_no_sense_is_refused(name, text, message):
    problems = Problems()
    check_measures({name: text}, "measures.{}".format, [{"kind": "a"}], ["slope"], ["ols"], problems)
    with pytest.raises(InputError, match=f"^measures.{name}: .*{message}"):
        problems.raise_any()


def test_a_guard_counts_a_missing_result_but_another_result_does_not():
    table = rows(np.ones(4), p_value=[0.01, 0.5, np.nan, np.nan])
    assert own("mean(not is_missing(p_value) and p_value < alpha)", table)[::2] == (0.25, 4)
    assert own("mean(estimate > 0 or p_value < alpha)", table).used == 2
