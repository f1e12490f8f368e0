"""Compiling in the process that leads a run, so that its workers find the kernels in the cache."""

from collections.abc import Iterable
from contextlib import suppress

from simstudy.draw.datasets import draw
from simstudy.draw.seeds import Block, blocks
from simstudy.draw.ziggurat import worth_compiling
from simstudy.errors import InputError
from simstudy.numerics.compiled import after_rows
from simstudy.study.plan import Scenario


def warm_up(scenario: Scenario, methods: Iterable[str], replicates: int = 1) -> None:
    """Whatever so many replicates of these methods need. Users' code is left to the sandbox."""
    last = next(blocks(scenario, replicates - 1, replicates))
    with after_rows(last.start * (scenario.rows or 1)):
        for link in (link for name in methods for link in scenario.methods[name].chain):
            for part in link.procedure.walk():
                if not part.functions:
                    part.warm_up()


def warm_up_samplers(scenario: Scenario) -> None:
    """After the methods, since Numba is then loaded if they need it."""
    if worth_compiling() and not scenario.process.function:
        with suppress(InputError):  # the run reports those of its own replicates
            draw(scenario, Block(0, 1))
