"""Signing in and politeness, seen from a proxy in front of a real Prometheus."""

import json
import shutil
import ssl
import subprocess
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest
import requests
from pydantic import ValidationError

from connectors.errors import InputError, SourceError
from connectors.prometheus.settings import PrometheusSettings
from lab import servers
from lab.process import free_address
from tests.prometheus.tools import END, counter, gauge, last_values, source

POD = 'namespace="shop",pod="odd-name"'
VALUES = {
    'cpu_cores{namespace="shop",pod="odd-name",service="carts"}': 1,
    'open_fds{namespace="shop",pod="odd-name",service="carts"}': 2,
}


@pytest.fixture(scope="module")
def prometheus(start):
    history = {
        f"process_cpu_seconds_total{{{POD}}}": counter(1),
        f"process_open_fds{{{POD}}}": gauge(2),
        f'kube_pod_owner{{{POD},owner_kind="StatefulSet",owner_name="carts"}}': gauge(1),
    }
    return start(servers.prometheus, history=history)


class Proxy(ThreadingHTTPServer):
    """Serves Prometheus under /prefix. `interfere(request)` may answer instead, with (status, body)."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream, self.seen, self.interfere = upstream, [], lambda request: None
        self.url = f"http://127.0.0.1:{self.server_port}/prefix"
        self.released = threading.Event()

    def ranges(self, metric=""):
        return [each for each in self.seen if is_range(each, metric)]

    def handle_error(self, *_):
        """Clients hang up on purpose here."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        request = SimpleNamespace(path=self.path, form=form, headers=self.headers)
        request.forward = lambda: requests.request(
            self.command, self.server.upstream + self.path.removeprefix("/prefix"), data=form, timeout=10
        )
        self.server.seen.append(request)
        status, body = self.server.interfere(request) or (
            (answer := request.forward()).status_code,
            answer.text,
        )
        self.send_response(status)
        self.send_header("Location", "/login?state=1")
        self.end_headers()
        self.wfile.write(body.encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


def is_range(request, metric=""):
    return request.path.endswith("query_range") and metric in request.form["query"]


@pytest.fixture
def proxy(prometheus, monkeypatch):
    monkeypatch.setattr("connectors.retry.PAUSES", (0, 0))
    with Proxy(prometheus.url) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.released.set()
        proxy.shutdown()


def fetch(connector):
    return connector.fetch(END - 30, END, 15)


def test_queries_go_in_the_body_with_prefix_headers_and_a_timeout(proxy):
    batch = fetch(source(proxy, headers={"X-Scope-OrgID": "a|b"}, timeout=7))

    assert last_values(batch) == VALUES
    assert {(each.headers["X-Scope-OrgID"], each.headers["Accept-Encoding"]) for each in proxy.seen} == {
        ("a|b", "identity")
    }
    assert {(each.path, each.form["timeout"]) for each in proxy.ranges()} == {
        ("/prefix/api/v1/query_range", "7s")
    }


def test_gzip_on_request(prometheus):
    assert last_values(fetch(source(prometheus, compression=True))) == VALUES


def test_a_refresh_asks_only_for_new_points(proxy):
    connector = source(proxy)
    connector.fetch(END - 500, END - 15, 15)
    proxy.seen.clear()

    batch = connector.fetch(END, END, 15)

    assert last_values(batch) == VALUES
    assert proxy.seen == proxy.ranges()
    assert [float(each.form[edge]) for each in proxy.seen for edge in ("start", "end")] == [END] * 4


def test_a_token_file_may_rotate(proxy, tmp_path):
    file = tmp_path / "token"
    connector = source(proxy, bearer_token_file=file)
    for token in ("first", "second"):
        file.write_text(token + "\n")
        proxy.seen.clear()
        fetch(connector)
        assert {each.headers["Authorization"] for each in proxy.seen} == {f"Bearer {token}"}
    file.unlink()
    with pytest.raises(SourceError, match=r"cannot read .*token"):
        fetch(connector)


def test_basic_authentication_in_all_its_forms(proxy, tmp_path):
    (tmp_path / "password").write_text("pä@ss\n", encoding="utf-8")
    in_url = SimpleNamespace(url=proxy.url.replace("//", "//me:p%C3%A4%40ss@"))

    fetch(source(proxy, username="me", password="pä@ss"))
    fetch(source(proxy, username="me", password_file=tmp_path / "password"))
    origins = fetch(source(in_url)).context.origins

    assert {each.headers["Authorization"] for each in proxy.seen} == {
        "Basic " + b64encode("me:pä@ss".encode()).decode()
    }
    assert {origin.url for origin in origins.values()} == {proxy.url}


def test_own_authority_and_client_certificate(proxy, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    extension = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *extension, "-out", cert, "-keyout", key], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    context.load_cert_chain(cert, key)
    context.verify_mode = ssl.CERT_REQUIRED
    accept = proxy.get_request

    def accept_securely():
        connection, peer = accept()
        return context.wrap_socket(connection, server_side=True), peer

    proxy.get_request, proxy.url = accept_securely, proxy.url.replace("http", "https")

    assert last_values(fetch(source(proxy, ca_file=cert, cert_file=cert, key_file=key))) == VALUES
    with pytest.raises(SourceError, match=r"TLS with .* failed.*ca_file"):
        fetch(source(proxy, cert_file=cert, key_file=key))
    with pytest.raises(SourceError):
        fetch(source(proxy, ca_file=cert))
    with pytest.raises(InputError, match="cannot use the certificate"):
        source(proxy, ca_file=key)


@pytest.mark.parametrize(
    ("answer", "message", "attempts"),
    [
        ((200, "<html>Sign in</html>"), "does not answer like Prometheus.*login page", 1),
        ((200, '{"hello": 1}'), "JSON that is not Prometheus's", 1),
        ((404, "404 page not found"), "path prefix", 1),
        ((500, "internal error"), r"failed \(500 internal error\). Look at its log", 1),
        ((302, ""), "redirects to /login. ", 1),
        ((401, "no org id"), "refused access.*X-Scope-OrgID", 1),
        ((503, "Service \x1b[31mUnavailable"), r"busy or starting \(503 Service Unavailable\)", 3),
    ],
)
def test_what_is_not_a_working_prometheus_gets_one_message(proxy, answer, message, attempts):
    proxy.interfere = lambda request: answer

    with pytest.raises(SourceError, match=message):
        fetch(source(proxy))
    assert len(proxy.seen) == attempts


def test_an_unreachable_server_is_named_without_its_password():
    address = free_address()

    with pytest.raises(SourceError) as failure:
        fetch(source(SimpleNamespace(url=f"http://me:secret@{address}")))

    assert str(failure.value).startswith(f"cannot reach http://{address}: Connection refused. Check")


def test_a_passing_failure_is_retried(proxy):
    proxy.interfere = lambda request: (502, "") if len(proxy.seen) in (1, 2, 5) else None

    batch = fetch(source(proxy))

    assert (last_values(batch), batch.context.gaps) == (VALUES, ())


@pytest.mark.parametrize("hangs", [False, True])
def test_a_query_that_times_out_is_not_repeated(proxy, hangs):
    def slow(request):
        if is_range(request, "process_open_fds"):
            proxy.released.wait(10 if hangs else 0)
            return (
                503,
                '{"status":"error","errorType":"timeout","error":"query timed out in expression evaluation"}',
            )
        return None

    proxy.interfere = slow
    connector = source(proxy, timeout=1)
    batch = fetch(connector)
    assert fetch(connector).context.gaps == batch.context.gaps

    (gap,) = batch.context.gaps
    assert (gap.metrics, len(batch.frame.columns), len(proxy.ranges("process_open_fds"))) == (
        ("open_fds",),
        1,
        1,
    )
    assert "did not answer within 1 s" in gap.reason


def test_a_query_that_keeps_timing_out_rests_ever_longer(proxy, monkeypatch):
    clock, asked = SimpleNamespace(monotonic=lambda: second), []
    monkeypatch.setattr("connectors.prometheus.fetching.reader.time", clock)
    connector = source(proxy)
    proxy.interfere = lambda request: is_range(request, "process_open_fds") and second != 315 and (504, "")
    for second in range(0, 420, 15):
        before = len(proxy.ranges("process_open_fds"))
        fetch(connector)
        asked += [second] * (len(proxy.ranges("process_open_fds")) - before)
    assert asked == [0, 15, 75, 315, 330, 345, 405]


def test_a_server_that_dies_is_not_asked_for_every_signal(proxy):
    connector = source(proxy, queries={f"q{n}": f"vector({n})" for n in range(30)})
    fetch(connector)
    proxy.seen.clear()
    proxy.interfere = lambda request: (503, "")

    with pytest.raises(SourceError, match="busy or starting"):
        fetch(connector)
    assert len(proxy.seen) <= 12


@pytest.mark.parametrize(
    ("extra", "gaps"),
    [
        ({"warnings": ["store is down"]}, 1),
        ({"isPartial": True}, 1),
        ({"infos": ["might not be a counter"], "warnings": ["PromQL info: might not be a counter"]}, 0),
    ],
)
def test_a_partial_answer_is_kept_and_reported(proxy, extra, gaps):
    proxy.interfere = lambda request: (
        (200, json.dumps(request.forward().json() | extra, indent=1))
        if is_range(request, "open_fds")
        else None
    )

    batch = fetch(source(proxy))

    assert last_values(batch) == VALUES
    assert [gap.metrics for gap in batch.context.gaps] == [("open_fds",)] * gaps


def test_series_survive_without_their_owners(proxy):
    proxy.interfere = lambda request: (
        (500, "oops") if "kube_pod_owner[" in request.form.get("query", "") else None
    )

    batch = fetch(source(proxy))

    assert last_values(batch) == {name.replace("carts", "odd-name"): value for name, value in VALUES.items()}
    assert "grouped by their names alone" in batch.context.gaps[0].reason


def test_a_failed_listing_of_names_keeps_the_last_one(proxy):
    connector = source(proxy)
    fetch(connector)
    proxy.interfere = lambda request: (500, "oops") if "/label" in request.path else None

    proxy.seen.clear()

    connector.fetch(END - 3000, END - 1000, 15)  # so long ago that the names are listed again

    assert any("/label" in request.path for request in proxy.seen)
    assert proxy.ranges("process_open_fds")


def test_never_more_than_two_requests_at_once(proxy):
    waiting, peaks = [], []

    def count(request):
        waiting.append(request)
        peaks.append(len(waiting))
        answer = request.forward()
        waiting.pop()
        return answer.status_code, answer.text

    proxy.interfere, connector = count, source(proxy)
    with ThreadPoolExecutor(6) as pool:
        batches = list(pool.map(fetch, [connector] * 6))

    assert max(peaks) == 2
    assert [last_values(batch) for batch in batches] == [VALUES] * 6


@pytest.mark.parametrize("url", ["host:9090", "http://host:9090/", " http://host:9090/api/v1 "])
def test_ordinary_spellings_of_a_url(url):
    assert PrometheusSettings(url=url).url == "http://host:9090"


@pytest.mark.parametrize(
    "settings",
    [
        {"url": ""},
        {"url": "ftp://host"},
        {"url": "http://host:port"},
        {"url": "http://me:secret/x@host"},
        {"url": "http://host/graph?g0.expr=up"},
        {"url": "http://me:secret@host", "bearer_token": "secret"},
        {"url": "http://host", "password": "secret"},
        {"url": "http://host", "key_file": "key.pem"},
    ],
)
def test_wrong_settings_are_refused_without_showing_secrets(settings):
    with pytest.raises(ValidationError) as failure:
        PrometheusSettings(**settings)
    assert "secret" not in str(failure.value)


def test_a_header_cannot_carry_a_second_one(proxy):
    with pytest.raises(InputError, match="header X-Key holds a line break") as failure:
        source(proxy, headers={"X-Key": "secret\r\nX-Other: 1"})
    assert "secret" not in str(failure.value)
