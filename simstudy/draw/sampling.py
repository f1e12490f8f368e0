"""One call of a distribution in an expression."""

import math
from dataclasses import dataclass, replace

import numpy as np

from simstudy import limits
from simstudy.arrays import Array, any_in_row, numbered, tidied
from simstudy.draw.ziggurat import quickest
from simstudy.errors import InputError, unknown
from simstudy.expressions import FUNCTIONS, Call, Name, Node, Scope, Value, evaluate
from simstudy.expressions.evaluate import groups_of
from simstudy.expressions.values import ROUNDING, any_missing, with_missing
from simstudy.families.base import Distribution, Parameter
from simstudy.families.registry import DISTRIBUTIONS, find_distribution

_RANKS = ("a number or a column", "a vector", "a matrix")


@dataclass
class Sampler:
    """Draws for one column, from that column's stream. `levels` is that of the latest draw."""

    rng: np.random.Generator
    size: int
    rows: int
    levels: int | None = None

    def __call__(self, call: Call, scope: Scope) -> Value:
        distribution = find_distribution(call.function)
        if distribution is None:
            raise InputError(unknown("function", call.function, [*FUNCTIONS, *DISTRIBUTIONS]))
        arguments = {name: evaluate(node, scope) for name, node in distribution.arguments(call).items()}
        parameters = {parameter.name: parameter for parameter in distribution.parameters}
        for name, value in arguments.items():
            _check_type(parameters[name], value)
        per = dict(call.keywords).get("per", Name("row"))
        if per == Name("replicate"):
            if varying := [name for name, value in arguments.items() if value.column]:
                raise InputError(f"per=replicate draws one value, but {varying[0]} differs from row to row")
            unused = None if scope.unused is None else ~any_in_row(~scope.unused)[:, None]
            return self._draw_used(distribution, arguments, unused, column=False)
        if per == Name("row") and "row" not in scope.values:
            return self._draw_used(distribution, arguments, scope.unused, column=True)
        return self._draw_by_group(distribution, arguments, per, scope)

    def _draw_used(
        self, distribution: Distribution, arguments: dict[str, Value], unused: Array | None, column: bool
    ) -> Value:
        """Rows that will be discarded may have parameters that cannot be drawn from. They then get NaN."""
        try:
            return self._draw(distribution, arguments, column)
        except InputError:
            if unused is None or not any(value.array.shape[:2] != (1, 1) for value in arguments.values()):
                raise
        lacking = any_missing(list(arguments.values()))
        skipped = unused if lacking is None else unused | lacking
        blanked = {name: replace(value, missing=skipped) for name, value in arguments.items()}
        return replace(self._draw(distribution, blanked, column), missing=lacking)

    def _draw(self, distribution: Distribution, arguments: dict[str, Value], column: bool) -> Value:
        rows = self.rows if column else 1
        given = {name: value.array for name, value in arguments.items()}
        missing = any_missing(list(arguments.values()))
        if missing is not None:
            if missing.all():
                return Value(np.full((1, 1), np.nan), column, np.ones((1, 1), bool))
            given = {name: _filled(array, missing) for name, array in given.items()}
        width = max(math.prod(array.shape[2:3]) for array in given.values())
        if rows * width > limits.DATA_VALUES:
            raise InputError(f"a data set may have at most {limits.DATA_VALUES:,} values")
        given = _checked(distribution, given)
        self.levels = distribution.levels(given)
        return with_missing(
            distribution.sample(quickest(self.rng), (self.size, rows), given), column, missing
        )

    def _draw_by_group(
        self, distribution: Distribution, arguments: dict[str, Value], per: Node, scope: Scope
    ) -> Value:
        """Draw for the groups in their order, so that a series runs over them, and fill their rows."""
        groups = groups_of(per, scope)
        number = numbered(groups.array, self.rows)
        member = np.zeros(number.shape, np.intp)  # a row of each group, and row 0 past the last group
        np.put_along_axis(member, number, np.arange(self.rows), axis=1)
        by_group = {name: _rows_of(value, member) for name, value in arguments.items()}
        for name, value in arguments.items():
            if (np.abs(_rows_of(by_group[name], number).array - value.array) > 0).any():
                raise InputError(f"one value is drawn for each group, but {name} differs within a group")
        unused = None
        if scope.unused is not None:  # a group is unused if all its rows are
            numbers, used = np.broadcast_arrays(number, ~scope.unused)
            unused = np.ones(used.shape, bool)
            unused[np.nonzero(used)[0], numbers[used]] = False
        result = _rows_of(self._draw_used(distribution, by_group, unused, column=True), number)
        return with_missing(result.array, True, any_missing([result, groups]))


def _checked(distribution: Distribution, given: dict[str, Array]) -> dict[str, Array]:
    """The parameters. Any that only rounding puts out of range, as 1 - 0.9 - 0.1 is, are put right."""
    try:
        distribution.check(given)
    except InputError as error:
        given = {name: tidied(each, ROUNDING * np.maximum(np.abs(each), 1)) for name, each in given.items()}
        try:
            distribution.check(given)
        except InputError:
            raise error from None
    return given


def _check_type(parameter: Parameter, value: Value) -> None:
    if value.is_text:
        raise InputError(f'{parameter.name} must be a number, but is the text "{value.array.flat[0]}"')
    if value.rank != parameter.rank:
        advice = ". Assign the vector to a column first, or pick an element" if not parameter.rank else ""
        raise InputError(
            f"{parameter.name} must be {_RANKS[parameter.rank]}, but is {_RANKS[value.rank]}{advice}"
        )


def _filled(array: Array, missing: Array) -> Array:
    """The array with sound values in the rows whose draws will be blanked."""
    shape = np.broadcast_shapes(array.shape[:2], missing.shape)
    filled = np.broadcast_to(array, shape + array.shape[2:]).copy()
    mask = np.broadcast_to(missing, shape)
    filled[mask] = filled[np.unravel_index(np.argmin(mask), shape)]
    return filled


def _rows_of(value: Value, rows: Array) -> Value:
    """The value at (B|1, n) row numbers."""

    def at(array: Array) -> Array:
        if array.shape[1] == 1:
            return array
        if len(rows) == 1:  # five times as quick
            return np.asarray(array.take(rows[0], axis=1))
        return np.asarray(np.take_along_axis(array, rows[(..., *[None] * (array.ndim - 2))], axis=1))

    return replace(value, array=at(value.array), missing=None if value.missing is None else at(value.missing))
