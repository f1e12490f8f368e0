"""Whole runs with users' code: the first trial of it, and what a later run reuses."""

import numpy as np
import pandas as pd
import pytest
from runner_support import time_out_only_hangs

import simstudy
from simstudy import InputError
from simstudy.execution.preparation.prepare import prepare, remember
from simstudy.study.build import make_plan

pytestmark = pytest.mark.usefixtures("one_sandbox")


def study(function, **keys):
    base = {"seed": 2, "replicates": 30, "factors": {"n": [4, 6]}, "data": {"y": "normal(0, 1)"}}
    return base | {"estimands": {"a": 0, "b": 1}, "methods": {"m": {"function": function}}} | keys


def estimands(function, **keys):
    return [each.methods["m"].estimands for each in prepare(make_plan(study(function, **keys))).scenarios]


def test_a_method_gets_rows_for_what_it_returns():
    assert estimands(lambda data: {"normality": {"p_value": 0.5}, "b": 1}) == [("b", "normality")] * 2
    assert estimands(lambda data, n: {"b": 1, "a": 1} if n > 4 else {"a": 1}) == [("a",), ("a", "b")]
    assert estimands(lambda data, n: {"b": 1 / (n - 4)}) == [("b",), ("b",)]


def test_a_method_that_always_fails_stops_the_run_with_its_traceback():
    def typo(data):
        return {"a": data["z"].mean()}

    with pytest.raises(InputError, match=r'(?s)first 20 replicates.*n = 4.*data\["z"\].*KeyError'):
        estimands(typo)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda data: {"A": 1}, 'unknown estimand "A". Did you mean "a"'),
        (lambda data: {"a": 1, "se": 1}, 'se inside .* {"a": {"estimate": ..., "se": ..., "df": ...}}'),
        (lambda data: {"est": 1, "pval": 1}, '{"ESTIMAND": {"estimate": ..., "p_value": ...}}'),
        (lambda data: 1.0, "returned float, but must return"),
        (lambda data: {}, "returned nothing"),
        (lambda data, size: {}, "cannot be filled"),
        (lambda *, rng: {}, "needs a first parameter"),
    ],
)
def test_a_mistake_stops_the_run(function, words):
    with pytest.raises(InputError, match=words):
        estimands(function)


def reseeds():
    np.random.seed(1)
    return {"y": np.random.normal(size=3)}


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (reseeds, "identical data in every replicate"),
        (lambda rng: {"y": np.random.default_rng(1).normal(size=3)}, "identical data in every replicate"),
        (lambda: {"y": np.random.default_rng().normal(size=3)}, "different data from the same seed"),
    ],
)
def test_data_that_ignore_the_seed_are_noticed(function, words):
    with pytest.raises(InputError, match=words):
        estimands(lambda data: {"a": 1}, data={"function": function})


@pytest.mark.parametrize(
    "data",
    [
        {"function": lambda rng: {"y": rng.random(3) < 1e-9}},
        {"function": lambda: {"y": np.random.random(3) < 1e-9}},
        {"function": lambda: {"x": [1, 2]}, "y": "normal(x, 1)"},
    ],
)
def test_rare_events_and_fixed_designs_are_not_taken_for_that(data):
    assert estimands(lambda data: {"a": 1}, data=data) == [("a",)] * 2


CODE = """
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent

def log(name):
    with open(HERE / "calls.log", "a") as file:
        file.write(name + "\\n")

@cache
def shift():
    return float((HERE / "shift.txt").read_text())

def shifted(data):
    log("shifted")
    return {"a": data.y.mean() + shift()}

def plain(data):
    log("plain")
    return {"a": data.y.mean()}
"""
STUDY = """
seed: 1
replicates: 8
factors: {n: [3, 5]}
data: {y: normal()}
estimands: {a: 0}
methods:
  shifted: {function: code.py:shifted}
  plain: {function: code.py:plain}
"""


def refitted(folder):
    """The functions that were called more often than their trials and the check of stored replicates need."""
    calls = (folder / "calls.log").read_text().split()
    return {name for name in calls if calls.count(name) >= 16}


def test_a_later_run_calls_only_what_an_edit_touched(tmp_path):
    def run(**files):
        for name, text in {"calls.log": "", **files}.items():
            (tmp_path / name).write_text(text)
        table = simstudy.run(
            tmp_path / "s.yaml", tmp_path / "out", jobs=1, report=False, progress=False
        ).estimates
        wide = table.pivot(index=["n", "replicate"], columns="method", values="estimate")
        return refitted(tmp_path), set((wide.shifted - wide.plain).round(9))

    assert run(**{"code.py": CODE, "s.yaml": STUDY, "shift.txt": "1"}) == ({"shifted", "plain"}, {1})
    assert run() == (set(), {1})
    assert run(**{"shift.txt": "2"}) == ({"shifted"}, {2})
    assert run(**{"code.py": CODE.replace("mean()}", "mean() + 5}")}) == ({"plain"}, {-3})


@pytest.mark.parametrize("start", ["study", "root"])
@pytest.mark.parametrize("data", ["study/inputs", "private"])
def test_results_name_no_folder_outside_the_study(tmp_path, monkeypatch, start, data):
    home = tmp_path / "someone"
    for folder in ("study", data):
        (home / folder).mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(home / start if start == "study" else tmp_path.anchor)
    study, shift = home / "study", home / data / "shift.txt"
    (study / "code.py").write_text(CODE.replace('HERE / "shift.txt"', f"Path({str(shift)!r})"))
    (study / "s.yaml").write_text(STUDY)

    def calls():
        (study / "calls.log").write_text("")
        simstudy.run(study / "s.yaml", study / "out", jobs=1, report=False, progress=False)
        return refitted(study)

    shift.write_text("1")
    assert (calls(), calls()) == ({"shifted", "plain"}, set())
    shift.write_text("2")
    assert calls() == {"shifted"}
    stored = b"".join(path.read_bytes() for path in (study / "out").rglob("*") if path.is_file())
    assert not [name for name in (b"someone", b"private", tmp_path.name.encode()) if name in stored]


def test_a_file_that_the_data_function_reads_counts_for_every_method(tmp_path):
    def resampled(rng):
        return pd.read_csv(tmp_path / "pool.csv").sample(3, random_state=rng)

    mean = {"family": "normal", "formula": "y ~ 1", "estimates": {"a": "fit.mean"}}
    plan, seen = make_plan(study(None, data={"function": resampled}, methods={"m": mean})), []
    for last in "445":
        (tmp_path / "pool.csv").write_text(f"y\n1\n2\n3\n{last}\n")
        remember(ready := prepare(plan, tmp_path), tmp_path)
        seen.append(ready.scenarios[0].fingerprint("m"))
    assert seen[0] == seen[1] != seen[2]


@pytest.mark.parametrize("text", ["", "[1]", "null", "\xff"])
def test_damaged_answers_are_found_again(tmp_path, text):
    (tmp_path / "prepared.json").write_text(text, encoding="latin-1")
    assert prepare(make_plan(study(lambda data: {"a": 1})), tmp_path).scenarios[0].methods["m"].estimands == (
        "a",
    )


@pytest.mark.parametrize("fate", ["exit", "hang"])
def test_the_trial_survives_code_that_dies_or_hangs(tmp_path, monkeypatch, fate):
    time_out_only_hangs(monkeypatch, tmp_path / "hanging")

    def fragile(data):
        import os
        import time

        if not (flag := tmp_path / "once").exists():
            flag.touch()
            if fate == "hang":
                (tmp_path / "hanging").touch()
                time.sleep(600)
            os._exit(1)
        return {"a": 1}

    assert estimands(None, methods={"m": {"function": fragile, "timeout": 0.2}}) == [("a",)] * 2


def test_a_scripts_own_text_is_no_input_of_its_data_function(tmp_path):
    script, seen = tmp_path / "script.py", []
    for comment in ("# one", "# another"):
        script.write_text(text := f"def make(rng): return {{'y': rng.random(3)}}\n{comment}\n")
        exec(compile(text, str(script), "exec"), scope := {"__name__": "__main__"})
        (scenario, _) = prepare(
            make_plan(study(lambda data: {"a": 1}, data={"function": scope["make"]}))
        ).scenarios
        assert not scenario.process.function.files
        seen.append(scenario.fingerprint("m"))
    assert seen[0] == seen[1]
