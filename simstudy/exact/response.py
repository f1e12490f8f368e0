"""Reading from a study's data the distribution that a column's rows are independently drawn from."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.expressions import Call, Expression, Name, Node, Scope, evaluate, names
from simstudy.families.base import Family
from simstudy.families.registry import FAMILIES
from simstudy.study.grid import scope_of
from simstudy.study.plan import Scenario


@dataclass(frozen=True)
class Drawn:
    """`switches` are the factors that chose this draw among the branches of a `where`."""

    family: Family
    arguments: Mapping[str, Node]
    switches: frozenset[str] = frozenset()


def numbers_of(node: Node, scope: Scope) -> Array | None:
    """The (B|1,) values of a tree, or None if it draws, reads what the scope lacks, or is no plain number."""
    if isinstance(node, Call) and node.function in FAMILIES:  # spares wording an error that nobody reads
        return None
    try:
        value = evaluate(node, scope)
    except InputError:
        return None
    if value.column or value.rank or value.is_text or np.isnan(value.array).any():
        return None
    numbers: Array = value.array[:, 0]
    return numbers


def drawn_from(response: Expression, scenario: Scenario, given: Collection[str] = ()) -> Drawn | None:
    """The draw behind a response, or None where it is anything else. The draw is in no column of `given`.

    Other names for a column and branches that factors choose are followed, and a + b·normal(m, s) is read
    as normal(a + bm, |bs|).
    """
    data, seen = scenario.process.data, set(given)

    def follow(node: Node) -> Drawn | None:
        match node:
            case Name(name) if name in data and name not in seen:
                seen.add(name)
                return follow(data[name].root)
            case Call("where", (condition, yes, no), ()):
                used = names(Expression(condition))
                test = numbers_of(condition, scope_of(scenario.values))
                if test is not None and scenario.keys.keys().isdisjoint(used):
                    found = follow(yes if test.item() else no)
                    return found and replace(found, switches=found.switches.union(used))
            case Call("+" | "-" | "*" | "/" as operator, terms):
                for position, term in enumerate(terms[:1] if operator == "/" else terms):
                    if (found := follow(term)) and found.family.name == "normal":
                        return _affine(found, operator, terms[:position] + terms[position + 1 :])
            case Call(function) if function.lower() in FAMILIES and "per" not in dict(node.keywords):
                family = FAMILIES[function.lower()]
                return Drawn(family, family.arguments(node))
        return None

    return follow(response.root)


def _affine(normal: Drawn, operator: str, others: tuple[Node, ...]) -> Drawn:
    mean, sd = (Call(operator, (normal.arguments[name], *others)) for name in ("mean", "sd"))
    scaled = operator in ("*", "/")
    return replace(
        normal, arguments={"mean": mean, "sd": Call("abs", (sd,)) if scaled else normal.arguments["sd"]}
    )
