"""Writing report.html, figures/ and tables/."""

from collections.abc import Sequence

from simstudy.store.folder import Folder


def write_report(folder: Folder, formats: Sequence[str] = ()) -> None:
    """Build the report from the folder's manifest, tables and replicates. `formats` are pdf or svg."""
