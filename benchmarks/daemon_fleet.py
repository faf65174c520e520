"""A simulated fleet with a fault, stored in a real Prometheus as its exporters would report it."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow
import requests

from benchmarks.simulator import Simulation, simulate
from connectors.names import parse_series
from lab import servers

STEP, ROWS = 15, 720
AHEAD = 40  # rows for which the fault goes on after `Fleet.now`, so that samples keep coming without a scrape
_SERIES_PER_SERVICE = 11.86  # as the daemon reads them: of the service, its pods, its calls and their nodes
_ROWS_AT_ONCE, _SERIES_AT_ONCE = 120, 2000  # Prometheus refuses samples an hour older than its newest

Raw = tuple[dict[str, str], np.ndarray]  # labels, and a sample for each row


@dataclass(frozen=True)
class Fleet:
    now: float  # a few minutes into the fault
    alerting: str  # the service whose latency raises the alert
    cause: str
    calls: int


@contextmanager
def fleet(series: int, cache: Path) -> Iterator[tuple[Fleet, str]]:
    """With the URL of its Prometheus. The samples are written once, and then kept in `cache`."""
    kept = cache / f"fleet-{series}"
    if not (kept / "fleet.json").exists():
        _store(series, kept)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(kept / "data", Path(folder) / "data")
        with servers.prometheus(Path(folder)) as prometheus:
            yield Fleet(**json.loads((kept / "fleet.json").read_text())), prometheus.url


def _store(series: int, kept: Path) -> None:
    case = simulate("cpu", services=round(series / _SERIES_PER_SERVICE), rows=ROWS + 8, step=STEP, seed=0)
    times = case.frame.index[0] + STEP * np.arange(len(case.frame) + AHEAD)
    flags = ["--web.enable-remote-write-receiver", "--web.enable-admin-api"]
    with tempfile.TemporaryDirectory() as folder, servers.prometheus(Path(folder), flags=flags) as server:
        _write(server.url, list(_exported(case)), times)
        name = requests.post(f"{server.url}/api/v1/admin/tsdb/snapshot", timeout=600).json()["data"]["name"]
        shutil.rmtree(kept, ignore_errors=True)
        shutil.copytree(Path(folder) / "data" / "snapshots" / name, kept / "data")
    alerting = parse_series(case.target)[1]["service"]
    described = Fleet(float(case.frame.index[-1]), alerting, case.causes[0], len(case.topology))
    (kept / "fleet.json").write_text(json.dumps(asdict(described)))


def _exported(case: Simulation) -> Iterator[Raw]:
    """The metrics of OpenTelemetry's HTTP servers and service graph, cAdvisor and node_exporter."""
    random, last = np.random.default_rng(0), len(case.frame) - 1
    rows = np.append(np.arange(last + 1), last - random.integers(0, 3, AHEAD))
    values = dict(zip(case.frame.columns, case.frame.to_numpy().T, strict=True))
    nodes = {one.pod: one.node for one in case.context.placement}

    def of(metric: str, service: str) -> np.ndarray:
        return values[f'{metric}{{service="{service}"}}'][rows]

    def counter(name: str, labels: dict[str, str], rate: np.ndarray) -> Raw:
        return {"__name__": name, **labels}, (rate * STEP).cumsum()

    def timer(name: str, labels: dict[str, str], rate: np.ndarray, latency: np.ndarray) -> list[Raw]:
        return [counter(f"{name}_count", labels, rate), counter(f"{name}_sum", labels, rate * latency)]

    for name, samples in values.items():
        (metric, labels), samples = parse_series(name), samples[rows]
        if pod := labels.get("pod"):
            pod_name = f"{labels['service']}-5d8f7c9b6d-{pod[-5:].translate(_POD_LETTERS)}"
            own = {"job": "kubelet", "namespace": "shop", "pod": pod_name, "container": "app"}
            own["node"] = nodes[pod]
            if metric == "cpu_cores":
                yield counter("container_cpu_usage_seconds_total", own, samples)
            else:
                yield {"__name__": "container_memory_working_set_bytes", **own}, samples.round(-3)
        elif node := labels.get("node"):
            own = {"job": "node", "node": node, "instance": f"{node}:9100"}
            if metric == "cpu_utilization_ratio":
                yield counter("node_cpu_seconds_total", {**own, "cpu": "0", "mode": "idle"}, 1 - samples)
            else:
                yield {"__name__": "node_memory_MemTotal_bytes", **own}, np.full(len(rows), 2.0**36)
                yield {"__name__": "node_memory_MemAvailable_bytes", **own}, (2**36 * (1 - samples)).round()
        elif metric == "requests_per_second":
            service = labels["service"]
            failing, latency = of("error_ratio", service), of("latency_seconds", service)
            for status, share in (("200", 1 - failing), ("500", failing)):
                own = {"job": "otel", "k8s_namespace_name": "shop", "service_name": service}
                own["http_response_status_code"] = status
                yield from timer("http_server_request_duration_seconds", own, samples * share, latency)
    for caller, callee in case.topology:
        own = {"job": "otel", "client": caller, "server": callee}
        own |= {"client_k8s_namespace_name": "shop", "server_k8s_namespace_name": "shop"}
        rate = of("requests_per_second", caller) * random.uniform(0.4, 1)
        yield counter("traces_service_graph_request_total", own, rate)
        yield from timer(
            "traces_service_graph_request_client_seconds", own, rate, of("latency_seconds", callee) + 0.001
        )


_POD_LETTERS = str.maketrans("0123456789abcdef", "ghjklmnpqrstvwxz")  # Kubernetes uses no vowels


def _write(url: str, series: list[Raw], times: np.ndarray) -> None:
    """By remote write, which is many times faster than promtool. The messages are protocol buffers."""
    headers = {"Content-Encoding": "snappy", "Content-Type": "application/x-protobuf"}
    names = [
        b"".join(
            _field(1, _field(1, key.encode()) + _field(2, labels[key].encode())) for key in sorted(labels)
        )
        for labels, _ in series
    ]
    for row in range(0, len(times), _ROWS_AT_ONCE):
        rows = slice(row, row + _ROWS_AT_ONCE)
        blank = [_field(2, b"\x09" + bytes(8) + b"\x10" + _varint(int(time * 1000))) for time in times[rows]]
        samples = np.array([list(one) for one in blank], np.uint8)
        for first in range(0, len(series), _SERIES_AT_ONCE):
            messages = []
            for number in range(first, min(first + _SERIES_AT_ONCE, len(series))):
                samples[:, 3:11] = series[number][1][rows, None].astype("<f8").view(np.uint8)
                messages.append(_field(1, names[number] + samples.tobytes()))
            body = pyarrow.compress(b"".join(messages), "snappy", asbytes=True)
            requests.post(f"{url}/api/v1/write", body, headers=headers, timeout=600).raise_for_status()


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
