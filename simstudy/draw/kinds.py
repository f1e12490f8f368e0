"""Which columns hold whole numbers, true and false, or categories, so that users' code gets them as such.

A drawn column is judged by its expression, never by its values, so its type is the same in every replicate.
"""

import numpy as np

from simstudy.draw.batch import Batch
from simstudy.expressions import BUILT_IN_NAMES, Call, Literal, Name, Node, Value
from simstudy.expressions.functions import CONDITIONS
from simstudy.expressions.values import Categories, Kind
from simstudy.families.base import Family
from simstudy.families.registry import find_distribution

_KEEP_WHOLE = ("+", "-", "*", "%", "//", "abs", "minimum", "maximum", "sum", "cumsum", "min", "max")
_MAKE_WHOLE = (*CONDITIONS, "floor", "ceiling", "round")


def holds_whole(value: Value) -> bool:
    array = value.array
    return not value.is_text and bool(((array == np.rint(array)) & (np.abs(array) < 2**53)).all())


def stays_whole(node: Node, batch: Batch) -> bool:
    """Whether an expression is a whole number, and not missing, whatever is drawn."""
    if isinstance(node, Literal):
        return not isinstance(node.value, str) and float(node.value).is_integer()
    if isinstance(node, Name):
        if node.name in batch.columns:
            return node.name in batch.whole
        value = batch.values.get(node.name) or BUILT_IN_NAMES.get(node.name)
        return value is not None and holds_whole(value)
    assert isinstance(node, Call)
    if node.function == "is_missing":
        return True
    if _can_be_missing(node, batch):
        return False
    family = find_distribution(node.function)
    if node.function in _MAKE_WHOLE or (isinstance(family, Family) and family.discrete):
        return True
    inputs = _picked_from(node) or (_inputs(node) if node.function in _KEEP_WHOLE else [])
    return bool(inputs) and all(stays_whole(each, batch) for each in inputs)


def kind_of(node: Node, batch: Batch) -> Kind:
    """A comparison is true or false, and what only picks among values of one kind keeps that kind."""
    if isinstance(node, Name):
        if value := batch.columns.get(node.name) or batch.values.get(node.name):
            return value.kind
        return bool if node.name.lower() in ("true", "false") else None
    if not isinstance(node, Call):
        return None
    if node.function in CONDITIONS:
        return bool
    choices = [each for each in _picked_from(node) if each != Name("NA")]
    kinds = {kind_of(each, batch) for each in choices if not isinstance(each, Literal)}
    kind = kinds.pop() if len(kinds) == 1 else None
    levels = kind.levels if isinstance(kind, Categories) else ()
    return kind if all(each.value in levels for each in choices if isinstance(each, Literal)) else None


def _inputs(call: Call) -> list[Node]:
    return [*call.arguments, *(value for word, value in call.keywords if word != "condition")]


def _picked_from(call: Call) -> list[Node]:
    """The arguments whose values a call hands on unchanged, if it does nothing else."""
    inputs = _inputs(call)
    if call.function == "rep":
        return [dict(call.keywords).get("values", inputs[0])]
    return {"where": inputs[-2:], "[]": inputs[:1], "[,]": inputs}.get(call.function, [])


def _can_be_missing(node: Node, batch: Batch) -> bool:
    if isinstance(node, Name):
        value = batch.columns.get(node.name) or BUILT_IN_NAMES.get(node.name)
        if value is None or value.missing is None or node.name in batch.whole:
            return False
        return batch.lengths is None or not np.array_equal(value.missing, batch.padding)  # type: ignore[arg-type]
    if not isinstance(node, Call) or node.function == "is_missing":
        return False
    return any(_can_be_missing(each, batch) for each in (*node.arguments, *dict(node.keywords).values()))
