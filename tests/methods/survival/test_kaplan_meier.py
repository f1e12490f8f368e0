"""Kaplan-Meier curves and the log-rank test, against closed forms."""

import numpy as np
import pytest
from fitting import fit

import simstudy
from simstudy import InputError

CURVES = {"procedure": "kaplan_meier", "formula": "time ~ arm"}
TIME = np.array([1.0, 2, 2, 3, 5, 8, 1, 4, 4, 6])
DATA = {"time": TIME, "arm": ["a"] * 6 + ["b"] * 4, "died": TIME < 6}


def test_without_censoring_they_are_averages_with_their_covariance():
    alive, lived = TIME[:6] > 2, np.minimum(TIME[:6], 4)
    row = fit(DATA, 'fit.rmst(time=4, arm="a") - 2*fit.survival(time=2, arm="a")', **CURVES)
    assert [row.estimate, row.se] == pytest.approx(
        [(lived - 2 * alive).mean(), (lived - 2 * alive).std() / 6**0.5]
    )


def test_a_curve_ends_at_the_last_time_unless_it_has_reached_zero():
    late = 'fit.rmst(time=7, arm="b")'
    assert fit(DATA, late, **CURVES).estimate == pytest.approx(TIME[6:].mean())
    assert fit(DATA, late, event="died", **CURVES).status == "singular"
    assert fit(DATA, late.replace("7", "6"), event="died", **CURVES).status == "ok"
    assert fit(DATA, 'fit.survival(time=0.5, arm="b")', **CURVES).status == "boundary"
    assert fit(DATA, 'fit.survival(time=1, arm="c")', **CURVES).message == "no row is in the group"


def test_fit_says_where_a_time_is_too_late(tmp_path):
    (study := tmp_path / "late.yaml").write_text(
        "methods:\n  m:\n    procedure: kaplan_meier\n    formula: Surv(time, died) ~ 1\n"
        "    estimates:\n      a: fit.rmst(time=9)\n"
    )
    with pytest.raises(InputError, match=r"late.yaml:6: .* beyond the last .* which is 8"):
        simstudy.fit_data(study, DATA)


def test_fit_shows_each_group_unasked():
    rows = simstudy.fit_data({"methods": {"m": CURVES}}, DATA).estimates
    assert dict(zip(rows.estimand, rows.estimate, strict=True)) == pytest.approx(
        {
            'survival(time=3.5, arm="a")': 1 / 3,
            'survival(time=3.5, arm="b")': 3 / 4,
            'rmst(time=6, arm="a")': 19 / 6,
            'rmst(time=6, arm="b")': 15 / 4,
        }
    )


def test_the_log_rank_test_is_the_score_test_of_cox_without_ties():
    data = DATA | {"time": TIME + np.arange(10) / 100, "entry": np.arange(10) % 3 * TIME / 3}
    keys = {"formula": "time ~ arm", "event": "died", "entry": "entry"}
    score = fit(data, procedure="cox", test="score", tests={"arm": "~ 1"}, **keys)
    assert fit(data, procedure="log_rank", **keys).p_value == pytest.approx(score.p_value)


@pytest.mark.parametrize(
    ("estimate", "keys", "message"),
    [
        ("fit.survival(time=3)", {}, "each arm has a curve"),
        ('fit.survival(arm="a")', {}, "give one number as the time"),
        ('fit.survival(time=-1, arm="a")', {}, "0 or more"),
        ("coef.arm", {}, "fit.survival"),
        ('fit.rmst(time=3, arm="a")', {"interval": "wald_link"}, "log"),
        ('fit.rmst(time=3, arm="a")', {"weights": "time"}, "se: hc0"),
    ],
)
def test_refusals(estimate, keys, message):
    with pytest.raises(InputError, match=message):
        fit(DATA, estimate, **CURVES, **keys)
