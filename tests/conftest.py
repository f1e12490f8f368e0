import compileall
import os
from pathlib import Path

from browsers import browser, started_browser

__all__ = ["browser", "started_browser"]


def pytest_configure():
    """Many tests start a process, which should neither compile the package again nor take every core."""
    compileall.compile_dir(Path(__file__).parents[1] / "simstudy", quiet=1)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
