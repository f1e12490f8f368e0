"""Writing report.html, figures/ and tables/."""

from collections.abc import Sequence
from pathlib import Path

from simstudy.errors import InputError, unknown
from simstudy.report.contents import Contents
from simstudy.report.files import replace_report
from simstudy.report.words import series
from simstudy.store.folder import Folder

_FORMATS = ("png", "pdf", "svg")


def figure_formats(formats: Sequence[str]) -> list[str]:
    """PNG, and those asked for."""
    kinds = [formats.lower()] if isinstance(formats, str) else [kind.lower() for kind in formats]
    for kind in kinds:
        if kind not in _FORMATS:
            raise InputError(unknown("figure format", kind, _FORMATS))
    return list(dict.fromkeys(["png", *kinds]))


def check_format(path: Path) -> None:
    if path.suffix.lower().removeprefix(".") not in _FORMATS:
        raise InputError(
            f"{path}: a figure's name ends in {series([f'.{each}' for each in _FORMATS], word='or')}"
        )


def write_report(folder: Folder, formats: Sequence[str] = ()) -> None:
    """Build the report from the folder's manifest, tables and replicates. `formats` are pdf or svg."""
    from simstudy.report.page import build  # a run without a report does not wait for matplotlib

    replace_report(folder.path, *build(Contents(folder), figure_formats(formats)))
