"""A draw that cannot be made is an error of the study, in whichever scenario it is."""

import pytest
from runner_support import OLS, count_fits, run, study

from simstudy import InputError


def impossible_at(place, replicates):
    levels = [2 if each == place else each / 100 for each in range(60)]
    data = {"x": "bernoulli(b)", "y": "normal(x, 1)"}
    return study(replicates=replicates, factors={"n": 50, "b": levels}, data=data, methods={"ols": OLS})


@pytest.mark.parametrize(("place", "replicates"), [(1, 100_000), (0, 10), (59, 10)])
def test_a_long_scenario_and_the_ends_of_a_grid_are_tried_before_any_work(
    tmp_path, monkeypatch, place, replicates
):
    asked = count_fits(monkeypatch)
    with pytest.raises(InputError, match="b = 2"):
        run(impossible_at(place, replicates), tmp_path)
    assert not asked


def test_the_run_finds_the_fault_of_a_quick_scenario_that_was_not_tried(tmp_path, monkeypatch):
    monkeypatch.setattr("simstudy.execution.preparation.preflight._MOST_QUICK", 2)
    with pytest.raises(InputError, match="b = 2"):
        run(impossible_at(1, 10), tmp_path)
    assert not any(tmp_path.iterdir())
