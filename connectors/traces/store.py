"""The interface to a store of traces."""

import time
from collections.abc import Iterable, Iterator
from typing import Protocol

from connectors.http.client import Budget
from connectors.traces.jaeger import Jaeger
from connectors.traces.settings import TraceSettings
from connectors.traces.spans import Interval, Trace
from connectors.traces.tempo import Tempo

MAX_BYTES = 96 << 20
RECENT_SECONDS = 3600


class TraceStore(Protocol):
    """All requests of a store share one budget, and raise SourceError once it is spent."""

    def services(self, period: Interval) -> list[str]: ...

    def search(self, service: str, period: Interval, limit: int) -> Iterator[Trace]:
        """Yields whole traces in which the service took part."""

    def dependencies(self, period: Interval) -> Iterable[tuple[str, str]]:
        """Returns the (caller, callee) pairs that the store has computed itself."""

    def link(self, trace_id: str, period: Interval) -> str: ...


def connect(settings: TraceSettings) -> TraceStore:
    """Returns a store for one job. Its time budget starts now."""
    return (Jaeger if settings.type == "jaeger" else Tempo)(settings, Budget(settings.timeout, MAX_BYTES))


def check_traces(settings: TraceSettings) -> str:
    """Describes the store in a few words, or raises SourceError if it does not answer."""
    now = time.time()
    count = len(connect(settings).services((now - RECENT_SECONDS, now)))
    return f"knows {count} service{'' if count == 1 else 's'}"
