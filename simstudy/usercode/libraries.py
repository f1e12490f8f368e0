"""Telling installed libraries from a user's own modules, and noting which of them a function imports."""

import importlib.util
import re
import site
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

from simstudy.keys import key

_IMPORT = re.compile(rb"\s*(?:from|import)\s+(\w+)")


@cache
def _library_folders() -> tuple[Path, ...]:
    named = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders: list[str | Path] = [
        *named,
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(__file__).parent.parent,
    ]
    return tuple(Path(folder).resolve() for folder in folders)


def is_installed(path: Path) -> bool:
    """Whether a file belongs to Python, to an installed library or to simstudy."""
    path = path.resolve()
    return "site-packages" in path.parts or any(path.is_relative_to(each) for each in _library_folders())


def is_own(module: str | None) -> bool:
    """Whether a module, by its name, is the user's own: a script, a notebook, or a file not installed."""
    if module in (None, "__main__") or module not in sys.modules:
        return True
    file = getattr(sys.modules[module], "__file__", None)
    return isinstance(file, str) and file.endswith(".py") and not is_installed(Path(file))


@cache
def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:  # installed under another name, as sklearn is
        return " ".join(map(metadata.version, metadata.packages_distributions().get(package, [])))


def locate(package: str) -> list[Path]:
    """The folders of a top-level package, or a module's file, as `import` would find them now."""
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    return [Path(each) for each in spec.submodule_search_locations or [spec.origin or ""] if each]


def survey(modules: Iterable[str]) -> tuple[dict[str, str], dict[str, str], list[str]]:
    """What importing `modules` brings in: installed packages' versions, and the others' hashes and files."""
    versions, hashes, own = {}, {}, list[str]()
    waiting, seen = list(modules), {"", "simstudy", *sys.stdlib_module_names}
    while waiting:
        if (package := waiting.pop().partition(".")[0]) in seen:
            continue
        seen.add(package)
        if (roots := locate(package)) and is_installed(roots[0]):
            versions[package] = _version(package)
        elif roots:
            files = [path for root in roots for path in ([root] if root.is_file() else root.rglob("*.py"))]
            lines = [line for path in sorted(files) for line in path.read_bytes().splitlines()]
            hashes[package] = key(lines)
            own += map(str, files)
            waiting += [found[1].decode() for line in lines if (found := _IMPORT.match(line))]
    return dict(sorted(versions.items())), hashes, own
