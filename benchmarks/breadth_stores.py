"""Logs and traces for the breadth benchmark, in the stand-ins for Loki and Jaeger that the tests use."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

from connectors.logs.model import LogEntry
from lab import standin
from lab.cluster import Shop
from tests.logs.loki_standin import Loki
from tests.traces.stores import Jaeger2, Span, Trace

_SECONDS_BEFORE_ONSET, _TRACES = 1200, 400


@contextmanager
def stores(shop: Shop, cause: str, lines: int, spans: int) -> Iterator[dict[str, object]]:
    """The sections `logs` and `traces` of a config. `spans` is the number in each trace."""
    stream = {"service_name": cause, "namespace": shop.namespace}, list(_lines(shop, lines))
    traces = [Trace(time, _request(cause, spans, time >= shop.onset)) for time in _times(shop, _TRACES)]
    with standin.serve(Loki(stream)) as loki, standin.serve(Jaeger2(traces)) as jaeger:
        yield {"logs": {"type": "loki", "url": loki}, "traces": {"type": "jaeger", "url": jaeger}}


def _times(shop: Shop, count: int) -> list[float]:
    start = shop.onset - _SECONDS_BEFORE_ONSET
    return [start + (float(shop.times[-1]) - start) * number / count for number in range(count)]


def _lines(shop: Shop, count: int) -> Iterator[LogEntry]:
    draw = random.Random(0)
    usual = (
        '10.0.0.7 - - "GET /items/{} HTTP/1.1" 200 512',
        '{{"level":"info","msg":"cache refreshed","keys":{}}}',
        'level=debug msg="query done" rows={}',
    )
    for time in _times(shop, count):
        is_error = time >= shop.onset and draw.random() < 0.1
        template = "ERROR pool exhausted after {} ms" if is_error else draw.choice(usual)
        yield LogEntry(time, template.format(draw.randrange(10_000)))


def _request(service: str, spans: int, is_slow: bool) -> Span:
    """It makes its calls one after another, and the last is the one that turns slow."""
    calls = [Span(service, f"step {number % 7}", number, 1, kind="internal") for number in range(spans - 2)]
    last = Span(service, "SELECT items", spans, 200 if is_slow else 5, kind="client")
    return Span(service, "GET /items", 0, spans + last.ms + 1, [*calls, last])
