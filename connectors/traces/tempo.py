"""Tempo's query frontend. A search gives only IDs, so each trace takes a request of its own."""

import json
import math
from collections.abc import Iterator

import msgspec

from connectors.http.client import Budget, JsonClient
from connectors.http.errors import NoSuchEndpoint, Refused
from connectors.http.grafana import explore_url
from connectors.traces.otlp import HexId, ResourceSpans, traces_in
from connectors.traces.settings import TraceSettings
from connectors.traces.spans import Interval, Trace

_MARGIN_SECONDS = 600  # a trace may begin before the period and end after it


class _Value(msgspec.Struct):
    value: str = ""


class _Values(msgspec.Struct, rename="camel"):
    tag_values: tuple[_Value, ...] = ()


class _Hit(msgspec.Struct):
    id: HexId = msgspec.field(name="traceID")


class _Hits(msgspec.Struct):
    traces: tuple[_Hit, ...] = ()


class _Batches(msgspec.Struct):
    batches: tuple[ResourceSpans, ...] = ()


class Tempo:
    def __init__(self, settings: TraceSettings, budget: Budget) -> None:
        self._client, self._settings = JsonClient(settings, "Tempo", budget), settings

    def services(self, period: Interval) -> list[str]:
        found = self._client.get("/api/v2/search/tag/resource.service.name/values", _Values, _between(period))
        return [one.value for one in found.tag_values]

    def search(self, service: str, period: Interval, limit: int) -> Iterator[Trace]:
        # TraceQL reads a string as Go does, which takes JSON's escapes except for pairs of surrogates.
        query = f"{{ resource.service.name = {json.dumps(service, ensure_ascii=False)} }}"
        hits = self._client.get("/api/search", _Hits, {"q": query, "limit": limit, **_between(period)})
        refusal = None
        for hit in hits.traces[:limit]:
            try:
                found = self._client.get(f"/api/traces/{hit.id}", _Batches, _between(period, _MARGIN_SECONDS))
            except NoSuchEndpoint:  # it has just expired, or is not yet stored
                continue
            except Refused as error:  # too large for Tempo or for us, which the next one may not be
                if self._client.budget.bytes_left <= 0:
                    raise
                refusal = error.with_traceback(None)  # whose frames would keep the reply in memory
                continue
            yield from traces_in(found.batches)[:1]
        if refusal:
            raise refusal

    def dependencies(self, period: Interval) -> list[tuple[str, str]]:
        """Returns nothing, since Tempo writes its service graph to Prometheus, where a profile reads it."""
        return []

    def link(self, trace_id: str, period: Interval) -> str:
        settings = self._settings
        if not (settings.ui_url and settings.datasource):
            return f"{settings.address}/api/traces/{trace_id}"
        query = {"queryType": "traceql", "query": trace_id}
        return explore_url(settings.ui_url, "tempo", settings.datasource, query, *period)


def _between(period: Interval, margin: int = 0) -> dict[str, int]:
    """Tempo takes whole seconds, and refuses an end that is not after the start."""
    start = max(math.floor(period[0]) - margin, 1)
    return {"start": start, "end": max(math.ceil(period[1]) + margin, start + 1)}
