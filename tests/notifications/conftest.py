import json
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rca_agent.config.notifications import NotificationSettings
from rca_agent.daemon.incident import Alert, Incident
from rca_agent.daemon.notifications import Notifier
from rca_agent.report.model import Cause, Chart, Evidence, Report

ONSET = datetime(2027, 1, 31, 10, tzinfo=UTC)


@dataclass
class Post:
    path: str
    headers: dict
    body: dict
    time: float


class Receiver(BaseHTTPRequestHandler):
    """Gives the server's `answers` in turn, each (status, headers, text), and then its `usual` one."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answers = self.server.answers
        status, headers, text = answers.pop(0) if answers else self.server.usual
        self.server.posts.append(Post(self.path, dict(self.headers), body, time.time()))
        self.server.may_answer.wait(20)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    running = []

    def start(*answers):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
        server.answers, server.usual, server.posts = list(answers), (200, {}, "ok"), []
        server.url, server.may_answer = f"http://127.0.0.1:{server.server_port}", threading.Event()
        server.may_answer.set()
        server.handle_error = lambda *_: None  # a client that timed out has gone
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        running.append(server)
        return server

    yield start
    for server in running:
        server.may_answer.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def notifier(tmp_path):
    """Each call is a start of the daemon on the same database."""
    running = []

    def start(sending=True, **settings):
        running.append(
            Notifier(NotificationSettings(**{"retry_after": 0.02} | settings), tmp_path / "store.db")
        )
        if sending:
            running[-1].start()
        return running[-1]

    yield start
    for each in running:
        each.stop()


@pytest.fixture
def incident():
    def make(cause="db", id="7", revision=1, alert="SlowCheckout"):
        evidence = Evidence("cpu", cause, "cpu", "rose", 0.1, 0.9, "cores", 30, ONSET)
        causes = [Cause(cause, "cpu", 0.9, ["cpu"], [evidence]), Cause("cache", "mem", 0.1, ["mem"], [])]
        report = Report(
            "cause_found" if cause else "no_anomaly",
            ONSET,
            onset=ONSET if cause else None,
            causes=causes if cause else [],
            charts={"cpu": Chart("db", "cores", [0.1, 0.9], None)},
        )
        return Incident(
            id, "open", ONSET, [Alert("f", "firing", {"alertname": alert}, ONSET)], report, revision
        )

    return make
