"""Putting what goes wrong in users' code into words."""

import re
import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from simstudy.errors import InputError
from simstudy.usercode.inputs import home_folder

FAULTS = (Exception, SystemExit)
_PACKAGE = str(Path(__file__).parent.parent)
_LONGEST = 300
# A path's folders, up to its last separator. Their names may hold spaces, so nothing marks the end of a path
# but a quote, a colon or the start of another. Where that is unclear it takes too much, and never too little.
_FOLDERS = re.compile(
    r"""
    (?: \bfile:/+ (?:[a-z]:)?
      | (?<![\w./\\)\]]) (?!(?<=\w:)//[^/]) (?:[a-z]: | ~\w* | \.\.)? (?:/+[a-z]:)? [/\\] (?!\s) )
    (?: (?: [^/\\'"\n:] | (?<=\w)'(?=\w) | :(?![\s/\\]) )*+ (?<![\s=(\[]) [/\\] )+
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Error(Exception):
    """An error in R."""


class Crash(Exception):
    """The process that ran the code died."""


def death(status: int) -> str:
    return f"the process died ({signal.strsignal(-status) if status < 0 else f'exit status {status}'})"


def one_line(error: BaseException) -> str:
    """As in `ValueError: too few rows`. It has no line number, which an unrelated edit would change.

    It is stored and published, so a path in it loses its folders.
    """
    text = str(error)
    if isinstance(error, Crash):
        return text
    if (home := home_folder()).name:  # at the end of a path, where its name would pass for a file's
        text = re.sub(rf"{re.escape(str(home))}\b", "~", text)
    text = f"{type(error).__name__}: {' '.join(_FOLDERS.sub('.../', text).split())}".removesuffix(": ")
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "..."


def with_traceback(error: BaseException) -> str:
    """The language's own account, from the point where the user's code was entered."""
    if isinstance(error, Crash):
        return str(error)
    if isinstance(error, Error):
        return "\n".join([f"Error: {error}", *error.__notes__]).rstrip()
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
