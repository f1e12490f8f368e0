"""Drawing a block of a scenario's data sets."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from simstudy.draw.batch import Batch
from simstudy.draw.kinds import holds_whole, kind_of, stays_whole
from simstudy.draw.sampling import Sampler
from simstudy.draw.seeds import Block, blocks, stream
from simstudy.draw.sizes import add_groups
from simstudy.errors import InputError, at
from simstudy.expressions import Call, Expression, Name, Node, Value, constant, evaluate, names
from simstudy.expressions.values import with_missing
from simstudy.families.registry import find_distribution
from simstudy.keys import key
from simstudy.plan.mechanism import CovariateTable, Mechanism, draws_in


def draw(
    scenario: Mechanism, block: Block, reraise: bool = False, shared: Mapping[str, Value] | None = None
) -> Batch:
    """The block's data sets. A draw that cannot be made raises InputError.

    With `reraise`, an exception in a user's function is raised as it is, for a debugger. What is `shared` is
    taken as it is, and not drawn.
    """
    process = scenario.process
    values = {name: constant(value) for name, value in scenario.values.items()}
    batch = Batch(block.size, scenario.rows or 0, {}, values, block.start, given=scenario.values)
    batch = replace(batch, pilot=partial(_first_block, scenario))

    def with_columns(batch: Batch, columns: Mapping[str, Expression], block: Block | None) -> Batch:
        for name, expression in columns.items():
            if shared and name in shared:
                batch = replace(batch, columns={**batch.columns, name: shared[name]})
            else:
                batch = _add_column(batch, scenario, name, expression, block)
        return batch

    if process.covariates:
        batch = _add_covariates(batch, scenario, process.covariates, block)
    batch = with_columns(batch, process.fixed, None)
    if process.function:
        from simstudy.draw.function import add_made  # which imports pandas

        batch = add_made(batch, scenario, reraise)
    return with_columns(batch, process.data, block)


_latest_first_block: dict[str, Batch] = {}


def _first_block(scenario: Mechanism) -> Batch:
    name = key(scenario.seed, scenario.rows, scenario.keys, scenario.values)
    if (batch := _latest_first_block.get(name)) is None:
        batch = draw(scenario, next(blocks(scenario, 0, 1)))
        _latest_first_block.clear()
        _latest_first_block[name] = batch
    return batch


def _add_covariates(batch: Batch, scenario: Mechanism, table: CovariateTable, block: Block) -> Batch:
    whole = frozenset(name for name, value in table.columns.items() if holds_whole(value))
    if not table.resample:
        return replace(batch, columns=table.columns, whole=whole)
    rng = stream(scenario.seed, scenario.keys["file rows"], block)
    rows = rng.integers(table.rows, size=(block.size, batch.rows))
    columns = {
        name: replace(
            value,
            array=value.array[0, rows],
            missing=None if value.missing is None else value.missing[0, rows],
        )
        for name, value in table.columns.items()
    }
    return replace(batch, columns=columns, whole=whole, redrawn=frozenset(columns))


def context_of(expression: Expression, scenario: Mechanism) -> str:
    """The factors to name beside a fault: those that the expression reads, or else all."""
    used = names(expression)
    direct = all(name in scenario.values for name in used)
    return scenario.where(used if direct else None)


def _add_column(
    batch: Batch, scenario: Mechanism, name: str, expression: Expression, block: Block | None
) -> Batch:
    """Evaluate one column. Without a block it is fixed: drawn once, for every replicate."""
    draws = draws_in(expression)
    size, sizes, sampler = block.size if block else 1, scenario.process.random_sizes, None
    if draws:
        sampler = Sampler(stream(scenario.seed, scenario.keys[name], block), size, batch.rows)
    with at(expression.place, context_of(expression, scenario)):
        if sampler and sizes and sizes.column == name:
            batch = add_groups(batch, sizes, sampler.rng, size)
            return replace(batch, redrawn=frozenset([name, "n"] if block else []))
        value = _evaluated(expression.root, batch, sampler)
    if sampler and sampler.levels and draws[0] is expression.root:
        batch = replace(batch, levels={**batch.levels, name: sampler.levels})
    return _recorded(batch, name, expression, value, drawn=bool(block and draws))


def _evaluated(root: Node, batch: Batch, sampler: Sampler | None) -> Value:
    """A column's values. A vector is laid down the rows, unless it was drawn for the whole replicate."""
    value = evaluate(root, replace(batch.scope, draw=sampler))
    per_replicate = isinstance(root, Call) and ("per", Name("replicate")) in root.keywords
    if value.rank and not value.column and not per_replicate:
        value = _as_column(value, batch)
    kind = value.kind or kind_of(root, batch)
    if value.column and (padding := batch.padding) is not None:
        value = with_missing(value.array, True, padding | (False if value.missing is None else value.missing))
    value = replace(value, kind=kind)
    distribution = find_distribution(root.function) if isinstance(root, Call) else None
    if distribution and distribution.always_finite and value.missing is None:
        value.vouch_finite()
    _refuse_failed_arithmetic(value)
    return value


def _recorded(batch: Batch, name: str, expression: Expression, value: Value, drawn: bool) -> Batch:
    """The batch with the column, and with what holds of it in every replicate."""
    inputs = batch.redrawn.intersection(names(expression))
    redrawn = {name} if drawn or inputs else set()
    apart = redrawn if not value.column and inputs <= batch.superpopulation else set()
    whole = stays_whole(expression.root, batch) if redrawn else holds_whole(value)
    return replace(
        batch,
        whole=batch.whole | {name} if whole else batch.whole - {name},
        columns={**batch.columns, name: value},
        redrawn=batch.redrawn | redrawn,
        superpopulation=batch.superpopulation | apart,
    )


def _as_column(vector: Value, batch: Batch) -> Value:
    length, rows = vector.array.shape[2], batch.rows
    if length != rows or batch.lengths is not None:
        raise InputError(f"has {length} values, but n {f'is {rows}' if batch.lengths is None else 'varies'}")
    array = vector.array[:, 0]
    missing = None
    if vector.missing is not None and not vector.is_text:  # a list with NA in it
        missing = np.isnan(array).reshape(len(array), rows, -1).any(axis=2)
    return Value(array, True, missing)


def _refuse_failed_arithmetic(value: Value) -> None:
    if value.is_text or value.surely_finite:
        return
    failed = np.isnan(value.array).reshape(*value.array.shape[:2], -1).any(axis=2)
    if (failed if value.missing is None else failed & ~value.missing).any():
        raise InputError("is NaN (not a number), as from the root or logarithm of a negative, or from 0/0")
