"""Stacked standard errors, against estimating equations that are written out by hand."""

import numpy as np
import pytest
from fitting import data_sets, fit_all
from scipy import optimize, special

from simstudy import InputError

DATA = {
    "g": "rep(seq(30), each=5)",
    "x": "normal(normal(0, 0.5, per=g))",
    "a": "bernoulli(expit(0.6*x))",
    "y": "normal(a + x + normal(0, 1, per=g))",
    "seen": "bernoulli(expit(1 + 0.5*x))",
    "z": "where(seen, y, NA)",
}
TREATMENT = {"ps": {"family": "bernoulli", "formula": "a ~ x"}, "e": "ps.fit.p"}
WEIGHTED = {"steps": TREATMENT, "family": "normal", "formula": "y ~ a", "weights": "a/e + (1 - a)/(1 - e)"}


def logistic(event, x, b):
    chance = special.expit(b[0] + b[1] * x)
    return chance, [event - chance, x * (event - chance)]


def weighting(b, x, a, y, **_):
    e, scores = logistic(a, x, b)
    residual = (a / e + (1 - a) / (1 - e)) * (y - b[2] - b[3] * a)
    return [*scores, residual, a * residual]


def doubly_robust(b, x, a, y, **_):
    e, scores = logistic(a, x, b)
    residual = y - b[2] - b[3] * a - b[4] * x
    return [
        *scores,
        residual,
        a * residual,
        x * residual,
        b[3] + (a / e - (1 - a) / (1 - e)) * residual - b[5],
    ]


def for_response(b, x, y, seen, **_):
    p, scores = logistic(seen, x, b)
    return [*scores, seen * y / p - b[2]]


def among_controls(b, x, a, y, **_):
    residual = y - b[0] - b[1] * x
    return [(1 - a) * residual, (1 - a) * x * residual, a * (residual - b[2])]


def two_stages(b, x, a, y, **_):
    e, scores = logistic(a, x, b)
    residual = y - b[2] - b[3] * e
    return [*scores, residual, e * residual]


def centred(b, x, a, y, **_):
    residual = y - b[1] - b[4] * a - (b[2] + b[3] * a) * (x - b[0])
    return [x - b[0], residual, a * residual, x * residual, a * x * residual]


def standardised(b, x, y, **_):
    residual = y - b[2] - b[3] * (x - b[0]) / (b[1] * 150 / 149) ** 0.5
    return [x - b[0], (x - b[0]) ** 2 - b[1], residual, x * residual]


def stabilised(b, x, a, y, **_):
    e, scores = logistic(a, x, b)
    return [*scores, a - b[2], (a * b[2] / e + (1 - a) * (1 - b[2]) / (1 - e)) * (y - b[3])]


CENTRED = {"family": "normal", "formula": "y ~ a * center(x)"}
CASES = {
    "centring": (centred, 5, "coef.a", CENTRED),
    "centring in a step": (centred, 5, "m.coef.a", {"steps": {"m": CENTRED}}),
    "a prediction after centring": (centred, 5, "mean(fit.mean(a=1) - fit.mean(a=0))", CENTRED),
    "scaling": (standardised, 4, 'coef["scale(x)"]', {"family": "normal", "formula": "y ~ scale(x)"}),
    "stabilised weights": (
        stabilised,
        4,
        "coef.Intercept",
        WEIGHTED | {"formula": "y ~ 1", "weights": "a*mean(a)/e + (1 - a)*mean(1 - a)/(1 - e)"},
    ),
    "weighting": (weighting, 4, "coef.a", WEIGHTED),
    "doubly robust": (
        doubly_robust,
        6,
        "mean(m.fit.mean(a=1) - m.fit.mean(a=0) + (a/e - (1 - a)/(1 - e)) * (y - m.fit.mean))",
        {"steps": TREATMENT | {"m": {"family": "normal", "formula": "y ~ a + x"}}},
    ),
    "missing outcomes": (
        for_response,
        3,
        "mean(where(seen, z / r.fit.p, 0))",
        {"steps": {"r": {"family": "bernoulli", "formula": "seen ~ x"}}},
    ),
    "a step's subset": (
        among_controls,
        3,
        "sum(a * (y - m.fit.mean)) / sum(a)",
        {"steps": {"m": {"family": "normal", "formula": "y ~ x", "subset": "a == 0"}}},
    ),
    "a fitted covariate": (
        two_stages,
        4,
        "coef.e",
        {"steps": TREATMENT, "family": "normal", "formula": "y ~ e"},
    ),
}


@pytest.mark.parametrize("se", ["stacked", "stacked(g)"])
@pytest.mark.parametrize("case", CASES)
def test_stacked_standard_errors(case, se):
    equations, count, estimate, keys = CASES[case]
    data = data_sets(150, 3, **DATA)
    found = fit_all(data, estimate, **keys, se=se)
    for i in range(3):
        columns = {name: column[i] for name, column in data.items()}

        def total(b, columns=columns):
            return np.sum(equations(b, **columns), axis=1)

        root = optimize.fsolve(total, np.full(count, 0.3), xtol=1e-12)
        bread = np.array([total(root + h) - total(root - h) for h in 1e-6 * np.eye(count)]).T / 2e-6
        influence = np.linalg.solve(bread, equations(root, **columns))[-1]
        influence = influence.reshape(30, 5).sum(axis=1) if "(" in se else influence
        assert found.estimate[i] == pytest.approx(root[-1], abs=1e-7)
        assert found.se[i] == pytest.approx(np.linalg.norm(influence), rel=1e-5)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"formula": "y ~ a * I(x - median(x))", "se": "stacked"}, "uses median"),
        ({"formula": "y ~ a * I(x > mean(x))", "se": "stacked"}, "jumps as an average changes"),
        (WEIGHTED | {"tests": {"all": "y ~ 1"}}, "nested test has no stacked covariance"),
    ],
)
def test_what_stacking_would_take_as_known_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        fit_all(data_sets(150, 1, **DATA), "coef.a", **{"family": "normal"} | keys)


@pytest.mark.parametrize("se", ["model", "hc0"])
def test_a_plain_se_takes_the_steps_as_known(se):
    data = data_sets(150, 1, **DATA)
    b = optimize.fsolve(lambda b: np.sum(logistic(data["a"][0], data["x"][0], b)[1], axis=1), [0, 0])
    known = {key: value for key, value in WEIGHTED.items() if key != "steps"}
    wanted = fit_all(data | {"e": logistic(data["a"], data["x"], b)[0]}, "coef.a", **known, se=se)
    assert fit_all(data, "coef.a", **WEIGHTED, se=se).se[0] == pytest.approx(wanted.se[0])


def test_cumulative_weights_are_stacked_by_cluster():
    data = data_sets(150, 1, **DATA)
    x, a, y = (data[name][0] for name in "xay")

    def equations(b):
        e, scores = logistic(a, x, b)
        weights = np.cumprod(np.where(a, 0.5 / e, 0.5 / (1 - e)).reshape(30, 5), axis=1).ravel()
        residual = weights * (y - b[2] - b[3] * a)
        return np.reshape([*scores, residual, a * residual], (4, 30, 5)).sum(axis=2)

    root = optimize.fsolve(lambda b: equations(b).sum(axis=1), np.full(4, 0.3), xtol=1e-12)
    bread = np.array([(equations(root + h) - equations(root - h)).sum(axis=1) for h in 1e-6 * np.eye(4)]).T
    steps = TREATMENT | {"w": "exp(cumsum(log(where(a, 0.5/e, 0.5/(1 - e))), per=g))"}
    method = WEIGHTED | {"steps": steps, "weights": "w"}
    wanted = np.linalg.norm(np.linalg.solve(bread / 2e-6, equations(root))[-1])
    assert fit_all(data, "coef.a", **method, se="stacked(g)").se[0] == pytest.approx(wanted, rel=1e-5)
    with pytest.raises(InputError, match=r"within groups that se: stacked\(COLUMN\) does not name"):
        fit_all(data, "coef.a", **method)


def test_the_bootstrap_resamples_the_groups_of_a_step():
    data = data_sets(150, 1, **DATA)
    model, bootstrap = (
        {"family": "normal", "formula": "y ~ 1 + (1 | g)"},
        {"se": "bootstrap", "resamples": 400},
    )
    found = fit_all(data, "m.coef.Intercept", steps={"m": model}, **bootstrap)
    assert found.se[0] == pytest.approx(data["y"].reshape(30, 5).mean(axis=1).std() / 30**0.5, rel=0.12)


def test_a_subset_that_leaves_one_row_of_each_group_must_come_after_their_means():
    data = data_sets(150, 1, **DATA, t="cumsum(1, per=g)")
    steps = {"m": "mean(y, per=g)"}
    early = fit_all(data, "sd(m)", steps=steps, subset="t == 1")
    assert early.status[0] == "error" and "keep: t == 1" in early.message[0]
    late = fit_all(data, "sd(m)", steps=steps | {"keep": "t == 1"}, subset="keep")
    assert late.estimate[0] == pytest.approx(data["y"].reshape(30, 5).mean(axis=1).std(ddof=1))


def test_the_bootstrap_redoes_every_step():
    data = data_sets(600, 1, x="normal()", a="bernoulli(expit(0.3*x))", y="normal(3*x)")
    stacked, known, resampled = (
        fit_all(data, "coef.a", **WEIGHTED, se=se).se[0] for se in ("stacked", "hc0", "bootstrap")
    )
    assert resampled == pytest.approx(stacked, rel=0.12)
    assert known > 2 * resampled


def test_a_failed_step_fails_its_replicate_alone():
    data = {name: column.copy() for name, column in data_sets(150, 3, **DATA).items()}
    data["a"][1] = 2
    found = fit_all(data, "coef.a", **WEIGHTED)
    assert list(found.status) == ["ok", "error", "ok"]
    assert found.message[1].startswith("step ps: ")


def test_a_missing_term_is_an_error():
    steps = {"r": {"family": "bernoulli", "formula": "seen ~ x"}}
    found = fit_all(data_sets(150, 1, **DATA), "mean(z / r.fit.p)", steps=steps)
    assert found.status[0] == "error" and "where(seen" in found.message[0]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"steps": dict(reversed(TREATMENT.items()))}, "before"),
        ({"steps": TREATMENT | {"idle": "2 * x"}}, "nothing uses this step"),
        ({"weights": "where(e > 0.5, 2, 1)"}, "jumps.*se: bootstrap"),
        ({"subset": "e < 0.9"}, "subset depends on a step"),
    ],
)
def test_refusals(keys, cause):
    with pytest.raises(InputError, match=cause):
        fit_all(data_sets(150, 1, **DATA), "coef.a", **WEIGHTED | keys)


OUTCOME = {"o": {"family": "bernoulli", "formula": "seen ~ a + x"}}


def update(offset):
    return {"family": "bernoulli", "formula": f"seen ~ 1 + offset(logit({offset}))", "weights": "a/e"}


@pytest.mark.parametrize(
    ("steps", "estimate"),
    [
        ({"u": update("o.fit.p(a=1)")}, "mean(u.fit.p)"),
        ({"q": "o.fit.p", "u": update("q")}, "mean(u.fit.p(q=o.fit.p(a=1)))"),
    ],
)
def test_targeted_maximum_likelihood(steps, estimate):
    data = data_sets(150, 1, **DATA)
    x, a, y = (data[name][0] for name in ("x", "a", "seen"))

    def equations(b):
        e, scores = logistic(a, x, b)
        residual = y - special.expit(b[2] + b[3] * a + b[4] * x)
        updated = special.expit(b[2] + b[3] + b[4] * x + b[5])
        return np.array(
            [*scores, residual, a * residual, x * residual, a / e * (y - updated), updated - b[6]]
        )

    root = optimize.fsolve(lambda b: equations(b).sum(axis=1), np.full(7, 0.3), xtol=1e-12)
    bread = np.array([(equations(root + h) - equations(root - h)).sum(axis=1) for h in 1e-6 * np.eye(7)]).T
    found = fit_all(data, estimate, steps=TREATMENT | OUTCOME | steps)
    assert found.estimate[0] == pytest.approx(root[-1], abs=1e-7)
    wanted = np.linalg.norm(np.linalg.solve(bread / 2e-6, equations(root))[-1])
    assert found.se[0] == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize(
    ("steps", "term", "words"),
    [
        ({"q": "a/2"}, "offset(q)", "the step q is made from a"),
        (OUTCOME | {"q": "o.fit.p"}, "q", "the step q is made from a"),
        (OUTCOME, "offset(o.fit.p)", r"o\.fit\.p in the formula depends on a"),
    ],
)
def test_a_prediction_leaves_no_offset_or_earlier_prediction_behind(steps, term, words):
    method = {"steps": steps, "family": "normal", "formula": f"y ~ a + {term}"}
    with pytest.raises(InputError, match=words):
        fit_all(data_sets(150, 1, **DATA), "mean(fit.mean(a=1))", **method)


def test_a_curve_in_the_propensity_score_is_stacked():
    data, method = data_sets(150, 2, **DATA), {"steps": TREATMENT, "family": "normal"}
    basis, powers = (
        fit_all(data, "coef.a", **method, formula=f"y ~ a + {terms}")
        for terms in ("poly(e, 2)", "e + I(e^2)")
    )
    np.testing.assert_allclose(basis.se, powers.se, rtol=1e-5)


def test_a_subset_may_name_a_prediction():
    data, method = data_sets(150, 1, **DATA), WEIGHTED | {"se": "hc0"}
    named, made = (fit_all(data, "coef.a", **method, subset=f"{e} > 0.4") for e in ("ps.fit.p", "e"))
    assert named.n_used[0] == made.n_used[0] < 150 and named.estimate[0] == made.estimate[0]
