"""R's survival package on three small data sets, with ties, missing values and an empty group."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fitting import fit_all, stacked_sets

HERE = Path(__file__).parent
ARM, ALIVE = ["coef.arm"], ["fit.survival(time=2, arm=1)"]
COX = {"procedure": "cox", "formula": "time ~ arm + x", "event": "died"}
FACTOR = COX | {"formula": "time ~ x + C(g)"}
CURVES = {"procedure": "kaplan_meier", "formula": "time ~ arm", "event": "died"}
LOG_RANK = {"procedure": "log_rank", "formula": "time ~ g", "event": "died"}
METHODS = {
    "efron": (ARM, COX),
    "breslow": (ARM, COX | {"ties": "breslow", "offset": "o"}),
    "factor": (["coef.x"], FACTOR),
    "entry": (ARM, COX | {"entry": "e", "strata": "s"}),
    "weights": (ARM, COX | {"weights": "w", "strata": "s"}),
    "frequencies": (ARM, COX | {"weights": "w", "se": "model", "ties": "breslow"}),
    "clusters": (ARM, COX | {"weights": "w", "entry": "e", "offset": "o", "se": "cr0(id)"}),
    "lr": (ARM, COX | {"test": "lr"}),
    "score": (ARM, COX | {"test": "score"}),
    "profile": (ARM, COX | {"interval": "profile"}),
    "nested_lr": ([], FACTOR | {"tests": {"t": "~ x"}}),
    "nested_score": ([], FACTOR | {"tests": {"t": "~ 1"}, "test": "score"}),
    "nested_wald": ([], FACTOR | {"tests": {"t": "~ 1"}, "test": "wald"}),
    "log_rank": ([], LOG_RANK),
    "log_rank_strata": ([], LOG_RANK | {"formula": "time ~ arm + g", "strata": "s"}),
    "km": (ALIVE, CURVES | {"interval": "wald_link"}),
    "km_entry": (ALIVE, CURVES | {"entry": "e"}),
    "km_weights": (ALIVE, CURVES | {"weights": "w", "se": "hc0"}),
    "km_clusters": (ALIVE, CURVES | {"weights": "w", "se": "cr0(id)"}),
    "rmst": (["fit.rmst(time=3.5, arm=1)"], CURVES),
}


@pytest.mark.parametrize("name", METHODS)
def test_it_agrees_with_r(name):
    estimates, method = METHODS[name]
    ours = fit_all(stacked_sets(HERE / "data.csv"), *estimates, **method)
    theirs = pd.read_csv(HERE / "from_r.csv", index_col=[0, 1]).loc[name]
    np.testing.assert_allclose(ours[theirs.index].T, theirs, rtol=1e-6)


@pytest.mark.parametrize("name", ["entry", "log_rank_strata", "km", "km_entry", "rmst"])
def test_times_that_differ_by_rounding_are_tied(name):
    """As when they are differences of ages or of dates."""
    data, (estimates, method) = stacked_sets(HERE / "data.csv"), METHODS[name]
    begun = 10 ** np.random.default_rng(1).uniform(0, 3.3, data["time"].shape)
    rounded = {key: (begun + data[key] / 7 - begun) * 7 for key in ("time", "e")}
    assert len(np.unique(rounded["time"])) > len(np.unique(data["time"]))
    ours = fit_all(data | rounded, *estimates, **method)
    theirs = pd.read_csv(HERE / "from_r.csv", index_col=[0, 1]).loc[name]
    np.testing.assert_allclose(ours[theirs.index].T, theirs, rtol=1e-6)
