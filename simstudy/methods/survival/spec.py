"""What the keys of a survival method say about its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.design.formula import Formula
from simstudy.design.frame import ModelFrame, model_frame
from simstudy.design.groups import numbered_groups
from simstudy.design.matrix import column_of
from simstudy.draw.batch import Batch
from simstudy.expressions import Expression
from simstudy.families.domains import BINARY, REAL
from simstudy.keys import Identity
from simstudy.methods.describe import offset_words, with_settings
from simstudy.methods.survival.risk_sets import FollowUp

_DOMAINS = {"event": BINARY, "entry": REAL}


@dataclass(frozen=True)
class SurvivalSpec:
    """The formula's response is the time. `columns` has any of event, entry and weights."""

    formula: Formula
    columns: Mapping[str, Expression]
    strata: tuple[Expression, ...] = ()

    @property
    def identity(self) -> Identity:
        return Identity("SurvivalSpec", formula=self.formula, columns=self.columns, strata=self.strata)

    @property
    def time(self) -> Expression:
        assert self.formula.response is not None
        return self.formula.response

    @property
    def expressions(self) -> list[Expression]:
        return [*self.formula.expressions, *self.columns.values(), *self.strata]

    @property
    def settings(self) -> list[str]:
        """Those that make the risk sets, in words."""
        columns = [f"{key} = {each.text}" for key, each in self.columns.items()]
        strata = " and ".join(each.text for each in self.strata)
        return [*columns, f"strata = {strata}"] if strata else columns

    def words(self) -> str:
        return with_settings(self.formula.text.strip(), [*self.settings, *offset_words(self.formula)])

    def frame(self, batch: Batch, clusters: Sequence[Expression] = ()) -> ModelFrame:
        frame = model_frame(batch, {"time": self.formula}, self.columns, [*self.strata, *clusters])
        time, columns = frame.response.array, {key: value.array for key, value in frame.columns.items()}
        checks = REAL.faults("the time", time)
        for key, domain in _DOMAINS.items():
            if key in columns:
                checks += domain.faults(key, columns[key])
        if "entry" in columns:
            checks.append((columns["entry"] >= time, "entry must be before the time"))
        return frame.refusing(*checks)

    def follow_up(self, frame: ModelFrame) -> FollowUp:
        batch, columns = frame.batch, {key: value.array for key, value in frame.columns.items()}
        weights = columns.get("weights", np.ones((1, 1)))
        return FollowUp(
            np.broadcast_to(frame.filled(frame.response.array), (batch.size, batch.rows)),
            columns.get("event", np.ones((1, 1))),
            weights if frame.used is None else np.where(frame.used > 0, weights, 0),
            numbered_groups(frame, [column_of(each, batch.scope, text=True) for each in self.strata]),
            columns.get("entry"),
        )
