"""Jaeger's query service, through its API v3. Jaeger 2.21 removed the older search at /api/traces."""

from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec

from connectors.errors import SourceError
from connectors.http.client import Budget, JsonClient
from connectors.http.errors import NoSuchEndpoint, TooLarge
from connectors.traces.otlp import ResourceSpans, traces_in
from connectors.traces.settings import TraceSettings
from connectors.traces.spans import Interval, Trace


class _Services(msgspec.Struct, forbid_unknown_fields=True):
    services: list[str] | None = None


class _Spans(msgspec.Struct, rename="camel"):
    resource_spans: tuple[ResourceSpans, ...] = ()


class _Chunk(msgspec.Struct):
    """One line of a reply. In place of a result, it may hold an error that came up halfway."""

    result: _Spans


class _Link(msgspec.Struct):
    parent: str
    child: str


class _Links(msgspec.Struct):
    data: list[_Link] | None


_CHUNKS = msgspec.json.Decoder(_Chunk)


class Jaeger:
    def __init__(self, settings: TraceSettings, budget: Budget) -> None:
        self._client = JsonClient(settings, "Jaeger", budget)
        self._ui_url = settings.ui_url or settings.address
        self._traces_per_reply = settings.max_traces

    def services(self, period: Interval) -> list[str]:
        return self._client.get("/api/v3/services", _Services).services or []

    def search(self, service: str, period: Interval, limit: int) -> Iterator[Trace]:
        """Yields traces. One reply holds them all, so the limit is lowered if the reply is too large."""
        while True:
            limit = min(limit, self._traces_per_reply)
            try:
                yield from self._search(service, period, limit)[:limit]
                return
            except TooLarge:
                if limit == 1:
                    raise
                self._traces_per_reply = max(1, limit // 4)

    def dependencies(self, period: Interval) -> list[tuple[str, str]]:
        start, end = period
        between = {"endTs": int(end * 1000), "lookback": int((end - start) * 1000)}
        try:
            links = self._client.get("/api/dependencies", _Links, between).data or []
        except SourceError:  # it is no part of API v3, and not every storage has it
            return []
        return [(link.parent, link.child) for link in links]

    def link(self, trace_id: str, period: Interval) -> str:
        return f"{self._ui_url}/trace/{trace_id}"

    def _search(self, service: str, period: Interval, limit: int) -> list[Trace]:
        start, end = (f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%S.%fZ}" for time in period)
        # Each version ignores the spellings that it does not know.
        query = {"serviceName": service, "startTimeMin": start, "startTimeMax": end, "searchDepth": limit}
        query |= {"service_name": service, "start_time_min": start, "start_time_max": end}
        query |= {"search_depth": limit, "num_traces": limit}
        try:
            body = self._client.read("/api/v3/traces", {f"query.{key}": query[key] for key in query})
        except NoSuchEndpoint:  # how newer versions say that there are no traces
            return []
        try:
            chunks = _CHUNKS.decode_lines(body.decode(errors="replace"))
        except (msgspec.MsgspecError, RecursionError) as error:
            raise self._client.unexpected_reply() from error
        return traces_in(batch for chunk in chunks for batch in chunk.result.resource_spans)
