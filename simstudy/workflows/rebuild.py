"""Making a finished folder's summary and report again."""

import os
from collections.abc import Sequence
from pathlib import Path

from simstudy.store.claim import claim
from simstudy.workflows.folders.finish import finish
from simstudy.workflows.results import Results, load


def rebuild(folder: str | os.PathLike[str], *, formats: Sequence[str] = ()) -> Results:
    """Write the summary and the report from the stored replicates. `formats` are pdf or svg."""
    load(folder)  # claiming would create a folder that is not there
    with claim(Path(folder)):
        return finish(load(folder).path, formats=formats)
