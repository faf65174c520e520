"""Reads a bounded sample of traces, and keeps what it has read if the store fails."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from connectors.errors import SourceError
from connectors.traces.spans import Interval, Trace
from connectors.traces.store import TraceStore

MAX_SPANS = 100_000  # bounds the work on one sample, which the size of the replies alone does not
_SLICES = 4


class Search(NamedTuple):
    service: str
    period: Interval
    limit: int


def spread_searches(service: str, period: Interval, traces: int) -> list[Search]:
    """Splits a search into slices of time, since a store's first hits may all be from the same second."""
    start, end = period
    edges = [start + (end - start) * number / _SLICES for number in range(_SLICES + 1)]
    return [Search(service, part, max(1, traces // _SLICES)) for part in pairwise(edges)]


@dataclass
class Sampler:
    store: TraceStore
    problem: str = ""  # why traces are missing
    spans_read: int = 0

    def read(self, searches: Sequence[Search]) -> Iterator[Trace]:
        """Yields each trace once. The searches take turns, so a sample that is cut short covers them all."""
        running, seen = deque(self.store.search(*search) for search in searches), set()
        while running and self.spans_read < MAX_SPANS:
            traces = running.popleft()
            try:
                trace = next(traces, None)
            except SourceError as error:
                self.problem = self.problem or str(error)
                continue
            if trace:
                running.append(traces)
                if trace.id not in seen:
                    seen.add(trace.id)
                    self.spans_read += len(trace.spans)
                    yield trace
        if running:
            self.problem = self.problem or f"they hold more than {MAX_SPANS:,} spans."
