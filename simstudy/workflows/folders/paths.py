"""Paths as a manifest records them. Results folders are published, so these name no home folder."""

import os
from pathlib import Path

from simstudy.store.manifest import Manifest
from simstudy.usercode.inputs import home_folder

_HOME = "~/"


def relative(file: Path, folder: Path) -> str:
    file, folder = file.resolve(), folder.resolve()
    return Path(os.path.relpath(file, folder) if file.drive == folder.drive else file).as_posix()


def path_from(folder: Path, file: Path) -> str:
    """The way from a results folder to a file, or from the home folder if the way would name that."""
    home = home_folder()
    if file.resolve().is_relative_to(home) and not folder.resolve().is_relative_to(home):
        return _HOME + relative(file, home)
    return relative(file, folder)


def recorded_file(folder: Path, manifest: Manifest) -> Path | None:
    """Where the file that made these results was."""
    if not manifest.file:
        return None
    start = home_folder() if manifest.file.startswith(_HOME) else folder.resolve()
    return Path(os.path.normpath(start / manifest.file.removeprefix(_HOME)))


def readable(text: str) -> str:
    """A file's name as text, where the locale could not decode it."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
