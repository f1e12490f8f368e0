"""The operators, functions and names that every expression may use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from simstudy.expressions import bases, groups, matrices, prediction, statistics, vectors
from simstudy.expressions.elementwise import connective, elementwise, expit, is_missing, power, where
from simstudy.expressions.probabilities import LAWS
from simstudy.expressions.values import NA, Value, constant


@dataclass(frozen=True)
class Function:
    """The first `required` of the `parameters` must be given, and the first `positional` may go unnamed.

    With no parameters listed, it takes any number of arguments by position. One that `reduces` reads all the
    rows of its first `reduces` arguments. It is also handed their frequency weights, and may be applied `per`
    group. A `basis` is handed the observed column, from which it takes its knots, and that column's weights.
    """

    apply: Callable[..., Value]
    parameters: tuple[str, ...] = ()
    required: int = 1
    positional: int | None = None
    reduces: int = 0
    basis: bool = False


def _statistic(apply: Callable[..., Value], *parameters: str, columns: int = 1) -> Function:
    return Function(apply, (*parameters, "per"), len(parameters), len(parameters), reduces=columns)


def _unary(operation: Callable[..., Any]) -> Function:
    return Function(elementwise(operation), ("x",))


def _chained(*values: Value) -> Value:
    """`a < b <= c`, given as its sides and then its signs, so that what is in the middle is drawn once."""
    sides, signs = values[: len(values) // 2 + 1], values[len(values) // 2 + 1 :]
    pairs = (OPERATORS[sign.array.item()].apply(*sides[i : i + 2]) for i, sign in enumerate(signs))
    return elementwise(np.logical_and)(*pairs)


BUILT_IN_NAMES: dict[str, Value] = {
    "NA": NA,
    "pi": constant(np.pi),
    **dict.fromkeys(("inf", "Inf"), constant(np.inf)),
    **dict.fromkeys(("true", "True", "TRUE"), constant(1)),
    **dict.fromkeys(("false", "False", "FALSE"), constant(0)),
}

OPERATORS: dict[str, Function] = {
    "+": Function(elementwise(np.add)),
    "-": Function(elementwise(np.negative)),
    "*": Function(elementwise(np.multiply)),
    "/": Function(elementwise(np.true_divide)),
    "^": Function(elementwise(power)),
    "%": Function(elementwise(np.remainder)),
    "//": Function(elementwise(np.floor_divide)),
    "<": Function(elementwise(np.less)),
    "<=": Function(elementwise(np.less_equal)),
    ">": Function(elementwise(np.greater)),
    ">=": Function(elementwise(np.greater_equal)),
    "==": Function(elementwise(np.equal, texts=True)),
    "!=": Function(elementwise(np.not_equal, texts=True)),
    "<<": Function(_chained),
    "and": Function(connective(np.logical_and, False)),
    "or": Function(connective(np.logical_or, True)),
    "not": Function(elementwise(np.logical_not)),
    "@": Function(matrices.product),
    "[,]": Function(vectors.make_list),
    "[]": Function(vectors.index),
}

CONDITIONS = ("<", "<=", ">", ">=", "==", "!=", "<<", "and", "or", "not", "is_missing")  # each 0 or 1

FUNCTIONS: dict[str, Function] = {
    "exp": _unary(np.exp),
    "log": _unary(np.log),
    "sqrt": _unary(np.sqrt),
    "abs": _unary(np.absolute),
    "floor": _unary(np.floor),
    "ceiling": _unary(np.ceil),
    "round": _unary(np.rint),
    "sin": _unary(np.sin),
    "cos": _unary(np.cos),
    "lgamma": _unary(special.gammaln),
    "expit": _unary(expit),
    "logit": _unary(special.logit),
    "minimum": Function(elementwise(np.minimum), required=2),
    "maximum": Function(elementwise(np.maximum), required=2),
    "where": Function(where, ("condition", "yes", "no"), 3),
    "is_missing": Function(is_missing, ("x",)),
    "interaction": Function(groups.interaction, required=2),
    "cut": Function(bases.cut, ("x", "breaks", "labels", "include.lowest", "right"), 2),
    "c": Function(vectors.joined),
    "rep": Function(vectors.rep, ("values", "times", "each", "length"), positional=2),
    "seq": Function(vectors.seq, ("from", "to", "by", "length")),
    "diag": Function(matrices.diag, ("x",)),
    "exchangeable_matrix": Function(matrices.exchangeable, ("size", "rho"), 2),
    "ar1_matrix": Function(matrices.ar1, ("size", "rho"), 2),
    "mean": _statistic(statistics.mean, "x"),
    "sum": _statistic(statistics.total, "x"),
    "sd": _statistic(statistics.sd, "x"),
    "var": _statistic(statistics.var, "x"),
    "min": _statistic(statistics.smallest, "x"),
    "max": _statistic(statistics.largest, "x"),
    "median": _statistic(statistics.median, "x"),
    "quantile": _statistic(statistics.quantile, "x", "probs"),
    "cor": _statistic(statistics.cor, "x", "y", columns=2),
    "rank": _statistic(statistics.rank, "x"),
    "cumsum": _statistic(statistics.cumsum, "x"),
    "auc": _statistic(prediction.auc, "y", "p", columns=2),
    "calibration_slope": _statistic(prediction.calibration_slope, "y", "p", columns=2),
    "on_test": Function(prediction.on_test, ("x",), reduces=1),
    "poly": Function(bases.poly, ("x", "degree", "raw"), 2, positional=2, basis=True),
    "ns": Function(bases.natural_spline, ("x", "df", "knots", "Boundary.knots"), positional=3, basis=True),
    **{
        letter + law.name: Function(apply, (first, *law.parameters, "lower.tail"), 1, 1 + law.positional)
        for law in LAWS
        for letter, first, apply in (("p", "q", law.probability), ("q", "p", law.quantile))
    },
}
