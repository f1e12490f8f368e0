"""`check`, precision as the stopping rule, and `solve`."""

import math

import numpy as np
import pandas as pd
import pytest
from runner_support import (
    OLS,
    assert_same,
    cli,
    count_fits,
    cut_tasks_by_size_alone,
    files,
    replicates,
    run,
    study,
    use_workers,
    write,
)
from scipy import optimize, stats

import simstudy
from simstudy import InputError, replay
from simstudy.numerics.crossing import Measurement, NoisyCurve, find_crossing
from simstudy.workflows.check import check
from simstudy.workflows.folders import search_replicates
from simstudy.workflows.solve import solve

T_TEST = {
    "seed": 3,
    "replicates": 4000,
    "factors": {"n": 10, "delta": [0.5, 1]},
    "data": {"y": "normal(delta, 1)"},
    "estimands": {"mean": "delta"},
    "methods": {"t": {**OLS, "formula": "y ~ 1", "estimates": {"mean": "coef.Intercept"}}},
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def power(noncentrality, df):
    critical = stats.t.ppf(0.975, df)
    return stats.nct.sf(critical, df, noncentrality) + stats.nct.sf(critical, df, -noncentrality)


def assert_solves(row, function, low, high):
    exact = optimize.brentq(lambda x: function(x) - row["target"], low, high)
    assert abs(row["solution"] - exact) < 4 * row["mcse"] < 0.05 * exact


def test_solve_finds_the_n_of_the_t_test():
    table = solve(T_TEST, target=0.8)
    assert table["delta"].tolist() == [0.5, 1]
    for _, row in table.iterrows():
        assert_solves(row, lambda n, row=row: power(row["delta"] * math.sqrt(n), n - 1), 3, 100)
        assert row["rounded_up"] == math.ceil(row["solution"])


def test_solve_passes_over_values_that_give_no_answer():
    row = solve(T_TEST, target=0.8, between=[0, 1000], settings={"delta": 1}).iloc[0]
    assert_solves(row, lambda n: power(math.sqrt(n), n - 1), 3, 100)


def test_solve_finds_a_continuous_factor():
    (row,) = solve(T_TEST, target=0.9, factor="delta", between=[0, 3]).to_dict("records")
    assert_solves(row, lambda delta: power(delta * math.sqrt(10), 9), 0, 3)
    assert math.isnan(row["rounded_up"])


def test_solve_finds_a_width_that_falls():
    def width(n):
        mean_sd = math.sqrt(2 / (n - 1)) * math.exp(math.lgamma(n / 2) - math.lgamma((n - 1) / 2))
        return 2 * stats.t.ppf(0.975, n - 1) * mean_sd / math.sqrt(n)

    assert_solves(solve(T_TEST, measure="width", target=0.5, settings={"delta": 1}).iloc[0], width, 3, 500)


@pytest.mark.parametrize(
    ("factors", "factor", "rows"), [({"n": 20}, "n", 1), ({"group": 10, "n": "2 * group"}, "group", 2)]
)
def test_solve_keeps_two_groups_equal(factors, factor, rows):
    data = {"x": "rep([0, 1], [n / 2, n / 2])", "y": "normal(x, 1)"}
    document = study(factors=factors, data=data, estimands={"slope": 1}, methods={"t": OLS}, replicates=4000)
    (row,) = solve(document, target=0.8, factor=factor).to_dict("records")
    assert_solves(row, lambda x: power(math.sqrt(x * rows / 4), x * rows - 2), 4, 100)
    assert row["rounded_up"] * rows % 2 == 0


RARE_EXPOSURE = {
    "seed": 1,
    "replicates": 2000,
    "factors": {"n": 40},
    "data": {"x": "bernoulli(0.05)", "y": "normal(2.5 * x, 1)"},
    "estimands": {"slope": 2.5},
    "methods": {"t": OLS},
}


def test_a_trial_that_cannot_be_analysed_neither_rejects_nor_covers():
    def chance(n):
        exposed = np.arange(1, 20)
        return stats.binom.pmf(exposed, n, 0.05) @ power(2.5 * np.sqrt(exposed * (n - exposed) / n), n - 2)

    row = solve(RARE_EXPOSURE, target=0.8).iloc[0]
    assert_solves(
        row, lambda n: np.interp(n, range(30, 60), [chance(each) for each in range(30, 60)]), 30, 59
    )
    assert row["unanalysed"] == pytest.approx(0.95 ** row["solution"], abs=0.02)
    row = solve(RARE_EXPOSURE, target=0.7, measure="coverage").iloc[0]
    assert_solves(row, lambda n: 0.95 * (1 - 0.95**n), 5, 100)


@pytest.mark.parametrize(("measure", "target"), [("width", 3), ("rmse", 0.75), ("model_se", 0.75)])
def test_a_mean_is_not_solved_on_the_trials_that_have_one(measure, target):
    row = solve(RARE_EXPOSURE, measure=measure, target=target).iloc[0]
    assert math.isnan(row["solution"]) and row["unanalysed"] > 0.01 and "left out" in row["note"]


def test_a_width_is_solved_only_where_hardly_any_is_infinite():
    logistic = {"family": "bernoulli", "formula": "y ~ 1", "estimates": {"slope": "coef.Intercept"}}
    document = {**RARE_EXPOSURE, "data": {"y": "bernoulli(0.1)"}, "methods": {"ml": logistic}}
    assert "left out" in solve(document, measure="width", target=2.6, between=[20, 80]).iloc[0]["note"]
    row = solve(document, measure="width", target=1).iloc[0]
    assert 171 < row["solution"] < 190  # 171 from the information alone


def test_a_random_design_is_not_drawn_anew_for_each_value():
    document = {**RARE_EXPOSURE, "fixed": {"x": "normal(0, 1)"}, "data": {"y": "normal(b * x, 1)"}}
    document |= {"constants": {"b": 0.4}, "estimands": {"slope": "b"}}
    with pytest.raises(InputError, match=r"fixed\.x: each n would get a random design.*Draw x under data"):
        solve(document, target=0.8)
    # One design serves every effect, and the answer is for that design.
    row = solve(document, target=0.8, factor="b").iloc[0]
    spread = replay(run(document, "out").path, 1, 1).data["x"].std() * math.sqrt(39)
    assert_solves(row, lambda b: power(b * spread, 38), 0, 2)


def test_an_interrupted_search_goes_on_and_a_repeated_one_fits_nothing(tmp_path, monkeypatch):
    file = write(tmp_path, {**T_TEST, "seed": None, "replicates": 300, "solve": {"target": 0.8}})
    asked, add_piece = count_fits(monkeypatch), search_replicates.add_piece

    def interrupted(*given):
        if len(asked) > 3:
            raise KeyboardInterrupt
        return add_piece(*given)

    with monkeypatch.context() as patch:
        patch.setattr(search_replicates, "add_piece", interrupted)
        stopped = cli("solve", file)
    assert stopped.exit_code == 130 and "Run the same command again" in stopped.stderr
    asked.clear()
    resumed, later = solve(file), list(asked)
    asked.clear()
    assert solve(file).equals(resumed) and not asked
    assert solve(file, seed=run(file, None).manifest.seed, folder="fresh", progress=False).equals(resumed)
    # The run had nothing to fit, and the fresh search just the three values more.
    assert asked[3:] == later


def test_a_search_leaves_the_results_alone_and_keeps_its_simulated_truths(tmp_path, monkeypatch):
    truth = {"truth": {"average": "y", "rows": 100_000}}
    file = write(tmp_path, {**T_TEST, "replicates": 300, "estimands": {"mean": truth}})
    folder = run(file, None).path
    before = {path: content for path, content in files(folder).items() if path.name != "prepared.json"}
    first = solve(file, target=0.8, factor="delta")
    assert before.items() < files(folder).items()
    monkeypatch.setattr("simstudy.execution.preparation.answers.simulate_truth", pytest.fail)
    asked = count_fits(monkeypatch)
    run(file, None)
    assert solve(file, target=0.8, factor="delta").equals(first) and not asked
    assert "Deleted" in cli("clean", folder).stdout and cli("verify", folder).exit_code == 0


def test_the_uncertainty_of_a_crossing_is_calibrated():
    rng = np.random.default_rng(5)

    def observe(x, count):
        share = rng.binomial(count, stats.norm.cdf(0.2 * math.sqrt(x) - 1.96)) / count
        return Measurement(x, share - 0.8, math.sqrt(share * (1 - share) / count))

    curve = NoisyCurve(lambda x: observe(x, 1000), lambda x: observe(x, 4000), lambda x: x > 1, 30, 1)
    exact = ((stats.norm.ppf(0.8) + 1.96) / 0.2) ** 2
    z = np.array(
        [(x - exact) / mcse for x, mcse, _ in (find_crossing(curve, 30, 30, True) for _ in range(600))]
    )
    assert abs(z.mean()) < 0.2 and 0.85 < z.std() < 1.15


def test_solve_says_when_there_is_no_answer(tmp_path):
    file = write(tmp_path, {**T_TEST, "solve": {"target": 0.8, "between": [5, 50]}})
    result = cli("solve", file, "--set", "delta=0", "--out", tmp_path / "answers.csv")
    assert result.exit_code == 1 and "below the target at both 5 and 50" in result.stdout
    assert pd.read_csv(tmp_path / "answers.csv")["solution"].isna().all()
    for words in (
        ["--target", 80],
        ["--factor", "m"],
        ["--measure", "powr"],
        ["--method", "z"],
        ["--between", 9, 3],
    ):
        assert cli("solve", file, *words).exit_code == 2


def test_each_scenario_runs_until_it_is_precise_enough(tmp_path, monkeypatch):
    document = study(replicates={"mcse": {"bias": 0.03, "coverage": 0.01}})
    results = run(document, tmp_path / "one")
    worst = results.summary.groupby(["measure", "scenario"])["mcse"].max()
    assert worst["coverage"].max() <= 0.01 and worst["bias"].between(0.02, 0.03).all()
    counts = replicates(tmp_path / "one").groupby("scenario")["replicate"].max().tolist()
    assert counts == [each.replicates for each in results.manifest.scenarios] and counts[0] > 2 * counts[1]
    run(study(replicates=20_000), tmp_path / "more")
    with monkeypatch.context() as patch:
        asked = count_fits(patch)
        run(document, tmp_path / "more")
    assert not asked
    use_workers(monkeypatch)
    run(document, tmp_path / "two", jobs=2)
    for name in ("more", "two"):
        assert_same(tmp_path / name, tmp_path / "one")


def test_a_rate_of_one_does_not_stop_the_run_early(tmp_path):
    document = {**T_TEST, "replicates": {"mcse": {"rejection": 0.001}}}
    results = run(document, tmp_path, settings={"delta": 50})
    rate = results.summary.query("measure == 'rejection'").iloc[0]
    # With no miss in R replicates, the rate of misses may still be 3/R, whose SE is √3/R.
    assert rate["value"] == 1 and math.sqrt(3) / rate["used"] < 0.001


def test_the_maximum_is_said_and_recorded(tmp_path, capsys):
    results = run(study(replicates={"mcse": {"bias": 1e-4, "coverage": 0.1}, "max": 777}), tmp_path)
    assert [(each.replicates, each.unmet) for each in results.manifest.scenarios] == [(777, ("bias",))] * 2
    assert "Scenario 2 where n = 20, b = 0.5 stopped at the maximum of 777" in capsys.readouterr().err


def test_check_shows_a_pilots_failures_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("simstudy.workflows.check._PILOT_SECONDS", 1e6)
    cut_tasks_by_size_alone(monkeypatch)
    document = study(data={"x": "bernoulli(0.1)", "y": "b * x + t(5)"}, methods={"ols": OLS}, replicates=1000)
    result = cli("check", write(tmp_path, document))
    assert result.exit_code == 0 and [path.name for path in tmp_path.iterdir()] == ["study.yaml"]
    assert all(
        words in result.stdout for words in ("Scenarios: 2", "singular", "Expected time", "Expected disk")
    )
    found = check(document)
    first = found.troubles.iloc[0]
    assert len(found.data) == 8 and stats.binomtest(first["count"], first["of"], 0.9**8).pvalue > 1e-4
    methods = {
        "ols": {**OLS, "fallback": "other"},
        "other": {**OLS, "formula": "y ~ 1", "estimates": {"slope": "fit.mean"}},
    }
    helped = check({**document, "methods": methods}).troubles.iloc[0]
    assert (helped["status"], helped["count"]) == ("fell back", first["count"])
    run(document, "out")
    assert found.size == pytest.approx(
        sum(each.stat().st_size for each in tmp_path.glob("out/replicates/*")), rel=0.3
    )


def test_solve_refuses_a_factor_that_the_design_holds_still(tmp_path):
    study = {
        "factors": {"m": 10},
        "constants": {"n": "2 * m"},
        "fixed": {"g": "rep([0, 1], [m, m])"},
        "data": {"y": "normal(g, 1)"},
        "estimands": {"d": 1},
        "methods": {"t": {"family": "normal", "formula": "y ~ g", "estimates": {"d": "coef.g"}}},
    }
    with pytest.raises(InputError, match=r"any other n than 20\. Name the factor"):
        solve(study, folder=tmp_path / "out", target=0.8, progress=False)


def test_solve_names_the_fault_of_a_study_that_cannot_be_drawn_at_any_n(tmp_path):
    study = {
        "factors": {"n": 16},
        "constants": {"spread": [1, 2]},
        "data": {"y": "normal(1, spread)"},
        "estimands": {"mean": 1},
        "methods": {"t": {"procedure": "t_test", "formula": "y ~ 1"}},
    }
    with pytest.raises(simstudy.InputError, match="sd must be a number or a column, but is a vector"):
        simstudy.solve(study, target=0.8, folder=tmp_path / "out", jobs=1)
