"""The classroom page of a study: live, or as one file."""

import os
import secrets
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from simstudy.errors import InputError
from simstudy.explore.classroom import Classroom
from simstudy.explore.export import exported
from simstudy.explore.page import menu_page
from simstudy.explore.server import LivePage
from simstudy.store.atomic import write_atomically
from simstudy.study.build import StudyLike, make_plan
from simstudy.study.reader import read_file
from simstudy.workflows.examples import lessons


def explore_study(
    study: StudyLike | None = None,
    *,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    port: int | None = None,
    framed: bool = True,
) -> LivePage:
    """Start the live page of a study, or with none the menu of the lessons. A notebook shows the result.

    It serves in the background until `close()`. `settings` replace factors or constants. Unless it is
    `framed`, no other page may show it inside itself.
    """
    if study is not None:
        classroom = Classroom(make_plan(study, seed=seed, settings=settings))
        name = secrets.token_urlsafe(12) if framed else ""
        return LivePage({name: lambda: classroom}, port=port, framed=framed)
    if settings:
        raise InputError("--set needs a study")
    paths = {each.name: each.path for each in lessons()}
    return LivePage(
        {name: partial(_lesson, path, seed) for name, path in paths.items()},
        menu=menu_page({name: read_file(path)[0].document for name, path in paths.items()}),
        port=port,
        framed=framed,
    )


def _lesson(path: Path, seed: int | None) -> Classroom:
    return Classroom(make_plan(path, seed=seed))


def export_page(
    study: StudyLike,
    out: str | os.PathLike[str],
    *,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Path:
    """Write a study's page as one HTML file under 6 MB, which needs no Python and no network.

    A factor in `settings` has just the values that are given there.
    """
    path = Path(out)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the page's name must end in .html")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}")
    classroom = Classroom(make_plan(study, seed=seed, settings=settings))
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not (progress and console.is_terminal)) as bar:
        task = bar.add_task("Computing each setting", total=None)
        page = exported(
            classroom, settings or {}, lambda done, total: bar.update(task, completed=done, total=total)
        )
    write_atomically(path, page.encode())
    return path
