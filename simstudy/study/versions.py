"""The versions on which the numbers depend. simstudy's own are hashes of the source that computes them."""

import inspect
import platform
import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path

from simstudy.errors import RunError
from simstudy.keys import key
from simstudy.methods.protocol import Method
from simstudy.version import __version__

_ROOT = Path(__file__).parent.parent
# What every kind of method computes with. Each kind's own folder is hashed apart.
_SHARED = (
    *("expressions/**/*.py", "families/**/*.py", "draw/**/*.py", "numerics/**/*.py", "design/**/*.py"),
    *("inference/**/*.py", "usercode/**/*.py", "usercode/r/serve.R", "arrays.py", "keys.py", "outcome.py"),
    *("methods/*.py", "methods/compose/fallback.py"),
    *(
        "execution/block.py",
        "execution/sandboxed_block.py",
    ),
    *(f"execution/preparation/{name}.py" for name in ("population", "large_sample", "truths", "constants")),
)
_KIND = re.compile(r"simstudy\.methods\.(\w+)\.")


def _texts(*patterns: str) -> list[str]:
    texts = []
    for pattern in patterns:
        if not (paths := sorted(_ROOT.glob(pattern), key=Path.as_posix)):
            raise RunError(
                f"simstudy's own {pattern} is missing, so stale results cannot be told. Install it again"
            )
        texts += [path.read_text(encoding="utf-8") for path in paths]
    return texts


@cache
def _shared() -> str:
    return key(_texts(*_SHARED))


@cache
def _kind(folder: str) -> tuple[str, frozenset[str]]:
    """The hash of a kind's folder, and the other folders that it imports from."""
    texts = _texts(f"methods/{folder}/**/*.py")
    return key(texts), frozenset(_KIND.findall("\n".join(texts)))


@cache
def _source_of(procedure: type) -> str:
    if not (own := _KIND.match(procedure.__module__)):  # a kind from outside the package
        return key(inspect.getsource(inspect.getmodule(procedure) or procedure))
    folders: set[str] = set()
    found = {own[1]}
    while new := found - folders:
        folders |= new
        found = found.union(*(_kind(folder)[1] for folder in new))
    return key([_kind(folder)[0] for folder in sorted(folders)])


def source_version(methods: Iterable[Method]) -> str:
    """A hash of the source that computes these methods, so an edit to one kind leaves the others valid."""
    kinds = {type(part) for method in methods for link in method.chain for part in link.procedure.walk()}
    return key(_shared(), sorted({_source_of(kind) for kind in kinds}))


@cache
def versions() -> dict[str, str]:
    """`numerics` hashes all the parts of simstudy that compute."""
    numerics = key(_shared(), _texts("methods/*/**/*.py"))[:12]
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas", "pyarrow")}
    return {"simstudy": __version__, "numerics": numerics, "python": platform.python_version(), **libraries}


def numerical_versions(methods: Iterable[Method], with_pandas: bool) -> dict[str, str]:
    """Those that enter the content keys of these methods' work. Only users' functions compute with pandas."""
    libraries = ("numpy", "scipy", "pandas") if with_pandas else ("numpy", "scipy")
    return {"source": source_version(methods), **{name: versions()[name] for name in libraries}}


def differences(there: Mapping[str, str], here: Mapping[str, str], word: str = "here") -> list[str]:
    """As in "numpy 2.0.1, here 2.1.0"."""
    return [
        f"{name} {old}, {word} {here.get(name, 'absent')}"
        for name, old in there.items()
        if here.get(name) != old
    ]
