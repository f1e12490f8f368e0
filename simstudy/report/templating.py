"""What the report's page and the classroom's share: templates, packed data and the chart library."""

import base64
import gzip
import json
from importlib.metadata import distribution
from pathlib import Path

import jinja2


def rendered(template: Path, **given: object) -> str:
    """In a template, `inline(FILE)` is the text of a file beside it, or of the report's, or of Bokeh's."""
    # Importing `bokeh` would cost a second, so its JavaScript is only located.
    bokeh = Path(str(distribution("bokeh").locate_file("bokeh/server/static/js")))
    loader = jinja2.FileSystemLoader([template.parent, Path(__file__).with_name("templates"), bokeh])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals["inline"] = lambda file: loader.get_source(environment, file)[0]
    return environment.get_template(template.name).render(given)


def packed(data: object) -> str:
    """JSON, gzipped and in base 64, for `unpack` in charts.js."""
    text = json.dumps(data, allow_nan=False, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
