"""Which stored work an edit to simstudy's own source makes stale."""

import shutil

import pytest

from simstudy import RunError
from simstudy.study import versions
from simstudy.study.build import make_plan
from simstudy.study.content_keys import content_keys

PLAIN = {"family": "normal", "formula": "y ~ 1", "estimates": {"a": "fit.mean"}}
METHODS = {
    "plain": PLAIN,
    "resampled": PLAIN | {"interval": "bootstrap"},
    "own": {"function": lambda data: {"a": 0}},
}
STUDY = {"seed": 1, "factors": {"n": 5}, "data": {"y": "normal()"}, "estimands": {"a": 0}, "methods": METHODS}


def forget():
    for each in (versions._shared, versions._kind, versions._source_of):
        each.cache_clear()


def keys():
    forget()
    return content_keys(make_plan(STUDY).scenarios[0])


@pytest.fixture
def package(tmp_path, monkeypatch):
    versions.versions()
    monkeypatch.setattr(versions, "_ROOT", shutil.copytree(versions._ROOT, tmp_path / "simstudy"))
    yield versions._ROOT
    forget()


@pytest.mark.parametrize(
    ("file", "stale"),
    [
        ("methods/likelihood/nonregular/fit.py", {"plain", "resampled"}),
        ("methods/compose/resample.py", {"resampled"}),
        ("methods/function/calls.py", {"own"}),
        ("execution/preparation/truths.py", set(METHODS)),
        ("families/normal.py", set(METHODS)),
        ("report/tables.py", set()),
    ],
)
def test_an_edit_makes_stale_only_the_kinds_that_it_can_change(package, file, stale):
    before = keys()
    with (package / file).open("a", encoding="utf-8") as source:
        source.write("EDITED = 1\n")
    assert {name for name, key in keys().items() if key != before[name]} == stale


def test_a_hashed_folder_that_is_missing_is_an_error(package):
    shutil.rmtree(package / "design")
    with pytest.raises(RunError, match="design"):
        keys()
