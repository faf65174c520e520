"""What is asked of a store of traces."""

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
    """All requests of one store share its budget. Each raises SourceError once that is spent."""

    def services(self, period: Interval) -> list[str]: ...

    def search(self, service: str, period: Interval, limit: int) -> Iterator[Trace]:
        """Whole traces in which the service took part."""

    def dependencies(self, period: Interval) -> Iterable[tuple[str, str]]:
        """The (caller, callee) pairs that the store has worked out by itself."""

    def link(self, trace_id: str, period: Interval) -> str: ...


def connect(settings: TraceSettings) -> TraceStore:
    """For one job, whose time runs from now."""
    return (Jaeger if settings.type == "jaeger" else Tempo)(settings, Budget(settings.timeout, MAX_BYTES))


def check_traces(settings: TraceSettings) -> str:
    """A few words on what the store holds. Raises SourceError if it does not answer."""
    now = time.time()
    count = len(connect(settings).services((now - RECENT_SECONDS, now)))
    return f"knows {count} service{'' if count == 1 else 's'}"
