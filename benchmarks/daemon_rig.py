"""What the daemon's benchmarks and tests stand on: payloads, histories, and sources that misbehave."""

import json
import os
import socket
import threading
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import requests

from connectors.context import Change, Context, Origin, Placement
from connectors.protocol import Batch
from lab.process import Server
from rca_agent.daemon.incident import utc


def get(server: Server, path: str, **parameters: Any) -> Any:
    return requests.get(f"{server.url}/api/v1/{path}", parameters, timeout=60).json()


def post(server: Server, *alerts: object) -> requests.Response:
    return requests.post(f"{server.url}/api/v1/alerts", json={"alerts": alerts}, timeout=30)


def _with_children(pid: int) -> list[Path]:
    """The folders in /proc of a process and its children."""
    children = " ".join(_read_if_alive(path) for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [Path(f"/proc/{each}") for each in (pid, *children.split())]


def _read_if_alive(path: Path) -> str:
    with suppress(FileNotFoundError, ProcessLookupError):
        return path.read_text()
    return ""


def proportional_bytes(pid: int) -> int:
    """The PSS of a process and its children, added up, so that a page that they share counts once."""
    rollups = ((folder / "smaps_rollup").read_text() for folder in _with_children(pid))
    return 1024 * sum(int(rollup.partition("Pss:")[2].split()[0]) for rollup in rollups)


def cpu_seconds(pid: int) -> float:
    """User and system time of a process and its children."""
    fields = ((folder / "stat").read_text().rpartition(")")[2].split() for folder in _with_children(pid))
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def alert(start: float, end: float | None = None, alertname: str = "Slow", **labels: str) -> dict[str, Any]:
    """One alert as Alertmanager writes it."""
    return {
        "status": "firing" if end is None else "resolved",
        "labels": {"alertname": alertname, **labels},
        "startsAt": utc(start).isoformat(),
        "endsAt": "0001-01-01T00:00:00Z" if end is None else utc(end).isoformat(),
    }


def container_history(pods: int, end: float, rows: int, burning: int = 12) -> dict[str, Any]:
    """cAdvisor's CPU and memory every 15 s, two series a pod. That of `shop0` burns CPU in the last rows."""
    random, age, history = np.random.default_rng(0), np.arange(rows)[::-1], {}
    for pod in range(pods):
        history |= _container(
            f"shop{pod}-5d8f7c9b6d-x2x4z", end - 15 * age, (age < burning) * (pod == 0), random
        )
    return history


def ongoing_history(pods: int, rows: int, ahead: int) -> dict[str, Any]:
    """It runs on for `ahead` rows into the future, so that new samples keep coming without a scrape."""
    return container_history(pods, time.time() // 15 * 15 + 15 * ahead, rows + ahead, burning=ahead + 12)


def churning_history(
    workloads: int, start: float, end: float, faults: Sequence[tuple[float, float]]
) -> dict[str, Any]:
    """Like `container_history`, but each pod lives five minutes, and the next has a new name."""
    random, history, letters = np.random.default_rng(0), {}, list("bcdfghjklmnpqrstvwxz")
    for workload in range(workloads):
        for born in np.arange(start - 15 * (workload % 20), end, 300):
            times = np.arange(born, born + 315, 15)
            burning = np.any([(times >= first) & (times < last) for first, last in faults], axis=0)
            pod = f"shop{workload}-5d8f7c9b6d-{''.join(random.choice(letters, 5))}"
            history |= _container(pod, times, burning * (workload == 0), random)
    return history


def _container(pod: str, times: Any, burning: Any, random: np.random.Generator) -> dict[str, Any]:
    labels = f'{{namespace="shop",pod="{pod}",container="app"}}'
    cpu = ((random.gamma(100, 0.002, len(times)) + 1.5 * burning) * 15).cumsum().round(3)
    return {
        f"container_cpu_usage_seconds_total{labels}": _samples(times, cpu),
        f"container_memory_working_set_bytes{labels}": _samples(
            times, random.normal(2e8, 1e6, len(times)).round()
        ),
    }


def _samples(times: Any, values: Any) -> Iterator[tuple[float, float]]:
    yield from zip(times.tolist(), values.tolist(), strict=True)


@dataclass
class Clock:
    now: float = 1_800_000_000.0

    def __call__(self) -> float:
        return self.now


@dataclass
class Fleet:
    """A connector with no end to its data. Each pod lives `lifetime` seconds, and the next has a new name.

    `s0` calls `s1`, which calls `s2`, and so on. During a fault `s1` burns CPU, and it and `s0` are slow.
    """

    services: int = 4
    lifetime: float = 1e12
    faults: Sequence[tuple[float, float]] = ()

    def step(self) -> float:
        return 15.0

    def fetch(self, start: float, end: float, step: float) -> Batch:
        times = np.arange(np.ceil(start / step), end // step + 1) * step
        faulty = np.zeros(len(times))
        for first, last in self.faults:
            faulty[(times >= first) & (times < last)] = 1
        columns, placement, changes, slower = {}, [], [], np.zeros(len(times))
        for number in reversed(range(self.services)):
            service, fault = f"s{number}", faulty * (number == 1)
            slower = 0.8 * slower + 0.01 * noise(f"{service} latency", times) + 0.5 * fault
            columns[f'latency_seconds{{service="{service}"}}'] = 0.1 + slower
            cpu = 0.2 + 0.02 * noise(f"{service} cpu", times) + fault
            offset = self.lifetime * number / self.services
            generations = (times + offset) // self.lifetime
            for generation in np.unique(generations):
                pod = f"{service}-{generation:.0f}"
                columns[f'cpu_cores{{pod="{pod}",service="{service}"}}'] = np.where(
                    generations == generation, cpu, np.nan
                )
                placement.append(Placement(service, pod, f"node{number % 3}"))
                if start <= (born := float(generation * self.lifetime - offset)):
                    changes.append(Change(born, service, "restart"))
        calls = tuple((f"s{number}", f"s{number + 1}") for number in range(self.services - 1))
        origins = {name: Origin(name) for name in columns}
        return Batch(
            pd.DataFrame(columns, times), Context(calls, tuple(placement), tuple(changes), (), origins)
        )


def noise(name: str, times: Any) -> Any:
    """Uniform on [0, 1), and the same whenever the same time is fetched."""
    return np.abs(np.sin(times % 1e6 * 12.9898 + zlib.crc32(name.encode()) % 1000) * 43_758.5453) % 1


class Proxy(ThreadingHTTPServer):
    """Stands before a Prometheus. A fault is "stopped", "hanging", "500", "login page" or "partial"."""

    fault: str | None = None
    upstream = ""

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"

    def listen(self) -> None:
        self.socket = socket.create_server(self.server_address)
        self.server_port = self.socket.getsockname()[1]
        self.server_address = "127.0.0.1", self.server_port
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.socket.close()

    @contextmanager
    def failing(self, fault: str) -> Iterator[None]:
        self.fault = fault
        if fault == "stopped":
            self.stop()
        try:
            yield
        finally:
            self.fault = None
            if fault == "stopped":
                self.listen()


class _Relay(BaseHTTPRequestHandler):
    server: Proxy

    def _relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault, status, kind = self.server.fault, 200, "application/json"
        if fault == "hanging":
            self.rfile.read(1)  # returns when the client gives up
            return
        if fault == "500":
            status, kind, answer = 500, "text/plain", b"internal error"
        elif fault == "login page":
            kind, answer = "text/html", b"<html><body><form>Sign in</form></body></html>"
        elif fault == "partial" and "query_range" in self.path and b"container_cpu" in body:
            nothing = {"resultType": "matrix", "result": []}
            answer = json.dumps(
                {"status": "success", "warnings": ["store is down"], "data": nothing}
            ).encode()
        else:
            headers = {"Content-Type": self.headers.get("Content-Type", "")}
            real = requests.request(
                self.command, self.server.upstream + self.path, data=body, headers=headers, timeout=30
            )
            status, answer = real.status_code, real.content
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    do_GET = do_POST = _relay

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def proxy(upstream: str) -> Iterator[Proxy]:
    server = Proxy(("127.0.0.1", 0), _Relay, bind_and_activate=False)
    server.upstream = upstream
    server.socket.close()
    server.listen()
    try:
        yield server
    finally:
        server.stop()
