"""One block of data sets, drawn and ready for methods to be fitted to it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cache, partial

from threadpoolctl import ThreadpoolController

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.draw.datasets import draw
from simstudy.draw.fresh_rows import with_test_rows
from simstudy.draw.seeds import Block, stream
from simstudy.draw.truths import null_values, truths
from simstudy.errors import Names, UnforeseenNames
from simstudy.methods.apply import apply_method
from simstudy.methods.protocol import Method
from simstudy.methods.request import Request, Streams
from simstudy.numerics.compiled import after_rows
from simstudy.outcome import Outcome
from simstudy.study.plan import Scenario


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[object]:
    pools = _thread_pools()
    return (
        pools.limit(limits=1)
        if any(each.num_threads != 1 for each in pools.lib_controllers)
        else nullcontext()
    )


@contextmanager
def arithmetic_of(scenario: Scenario, block: Block) -> Iterator[None]:
    """Fix what a block's last bits depend on: the number of threads, and which loops are compiled."""
    with one_thread(), after_rows(block.start * (scenario.rows or 1)):
        yield


def method_streams(scenario: Scenario, name: str) -> Streams:
    purpose = cache(lambda: scenario.stream_key(name))
    return lambda replicate: stream(scenario.seed, purpose(), replicate)


class DrawnBlock:
    """`wanted` counts from the block's first replicate. `lost` has, for each method, those that crashed."""

    def __init__(self, scenario: Scenario, block: Block, reraise: bool = False) -> None:
        self.scenario, self.block = scenario, block
        self.lost: dict[str, set[int]] = {}
        with arithmetic_of(self.scenario, self.block):
            self.batch = with_test_rows(scenario, draw(scenario, block, reraise))
        self.truths: Mapping[str, Array] = truths(scenario, self.batch)
        self._h0 = null_values(scenario, self.batch)

    def request(self, name: str, wanted: Sequence[int], reraise: bool = False) -> Request:
        streams_of = partial(method_streams, self.scenario)
        return Request(self.scenario.level, self._h0, streams_of(name), wanted, reraise, streams_of)

    def fit(self, name: str, wanted: range, reraise: bool = False) -> Outcome:
        """A method's results for the wanted replicates."""
        outcome = self._apply(
            self.scenario.methods[name], self.batch, self.request(name, wanted, reraise), True
        )
        return outcome.take(slice(wanted.start, wanted.stop))

    def fit_link(self, name: str, depth: int, wanted: range, alone: bool) -> Outcome:
        """The same for a method without its fallbacks, or for one of those. `alone` leaves the block out."""
        link = replace(self.scenario.methods[name].chain[depth], fallback=None)
        kept = slice(wanted.start, wanted.stop)
        if alone:
            request = self.request(name, range(len(wanted))).take(kept)
            return self._apply(link, self.batch.take(kept), request, not depth)
        return self._apply(link, self.batch, self.request(name, wanted), not depth).take(kept)

    def _apply(self, method: Method, batch: Batch, request: Request, stored: bool) -> Outcome:
        """Where the method's own rows are `stored`, nothing that its function returns may go without one."""
        names: Names = {}
        with arithmetic_of(self.scenario, self.block):
            outcome = apply_method(method, batch, replace(request, unforeseen=names))
        if stored and method.procedure.open_ended and (new := names.keys() - set(outcome.estimands)):
            raise UnforeseenNames({method.name: {name: names[name] for name in new}})
        return outcome
