"""Who may talk to the daemon: holders of the token, and never a web page from elsewhere."""

import hmac
import ipaddress
import time
from urllib.parse import urlencode, urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from rca_agent.daemon.http.replies import refusal
from rca_agent.daemon.service import Service

COOKIE = "rca_agent_session"
SESSION_SECONDS = 7 * 86_400
WEBHOOK = "/api/v1/alerts"
_PROBES = ("/-/healthy", "/-/ready")
_FOR_PROGRAMS = ("/api/", "/-/", "/metrics")


def refuse(request: Request, service: Service) -> Response | None:
    """The answer to a request that may not go on."""
    path = request.scope["path"]
    if path in _PROBES:
        return None
    if _from_another_site(request):
        return refusal(403, "requests from other sites' pages are refused. Open the daemon's own address.")
    if service.token is None:
        # A browser always names the origin of a POST, so a webhook without one may use any host name.
        from_program = path == WEBHOOK and "origin" not in request.headers
        if from_program or _is_own_host(request, service):
            return None
        return refusal(
            403, "this host name is not the daemon's. Add it to daemon.allowed_hosts, or set a token."
        )
    if path == "/login" or _is_signed_in(request, service.token):
        return None
    if request.method == "GET" and not path.startswith(_FOR_PROGRAMS):
        query = request.scope["query_string"].decode("latin-1")
        return RedirectResponse("/login?" + urlencode({"next": f"{path}?{query}" if query else path}), 303)
    advice = "the token is missing or wrong. Send the header `Authorization: Bearer TOKEN`."
    return refusal(401, advice, {"WWW-Authenticate": "Bearer"})


def is_token(text: str, token: str) -> bool:
    return hmac.compare_digest(text.strip().encode(), token.encode())


def session(token: str, expires: str) -> str:
    """The cookie's value. It does not reveal the token, and ends when the token changes."""
    return f"{expires}.{hmac.new(token.encode(), f'session {expires}'.encode(), 'sha256').hexdigest()}"


def _is_signed_in(request: Request, token: str) -> bool:
    scheme, _, shown = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return is_token(shown, token)
    cookie = request.cookies.get(COOKIE, "")
    expires = cookie.partition(".")[0]
    return is_token(cookie, session(token, expires)) and int(expires) > time.time()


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
