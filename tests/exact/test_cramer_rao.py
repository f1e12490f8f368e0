"""The Cramér-Rao bound, against closed forms, and its absence where a method's model is not the true one."""

import numpy as np
import pytest
from exactly import exact_values, study
from scipy import integrate, special, stats

X = {"x": "normal(0, 2)"}


def bound(folder, data, truth, estimate, family, formula="y ~ 1", **options):
    document = study({"n": 20}, data, truth, estimate, family=family, formula=formula, **options)
    found = exact_values(document, folder, "cramer_rao")
    if found:
        assert found["empirical_se"] ** 2 == pytest.approx(found["variance"])
    return found.get("variance")


@pytest.mark.parametrize(
    ("data", "truth", "estimate", "family", "options", "per_row"),
    [
        ("binomial(10, 0.25)", 0.25, "fit.p", "binomial", {"trials": 10}, 0.25 * 0.75 / 10),
        ("bernoulli(0.25)", 0.25, "fit.p", "binomial", {"trials": 1, "link": "cloglog"}, 0.25 * 0.75),
        ("bernoulli(0.5)", 0, "coef.Intercept", "bernoulli", {}, 4),
        ("poisson(3)", "exp(-3)", "exp(-fit.mean)", "poisson", {}, 3 * np.exp(-6)),
        ("poisson(6)", 3, "exp(coef.Intercept)", "poisson", {"offset": "log(2)"}, 1.5),
        ("normal(1e6, 1e-3)", 1e6, "fit.mean", "normal", {}, 1e-6),
        ("normal(1, 3)", 9, "fit.sd^2", "normal", {"estimator": "ols"}, 2 * 81),
        ("1 - 2 * normal(1, 3) / 4", 0.5, "fit.mean", "normal", {}, 2.25),
        ("exponential(2)", 2, "fit.rate", "exponential", {}, 4),
        ("weibull(rate=2, shape=3)", 3, "fit.shape", "weibull", {}, 9 * 6 / np.pi**2),
        ("gamma(mean=2, shape=3)", 3, "fit.shape", "gamma", {}, 1 / (special.polygamma(1, 3) - 1 / 3)),
        ("gamma(mean=2, shape=3)", 2, "fit.mean", "gamma", {"hold": {"shape": 3}}, 4 / 3),
        ("lognormal(0, 1)", "exp(0.5)", "exp(fit.meanlog + fit.sdlog^2/2)", "lognormal", {}, 1.5 * np.e),
        ("categorical([0.5, 0.3, 0.2])", 0.2, "fit.p[0] - fit.p[1]", "categorical", {}, 0.8 - 0.04),
        ("multinomial(5, [0.5, 0.3, 0.2])", 0.2, "fit.p[2]", "multinomial", {}, 0.16 / 5),
    ],
)
def test_closed_forms(tmp_path, data, truth, estimate, family, options, per_row):
    found = bound(tmp_path, data, truth, estimate, family, **options)
    assert found == pytest.approx(per_row / 20, rel=1e-8, abs=0)


def test_a_fixed_design(tmp_path):
    data = {"x": "seq(1, 20)", "e": "normal(0, 3)", "y": "1 + 0.5 * x + e"}
    found = bound(tmp_path, data, 0.5, "coef.x", "normal", "y ~ x")
    assert found == pytest.approx(9 / (20 * np.var(np.arange(20))))


def test_information_is_averaged_over_redrawn_covariates(tmp_path):
    def moment(power):
        return integrate.quad(
            lambda x: x**power * stats.logistic.pdf(0.5 * x - 1) * stats.norm.pdf(x, 0, 2), -20, 20
        )[0]

    information = 20 * np.array([[moment(0), moment(1)], [moment(1), moment(2)]])
    found = bound(tmp_path, {**X, "y": "bernoulli(expit(0.5*x - 1))"}, 0.5, "coef.x", "bernoulli", "y ~ x")
    assert found == pytest.approx(np.linalg.inv(information)[1, 1], rel=0.025)


@pytest.mark.parametrize(
    ("data", "family", "per_row"),
    [
        ("negative_binomial(mean=3, size=2)", "negative_binomial", 3 + 9 / 2),
        ("tweedie(mean=3, dispersion=2, power=1.5)", "tweedie", 2 * 3**1.5),
    ],
)
def test_observed_information_is_averaged_over_draws(tmp_path, data, family, per_row):
    assert bound(tmp_path, data, 3, "fit.mean", family) == pytest.approx(per_row / 20, rel=0.025)


@pytest.mark.parametrize(
    ("data", "truth", "estimate", "family", "options"),
    [
        ("binomial(10, 0.3)", 3, "fit.mean", "poisson", {}),
        ("binomial(10, 0.3)", 0.3, "fit.p", "binomial", {"trials": 11}),
        ("binomial(2, 0.001)", 0.001, "fit.p", "bernoulli", {}),
        ("binomial(10, 0)", 0, "fit.p", "binomial", {"trials": 10}),
        ("beta_binomial(10, 0.3, 0)", 0.3, "fit.p", "beta_binomial", {"trials": 10}),
        ("normal(1, 2)", 2, "fit.mean", "normal", {}),
        ("normal(1, 2)", 1, "fit.mean", "normal", {"hold": {"sd": 1}}),
        ("normal(1, 2, per=replicate)", 1, "fit.mean", "normal", {}),
        ("1 + ar1(0.5)", 1, "fit.mean", "normal", {}),
        ("normal(normal(1, 1), 2)", 1, "fit.mean", "normal", {}),
        ("1 / normal(1, 2)", 1, "fit.mean", "normal", {}),
        ("truncated_normal(1, 2, lower=0)", 1, "fit.mean", "truncated_normal", {"lower": -1}),
        ({"d": "bernoulli(0.5)", "y": "exponential(2)"}, 2, "fit.rate", "exponential", {"event": "d"}),
        ({"u": "normal(0, 1, per=replicate)", "y": "normal(u, 1)"}, 0, "fit.mean", "normal", {}),
        ({"e": "normal(0, 1)", "y": "e * abs(e)"}, 0, "fit.mean", "normal", {}),
        ({**X, "y": "normal(x, 1)"}, 0, "fit.mean", "normal", {}),
        ({**X, "y": "normal(x, exp(x))"}, 1, "coef.x", "normal", {"formula": "y ~ x"}),
        ({**X, "y": "bernoulli(pnorm(x))"}, 1, "coef.x", "bernoulli", {"formula": "y ~ x"}),
        ({"y": "normal(0, 1)", "x": "normal(y, 1)"}, 0, "coef.x", "normal", {"formula": "y ~ x"}),
        (
            {"e": "normal(0, 1)", "x": "normal(e, 1)", "y": "x + e"},
            1,
            "coef.x",
            "normal",
            {"formula": "y ~ x"},
        ),
        ({"x": "t(1)", "y": "normal(x, 1)"}, 1, "coef.x", "normal", {"formula": "y ~ x"}),
        ({**X, "z": "2 * x", "y": "normal(0, 1)"}, 0, "coef.x", "normal", {"formula": "y ~ x + z"}),
    ],
    ids=str,
)
def test_no_bound_unless_the_model_is_true_and_regular(tmp_path, data, truth, estimate, family, options):
    assert bound(tmp_path, data, truth, estimate, family, **options) is None


def test_information_that_depends_on_the_data_is_averaged_though_the_design_is_fixed(tmp_path):
    counts = np.arange(400)

    def logpmf(size):
        return stats.nbinom.logpmf(counts, size, size / (size + 4))

    score = (logpmf(2 + 1e-5) - logpmf(2 - 1e-5)) / 2e-5
    found = bound(tmp_path, "negative_binomial(mean=4, size=2)", 2, "fit.size", "negative_binomial")
    assert found == pytest.approx(1 / (20 * np.exp(logpmf(2)) @ score**2), rel=0.03)


def test_a_users_likelihood_is_not_the_true_model_for_sharing_its_name(tmp_path):
    def normal(y, mean, sd):  # a Cauchy's
        return -np.log(np.pi * sd) - np.log1p(((y - mean) / sd) ** 2)

    family = {"function": normal, "parameters": {"mean": "real", "sd": "positive"}}
    assert bound(tmp_path, "normal(0, 1)", 0, "fit.mean", family) is None
