"""Writing a file so that a crash never leaves part of it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from simstudy.errors import RunError


@contextmanager
def _replacing(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise RunError(
            f"{path}: cannot be replaced: {error.strerror}. If it is open in another program, such as Excel, "
            "close it and run the same command again"
        ) from None


def check_replaceable(paths: Iterable[Path]) -> None:
    """Windows refuses to rename a file that is open, even to the name that it has."""
    for path in paths:
        with _replacing(path), suppress(FileNotFoundError):
            path.replace(path)


def write_atomically(path: Path, content: bytes) -> None:
    """A reader sees the old file or the new one. The dot hides the temporary from Parquet readers."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        temporary.write_bytes(content)
        with _replacing(path):
            temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)
