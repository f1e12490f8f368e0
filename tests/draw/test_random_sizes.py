"""Groups of random sizes, correlated effects by group, and any number of predictors."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from fitting import data_sets, simulate

import simstudy
from simstudy import InputError
from simstudy.draw.datasets import draw
from simstudy.draw.frames import to_frame
from simstudy.draw.seeds import Block, block_size
from simstudy.study.build import make_plan

CLINICS = {"clinic": "rep(seq(k), times=poisson(3) + 1)"}
BELOW = {
    "arm": 'where(clinic % 2, "new", "Old")',
    "u": "mvnormal([0, 0], [[1, 0.5], [0.5, 2]], per=clinic)",
    "time": "cumsum(1, per=clinic) - 1",
    "size": "sum(1, per=clinic)",
    "share": "size / n",
    "y": "normal(u[0] + u[1]*time, 1)",
}
OLS = {"family": "normal", "formula": "y ~ arm + time", "estimator": "ols", "se": "cluster(clinic)"}


def study(data=CLINICS | BELOW, **keys):
    methods = {"m": OLS | {"estimates": {"slope": "coef.time"}}}
    return {
        "seed": 1,
        "constants": {"k": 8},
        "data": data,
        "estimands": {"slope": 0},
        "methods": methods,
    } | keys


def drawn(size=100, **keys):
    return draw(make_plan(study(**keys)).scenarios[0], Block(0, size))


def test_each_group_draws_its_own_size_and_n_follows():
    batch = drawn(1000)
    sizes = (batch.columns["clinic"].array[..., None] == np.arange(1, 9)).sum(axis=1)
    assert np.array_equal(sizes.sum(axis=1), batch.lengths)
    assert sizes.min() == 1
    assert (sizes.mean(), sizes.var(), batch.lengths.var()) == pytest.approx((4, 3, 24), rel=0.1)
    frame = to_frame(batch, 7)
    assert len(frame) == batch.lengths[7]
    assert frame.clinic.dtype == frame.time.dtype == np.int64
    assert frame.time.tolist() == frame.groupby("clinic").cumcount().tolist()
    assert frame.share.tolist() == (frame.groupby("clinic").y.transform("size") / len(frame)).tolist()
    assert block_size(make_plan(study()).scenarios[0]) == 100


def test_effects_by_group_have_their_covariance():
    batch = drawn(2000)
    effects = batch.columns["u"].array[batch.columns["time"].array == 0]
    assert np.cov(effects.T) == pytest.approx(np.array([[1, 0.5], [0.5, 2]]), abs=0.08)
    assert (to_frame(batch, 0).groupby("clinic")["u[1]"].nunique() == 1).all()


def test_a_fit_sees_only_the_rows_that_are_there():
    batch, results = drawn(5), simulate(study(), 5)
    for position, row in enumerate(results.itertuples()):
        frame = to_frame(batch, position)
        wanted = smf.ols("y ~ arm + time", frame).fit(cov_type="cluster", cov_kwds={"groups": frame.clinic})
        assert (row.estimate, row.se) == pytest.approx((wanted.params["time"], wanted.bse["time"]))
        assert row.n_used == len(frame)


def test_sizes_under_fixed_are_drawn_once():
    batch = drawn(fixed=CLINICS, data=BELOW)
    assert batch.lengths is None
    assert batch.columns["size"].array.shape == (1, batch.rows)
    assert len(np.unique(batch.columns["size"].array)) > 1


def test_a_group_or_a_whole_data_set_may_be_empty():
    batch = drawn(data={"clinic": "rep(seq(k), bernoulli(0.2))"} | BELOW)
    assert batch.lengths.min() == 0
    assert np.array_equal((~batch.columns["y"].missing).sum(axis=1), batch.lengths)


@pytest.mark.parametrize(("average", "wanted"), [("size", 4 + 3 / 4), ("x", 2)])
def test_a_simulated_truth_averages_over_rows(tmp_path, average, wanted):
    truth = {"slope": {"truth": {"average": average, "rows": 100_000}}}
    document = study(CLINICS | BELOW | {"x": "normal(2)"}, estimands=truth)
    results = simstudy.run(document, out=tmp_path / "out", replicates=3, jobs=1, report=False)
    assert results.estimates.truth.iloc[0] == pytest.approx(wanted, abs=0.05)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"factors": {"n": 30}}, "n follows from the sizes that clinic draws"),
        ({"data": {"x": "normal()"} | CLINICS | BELOW}, "must be the first column"),
        ({"data": {"m": "poisson(3)", "clinic": "rep(seq(k), times=m)"} | BELOW}, "in place"),
        ({"data": {"clinic": "rep(seq(k), normal(3))"} | BELOW}, "times must be a whole number"),
        ({"data": {"clinic": "rep(seq(k), poisson(1e9))"} | BELOW}, "at most 100,000 rows"),
        ({"data": CLINICS | BELOW | {"x": "rep([0, 1], k)"}}, "has 16 values, but n varies"),
    ],
)
def test_refusals(keys, words):
    with pytest.raises(InputError, match=words):
        drawn(**keys)


def test_any_number_of_predictors():
    made = data_sets(2000, 10, X="mvnormal(rep(0, 4), ar1_matrix(4, 0.5))", y="X @ [1, 2, 0, -1]")
    x = made["X"].reshape(-1, 4)
    assert np.corrcoef(x.T)[0] == pytest.approx([1, 0.5, 0.25, 0.125], abs=0.03)
    assert made["y"].ravel() == pytest.approx(x[:, 0] + 2 * x[:, 1] - x[:, 3])
