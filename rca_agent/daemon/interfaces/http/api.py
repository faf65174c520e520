"""The HTTP API. The routes' docstrings and their parameters' descriptions are its reference in the manual."""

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
from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.feedback import checked_cause, checked_kind, close_matches
from rca_agent.daemon.incident import IncidentStatus, utc
from rca_agent.daemon.interfaces.client import DetailLevel
from rca_agent.daemon.interfaces.http.auth import WEBHOOK
from rca_agent.daemon.interfaces.http.responses import json_response
from rca_agent.daemon.interfaces.http.views import Views
from rca_agent.daemon.interfaces.visitor import VISITOR
from rca_agent.daemon.service import Service
from rca_agent.daemon.store.corrections import edits_of
from rca_agent.report.topology import topology_yaml

T = TypeVar("T")
Time = datetime | Annotated[float, msgspec.Meta(gt=0, lt=1e11)]
Name = Annotated[str, msgspec.Meta(max_length=500)]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most results to return.")]

_MAX_CLOCK_SKEW = 300  # seconds by which a sender's clock may be ahead of ours


class AnalyzeRequest(msgspec.Struct, forbid_unknown_fields=True):
    target: str | None = None
    at: Time | None = None
    details: DetailLevel = "none"


class FeedbackRequest(msgspec.Struct, forbid_unknown_fields=True):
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


class RelabelRequest(msgspec.Struct, forbid_unknown_fields=True):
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


def _as_datetime(time: datetime | float | None) -> datetime | None:
    return utc(time) if isinstance(time, float) else time and time.replace(tzinfo=time.tzinfo or UTC)


def _validated_change(sent: ChangeRequest, now: float) -> Change:
    entity, kind, moment = sent.entity.strip(), sent.kind.strip(), _as_datetime(sent.time) or utc(now)
    if not (entity and kind and (entity + kind).isprintable()):
        raise InputError("entity and kind must each be one line of text, such as payments and deploy.")
    if not 0 < moment.timestamp() <= now + _MAX_CLOCK_SKEW:
        raise InputError(
            f"{moment.isoformat()} is in the future or before 1970. Give the time of the change."
        )
    return Change(min(moment.timestamp(), now), entity, kind, sent.detail)


def _change_json(change: Change) -> dict[str, object]:
    return {**vars(change), "time": utc(change.time)}


def alert_routes(service: Service) -> APIRouter:
    routes = APIRouter()
    writers = anyio.CapacityLimiter(2)  # its own threads: slow pages must not use up those of the webhook

    async def webhook(request: Request) -> Response:
        """Receive alerts from Alertmanager or Grafana. PUT works too.

        The body is Alertmanager's webhook format, `{"alerts": [...]}`, in which each alert needs only
        `labels`. The alerts are on disk when the reply comes, and are analysed afterwards. The reply has the
        ids of their `incidents`, and counts their `outcomes`: new, repeated, resolved or ignored.
        """
        body = await request.body()
        receipt = await anyio.to_thread.run_sync(
            lambda: service.receive(parse_webhook(body, service.clock())), limiter=writers
        )
        return json_response(receipt)

    routes.add_api_route(WEBHOOK, webhook, methods=["POST"])
    routes.add_api_route(WEBHOOK, webhook, methods=["PUT"], include_in_schema=False)
    return routes


def api_routes(service: Service, views: Views) -> APIRouter:
    routes, store = APIRouter(prefix="/api/v1"), service.store

    @routes.get("/incidents")
    def incidents(
        status: Annotated[IncidentStatus | None, Query(description="Only those with this status.")] = None,
        q: Annotated[
            str | None, Query(description='Only those with all these words or label="value" pairs.')
        ] = None,
        cause: Annotated[
            str | None, Query(description="Only those whose confirmed, or else first, cause is this entity.")
        ] = None,
        before: Annotated[str | None, Query(description="A reply's `next`, for older incidents.")] = None,
        after: Annotated[str | None, Query(description="A reply's `previous`, for newer incidents.")] = None,
        limit: Limit = 50,
    ) -> Response:
        """List incidents, newest first.

        The reply has the `incidents` without their charts, the `total` number that match, and `next` and
        `previous` for paging.
        """
        return json_response(views.incidents(status, q, limit, before, after, cause))

    @routes.get("/incidents/{id}")
    def incident(
        id: str,
        revision: Annotated[
            int | None, Query(description="The number of an earlier answer to return.")
        ] = None,
        alert: Annotated[str | None, Query(description="An alert's fingerprint, for its own answer.")] = None,
    ) -> Response:
        """Get one incident, with its `alerts` and its answer in `report`.

        `report` is null until the first analysis. `revisions` summarises the answers so far, and `earlier`
        lists past incidents with the same cause. If the incident was merged into another, that one is
        returned.
        """
        fields = vars(store.incident(id, revision, alert=alert))
        earlier = [
            {"id": other.id, "opened_at": other.opened_at} for other in store.previous_with_same_cause(id)
        ]
        return json_response({**fields, "revisions": store.revisions(id), "earlier": earlier})

    @routes.post("/incidents/{id}/feedback")
    def feedback(id: str, body: Body) -> Response:
        """Confirm an incident's true cause.

        The body has `cause`, which is a service or machine, or null to withdraw the confirmation. It may have
        the `kind` of fault. It may also have `seen`, the confirmed cause that you last read or null: the
        status is then 409 if someone has changed it since. The reply is the incident, with the cause that was
        `replaced`. A cause without metrics is recorded too, and `close_matches` then lists the known names
        that are like it; otherwise that field is null.
        """
        sent = _decode(body, FeedbackRequest, '{"cause": "payments"}')
        replaced = service.confirm(id, sent.cause or None, sent.seen, VISITOR.get().name, sent.kind)
        incident = store.incident(id, whole=False)
        similar = close_matches(incident, service.window.batch)
        return json_response({**vars(incident), "replaced": replaced, "close_matches": similar})

    @routes.post("/analyze")
    def analyze(body: Body) -> Response:
        """Run an analysis without an alert, and return its report. Nothing is stored.

        Every field of the body is optional. `target` is the symptom to explain: a series, a service, an
        alert's name, a few words or PromQL. `at` is the time to ask about, in RFC 3339 or Unix seconds, and
        by default now. `details` is `none` by default; `metrics` adds the details that come from Prometheus,
        and `all` also waits for logs and traces.
        """
        sent = _decode(body, AnalyzeRequest, '{"target": "SERIES", "at": "2026-01-31T02:00:00Z"}')
        return json_response(views.analyze(sent.target, _as_datetime(sent.at), sent.details))

    @routes.post("/changes")
    def add_change(body: Body) -> Response:
        """Record a deploy or another change, for later analyses to take into account.

        The body has the `entity` that changed, and the `kind` of change, such as `deploy`. It may have a
        `detail`, and a `time` in RFC 3339 or Unix seconds, which by default is now. A request with a `time`
        is safe to repeat.
        """
        sent = _decode(body, ChangeRequest, '{"entity": "payments", "kind": "deploy", "detail": "v2.3.1"}')
        change = _validated_change(sent, service.clock())
        store.changes.add(change)
        return json_response(_change_json(change))

    @routes.get("/changes")
    def changes(limit: Limit = 50) -> Response:
        """List the recorded changes, newest first."""
        return json_response({"changes": [_change_json(change) for change in store.changes.newest(limit)]})

    @routes.get("/series")
    def series(q: Annotated[str, Query(description="Only names that contain this text.")] = "") -> Response:
        """List the exact name of every series in memory, with each replica on its own."""
        return json_response({"series": [name for name in service.series() if q in name]})

    @routes.get("/targets")
    def targets(
        q: Annotated[str, Query(description="A few words, which may be misspelt.")] = "", limit: Limit = 50
    ) -> Response:
        """Search for series and services to ask about, best match first.

        Each result has a `target` to pass to `/api/v1/analyze`, and its `entity`. A series also has its
        `kind`, `unit` and number of `replicas`, and the `latest` value and PromQL `query` of one replica.
        """
        return json_response(views.targets(q, limit))

    @routes.get("/graph")
    def graph() -> Response:
        """Get the last learned causal graph between series, with the dependencies between services.

        `learned_at` and `data_end` give its age. The status is 404 until a graph has been learned.
        """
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
    def dependencies(
        format: Annotated[
            Literal["json", "topology"], Query(description="`topology` returns a file for --topology.")
        ] = "json",
    ) -> Response:
        """Get the dependency map: which service calls which, how that is known, and with what confidence.

        `corrections` lists what users have changed, newest first, and `edits` is their net effect.
        """
        found = service.live_map.current()
        if format == "topology":
            headers = {"Content-Disposition": 'attachment; filename="topology.yaml"'}
            return Response(topology_yaml(found.dependencies), media_type="application/yaml", headers=headers)
        steps = service.store.corrections.all()
        return json_response({**vars(found), "edits": edits_of(steps), "corrections": steps[::-1]})

    @routes.post("/dependencies")
    def edit(body: Body) -> Response:
        """Correct the dependency map, and return the new map.

        The body has a `caller`, a `callee` and an `action`. `confirm` adds or confirms the call, `reverse`
        turns it round, and `remove` removes it. `undo` takes back the pair's last correction, and `reset` all
        of them. The body may have `seen`, the id of the newest correction that you have read: the status is
        then 409 if the pair has been corrected since.
        """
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
    def confirmed_cases(
        format: Annotated[Literal["zip", "json"], Query(description="`json` only lists them.")] = "zip",
    ) -> Response:
        """Download all confirmed incidents with their samples, as a ZIP of cases for `rca-agent evaluate`."""
        service.save_cases()
        return archive(cases.write_all) if format == "zip" else json_response({"cases": cases.entries()})

    @routes.put("/cases/{id}")
    def relabel(id: str, body: Body) -> Response:
        """Change a case's true cause. The body has the `cause`, and may have the `kind` of fault."""
        sent = _decode(body, RelabelRequest, '{"cause": "payments"}')
        cause = checked_cause(sent.cause)
        kind = checked_kind(sent.kind, cause) or cases.kind_of(id, cause)
        cases.relabel(id, cause, kind)
        if incident := cases.incident_of(id, service.store):
            service.confirm(incident, cause, by=VISITOR.get().name, kind=kind)
        return json_response({"id": id, "cause": cause, "kind": kind})

    @routes.delete("/cases/{id}")
    def delete(id: str) -> Response:
        """Delete a case and its samples."""
        service.save_cases()  # or a case that still waits to be saved would reappear
        cases.delete(id)
        return json_response({"id": id, "deleted": True})

    @routes.get("/incidents/{id}/case")
    def incident_case(id: str) -> Response:
        """Download one incident with its samples, as a ZIP with one case. It need not be confirmed."""
        service.save_cases()
        incident = service.store.incident(id, whole=False)
        with service.turn(), tempfile.TemporaryDirectory(dir=service.config.daemon.data_dir) as spare:
            return archive(lambda file: cases.write_one(incident, service.investigation, Path(spare), file))
