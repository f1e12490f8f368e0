"""One block of data sets, drawn and ready for methods to be fitted to it."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module

import numpy as np
from threadpoolctl import ThreadpoolController

from simstudy.arrays import Array
from simstudy.draw.datasets import draw, targets, truths
from simstudy.draw.seeds import Block, stream
from simstudy.errors import RunError
from simstudy.fit.apply import apply_method
from simstudy.fit.builtin import Request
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


def runs_user_code(scenario: Scenario) -> bool:
    return bool(scenario.process.function) or any(map(functions_of, scenario.methods.values()))


def one_at_a_time(method: Method) -> bool:
    """Whether the method's time goes on the replicates that are wanted, rather than on their whole block."""
    procedure = method.procedure
    if isinstance(procedure, BuiltIn):
        return procedure.interval == "bootstrap"
    return not getattr(procedure, "batched", False)


@cache
def _thread_pools() -> ThreadpoolController:
    import_module("scipy.linalg")  # SciPy has a BLAS of its own, which must be loaded to be limited
    return ThreadpoolController()


class Bench:
    """`wanted` counts from the block's first replicate. `lost` has, for each method, those that crashed."""

    def __init__(self, scenario: Scenario, block: Block) -> None:
        self.scenario = scenario
        self.lost: dict[str, list[int]] = {}
        # The last bits of a matrix product depend on the number of threads.
        with _thread_pools().limit(limits=1):
            self.batch = draw(scenario, block)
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

    def fit_alone(self, name: str, position: int) -> Outcome:
        """The results for one replicate, which a method that takes batches is given by itself."""
        method, wanted = self.scenario.methods[name], range(position, position + 1)
        if one_at_a_time(method):
            return self.fit(name, wanted)
        alone = slice(position, position + 1)
        return apply_method(method, self.batch.take(alone), self.request(name, range(1)).take(alone))


_held: list[Bench] = []  # in a sandbox, the bench that its parent is using


def _set_up(scenario: Scenario, block: Block) -> Mapping[str, Array]:
    _held[:] = [Bench(scenario, block)]
    for method in scenario.methods.values():
        for function in functions_of(method):  # imports must not count against a timeout
            import_module("pandas")
            function.load()
    return _held[0].truths


def _fit(name: str, wanted: range) -> Outcome:
    return _held[0].fit(name, wanted)


def _fit_alone(name: str, position: int) -> Outcome:
    return _held[0].fit_alone(name, position)


class GuardedBench:
    """A bench in the sandbox, where a crash or a timeout costs one replicate's fit."""

    def __init__(self, scenario: Scenario, block: Block) -> None:
        self.scenario, self.block = scenario, block
        self.lost: dict[str, list[int]] = {}
        self.truths = self._set_up()

    def _set_up(self) -> Mapping[str, Array]:
        for _ in range(2):  # the first death may have been another's doing
            try:
                return sandbox.call(_set_up, self.scenario, self.block)
            except sandbox.Lost as lost:
                cause = lost
        raise RunError(
            f"{cause} while drawing replicates {self.block.start + 1} to {self.block.stop} "
            f"of scenario {self.scenario.number}{self.scenario.where()}"
        )

    def fit(self, name: str, wanted: range) -> Outcome:
        method = self.scenario.methods[name]
        if not one_at_a_time(method):
            try:
                return sandbox.call(
                    _fit, name, wanted, timeout=method.timeout and method.timeout * self.block.size
                )
            except sandbox.Lost:
                self._set_up()
        outcome = Outcome.empty(method.estimands, len(wanted))
        for place, position in enumerate(wanted):
            try:
                outcome.put(
                    np.array([place]), sandbox.call(_fit_alone, name, position, timeout=method.timeout)
                )
            except sandbox.Lost as lost:
                outcome.fail(np.array([place]), Status.ERROR, str(lost))
                self.lost.setdefault(name, []).append(self.block.start + position)
                self._set_up()
        return outcome
