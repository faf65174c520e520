"""Redirects: links from alerts to their incidents, and addresses that users are likely to guess."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from rca_agent.daemon.interfaces.ui.pages import Pages
from rca_agent.daemon.interfaces.ui.times import read_time
from rca_agent.daemon.service import Service

_GUESSED = {
    "/incidents": "/",
    "/incidents/": "/",
    "/graph/": "/graph",
    "/why/": "/why",
    "/status/": "/status",
}


def add_routes(routes: APIRouter, service: Service, pages: Pages) -> None:
    def to_incident(
        at: str, fingerprint: str | None = None, labels: dict[str, str] | None = None
    ) -> Response:
        """A link may be opened before its alert arrives. It then shows a page that waits for the alert."""
        fired = read_time(at)
        id = service.store.incident_of(fingerprint, labels, fired.timestamp() if fired else None)
        if id is None:
            return pages.render("awaited_alert.html", fired=fired)
        return RedirectResponse(f"/incidents/{id}", 303)

    @routes.get("/alerts/{fingerprint}")
    def by_fingerprint(fingerprint: str, at: str = "") -> Response:
        """Redirect a browser to the incident of the alert with this fingerprint.

        If the alert has fired several times, `at` chooses the firing; by default it is the newest.
        """
        return to_incident(at, fingerprint)

    @routes.get("/alerts")
    def by_labels(request: Request, at: str = "") -> Response:
        """Redirect a browser to the incident of the alert whose labels are given as query parameters."""
        ignored = ("at", *service.config.daemon.incidents.replica_labels)
        labels = {key: value for key, value in request.query_params.items() if key not in ignored}
        return to_incident(at, labels=labels) if labels else RedirectResponse("/", 303)

    def guessed(request: Request) -> Response:
        page, query = _GUESSED[request.scope["path"]], request.scope["query_string"].decode("latin-1")
        return RedirectResponse(f"{page}?{query}" if query else page, 303)

    for path in _GUESSED:
        routes.add_api_route(path, guessed)

    @routes.get("/incidents/{id:int}/")
    def with_a_slash(id: int) -> Response:
        return RedirectResponse(f"/incidents/{id}", 303)
