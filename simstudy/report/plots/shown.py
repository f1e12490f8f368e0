"""What a plot of one measure shows: its values, intervals, target and range."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.performance import RATES
from simstudy.report.contents import Contents, Values
from simstudy.report.evidence import disagrees
from simstudy.report.plots.canvas import limits
from simstudy.report.tables import measure_heading
from simstudy.report.words import LABELS, amount, nominal, scale, series

_SHARES = {
    "boundary_rate": "on a boundary",
    "infinite_rate": "with an infinite estimate of {}",
    "failure_rate": "that fail for {}",
    "aic_pick": "that AIC picks",
    "bic_pick": "that BIC picks",
}


@dataclass(frozen=True)
class Shown:
    """One measure of one estimand for some methods. Its arrays are (S, M), on the scale that is shown."""

    contents: Contents
    estimand: str
    measure: str
    methods: Sequence[int]

    @property
    def values(self) -> Values:
        return self.contents.summary(self.estimand, self.measure)

    @cached_property
    def value(self) -> Array:
        return self.values.value * scale(self.measure)

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """The 95% Monte Carlo interval."""
        reach = 1.96 * self.values.mcse * scale(self.measure)
        span = (0, 100) if self.measure in RATES else (-np.inf, np.inf)
        return np.clip(self.value - reach, *span), np.clip(self.value + reach, *span)

    @cached_property
    def exact(self) -> Array:
        return self.values.exact * scale(self.measure)

    @cached_property
    def bound(self) -> Array:
        return self.contents.exact(self.estimand, self.measure, "cramer_rao").exact

    @cached_property
    def off(self) -> Array:
        return disagrees(self.contents, self.estimand, self.measure)

    @cached_property
    def target(self) -> float | None:
        """What a perfect method would give. For a rejection rate, it is the test's level."""
        level = self.contents.manifest.level
        targets = dict.fromkeys(("bias", "relative_bias", "median_bias"), 0.0) | {"se_ratio": 1.0}
        targets |= dict.fromkeys(("coverage", "bias_eliminated_coverage"), 100 * level)
        targets |= dict.fromkeys(("miss_low", "miss_high"), 50 * (1 - level))
        return (targets | {"rejection": 100 * (1 - level)}).get(self.measure)

    @property
    def label(self) -> str:
        return measure_heading(self.contents, self.estimand, self.measure)

    @property
    def name(self) -> str:
        if self.measure in _SHARES:
            return f"Share of fits {_SHARES[self.measure].format(self.estimand)}"
        label = self.label.removesuffix(" (%)")
        return f"{label}{' rate' * (label == LABELS['rejection'])} for {self.estimand}"

    @property
    def target_text(self) -> str:
        if self.target is None:
            return ""
        if self.measure in RATES:
            return f" The dashed line is the nominal {nominal(self.target / 100)}."
        return f" The dashed line is at {self.target:g}."

    def span(
        self, scenarios: Array | slice = slice(None), *more: Array, bound: bool = True
    ) -> tuple[float, float]:
        """A moment that a few replicates dominate does not set the scale, unless it is near the others."""
        tame = ~self.values.dominated[scenarios][:, self.methods]
        drawn = [self.value, *self.ends, self.exact, *[self.bound] * bound]
        arrays = [each[scenarios][:, self.methods] for each in drawn]
        anchor = np.nan if self.target is None else self.target
        if (tame & np.isfinite(arrays[0])).any():
            low, high = limits(*(each[tame] for each in arrays), anchor, margin=3)
            tame |= (arrays[0] > low) & (arrays[0] < high)
            arrays = [each[tame] for each in arrays]
        return limits(*arrays, *more, anchor)

    def any(self, where: Array) -> bool:
        return bool(where[:, self.methods].any())

    def alt(self, kind: str) -> str:
        ranges = []
        for method in self.methods:
            value, mcse = self.values.value[:, method], self.values.mcse[:, method]
            ends = (
                amount(self.measure, value[at], mcse[at]) for at in (np.nanargmin(value), np.nanargmax(value))
            )
            ranges.append(f"{self.contents.methods[method]} {' to '.join(dict.fromkeys(ends))}")
        return f"{kind}. {self.name}: {series(ranges)}."
