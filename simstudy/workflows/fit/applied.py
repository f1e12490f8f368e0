"""One method on one real data set. What a simulation would record as a failure is here the user's to mend."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.datafiles import place, to_columns
from simstudy.design.frame import Fault
from simstudy.draw.batch import Batch
from simstudy.draw.kinds import holds_whole
from simstudy.errors import InputError
from simstudy.execution.sandboxed_block import apply_sandboxed
from simstudy.expressions import constant, names
from simstudy.expressions.evaluate import has_reduction
from simstudy.keys import key
from simstudy.methods.apply import apply_method
from simstudy.methods.capabilities import Screening
from simstudy.methods.protocol import Method
from simstudy.methods.request import Request, Streams
from simstudy.outcome import Outcome
from simstudy.plan.description import Aims
from simstudy.workflows.fit.analysis import Analysis


@dataclass(frozen=True)
class Applied:
    """`method` has its default estimates filled in. `used` marks the rows of the table that are complete.

    `ml_loglik` is what AIC and BIC read, which under REML is that of a refit.
    """

    method: Method
    outcome: Outcome
    batch: Batch
    used: Array
    notes: tuple[str, ...]
    ml_loglik: Array


def apply_to(method: Method, table: pd.DataFrame, analysis: Analysis) -> Applied:
    table, notes = _columns_for(method, table)
    batch = _batch(table, method, analysis)
    screening = _screened(method, batch, table)
    used = np.ones(len(table), bool) if screening.used is None else screening.used
    if not used.all():
        notes.append(_left_out(table, used))
    complete = batch
    if screening.drops_levels:
        complete = _batch(table.loc[used], method, analysis)
        screening = _screened(method, complete, table.loc[used])
        # Incomplete rows count in scale(x) and to a fallback. The complete ones then only settle the levels.
        settled = replace(batch, pilot=lambda: complete, redrawn=frozenset(batch.columns))
        batch = settled if method.fallback or has_reduction(*method.expressions) else complete
    method = method.changed(lambda procedure: procedure.with_estimands(()).with_default_estimates(complete))
    h0 = {name: np.array([value]) for name, value in analysis.h0.items() if not np.isnan(value)}
    streams_of = partial(_streams, analysis.seed)
    request = Request(analysis.level, h0, streams_of(method.name), range(1), streams_of=streams_of)
    outcome = (apply_sandboxed if method.has_timeout else apply_method)(method, batch, request)
    for row, name in enumerate(outcome.estimands):
        if name in analysis.h0 and name not in h0 and not method.procedure.open_ended:
            outcome.numbers["p_value"][row] = np.nan
            notes.append(f"{name} is not tested, because the study varies its h0. Choose one with --set.")
    loglik = outcome.numbers["loglik"][:, 0]
    if method.procedure.restricted and not np.isnan(loglik).all():
        refit = apply_method(method.for_criteria, batch, request).numbers["loglik"]
        loglik = np.where(np.isnan(loglik), np.nan, np.fmax.reduce(refit, axis=None, initial=np.nan))
        notes.append("The log-likelihood is REML's. AIC and BIC are those of a refit by maximum likelihood.")
    notes += dict.fromkeys(method.describe(Aims(rows=int(used.sum()))).caveats.values())
    return Applied(method, outcome, batch, used, (*notes, *screening.notes), loglik)


def _streams(seed: int, method: str) -> Streams:
    return lambda _: np.random.default_rng([seed, int(key(method), 16)])


def _columns_for(method: Method, table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The columns that a method reads. A function gets all that are sound, and a note names the others."""
    named, read = names(*method.expressions), method.reads(list(table.columns), ())
    columns, notes = [], []
    for name in (name for name in read if name in table.columns):
        try:
            if name not in named:
                to_columns(table[[name]])
            columns.append(name)
        except InputError as error:
            notes.append(f"The function was not given the column {name}. {error}.")
    return table[columns], notes


def _batch(table: pd.DataFrame, method: Method, analysis: Analysis) -> Batch:
    procedures = [link.procedure for link in method.chain]
    labels = [
        variable.expression for each in procedures for variable in each.covariates if variable.categorical
    ]
    columns = to_columns(table, names(*labels, *(group for each in procedures for group in each.groupings)))
    values = {name: constant(value) for name, value in analysis.values.items()}
    whole = frozenset(name for name, column in columns.items() if holds_whole(column))
    return Batch(1, len(table), columns, values, given=analysis.values, whole=whole)


def _screened(method: Method, batch: Batch, table: pd.DataFrame) -> Screening:
    for name in table.columns[table.isna().all()]:
        if name in names(*method.procedure.expressions):
            raise InputError(f"{place(table)}: the column {name} has no values")
    with np.errstate(all="ignore"):
        screening = method.procedure.screen(batch)
    if screening.used is not None and not screening.used.any():
        raise InputError(
            f"{place(table)}: every row has a missing value in one of {', '.join(table.columns)}"
        )
    if screening.faults:
        raise InputError("\n".join(_described(fault, method, table) for fault in screening.faults))
    return screening


def _described(fault: Fault, method: Method, table: pd.DataFrame) -> str:
    if fault.rows.size < len(table):  # the fault is in the method, not in a row
        return f"{method.place}: {fault.message}"
    rows = np.flatnonzero(fault.rows[0])
    cells = table[[name for name in names(*method.procedure.expressions) if name in table.columns][:8]].iloc[
        rows[0]
    ]
    shown = ", ".join(
        f"{name} = {v:.10g}" if isinstance(v, float) else f"{name} = {v}" for name, v in cells.items()
    )
    more = f" ({len(rows):,} rows are like this)" if len(rows) > 1 else ""
    return f"{place(table, rows[0])}: {fault.message}, but here {shown}{more}"


def _left_out(table: pd.DataFrame, used: Array) -> str:
    gone = table.loc[~used]
    lacking = ", ".join(gone.columns[gone.isna().any()])
    cause = f"missing values in {lacking}" if lacking else "missing values"
    numbers = ", ".join(map(str, gone.index[:5])) + (", ..." if len(gone) > 5 else "")
    rows = "rows" if len(gone) > 1 else "row"
    return f"Left out {len(gone):,} of {len(table):,} rows for {cause} ({rows} {numbers})."
