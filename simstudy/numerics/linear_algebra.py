"""Linear algebra on stacks of small matrices, in which one bad matrix never spoils the rest."""

import numpy as np

from simstudy.arrays import Array

_DEFINITE = 1e-13  # a relative pivot that rounding alone does not reach
ALIASED = 1e-10  # the share of a column's length that is left. Below it, fewer than six digits are its own
_LARGEST_SWEPT = 12  # rows, past which matrix products beat sweeping
_SWEEP_VALUES = 50_000  # swept at once, so that they stay in cache
_LARGEST_DOTTED = 6  # columns, past which a matrix product beats inner products


def invert(matrices: Array) -> tuple[Array, Array]:
    """Invert symmetric (B, P, P) matrices, and give each one's least pivot relative to its diagonal.

    That is 1 for a diagonal matrix, near 0 for a nearly singular one, and not above 0 for one that is not
    positive definite. It does not depend on the scale of the rows and columns. The method is the sweep
    operator (Goodnight, 1979), and for larger matrices the Schur complement of one half.
    """
    size = matrices.shape[1]
    if size > _LARGEST_SWEPT:
        return _invert_by_halves(matrices)
    chunk = max(1, _SWEEP_VALUES // max(size, 1) ** 2)
    if len(matrices) > chunk:
        parts = [invert(matrices[start : start + chunk]) for start in range(0, len(matrices), chunk)]
        inverses, pivots = map(np.concatenate, zip(*parts, strict=True))
        return inverses, pivots
    work = matrices.transpose(1, 2, 0).copy()
    diagonal = np.abs(np.einsum("iib->ib", work))
    pivots = np.empty_like(diagonal)
    for j in range(size):
        pivots[j] = work[j, j]
        column = work[j].copy()
        scaled = column / pivots[j]
        work -= scaled[:, None] * column
        work[j] = work[:, j] = scaled
        work[j, j] = -1 / pivots[j]
    least = (pivots / diagonal).min(axis=0, initial=1)
    return np.negative(work.transpose(2, 0, 1), order="C"), np.where(np.isnan(least), 0, least)


def _invert_by_halves(matrices: Array) -> tuple[Array, Array]:
    half = matrices.shape[1] // 2
    cross, corner = matrices[:, :half, half:], matrices[:, half:, half:]
    first, first_pivot = invert(matrices[:, :half, :half])
    solved = first @ cross
    rest = corner - cross.transpose(0, 2, 1) @ solved
    second, second_pivot = invert(rest)
    shrinkage = np.nan_to_num(np.abs(diagonal_of(rest) / diagonal_of(corner)).min(axis=1))
    mixed = -solved @ second
    inverse = np.block(
        [[first - mixed @ solved.transpose(0, 2, 1), mixed], [mixed.transpose(0, 2, 1), second]]
    )
    return inverse, np.minimum(first_pivot, np.minimum(second_pivot, shrinkage))


def diagonal_of(matrices: Array) -> Array:
    diagonal: Array = np.einsum("bii->bi", matrices)
    return diagonal


def times(matrices: Array, vectors: Array) -> Array:
    """(B|1, m, P) matrices times (B|1, P) vectors."""
    product: Array = np.einsum("...ij,...j->...i", matrices, vectors)
    return product


def dot(left: Array, right: Array) -> Array:
    """Inner products along the last axis."""
    product: Array = np.einsum("...i,...i->...", left, right)
    return product


def column_sums(x: Array, values: Array) -> Array:
    """Σ value·x over the rows of (B|1, k, n) designs, with (B|1, n|1) values."""
    if values.shape[1] == 1:
        return np.asarray(np.einsum("bkn->bk", x) * values)
    return np.asarray(values @ x[0].T if len(x) == 1 else np.vecdot(x, values[:, None]))


def cross_products(left: Array, right: Array, weights: Array | None) -> Array:
    """Σ w·left·rightᵀ over the rows of (B|1, k, n) designs, with (B|1, n|1) weights."""
    if weights is not None and weights.shape[1] == 1:
        return np.asarray(cross_products(left, right, None) * weights[:, :, None])
    size = max(len(left), len(right), 1 if weights is None else len(weights))
    if weights is not None and len(left) == len(right) == 1 and left.shape[1] * right.shape[1] <= size:
        pairs = (left[0, :, None] * right[0]).reshape(-1, left.shape[2])
        return np.asarray(weights @ pairs.T).reshape(size, left.shape[1], right.shape[1])
    if left is not right or left.shape[1] > _LARGEST_DOTTED:
        return np.asarray((left if weights is None else left * weights[:, None]) @ right.transpose(0, 2, 1))
    # For a few columns, inner products fill one triangle in half the time of a matrix product.
    columns = left.swapaxes(0, 1)
    products = np.empty((len(columns), len(columns), size), left.dtype)
    for j, column in enumerate(columns):
        np.vecdot(columns[j:], column if weights is None else column * weights, out=products[j, j:])
        products[j + 1 :, j] = products[j, j + 1 :]
    return products.transpose(2, 0, 1)


def _invert_magnitude(matrices: Array) -> Array:
    """A positive definite stand-in for the inverse: that of the matrix with its eigenvalues made positive."""
    scale = np.sqrt(np.abs(diagonal_of(matrices)))
    scale = np.where(scale > 1e-150, scale, 1)  # whose square would underflow
    outer = scale[:, :, None] * scale[:, None, :]
    values, vectors = np.linalg.eigh(np.nan_to_num(matrices / outer, posinf=0, neginf=0))
    inverse: Array = (
        (vectors / np.maximum(np.abs(values), _DEFINITE)[:, None, :]) @ vectors.transpose(0, 2, 1) / outer
    )
    return inverse


def restricted_inverse(
    information: Array, pinned: Array | None, held: Array | None = None
) -> tuple[Array, Array]:
    """Invert the information in the free directions, and say whether it is positive definite in them.

    `held` (B, P) marks parameters that are not free either.
    """
    identity = np.eye(information.shape[1])
    if pinned is not None:
        free = identity - pinned
        information = free @ information @ free + pinned
    if held is not None:
        kept = ~held[:, :, None] & ~held[:, None, :]
        information = np.where(kept, information, identity)
    inverse, pivot = invert(information)
    definite = pivot > _DEFINITE
    if not definite.all():
        inverse[~definite] = _invert_magnitude(information[~definite])
    if pinned is not None:
        inverse = free @ inverse @ free
    return inverse if held is None else inverse * kept, definite


def leverages(x: Array, weights: Array | None, pinned: Array | None) -> Array:
    """xᵀ(XᵀWX)⁻¹x for each row of (B|1, k, n) designs."""
    inverse, _ = restricted_inverse(cross_products(x, x, weights), pinned)
    return np.asarray(np.einsum("...kn,...kn->...n", inverse @ x, x))


def orthonormalise(x: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    """Gram-Schmidt on (B, k, n) designs, done twice for accuracy (Giraud, Langou and Rozložník, 2005).

    Gives the new design, the (B, k, k) basis T with new = Tᵀx, and which columns are aliased. An aliased
    column of the new design is 0, and its column of T is a direction that the data do not determine.
    """
    size = max(len(x), 1 if weights is None else len(weights))
    new = np.broadcast_to(x, (size, *x.shape[1:])).copy()
    basis = np.tile(np.eye(x.shape[1]), (size, 1, 1))
    aliased = np.zeros(new.shape[:2], bool)

    def weighted(column: Array) -> Array:
        return column if weights is None else column * weights

    for j in range(x.shape[1]):
        column = new[:, j]
        before = np.sqrt(dot(weighted(column), column))
        for _ in range(2 if j else 0):
            overlap = new[:, :j] @ weighted(column)[:, :, None]
            column -= (overlap.transpose(0, 2, 1) @ new[:, :j])[:, 0]
            basis[:, :, j] -= (basis[:, :, :j] @ overlap)[:, :, 0]
        after = np.sqrt(dot(weighted(column), column))
        aliased[:, j] = ~(after > ALIASED * before)
        column *= np.where(aliased[:, j], 0, 1 / after)[:, None]
        basis[:, :, j] /= np.where(aliased[:, j], np.where(before > 0, before, 1), after)[:, None]
    return new, basis, aliased


def null_projector(rows: Array) -> Array:
    """The (B, P, P) projector on to the directions that every one of the (B, m, P) unit rows annuls."""
    values, vectors = np.linalg.eigh(rows.transpose(0, 2, 1) @ rows)
    null = vectors * (values < _DEFINITE * np.maximum(values[:, -1:], 1))[:, None, :]
    projector: Array = null @ null.transpose(0, 2, 1)
    return projector


def unit(vectors: Array, floor: float = 0) -> Array:
    """Vectors scaled to length 1 along the last axis. Those no longer than `floor` become 0."""
    length = np.sqrt(dot(vectors, vectors))[..., None]
    return np.where(length > floor, vectors / length, 0.0)
