"""Every value that a function returns is kept, and `args` and `df`."""

import numpy as np
import pytest
from runner_support import OLS, assert_same, cli, count_fits, run, study, use_workers, write
from scipy import stats

import simstudy
from simstudy import InputError

CODE = """
import numpy as np

def sometimes(data, rng):
    y = data.y[0]
    late = {"slope": y} if y > 0.9 else {}
    later = {"odd": {"p_value": y}} if y > 0.985 else {}
    return {"mean": y, "noise": {"p_value": rng.random()}} | late | later

def misspelt(data):
    return {"mean": 0} | ({"slop": 1} if data.y[0] > 0.985 else {})

def trimmed(data, cut, labels=None):
    labels.append("mine to change")
    return {"mean": cut + len(labels)}

"""


pytestmark = pytest.mark.usefixtures("one_sandbox")


def file(folder, function="sometimes", **keys):
    base = {"seed": 3, "replicates": 200, "factors": {"n": 4}, "data": {"y": "uniform(0, 1)"}}
    method = {"function": f"mine.py:{function}", **keys}
    return write(folder, study(**base, estimands={"slope": 0, "mean": 0.5}, methods={"m": method}), CODE)


def test_a_name_that_the_first_replicates_lack_is_kept(tmp_path, monkeypatch):
    few = run(file(tmp_path), tmp_path / "out", replicates=5).estimates
    assert set(few["estimand"]) == {"mean", "noise"}
    table = run(file(tmp_path), tmp_path / "out").estimates
    wide = table.pivot(index="replicate", columns="estimand", values=["estimate", "p_value"])
    y = wide["estimate", "mean"]
    assert len(table) == 4 * 200 and (y > 0.985).any()
    assert wide["estimate", "slope"].equals(y.where(y > 0.9))
    assert wide["p_value", "odd"].equals(y.where(y > 0.985))
    assert wide["p_value", "noise"][:5].tolist() == few["p_value"].dropna().tolist()
    assert simstudy.verify(tmp_path / "out", jobs=1)
    assert len(simstudy.replay(tmp_path / "out", 1, 1).fits) == 4
    asked = count_fits(monkeypatch)
    run(file(tmp_path), tmp_path / "out")
    assert not asked
    use_workers(monkeypatch)
    run(file(tmp_path, timeout=600), tmp_path / "workers", jobs=2)
    assert_same(tmp_path / "workers", tmp_path / "out")


def test_shards_need_the_names_that_only_some_of_them_meet(tmp_path):
    def merged(**keys):
        shards = [
            run(file(tmp_path, **keys), tmp_path / str(i), shard=(i, 3), replicates=60).path
            for i in (1, 2, 3)
        ]
        return simstudy.merge(shards, tmp_path / "all", report=False).path

    with pytest.raises(InputError, match="list them under returns"):
        merged()
    assert_same(merged(returns=["odd", "slope"]), run(file(tmp_path), tmp_path / "whole", replicates=60).path)


def test_a_run_says_why_it_fits_again_and_sets_nothing_aside(tmp_path):
    said = cli("run", file(tmp_path), "--out", tmp_path / "out", "--jobs", 1, "--no-report").stderr
    assert "Some replicates also return" in said and "Set aside" not in said


def test_a_late_name_is_checked_as_an_early_one_is(tmp_path):
    with pytest.raises(InputError, match='unknown estimand "slop"'):
        run(file(tmp_path, "misspelt"), tmp_path / "out")


def test_args_are_passed_and_an_edit_to_them_recomputes(tmp_path):
    for cut in (1, 2.5):
        path = file(tmp_path, "trimmed", args={"cut": cut, "labels": ["a"]})
        assert set(run(path, tmp_path / "out", replicates=3).estimates["estimate"]) == {cut + 2}


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ({"cutt": 1}, 'args.cutt: .*Did you mean "cut"'),
        ({"cut": 1, "n": 2}, "args.n: n is filled in already"),
    ],
)
def test_wrong_args_are_refused(tmp_path, args, words):
    with pytest.raises(InputError, match=words):
        run(file(tmp_path, "trimmed", args=args), tmp_path / "out")


def fitted(function, h0):
    y = np.array([0.3, 1.9, 1.1, 0.8, 2.4])
    document = study(estimands={"mean": {"truth": 1, **h0}}, methods={"m": {"function": function}}, level=0.9)
    return y, simstudy.fit_data(document, {"y": y}).estimates.iloc[0]


@pytest.mark.parametrize(("df", "reference"), [(4, stats.t(4)), (np.inf, stats.norm())])
@pytest.mark.parametrize("h0", [{}, {"h0": 1}])
def test_an_se_with_df_gives_limits_and_a_test(df, reference, h0):
    y, row = fitted(lambda data: {"mean": {"estimate": data.y.mean(), "se": data.y.sem(), "df": df}}, h0)
    se = stats.sem(y)
    assert [row["lower"], row["upper"]] == pytest.approx(y.mean() + se * np.array(reference.interval(0.9)))
    assert row["p_value"] == pytest.approx(2 * reference.sf(abs(y.mean() - h0.get("h0", 0)) / se))


def test_df_replaces_nothing_that_was_returned():
    given = {"estimate": 1, "se": 1, "lower": 0.5, "upper": 3, "p_value": 0.2}
    assert fitted(lambda data: {"mean": given | {"df": 4}}, {})[1][list(given)].to_dict() == given
    assert np.isnan(fitted(lambda data: {"mean": {"estimate": 1, "se": 1}}, {})[1]["lower"])
    assert "not positive" in fitted(lambda data: {"mean": given | {"df": 0}}, {})[1]["message"]


def test_a_choice_among_functions_gives_what_each_gives_alone(tmp_path):
    methods = {
        "own": {"function": lambda data, rng: {"slope": rng.random()}},
        "pick": {"choose": [{"when": "own.estimate.slope < 0.5", "use": "own"}, {"use": "ols"}]},
        "ols": OLS,
    }
    table = run(study(replicates=20, factors={"n": 8, "b": 1}, methods=methods), tmp_path).estimates
    wide = table.pivot(index="replicate", columns="method", values="estimate")
    assert wide["pick"].equals(wide["own"].where(wide["own"] < 0.5, wide["ols"]))
