"""The contract that every registered family keeps. A new family needs only an entry in CASES."""

from dataclasses import dataclass

import numpy as np
import pytest
from fitting import data_sets, fit_all, simulate
from scipy import special, stats

from simstudy.families.base import Observed
from simstudy.families.counting import log_rising, trigamma
from simstudy.families.links import LINKS, LOGIT, change_scale
from simstudy.families.registry import FAMILIES


def beta_binomial(y, trials, p, gamma):
    return stats.betabinom.logpmf(y, trials, p / gamma, (1 - p) / gamma)


def urn(y, trials, p, gamma):
    def rising(a, m):
        return np.prod(a + gamma * np.arange(m))

    masses = [special.comb(trials, k) * rising(p, k) * rising(1 - p, trials - k) for k in range(trials + 1)]
    return np.log(np.array(masses) / sum(masses))[y.astype(int)]


def compound_poisson(y, mean, dispersion, power):
    events, rate = np.arange(1, 3000)[:, None], mean ** (2 - power) / (dispersion * (2 - power))
    shape, scale = (2 - power) / (power - 1), dispersion * (power - 1) * mean ** (power - 1)
    terms = stats.poisson.logpmf(events, rate) + stats.gamma.logpdf(y + (y == 0), events * shape, scale=scale)
    return np.where(y == 0, -rate, special.logsumexp(terms, axis=0))


def truncated(y, mean, sd, lower, upper):
    return stats.truncnorm.logpdf(y, (lower - mean) / sd, (upper - mean) / sd, mean, sd)


def with_extra_zeros(plain, y, zero):
    return np.log(zero * (y == 0) + (1 - zero) * np.exp(plain))


def negative_binomial(y, mean, size):
    return stats.nbinom.logpmf(y, size, size / (size + mean))


def proportional_odds(y, location, thresholds):
    return np.log(np.diff(stats.logistic.cdf([-np.inf, *thresholds, np.inf], location)))[y.astype(int)]


@dataclass
class Case:
    """An independent log-density, parameter values to try, and the first parameter given a covariate x."""

    density: object
    points: list
    regression: str
    slope: str = "coef.x"


SHARES = "[1, exp(0.2 + 0.4*x), exp(-0.3*x)] / (1 + exp(0.2 + 0.4*x) + exp(-0.3*x))"
CASES = {
    "normal": Case(lambda y, mean, sd: stats.norm.logpdf(y, mean, sd), [{"mean": 1, "sd": 2}], "0.4*x"),
    "bernoulli": Case(stats.bernoulli.logpmf, [{"p": 0.3}], "expit(0.4*x)"),
    "binomial": Case(
        lambda y, trials, p: stats.binom.logpmf(y, trials, p),
        [{"trials": 10, "p": 0.3}, {"trials": 5000, "p": 0.99}, {"trials": 120_000, "p": 0.99999}],
        "expit(0.4*x)",
    ),
    "poisson": Case(
        lambda y, mean: stats.poisson.logpmf(y, mean),
        [{"mean": 3}, {"mean": 900}, {"mean": 1e5}],
        "exp(0.4*x)",
    ),
    "beta_binomial": Case(
        beta_binomial,
        [
            {"trials": 10, "p": 0.3, "gamma": 0.2},
            {"trials": 4000, "p": 0.6, "gamma": 0.002},
            {"trials": 120_000, "p": 0.3, "gamma": 0.2},
        ],
        "expit(0.4*x)",
    ),
    "extended_beta_binomial": Case(
        urn,
        [{"trials": 6, "p": 0.45, "gamma": -0.03}, {"trials": 10, "p": 0.3, "gamma": 0.2}],
        "expit(0.4*x)",
    ),
    "negative_binomial": Case(
        negative_binomial,
        [
            {"mean": 3, "size": 2},
            {"mean": 0.5, "size": 300},
            {"mean": 2e4, "size": 0.7},
            {"mean": 2e5, "size": 3},
            {"mean": 1e5, "size": 5e3},
        ],
        "exp(1 + 0.4*x)",
    ),
    "zero_inflated_poisson": Case(
        lambda y, mean, zero: with_extra_zeros(stats.poisson.logpmf(y, mean), y, zero),
        [{"mean": 3, "zero": 0.3}, {"mean": 0.5, "zero": 0.02}, {"mean": 900, "zero": 0.9}],
        "exp(1 + 0.4*x)",
    ),
    "zero_inflated_negative_binomial": Case(
        lambda y, mean, zero, size: with_extra_zeros(negative_binomial(y, mean, size), y, zero),
        [{"mean": 3, "zero": 0.3, "size": 2}, {"mean": 40, "zero": 0.05, "size": 0.4}],
        "exp(2 + 0.4*x)",
    ),
    "ordinal": Case(
        proportional_odds,
        [
            {"location": 0.3, "thresholds": [-1, 0.2, 1.5]},
            {"location": -1, "thresholds": [-2, -1.5, -1, 0, 0.5]},
        ],
        "0.4*x",
    ),
    "lognormal": Case(
        lambda y, meanlog, sdlog: stats.lognorm.logpdf(y, sdlog, scale=np.exp(meanlog)),
        [{"meanlog": 1, "sdlog": 0.7}],
        "0.4*x",
    ),
    "gamma": Case(
        lambda y, mean, shape: stats.gamma.logpdf(y, shape, scale=mean / shape),
        [{"mean": 3, "shape": 2}, {"mean": 3, "shape": 0.2}, {"mean": 3, "shape": 2000}],
        "exp(0.4*x)",
    ),
    "truncated_normal": Case(
        truncated,
        [
            {"mean": 1, "sd": 1, "lower": -1, "upper": np.inf},
            {"mean": 1, "sd": 2, "lower": -np.inf, "upper": -9},
            {"mean": 0, "sd": 2, "lower": -1, "upper": 3},
            {"mean": 0, "sd": 2, "lower": -np.inf, "upper": np.inf},
        ],
        "1 + 0.4*x",
    ),
    "tweedie": Case(
        compound_poisson,
        [
            {"mean": 2, "dispersion": 1.5, "power": 1.5},
            {"mean": 2, "dispersion": 1, "power": 1.05},
            {"mean": 2, "dispersion": 1, "power": 1.95},
            {"mean": 50, "dispersion": 0.05, "power": 1.4},
            {"mean": 5, "dispersion": 0.3, "power": 1.7},
        ],
        "exp(0.4*x)",
    ),
    "categorical": Case(lambda y, p: np.log(p)[y.astype(int)], [{"p": [0.2, 0.3, 0.5]}], SHARES, "coef[1].x"),
    "multinomial": Case(
        lambda y, trials, p: stats.multinomial.logpmf(y, trials, p),
        [{"trials": 6, "p": [0.2, 0.3, 0.5]}, {"trials": 120_000, "p": [0.2, 0.3, 0.5]}],
        SHARES,
        "coef[1].x",
    ),
    "exponential": Case(lambda y, rate: stats.expon.logpdf(y, scale=1 / rate), [{"rate": 2}], "exp(0.4*x)"),
    "weibull": Case(
        lambda y, rate, shape: stats.weibull_min.logpdf(y, shape, scale=rate ** (-1 / shape)),
        [{"rate": 2, "shape": 1.5}],
        "exp(0.4*x)",
    ),
}
POINTS = [
    pytest.param(name, point, id=f"{name}-{i}")
    for name in FAMILIES
    for i, point in enumerate(CASES[name].points)
]


def sampled(name, point, rows):
    """Draws, the same as the family sees them, and the predictors on the working scales."""
    family = FAMILIES[name]
    given = {key: np.asarray(value, float)[None, None] for key, value in point.items()}
    y = family.sample(np.random.default_rng(3), (1, rows), given)
    known = {p.name: given[p.name] for p in family.parameters if p.known}
    known |= {"event": np.ones((1, 1))} if family.censored else {}
    if name == "ordinal":  # the lowest threshold is held at 0
        lowest, *others = given["thresholds"].T
        return y[0], Observed(y), [each - lowest for each in (given["location"], *others)]
    eta = []
    for parameter in family.estimated:
        value = given[parameter.name]
        eta += (
            list(np.log(value / value[..., :1]).T[1:]) if parameter.rank else [parameter.scale.forward(value)]
        )
    return y[0], Observed(family.response(y, 3), known), eta


def terms(name, observed, eta):
    with np.errstate(all="ignore"):
        return FAMILIES[name].terms(observed, eta)


@pytest.mark.parametrize(("name", "point"), POINTS)
def test_density_agrees_with_scipy(name, point):
    y, observed, eta = sampled(name, point, 200)
    ours = terms(name, observed, eta).value + FAMILIES[name].constant(observed)
    np.testing.assert_allclose(ours[0], CASES[name].density(y, **point), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("spread", [1, 300])
def test_the_bernoulli_likelihood_holds_at_extreme_log_odds(spread):
    _, observed, _ = sampled("bernoulli", {"p": 0.5}, 203)
    eta = spread * np.random.default_rng(1).normal(size=(1, 203))
    with np.errstate(over="ignore"):
        total = terms("bernoulli", observed, [eta]).value.sum(axis=1)
    assert total == pytest.approx(special.log_expit(eta * (2 * observed.y - 1)).sum(), rel=1e-12)


@pytest.mark.parametrize("by_row", [False, True])
@pytest.mark.parametrize(("name", "point"), POINTS)
def test_derivatives_agree_with_finite_differences(name, point, by_row):
    _, observed, eta = sampled(name, point, 50)
    eta = [np.broadcast_to(value, (1, 50 if by_row else 1)) for value in eta]
    at = terms(name, observed, eta)
    for i in range(len(eta)):
        h = 1e-4 / np.sqrt(np.abs(at.information[i, i]).mean() + 1)
        up, down = (terms(name, observed, [v + s * h * (j == i) for j, v in enumerate(eta)]) for s in (1, -1))
        pairs = [(at.score[i], (up.value - down.value) / (2 * h))]
        pairs += [(at.information[j, i], (down.score[j] - up.score[j]) / (2 * h)) for j in range(i + 1)]
        for analytic, numeric in pairs:
            analytic, numeric = np.broadcast_arrays(analytic, numeric)
            np.testing.assert_allclose(analytic, numeric, atol=1e-5 * np.abs(numeric).max() + 1e-7)


@pytest.mark.parametrize(("name", "point"), POINTS)
def test_score_has_mean_zero_and_the_information_as_its_variance(name, point):
    rows = 40_000
    _, observed, eta = sampled(name, point, rows)
    at = terms(name, observed, eta)
    with np.errstate(all="ignore"):
        expected = FAMILIES[name].expected(observed, eta)

    def assert_mean_zero(values):
        assert abs(values.mean()) <= 4.5 * values.std() / np.sqrt(rows) + 1e-12

    for (i, j), information in at.information.items():
        assert_mean_zero(at.score[i])
        assert_mean_zero(at.score[i] * at.score[j] - information)
        assert_mean_zero(at.score[i] * at.score[j] - expected[i, j])


def regression(name, n):
    family, case = FAMILIES[name], CASES[name]
    first, *others = family.estimated
    point = {key: str(value) for key, value in case.points[0].items()}
    arguments = ", ".join(f"{key}={value}" for key, value in (point | {first.name: case.regression}).items())
    known = {p.name: point[p.name] for p in family.parameters if p.known}
    estimates = {"slope": case.slope} | {p.name: f"fit.{p.name}" + "[1]" * p.rank for p in others}
    return {
        "factors": {"n": n},
        "data": {"x": "uniform(-1.5, 1.5)", "y": f"{name}({arguments})"},
        "estimands": {"slope": 0.4} | {p.name: point[p.name] + "[1]" * p.rank for p in others},
        "methods": {"m": {"family": name, "formula": "y ~ x", "estimates": estimates, **known}},
    }


@pytest.mark.parametrize("name", FAMILIES)
def test_simulation_recovers_the_parameters_with_nominal_coverage(name):
    replicates = 400
    for _, rows in simulate(regression(name, 600), replicates).groupby("estimand"):
        assert (rows.status == "ok").mean() > 0.99
        assert abs((rows.estimate - rows.truth).mean()) < 0.35 * rows.estimate.std()
        assert abs(rows.covers.mean() - 0.95) < 4 * np.sqrt(0.95 * 0.05 / replicates)


def small_samples(name, n, replicates):
    study = regression(name, n)
    data, method = data_sets(n, replicates, **study["data"]), study["methods"]["m"]
    if name == "multinomial":
        data = {"x": data["x"], **{f"y{k}": data["y"][..., k] for k in range(3)}}
        method["formula"] = "cbind(y0, y1, y2) ~ x"
    return data, list(method.pop("estimates").values()), method


@pytest.mark.parametrize("name", FAMILIES)
def test_a_fit_alone_equals_the_fit_in_a_batch(name):
    data, estimates, method = small_samples(name, 14, 25)
    together = fit_all(data, *estimates, **method)
    for r in range(25):
        if name == "categorical" and len(set(data["y"][r])) < 3:
            continue  # alone, it has fewer categories
        alone = fit_all({key: values[r] for key, values in data.items()}, *estimates, **method)
        assert list(alone.status) == list(together.loc[[r]].status)
        for column in ("estimate", "se", "loglik"):
            np.testing.assert_allclose(alone[column], together.loc[[r], column], rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("name", FAMILIES)
def test_small_samples_seldom_fail_and_are_never_large_finite_numbers(name):
    data, estimates, method = small_samples(name, 10, 400)
    table = fit_all(data, *estimates, **method)
    assert table.status.isin(["not_converged", "singular", "error"]).mean() < 0.01
    assert table.estimate[np.isfinite(table.estimate)].abs().max() < 1e5


@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize("name", FAMILIES)
def test_the_scale_of_the_data_does_not_matter(name, scale):
    data, estimates, method = small_samples(name, 60, 20)
    plain = fit_all(data, estimates[0], **method)
    data = data | {"x": data["x"] * scale}
    unit = 1 / scale
    if not FAMILIES[name].discrete:
        data["y"] = data["y"] * scale
        method |= {key: f"{method[key]} * {scale}" for key in ("lower", "upper") if key in method}
        unit = 1 if name in ("normal", "truncated_normal") else unit
    scaled = fit_all(data, estimates[0], **method)
    np.testing.assert_allclose(scaled[["estimate", "se"]], plain[["estimate", "se"]] * unit, rtol=2e-6)


@pytest.mark.parametrize("name", LINKS)
def test_link_derivatives(name):
    link, eta, h = LINKS[name], np.linspace(0.1, 0.9, 5), 1e-6
    eta = -eta if name == "log" else 1 + eta if name == "inverse" else eta
    np.testing.assert_allclose(link.forward(link.inverse(eta)), eta)
    for function, slope in ((link.inverse, link.slope), (link.slope, link.curvature)):
        np.testing.assert_allclose((function(eta + h) - function(eta - h)) / (2 * h), slope(eta), atol=1e-8)
    at, up, down = (change_scale(eta + step, link, LOGIT) for step in (0, h, -h))
    np.testing.assert_allclose(at[0], special.logit(link.inverse(eta)))
    np.testing.assert_allclose(at[1:], (np.array(up) - down)[:2] / (2 * h), rtol=1e-6, atol=1e-8)


def test_rising_sums_agree_with_term_by_term_sums():
    for m in (0, 1, 2, 7, 300, 20_000):
        for t in (0, 1e-12, 1e-7, 0.019 / max(m, 1), 0.021 / max(m, 1), 0.3, 1e4, -0.9 / max(m, 1)):
            j = np.arange(m)
            exact = np.log1p(t * j).sum(), (j / (1 + t * j)).sum(), -((j / (1 + t * j)) ** 2).sum()
            ours = log_rising(np.full((1, 2), float(t)), np.full((1, 2), float(m)))
            np.testing.assert_allclose(np.array(ours)[:, 0, 0], exact, rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("name", FAMILIES)
def test_parameters_that_are_not_numbers_spoil_their_own_replicate_alone(name):
    _, observed, eta = sampled(name, CASES[name].points[0], 50)
    both = terms(name, observed, [np.concatenate([value, value * np.nan]) for value in eta]).value
    np.testing.assert_allclose(both[:1], terms(name, observed, eta).value)
    assert np.isnan(both[1]).all()


def test_trigamma_agrees_with_scipy():
    x = np.geomspace(1e-6, 1e9, 200)
    np.testing.assert_allclose(trigamma(x), special.polygamma(1, x), rtol=1e-13)
