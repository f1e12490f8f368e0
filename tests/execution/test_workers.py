"""When workers are started."""

import pytest

from simstudy.execution.engine import workers_for


@pytest.mark.parametrize(
    ("loaded", "seconds", "jobs", "workers"),
    [
        (False, 1, 64, 1),
        (False, 2, 2, 1),
        (False, 2, 8, 8),
        (False, 3, 2, 2),
        (True, 3, 2, 1),
        (True, 99, 1, 1),
    ],
)
def test_workers_start_only_if_they_would_finish_sooner(monkeypatch, loaded, seconds, jobs, workers):
    monkeypatch.setattr("simstudy.numerics.compiled.Kernel.any_loaded", loaded)
    assert workers_for(seconds, jobs) == workers
