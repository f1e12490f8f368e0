"""Telling the user how a run is going. All of it goes to standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_LOG_EVERY = 30.0  # seconds between lines, where there is no terminal to draw a bar on


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def disk_space(size: float) -> str:
    """A number of bytes."""
    for unit, length in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if size >= length:
            return f"{size / length:,.1f} {unit}"
    return f"{size / 1e3:.0f} kB"


class Display:
    """Messages, and a bar that counts fits: one method on one replicate."""

    def __init__(self, shown: bool) -> None:
        # Not rich's own test, which FORCE_COLOR sways. A notebook sets that, but cannot redraw a bar.
        terminal = bool(sys.stderr and sys.stderr.isatty())
        self._console = Console(
            stderr=True, quiet=not shown, force_terminal=terminal, force_jupyter=False, highlight=False
        )
        self._bar = Progress(
            BarColumn(),
            TextColumn("{task.description}"),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            disable=not (shown and self._console.is_interactive),
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", total=None)
        self._logged = time.monotonic()
        self._done = self._total = 0

    def say(self, message: str) -> None:
        self._console.print(message, markup=False, emoji=False, soft_wrap=True)

    @contextmanager
    def working(self, fits: int) -> Iterator[None]:
        self._total += fits
        if self._bar.disable:
            yield
        else:
            with self._bar:
                yield

    def advance(self, fits: int, seconds_left: float) -> None:
        self._done += fits
        text = f"{self._done:,} of {self._total:,} fits, about {duration(seconds_left)} left"
        self._bar.update(self._task, completed=self._done, total=self._total, description=text)
        if self._bar.disable and time.monotonic() - self._logged > _LOG_EVERY:
            self._logged = time.monotonic()
            self.say(text)
