"""Telling installed libraries from a user's own modules, and one installation of a library from another."""

import importlib.util
import site
import sys
import sysconfig
from collections import defaultdict
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path

from simstudy.keys import key

_COMPILED = (".so", ".pyd", ".dll", ".dylib")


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


@cache
def _is_library_folder(folder: Path) -> bool:
    folder = folder.resolve()
    return "site-packages" in folder.parts or any(folder.is_relative_to(each) for each in _library_folders())


@cache
def is_installed(path: Path | str) -> bool:
    """Whether a file belongs to Python, to an installed library or to simstudy."""
    return _is_library_folder(Path(path).absolute().parent)


def is_own(module: str | None) -> bool:
    """Whether a module, by its name, is the user's own: a script, a notebook, or a file not installed."""
    if module in (None, "__main__") or module not in sys.modules:
        return True
    file = getattr(sys.modules[module], "__file__", None)
    return isinstance(file, str) and file.endswith(".py") and not is_installed(file)


def own_modules() -> dict[str, str]:
    """The file of each imported module that is not installed, compiled or not."""
    return {
        name: file
        for name, module in sys.modules.copy().items()
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str)
        and not (name.startswith("_simstudy_") or is_installed(file))
    }


def locate(package: str) -> list[Path]:
    """The folders of a top-level package, or a module's file, as `import` would find them now."""
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    return [Path(each) for each in spec.submodule_search_locations or [spec.origin or ""] if each]


def installation(package: str) -> str | None:
    """An installed package's version, then a hash of its installer's record of its files.

    The word "compiled" ends it where those files differ from one kind of machine to another.
    """
    roots = [root for root in locate(package) if is_installed(root) and root.exists()]
    if not roots:
        return None
    folder = roots[0].parent
    records = tuple((path, path.stat().st_mtime_ns) for path in sorted(folder.glob("*.dist-info/RECORD")))
    if recorded := _installations(records).get(package):
        return recorded
    files = sorted(roots[0].rglob("*.py")) if roots[0].is_dir() else roots  # as when copied there by hand
    version = next((each.version for each in metadata.distributions(name=package)), "?")
    return f"{version} {key([path.read_bytes() for path in files])}"


@lru_cache(maxsize=4)
def _installations(records: tuple[tuple[Path, int], ...]) -> dict[str, str]:
    lines, versions = defaultdict(list), {}
    for record, _ in records:
        version = record.parent.stem.rpartition("-")[2]
        for line in record.read_text(encoding="utf-8").splitlines():
            if ".pyc," not in line:
                lines[package := line.partition("/")[0].partition(".")[0]].append(line)
                versions[package] = version
    compiled = {name for name in lines if any(f"{end}," in "".join(lines[name]) for end in _COMPILED)}
    return {
        name: f"{versions[name]} {key(sorted(lines[name]))}{' compiled' * (name in compiled)}"
        for name in lines
    }
