"""Making a folder's pieces its results."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from simstudy.report.files import remove_report, report_files
from simstudy.store.atomic import check_replaceable
from simstudy.store.folder import UNUSED
from simstudy.store.inventory import Inventory, Want
from simstudy.store.manifest import Manifest, write_manifest
from simstudy.store.settle import settle
from simstudy.store.tables import COLUMNS, COMMON, COMPARISONS, SUMMARY


def rearrange(
    folder: Path,
    manifest: Manifest,
    inventory: Inventory,
    wanted: dict[str, Want],
    previous: Manifest | None,
    say: Callable[[str], None],
) -> Inventory:
    """Turn the folder over to this study, as an unfinished run. What was made from other replicates goes."""
    check_replaceable([*(folder / name for name in COLUMNS), *report_files(folder)])
    write_manifest(folder, replace(manifest, complete=False))
    for name in (SUMMARY, COMPARISONS, COMMON):
        (folder / name).unlink(missing_ok=True)
    remove_report(folder)
    surplus, settled = inventory.surplus(wanted), settle(folder, inventory, wanted)
    if surplus:
        again = "run the study as it was" if manifest.is_simulated else "summarise the earlier file"
        command = previous.command if previous and previous.command != manifest.command else ""
        say(
            f"Set aside {surplus:,} fits that are no longer used, in {folder / UNUSED}. "
            f"To get them back, {again} into this folder{f': {command}' if command else '.'}"
        )
    return settled
