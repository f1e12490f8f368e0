"""True-or-false columns and declared categories reach methods as the user made them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import simstudy
from simstudy.datafiles import read_table, to_columns
from simstudy.draw.frames import to_arrays, to_frame
from simstudy.draw.seeds import Block
from simstudy.execution.block import DrawnBlock
from simstudy.study.build import make_plan

ARMS = ["placebo", "low", "high"]
TRIAL = pd.DataFrame(
    {
        "arm": pd.Categorical(ARMS * 4, ARMS, ordered=True),
        "site": pd.Categorical([30, 10] * 6, [30, 20, 10]),
        "treated": [False, True, True] * 4,
        "cured": pd.array([True, None, False, True] * 3, "boolean"),
        "y": np.arange(12) ** 1.5,
    }
)
MEANS = TRIAL.groupby("arm", observed=True).y.mean()
LOW = {"family": "normal", "formula": "y ~ arm", "estimates": {"d": "coef.armlow"}}


def drawn(data, **keys):
    study = {"seed": 1, "data": data, "estimands": {"d": 0}, "methods": {"m": LOW}}
    return DrawnBlock(make_plan(study | keys).scenarios[0], Block(0, 20))


def assert_as_made(frame):
    pd.testing.assert_frame_equal(frame[list(TRIAL)], TRIAL)


def test_a_data_functions_columns_keep_their_types_and_their_reference_level():
    held = drawn({"function": lambda rng: TRIAL})
    assert_as_made(to_frame(held.batch, 3))
    assert to_arrays(held.batch)["treated"].dtype == bool
    np.testing.assert_allclose(held.fit("m", range(20)).numbers["estimate"], MEANS["low"] - MEANS["placebo"])


def test_so_do_those_of_data_sets_that_differ_in_length():
    held = drawn({"function": lambda rng: TRIAL[: rng.integers(6, 12)], "big": "y > 3"})
    for position in range(20):
        frame = to_frame(held.batch, position)
        pd.testing.assert_frame_equal(frame, TRIAL[: len(frame)].assign(big=TRIAL.y > 3))


@pytest.mark.parametrize("resample", [False, True])
def test_so_do_covariates(tmp_path, resample):
    TRIAL.drop(columns="site").to_parquet(file := tmp_path / "trial.parquet")
    held = drawn(
        {"z": "normal(0, 1)"}, covariates={"file": str(file), "resample": resample}, factors={"n": 12}
    )
    dtypes = to_frame(held.batch, 0).dtypes
    assert all(dtypes[name] == TRIAL[name].dtype for name in ("arm", "treated", "cured"))


def test_so_do_real_data():
    methods = {
        "own": {"function": lambda data: {"d": assert_as_made(data) or data.y[data.treated].mean()}},
        "arm": LOW,
        "site": {"family": "normal", "formula": "y ~ site", "estimates": {"d": "coef.site10"}},
        "choice": {"family": "categorical", "formula": "arm ~ 1", "estimates": {"d": "fit.p[0]"}},
    }
    found = simstudy.fit_data({"methods": methods}, TRIAL).estimates["estimate"]
    sites = TRIAL.y[1::2].mean() - TRIAL.y[::2].mean()
    np.testing.assert_allclose(found, [MEANS[1:].mean(), MEANS["low"] - MEANS["placebo"], sites, 1 / 3])
    uneven = simstudy.fit_data({"methods": {"m": methods["choice"]}}, TRIAL[:4])
    assert uneven.estimates["estimate"][0] == pytest.approx(0.5)
    assert "0 = placebo, 1 = low, 2 = high" in str(uneven)


def test_true_and_false_in_a_text_file_are_logical(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,c\nTRUE,1,true\nFALSE,0,2\nNA,1,3\n", encoding="utf-8")
    assert [each.kind for each in to_columns(read_table(tmp_path / "a.csv")).values()] == [bool, None, None]


def test_a_comparison_is_a_mask_and_a_category_survives_going_missing():
    below = {
        "died": "y <= 5",
        "count": "1 * died",
        "seen": "where(y > 30, NA, died)",
        "told": "where(died, NA, arm)",
        "other": 'where(died, "none", arm)',
    }
    data = to_frame(drawn({"function": lambda rng: TRIAL, **below}).batch, 0)
    assert list(data.y[data.died]) == list(data.y[data.seen]) == list(TRIAL.y[:3])
    assert data.died.sum() == data.seen.sum() == 3
    assert data["count"].dtype == np.int64
    assert data.told.dtype == TRIAL.arm.dtype
    assert list(data.other[2:4]) == ["none", "placebo"]


def test_categories_may_lack_levels_but_not_change_their_order():
    def made(order):
        def make(rng):
            cells = rng.choice(list("abcdef"), 2)
            return {
                "arm": pd.Categorical(cells, order(cells)),
                "band": pd.cut([1, 12], [0, 5, 10, 20]),
                "y": [1, 2],
            }

        return to_frame(drawn({"function": make}).batch, 0)

    frame = made(np.unique)
    assert list(frame.arm.cat.categories) == list("abcdef")
    assert list(frame.band.cat.categories) == ["(0, 5]", "(5, 10]", "(10, 20]"]
    with pytest.raises(simstudy.InputError, match="arm has other categories"):
        made(pd.unique)


def test_statsmodels_reading_of_true_and_false_flips_no_sign():
    found = simstudy.from_statsmodels(smf.ols("y ~ treated", TRIAL).fit(), d="treated")
    assert found["d"]["estimate"] == pytest.approx(MEANS[1:].mean() - MEANS["placebo"])
    with pytest.raises(simstudy.InputError, match="modelled its being false"):
        simstudy.from_statsmodels(smf.glm("treated ~ y", TRIAL, family=sm.families.Binomial()).fit(), d="y")


def test_a_category_that_is_always_missing_has_no_levels():
    held = drawn({"function": lambda rng: TRIAL.assign(gone=pd.Categorical([None] * 12, ARMS))})
    assert to_frame(held.batch, 0).gone.isna().all()
    assert len(held.batch.columns["gone"].levels()) == 0
