"""Studies and results in awkward places, and what a results folder tells of them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from runner_support import ENVIRONMENT, OLS, cli, files, run, study, write

import simstudy
from simstudy.usercode.faults import one_line

OWN = study(replicates=30, factors={"n": 8, "b": 0.5}, methods={"own": {"function": "mine.py:f"}})
CODE = """
from pathlib import Path

def f(data):
    if data.y.mean() > 0.25:
        open(Path(__file__).with_name("absent.txt"))
    return {"slope": data.y[0]}
"""
posix = pytest.mark.skipif(os.name != "posix", reason="needs links, or names that are bytes")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("given", ["absolute", "relative", "python"])
def test_results_outside_the_home_folder_do_not_name_it(tmp_path, monkeypatch, given):
    folder = tmp_path / "some one" / "work"
    folder.mkdir(parents=True)
    (folder / "x.csv").write_text("x\n1\n2\n4\n")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder.parent))
    document = OWN | {
        "covariates": {"file": str(folder / "x.csv")},
        "factors": {"b": 0},
        "data": {"y": "t(3)"},
        "methods": {"own": {"function": f"{folder / 'mine.py'}:f"}},
    }
    file, out = write(folder, document, CODE), tmp_path / "elsewhere" / "out"
    out.parent.mkdir()
    monkeypatch.chdir(folder if given == "python" else out.parent)
    source = {"absolute": file, "relative": os.path.relpath(file), "python": document}[given]
    messages = set(run(source, out, report=given == "python").estimates["message"])
    assert messages == {"", "FileNotFoundError: [Errno 2] No such file or directory: '.../absent.txt'"}
    assert not [path.name for path, content in files(out).items() if b"some one" in content]
    verdict = simstudy.verify(out, jobs=1)
    assert verdict and not verdict.changes


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        (
            "['Rscript', '/home/a b/fit.R', '/tmp/x1/d.csv'] failed",
            "['Rscript', '.../fit.R', '.../d.csv'] failed",
        ),
        ("cannot open /home/a/fit.R or C:\\Users\\a\\fit.R", "cannot open .../fit.R or .../fit.R"),
        (repr("C:\\Users\\a b\\fit.R"), "'.../fit.R'"),
        (r"D:\My work\Trial 7\x.txt not found", ".../x.txt not found"),
        ("no /home/a b/O'Brien, J (2)/x y.txt: see /c d/e.log", "no .../x y.txt: see .../e.log"),
        (r"..\a b\y.txt is not \\server\a b\x.txt", ".../y.txt is not .../x.txt"),
        ("<urlopen file:///home/a%20b/x.csv>, file://server/a/y.csv", "<urlopen .../x.csv>, .../y.csv"),
        ("file:///C:/Users/a b/x.csv or sqlite:////home/a/x.db", ".../x.csv or sqlite:.../x.db"),
        ("cannot open ‘/home/a b/x.R’\nin:/home/a/y.R", "cannot open ‘.../x.R’ in:.../y.R"),
        (f"{Path.home().resolve()} is a folder", "~ is a folder"),
        ("1/2/3, a / b / c, for /: 'str', in/x/y and https://a.org/b/c", None),
    ],
)
def test_a_stored_message_names_no_folder(text, stored):
    assert one_line(ValueError(text)) == f"ValueError: {stored or text}"


@posix
def test_a_linked_study_is_replayed_with_the_code_that_it_ran(tmp_path):
    (tmp_path / "shared").mkdir()
    Path("study.yaml").symlink_to(write(tmp_path / "shared", OWN, CODE.replace("y[0]", "y[1]")))
    Path("mine.py").write_text(CODE)
    verdict = simstudy.verify(run("study.yaml", None).path, jobs=1)
    assert verdict and not verdict.changes


def test_a_moved_project_reuses_its_work(tmp_path, monkeypatch):
    (tmp_path / "old").mkdir()
    monkeypatch.chdir(write(tmp_path / "old", OWN, CODE).parent)
    run("study.yaml", None)
    monkeypatch.chdir(shutil.copytree(tmp_path / "old", tmp_path / "à moi [1]"))
    shutil.rmtree(tmp_path / "old")
    assert "Reused 30 of 30" in cli("run", "study.yaml", "--no-report").stderr
    assert simstudy.verify("results/study", jobs=1)


@pytest.mark.parametrize(("place", "counts"), [(".work/study", True), (".settings", False)])
def test_a_file_in_a_hidden_folder_counts_if_the_study_is_there_too(tmp_path, monkeypatch, place, counts):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in (".work/study", ".settings"):
        (tmp_path / name).mkdir(parents=True)
    code = f"def f(data): return {{'slope': float(open({str(tmp_path / place)!r} + '/k').read())}}"
    file = write(tmp_path / ".work/study", OWN, code)
    for value in "12":
        (tmp_path / place / "k").write_text(value)
        found = set(run(file, "out").estimates["estimate"])
    assert found == {2}
    assert ('/k"' in Path("out/inputs.json").read_text()) == counts


def test_a_folder_named_with_a_tilde_is_read_where_it_was_written():
    results = run(study(), "~/out")
    assert len(results.estimates) == 600 and len(results.summary)


@posix
def test_accents_work_in_a_locale_that_has_none(tmp_path):
    data = {"x": "uniform(0, 1)", "y": "t(3)", "größe": "x"}
    file = write(tmp_path, study(data=data, methods={"é": OLS}, factors={"n": 8, "b": 0}))
    file.rename(name := os.fsdecode("étude.yaml".encode()))
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    def command(*words):
        line = [sys.executable, "-m", "simstudy", *words]
        return subprocess.run(line, env=ENVIRONMENT | locale, capture_output=True, check=True).stdout

    command("run", name)
    folder = Path("results", Path(name).stem)
    assert "étude.yaml" in (folder / "report.html").read_text(encoding="utf-8")
    assert command("replay", folder, "--scenario=1", "--replicate=1").startswith("x,y,größe\n".encode())
