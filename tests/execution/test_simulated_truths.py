"""Simulated truths, against closed forms and quadrature."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from simstudy import InputError
from simstudy.execution.preparation import answers
from simstudy.execution.preparation.prepare import prepare, remember
from simstudy.study.build import make_plan

ROWS = 200_000
SLOPE = {"family": "normal", "formula": "y ~ x", "estimates": {"t": "coef.x"}}


pytestmark = pytest.mark.usefixtures("one_sandbox")


def plan(truth, data, method=SLOPE, **keys):
    study = {
        "seed": 4,
        "factors": {"n": 20},
        "data": {"y": "normal(0, 1)"} | data if "function" not in data else data,
    }
    return make_plan(
        study | {"estimands": {"t": {"truth": {"rows": ROWS} | truth}}, "methods": {"m": method}} | keys
    )


def found(*arguments, **keys):
    estimands = [each.estimands["t"] for each in prepare(plan(*arguments, **keys)).scenarios]
    return [(each.truth.root.value, each.mcse) for each in estimands]


def assert_near(result, value, mcse=None, within=0.1):
    ((got, error),) = result
    assert abs(got - value) < 4.5 * error < 0.1
    assert mcse is None or error == pytest.approx(mcse, rel=within)


def test_a_population_average_and_its_error():
    first, second = (
        integrate.quad(lambda x, k=k: special.expit(1 + x) ** k * stats.norm.pdf(x), -10, 10)[0]
        for k in (1, 2)
    )
    result = found({"average": "1e6 + expit(1 + x)"}, {"x": "normal(0, 1)"}, factors={"n": 20})
    assert_near(result, 1e6 + first, np.sqrt((second - first**2) / ROWS), 0.2)


def test_an_average_over_a_subgroup():
    result = found({"average": "where(x > 0, x, NA)"}, {"x": "normal(0, 1)"})
    assert_near(result, np.sqrt(2 / np.pi), np.sqrt((1 - 2 / np.pi) / (ROWS / 2)), 0.2)


def test_the_error_of_an_average_allows_for_clusters():
    result = found({"average": "x"}, {"x": "normal(3, 1, per=g)"}, fixed={"g": "rep([1, 2], each=10)"})
    assert_near(result, 3, np.sqrt(10 / ROWS))


def test_an_average_of_a_statistic_is_at_the_scenarios_own_size():
    assert_near(found({"average": "sd(x)"}, {"x": "normal(0, 1)"}, factors={"n": 2}), np.sqrt(2 / np.pi))


def test_an_average_over_a_fixed_design_is_of_the_studys_own_draw():
    from simstudy.draw.datasets import draw
    from simstudy.draw.seeds import Block

    keys = {"fixed": {"x": "normal(0, 1)"}}
    x = draw(plan({"average": "x"}, {}, **keys).scenarios[0], Block(0, 1)).columns["x"].array
    assert found({"average": "x^2"}, {}, **keys) == [pytest.approx(((x**2).mean(), 0), abs=1e-12)]


CUBIC = {"x": "normal(0, 1)", "y": "normal(x^3, 1)"}


def limit(data, **keys):
    methods = {"methods": {"m": keys.pop("method", SLOPE)}}
    study = {
        "seed": 4,
        "factors": {"n": 20},
        "data": data,
        "estimands": {"t": {"truth": {"limit": "m", "rows": ROWS}}},
    }
    estimand = prepare(make_plan(study | methods | keys)).scenarios[0].estimands["t"]
    return [(estimand.truth.root.value, estimand.mcse)]


def test_the_limit_of_a_misspecified_regression():
    # The slope is E x⁴ = 3, and its variance per row is E x²((x³ − 3x)² + 1) = 105 − 90 + 27 + 1.
    assert_near(limit(CUBIC, method=SLOPE | {"interval": "bootstrap"}), 3, np.sqrt(43 / ROWS), 0.6)


@pytest.mark.parametrize("section", ["fixed", "data"])
def test_the_limit_under_a_given_design_repeats_that_design(section):
    x, data = [0, 1, 4], {"y": "normal(x^2, 1)"}
    keys = {"fixed": {"x": x}, "data": data} if section == "fixed" else {"data": {"x": x} | data}
    assert_near(limit(**keys, factors={}), np.polyfit(x, np.square(x), 1)[0])


def test_the_limit_of_a_users_function_on_a_users_data():
    def series(rng, n):
        noise = rng.normal(size=n + 1)
        return {"y": noise[1:] + noise[:-1]}

    lag = {"function": lambda data: {"t": data.y.autocorr()}}
    assert_near(limit({"function": series}, method=lag, factors={"n": 4}), 0.5)


def test_repeated_clusters_are_new_clusters():
    between = {"function": lambda data: {"t": data.groupby("g").y.mean().var()}}
    data = {"y": "normal(0, 1, per=g) + normal(0, 1)"}
    assert_near(limit(data, method=between, fixed={"g": "rep([0, 1], each=2)"}, factors={}), 1.5)


def test_scenarios_share_a_truth_and_a_later_run_reuses_it(tmp_path, monkeypatch):
    calls, simulate = [], answers.simulate_truth
    monkeypatch.setattr(answers, "simulate_truth", lambda each: calls.append(each) or simulate(each))
    factors = {"n": [10, 50], "mu": [0, 1], "noise": [1, 2]}
    study = plan({"average": "x"}, {"y": "normal(0, noise)", "x": "normal(mu, 1)"}, factors=factors)
    remember(first := prepare(study, tmp_path), tmp_path)
    assert len({repr(each.estimands["t"]) for each in first.scenarios}) == len(calls) == 2
    assert [s.estimands for s in prepare(study, tmp_path).scenarios] == [s.estimands for s in first.scenarios]
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("truth", "data", "words"),
    [
        ({"average": "log(x)"}, {"x": "normal(0, 1)"}, "not a finite number"),
        ({"average": "1e200 * x"}, {"x": "normal(0, 1)"}, "too large"),
        ({"average": "x + NA"}, {"x": "normal(0, 1)"}, "always missing"),
        (
            {"limit": "m"},
            {"x": "normal(0, 1) * 0 + 2"},
            "no finite estimate on 10,000 rows: the covariates are coll",
        ),
        ({"limit": "m"}, {"b": "normal(per=replicate)", "x": "normal(b, 1)"}, "no single limit"),
    ],
)
def test_a_truth_that_cannot_be_found_is_explained(truth, data, words):
    with pytest.raises(InputError, match=f"estimands.t.truth: .*{words}"):
        found(truth, data)


def test_a_method_with_a_coefficient_for_each_random_group_has_no_simulated_limit():
    method = SLOPE | {"formula": "y ~ x + C(g)"}
    with pytest.raises(InputError, match="a coefficient for each level of g"):
        found({"limit": "m"}, {"y": "normal(per=g)", "x": "normal(y)"}, method, fixed={"g": "seq(n) % 5"})


def test_a_total_has_no_limit_but_a_ratio_of_totals_has():
    data = {"y": "uniform(3, 6)", "x": "y / 3 + normal(0, 0.01)"}
    for total in ("sum(fit.mean)", "n * coef.x"):
        with pytest.raises(InputError, match="depends on the number of rows"):
            found({"limit": "m"}, data, SLOPE | {"estimates": {"t": total}})
    assert_near(found({"limit": "m"}, data, SLOPE | {"estimates": {"t": "sum(fit.mean) / sum(x)"}}), 3)


@pytest.mark.parametrize(
    "data",
    [
        {"b": "normal(1, 0.5, per=replicate)", "y": "normal(b, 1)"},
        {"y": "normal(0, 1) + normal(1, 0.5, per=replicate)"},
        {"function": lambda rng: {"b": (b := rng.normal()), "y": rng.normal(b, size=5)}},
    ],
)
@pytest.mark.parametrize("truth", [{"average": "y"}, {"limit": "m"}])
def test_no_one_truth_is_simulated_where_each_replicate_has_its_own(data, truth):
    method = {"family": "normal", "formula": "y ~ 1", "estimates": {"t": "fit.mean"}}
    study = {"seed": 1, "factors": {"n": 5}, "data": data, "methods": {"m": method}}
    with pytest.raises(InputError, match=r"[by] is drawn anew in each replicate"):
        prepare(make_plan(study | {"estimands": {"t": {"truth": truth | {"rows": 2000}}}}))


GROUPED = {"g": "rep(seq(n/4), each=4)", "v": "normal(0, 1, per=g)", "x": "normal(v)", "z": "normal(x + 2*v)"}


def test_a_limit_takes_means_within_each_copy_of_a_group():
    method = SLOPE | {"formula": "z ~ x + I(mean(x, per=g))"}
    ((value, mcse),) = found({"limit": "m"}, GROUPED, method)
    assert abs(value - 1) < 4 * mcse < 0.05


def test_a_limit_keeps_labels_that_are_read_as_values():
    data = GROUPED | {"z": "normal(g*x + 0*v)"}
    ((value, mcse),) = found({"limit": "m"}, data, SLOPE | {"formula": "z ~ x", "subset": "g == 5"})
    assert abs(value - 5) < 4 * mcse < 0.05
    with pytest.raises(InputError, match="g labels groups"):
        found({"limit": "m"}, data, SLOPE | {"subset": "g > 1", "formula": "z ~ x + (1 | g)"})


EARLY = {"x": "normal()", "z": "normal(x, 1)"}
SPREAD = {"family": "normal", "formula": "z ~ x", "estimates": {"t": "fit.sd^2"}}  # 0.6 on five rows


@pytest.mark.parametrize(
    ("data", "subset"),
    [
        ({"i": "cumsum(1)"}, "i <= 5"),
        ({"i": "rank(x)"}, "i <= n/4"),
        ({"g": "rep(seq(5), each=4)"}, "cumsum(1, per=g) == 1"),
    ],
)
def test_a_subset_of_a_set_size_is_taken_from_each_copy_of_the_design(data, subset):
    ((value, mcse),) = found({"limit": "m"}, EARLY | data, SPREAD | {"subset": subset})
    assert abs(value - 1) < 4 * mcse < 0.05


@pytest.mark.parametrize(
    ("subset", "words"),
    [("cumsum(1) <= 5", "Make cumsum.* a column"), ("cumsum(1, per=x > 0) <= 3", "used only 6 of")],
)
def test_a_subset_that_cannot_grow_has_no_limit(subset, words):
    with pytest.raises(InputError, match=words):
        found({"limit": "m"}, EARLY, SPREAD | {"subset": subset})


def test_an_average_over_groups_of_random_sizes_counts_only_their_rows():
    data = {"g": "rep(seq(5), times=poisson(2) + 1)", "x": "normal()", "y": "where(bernoulli(0.2), NA, x)"}
    study = {"data": data, "estimands": {"t": {"truth": {"average": "is_missing(y)", "rows": 20_000}}}}
    (scenario,) = prepare(make_plan(study | {"seed": 1, "methods": {"m": SLOPE}})).scenarios
    assert scenario.estimands["t"].truth.root.value == pytest.approx(0.2, abs=0.012)


def test_groups_of_random_sizes_make_a_large_sample_though_nothing_is_drawn_for_them():
    data = {"id": "rep(seq(3), times=poisson(2) + 1)", "y": "normal(0, 1)"}
    method = {"family": "normal", "formula": "y ~ 1", "estimates": {"t": "fit.sd^2"}}
    study = {"seed": 4, "data": data, "estimands": {"t": {"truth": {"limit": "m", "rows": ROWS}}}}
    truth = prepare(make_plan(study | {"methods": {"m": method}})).scenarios[0].estimands["t"]
    result = [(truth.truth.root.value, truth.mcse)]
    assert_near(result, 1, np.sqrt(2 / ROWS), 0.5)
