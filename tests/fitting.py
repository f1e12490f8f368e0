"""Fitting and simulating in memory, for tests of the numbers."""

import numpy as np
import pandas as pd

from simstudy.draw.batch import Batch
from simstudy.draw.datasets import draw
from simstudy.draw.seeds import Block
from simstudy.draw.truths import null_values, truths
from simstudy.expressions import Value
from simstudy.methods.apply import apply_method
from simstudy.methods.request import Request
from simstudy.outcome import STATUSES
from simstudy.study.build import make_plan, open_study
from simstudy.study.methods import read_methods
from simstudy.study.validate import validate


def _table(outcome):
    frames = []
    for row, estimand in enumerate(outcome.estimands):
        frame = pd.DataFrame({name: values[row] for name, values in outcome.numbers.items()})
        frame["status"] = np.array(STATUSES)[outcome.status[row]]
        frame["message"] = np.array(outcome.texts)[outcome.message[row]]
        frames.append(frame.assign(estimand=estimand))
    return pd.concat(frames)


def _value(column):
    array = np.atleast_2d(np.asarray(column))
    if array.dtype.kind in "OU":
        return Value(array.astype(str), True)
    missing = np.isnan(array.astype(float))
    return Value(array.astype(float), True, missing if missing.any() else None)


def fit_all(data, *estimates, h0=None, level=0.95, **method):
    """Fit columns of shape (n,) or (replicates, n). Gives a row for each replicate and estimate."""
    method["estimates"] = {text: text for text in estimates}
    source, problems = open_study({"methods": {"m": method}})
    methods = read_methods(validate(source, problems), {}, list(data), source, problems, process=None)
    problems.raise_any()
    columns = {name: _value(data[name]) for name in data}
    size, rows = np.broadcast_shapes(*(value.array.shape for value in columns.values()))
    aims = {} if h0 is None else {text: np.array([float(h0)]) for text in estimates}
    request = Request(level, aims, np.random.default_rng, range(size))
    return _table(apply_method(methods["m"], Batch(size, rows, columns), request))


def fit(data, *estimate, **method):
    """The one row of one estimate or test on one data set."""
    table = fit_all(data, *estimate, **method)
    assert len(table) == 1
    return table.iloc[0]


def stacked_sets(path):
    """The data sets of a CSV file, numbered by its column `set`, as columns that are padded with NaN."""
    table = pd.read_csv(path)
    wide = table.assign(row=table.groupby("set").cumcount()).pivot(index="set", columns="row")
    return {name: wide[name].to_numpy(float) for name in table.columns.drop("set")}


def data_sets(n, replicates, seed=1, **data):
    """Columns of shape (replicates, n), drawn from expressions."""
    method = {"family": "normal", "formula": "n ~ 1", "estimates": {"a": "fit.mean"}}
    study = {"seed": seed, "factors": {"n": n}, "data": data, "estimands": {"a": 0}, "methods": {"m": method}}
    batch = draw(make_plan(study).scenarios[0], Block(0, replicates))
    shape = replicates, n
    return {name: np.broadcast_to(v.array, shape + v.array.shape[2:]) for name, v in batch.columns.items()}


def simulate(study, replicates):
    """The first scenario's results under its only method, with `truth` and `covers` added."""
    scenario = make_plan({"seed": 1, **study}).scenarios[0]
    batch = draw(scenario, Block(0, replicates))
    (method,) = scenario.methods.values()
    request = Request(scenario.level, null_values(scenario, batch), np.random.default_rng, range(replicates))
    table = _table(apply_method(method, batch, request))
    true = truths(scenario, batch)
    table["truth"] = np.concatenate(
        [np.resize(true.get(name, np.nan), replicates) for name in method.estimands]
    )
    return table.assign(covers=(table.lower <= table.truth) & (table.truth <= table.upper))
