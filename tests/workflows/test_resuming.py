import glob
import itertools
import os
import random
import shutil
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import given, settings
from hypothesis import strategies as st
from runner_support import (
    ML,
    OLS,
    assert_same,
    cli,
    count_fits,
    cut_tasks_by_size_alone,
    replicates,
    run,
    start,
    study,
    wait_for,
    write,
)

import simstudy
from simstudy.store.claim import LOCK
from simstudy.store.spans import without
from simstudy.study import versions

ROBUST = {**OLS, "se": "hc3"}


def every(scenarios, methods, start=0, stop=150):
    return [(scenario, method, start, stop) for scenario in scenarios for method in methods]


@pytest.mark.parametrize(
    ("changes", "new"),
    [
        ({}, []),
        ({"title": "Renamed", "methods": {"ml": ML, "ols": OLS}, "factors": {"b": 0.5, "n": [20, 8]}}, []),
        ({"replicates": 70}, []),
        ({"replicates": 1100}, every([1, 2], ["ols", "ml"], 150, 1100)),
        ({"factors": {"n": [8, 12, 20], "b": 0.5}}, every([2], ["ols", "ml"])),
        ({"methods": {"ols": OLS, "ml": ML, "hc3": ROBUST}}, every([1, 2], ["hc3"])),
        ({"methods": {"ols": ROBUST, "ml": ML}}, every([1, 2], ["ols"])),
        ({"data": {"x": "uniform(0, 1)", "y": "b * x + t(6)"}}, every([1, 2], ["ols", "ml"])),
        ({"data": {**study()["data"], "unused": "normal(0, 1)"}}, []),
        ({"level": 0.9}, every([1, 2], ["ols", "ml"])),
    ],
)
def test_only_what_is_missing_is_computed(tmp_path, monkeypatch, changes, new):
    run(study(), tmp_path / "out")
    run(study(**changes), tmp_path / "fresh")
    asked = count_fits(monkeypatch)
    run(study(**changes), tmp_path / "out")
    assert asked == new
    assert_same(tmp_path / "out", tmp_path / "fresh")
    run(study(), tmp_path / "out")
    assert asked == new, "undoing an edit brings the old work back"


def test_a_finished_study_draws_and_fits_nothing(tmp_path, monkeypatch, capsys):
    run(study(), tmp_path)
    for name in ("draw", "apply_method"):
        monkeypatch.setattr(f"simstudy.execution.block.{name}", None)
    run(study(), tmp_path)
    assert "Reused 600 of 600 fits" in capsys.readouterr().err


@pytest.mark.parametrize(("library", "recomputes"), [("numpy", True), ("pyarrow", False)])
def test_a_version_that_could_alter_the_numbers_recomputes(tmp_path, monkeypatch, library, recomputes):
    run(study(), tmp_path)
    monkeypatch.setitem(versions.versions(), library, "0.1")
    asked = count_fits(monkeypatch)
    run(study(), tmp_path)
    assert asked == (every([1, 2], ["ols", "ml"]) if recomputes else [])


def test_editing_a_function_recomputes_its_method_alone(tmp_path, monkeypatch):
    code = "def fit(data):\n    return {'slope': {'estimate': data.y.%s()}}\n"
    document = study(methods={"ols": OLS, "mine": {"function": "mine.py:fit"}}, replicates=30)
    run(write(tmp_path, document, code % "mean"), tmp_path / "out")
    asked = count_fits(monkeypatch)
    run(write(tmp_path, document, code % "median"), tmp_path / "out")
    assert asked == every([1, 2], ["mine"], 0, 30)


@pytest.mark.parametrize(
    "edit",
    [
        {"data": {"y": "t(5)", "x": "uniform(0, 1)"}},
        {"constants": {"k": 2.0}},
    ],
)
def test_what_only_a_function_can_see_recomputes_that_method(tmp_path, monkeypatch, edit):
    def by_position(data, k):
        return {"slope": data.iloc[0, 0] + len(f"{k}")}

    methods = {"ols": OLS, "mine": {"function": by_position}}
    document = study(
        data={"x": "uniform(0, 1)", "y": "t(5)"}, constants={"k": 2}, methods=methods, replicates=30
    )
    run(document, tmp_path / "out")
    run(document | edit, tmp_path / "fresh")
    asked = count_fits(monkeypatch)
    run(document | edit, tmp_path / "out")
    assert_same(tmp_path / "out", tmp_path / "fresh")
    assert asked == every([1, 2], ["mine"], 0, 30)


def test_unused_work_is_deleted_only_on_request(tmp_path, monkeypatch):
    run(study(), tmp_path)
    run(study(seed=8), tmp_path)
    before = replicates(tmp_path)
    assert list((tmp_path / "unused").iterdir())
    assert "Deleted" in cli("clean", tmp_path).stdout
    assert not (tmp_path / "unused").exists() and replicates(tmp_path).equals(before)


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 0xFF
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [flip_a_byte, lambda path: path.write_bytes(b"PAR1"), Path.unlink])
def test_a_damaged_piece_costs_only_itself(tmp_path, monkeypatch, damage):
    out = tmp_path / "out"
    run(study(replicates=100), out)
    earlier = set((out / "replicates").iterdir())
    run(study(), out)
    shutil.copytree(out, tmp_path / "fresh")
    damage(min(set((out / "replicates").iterdir()) - earlier))
    assert cli("verify", out).exit_code == 1
    if damage is not flip_a_byte:
        with pytest.raises(simstudy.InputError, match="Run the study again"):
            simstudy.load(out).estimates  # noqa: B018
    asked = count_fits(monkeypatch)
    run(study(), out)
    assert asked and {each[2:] for each in asked} == {(100, 150)}
    assert_same(out, tmp_path / "fresh")


def test_a_changed_number_is_never_read_in_silence(tmp_path):
    run(study(), tmp_path)
    number = replicates(tmp_path)["loglik"][0].tobytes()
    for path in (tmp_path / "replicates").iterdir():
        path.write_bytes(path.read_bytes().replace(number, bytes(8)))
    with pytest.raises(simstudy.InputError, match="damaged"):
        simstudy.load(tmp_path).folder.table()


def test_a_damaged_piece_does_not_displace_its_sound_twin(tmp_path, monkeypatch):
    run(study(), tmp_path)
    before = replicates(tmp_path)
    shutil.copytree(tmp_path / "replicates", tmp_path / "unused")
    flip_a_byte(min((tmp_path / "replicates").iterdir()))
    asked = count_fits(monkeypatch)
    run(study(), tmp_path)
    assert not asked and cli("verify", tmp_path).exit_code == 0 and replicates(tmp_path).equals(before)


def test_a_damaged_manifest_costs_nothing(tmp_path, monkeypatch):
    run(study(), tmp_path)
    (tmp_path / "manifest.json").write_text('{"format"')
    asked = count_fits(monkeypatch)
    assert run(study(), tmp_path).manifest.complete and not asked


def test_a_stop_at_any_step_of_rearranging_loses_nothing(tmp_path, monkeypatch):
    cut_tasks_by_size_alone(monkeypatch)
    edited = study(factors={"n": [20, 5, 8], "b": 0.5}, replicates=120, methods={"ols": OLS})
    run(study(), tmp_path / "first")
    run(edited, tmp_path / "fresh")
    asked, move = count_fits(monkeypatch), os.replace
    for step in itertools.count():
        out, steps = shutil.copytree(tmp_path / "first", tmp_path / str(step)), itertools.count()

        def interrupted(*paths, step=step, steps=steps):
            if next(steps) == step:
                raise KeyboardInterrupt
            move(*paths)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", lambda path, to: interrupted(path, to) or to)
            try:
                run(edited, out)
                break
            except KeyboardInterrupt:
                pass
        run(edited, out)
        assert_same(out, tmp_path / "fresh")
        run(study(), out)
        assert_same(out, tmp_path / "first")
    assert step > 5 and set(asked) == {(2, "ols", 0, 120)}


EDITS = st.one_of(
    st.fixed_dictionaries(
        {"replicates": st.sampled_from([1, 99, 100, 230, 1001, {"mcse": {"bias": 0.1}, "max": 700}])}
    ),
    st.fixed_dictionaries({"seed": st.sampled_from([7, 8])}),
    st.fixed_dictionaries(
        {"estimands": st.sampled_from([{"slope": "b"}, {"slope": {"truth": "b", "h0": "b"}}])}
    ),
    st.lists(st.sampled_from([5, 8, 20]), min_size=1, unique=True).map(
        lambda n: {"factors": {"n": n, "b": 0.5}}
    ),
    st.sampled_from(["t(5)", "t(9)"]).map(
        lambda noise: {"data": {"x": "uniform(0, 1)", "y": f"b * x + {noise}"}}
    ),
    st.dictionaries(st.sampled_from(["ols", "ml", "z"]), st.sampled_from([OLS, ML, ROBUST]), min_size=1).map(
        lambda methods: {"methods": methods}
    ),
)


@settings(max_examples=10)
@given(st.lists(EDITS, min_size=4, max_size=6))
def test_any_sequence_of_edits_equals_a_fresh_run(tmp_path_factory, edits):
    folder, document = tmp_path_factory.mktemp("edits"), study()
    for step, edit in enumerate([{}, *edits]):
        document |= edit
        run(document, folder / "out")
        if step % 2 or step == len(edits):
            run(document, folder / str(step))
            assert_same(folder / "out", folder / str(step))


SPANS = st.lists(st.builds(range, st.integers(0, 30), st.integers(0, 30)), max_size=6)


@given(SPANS, SPANS)
def test_spans_subtract_as_sets_do(first, second):
    left = without(without([range(30)], first), second)
    assert [each for span in left for each in span] == sorted(set(range(30)).difference(*first, *second))


def pieces(folder):
    """Unlike Path.glob, this passes over a folder that the run removes meanwhile."""
    return len(glob.glob("*/*.parquet", root_dir=folder))  # noqa: PTH207


LONG = study(factors={"n": [300, 400], "b": 0.5}, replicates=25_000)


def test_a_run_killed_at_random_moments_equals_an_unbroken_one(tmp_path):
    file, out, chance = write(tmp_path, LONG), tmp_path / "out", random.Random(1)
    run(file, tmp_path / "fresh")
    killed = 0
    for count in (10_000_000, *[LONG["replicates"]] * 3):  # the first cannot finish before its kill
        held, options = pieces(out), ["--no-report", "--jobs", 2, "--replicates", count]
        with start("simstudy", "run", file, "--out", out, *options) as process:
            wait_for(lambda held=held, process=process: pieces(out) > held or process.poll() is not None)
            time.sleep(chance.uniform(0, 0.2))
            process.kill()  # SIGKILL, where there are signals
        with FileLock(out / LOCK, timeout=300):  # on Windows a launcher was killed, and its Python follows
            killed += process.returncode != 0
    run(file, out)
    assert killed
    assert_same(out, tmp_path / "fresh")


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT to a process group, as a terminal does")
def test_ctrl_c_says_how_to_go_on(tmp_path):
    file, out = write(tmp_path, {**LONG, "replicates": 10_000_000}), tmp_path / "out"
    words = ["simstudy", "run", file, "--out", out, "--jobs", 2]
    # Tests that were started in the background ignore SIGINT, and so would their children.
    listening = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with start(*words, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=listening) as process:
        try:
            wait_for(lambda: pieces(out) >= 8 or process.poll() is not None)
            os.killpg(process.pid, signal.SIGINT)
            said = process.communicate(timeout=300)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert "Run the same command again" in said and "Traceback" not in said
    assert pieces(out) >= 8
