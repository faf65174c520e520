"""The list of incidents, one incident, and the feedback on it."""

import re

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.incident import Incident
from rca_agent.daemon.service import Service
from rca_agent.daemon.ui.downloads import download
from rca_agent.daemon.ui.pages import Form, Pages

PAGE_SIZE = 50


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    @routes.get("/")
    def incidents(
        q: str = "", status: str = "", cause: str = "", before: str = "", missing: str = ""
    ) -> Response:
        found = service.store.incidents(status, q, cause, before, limit=PAGE_SIZE + 1)
        return pages.render(
            "incidents.html",
            incidents=found[:PAGE_SIZE],
            older=len(found) > PAGE_SIZE,
            filters={"q": q, "status": status, "cause": cause},
            before=before,
            missing=missing,
            problems=service.status().problems,
        )

    @routes.get("/incidents/{id}")
    def incident(id: str, revision: str = "", format: str = "") -> Response:
        if not re.fullmatch("[0-9]{0,9}", revision):
            raise NotFound("there is no such revision: revisions are numbers. Open the incident to see them.")
        found = service.store.incident(id, int(revision) if revision else None)
        alert = found.alerts[0] if found.alerts else None
        name = alert.labels.get("alertname", "") if alert else ""
        alerted_at = alert.starts_at if alert else found.opened_at
        if format and found.report:
            return download(found.report, format, f"incident-{found.id}", name, alerted_at)
        revisions, earlier = service.store.revisions(id), service.store.earlier(id)
        return pages.render(
            "incident.html",
            incident=found,
            alerted_at=alerted_at,
            revisions=revisions,
            earlier=earlier,
            version=_version(found) if found.status == "open" and not revision else None,
        )

    @routes.get("/incidents/{id}/version")
    def version(id: str) -> Response:
        return PlainTextResponse(_version(service.store.incident(id, whole=False)))

    @routes.post("/incidents/{id}/feedback")
    def feedback(id: str, form: Form) -> Response:
        service.confirm(id, form.get("cause", "").strip() or None)
        return RedirectResponse(f"/incidents/{id}#feedback", 303)


def _version(incident: Incident) -> str:
    """An open page asks for this, to learn that it is out of date."""
    return f"{incident.revision} {incident.status} {incident.error is None}"
