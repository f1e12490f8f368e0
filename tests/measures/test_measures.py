"""Each measure against its definition, and each Monte Carlo SE against the spread of repeated studies."""

import math

import numpy as np
import pytest
from made_up_rows import discrete, normal, ragged, rows, skewed

from simstudy.measures.averages import DOMINATED, FINITE_ONLY
from simstudy.measures.comparisons import pairs
from simstudy.measures.picks import NOT_COMPARED, OBSERVED
from simstudy.measures.questions import Questions
from simstudy.measures.registry import COMPARISONS, MEASURES, PICKS
from simstudy.measures.rows import Replicates, Rows
from simstudy.measures.summary import measure_cells, summarise
from simstudy.outcome import Status

JUMPING = ("median_bias", "bias_eliminated_coverage")


def summary(methods, level=0.95, **about):
    cells = {(name, "e"): each for name, each in methods.items()}
    return summarise([Replicates.of(cells, **about)], Questions(level))[0]


def measure(rows, level):
    return measure_cells(Replicates.of({("", ""): rows}), Questions(level))["", ""]


def measure_each(studies):
    cells = {("m", str(position)): each for position, each in enumerate(studies)}
    return list(measure_cells(Replicates.of(cells), Questions(0.95)).values())


def compare(method, reference, level):
    return summary({"reference": reference, "method": method}, level).comparisons["e", "method", "reference"]


def picks(fits, likelihoods, n):
    found = summary(fits, likelihoods=likelihoods, values={"n": n}).measures
    return {
        name: {pick: each[pick] for pick in PICKS} for (name, _), each in found.items() if "aic_pick" in each
    }


@pytest.mark.parametrize("draw", [normal, skewed, discrete, ragged])
def test_each_mcse_matches_the_spread_of_repeated_studies(draw):
    rng, scenarios = np.random.default_rng(1), []
    for _ in range(600):
        cells = {}
        for name, each, k in zip("ab", draw(rng, 1000), (1.0, 1.002), strict=True):
            loglik = -(np.nan_to_num(each["estimate"] - each["truth"], posinf=9) ** 2) * 9
            fitted = {"loglik": loglik, "n_used": np.full(1000, 30), "n_parameters": np.full(1000, k)}
            cells[name, "e"] = Rows({**each.columns, **fitted})
        scenarios.append(Replicates.of(cells, likelihoods={"a": "y", "b": "y"}, values={"n": 30}))
    studies = [
        each.measures["a", "e"] | each.comparisons["e", "b", "a"]
        for each in summarise(scenarios, Questions(0.95))
    ]
    ratios = {}
    for name in studies[0]:
        values, errors = np.array([study[name][:2] for study in studies]).T
        if values.std() > 1e-12:
            ratios[name] = math.sqrt(np.mean(errors**2)) / values.std(ddof=1)
    if draw is discrete:
        del ratios["median_bias"], ratios["bias_eliminated_coverage"]  # these jump: see the next test
    # The ratio's own error is about 3%.
    assert {name: ratio for name, ratio in ratios.items() if not 0.88 < ratio < 1.13} == {}
    assert {*list(MEASURES)[:12], *COMPARISONS} - set(JUMPING) <= ratios.keys()


@pytest.mark.parametrize(("p", "most"), [(0.155, 1.1), (0.185, 1.1), (0.15, 1.7), (0.19, 1.3)])
def test_the_mcse_of_a_measure_that_jumps_is_never_far_too_small(p, most):
    """At the first two p the median is on the edge of a jump, and at the second the coverage is too."""
    shares = np.random.default_rng(1).binomial(30, p, (600, 1000)) / 30
    studies = measure_each([rows(each, np.sqrt(each * (1 - each) / 30), p) for each in shares])
    for name, bound in zip(JUMPING, (most, 1.3), strict=True):
        values, errors = np.array([study[name][:2] for study in studies]).T
        assert 0.78 < math.sqrt(np.mean(errors**2)) / values.std(ddof=1) < bound, name


def test_measures_equal_their_definitions_across_several_chunks():
    rng, count = np.random.default_rng(2), 70_001
    truth = rng.uniform(1, 2, count)
    estimate, se = truth + rng.gamma(2, 0.2, count) - 0.3, rng.uniform(0.2, 0.4, count)
    table, error = rows(estimate, se, truth), estimate - truth
    lower, upper, bias = table["lower"], table["upper"], error.mean()
    expected = {
        "mean": estimate.mean(),
        "bias": bias,
        "relative_bias": bias / truth.mean(),
        "median_bias": np.median(error),
        "variance": error.var(ddof=1),
        "empirical_se": error.std(ddof=1),
        "mse": np.mean(error**2),
        "rmse": np.mean(error**2) ** 0.5,
        "model_se": np.mean(se**2) ** 0.5,
        "se_ratio": np.mean(se**2) ** 0.5 / error.std(ddof=1),
        "coverage": np.mean((lower <= truth) & (truth <= upper)),
        "bias_eliminated_coverage": np.mean((lower <= truth + bias) & (truth + bias <= upper)),
        "miss_low": np.mean(upper < truth),
        "miss_high": np.mean(lower > truth),
        "width": np.mean(upper - lower),
        "rejection": np.mean(table["p_value"] <= 0.1),
        **dict.fromkeys(["boundary_rate", "infinite_rate", "failure_rate"], 0),
    }
    found = measure(table, 0.9)
    assert {name: each.value for name, each in found.items()} == pytest.approx(expected, rel=1e-12)
    assert found["bias"].mcse == pytest.approx(error.std(ddof=1) / count**0.5, rel=1e-12)
    assert np.array_equal(table["estimate"], estimate)


def test_each_measure_has_its_own_denominator():
    table = rows([1, 2, 6, np.inf, np.nan], np.array([1, np.nan, 2, np.inf, np.nan]), 2.0, [0, 0, 1, 2, 5])
    table["lower"][3] = -np.inf
    found = {name: (each.value, each.used, each.note) for name, each in measure(table, 0.95).items()}
    assert found["bias"] == (1, 3, FINITE_ONLY)
    assert found["median_bias"] == (2, 4, "")
    assert found["model_se"] == (2.5**0.5, 2, FINITE_ONLY)
    assert found["coverage"] == (2 / 3, 3, "")
    assert found["width"] == (4.5, 2, FINITE_ONLY)
    assert found["failure_rate"] == found["infinite_rate"] == found["boundary_rate"] == (0.2, 5, "")


@pytest.mark.parametrize("truth", [0.0, 0.3, 3e8])
def test_rounding_error_is_neither_a_median_bias_nor_a_difference(truth):
    steps = np.random.default_rng(5).binomial(10, 0.3, 2000) - 3
    exact = truth + 0.1 * steps
    rounded = np.nextafter(exact + (0.1 + 0.2 - 0.3), np.inf)
    first, second = rows(exact, 1.0, truth), rows(rounded, 1.0, truth)
    assert np.median(rounded - truth) > 0 and measure(second, 0.95)["median_bias"] == (0, 0, 2000, "")
    found = compare(second, first, 0.95)
    assert found["bias_difference"] == found["mse_difference"] == (0, 0, 2000, "")
    shift = max(1e-9, 1e-12 * truth)
    shifted = rows(exact + shift, 1.0, truth)
    assert measure(shifted, 0.95)["median_bias"].value == pytest.approx(shift, rel=1e-3)
    assert compare(shifted, first, 0.95)["bias_difference"].value == pytest.approx(shift, rel=1e-3)


def test_rounding_is_no_median_bias_where_both_tails_are_infinite():
    for middle, expected in ((0.1 + 0.2, 0), (0.5, pytest.approx(0.1))):
        estimates = [-np.inf] * 2 + [-0.3] * 3 + [middle] * 3 + [np.inf] * 2
        assert measure(rows(estimates, truth=0.0), 0.95)["median_bias"].value == expected


def test_huge_estimates_do_not_make_a_real_bias_pass_for_rounding():
    first, second = (rows([each] * 9 + [1e20], truth=1.0) for each in (1.0, 2.0))
    assert compare(second, first, 0.95)["bias_difference"].value == pytest.approx(0.9)
    assert measure(rows([1.1] * 60 + [1e20] * 40, truth=1.0), 0.95)["median_bias"].value == pytest.approx(0.1)


def test_degenerate_studies():
    constant = measure(rows([0.1] * 777, 0.3), 0.95)
    assert constant["mean"][:2] == (0.1, 0) and constant["empirical_se"][:2] == (0, 0)
    assert constant["se_ratio"].used == constant["relative_bias"].used == 0
    single = measure(rows([3.0], 1.0, 1.0), 0.95)
    assert single["bias"].value == 2 and math.isnan(single["bias"].mcse) and single["variance"].used == 0
    failed = rows([np.nan] * 3, status=Status.ERROR)
    assert [name for name, each in measure(failed, 0.95).items() if each.used] == list(MEASURES)[-3:]
    assert compare(failed, rows([1, 2, 3]), 0.95) == {}


@pytest.mark.parametrize("scale", [1e-200, 1e-100, 1e100, 1e200])
def test_any_scale_gives_the_same_measures(scale):
    plain = skewed(np.random.default_rng(3), 500)
    scaled = [rows(each["estimate"] * scale, each["se"] * scale, 0.8 * scale) for each in plain]
    expected, found = (
        measure(first, 0.95) | compare(first, second, 0.95) for first, second in (plain, scaled)
    )
    linear = ("mean", "bias", "median_bias", "empirical_se", "rmse", "model_se", "width", "bias_difference")
    for name, each in expected.items():
        squared = name in ("variance", "mse", "mse_difference")
        unit = scale if name in linear else scale * scale if squared else 1
        assert found[name][:2] == pytest.approx((each.value * unit, each.mcse * unit), rel=1e-9, abs=0), name


@pytest.mark.parametrize(
    ("draw", "low", "high"),
    [
        (lambda rng, n: rng.normal(size=n), 0, 0),
        (lambda rng, n: rng.exponential(size=n), 0, 0.02),
        (lambda rng, n: rng.chisquare(1, n), 0, 0.04),
        (lambda rng, n: rng.standard_t(5, n), 0, 0.04),
        (lambda rng, n: rng.poisson(0.01, n), 0, 0),
        (lambda rng, n: np.maximum(rng.normal(size=n) - 1.5, 0), 0, 0.04),
        (lambda rng, n: np.append(rng.lognormal(size=n), 1e24), 1, 1),
        (lambda rng, n: np.append(rng.normal(size=n), 2e4), 1, 1),
        (lambda rng, n: rng.standard_cauchy(n), 0.97, 1),
        (lambda rng, n: 1 / rng.normal(2, 1, n), 0.97, 1),
        (lambda rng, n: 1 / rng.gamma(2, size=n), 0.85, 1),
    ],
)
def test_the_flag_tells_a_missing_moment_from_skewness(draw, low, high):
    rng = np.random.default_rng(4)
    studies = measure_each([rows(draw(rng, 2000)) for _ in range(150)])
    flags = [each["variance"].note == DOMINATED for each in studies]
    assert low <= np.mean(flags) <= high


def test_comparisons_use_the_replicates_that_both_methods_have():
    first, second = (
        rows([1, 2, 4, np.nan, 3], 1.0, 2.0, [0, 0, 0, 5, 0]),
        rows([2, 2, 8, 1, np.inf], 1.0, 2.0),
    )
    found = compare(second, first, 0.95)
    assert found["bias_difference"] == pytest.approx(
        (5 / 3, np.std([1, 0, 4], ddof=1) / 3**0.5, 3, FINITE_ONLY)
    )
    assert found["mse_difference"].value == pytest.approx((36 - 5) / 3)
    assert found["relative_precision"].value == pytest.approx(np.var([1, 2, 4]) / np.var([2, 2, 8]))
    assert (found["coverage_difference"].value, found["coverage_difference"].used) == (-0.25, 4)


def test_many_methods_are_compared_with_the_first_alone():
    assert pairs("abc") == [("b", "a"), ("c", "a"), ("c", "b")]
    assert pairs("abcdef") == [(name, "a") for name in "bcdef"]


def fit(loglik, parameters=1, used=100):
    return rows(np.zeros(len(loglik)), loglik=np.array(loglik, float), n_parameters=parameters, n_used=used)


def test_picks_share_ties_and_count_one_model_once():
    small, large = fit([-9, -9, -9, -9, -9]), fit([-9, -8, -7, -1, np.nan], 2)
    found = picks(
        {"wald": small, "wilson": small, "large": large}, dict.fromkeys(["wald", "wilson", "large"], "y"), 100
    )
    assert {name: each["aic_pick"].value for name, each in found.items()} == {
        "wald": 0.375,
        "wilson": 0.375,
        "large": 0.625,
    }
    assert (found["large"]["bic_pick"].value, found["large"]["bic_pick"].used) == (0.25, 4)
    assert picks({"wald": small, "wilson": small}, {"wald": "y", "wilson": "y"}, 100) == {}


@pytest.mark.parametrize(
    ("kinds", "used", "reason"),
    [
        (["density of y", "density of log(y)"], [100, 100], "density of y, not the density of log(y)"),
        (["density of y", "density of y"], [100, [100, 90]], "different rows"),
        ([f"density of y{OBSERVED}x", f"density of y{OBSERVED}z"], [90, 90], "different rows"),
    ],
)
def test_likelihoods_of_different_things_are_not_compared(kinds, used, reason):
    fits = {"a": fit([-1, -2], used=used[0]), "b": fit([-2, -1], used=used[1])}
    found = picks(fits, dict(zip("ab", kinds, strict=True)), 100)["a"]["aic_pick"]
    assert math.isnan(found.value) and found.note.startswith(NOT_COMPARED) and reason in found.note


def test_each_of_several_scenarios_has_its_own_picks_or_its_own_reason_for_none():
    rivals = [
        (fit([-9, -9]), fit([-9, -1], 2)),
        (fit([-9, -9]), fit([-9, -9])),
        (fit([-9, -9]), fit([-1, -1], used=90)),
        (fit([-9, -9]), fit([np.nan, np.nan])),
        (fit([-1, -1]), fit([-9, -2])),
    ]
    scenarios = [
        Replicates.of({("a", "e"): a, ("b", "e"): b}, likelihoods={"a": "y", "b": "y"}) for a, b in rivals
    ]
    half, same, uneven, never, always = (
        each.measures["a", "e"].get("aic_pick") for each in summarise(scenarios, Questions(0.95))
    )
    assert (half.value, same, always.value) == (0.5, None, 1)
    assert "different rows" in uneven.note and "in no replicate" in never.note


@pytest.mark.parametrize("failing", ["a", "b", "ab"])
def test_common_measures_are_those_of_the_replicates_on_which_all_succeed(failing):
    methods = dict(zip("ab", ragged(np.random.default_rng(4), 60), strict=True))
    for name in set("ab") - set(failing):
        status = methods[name]["status"]
        status[status == Status.ERROR] = Status.INFINITE
    kept = (methods["a"]["status"] != Status.ERROR) & (methods["b"]["status"] != Status.ERROR)
    common = summary(methods).common
    for name, each in methods.items():
        for label, wanted in measure(each.take(kept), 0.95).items():
            found = common[name, "e"][label]
            assert found[:3] == pytest.approx(wanted[:3], rel=1e-12, nan_ok=True), (name, label)
            assert found.note == wanted.note


def test_a_limit_that_equals_the_truth_but_for_rounding_covers_it():
    lower, upper = np.array([0.1 + 0.2, 0.1, 0.3 + 1e-9, 0.1 + 0.2]), np.array([0.5, 0.7 - 0.4, 0.5, np.inf])
    for shift in (0, -0.3):
        found = measure(rows(np.zeros(4), truth=0.3 + shift, lower=lower + shift, upper=upper + shift), 0.95)
        assert [found[name].value for name in ("coverage", "miss_low", "miss_high")] == [0.75, 0, 0.25]


def test_models_with_no_estimand_in_common_are_not_compared():
    small, large = fit([-9, -9]), fit([-9, -1], 2)
    cells = {("crude", "total"): small, ("adjusted", "total"): large, ("mediated", "direct"): fit([0, 0], 3)}
    replicates = Replicates.of(cells, likelihoods={method: "y" for method, _ in cells}, values={"n": 100})
    found = [each["aic_pick"] for each in summarise([replicates], Questions(0.95))[0].measures.values()]
    assert [each.value for each in found[:2]] == [0.5, 0.5]
    assert found[2].used == 0 and "answer different questions" in found[2].note
