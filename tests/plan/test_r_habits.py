"""What someone who knows R types either works, or gets the line to type."""

import numpy as np
import pytest
from fitting import data_sets
from scipy import stats

from simstudy import InputError


def drawn(text, n=20):
    return data_sets(n, 2, y=text)["y"]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("Poisson(lambda=3)", "poisson(mean=3)"),
        ("uniform(min=1, max=3)", "uniform(low=1, high=3)"),
        ("binomial(size=4, prob=plogis(1))", "binomial(trials=4, p=expit(1))"),
        ("negative_binomial(mu=3, size=2)", "negative_binomial(mean=3, size=2)"),
        ("beta(shape1=2, shape2=qlogis(0.9))", "beta(a=2, b=logit(0.9))"),
        (
            "ifelse(normal() > 0, pmin(t(3), 1), pmax(0, 1))",
            "where(normal() > 0, minimum(t(3), 1), maximum(0, 1))",
        ),
        ("normal(mean(normal(), na.rm=TRUE))", "normal(mean(normal()))"),
    ],
)
def test_both_spellings_draw_the_same_data(theirs, ours):
    assert np.array_equal(drawn(theirs), drawn(ours))


def advice(text):
    with pytest.raises(InputError) as caught:
        drawn(text)
    return str(caught.value).split("Write: ")[1].split(" (or ")[0]


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        ("2 + 3*rnorm(n)", "2 + 3*normal(mean=0, sd=1)"),
        ("rnorm(n, rnorm(1, 5), sd = 2)", "normal(mean=normal(mean=5, sd=1, per=replicate), sd=2)"),
        ("rbinom(n, 1, plogis(-1 + runif(n, max=2)))", "bernoulli(p=plogis(-1 + uniform(low=0, high=2)))"),
        ("rnbinom(n, mu=3, size=2)", "negative_binomial(mean=3, size=2)"),
        ("rep(c(0, 1), each=n/2)", "rep([0, 1], each=n/2)"),
        ("normal(n)", "normal()"),
        ("normal(n, 0, 1) + binomial(n, 0.5)", "normal(0, 1) + binomial(n, 0.5)"),
        ("binomial(n, 1, 0.5)", "binomial(1, 0.5)"),
        ("t(n, df=3)", "t(df=3)"),
    ],
)
def test_the_line_to_type_is_built_from_the_users_and_runs(typed, line):
    assert advice(typed) == line
    assert drawn(line).shape[1] == 20


@pytest.mark.parametrize(
    ("typed", "law"),
    [
        ("rgamma(n, 2, 1 + 2)", stats.gamma(2, scale=1 / 3)),
        ("rgamma(n, 1 + 1, scale=3)", stats.gamma(2, scale=3)),
        ("rweibull(n, 1 + 1, 2 + 1)", stats.weibull_min(2, scale=3)),
        ("rnbinom(n, 3, 0.1 + 0.2)", stats.nbinom(3, 0.3)),
    ],
)
def test_a_line_in_other_parameters_has_the_same_distribution(typed, law):
    values = drawn(advice(typed), 20_000)
    assert (values.mean(), values.std()) == pytest.approx((law.mean(), law.std()), rel=0.03)


@pytest.mark.parametrize("text", ["binomial(n, 0.5)", "chisq(n)", "t(n)", "normal(mean=n)", "poisson(n / 2)"])
def test_n_may_be_trials_or_degrees_of_freedom_or_named(text):
    assert np.isfinite(drawn(text)).all()


def test_an_argument_cannot_be_given_in_both_spellings():
    with pytest.raises(InputError, match="given mean twice"):
        drawn("poisson(mean=1, lambda=2)")
