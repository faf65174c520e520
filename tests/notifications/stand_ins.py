"""Servers on loopback that answer as the services' API documentation says."""

import json
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: dict | None
    time: float


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        server, url = self.server, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        request = Request(
            self.command, url.path, dict(parse_qsl(url.query)), dict(self.headers), body, time.time()
        )
        with server.lock:
            scripted = server.answers.pop(0) if server.answers else None
            status, headers, reply = scripted or server.reply(request)
            server.requests.append(request)
        server.may_answer.wait(20)
        content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    """Gives its `answers` in turn, each (status, headers, body) or None for its own, and then its own."""

    def __init__(self, *answers):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers, self.usual, self.requests = list(answers), (200, {}, "ok"), []
        self.url, self.lock = f"http://127.0.0.1:{self.server_port}", threading.RLock()
        self.may_answer = threading.Event()
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()

    @property
    def posts(self):
        return [request for request in self.requests if request.method == "POST"]

    def reply(self, request):
        return self.usual

    def handle_error(self, *_):
        """A client that timed out has gone."""


class Slack(StandIn):
    """chat.postMessage and chat.update. Errors come with status 200."""

    TOKEN = "xoxb-SECRET"

    def __init__(self):
        super().__init__()
        self.channels, self.messages = {"#ops": "C01", "#payments": "C02"}, {}

    def settings(self, channel="#ops"):
        return {"token": self.TOKEN, "channel": channel, "api_url": f"{self.url}/api"}

    def threads(self):
        """Each is its first message and then the replies."""
        return [
            [first, *(reply for reply in self.messages.values() if reply.get("thread_ts") == ts)]
            for ts, first in self.messages.items()
            if "thread_ts" not in first
        ]

    def reply(self, request):
        body, updates = request.body, request.path == "/api/chat.update"
        channel = body["channel"] if updates else self.channels.get(body["channel"], body["channel"])
        ts = body["ts"] if updates else f"1800000000.{len(self.requests):06}"
        if request.headers.get("Authorization") != f"Bearer {self.TOKEN}":
            error = "invalid_auth"
        elif not updates and request.path != "/api/chat.postMessage":
            error = "unknown_method"
        elif channel not in self.channels.values():
            error = "channel_not_found"
        elif updates and self.messages.get(ts, {}).get("channel") != channel:
            error = "message_not_found"
        else:
            self.messages[ts] = body | {"channel": channel}
            return 200, {}, {"ok": True, "channel": channel, "ts": ts}
        return 200, {}, {"ok": False, "error": error}


@dataclass
class PagerDutyIncident:
    id: str
    alerts: list = field(default_factory=list)
    notes: list = field(default_factory=list)


class PagerDuty(StandIn):
    """The Events API v2, and of the REST API the log, an incident's alerts, and notes."""

    TOKEN, USER = "u+SECRET", "rca@example.com"

    def __init__(self):
        super().__init__()
        self.incidents, self._log, self._open = {}, [], {}

    def settings(self, **others):
        return {"token": self.TOKEN, "user_email": self.USER, "api_url": self.url, **others}

    def notes(self):
        return {id: incident.notes for id, incident in self.incidents.items() if incident.notes}

    def trigger(self, key, details, at=None, grouped_into=None):
        """Returns the incident's id. A further event of an open alert is only logged."""
        with self.lock:
            known = self._open.get(key)
            id = self._open[key] = known or grouped_into or f"Q{len(self.incidents) + 1}"
            incident = self.incidents.setdefault(id, PagerDutyIncident(id))
            if not known:
                body = {"type": "alert_body", "contexts": [], "details": details}
                incident.alerts.append(self._record("alert", id, at) | {"alert_key": key, "body": body})
            if grouped_into:
                self.log(id, "link", at)
            else:
                self.log(id, "trigger", at, type="api", incident_key=key, details=details)
                self.log(id, "notify", at)
            return id

    def log(self, incident, kind, at=None, **channel):
        self._log.append(
            self._record(f"{kind}_log_entry", incident, at) | {"channel": channel or {"type": "auto"}}
        )

    def _record(self, kind, incident, at):
        return {
            "id": f"R{len(self._log)}",
            "type": kind,
            "created_at": datetime.fromtimestamp(at or time.time(), UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "incident": {"id": incident, "type": "incident_reference"},
        }

    def reply(self, request):
        if request.path == "/v2/enqueue":
            key = request.body["routing_key"], request.body["dedup_key"]
            if request.body["event_action"] == "trigger":
                self.trigger(key, request.body["payload"]["custom_details"])
            elif key in self._open:
                self.log(self._open.pop(key), "resolve")
            return 202, {}, {"status": "success", "dedup_key": key[1]}
        if request.headers.get("Authorization") != f"Token token={self.TOKEN}":
            return 401, {}, ""
        match request.method, request.path.split("/")[1:]:
            case "GET", ["log_entries"]:
                return _page("log_entries", self._entries(request.query), request.query)
            case "GET", ["incidents", id, "alerts"] if id in self.incidents:
                return _page("alerts", self.incidents[id].alerts[::-1], request.query)
            case "POST", ["incidents", id, "notes"] if id in self.incidents:
                if request.headers.get("From") != self.USER or len(self.incidents[id].notes) >= 2000:
                    return 400, {}, {"error": {"message": "Invalid Input Provided", "code": 2001}}
                self.incidents[id].notes.append(request.body["note"]["content"])
                self.log(id, "annotate", type="note")
                return 201, {}, request.body
        return 404, {}, {"error": {"message": "Not Found", "code": 2100}}

    def _entries(self, query):
        since, until = (datetime.fromisoformat(query[name]) for name in ("since", "until"))
        return [
            entry if query.get("include[]") == "channels" else entry | {"channel": {"type": "api"}}
            for entry in sorted(self._log, key=lambda entry: entry["created_at"])[::-1]
            if since <= datetime.fromisoformat(entry["created_at"]) < until
        ]


def _page(name, records, query):
    offset, limit = int(query.get("offset", 0)), min(int(query.get("limit", 25)), 100)
    paging = {"offset": offset, "limit": limit, "more": len(records) > offset + limit, "total": None}
    return 200, {}, {name: records[offset : offset + limit], **paging}
