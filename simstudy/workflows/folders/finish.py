"""From stored replicates to the summary and the report."""

from collections.abc import Sequence
from pathlib import Path

from simstudy.report.write import write_report
from simstudy.store.csv_files import write_csv
from simstudy.store.folder import Folder
from simstudy.store.summary import summarise_folder
from simstudy.store.tables import COMMON
from simstudy.workflows.results import Results


def finish(path: Path, *, report: bool = True, formats: Sequence[str] = ()) -> Results:
    """Write the summary's tables and, if asked, the report. `formats` are figure formats besides PNG."""
    folder = Folder(path)
    for name, table in summarise_folder(folder).items():
        if name == COMMON and table.empty:
            (path / name).unlink(missing_ok=True)
        else:
            write_csv(path / name, table)
    if report:
        write_report(folder, formats)
    return Results(path)
