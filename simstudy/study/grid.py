"""The scenarios' values: factors crossed, constants added, exclusions removed."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from simstudy import limits
from simstudy.errors import InputError, at
from simstudy.expressions import (
    BUILT_IN_NAMES,
    FUNCTIONS,
    Call,
    Expression,
    Literal,
    Name,
    Scope,
    constant,
    evaluate,
    names,
    parse,
    walk,
)
from simstudy.expressions.evaluate import is_reduction
from simstudy.expressions.values import number
from simstudy.keys import key
from simstudy.plan.expressions import to_expression
from simstudy.plan.mechanism import canonical
from simstudy.plan.source import Problems, Source
from simstudy.study.schema import SolvedConstant, Study

# A factor is a column of summary.csv, and is joined on to the replicates.
OUTPUT_COLUMNS = frozenset(
    [
        "scenario",
        "scenario_id",
        "replicate",
        "method",
        "estimand",
        "measure",
        "value",
        "mcse",
        "used",
        "exact",
        "truth",
        "estimate",
        "se",
        "lower",
        "upper",
        "p_value",
        "loglik",
        "n_used",
        "n_parameters",
        "status",
        "message",
    ]
)


def scope_of(values: Mapping[str, Any]) -> Scope:
    return Scope({name: constant(value) for name, value in values.items()})


def number_of(expression: Expression, values: Mapping[str, Any], what: str) -> float:
    """The one number that an expression of a scenario's factors and constants gives."""
    with at(expression.place):
        return number(evaluate(expression.root, scope_of(values)), what)


def scenario_id(factors: Mapping[str, Any]) -> str:
    # The letter keeps a spreadsheet, or `replay`, from reading an id as a number.
    return "s" + key({name: canonical(value) for name, value in factors.items()})[:11]


def declared(study: Study) -> list[str]:
    """The names of all factors and constants."""
    return list(dict.fromkeys([*itertools.chain(*study.scenarios), *study.factors, *study.constants]))


def solved_constants(study: Study) -> dict[str, SolvedConstant]:
    return {name: item for name, item in study.constants.items() if isinstance(item, SolvedConstant)}


def constants_of(study: Study) -> dict[str, Any]:
    """The middle of its range stands in for one that is yet to be solved."""
    return {
        **study.constants,
        **{name: sum(item.between) / 2 for name, item in solved_constants(study).items()},
    }


def values_with(given: Mapping[str, Any], solved: Mapping[str, float]) -> dict[str, Any]:
    """A scenario's values, from its factors and its constants as written, once some of those are solved."""
    return _resolve({**given, **solved}, {name: f"constants.{name}" for name in given})


def derived_from(study: Study, sources: Iterable[str]) -> set[str]:
    """These names, and the factors and constants that are worked out from them."""

    def read(item: Any) -> set[str]:
        if isinstance(item, list):
            return set().union(*map(read, item))
        return set(names(_arithmetic(item))) if isinstance(item, str) else set()

    found, parts = set(sources), (study.constants, study.factors, *study.scenarios)
    reads = [(name, read(_as_arithmetic(name, item))) for part in parts for name, item in part.items()]
    while more := {name for name, used in reads if used & found} - found:
        found |= more
    return found


def check_names(study: Study, source: Source, problems: Problems) -> None:
    together = [(("scenarios", i, name), name) for i, entry in enumerate(study.scenarios) for name in entry]
    for where, name in [*together, *((("factors", name), name) for name in study.factors)]:
        if name in OUTPUT_COLUMNS:
            problems.add(
                source.place(*where), f'"{name}" is a column of the results. Call it {name}_level, say'
            )
        if name in study.constants or (where[0] == "scenarios" and name in study.factors):
            other = "constants" if name in study.constants else "factors"
            problems.add(source.place(*where), f'"{name}" is also under {other}. Give it in one place')


def scenario_values(study: Study, source: Source) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each scenario's factors, and the same with the constants."""
    levels = {name: _levels(item, source.place("factors", name)) for name, item in study.factors.items()}
    count = math.prod(map(len, levels.values())) * max(len(study.scenarios), 1)
    if count > limits.SCENARIOS:
        raise InputError(
            f"{source.place('factors')}: {count:,} scenarios are more than the {limits.SCENARIOS:,} allowed"
        )
    exclude = None if study.exclude is None else to_expression(study.exclude, source.place("exclude"))
    places = {name: source.place("constants", name) for name in study.constants}
    places |= {name: source.place("factors", name) for name in study.factors}
    found: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
    for position, entry in enumerate(study.scenarios or [{}]):
        places |= {name: source.place("scenarios", position, name) for name in entry}
        for combination in itertools.product(*levels.values()):
            given = {**entry, **dict(zip(levels, combination, strict=True))}
            values = _resolve({**constants_of(study), **given}, places)
            if exclude and number_of(exclude, values, "exclude"):
                continue
            factors = {name: values[name] for name in given}
            if (identity := scenario_id(factors)) in found:
                where = source.place("scenarios", position) if entry else source.place("factors")
                raise InputError(f"{where}: the scenario {factors} is given twice")
            found[identity] = factors, values
    if not found:
        raise InputError(f"{source.place('exclude')}: this leaves out every scenario")
    return list(found.values())


def _levels(item: Any, place: str) -> list[Any]:
    if isinstance(item, str):
        if ends := re.fullmatch(r"(-?\d+):(\d+)", item):
            raise InputError(f'{place}: "{item}" may be a ratio. Write: seq({ends[1]}, {ends[2]})')
        if re.fullmatch(r"[-\d.eE]+(\s*[,;]?\s+[-\d.eE]+)+", item) and not _arithmetic(item):
            listed = ", ".join(re.split(r"\s*[,;]?\s+", item))
            raise InputError(f'{place}: "{item}" is one text, and a list has brackets. Write: [{listed}]')
        if (expression := _arithmetic(item)) and set(names(expression)) <= set(BUILT_IN_NAMES):
            item = _resolve({"": item}, {"": place})[""]
    levels = item if isinstance(item, list) else [item]
    seen: set[str] = set()
    for level in levels[: limits.SCENARIOS]:
        if isinstance(level, str) and re.fullmatch(r"-?[\d.]+( +[\d.]+)+", level):
            raise InputError(f'{place}: "{level}" is one text. Put a comma between the values of a list')
        if (text := repr(canonical(level))) in seen:
            raise InputError(f"{place}: the level {level} is given twice")
        seen.add(text)
    return levels


@lru_cache(maxsize=4096)
def _arithmetic(text: str) -> Expression | None:
    """The expression in a value such as `1/3` or `log(2)`. The labels `low`, `18-24` and `2:1` have none."""
    if re.fullmatch(r"\d+(-\d+)+|[^(]*:.*", text):
        return None
    try:
        expression = parse(text)
    except InputError:
        return None
    calls = [node for node in walk(expression.root) if isinstance(node, Call)]
    if any(call.function[0].isalpha() and call.function not in FUNCTIONS for call in calls):
        return None
    if any(is_reduction(call) and [*map(type, call.arguments)] == [Literal] for call in calls):
        return None  # such as ns(3) or var(1)
    is_number = isinstance(expression.root, Name) and expression.root.name in ("inf", "Inf", "pi")
    return expression if calls or is_number else None


def _as_arithmetic(name: str, item: Any) -> Any:
    """A bare name is a label, but the number of rows cannot be one: `n: studies`."""
    return f"1*{item}" if name == "n" and isinstance(item, str) and item.isidentifier() else item


def _resolve(given: Mapping[str, Any], places: Mapping[str, str]) -> dict[str, Any]:
    """Work out the values that are arithmetic, which may use one another: `n: clusters * size`."""
    values: dict[str, Any] = {}

    def compute(item: Any, waiting: tuple[str, ...]) -> Any:
        if isinstance(item, list):
            return [compute(element, waiting) for element in item]
        expression = _arithmetic(item) if isinstance(item, str) else None
        used = [name for name in names(expression) if name in given or name not in BUILT_IN_NAMES]
        if expression is None or any(name not in given or name in waiting for name in used):
            return item
        scope = scope_of({name: value_of(name, waiting) for name in used})
        with at(places[waiting[-1]]):
            array = evaluate(expression.root, scope).array[0, 0]
            if array.dtype.kind == "U":
                return array.tolist()
            if np.isnan(array).any():
                raise InputError(f"{item} is not a number")
        if (np.abs(array) < 1e15).all() and (array == np.rint(array)).all():
            return array.astype(np.int64).tolist()
        # Fifteen digits, so that seq(0, 1, 0.1) has the level 0.3 that would have been typed.
        return np.vectorize(lambda x: float(f"{x:.15g}"))(array).tolist()

    def value_of(name: str, waiting: tuple[str, ...]) -> Any:
        if name not in values:
            if len(waiting) > limits.EXPRESSION_DEPTH:
                raise InputError(
                    f"{places[name]}: values may refer to others at most {limits.EXPRESSION_DEPTH} deep"
                )
            values[name] = compute(_as_arithmetic(name, given[name]), (*waiting, name))
            if isinstance(values[name], list):
                _check_vector(values[name], places[name])
        return values[name]

    return {name: value_of(name, ()) for name in given}


def _check_vector(items: list[Any], place: str) -> None:
    cells = np.array(items, dtype=object)
    kinds = {list if isinstance(cell, list) else isinstance(cell, str) for cell in cells.flat}
    if list in kinds or len(kinds) > 1 or cells.ndim > 2:
        raise InputError(f"{place}: a vector holds numbers or texts, and a matrix holds rows of one length")
