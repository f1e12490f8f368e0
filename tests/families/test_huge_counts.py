"""Log-likelihoods of huge counts, against the textbook formulas in 60 digits."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from fitting import fit, fit_all
from scipy import special, stats

N = 10**12
X = np.arange(12) % 2


def log_gamma(x):
    if x < 1000:
        return Decimal(special.gammaln(float(x)))
    return (
        (x - Decimal("0.5")) * x.ln() - x + Decimal(np.log(2 * np.pi) / 2) + 1 / (12 * x) - 1 / (360 * x**3)
    )


def poisson(y, eta):
    return y * eta - eta.exp() - log_gamma(y + 1)


def negative_binomial(y, eta, size):
    rising = log_gamma(y + size) - log_gamma(size) - log_gamma(y + 1)
    return rising + size * size.ln() + y * eta - (y + size) * (size + eta.exp()).ln()


def choose(y):
    return log_gamma(Decimal(N + 1)) - log_gamma(y + 1) - log_gamma(N - y + 1)


def binomial(y, eta):
    return choose(y) + y * eta - N * (1 + eta.exp()).ln()


def beta_binomial(y, eta, gamma):
    a, b = 1 / (1 + (-eta).exp()) / gamma, 1 / (1 + eta.exp()) / gamma
    return choose(y) + sum(
        s * (log_gamma(m + c) - log_gamma(c)) for s, m, c in ((1, y, a), (1, N - y, b), (-1, N, a + b))
    )


def gamma(y, eta, shape):
    return shape * ((shape * y).ln() - eta - y / eta.exp()) - log_gamma(shape) - y.ln()


CASES = [
    (poisson, None, lambda rng: rng.poisson(N, 12)),
    (negative_binomial, "size", lambda rng: rng.poisson(rng.gamma(3, N / 3, 12))),
    (negative_binomial, "size", lambda rng: rng.poisson(rng.gamma(N / 10, 10, 12))),
    (binomial, None, lambda rng: rng.binomial(N, 0.3, 12)),
    (binomial, None, lambda rng: N - rng.poisson(2, 12)),
    (beta_binomial, "gamma", lambda rng: rng.binomial(N, rng.beta(3, 7, 12))),
    (beta_binomial, "gamma", lambda rng: rng.binomial(N, rng.beta(N / 30, N / 10, 12))),
    (gamma, "shape", lambda rng: rng.gamma(N, 1e-9, 12)),
]


@pytest.mark.parametrize(("density", "second", "draw"), CASES)
def test_log_likelihoods_and_their_ratio_keep_their_digits(density, second, draw):
    data = {"x": X, "y": draw(np.random.default_rng(2))}
    method = {"family": density.__name__} | ({"trials": N} if density in (binomial, beta_binomial) else {})
    exact = []
    for formula, slope in (("y ~ x", "coef.x"), ("y ~ 1", "0 * coef.Intercept")):
        table = fit_all(
            data, "coef.Intercept", slope, *[f"fit.{second}"] * bool(second), formula=formula, **method
        )
        a, b, *rest = map(Decimal, table.estimate)
        with localcontext(prec=60):
            rows = zip(X.tolist(), data["y"].tolist(), strict=True)
            exact.append(float(sum(density(Decimal(y), a + b * x, *rest) for x, y in rows)))
        assert table.loglik.iloc[0] == pytest.approx(exact[-1], abs=1e-7)
    p_value = fit(data, "coef.x", formula="y ~ x", test="lr", **method).p_value
    assert p_value == pytest.approx(stats.chi2.sf(2 * (exact[0] - exact[1]), 1), abs=1e-6)


@pytest.mark.parametrize("p", [0.3, 1 - 2 / N])
def test_a_multinomial_of_two_categories_is_the_binomial(p):
    y = np.random.default_rng(2).binomial(N, p, 12)
    data = {"x": X, "y": y, "rest": N - y}
    ours = fit(data, "coef[1].x", family="multinomial", formula="cbind(rest, y) ~ x", test="lr")
    theirs = fit(data, "coef.x", family="binomial", formula="y ~ x", trials=N, test="lr")
    columns = ["se", "loglik", "p_value"]
    assert list(ours[columns]) == pytest.approx(list(theirs[columns]), rel=1e-7)
