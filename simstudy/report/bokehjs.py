"""BokehJS, the chart library of the report and of the live page, as the installed package ships it.

Pages drive it from JavaScript, through `Bokeh.Plotting`. Importing `bokeh` would cost a second, so it is
only located.
"""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path


@cache
def bokehjs() -> str:
    """The text of a `<script>` that defines `Bokeh`."""
    folder = Path(str(distribution("bokeh").locate_file("bokeh/server/static/js")))
    return "\n".join(
        (folder / f"{name}.min.js").read_text(encoding="utf-8") for name in ("bokeh", "bokeh-api")
    )
