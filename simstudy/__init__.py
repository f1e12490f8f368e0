"""Monte Carlo simulation studies from a short YAML file."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from simstudy.errors import InputError, RunError
from simstudy.version import __version__

if TYPE_CHECKING:
    from simstudy.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # The API is imported on first use, so that `--help` and the workers start without pandas.
    if name in _API:
        return getattr(import_module("simstudy.api"), name)
    raise AttributeError(f"module 'simstudy' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


_API = ["Results", "load", "run"]
__all__ = ["InputError", "RunError", "__version__", *_API]
