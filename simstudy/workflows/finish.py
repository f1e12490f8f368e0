"""From stored replicates to the summary and the report."""

from collections.abc import Sequence
from pathlib import Path

from simstudy.report.write import write_report
from simstudy.store.folder import Folder
from simstudy.store.tables import write_csv
from simstudy.summarise.summary import summarise_folder
from simstudy.workflows.results import SUMMARY, Results


def finish(path: Path, *, report: bool = True, formats: Sequence[str] = ()) -> Results:
    """Write summary.csv and, if asked, the report. `formats` are figure formats besides PNG."""
    folder = Folder(path)
    write_csv(path / SUMMARY, summarise_folder(folder))
    if report:
        write_report(folder, formats)
    return Results(path)
