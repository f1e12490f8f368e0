"""Results folders written by earlier releases. They are never made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from runner_support import cli, run, study

import simstudy
from simstudy.store.format_1 import with_labels
from simstudy.store.inventory import take_inventory
from simstudy.store.manifest import FORMAT

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(params=range(1, FORMAT + 1))
def folder(request, tmp_path):
    return shutil.copytree(STORED / f"format-{request.param}", tmp_path / "old")


def assert_summarises_the_replicates(results):
    rows = results.estimates.query("status in ['ok', 'boundary'] and estimand != 'any_effect'")
    means = rows.groupby(["p", "method", "estimand"])["estimate"].mean()
    stated = results.summary.query("measure == 'mean'").set_index(["p", "method", "estimand"])["value"]
    assert len(means) == 8
    np.testing.assert_allclose(stated[means.index], means, atol=1e-12)
    exact = results.summary.query("measure == 'variance' and method == 'plain' and estimand == 'risk'")
    np.testing.assert_allclose(exact["exact"], [0.2 * 0.8 / 6, 0.5 * 0.5 / 6])


def test_an_old_folder_loads_whole(folder):
    results = simstudy.load(folder)
    raw = pd.read_parquet(folder / "replicates")
    assert len(results.estimates) == len(raw) == 2 * 40 * 5
    assert set(raw.columns) < set(results.estimates.columns)
    assert set(raw["status"]) == {"ok", "boundary", "infinite", "singular"}
    assert results.manifest.scenarios[0].truths["spread"]["mcse"] > 0
    assert not take_inventory(folder).damaged
    assert_summarises_the_replicates(results)


def test_an_old_folder_gets_a_report(folder):
    (folder / "summary.csv").unlink()
    assert cli("report", folder).exit_code == 0
    assert "Results in format 1" in (folder / "report.html").read_text(encoding="utf-8")
    assert_summarises_the_replicates(simstudy.load(folder))


def test_format_1_named_its_fallbacks_in_the_messages():
    messages = ["fell back on firth after: infinite", "", "fell back on b after: x; fell back on c after: y"]
    table = with_labels(pa.table({"message": pa.array(messages).dictionary_encode()}))
    assert table["fallback"].to_pylist() == ["firth", None, "c"]


def test_a_study_that_is_now_refused_still_opens_and_replay_names_the_upgrade(folder):
    manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
    manifest["study"]["data"]["old"] = "normal(n)"
    (folder / "manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
    assert cli("report", folder).exit_code == 0
    assert_summarises_the_replicates(simstudy.load(folder))
    with pytest.raises(simstudy.InputError, match=r"Write: normal\(\).*mean=n"):
        simstudy.replay(folder, 1, 1)


def test_what_is_missing_is_null_and_an_open_estimate_is_nan(tmp_path):
    method = {"family": "bernoulli", "formula": "y ~ x", "estimates": {"slope": "coef.x"}}
    data = {"x": "bernoulli(0.3)", "y": "bernoulli(0.3)"}
    run(study(factors={"n": 5, "b": 0}, data=data, methods={"m": method}), tmp_path)
    table = pq.read_table(tmp_path / "replicates")
    failed = pc.equal(table["status"].cast(pa.string()), "singular")
    assert 0 < pc.sum(failed).as_py() == table["estimate"].null_count
    assert pc.any(pc.is_nan(table["estimate"])).as_py()
    for name in ("se", "lower", "upper", "p_value"):
        assert not pc.any(pc.is_nan(table[name])).as_py()
