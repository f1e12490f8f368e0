"""`test_data`, `on_test` and outcomes, from a study to its summary."""

import numpy as np
import pandas as pd
import pytest
from runner_support import OLS, assert_same, count_fits, replicates, run, use_workers

import simstudy
from simstudy import InputError

ERROR = "mean((y - fit.mean)^2)"
SCORED = {**OLS, "formula": "y ~ scale(x)", "estimates": {"apparent": ERROR, "honest": f"on_test({ERROR})"}}


def study(**changes):
    return {
        "seed": 5,
        "replicates": 60,
        "factors": {"n": 20},
        "data": {"b": "normal(0, 5, per=replicate)", "x": "normal(0, 1)", "y": "normal(b * x, 1)"},
        "test_data": {"n": 300},
        "estimands": {"slope": "b"},
        "outcomes": ["apparent", "honest"],
        "methods": {"scored": SCORED},
        **changes,
    }


def by_hand(data, test):
    line = np.polyfit(data["x"], data["y"], 1)
    return {"honest": np.mean((test["y"] - np.polyval(line, test["x"])) ** 2), "apparent": test["x"].iloc[0]}


@simstudy.batched
def all_at_once(data, test):
    return {"apparent": test["x"][:, 0]}


def test_prediction_errors_have_their_known_means(tmp_path):
    """With one normal covariate they are (n − 2)/n and (1 + 1/n)(n − 2)/(n − 3), if the slope is shared."""
    measures = {"optimism": "mean(estimate.honest - estimate.apparent)"}
    found = run(study(replicates=3000, measures=measures), tmp_path).summary.set_index(
        ["estimand", "measure"]
    )
    honest = 1.05 * 18 / 17
    for row, exact in {
        ("apparent", "mean"): 0.9,
        ("honest", "mean"): honest,
        ("", "optimism"): honest - 0.9,
    }.items():
        assert abs(found.loc[row, "value"] - exact) < 4 * found.loc[row, "mcse"] < 0.03
    assert ("honest", "bias") not in found.index and replicates(tmp_path)["se"].isna().all()


@pytest.mark.parametrize("rows", [300, 9000])
def test_every_method_gets_the_same_fresh_rows(tmp_path, rows):
    methods = {"scored": SCORED, "hand": {"function": by_hand}, "batch": {"function": all_at_once}}
    run(study(methods=methods, test_data={"n": rows}), tmp_path)
    table = replicates(tmp_path).pivot(index="replicate", columns=["method", "estimand"], values="estimate")
    assert table["scored", "honest"].to_numpy() == pytest.approx(table["hand", "honest"].to_numpy(), rel=1e-9)
    assert (
        table["hand", "apparent"].equals(table["batch", "apparent"]) and table["hand", "apparent"].is_unique
    )
    assert (
        simstudy.replay(tmp_path, 1, 1, study=study(methods=methods, test_data={"n": rows})).data["x"][0]
        != table["hand", "apparent"][1]
    )


def test_test_rows_and_measures_leave_the_other_work_as_it_was(tmp_path, monkeypatch):
    plain = study(methods={"ols": OLS}, test_data=None)
    run(plain, tmp_path)
    before, asked = replicates(tmp_path), count_fits(monkeypatch)
    for rows in (300, 400):
        document = study(methods={"ols": OLS, "scored": SCORED}, test_data={"n": rows})
        run(document, tmp_path)
        assert [each[1] for each in asked] == ["scored"]
        asked.clear()
    pd.testing.assert_frame_equal(
        replicates(tmp_path).query("method == 'ols'").reset_index(drop=True), before
    )
    for text in ("mean(estimate > 1)", "mean(estimate > 2)"):
        summary = run({**document, "measures": {"large": text}}, tmp_path).summary
        large = summary.query("measure == 'large' and method == 'ols'")["value"].item()
        assert not asked and large == (before["estimate"] > int(text[-2])).mean()
    assert simstudy.verify(tmp_path, sample=2, jobs=1, progress=False)


def test_test_rows_do_not_depend_on_how_the_work_is_divided(tmp_path, monkeypatch):
    document = study(replicates=130, test_data={"n": 7000})
    run({**document, "replicates": 41}, tmp_path / "parts")
    run(document, tmp_path / "parts")
    use_workers(monkeypatch)
    run(document, tmp_path / "whole", jobs=2)
    assert_same(tmp_path / "parts", tmp_path / "whole")


def test_a_design_is_laid_out_for_the_test_rows_and_a_constant_keeps_its_value(tmp_path):
    method = {**OLS, "estimates": {"apparent": "on_test(sum(x))", "honest": "on_test(mean(y))"}}
    design = {"constants": {"b": "40 / n"}, "fixed": {"x": "rep([0, 1], each=n/2)"}, "data": {"y": "b*x"}}
    run(study(**design, methods={"m": method}, test_data={"n": "5 * n"}, replicates=1), tmp_path)
    assert replicates(tmp_path).groupby("estimand")["estimate"].max().tolist() == [50, 1]


def test_outcomes_and_measures_work_with_precision_targets_and_solve(tmp_path):
    measures = {"optimism": "mean(estimate.honest - estimate.apparent)"}
    document = study(measures=measures, test_data={"n": 50})
    summary = run(
        {**document, "replicates": {"mcse": {"optimism": 0.02, "sd": 0.02}}}, tmp_path / "a"
    ).summary
    assert 0.012 < summary.query("measure in ['optimism', 'sd']")["mcse"].max() <= 0.02
    goals = [
        {"measure": "mean", "estimand": "apparent", "target": 0.8},
        {"measure": "optimism", "target": 0.4571},
    ]
    for goal in goals:  # both at n = 10
        (row,) = simstudy.solve(document, folder=tmp_path / "b", replicates=2000, **goal).to_dict("records")
        assert abs(row["solution"] - 10) < 4 * row["mcse"] < 3


@pytest.mark.parametrize("x", ["bernoulli(0.1)", 'where(bernoulli(0.1) == 1, "b", "a")'])
def test_nothing_is_predicted_for_a_level_that_was_not_fitted(tmp_path, x):
    method = {**OLS, "formula": "y ~ x", "estimates": {"honest": f"on_test({ERROR})"}}
    count = {"function": lambda data: {"apparent": data["x"].nunique()}}
    run(study(data={"b": 0, "x": x, "y": "normal(0, 1)"}, methods={"m": method, "count": count}), tmp_path)
    levels, scores = (rows for _, rows in replicates(tmp_path).groupby("method"))
    assert (scores["status"] == "singular").tolist() == (levels["estimate"] == 1).tolist() != [False] * 60


def test_a_score_on_separated_data_is_open_and_is_never_enumerated(tmp_path):
    brier = {"honest": "on_test(mean((y - fit.p)^2))"}
    methods = {"m": {"family": "bernoulli", "formula": "y ~ x", "estimates": brier}}
    run(study(data={"b": 0, "x": "normal(0, 1)", "y": "x > 0"}, methods=methods), tmp_path / "separated")
    rows = replicates(tmp_path / "separated")
    # Only a test row between the two groups has no prediction. The others are predicted without error.
    assert set(rows.loc[rows["estimate"].isna(), "status"]) == {"infinite"} and not rows["estimate"].max() > 0
    methods = {"m": {"estimates": {"slope": "on_test(mean(y))"}}}
    document = study(data={"y": "bernoulli(0.3)"}, estimands={"slope": 0.3}, methods=methods)
    assert run(document, tmp_path / "counts").summary["exact"].isna().all()


def test_a_score_passes_through_steps_and_choose(tmp_path):
    scored = {**OLS, "estimates": {"honest": f"on_test({ERROR})"}}
    methods = {
        "line": scored,
        "flat": {**scored, "formula": "y ~ 1"},
        "after": {
            "steps": {"m": {"family": "normal", "formula": "y ~ x"}},
            "estimates": {"honest": "on_test(mean((y - m.fit.mean)^2))"},
        },
        "best": {"choose": {"lowest": "aic", "among": ["flat", "line"]}},
    }
    data = {"b": 0.3, "x": "normal(0, 1)", "y": "normal(b*x, 1)"}
    measures = {"if_line": 'mean(where(chosen == "line", estimate, NA))'}
    results = run(study(methods=methods, data=data, measures=measures, test_data={"n": 5000}), tmp_path)
    table = replicates(tmp_path).pivot(index="replicate", columns="method")
    scores, line = table["estimate"], table["chosen", "best"] == "line"
    assert scores["after"].to_numpy() == pytest.approx(scores["line"].to_numpy(), rel=1e-9)
    assert scores["best"].to_numpy() == pytest.approx(
        np.where(line, scores["line"], scores["flat"]), rel=1e-9
    )
    found = results.summary.set_index(["method", "measure"])["value"]
    assert (
        0 < found["best", "chose.line"] == pytest.approx(line.mean()) != 1
        and ("line", "chose.line") not in found
    )
    assert found["best", "if_line"] == pytest.approx(scores["line"][line].mean())


def shrinking_slope(rng, n):
    b, x = 2 / n**0.5, rng.normal(size=n)
    return {"b": b, "x": x, "y": b * x + rng.normal(size=n)}


def own_slope(rng, n):
    b, x = rng.normal(), rng.normal(size=n)
    return {"x": x, "y": b * x + rng.normal(size=n)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"test_data": None}, "methods.scored: this needs test rows"),
        ({"test_data": None, "methods": {"f": {"function": by_hand}}}, "methods.f: this needs test rows"),
        ({"methods": {"ols": OLS}}, "test_data: no method reads these rows"),
        ({"test_data": {"n": 2.5}}, "test_data.n: .*whole number"),
        ({"test_data": {"n": 9, "rows": 5}}, 'unknown key "rows"'),
        ({"outcomes": ["apparent", "honest", "slope"]}, '"slope" is an estimand'),
        ({"estimands": {"slope": "on_test(mean(x))"}}, "belongs in a method's estimates"),
        ({"methods": {"m": {**OLS, "estimates": {"honest": "mean(on_test(y))"}}}}, "must give one number"),
        ({"data": {"b": 1, "x": "normal(0, 1)", "y": "normal(x / sqrt(n), 1)"}}, "data.y: .*either number"),
        (
            {"data": {"b": 1, "x": "normal(0, 1)", "y": "normal(x * t(5, per=replicate), 1)"}},
            "line of its own",
        ),
        ({"data": {"function": shrinking_slope}}, "returns one b .* another population"),
        ({"data": {"function": own_slope, "b": 1}}, "rng.normal .* another population"),
        (
            {"data": {"function": lambda n: {"x": np.random.rand(n), "y": np.random.rand(n)}, "b": 1}},
            "parameter rng",
        ),
        (
            {"methods": {"f": {"function": by_hand}}, "measures": {"m": "mean(se.honset)"}},
            'Did you mean "honest"',
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        run(study(**changes), tmp_path)


@pytest.mark.parametrize("rows", [20, 500])
def test_a_function_that_draws_only_rows_makes_test_rows(rows, tmp_path):
    def by_row(rng, n):
        return {"x": rng.permutation(n) / n + [rng.normal() for _ in range(n)], "noise": rng.normal(size=n)}

    data = {"function": by_row, "b": "normal(0, 3, per=replicate)", "y": "b * x + noise"}
    changes = {"data": data, "test_data": {"n": rows}, "replicates": 40}
    found = run(study(**changes), tmp_path).estimates
    assert found.query("estimand == 'honest'").estimate.mean() == pytest.approx(1.1, abs=0.2)


def complete_score(data, test):
    data, test = data.dropna(), test.dropna()
    errors = test["y"] - np.polyval(np.polyfit(data["seen"], data["y"], 1), test["seen"])
    return {"honest": np.mean(errors**2) / test["y"].var(), "apparent": np.mean(errors**2)}


def test_a_test_row_with_no_prediction_is_left_out_of_the_whole_score(tmp_path):
    data = {"x": "normal()", "y": "normal(x)", "seen": "where(x > 0.5, NA, x)"}
    estimates = {"honest": f"on_test({ERROR} / var(y))", "apparent": "on_test(sum((y - fit.mean)^2) / n)"}
    methods = {
        "ours": {**OLS, "formula": "y ~ seen", "estimates": estimates},
        "hand": {"function": complete_score},
    }
    run(study(data=data, estimands={}, methods=methods), tmp_path)
    table = replicates(tmp_path).pivot(index=["estimand", "replicate"], columns="method", values="estimate")
    assert table["ours"].to_numpy() == pytest.approx(table["hand"].to_numpy())


@pytest.mark.parametrize(
    "keys", [{"formula": "y ~ I(x - sum(x)/n)"}, {"steps": {"c": "x - sum(x)/n"}, "formula": "y ~ c"}]
)
def test_a_covariate_keeps_the_n_of_the_fitted_rows(tmp_path, keys):
    scored = {**SCORED, "estimates": {"honest": f"on_test({ERROR})"}}
    run(study(estimands={}, outcomes=["honest"], methods={"a": scored, "b": scored | keys}), tmp_path)
    table = replicates(tmp_path).pivot(index="replicate", columns="method", values="estimate")
    assert table["a"].to_numpy() == pytest.approx(table["b"].to_numpy())
