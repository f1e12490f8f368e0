"""The pages as HTML. Each is one file, which loads nothing else."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from simstudy.explore.numbers import Json
from simstudy.report.templating import rendered

_TEMPLATES = Path(__file__).with_name("templates")


def study_page(about: Json, packed: Sequence[object] = (), *, has_menu: bool = False) -> str:
    """A page with `packed` answers needs no server."""
    return rendered(_TEMPLATES / "page.html", about=about, packed=packed, has_menu=has_menu)


def menu_page(lessons: Mapping[str, Mapping[str, str]]) -> str:
    """`lessons` have a title and an aim."""
    return rendered(_TEMPLATES / "menu.html", lessons=lessons)
