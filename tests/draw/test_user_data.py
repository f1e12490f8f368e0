"""Data made by a user's function."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from simstudy import InputError
from simstudy.draw.datasets import draw
from simstudy.draw.frames import to_frame
from simstudy.draw.seeds import Block
from simstudy.execution.block import DrawnBlock
from simstudy.study.build import make_plan
from simstudy.usercode import batched

SLOPE = {"family": "normal", "formula": "y ~ x", "estimator": "ols", "estimates": {"b": "coef.x"}}


def scenario(function, below=None, **keys):
    study = {"seed": 3, "data": {"function": function, **(below or {})}, "estimands": {"b": 1}}
    return make_plan(study | {"methods": {"m": SLOPE}} | keys).scenarios[0]


def ragged(rng):
    n = int(rng.integers(6, 15))
    x = rng.normal(size=n)
    x[rng.random(n) < 0.1] = np.nan
    return pd.DataFrame({"x": x, "k": rng.poisson(2, n), "g": rng.choice(["a", "bb"], n)})


@pytest.mark.parametrize("se", ["model", "hc1", "hc3"])
def test_a_built_in_method_fits_data_sets_of_different_lengths(se):
    below = {"y": "normal(k, 1)", "z": "poisson(1)"}
    estimands = {"b": "n + mean(is_missing(x)) + sum(z)"}
    made = scenario(ragged, below, methods={"m": SLOPE | {"se": se}}, estimands=estimands)
    held = DrawnBlock(made, Block(0, 20))
    outcome = held.fit("m", range(20))
    frames = [to_frame(held.batch, position) for position in range(20)]
    assert len({len(frame) for frame in frames}) > 3
    for position, frame in enumerate(frames):
        assert frame.k.dtype == frame.z.dtype == np.int64
        assert frame.drop(columns="x").notna().all(axis=None)
        fit = sm.OLS(frame.y, sm.add_constant(frame.x), missing="drop").fit()
        wanted = [fit.params.x, (fit.bse if se == "model" else getattr(fit, f"{se.upper()}_se")).x, fit.nobs]
        got = [outcome.numbers[name][0, position] for name in ("estimate", "se", "n_used")]
        np.testing.assert_allclose(got, wanted, rtol=1e-8)
        assert held.truths["b"][position] == pytest.approx(len(frame) + frame.x.isna().mean() + frame.z.sum())


def test_a_replicate_depends_on_neither_its_block_nor_the_code_nor_an_unused_factor():
    def first(n):
        return {"x": np.random.normal(size=n), "y": np.random.normal(size=n)}

    def edited(n):
        return first(n) | {"w": np.ones(n)}

    one = draw(scenario(first, {"e": "normal(0, 1)"}, factors={"n": 4}), Block(0, 20))
    other = draw(scenario(edited, {"e": "normal(0, 1)"}, factors={"n": 4, "unused": 2}), Block(0, 20))
    for name in "xye":
        assert (one.columns[name].array == other.columns[name].array).all()
    part = draw(scenario(first, factors={"n": 4}), Block(5, 7))
    assert (part.columns["y"].array == one.columns["y"].array[5:7]).all()
    assert len(np.unique(one.columns["y"].array)) == 80


@pytest.mark.parametrize("whole_batch", [False, True])
def test_a_function_can_use_a_fixed_design_and_return_a_truth(whole_batch):
    def one(rng, x):
        slope = rng.normal()
        return {"y": slope * x, "slope": slope}

    @batched
    def many(rng, x, size):
        slope = rng.normal(size=size)
        return {"y": slope[:, None] * x, "slope": slope}

    made = scenario(many if whole_batch else one, fixed={"x": [1, 2, 4]}, estimands={"b": "slope"})
    held = DrawnBlock(made, Block(0, 20))
    assert len(set(held.truths["b"])) == 20
    np.testing.assert_allclose(held.fit("m", range(20)).numbers["estimate"][0], held.truths["b"])


def test_an_array_that_is_filled_again_does_not_overwrite_earlier_replicates():
    buffer = np.empty(3)

    def thrifty(rng):
        return {"x": rng.random(out=buffer), "y": buffer}

    assert len(np.unique(draw(scenario(thrifty), Block(0, 20)).columns["x"].array)) == 60


def test_a_warning_in_making_the_data_goes_on_that_replicate():
    def noisy(rng):
        x = rng.normal(size=5)
        if x[0] > 0:
            warnings.warn("clipped", stacklevel=1)
        return {"x": x, "y": rng.normal(size=5)}

    held = DrawnBlock(scenario(noisy), Block(0, 20))
    outcome = held.fit("m", range(20))
    noted = np.array(outcome.texts)[outcome.message[0]] == "in making the data: UserWarning: clipped"
    assert (noted == (held.batch.columns["x"].array[:, 0] > 0)).all()


@pytest.mark.parametrize("continuous", [True, False])
def test_replicates_that_repeat_are_noticed_unless_that_is_chance(continuous):
    def few_seeds(rng):
        x = np.random.default_rng(rng.integers(5)).normal(size=8)
        return {"x": x if continuous else np.sign(x) / 2}

    batch = draw(scenario(few_seeds), Block(0, 20))
    repeated = pd.DataFrame(batch.columns["x"].array).duplicated().to_numpy()
    if continuous:
        assert ((batch.notes == "identical to an earlier replicate") == repeated).all()
    else:
        assert batch.notes is None


def test_an_exception_stops_the_study_with_its_line():
    def broken(n):
        return 1 / (n - 4)

    made = scenario(broken, factors={"n": 4})
    with pytest.raises(InputError, match=r"(?s)where n = 4: failed on replicate 1.*1 / \(n - 4\).*ZeroDiv"):
        draw(made, Block(0, 20))
    with pytest.raises(ZeroDivisionError):
        draw(made, Block(0, 20), reraise=True)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda: np.ones(3), "but returned ndarray"),
        (lambda: {"x": [1, 2], "y": [1]}, "x has 2, y has 1"),
        (lambda: {"x": 1}, "there is none"),
        (lambda: pd.DataFrame(np.ones((2, 2))), "one is called 0"),
        (lambda: pd.DataFrame({"x": [1, "a"]}), "not a mixture"),
        (lambda: {"x": pd.date_range("2020", periods=2)}, "numbers or text"),
        (lambda rng: {"xy"[rng.integers(2)]: [1]}, "in another"),
        (batched(lambda size: {"x": np.ones((3, size))}), r"shape \(size, n\)"),
        (lambda sigma: {}, 'unknown name "sigma"'),
        (lambda n: {}, "n, the number of rows, is missing"),
    ],
)
def test_a_mistake_is_explained(function, words):
    with pytest.raises(InputError, match=words):
        draw(scenario(function), Block(0, 20))


def test_pandas_own_types_and_missing_values_are_understood():
    def fancy():
        return pd.DataFrame(
            {
                "a": pd.array([1, None], "Int64"),
                "b": pd.Categorical(["u", None]),
                "c": [True, False],
                "d": pd.array([None, True], "boolean"),
            }
        )

    frame = to_frame(draw(scenario(fancy), Block(0, 20)), 3)
    assert frame.isna().to_numpy().tolist() == [[False, False, False, True], [True, True, False, False]]
    assert (frame.a[0], frame.b[0], frame.c[0], frame.d[1]) == (1, "u", 1, 1)
