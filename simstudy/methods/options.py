"""A method's keys, for its kind to read. Each is honoured or refused: one not asked for is a fault."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from simstudy.design.formula import Formula, parse_formula
from simstudy.design.surv import split_surv
from simstudy.errors import InputError, at, unknown
from simstudy.expressions import Call, Expression, Name, names, walk
from simstudy.expressions.evaluate import has_reduction
from simstudy.methods.protocol import Method
from simstudy.plan.expressions import check_expression, to_expression
from simstudy.plan.source import Key, Problems, Source


def as_choice(text: str) -> str:
    return text.strip().lower().replace("-", "_").replace(" ", "_")


@dataclass(frozen=True)
class Context:
    """What reading a method may know of its study.

    `values` are the factors and constants. `columns` is None until data arrive. `estimands` says of each
    whether it has an h0; real data have none, so unless `simulating` an estimate may have any name. `keys`
    are those of every kind. `method` gives another method, or None if that has a fault.
    """

    source: Source
    problems: Problems
    values: Collection[str]
    columns: Collection[str] | None
    estimands: Mapping[str, bool]
    simulating: bool
    keys: Collection[str]
    method: Callable[[str, str], Method | None]  # from its name, and the place that names it
    outcomes: Collection[str] = ()  # those of the estimands that have no truth
    has_test_rows: bool = False
    fits: Collection[str] = ()  # the steps that are fitted already
    later: Collection[str] = ()  # all the steps, made or not
    data: Mapping[str, Expression] = field(default_factory=dict)  # how each simulated column is made

    @property
    def known(self) -> list[str] | None:
        """Every name that a method may use, once that is known."""
        return None if self.columns is None else [*self.values, *self.columns]

    def missing_with(self, columns: Collection[str]) -> set[str]:
        """The other simulated columns that are made from these, and so have their gaps."""
        lacking = set(columns)
        for name, expression in self.data.items():
            nodes = list(walk(expression.root))
            asks = any(isinstance(node, Call) and node.function == "is_missing" for node in nodes)
            fills_gaps = has_reduction(expression) or (asks and Name("NA") not in nodes)
            if lacking.intersection(names(expression)) and not fills_gaps:
                lacking.add(name)
        return lacking.difference(columns)

    def check(self, *expressions: Expression, fitted: bool = False) -> None:
        """Note any unknown name or wrong call. Only a `fitted` expression may read the method's own fit."""
        for expression in expressions:
            with self.problems.noting():
                check_expression(expression, self.known, later=self.later, fits=self.fits, fitted=fitted)


@dataclass
class Options:
    """The keys at `path` in the study, once any factors have set theirs. Faults are noted; reading goes on.

    The method may come `after_steps` that fit something, and be `resampled` for its standard errors, or
    for `percentiles` as its interval. A step itself is not `inferring`.
    """

    path: Key
    given: dict[str, Any]
    context: Context
    from_factors: Collection[str] = ()
    after_steps: bool = False
    resampled: bool = False
    percentiles: bool = False
    inferring: bool = True
    _asked: set[str] = field(default_factory=set)
    defaulted: set[str] = field(default_factory=set)

    @property
    def problems(self) -> Problems:
        return self.context.problems

    def __contains__(self, key: str) -> bool:
        return key in self.given

    def get(self, key: str, default: Any = None) -> Any:
        """Asking for a key promises to honour it."""
        self._asked.add(key)
        return self.given.get(key, default)

    def take(self, key: str) -> Any:
        """As `get`, and no later reader sees the key."""
        self._asked.add(key)
        return self.given.pop(key, None)

    def default(self, key: str, value: str) -> None:
        """Give a key that was not written a value, which is then read as if it had been."""
        if key not in self.given:
            self.given[key] = value
            self.defaulted.add(key)

    def place(self, *key: str | int) -> str:
        return self.context.source.place(*self.path, *key)

    def refuse(self, key: str, message: str) -> None:
        self._asked.add(key)
        self.problems.add(self.place(key), message)

    def choice(self, key: str, choices: Collection[str], default: str) -> str:
        """One of the built-in choices, which may be typed in any case."""
        text = str(self.get(key, default))
        if (word := as_choice(text)) in choices:
            return word
        self.refuse(key, unknown(key, text, choices))
        return default

    def whole(self, key: str, default: int, least: int) -> int:
        number = self.get(key, default)
        if type(number) is int and number >= least:
            return number
        self.refuse(key, f"must be a whole number, at least {least}, but is {number}")
        return default

    def expression(self, key: str) -> Expression | None:
        return self.expressions({key: self.get(key)} if key in self else {}).get(key)

    def expressions(self, items: Mapping[str, Any], *key: str) -> dict[str, Expression]:
        found = {}
        for name, item in items.items():
            with self.problems.noting():
                if isinstance(item, Mapping):
                    raise InputError(f"{self.place(*key, name)}: must be a number or an expression")
                found[name] = (
                    item if isinstance(item, Expression) else to_expression(item, self.place(*key, name))
                )
        return found

    def formula(self, *, offset: bool = False, random: bool = False) -> Formula | None:
        """The main formula, with the key `offset` in it if the kind takes one. None where it has a fault."""
        with self.problems.noting():
            place = self.place("formula")
            if (text := self.get("formula")) is None:
                raise InputError(f"{place}: a method needs a formula, such as y ~ 1 or y ~ x")
            formula = parse_formula(self._without_surv(str(text)), place, random=random)
            if formula.response is None:
                raise InputError(f"{place}: name the response before the ~, as in y ~ x")
            if formula.offsets and not offset:
                raise InputError(f"{place}: this method takes no offset")
            extra = self.expression("offset") if offset else None
            return replace(formula, offsets=(*formula.offsets, extra)) if extra else formula
        return None

    def _without_surv(self, formula: str) -> str:
        """R's `Surv(time, died) ~ x` is `time ~ x` with `event: died`."""
        with at(self.place("formula")):
            plain, keys = split_surv(formula)
            if twice := keys.keys() & self.given.keys():
                raise InputError(f"Surv() names the {min(twice)} already, so leave out that key")
            if plain != formula:
                self.given.update(keys, formula=plain)
                if tests := self.given.get("tests"):
                    same = {name: split_surv(text) for name, text in tests.items()}
                    self.given["tests"] = tests | {
                        name: text for name, (text, own) in same.items() if own == keys
                    }
        return plain

    def refuse_unasked(self, what: str | None) -> None:
        """`what` names the kind, as in "the poisson family". Without it, only unknown keys are refused."""
        for key in sorted(self.given.keys() - self._asked):
            if key not in self.context.keys:
                self.refuse(key, unknown("key", key, [*sorted(self._asked), *self.context.keys]))
            elif what:
                self.refuse(key, f"{what} takes no {key}")
