"""Making a folder's pieces its results."""

from dataclasses import replace
from pathlib import Path

from simstudy.errors import InputError
from simstudy.report.files import remove_report
from simstudy.store.manifest import Manifest, write_manifest
from simstudy.store.stock import Stock, Want, settle
from simstudy.store.tables import COMMON, COMPARISONS, SUMMARY
from simstudy.store.writer import inspect
from simstudy.workflows.shards import Shard


def check_folder(folder: Path, shard: Shard | None) -> Manifest | None:
    """The folder's manifest, if any. A folder that holds another kind of results is refused."""
    previous = inspect(folder)
    if previous and previous.seed is None:
        raise InputError(f"{folder}: this folder holds estimates made elsewhere. Name another with --out")
    if previous and previous.shard != shard:
        holds = "shard {} of {}".format(*previous.shard) if previous.shard else "a whole study's results"
        raise InputError(f"{folder}: this folder holds {holds}. Name another with --out")
    return previous


def rearrange(folder: Path, manifest: Manifest, stock: Stock, wanted: dict[str, Want]) -> Stock:
    """Turn the folder over to this study, as an unfinished run. What was made from other replicates goes."""
    write_manifest(folder, replace(manifest, complete=False))
    for name in (SUMMARY, COMPARISONS, COMMON):
        (folder / name).unlink(missing_ok=True)
    remove_report(folder)
    return settle(folder, stock, wanted)
