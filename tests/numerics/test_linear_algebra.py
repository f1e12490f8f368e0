"""Stacks of matrices, against LAPACK one matrix at a time."""

import numpy as np
import pytest

from simstudy.numerics.compiled import after_rows
from simstudy.numerics.linear_algebra import invert, null_projector, orthonormalise, restricted_inverse, unit
from simstudy.numerics.normal_equations import normal_equations

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def definite(size, width, seed=0):
    x = np.random.default_rng(seed).normal(size=(size, width, 2 * width + 3))
    return x @ x.transpose(0, 2, 1)


@pytest.mark.parametrize("width", [1, 2, 5, 13, 40, 150])
def test_one_bad_matrix_spoils_only_itself(width):
    matrices = definite(5, width)
    matrices[1], matrices[2, -1, -1], matrices[3] = np.nan, -1, 0
    inverse, pivot = invert(matrices)
    assert list(pivot > 0) == [True, False, False, False, True]
    np.testing.assert_allclose(inverse[[0, 4]], np.linalg.inv(matrices[[0, 4]]), atol=1e-13)


@pytest.mark.parametrize("width", [4, 30])
def test_the_pivot_is_choleskys_in_any_units(width):
    matrices, scale = definite(3, width), np.logspace(-8, 8, width)
    shares = np.linalg.cholesky(matrices).diagonal(0, 1, 2) ** 2 / matrices.diagonal(0, 1, 2)
    pivot = invert(matrices * scale * scale[:, None])[1]
    # Of a matrix inverted by halves it is an upper bound, which is near where it matters.
    assert ((shares.min(axis=1) * (1 - 1e-9) <= pivot) & (pivot <= shares.min(axis=1) * 2)).all()


def test_a_restricted_inverse_is_that_of_the_free_directions():
    matrices, direction = definite(2, 4), unit(np.array([1.0, 1, 0, 0]))
    held = np.array([[False] * 4, [False, False, False, True]])
    inverse, is_definite = restricted_inverse(matrices, np.outer(direction, direction)[None], held)
    free = np.array([[1, -1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]]).T
    for matrix, basis, ours in zip(matrices, [free, free[:, :2]], inverse, strict=True):
        np.testing.assert_allclose(
            ours, basis @ np.linalg.inv(basis.T @ matrix @ basis) @ basis.T, atol=1e-14
        )
    assert is_definite.all()


@pytest.mark.parametrize(("width", "rows"), [(4, 30), (100, 130)])
def test_orthonormalising_keeps_the_span_and_names_what_is_aliased(width, rows):
    rng = np.random.default_rng(1)
    x, weights = rng.normal(size=(2, width, rows)), rng.integers(1, 3, (2, rows)) * 1.0
    x[:, 1] = x[:, 0] + 1e-6 * x[:, 1]
    x[1, 2] = 3 * x[1, 0]
    new, basis, aliased = orthonormalise(x, weights)
    assert np.argwhere(aliased).tolist() == [[1, 2]]
    products = (new * weights[:, None]) @ new.transpose(0, 2, 1)
    np.testing.assert_allclose(products, np.eye(width) * ~aliased[:, None], atol=1e-12)
    np.testing.assert_allclose(basis.transpose(0, 2, 1) @ x, new, atol=1e-8)


def test_a_null_projector_annuls_the_rows_and_keeps_the_rest():
    projector = null_projector(unit(np.array([[[1.0, 1, 0], [2, 2, 0], [0, 0, 0]]])))[0]
    np.testing.assert_allclose(projector, [[0.5, -0.5, 0], [-0.5, 0.5, 0], [0, 0, 1]], atol=1e-14)


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 7, 10])
def test_normal_equations_for_every_way_of_broadcasting(width, is_long):
    rng, shapes = np.random.default_rng(width), [(60, 37), (1, 37), (60, 1), (1, 1)]
    for size in (1, 60):
        for weighing, holding in ((a, b) for a in [None, *shapes] for b in shapes):
            x, values = rng.normal(size=(size, width, 37)), rng.normal(size=holding)
            weights = weighing and rng.random(weighing)
            with after_rows(10**9 * is_long):
                products, sums = normal_equations(x, weights, values)
            weighted = x if weights is None else x * weights[:, None]
            assert np.abs(products - weighted @ x.transpose(0, 2, 1)).max() < 1e-12
            assert np.abs(sums - (x * values[:, None]).sum(axis=2)).max() < 1e-12
