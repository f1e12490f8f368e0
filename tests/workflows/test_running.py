import errno
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from runner_support import (
    ENVIRONMENT,
    OLS,
    assert_same,
    cli,
    count_fits,
    files,
    replicates,
    run,
    study,
    use_workers,
    write,
)

from simstudy import InputError, RunError
from simstudy.store.claim import claim

# Replicate 1 is almost surely fine, and among 50,000 one almost surely is not.
RARELY_WRONG = {"x": "uniform(0, 1)", "u": "uniform(0, 1, per=replicate)", "y": "normal(x, sqrt(u - 0.0003))"}


def test_workers_give_the_numbers_of_one_process(tmp_path, monkeypatch):
    methods = {"ols": OLS, "boot": {**OLS, "interval": "bootstrap", "resamples": 199}}
    document = study(methods=methods, replicates=400)
    run(document, tmp_path / "one")
    use_workers(monkeypatch)
    run(document, tmp_path / "two", jobs=2)
    assert_same(tmp_path / "two", tmp_path / "one")
    assert len(replicates(tmp_path / "two")) == 2 * 2 * 400


def test_a_program_needs_no_main_guard(tmp_path):
    program = (
        "import simstudy, simstudy.execution.engine as engine\n"
        "engine.WORKER_START = -1\nprint('once')\n"
        f"simstudy.run({study()}, 'out', jobs=2, report=False, progress=False)"
    )
    (tmp_path / "program.py").write_text(program)
    done = subprocess.run(
        [sys.executable, "program.py"], cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "once\n", "")


def test_the_recorded_command_reproduces_the_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, study(seed=None))
    first = cli("run", "study.yaml", "--set", "n=[5, 9]", "--set", "b=1/3", "--replicates", 30, "--no-report")
    manifest = json.loads(Path("results/study/manifest.json").read_text())
    assert str(manifest["seed"]) in first.stderr
    assert cli(*shlex.split(manifest["command"])[1:], "--out", "again", "--no-report").exit_code == 0
    assert_same(tmp_path / "again", tmp_path / "results/study")


def test_a_drawn_seed_stays_with_its_folder(tmp_path):
    seeds = [run(study(seed=None), tmp_path / name).manifest.seed for name in "aab"]
    assert seeds[0] == seeds[1] != seeds[2]


def test_studies_from_python_get_folders_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, other, again = run(study(), None), run(study(replicates=40), None), run(study(), None)
    assert first.path == again.path != other.path
    assert (first.estimates["replicate"].max(), other.estimates["replicate"].max()) == (150, 40)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"factors": {"n": 8, "b": [0.2, 1.5]}, "data": {"x": "uniform(0, 1)", "y": "bernoulli(b)"}}, "1.5"),
        ({"methods": {"ols": {**OLS, "estimates": {"slope": "coef.z"}}}}, "z"),
        ({"data": RARELY_WRONG, "replicates": 50_000}, "data.y"),
        ({"replicates": {"mcse": {"covrage": 0.1}}}, "coverage"),
    ],
)
def test_a_wrong_study_writes_nothing_and_disturbs_nothing(tmp_path, monkeypatch, changes, cause):
    monkeypatch.setattr("simstudy.workflows.folders.lock._WORTH_KEEPING", 1e6)
    run(study(), tmp_path / "old")
    before, file = files(tmp_path / "old"), write(tmp_path, study(**changes))
    (tmp_path / "empty").mkdir()
    for out in ("old", "new/deep", "empty"):
        result = cli("run", file, "--out", tmp_path / out)
        assert result.exit_code == 2
        assert "study.yaml:" in result.stderr and cause in result.stderr
    assert not (tmp_path / "new").exists() and not any((tmp_path / "empty").iterdir())
    assert {
        path: text for path, text in files(tmp_path / "old").items() if path.parent.name != "pending"
    } == before


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json", "summary.csv"])
def test_anothers_folder_is_never_written_to(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="did not write"):
        run(study(), tmp_path)
    with pytest.raises(InputError, match="is a file"):
        run(study(), tmp_path / name)
    assert cli("clean", tmp_path).exit_code == 2
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_newer_format_is_refused_by_name(tmp_path):
    run(study(), tmp_path)
    manifest = tmp_path / "manifest.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "format": 99}))
    before = files(tmp_path)
    with pytest.raises(InputError, match="format 99"):
        run(study(), tmp_path)
    assert files(tmp_path) == before


def test_two_runs_cannot_share_a_folder(tmp_path):
    with claim(tmp_path), pytest.raises(RunError, match="another run"):
        run(study(), tmp_path)
    assert run(study(), tmp_path).manifest.complete


def test_a_full_disk_loses_nothing(tmp_path, monkeypatch):
    run(study(), tmp_path / "out")
    before, write_bytes = files(tmp_path / "out"), Path.write_bytes

    def half(path, content):
        write_bytes(path, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(RunError, match=r"(?s)No space left.*same command"):
        patch.setattr(Path, "write_bytes", half)
        run(study(replicates=300), tmp_path / "out")
    assert files(tmp_path / "out") == before
    for name in ("out", "fresh"):
        run(study(replicates=300), tmp_path / name)
    assert_same(tmp_path / "out", tmp_path / "fresh")


@pytest.mark.parametrize(
    "words",
    [
        ["--set", "n"],
        ["--set", "m=3"],
        ["--shard", "3"],
        ["--shard", "4/3"],
        ["--backend", "dask"],
        ["--scheduler", "127.0.0.1:port"],
    ],
)
def test_wrong_options_are_refused(tmp_path, words):
    assert cli("run", write(tmp_path, study()), "--out", tmp_path / "out", *words).exit_code == 2
    assert not (tmp_path / "out").exists()


def test_many_small_pieces_are_packed_together(tmp_path, monkeypatch):
    document = study(factors={"n": 8, "b": list(range(110))}, replicates=3, methods={"ols": OLS})
    run(document, tmp_path / "fresh")
    monkeypatch.setattr("simstudy.execution.schedule.PIECE_ROWS", 10)  # one scenario in each task
    run(document, tmp_path / "out")
    assert len(list(tmp_path.glob("out/*/*.parquet"))) == 1
    assert_same(tmp_path / "out", tmp_path / "fresh")


def test_an_unknown_figure_format_is_refused_before_any_work(tmp_path, monkeypatch):
    asked = count_fits(monkeypatch)
    with pytest.raises(InputError, match='unknown figure format "jpg"'):
        run(study(), tmp_path / "out", report=True, formats=["jpg"])
    assert not asked and not (tmp_path / "out").exists()


def test_no_bar_is_drawn_in_a_notebook_or_a_log(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as a Jupyter kernel does
    monkeypatch.setenv("TERM", "xterm-color")
    run(study(), tmp_path)
    assert "\x1b" not in capsys.readouterr().err
