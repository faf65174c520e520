"""OpenTelemetry's JSON form of traces, in which both Jaeger and Tempo answer.

Older servers write IDs in base64 and enumerations by name; newer ones write hex and numbers.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Annotated, get_args

import msgspec
from msgspec.structs import replace

from connectors.traces.spans import Span, SpanKind, Trace

_KINDS: dict[int | str, SpanKind] = {
    key: kind
    for number, kind in enumerate(get_args(SpanKind), start=1)
    for key in (number, f"SPAN_KIND_{kind.upper()}")
}
_ERROR = (2, "STATUS_CODE_ERROR")
_HEX_ID = r"[0-9a-fA-F]{1,32}"

# The attributes of today's semantic conventions come first, then those of earlier ones and of OpenTracing.
_HTTP_STATUS = ("http.response.status_code", "http.status_code")
_PEER = ("service.peer.name", "peer.service", "server.address", "net.peer.name")
_STATEMENT = ("db.query.text", "db.statement", "sql.query")
_DATABASE = ("db.system.name", "db.system")

HexId = Annotated[str, msgspec.Meta(pattern=rf"\A{_HEX_ID}\Z")]
_AnyId = Annotated[str, msgspec.Meta(pattern=rf"\A(?:{_HEX_ID}|[A-Za-z0-9+/]{{22}}==)\Z")]
_Nanoseconds = (
    Annotated[str, msgspec.Meta(pattern=r"\A[0-9]{1,20}\Z")]
    | Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
)


class _Message(msgspec.Struct, rename="camel", frozen=True, gc=False):
    """Protobuf's JSON leaves out every field that is empty."""


class _Value(_Message, frozen=True):
    string_value: str = ""
    int_value: int | str = ""
    bool_value: bool = False


class _Attribute(_Message, frozen=True):
    key: str = ""
    value: _Value = _Value()


class _Status(_Message, frozen=True):
    code: int | str = 0


class _Span(_Message, frozen=True):
    trace_id: _AnyId
    span_id: Annotated[str, msgspec.Meta(min_length=1)]
    parent_span_id: str = ""
    name: str = ""
    kind: int | str = 0
    start_time_unix_nano: _Nanoseconds = 0
    end_time_unix_nano: _Nanoseconds = 0
    attributes: tuple[_Attribute, ...] = ()
    status: _Status = _Status()


class _Scope(_Message, frozen=True):
    spans: tuple[_Span, ...] = ()


class _Resource(_Message, frozen=True):
    attributes: tuple[_Attribute, ...] = ()


class ResourceSpans(_Message, frozen=True):
    resource: _Resource = _Resource()
    scope_spans: tuple[_Scope, ...] = ()
    instrumentation_library_spans: tuple[_Scope, ...] = ()  # the earlier name of scope_spans


def traces_in(batches: Iterable[ResourceSpans]) -> list[Trace]:
    spans: dict[str, list[Span]] = defaultdict(list)
    for batch in batches:
        resource = _texts(batch.resource.attributes)
        for scope in (*batch.scope_spans, *batch.instrumentation_library_spans):
            for span in scope.spans:
                spans[span.trace_id].append(_converted(span, resource))
    return [Trace(_hex(id), _with_unique_ids(members)) for id, members in spans.items()]


def _converted(span: _Span, resource: dict[str, str]) -> Span:
    attributes, kind = _texts(span.attributes), _KINDS.get(span.kind, "internal")
    start, end = int(span.start_time_unix_nano) / 1e9, int(span.end_time_unix_nano) / 1e9

    def first(keys: tuple[str, ...]) -> str:
        return next(filter(None, map(attributes.get, keys)), "")

    return Span(
        id=span.span_id,
        parent=span.parent_span_id,
        service=resource.get("service.name") or "unknown_service",
        name=span.name,
        start=start,
        end=max(start, end),
        kind=kind,
        failed=span.status.code in _ERROR
        or attributes.get("error") == "true"
        or first(_HTTP_STATUS).startswith("5"),
        namespace=resource.get("k8s.namespace.name", ""),
        peer=first(_PEER) if kind == "client" else "",
        statement=first(_STATEMENT),
        database=first(_DATABASE),
    )


def _texts(attributes: Iterable[_Attribute]) -> dict[str, str]:
    return {
        one.key: "true" if one.value.bool_value else one.value.string_value or str(one.value.int_value)
        for one in attributes
    }


def _with_unique_ids(spans: list[Span]) -> Iterator[Span]:
    """Separates the two ends of a Zipkin call, which share one ID, and makes the client's the parent."""
    clients = {span.id for span in spans if span.kind == "client"}
    shared = clients.intersection(span.id for span in spans if span.kind == "server")
    for span in spans:
        if span.id in shared and span.kind == "client":
            yield replace(span, id=f"{span.id} client")
        elif span.id in shared:
            yield replace(span, parent=f"{span.id} client")
        else:
            yield span


def _hex(id: str) -> str:
    return id.lower() if re.fullmatch(_HEX_ID, id) else base64.b64decode(id).hex()
