"""Firth's (1993) bias reduction: for a canonical link, add half the log-determinant of the information."""

import numpy as np

from simstudy.arrays import Array
from simstudy.families.base import Observed
from simstudy.numerics.linear_algebra import invert
from simstudy.numerics.newton import Evaluation


def jeffreys_penalty(
    x: Array, observed: Observed, cumulants: tuple[Array, Array], aliased: Array | None, into: Evaluation
) -> None:
    """Add ½ log|I| and its exact derivatives to a point whose information is I = Σ w x xᵀ.

    With V = I⁻¹ and I_r = Σ w′ x_r x xᵀ, the gradient is ½ tr(V I_r), and the Hessian is
    ½ Σ w″ (xᵀVx) x_r x_s − ½ tr(V I_r V I_s).
    """
    weights = np.ones((1, observed.rows)) if observed.weights is None else observed.weights
    x = np.broadcast_to(x, (*x.shape[:2], observed.rows))
    slope, curvature = (each * weights for each in cumulants)
    information = into.information if aliased is None else into.information + aliased
    inverse, pivot = invert(information)
    xt = x.transpose(0, 2, 1)
    spread = np.einsum("...kn,...kn->...n", inverse @ x, x)
    changes = np.stack([inverse @ ((x * (slope * x[:, r])[:, None]) @ xt) for r in range(x.shape[1])], axis=1)
    flat = changes.reshape(*changes.shape[:2], -1)
    traces = flat @ changes.transpose(0, 3, 2, 1).reshape(len(changes), -1, x.shape[1])
    into.value[:] += np.where(pivot > 0, 0.5 * np.linalg.slogdet(np.nan_to_num(information))[1], np.nan)
    into.score[:] += 0.5 * np.einsum("brii->br", changes)
    into.information[:] += 0.5 * (traces - (x * (curvature * spread)[:, None]) @ xt)
