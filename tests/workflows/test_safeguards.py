"""Results never go stale, and neither inputs nor work are lost to an everyday slip."""

import re
from pathlib import Path

import pandas as pd
import pytest
from runner_support import cli, files, run, study, write

import simstudy
from simstudy.execution.engine import Engine
from simstudy.store.manifest import read_manifest

QUIET = ("--jobs", 1, "--no-report")
HEAD = "from pathlib import Path\nimport pandas as pd\nHERE = Path(__file__).parent\n"
OWN = study(replicates=30, factors={"n": 8, "b": 0.5}, methods={"own": {"function": "mine.py:f"}})


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def slopes(results):
    return set(results.estimates["estimate"])


@pytest.mark.parametrize(
    "code",
    [
        'W = pd.read_parquet(HERE / "in" / "w8.parquet")\ndef f(data): return {"slope": W.w[0]}',
        'def f(data, n): return {"slope": pd.read_parquet(f"in/w{n}.parquet").w[0]}',
        None,
    ],
)
def test_editing_a_parquet_file_recomputes(tmp_path, code):
    def given(data):
        return {"slope": pd.read_parquet(file).w[0]}

    file = tmp_path / "in" / "w8.parquet"
    file.parent.mkdir()
    document = write(tmp_path, OWN, HEAD + code) if code else OWN | {"methods": {"own": {"function": given}}}
    for value in (1.0, 2.0):
        pd.DataFrame({"w": [value]}).to_parquet(file)
        assert slopes(run(document, "out")) == {value}
        assert simstudy.fit_data(document, {"y": [1] * 8}).estimates["estimate"][0] == value


@pytest.mark.parametrize("undone", [False, True])
def test_work_is_not_kept_if_a_file_is_edited_during_it(tmp_path, monkeypatch, undone):
    file = tmp_path / "v.txt"
    file.write_bytes(b"1")
    path = write(tmp_path, OWN, HEAD + 'def f(data): return {"slope": float((HERE / "v.txt").read_text())}')
    work = Engine._here

    def edited(self):
        file.write_bytes(b"2")
        done = list(work(self))
        file.write_bytes(b"1" if undone else b"2")
        yield from done

    with monkeypatch.context() as patch:
        patch.setattr(Engine, "_here", edited)
        with pytest.raises(simstudy.RunError, match=r"v\.txt changed during the run"):
            run(path, "out")
    file.write_bytes(b"1")
    assert slopes(run(path, "out")) == {1}


def test_no_option_overwrites_an_input_or_results(tmp_path):
    for name in ("x.csv", "w.csv", "helper.py"):
        (tmp_path / name).write_bytes(b"x,y\n1,2\n2,5\n3,4\n" if name.endswith("csv") else b"")
    code = HEAD + 'import helper\ndef f(data): return {"slope": len(pd.read_csv(HERE / "w.csv"))}'
    changes = {"covariates": {"file": "x.csv", "columns": ["x"]}, "factors": {"b": 1}, "data": {"y": "t(3)"}}
    run(write(tmp_path, OWN | changes, code), "out")
    before = files(tmp_path)
    replay = ("replay", "out", "--scenario", 1, "--replicate", 1, "--out")
    fit = ("fit", "study.yaml", "--values", "1,2")
    for command in (replay, (*fit, "--out"), ("solve", "study.yaml", "--out")):
        for name in (
            "study.yaml",
            "x.csv",
            "w.csv",
            "mine.py",
            "helper.py",
            "out/summary.csv",
            "out/replicates/a.csv",
        ):
            result = cli(*command, name)
            assert result.exit_code == 2
            assert re.search("would (overwrite the input|alter the results)", result.stderr)
    assert "would alter the results" in cli(*fit, "--plot", "out/replicates/a.png").stderr
    assert files(tmp_path) == before
    assert [cli(*replay, "out/odd.csv").exit_code for _ in range(2)] == [0, 0]


def test_a_drawn_seed_outlasts_a_run_with_another(tmp_path):
    path = write(tmp_path, study(seed=None))
    drawn = run(path, "out").manifest.seed
    assert "Set aside 600 fits" in cli("run", path, "--out", "out", "--seed", 10**9, *QUIET).stderr
    said = cli("run", path, "--out", "out", *QUIET).stderr
    assert f"drawn for this folder: {drawn}." in said
    assert "Reused 600 of 600" in said
    assert f"--seed {10**9}" in said


def test_a_seed_drawn_beside_finished_results_outlasts_an_interruption(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    path = write(tmp_path, study(seed=None))
    run(path, "out", seed=10**9)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Engine, "compute", interrupt)
        run(path, "out")
    assert read_manifest(Path("out")).drawn_seed == run(path, "out").manifest.seed != 10**9


@pytest.mark.parametrize(("command", "name"), [("run", "study.yaml"), ("summarise", "study.csv")])
def test_a_default_folder_is_not_taken_from_another_file(tmp_path, command, name):
    for seed, folder in enumerate([tmp_path / "A", tmp_path / "B"]):
        folder.mkdir()
        write(folder, study(seed=seed))
        (folder / "study.csv").write_text(f"estimate\n1\n2\n{seed}\n", encoding="utf-8")
    assert "Set aside" not in cli(command, f"A/{name}", "--no-report").stderr
    before = files(tmp_path)
    refused = cli(command, f"B/{name}", "--no-report")
    assert (refused.exit_code, "--out" in refused.stderr, files(tmp_path)) == (2, True, before)
    assert cli(command, tmp_path / "A" / name, "--no-report").exit_code == 0
    (tmp_path / "A" / name).unlink()
    assert "Set aside" in cli(command, f"B/{name}", "--no-report").stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("solve --target 80", "--target: for rejection this must be a proportion"),
        ("solve --target 0.8 --between 9 2", "--between: give two numbers"),
        ("check --replicates 0", "'--replicates'"),
        ("check --replicates 1.5", "'--replicates'"),
        ("check --replicates 1e15", "--replicates: must be at most"),
        ("check --seed -1", "'--seed'"),
        ("check --set n=-3", "--set n: "),
        ("check --set n=[1,000]", '--set n: "1,000" would be read as two'),
        ("check --set n=10,20", '--set "n=[10, 20]"'),
        ("fit --values 1,2 --values x=3,4 --level 95", "--level: is a proportion"),
    ],
)
def test_a_wrong_option_is_blamed_and_not_the_file(tmp_path, words, said):
    command, *options = words.split()
    result = cli(command, write(tmp_path, study()), *options)
    assert result.exit_code == 2
    assert said in result.stderr
    assert "study.yaml" not in result.stderr


@pytest.mark.parametrize("text", ["1e2", "1_00"])
def test_replicates_are_written_as_in_a_file(tmp_path, text):
    cli("run", write(tmp_path, study()), "--replicates", text, *QUIET)
    assert read_manifest(Path("results/study")).scenarios[0].replicates == 100
