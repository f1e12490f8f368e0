"""What a mixed model refuses, how it describes itself, and how it is resampled."""

import numpy as np
import pytest
from fitting import fit, fit_all
from mixed_support import DATA
from pytest import approx

import simstudy
from simstudy import InputError
from simstudy.plan.description import Aims
from simstudy.study.build import open_study
from simstudy.study.methods import read_methods
from simstudy.study.validate import validate

MODEL = {"family": "normal", "formula": "y ~ x + (1 + x | g)", "estimates": {"a": "coef.x"}}
LOGIT = {"family": "bernoulli", "formula": "sick ~ x + (1 | g)"}


def fitted(**keys):
    return simstudy.fit_data({"methods": {"m": MODEL | keys}}, DATA)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"family": "gamma"}, "cannot have random effects"),
        ({"estimator": "ols"}, "unknown estimator"),
        ({"link": "log"}, "unknown link"),
        ({"quadrature": 5}, "takes no quadrature"),
        ({"sd": "~ x"}, "takes no sd"),
        ({"se": "cluster(g)"}, "unknown se"),
        ({"interval": "profile"}, "unknown interval"),
        ({"weights": "w"}, "add se: model"),
        ({"estimator": "ml", "df": "kenward_roger"}, "needs the estimator reml"),
        ({"formula": "y ~ x + (1 | g) + (x | g)"}, "same random effect twice"),
        ({"formula": "y ~ x + (1 | g) + (1 | h)", "interval": "bootstrap"}, "groups that cross"),
        ({"estimates": {"a": "random_sd.h"}}, "unknown grouping"),
        ({"estimates": {"a": 'random_sd["z | g"]'}}, r'It has: random_sd.g, random_sd\["x \| g"\]'),
        ({"estimates": {"a": "random_cor.g"}}, "write random_cor"),
        ({"formula": "y ~ (x || g)", "estimates": {"a": 'random_cor["1, x | g"]'}}, "not correlated"),
        ({"estimates": {"a": "fit.mean(x=1, g=2)"}}, "no such covariate"),
        ({"estimates": {"a": "mean(y - fit.mean)"}}, "Use se: bootstrap"),
        ({"tests": {"t": "~ x + (1 | h)"}}, "has a random effect that"),
        ({"tests": {"t": "~ x + (1 | g)"}, "test": "wald"}, "cannot drop random effects"),
        (LOGIT | {"df": "satterthwaite"}, "does not apply"),
        (LOGIT | {"estimator": "reml"}, "unknown estimator"),
        (LOGIT | {"weights": "w"}, "takes no weights"),
        (LOGIT | {"formula": "sick ~ x + (x | g)", "quadrature": 5}, "one random effect"),
        (LOGIT | {"formula": "sick ~ x + (0 + a | g)", "quadrature": 5}, "one random effect"),
        (LOGIT | {"formula": "count ~ x + (1 | g)"}, "the response must be 0 or 1"),
    ],
)
def test_refusals(keys, words):
    with pytest.raises(InputError, match=words):
        fitted(**keys)


def test_real_data_show_every_parameter_under_the_name_that_picks_it():
    study = {"methods": {"m": {"family": "normal", "formula": "y ~ x + (1 + x | g) + (1 | g:k)"}}}
    found = simstudy.fit_data(study, DATA).estimates
    names = ["random_sd.g", 'random_sd["x | g"]', 'random_cor["1, x | g"]', 'random_sd["g:k"]']
    assert list(found.estimand) == ["Intercept", "x", *names, "sd"]
    again = fit_all(DATA, *names[:3], 'random_sd["1 | k:g"]', **study["methods"]["m"])
    assert again.estimate.to_numpy() == approx(found.estimate[2:6].to_numpy())


def test_the_description_says_how_each_test_is_made():
    tests = {"fixed": "~ (1 + x | g)", "slope": "~ x + (1 | g)", "both": "~ (1 | g)"}
    text = fitted(df="kenward_roger", tests=tests).applied[0].method.describe(Aims()).text
    for words in (
        "the linear mixed model y ~ x + (1 + x | g), fitted by restricted maximum likelihood",
        "Kenward and Roger's F test (fixed)",
        "a restricted likelihood-ratio test (slope) against ~ x + (1 | g), on an equal mixture",
        "(both refitted by maximum likelihood), on the plain chi-square, which is conservative",
    ):
        assert words in text


def test_the_bootstrap_resamples_the_outermost_groups():
    rng, g = np.random.default_rng(1), np.repeat(np.arange(12), 6)
    data = {"g": g, "k": np.tile([0, 0, 1, 1, 2, 2], 12), "y": rng.normal(size=72) + rng.normal(0, 3, 12)[g]}
    found = fit(data, "coef.Intercept", family="normal", formula="y ~ 1 + (1 | g/k)", se="bootstrap")
    assert found.se == approx(data["y"].reshape(12, 6).mean(axis=1).std() / np.sqrt(12), rel=0.07)


@pytest.mark.parametrize(
    "keys",
    [
        {"family": "normal", "formula": "y ~ x + (1 + x | g) + (1 | h)"},
        {"family": "lognormal", "formula": "exp(y) ~ x + (1 | g)", "weights": "w"},
        {"family": "binomial", "formula": "hits ~ x + (1 + x | g)", "trials": "N"},
        {"family": "negative_binomial", "formula": "count ~ x + (1 | g)"},
    ],
)
def test_the_parametric_bootstrap_draws_new_effects(keys):
    names = "coef.Intercept", "coef.x"
    drawn = fit_all(DATA, *names, **keys, se="bootstrap", resampling="parametric", resamples=300)
    assert drawn.se.to_numpy() == approx(fit_all(DATA, *names, **keys, se="model").se.to_numpy(), rel=0.15)


def test_resampling_subjects_keeps_the_items_that_cross_them():
    rng, g, h = np.random.default_rng(2), np.repeat(np.arange(10), 6), np.tile(np.arange(6), 10)
    y = rng.normal(size=10)[g] + 5 * rng.normal(size=6)[h] + rng.normal(0, 0.1, 60)
    keys = {"family": "normal", "formula": "y ~ 1 + (1 | g) + (1 | h)", "resampling": "cluster(g)"}
    found = fit({"g": g, "h": h, "y": y}, "random_sd.h", **keys, interval="bootstrap", resamples=99)
    assert (found.lower, found.upper) == approx([y.reshape(10, 6).mean(axis=0).std(ddof=1)] * 2, rel=0.02)


def test_only_an_estimate_of_spread_gets_that_caveat():
    estimates = {"slope": "coef.random_dose", "spread": "random_sd.g"}
    method = {"family": "normal", "formula": "y ~ random_dose + (1 | g)", "estimates": estimates}
    source, problems = open_study({"methods": {"m": method}})
    columns = ["y", "random_dose", "g"]
    methods = read_methods(validate(source, problems), {}, columns, source, problems, process=None)
    assert list(methods["m"].describe(Aims()).caveats) == ["spread"]
