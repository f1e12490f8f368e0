"""Results folders written by earlier releases. They are never made again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from runner_support import cli

import simstudy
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
