"""What the notes of the bundled studies of mixed models say."""

from pathlib import Path

import numpy as np
from mixed_support import indicators
from pytest import approx
from runner_support import run

FOLDER = Path(__file__).parents[3] / "configs" / "research"


def measured(name, out, replicates, **settings):
    summary = run(
        FOLDER / f"{name}.yaml", out, progress=False, replicates=replicates, settings=settings
    ).summary
    return summary.set_index(["measure", "method"]).value.sort_index()


def test_few_clusters(tmp_path):
    rejected = measured("few-clusters", tmp_path, 3000, clinics=6, icc=0.1)["rejection"]
    assert rejected["ignoring_clinics"] > rejected["normal_quantiles"] > 0.12
    assert rejected["satterthwaite"] == approx(0.05, abs=0.016)
    assert rejected["kenward_roger"] < 0.04


def test_the_stepped_wedge_has_the_variance_of_generalised_least_squares(tmp_path):
    found = measured("stepped-wedge", tmp_path, 3000, clinics=12, icc=0.1)
    clinic, period = np.repeat(np.arange(12), 5), np.tile(np.arange(5), 12)
    x = np.column_stack([period > clinic % 4, indicators(period)])
    covariance = 0.1 * (clinic == clinic[:, None]) + 0.09 * np.eye(60)
    se = np.sqrt(np.linalg.inv(x.T @ np.linalg.solve(covariance, x))[0, 0])
    ratio = found["se_over_formula", "hussey_hughes"]
    assert found["empirical_se", "hussey_hughes"] / ratio == approx(se, rel=1e-3)
    assert ratio == approx(1, abs=0.05)
    assert found["power_less_formula", "hussey_hughes"] == approx(0, abs=0.035)
    assert found["bias", "without_periods"] > 0.1


def test_subjects_and_items(tmp_path):
    rejected = measured("subjects-and-items", tmp_path, 600, subjects=24, slope_sd=0.8)["rejection"]
    assert min(rejected["subjects_only"], rejected["intercepts_only"]) > 0.08 > rejected["maximal"] > 0.02
