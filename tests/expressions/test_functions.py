"""Statistics, distribution functions, matrices and bases in expressions."""

import numpy as np
import pytest
from fitting import fit

from simstudy import InputError
from simstudy.expressions import Scope, Value, constant, evaluate, parse
from simstudy.expressions.values import with_missing

DATA = {
    "x": [1.2, -0.4, 0.3, 0.3, 2.5, -1.1, 0.8, 0.3],
    "y": [1, 0, 0, 1, 1, 0, 0, 1],
    "z": [3, 1, 4, 1, 5, 9, 2, 6],
    "g": [1, 2, 1, 2, 1, 2, 3, 1],
}
FROM_R = [
    ("median(x)", [0.3]),
    ("quantile(x, 0.3)", [0.3]),
    ("quantile(z, [0, 0.9, 1])", [1, 6.9, 9]),
    ("var(x)", [1.152678571]),
    ("min(x)", [-1.1]),
    ("max(z)", [9]),
    ("cor(x, z)", [-0.2136271263]),
    ("rank(x)", [7, 2, 4, 4, 8, 1, 6, 4]),
    ("cumsum(z)", [3, 4, 8, 9, 14, 23, 25, 31]),
    ("mean(x, per=g)", [1.075, -0.4, 1.075, -0.4, 1.075, -0.4, 0.8, 1.075]),
    ("median(z, per=g)", [4.5, 1, 4.5, 1, 4.5, 1, 2, 4.5]),
    ("rank(x, per=g)", [3, 2, 1.5, 3, 4, 1, 1, 1.5]),
    ("cumsum(1, per=g)", [1, 1, 2, 2, 3, 3, 1, 4]),
    ("sum(z, per=g:y)", [14, 10, 4, 1, 14, 10, 2, 14]),
    ("auc(y, x)", [0.8125]),
    ("calibration_slope(y, expit(x))", [2.077983864]),
    ("cut(z, [0, 2, 5, 9])", [1, 0, 1, 0, 1, 2, 0, 2]),
    (
        "poly(x, 3)[2]",
        [
            -0.6236474642,
            0.4698387873,
            0.1964217984,
            0.1964217984,
            0.2256382394,
            -0.3812174848,
            -0.279877473,
            0.1964217984,
        ],
    ),
    (
        "ns(x, 3)[1]",
        [0.3800183884, 0.4482246588, 0.591413424, 0.591413424, 0.3598498391, 0, 0.4535029756, 0.591413424],
    ),
    (
        "ns(z, knots=[2, 5])[0]",
        [-0.01068413421, 0, 0.2364153408, 0, 0.4462467747, -0.1505376344, -0.1206299739, 0.4822791753],
    ),
    ("pnorm(1, 2, 3)", [0.3694413402]),
    ("qnorm(0.1, sd=2, lower.tail=FALSE)", [2.563103131]),
    ("plogis(1, 2, 3)", [0.4174297935]),
    ("qt(0.975, 4)", [2.776445105]),
    ("pt(2, 7, 1.5)", [0.646800785]),
    ("qf(0.95, 2, 7)", [4.737414128]),
    ("pchisq(3, 2, lower.tail=FALSE)", [0.2231301601]),
    ("qchisq(0.025, 0)", [0]),
    ("qbeta(0.025, 3, 8)", [0.06673951118]),
    ("qbeta(0.025, 0, 11)", [0]),
    ("qbeta(0.975, 11, 0)", [1]),
    ("qgamma(0.3, 2, 3)", [0.3657830702]),
    ("pgamma(3, 2, scale=3)", [0.2642411177]),
    ("qexp(0.3, 2)", [0.178337472]),
    ("pweibull(2, 3, 4)", [0.1175030974]),
    ("qlnorm(0.3, 1, 2)", [0.9523706084]),
    ("punif(0, -1, 3)", [0.25]),
    ("pbinom(0.29 * 100, 100, 0.3)", [0.462339736]),
    ("qbinom(0.3125, 4, 0.5)", [1]),
    ("qbinom(0, 4, 0.5)", [0]),
    ("ppois(2, lambda=3)", [0.4231900811]),
    ("qnbinom(0.9, 2, mu=3)", [7]),
]
STATISTICS = [
    *(f"{name}(x)" for name in ("median", "var", "min", "max")),
    *("quantile(x, 0.3)", "cor(x, z)", "auc(y, x)", "calibration_slope(y, expit(x))"),
    *("sum(rank(x) * z)", "sum(x * median(x, per=g))", "sum(z * poly(x, 2)[1])", "sum(z * ns(x, 3)[1])"),
]


def value(text, data=DATA, weights=None):
    arrays = {name: np.atleast_2d(np.array(cells, float)) for name, cells in data.items()}
    columns = {name: with_missing(array, True, np.isnan(array)) for name, array in arrays.items()}
    return evaluate(parse(text).root, Scope(columns | {"v": constant([3, 1, 2])}, weights))


@pytest.mark.parametrize(("text", "expected"), FROM_R)
def test_values_are_those_of_r(text, expected):
    assert value(text).array.ravel() == pytest.approx(expected, rel=1e-8, abs=1e-12)


@pytest.mark.parametrize("most", [1, 3])
@pytest.mark.parametrize("text", STATISTICS)
def test_a_weighted_batch_with_gaps_equals_each_data_set_written_out(text, most):
    rng = np.random.default_rng(1)
    data = {name: rng.integers(top, size=(4, 40)) for name, top in (("y", 2), ("z", 9), ("g", 3))}
    data["x"] = np.where(rng.random((4, 40)) < 0.1, np.nan, rng.normal(size=(4, 40)).round(1))
    weights = rng.integers(most + 1, size=(4, 40)) * 1.0
    weights[3] = 0
    together = value(text, data, weights).array[:, 0]
    for b in range(3):
        rows = np.repeat(np.arange(40), np.where(np.isnan(data["x"][b]), 0, weights[b]).astype(int))
        alone = value(text, {name: cells[b, rows] for name, cells in data.items()}).array.item()
        assert together[b] == pytest.approx(alone, rel=1e-9)
    assert together[3] == 0 if text.startswith("sum") else np.isnan(together[3])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[median(v), min(v), var(v), cor(v, v^2) > 0.9, rank(v)[0], cumsum(v)[1]]", [2, 1, 1, 1, 3, 4]),
        ("diag(2)", [[1, 0], [0, 1]]),
        ("diag(diag(v))", [3, 1, 2]),
        ("v @ v", 14),
        ("[[1, 2], [3, 4]] @ [1, 10]", [21, 43]),
        ("[1, 10] @ [[1, 2], [3, 4]]", [31, 42]),
        ("diag([1, 2]) @ exchangeable_matrix(2, 0.5) @ diag([1, 2])", [[1, 1], [1, 4]]),
        ("ar1_matrix(3, -0.5)[0]", [1, -0.5, 0.25]),
        ("ar1_matrix(2, 0)", [[1, 0], [0, 1]]),
        ("[y, z] @ [10, 1]", [13, 1, 4, 11, 15, 9, 2, 16]),
        (
            'cut(z, [1, 4, 9], ["low", "high"], right=false)',
            ["low", "low", "high", "low", "high", "", "low", "high"],
        ),
        ("sum(is_missing(cut(z, quantile(z, [0, 0.5, 1]))))", 2),
        ("sum(is_missing(cut(z, quantile(z, [0, 0.5, 1]), include.lowest=TRUE)))", 0),
        ("is_missing(sd(x, per=g))", [0, 0, 0, 0, 0, 0, 1, 0]),
        ("is_missing(cumsum(where(z == 9, NA, z)))", [0, 0, 0, 0, 0, 1, 1, 1]),
        ("[calibration_slope(x > 0.5, expit(x)), calibration_slope(x < 0.5, expit(x))]", [np.inf, -np.inf]),
        ("auc(y, 0.3)", 0.5),
        ("sqrt(1 - 0.9 - 0.1) + v[0.1 * 3 / 0.3]", 1),
    ],
)
def test_values(text, expected):
    assert value(text).array.squeeze().tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        *("median(log(x))", "max(sqrt(x))", "cor(x, 0.1)", "calibration_slope(y, 0.3)", "auc(0 * y, x)"),
        *(
            "calibration_slope(y, x > 0)",
            "sqrt(-1e-20 * var(x))",
            "pnorm(1, 0, -1)",
            "mean(log(x), per=g)[1]",
        ),
    ],
)
def test_what_has_no_value_is_nan_and_not_missing(text):
    found = value(text)
    assert np.isnan(found.array.item())
    assert found.missing is None or not found.missing.any()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("rep([1, 2], 2, 5)", "as each= or length="),
        ("min(x, z)", r"write minimum\(a, b\)"),
        ("mean(x, 0.1)", "2 arguments"),
        ("var(x, z)", "2 arguments"),
        ("pnbinom(1, 2, 0.5)", "mu="),
        ("pt(1)", "needs df"),
        ("quantile(x, 50)", "from 0 to 1"),
        ("cut(x, 3)", "vector of breaks"),
        ("auc(z, x)", "must be 0 or 1, but is 3"),
        ("[x, z] @ v", "sizes 2 and 3"),
        ("x @ v", "vectors and matrices"),
        ("exchangeable_matrix(3, -0.6)", "between -0.5 and 1"),
        ("mean(x, per=g*y)", "write g:y"),
        ("mean(x, per=2)", "column of groups"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(InputError, match=words):
        value(text)


def test_the_knots_of_a_prediction_are_those_of_the_data():
    data = Scope({"x": Value(np.array([DATA["x"]]), True)})
    at = Scope({"x": constant(4)}, observed=data)
    for text, in_r in (("poly(x, 2)", [1.23655433, 2.61144405]), ("ns(x, 2)", [-0.0464018755, 1.80466323])):
        assert evaluate(parse(text).root, at).array.ravel() == pytest.approx(in_r)


@pytest.mark.parametrize(
    "estimate",
    ["median(fit.mean)", "qt(0.9, fit.sd)", "mean(mean(fit.mean, per=g))", "mean(cut(fit.mean, [0, 9]))"],
)
def test_a_function_with_no_gradient_refuses_what_is_fitted(estimate):
    with pytest.raises(InputError, match="cannot be applied to something fitted"):
        fit(DATA, estimate, family="normal", formula="z ~ x")


@pytest.mark.parametrize(
    ("estimate", "same"),
    [
        ("var(fit.mean)", "coef.x^2 * var(x)"),
        ("pnorm(5, fit.mean(x=0), fit.sd, lower.tail=FALSE)", "pnorm((coef.Intercept - 5) / fit.sd)"),
        ("fit.mean(x=median(x))", "fit.mean(x=0.3)"),
    ],
)
def test_functions_that_carry_a_gradient(estimate, same):
    first, second = (fit(DATA, each, family="normal", formula="z ~ x") for each in (estimate, same))
    assert (first.estimate, first.se) == pytest.approx((second.estimate, second.se))


def test_a_covariate_that_is_ranked_cannot_be_set():
    with pytest.raises(InputError, match="no value for test rows, or with x set"):
        fit(DATA, "fit.mean(x=1)", family="normal", formula="z ~ rank(x)")
