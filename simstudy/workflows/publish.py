"""Making a folder's pieces its results."""

from dataclasses import replace
from pathlib import Path

from simstudy.store.manifest import Manifest, write_manifest
from simstudy.store.stock import Stock, Want, settle


def rearrange(folder: Path, manifest: Manifest, stock: Stock, wanted: dict[str, Want]) -> Stock:
    """Turn the folder over to this study, as an unfinished run. What was made from other replicates goes."""
    write_manifest(folder, replace(manifest, complete=False))
    for name in ("summary.csv", "comparisons.csv", "common.csv", "report.html"):
        (folder / name).unlink(missing_ok=True)
    return settle(folder, stock, wanted)
