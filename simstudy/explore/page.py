"""The pages as HTML. Each is one file, which loads nothing else."""

from collections.abc import Mapping, Sequence
from importlib.resources import files

import jinja2

from simstudy.explore.numbers import Json
from simstudy.report.bokehjs import bokehjs

_SCRIPTS = ("state", "sources", "chart", "sample", "likelihood", "many", "controls", "actions", "page")


def _text(package: str, name: str) -> str:
    return (files(f"simstudy.{package}") / "templates" / name).read_text(encoding="utf-8")


def _rendered(name: str, **given: object) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string(_text("explore", name)).render(style=_text("explore", "page.css"), **given)


def study_page(about: Json, packed: Sequence[object] = (), *, has_menu: bool = False) -> str:
    """A page with `packed` answers needs no server."""
    scripts = [_text("report", "charts.js"), *(_text("explore", f"{name}.js") for name in _SCRIPTS)]
    return _rendered(
        "page.html",
        about=about,
        packed=packed,
        has_menu=has_menu,
        library=bokehjs(),
        script="\n".join(scripts),
    )


def menu_page(lessons: Mapping[str, Mapping[str, str]]) -> str:
    """`lessons` have a title and an aim."""
    return _rendered("menu.html", lessons=lessons)
