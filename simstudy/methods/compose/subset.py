"""A method that sees only some of the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations

import numpy as np

from simstudy.arrays import Array, any_in_row
from simstudy.design.matrix import column_of
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import (
    Call,
    Expression,
    Literal,
    Name,
    Node,
    Value,
    evaluate,
    names,
    walk,
)
from simstudy.expressions.evaluate import has_reduction, is_reduction
from simstudy.expressions.nodes import step_references, written_out
from simstudy.inference.curve import LikelihoodCurve
from simstudy.inference.settings import is_fitted
from simstudy.keys import Identity
from simstudy.methods.capabilities import CurveRequest, Screening
from simstudy.methods.compose.read_bootstrap import resamples_rows
from simstudy.methods.compose.wrapper import Reader, Wrapper, refuse_n_in_models
from simstudy.methods.labels import per_of
from simstudy.methods.options import Options
from simstudy.methods.protocol import Procedure
from simstudy.methods.request import Request
from simstudy.methods.sample_likelihood import SampleLikelihood
from simstudy.outcome import Outcome, Status
from simstudy.plan.description import Aims, Description

_COMPARISONS = ("==", "<", "<=", ">", ">=")


def rows_where(condition: Expression, batch: Batch) -> Array:
    """(B|1, n). As in R, a row whose condition is missing is left out."""
    holds = column_of(condition, batch.scope).array
    if (wrong := (holds != 0) & (holds != 1) & ~np.isnan(holds)).any():
        raise InputError(
            f"{condition.place}: must be true or false, as in age > 50, but is {holds[wrong][0]:g}"
        )
    kept: Array = np.broadcast_to(holds == 1, (len(holds), batch.rows))
    return kept if batch.padding is None else kept & ~batch.padding


def _all_alone(groups: Expression, batch: Batch) -> Array:
    """(B,): whether no group has two rows."""
    sizes = evaluate(Call("sum", (Literal(1.0),), (("per", groups.root),)), batch.scope).array
    return np.broadcast_to(~any_in_row(sizes > 1), batch.size)


def _is_constant(column: Expression, batch: Batch) -> Array:
    """(B,), in the rows that have it."""
    value = column_of(column, batch.scope, text=True, vector=True)
    if value.is_text or value.rank:
        return np.zeros(batch.size, bool)
    low, high = (evaluate(Call(end, (column.root,)), batch.scope).array[:, 0] for end in ("min", "max"))
    return np.broadcast_to(low == high, batch.size)


def _is_ever_on(switch: Expression, batch: Batch) -> Array:
    """(B,): whether it is other than 0 in some row."""
    value = evaluate(switch.root, batch.scope)
    if value.is_text or value.rank:
        return np.ones(batch.size, bool)
    on = np.abs(value.array) > 0
    return np.broadcast_to(any_in_row(on if batch.padding is None else on & ~batch.padding), batch.size)


def _conjuncts(node: Node) -> list[Node]:
    if isinstance(node, Call) and node.function == "and":
        return [part for each in node.arguments for part in _conjuncts(each)]
    return [node]


def _switches(call: Call) -> Iterator[Node]:
    """What may pick the rows that a statistic counts: comparisons, factors, and the conditions of `where`."""
    for node in walk(call):
        if isinstance(node, Call) and node.function in _COMPARISONS:
            yield node
        elif isinstance(node, Call) and node.function in ("*", "where"):
            yield from node.arguments if node.function == "*" else node.arguments[:1]


def _compares(node: Node, condition: Expression) -> bool:
    """Whether this is a comparison of something that the condition reads."""
    is_comparison = isinstance(node, Call) and node.function in _COMPARISONS
    return is_comparison and not {*names(condition)}.isdisjoint(names(Expression(node)))


def _summarises_sample(node: Node) -> bool:
    if not isinstance(node, Call) or node.function == "cumsum" or per_of(node):
        return False
    return is_reduction(node) and bool(names(Expression(node)))


@dataclass(frozen=True)
class Subset(Wrapper):
    """To the inner procedure the other rows do not exist: n counts these, and only their categories occur."""

    condition: Expression

    @property
    def identity(self) -> Identity:
        return self.inner.identity.plus(subset=self.condition)

    @property
    def expressions(self) -> list[Expression]:
        return [*self.inner.expressions, self.condition]

    def seen_by_inner(self, batch: Batch) -> Batch:
        kept = rows_where(self.condition, batch)
        lengths = kept.sum(axis=1)
        rows = np.argsort(~kept, axis=1, kind="stable")[:, : max(lengths.max(), 1)]
        some, pilot = batch.with_rows(np.arange(batch.size), rows, lengths), batch.pilot
        first = pilot() if pilot and batch.levels else batch
        return replace(
            some,
            values={**some.values, "n": Value(lengths[:, None].astype(float))},
            levels={name: count for name, count in batch.levels.items() if self._keeps_levels(name, first)},
            redrawn=batch.redrawn if len(kept) == 1 < batch.size else frozenset(batch.columns),
            pilot=pilot and cache(lambda: self.seen_by_inner(pilot())),
        )

    def _keeps_levels(self, name: str, first: Batch) -> bool:
        """Whether a column that is drawn as categories still has its reference, in the first data sets."""
        if name in names(self.condition) or name not in first.columns:
            return False
        return bool(((first.columns[name].array == 0) & rows_where(self.condition, first)).any())

    def apply(self, batch: Batch, request: Request) -> Outcome:
        some = self.seen_by_inner(self.narrowed(batch))
        outcome = self.inner.apply(some, request)
        if some.lengths is not None:
            outcome.fail(some.lengths == 0, Status.SINGULAR, "no row is in the subset")
        for emptied, what in self._emptied(batch, some):
            advice = f"To take it last, add the step keep: {self.condition.text}, and write subset: keep"
            outcome.fail(emptied, Status.ERROR, f"the subset is taken first, so {what}. {advice}")
        return outcome

    def _emptied(self, batch: Batch, some: Batch) -> Iterator[tuple[Array, str]]:
        """The data sets in which a step or a summary of groups plainly needs the rows that are gone."""

        def of_data(node: Node) -> bool:  # and not of a step
            return not is_fitted(node) and {*names(Expression(node))} <= {*batch.columns, *batch.values}

        made: dict[str, Node] = {}
        for name, step in self.inner.made_in_steps.items():
            if of_data(root := written_out(step.root, made)) and not has_reduction(step):
                made[name] = root
        for typed in self.inner.modelled_in_steps:
            if of_data((response := replace(typed, root=written_out(typed.root, made))).root):
                settled = _is_constant(response, some) & ~_is_constant(response, batch)
                if settled.any() and {*names(response)}.isdisjoint(names(self.condition)):
                    settled = settled & self._follows(response, batch)
                yield settled, f"a step models {response.text} where it has one value"
        for call in (node for each in self.inner.expressions for node in walk(written_out(each.root, made))):
            if not isinstance(call, Call) or not (per := per_of(call)):
                continue
            if of_data(per) and (call.function, call.arguments) != ("cumsum", (Literal(1.0),)):
                alone = _all_alone(Expression(per), some) & ~_all_alone(Expression(per), batch)
                yield alone, f"{call.function}() with per sees one row of each group"
            for test in (Expression(node) for node in _switches(call) if of_data(node)):
                before, after = (_is_ever_on(test, each) for each in (batch, some))
                gone = before & ~after
                if gone.any() and not _compares(test.root, self.condition):
                    gone = gone & self._follows(test, batch)
                yield gone, f"a condition in {call.function}() with per holds in no row"

    def _follows(self, column: Expression, batch: Batch) -> Array:
        """(B,): whether a part of the condition decides it, as `not is_missing(y)` decides `seen`."""
        found = np.zeros(batch.size, bool)
        for part in _conjuncts(self.condition.root):
            holds = Call("where", (Call("is_missing", (part,)), Literal(0.0), part))
            sides = (Call("where", (holds, *each)) for each in permutations((column.root, Name("NA"))))
            inside, outside = (_is_constant(Expression(side), batch) for side in sides)
            found |= inside & outside
        return found

    def screen(self, batch: Batch) -> Screening:
        """The inner procedure's, with its rows numbered as the data's."""
        kept = rows_where(self.condition, batch)
        if not kept.any():
            raise InputError(f"{self.condition.place}: {self.condition.text} holds in no row")
        inner = super().screen(batch)

        def spread(rows: Array, others: bool) -> Array:
            mask = np.full(kept.shape, others)
            mask[kept] = rows.ravel()
            return mask

        faults = tuple(replace(each, rows=spread(each.rows, False)) for each in inner.faults)
        note = f"Analysed the {kept.sum():,} of {batch.rows:,} rows where {self.condition.text}."
        used = None if inner.used is None else spread(inner.used, True)[0]
        return Screening(used, faults, inner.drops_levels, (note, *inner.notes))

    def describe(self, aims: Aims) -> Description:
        inner, where = self.inner.describe(aims), f"where {self.condition.text}"
        return replace(
            inner, subject=f"{inner.subject}, on the rows {where}", heading=f"{inner.heading}, {where}"
        )

    @property
    def likelihood(self) -> str | None:
        inner = self.inner.likelihood
        return inner and f"{inner} where {' '.join(self.condition.text.split())}"

    def curve(self, batch: Batch, asked: CurveRequest) -> LikelihoodCurve:
        return self.inner.curve(self.seen_by_inner(batch), asked)

    def likelihood_of(self, batch: Batch, estimand: str) -> SampleLikelihood:
        return self.inner.likelihood_of(self.seen_by_inner(batch), estimand)


def read_subset(options: Options, read_inner: Reader) -> Procedure | None:
    """The subset is taken as early as can be: first, unless it reads what is imputed or made by a step.

    A bootstrap must redo a rule that depends on the whole sample, such as y > median(y).
    """
    condition = options.expression("subset")
    imputed = options.given.get("impute", {}).get("columns")
    imputed = imputed if isinstance(imputed, dict) else ()
    later = {*options.given.get("steps", ()), *imputed, *options.context.missing_with(imputed)}
    steps = [each.step for each in step_references([condition])] if condition else []
    if condition is None or later & {*names(condition), *steps}:
        return read_inner(options)
    if resamples_rows(options) and any(map(_summarises_sample, walk(condition.root))):
        return read_inner(options)
    options.take("subset")
    options.context.check(condition)
    if inner := read_inner(options):
        refuse_n_in_models(options, "subset", inner)
    return inner and Subset(inner, condition)
