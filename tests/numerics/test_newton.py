"""Newton's method, on objectives whose maxima are known."""

import numpy as np
import pytest
from scipy import optimize

from simstudy.numerics.newton import Evaluation, Space, maximise

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
OPEN = Space(np.full(2, -np.inf), np.full(2, np.inf))


def rosenbrock(theta, index):
    parts = optimize.rosen, optimize.rosen_der, optimize.rosen_hess
    value, slope, curvature = (np.array([part(each) for each in theta]) for part in parts)
    return Evaluation(-value, -slope, curvature)


def quadratic(information, centres):
    def objective(theta, index):
        score = (centres[index] - theta) @ information
        value = -0.5 * (score * (centres[index] - theta)).sum(axis=1)
        return Evaluation(value, score, np.tile(information, (len(theta), 1, 1)))

    return objective


def test_it_climbs_from_where_the_curvature_is_wrong_and_skips_a_missing_start():
    starts = np.array([[-1.2, 1], [0, 5], [np.nan, 0], [30, -30]])
    best = maximise(rosenbrock, starts, OPEN)
    assert list(best.stationary & best.definite) == [True, True, False, True]
    np.testing.assert_allclose(best.theta[[0, 1, 3]], 1, atol=1e-10)
    np.testing.assert_allclose(best.covariance[0], np.linalg.inv(optimize.rosen_hess([1.0, 1.0])), rtol=1e-5)
    assert np.array_equal(maximise(rosenbrock, starts[1:2], OPEN).theta[0], best.theta[1])


def test_a_step_outside_the_domain_is_shortened():
    def objective(theta, index):
        return Evaluation((np.log(theta) - theta).sum(axis=1), 1 / theta - 1, np.eye(2) / theta[:, None] ** 2)

    np.testing.assert_allclose(maximise(objective, np.array([[50.0, 3]]), OPEN).theta, 1)


def test_bounds_give_the_non_negative_least_squares_solution():
    rng = np.random.default_rng(0)
    root, centres = rng.normal(size=(6, 4)), rng.normal(size=(50, 4))
    best = maximise(
        quadratic(root.T @ root, centres), np.ones((50, 4)), Space(np.zeros(4), np.full(4, np.inf))
    )
    np.testing.assert_allclose(best.theta, [optimize.nnls(root, root @ c)[0] for c in centres], atol=1e-10)
    assert np.array_equal(best.covariance.diagonal(0, 1, 2) == 0, best.theta == 0)


def test_what_is_held_stays_where_it_started():
    objective = quadratic(np.array([[2.0, 1], [1, 2]]), np.zeros((1, 2)))
    assert maximise(objective, np.array([[5.0, 4]]), OPEN.holding(slice(1, 2))).theta[0] == pytest.approx(
        [-2, 4]
    )


def test_a_saddle_is_not_definite_and_an_endless_rise_is_not_stationary():
    saddle = maximise(quadratic(np.diag([1.0, -1]), np.zeros((2, 2))), np.array([[1.0, 0], [1, 1]]), OPEN)
    assert (list(saddle.stationary), list(saddle.definite)) == ([True, False], [False, False])
