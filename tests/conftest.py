import compileall
import os
from pathlib import Path

import pytest
from browsers import browser, started_browser
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

__all__ = ["browser", "started_browser"]

# Property tests try the same examples in every run, however slow the machine. Hypothesis would mix in
# constants from whichever of our modules the earlier tests had imported, and has no setting against that.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
providers.is_local_module_file = lambda path: False


def pytest_configure():
    """Many tests start a process, which should neither compile the package again nor take every core."""
    compileall.compile_dir(Path(__file__).parents[1] / "simstudy", quiet=1)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="module")
def one_sandbox():
    """One child process runs the users' code of all a module's tests."""
    from simstudy.execution import sandbox  # not before pytest_configure has limited NumPy's threads

    with sandbox.session():
        yield
