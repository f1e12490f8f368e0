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
        ("2 + 3*rnorm(n)", "2 + 3*normal(mean=0, sd=1)"),
        ("rnorm(n, rnorm(1, 5), sd = 2)", "normal(mean=normal(mean=5, sd=1, per=replicate), sd=2)"),
        ("rbinom(n, 1, plogis(-1 + runif(n, max=2)))", "bernoulli(p=expit(-1 + uniform(low=0, high=2)))"),
        ("rnbinom(n, mu=3, size=2)", "negative_binomial(mean=3, size=2)"),
        ("sample(0:1, n, replace = TRUE)", "bernoulli(p=0.5)"),
        ("as.numeric(normal() > 0 & !(t(3) > 0))", "1*(normal() > 0 and not (t(3) > 0))"),
        ("normal(mean(normal(), na.rm=TRUE))", "normal(mean(normal()))"),
    ],
)
def test_both_spellings_draw_the_same_data(theirs, ours):
    assert np.array_equal(drawn(theirs), drawn(ours))


def advice(text):
    with pytest.raises(InputError) as caught:
        drawn(text)
    return str(caught.value).split("Write: ")[1].split(" (or ")[0].split(". That")[0]


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        ("sample(rep(0:1, n/2))", "(rep(0:1, n/2))[rank(uniform(0, 1)) - 1]"),
        ("mvrnorm(n, c(0, 0), matrix(c(1, .5, .5, 2), 2))", "mvnormal(mean=c(0, 0), cov=[[1, .5], [.5, 2]])"),
        ("matrix(c(1, 2, 3, 4, 5, 6), ncol=3)[0, 1] + t(3)", """'[[1, 3, 5], [2, 4, 6]][0, 1] + t(3)'"""),
        ("MASS::mvrnorm(n, c(0, 0), diag(2))[, 2]", "mvnormal(mean=c(0, 0), cov=diag(2))[1]"),
        ("normal() > 1 | t(3) > 1", "normal() > 1 or t(3) > 1"),
        ("round(t(3) + 1, 2)", "(round((t(3) + 1)*10^2)/10^2)"),
        ("normal(n)", "normal()"),
        ("normal(n, 0, 1) + binomial(n, 0.5)", "normal(0, 1) + binomial(n, 0.5)"),
        ("binomial(n, 1, 0.5)", "binomial(1, 0.5)"),
        ("t(n, df=3)", "t(df=3)"),
    ],
)
def test_the_line_to_type_is_built_from_the_users_and_runs(typed, line):
    assert advice(typed) == line
    assert drawn(line.strip("'")).shape[1] == 20


@pytest.mark.parametrize(
    ("typed", "law"),
    [
        ("rgamma(n, 2, 1 + 2)", stats.gamma(2, scale=1 / 3)),
        ("rgamma(n, 1 + 1, scale=3)", stats.gamma(2, scale=3)),
        ("rweibull(n, 1 + 1, 2 + 1)", stats.weibull_min(2, scale=3)),
        ("rnbinom(n, 3, 0.1 + 0.2)", stats.nbinom(3, 0.3)),
        ("weibull(shape=2, scale=2 + 1)", stats.weibull_min(2, scale=3)),
        ("gamma(shape=2, rate=1 + 2)", stats.gamma(2, scale=1 / 3)),
        ("exponential(mean=1 + 2)", stats.expon(scale=3)),
        ("normal(mean=5, var=4)", stats.norm(5, 2)),
        ("sample(c(1, 5), n, TRUE, prob = c(3, 1))", stats.rv_discrete(values=([1, 5], [0.75, 0.25]))),
        ("sample(1:12, size = n, replace = TRUE)", stats.randint(1, 13)),
    ],
)
def test_other_parameters_give_the_same_distribution(typed, law):
    values = drawn(typed if typed.startswith(("r", "sample")) else advice(typed), 20_000)
    assert (values.mean(), values.std()) == pytest.approx((law.mean(), law.std()), rel=0.03)


@pytest.mark.parametrize("text", ["binomial(n, 0.5)", "chisq(n)", "t(n)", "normal(mean=n)", "poisson(n / 2)"])
def test_n_may_be_trials_or_degrees_of_freedom_or_named(text):
    assert np.isfinite(drawn(text)).all()


@pytest.mark.parametrize(
    "text",
    [
        "rnorm(5)",
        "rt(n, 3, ncp=1)",
        "rnorm(n, 0, 1, 2)",
        "rgamma(n, shape=runif(n))",
        "c(rnorm(n), rnorm(n))",
        "normal(0, 1 | n)",
        "as.integer(normal())",
    ],
)
def test_what_would_not_mean_what_it_does_in_r_is_refused(text):
    with pytest.raises(InputError):
        drawn(text)


@pytest.mark.parametrize(
    ("text", "in_r"),
    [
        ("1:4 - 1", [0, 1, 2, 3]),
        ("-1:2", [-1, 0, 1, 2]),
        ("2*0:3", [0, 2, 4, 6]),
        ("(2*0):3", [0, 1, 2, 3]),
        ("1:2^2", [1, 2, 3, 4]),
        ("3 * 1:4 %% 2", [3, 0, 3, 0]),
        ("(3 * 1:4) %% 2", [1, 0, 1, 0]),
        ("12 / 4:7 %/% 2 %% 4", [6, 6, 4, 4]),
        ("c(rep(0, n - 3), 5:6, n)", [0, 5, 6, 4]),
    ],
)
def test_operators_bind_as_in_r(text, in_r):
    assert drawn(text, 4)[0].tolist() == in_r


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("sign(x - 2)", [-1, 0, 1]), ("tanh(x)", np.tanh([1, 2, 3])), ("lag(x)", [np.nan, 1, 2])],
)
def test_a_function_that_is_absent_is_spelt_out(typed, expected):
    with pytest.raises(InputError) as caught:
        data_sets(3, 1, x="1:3", y=typed)
    line = str(caught.value).split("Write: ")[1]
    np.testing.assert_allclose(data_sets(3, 1, x="1:3", y=line)["y"][0], expected)


@pytest.mark.parametrize(
    "text", ["sample(1:100, n)", "rnorm(n) + sample(rep(0:1, each=n), n)", "sample(9, 5)"]
)
def test_no_shuffle_is_offered_for_a_part_of_a_longer_vector(text):
    with pytest.raises(InputError, match="To shuffle exactly n values, leave out the size"):
        drawn(text)


@pytest.mark.parametrize("text", ["sample(1:100)", "(rep(0:1, each=n))[rank(uniform(0, 1)) - 1]"])
def test_a_shuffle_does_not_stop_at_the_first_n_values(text):
    with pytest.raises(InputError, match=r"shuffles (100|40) values, but there are 20 rows") as caught:
        drawn(text)
    assert "Write:" not in str(caught.value)


@pytest.mark.parametrize("values", ["0:1", "c(2, 5, 9)"])
def test_a_sample_of_one_value_is_one_for_the_data_set(values):
    line = advice(f"sample({values}, 1, replace=TRUE)")
    assert np.ptp(drawn(line.strip("'")), axis=1).max() == 0


def test_scipys_distribution_is_pointed_to():
    with pytest.raises(InputError, match=r"write scipy\.laplace"):
        drawn("laplace(0, 1)")


def test_an_argument_cannot_be_given_in_both_spellings():
    with pytest.raises(InputError, match="given mean twice"):
        drawn("poisson(mean=1, lambda=2)")
