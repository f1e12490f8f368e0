"""The everyday procedures that give only a p-value."""

from dataclasses import dataclass, replace

import numpy as np

from simstudy import limits
from simstudy.arrays import Array
from simstudy.design.frame import ModelFrame
from simstudy.design.groups import numbered_groups
from simstudy.design.matrix import column_of
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.keys import Identity
from simstudy.methods.capabilities import ByTotal
from simstudy.methods.classical.assumptions import levene, shapiro
from simstudy.methods.classical.ranks import EXACT_BELOW, kruskal_wallis, rank_sum, signed_rank
from simstudy.methods.classical.samples import is_third, of_zeros_and_ones, sample_frame, samples_of
from simstudy.methods.classical.tables import chi_square, fisher
from simstudy.methods.significance import SignificanceTest, Tested
from simstudy.plan.description import Aims, Description

_WILCOXON = f"exact below {EXACT_BELOW} rows {{}}, and otherwise normal with a continuity correction"
# Each test's name, and what else a reader needs to repeat it.
_WORDS = {
    "rank_sum": ("the Wilcoxon rank-sum test", _WILCOXON.format("in each group without ties")),
    "signed_rank": ("the Wilcoxon signed-rank test", _WILCOXON.format("without ties or zeros")),
    "kruskal_wallis": ("the Kruskal-Wallis test", "corrected for ties, with the chi-square reference"),
    "chi_square": ("Pearson's chi-square test", "with no continuity correction"),
    "fisher": ("Fisher's exact test", "two-sided, by adding the tables that are no more likely"),
    "shapiro": ("the Shapiro-Wilk test", "by Royston's approximation"),
    "levene": ("Levene's test", "on distances from the groups' medians, as Brown and Forsythe proposed"),
}
_PLAIN = {each.__name__: each for each in (kruskal_wallis, chi_square, fisher, shapiro, levene)}
_SHIFTED = {each.__name__: each for each in (rank_sum, signed_rank)}
_OF_TABLES, _OF_TWO = ("chi_square", "fisher"), ("rank_sum", "fisher")


@dataclass(frozen=True)
class EverydayTest(SignificanceTest):
    name: str

    @property
    def identity(self) -> Identity:
        return Identity("EverydayTest", name=self.name, formula=self.formula)

    @property
    def takes_h0(self) -> bool:
        return self.name in _SHIFTED

    def frame(self, batch: Batch) -> ModelFrame:
        frame = sample_frame(
            batch,
            self.formula,
            two_groups=self.name in _OF_TWO,
            text=self.name in _OF_TABLES,
            ranked=self.name in ("rank_sum", "kruskal_wallis"),
        )
        if self.name != "fisher" or self.formula.response is None:
            return frame
        third = is_third(frame, self.formula.response, frame.response)
        return frame.refusing((third, "the response must have two values, or else use chi_square"))

    def p_values(self, frame: ModelFrame, h0: Array) -> Tested:
        if h0.any() and column_of(self.formula.expressions[0], frame.batch.scope, text=True).is_categorical:
            raise InputError(f"{self.formula.place}: a factor cannot be shifted, so the only h0 is 0")
        samples = samples_of(frame, two_groups=self.name in _OF_TWO)
        if self.name in _OF_TABLES:
            samples = replace(
                samples, y=np.broadcast_to(numbered_groups(frame, [frame.response]), samples.y.shape)
            )
            if np.max(samples.y) >= limits.CATEGORIES:
                raise InputError(
                    f"{self.formula.place}: the response may have at most {limits.CATEGORIES} categories. "
                    "Is it continuous?"
                )
        return _SHIFTED[self.name](samples, h0) if self.takes_h0 else _PLAIN[self.name](samples)

    def describe(self, aims: Aims) -> Description:
        (name, how), formula = _WORDS[self.name], self.formula.text.strip()
        if self.name == "shapiro" and self.covariates:
            how += ", on the residuals from the groups' means"
        return Description(
            f"{name} of {formula} ({how})", f"{formula}, {name.removeprefix('the ')}", tests=self.estimands
        )

    @property
    def by_total(self) -> ByTotal | None:
        return of_zeros_and_ones(self, self.formula)
