"""What goes wrong only on Windows, brought about on any system."""

import errno
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from runner_support import ENVIRONMENT, OLS, cli, files, run, study, write

import simstudy
from simstudy.errors import quoted
from simstudy.report.files import replace_report


@pytest.mark.parametrize("name", ["summary.csv", "comparisons.csv", "figures/bias.pdf"])
def test_a_file_that_is_held_open_is_named_and_costs_nothing(tmp_path, monkeypatch, name):
    def denying(act):
        def denied(*paths, **options):
            if tmp_path / name in map(Path, paths):
                raise PermissionError(errno.EACCES, "Access is denied", str(paths[0]))
            return act(*paths, **options)

        return denied

    run(study(), tmp_path)
    replace_report(tmp_path, "page", {"figures/bias.pdf": b"figure"})
    before = files(tmp_path)
    with monkeypatch.context() as patch, (tmp_path / name).open():
        for act in () if sys.platform == "win32" else ("replace", "unlink"):
            patch.setattr(os, act, denying(getattr(os, act)))
        for replicates in (150, 200) if name.endswith(".csv") else (200,):
            with pytest.raises(simstudy.RunError, match=rf"{Path(name).name}: .* such as Excel, close it"):
                run(study(), tmp_path, replicates=replicates)
    assert before.items() <= files(tmp_path).items()
    said = cli("run", write(tmp_path, study()), "--out", tmp_path, "--replicates", 200, "--no-report").stderr
    assert "Reused 800 of 800" in said


def test_a_printed_command_has_only_the_quotes_that_every_shell_reads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = write(tmp_path, study(constants={"arm": "a"})).rename("my study.yaml")
    settings = {"n": [5, 9], "arm": "it's, B"}
    first = run(file, "out", settings=settings).manifest
    assert (
        first.command == """simstudy run "my study.yaml" --seed 7 --set "n=[5, 9]" --set "arm='it''s, B'\""""
    )
    assert cli(*shlex.split(first.command)[1:], "--out", "again", "--no-report").exit_code == 0
    assert simstudy.load("again").manifest.scenarios == first.scenarios


@pytest.mark.parametrize("word", ["a.yaml", "a b", "$HOME x", 'say "a"', "a&b", "`a`", ""])
def test_a_quoted_word_stays_one_word(word):
    assert shlex.split(quoted(word)) == [word]
    assert not ({"$", "`"} & set(word) and quoted(word).startswith('"'))


def test_the_systems_own_shell_reads_quoted_words():
    words = ["my study.yaml", "n=[5, 9]", "arm='a b'", "a&b", "at last!", r"C:\My work", r"\\server\share"]
    line = [sys.executable, "-Sc", "import sys; print(sys.argv[1:])", *words]
    assert subprocess.check_output(" ".join(map(quoted, line)), shell=True, text=True).strip() == str(words)


def test_greek_survives_excel_and_a_redirection(tmp_path):
    methods = {"m": {**OLS, "estimates": {"φ": "coef.x"}}}
    file = write(tmp_path, study(estimands={"φ": "b"}, methods=methods))
    shown = subprocess.check_output(
        [sys.executable, "-m", "simstudy", "run", file, "--out", tmp_path / "greek", "--no-report"],
        env=ENVIRONMENT | {"PYTHONIOENCODING": "cp1252"},
    )
    assert "φ" in shown.decode()
    assert (tmp_path / "greek" / "summary.csv").read_bytes().startswith(b"\xef\xbb\xbfscenario,")
    assert set(simstudy.load(tmp_path / "greek").summary["estimand"]) == {"φ"}
    assert (run(study(), tmp_path / "plain").path / "summary.csv").read_bytes().startswith(b"scenario,")
