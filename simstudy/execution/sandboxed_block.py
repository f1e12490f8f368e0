"""A drawn block that is kept in the sandbox, and worked from outside it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.draw.seeds import Block
from simstudy.errors import RunError
from simstudy.execution import sandbox
from simstudy.execution.block import DrawnBlock, arithmetic_of
from simstudy.methods.apply import apply_method
from simstudy.methods.compose.fallback import with_fallbacks
from simstudy.methods.protocol import Method
from simstudy.methods.request import Request
from simstudy.outcome import Outcome, Status
from simstudy.study.plan import Scenario

_held: list[DrawnBlock] = []  # in a sandbox, the block that its parent is using


def held() -> DrawnBlock:
    return _held[0]


def hold(scenario: Scenario, block: Block) -> Mapping[str, Array]:
    """Draw the block in the sandbox, and give its truths."""
    _held[:] = [DrawnBlock(scenario, block)]
    with arithmetic_of(scenario, block):
        for method in scenario.methods.values():
            _load(method)
    return held().truths


def _load(method: Method) -> None:
    """Imports and compiling must not count against a timeout."""
    for link in method.chain:
        link.procedure.warm_up()


def apply_sandboxed(method: Method, batch: Batch, request: Request) -> Outcome:
    """Like `apply_method` on one data set, but a crash or a timeout is that fit's failure."""

    def fit(link: Method, positions: Sequence[int]) -> Outcome:
        try:
            sandbox.call(_load, link)
            return sandbox.call(
                apply_method, replace(link, fallback=None), batch, request, timeout=link.timeout
            )
        except sandbox.Lost as lost:
            outcome = Outcome.empty(link.estimands or ("",), 1)
            outcome.fail(slice(None), Status.ERROR, str(lost))
            return outcome

    return with_fallbacks(method, range(1), fit)


def _fit_link(name: str, depth: int, wanted: range, alone: bool) -> Outcome:
    return held().fit_link(name, depth, wanted, alone)


class SandboxedBlock:
    """Like DrawnBlock, but a crash or a timeout costs only one replicate's fit."""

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
        method = self.scenario.methods[name]

        def fit_link(link: Method, among: Sequence[int]) -> Outcome:
            depth, positions = len(method.chain) - len(link.chain), [wanted[each] for each in among]
            return self._together(name, depth, wanted) or self._singly(name, depth, wanted, positions)

        return with_fallbacks(method, range(len(wanted)), fit_link)

    def _together(self, name: str, depth: int, wanted: range) -> Outcome | None:
        link = self.scenario.methods[name].chain[depth]
        if link.works_in_parts:
            return None
        try:
            timeout = link.timeout and link.timeout * self.block.size
            return sandbox.call(_fit_link, name, depth, wanted, False, timeout=timeout)
        except sandbox.Lost:
            self._set_up()
            return None

    def _singly(self, name: str, depth: int, wanted: range, positions: list[int]) -> Outcome:
        link = self.scenario.methods[name].chain[depth]
        outcome, alone = Outcome.empty(link.estimands, len(wanted)), not link.works_in_parts
        for position in positions:
            place, one = np.array([position - wanted.start]), range(position, position + 1)
            try:
                outcome.put(place, sandbox.call(_fit_link, name, depth, one, alone, timeout=link.timeout))
                if outcome.failed[:, place].any():  # R may have crashed, and must start before the clock does
                    sandbox.call(_load, link)
            except sandbox.Lost as lost:
                outcome.fail(place, Status.ERROR, str(lost))
                self.lost.setdefault(name, set()).add(self.block.start + position)
                self._set_up()
        return outcome
