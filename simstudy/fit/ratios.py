"""Estimates that are a monotone function of a ratio a/b, where b is fitted and may have either sign.

No search along a/b gets from one sign of b to the other, so likelihood methods work on its parts.
"""

from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.expressions import FUNCTIONS, Call, Fitted, Literal, Name, Node, Value, evaluate
from simstudy.fit.averaging import Averages
from simstudy.fit.dual import Dual
from simstudy.fit.estimand import Estimated, is_fitted
from simstudy.fit.problem import Problem
from simstudy.fit.route import Route

_RATIO = "`ratio`"  # which no name of a user's can be


@dataclass(frozen=True)
class Ratio:
    """The estimate is `outer.forward(top/bottom)`."""

    estimated: Estimated
    top: Node
    bottom: Node
    outer: Route

    def _part(self, root: Node) -> Estimated:
        expression = replace(self.estimated.expression, root=root)
        return replace(self.estimated, expression=expression, averages=Averages())

    @property
    def whole(self) -> Estimated:
        return self._part(Call("/", (self.top, self.bottom)))

    @property
    def denominator(self) -> Estimated:
        return self._part(self.bottom)

    def excess_over(self, value: Array) -> Estimated:
        """a − value·b, for (B|1, 1) values."""
        problem = self.estimated.problem
        batch = replace(problem.batch, values={**problem.batch.values, _RATIO: Value(-value)})
        excess = self._part(Call("+", (self.top, Call("*", (Name(_RATIO), self.bottom)))))
        return replace(excess, problem=replace(problem, batch=batch))


def as_ratio(estimated: Estimated) -> Ratio | None:
    if estimated.dual.path or not (found := _split(estimated.expression.root)):
        return None
    rest, top, bottom = found
    if _is_positive(bottom, estimated.problem):
        return None
    problem, stand_in = estimated.problem, Dual(np.zeros((1, 1)), np.ones((1, 1, 1)), linear=True)
    scope = replace(problem.scope, weights=problem.row_weights)
    outer = evaluate(rest, replace(scope, values={**scope.values, _RATIO: Value(stand_in)})).array
    if not isinstance(outer, Dual):
        return None
    # A route through a linear value starts from that value, so a shift or a scale before it is put back.
    route, origin = outer.path, outer.origin
    if route is None:
        return None
    shift, scale = origin.value, origin.gradient[:, :, 0]
    through = Route(stand_in, lambda u: shift + scale * u, lambda y: (y - shift) / scale)
    return Ratio(estimated, top, bottom, through.then(route.forward, route.backward))


def _is_positive(node: Node, problem: Problem) -> bool:
    """Whether the form of an expression keeps it from being negative."""
    match node:
        case Literal(float() as number):
            return number >= 0
        case Name(name) if value := problem.scope.values.get(name):
            return not (value.is_text or (value.array < 0).any())
        case Fitted("fit", name):
            return any(
                each.name == name and each.domain.lower >= 0 for each in problem.model.family.estimated
            )
        case Call("exp" | "expit" | "pnorm" | "sqrt" | "abs" | "sd") | Call("^", (_, Literal(2.0))):
            return True
        case Call("+" | "*" | "/" | "^" | "mean" | "sum", parts):
            return all(_is_positive(part, problem) for part in parts)
    return False


def _split(node: Node) -> tuple[Node, Node, Node] | None:
    """The tree with a name in place of the ratio that holds all that is fitted, and the ratio's sides."""
    if (
        not isinstance(node, Call)
        or node.keywords
        or (node.function in FUNCTIONS and FUNCTIONS[node.function].reduces)
    ):
        return None
    if node.function == "/" and is_fitted(node.arguments[1]):
        return Name(_RATIO), node.arguments[0], node.arguments[1]
    fitted = [each for each in node.arguments if is_fitted(each)]
    if len(fitted) != 1 or not (found := _split(fitted[0])):
        return None
    arguments = tuple(found[0] if each is fitted[0] else each for each in node.arguments)
    return replace(node, arguments=arguments), found[1], found[2]
