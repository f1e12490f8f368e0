"""Likelihoods with a lesser maximum that a plain search would stop at."""

import numpy as np
import pytest
from fitting import data_sets, fit, fit_all
from scipy import optimize, special, stats


def test_one_large_count_does_not_hold_a_negative_binomial_at_the_poisson():
    data = {
        "x": [-1.6, -0.3, -0.5, 0.6, 0, 0.2, -0.1, 2.1, -0.1, -0.9],
        "y": [0, 0, 0, 5, 10, 3, 0, 90, 2, 0],
    }
    rows = fit_all(data, "coef.x", "fit.size", family="negative_binomial", formula="y ~ x")
    assert [*rows.estimate, rows.loglik.iloc[0]] == pytest.approx([1.923426, 1.287761, -20.210627])  # glm.nb


@pytest.mark.parametrize("family", ["beta_binomial", "extended_beta_binomial"])
def test_one_large_litter_does_not_hold_a_beta_binomial_at_the_binomial(family):
    data = {"N": [4, 7, 41, 3, 19, 295, 12, 2], "y": [2, 4, 9, 1, 0, 79, 1, 1]}
    best = optimize.minimize(
        lambda t: -stats.betabinom.logpmf(data["y"], data["N"], *np.exp(t)).sum(), [1, 2]
    )
    row = fit(data, "fit.gamma", family=family, trials="N", formula="y ~ 1")
    assert (row.estimate, row.loglik) == pytest.approx((1 / np.exp(best.x).sum(), -best.fun), rel=1e-3)


def test_no_held_size_fits_much_better_than_a_fit_at_the_limit():
    data = data_sets(25, 600, x="normal()", y="negative_binomial(mean=exp(1.5*x), size=3)")
    method = {"family": "negative_binomial", "formula": "y ~ x"}
    free = fit_all(data, "coef.x", **method)
    held = [fit_all(data, "coef.x", hold={"size": size}, **method).loglik for size in (0.5, 1, 2, 4, 8, 30)]
    assert (free.status == "boundary").sum() > 50
    assert (np.max(held, axis=0) - free.loglik)[free.status == "boundary"].max() < 0.1


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (
            [0.63, 0.49, 3.76, 0.57, 0.52, 0.5, 0.45, 6.69, 1.35, 1.99, 6.16, 32.46, 1.96, 0.95, 0.07],
            [0, 0, 1, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 0],
        ),
        (
            [1.22, 0.3, 0.45, 0.32, 0.73, 0.55, 0.09, 0.55, 0.59, 1.02, 4.75, 0.56, 0.47, 0.89, 1.25],
            [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1],
        ),
    ],
)
def test_firth_finds_the_highest_maximum_with_a_skewed_covariate(x, y):
    design = np.column_stack([np.ones(len(x)), x])

    def loss(beta):
        eta = design @ beta
        information = design.T * special.expit(eta) * special.expit(-eta) @ design
        return -(y * eta - np.logaddexp(0, eta)).sum() - 0.5 * np.linalg.slogdet(information)[1]

    best = optimize.brute(loss, [(-8, 2), (-1, 8)], Ns=40)
    row = fit({"x": x, "y": y}, "coef.x", family="bernoulli", formula="y ~ x", estimator="firth")
    assert row.estimate == pytest.approx(best[1], rel=1e-3)


def highest(loglik, starts):
    """SciPy's best from each of the starts."""
    with np.errstate(all="ignore"):
        found = [optimize.minimize(lambda t: -loglik(t), start, method="BFGS").fun for start in starts]
    return -np.nanmin(found)


SIZE_FORMULA = {"family": "negative_binomial", "formula": "y ~ x", "size": "~ x"}


def small_counts(replicates):
    y = "negative_binomial(mean=exp(1 + 0.5*x), size=exp(1.5 + 0.5*x))"
    return data_sets(30, replicates, x="normal(0, 1)", y=y)


def test_a_formula_for_size_reaches_the_supremum_where_size_is_a_step():
    data = small_counts(100)
    rows = fit_all(data, "size_coef.x", **SIZE_FORMULA)
    assert (rows.loglik.iloc[[29, 52]] >= [-52.445, -55.025]).all()
    assert set(rows.status) == {"ok", "infinite"}
    # Zeros at one end are written off, the next row has a size of its own, and the rest are Poisson.
    for x, y, row in list(zip(data["x"], data["y"], rows.itertuples(), strict=True))[:30]:
        for order in (np.argsort(x), np.argsort(-x)):
            first, *rest = order[np.argmax(y[order] > 0) :]

            def step(t, x=x, y=y, first=first, rest=rest):
                mean, size = np.exp(t[0] + t[1] * x), np.exp(min(t[2], 12))
                own = size * np.log(size) - (size + y[first]) * np.log(size + mean[first])
                own += special.gammaln(size + y[first]) - special.gammaln(size) - mean[rest].sum()
                return own + (y * np.log(mean) - special.gammaln(y + 1))[[first, *rest]].sum()

            assert row.loglik >= highest(step, [[1, 0.5, 0]]) - 1e-5


def test_the_highest_maximum_is_the_same_alone_and_with_the_rows_reversed():
    data = small_counts(60)
    together = fit_all(data, "coef.x", **SIZE_FORMULA)
    for b in np.flatnonzero(together.status == "boundary")[:4]:
        alone = fit({name: column[b, ::-1] for name, column in data.items()}, "coef.x", **SIZE_FORMULA)
        assert alone.status == "boundary"
        columns = ["estimate", "se", "loglik"]
        assert alone[columns].tolist() == pytest.approx(together[columns].iloc[b].tolist(), abs=1e-8)


def test_an_interior_maximum_gives_way_to_a_higher_one_at_the_poisson():
    data = data_sets(8, 1500, x="normal()", y="negative_binomial(mean=exp(1 + 1.5*x), size=4)")
    free, poisson = (
        fit_all(data, "coef.x", family=family, formula="y ~ x").loglik
        for family in ("negative_binomial", "poisson")
    )
    assert (poisson - free).max() < 1e-6


def test_a_formula_for_sd_finds_the_group_that_is_fitted_closely():
    data = data_sets(10, 600, g="seq(n) % 2", x="normal()", y="normal(0.5*x, exp(0.5*g))")
    rows = fit_all(data, "coef.x", family="normal", formula="y ~ x", sd="~ g")
    # Given the ratio of the two variances, the maximum is weighted least squares.
    design, y = np.stack([np.ones((600, 10)), data["x"]], axis=2), data["y"][..., None]
    for log_ratio in np.linspace(-6, 6, 49):
        root = np.exp(log_ratio * (data["g"][..., None] - 0.5))
        residuals = y * root - design * root @ np.linalg.pinv(design * root) @ (y * root)
        loglik = -5 * np.log(2 * np.pi * np.e * (residuals**2).mean(axis=(1, 2)))
        assert (loglik - rows.loglik).max() < 1e-8


def test_a_tweedie_finds_its_spike_near_power_one():
    y = np.array([0, 0, 0.51, 0.49, 1.02, 0, 2.48, 0.5, 0.97, 3.6])
    row = fit({"y": y}, "fit.power", family="tweedie", formula="y ~ 1")
    p, j, mean = 1.01, np.arange(1, 60)[:, None], y.mean()

    def loglik(dispersion):
        rate, scale = mean ** (2 - p) / dispersion / (2 - p), dispersion * (p - 1) * mean ** (p - 1)
        terms = stats.poisson.logpmf(j, rate) + stats.gamma.logpdf(y[y > 0], j * (2 - p) / (p - 1), 0, scale)
        return special.logsumexp(terms, axis=0).sum() - rate * (y == 0).sum()

    assert (row.estimate, row.status) == (1.01, "boundary")
    assert row.loglik == pytest.approx(max(map(loglik, np.linspace(0.45, 0.55, 200))), abs=1e-3)
