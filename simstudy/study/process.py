"""How a study's data arise: its columns checked in order, their number of rows, and their keys."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from simstudy import limits
from simstudy.errors import InputError
from simstudy.expressions import Call, Expression, Node, Scope, evaluate, names
from simstudy.keys import key
from simstudy.plan.expressions import check_expression, to_expression
from simstudy.plan.mechanism import CovariateTable, Process, canonical, draws_by_row
from simstudy.plan.r_habits import for_each_row, other_counts, shuffled_in
from simstudy.plan.source import Problems, Source
from simstudy.study.covariates import read_covariates
from simstudy.study.grid import declared, number_of, scope_of
from simstudy.study.schema import Study
from simstudy.usercode import find_function


def read_process(study: Study, source: Source, problems: Problems) -> tuple[Process, list[str] | None]:
    """The process, and every name that it leaves defined: None if a user's function adds its own."""
    known = [*declared(study), "n"]
    open_ended = False
    covariates = function = None
    if study.covariates:
        open_ended = True
        with problems.noting(source.place("covariates", "file")):
            covariates = read_covariates(study.covariates, source.folder)
            if taken := [name for name in covariates.columns if name in known]:
                raise InputError(
                    f'the column "{taken[0]}" has the name of a factor, a constant or n. '
                    "Rename one, or leave it out of columns"
                )
            known += covariates.columns
            open_ended = False
    sections: dict[str, dict[str, Expression]] = {"fixed": {}, "data": {}}
    for section, items in (("fixed", study.fixed), ("data", study.data)):
        for name, item in items.items():
            place = source.place(section, name)
            if section == "data" and name == "function":
                open_ended = True
                with problems.noting(place):
                    if sections["data"]:
                        raise InputError(
                            "the function comes first under data. Columns below it may use its own"
                        )
                    function = replace(find_function(item, source.folder), place=place)
                    function.check_call([*known, "rng", *(["size"] if function.batched else [])])
                continue
            if len(parts := re.split(", *", name)) > 1 and re.match(r"r?mvr?norm", str(item)):
                whole = "_".join(parts)
                picks = "".join(f' and "{part}: {whole}[{i}]"' for i, part in enumerate(parts))
                problems.add(place, f'in place of "{name}: {item}", write "{whole}: {item}"{picks}')
                known += parts
            if name in known:
                what = "the number of rows" if name == "n" else "already a factor, a constant or a column"
                problems.add(place, f'"{name}" is {what}. Give this column another name')
            with problems.noting():
                if callable(item):
                    raise InputError(f"{place}: a Python function goes under the key function")
                sections[section][name] = expression = to_expression(item, place)
                later = [*study.fixed, *study.data]
                if section == "fixed" and covariates and covariates.resample:
                    _refuse_resampled(expression, covariates)
                check_expression(expression, None if open_ended else known, later=later, draws=True)
            known.append(name)
    if not study.data and not study.fixed and not study.covariates:
        problems.add(source.place("data"), "this key is required: it says how to draw each column")
    process = Process(covariates, sections["fixed"], function, sections["data"])
    with problems.noting():
        _refuse_misplaced_sizes(process)
    return process, None if open_ended else known


def _refuse_misplaced_sizes(process: Process) -> None:
    columns = {**process.fixed, **process.data}
    for expression in list(columns.values())[1 if process.random_sizes else 0 :]:
        if isinstance(expression.root, Call) and expression.root.function == "rep":
            counts = (
                *expression.root.arguments[1:],
                *(node for word, node in expression.root.keywords if word != "values"),
            )
            read = (columns[name].root for name in names(*map(Expression, counts)) if name in columns)
            if any(map(draws_by_row, (*counts, *read))):
                raise InputError(
                    f"{expression.place}: groups of random sizes make the rows, so must be the first column. "
                    "Draw the sizes in place, as in rep(seq(k), times=poisson(20) + 1)"
                )


def _refuse_resampled(fixed: Expression, table: CovariateTable) -> None:
    for name in names(fixed):
        if name in table.columns:
            raise InputError(f"{fixed.place}: {name} is resampled in every replicate, so put this under data")


def count_rows(process: Process, values: Mapping[str, Any], place: str) -> int | None:
    """n: as stated, or else the length of the data file, of the first vector, or of R's longest draw.

    It is None where it may differ from one replicate to the next.
    """
    if sizes := process.random_sizes:
        if "n" in values:
            raise InputError(f"{place}: n follows from the sizes that {sizes.column} draws, so leave it out")
        return None
    table = process.covariates
    rows = values.get("n", table.rows if table else None)
    if rows is None:
        rows = _first_length(process, values)
    if rows is None:
        function = process.function
        if function and not process.fixed and not function.needs("n"):
            return None
        raise InputError(f"{place}: n, the number of rows, is missing. Give it under factors, as n: 30")
    if isinstance(rows, bool) or not isinstance(rows, int | float) or rows < 1 or rows % 1:
        raise InputError(f"{place}: n is the number of rows, so a whole number from 1, but is {rows!r}")
    if table and not table.resample and rows != table.rows:
        raise InputError(
            f"{place}: n is {rows}, but the file has {table.rows} rows. Leave n out, or resample"
        )
    columns = len(process.fixed) + len(process.data) + (len(table.columns) if table else 0)
    if rows > limits.ROWS or rows * columns > limits.DATA_VALUES:
        raise InputError(
            f"{place}: a data set may have at most {limits.ROWS:,} rows and {limits.DATA_VALUES:,} values, "
            f"but this has {rows:,.0f} rows of {columns} columns"
        )
    return int(rows)


def _first_length(process: Process, values: Mapping[str, Any]) -> float | None:
    known = dict(scope_of(values).values)
    for name, expression in (dict(process.fixed) | ({} if process.function else dict(process.data))).items():
        try:
            known[name] = value = evaluate(expression.root, Scope(known))
        except InputError:  # it draws, or needs a column; a real fault is reported when it is drawn
            continue
        if value.rank == 1:
            return int(value.array.shape[2])
    counts = [] if process.function else stated_counts(process).values()
    return max(filter(None, (_counted(node, values) for nodes in counts for node in nodes)), default=None)


def stated_counts(process: Process) -> dict[str, list[Node]]:
    """For each column that has a draw such as R's `rnorm(2*m)`, the counts."""
    columns = {**process.fixed, **process.data}
    return {name: counts for name, each in columns.items() if (counts := other_counts(each))}


def _counted(count: Node, values: Mapping[str, Any]) -> float | None:
    with suppress(InputError):
        return number_of(Expression(count), values, "a count")
    return None


def check_counts(
    process: Process, counts: Mapping[str, list[Node]], values: Mapping[str, Any], problems: Problems
) -> None:
    """A draw makes a value for each row, so R's count has to be the number of rows."""
    for name, nodes in counts.items():
        if "n" not in values or any(_counted(node, values) != values["n"] for node in nodes):
            column = {**process.fixed, **process.data}[name]
            if not any(each.startswith(f"{column.place}: ") for each in problems.messages):
                problems.add(column.place, f"the count is not n, the number of rows. {for_each_row(column)}")


def check_shuffles(process: Process, values: Mapping[str, Any], problems: Problems) -> None:
    """A random order of the rows would only ever reach the first n values of a longer vector."""
    for column in (*process.fixed.values(), *process.data.values()):
        for node in shuffled_in(column):
            with suppress(InputError):  # it is a column, so has a value for each row
                value = evaluate(node, scope_of(values))
                if value.rank == 1 and (length := value.array.shape[2]) != values.get("n"):
                    rows = f"there are {values['n']:,} rows" if "n" in values else "the rows vary in number"
                    problems.overrule(
                        column.place,
                        f"this shuffles {length:,} values, but {rows}. Give one value for each row, or "
                        "draw with replacement, as in sample(c(0, 1), n, replace=TRUE)",
                    )


def column_keys(process: Process, values: Mapping[str, Any], factors: Mapping[str, Any]) -> dict[str, str]:
    """Hash what each column depends on.

    A fixed column depends on its own inputs alone, so scenarios share it. A column under `data` also
    depends on every factor that the data use, so that scenarios with different data are independent,
    while a derived column can be added without disturbing the others. The code of a user's function is under
    "" alone, which seeds nothing: mending that code, or moving it, leaves the random numbers as they were.
    """
    keys: dict[str, str] = {}
    used = [*names(*process.fixed.values(), *process.data.values()), "n"]
    if process.function:
        used += process.function.takes(values)
    salt = {name: canonical(values[name]) for name in used if name in factors}

    def inputs(*reads: str) -> dict[str, Any]:
        return {
            name: keys.get(name, canonical(values.get(name, keys.get("function calls"))))
            for name in (*reads, "n")
        }

    if table := process.covariates:
        keys["file rows"] = key(table.rows, inputs(), salt if table.resample else None)
        keys |= {name: key(name, table, keys["file rows"]) for name in table.columns}
    for name, expression in process.fixed.items():
        keys[name] = key("fixed", name, expression, inputs(*names(expression)))
    if function := process.function:
        keys["function calls"] = key("function", inputs(*function.takes([*values, *keys])), salt)
        keys[""] = key(function, keys["function calls"])
    for name, expression in process.data.items():
        keys[name] = key(name, expression, inputs(*names(expression)), salt)
    return keys
