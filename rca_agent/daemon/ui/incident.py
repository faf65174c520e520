"""One incident, and the feedback on it."""

import re

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from rca_agent.daemon.cases.saved import saved_text
from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.incident import Incident
from rca_agent.daemon.service import Service
from rca_agent.daemon.ui.pages import Form, Pages, download


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    @routes.get("/incidents/{id}")
    def incident(id: str, revision: str = "", format: str = "") -> Response:
        if not re.fullmatch("[0-9]{0,9}", revision):
            raise NotFound("there is no such revision: revisions are numbers. Open the incident to see them.")
        found = service.store.incident(id, int(revision) if revision else None)
        if format and found.report:
            return download(saved_text(found, format), f"incident-{found.id}", format)
        return pages.render(
            "incident.html",
            incident=found,
            alerted_at=found.alerts[0].starts_at if found.alerts else found.opened_at,
            revisions=service.store.revisions(id),
            earlier=service.store.earlier(id),
            version=None if revision else _version(found),
        )

    @routes.get("/incidents/{id}/pulse")
    def pulse(id: str) -> Response:
        return pages.pulse(_version(service.store.incident(id, whole=False)))

    @routes.post("/incidents/{id}/feedback")
    def feedback(id: str, form: Form) -> Response:
        service.confirm(id, form.get("cause", "").strip() or None)
        return RedirectResponse(f"/incidents/{id}#feedback", 303)


def _version(incident: Incident) -> str:
    """An open page asks for this, to learn that it is out of date."""
    facts = (incident.id, incident.revision, incident.status, incident.alert_count, incident.confirmed_cause)
    return repr((*facts, incident.error is None))
