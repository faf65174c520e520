"""One incident, and the feedback on it."""

import re
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlencode
from zlib import crc32

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse
from msgspec import UNSET

from rca_agent.daemon.errors import Conflict, NotFound
from rca_agent.daemon.feedback import close_matches
from rca_agent.daemon.follow_up.cases.saved import saved_text
from rca_agent.daemon.incident import Incident
from rca_agent.daemon.interfaces.ui.pages import Form, Pages, details_version, download, link
from rca_agent.daemon.interfaces.visitor import VISITOR
from rca_agent.daemon.service import Service
from rca_agent.daemon.store import Store
from rca_agent.report.faults import FAULT_KINDS

ALERTS_SHOWN = 20


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    store = service.store

    @routes.get("/incidents/{id}")
    def incident(
        id: str,
        revision: str = "",
        alert: str = "",  # the fingerprint of the alert whose own answer is shown
        format: str = "",
        skip: Annotated[int, Query(ge=0)] = 0,  # how many alerts to skip, for paging
        merged: Annotated[int, Query(ge=0)] = 0,  # the id that was asked for, if it was merged into this
        unsaved: str | None = None,  # the user's cause, if someone else's was saved first
        unnamed: bool = False,  # only spaces were typed
    ) -> Response:
        if not re.fullmatch("[0-9]{0,9}", revision):
            raise NotFound("there is no such revision: revisions are numbers. Open the incident to see them.")
        newest = store.incident(id, whole=False)
        if newest.id != id and not revision and not format:
            # A temporary redirect, since a split brings the id back.
            return RedirectResponse(link(f"/incidents/{newest.id}", alert=alert, merged=id), 302)
        try:
            found = store.incident(id, int(revision) if revision else None, alert=alert or None)
        except NotFound:
            if alert and (moved_to := store.incident_of(alert)) not in (None, newest.id):
                return RedirectResponse(link(f"/incidents/{moved_to}", alert=alert), 302)
            raise
        if format and found.report:
            return download(saved_text(found, format), f"incident-{found.id}", format)
        return pages.render(
            "incident.html",
            id=id,
            incident=found,
            own_answer=alert,
            alerts=found.alerts[skip : skip + ALERTS_SHOWN],
            skip=skip,
            alerts_shown=ALERTS_SHOWN,
            merged=merged if merged and _is_part_of(store, merged, newest) else None,
            unsaved=unsaved,
            unnamed=unnamed,
            kinds=FAULT_KINDS,
            alternatives=close_matches(newest, service.window.batch),
            revisions=store.revisions(id),
            earlier=store.previous_with_same_cause(id),
            version=None if revision else _version(newest),
        )

    @routes.get("/incidents/{id}/banner")
    def banner(id: str) -> Response:
        return pages.banner(_version(store.incident(id, whole=False)))

    @routes.post("/incidents/{id}/feedback")
    def feedback(id: str, form: Form) -> Response:
        cause, page = form.get("cause"), f"/incidents/{store.incident(id, whole=False).id}"
        if cause and cause.isspace():  # which a required field lets through
            return RedirectResponse(f"{page}?unnamed=1#feedback", 303)
        try:
            service.confirm(id, cause, form.get("seen", UNSET), VISITOR.get().name, form.get("kind"))
        except Conflict:
            return RedirectResponse(f"{page}?{urlencode({'unsaved': cause or ''})}#feedback", 303)
        return RedirectResponse(f"{page}#feedback", 303)


def _is_part_of(store: Store, merged: int, incident: Incident) -> bool:
    """Checks that the merge named in the address still holds, since a split may have undone it."""
    with suppress(NotFound):
        return store.incident(str(merged), whole=False).id == incident.id
    return False


def _version(incident: Incident) -> str:
    """A checksum of what the page shows. An open page polls it to learn that it is out of date."""
    alerts = [(alert.status, alert.verdict, alert.cause) for alert in incident.alerts]
    confirmed = incident.confirmed_cause, incident.confirmed_kind
    answer = (incident.revision, confirmed, incident.error is None, details_version(incident.report))
    return str(crc32(ascii((incident.id, incident.status, incident.alert_count, alerts, answer)).encode()))
