"""After any change to what a function does, a run's results are those of a fresh folder."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from runner_support import assert_same, cli, count_fits, replicates, run, study, write

import simstudy
from simstudy.execution.engine import Engine
from simstudy.usercode.function import unload
from simstudy.usercode.inputs import files_read
from simstudy.usercode.watching import Uses

HEAD = (
    "import importlib, os, runpy, subprocess, sys\nfrom pathlib import Path\nHERE = Path(__file__).parent\n"
)
LIB = "sys.path.insert(0, str(HERE / 'lib'))"
CAT = "type" if sys.platform == "win32" else "cat"
# The first replicate in which this holds is past those that are tried or computed again.
RARE = "data.y[0] > 0.985"


def own(replicates=200, **changes):
    keys = {"seed": 3, "factors": {"n": 4}, "data": {"y": "uniform(0, 1)"}, "estimands": {"slope": 0}}
    return study(replicates=replicates, **{**keys, "methods": {"own": {"function": "mine.py:f"}}, **changes})


def total(file, out="out", **options):
    return run(file, out, **options).estimates["estimate"].sum()


pytestmark = pytest.mark.usefixtures("one_sandbox")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("SIMSTUDY_CACHE_DIR", str(tmp_path / "cache"))
    yield
    unload()


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def hidden(value):
    """Change what `HIDDEN` gives, in a way that no watch on files and modules can see."""
    shutil.rmtree("marks", ignore_errors=True)
    for each in range(value + 1):
        put(f"marks/{each}", "")


HIDDEN = "(len(os.listdir(HERE / 'marks')) - 1)"


@pytest.mark.parametrize(
    ("file", "text", "value"),
    [
        ("w.txt", "{}", "float((HERE / 'w.txt').read_text())"),
        ("../outside/w.txt", "{}", "float((HERE.parent / 'outside' / 'w.txt').read_text())"),
        ("lib/lazy.py", "K = {}", "__import__('lazy').K"),
        ("lib/named.py", "K = {}", "importlib.import_module('na' + 'med').K"),
        ("script.py", "K = {}", "runpy.run_path(str(HERE / 'script.py'))['K']"),
        ("a b.txt", "{}", f"float(subprocess.check_output('{CAT} \"a b.txt\"', shell=True, cwd=HERE))"),
    ],
)
def test_what_only_a_rare_replicate_uses_counts(tmp_path, monkeypatch, file, text, value):
    (home := tmp_path / "study").mkdir()
    monkeypatch.chdir(home)
    code = f"{HEAD}{LIB}\ndef f(data): return {{'slope': {value} if {RARE} else 0}}"
    path = write(home, own(), code)
    put(file, text.format(1))
    rare = total(path)
    assert rare and not replicates(home / "out")["estimate"][:12].any()
    asked = count_fits(monkeypatch)
    assert total(path) == rare and not asked
    put(file, text.format(5))
    assert total(path) == 5 * rare
    assert b"outside/" not in (home / "out" / "inputs.json").read_bytes()


def test_a_module_counts_for_each_function_that_imports_it_and_no_other(tmp_path, monkeypatch):
    lines = [
        f"def {name}(data):\n    import near\n    return {{'slope': near.K * ({RARE})}}" for name in "fg"
    ]
    code = "\n".join([f"{HEAD}{LIB}", *lines, "def h(data): return {'slope': 0}"])
    path = write(tmp_path, own(methods={name: {"function": f"mine.py:{name}"} for name in "fgh"}), code)
    put("lib/near.py", "from farther import K")
    put("lib/farther.py", "K = 1")
    before, asked = total(path), count_fits(monkeypatch)
    put("lib/farther.py", "K = 2")
    assert simstudy.verify("out", sample=1, jobs=1).changes == ["lib/farther.py has changed"]
    asked.clear()
    assert total(path) == 2 * before
    assert {name for _, name, *_ in asked} == {"f", "g"}


def test_a_package_reinstalled_under_its_version_counts(tmp_path):
    def install(value):
        put("site-packages/myest.py", f"K = {value}")
        put("site-packages/my_est-0.1.dist-info/RECORD", f"myest.py,sha256={value},5\n")
        return cli("run", path, "--out", "out", "--jobs", 1, "--no-report").stderr

    code = f"{HEAD}{LIB.replace('lib', 'site-packages')}\nimport myest\ndef f(data): return {{'slope': 1}}"
    path = write(tmp_path, own(30), code)
    install(1)
    assert simstudy.load("out").manifest.versions["myest"] == "0.1"
    assert "Reused 30 of 30" in install(1)
    said = install(22)
    assert "mine.py:f uses package myest, which changed" in said and "Reused" not in said


LIKELIHOOD = {
    "family": {"function": "mine.py:density", "parameters": {"m": "real"}},
    "formula": "y ~ 1",
    "estimates": {"slope": "fit.m"},
}
MEAN = {"family": "normal", "formula": "y ~ 1", "estimates": {"slope": "fit.mean"}}
CODE = f"""{HEAD}
def f(data): return {{"slope": data.y.mean() + {HIDDEN}}}
def make(rng, n): return {{"y": rng.normal(size=n) + {HIDDEN}}}
def density(y, m): return -(y + {HIDDEN} - m) ** 2 / 2
"""


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"methods": {"own": LIKELIHOOD}},
        {"data": {"function": "mine.py:make"}, "methods": {"mean": MEAN}},
        {"estimands": {"slope": {"truth": {"limit": "own", "rows": 2000}}}},
        {
            "data": {"function": "mine.py:make"},
            "estimands": {"slope": {"truth": {"average": "y", "rows": 1000}}},
            "methods": {"mean": MEAN},
        },
        {
            "constants": {"c": {"solve": "mean(z)", "target": 0, "between": [-9, 9], "rows": 10_000}},
            "data": {"function": "mine.py:make", "z": "y + c"},
            "estimands": {"slope": "c"},
            "methods": {"mean": MEAN},
        },
    ],
)
def test_stored_replicates_and_truths_are_computed_again_before_reuse(tmp_path, monkeypatch, changes):
    path = write(tmp_path, own(30, **changes), CODE)
    hidden(0)
    before, asked = total(path), count_fits(monkeypatch)
    assert total(path) == before and not asked
    hidden(5)
    assert total(path) != before
    run(path, "fresh")
    assert_same(tmp_path / "out", tmp_path / "fresh")


def test_stale_work_never_comes_back(tmp_path, monkeypatch):
    def interrupted(self, units, keep, note):
        work(self, [units[0].split(10)[0]], keep, note)
        raise KeyboardInterrupt

    path = write(tmp_path, own(60, factors={"n": [4, 5]}), CODE)
    hidden(0)
    before, work = total(path), Engine.compute
    hidden(5)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Engine, "compute", interrupted)
        run(path, "out", settings={"n": 4})
    assert simstudy.load("out").estimates["estimate"].sum() == before
    run(path, "out", settings={"n": 4}, replicates=20)
    assert total(path) == pytest.approx(before + 5 * 120)
    assert simstudy.verify("out", jobs=1)


def test_work_that_nothing_vouches_for_is_not_reused(tmp_path, monkeypatch):
    path = write(tmp_path, own(10, methods={"own": {"function": "mine.py:f"}, "mean": MEAN}), CODE)
    hidden(0)
    run(path, "out")
    put("out/inputs.json", "[")
    asked = count_fits(monkeypatch)
    run(path, "out")
    assert asked == [(1, "own", 0, 10)]


def test_a_function_that_ignores_its_seed_is_never_reused(tmp_path):
    code = "import random\ndef f(data): return {'slope': random.SystemRandom().random()}"
    run(path := write(tmp_path, own(10), code), "out")
    said = cli("run", path, "--out", "out", "--jobs", 1, "--no-report").stderr
    assert "own gives other numbers each time" in said and "Reused" not in said


def test_an_outcome_that_never_comes_out_the_same_does_not_stop_reuse(tmp_path, monkeypatch):
    code = "import time\ndef f(data): return {'slope': data.y.mean(), 'seconds': time.time() % 1}"
    path = write(tmp_path, own(10, outcomes=["seconds"]), code)
    shards = [run(path, str(number), shard=(number, 2)).path for number in (1, 2)]
    simstudy.merge(shards, "out", report=False)
    asked = count_fits(monkeypatch)
    run(path, "out")
    assert not asked


def test_fresh_reuses_nothing_and_leaves_nothing_old(tmp_path, monkeypatch):
    code = f"{HEAD}def f(data): return {{'slope': {HIDDEN} * ({RARE})}}"
    path = write(tmp_path, own(methods={"own": {"function": "mine.py:f"}, "mean": MEAN}), code)
    hidden(0)
    before, asked = total(path), count_fits(monkeypatch)
    hidden(5)
    assert cli("run", path, "--out", "out", "--jobs", 1, "--no-report", "--fresh").exit_code == 0
    assert asked == [(1, "own", 0, 200), (1, "mean", 0, 200)]
    assert total(path) > before + 4 and len(asked) == 2
    assert sorted(each.name for each in Path("out").glob("[psu]*")) == ["summary.csv"]


def test_shards_that_ran_unlike_are_not_merged_until_they_are_run_again(tmp_path):
    path = write(tmp_path, own(40), CODE)
    hidden(0)
    run(path, "all")
    run(path, "one", shard=(1, 2))
    hidden(5)
    run(path, "two", shard=(2, 2))
    with pytest.raises(simstudy.InputError, match="other numbers there"):
        simstudy.merge(["one", "two"], "all", report=False)
    run(path, "one", shard=(1, 2))
    simstudy.merge(["one", "two"], "all", report=False)
    run(path, "fresh")
    assert_same(tmp_path / "all", tmp_path / "fresh")
    assert "Reused 40 of 40" in cli("run", path, "--out", "all", "--jobs", 1, "--no-report").stderr
    ledger = json.loads(Path("one/inputs.json").read_text())
    for name, state in (("one", "a"), ("two", "b")):
        put(f"{name}/inputs.json", json.dumps(ledger | {"inputs": {"f": {"./w.txt": state}}}))
    with pytest.raises(simstudy.InputError, match=r"made with another w\.txt"):
        simstudy.merge(["one", "two"], "all", report=False)


def test_solve_does_not_reuse_stale_replicates(tmp_path):
    code = f"{HEAD}def f(data, b): return {{'slope': {{'p_value': float(data.y[0] > b + 0.3 * {HIDDEN})}}}}"
    goal = {"factor": "b", "measure": "rejection", "target": 0.5, "between": [0, 1]}
    path = write(tmp_path, own(100, factors={"n": 2, "b": 0.5}, solve=goal), code)
    found = []
    for value, folder in ((0, "out"), (1, "out"), (1, "fresh")):
        hidden(value)
        found.append(simstudy.solve(path, folder=folder, jobs=1, progress=False)["solution"].item())
    assert found[0] > found[1] == found[2]


@pytest.mark.parametrize("imported_before", [False, True])
def test_one_process_sees_an_edit_to_a_module_from_another_folder(tmp_path, imported_before):
    path = write(tmp_path, own(3), "import far_off\ndef f(data): return {'slope': far_off.K}")
    put("lib/far_off.py", "K = 0")
    sys.path.insert(0, str(tmp_path / "lib"))
    if imported_before:
        __import__("far_off")
    for value in (1, 2):
        put("lib/far_off.py", f"K = {value}")
        assert simstudy.fit_data(path, {"y": [1] * 4}).estimates["estimate"][0] == value


def test_replay_sees_an_edit_to_a_module_that_is_imported_late(tmp_path):
    code = f"{HEAD}def f(data):\n    {LIB}\n    import late\n    return {{'slope': late.K}}"
    put("lib/late.py", "K = 1")
    run(write(tmp_path, own(3), code), "out")
    for value in (1, 2, 3):
        put("lib/late.py", f"K = {value}")
        assert simstudy.replay("out", 1, 1).fits["estimate"][0] == value


def test_windows_command_lines_and_settings(tmp_path, monkeypatch):
    """There the arguments of a subprocess are announced as one line, and settings lie in AppData."""
    monkeypatch.setattr("simstudy.usercode.inputs.home_folder", lambda: tmp_path)
    for name in ("My work/fit.R", "AppData/Local/cache.txt", "AppData/Local/Temp/data.csv"):
        put(name, "")
    uses, line = Uses(start=float("inf")), f'Rscript "{tmp_path / "My work/fit.R"}" --fast'
    uses.during(sys.audit, "subprocess.Popen", None, line, None, None)
    uses.during(Path("AppData/Local/cache.txt").read_text)
    uses.during(Path("AppData/Local/Temp/data.csv").read_text)
    assert files_read(uses, []) == [
        str(tmp_path / "My work/fit.R"),
        str(tmp_path / "AppData/Local/Temp/data.csv"),
    ]
