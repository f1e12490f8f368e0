"""Putting what goes wrong in users' code into words."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from simstudy.errors import InputError

FAULTS = (Exception, SystemExit)
_PACKAGE = str(Path(__file__).parent.parent)
_LONGEST = 300
# Within quotes a folder's name may have spaces. Elsewhere a space ends the path.
_FOLDERS = re.compile(
    r"""(?<=['"])(?:/|[A-Za-z]:[/\\]|\\\\)[^'"]*[/\\]|(?<![^\s=(\[])(?:/|[A-Za-z]:[/\\])\S*[/\\]"""
)


def one_line(error: BaseException) -> str:
    """As in `ValueError: too few rows`. It has no line number, which an unrelated edit would change.

    It is stored and published, so a path in it loses its folders.
    """
    said = _FOLDERS.sub(".../", " ".join(str(error).split()))
    text = f"{type(error).__name__}: {said}".removesuffix(": ")
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "..."


def with_traceback(error: BaseException) -> str:
    """Python's own account, from the point where the user's code was entered."""
    account = traceback.TracebackException.from_exception(error)
    account.stack[:] = [frame for frame in account.stack if not frame.filename.startswith(_PACKAGE)]
    return "".join(account.format()).rstrip()


@contextmanager
def blamed(what: str) -> Iterator[None]:
    """Turn an exception of the user's code into an InputError that shows its traceback."""
    try:
        yield
    except InputError:
        raise
    except FAULTS as error:
        raise InputError(f"{what}\n{with_traceback(error)}") from error
