"""Many data sets as one large one, on which a method comes near its limit."""

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.errors import InputError
from simstudy.expressions import Name, Value, names
from simstudy.methods.labels import cannot_tell_apart, pers, read_as_values
from simstudy.methods.protocol import Method
from simstudy.study.plan import Scenario


def _refuse_group_effects(method: Method, groups: set[str], batch: Batch) -> None:
    """Every copy has new groups, so one coefficient for each label would pool them."""
    for variable in method.procedure.covariates:
        for name in groups.intersection(names(variable.expression)):
            if variable.categorical or batch.columns[name].is_categorical:
                raise InputError(
                    f"{method.name} has a coefficient for each level of {name}, and per={name} makes each "
                    "level new. In a large sample they would be too many to fit. "
                    "Give the truth as an expression"
                )


def _whole_groupings(method: Method) -> list[str]:
    """The columns that make its independent groups alone. In a:b, new labels for either would do."""
    return [name for unit in method.procedure.units if len(found := names(unit)) == 1 for name in found]


def as_one_data_set(batch: Batch, scenario: Scenario, method: Method) -> Batch:
    """A batch's data sets as one. Each copy of a group is a group of its own, unless its label is read."""
    drawn = (each.root for each in pers(scenario.process.data.values()))
    groups = {per.name for per in drawn if isinstance(per, Name)} & batch.columns.keys()
    _refuse_group_effects(method, groups, batch)
    if reason := cannot_tell_apart(method.procedure, [*groups, *_whole_groupings(method)]):
        raise InputError(f"{method.name} has no limit that can be computed, since {reason}")
    groups |= set(names(*method.procedure.groupings, *pers(method.expressions))) & batch.columns.keys()
    groups -= read_as_values(method.procedure)
    present = np.ones((batch.size, batch.rows), bool) if batch.padding is None else ~batch.padding

    def joined(array: Array) -> Array:
        cells: Array = np.broadcast_to(array, present.shape + array.shape[2:])[present]
        return cells[None]

    columns = {}
    for name, value in batch.columns.items():
        array, kind, copy = value.array, value.kind, np.arange(batch.size)[:, None]
        if name in groups:
            kind = None
            span = 0 if value.is_text else np.nanmax(array) - np.nanmin(array) + 1
            array = np.char.add(array, copy.astype(str)) if value.is_text else array + span * copy
        if value.column or len(array) > 1:
            value = Value(joined(array), True, None if value.missing is None else joined(value.missing), kind)
        columns[name] = value
    rows = int(present.sum())
    given = {name: value * batch.size if name == "n" else value for name, value in batch.given.items()}
    values = {name: value.take(slice(0, 1)) for name, value in batch.values.items()}
    return Batch(1, rows, columns, values, levels=batch.levels, whole=batch.whole, given=given)
