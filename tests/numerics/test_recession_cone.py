"""Cones of directions, against SciPy's non-negative least squares and linear programming."""

import numpy as np
import pytest
from scipy import optimize

from simstudy.numerics.linear_algebra import unit
from simstudy.numerics.recession_cone import find_limit, project

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_the_nearest_point_of_a_cone():
    rng = np.random.default_rng(0)
    walls, targets = unit(rng.normal(0.4, size=(100, 7, 4))), unit(rng.normal(size=(100, 4)))
    nearest = [t + w.T @ optimize.nnls(w.T, -t)[0] for w, t in zip(walls, targets, strict=True)]
    np.testing.assert_allclose(project(walls, targets), nearest, atol=1e-7)


def test_the_restrictions_that_can_hold_strictly():
    rng = np.random.default_rng(1)
    rows, rising = rng.integers(-1, 2, (60, 6, 3)) * 1.0, rng.random((60, 6)) < 0.6
    limit, strict = find_limit(rows, rising, ~rising)
    assert 10 < limit.runs_off.sum() < 55
    for signed, ours, direction in zip(
        rows * (2 * rising - 1)[..., None], strict, limit.direction, strict=True
    ):
        # Each row's slack, up to 1, is as large as can be.
        costs, bounds = [0] * 3 + [-1] * 6, [(None, None)] * 3 + [(0, 1)] * 6
        slack = optimize.linprog(costs, np.hstack([-signed, np.eye(6)]), np.zeros(6), bounds=bounds).x[3:]
        assert list(ours) == list(slack > 0.5) == list(signed @ direction > 1e-9)


def test_where_linear_functions_go_in_a_quadrant():
    rising, falling = np.array([[True, False, True]]), np.array([[False, True, True]])
    limit, _ = find_limit(np.eye(3)[None], rising, falling)
    gradients = np.array([[[1.0, 0, 0], [-1, 1, 5], [1, 1, 0], [0, 0, 1]]])
    np.testing.assert_array_equal(limit.tendency(gradients), [[np.inf, -np.inf, np.nan, 0]])
