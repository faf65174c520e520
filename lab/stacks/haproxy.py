"""HAProxy in front of the shop's replicas, with its built-in exporter."""

import signal
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

from lab.process import Server
from lab.rig.events import restart
from lab.rig.sandbox import SCRATCH, ip_of
from lab.rig.site import Site, write

_CONSOLE = SCRATCH / "haproxy.sock"
_DEFAULT_TIMEOUT = 5.0
_CONFIG = """
global
    nbthread 1
    maxconn 1000
    stats socket {console} level admin
    hard-stop-after 5s
defaults
    mode http
    timeout connect 1s
    timeout client 30s
    timeout check 2s
    timeout server {timeout:.0f}ms
frontend web
    bind {ip}:80
    default_backend shop
backend shop
    balance roundrobin
    retries 1
    default-server check inter 3s fall 3 rise 1
    server shop-1 {ips[0]}:8000
    server shop-2 {ips[1]}:8000
    server shop-3 {ips[2]}:8000 disabled
frontend stats
    bind {ip}:8404
    http-request use-service prometheus-exporter
"""


class HAProxy:
    def __init__(self, site: Site) -> None:
        self._server = site.start("haproxy:80", "haproxy", "-W", "-db", "-f", _configure(_DEFAULT_TIMEOUT))
        site.scrape("haproxy", ["haproxy:8404"])

    def reload(self, timeout: float = _DEFAULT_TIMEOUT) -> None:
        _configure(timeout)
        self._server.process.send_signal(signal.SIGUSR2)
        time.sleep(1)

    @contextmanager
    def impatient(self, timeout: float) -> Iterator[None]:
        self.reload(timeout)
        yield
        self.reload()

    def admit(self, replica: Server) -> None:
        _command(f"enable server shop/{replica.address.partition(':')[0]}")

    def drain(self, replica: Server) -> None:
        _command(f"disable server shop/{replica.address.partition(':')[0]}")
        time.sleep(1)

    def replace(self, replica: Server, **settings: object) -> None:
        """Restart a replica without dropping a request."""
        self.drain(replica)
        restart(replica, **settings)
        self.admit(replica)


def _configure(timeout: float) -> str:
    ips = [ip_of(f"shop-{number}") for number in (1, 2, 3)]
    config = _CONFIG.format(console=_CONSOLE, timeout=timeout * 1000, ip=ip_of("haproxy"), ips=ips)
    return str(write("haproxy.cfg", config))


def _command(line: str) -> None:
    with socket.socket(socket.AF_UNIX) as console:
        console.connect(str(_CONSOLE))
        console.sendall(f"{line}\n".encode())
        console.recv(1024)
