"""The expression language of study files. It is parsed against an allowlist and runs no code."""

from simstudy.expressions.evaluate import Scope, evaluate
from simstudy.expressions.functions import BUILT_IN_NAMES, FUNCTIONS
from simstudy.expressions.nodes import (
    Call,
    Expression,
    FitReference,
    Literal,
    Name,
    Node,
    names,
    own_references,
    walk,
)
from simstudy.expressions.parse import parse
from simstudy.expressions.values import Value, constant

__all__ = [
    "BUILT_IN_NAMES",
    "FUNCTIONS",
    "Call",
    "Expression",
    "FitReference",
    "Literal",
    "Name",
    "Node",
    "Scope",
    "Value",
    "constant",
    "evaluate",
    "names",
    "own_references",
    "parse",
    "walk",
]
