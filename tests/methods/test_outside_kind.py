"""A kind of method that is registered from outside the package."""

from dataclasses import dataclass

import numpy as np
import pytest

import simstudy
from simstudy.design.matrix import column_of
from simstudy.expressions import Expression
from simstudy.keys import Identity
from simstudy.methods import registry
from simstudy.methods.kind import Kind
from simstudy.methods.protocol import Procedure
from simstudy.outcome import Outcome
from simstudy.plan.description import Description


@dataclass(frozen=True)
class Midrange(Procedure):
    column: Expression

    @property
    def identity(self):
        return Identity("Midrange", column=self.column)

    @property
    def estimands(self):
        return ("centre",)

    @property
    def expressions(self):
        return [self.column]

    def apply(self, batch, request):
        values, outcome = column_of(self.column, batch.scope).array, Outcome.empty(self.estimands, batch.size)
        outcome.numbers["estimate"][0] = (values.min(axis=1) + values.max(axis=1)) / 2
        return outcome

    def describe(self, aims):
        return Description(
            f"the midrange of {self.column.text}", "midrange", estimates={"centre": "the midrange"}
        )


STUDY = {
    "seed": 1,
    "replicates": 400,
    "factors": {"n": 10},
    "data": {"y": "uniform(0, 1)"},
    "estimands": {"centre": 0.5},
    "methods": {"toy": {"procedure": "midrange", "of": "y"}},
}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(registry, "KINDS", list(registry.KINDS))
    registry.register(
        Kind("a midrange", "procedure", lambda options: Midrange(options.expression("of")), ("midrange",))
    )


def test_it_works_in_run_replay_fit_and_the_report(tmp_path):
    results = simstudy.run(STUDY, tmp_path, jobs=1, progress=False)
    (variance,) = results.summary.query("measure == 'variance'").itertuples()
    assert variance.value == pytest.approx(1 / (2 * 11 * 12), abs=4 * variance.mcse)
    assert "the midrange of y" in (tmp_path / "report.html").read_text(encoding="utf-8")
    again = simstudy.replay(tmp_path, 1, 7)
    stored = results.estimates.query("replicate == 7").estimate.item()
    assert again.fits.estimate.item() == stored == (again.data.y.min() + again.data.y.max()) / 2
    assert simstudy.fit_data(STUDY, again.data).estimates.estimate.item() == stored


def test_what_is_composed_around_any_kind_works_around_it():
    keys = STUDY["methods"]["toy"] | {"subset": "y < 10", "interval": "bootstrap"}
    (row,) = simstudy.fit_data(
        {"methods": {"toy": keys}}, {"y": [*np.arange(10.0), 99]}
    ).estimates.itertuples()
    assert row.lower < row.estimate == 4.5 < row.upper


def test_a_key_that_it_does_not_read_is_refused():
    with pytest.raises(simstudy.InputError, match="a midrange takes no link"):
        simstudy.check(STUDY | {"methods": {"toy": STUDY["methods"]["toy"] | {"link": "log"}}})
