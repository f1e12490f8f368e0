"""The averages that a model's own formula and weights take of the data, as in center(x) or mean(a)/e.

They are estimates too, so a stacked standard error has their equations.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.expressions import Call, Expression, Node, Scope, Value, evaluate, walk
from simstudy.expressions.evaluate import is_average, is_basis, is_reduction, is_step_function, reduction
from simstudy.inference.averaging import Averages, carried

_SHIFT = "the shift in an average"  # its name among a batch's values, which are cut up with the batch


def through_averages(
    inputs: Iterable[Expression], batch: Batch, estimates: Callable[[Batch], Array]
) -> Array:
    """(E|1, B|1, n|1) influences on a batch's (E, B) `estimates`, by way of the averages in `inputs`."""
    averages, total = Averages(), np.zeros((1, 1, 1))
    for node in (node for each in inputs for node in walk(each.root) if is_average(node)):
        evaluate(node, replace(batch.scope, reduce=averages))

    def shifted(call: Call, by: Array) -> Array:
        values = {**batch.values, _SHIFT: Value(by)}
        return estimates(replace(batch, values=values, reduce=partial(_with_shift, call)))

    for call, influence in averages.influences(batch.scope.weights):
        total = total + carried(influence, partial(shifted, call))
    return total


def _with_shift(target: Call, call: Call, scope: Scope) -> Value:
    average = reduction(call, scope)[1]
    return Value(average.array + scope.values[_SHIFT].array) if call == target else average


def across_clusters(node: Node, clusters: Sequence[Node]) -> Iterator[Call]:
    """Its statistics of the rows. One within each cluster is part of that cluster's own equations."""
    for call in walk(node):
        if isinstance(call, Call) and is_reduction(call) and [dict(call.keywords).get("per")] != clusters:
            yield call


def has_no_equation(call: Call) -> str:
    """In words, for a statistic that is not an average."""
    groups = " within groups that se: stacked(COLUMN) does not name" if "per" in dict(call.keywords) else ""
    return f"uses {call.function}(){groups}"


def why_inputs_cannot_stack(inputs: Iterable[Expression], clusters: Sequence[Node]) -> str | None:
    """The basis of poly() or ns() counts as known, since the fitted curve hardly depends on it."""
    for each in inputs:
        for call in across_clusters(each.root, clusters):
            if not (is_average(call) or is_basis(call)):
                return f'"{each.text}" {has_no_equation(call)}'
        for node in filter(is_step_function, walk(each.root)):
            if any(across_clusters(node, clusters)):
                return f'"{each.text}" jumps as an average changes'
    return None
