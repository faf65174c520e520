"""A real daemon with few file descriptors, among clients that idle or dawdle."""

import socket
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest
import requests

from benchmarks.daemon_rig import alert
from lab.daemon import daemon
from lab.process import free_address, wait_for
from tests.deploy.proxies import certificate

FILES = 768
CLIENTS = 800
MAX_BODY = 100_000
HEAD = b"POST /api/v1/alerts HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % MAX_BODY


@contextmanager
def running(folder, scheme="http", **settings):
    server = daemon(folder, prometheus=f"http://{free_address()}", config={"daemon": settings})
    server.command = ["prlimit", f"--nofile={FILES}", *server.command]
    server.launch()
    try:
        url, trusted = f"{scheme}://{server.address}", settings.get("tls_cert_file", True)
        wait_for(lambda: requests.get(f"{url}/-/ready", verify=trusted, timeout=5).ok, "the daemon")
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("daemon"), max_body=MAX_BODY) as server:
        yield server


@contextmanager
def clients(server, count, saying=b""):
    host, port = server.address.split(":")
    with ExitStack() as opened:
        sockets = [opened.enter_context(socket.create_connection((host, port), 60)) for _ in range(count)]
        for client in sockets:
            with suppress(ConnectionError):  # its place has been given away
                client.sendall(saying)
        yield sockets


def deliver(url, **options):
    body = {"alerts": [alert(time.time())]}
    return requests.post(f"{url}/api/v1/alerts", json=body, timeout=8, **options).status_code


@pytest.mark.parametrize(
    ("count", "saying"),
    [
        pytest.param(CLIENTS, b"", id="nothing"),
        pytest.param(CLIENTS, HEAD[:30], id="half a head"),
        pytest.param(CLIENTS, HEAD + b"{", id="the start of a body"),
        pytest.param(8, HEAD + b" " * (MAX_BODY - 1), id="all but the end of a large body"),
        pytest.param(CLIENTS, b"nonsense\r\n\r\n", id="nonsense"),
    ],
)
def test_the_webhook_gets_through_and_the_log_stays_small(server, count, saying):
    with clients(server, count, saying):
        assert [deliver(server.url) for _ in range(3)] == [200] * 3
    assert server.log.stat().st_size < 40_000
    assert "Traceback" not in server.log.read_text()


def test_unfinished_handshakes_do_not_keep_it_out_either(tmp_path):
    cert, key = map(str, certificate(tmp_path))
    with running(tmp_path, "https", tls_cert_file=cert, tls_key_file=key) as server, clients(server, CLIENTS):
        assert deliver(f"https://{server.address}", verify=cert) == 200


def test_a_client_that_never_finishes_its_head_is_closed(server):
    with clients(server, 1, HEAD[:30]) as [client]:
        assert client.recv(1) == b""
