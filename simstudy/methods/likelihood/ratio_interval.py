"""The profile interval of a/b where b keeps one sign, as the ψ for which a − ψb = 0 is not rejected.

That is Fieller's (1954) device. The constraint is linear for a ratio of coefficients, so it stays easy to
hold where they run off to infinity, and where the ratio itself has a pole beside the search.
"""

import numpy as np

from simstudy.arrays import Array
from simstudy.expressions import Node
from simstudy.methods.likelihood.fitted import Estimated
from simstudy.methods.likelihood.profile import Profile
from simstudy.methods.likelihood.ratios import excess_of, part_of

_NEARLY_VERTICAL = np.pi / 2 - 1e-7  # an angle past which the limit counts as infinite
_FAR_OUT = 1e3  # a coefficient of an orthonormal design, at which nearly every row is fitted perfectly


def ratio_limits(
    estimated: Estimated, top: Node, signed: Node, sign: Array, critical: Array
) -> tuple[Array, Array]:
    """`sign` (B,) is that of b, or 0 where no limits are wanted. The search is over the angle of ψ."""
    from scipy.optimize.elementwise import find_root  # which is slow to import

    size, wanted = len(sign), np.flatnonzero(sign)
    unit = Profile(part_of(estimated, top)).scale / Profile(part_of(estimated, signed)).scale

    def past(angle: Array, which: Array, goal: Array) -> Array:
        """How far the signed root of the deviance is past its goal."""
        ratio, target = np.zeros(size), np.full(size, np.nan)
        ratio[which], target[which] = unit[which] * np.tan(angle), 0
        point = Profile(excess_of(estimated, top, signed, ratio)).at(target)
        # The deviance jumps at the edge of the ratios that the data leave open, and just inside it a search
        # is still running off when it stops.
        running_off = ~point.found & (np.abs(point.theta).max(axis=1) > _FAR_OUT)
        root = np.sqrt(np.where(running_off, 0, np.maximum(point.deviance, 0)))
        return np.asarray((sign * np.sign(point.fall) * root)[which] - goal)

    limits = np.full((2, size), np.nan)
    for limit, side in zip(limits, (-1, 1), strict=True):
        goal = side * np.broadcast_to(critical, size)[wanted]
        ends = -_NEARLY_VERTICAL, _NEARLY_VERTICAL
        found = find_root(
            past, ends, args=(wanted, goal), tolerances={"xatol": 1e-9, "fatol": 1e-7}, maxiter=60
        )
        endless = side * found.f_bracket[side > 0] < 0
        limit[wanted] = np.select(
            [found.success, endless], [unit[wanted] * np.tan(found.x), side * np.inf], np.nan
        )
    return limits[0], limits[1]
