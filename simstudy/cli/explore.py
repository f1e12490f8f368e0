from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from simstudy.cli import options


@click.command("explore")
@click.argument("study", type=options.PATH, required=False)
@click.option("--export", type=options.PATH, metavar="FILE", help="Write the page as one HTML file instead.")
@click.option("--port", type=click.IntRange(0, 65535), help="On 127.0.0.1.  [default: 8765, or a free one]")
@click.option("--browser/--no-browser", default=True, help="Open the page.")
@options.seed
@options.settings
def command(study: Path | None, export: Path | None, port: int | None, browser: bool, **given: Any) -> None:
    """Bring a study alive in the browser, for a class.

    With no study, it offers the lessons.
    """
    if export and (study is None or port is not None):
        raise click.UsageError("--export takes a study, and no --port")
    import webbrowser

    from simstudy.workflows.explore import explore_study, export_page

    if study and export:
        export_page(study, export, **given)
        click.echo(f"Wrote {export} ({export.stat().st_size / 1e6:.1f} MB).")
        return
    with explore_study(study, port=port, framed=False, **given) as page, suppress(KeyboardInterrupt):
        click.echo(f"{page!r}\nPress Ctrl-C to stop.")
        if browser:
            webbrowser.open(page.url)
        page.wait()
