"""One method on one real data set. What a simulation would record as a failure is here the user's to mend."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.datafiles import place, to_columns
from simstudy.draw.batch import Batch
from simstudy.draw.kinds import holds_whole
from simstudy.draw.truths import Target
from simstudy.errors import InputError
from simstudy.execution.methods import has_timeout
from simstudy.execution.sandboxed_block import apply_sandboxed
from simstudy.expressions import Expression, FitReference, constant, evaluate, names
from simstudy.keys import key
from simstudy.methods.compose.fallback import apply_method
from simstudy.methods.likelihood.problem import Fault, Problem, build_problem
from simstudy.methods.request import Request
from simstudy.outcome import Outcome
from simstudy.study.plan import BuiltIn, Method
from simstudy.workflows.fit.reading import Analysis, expressions_of


@dataclass(frozen=True)
class Applied:
    """`method` has its default estimates filled in. `used` marks the rows that a built-in fit kept."""

    method: Method
    outcome: Outcome
    problem: Problem | None
    used: Array
    notes: tuple[str, ...]


def apply_to(method: Method, table: pd.DataFrame, analysis: Analysis) -> Applied:
    columns, notes = _columns_for(method, table)
    batch = _batch(table[columns], method, analysis)
    used, problem, procedure = np.ones(len(table), bool), None, method.procedure
    if isinstance(procedure, BuiltIn):
        problem = _checked(procedure, batch, table[columns])
        if (weights := problem.model.observed.weights) is not None:
            used = weights[0] > 0
            notes.append(_left_out(table[columns], used))
            # A category that only those rows have is no category of the model.
            if problem.lacks_level().any() or problem.model.predictors[0].parameter.rank:
                batch = _batch(table.loc[used, columns], method, analysis)
                problem = _checked(procedure, batch, table.loc[used, columns])
        notes += _categories(procedure, batch)
        if not procedure.estimates:
            method = _with_estimates(method, _everything(procedure, problem))
    else:
        method = replace(method, estimands=())  # whichever the function returns
    targets = {name: Target(np.array([h0])) for name, h0 in analysis.h0.items() if not np.isnan(h0)}
    entropy = [analysis.seed, int(key(method.name), 16)]
    request = Request(analysis.level, targets, lambda _: np.random.default_rng(entropy), range(1))
    outcome = (apply_sandboxed if has_timeout(method) else apply_method)(method, batch, request)
    if problem is None and method.fallback and outcome.failed.all():  # so it has named no estimands
        other = apply_to(method.fallback, table, analysis)
        reason = f"Fell back on {method.fallback.name} after: {outcome.texts[outcome.message[0, 0]]}"
        return replace(other, method=replace(other.method, name=method.name), notes=(reason, *other.notes))
    for row, name in enumerate(outcome.estimands):
        if problem and name in analysis.h0 and name not in targets:
            outcome.numbers["p_value"][row] = np.nan
            notes.append(f"{name} is not tested, because the study varies its h0. Choose one with --set.")
    return Applied(method, outcome, problem, used, tuple(notes))


def _columns_for(method: Method, table: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The columns that a method reads. A function gets all that are sound, and a note names the others."""
    named = [name for name in names(*expressions_of(method)) if name in table.columns]
    if all(isinstance(link.procedure, BuiltIn) for link in method.chain):
        return named, []
    columns, notes = [], []
    for name in table.columns:
        try:
            if name not in named:
                to_columns(table[[name]])
            columns.append(name)
        except InputError as error:
            notes.append(f"The function was not given the column {name}. {error}.")
    return columns, notes


def _batch(table: pd.DataFrame, method: Method, analysis: Analysis) -> Batch:
    labels: list[Expression | None] = []
    for link in method.chain:
        if isinstance(procedure := link.procedure, BuiltIn):
            formulas = procedure.model.formulas.values()
            labels += [v.expression for each in formulas for v in each.variables if v.categorical]
            labels.append(procedure.cluster)
    columns = to_columns(table, names(*labels))
    values = {name: constant(value) for name, value in analysis.values.items()}
    whole = frozenset(name for name, column in columns.items() if holds_whole(column))
    return Batch(1, len(table), columns, values, given=analysis.values, whole=whole)


def _checked(procedure: BuiltIn, batch: Batch, table: pd.DataFrame) -> Problem:
    for name in table.columns[table.isna().all()]:
        if name in names(*procedure.model.expressions):
            raise InputError(f"{place(table)}: the column {name} has no values")
    with np.errstate(all="ignore"):
        problem, faults = build_problem(procedure.model, batch, procedure.cluster)
    if not problem.model.observed.count.any():
        raise InputError(
            f"{place(table)}: every row has a missing value in one of {', '.join(table.columns)}"
        )
    if faults:
        raise InputError("\n".join(_described(fault, procedure, table) for fault in faults))
    return problem


def _described(fault: Fault, procedure: BuiltIn, table: pd.DataFrame) -> str:
    model, rows = procedure.model, np.flatnonzero(np.broadcast_to(fault.rows[0], len(table)))
    if fault.rows.size < len(table):  # the fault is in the method, not in a row
        return f"{model.formula.place}: {fault.message}"
    involved = [name for name in names(*model.expressions) if name in table.columns][:8]
    cells = table[involved].iloc[rows[0]]
    shown = ", ".join(
        f"{name} = {v:.10g}" if isinstance(v, float) else f"{name} = {v}" for name, v in cells.items()
    )
    more = f" ({len(rows):,} rows are like this)" if len(rows) > 1 else ""
    return (
        f"{place(table, rows[0])}: for the {model.family.name} model {fault.message}, but here {shown}{more}"
    )


def _left_out(table: pd.DataFrame, used: Array) -> str:
    gone = table.loc[~used]
    lacking = ", ".join(gone.columns[gone.isna().any()])
    numbers = ", ".join(map(str, gone.index[:5])) + ", ..." * (len(gone) > 5)
    return (
        f"Left out {len(gone):,} of {len(table):,} rows for missing values{f' in {lacking}' * bool(lacking)} "
        f"(row{'s' * (len(gone) > 1)} {numbers})."
    )


def _categories(procedure: BuiltIn, batch: Batch) -> list[str]:
    assert procedure.model.formula.response is not None
    response = evaluate(procedure.model.formula.response.root, batch.scope)
    if not response.is_categorical or not procedure.model.family.estimated[0].rank:
        return []
    return [f"Categories: {', '.join(f'{i} = {name}' for i, name in enumerate(response.levels()))}."]


def _everything(procedure: BuiltIn, problem: Problem) -> dict[str, Expression]:
    """Each formula's coefficients, and each estimated parameter that is the same in all rows."""
    model, found = procedure.model, dict[str, FitReference]()
    first, width = model.family.estimated[0], len(problem.model.main)
    for parameter in model.family.estimated:
        name, layout = parameter.name, problem.layouts.get(parameter.name)
        if name in model.hold:
            continue
        if layout is None or (layout.is_constant and not layout.formula.offsets):
            label = f"fit.{name}" if name in found else name
            for k in range(width + 1) if parameter.rank else [None]:
                found[label if k is None else f"{label}[{k}]"] = FitReference("fit", name, k)
            if layout is None or (parameter is first and model.link.name == "identity"):
                continue
        prefix = "coef" if parameter is first else f"{name}_coef"
        for k in range(1, width + 1) if parameter.rank else [None]:
            start = f"coef[{k}]." if k else "" if parameter is first else f"{prefix}."
            found |= {start + each: FitReference(prefix, each, k) for each in layout.names}
    if procedure.interval == "chi_square":  # it is for the spread alone
        found = dict([found.popitem()])
    return {label: Expression(node, label, model.formula.place) for label, node in found.items()}


def _with_estimates(method: Method, estimates: Mapping[str, Expression]) -> Method:
    procedure = method.procedure
    if not isinstance(procedure, BuiltIn):
        return method
    return replace(
        method,
        procedure=replace(procedure, estimates=estimates),
        estimands=(*estimates, *procedure.tests),
        fallback=method.fallback and _with_estimates(method.fallback, estimates),
    )
