"""Generalised linear mixed models, against R and against the likelihood written out."""

import numpy as np
import pytest
from fitting import data_sets, fit, fit_all
from mixed_support import DATA, from_r, indicators
from pytest import approx
from scipy import special, stats

RESPONSES = {"bernoulli": "sick", "binomial": "hits", "poisson": "count", "negative_binomial": "count"}
INVERSE_LINKS = {
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
}
X = np.column_stack([np.ones(112), DATA["x"]])


def generalised(family, terms, *estimates, data=DATA, **keys):
    keys |= {"trials": "N"} if family == "binomial" else {}
    return fit_all(data, *estimates, family=family, formula=f"{RESPONSES[family]} ~ {terms}", **keys)


def log_mass(link, size):
    """Each row's, as a function of η."""
    if link == "log":
        return lambda eta: stats.nbinom.logpmf(DATA["count"], size, size / (size + np.exp(eta)))
    return lambda eta: stats.binom.logpmf(DATA["hits"], DATA["N"], INVERSE_LINKS[link](eta))


def laplace(mass, fixed, v):
    u, step = np.zeros(v.shape[1]), 0.02
    for _ in range(9):
        around = mass(fixed + v @ u + step * np.arange(-3, 4)[:, None])
        score = np.array([-1, 9, -45, 0, 45, -9, 1]) @ around / (60 * step)
        weight = np.array([2, -27, 270, -490, 270, -27, 2]) @ around / (-180 * step**2)
        hessian = v.T * weight @ v + np.eye(len(u))
        u += np.linalg.solve(hessian, v.T @ score - u)
    return around[3].sum() - u @ u / 2 - np.linalg.slogdet(hessian)[1] / 2


def assert_is_maximum(found, loglik):
    point, steps = found.estimate.to_numpy(), 0.01 * np.diag(found.se)
    slopes = [loglik(point + each) - loglik(point - each) for each in steps]
    curvature = np.zeros(steps.shape)
    for i, j in zip(*np.tril_indices(len(point)), strict=True):
        along, across = steps[i] + steps[j], steps[i] - steps[j]
        rise = loglik(point + along) + loglik(point - along) - loglik(point + across) - loglik(point - across)
        curvature[i, j] = curvature[j, i] = -rise / 4e-4
    assert loglik(point) == approx(found.loglik.iloc[0], abs=1e-6)
    assert slopes == approx(np.zeros(len(point)), abs=2e-6)
    assert np.diag(np.linalg.inv(curvature)) == approx(1, abs=3e-3)


@pytest.mark.parametrize("r", from_r("generalised"), ids=lambda r: f"{r.family} {r.random} {r.nodes}")
def test_lme4_agrees(r):
    found = generalised(r.family, f"t + x + {r.random}", "coef.t", quadrature=int(r.nodes)).iloc[0]
    assert found.loglik == approx(r.loglik, abs=1e-6)
    assert found.estimate == approx(r.estimate, abs=1e-4)


@pytest.mark.parametrize("link", [*INVERSE_LINKS, "log"])
def test_the_fit_is_the_maximum_of_laplaces_approximation_with_its_whole_hessian(link):
    family, more = ("negative_binomial", ["fit.size"]) if link == "log" else ("binomial", [])
    names = "coef.Intercept", "coef.x", "random_sd.g", 'random_sd["x | g"]', 'random_sd["h:k"]', *more
    found = generalised(family, "x + (1 + x || g) + (1 | h:k)", *names, link=link)
    parts = indicators(DATA["g"]), indicators(DATA["g"]) * X[:, 1:], indicators(3 * DATA["h"] + DATA["k"])

    def loglik(point):
        v = np.hstack([sd * part for sd, part in zip(point[2:], parts, strict=False)])
        return laplace(log_mass(link, point[-1]), X @ point[:2], v)

    assert_is_maximum(found, loglik)


@pytest.mark.parametrize("link", ["probit", "log"])
def test_quadrature_gives_the_integral(link):
    family, more = ("negative_binomial", ["fit.size"]) if link == "log" else ("binomial", [])
    found = generalised(
        family, "x + (1 | g)", "coef.Intercept", "coef.x", "random_sd.g", *more, link=link, quadrature=25
    )
    u = np.linspace(-6, 6, 121)[:, None]

    def loglik(point):
        by_group = np.maximum(log_mass(link, point[-1])(X @ point[:2] + point[2] * u), -1e3) @ indicators(
            DATA["g"]
        )
        return special.logsumexp(by_group + stats.norm.logpdf(u), b=0.1, axis=0).sum()

    assert_is_maximum(found, loglik)


def test_without_variation_between_groups_it_is_the_plain_regression():
    data = {
        "g": np.repeat(np.arange(5), 6),
        "x": np.tile(np.arange(6.0), 5),
        "y": np.tile([1, 2, 2, 3, 3, 5], 5),
    }
    plain = fit(data, "coef.x", family="poisson", formula="y ~ x + offset(log(1 + x))")
    for family in ("poisson", "negative_binomial"):
        found = fit(data, "coef.x", family=family, formula="y ~ x + offset(log(1 + x)) + (1 | g)")
        assert found.status == "boundary"
        assert (found.estimate, found.se, found.loglik) == approx(
            (plain.estimate, plain.se, plain.loglik), rel=2e-5
        )
    assert fit(data, "fit.size", family="negative_binomial", formula="y ~ x + (1 | g)").estimate == np.inf


@pytest.mark.parametrize("family", ["bernoulli", "poisson", "negative_binomial"])
def test_an_arm_with_no_events_has_an_infinite_effect_and_leaves_the_rest_to_the_other(family):
    response = RESPONSES[family]
    data = DATA | {response: DATA[response] * (1 - DATA["t"])}
    effect, *others = generalised(
        family, "t + x + (1 | g)", "coef.t", "coef.x", "random_sd.g", data=data
    ).itertuples()
    assert (effect.status, effect.estimate, effect.p_value) == ("infinite", -np.inf, 1)
    control = {name: values[DATA["t"] == 0] for name, values in data.items()}
    alone = generalised(family, "x + (1 | g)", "coef.x", "random_sd.g", data=control)
    for mine, theirs in zip(others, alone.itertuples(), strict=True):
        assert (mine.estimate, mine.se, mine.loglik) == approx(
            (theirs.estimate, theirs.se, theirs.loglik), rel=1e-4
        )
    ratio = generalised(family, "t + x + (1 | g)", "coef.t", data=data, test="lr").iloc[0]
    reduced = generalised(family, "x + (1 | g)", "coef.x", data=data).loglik.item()
    assert ratio.p_value == approx(stats.chi2.sf(2 * (ratio.loglik - reduced), 1), rel=1e-5)


def test_complete_separation_is_infinite():
    data = DATA | {"sick": np.array([DATA["x"] > 0.2, np.zeros(112)])}
    assert set(
        generalised(
            "bernoulli", "x + (1 | g)", "fit.p(x=9) / (1 - fit.p(x=9)) + coef.x", "random_sd.g", data=data
        ).status
    ) == {"infinite"}


@pytest.mark.parametrize("nodes", [1, 15])
def test_groups_that_separate_the_responses_have_an_infinite_sd(nodes):
    g, x = np.repeat(np.arange(30), 2), np.tile([0.0, 1], 30)
    pure, never_down = g % 3 == 0, (g % 3 == 0) | ((g % 6 == 1) & (x == 1))
    found = generalised(
        "bernoulli",
        "x + (1 | g)",
        "random_sd.g",
        "coef.x",
        data={"g": g, "x": x, "sick": np.array([pure, never_down])},
        quadrature=nodes,
    )
    assert set(found.status) == {"infinite"}
    assert list(found.estimate[:2]) == [np.inf] * 2 and not np.isfinite(found.estimate).any()


def test_an_effect_for_each_row_needs_more_than_one_trial():
    data = DATA | {"g": np.arange(112)}
    found = {
        family: generalised(family, "x + (1 | g)", "coef.x", data=data).status.item() for family in RESPONSES
    }
    assert (found["bernoulli"], found["binomial"], found["poisson"]) == ("singular", "ok", "ok")


def test_a_variance_is_tested_on_the_mixture():
    full = generalised("bernoulli", "x + (1 | g)", tests={"groups": "~ x"}, quadrature=9).iloc[0]
    plain = fit(DATA, "coef.x", family="bernoulli", formula="sick ~ x")
    assert full.p_value == approx(stats.chi2.sf(2 * (full.loglik - plain.loglik), 1) / 2, rel=1e-6)


@pytest.mark.parametrize("family", ["bernoulli", "negative_binomial"])
def test_small_awkward_designs_converge_alone_as_in_a_batch(family):
    eta = "x + normal(0, 1, per=g)"
    data = data_sets(
        40,
        150,
        g="categorical([0.3, 0.3, 0.1, 0.1, 0.1, 0.05, 0.05])",
        h="categorical([0.5, 0.3, 0.2])",
        x="where(bernoulli(0.1), NA, normal())",
        sick=f"bernoulli(expit({eta}))",
        count=f"poisson(exp({eta}))",
    )
    together = generalised(family, "x + (1 + x | g) + (1 | g:h)", "coef.x", data=data)
    assert set(together.status) <= {"ok", "boundary", "infinite"}
    for position in range(8):
        one = {name: values[position] for name, values in data.items()}
        (alone,) = generalised(family, "x + (1 + x | g) + (1 | g:h)", "coef.x", data=one).itertuples()
        assert alone[1:8] == approx(tuple(together.iloc[position][:7]), abs=1e-8, nan_ok=True)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_huge_counts_show_each_groups_effect_exactly(family):
    rng, g = np.random.default_rng(1), np.repeat(np.arange(12), 6)
    effects, x = rng.normal(size=(10, 12)), rng.normal(size=(10, 72))
    data = {"g": g, "x": x, "count": rng.poisson(np.exp(14 + effects[:, g] + 0.2 * x))}
    found = generalised(family, "x + (1 | factor(g))", "random_sd.g", data=data)
    assert found.estimate.to_numpy() == approx(effects.std(axis=1), abs=1e-3)
