"""A function's inputs as a results folder records them: a label for each, and how it stood.

Results folders are published, so a file outside the study's folder is labelled by a hash of the way to it.
The way itself is kept in the user's cache folder. Where that is lost, the file counts as changed.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from simstudy.keys import key
from simstudy.numerics.kernel_cache import cache_folder
from simstudy.usercode import UserFunction
from simstudy.usercode.inputs import is_file

Record = dict[str, str | None]
_PACKAGE, _OUTSIDE = "package ", "outside "


def _way(name: str, home: Path) -> Path:
    place = Path(os.path.realpath(Path(name).parent), Path(name).name)
    return Path(os.path.relpath(place, home)) if place.drive == home.drive else place


def _label(name: str, home: Path) -> str:
    if not is_file(name):
        return _PACKAGE + name
    way = _way(name, home)
    if not way.anchor and way.parts[0] != "..":
        return f"./{way.as_posix()}"
    return f"{_OUTSIDE}{key(way)}/{way.name}"


def _note_of(label: str) -> Path:
    return cache_folder() / "paths" / key(label)


def record_inputs(states: Mapping[str, str | None], home: Path) -> Record:
    record = {}
    for name, state in states.items():
        record[label := _label(name, home)] = state
        if label.startswith(_OUTSIDE) and not (note := _note_of(label)).exists():
            with suppress(OSError):
                note.parent.mkdir(parents=True, exist_ok=True)
                note.write_bytes(os.fsencode(_way(name, home)))
    return record


def find_inputs(function: UserFunction, labels: Iterable[str], home: Path) -> dict[str, str]:
    """The path or the package that each label means, where that can be found."""
    known, found = {_label(path, home): path for path in function.files}, {}
    for label in labels:
        if label.startswith(_PACKAGE):
            found[label] = label.removeprefix(_PACKAGE)
        elif label in known:
            found[label] = known[label]
        else:
            with suppress(OSError):
                way = os.fsdecode(_note_of(label).read_bytes()) if label.startswith(_OUTSIDE) else label
                found[label] = os.path.normpath(home / way)
    return found


def changed_inputs(function: UserFunction, record: Record, home: Path) -> list[str]:
    """The names of the files and packages that no longer stand as recorded."""
    found = find_inputs(function, record, home)
    now = function.states(found.values())
    return [shown(label) for label in record if label not in found or now[found[label]] != record[label]]


def shown(label: str) -> str:
    return label.rpartition("/")[2] if label.startswith(_OUTSIDE) else label.removeprefix("./")
