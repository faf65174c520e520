"""Signing in and out."""

import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from rca_agent.daemon.interfaces.http.sessions import COOKIE, SESSION_SECONDS, Sessions
from rca_agent.daemon.interfaces.secret import role_of
from rca_agent.daemon.interfaces.ui.pages import Form, link, render
from rca_agent.daemon.service import Service


def session_routes(service: Service, sessions: Sessions) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.get("/login")
    def form(next: str = "/", failed: str = "", ended: str = "") -> Response:
        return render("login.html", next=next, failed=failed, ended=ended)

    @routes.post("/login")
    async def sign_in(request: Request, form: Form) -> Response:
        # A browser reads //host and /\host as another site, and ignores tabs and line breaks in them.
        local = re.fullmatch(r"/(?![/\\])[^\x00-\x1f]*", form.get("next", ""))
        page, tokens = local[0] if local else "/", service.tokens
        role = role_of(form.get("token", ""), tokens)
        if tokens and role in (None, "send"):
            return RedirectResponse(link("/login", next=page, failed=role or 1), 303)
        response = RedirectResponse(page, 303)
        if role:
            # Behind a proxy only the browser knows for certain whether it used HTTPS.
            scheme = request.headers.get("origin") or request.headers.get("x-forwarded-proto")
            secure = (scheme or request.scope["scheme"]).startswith("https")
            # Lax, since a link in a chat message must arrive signed in.
            response.set_cookie(
                COOKIE,
                sessions.begin(tokens[role]),
                SESSION_SECONDS,
                secure=secure,
                httponly=True,
                samesite="lax",
            )
        return response

    @routes.post("/logout")
    async def sign_out(request: Request) -> Response:
        for token in service.tokens.values():
            sessions.end(request.cookies.get(COOKIE, ""), token)
        response = RedirectResponse("/login", 303)
        response.delete_cookie(COOKIE)
        return response

    return routes
