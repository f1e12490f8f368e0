"""Helpers for batches of arrays."""

import numpy as np
import pytest

from simstudy.arrays import numbered


@pytest.mark.parametrize(
    "values",
    [
        [-3, 0, 4],
        [-3.0, 0.0, 4.0],
        [1, 1.5, 2],
        [0, 7, 10**6],
        [1e300],
        [2**62, 2**62 + 1],
        [0, np.inf],
        ["a", "b"],
    ],
    ids=str,
)
def test_each_data_sets_values_are_numbered_in_order_without_gaps(values):
    groups = np.array(values)[np.random.default_rng(1).integers(len(values), size=(20, 9))]
    groups[0] = values[-1]
    expected = [np.unique(row, return_inverse=True)[1] for row in groups]
    np.testing.assert_array_equal(numbered(groups, 9), expected)
    np.testing.assert_array_equal(numbered(groups[:, :1], 9), np.zeros((20, 9)))
