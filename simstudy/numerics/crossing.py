"""Where a noisy curve crosses a target.

Bisection narrows a bracket until its ends are barely, but clearly, on either side. A larger, fresh sample
is then taken at the best guess x₀, and one Newton step with the bracket's slope b gives the answer:
x = x₀ + (target − y₀)/b, with Var(x) = (Var(y₀) + (x − x₀)² Var(b))/b². Since x₀ is near x, curvature
hardly enters; and since y₀ is fresh, the choices made on the way do not bias it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_CLEAR = 3.0  # Monte Carlo SEs, which noise exceeds on one side about once in 700
_WIDENINGS = 8  # each about doubles the range, and so the cost of a point if x is a sample size
_HALVINGS = 40  # which use up the twelve digits that x is given


class Measurement(NamedTuple):
    """`gap` is the measure at x less its target."""

    x: float
    gap: float
    mcse: float

    @property
    def is_clear(self) -> bool:
        return abs(self.gap) > _CLEAR * self.mcse


class Crossing(NamedTuple):
    x: float
    mcse: float
    note: str = ""

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Monte Carlo interval."""
        return self.x - 1.96 * self.mcse, self.x + 1.96 * self.mcse


@dataclass(frozen=True)
class NoisyCurve:
    """`confirm` is like `evaluate`, with more replicates and other ones. `allows` says whether x is valid.

    x is `origin` plus a multiple of `step`, or any number if that is 0.
    """

    evaluate: Callable[[float], Measurement]
    confirm: Callable[[float], Measurement]
    allows: Callable[[float], bool]
    origin: float = 0
    step: int = 0

    def snap(self, x: float) -> float:
        if not self.step:
            return float(f"{x:.12g}")
        return self.origin + self.step * round((x - self.origin) / self.step)

    def inside(self, ends: Sequence[float]) -> tuple[float, float]:
        """The ends of a range, moved inwards to values that x can take."""
        start, stop = self.snap(ends[0]), self.snap(ends[1])
        start += self.step * (start < ends[0])
        return start, max(start, stop - self.step * (stop > ends[1]))

    def at(self, x: float) -> Measurement | None:
        return point if self.allows(x) and not math.isnan((point := self.evaluate(x)).gap) else None

    def between(self, a: Measurement, b: Measurement) -> Measurement | None:
        low, high = sorted((a.x, b.x))
        x = self.snap(math.sqrt(low * high) if 0 < 4 * low < high else (low + high) / 2)
        return self.at(x) if low < x < high else None

    def beyond(self, end: float, aim: float) -> Measurement | None:
        """The curve at `aim`, or as far towards it from `end` as the factor may go."""
        for _ in range(10):
            if (x := self.snap(aim)) != end and (point := self.at(x)):
                return point
            aim = (aim + end) / 2
        return None


def find_crossing(curve: NoisyCurve, start: float, stop: float, widen: bool) -> Crossing:
    """Search from `start` to `stop`, and outside them too if `widen`."""
    low, high = curve.at(start), curve.at(stop)
    if not (known := low or high):
        return Crossing(math.nan, math.nan, f"no replicate gives this measure at {start:g} or {stop:g}")
    low, high = low or _last_before(curve, known, start), high or _last_before(curve, known, stop)
    if widen:
        low, high = _widened(curve, low, high)
    if not low.gap * high.gap <= 0 or low.gap == high.gap:
        side = "above" if low.gap > 0 else "below" if low.gap else "at"
        return Crossing(
            math.nan, math.nan, f"the measure is {side} the target at both {low.x:g} and {high.x:g}"
        )
    low, high, guess = _narrowed(curve, low, high)
    width = high.x - low.x
    slope, slope_se = (high.gap - low.gap) / width, math.hypot(low.mcse, high.mcse) / width
    if not abs(slope) > _CLEAR * slope_se:
        return Crossing(
            math.nan,
            math.nan,
            f"from {low.x:g} to {high.x:g} the measure changes too little. Use more replicates",
        )
    final = curve.confirm(curve.snap(min(max(guess.x - guess.gap / slope, low.x), high.x)))
    move = -final.gap / slope
    return Crossing(final.x + move, math.hypot(final.mcse, move * slope_se) / abs(slope))


def _last_before(curve: NoisyCurve, known: Measurement, gap: float) -> Measurement:
    """As near as can be to a value where there is no measure, such as n = 1 for a t test."""
    for _ in range(_WIDENINGS + 4):
        known = curve.beyond(known.x, gap) or known
    return known


def _widened(curve: NoisyCurve, low: Measurement, high: Measurement) -> tuple[Measurement, Measurement]:
    for _ in range(_WIDENINGS):
        if low.gap * high.gap < 0 and low.is_clear and high.is_clear:
            break
        # Go on from the end that is nearer the target; where they cannot be told apart, go up.
        apart = abs(high.gap - low.gap) > _CLEAR * math.hypot(low.mcse, high.mcse)
        reach = high.x - low.x or 1
        if apart and abs(low.gap) < abs(high.gap):
            further = curve.beyond(low.x, low.x / 2 if low.x > 0 else low.x - reach)
        else:
            further = curve.beyond(high.x, 2 * high.x if high.x > 0 else high.x + reach)
        if further is None and low.x == high.x:
            further = curve.beyond(low.x, low.x - abs(low.x or 1) / 2)
        if further is None:
            break
        low, high = min(low, further), max(high, further)
    return low, high


def _narrowed(
    curve: NoisyCurve, low: Measurement, high: Measurement
) -> tuple[Measurement, Measurement, Measurement]:
    """The ends of a tight bracket, and the point seen that is nearest the target."""
    for _ in range(_HALVINGS):
        if (middle := curve.between(low, high)) is None:
            break
        if not middle.is_clear:
            return _drawn_in(curve, low, middle), _drawn_in(curve, high, middle), middle
        low, high = (middle, high) if middle.gap * low.gap > 0 else (low, middle)
    return low, high, min(low, high, key=lambda point: abs(point.gap))


def _drawn_in(curve: NoisyCurve, end: Measurement, centre: Measurement) -> Measurement:
    for _ in range(_HALVINGS):
        nearer = curve.between(end, centre)
        if nearer is None or not nearer.is_clear or nearer.gap * end.gap < 0:
            break
        end = nearer
    return end
