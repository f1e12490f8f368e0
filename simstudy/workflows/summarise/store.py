"""Writing a table of estimates as a results folder, which `load` and `report` then open like any other."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.execution.progress import Display
from simstudy.keys import key
from simstudy.outcome import RESULTS, Outcome, Status
from simstudy.store.folder import PENDING
from simstudy.store.inventory import Want, take_inventory
from simstudy.store.manifest import Manifest, ScenarioRecord, write_manifest
from simstudy.store.pieces import pack
from simstudy.store.row_groups import Fitted, row_groups
from simstudy.store.segments import PIECE_ROWS, Segment
from simstudy.store.writer import add_piece
from simstudy.study.grid import scenario_id
from simstudy.workflows.folders.publish import rearrange
from simstudy.workflows.summarise.long import NO_RESULT

_STORED = ("truth", *RESULTS, "status")


def store_table(
    folder: Path,
    manifest: Manifest,
    long: pd.DataFrame,
    scenarios: Sequence[Mapping[str, Any]],
    previous: Manifest | None,
) -> None:
    if previous is None:
        write_manifest(folder, manifest)
    columns = {name: long[name].to_numpy() for name in (*_STORED, "replicate")}
    columns["estimand"], estimands = pd.factorize(long["estimand"])
    columns["message"], texts = pd.factorize(long["message"])
    cells = long.groupby(["scenario", "method"], observed=True).indices
    counts = long.groupby("scenario")["replicate"].max().to_numpy() + 1
    records, wanted = [], {}

    def parts() -> Iterator[Fitted]:
        for index, factors in enumerate(scenarios):
            identity, count, keys = scenario_id(factors), int(counts[index]), {}
            for method in (name for name in manifest.methods if (index, name) in cells):
                rows = {name: values[cells[index, method]] for name, values in columns.items()}
                outcome, truths = _outcome(rows, list(estimands), [str(text) for text in texts], count)
                keys[method] = key(identity, method, _digest(outcome, truths))
                wanted[keys[method]] = Want(index + 1, [range(count)])
                yield from _segments(keys[method], index + 1, method, outcome, truths)
            records.append(ScenarioRecord(index + 1, identity, factors, count, keys, factors))

    for piece in pack(row_groups(parts())):
        add_piece(folder, piece, PENDING)
    manifest = replace(manifest, scenarios=tuple(records))
    rearrange(folder, manifest, take_inventory(folder), wanted, previous, Display(True).say)
    write_manifest(folder, replace(manifest, complete=True))


def _outcome(
    rows: Mapping[str, Array], estimands: Sequence[str], texts: Sequence[str], count: int
) -> tuple[Outcome, Array]:
    """One method's rows in one scenario, with their (E, B) truths. A replicate without a row has failed."""
    present, row = np.unique(rows["estimand"], return_inverse=True)
    outcome, where = Outcome.empty([estimands[i] for i in present], count), (row, rows["replicate"])
    outcome.fail(slice(None), Status.ERROR, NO_RESULT)
    outcome.status[where] = rows["status"]
    used, message = np.unique(rows["message"], return_inverse=True)
    outcome.message[where] = np.array([outcome.code(texts[i]) for i in used])[message]
    for name in RESULTS:
        outcome.numbers[name][where] = np.where(rows["status"] < Status.NOT_CONVERGED, rows[name], np.nan)
    truths = np.full(outcome.status.shape, np.nan)
    truths[where] = rows["truth"]
    return outcome, truths


def _digest(outcome: Outcome, truths: Array) -> list[Any]:
    digest = hashlib.sha256()
    for array in (truths, outcome.status, outcome.message, *(outcome.numbers[name] for name in RESULTS)):
        digest.update(array.data)
    return [digest.hexdigest(), outcome.estimands, outcome.texts]


def _segments(content: str, scenario: int, method: str, outcome: Outcome, truths: Array) -> Iterator[Fitted]:
    size = max(PIECE_ROWS // len(outcome.estimands), 1)
    for start in range(0, outcome.size, size):
        part = slice(start, min(start + size, outcome.size))
        segment = Segment(content, scenario, method, outcome.estimands, part.start, part.stop)
        true = dict(zip(outcome.estimands, truths[:, part], strict=True))
        yield Fitted(segment, outcome.take(part), true)
