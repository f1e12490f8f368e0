"""Estimates that are a monotone function of a/b or of |b|, where b is fitted and may have either sign.

A search along such an expression cannot be trusted with the sign of b, so likelihood methods use its parts.
"""

from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.expressions import Call, FitReference, Literal, Name, Node, Value, evaluate
from simstudy.expressions.evaluate import is_reduction
from simstudy.inference.averaging import Averages
from simstudy.inference.dual import Dual
from simstudy.inference.monotone import Monotone
from simstudy.inference.settings import is_fitted
from simstudy.methods.likelihood.fitted import Estimated
from simstudy.methods.likelihood.problem import Problem

_CORE = Name("`core`")  # which no name of a user's can be


@dataclass(frozen=True)
class RatioForm:
    """The estimate is `outer.forward(top/signed)`, or without a top `outer.forward(|signed|)`."""

    top: Node | None
    signed: Node
    outer: Monotone


def part_of(estimated: Estimated, root: Node) -> Estimated:
    return replace(estimated, expression=replace(estimated.expression, root=root), averages=Averages())


def ratio_form_of(estimated: Estimated) -> RatioForm | None:
    if estimated.dual.path or not (found := _split(estimated.expression.root)):
        return None
    (rest, top, signed), problem = found, estimated.fitted.problem
    if _is_positive(signed, problem):
        return None
    core = Dual(np.zeros((1, 1)), np.ones((1, 1, 1)), linear=True)
    core = replace(core, monotone=Monotone(core, bounds=(-np.inf if top else 0, np.inf)))
    scope = replace(problem.batch.scope, weights=problem.row_weights)
    outer = evaluate(rest, replace(scope, values={**scope.values, _CORE.name: Value(core)})).array
    return RatioForm(top, signed, outer.monotone) if isinstance(outer, Dual) and outer.monotone else None


def logarithm_of(estimated: Estimated) -> Estimated | None:
    """That of a ratio of positive things, such as two risks. It is nearer to linear in the coefficients."""
    root, problem = estimated.expression.root, estimated.fitted.problem
    if estimated.dual.path or not (isinstance(root, Call) and root.function == "/"):
        return None
    is_ratio = all(is_fitted(part) and _is_positive(part, problem) for part in root.arguments)
    return part_of(estimated, Call("log", (root,))) if is_ratio else None


def equations(estimated: Estimated, values: Array) -> list[tuple[Estimated, Array]]:
    """The ways in which the estimate can have (B|1,) values: each an expression, and what it must equal.

    That is NaN for a value that the estimate cannot have.
    """
    if not (form := ratio_form_of(estimated)):
        return [(estimated, values)]
    core = form.outer.backward(values[:, None])
    possible = np.isfinite(core) & (core >= form.outer.bounds[0])
    if form.top is None:
        size = np.where(possible, core, np.nan)[:, 0]
        return [(part_of(estimated, form.signed), sign * size) for sign in (1, -1)]
    excess = excess_of(estimated, form.top, form.signed, np.where(possible, core, 0)[:, 0])
    return [(excess, np.where(possible[:, 0], 0, np.nan))]


def excess_of(estimated: Estimated, top: Node, signed: Node, ratios: Array) -> Estimated:
    """top − ratio·signed, for (B|1,) ratios."""
    problem = estimated.fitted.problem
    batch = replace(problem.batch, values={**problem.batch.values, _CORE.name: Value(-ratios[:, None])})
    fitted = replace(estimated.fitted, batch=batch, problem=replace(problem, batch=batch))
    return replace(part_of(estimated, Call("+", (top, Call("*", (_CORE, signed))))), fitted=fitted)


def _is_positive(node: Node, problem: Problem) -> bool:
    """Whether the form of an expression keeps it from being negative."""
    match node:
        case Literal(float() as number):
            return number >= 0
        case Name(name) if value := problem.batch.scope.values.get(name):
            return not (value.is_text or (value.array < 0).any())
        case FitReference("fit", name):
            return any(
                each.name == name and each.domain.lower >= 0 for each in problem.model.family.estimated
            )
        case Call("exp" | "expit" | "pnorm" | "sqrt" | "abs" | "sd") | Call("^", (_, Literal(2.0))):
            return True
        case Call("+" | "*" | "/" | "^" | "mean" | "sum", parts):
            return all(_is_positive(part, problem) for part in parts)
    return False


def _split(node: Node) -> tuple[Node, Node | None, Node] | None:
    """The tree with a name in place of the a/b or |b| that holds all that is fitted; then a, and b."""
    match node:
        case Call("/", (top, signed)) if is_fitted(signed):
            return _CORE, top, signed
        case Call("abs", (signed,)):
            return _CORE, None, signed
        case Call("^", (signed, Literal(2.0) as two)):
            return Call("^", (_CORE, two)), None, signed
        case Call(function, arguments, ()) if not is_reduction(node):
            fitted = [each for each in arguments if is_fitted(each)]
            if len(fitted) == 1 and (found := _split(fitted[0])):
                rest = tuple(found[0] if each is fitted[0] else each for each in arguments)
                return Call(function, rest), found[1], found[2]
    return None
