"""A sum of products, such as 0.5*x1 - 0.2*x2. Where Numba is loaded, two terms take one pass over memory.

Each product and sum is rounded as NumPy rounds it, so the values are the same either way.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.expressions.functions import OPERATORS
from simstudy.expressions.nodes import Call, Node
from simstudy.expressions.values import Value
from simstudy.numerics.compiled import Kernel, kernel
from simstudy.numerics.normal_equations import packed


class _Term(NamedTuple):
    factors: list[Value]
    negative: bool

    def value(self) -> Value:
        product = OPERATORS["*"].apply(*self.factors) if self.factors[1:] else self.factors[0]
        return OPERATORS["-"].apply(product) if self.negative else product

    def pair(self) -> list[Array]:
        """Two arrays whose product this is."""
        *first, last = self.factors
        return [_Term(first or [Value(np.ones((1, 1)))], self.negative).value().array, last.array]


def add_up(nodes: Sequence[Node], evaluate: Callable[[Node], Value]) -> Value:
    terms = []
    for node in nodes:
        inner = node.arguments[0] if isinstance(node, Call) and node.function == "-" else node
        factors = inner.arguments if isinstance(inner, Call) and inner.function == "*" else [inner]
        terms.append(_Term([evaluate(each) for each in factors], inner is not node))
    values = [each for term in terms for each in term.factors]
    if not (Kernel.any_loaded and all(map(_is_plain, values)) and any(each.column for each in values)):
        return OPERATORS["+"].apply(*(term.value() for term in terms))
    so_far = terms[0].pair()
    for term in terms[1:]:
        arrays = *so_far, *term.pair()
        total: Array = np.empty(np.broadcast_shapes(*(each.shape for each in arrays)))
        a, b, c, d = (packed(each, total.shape[1]) for each in arrays)
        _add_products(a, b, c, d, total)
        so_far = [np.ones((1, 1)), total]
    return Value(total, column=True)


def _is_plain(value: Value) -> bool:
    return isinstance(value.array, np.ndarray) and not (value.rank or value.is_text) and value.missing is None


@kernel(borrows=True)
def _add_products(a: Array, b: Array, c: Array, d: Array, total: Array) -> None:
    for r in range(len(total)):
        p, q, s, t = (
            a[min(r, len(a) - 1)],
            b[min(r, len(b) - 1)],
            c[min(r, len(c) - 1)],
            d[min(r, len(d) - 1)],
        )
        for i in range(total.shape[1]):
            total[r, i] = p[i] * q[i] + s[i] * t[i]
