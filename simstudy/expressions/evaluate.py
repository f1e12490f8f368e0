"""Tree to value, for a whole batch of replicates at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy import limits
from simstudy.arrays import Array
from simstudy.errors import InputError, unknown
from simstudy.expressions.functions import BUILT_IN_NAMES, FUNCTIONS, OPERATORS
from simstudy.expressions.nodes import Call, Expression, FitReference, Literal, Name, Node, walk
from simstudy.expressions.values import Value, constant, number
from simstudy.keys import spelling

_R_KEYWORDS = {"length.out": "length", "length_out": "length"}


@dataclass(frozen=True)
class Scope:
    """What an expression can see.

    `weights` (B|1, n) are the rows' frequencies in `mean`, `sum` and `sd`. `draw` evaluates a call of a
    distribution, and `fitted` a reference to a fit, where those are allowed. Where covariates have been
    set for a prediction, `observed` is the scope in which `mean`, `sum` and `sd` still see the data.
    `reduce` is called in place of `reduction`. `unused` (B|1, n|1) are rows that a `where` will discard.
    """

    values: Mapping[str, Value]
    weights: Array | None = None
    draw: Callable[[Call, "Scope"], Value] | None = None
    fitted: Callable[[FitReference, "Scope"], Value] | None = None
    observed: "Scope | None" = None
    reduce: Callable[[Call, "Scope"], Value] | None = None
    unused: Array | None = None

    @property
    def rows(self) -> int:
        lengths = [value.array.shape[1] for value in self.values.values() if value.column]
        stated = number(self.values["n"], "n") if "n" in self.values and not lengths else 1
        return int(max(lengths, default=min(max(stated, 1), limits.ROWS)))


def evaluate(node: Node, scope: Scope) -> Value:
    """Evaluate a tree. Arithmetic that fails gives NaN, which the caller judges."""
    with np.errstate(all="ignore"):
        return _evaluate(node, scope)


def bind(call: Call, parameters: Sequence[str], required: int) -> dict[str, Node]:
    """Match a call's arguments to parameter names."""
    usage = f"{call.function}({', '.join(parameters)})"
    if len(call.arguments) > len(parameters):
        raise InputError(f"{usage} is given {len(call.arguments)} arguments")
    bound = dict(zip(parameters, call.arguments, strict=False))
    for word, node in call.keywords:
        name = _R_KEYWORDS.get(word, word)
        if name not in parameters:
            raise InputError(f"{usage}: {unknown('argument', word, parameters)}")
        if name in bound:
            raise InputError(f"{usage} is given {name} twice")
        bound[name] = node
    if absent := [name for name in parameters[:required] if name not in bound]:
        raise InputError(f"{usage} needs {' and '.join(absent)}")
    return bound


def _evaluate(node: Node, scope: Scope) -> Value:
    match node:
        case Literal(item):
            return constant(item)
        case Name(name):
            value = scope.values.get(name) or BUILT_IN_NAMES.get(name)
            if value is None:
                raise InputError(unknown("name", name, scope.values))
            return value
        case FitReference(step=step) if step:  # which the step has worked out already
            return scope.values[spelling(node)]
        case FitReference():
            if scope.fitted is None:
                raise InputError(
                    f"{node.prefix}.{node.name} is fitted, so it belongs in a method's estimates"
                )
            return scope.fitted(node, scope)
        case Call():
            return _call(node, scope)


def _call(call: Call, scope: Scope) -> Value:
    function = OPERATORS.get(call.function) or FUNCTIONS.get(call.function)
    if function is None:
        if scope.draw is None:
            raise InputError(unknown("function", call.function, FUNCTIONS))
        return scope.draw(call, scope)
    if not function.parameters:
        if call.keywords or len(call.arguments) < function.required:
            raise InputError(f"{call.function} takes {function.required} or more arguments, without names")
        return function.apply(*(_evaluate(argument, scope) for argument in call.arguments))
    if function.reduces:
        scope = scope.observed or scope
        return scope.reduce(call, scope) if scope.reduce else reduction(call, scope)[1]
    bound = bind(call, function.parameters, function.required)
    first = _evaluate(bound[function.parameters[0]], scope)
    if call.function == "where" and _is_switch(first):
        # A factor chooses the branch, and the other one need not make sense in this scenario.
        return _evaluate(bound["yes" if first.array.item() else "no"], scope)
    if call.function == "where" and scope.draw and not (first.rank or first.is_text):
        skipped = {"yes": first.array == 0, "no": first.array != 0}
        unused = {
            name: rows if scope.unused is None else rows | scope.unused for name, rows in skipped.items()
        }
        return function.apply(
            first, *(_evaluate(bound[name], replace(scope, unused=rows)) for name, rows in unused.items())
        )
    rest = [_evaluate(bound[name], scope) if name in bound else None for name in function.parameters[1:]]
    return function.apply(first, *rest)


def reduction(call: Call, scope: Scope) -> tuple[Value, Value]:
    """The argument of a call of mean, sum or sd, and its result."""
    function = FUNCTIONS[call.function]
    (node,) = bind(call, function.parameters, function.required).values()
    argument = _evaluate(node, scope)
    if call.function != "mean" and not (argument.column or argument.rank or argument.is_text):
        argument = Value(
            argument.array + np.zeros((1, scope.rows)), True, argument.missing
        )  # alike in every row
    return argument, function.apply(argument, scope.weights)


def is_reduction(node: Node) -> bool:
    return isinstance(node, Call) and node.function in FUNCTIONS and FUNCTIONS[node.function].reduces


def has_reduction(*expressions: Expression) -> bool:
    return any(is_reduction(node) for each in expressions for node in walk(each.root))


def _is_switch(value: Value) -> bool:
    if value.column or value.rank or value.is_text or not isinstance(value.array, np.ndarray):
        return False
    return value.array.size == 1 and not np.isnan(value.array.item())
