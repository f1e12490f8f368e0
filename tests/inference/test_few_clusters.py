"""CR0, CR2 and CR3, against their definitions in n-by-n matrices."""

import numpy as np
import pytest
from fitting import fit, fit_all
from scipy import linalg, stats

from simstudy.errors import InputError

RNG = np.random.default_rng(3)
G = RNG.permutation(np.repeat(np.arange(9), [1, 2, 3, 5, 8, 4, 4, 7, 6]))
DATA = {"g": G, "x": RNG.normal(size=40), "z": (G % 3 == 0) * 1.0}
DATA["y"] = DATA["x"] + RNG.normal(size=9)[G] + RNG.normal(size=40)
DATA["count"] = RNG.poisson(np.exp(1 + DATA["y"] / 3))
X = np.column_stack([np.ones(40), DATA["x"], DATA["z"]])
OLS = {"family": "normal", "formula": "y ~ x + z", "estimator": "ols"}


def by_definition(x, residuals, power, contrasts):
    """The sandwich of the contrasts, and the degrees of freedom of Pustejovsky and Tipton (2018)."""
    bread = np.linalg.inv(x.T @ x)
    room = np.eye(len(x)) - x @ bread @ x.T
    weights = []
    for rows in (g == G for g in np.unique(G)):
        values, vectors = linalg.eigh(room[np.ix_(rows, rows)])
        adjust = (vectors * (values > 1e-9) / np.maximum(values, 1e-9) ** power) @ vectors.T
        weights.append(room[:, rows] @ adjust @ x[rows] @ bread @ contrasts.T)
    p = np.array(weights)
    totals, q = residuals @ p, len(contrasts)
    p = p @ np.linalg.inv(linalg.sqrtm(np.einsum("gns,gnt->st", p, p)))
    inner = np.einsum("gns,hnt->ghst", p, p)
    spread = np.einsum("ghst,ghts->", inner, inner) + np.einsum("ghss,ghtt->", inner, inner)
    return totals.T @ totals, q * (q + 1) / spread


@pytest.mark.parametrize(("se", "power"), [("cr0", 0), ("cr2", 0.5), ("cr3", 1)])
def test_least_squares_and_a_glm(se, power):
    row = fit(DATA, "coef.z", se=f"{se}(g)", **OLS)
    variance, df = by_definition(X, DATA["y"], power, np.eye(3)[[2]])
    assert row.se**2 == pytest.approx(variance.item())
    assert (row.upper - row.estimate) / row.se == pytest.approx(stats.t.isf(0.025, df if se == "cr2" else 8))

    keys = {"family": "poisson", "formula": "count ~ x + z", "se": f"{se}(g)"}
    rows = fit_all(DATA, "coef.Intercept", "coef.x", "coef.z", **keys)
    root = np.exp(X @ rows.estimate.to_numpy() / 2)
    variance, df = by_definition(X * root[:, None], DATA["count"] / root - root, power, np.eye(3)[[2]])
    row = rows.iloc[2]
    assert row.se**2 == pytest.approx(variance.item())
    assert row.p_value == pytest.approx(
        2 * stats.t.sf(abs(row.estimate / row.se), df if se == "cr2" else np.inf)
    )


def test_weighted_cr3_is_the_jackknife():
    data = DATA | {"w": np.linspace(0.2, 3, 40)}
    whole = fit(data, "coef.x", se="cr3(g)", weights="w", **OLS)
    without = [fit(data, "coef.x", se="hc0", weights=f"w * (g != {g})", **OLS).estimate for g in range(9)]
    assert whole.se == pytest.approx(np.linalg.norm(np.array(without) - whole.estimate))


def test_a_joint_test_is_hotellings():
    variance, df = by_definition(X, DATA["y"], 0.5, np.eye(3)[1:])
    slopes = np.linalg.lstsq(X, DATA["y"])[0][1:]
    statistic = slopes @ np.linalg.solve(variance, slopes) * (df - 1) / (2 * df)
    row = fit(DATA, se="cr2(g)", tests={"both": "y ~ 1"}, **OLS)
    assert row.p_value == pytest.approx(stats.f.sf(statistic, 2, df - 1))


def test_clusters_with_coefficients_of_their_own():
    keys = OLS | {"formula": "y ~ x + C(g)"}
    x = np.column_stack([DATA["x"], G[:, None] == np.arange(9)])
    assert fit(DATA, "coef.x", se="cr2(g)", **keys).se ** 2 == pytest.approx(
        by_definition(x, DATA["y"], 0.5, np.eye(10)[:1])[0].item()
    )
    row = fit(DATA, "coef.x", se="cr3(g)", **keys)
    assert np.isnan(row.se) and "leverage 1" in row.message


@pytest.mark.parametrize("order", ["2", "3"])
@pytest.mark.parametrize("family", ["normal", "negative_binomial"])
def test_clusters_of_one_give_hc2_and_hc3(order, family):
    data, keys = DATA | {"row": np.arange(40)}, {"family": family, "formula": "count ~ x + z"}
    by_row = fit(data, "coef.x", se=f"hc{order}", **keys)
    assert fit(data, "coef.x", se=f"cr{order}(row)", **keys).se == pytest.approx(
        by_row.se, 1e-8 if family == "normal" else 0.02
    )


@pytest.mark.parametrize("se", ["cr2(g)", "cr3(g)"])
def test_a_fit_alone_equals_it_in_a_batch_and_ignores_the_scale(se):
    rng = np.random.default_rng(1)
    data = {"g": rng.integers(0, [[5], [9], [30]], (3, 30)), "x": rng.normal(size=(3, 30))}
    data["y"] = np.where(rng.random((3, 30)) < 0.2, np.nan, rng.normal(size=(3, 30)))
    keys = OLS | {"formula": "y ~ x", "se": se}
    together = fit_all(data, "coef.x", **keys)
    for b in range(3):
        alone = {name: column[b][~np.isnan(data["y"][b])] for name, column in data.items()}
        alone["x"] = 1e6 + alone["x"] * 10
        assert fit(alone, "coef.x", **keys).p_value == pytest.approx(together.p_value.iloc[b], 1e-8)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"se": "cr2(g + z)"}, "one way of clustering"),
        ({"se": "cr0(g)", "df": "satterthwaite"}, "does not apply"),
        ({"se": "cr2(g)", "family": "weibull", "estimator": "ml"}, "generalised linear"),
    ],
)
def test_refusals(keys, words):
    with pytest.raises(InputError, match=words):
        fit(DATA, "coef.x", **OLS | keys)
