"""Tree to value, for a whole batch of replicates at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy import limits
from simstudy.arrays import Array
from simstudy.errors import InputError, unknown
from simstudy.expressions.functions import BUILT_IN_NAMES, CONDITIONS, FUNCTIONS, OPERATORS
from simstudy.expressions.groups import by_group, refuse_arithmetic
from simstudy.expressions.linear_predictor import add_up
from simstudy.expressions.nodes import Call, Expression, FitReference, Literal, Name, Node, names, walk
from simstudy.expressions.statistics import sample
from simstudy.expressions.values import ROUNDING, Value, any_missing, constant, number
from simstudy.keys import spelling

_R_KEYWORDS = {"length.out": "length", "length_out": "length"}
_TOO_MANY = {
    "rep": ". Name the third, as each= or length=",
    "min": ". For the smaller of two, write minimum(a, b)",
    "max": ". For the larger of two, write maximum(a, b)",
}
_JUMPS = (*CONDITIONS, "floor", "ceiling", "round", "cut", "%", "//")
_AVERAGES = ("mean", "sum", "sd", "var")


@dataclass(frozen=True)
class Scope:
    """What an expression can see.

    `weights` (B|1, n) are the rows' frequencies in `mean` and the other statistics. `draw` evaluates a call
    of a distribution, and `fitted` a reference to a fit, where those are allowed. Where covariates have been
    set for a prediction, `observed` is the scope in which statistics still see the data. `reduce` is called
    in place of `reduction`. `unused` (B|1, n|1) are rows that a `where` will discard. `test` gives the scope
    of the test rows.
    """

    values: Mapping[str, Value]
    weights: Array | None = None
    draw: Callable[[Call, "Scope"], Value] | None = None
    fitted: Callable[[FitReference, "Scope"], Value] | None = None
    observed: "Scope | None" = None
    reduce: Callable[[Call, "Scope"], Value] | None = None
    unused: Array | None = None
    test: Callable[[], "Scope"] | None = None

    def against(self, data: "Scope") -> "Scope":
        """In which statistics, and the n that goes with them, are those of the `data`."""
        count = {"n": data.values["n"]} if "n" in data.values else {}
        return replace(self, values={**self.values, **count}, observed=data)

    @property
    def rows(self) -> int:
        lengths = [value.array.shape[1] for value in self.values.values() if value.column]
        stated = number(self.values["n"], "n") if "n" in self.values and not lengths else 1
        return int(max(lengths, default=min(max(stated, 1), limits.ROWS)))


def evaluate(node: Node, scope: Scope) -> Value:
    """Evaluate a tree. Arithmetic that fails gives NaN, which the caller judges."""
    with np.errstate(all="ignore"):
        return _evaluate(node, scope)


def bind(
    call: Call, parameters: Sequence[str], required: int, positional: int | None = None
) -> dict[str, Node]:
    """Match a call's arguments to parameter names. Those after the first `positional` go by name alone."""
    unnamed = parameters[:positional]
    usage = f"{call.function}({', '.join([*unnamed, *(f'{name}=' for name in parameters[len(unnamed) :])])})"
    if len(call.arguments) > len(unnamed):
        advice = _TOO_MANY.get(call.function, "")
        raise InputError(f"{usage} is given {len(call.arguments)} arguments without a name{advice}")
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
        case Call("+", terms) if scope.draw:
            return add_up(terms, lambda each: _evaluate(each, scope))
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
    bound = bind(call, function.parameters, function.required, function.positional)
    if call.function == "on_test":
        if scope.test is None:
            raise InputError("on_test() needs test_data, and cannot stand inside another on_test()")
        test = _complete_in(bound["x"], replace(scope.test(), fitted=scope.fitted))
        return function.apply(_evaluate(bound["x"], test))
    if function.reduces:
        return _statistic(call, bound, scope)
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
    if function.basis:
        data = scope.observed or scope
        observed = _evaluate(bound["x"], data) if scope.observed else first
        return function.apply(first, *rest, sample(call.function, data.weights, observed))
    if call.function == "sqrt" and (scope.draw or not _reads_data(call, scope)):
        first = _without_rounding(first)
    return function.apply(first, *rest)


def _complete_in(score: Node, test: Scope) -> Scope:
    """Without the rows that lack anything which the score reads, so that all its parts are of the same rows.

    A score that asks what is missing sees them all.
    """
    nodes = dict.fromkeys(walk(score))
    if any_missing([*test.values.values()]) is None or any(
        isinstance(node, Call) and node.function == "is_missing" for node in nodes
    ):
        return test
    read = (_evaluate(node, test) for node in nodes if isinstance(node, Name | FitReference))
    if (lacking := any_missing([value for value in read if value.column])) is None:
        return test
    weights = ~lacking * (np.ones(test.rows) if test.weights is None else test.weights)
    return replace(test, values={**test.values, "n": Value(weights.sum(axis=1)[:, None])}, weights=weights)


def _reads_data(call: Call, scope: Scope) -> bool:
    read = (scope.values.get(name) for name in names(Expression(call)))
    return bool(scope.fitted) or any(value and value.column for value in read)


def _without_rounding(variance: Value) -> Value:
    """In a design, sqrt(1 - a - b) is 0 where only rounding makes 1 - a - b negative."""
    array = variance.array
    if variance.is_text or not isinstance(array, np.ndarray) or not (array < 0).any():
        return variance
    return replace(variance, array=np.where((array < 0) & (array > -ROUNDING), 0.0, array))


def _statistic(call: Call, bound: dict[str, Node], scope: Scope) -> Value:
    data = scope.observed or scope
    if is_average(call):
        if data.reduce is None:
            return reduction(call, data)[1]
        if call.function == "var":  # so that `reduce` has only three to know
            return Value(data.reduce(replace(call, function="sd"), data).array ** 2)
        return data.reduce(call, data)
    function, per = FUNCTIONS[call.function], bound.get("per")
    rowwise = call if call.function in ("rank", "cumsum") else per
    for name in names(Expression(rowwise)) if rowwise and scope.observed else ():
        if scope.values.get(name) is not data.values.get(name):
            raise InputError(
                f"{call.function}() reads {name} across the fitted rows, so it has no value for test rows, "
                f"or with {name} set. Make it a column under data, and use that column here"
            )
    arguments = [_evaluate(bound[name], data) for name in function.parameters[: function.required]]
    columns = [_in_every_row(each, data) for each in arguments[: function.reduces]]
    if per is None:
        return function.apply(*columns, *arguments[function.reduces :], data.weights)
    grouping = groups_of(per, data)
    return by_group(call.function, function.apply, columns, arguments[len(columns) :], grouping, data.weights)


def groups_of(per: Node, scope: Scope) -> Value:
    """The column that follows `per=`."""
    refuse_arithmetic(per, {name for name, value in scope.values.items() if value.column})
    value = evaluate(per, scope)
    if not value.column or value.rank or not isinstance(value.array, np.ndarray):
        raise InputError("per is a column of groups, or in a draw it may be replicate")
    return value


def _in_every_row(value: Value, scope: Scope) -> Value:
    if value.column or value.rank or value.is_text:
        return value
    return Value(value.array + np.zeros((1, scope.rows)), True, value.missing)


def reduction(call: Call, scope: Scope) -> tuple[Value, Value]:
    """The argument of an average, and its result."""
    function = FUNCTIONS[call.function]
    argument = _evaluate(bind(call, function.parameters, function.required)["x"], scope)
    if call.function != "mean":
        argument = _in_every_row(argument, scope)
    return argument, function.apply(argument, scope.weights)


def is_average(node: Node) -> bool:
    """Whether this is a mean, sum, sd or var of all the rows. Only these have a gradient and an influence."""
    return isinstance(node, Call) and node.function in _AVERAGES and "per" not in dict(node.keywords)


def is_reduction(node: Node) -> bool:
    """Whether this call reads many rows to give its value, as mean, median, rank and poly do."""
    function = FUNCTIONS.get(node.function) if isinstance(node, Call) else None
    return function is not None and bool(function.reduces or function.basis)


def is_basis(node: Node) -> bool:
    return isinstance(node, Call) and node.function in FUNCTIONS and FUNCTIONS[node.function].basis


def is_step_function(node: Node) -> bool:
    """Whether it jumps as its arguments move, as a comparison or a rounding does."""
    return isinstance(node, Call) and node.function in _JUMPS and node.function != "is_missing"


def reads_test_rows(*expressions: Expression) -> bool:
    nodes = (node for each in expressions for node in walk(each.root))
    return any(isinstance(node, Call) and node.function == "on_test" for node in nodes)


def has_reduction(*expressions: Expression) -> bool:
    return any(is_reduction(node) for each in expressions for node in walk(each.root))


def _is_switch(value: Value) -> bool:
    if value.column or value.rank or value.is_text or not isinstance(value.array, np.ndarray):
        return False
    return value.array.size == 1 and not np.isnan(value.array.item())
