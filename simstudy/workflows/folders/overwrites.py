"""Keeping a file that an option names for output from replacing something that matters."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from simstudy.errors import InputError
from simstudy.execution.preparation.answers import PREPARED
from simstudy.report.files import REPORT
from simstudy.store import manifest, tables
from simstudy.store.folder import PENDING, REPLICATES, UNUSED
from simstudy.store.stale import STALE
from simstudy.study.build import StudyLike, open_study
from simstudy.usercode import find_function
from simstudy.workflows.folders.recorded_inputs import INPUTS_FILE

_NOT_CSV = (".xlsx", ".parquet", ".dta", ".py", ".r", ".yaml", ".yml", ".json")
_OF_RESULTS = (
    manifest.FILE,
    PREPARED,
    INPUTS_FILE,
    STALE,
    REPORT,
    REPLICATES,
    PENDING,
    UNUSED,
    *tables.COLUMNS,
)
_OF_REPORTS = ("figures", "tables")


def check_output(option: str, path: Path | None, study: StudyLike | None, *inputs: Path | None) -> None:
    """Refuse a path that is one of the `inputs`, a file of the `study`, or part of a results folder."""
    if path is None:
        return
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Give {option} the name of a file")
    if path.exists():
        for each in (*inputs, *(_files_of(study, path) if study else ())):
            if each and each.exists() and path.samefile(each):
                raise InputError(f"{path}: {option} would overwrite the input. Choose another name")
    place = path.resolve()
    for folder in place.parents:
        top = place.relative_to(folder).parts[0].lower()
        if (top in _OF_RESULTS or (top in _OF_REPORTS and path.exists())) and _holds_results(folder):
            raise InputError(
                f"{path}: {option} would alter the results in {folder.name}. Choose another name"
            )
    if option == "--out" and path.suffix.lower() in _NOT_CSV:
        raise InputError(f"{path}: --out writes CSV, so end its name with .csv")


def _holds_results(folder: Path) -> bool:
    with suppress(InputError, OSError):
        return bool(manifest.read_manifest(folder))
    return False


def _files_of(study: StudyLike, output: Path) -> Iterator[Path]:
    source, _ = open_study(study)
    if source.file:
        yield source.file
    yield from _named_in(source.document, source.folder, output)


def _named_in(section: Mapping[str, Any], folder: Path, output: Path) -> Iterator[Path]:
    for name, value in section.items():
        if isinstance(value, Mapping):
            yield from _named_in(value, folder, output)
        elif name == "file" and isinstance(value, str):
            yield folder / value
        elif name == "function" and isinstance(value, str):
            with suppress(InputError):  # which the command itself goes on to report, with its line
                function = find_function(value, folder)
                yield from map(Path, (*function.code.texts, *function.files))
                if any(output.name in text for text in function.code.texts.values()):
                    yield output  # which it may read once it is called
