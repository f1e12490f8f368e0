"""The findings say what is so, and nothing that Monte Carlo error could explain."""

import re

import numpy as np
import pytest
from report_support import FISH, MEAN, SEPARATION, normal_study, run, said, summarised

CLAIM = re.compile(
    r"the nominal|too (large|small|high|low)|theory says|smaller than|more power|times the Cram"
)


def test_the_poisson_interval_is_too_wide_by_the_known_factor(tmp_path):
    results = run(FISH, tmp_path)
    found = re.match(
        r"With poisson, the interval covers ([\d.]+)% at phi = 0.5, above the nominal 95%: "
        r"its SE is (\d+)% too large. It covers too often in both scenarios.",
        results.findings[0],
    )
    assert float(found[1]) == pytest.approx(99.4, abs=0.5)
    assert int(found[2]) == pytest.approx(100 * (2**0.5 - 1), abs=7)
    assert "With binomial and poisson, the estimates are the same." in results.findings
    assert said(results, "With binomial, the variance equals the Cramér-Rao bound")
    assert said(results, "No result differs from its exact value")
    assert not said(results, "AIC")
    assert said(results, "No fit failed")


def test_bias_has_its_sign_and_size_and_its_trend(tmp_path):
    ml = MEAN | {"estimator": "ml", "estimates": {"variance": "fit.sd^2"}}
    study = normal_study(
        replicates=5000, factors={"n": [4, 50]}, estimands={"variance": 1}, methods={"ml": ml}
    )
    (found,) = said(
        run(study, tmp_path), r"too low on average: its bias is −([\d.]+) .* It is −([\d.]+) at n = 50\."
    )
    assert [float(each) for each in found.groups()] == pytest.approx([1 / 4, 1 / 50], abs=0.035)


def test_null_studies_rarely_give_a_claim(tmp_path):
    """Skewed estimates and few replicates are where a normal approximation would mislead."""
    generator, claims = np.random.default_rng(5), 0
    cell = np.repeat(np.arange(12), 60)
    for index in range(25):
        columns = {
            "dose": cell // 2,
            "method": np.array(["a", "b"])[cell % 2],
            "estimate": generator.exponential(size=len(cell)),
            "se": 1.0,
            "lower": np.where(generator.random(len(cell)) < 0.05, 1.5, 0.5),
            "upper": 2.0,
            "p_value": generator.random(len(cell)),
        }
        results = summarised(columns, tmp_path / str(index), truth=1, h0=1, by="dose")
        claims += any(map(CLAIM.search, results.findings))
    assert claims <= 1


def test_one_unlucky_scenario_among_many_is_no_finding(tmp_path):
    """91.5% of 400 would be significant alone (p = 0.002), but not as one of 60 checks."""

    def findings(count):
        misses = np.r_[np.arange(400) < 34, np.tile(np.arange(400) < 20, count - 1)]
        columns = {"dose": np.repeat(np.arange(count), 400), "lower": 1.0 * misses - 0.5, "upper": 2.0}
        return " ".join(summarised(columns, tmp_path / str(count), truth=0, by="dose").findings)

    assert "covers 91.5%, below the nominal" in findings(1)
    assert not CLAIM.search(findings(60))


def test_rejection_is_size_where_the_truth_is_h0_and_power_elsewhere(tmp_path):
    study = normal_study(
        replicates=3000,
        factors={"n": 4, "shift": [0.1, 2.1]},
        constants={"base": 0.3},
        data={"y": "normal(0.2 + shift, 1)"},
        estimands={"mu": {"truth": "0.2 + shift", "h0": "base"}},
        methods={"t": MEAN, "z": MEAN | {"interval": "wald"}},
    )
    results = run(study, tmp_path)
    (size,) = said(
        results, r"With (\w+), the test of mu = base has a type I error of ([\d.]+)% at shift = 0.1"
    )
    assert size[1] == "z"
    assert float(size[2]) == pytest.approx(14.5, abs=2.6)  # P(|t₃| > 1.96)
    assert said(results, r"With t, the power to reject mu = base is [\d.]+% at shift = 2.1")
    assert said(results, r"With z, the test has more power than with t.* But its type I error is too high")


def test_a_nested_test_is_called_neither_size_nor_power(tmp_path):
    method = {"family": "normal", "formula": "y ~ x", "tests": {"slope": "y ~ 1"}}
    data = {"x": "normal(0, 1)", "y": "normal(x, 1)"}
    results = run(normal_study(data=data, estimands={}, methods={"lr": method}), tmp_path)
    assert said(results, "the rejection rate for slope")
    assert not said(results, "power|type I")
    assert results.table().head[-1] == "Rejection (%)"


def test_methods_are_not_ranked_on_finite_estimates_alone(tmp_path):
    results = run(SEPARATION, tmp_path)
    assert said(results, r"With ml, [\d.]+% of the fits give an infinite estimate")
    assert not said(results, "MSE is|With ml, the estimate is too .* on average")
    assert said(results, r"\d+ of 1,000 fits failed")


def test_methods_are_not_ranked_on_moments_that_do_not_exist(tmp_path):
    generator = np.random.default_rng(6)
    estimates = np.r_[generator.standard_cauchy(20_000), generator.normal(size=20_000)]
    results = summarised(
        {"method": np.repeat(["wild", "tame"], 20_000), "estimate": estimates}, tmp_path, truth=0
    )
    assert said(results, "With wild, a few replicates dominate")
    assert not said(results, "MSE is")


def test_the_better_method_is_named_whichever_is_the_reference(tmp_path):
    generator = np.random.default_rng(7)
    estimates = np.repeat([1, 2, 0.5], 5000) * generator.normal(size=15_000)
    results = summarised(
        {"method": np.repeat(["b", "c", "a"], 5000), "estimate": estimates}, tmp_path, truth=0
    )
    found = {
        (each[1], each[3]): int(each[2])
        for each in said(results, r"With (\w), the MSE is (\d+)% .* with (\w)")
    }
    assert found == pytest.approx({("a", "b"): 75, ("b", "c"): 75, ("a", "c"): 94}, abs=3)


def test_wrong_theory_is_flagged_and_right_theory_is_not(tmp_path):
    theory = [{"measure": "variance", "value": "1 / n"}, {"measure": "bias", "value": 0.3}]
    results = run(normal_study(replicates=2000, theory=theory), tmp_path)
    assert re.match(r"With t, bias is .* but theory says 0.30", results.findings[0])
    assert len(said(results, "theory says")) == 1
    assert results.table(measures=["bias", "variance"]).rows[0][1].marks == "x"
    assert results.table(measures=["bias", "variance"]).rows[0][2].marks == ""


def test_the_error_of_a_simulated_truth_is_not_taken_for_bias(tmp_path):
    truth = {"truth": {"average": "y", "rows": 1000}}
    results = run(normal_study(replicates=20_000, factors={"n": 100}, estimands={"mu": truth}), tmp_path)
    assert not said(results, CLAIM)
    assert re.search(r"simulated as −?-?[\d.]+ ± 0.0\d", results.methods_paragraph)


def test_a_precision_that_was_not_reached_is_said(tmp_path):
    results = run(normal_study(replicates={"mcse": {"bias": 1e-4}, "max": 300}), tmp_path)
    assert said(results, r"The precision asked for \(bias\) was not reached in 1 scenario")
    assert "not reached" in repr(results)


def test_a_fallback_is_counted_apart_from_other_failures(tmp_path):
    slope = MEAN | {"formula": "y ~ x", "estimates": {"mu": "fit.mean(x=1)"}}
    methods = {"alone": slope, "helped": slope | {"fallback": "simple"}, "simple": MEAN}
    methods["futile"] = slope | {"fallback": "alone"}
    results = run(normal_study(data={"x": "bernoulli(0.1)", "y": "normal(0, 1)"}, methods=methods), tmp_path)
    failed = len(results.estimates.query("method == 'alone' and status == 'singular'"))
    assert said(results, f"With alone and futile, {failed} of 200 fits failed")
    assert said(results, f"With helped, {failed} of 200 fits failed and fell back on simple")
    assert not said(results, "With futile, .* fell back")
    assert f"With helped, {failed} of 200 fits failed" in repr(results)


def intervals(missing, count=2000, *, shared=False):
    """Columns for a truth of 0, in which each scenario's intervals miss in so many replicates.

    If `shared`, the scenarios miss in the same replicates, as they do with the same random numbers.
    """
    seeds = [0] * len(missing) if shared else range(len(missing))
    ranks = (np.random.default_rng(seed).permutation(count) for seed in seeds)
    misses = np.concatenate([rank < each for rank, each in zip(ranks, missing, strict=True)])
    return {"dose": np.repeat(np.arange(len(missing)), count), "lower": misses - 0.5, "upper": 2.0}


def test_scenarios_show_together_what_none_shows_alone(tmp_path):
    under, over = intervals([15] * 48, 200), intervals([4] * 48, 200)
    columns = {name: np.r_[under[name], over[name]] for name in ("dose", "lower")} | {"upper": 2.0}
    columns["method"] = np.repeat(["under", "over"], 9600)
    results = summarised(columns, tmp_path, truth=0, by="dose")
    assert said(results, "With under, the interval covers 92.5% on average over all 48 scenarios, below")
    assert said(results, "With over, the interval covers 98.0% on average over all 48 scenarios, above")
    assert not said(results, "More replicates")
    assert re.match("No shortfall from 95% is found .* with over. It falls short .* under", results.answer[0])


def test_scenarios_with_the_same_random_numbers_count_as_one(tmp_path):
    results = summarised(intervals([15] * 48, 200, shared=True), tmp_path, truth=0, by="dose")
    assert not said(results, CLAIM)


def test_the_factors_that_matter_are_named_in_order(tmp_path):
    strong, weak, idle = np.indices((2, 2, 3)).reshape(3, -1)
    columns = intervals(100 + 500 * strong + 150 * weak)
    cell = columns.pop("dose")
    columns |= {"idle": idle[cell], "weak": weak[cell], "strong": strong[cell]}
    results = summarised(columns, tmp_path, truth=0, by=["idle", "weak", "strong"])
    pattern = (
        r"most on strong, averaging 91.[23]% at strong = 0 and 66.[23]% at strong = 1, and less on weak\."
    )
    assert said(results, pattern)


def test_a_count_of_scenarios_is_a_lower_limit_or_names_their_level(tmp_path):
    columns = intervals([400, 400, 100, 100])
    assert said(
        summarised(columns, tmp_path / "a", truth=0, by="dose"), "rarely in at least 2 of 4 scenarios"
    )
    columns["arm"] = np.where(columns["dose"] < 2, "low", "high")
    columns["dose"] %= 2
    results = summarised(columns, tmp_path / "b", truth=0, by=["dose", "arm"])
    assert said(results, "rarely in both scenarios with arm = low")


def test_scenarios_that_all_lean_one_way_are_not_called_on_target(tmp_path):
    """Each is 1.1 SEs from 95%."""
    leaning = summarised(intervals([111] * 8), tmp_path / "a", truth=0, by="dose")
    assert said(leaning, "More replicates would tell")
    assert not said(leaning, CLAIM)
    scattered = summarised(intervals([115, 85] * 4), tmp_path / "b", truth=0, by="dose")
    assert said(scattered, "within Monte Carlo error of 95%")


def test_fits_without_an_interval_are_counted(tmp_path):
    columns = {"estimate": np.linspace(-1, 1, 100), "se": np.where(np.arange(100) < 30, np.nan, 1)}
    results = summarised(columns, tmp_path, truth=0, h0=0)
    assert said(results, "30 of 100 successful fits could not be counted in the coverage and rejection rate")
    assert "30 of 100 successful fits" in repr(results)


def test_a_finding_gives_the_tables_share_of_infinite_estimates(tmp_path):
    estimates = np.r_[np.full(50, np.nan), np.full(40, np.inf), np.linspace(0, 1, 10)]
    results = summarised({"estimate": estimates}, tmp_path, truth=0)
    assert said(results, r"40% of the fits give an infinite estimate.* is itself infinite in 1 scenario")
    assert results.table(measures="infinite_rate").rows[0][1].text == "40"


def test_methods_are_twins_though_one_scenario_has_no_finite_estimate(tmp_path):
    estimates = np.tile(np.r_[np.full(30, np.inf), np.linspace(0, 1, 30)], 2)
    columns = {"method": np.repeat(["a", "b"], 60), "dose": np.tile(np.repeat([1, 2], 30), 2)}
    results = summarised(columns | {"estimate": estimates}, tmp_path, truth=0, by="dose")
    assert "With a and b, the estimates are the same." in results.findings


def test_a_small_se_is_blamed_for_coverage_and_power_when_a_factor_sets_the_interval(tmp_path):
    study = normal_study(
        replicates=1000,
        factors={"n": 50, "kind": ["wald", "t"]},
        data={"y": "0.3 + ar1(0.8, sd=1)"},
        estimands={"mu": 0.3},
        methods={"naive": MEAN | {"interval": {"factor": "kind"}}},
    )
    results = run(study, tmp_path)
    assert said(results, r"below the nominal 95%: its SE is \d\d% too small")
    assert said(results, "the power to reject mu = 0 is .* But its SE is too small")


def test_a_small_se_is_blamed_only_where_the_interval_is_made_from_it(tmp_path):
    one_sample = {"procedure": "t_test", "formula": "y ~ 1", "estimates": {"mu": "coef.Intercept"}}
    methods = {
        "z": one_sample | {"interval": "wald"},
        "profile": MEAN | {"estimator": "ml", "interval": "profile"},
        "percentile": MEAN | {"interval": "bootstrap", "resamples": 39},
    }
    results = run(normal_study(factors={"n": 50}, data={"y": "ar1(0.8, sd=1)"}, methods=methods), tmp_path)
    blamed = said(results, r"With (\w+), the interval covers .*: its SE is \d\d% too small")
    assert [found[1] for found in blamed] == ["z"]
    assert all(said(results, f"{name}.*, the interval covers .* below") for name in methods)


def test_estimands_that_are_on_target_share_a_sentence(tmp_path):
    columns = intervals([96, 100, 104])
    columns["estimand"] = np.array(["a", "b", "c"])[columns.pop("dose")]
    results = summarised(columns, tmp_path, truth=dict.fromkeys("abc", 0))
    assert said(results, "coverage for a, b and c is 94.8% to 95.2%, within Monte Carlo error")


def test_a_boundary_rate_is_given_where_it_is_largest(tmp_path):
    results = run(FISH | {"factors": {"n": 1, "N": 10, "phi": [0.5, 0.1]}}, tmp_path)
    (found,) = said(results, r"The share reaches ([\d.]+)% at phi = 0.1")
    assert float(found[1]) == pytest.approx(100 * 0.9**10, abs=3.5)
