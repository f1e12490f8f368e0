"""The stages after fitting, from Python, on a small, a long and a wide study, in CPU time on one core."""

import tempfile
import time
from pathlib import Path

import pandas as pd
from timing import PEERS, row, table

import simstudy
from simstudy.workflows.folders.finish import finish

STUDIES = {
    "1 scenario × 1,000": (1000, {}),
    "1 scenario × 1,000,000": (1_000_000, {}),
    "500 scenarios × 1,000": (1000, {"n": list(range(5, 55, 2)), "phi": [i / 40 for i in range(1, 21)]}),
}


def timed(function, *arguments, **options) -> str:
    start = time.process_time()
    function(*arguments, **options)
    return f"{time.process_time() - start:.2f}"


def measure(scratch: Path, replicates: int, settings: dict) -> list[str]:
    folder, file = scratch / "run", scratch / "estimates.parquet"
    cells = [
        timed(
            simstudy.run,
            PEERS / "fish.yaml",
            folder,
            replicates=replicates,
            settings=settings,
            jobs=1,
            report=False,
            progress=False,
        ),
        timed(finish, folder, report=False),
        timed(finish, folder),
        timed(lambda: simstudy.load(folder).estimates),
    ]
    pd.read_parquet(folder / "replicates").to_parquet(file)
    return [*cells, timed(simstudy.summarise_estimates, file, scratch / "imported", report=False)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), 100, {})  # so that no stage is charged for imports
    table(
        "fish study, CPU seconds",
        "`run`, no report",
        "summary",
        "summary and report",
        "`load`",
        "`summarise`",
    )
    for label, size in STUDIES.items():
        with tempfile.TemporaryDirectory() as scratch:
            row(label, *measure(Path(scratch), *size))
