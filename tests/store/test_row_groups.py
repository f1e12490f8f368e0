"""Segments that share a row group come back each with its own rows."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from simstudy.outcome import NUMBERS, Outcome, Status
from simstudy.store.pieces import encode
from simstudy.store.reader import Reader, stored_in
from simstudy.store.row_groups import Fitted, excerpt, regrouped, row_groups
from simstudy.store.rows import decode
from simstudy.store.segments import GROUP_ROWS, Segment

SIZES = [7, 3, 40, GROUP_ROWS + 1, 5, 9]
COLUMNS = ["scenario", "replicate", "truth", *NUMBERS, "status", "message", "fallback", "chosen"]


def fitted(number, size):
    """Each has its own estimands and texts. Some have failures, a fallback or no counts."""
    rng, estimands = np.random.default_rng(number), ("a", "b", "c")[number % 3 :]
    outcome = Outcome.empty(estimands, size)
    for name in NUMBERS[: 6 + number % 3]:
        outcome.numbers[name][:] = rng.integers(1, 1000, outcome.status.shape)
    if number % 2:
        outcome.fail(np.array([1]), Status.ERROR, f"fault {number}")
        outcome.extra("fallback")[0, 2] = outcome.code(f"method {number}")
    outcome.note(np.array([0]), "in all")
    segment = Segment(f"key {number}", number, f"m{number % 2}", estimands, 10, 10 + size)
    return Fitted(segment, outcome, {"b": rng.random(size), "c": np.array([number])})


def assert_holds(cells, part, kept=slice(None), scenario=None):
    segment, outcome, truths = part
    texts = np.array(outcome.texts)
    assert list(cells) == [(segment.method, name) for name in segment.estimands]
    for row, (name, rows) in enumerate(zip(segment.estimands, cells.values(), strict=True)):
        wanted = {each: values[row] for each, values in outcome.numbers.items()} | {
            "scenario": scenario or segment.scenario,
            "replicate": np.array(segment.span) + 1,
            "truth": truths.get(name, np.nan),
            "status": outcome.status[row],
            "message": texts[outcome.message[row]],
            "fallback": texts[outcome.extras["fallback"][row]] if segment.scenario % 2 else "",
            "chosen": "",
        }
        for column in COLUMNS:
            np.testing.assert_array_equal(rows[column], np.broadcast_to(wanted[column], segment.size)[kept])


@pytest.fixture
def parts():
    return [fitted(number, size) for number, size in enumerate(SIZES)]


@pytest.fixture
def path(parts, tmp_path):
    (tmp_path / "piece").write_bytes(encode(row_groups(parts)))
    return tmp_path / "piece"


def test_small_segments_share_a_row_group_and_keep_their_rows(parts, path):
    assert pq.read_metadata(path).num_row_groups == 3
    in_memory, reader = decode([path.read_bytes()], COLUMNS), Reader()
    for part, stored in zip(parts, stored_in(path), strict=True):
        assert_holds(in_memory[part.segment.key], part)
        assert_holds(reader.cells(stored, COLUMNS), part)


def test_excerpts_from_several_row_groups_are_joined(parts, path):
    reader = Reader()
    cut = (excerpt(each.segment, reader.table(each), range(11, 13), 99) for each in stored_in(path)[::-1])
    groups = list(regrouped(cut))
    assert len(groups) == 1
    found = decode([encode(groups)], COLUMNS)
    for part in parts:
        assert_holds(found[part.segment.key], part, slice(1, 3), 99)
