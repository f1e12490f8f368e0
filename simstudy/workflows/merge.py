"""Joining the shards of a study into one results folder."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations, groupby
from pathlib import Path

from simstudy.errors import InputError
from simstudy.execution.preparation.answers import add_answers, read_answers
from simstudy.execution.progress import Display
from simstudy.report.write import figure_formats
from simstudy.store.atomic import write_atomically
from simstudy.store.folder import PENDING, REPLICATES
from simstudy.store.inventory import Inventory, Want, strike, take_inventory
from simstudy.store.manifest import Manifest, read_manifest, write_manifest
from simstudy.store.reader import pieces_in
from simstudy.store.spans import without
from simstudy.store.stale import read_stale
from simstudy.store.tables import CURVES, EXACT
from simstudy.store.writer import add_piece, is_intact
from simstudy.study.versions import differences
from simstudy.workflows.folders.destination import check_folder, drawn_seed, refuse_takeover
from simstudy.workflows.folders.finish import finish
from simstudy.workflows.folders.lock import hold_folder
from simstudy.workflows.folders.paths import path_from, recorded_file
from simstudy.workflows.folders.publish import rearrange
from simstudy.workflows.folders.recorded_inputs import RecordedInputs
from simstudy.workflows.folders.shards import owner
from simstudy.workflows.results import Results

Shards = dict[int, tuple[Path, Manifest]]


def merge(
    folders: Iterable[str | os.PathLike[str]],
    out: str | os.PathLike[str] | None = None,
    *,
    report: bool = True,
    formats: Sequence[str] = (),
) -> Results:
    """Copy all the shards' replicates into `out`, by default results/NAME, and summarise them as one run."""
    shards, formats = _read_shards([Path(each) for each in folders]), figure_formats(formats)
    home, first = shards[1]
    folder = Path("results", first.name) if out is None else Path(out)
    previous, origin = check_folder(folder, None), recorded_file(home, first)
    if out is None:
        refuse_takeover(folder, previous, origin)
    # Under a precision rule, only the shard that ran a scenario knows where it stopped.
    records = tuple(
        shards[owner(each.number, len(shards))][1].scenarios[each.number - 1] for each in first.scenarios
    )
    file = path_from(folder, origin) if origin else None
    manifest = replace(
        first, scenarios=records, shard=None, file=file, drawn_seed=drawn_seed(first, previous)
    )
    pieces, inputs = _whole_pieces(shards, manifest), _agreeing_inputs(shards)
    with hold_folder(folder) as previous:
        if previous is None:
            write_manifest(folder, replace(manifest, complete=False))
        if vouched := {key for each in inputs for key in each.keys}:  # what is here may be of older code
            strike(folder, take_inventory(folder), vouched)
            recorded = RecordedInputs.read(folder)
            recorded.take_over(inputs)
            recorded.write(folder)
        for piece in pieces:
            add_piece(folder, piece.read_bytes(), PENDING)
        wanted = {
            key: Want(each.number, [range(each.replicates)]) for each in records for key in each.keys.values()
        }
        rearrange(folder, manifest, take_inventory(folder), wanted, previous, Display(True).say)
        for name in (EXACT, CURVES):
            (folder / name).unlink(missing_ok=True)
            if (home / name).exists():
                write_atomically(folder / name, (home / name).read_bytes())
        add_answers(folder, read_answers(home))
        write_manifest(folder, manifest)
        return finish(folder, report=report, formats=formats)


def _listed(numbers: Iterable[int]) -> str:
    """As in "2,5-9", which is how SLURM's --array takes them."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda each: each[1] - each[0])]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _read_shards(folders: Sequence[Path]) -> Shards:
    if not folders:
        raise InputError("name the shards' folders")
    shards: Shards = {}
    first = read_manifest(folders[0])
    for folder in folders:
        manifest = read_manifest(folder)
        if manifest.shard is None:
            raise InputError(f"{folder}: this is not a shard. Shards are made by run --shard")
        if reason := _unlike(manifest, first):
            raise InputError(f"{folder}: this does not belong with {folders[0]}: {reason}")
        number, count = manifest.shard
        if number in shards:
            raise InputError(f"{folder}: shard {number} is also in {shards[number][0]}")
        shards[number] = folder, manifest
    missing = _listed(number for number in range(1, count + 1) if number not in shards)
    unfinished = _listed(number for number in sorted(shards) if not _is_finished(*shards[number]))
    problems = [
        f"{what} shards, of {count}: {which}"
        for what, which in (("missing", missing), ("unfinished", unfinished))
        if which
    ]
    if problems:
        raise InputError("\n".join(problems))
    return shards


def _is_finished(folder: Path, manifest: Manifest) -> bool:
    """Not so if it was stopped while it replaced results that had gone stale."""
    return manifest.complete and not any((folder / REPLICATES / name).exists() for name in read_stale(folder))


def _unlike(manifest: Manifest, first: Manifest) -> str:
    assert manifest.shard and first.shard
    ours, theirs = manifest.study, first.study
    if parts := [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]:
        return f"it is a shard of another study, which differs in {', '.join(parts)}"
    if manifest.shard[1] != first.shard[1]:
        return f"it is one of {manifest.shard[1]} shards, not of {first.shard[1]}"
    if [each.keys for each in manifest.scenarios] == [each.keys for each in first.scenarios]:
        return ""
    if edited := [name for name, digest in manifest.code.items() if first.code.get(name) != digest]:
        return f"it is a shard of another study, which differs in {', '.join(edited)}"
    if versions := differences(manifest.versions, first.versions, "not"):
        return f"it was made with {'; '.join(versions)}"
    reason = "it is a shard of another study, with other scenarios or true values"
    if first.code:
        reason += ". If a function returns some names only now and then, list them under returns"
    return reason


def _agreeing_inputs(shards: Shards) -> list[RecordedInputs]:
    """Each with each, since an input that is seldom used is known only to some."""
    inputs = {folder: RecordedInputs.read(folder) for folder, _ in shards.values()}
    for one, other in combinations(inputs, 2):
        if reason := inputs[other].conflict(inputs[one]):
            raise InputError(
                f"{other}: this does not belong with {one}: {reason}.\n"
                "Run the shards again: only what is out of date is computed"
            )
    return list(inputs.values())


def _whole_pieces(shards: Shards, manifest: Manifest) -> list[Path]:
    """The shards' pieces, once it is certain that they are sound and leave no replicate out."""
    pieces = [piece for number in sorted(shards) for piece in pieces_in(shards[number][0] / REPLICATES)]
    if damaged := [piece for piece in pieces if not is_intact(piece)]:
        raise InputError(
            "\n".join(f"{piece}: this file is damaged. Run its shard again" for piece in damaged)
        )
    inventory = Inventory.of(pieces)
    for record in manifest.scenarios:
        for key in record.keys.values():
            spans = [range(record.replicates)]
            if gaps := without(spans, (span for _, span in inventory.choose(key, spans))):
                raise InputError(
                    f"no shard has replicates {gaps[0].start + 1} to {gaps[0].stop} "
                    f"of scenario {record.number}, "
                    "so a file is missing.\n"
                    "Run the shards again: only what is missing is computed"
                )
    return pieces
