"""Stand-ins for Tempo and for Jaeger 2, after their API docs and handlers, and traces to put in them."""

import base64
import json
import random
import re
from dataclasses import dataclass, field
from datetime import datetime

from lab.standin import Reply

START = 1_700_000_000
QUIET, INCIDENT = (START, START + 600), (START + 600, START + 900)
KINDS = ("unspecified", "internal", "server", "client", "producer", "consumer")


@dataclass
class Span:
    """`at` and `ms` are milliseconds from the start of the trace, and of duration."""

    service: str
    name: str
    at: float
    ms: float
    children: list = field(default_factory=list)
    kind: str = "server"
    failed: bool = False
    attributes: dict = field(default_factory=dict)
    resource: dict = field(default_factory=dict)
    id: bytes = field(default_factory=lambda: random.randbytes(8))


@dataclass
class Trace:
    start: float
    root: Span
    id: bytes = field(default_factory=lambda: random.randbytes(16))

    def spans(self):
        pending = [(self.root, b"")]
        while pending:
            span, parent = pending.pop()
            yield span, parent
            pending += [(child, span.id) for child in span.children]


def traffic(quiet, incident, count=40, seed=0):
    """Each function makes a root span, from a source of random numbers."""
    chance = random.Random(seed)
    return [
        Trace(start + (number + 0.5) * (end - start) / count, make(chance))
        for make, (start, end) in ((quiet, QUIET), (incident, INCIDENT))
        for number in range(count)
    ]


class Store:
    def __init__(self, traces):
        self.traces, self.requests = traces, []

    def __call__(self, request):
        self.requests.append(request)
        return self.answer(request.path, {key: values[0] for key, values in request.query.items()})

    def services(self):
        return sorted({span.service for trace in self.traces for span, _ in trace.spans()})

    def found(self, service, start, end, limit):
        """The newest first."""
        during = sorted((one for one in self.traces if start <= one.start <= end), key=lambda one: -one.start)
        return [one for one in during if any(span.service == service for span, _ in one.spans())][:limit]

    def batches(self, trace):
        def attributes(values):
            return [
                {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
                for key, value in values.items()
            ]

        def written(span, parent):
            start = round(trace.start * 1e9) + round(span.at * 1e6)
            return {
                "traceId": self.id(trace.id),
                "spanId": self.id(span.id),
                **({"parentSpanId": self.id(parent)} if parent else {}),
                "name": span.name,
                "kind": self.kind(span.kind),
                "startTimeUnixNano": str(start),
                "endTimeUnixNano": str(start + round(span.ms * 1e6)),
                "attributes": attributes(span.attributes),
                "status": {"code": self.error} if span.failed else {},
            }

        return [
            {
                "resource": {"attributes": attributes({"service.name": span.service, **span.resource})},
                "scopeSpans": [{"scope": {}, "spans": [written(span, parent)]}],
            }
            for span, parent in trace.spans()
        ]


class Tempo(Store):
    """Protobuf's usual JSON: IDs in base64, enumerations by name, and nothing for an empty list."""

    type, error = "tempo", "STATUS_CODE_ERROR"

    def id(self, raw):
        return base64.b64encode(raw).decode()

    def kind(self, kind):
        return f"SPAN_KIND_{kind.upper()}"

    def answer(self, path, query):
        if not all(query.get(key, "0").isdecimal() for key in ("start", "end", "limit")):
            return Reply(400, b"invalid start")
        if "start" in query and int(query["end"]) <= int(query["start"]):
            return Reply(400, b"http parameter start must be before end")
        if path == "/api/v2/search/tag/resource.service.name/values":
            return self._listing("tagValues", [{"type": "string", "value": one} for one in self.services()])
        if path == "/api/search":
            return self._search(query)
        for trace in self.traces:
            if path.startswith("/api/traces/") and path[12:].zfill(32) == trace.id.hex():
                return Reply(200, {"batches": self.batches(trace)})
        return Reply(404, b"")

    def _search(self, query):
        selector = re.fullmatch(r'\{ *resource\.service\.name *= *("(?:[^"\\\n]|\\.)*") *\}', query["q"])
        if not selector or re.search(r"\\ud[89a-f]", selector[1]):  # Go's strings have no surrogates
            return Reply(400, b"invalid TraceQL query")
        limits = int(query["start"]), int(query["end"]), int(query.get("limit", 20))
        found = self.found(json.loads(selector[1]), *limits)
        return self._listing("traces", [{"traceID": one.id.hex().lstrip("0")} for one in found])

    def _listing(self, key, values):
        return Reply(200, {"metrics": {}, **({key: values} if values else {})})


class Jaeger2(Store):
    """OTLP's JSON: IDs in hex and enumerations by number. Its storage works out no dependencies."""

    type, error = "jaeger", 2

    def id(self, raw):
        return raw.hex()

    def kind(self, kind):
        return KINDS.index(kind)

    def answer(self, path, query):
        if path == "/api/v3/services":
            return Reply(200, {"services": self.services()})
        if path == "/api/dependencies":
            return Reply(200, {"data": [], "total": 0, "limit": 0, "offset": 0, "errors": None})
        if path != "/api/v3/traces":
            return Reply(404, b"404 page not found")
        times = (datetime.fromisoformat(query[f"query.startTime{end}"]).timestamp() for end in ("Min", "Max"))
        found = self.found(query["query.serviceName"], *times, int(query["query.searchDepth"]))
        if not found:
            return Reply(404, {"error": {"httpCode": 404, "message": "No traces found"}})
        return Reply(
            200, {"result": {"resourceSpans": [one for trace in found for one in self.batches(trace)]}}
        )
