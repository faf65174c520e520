"""Routes for browsers that show no page: signing in and out, and the way from an alert to its incident."""

import re
import time
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from rca_agent.daemon.http.guard import COOKIE, SESSION_SECONDS, is_token, session
from rca_agent.daemon.service import Service


def browser_routes(service: Service) -> APIRouter:
    routes = APIRouter()

    @routes.post("/login")
    async def sign_in(request: Request) -> Response:
        form, token = dict(parse_qsl((await request.body()).decode("latin-1"))), service.token
        # A browser reads //host and /\host as another site, and ignores tabs and line breaks in them.
        local = re.fullmatch(r"/(?![/\\])[^\x00-\x1f]*", form.get("next", ""))
        page = local[0] if local else "/"
        if token and not is_token(form.get("token", ""), token):
            return RedirectResponse("/login?" + urlencode({"next": page, "failed": 1}), 303)
        response = RedirectResponse(page, 303)
        if token:
            value = session(token, str(int(time.time()) + SESSION_SECONDS))
            secure = request.headers.get("origin", request.scope["scheme"]).startswith("https")
            # Lax, since a link in a chat message must arrive signed in.
            response.set_cookie(COOKIE, value, SESSION_SECONDS, secure=secure, httponly=True, samesite="lax")
        return response

    @routes.post("/logout")
    async def sign_out() -> Response:
        response = RedirectResponse("/login", 303)
        response.delete_cookie(COOKIE)
        return response

    @routes.get("/alerts/{fingerprint}")
    def by_fingerprint(fingerprint: str) -> Response:
        return _to_incident(service.store.incident_of(fingerprint))

    @routes.get("/alerts")
    def by_labels(request: Request) -> Response:
        replicas = service.config.daemon.incidents.replica_labels
        labels = {key: value for key, value in request.query_params.items() if key not in replicas}
        return _to_incident(service.store.incident_of(labels=labels))

    return routes


def _to_incident(id: str | None) -> Response:
    return RedirectResponse(f"/incidents/{id}" if id else "/?missing=1", 303)
