"""A study's own measures: smooth functions of means over the replicates, as in `mean(p_value < 0.01)`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from simstudy.errors import InputError, at, unknown
from simstudy.expressions import Call, Expression, Literal, Name, Node, names, walk
from simstudy.expressions.evaluate import is_reduction
from simstudy.expressions.functions import CONDITIONS
from simstudy.measures.rows import Cell
from simstudy.outcome import LABELS, NUMBERS, STATUSES
from simstudy.plan.expressions import check_expression, to_expression

TEXTS = ("status", *LABELS)
FIELDS = ("truth", *NUMBERS, *TEXTS)
CHOSE = "chose."  # and a method's name, for the share of replicates in which it is chosen
_MOMENTS = ("mean", "var", "sd")


@dataclass(frozen=True)
class Average:
    """The mean of `argument`, which stands in the rest of the measure as `name`.

    An `inner` one stands inside another mean. A variance has Bessel's correction.
    """

    name: str
    argument: Node
    inner: bool
    is_variance: bool = False


@dataclass(frozen=True)
class OwnMeasure:
    """`root` is a function of the `averages`, each of which may use those before it.

    `fields` has, for each name that reads a replicate, the column and its estimand: "" for each in turn.
    It is of some `methods` only, or of all.
    """

    expression: Expression
    root: Node
    averages: tuple[Average, ...]
    fields: Mapping[str, tuple[str, str]]
    methods: Collection[str] | None = None

    def cells_read(self, cell: Cell) -> dict[str, Cell]:
        """For each of the `fields`, when the measure is of this method and estimand."""
        return {name: (cell[0], estimand or cell[1]) for name, (_, estimand) in self.fields.items()}

    def values_read(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Those that it names, of a scenario's factors and constants."""
        return {name: values[name] for name in names(self.expression) if name in values}

    @property
    def is_per_estimand(self) -> bool:
        return any(not estimand for _, estimand in self.fields.values())

    @property
    def is_rate(self) -> bool:
        match self.expression.root:
            case Call("mean", (Call(function),)):
                return function in CONDITIONS and len(self.averages) == 1
        return False


def read_measure(
    text: Any,
    place: str = "",
    values: Collection[str] | None = None,
    estimands: Collection[str] | None = None,
) -> OwnMeasure:
    """`values` are the factors and constants that it may name, and `estimands` the rows. None allows any."""
    expression = to_expression(text, place)
    parts = {name: name.partition(".") for name in names(expression)}
    fields = {name: (field, estimand) for name, (field, _, estimand) in parts.items() if field in FIELDS}
    with at(place):
        for name, (field, estimand) in fields.items():
            if values is not None and name in values:
                raise InputError(
                    f'"{name}" is both a constant and a column of the results. Rename the constant'
                )
            if estimand and estimands is not None and estimand not in estimands:
                raise InputError(f"{field}.{estimand}: {unknown('estimand', estimand, estimands)}")
        for name in parts:
            if name in (estimands or ()) and name not in (*fields, *(values or ())):
                raise InputError(f'say which result of "{name}" is meant, as in estimate.{name}')
    check_expression(expression, None if values is None else [*FIELDS, *fields, *values])
    averages: list[Average] = []
    with at(place):
        root = _without_means(expression.root, fields, averages, inside=False)
        if not fields:
            raise InputError("a measure is made of means over the replicates, as in mean(p_value < 0.01)")
    return OwnMeasure(expression, root, tuple(averages), fields)


def check_texts(measure: OwnMeasure, methods: Collection[str]) -> None:
    """A misspelt status or method would make a condition quietly never true."""
    for node in walk(measure.expression.root):
        match node:
            case Call("==" | "!=", (Name(name), Literal(str(text))) | (Literal(str(text)), Name(name))):
                field = measure.fields.get(name, ("", ""))[0]
                kind, known = ("status", STATUSES) if field == "status" else ("method", (*methods, ""))
                if field in TEXTS and text not in known:
                    raise InputError(f"{measure.expression.place}: {unknown(kind, text, known)}")


def choice_rates(choices: Mapping[str, Collection[str]]) -> dict[str, OwnMeasure]:
    """How often each method is chosen, by those that have it among their `choices`."""
    rate = read_measure('mean(chosen == "")')
    found = {}
    for name in dict.fromkeys(name for among in choices.values() for name in among):
        average = replace(rate.averages[0], argument=Call("==", (Name("chosen"), Literal(name))))
        found[CHOSE + name] = replace(
            rate, averages=(average,), methods=[m for m in choices if name in choices[m]]
        )
    return found


def _without_means(node: Node, fields: Collection[str], averages: list[Average], inside: bool) -> Node:
    """The node with a name in place of each mean. Those are added to `averages`."""

    def average(argument: Node, inner: bool, is_variance: bool = False) -> Name:
        averages.append(Average(f"mean {len(averages)}", argument, inner, is_variance))
        return Name(averages[-1].name)

    if isinstance(node, Name) and node.name in fields and not inside:
        raise InputError(
            f"{node.name} is one replicate's, so it belongs inside a mean, as in mean({node.name})"
        )
    if not isinstance(node, Call):
        return node
    if node.function in _MOMENTS and len(node.arguments) == 1 and not node.keywords:
        argument = _without_means(node.arguments[0], fields, averages, inside=True)
        if node.function == "mean":
            return average(argument, inside)
        gap = Call("+", (argument, Call("-", (average(argument, True),))))
        variance = average(Call("^", (gap, Literal(2.0))), inside, True)
        return variance if node.function == "var" else Call("sqrt", (variance,))
    if is_reduction(node):
        raise InputError(
            f"this {node.function}() is not a smooth function of means, so it would have no Monte Carlo SE. "
            "Over the replicates a measure may take mean(x), sd(x) and var(x)"
        )
    call = replace(
        node,
        arguments=tuple(_without_means(each, fields, averages, inside) for each in node.arguments),
        keywords=tuple(
            (word, _without_means(each, fields, averages, inside)) for word, each in node.keywords
        ),
    )
    return _needing_every_result(call, fields) if call.function in ("and", "or") else call


def _needing_every_result(call: Call, fields: Collection[str]) -> Call:
    """A mean that kept a replicate with a missing test only if another test rejected would be biased."""

    def can_lack(node: Node) -> bool:
        if isinstance(node, Call):
            return node.function != "is_missing" and any(map(can_lack, node.arguments))
        return isinstance(node, Name) and node.name in fields and node.name.partition(".")[0] not in TEXTS

    results = tuple(filter(can_lack, call.arguments))
    if len(results) < 2:
        return call
    lacking = Call("is_missing", (Call("+", results),))
    whole = Call("where", (lacking, Name("NA"), Call(call.function, results)))
    guards = [each for each in call.arguments if not can_lack(each)]
    return Call(call.function, (*guards, whole)) if guards else whole
