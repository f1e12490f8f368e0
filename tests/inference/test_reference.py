"""Quantiles of t, for degrees of freedom that differ between replicates."""

import numpy as np
import pytest
from scipy import stats

from simstudy.inference.reference import critical_value


@pytest.mark.parametrize("level", [0.2, 0.8, 0.95, 0.999999])
def test_they_are_scipys(level):
    df = np.array([*np.geomspace(0.3, 1e9, 500), 4, np.inf, np.nan, 0])
    np.testing.assert_allclose(critical_value(level, df), stats.t.ppf((1 + level) / 2, df), rtol=1e-13)
