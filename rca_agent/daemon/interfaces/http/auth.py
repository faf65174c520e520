"""Authorises requests by token, session or sign-in proxy, and refuses those made by other sites' pages."""

import ipaddress
from dataclasses import replace
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from rca_agent.config.daemon import ProxySettings
from rca_agent.daemon.interfaces.http.sessions import COOKIE, Sessions
from rca_agent.daemon.interfaces.secret import Role, Tokens, role_of
from rca_agent.daemon.interfaces.visitor import Visitor
from rca_agent.daemon.service import Service

WEBHOOK = "/api/v1/alerts"
PROBES = ("/-/healthy", "/-/ready")
OPEN = (*PROBES, "/login")  # routes that need no token

# Any other route that is not a GET needs the full token, so a new one is closed until it is listed.
_SEND_ROUTES = (WEBHOOK, "/api/v1/changes")
_READ_ROUTES = ("/api/v1/analyze", "/mcp", "/why", "/graph", "/logout")
_PERMISSIONS = {"send": "send alerts and changes", "read": "read and ask"}
_MAX_NAME_LENGTH = 254  # that of an email address


def authorize(request: Request, service: Service, sessions: Sessions) -> Visitor:
    """Returns who made the request, or raises an HTTPException if it is not allowed."""
    path, tokens = request.scope["path"], service.tokens
    if path in PROBES:
        return Visitor(None)
    if _from_another_site(request):
        raise HTTPException(
            403, "requests from other sites' pages are refused. Open the daemon's own address."
        )
    name = _name_from_proxy(request, service.config.daemon.proxy)
    visitor = replace(_by_token(request, tokens, sessions), name=name)
    if visitor.role is None and (name or not tokens):
        # A browser always names the origin of a POST, so a webhook without one may use any host name.
        from_program = path == WEBHOOK and "origin" not in request.headers
        if not from_program and not _is_own_host(request, service):
            raise HTTPException(403, "this host name is not the daemon's. Add it to daemon.allowed_hosts.")
        return Visitor("full", name)
    if path in OPEN:
        return visitor
    if visitor.role is None:
        advice = "the token is missing or wrong. Send the header `Authorization: Bearer TOKEN`."
        raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
    if not _allows(visitor.role, request.method, path):
        raise HTTPException(403, f"this token can only {_PERMISSIONS[visitor.role]}. Use another for this.")
    return visitor


def _allows(role: Role, method: str, path: str) -> bool:
    reads = method in ("GET", "HEAD")
    return {"full": True, "read": reads or path in _READ_ROUTES, "send": not reads and path in _SEND_ROUTES}[
        role
    ]


def _by_token(request: Request, tokens: Tokens, sessions: Sessions) -> Visitor:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return Visitor(role_of(token, tokens))
    role = sessions.role(request.cookies.get(COOKIE, ""), tokens)
    return Visitor(role, has_session=role is not None)


def _name_from_proxy(request: Request, proxy: ProxySettings) -> str | None:
    """The signed-in user's name. Anyone can set a header, so it is trusted only from the proxy's address."""
    if not (proxy.user_header and request.client):
        return None
    peer, values = ipaddress.ip_address(request.client.host), request.headers.getlist(proxy.user_header)
    # If there are two values, the client has set one of them.
    if len(values) != 1 or not any(peer in network for network in proxy.addresses):
        return None
    name = values[0].encode("latin-1").decode(errors="replace").strip()
    return name if name and name.isprintable() and len(name) <= _MAX_NAME_LENGTH else None


def _from_another_site(request: Request) -> bool:
    """Whether it is a cross-site request. Following a link, as from a chat message, does not count."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        followed_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        return site not in ("same-origin", "none") and not followed_link
    # Over plain HTTP, browsers send the above only to localhost.
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


def _is_own_host(request: Request, service: Service) -> bool:
    """Guards against DNS rebinding, in which another site points its own host name at this address."""
    try:
        host = urlsplit(f"//{request.headers.get('host', 'localhost')}").hostname or ""
        public = urlsplit(service.config.notifications.public_url or "").hostname
        names = ("localhost", public, service.config.daemon.address[0], *service.config.daemon.allowed_hosts)
        return host in (name.lower() for name in names if name) or ipaddress.ip_address(host) is not None
    except ValueError:
        return False
