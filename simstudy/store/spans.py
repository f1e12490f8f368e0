"""Sets of replicates, as lists of ranges that do not overlap."""

from collections.abc import Iterable, Sequence

Spans = list[range]


def within(spans: Iterable[range], limit: range) -> Spans:
    """The parts of `spans` that lie inside `limit`."""
    parts = (range(max(span.start, limit.start), min(span.stop, limit.stop)) for span in spans)
    return [part for part in parts if part]


def without(spans: Sequence[range], removed: Iterable[range]) -> Spans:
    """The parts of `spans` that lie in none of `removed`, whose ranges may overlap."""
    holes = sorted((hole for hole in removed if hole), key=lambda hole: hole.start)
    left = []
    for span in spans:
        start = span.start
        for hole in within(holes, span):
            left.append(range(start, hole.start))
            start = max(start, hole.stop)
        left.append(range(start, span.stop))
    return [span for span in left if span]
