"""Which columns hold only whole numbers, so that users' code can be handed integers.

A drawn column is judged by its expression, never by its values, so its type is the same in every replicate.
"""

import numpy as np

from simstudy.draw.batch import Batch
from simstudy.expressions import BUILT_IN_NAMES, Call, Literal, Name, Node, Value
from simstudy.families.base import Family
from simstudy.families.registry import find_distribution

_KEEP_WHOLE = ("+", "-", "*", "%", "//", "abs", "minimum", "maximum", "sum", "rep", "[,]")
_MAKE_WHOLE = ("<", "<=", ">", ">=", "==", "!=", "and", "or", "not", "floor", "ceiling", "round")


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
    inputs = [*node.arguments, *(value for word, value in node.keywords if word != "condition")]
    if node.function in ("where", "[]"):
        inputs = inputs[-2:] if node.function == "where" else inputs[:1]
    elif node.function not in _KEEP_WHOLE:
        return False
    return all(stays_whole(each, batch) for each in inputs)


def _can_be_missing(node: Node, batch: Batch) -> bool:
    if isinstance(node, Name):
        value = batch.columns.get(node.name) or BUILT_IN_NAMES.get(node.name)
        if value is None or value.missing is None or node.name in batch.whole:
            return False
        return batch.lengths is None or not np.array_equal(value.missing, batch.padding)  # type: ignore[arg-type]
    if not isinstance(node, Call) or node.function == "is_missing":
        return False
    return any(_can_be_missing(each, batch) for each in (*node.arguments, *dict(node.keywords).values()))
