"""A user's own likelihood, against the built-in families, whose derivatives are exact, and SciPy."""

import pickle

import numpy as np
import pytest
from fitting import data_sets, fit_all
from scipy import optimize, special, stats

from simstudy import InputError
from simstudy.draw.seeds import Block
from simstudy.execution.block import DrawnBlock
from simstudy.methods.apply import apply_method
from simstudy.methods.likelihood.maximum_likelihood import fit_model
from simstudy.methods.likelihood.problem import build_problem
from simstudy.outcome import Status
from simstudy.study.build import make_plan


def normal(y, mean, sd):
    return -0.5 * ((y - mean) / sd) ** 2 - np.log(sd) - 0.5 * np.log(2 * np.pi)


def gamma(y, mean, shape):
    rate = shape / mean
    return shape * np.log(rate) + (shape - 1) * np.log(y) - rate * y - special.gammaln(shape)


def lognormal(y, meanlog, sdlog):
    return normal(np.log(y), meanlog, sdlog) - np.log(y)


def poisson(y, mean):
    return y * np.log(mean) - mean - special.gammaln(y + 1)


def binomial(y, p, trials):
    ways = special.gammaln(trials + 1) - special.gammaln(y + 1) - special.gammaln(trials - y + 1)
    return ways + special.xlogy(y, p) + special.xlog1py(trials - y, -p)


def weibull(y, rate, shape, event):
    return event * np.log(rate * shape * y ** (shape - 1)) - rate * y**shape


def cauchy(y, location, scale):
    return -np.log(np.pi * scale) - np.log1p(((y - location) / scale) ** 2)


DOMAINS = {
    normal: {"mean": "real", "sd": "positive"},
    gamma: {"mean": "positive", "shape": "positive"},
    lognormal: {"meanlog": "real", "sdlog": "positive"},
    poisson: {"mean": "positive"},
    binomial: {"p": "probability"},
    weibull: {"rate": "positive", "shape": "positive"},
    cauchy: {"location": "real", "scale": "positive"},
}


def drawn(function, y, options=None, family=None, size=20):
    options = {"formula": "y ~ x", "estimates": {"b": "coef.x", "a": "coef.Intercept"}} | (options or {})
    own = {"function": function, "parameters": DOMAINS.get(function)} | (family or {})
    methods = {"own": {"family": own} | options}
    if function in DOMAINS and function is not cauchy:
        methods["ours"] = {"family": function.__name__} | options
    study = {
        "seed": 5,
        "factors": {"n": 60},
        "data": {"x": "normal(0, 1)", "seen": "bernoulli(0.8)", "y": y},
        "estimands": dict.fromkeys(options["estimates"], 0),
        "methods": methods,
    }
    return DrawnBlock(pickle.loads(pickle.dumps(make_plan(study).scenarios[0])), Block(0, size))


def assert_same_fits(held):
    own, ours = (held.fit(name, range(held.batch.size)) for name in ("own", "ours"))
    assert (own.status == ours.status).all()
    np.testing.assert_allclose(own.numbers["se"], ours.numbers["se"], rtol=1e-6)
    for name in ("estimate", "lower", "upper"):
        assert (np.abs(own.numbers[name] - ours.numbers[name]) < 1e-5 * ours.numbers["se"]).all()
    np.testing.assert_allclose(own.numbers["loglik"], ours.numbers["loglik"], atol=1e-6)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize(
    ("function", "y", "options"),
    [
        (normal, "normal(2 + x, 1)", {}),
        (normal, "normal(1000 + x, 1)", {"se": "hc1"}),
        (normal, "normal(x, exp(x))", {"sd": "~ x"}),
        (gamma, "gamma(mean=exp(x), shape=3)", {}),
        (lognormal, "lognormal(x, 0.5)", {}),
        (weibull, "weibull(rate=exp(x), shape=1.5)", {"event": "seen"}),
    ],
)
def test_it_agrees_with_the_built_in_family_on_any_scale(function, y, options, scale):
    held = drawn(function, f"{scale} * {y}", options)
    assert_same_fits(held)
    own, ours = (
        build_problem(each.procedure.model, each.procedure.frame(held.batch)).model
        for each in held.scenario.methods.values()
    )
    with np.errstate(all="ignore"):
        theta = fit_model(ours)[0][1].theta
        mine, theirs = theta.copy(), ours.predictors[1]
        mine[:, 2:] = np.log(theirs.link.inverse(theta[:, 2:]))
        points = own.evaluate(mine), ours.evaluate(theta)
    variances = [np.linalg.inv(each.information).diagonal(0, 1, 2)[:, :2] for each in points]
    np.testing.assert_allclose(*np.sqrt(variances), rtol=1e-6)


@pytest.mark.parametrize(
    ("function", "y", "options"),
    [
        (poisson, "poisson(exp(x))", {}),
        (poisson, "poisson(1e4 * exp(x/10))", {"offset": "x/20"}),
        (binomial, "binomial(5, expit(x))", {"trials": 5}),
        (binomial, "binomial(5, expit(x))", {"trials": 5, "link": "probit"}),
        (normal, "where(seen, normal(x, 1), NA)", {}),
        (normal, "normal(x, 1)", {"hold": {"sd": 2}}),
        (gamma, "gamma(mean=exp(x), shape=3)", {"interval": "profile"}),
        (gamma, "gamma(mean=2, shape=3)", {"formula": "y ~ 1", "estimates": {"k": "fit.shape"}}),
    ],
)
def test_it_takes_the_options_of_a_built_in_family(function, y, options):
    assert_same_fits(drawn(function, y, options))


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_cauchy_fits_reach_scipys_maximum_with_the_exact_information(scale):
    held = drawn(cauchy, f"{scale} * (3 + t(1))", {"formula": "y ~ 1", "estimates": {"m": "fit.location"}})
    outcome = held.fit("own", range(20))
    for position, y in enumerate(held.batch.columns["y"].array[:5] / scale):
        location, spread = optimize.fmin(
            stats.cauchy.nnlf, [np.median(y), 1], (y,), xtol=1e-9, ftol=1e-14, disp=False
        )
        z = (y - location) / spread
        cross = (4 * z / (1 + z**2) ** 2).sum()
        information = [
            [(2 * (1 - z**2) / (1 + z**2) ** 2).sum(), cross],
            [cross, (4 * z**2 / (1 + z**2) ** 2).sum()],
        ]
        wanted = [location, spread * np.sqrt(np.linalg.inv(information)[0, 0])]
        got = [outcome.numbers[name][0, position] / scale for name in ("estimate", "se")]
        np.testing.assert_allclose(got, wanted, rtol=1e-6)


def test_a_fit_alone_equals_that_fit_in_its_batch():
    held = drawn(cauchy, "x + t(1)")
    together = held.fit("own", range(20))
    assert not together.failed.any()
    alone = apply_method(
        held.scenario.methods["own"], held.batch.take(slice(4, 5)), held.request("own", range(1))
    )
    for name in ("estimate", "se"):
        np.testing.assert_allclose(alone.numbers[name][:, 0], together.numbers[name][:, 4], rtol=1e-8)


def test_an_estimate_that_does_not_exist_is_not_a_number():
    held = drawn(poisson, "poisson(0.01)", {"formula": "y ~ 1", "estimates": {"a": "coef.Intercept"}})
    outcome, empty = held.fit("own", range(20)), held.batch.columns["y"].array.sum(axis=1) == 0
    assert empty.any()
    assert (np.isfinite(outcome.numbers["estimate"][0]) == ~empty).all()


def test_an_exception_spoils_only_its_own_replicate():
    def strict(y, mean, sd):
        if (y > 3).any():
            raise ValueError("an outlier")
        return normal(y, mean, sd)

    held = drawn(strict, "normal(0.5, 1)", family={"parameters": DOMAINS[normal]})
    outcome, outlier = held.fit("own", range(20)), (held.batch.columns["y"].array > 3).any(axis=1)
    assert 0 < outlier.sum() < 20
    assert (outcome.status[0] == np.where(outlier, Status.ERROR, Status.OK)).all()
    assert "ValueError: an outlier" in outcome.texts


def test_start_chooses_between_two_maxima():
    def squared(y, root):
        return normal(y, root**2, 1)

    options = {"formula": "y ~ 1", "estimates": {"r": "fit.root"}}
    for sign in (-1, 1):
        held = drawn(
            squared, "normal(4, 1)", options, {"parameters": {"root": "real"}, "start": {"root": sign}}
        )
        wanted = sign * np.sqrt(held.batch.columns["y"].array.mean(axis=1))
        np.testing.assert_allclose(held.fit("own", range(20)).numbers["estimate"][0], wanted)


@pytest.mark.parametrize(
    ("function", "family", "words"),
    [
        (normal, {"parameters": {"mean": "real", "sd": "postive"}}, 'Did you mean "positive"'),
        (normal, {"parameters": {"mean": "real"}}, 'cannot be filled: unknown name "sd"'),
        (normal, {"parameters": {"mu": "real", "sd": "positive"}}, 'unknown parameter "mu"'),
        (normal, {"start": {"sd": 0}}, "not inside the domain"),
        (lambda y, m: -((y - m) ** 2).sum(), {"parameters": {"m": "real"}}, "not their sum"),
        (lambda y, m: 0 if y < m else 1, {"parameters": {"m": "real"}}, "called with NumPy arrays"),
    ],
)
def test_a_mistake_is_explained(function, family, words):
    with pytest.raises(InputError, match=words):
        drawn(function, "normal(0, 1)", family=family)


def negative_binomial(y, mean, size):
    ways = special.gammaln(y + size) - special.gammaln(size) - special.gammaln(y + 1)
    return ways + size * np.log(size / (size + mean)) + y * np.log(mean / (size + mean))


def test_a_parameter_that_runs_off_is_at_its_limit_and_can_be_tested_there():
    data = data_sets(20, 60, y="negative_binomial(mean=2, size=5)")
    own = {"function": negative_binomial, "parameters": {"mean": "positive", "size": "positive"}}
    theirs, ours = (
        fit_all(data, "1 / fit.size", family=family, formula="y ~ 1", test="lr", h0=0, interval="profile")
        for family in (own, "negative_binomial")
    )
    assert set(ours.status) == {"ok", "boundary"}
    assert theirs.status.tolist() == ours.status.tolist()
    columns = ["estimate", "lower", "upper", "p_value", "loglik"]
    assert theirs[columns].to_numpy() == pytest.approx(ours[columns].to_numpy(), abs=1e-3)


def test_separation_is_found_as_the_built_in_family_finds_it():
    data = data_sets(10, 400, x="round(10 * normal()) / 10", y="bernoulli(expit(2 * x))")
    own = {"function": binomial, "parameters": DOMAINS[binomial]}
    theirs, ours = (
        fit_all(data, "coef.x", family=each, trials=1, formula="y ~ x") for each in (own, "binomial")
    )
    assert (ours.status == "infinite").sum() > 50
    assert theirs.estimate.tolist() == pytest.approx(ours.estimate.tolist(), 1e-5, 1e-6, nan_ok=True)
