"""Exact answers by enumeration, against sums written out with SciPy and against simulation."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exactly import exact_table, exact_values, study
from scipy import stats

import simstudy
from simstudy.exact import enumeration

KNOWN = Path(__file__).parents[1] / "known" / "core"
Z = stats.norm.ppf(0.975)


def proportion(n=5, size=4, p=0.2, truth="p", estimate="fit.p", data="binomial(N, p)", **options):
    options = {"family": "binomial", "trials": "N", **options}
    options = {name: value for name, value in options.items() if value is not None}
    return study({"n": n, "N": size, "p": p}, data, truth, estimate, **options)


def enumerated(document, folder):
    return exact_values(document, folder, "enumeration")


def test_the_known_fish_answers(tmp_path):
    table = exact_table(KNOWN / "fish.yaml", tmp_path, "enumeration")
    expected = pd.read_csv(KNOWN / "fish.expected.csv").query("column == 'value'")
    assert len(expected) == 32
    for row in expected.itertuples():
        cell = table.query(row.where.replace(" ", " and ").replace("=", "=="))
        cell = cell[(cell["method"] == row.method) & (cell["measure"] == row.measure)]
        assert cell["exact"].item() == pytest.approx(row.value, abs=1e-7)


@pytest.mark.parametrize(("n", "trials", "p"), [(1, 8, 0.3), (5, 4, 0.02), (30, 10, 0.25), (7, 3, 0.97)])
def test_every_measure_of_a_wald_interval(tmp_path, n, trials, p):
    size = n * trials
    total = np.arange(size + 1)
    chance, estimate = stats.binom.pmf(total, size, p), total / size
    se, variance = np.sqrt(estimate * (1 - estimate) / size), p * (1 - p) / size
    covers = chance @ (np.abs(estimate - p) <= Z * se)
    expected = {
        "mean": p,
        "bias": 0,
        "relative_bias": 0,
        "median_bias": stats.binom.median(size, p) / size - p,
        "variance": variance,
        "empirical_se": variance**0.5,
        "mse": variance,
        "rmse": variance**0.5,
        "model_se": (variance * (1 - 1 / size)) ** 0.5,
        "se_ratio": (1 - 1 / size) ** 0.5,
        "coverage": covers,
        "bias_eliminated_coverage": covers,
        "miss_low": chance @ (estimate + Z * se < p),
        "miss_high": chance @ (estimate - Z * se > p),
        "width": 2 * Z * chance @ se,
        "rejection": chance @ (np.abs(estimate - 0.4) >= Z * se),
        "boundary_rate": chance[0] + chance[-1],
        "infinite_rate": 0,
        "failure_rate": 0,
    }
    found = enumerated(proportion(n, trials, p, {"truth": "p", "h0": 0.4}), tmp_path)
    assert found == pytest.approx(expected, rel=1e-7, abs=1e-12)
    assert found["bias"] == 0


def test_infinite_estimates_count_for_coverage_and_the_median_but_not_for_moments(tmp_path):
    found = enumerated(proportion(2, 3, 0.05, "logit(p)", "coef.Intercept"), tmp_path)
    total = np.arange(1, 6)
    chance, errors = stats.binom.pmf(total, 6, 0.05), np.log(total / (6 - total) * 19)
    assert found["infinite_rate"] == pytest.approx(1 - chance.sum())
    assert found["bias"] == pytest.approx(np.average(errors, weights=chance))
    assert found["coverage"] == pytest.approx(
        1 - chance @ (abs(errors) > Z * np.sqrt(6 / total / (6 - total)))
    )
    assert found["median_bias"] == -np.inf


def test_failed_fits_leave_the_other_measures(tmp_path):
    # With one row, a count above the method's trials is an error.
    found = enumerated(proportion(1, 3, 0.5, data="poisson(1.5)"), tmp_path)
    chance = stats.poisson.pmf(np.arange(4), 1.5)
    assert found["failure_rate"] == pytest.approx(1 - chance.sum())
    assert found["mean"] == pytest.approx(np.average(np.arange(4) / 3, weights=chance))


@pytest.mark.parametrize("mean", [0.001, 3, 5000])
def test_poisson_totals(tmp_path, mean):
    found = enumerated(study({"n": 20}, f"poisson({mean})", mean, "fit.mean", family="poisson"), tmp_path)
    total = np.arange(110_000)
    covers = np.abs(total - 20 * mean) <= Z * np.sqrt(total)
    assert found["variance"] == pytest.approx(mean / 20, rel=1e-7)
    assert found["coverage"] == pytest.approx(stats.poisson.pmf(total, 20 * mean) @ covers, rel=1e-8)


def test_a_rare_event_in_very_many_trials_keeps_its_digits(tmp_path):
    found = enumerated(proportion(1, 10**9, 1e-6), tmp_path)
    assert found["variance"] == pytest.approx(1e-6 * (1 - 1e-6) / 1e9, rel=1e-6, abs=0)


@pytest.mark.parametrize("p", [0, 1])
def test_a_certain_outcome(tmp_path, p):
    found = enumerated(proportion(p=p), tmp_path)
    assert (found["variance"], found["coverage"], found["boundary_rate"]) == (0, 1, 1)
    assert "se_ratio" not in found


def test_a_median_that_never_settles_has_no_exact_value(tmp_path):
    assert "median_bias" not in enumerated(proportion(1, 5, 0.5), tmp_path)


def test_a_moment_that_lives_in_a_cut_tail_has_no_exact_value(tmp_path):
    found = enumerated(
        study({"n": 1}, "poisson(5)", "exp(10)", "exp(2 * fit.mean)", family="poisson"), tmp_path
    )
    assert "coverage" in found
    assert not found.keys() & {"bias", "variance", "mse", "model_se"}


@pytest.mark.parametrize(
    "changes",
    [
        {"data": "beta_binomial(N, p, 0.1)"},
        {"data": "binomial(N, p, per=replicate)"},
        {"data": "binomial(N, uniform(0, 1))"},
        {"data": "minimum(binomial(N, p), 2)"},
        {"data": "poisson(1)"},
        {"data": "binomial(N + 1, p)"},
        {"data": {"q": "uniform(0, 1, per=replicate)", "y": "binomial(N, q)"}},
        {"data": {"pi": "uniform(0, 1)", "y": "binomial(N, pi / 4)"}},
        {"data": {"x": "bernoulli(0.5)", "y": "where(x, binomial(N, p), NA)"}},
        {"data": {"x": "where(bernoulli(0.5), 1, NA)", "y": "binomial(N, mean(is_missing(x)))"}},
        {"data": {"x": "normal(0, 1)", "y": "binomial(N, p)"}, "formula": "y ~ x", "estimate": "fit.p(x=0)"},
        {"data": {"x": "normal(0, 1)", "y": "binomial(N, p)"}, "offset": "x", "estimate": "coef.Intercept"},
        {"formula": "I(y > 0) ~ 1"},
        {"family": "bernoulli", "trials": None},
        {"family": "beta_binomial"},
        {"estimate": "fit.p + sd(y)"},
        {"truth": "mean(y) / N"},
        {"n": 10**6},
    ],
    ids=str,
)
def test_nothing_is_claimed_unless_the_total_decides(tmp_path, changes):
    assert enumerated(proportion(**changes), tmp_path) == {}


@pytest.mark.parametrize(
    ("options", "has_se"),
    [({"se": "hc3"}, False), ({"estimator": "quasi"}, False), ({"interval": "bootstrap"}, True)],
)
def test_inference_that_reads_the_rows_is_left_out(tmp_path, options, has_se):
    found = enumerated(proportion(**options), tmp_path)
    assert found["variance"] == pytest.approx(0.2 * 0.8 / 20)
    assert ("model_se" in found) == has_se
    assert not found.keys() & {"coverage", "width", "miss_low"}


def test_named_parameters_and_branches_are_followed(tmp_path):
    data = {"q": "p / 2", "count": "where(N > 1, binomial(N, q), poisson(1))", "y": "count"}
    assert enumerated(proportion(data=data), tmp_path)["bias"] == pytest.approx(-0.1)


@pytest.mark.parametrize(
    "options",
    [
        {"interval": "profile", "test": "lr", "truth": "logit(p)", "estimate": "coef.Intercept"},
        {"estimator": "firth", "truth": "p / (1 - p)", "estimate": "exp(coef.Intercept)"},
        {"interval": "t", "link": "probit", "truth": "sqrt(p - 0.06)", "estimate": "sqrt(fit.p - 0.06)"},
    ],
    ids=str,
)
def test_simulation_agrees(tmp_path, options):
    document = {**proportion(p=0.13, **options), "replicates": 40_000, "level": 0.9}
    summary = simstudy.run(document, tmp_path / "run", jobs=1, report=False).summary.set_index("measure")
    found = enumerated(document, tmp_path)
    assert set(found) == set(summary.dropna(subset="value").index)
    for measure, exact in found.items():
        assert summary["value"][measure] == pytest.approx(exact, abs=4.5 * summary["mcse"][measure] + 1e-4)


def test_curves_pass_through_the_scenarios_and_are_right_between_them(tmp_path):
    table = exact_table(proportion([1, 2], 8, [0.1, 0.3, 0.5]), tmp_path, "enumeration")
    curves = pd.read_csv(tmp_path / "curves.csv")
    assert set(curves["along"]) == {"p"}
    both = table.merge(curves, on=["n", "p", "measure"])
    assert len(both) == len(table)
    assert both["exact_x"].to_numpy() == pytest.approx(both["exact_y"].to_numpy())
    curve = curves.query("n == 2 and measure == 'coverage'")
    p, estimate = curve["p"].to_numpy()[:, None], np.arange(17) / 16
    covers = np.abs(estimate - p) <= Z * np.sqrt(estimate * (1 - estimate) / 16)
    assert len(curve) > 100
    assert curve["exact"].to_numpy() == pytest.approx((stats.binom.pmf(np.arange(17), 16, p) * covers).sum(1))


def test_a_tested_value_that_follows_the_factor_has_points_but_no_curve(tmp_path):
    table = exact_table(proportion(p=[0.2, 0.4], truth={"truth": "p", "h0": "p"}), tmp_path, "enumeration")
    wide = table.pivot(index="p", columns="measure", values="exact")
    assert wide["rejection"].to_numpy() == pytest.approx(1 - wide["coverage"].to_numpy())
    assert set(table["measure"]) - set(pd.read_csv(tmp_path / "curves.csv")["measure"]) == {"rejection"}


def test_no_curve_along_a_factor_that_a_constant_is_made_from(tmp_path):
    document = {**proportion(p=[0.25, 0.75], data="binomial(N, q)"), "constants": {"q": "p * (1 - p)"}}
    assert len(exact_table(document, tmp_path, "enumeration"))
    assert not (tmp_path / "curves.csv").exists()


def test_no_curve_along_a_factor_that_sets_a_methods_option(tmp_path):
    document = proportion(p=[0.2, 0.4], interval="t", df={"factor": "k"})
    document["factors"]["k"] = [2, 30]
    table = exact_table(document, tmp_path, "enumeration")
    assert table.query("p == 0.2 and measure == 'coverage'")["exact"].nunique() == 2
    assert set(pd.read_csv(tmp_path / "curves.csv")["along"]) == {"p"}


def test_fits_are_shared_and_done_again_only_after_a_change(tmp_path, monkeypatch):
    calls, apply = [], enumeration.apply_method
    monkeypatch.setattr(enumeration, "apply_method", lambda *given: calls.append(1) or apply(*given))
    document = proportion(p=[0.1, 0.2, 0.3])
    first = exact_table(document, tmp_path, "enumeration")
    assert exact_table({**document, "replicates": 7}, tmp_path, "enumeration").equals(first)
    assert len(calls) == 1
    (tmp_path / "exact.csv").write_text("damaged")
    assert exact_table(document, tmp_path, "enumeration").equals(first)
    assert not exact_table({**document, "level": 0.8}, tmp_path, "enumeration").equals(first)
    exact_table(proportion(data="round(uniform(0, 1))"), tmp_path, "enumeration")
    assert not list(tmp_path.glob("*.csv"))


def test_a_study_with_too_much_work_keeps_its_cheapest_scenarios(tmp_path, monkeypatch):
    monkeypatch.setattr(enumeration, "_MOST_FOR_STUDY", 250_000)
    assert set(exact_table(proportion(n=[30, 5, 20, 10]), tmp_path, "enumeration")["n"]) == {5, 10}


def test_sums_of_constants_run_over_the_rows(tmp_path):
    document = proportion(
        data={"k": "N", "y": "binomial(k, p)"}, truth="p * sum(k)", estimate="fit.p * sum(k)"
    )
    found = enumerated(document, tmp_path)
    assert (found["mean"], found["bias"]) == pytest.approx((0.2 * 5 * 4, 0))


@pytest.mark.parametrize("link", ["probit", "cloglog", "log", "identity"])
def test_the_link_does_not_change_a_single_proportion(tmp_path, link):
    logit, other = (proportion(1, 8, 0.3, interval="profile", link=each) for each in ("logit", link))
    assert enumerated(other, tmp_path) == pytest.approx(enumerated(logit, tmp_path), abs=1e-6)
