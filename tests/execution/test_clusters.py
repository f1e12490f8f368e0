import json
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from runner_support import OLS, assert_same, cli, run, start, study, wait_for, write

from simstudy import InputError
from simstudy.store.manifest import read_manifest
from simstudy.workflows.folders import fill
from simstudy.workflows.merge import merge

BOOTSTRAP = {"boot": {**OLS, "interval": "bootstrap", "resamples": 19}}
CODE = """
import time
import numpy as np

def fit(data):
    time.sleep(0.004)
    return {"slope": {"estimate": data.y.mean() + np.random.normal()}}
"""


def shards(tmp_path, document, count, name="part"):
    folders = [tmp_path / f"{name}{number}" for number in range(1, count + 1)]
    for number, folder in enumerate(folders, 1):
        run(document, folder, shard=(number, count))
    return folders


@pytest.mark.parametrize(
    "changes",
    [
        {"replicates": 2500},
        {"methods": BOOTSTRAP, "replicates": 2},
        {"replicates": {"mcse": {"coverage": 0.01}}},
    ],
)
def test_merged_shards_equal_one_run(tmp_path, changes):
    document = study(theory=[{"measure": "bias", "value": 0}], **changes)
    run(document, tmp_path / "whole")
    folders = shards(tmp_path, document, 3)
    assert cli("merge", *reversed(folders), "--out", tmp_path / "out", "--no-report").exit_code == 0
    assert_same(tmp_path / "out", tmp_path / "whole")
    assert read_manifest(tmp_path / "out") == read_manifest(tmp_path / "whole")


def test_merging_refuses_what_does_not_make_one_study(tmp_path):
    one, two, three, four = shards(tmp_path, study(), 4)
    other = shards(tmp_path, study(seed=8), 4, "other")[1]
    unfinished = shutil.copytree(two, tmp_path / "unfinished")
    manifest = json.loads((two / "manifest.json").read_text())
    (unfinished / "manifest.json").write_text(json.dumps({**manifest, "complete": False}))
    emptied = [
        shutil.copytree(each, tmp_path / f"empty-{each.name}", ignore=lambda *_: ["replicates"])
        for each in (one, two, three, four)
    ]
    for folders, cause in [
        ([one], "missing shards, of 4: 2-4"),
        ([two, four], "missing shards, of 4: 1,3"),
        ([one, other, three, four], "another study, which differs in seed"),
        ([one, two, two, three, four], "shard 2 is also in"),
        ([one, unfinished, three, four], "unfinished shards, of 4: 2"),
        (emptied, "no shard has replicates 1 to 150 of scenario 1"),
    ]:
        with pytest.raises(InputError, match=cause):
            merge(folders, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="holds shard 1 of 4"):
        run(study(), one, shard=(2, 4))
    with pytest.raises(InputError, match="share a seed"):
        run(study(seed=None), tmp_path / "out", shard=(2, 4))


def test_a_dask_cluster_that_loses_a_worker_gives_the_numbers_of_a_local_run(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    home, record = tmp_path / "home", tmp_path / "scheduler.json"
    home.mkdir()
    file = write(home, study(methods={"ols": OLS, "mine": {"function": "mine.py:fit"}}, replicates=300), CODE)
    run(file, tmp_path / "local")
    with ExitStack() as stack:

        def dask(*words):
            loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = stack.enter_context(
                start("dask", *words, *loopback, stderr=subprocess.DEVNULL, cwd=tmp_path)
            )
            stack.callback(process.kill)
            return process

        dask("scheduler", "--port", 0, "--scheduler-file", record)
        wait_for(lambda: record.exists() and record.read_text().rstrip().endswith("}"))
        address = json.loads(record.read_text())["address"]
        workers = [
            dask("worker", address, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path)
            for _ in range(2)
        ]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        add_piece, remember = fill.add_piece, fill.remember
        # The workers share no disk with the study: its code is gone before they start.
        monkeypatch.setattr(fill, "remember", lambda *given: (remember(*given), shutil.rmtree(home)))
        monkeypatch.setattr(fill, "add_piece", lambda *given: (workers[0].kill(), add_piece(*given))[1])
        result = cli(
            "run", file, "--out", tmp_path / "out", "--backend", "dask", "--scheduler", address, "--no-report"
        )
        assert result.exit_code == 0, result.stderr
        assert workers[0].wait(timeout=300) and workers[1].poll() is None
    assert_same(tmp_path / "out", tmp_path / "local")
