"""One sample's likelihood and the models over its data, against closed forms and SciPy."""

import numpy as np
import pytest
from scipy import optimize, stats

import simstudy
from simstudy.families.moments import MOMENTS
from simstudy.families.registry import FAMILIES


def numbers(values):
    return np.array(values, float)


def typed(**columns):
    return {name: " ".join(map(repr, np.asarray(values).tolist())) for name, values in columns.items()}


def test_the_fish_of_the_lecture(asker):
    ask = asker("fish")
    question = ask.about["questions"][0]
    y = numbers(question["data"]["y"].split(","))
    sample = ask("sample", data=question["data"], searches=True)
    phi, (binomial, poisson) = numbers(sample["likelihood"]["values"]), sample["likelihood"]["curves"]
    counts = numbers(sample["picture"]["points"])
    for curve, model, score, se in [
        (binomial, lambda p: stats.binom(10, p), 87 / phi - 213 / (1 - phi), np.sqrt(0.29 * 0.71 / 300)),
        (poisson, lambda p: stats.poisson(10 * p), 87 / phi - 300, np.sqrt(0.29 / 300)),
    ]:

        def loglik(values, model=model):
            return model(numbers(values)[:, None]).logpmf(y).sum(axis=1) - model(0.29).logpmf(y).sum()

        assert phi[curve["top"]] == 0.29
        assert curve["loglik"] == pytest.approx(loglik(phi), abs=1e-3)
        assert curve["score"] == pytest.approx(score, rel=6e-3, abs=1e-3)
        assert curve["quadratic"] == pytest.approx(-(((phi - 0.29) / se) ** 2) / 2, abs=0.01)
        assert loglik(curve["interval"]) == pytest.approx([-1.9207] * 2, abs=0.005)
        assert numbers(curve["models"])[:, 0] == pytest.approx(model(phi[:, None]).pmf(counts), abs=1e-3)
        for values, heights, best in curve["grid"]:
            assert heights == pytest.approx(loglik(values), abs=0.01)
            assert best == loglik(values).argmax()
        assert values[best] == 0.29
        assert "one parameter" in curve["surface"]["absent"]
    visited = numbers([step["value"] for step in poisson["newton"]])
    assert visited[1:] == pytest.approx((visited + (87 / visited - 300) / (87 / visited**2))[:-1], abs=2e-5)
    assert visited[-1] == pytest.approx(0.29, abs=1e-4) and len(visited) > 2
    assert [sample["results"][name]["se"] for name in ("binomial", "poisson")] == ["0.026", "0.031"]
    assert sample["picture"]["heights"] == pytest.approx([np.mean(y == k) for k in counts], abs=1e-3)


def test_the_judges_ratios_and_an_estimate_on_the_boundary(asker):
    ask = asker("judges")
    for question, ratio in zip(ask.about["questions"], (0.3512, 0.3512**10), strict=False):
        found = ask("sample", data=question["data"], settings=question["settings"], at=0.5)["likelihood"]
        (curve,) = found["curves"]
        assert curve["methods"] == ["wald", "wilson", "profile"]
        assert np.exp(curve["loglik"][found["values"].index(0.5)]) == pytest.approx(ratio, rel=2e-3)
    found = ask("sample", data={"women": "0"}, searches=True)["likelihood"]
    p, (curve,) = numbers(found["values"]), found["curves"]
    assert curve["loglik"] == pytest.approx(8 * np.log1p(-p), abs=1e-3)
    assert curve["score"] == pytest.approx(-8 / (1 - p), rel=6e-3)
    assert (p[curve["top"]], curve["newton"], curve["models"][0][0][0]) == (0, [], pytest.approx(1, abs=0.01))


@pytest.mark.parametrize("shift", [0, 1e5])  # which makes the fit change its coordinates
def test_the_surface_of_a_slope_and_a_variance(asker, shift):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(3, 12)) + np.array([[0], [shift], [0]])
    y = x[0] + rng.normal(size=12)
    sample = asker("variance")("sample", data=typed(x1=x[0], x2=x[1], x3=x[2], y=y), searches=True)
    (curve,) = sample["likelihood"]["curves"]
    others = np.c_[np.ones(12), x[1] - shift, x[2]]
    across, upward = (each - others @ np.linalg.lstsq(others, each)[0] for each in (x[0], y))
    slope = across @ upward / (across @ across)

    def loglik(b, variance):
        return -6 * np.log(variance) - ((upward - np.outer(b, across)) ** 2).sum(axis=1) / 2 / variance

    variance = np.mean((upward - slope * across) ** 2)
    surface, peak = curve["surface"], loglik(slope, variance)
    assert (surface["names"], surface["peak"]) == (["slope", "sigma2"], pytest.approx([slope, variance]))
    assert len(surface["contours"]) == 5
    for each in surface["contours"]:
        falls = loglik(each["x"], numbers(each["y"])) - peak
        assert falls == pytest.approx(np.log(each["ratio"]), rel=0.08, abs=0.02)
    values = numbers(sample["likelihood"]["values"])
    assert curve["loglik"] == pytest.approx(loglik(slope, values) - peak, abs=1e-3)
    assert numbers(curve["models"])[:, 1, 0] == pytest.approx(np.sqrt(values), abs=0.02)


def test_a_profile_moves_the_other_parameter_too(asker):
    y = np.random.default_rng(2).gamma(2, 5, 25)
    sample = asker("skewed")("sample", data=typed(y=y), methods=["gamma"])
    (curve,), points = sample["likelihood"]["curves"], numbers(sample["picture"]["points"])

    def best(mean):
        return optimize.minimize_scalar(
            lambda k: -stats.gamma.logpdf(y, k, scale=mean / k).sum(), bounds=(0.1, 20)
        )

    for place in (0, 17, -1):
        found = best(mean := sample["likelihood"]["values"][place])
        assert curve["loglik"][place] == pytest.approx(best(y.mean()).fun - found.fun, abs=1e-3)
        density = stats.gamma.pdf(points, found.x, scale=mean / found.x)
        assert curve["models"][place][0] == pytest.approx(density, abs=5e-4)


def test_survival_curves(asker):
    study = {
        "seed": 3,
        "factors": {"n": 40},
        "data": {
            "arm": "bernoulli(0.5)",
            "t": "exponential(exp(-arm))",
            "time": "minimum(t, 2)",
            "died": "t < 2",
        },
        "estimands": {"effect": -1},
        "methods": {
            "m": {
                "family": "exponential",
                "formula": "time ~ arm",
                "event": "died",
                "estimates": {"effect": "coef.arm"},
            }
        },
    }
    rng = np.random.default_rng(3)
    time, died, arm = rng.integers(1, 9, 30) / 4, rng.integers(2, size=30), np.arange(30) % 2
    ask = asker(study)
    sample = ask("sample", data=typed(arm=arm, time=time, died=died))
    (curve,), picture = sample["likelihood"]["curves"], sample["picture"]
    for group, (times, shares, _) in enumerate(picture["steps"]):
        own = arm == group
        known = stats.ecdf(stats.CensoredData.right_censored(time[own], died[own] == 0)).sf
        last = dict(zip(times, shares, strict=True))
        assert list(last.values()) == pytest.approx(known.evaluate(list(last)), abs=1e-3)
        fitted = np.exp(-died[own].sum() / time[own].sum() * numbers(picture["points"]))
        assert curve["models"][curve["top"]][group] == pytest.approx(fitted, abs=6e-3)
    truth = ask("sample")["picture"]["truth"]
    assert numbers(truth["curves"]) == pytest.approx(
        np.exp(-np.outer(np.exp([0, -1]), truth["points"])), abs=0.01
    )


def test_the_truth_and_the_data_are_the_processs(asker, configs, tmp_path):
    fish = asker("fish")("sample", replicate=137)["picture"]
    assert fish["truth"]["curves"][0] == pytest.approx(stats.binom.pmf(fish["points"], 10, 0.25), abs=0.004)
    simstudy.run(
        configs / "fish.yaml", tmp_path, replicates=200, jobs=1, report=False, settings={"n": 30, "phi": 0.25}
    )
    y = simstudy.replay(tmp_path, scenario=1, replicate=137).data["y"]
    assert fish["heights"] == pytest.approx([np.mean(y == k) for k in fish["points"]], abs=1e-3)

    truth = asker("heteroskedasticity")("sample", settings={"spread": 0.5})["picture"]["truth"]
    x, (mean, sd) = numbers(truth["points"]), truth["curves"]
    assert (mean, sd) == (pytest.approx(1 + x / 2, abs=0.12), pytest.approx(np.exp(x / 2), rel=0.04))


def test_a_response_that_is_not_made_from_its_covariate_has_its_conditional_mean_as_truth(asker):
    study = {
        "seed": 1,
        "factors": {"n": 50},
        "data": {"y": "normal(0, 1)", "x": "y + normal(0, 1)"},
        "estimands": {"slope": 0.5},
        "methods": {"m": {"family": "normal", "formula": "y ~ x", "estimates": {"slope": "coef.x"}}},
    }
    truth = asker(study)("sample")["picture"]["truth"]
    assert truth["curves"][0] == pytest.approx(numbers(truth["points"]) / 2, abs=0.1)


def test_categories_get_their_shares(asker):
    sample = asker("shares")("sample", data={"vote": "0 0 0 1 1 2 0 1 0 0"}, estimand="leader")
    (curve,) = sample["likelihood"]["curves"]
    leader = numbers(sample["likelihood"]["values"])
    expected = np.c_[leader, (1 - leader) * 0.75, (1 - leader) * 0.25]
    assert numbers(curve["models"])[:, 0] == pytest.approx(expected, abs=2e-3)


VALUES = {
    "mean": 1.5,
    "sd": 2,
    "p": 0.3,
    "trials": 7,
    "gamma": 0.2,
    "size": 3,
    "zero": 0.2,
    "shape": 1.7,
    "rate": 0.6,
    "meanlog": 0.2,
    "sdlog": 0.5,
    "lower": 1,
    "upper": 6,
    "dispersion": 1.3,
    "power": 1.4,
}


@pytest.mark.parametrize(
    "name", [name for name, each in FAMILIES.items() if not any(p.rank for p in each.parameters)]
)
def test_every_familys_moments_are_those_of_its_draws(name):
    given = {each.name: np.full((1, 1), VALUES[each.name], float) for each in FAMILIES[name].parameters}
    y = FAMILIES[name].sample(np.random.default_rng(1), (1, 200_000), given)
    assert np.ravel(MOMENTS[name](given)) == pytest.approx([y.mean(), y.var()], rel=0.025)
