"""Problems side by side in the lanes of a vector."""

import math

import numpy as np
import pytest

from simstudy.numerics.compiled import kernel
from simstudy.numerics.lanes import in_lanes, lanes_for, load, store


@kernel
def running_totals(given, jobs, found, lanes):
    values = in_lanes(given.shape[1:], lanes)
    for first in range(0, len(jobs), len(lanes)):
        load(values, given, jobs, first)
        total = 0.0
        for i in range(len(values)):
            total += math.copysign(math.sqrt(values[i]), 1 - values[i]) * i - math.log(values[i]) / 2
            values[i] = total
        store(values, found, jobs, first)


@pytest.mark.parametrize("values", [1, 10**9], ids=["small", "large"])
@pytest.mark.parametrize("width", [0, 3, 8, 19])
def test_each_job_gets_its_own_answer_and_no_other_row_is_touched(values, width):
    rng = np.random.default_rng(width)
    given, jobs, found = rng.exponential(size=(30, width)), rng.permutation(30)[:21], np.zeros((30, width))
    given[jobs[2]] = np.nan
    running_totals(given, jobs, found, lanes_for(values))
    terms = np.copysign(np.sqrt(given), 1 - given) * np.arange(width) - np.log(given) / 2
    expected = np.where(np.isin(range(30), jobs)[:, None], terms.cumsum(axis=1), 0)
    np.testing.assert_allclose(found, expected, rtol=1e-12)
