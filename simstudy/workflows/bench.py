"""One block of data sets, drawn and ready for methods to be fitted to it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from importlib import import_module

import numpy as np
from threadpoolctl import ThreadpoolController

from simstudy.arrays import Array
from simstudy.draw.datasets import draw, targets, truths
from simstudy.draw.seeds import Block, block_size, stream
from simstudy.errors import RunError
from simstudy.fit.apply import apply_method, stand_in
from simstudy.fit.bootstrap import tile_size
from simstudy.fit.request import Request
from simstudy.outcome import Outcome, Status
from simstudy.study.plan import BuiltIn, Method, Scenario
from simstudy.usercode import UserFunction
from simstudy.workflows import sandbox


def functions_of(method: Method) -> list[UserFunction]:
    """The user's code that a method or its fallbacks run."""
    found = [
        getattr(link.procedure.model.family, "function", None)
        if isinstance(link.procedure, BuiltIn)
        else link.procedure
        for link in method.chain
    ]
    return [function for function in found if isinstance(function, UserFunction)]


def functions_in(scenario: Scenario, methods: Iterable[str]) -> list[UserFunction]:
    """The user's code that making the data and fitting these methods runs."""
    fitting = [function for name in methods for function in functions_of(scenario.methods[name])]
    return [scenario.process.function, *fitting] if scenario.process.function else fitting


def files_read(scenario: Scenario, methods: Iterable[str]) -> list[tuple[str, str]]:
    """The files that this code uses, each with the hash that it had when the plan was made."""
    return [each for function in functions_in(scenario, methods) for each in function.files.items()]


def runs_user_code(scenario: Scenario) -> bool:
    return bool(functions_in(scenario, scenario.methods))


def has_timeout(method: Method) -> bool:
    return any(link.timeout for link in method.chain)


def one_at_a_time(method: Method) -> bool:
    """Whether the method's time goes on the replicates that are wanted, rather than on their whole block."""
    procedure = method.procedure
    if isinstance(procedure, BuiltIn):
        return procedure.interval == "bootstrap"
    return not procedure.batched


def grain(method: Method, scenario: Scenario) -> int:
    """How many replicates are fitted together, counting from the start of a block."""
    if not one_at_a_time(method):
        return block_size(scenario)
    if isinstance(method.procedure, BuiltIn):
        return min(tile_size(method.procedure, scenario.rows or 100), block_size(scenario))
    return 1


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class Bench:
    """`wanted` counts from the block's first replicate. `lost` has, for each method, those that crashed."""

    def __init__(self, scenario: Scenario, block: Block, reraise: bool = False) -> None:
        self.scenario = scenario
        self.lost: dict[str, set[int]] = {}
        # The last bits of a matrix product depend on the number of threads.
        with _thread_pools().limit(limits=1):
            self.batch = draw(scenario, block, reraise)
        self.truths: Mapping[str, Array] = truths(scenario, self.batch)
        self._targets = targets(scenario, self.batch)

    def request(self, name: str, wanted: range, reraise: bool = False) -> Request:
        scenario, purpose = self.scenario, cache(lambda: self.scenario.fingerprint(name))
        return Request(
            scenario.level, self._targets, lambda r: stream(scenario.seed, purpose(), r), wanted, reraise
        )

    def fit(self, name: str, wanted: range, reraise: bool = False) -> Outcome:
        """A method's results for the wanted replicates."""
        with _thread_pools().limit(limits=1):
            outcome = apply_method(
                self.scenario.methods[name], self.batch, self.request(name, wanted, reraise)
            )
        return outcome.take(slice(wanted.start, wanted.stop))

    def fit_link(self, name: str, depth: int, wanted: range, alone: bool) -> Outcome:
        """The same for a method without its fallbacks, or for one of those. `alone` leaves the block out."""
        link = replace(self.scenario.methods[name].chain[depth], fallback=None)
        kept = slice(wanted.start, wanted.stop)
        with _thread_pools().limit(limits=1):
            if alone:
                return apply_method(
                    link, self.batch.take(kept), self.request(name, range(len(wanted))).take(kept)
                )
            return apply_method(link, self.batch, self.request(name, wanted)).take(kept)


_held: list[Bench] = []  # in a sandbox, the bench that its parent is using


def held() -> Bench:
    return _held[0]


def hold(scenario: Scenario, block: Block) -> Mapping[str, Array]:
    """Set up the bench in the sandbox, and give its truths."""
    _held[:] = [Bench(scenario, block)]
    for method in scenario.methods.values():
        for function in functions_of(method):  # imports must not count against a timeout
            import_module("simstudy.fit.function")
            function.load()
    return held().truths


def _fit_link(name: str, depth: int, wanted: range, alone: bool) -> Outcome:
    return held().fit_link(name, depth, wanted, alone)


class GuardedBench:
    """A bench in the sandbox, where a crash or a timeout costs one replicate's fit."""

    def __init__(self, scenario: Scenario, block: Block) -> None:
        self.scenario, self.block = scenario, block
        self.lost: dict[str, set[int]] = {}
        self.truths = self._set_up()

    def _set_up(self) -> Mapping[str, Array]:
        for _ in range(2):  # the first death may have been another's doing
            try:
                return sandbox.call(hold, self.scenario, self.block)
            except sandbox.Lost as lost:
                cause = lost
        raise RunError(
            f"{cause} while drawing replicates {self.block.start + 1} to {self.block.stop} "
            f"of scenario {self.scenario.number}{self.scenario.where()}"
        )

    def fit(self, name: str, wanted: range) -> Outcome:
        return self._fit_from(name, 0, wanted, list(wanted))

    def _fit_from(self, name: str, depth: int, wanted: range, positions: list[int]) -> Outcome:
        """Fit one link of the chain of fallbacks at `positions`, and the next wherever that fails."""
        link = self.scenario.methods[name].chain[depth]
        outcome = self._together(name, depth, wanted) or self._singly(name, depth, wanted, positions)
        failed = np.asarray(outcome.failed.any(axis=0))
        if link.fallback and (again := [each for each in positions if failed[each - wanted.start]]):
            stand_in(outcome, self._fit_from(name, depth + 1, wanted, again), link.fallback.name)
        return outcome

    def _together(self, name: str, depth: int, wanted: range) -> Outcome | None:
        link = self.scenario.methods[name].chain[depth]
        if one_at_a_time(link):
            return None
        try:
            timeout = link.timeout and link.timeout * self.block.size
            return sandbox.call(_fit_link, name, depth, wanted, False, timeout=timeout)
        except sandbox.Lost:
            self._set_up()
            return None

    def _singly(self, name: str, depth: int, wanted: range, positions: list[int]) -> Outcome:
        link = self.scenario.methods[name].chain[depth]
        outcome, alone = Outcome.empty(link.estimands, len(wanted)), not one_at_a_time(link)
        for position in positions:
            place, one = np.array([position - wanted.start]), range(position, position + 1)
            try:
                outcome.put(place, sandbox.call(_fit_link, name, depth, one, alone, timeout=link.timeout))
            except sandbox.Lost as lost:
                outcome.fail(place, Status.ERROR, str(lost))
                self.lost.setdefault(name, set()).add(self.block.start + position)
                self._set_up()
        return outcome
