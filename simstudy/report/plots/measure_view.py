"""What a plot of one measure shows: its values, intervals, target and range."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.evidence import MeasureGrid
from simstudy.report.aim import planned_measure, wanted_power
from simstudy.report.contents import Contents
from simstudy.report.factors import Factor, lines
from simstudy.report.findings.estimator import Estimator
from simstudy.report.plots.scales import limits
from simstudy.report.sample_sizes import NeededSize, needed_sizes, size_factor
from simstudy.report.tables import of_subject
from simstudy.report.words import REJECTIONS, SIZE, heading, is_rate, label, nominal, scale, series

_SHARES = {
    "boundary_rate": "on a boundary",
    "infinite_rate": "with an infinite estimate of {}",
    "failure_rate": "that fail for {}",
    "aic_pick": "that AIC picks",
    "bic_pick": "that BIC picks",
}


@dataclass(frozen=True)
class MeasureView:
    """One measure of one estimand for some methods. Its arrays are (S, M), on the scale that is shown."""

    contents: Contents
    estimand: str
    measure: str
    methods: Sequence[int]

    @property
    def values(self) -> MeasureGrid:
        return self.contents.summary(self.estimand, self.measure)

    @cached_property
    def value(self) -> Array:
        return self.values.value * scale(self.measure)

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """The 95% Monte Carlo interval."""
        reach = 1.96 * self.values.mcse * scale(self.measure)
        span = (0, 100) if is_rate(self.measure) else (-np.inf, np.inf)
        return np.clip(self.value - reach, *span), np.clip(self.value + reach, *span)

    @cached_property
    def exact(self) -> Array:
        return self.values.exact * scale(self.measure)

    @cached_property
    def bound(self) -> Array:
        return self.contents.exact(self.estimand, self.measure, "cramer_rao").exact

    @cached_property
    def off(self) -> Array:
        return self.contents.disagrees(self.estimand, self.measure)

    @cached_property
    def kind(self) -> str:
        """The measure, or for a rejection rate that is all of one kind, that kind."""
        kinds = [name for name in REJECTIONS if self.any(self.contents.summary(self.estimand, name).present)]
        return kinds[0] if self.measure == "rejection" and len(kinds) == 1 else self.measure

    @cached_property
    def is_planned(self) -> bool:
        """Whether this is the rate for which a sample size is sought."""
        return self.kind == planned_measure(self.contents, self.estimand)

    @cached_property
    def target(self) -> float | None:
        """What a perfect method would give. For power, it is the power wanted."""
        target = self.contents.target(SIZE if self.kind == "rejection" else self.kind)
        target = wanted_power(self.contents) if self.is_planned else target
        return None if target is None else target * scale(self.measure)

    @property
    def label(self) -> str:
        return heading(self.kind)

    @property
    def name(self) -> str:
        if self.measure in _SHARES:
            return f"Share of fits {_SHARES[self.measure].format(self.estimand)}"
        name = "Rejection rate" if label(self.kind) == "Rejection" else label(self.kind)
        return f"{name} {of_subject(self.estimand)}"

    @property
    def target_text(self) -> str:
        if self.target is None:
            return ""
        target = nominal(self.target / 100) if is_rate(self.measure) else f"{self.target:g}"
        return f" The dashed line is at {target}."

    def lines(self, along: Factor) -> list[Array]:
        """The scenarios of each panel that has something to show, in their order along a factor."""
        shown = np.asarray(self.values.present[:, self.methods].any(axis=1))
        return [line for line in lines(self.contents.factors, along) if shown[line].any()]

    def curve(self, method: int, along: Factor, scenario: int) -> tuple[Array, Array]:
        """The exact curve through a scenario, which is empty if there is none."""
        x, y = self.contents.curve(self.estimand, self.measure, method, along, scenario)
        return x, y * scale(self.measure)

    def crossings(self, along: Factor) -> list[NeededSize]:
        """Where power reaches its target, if `along` is the sample size."""
        found = needed_sizes(self.contents, self.estimand) if self.is_planned else ()
        wanted = along is size_factor(self.contents)
        return [each for each in found if wanted and each.method in self.methods and not each.found.side]

    @property
    def beyond(self) -> Array:
        low, high = self.span()
        return np.asarray((self.value < low) | (self.value > high))

    def span(self, *more: Array, bound: bool = True) -> tuple[float, float]:
        """A moment that a few replicates dominate does not set the scale, unless it is near the others."""
        tame = ~self.values.dominated[:, self.methods]
        drawn = [self.value, *self.ends, self.exact, *[self.bound] * bound]
        arrays = [each[:, self.methods] for each in drawn]
        anchor = np.nan if self.target is None else self.target
        if (tame & np.isfinite(arrays[0])).any():
            low, high = limits(*(each[tame] for each in arrays), anchor, margin=3)
            tame |= (arrays[0] > low) & (arrays[0] < high)
            arrays = [each[tame] for each in arrays]
        return limits(*arrays, *more, anchor)

    def any(self, where: Array) -> bool:
        return bool(where[:, self.methods].any())

    def alt(self, kind: str) -> str:
        methods = (Estimator(self.contents, self.estimand, method) for method in self.methods)
        ranges = [f"{each.name} {each.range(self.measure)}" for each in methods]
        return f"{kind}. {self.name}: {series(ranges)}."
