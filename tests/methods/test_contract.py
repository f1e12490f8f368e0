"""What every kind of method promises. A kind is tested by having an example here."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import simstudy
from simstudy import InputError
from simstudy.draw.datasets import draw
from simstudy.draw.frames import to_frame
from simstudy.draw.seeds import Block, stream
from simstudy.methods import read, registry
from simstudy.methods.apply import apply_method
from simstudy.methods.request import Request
from simstudy.outcome import NUMBERS, STATUSES
from simstudy.study.build import make_plan

SIZE, ROWS = 6, 48
DESIGN = {
    "seed": 5,
    "factors": {"n": ROWS},
    "fixed": {"g": "rep(seq(12), each=4)", "visit": "rep(seq(4), 12)", "arm": "g % 2"},
    "data": {
        "x": "normal()",
        "z": "normal(x)",
        "w": "uniform(0.5, 2)",
        "y": "normal(x + arm + normal(0, 1, per=g))",
        "sick": "bernoulli(expit(x + normal(0, 1, per=g)))",
        "count": "poisson(exp(1 + 0.3*x))",
        "grade": "categorical([0.4, 0.55, 0.05])",
        "time": "ceiling(10 * exponential(exp(0.5*x)))",
        "died": "bernoulli(0.8)",
        "holed": "where(bernoulli(0.2), NA, y)",
        "flag": "where(bernoulli(0.2), NA, sick)",
    },
}
SLOPE = {"estimates": {"a": "coef.x"}}
OLS = {"family": "normal", "formula": "y ~ x + arm", "estimator": "ols", **SLOPE}
LOGIT = {"family": "bernoulli", "formula": "sick ~ x + arm", **SLOPE}
PROPENSITY = {"ps": {"family": "bernoulli", "formula": "sick ~ x"}, "e": "ps.fit.p"}
FEW = {"resamples": 19}
IMPUTE = {
    "times": 3,
    "cycles": 2,
    "columns": {
        "holed": {"family": "normal", "formula": "holed ~ x + flag", "donors": 3},
        "flag": {"family": "bernoulli", "formula": "flag ~ x + holed"},
    },
}


def middle(data):
    return {"a": {"estimate": data.y.median(), "se": data.y.sem()}}


# Those that `choose` picks among.
OTHERS = {"short": OLS | {"formula": "y ~ x"}, "long": OLS}
EXAMPLES = {
    "least squares": OLS | {"tests": {"t": "y ~ x"}},
    "missing rows": OLS | {"formula": "holed ~ x", "se": "cluster(g + visit)"},
    "logistic": LOGIT | {"interval": "profile", "test": "lr"},
    "categories": {"family": "categorical", "formula": "grade ~ x", "estimates": {"a": "coef[1].x"}},
    "average": LOGIT | {"estimates": {"a": "mean(fit.p(arm=1) - fit.p(arm=0))"}},
    "average of the response": OLS | {"estimates": {"a": "mean(where(arm == 1, y - fit.mean(arm=0), NA))"}},
    "weights": {"family": "poisson", "formula": "count ~ x", "weights": "w", "se": "hc3", **SLOPE},
    "gee": LOGIT | {"estimator": "gee", "correlation": "exchangeable(g)", "se": "cr2(g)"},
    "gee after steps": OLS
    | {"estimator": "gee", "correlation": "ar1(visit | g)", "steps": PROPENSITY, "weights": "1/e"},
    "gls": OLS | {"formula": "holed ~ x", "estimator": "reml", "correlation": "ar1(visit | g)"},
    "mmrm": OLS | {"estimator": "reml", "correlation": "unstructured(visit | g)", "tests": {"t": "y ~ 1"}},
    "meta-analysis": {"procedure": "meta_analysis", "formula": "holed ~ x", "variance": "w", **SLOPE},
    "mixed": {"family": "normal", "formula": "holed ~ x + (1 + x | g) + (1 | visit)", **SLOPE},
    "mixed logistic": LOGIT | {"formula": "flag ~ x + (1 | g)", "tests": {"t": "flag ~ x"}},
    "function": {"function": middle},
    "statistic": {"estimates": {"a": "mean(y) / sd(holed)"}, "se": "stacked"},
    "cox": {"procedure": "cox", "formula": "time ~ x + arm", "event": "died", "tests": {"t": "~ x"}, **SLOPE},
    "weighted cox": {
        "procedure": "cox",
        "formula": "Surv(w/3, time, died) ~ x + flag",
        "weights": "w",
        **SLOPE,
    },
    "kaplan_meier": {
        "procedure": "kaplan_meier",
        "formula": "time ~ arm",
        "event": "died",
        "estimates": {"a": "fit.rmst(time=8, arm=1) - fit.rmst(time=8, arm=0)"},
    },
    "log_rank": {"procedure": "log_rank", "formula": "time ~ flag", "event": "died"},
    **{
        name: {"procedure": name, "formula": "holed ~ sick", "estimates": {"a": "coef.sick"}}
        for name in ("t_test", "welch")
    },
    **{
        name: {"procedure": name, "formula": "holed ~ x", "estimates": {"a": "fit.correlation"}}
        for name in ("pearson", "spearman")
    },
    **{
        name: {"procedure": name, "formula": "holed ~ sick"}
        for name in ("wilcoxon", "kruskal_wallis", "shapiro", "levene")
    },
    **{name: {"procedure": name, "formula": "flag ~ died"} for name in ("chi_square", "fisher")},
    "instruments": OLS | {"instruments": "~ z + arm"},
    "subset": OLS | {"subset": "z > -0.5"},
    "steps": OLS | {"steps": PROPENSITY, "weights": "sick/e + (1 - sick)/(1 - e)"},
    "choose": {"choose": [{"when": "long.p_value.a < 1e-5", "use": "long"}, {"use": "short"}]},
    "lowest": {"choose": {"lowest": "bic", "among": ["short", "long"]}},
    "bootstrap": OLS | {"formula": "holed ~ x", "interval": "bootstrap", "se": "cluster(g)", **FEW},
    "impute": OLS | {"formula": "holed ~ x + flag", "impute": IMPUTE},
}
RANDOM = {"bootstrap", "impute"}
# Two settings of each key. If a method accepts both, they must not give the same results.
SETTINGS = {
    "link": ("log", "identity"),
    "offset": ("0*z", "0.1*z"),
    "trials": (40, 50),
    "event": ("died", "1"),
    "hold": ({"sd": 1}, {"sd": 2}),
    "sd": ("~ 1", "~ z"),
    "estimator": ("ml", "ols"),
    "se": ("hc0", "hc1"),
    "df": (3, 30),
    "interval": ("wald", "t"),
    "test": ("wald", "score"),
    "resamples": (19, 39),
    "subset": ("g > 1", "g > 2"),
    "weights": ("w", "1/w"),
    "instruments": ("~ z + arm", "~ z + w + arm"),
    "correlation": ("independent(g)", "exchangeable(g)"),
    "quadrature": (1, 9),
    "variance": ("w", "2*w"),
    "strata": ("arm", "visit"),
    "entry": ("0*w", "time/2"),
    "ties": ("efron", "breslow"),
    "args": ({"k": 1}, {"k": 2}),
}
every_example = pytest.mark.parametrize("name", EXAMPLES)


def study_of(keys):
    return DESIGN | {"estimands": {"a": {"truth": 0, "h0": 0.1}}, "methods": {"m": keys, **OTHERS}}


def method_of(keys):
    return make_plan(study_of(keys)).scenarios[0].methods["m"]


@cache
def batch():
    return replace(draw(make_plan(study_of(OLS)).scenarios[0], Block(0, SIZE)), pilot=None, levels={})


def results(keys, data):
    request = Request(0.9, {"a": np.array([0.1])}, lambda r: stream(1, r), range(data.size))
    outcome = apply_method(method_of(keys), data, replace(request, streams_of=lambda _: request.streams))
    return np.array([*(outcome.numbers[name] for name in NUMBERS), outcome.status])


@cache
def together(name):
    return results(EXAMPLES[name], batch())


def assert_same(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-8, atol=1e-8)


def test_every_kind_has_an_example(monkeypatch):
    found, find = [], registry.find_kind
    monkeypatch.setattr(read, "find_kind", lambda options: found.append(find(options)) or found[-1])
    for keys in EXAMPLES.values():
        method_of(keys)
    assert [kind.label for kind in registry.KINDS if kind not in found] == []


@every_example
def test_a_fit_alone_equals_that_fit_in_a_batch(name):
    assert (together(name)[-1] < STATUSES.index("not_converged")).mean() > 0.8
    for position in range(SIZE):
        one = slice(position, position + 1)
        assert_same(results(EXAMPLES[name], batch().take(one)), together(name)[:, :, one])


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name not in RANDOM])
def test_fit_gives_what_run_stored(name):
    for position in range(3):
        rows = simstudy.fit_data(
            study_of(EXAMPLES[name]) | {"level": 0.9}, to_frame(batch(), position)
        ).estimates
        rows = rows[rows.method == "m"]
        found = [
            *(rows[field].to_numpy(float, na_value=np.nan) for field in NUMBERS),
            rows.status.map(STATUSES.index),
        ]
        assert_same(np.array(found), together(name)[:, :, position])


@every_example
@pytest.mark.parametrize("value", [0.0, np.inf, np.nan])
def test_a_bad_replicate_harms_no_other(name, value):
    columns = dict(batch().columns)
    for column in DESIGN["data"]:
        array, missing = columns[column].array.copy(), np.zeros((SIZE, ROWS), bool)
        array[2] = value if column in ("x", "y", "time") or value != np.inf else array[2]
        missing |= np.isnan(array)
        columns[column] = replace(columns[column], array=array, missing=missing)
    with np.errstate(all="ignore"):
        found = results(EXAMPLES[name], replace(batch(), columns=columns, whole=frozenset()))
    assert_same(np.delete(found, 2, axis=2), np.delete(together(name), 2, axis=2))


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name not in RANDOM])
def test_the_order_of_the_rows_does_not_matter(name):
    order = np.random.default_rng(1).permutation(ROWS)[None]
    assert_same(
        results(EXAMPLES[name], batch().with_rows(np.arange(SIZE), order, np.array([ROWS]))), together(name)
    )


@every_example
def test_every_key_is_honoured_or_refused(name):
    ignored, data = [], batch().take(slice(0, 3))
    for key, settings in SETTINGS.items():
        try:
            first, second = (results(EXAMPLES[name] | {key: setting}, data) for setting in settings)
        except InputError:
            continue
        if np.allclose(first, second, rtol=1e-9, atol=0, equal_nan=True):
            ignored.append(key)
    assert ignored == []
    with pytest.raises(InputError, match="colour"):
        method_of(EXAMPLES[name] | {"colour": "red"})
