"""The routes for programs; docs/api.md describes them."""

import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Annotated, Literal, TypeVar

import anyio.to_thread
import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from connectors.context import Change
from connectors.errors import InputError
from rca_agent.daemon.alerts.webhook import parse_webhook
from rca_agent.daemon.client import DetailLevel
from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.feedback import checked_cause, checked_kind
from rca_agent.daemon.http.auth import WEBHOOK
from rca_agent.daemon.http.responses import json_response
from rca_agent.daemon.http.views import Views
from rca_agent.daemon.incident import IncidentStatus, utc
from rca_agent.daemon.service import Service
from rca_agent.daemon.store.corrections import edits_of
from rca_agent.daemon.visitor import VISITOR
from rca_agent.report.topology import topology_yaml

T = TypeVar("T")
Time = datetime | Annotated[float, msgspec.Meta(gt=0, lt=1e11)]
Name = Annotated[str, msgspec.Meta(max_length=500)]

_CLOCK_AHEAD = 300  # seconds by which a sender's clock may be


class Question(msgspec.Struct, forbid_unknown_fields=True):
    target: str | None = None
    at: Time | None = None
    details: DetailLevel = "none"


class Feedback(msgspec.Struct, forbid_unknown_fields=True):
    cause: str | None
    kind: str | None = None
    seen: str | msgspec.UnsetType | None = msgspec.UNSET


class ChangeRequest(msgspec.Struct, forbid_unknown_fields=True):
    entity: Name
    kind: Name
    detail: Annotated[str, msgspec.Meta(max_length=2000)] = ""
    time: Time | None = None


class EditRequest(msgspec.Struct, forbid_unknown_fields=True):
    caller: Name
    callee: Name
    action: str
    seen: int | None = None


class Label(msgspec.Struct, forbid_unknown_fields=True):
    cause: str
    kind: str | None = None


async def _body(request: Request) -> bytes:
    return await request.body()


Body = Annotated[bytes, Depends(_body)]


def _decode(body: bytes, kind: type[T], example: str) -> T:
    try:
        return msgspec.json.decode(body or b"{}", type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{error}. Send JSON such as {example}.") from None


def _moment(time: datetime | float | None) -> datetime | None:
    return utc(time) if isinstance(time, float) else time and time.replace(tzinfo=time.tzinfo or UTC)


def _checked(sent: ChangeRequest, now: float) -> Change:
    entity, kind, moment = sent.entity.strip(), sent.kind.strip(), _moment(sent.time) or utc(now)
    if not (entity and kind and (entity + kind).isprintable()):
        raise InputError("entity and kind are each one line, such as payments and deploy.")
    if not 0 < moment.timestamp() <= now + _CLOCK_AHEAD:
        raise InputError(
            f"{moment.isoformat()} is in the future or before 1970. Give the time of the change."
        )
    return Change(min(moment.timestamp(), now), entity, kind, sent.detail)


def _shown(change: Change) -> dict[str, object]:
    return {**vars(change), "time": utc(change.time)}


def alert_routes(service: Service) -> APIRouter:
    routes = APIRouter()
    writers = anyio.CapacityLimiter(2)  # its own threads: slow pages must not use up those of the webhook

    async def webhook(request: Request) -> Response:
        body = await request.body()
        receipt = await anyio.to_thread.run_sync(
            lambda: service.receive(parse_webhook(body, service.clock())), limiter=writers
        )
        return json_response(receipt)

    routes.add_route(WEBHOOK, webhook, methods=["POST", "PUT"])
    return routes


def incident_routes(service: Service, views: Views) -> APIRouter:
    routes, store = APIRouter(prefix="/api/v1"), service.store

    @routes.get("/incidents")
    def incidents(
        status: IncidentStatus | None = None,
        q: str | None = None,
        cause: str | None = None,
        before: str | None = None,
        after: str | None = None,
        limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    ) -> Response:
        return json_response(views.incidents(status, q, limit, before, after, cause))

    @routes.get("/incidents/{id}")
    def incident(id: str, revision: int | None = None, alert: str | None = None) -> Response:
        fields = vars(store.incident(id, revision, alert=alert))
        earlier = [
            {"id": other.id, "opened_at": other.opened_at} for other in store.previous_with_same_cause(id)
        ]
        return json_response({**fields, "revisions": store.revisions(id), "earlier": earlier})

    @routes.post("/incidents/{id}/feedback")
    def feedback(id: str, body: Body) -> Response:
        sent = _decode(body, Feedback, '{"cause": "payments"}')
        replaced = service.confirm(id, sent.cause or None, sent.seen, VISITOR.get().name, sent.kind)
        return json_response({**vars(store.incident(id, whole=False)), "replaced": replaced})

    @routes.post("/analyze")
    def analyze(body: Body) -> Response:
        sent = _decode(body, Question, '{"target": "SERIES", "at": "2026-01-31T02:00:00Z"}')
        return json_response(views.analyze(sent.target, _moment(sent.at), sent.details))

    @routes.post("/changes")
    def add_change(body: Body) -> Response:
        sent = _decode(body, ChangeRequest, '{"entity": "payments", "kind": "deploy", "detail": "v2.3.1"}')
        change = _checked(sent, service.clock())
        store.changes.add(change)
        return json_response(_shown(change))

    @routes.get("/changes")
    def changes(limit: Annotated[int, Query(ge=1, le=1000)] = 50) -> Response:
        return json_response({"changes": [_shown(change) for change in store.changes.newest(limit)]})

    @routes.get("/series")
    def series(q: str = "") -> Response:
        return json_response({"series": [name for name in service.series() if q in name]})

    @routes.get("/targets")
    def targets(q: str = "", limit: Annotated[int, Query(ge=1, le=1000)] = 50) -> Response:
        return json_response(views.targets(q, limit))

    @routes.get("/graph")
    def graph() -> Response:
        found = store.graphs.newest()
        if found is None:
            raise NotFound(
                "no graph has been learned yet. /api/v1/status says what the daemon is waiting for."
            )
        graph = found.graph.with_map(service.live_map.current())
        return json_response({**vars(graph), "learned_at": found.learned_at, "data_end": found.data_end})

    _add_map_routes(routes, service)
    _add_case_routes(routes, service)
    return routes


def _add_map_routes(routes: APIRouter, service: Service) -> None:
    @routes.get("/dependencies")
    def dependencies(format: Literal["json", "topology"] = "json") -> Response:
        found = service.live_map.current()
        if format == "topology":
            headers = {"Content-Disposition": 'attachment; filename="topology.yaml"'}
            return Response(topology_yaml(found.dependencies), media_type="application/yaml", headers=headers)
        steps = service.store.corrections.all()
        return json_response({**vars(found), "edits": edits_of(steps), "corrections": steps[::-1]})

    @routes.post("/dependencies")
    def edit(body: Body) -> Response:
        sent = _decode(body, EditRequest, '{"caller": "checkout", "callee": "payments", "action": "confirm"}')
        service.live_map.edit(sent.caller, sent.callee, sent.action, VISITOR.get().name, sent.seen)
        return dependencies()


def _add_case_routes(routes: APIRouter, service: Service) -> None:
    cases = service.cases

    def archive(write: Callable[[IO[bytes]], None]) -> Response:
        file = tempfile.TemporaryFile(dir=service.config.daemon.data_dir)  # noqa: SIM115 - closed with its reader
        write(file)
        file.seek(0)
        headers = {"Content-Disposition": 'attachment; filename="cases.zip"'}
        return StreamingResponse(
            iter(lambda: file.read(2**20), b""), media_type="application/zip", headers=headers
        )

    @routes.get("/cases")
    def confirmed_cases(format: Literal["zip", "json"] = "zip") -> Response:
        service.save_cases()
        return archive(cases.write_all) if format == "zip" else json_response({"cases": cases.entries()})

    @routes.put("/cases/{id}")
    def relabel(id: str, body: Body) -> Response:
        sent = _decode(body, Label, '{"cause": "payments"}')
        cause = checked_cause(sent.cause)
        kind = checked_kind(sent.kind, cause) or cases.kind_of(id, cause)
        cases.relabel(id, cause, kind)
        if incident := cases.incident_of(id, service.store):
            service.confirm(incident, cause, by=VISITOR.get().name, kind=kind)
        return json_response({"id": id, "cause": cause, "kind": kind})

    @routes.delete("/cases/{id}")
    def delete(id: str) -> Response:
        service.save_cases()  # or one that is due would come back
        cases.delete(id)
        return json_response({"id": id, "deleted": True})

    @routes.get("/incidents/{id}/case")
    def incident_case(id: str) -> Response:
        service.save_cases()
        incident = service.store.incident(id, whole=False)
        with service.turn(), tempfile.TemporaryDirectory(dir=service.config.daemon.data_dir) as spare:
            return archive(lambda file: cases.write_one(incident, service.investigation, Path(spare), file))
