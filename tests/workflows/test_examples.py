"""The commands `examples` and `new`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from r_support import need_r

from simstudy.cli import main
from simstudy.study.build import make_plan

ROOT = Path(__file__).parents[2]
STUDIES = sorted((ROOT / "configs").rglob("*.yaml"))


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, words, catch_exceptions=False)


def test_every_study_is_listed_once_with_the_fish_first(command):
    lines = command("examples").output.splitlines()
    listed = [line.split()[0] for line in lines if line.startswith("  ") and line[2] != " "]
    assert listed[0] == "fish"
    assert sorted(listed) == sorted(path.stem for path in STUDIES)


@pytest.mark.parametrize("path", STUDIES, ids=lambda path: path.stem)
def test_a_copy_has_all_that_it_needs(command, tmp_path, path):
    assert command("new", path.stem).exit_code == 0
    assert (tmp_path / path.name).read_bytes() == path.read_bytes()
    if list(tmp_path.glob("*.R")):
        need_r()
    assert make_plan(tmp_path / path.name).scenarios


@pytest.mark.parametrize("name", ["efficiency.yaml", "efficiency.py"])
def test_nothing_is_overwritten_or_half_copied(command, tmp_path, name):
    (tmp_path / name).write_text("mine")
    result = command("new", "efficiency")
    assert result.exit_code == 2
    assert f"{name}: this already exists" in result.output
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


def test_an_unchanged_python_file_may_stay(command, tmp_path):
    command("new", "efficiency")
    (tmp_path / "efficiency.yaml").rename(tmp_path / "mine.yaml")
    assert command("new", "efficiency.yaml").exit_code == 0
    assert (tmp_path / "efficiency.yaml").exists()


@pytest.mark.parametrize(
    ("name", "advice"), [("fsh", 'Did you mean "fish"?'), ("../README", "Choose from: fish")]
)
def test_an_unknown_name(command, tmp_path, name, advice):
    result = command("new", name)
    assert result.exit_code == 2
    assert advice in result.output
    assert not list(tmp_path.iterdir())


def test_the_layout_of_a_wheel(tmp_path):
    site = tmp_path / "site"
    shutil.copytree(ROOT / "simstudy", site / "simstudy")
    shutil.copytree(ROOT / "configs", site / "simstudy" / "configs")
    (site / "simstudy" / "configs" / "fish.yaml").write_text("title: from the wheel")
    environment = {**os.environ, "PYTHONPATH": str(site)}
    subprocess.run(
        [sys.executable, "-m", "simstudy", "new", "fish"], cwd=tmp_path, env=environment, check=True
    )
    assert (tmp_path / "fish.yaml").read_text() == "title: from the wheel"
