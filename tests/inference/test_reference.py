"""Quantiles and tails of t."""

import numpy as np
import pytest
from scipy import stats

from simstudy.inference.reference import critical_value, two_sided


@pytest.mark.parametrize("level", [0.2, 0.8, 0.95, 0.999999])
def test_quantiles_are_scipys(level):
    df = np.array([*np.geomspace(0.3, 1e9, 500), 4, np.inf, np.nan, 0])
    np.testing.assert_allclose(critical_value(level, df), stats.t.ppf((1 + level) / 2, df), rtol=1e-13)


def test_tails_are_scipys_however_small():
    df = np.array([*np.geomspace(0.3, 1e9, 150), 16, np.inf, np.nan, 0, 0.5, -1])[:, None]
    t = np.array([0, *np.geomspace(1e-6, 35, 150), *np.arange(1, 30) + 0.7, -2, np.inf, np.nan])
    np.testing.assert_allclose(two_sided(t, df), 2 * stats.t.sf(np.abs(t), df), rtol=2e-12)


def test_a_value_alone_is_that_in_a_batch_to_the_last_bit():
    rng = np.random.default_rng(1)
    t, df = 3 * rng.normal(size=200), rng.exponential(30, 200)
    assert [two_sided(t[[i]], df[[i]])[0] for i in range(200)] == two_sided(t, df).tolist()
    assert [critical_value(0.9, df[[i]])[0] for i in range(200)] == critical_value(0.9, df).tolist()
