"""Whole studies whose measures are known exactly, from the literature, or from independent simulation."""

from pathlib import Path

import pandas as pd
import pytest

import simstudy

KNOWN = Path(__file__).parent / "known"


@pytest.mark.parametrize(
    "study", sorted([*KNOWN.glob("core/*.yaml"), *KNOWN.glob("research/*.yaml")]), ids=lambda p: p.stem
)
def test_the_summary_holds_the_known_values(study, tmp_path):
    summary = simstudy.run(study, tmp_path / "out", jobs=1, report=False).summary
    for want in pd.read_csv(study.with_suffix(".expected.csv"), keep_default_na=False).itertuples():
        rows = summary[
            (summary.method == want.method)
            & (summary.estimand == want.estimand)
            & (summary.measure == want.measure)
        ]
        for name, level in (pair.split("=") for pair in want.where.split()):
            rows = rows[rows[name] == float(level)]
        assert list(rows[want.column]) == [pytest.approx(want.value, abs=want.tolerance)], want
