"""A user's function as a method."""

import os
import random
import sys
import warnings

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

from simstudy import InputError
from simstudy.draw.frames import to_frame
from simstudy.draw.seeds import Block
from simstudy.execution.block import DrawnBlock
from simstudy.methods.function.from_statsmodels import from_statsmodels
from simstudy.outcome import Status
from simstudy.study.build import make_plan
from simstudy.usercode import batched

ALL = range(100)


def drawn(methods, **keys):
    study = {
        "seed": 1,
        "factors": {"n": 12},
        "data": {"x": "bernoulli(0.5)", "y": "normal(x, 1)"},
        "estimands": {"mu": 0.5},
        "methods": {name: {"function": m} if callable(m) else m for name, m in methods.items()},
    }
    return DrawnBlock(make_plan(study | keys).scenarios[0], Block(0, 100))


def column(held, name):
    return held.batch.columns[name].array


def messages(outcome, row=0):
    return np.array(outcome.texts)[outcome.message[row]]


def test_a_t_test_written_by_hand_equals_the_built_in_one():
    def student(data, level):
        test = stats.ttest_1samp(data.y.to_numpy(), 0)
        lower, upper = test.confidence_interval(level)
        fields = {"estimate": data.y.mean(), "se": data.y.sem(), "lower": lower, "upper": upper}
        return {"mu": fields | {"p_value": test.pvalue}}

    built_in = {
        "family": "normal",
        "formula": "y ~ 1",
        "estimator": "ols",
        "estimates": {"mu": "coef.Intercept"},
    }
    held = drawn({"own": student, "ours": built_in}, level=0.9)
    own, ours = held.fit("own", range(20)), held.fit("ours", range(20))
    for name in ("estimate", "se", "lower", "upper", "p_value"):
        np.testing.assert_allclose(own.numbers[name], ours.numbers[name], rtol=1e-8)


@pytest.mark.parametrize("h0", [0, 0.7])
def test_statsmodels_glue_has_the_studys_level_and_h0(h0):
    def ols(data):
        fit = sm.OLS(data.y, sm.add_constant(data[["x"]])).fit(cov_type="HC1", use_t=True)
        return from_statsmodels(fit, mu="x")

    built_in = {"family": "normal", "formula": "y ~ x", "estimator": "ols", "se": "hc1"}
    held = drawn(
        {"own": ols, "ours": built_in | {"estimates": {"mu": "coef.x"}}},
        level=0.8,
        factors={"n": 40},
        estimands={"mu": {"truth": 1, "h0": h0}},
    )
    own, ours = held.fit("own", range(5)), held.fit("ours", range(5))
    for name in ("estimate", "se", "lower", "upper", "p_value", "n_used"):
        np.testing.assert_allclose(own.numbers[name], ours.numbers[name], rtol=1e-8)


def test_statsmodels_glue_gives_no_number_for_a_collinear_coefficient():
    held = drawn({"m": lambda data: from_statsmodels(smf.ols("y ~ x", data).fit(), mu="x")}, factors={"n": 3})
    constant = np.ptp(column(held, "x")[:20], axis=1) == 0
    assert constant.any()
    assert ((held.fit("m", range(20)).status[0] == Status.SINGULAR) == constant).all()


def test_a_statsmodels_fit_that_did_not_converge_is_a_failure():
    def hurried(data):
        return from_statsmodels(smf.logit("x ~ y", data).fit(maxiter=1, disp=0), mu="y")

    outcome = drawn({"m": hurried}).fit("m", range(2))
    assert (outcome.status == Status.NOT_CONVERGED).all()
    assert np.isnan(outcome.numbers["estimate"]).all()
    assert "ConvergenceWarning" in messages(outcome)[0]


@pytest.mark.parametrize("whole_batch", [False, True])
def test_exceptions_exits_and_warnings_fall_on_their_own_replicates(whole_batch):
    def fussy(data):
        first = np.atleast_2d(data["y"])[:, 0]
        if (first > 1.5).any():
            raise ValueError("too\nlarge")
        if (first < -1).any():
            sys.exit("too small")
        if (np.abs(first) < 0.2).any():
            warnings.warn("near zero", stacklevel=1)
        return {"mu": first}

    held = drawn({"m": batched(fussy) if whole_batch else fussy})
    outcome, first = held.fit("m", ALL), column(held, "y")[:, 0]
    conditions = [first > 1.5, first < -1, np.abs(first) < 0.2]
    assert all(each.any() for each in conditions)
    texts = ["ValueError: too large", "SystemExit: too small", "UserWarning: near zero"]
    assert (messages(outcome) == np.select(conditions, texts, "")).all()
    failed = conditions[0] | conditions[1]
    assert (outcome.status[0] == np.where(failed, Status.ERROR, Status.OK)).all()
    np.testing.assert_array_equal(outcome.numbers["estimate"][0], np.where(failed, np.nan, first))
    bad, good = int(np.argmax(conditions[0])), int(np.argmin(failed))
    with pytest.raises(ValueError, match="large"):
        held.fit("m", range(bad, bad + 1), reraise=True)
    assert not held.fit("m", range(good, good + 1), reraise=True).failed.any()


@pytest.mark.parametrize(
    ("returned", "status", "words"),
    [
        (None, Status.ERROR, "returned NoneType"),
        ({}, Status.ERROR, 'did not return "mu"'),
        ({"mu": {"estimate": 1, "pvalue": 0.5}}, Status.ERROR, 'Did you mean "p_value"'),
        ({"mu": {"estimate": "1"}}, Status.ERROR, "must be a number"),
        ({"mu": {"estimate": [1, 2]}}, Status.ERROR, "is 2 numbers"),
        ({"mu": np.nan}, Status.ERROR, "only NaN"),
        ({"mu": {"estimate": 1, "se": -1}}, Status.ERROR, "negative se"),
        ({"mu": {"lower": 2, "upper": 1}}, Status.ERROR, "lower limit above"),
        ({"mu": {"p_value": 5}}, Status.ERROR, "outside 0 to 1"),
        ({"mu": -np.inf}, Status.INFINITE, ""),
        ({"mu": {"estimate": 0, "se": None, "status": "boundary"}}, Status.BOUNDARY, ""),
        ({"mu": {"estimate": 0, "status": "singular"}}, Status.SINGULAR, "reported a failure"),
    ],
)
def test_what_a_function_returns_is_checked(returned, status, words):
    outcome = drawn({"m": lambda data: returned}).fit("m", range(2))
    assert (outcome.status == status).all()
    assert words in messages(outcome)[0]


def test_a_batched_function_that_forgets_the_axis_gives_no_wrong_number():
    held = drawn({"m": batched(lambda data: {"mu": data["y"].mean()})})
    np.testing.assert_allclose(held.fit("m", ALL).numbers["estimate"][0], column(held, "y").mean(axis=1))


@pytest.mark.parametrize("whole_batch", [False, True])
def test_a_method_cannot_alter_the_data_or_a_vector_factor(whole_batch):
    def vandal(data, beta):
        total = np.asarray(data["y"]).sum(axis=-1) + beta[0]
        beta[0] = 99
        data["y"] *= 0
        data["z"] = 1
        return {"mu": total}

    held = drawn({"m": batched(vandal) if whole_batch else vandal}, constants={"beta": [1, 2]})
    before = column(held, "y").copy()
    for _ in range(2):
        np.testing.assert_allclose(held.fit("m", ALL).numbers["estimate"][0], before.sum(axis=1) + 1)
    assert (column(held, "y") == before).all()


LONG_LIVED = np.random.default_rng()


@pytest.mark.parametrize(
    "function",
    [
        lambda data, rng: {"mu": rng.random()},
        lambda data: {"mu": np.random.random()},
        lambda data: {"mu": random.random()},
        lambda data: {"mu": LONG_LIVED.random()},
        lambda data, uniform=stats.uniform(): {"mu": uniform.rvs()},  # noqa: B008
        lambda data: {"mu": data.y.sample(1).iloc[0]},
    ],
)
def test_every_source_of_randomness_is_seeded_by_the_replicate(function):
    held = drawn({"m": function})
    states = np.random.get_state()[1].tolist(), random.getstate()
    whole = held.fit("m", ALL).numbers["estimate"][0]
    assert (np.random.get_state()[1].tolist(), random.getstate()) == states
    assert len(set(whole)) == 100
    assert (held.fit("m", range(40, 60)).numbers["estimate"][0] == whole[40:60]).all()


def test_factors_reach_a_function_as_they_were_written():
    def typed(data, n, kind, robust, trim=0.5, **others):
        return {"mu": (type(n), kind, robust, trim, others) == (int, "a", True, 0.5, {"k": 2})}

    held = drawn({"m": typed}, factors={"n": 5, "kind": "a", "robust": True}, constants={"k": 2})
    assert held.fit("m", range(1)).numbers["estimate"].item() == 1


def test_a_fallback_stands_in_for_the_failures_alone():
    def picky(data):
        return {"mu": 1 / int(data.x[0])}

    mean = {"family": "normal", "formula": "y ~ 1", "estimates": {"mu": "fit.mean"}}
    second = {"function": lambda data: {"mu": 2 / int(data.x[1])}, "fallback": "mean"}
    held = drawn({"m": {"function": picky, "fallback": "second"}, "second": second, "mean": mean})
    outcome, x = held.fit("m", ALL), column(held, "x")
    expected = np.where(x[:, 0], 1, np.where(x[:, 1], 2, column(held, "y").mean(axis=1)))
    np.testing.assert_allclose(outcome.numbers["estimate"][0], expected)
    assert not outcome.failed.any()
    assert (
        np.char.startswith(messages(outcome), "fell back on second after: ZeroDiv") == (x[:, 0] == 0)
    ).all()


def test_a_built_in_method_can_fall_back_on_a_function():
    slope = {"family": "normal", "formula": "y ~ x", "estimates": {"mu": "coef.x"}, "fallback": "zero"}
    held = drawn({"m": slope, "zero": lambda data: {"mu": 0}}, factors={"n": 3})
    constant = np.ptp(column(held, "x"), axis=1) == 0
    assert ((held.fit("m", ALL).numbers["estimate"][0] == 0) == constant).all()


def test_a_column_has_one_type_in_every_replicate():
    data = {
        "count": "poisson(2)",
        "flag": "count > 1",
        "sum_": "count + 2*flag",
        "capped": "minimum(normal(9, 1), 5)",
        "lost": "where(bernoulli(0.001), NA, count)",
        "seen": "not is_missing(lost)",
        "arm": 'where(flag, "a", "b")',
        "X": "mvnormal([0, 0], [[1, 0], [0, 1]])",
    }
    held = drawn({"m": lambda data: {}}, data=data, fixed={"id": "seq(n)", "grid": "seq(0, 1, length=n)"})
    frame = to_frame(held.batch, 7)
    assert list(frame.select_dtypes(np.int64)) == ["id", "count", "sum_"]
    assert list(frame.select_dtypes(bool)) == ["flag", "seen"]
    assert frame.index.tolist() == list(range(12))
    assert (frame["X[1]"] == column(held, "X")[7, :, 1]).all()
    assert set(frame.arm) <= {"a", "b"}


def test_real_data_get_whatever_rows_the_function_returns():
    held = drawn({"m": lambda data: {"a": 1, "b": {"p_value": 0.5}}})
    held.scenario.methods["m"] = held.scenario.methods["m"].changed(lambda each: each.with_estimands(()))
    assert held.fit("m", range(1)).estimands == ("a", "b")


def test_a_parameter_that_cannot_be_filled_is_named():
    with pytest.raises(InputError, match=r'methods\.m.*unknown name "trimm"\. Did you mean "trim"'):
        drawn({"m": lambda data, trimm: os.abort()}, constants={"trim": 1}).fit("m", ALL)


def test_a_batched_function_sees_only_the_rows_of_a_subset():
    share = batched(lambda data: {"mu": (data["y"] > 0).mean(axis=1)})
    held = drawn({"m": {"function": share, "subset": "x == 1"}})
    x, y = column(held, "x"), column(held, "y")
    assert held.fit("m", range(100)).numbers["estimate"][0] == pytest.approx((x * (y > 0)).sum(1) / x.sum(1))
