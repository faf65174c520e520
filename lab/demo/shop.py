"""Six services under load, watched by Prometheus, Alertmanager and node_exporter."""

import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import requests

from lab import servers
from lab.demo import load
from lab.process import Server, free_address

FRONT = "frontend"
# Caller to callee, with the share of requests that make the call.
CALLS: dict[str, dict[str, float]] = {
    FRONT: {"catalog": 0.9, "checkout": 0.9},
    "catalog": {"search": 0.8},
    "checkout": {"payments": 0.9},
    "payments": {"ledger": 0.9},
    "search": {},
    "ledger": {},
}


def _front_rate(metric: str, matcher: str = "") -> str:
    return f'sum by (job) (rate({metric}{{job="{FRONT}"{matcher}}}[10s]))'


LATENCY = " / ".join(_front_rate(f"http_request_duration_seconds_{part}") for part in ("sum", "count"))
ERRORS = _front_rate("http_requests_total", ',code=~"5.."') + " / " + _front_rate("http_requests_total")


def rules(slow_seconds: float) -> list[dict[str, str]]:
    return [
        {"alert": "FrontendSlow", "expr": f"{LATENCY} > {slow_seconds}", "for": "5s"},
        {"alert": "FrontendFailing", "expr": f"{ERRORS} > 0.1", "for": "5s"},
    ]


@dataclass(frozen=True)
class Shop:
    services: dict[str, Server]
    prometheus: Server
    alertmanager: Server

    @contextmanager
    def fault(self, fault: str, service: str) -> Iterator[None]:
        """The service has the fault, `cpu`, `slow` or `rescan`, for as long as the block runs."""
        server = self.services[service]
        requests.put(f"{server.url}/fault/{fault}", timeout=30).raise_for_status()
        try:
            yield
        finally:
            requests.put(f"{server.url}/fault/", timeout=30)


@contextmanager
def open_shop(
    folder: Path,
    webhook: str | None = None,
    slow_seconds: float = 0.12,
    with_node: bool = True,
    addresses: Mapping[str, str] | None = None,
) -> Iterator[Shop]:
    """Runs everything on loopback, with logs and data in `folder`. Alerts go to `webhook`.

    `addresses` fixes where a service, `prometheus` or `alertmanager` listens. The others get free ports.
    """
    addresses = addresses or {}
    with ExitStack() as running:
        services: dict[str, Server] = {}
        for name in reversed(CALLS):
            services[name] = running.enter_context(
                _service(name, addresses.get(name) or free_address(), services, folder)
            )
        running.enter_context(_in_background(partial(load.visit, FRONT, services[FRONT].address)))
        alertmanager = running.enter_context(
            servers.alertmanager(
                folder / "alertmanager", webhook=webhook, address=addresses.get("alertmanager")
            )
        )
        jobs = {name: server.address for name, server in services.items()}
        if with_node:
            jobs["node"] = running.enter_context(servers.node_exporter(folder)).address
        prometheus = servers.prometheus(
            folder / "prometheus",
            scrape=jobs,
            rules=rules(slow_seconds),
            alertmanager=alertmanager.address,
            address=addresses.get("prometheus"),
        )
        yield Shop(services, running.enter_context(prometheus), alertmanager)


def _service(name: str, address: str, started: dict[str, Server], folder: Path) -> Server:
    calls = [f"{callee}={started[callee].address}={share}" for callee, share in CALLS[name].items()]
    command = [sys.executable, "-m", "lab.demo.service", address, *calls]
    return Server(command, address, "/metrics", folder / f"{name}.log", directory=Path(__file__).parents[2])


@contextmanager
def _in_background(traffic: Callable[[threading.Event], None]) -> Iterator[None]:
    stop = threading.Event()
    thread = threading.Thread(target=traffic, args=(stop,))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
