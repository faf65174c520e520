"""Who may talk to the daemon: holders of the token, and never a web page from elsewhere."""

import ipaddress
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from rca_agent.daemon.http.sessions import COOKIE, Sessions, is_token
from rca_agent.daemon.service import Service

WEBHOOK = "/api/v1/alerts"
PROBES = ("/-/healthy", "/-/ready")
OPEN = (*PROBES, "/login")  # to those without the token


def authorize(request: Request, service: Service, sessions: Sessions) -> None:
    """Raises for a request that may not go on."""
    path = request.scope["path"]
    if path in PROBES:
        return
    if _from_another_site(request):
        raise HTTPException(
            403, "requests from other sites' pages are refused. Open the daemon's own address."
        )
    if service.token is None:
        # A browser always names the origin of a POST, so a webhook without one may use any host name.
        from_program = path == WEBHOOK and "origin" not in request.headers
        if not from_program and not _is_own_host(request, service):
            raise HTTPException(
                403, "this host name is not the daemon's. Add it to daemon.allowed_hosts, or set a token."
            )
    elif path not in OPEN and not _is_signed_in(request, service.token, sessions):
        advice = "the token is missing or wrong. Send the header `Authorization: Bearer TOKEN`."
        raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})


def _is_signed_in(request: Request, token: str, sessions: Sessions) -> bool:
    scheme, _, shown = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return is_token(shown, token)
    return sessions.is_valid(request.cookies.get(COOKIE, ""), token)


def _from_another_site(request: Request) -> bool:
    """Following a link here is fine, as from a chat message. Any other request from elsewhere is not."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        followed_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        return site not in ("same-origin", "none") and not followed_link
    # Over plain HTTP, browsers send the above only to localhost.
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


def _is_own_host(request: Request, service: Service) -> bool:
    """A page can point a name of its own at this address, and would then count as the same origin."""
    try:
        host = urlsplit(f"//{request.headers.get('host', 'localhost')}").hostname or ""
        public = urlsplit(service.config.notifications.public_url or "").hostname
        names = ("localhost", public, service.config.daemon.address[0], *service.config.daemon.allowed_hosts)
        return host in (name.lower() for name in names if name) or ipaddress.ip_address(host) is not None
    except ValueError:
        return False
