"""Holding a results folder while work goes into it, and saying what became of the work if that stops."""

import errno
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from simstudy.errors import InputError, RunError
from simstudy.store.claim import claim
from simstudy.store.manifest import Manifest

_WORTH_KEEPING = 20.0  # seconds of work, in a new folder whose study then proves wrong


@contextmanager
def hold_folder(folder: Path) -> Iterator[Manifest | None]:
    """Claim the folder, and give its manifest, if any. A study that soon proves wrong leaves nothing."""
    place = folder.resolve()
    created = [path for path in (place, *place.parents) if not path.exists()]
    was_empty = bool(created) or not any(place.iterdir())
    start, advice = time.monotonic(), f"The work done so far is kept in {folder}."
    undo = False
    try:
        with claim(folder) as previous:
            try:
                yield previous
            except RunError as error:
                raise RunError(f"{error}\n{advice}") from None
            except InputError:
                undo = was_empty and previous is None and time.monotonic() - start < _WORTH_KEEPING
                raise
    except KeyboardInterrupt as interruption:
        interruption.add_note(f"{advice} Run the same command again to go on.")
        raise
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise RunError(
            f"{error.filename or folder}: cannot be written: {error.strerror}.\n"
            f"{advice} Make room, and run the same command again to go on."
        ) from None
    finally:
        if undo:
            _remove(place, created)


def _remove(folder: Path, created: Sequence[Path]) -> None:
    """Empty a folder that was empty, and remove the folders that were made for it."""
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    with suppress(OSError):  # another run has since put its own folder there
        for path in created:
            path.rmdir()
