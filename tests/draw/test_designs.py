"""Scenarios, fixed designs, dependence, covariates from a file and missing values."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from simstudy import InputError
from simstudy.draw.datasets import draw
from simstudy.draw.frames import to_frame
from simstudy.draw.seeds import Block, blocks
from simstudy.execution.block import DrawnBlock
from simstudy.study.build import make_plan

MEAN = {"family": "normal", "formula": "y ~ 1", "estimates": {"t": "fit.mean"}}


def scenarios(**keys):
    return make_plan({"seed": 6, "estimands": {"t": 0}, "methods": {"m": MEAN}} | keys).scenarios


def drawn(scenario, name="y", size=100):
    return draw(scenario, Block(0, size)).columns[name].array


def assert_covariance(values, wanted):
    """Within 5 standard errors of each entry, for normal values."""
    variances = np.diag(wanted)
    errors = np.sqrt((np.outer(variances, variances) + np.square(wanted)) / len(values))
    assert (np.abs(np.cov(values.T) - wanted) < 5 * errors).all()


def test_scenarios_are_crossed_with_factors_less_the_excluded():
    found = scenarios(
        scenarios=[{"size": 2, "beta": [1, 2]}, {"size": 3, "beta": [3, 4]}],
        factors={"groups": [2, 5], "kind": ["a", "b"]},
        constants={"n": "groups * size", "shift": [10, 20]},
        exclude='kind == "b" and size * groups > 9',
        data={"y": 'normal(beta[1] + where(kind == "a", shift[0], shift[1]), 0)'},
    )
    cells = [(each.rows, drawn(each).mean()) for each in found]
    assert cells == [(4, 12), (4, 22), (10, 12), (6, 14), (6, 24), (15, 14)]


BASE = {
    "factors": {"n": [5, 8], "mu": [0, 1]},
    "fixed": {"x": "normal(0, 1)"},
    "data": {"u": "normal(0, 1)", "v": "uniform(0, 1)", "y": "normal(mean=mu + x + u + v, sd=2)"},
}


@pytest.mark.parametrize(
    "change",
    [
        {"factors": {"mu": [1, 0], "n": [8, 5]}},
        {"factors": {"n": [5, 6, 8], "mu": [1.0, 7]}},
        {"factors": {"n": 8, "mu": 1, "kind": ["hc1"]}, "methods": {"r": MEAN | {"se": {"factor": "kind"}}}},
        {"factors": {}, "scenarios": [{"mu": 1, "n": 8}]},
        {"data": {"v": "uniform(0, 1)", "u": "normal(0, 1)", "y": "normal(sd=2, mean=mu + x + u + v)"}},
        {"data": BASE["data"] | {"later": "poisson(exp(u))"}},
        {"replicates": 7, "estimands": {"t": "mu"}, "constants": {"unused": 1}},
    ],
)
def test_a_replicate_is_the_same_whatever_else_changes(change):
    def chosen(study):
        (scenario,) = [each for each in scenarios(**study) if (each.values["n"], each.values["mu"]) == (8, 1)]
        return [draw(scenario, block).columns["y"].array for block in blocks(scenario, 0, 101)]

    for one, other in zip(chosen(BASE), chosen(BASE | change), strict=True):
        np.testing.assert_array_equal(one, other)


def test_a_fixed_design_is_shared_and_the_data_are_not():
    first, second, longer, _ = scenarios(**BASE)
    assert drawn(first, "x").shape == (1, 5)
    assert (drawn(first, "x") == draw(second, Block(100, 1000)).columns["x"].array).all()
    assert not np.isin(drawn(first, "u"), [*drawn(second, "u").flat, *drawn(longer, "u").flat]).any()
    assert not np.isin(drawn(first, "x"), drawn(scenarios(**BASE, seed=7)[0], "x")).any()


def test_a_factor_sets_an_option_on_the_same_data():
    method = MEAN | {"se": {"factor": "kind"}}
    plain, robust = (
        DrawnBlock(each, Block(0, 100)).fit("m", range(100)).numbers
        for each in scenarios(
            factors={"n": 9, "kind": ["hc0", "hc1"]}, data={"y": "t(5)"}, methods={"m": method}
        )
    )
    assert (plain["estimate"] == robust["estimate"]).all()
    np.testing.assert_allclose(robust["se"] / plain["se"], np.sqrt(9 / 8))


@pytest.mark.parametrize("groups", ["[7, 2, 7, 2, 5]", '["a", "b", "a", "b", "c"]'])
def test_draws_for_each_group_and_replicate_give_the_random_effects_covariance(groups):
    data = {"y": "normal(0, 3, per=replicate) + normal(0, 2, per=g) + normal(0, 1)"}
    (scenario,) = scenarios(fixed={"g": groups}, data=data)
    same = np.equal.outer(*[[7, 2, 7, 2, 5]] * 2)
    assert_covariance(drawn(scenario, size=20_000), 9 + 4 * same + np.eye(5))


def test_groups_may_be_drawn_themselves():
    (scenario,) = scenarios(
        factors={"n": 6}, data={"g": "categorical([0.2, 0.3, 0.5])", "y": "normal(per=g)"}
    )
    for g, y in zip(drawn(scenario, "g"), drawn(scenario), strict=True):
        assert (np.equal.outer(g, g) == np.equal.outer(y, y)).all()


def test_correlated_covariates():
    data = {"X": "mvnormal([1, -1], [[4, 6*rho], [6*rho, 9]])", "y": "X[0] - X[1]"}
    (scenario,) = scenarios(factors={"n": 2, "rho": -0.5}, data=data)
    x = drawn(scenario, "X", 20_000)
    assert_covariance(x.reshape(-1, 4), np.kron(np.eye(2), [[4, -3], [-3, 9]]))
    assert drawn(scenario, size=20_000).mean() == pytest.approx(2, abs=5 * np.sqrt(19 / 40_000))


@pytest.mark.parametrize("rho", [0.8, -0.6])
def test_an_ar1_series_is_stationary(rho):
    (scenario,) = scenarios(factors={"n": 7}, data={"y": f"ar1({rho}, 2)"})
    assert_covariance(drawn(scenario, size=20_000), 4 * rho ** np.abs(np.subtract.outer(range(7), range(7))))


def test_a_truth_can_vary_by_replicate():
    data = {"mu": "uniform(0, 1, per=replicate)", "y": "normal(mu, 0)"}
    (scenario,) = scenarios(factors={"n": 3}, data=data, estimands={"t": "mu"})
    held = DrawnBlock(scenario, Block(0, 100))
    assert len(set(held.truths["t"])) == 100
    np.testing.assert_allclose(held.fit("m", range(100)).numbers["estimate"][0], held.truths["t"])


@pytest.mark.parametrize(
    ("options", "reference"),
    [
        ({"family": "normal", "estimator": "ols"}, lambda d: smf.ols("y ~ x", d).fit()),
        (
            {"family": "normal", "estimator": "ols", "se": "cluster(g)"},
            lambda d: smf.ols("y ~ x", d).fit(cov_type="cluster", cov_kwds={"groups": d.g}),
        ),
        ({"family": "poisson"}, lambda d: smf.glm("y ~ x", d, family=sm.families.Poisson()).fit(tol=1e-13)),
    ],
)
def test_a_fit_uses_the_complete_cases(options, reference):
    data = {
        "full": "normal(0, 1)",
        "x": "where(bernoulli(0.3), NA, full)",
        "y": "where(bernoulli(expit(full - 1)), NA, poisson(exp(1 + full/2)))",
        "unused": "where(bernoulli(0.5), NA, 1)",
    }
    method = options | {"formula": "y ~ x", "estimates": {"t": "coef.x"}}
    (scenario,) = scenarios(
        fixed={"g": "rep(seq(15), each=2)"},
        data=data,
        methods={"m": method},
        estimands={"t": "mean(is_missing(x))"},
    )
    held = DrawnBlock(scenario, Block(0, 100))
    numbers = held.fit("m", range(4)).numbers
    for position in range(4):
        frame = to_frame(held.batch, position)
        fit = reference(frame.dropna(subset=["x", "y"]))
        got = [numbers[name][0, position] for name in ("estimate", "se", "n_used")]
        np.testing.assert_allclose(got, [fit.params.x, fit.bse.x, fit.nobs], rtol=1e-5)
        assert held.truths["t"][position] == pytest.approx(frame.x.isna().mean())


PEOPLE = "age,sex,note\n30,f,1\n41,m,2\n,m,x\n55,f,4\n"


def from_file(folder, text=PEOPLE, factors=None, **keys):
    (folder / "people.csv").write_text(text)
    covariates = {"file": str(folder / "people.csv"), "columns": ["age", "sex"]} | keys
    data = {"y": 'normal(age + (sex == "f"), 0)'}
    return scenarios(covariates=covariates, data=data, factors=factors or {})[0]


def test_covariates_from_a_file_are_kept(tmp_path):
    frame = to_frame(draw(from_file(tmp_path), Block(0, 100)), 9)
    assert frame.sex.tolist() == ["f", "m", "m", "f"]
    np.testing.assert_array_equal(frame.y, [31, 41, np.nan, 56])


def test_covariates_are_resampled_by_whole_rows(tmp_path):
    batch = draw(from_file(tmp_path, factors={"n": 400}, resample=True), Block(0, 100))
    rows = pd.concat(to_frame(batch, position) for position in range(100))
    shares = rows.fillna(0).value_counts(normalize=True)
    assert set(shares.index) == {(30, "f", 31), (41, "m", 41), (0, "m", 0), (55, "f", 56)}
    np.testing.assert_allclose(shares, 0.25, atol=5 * np.sqrt(3 / 16 / 40_000))


def test_only_the_chosen_columns_of_the_file_count(tmp_path):
    texts = PEOPLE, PEOPLE.replace(",x", ",3"), PEOPLE.replace("41", "42")
    same, other_column, edited = (from_file(tmp_path, text).fingerprint("m") for text in texts)
    assert same == other_column != edited


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"columns": ["Age"]}, 'Did you mean "age"'),
        ({"columns": None}, 'row 4: note is "x".*leave it out of columns'),
        ({"factors": {"n": 9}}, "n is 9, but the file has 4 rows"),
        ({"factors": {"age": 9}}, '"age" has the name of a factor'),
        ({"file": "absent.csv"}, "absent.csv"),
    ],
)
def test_a_fault_in_the_covariates_is_explained(tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        from_file(tmp_path, **keys)


def test_a_fixed_column_cannot_use_resampled_rows(tmp_path):
    (tmp_path / "people.csv").write_text("age\n1\n2\n")
    covariates = {"file": str(tmp_path / "people.csv"), "resample": True}
    with pytest.raises(InputError, match="age is resampled"):
        scenarios(covariates=covariates, fixed={"y": "normal(age, 1)"})


def test_a_functions_name_may_be_a_label_a_factor_or_a_column():
    labels = ["median", "ns(3)", "var(1)", "max(x)", "a@b"]
    found = scenarios(
        factors={"n": 4, "kind": labels, "var": 4},
        constants={"min": "max([1, var])", "cut": "qnorm(0.5) + min"},
        data={"rank": "rank(seq(n)) + cut", "y": 'var(rank) * var + (kind == "median")'},
    )
    assert [each.factors["kind"] for each in found] == labels
    assert drawn(found[0]).item() == pytest.approx(20 / 3 + 1)
