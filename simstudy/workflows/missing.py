"""What a study wants, and the work that would supply what a folder lacks of it."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from simstudy.store.spans import Spans, within
from simstudy.store.stock import Stock
from simstudy.study.plan import Scenario
from simstudy.workflows.work import Unit


def missing_units(scenario: Scenario, keys: Mapping[str, str], spans: Spans, stock: Stock) -> Iterator[Unit]:
    """Methods that lack the same replicates share a unit, so that those are drawn once."""
    missing = {name: stock.missing(key, spans) for name, key in keys.items()}
    edges = sorted({edge for each in missing.values() for span in each for edge in (span.start, span.stop)})
    for start, stop in pairwise(edges):
        if lacking := {name: keys[name] for name in keys if within(missing[name], range(start, stop))}:
            yield Unit(scenario, lacking, start, stop)
