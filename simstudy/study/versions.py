"""The versions on which the numbers depend."""

import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path

from simstudy.keys import key
from simstudy.version import __version__

_NUMERICAL_PACKAGES = (
    "expressions",
    "families",
    "draw",
    "numerics",
    "design",
    "inference",
    "methods",
    "usercode",
)
_NUMERICAL_MODULES = (
    "arrays.py",
    "keys.py",
    "outcome.py",
    "execution/block.py",
    "execution/sandboxed_block.py",
    "execution/preparation/truths.py",
)


@cache
def versions() -> dict[str, str]:
    """`numerics` hashes the parts of simstudy that compute, so any change to them counts as a new version."""
    root = Path(__file__).parent.parent
    inside = (path for package in _NUMERICAL_PACKAGES for path in (root / package).rglob("*.py"))
    files = sorted([*_NUMERICAL_MODULES, *(path.relative_to(root).as_posix() for path in inside)])
    numerics = key([(root / name).read_text(encoding="utf-8") for name in files])[:12]
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas", "pyarrow")}
    return {"simstudy": __version__, "numerics": numerics, "python": platform.python_version(), **libraries}


def numerical_versions(with_pandas: bool) -> dict[str, str]:
    """Those that enter the content keys. Only users' functions compute with pandas."""
    return {name: versions()[name] for name in ("numerics", "numpy", "scipy", *["pandas"] * with_pandas)}


def differences(there: Mapping[str, str], here: Mapping[str, str], word: str = "here") -> list[str]:
    """As in "numpy 2.0.1, here 2.1.0"."""
    return [
        f"{name} {old}, {word} {here.get(name, 'absent')}"
        for name, old in there.items()
        if here.get(name) != old
    ]
