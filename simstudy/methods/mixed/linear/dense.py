"""The moments once a block's dense effects are absorbed too, by Woodbury's identity.

With R the products of their design under the leading effects alone, J = (I + ΨR)⁻¹ and K = JΨ. The columns
H = [−KR_D; I] take the dense effects and D to the residuals of D.
"""

import numpy as np

from simstudy.arrays import Array


def absorb_dense(
    products: Array, traces: Array, spans: dict[int, slice], pairs: Array, psi: Array
) -> tuple[Array, Array]:
    """From the moments by block in the leading parameters, to their totals in those and then in `psi`."""
    size, blocks, first, width = products.shape[:4]
    r = max(span.stop for span in spans.values())
    k, count = width - r, first + len(pairs)
    # Each E_i is 1 on the diagonal of one or two squares.
    squares = [[(spans[a], spans[b]), (spans[b], spans[a])][: 1 + (a != b)] for a, b in pairs.tolist()]
    slopes = products[:, :, 0].swapaxes(2, 3)
    plain = slopes[:, :, 0, :r, :r]

    def times_psi(matrix: Array) -> Array:
        result = np.zeros(matrix.shape)
        for value, each in zip(psi.T, squares, strict=True):
            for row, column in each:
                result[:, :, row] += value[:, None, None, None] * matrix[:, :, column]
        return result

    inflated = times_psi(plain) + np.eye(r)
    sign, log_det = np.linalg.slogdet(inflated)
    sound = sign > 0  # or else one matrix would raise for them all
    inflated[~sound], log_det[~sound] = np.eye(r), np.nan
    # J′, Z′V⁻¹Z and Z′V⁻¹D. A product with J′ would lose twice the digits where Ψ is large.
    sides = np.concatenate([np.broadcast_to(np.eye(r), plain.shape), slopes[:, :, 0, :r]], axis=3)
    solved = np.linalg.solve(inflated.mT, sides)
    shrink, own, crossed = solved[..., :r].mT, solved[..., r : 2 * r], solved[..., 2 * r :]
    gain, effects = times_psi(shrink.mT), times_psi(crossed)
    residual = np.concatenate([-effects, np.broadcast_to(np.eye(k), (size, blocks, k, k))], axis=2)

    right = (products.reshape(size, blocks, -1, width) @ residual).reshape(
        size, blocks, first, width, first * k
    )
    old = (residual.mT[:, :, None] @ right).sum(axis=1).reshape(size, first, k, first, k)
    pulled = right[:, :, 0, :r, k:]  # P_iH for each leading parameter, side by side
    moved = np.zeros((size, blocks, r, len(pairs), k))  # E_jZ′V⁻¹D for each of the others
    for j, each in enumerate(squares):
        for row, column in each:
            moved[:, :, row, j] = crossed[:, :, column]
    moved = moved.reshape(size, blocks, r, -1)

    total = np.zeros((size, count * k, count * k))
    lead, rest = slice(k, first * k), slice(first * k, None)
    total[:, : first * k, : first * k] = old.reshape(size, first * k, -1)
    total[:, :k, :k] += (crossed.mT @ effects).sum(axis=1)
    total[:, lead, lead] -= (pulled.mT @ gain @ pulled).sum(axis=1)
    total[:, :k, rest] = (crossed.mT @ moved).sum(axis=1)
    total[:, lead, rest] = (pulled.mT @ shrink @ moved).sum(axis=1)
    total[:, rest, rest] = (moved.mT @ own @ moved).sum(axis=1)
    total[:, rest, : first * k] = total[:, : first * k, rest].mT

    sums = np.zeros((size, count, count))
    sums[:, :first, :first] = traces.sum(axis=1)
    sums[:, 0, 0] += log_det.sum(axis=1)
    inner = slopes[:, :, 1:, :r, :r]
    gained, shrunk = gain[:, :, None] @ inner, inner @ shrink[:, :, None]
    sums[:, 0, 1:first] -= np.einsum("bcirr->bi", gained)
    sums[:, 1:first, 1:first] += np.einsum("bcirs,bcjsr->bij", gained, gained)
    sums[:, 1:first, 1:first] -= 2 * np.einsum("bcrs,bcirjs->bij", gain, products[:, :, 1:, :r, 1:, :r])
    for j, each in enumerate(squares, first):
        for row, column in each:
            sums[:, 0, j] += np.einsum("bcrr->b", own[:, :, row, column])
            sums[:, 1:first, j] += np.einsum("bcrs,bcirs->bi", shrink[..., row], shrunk[..., column])
            for i, others in enumerate(squares[: j - first + 1], first):
                for up, across in others:
                    sums[:, i, j] += np.einsum("bcrs,bcrs->b", own[:, :, row, up], own[:, :, column, across])
    return total.reshape(size, count, k, count, k), np.triu(sums) + np.triu(sums, 1).mT
