"""A study written from a fit draws data from which that fit comes back."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import optimize, stats

import simstudy
from simstudy import InputError
from simstudy.cli import main
from simstudy.draw.datasets import draw
from simstudy.draw.frames import to_frame
from simstudy.draw.seeds import Block
from simstudy.draw.truths import truths
from simstudy.study.build import make_plan


def pilot():
    rng, n = np.random.default_rng(4), 240
    school, pupil = np.arange(n) // 24, np.arange(n) // 6
    table = pd.DataFrame(
        {"school": school, "pupil": pupil, "visit": np.arange(n) % 6, "arm": 1 * (school > 4)}
    )
    x, hours = rng.normal(size=n), rng.uniform(1, 3, n)
    eta = 0.5 * x + 0.4 * table.arm + rng.normal(0, 0.6, 10)[school]
    slopes = rng.normal(0, 0.7, 40)[pupil] * (1 + x)
    time, end = rng.weibull(1.4, n) * np.exp(-eta), np.minimum(rng.exponential(4, n), 1.5)
    return table.assign(
        x=np.where(np.arange(n) == 7, np.nan, x),
        year=2000 + rng.integers(10, size=n),
        hours=hours,
        kind=rng.choice(["a b", 'c"d', "-e"], n),
        grade=pd.Categorical(rng.choice(["low", "mid", "high"], n), ["low", "mid", "high"]),
        y=eta + slopes + rng.normal(size=n) + rng.normal(0, 0.8, 6)[table.visit],
        sick=1 * (eta > rng.logistic(size=n)),
        count=rng.poisson(hours * np.exp(eta)) * (rng.random(n) > 0.2),
        trials=(trials := rng.integers(3, 12, n)),
        hits=rng.binomial(trials, 1 / (1 + np.exp(-eta))),
        rating=np.digitize(eta + rng.logistic(size=n), [-1, 0, 1]) + 1,
        time=np.minimum(time, end),
        died=1 * (time <= end),
        cost=rng.gamma(2, np.exp(eta)) * (rng.random(n) > 0.1),
    )


PILOT = pilot()
MODELS = [
    ("normal", "y ~ x * kind + grade + I(x > 0) + C(visit)", {"sd": "~ x"}),
    ("normal", "log(hours) ~ year + I(year^2)", {"estimator": "ols"}),
    ("bernoulli", "sick ~ x * arm", {"link": "cloglog"}),
    ("binomial", "hits ~ x", {"trials": "trials", "link": "probit"}),
    ("binomial", "cbind(hits, trials - hits) ~ x", {}),
    ("binomial", "cbind(hits, count + 1) ~ x + (1 | school)", {}),
    ("beta_binomial", "hits ~ x", {"trials": "trials"}),
    ("extended_beta_binomial", "hits ~ 1", {"trials": "trials"}),
    ("poisson", "count ~ x + offset(log(hours))", {}),
    ("negative_binomial", "count ~ x", {"offset": "log(hours)", "size": "~ arm"}),
    ("zero_inflated_poisson", "count ~ x", {"zero": "~ arm"}),
    ("zero_inflated_negative_binomial", "count ~ x", {"hold": {"size": 3}}),
    ("lognormal", "time ~ 0 + kind", {}),
    ("gamma", "hours ~ x", {"link": "inverse"}),
    ("truncated_normal", "time ~ arm", {"lower": 0}),
    ("tweedie", "cost ~ arm", {"hold": {"power": 1.3}}),
    ("categorical", "grade ~ x", {}),
    ("multinomial", "cbind(sick, hits, count) ~ x", {}),
    ("ordinal", "rating ~ x + arm", {}),
    ("exponential", "time ~ x", {}),
    ("weibull", "Surv(time, died) ~ x + arm", {}),
    ("normal", "y ~ x + arm + (1 + x | pupil)", {}),
    ("normal", "y ~ x + (1 | school) + (1 | pupil)", {}),
    ("normal", "y ~ x + (1 + x || pupil) + (1 | visit)", {}),
    ("poisson", "count ~ arm + offset(log(hours)) + (1 | school/pupil)", {}),
    (None, "y ~ x", {"procedure": "meta_analysis", "variance": "hours / 3"}),
]


def written(tmp_path, method, data=PILOT):
    fits = simstudy.fit_data({"methods": {"m": method}}, data)
    return fits.estimates, fits.write_study(tmp_path / "plan.yaml")[0]


def drawn(path, **settings):
    return to_frame(draw(make_plan(path, settings=settings).scenarios[0], Block(0, 1)), 0)


@pytest.mark.parametrize(("family", "formula", "keys"), MODELS)
def test_a_large_draw_gives_the_pilots_estimates_back(tmp_path, family, formula, keys):
    before, path = written(tmp_path, {"formula": formula, **keys} | ({"family": family} if family else {}))
    study = make_plan(path).study
    times = 6 if len(study.factors) > 1 else 40
    data = drawn(path, **{name: times * count for name, count in study.factors.items()})
    again = study.methods["m"].model_dump(exclude_unset=True, exclude={"estimates"})
    again["formula"] = again["formula"].replace("counts", "cbind(`counts[0]`, `counts[1]`, `counts[2]`)")
    after = simstudy.fit_data({"methods": {"m": again}}, data).estimates
    assert list(after.estimand) == list(before.estimand)
    assert (np.abs(after.estimate - before.estimate) <= 4 * after.se).all()
    assert (after.se < before.se).all()
    if "Surv" in formula:
        assert data.event.mean() == pytest.approx(PILOT.died.mean(), abs=0.04)


def test_any_number_of_groups_keeps_the_arms_even_and_the_groups_whole(tmp_path):
    _, path = written(tmp_path, {"family": "normal", "formula": "y ~ arm + visit + (1 | school)"})
    for count in (4, 14):
        schools = drawn(path, n_school=count).groupby("school").arm
        assert (schools.ngroups, schools.first().mean(), set(schools.size())) == (count, 0.5, {24})
    with pytest.raises(InputError, match="whole number"):
        drawn(path, n_school=2.5)


def test_the_methods_estimates_get_their_truths(tmp_path):
    method = {"family": "poisson", "formula": "count ~ x * kind + arm", "tests": {"all": "count ~ 1"}}
    method["estimates"] = {
        "ratio": "exp(coef.arm)",
        "gap": "fit.mean(x=-1, kind='a b', arm=1) - fit.mean(x=1 + 1, kind='-e', arm=0)",
        "average": "mean(fit.mean(arm=1) - fit.mean)",
    }
    study = {"estimands": {"ratio": {"truth": 1, "h0": 1}}, "methods": {"m": method}}
    fits = simstudy.fit_data(study, PILOT)
    plan = make_plan(fits.write_study(tmp_path / "plan.yaml")[0], settings={"n": 50_000})
    true = truths(plan.scenarios[0], draw(plan.scenarios[0], Block(0, 1)))
    for row, tolerance in zip(fits.estimates.itertuples(), (1e-4, 1e-4, 0.03), strict=False):
        assert true[row.estimand].item() == pytest.approx(row.estimate, tolerance)
    assert plan.study.estimands["ratio"].h0 == 1 and plan.study.methods["m"].tests == method["tests"]


def test_from_the_command_line_to_the_t_tests_sample_size(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = [
        "fit",
        "--family",
        "normal",
        "--estimator",
        "ols",
        "--values",
        "-1,0.5,2",
        "--write-study",
        "p.yaml",
    ]
    assert "simstudy solve p.yaml" in CliRunner().invoke(main, command).output
    assert "may have your edits" in CliRunner().invoke(main, command).output
    exact = optimize.brentq(
        lambda n: stats.nct.sf(stats.t.isf(0.025, n - 1), n - 1, n**0.5 / 3) - 0.8, 5, 500
    )
    found = simstudy.solve("p.yaml", jobs=1, progress=False).iloc[0]
    assert abs(found.solution - exact) < 4 * found.mcse < 8


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"formula": "sick ~ scale(x)"}, "whole data set"),
        ({"se": "cluster(school)"}, "independent rows"),
        ({"estimator": "quasi"}, "no distribution"),
        ({"weights": "hours", "se": "hc0"}, "weighted"),
        ({"subset": "x > 0"}, "only from a likelihood"),
        ({"formula": "I(x > 0) ~ x"}, "no finite estimate"),
    ],
)
def test_refusals_leave_no_file(tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        written(tmp_path, {"family": "bernoulli", "formula": "sick ~ x"} | keys)
    assert not list(tmp_path.iterdir())
