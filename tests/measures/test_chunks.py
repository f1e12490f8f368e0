"""Measures read in chunks and passes are those of all the replicates at once, in memory that is bounded."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from made_up_rows import normal
from runner_support import run, study

from simstudy.measures.order import order_statistics
from simstudy.measures.questions import Questions
from simstudy.measures.rows import CHUNK, MEASURED, Replicates, Rows
from simstudy.measures.sample import Sample, in_passes
from simstudy.measures.summary import summarise
from simstudy.store.summary import summarise_folder

SIZE = 6 * CHUNK + 11
ORDERS = {
    "random": lambda rng: rng.normal(size=SIZE),
    "sorted": lambda rng: np.arange(SIZE) + 1e15,
    "alternating": lambda rng: np.arange(SIZE) % 2 * 1e9 - np.arange(SIZE),
    "tied": lambda rng: rng.binomial(3, 0.5, SIZE) * 0.1,
    "constant": lambda rng: np.full(SIZE, 0.3),
    "with gaps": lambda rng: rng.choice([np.nan, -np.inf, np.inf, 1], SIZE) * rng.exponential(size=SIZE),
}


def values_of(part):
    return part["x"]


@pytest.mark.parametrize("order", ORDERS)
def test_order_statistics_are_exact(order):
    values = ORDERS[order](np.random.default_rng(1))
    ordered = np.sort(values[~np.isnan(values)])

    def chunks():
        return ({"x": values[None, start : start + CHUNK]} for start in range(0, SIZE, CHUNK))

    starts = [0, len(ordered) // 3 - 450, len(ordered) // 2 - 450, len(ordered) - 900]
    used = np.array([[len(ordered)]])
    asked = {
        start: lambda sample, start=start: order_statistics(
            sample, values_of, start + np.arange(900)[None], used
        )
        for start in starts
    }
    (found,) = in_passes([(Sample(dict, next(chunks()), SIZE, 0.95), asked)], chunks)
    for start in starts:
        assert np.array_equal(found[start][0], ordered[start : start + 900])


def made_afresh(size, passes):
    """Two rival methods with heavy tails and failures, whose replicates exist only a chunk at a time."""

    def chunks():
        passes.append(1)
        rng = np.random.default_rng(2)
        for _ in range(size // CHUNK):
            chunk = {}
            for name in "ab":
                x, status = 1 / (rng.random(CHUNK) - 0.5), np.int8(5) * (rng.random(CHUNK) < 0.1)
                ones = np.ones(CHUNK)
                columns = dict(zip(MEASURED, (ones, x, ones, x - 2, x + 2, abs(x), status), strict=True))
                chunk[name, "e"] = Rows(columns | {"loglik": -abs(x), "n_used": ones, "n_parameters": ones})
            yield chunk

    return Replicates([("a", "e"), ("b", "e")], size, chunks, {"n": 1}, {"a": "y", "b": "y"})


def test_memory_does_not_grow_with_the_replicates():
    peaks, passes = [], []
    for size in (3 * CHUNK, 24 * CHUNK):
        passes.clear()
        tracemalloc.start()
        (found,) = summarise([made_afresh(size, passes)], Questions(0.95))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert found.measures["a", "e"]["aic_pick"].used == size and found.common
    assert peaks[1] - peaks[0] < 8 * (24 - 3) * CHUNK / 2  # half of one column
    assert len(passes) < 20  # heavy tails need three selections, and failures repeat everything


def test_many_cells_are_read_in_smaller_chunks_and_share_their_passes():
    rng, size, passes = np.random.default_rng(3), 30_000, []
    cells = {
        (method, str(k)): each
        for k in range(10)
        for method, each in zip("ab", normal(rng, size), strict=True)
    }
    held = Replicates.of(cells)
    counted = replace(held, chunks=lambda: passes.append(1) or held.chunks())
    questions = Questions.of(0.95, (), {"cv": "sd(estimate) / mean(estimate)"})
    (found,) = summarise([counted], questions)
    assert len(next(held.chunks())["a", "0"]) < size / 2 and len(passes) < 14
    (alone,) = summarise([Replicates.of({cell: cells[cell] for cell in [("a", "7"), ("b", "7")]})], questions)
    for mine, theirs in (
        (found.measures["b", "7"], alone.measures["b", "7"]),
        (found.comparisons["7", "b", "a"], alone.comparisons["7", "b", "a"]),
    ):
        assert np.array([each[:3] for each in mine.values()]) == pytest.approx(
            np.array([each[:3] for each in theirs.values()]), rel=1e-7
        )


@pytest.mark.parametrize("room", [0, 20 * CHUNK], ids=["nothing held", "one chunk held"])
def test_a_folder_that_is_read_again_in_every_pass_gives_the_same_tables(tmp_path, monkeypatch, room):
    document = study(replicates=CHUNK + 500, factors={"n": 4, "b": 0.5})
    document["data"] = {"x": "bernoulli(0.5)", "y": "normal(b * x, 1)"}
    folder = run(document, tmp_path).folder
    held = summarise_folder(folder)
    monkeypatch.setattr("simstudy.store.chunks._HELD_VALUES", room)
    assert all(len(table) and table.equals(held[name]) for name, table in summarise_folder(folder).items())
    (scenario,) = folder.manifest.scenarios
    whole = folder.table().to_pandas().query("method == 'ols'").sort_values("replicate")
    parts = [chunk["ols", "slope"] for chunk in folder.chunks(scenario, ["message"], ["ols"])]
    assert np.array_equal(np.concatenate([each["message"] for each in parts]), whole["message"])
    median = held["summary.csv"].query("method == 'ols' and measure == 'median_bias'")["value"].item()
    assert median == np.nanmedian(whole["estimate"] - whole["truth"])


def test_a_scenario_has_the_same_measures_alone_as_among_others(tmp_path):
    data = {"x": "bernoulli(0.3)", "y": "normal(b * x, 1)"}
    alone, among = (
        run(study(factors={"n": 6, "b": b}, data=data), tmp_path / str(b)).summary.query("b == 1")
        for b in (1, [0, 1, 2])
    )
    assert np.array_equal(alone[["value", "mcse"]], among[["value", "mcse"]], equal_nan=True)


def test_a_truth_that_the_first_chunk_lacks_is_found_and_light_tails_take_four_passes():
    rows, passes = normal(np.random.default_rng(5), 2 * CHUNK)[0], []
    held = Replicates.of({("a", "e"): rows})
    summarise([replace(held, chunks=lambda: passes.append(1) or held.chunks())], Questions(0.95))
    assert len(passes) == 1 + 4  # the first reads one chunk
    late = Rows({**rows.columns, "truth": np.repeat([np.nan, 1.0], CHUNK)})
    (found,) = summarise([Replicates.of({("a", "e"): late})], Questions(0.95))
    assert found.measures["a", "e"]["bias"].value == pytest.approx(rows["estimate"][CHUNK:].mean() - 1)
