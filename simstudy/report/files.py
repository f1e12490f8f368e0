"""The report's files in a results folder. A list of them lets a later report remove these and no others."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path

from simstudy.store.atomic import check_replaceable, write_atomically

REPORT = "report.html"
_LIST = ".report-files"
_OURS = re.compile(r"(figures|tables)/[\w-]+\.(png|pdf|svg|md|tex)")


def stems(names: Iterable[str]) -> dict[str, str]:
    """For each name, a part of a file name that is safe anywhere, and distinct even where case is ignored."""
    found: dict[str, str] = {}
    for name in names:
        base = stem = "-".join(re.findall(r"\w+", _spelt_out(name), re.ASCII))[:40].lower() or "estimand"
        count = 1
        while stem in found.values():
            count += 1
            stem = f"{base}-{count}"
        found[name] = stem
    return found


def _spelt_out(name: str) -> str:
    """Greek letters by their names, and other letters without their accents."""
    letters = []
    for letter in unicodedata.normalize("NFKD", name):
        words = unicodedata.name(letter, "").replace("LAMDA", "LAMBDA").split()
        letters.append(
            words[-1] if words[:1] == ["GREEK"] else "" if unicodedata.combining(letter) else letter
        )
    return "".join(letters)


def report_files(folder: Path) -> list[Path]:
    """The report, its figures and tables, and last their list."""
    listing = folder / _LIST
    names = listing.read_text(encoding="utf-8", errors="replace").splitlines() if listing.exists() else []
    return [folder / name for name in (REPORT, *filter(_OURS.fullmatch, names), _LIST)]


def remove_report(folder: Path) -> None:
    """Remove all of the report's files, or none if one is held open."""
    files = report_files(folder)
    check_replaceable(files)
    for file in files:
        file.unlink(missing_ok=True)


def replace_report(folder: Path, page: str, files: Mapping[str, bytes]) -> None:
    """The list is written first, so that an interrupted report leaves nothing unlisted."""
    remove_report(folder)
    write_atomically(folder / _LIST, "".join(f"{name}\n" for name in files).encode())
    for directory in ("figures", "tables"):
        (folder / directory).mkdir(exist_ok=True)
    for name, content in files.items():
        write_atomically(folder / name, content)
    write_atomically(folder / REPORT, page.encode())
