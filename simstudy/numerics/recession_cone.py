"""The directions in which a likelihood never falls. They form a cone, {d : A d ≥ 0}, read off the data.

See Albert and Anderson (1984) for logistic regression, and Geyer (2009) for exponential families.
"""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array, Index, any_in_row
from simstudy.numerics.linear_algebra import dot, invert, null_projector, times, unit

# All vectors here have length 1, in coordinates where the design is orthonormal. Null spaces come from their
# squares, so they are good to about the root of the rounding error.
_NOTHING = 1e-7
_CHUNK_VALUES = 2_000_000  # held at once, which bounds the memory


@dataclass(frozen=True)
class Limit:
    """How a batch of fits runs off to infinity.

    `null` (B, P, P) projects on to the directions that run off, and is 0 for an ordinary fit. Within them
    the cone is `walls` (B, m, P) · d ≥ 0, and `direction` (B, P) lies strictly inside it.
    """

    null: Array
    walls: Array
    direction: Array

    @property
    def runs_off(self) -> Array:
        return any_in_row(self.direction)

    def take(self, index: Index) -> "Limit":
        return Limit(self.null[index], self.walls[index], self.direction[index])

    @classmethod
    def along(cls, rays: Array) -> "Limit":
        """Fits that each run off along one (B, P) unit vector."""
        return cls(rays[:, :, None] * rays[:, None], rays[:, None], rays)

    def with_some(self, chosen: Array, other: "Limit") -> "Limit":
        """A copy with `other` in place for the chosen replicates."""
        count = max(self.walls.shape[1], other.walls.shape[1])
        walls, theirs = (
            np.pad(w, ((0, 0), (0, count - w.shape[1]), (0, 0))) for w in (self.walls, other.walls)
        )
        null, direction = self.null.copy(), self.direction.copy()
        null[chosen], walls[chosen], direction[chosen] = other.null, theirs, other.direction
        return Limit(null, walls, direction)

    def tendency(self, gradients: Array) -> Array:
        """Where linear functions with (B|1, n, P) gradients go: 0 if nowhere, ±inf, or NaN if either way."""
        moving = unit(unit(gradients) @ self.null, _NOTHING)
        sign = np.sign(dot(moving, self.direction[:, None]))
        result = np.where(moving.any(axis=2), sign * np.inf, 0.0)
        # One direction gives one sign. Whether another gives the opposite needs a search.
        replicate, row = np.nonzero(moving.any(axis=2) & (np.einsum("bii->b", self.null) > 1.5)[:, None])
        chunk = max(1, _CHUNK_VALUES // self.walls[0].size)
        for start in range(0, len(row), chunk):
            b, i = replicate[start : start + chunk], row[start : start + chunk]
            either = unit(project(self.walls[b], -sign[b, i, None] * moving[b, i]), _NOTHING).any(axis=1)
            result[b[either], i[either]] = np.nan
        return result

    def ratio(self, top: Array, bottom: Array) -> Array:
        """The limit of the ratio of two such functions, where both run off in step. NaN elsewhere."""
        over, under = (each @ self.null for each in (top, bottom))
        ratio = dot(over, under) / dot(under, under)
        moving = [unit(unit(each) @ self.null, _NOTHING).any(axis=2) for each in (top, bottom)]
        in_step = np.abs(dot(unit(over), unit(under))) > 1 - 1e-12  # an angle of about 10 × _NOTHING
        return np.where(moving[0] & moving[1] & in_step, ratio, np.nan)


def find_limit(rows: Array, rising: Array, falling: Array) -> tuple[Limit, Array]:
    """The limit under (B, m, P) restrictions, and which of them can hold strictly, (B, m)."""
    rows = unit(rows)
    anchored = rising & falling
    null = null_projector(rows * anchored[:, :, None])
    walls = unit((rows * (rising.astype(float) - falling)[:, :, None]) @ null, _NOTHING)
    strict, direction = np.zeros(rising.shape, bool), np.zeros(rows.shape[::2])
    live = np.flatnonzero(walls.any(axis=(1, 2)))
    while len(live):
        # The cone's nearest point to the sum of the remaining rows is 0 only if none of them can be strict.
        wanted = unit(np.einsum("bmp,bm->bp", walls[live], ~strict[live]), _NOTHING)
        found = unit(project(walls[live], wanted), _NOTHING)
        new = (times(walls[live], found) > _NOTHING) & ~strict[live]
        live, found, new = live[new.any(axis=1)], found[new.any(axis=1)], new[new.any(axis=1)]
        strict[live] |= new
        direction[live] += found
    null = null_projector(rows * ((rising | falling) & ~strict)[:, :, None])
    null *= any_in_row(strict)[:, None, None]
    walls = unit((walls * strict[:, :, None]) @ null, _NOTHING)
    return Limit(null, walls, unit(times(null, direction))), strict


def project(walls: Array, targets: Array) -> Array:
    """The point of each cone nearest its (B, P) target.

    It is target + Σ λ_i wall_i for the λ ≥ 0 that makes it shortest: non-negative least squares, by
    Lawson and Hanson's (1974) active sets. At most P walls are active at a time.
    """
    size, width = targets.shape
    support, weights = np.zeros((size, width, width)), np.zeros((size, width))
    used, settled = np.zeros((size, width), bool), np.ones(size, bool)
    nearest, live = targets.copy(), np.arange(size)
    for _ in range(30 * width + 30):
        slack = times(walls[live], nearest[live])
        worst = slack.argmin(axis=1)
        length = np.sqrt(dot(nearest[live], nearest[live]))
        # A wall counts as crossed well before it would by _NOTHING, but not by rounding alone.
        violated = (slack[np.arange(len(live)), worst] < -1e-9 * length - 1e-15) & (length > _NOTHING / 10)
        adding = settled[live] & violated & ~used[live].all(axis=1)
        b, slot = live[adding], used[live[adding]].argmin(axis=1)
        support[b, slot], used[b, slot] = walls[b, worst[adding]], True
        live = live[adding | ~settled[live]]
        if not len(live):
            break
        active = support[live] * used[live][:, :, None]
        inverse, _ = invert(active @ active.transpose(0, 2, 1) + ~used[live][:, :, None] * np.eye(width))
        trial, residual = np.zeros((len(live), width)), targets[live]
        for _ in range(3):  # refinement wins back what the normal equations lose in a thin cone
            correction = np.nan_to_num(-times(inverse, times(active, residual)), posinf=0, neginf=0)
            trial, residual = trial + correction, residual + times(active.transpose(0, 2, 1), correction)
        blocked = used[live] & (trial <= 0)
        old = weights[live]
        share = np.where(blocked, np.nan_to_num(old / (old - trial)), np.inf)
        least = np.minimum(share.min(axis=1, keepdims=True), 1)
        used[live] &= share > least
        weights[live] = (old + least * (trial - old)) * used[live]
        settled[live] = ~blocked.any(axis=1)
        nearest[live] = np.where(settled[live, None], residual, nearest[live])
    return nearest
