"""How each row moves an estimate through its calls of mean, sum, var and sd.

A row's influence is the sum, over those calls, of its influence on the call times the estimate's slope in it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np

from simstudy.arrays import Array, any_in_row, cluster_sums, finite_or_zero
from simstudy.expressions import Call, Expression, Node, Scope, Value, names, walk
from simstudy.expressions.evaluate import is_average, reduction
from simstudy.inference.dual import Dual

_STEP = 1e-3  # in standard errors; a central difference is then good to about seven digits


def divides_total_by_n(node: Node) -> bool:
    """As in sum(e^2) / (n - 2). On test rows, n counts just those that are scored."""
    if not isinstance(node, Call) or node.function == "on_test":
        return False
    if node.function == "/" and "n" in names(Expression(node.arguments[1])):
        totals = (each for each in walk(node.arguments[0]) if isinstance(each, Call) and is_average(each))
        if any(each.function == "sum" for each in totals):
            return True
    return any(map(divides_total_by_n, node.arguments))


@dataclass
class Averages:
    """Evaluates an expression's reductions and remembers them, so that one can then be nudged."""

    seen: dict[Call, tuple[Value, Value]] = field(default_factory=dict)
    nudged: tuple[Call, Array] | None = None

    def __call__(self, call: Call, scope: Scope) -> Value:
        if self.nudged is None:
            self.seen[call] = reduction(call, scope)
            return self.seen[call][1]
        target, step = self.nudged
        if call == target:
            return Value(self.seen[call][1].array + step)
        affected = call not in self.seen or target in walk(call)
        return reduction(call, scope)[1] if affected else self.seen[call][1]

    def has_missing_term(self, weights: Array | None) -> Array:
        """(B|1,), once the expression has been evaluated."""
        masks = (argument.missing for argument, _ in self.seen.values() if argument.missing is not None)
        found = (any_in_row(mask if weights is None else mask & (weights > 0)) for mask in masks)
        return reduce(np.logical_or, found, np.zeros(1, bool))

    def divides_unlike_totals(self, expression: Expression, weights: Array | None) -> Array:
        """(B|1,): where, as in sum(w*y) / sum(w), a row that the top skips adds to the bottom."""
        found = np.zeros(1, bool)
        for node in walk(expression.root):
            match node:
                case Call("/", (Call("sum") as top, Call("sum") as bottom)) if self.seen.keys() >= {
                    top,
                    bottom,
                }:
                    if (skipped := self.seen[top][0].missing) is not None and names(Expression(bottom)):
                        terms = _plain(self.seen[bottom][0])
                        counted = np.nan_to_num(terms) * (1 if weights is None else weights) != 0
                        found = found | any_in_row(skipped & counted)
        return found

    def influences(
        self, weights: Array | None, clusters: Array | None = None
    ) -> Iterator[tuple[Call, Array]]:
        """Each average of a column that has been evaluated, with the rows' (B|1, n) influences on it.

        A sum varies as if the number of `clusters` were fixed, or without them the number of rows.
        """
        for call, (argument, _) in self.seen.items():
            if argument.column and not argument.rank:
                yield call, _influence_on(call.function, argument, weights, clusters)

    def influence(
        self, again: Callable[["Averages"], Dual], weights: Array | None, clusters: Array | None
    ) -> Array:
        """(B|1, n|1) influences on the expression that `again` evaluates anew."""

        def nudged(call: Call, by: Array) -> Array:
            return again(replace(self, nudged=(call, by))).settled().value.T

        total = np.zeros((1, 1))
        for call, own in self.influences(weights, clusters):
            total = total + finite_or_zero(carried(own, partial(nudged, call))[0])
        return total


def carried(influence: Array, estimates: Callable[[Array], Array]) -> Array:
    """From (B|1, n) influences on a parameter, those on the (E, B) `estimates` that a (B|1, 1) change in it
    gives. Their slope is a central difference."""
    influence = finite_or_zero(influence)
    by = _STEP * np.sqrt(np.vecdot(influence, influence))[:, None]
    slope = np.where(by[:, 0] > 0, (estimates(by) - estimates(-by)) / (2 * by[:, 0]), 0)
    return np.asarray(slope[:, :, None] * influence)


def _plain(argument: Value) -> Array:
    return argument.array.settled().value if isinstance(argument.array, Dual) else argument.array


def _influence_on(function: str, argument: Value, weights: Array | None, clusters: Array | None) -> Array:
    values = _plain(argument)
    rows = np.ones((1, values.shape[1])) if weights is None else weights
    used = rows if argument.missing is None else rows * ~argument.missing
    values = np.broadcast_arrays(values, used)[0] if used.all() else np.where(used > 0, values, 0)
    if function == "sum" and clusters is not None:  # each has an equal share of the total, whatever its size
        sizes = cluster_sums((rows * np.ones(clusters.shape))[:, None], clusters)[:, 0]
        shares = finite_or_zero(rows / np.take_along_axis(sizes, clusters, axis=1))
        return np.asarray(values - shares * (values.sum(axis=1) / shares.sum(axis=1))[:, None])
    counted = rows if function == "sum" else used  # to a sum, a missing term is a 0
    count = counted.sum(axis=1, keepdims=True)
    gaps: Array = values - np.einsum("bn->b", values)[:, None] / count
    if function in ("sum", "mean"):
        return np.asarray(gaps * (counted / count if function == "mean" else counted))
    centred = used * gaps
    spread = (centred**2).sum(axis=1, keepdims=True)
    on_variance = used * (centred**2 - spread / count) / (count - 1)
    return np.asarray(on_variance / (2 * np.sqrt(spread / (count - 1))))
