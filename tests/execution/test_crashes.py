"""Users' code that dies or hangs, and workers that are killed."""

import multiprocessing
import os
import pickle
import signal
from pathlib import Path

import pytest
from runner_support import (
    OLS,
    assert_same,
    cli,
    count_fits,
    replicates,
    run,
    study,
    time_out_only_hangs,
    use_workers,
    wait_for,
    write,
)

from simstudy.execution import local
from simstudy.workflows.folders import fill

# Each fit reads the environment, which is no part of its key: the trouble is passing, as with memory.
CODE = """
import os, time
import simstudy

def trouble(y):
    if y in eval(os.environ.get("DIES", "[]")):
        os._exit(9)
    if y in eval(os.environ.get("STARVES", "[]")):
        raise MemoryError
    if y in eval(os.environ.get("HANGS", "[]")):
        open(os.environ["FLAG"], "w").close()
        time.sleep(600)

def fit(data, rng):
    print("noise on standard output")
    trouble(data.y[0])
    return {"slope": {"estimate": data.y[0], "se": rng.random()}}

@simstudy.batched
def many(data):
    for y in data["y"][:, 0]:
        trouble(y)
    return {"slope": {"estimate": data["y"][:, 0]}}
"""


def troubled(tmp_path, monkeypatch, method, kind, replicate):
    """Run without trouble into fresh/, and then with trouble in one replicate into out/."""
    document = study(factors={"n": 8, "b": 0.5}, replicates=40, methods={"mine": method, "ols": OLS})
    file = write(tmp_path, document, CODE)
    monkeypatch.setenv("FLAG", str(tmp_path / "hanging"))
    time_out_only_hangs(monkeypatch, tmp_path / "hanging")
    run(file, tmp_path / "fresh")
    fresh = replicates(tmp_path / "fresh")
    chosen = (fresh["replicate"] == replicate) & (fresh["method"] == "mine")
    monkeypatch.setenv(kind, str(fresh["estimate"][chosen].tolist()))
    run(file, tmp_path / "out")
    table = replicates(tmp_path / "out")
    assert table[~chosen].equals(fresh[~chosen])
    return table[chosen].iloc[0], table[chosen.shift(fill_value=False)].iloc[0]


@pytest.mark.parametrize(
    ("method", "kind", "replicate", "message"),
    [
        ({"function": "mine.py:fit"}, "DIES", 1, "the process died (exit status 9)"),
        ({"function": "mine.py:fit"}, "STARVES", 25, "MemoryError"),
        ({"function": "mine.py:fit", "timeout": 0.2}, "HANGS", 33, "the fit was stopped at its timeout"),
    ],
)
def test_a_crash_or_a_timeout_costs_one_fit_until_the_next_run(
    tmp_path, monkeypatch, method, kind, replicate, message
):
    row, _ = troubled(tmp_path, monkeypatch, method, kind, replicate)
    assert (row["status"], row["message"]) == ("error", message)
    monkeypatch.delenv(kind)
    assert cli("verify", tmp_path / "out").exit_code == 0
    asked = count_fits(monkeypatch)
    run(tmp_path / "study.yaml", tmp_path / "out")
    assert asked == [(1, "mine", replicate - 1, replicate)]
    assert_same(tmp_path / "out", tmp_path / "fresh")


def test_a_crash_in_a_batch_falls_back_for_its_replicate_alone(tmp_path, monkeypatch):
    row, ols = troubled(tmp_path, monkeypatch, {"function": "mine.py:many", "fallback": "ols"}, "DIES", 30)
    assert (row["status"], row["estimate"]) == ("ok", ols["estimate"])
    assert "the process died" in row["message"]


def test_a_killed_worker_costs_nothing(tmp_path, monkeypatch):
    document = study(factors={"n": [200, 300], "b": 0.5}, replicates=20_000)
    run(document, tmp_path / "fresh")
    add_piece, others, killed = fill.add_piece, set(multiprocessing.active_children()), []

    def killing(*arguments) -> Path:
        if not killed:
            killed.append(min(set(multiprocessing.active_children()) - others, key=id))
            os.kill(killed[0].pid, signal.SIGTERM)
        return add_piece(*arguments)

    use_workers(monkeypatch)
    monkeypatch.setattr(fill, "add_piece", killing)
    run(document, tmp_path / "out", jobs=2)
    wait_for(lambda: killed[0].exitcode)
    assert_same(tmp_path / "out", tmp_path / "fresh")


def test_a_workers_reply_is_too_short_to_be_cut_by_its_death(tmp_path, monkeypatch):
    """The run would wait for ever for the rest. A pipe takes 512 bytes at once on any system."""
    replies, collect = [], local.collect
    monkeypatch.setattr(local, "collect", lambda *given: replies.append(given) or collect(*given))
    use_workers(monkeypatch)
    run(study(replicates=5000), tmp_path, jobs=2)
    assert replies and all(len(pickle.dumps(done)) < 512 and not spool.exists() for spool, done in replies)
