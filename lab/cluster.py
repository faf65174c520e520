"""The raw series of a small Kubernetes shop, from cAdvisor, kube-state-metrics, node_exporter and Istio."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from connectors.names import format_series

Rows = NDArray[Any]  # one value for each time
Labels = dict[str, str]

STEP = 15
CALLS = {  # callers come before their callees
    "frontend": ["catalog", "checkout"],
    "checkout": ["carts", "payment"],
    "catalog": ["catalog-db"],
    "carts": ["carts-db"],
    "payment": [],
    "catalog-db": [],
    "carts-db": [],
    "reports": [],
}
CAUSES = {
    "bad rollout": "carts",
    "oom loop": "payment",
    "saturated node": "node-2",
    "bad replica": "catalog",
    "slow database": "carts-db",
}
NODES = ("node-1", "node-2", "node-3", "node-4")
_BUCKETS = (5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000)
_RANDOM = list("bcdfghjklmnpqrstvwxz2456789")


@dataclass
class Pod:
    service: str
    name: str
    owner: str
    node: str
    image: str
    alive: Rows
    slowdown: Rows  # factor on the time that its own work takes
    failing: Rows  # share of the requests that it fails itself
    memory: Rows
    restarts: Rows
    ready: Rows
    effort: Rows  # factor on CPU per request
    measured: dict[str, Rows] = field(default_factory=dict)


class Shop:
    """A simulated shop. `fault` is a key of CAUSES or None; a harmless rollout of `reports` precedes it."""

    def __init__(
        self, end: int, fault: str | None = None, *, rows: int = 160, seed: int = 0, namespace: str = "shop"
    ) -> None:
        self.times = end - STEP * np.arange(rows)[::-1]
        self.namespace = namespace
        self.history: dict[str, list[tuple[float, float]]] = {}
        self.pods: list[Pod] = []
        self._random, self._rows, self._onset = np.random.default_rng(seed), rows, rows - 24
        self.onset = float(self.times[self._onset])
        self._after = np.arange(rows) >= self._onset
        self._busy: dict[str, Rows] = {node: np.zeros(rows) for node in NODES}
        for service in CALLS:
            self._deploy(service, "1.0", since=0)
        self._roll_out("reports", self._onset - 3)
        self._inject(fault)
        self._serve()
        for pod in self.pods:
            self._cadvisor(pod)
            self._kube_state(pod)
        for node in NODES:
            self._node_exporter(node)

    def pods_of(self, service: str) -> list[Pod]:
        return [pod for pod in self.pods if pod.service == service]

    def _deploy(self, service: str, version: str, since: int) -> None:
        stateful, rows = service.endswith("-db"), self._rows
        owner = service if stateful else f"{service}-{self._suffix(9)}"
        for replica in range(1 if stateful else 3):
            name = f"{owner}-{replica if stateful else self._suffix(5)}"
            node, image = NODES[len(self.pods) % len(NODES)], f"{service}:{version}"
            ones, zeros = np.ones(rows), np.zeros(rows)
            alive, memory = np.arange(rows) >= since, 2e8 * self._noise(0.01)
            behaviour = ones.copy(), zeros.copy(), memory, zeros.copy(), ones.copy(), ones.copy()
            pod = Pod(service, name, owner, node, image, alive, *behaviour)
            if since:  # a new pod works hard, and is not ready at once
                pod.effort[since : since + 2], pod.ready[since] = 5, 0
            self.pods.append(pod)

    def _roll_out(self, service: str, row: int) -> None:
        for pod in self.pods_of(service):
            pod.alive[row + 2 :] = False
        self._deploy(service, "2.0", since=row)

    def _inject(self, fault: str | None) -> None:
        after = self._after
        if fault == "bad rollout":
            self._roll_out("carts", self._onset - 1)
            for pod in self.pods_of("carts")[3:]:
                pod.slowdown[:], pod.failing[:] = 5, 0.1
        elif fault == "oom loop":
            for shift, pod in enumerate(self.pods_of("payment")):
                age = np.where(after, np.arange(self._rows) - self._onset + shift, 0)
                pod.memory *= 1 + 0.4 * (age % 6)
                pod.restarts = age // 6.0
                pod.ready = np.where((age >= 6) & (age % 6 < 2), 0.0, 1.0)
                pod.failing = np.where(after, 0.05, 0) + 0.6 * (1 - pod.ready)
        elif fault == "saturated node":
            self._busy["node-2"][after] = 1
            for pod in self.pods:
                pod.slowdown[after] = 6 if pod.node == "node-2" else 1
        elif fault == "bad replica":
            pod = self.pods_of("catalog")[1]
            pod.slowdown[after], pod.effort[after] = 8, 2
        elif fault == "slow database":
            self.pods_of("carts-db")[0].slowdown[after] = 10

    def _serve(self) -> None:
        wave = 1 + 0.1 * np.sin(np.arange(self._rows) / 9)
        load = {"frontend": 60 * wave * self._noise(0.04), "reports": 3 * self._noise(0.1)}
        callers = {callee: caller for caller, callees in CALLS.items() for callee in callees}
        for callee, caller in callers.items():
            load[callee] = load[caller] * self._noise(0.02)
        latency: dict[str, Any] = {}
        errors: dict[str, Any] = {}
        for service in reversed(CALLS):
            pods = self.pods_of(service)
            count = sum(pod.alive for pod in pods)
            waiting = sum(latency[callee] for callee in CALLS[service])
            passed_on = sum(errors[callee] for callee in CALLS[service])
            for pod in pods:
                took = 12 * pod.slowdown * self._noise(0.08) + waiting
                failed = np.minimum(pod.failing + passed_on, 1)
                pod.measured = {
                    "rate": load[service] / count * self._noise(0.02),
                    "took": took,
                    "failed": failed,
                }
                self._istio("destination", callers.get(service, "unknown"), pod, service, **pod.measured)
            latency[service] = sum(pod.measured["took"] * pod.alive for pod in pods) / count
            errors[service] = sum(pod.measured["failed"] * pod.alive for pod in pods) / count
        for callee, caller in callers.items():
            for pod in self.pods_of(caller):
                seen = latency[callee] + self._noise(0.2)
                self._istio("source", caller, pod, callee, pod.measured["rate"], seen, errors[callee])

    def _istio(
        self, reporter: str, source: str, pod: Pod, destination: str, rate: Rows, took: Rows, failed: Rows
    ) -> None:
        labels = {
            "reporter": reporter,
            "source_workload": source,
            "source_workload_namespace": "unknown" if source == "unknown" else self.namespace,
            "destination_workload": destination,
            "destination_workload_namespace": self.namespace,
            "job": "envoy-stats",
            "instance": f"{pod.name}:15090",
            "namespace": self.namespace,
            "pod": pod.name,
        }
        self._count(
            "istio_requests_total", {**labels, "response_code": "200"}, rate * (1 - failed), pod.alive
        )
        # The series of failures appears only with the first failure.
        born = pod.alive & (np.cumsum(failed * pod.alive) > 0)
        self._count("istio_requests_total", {**labels, "response_code": "503"}, rate * failed, born)
        name = "istio_request_duration_milliseconds"
        self._count(f"{name}_sum", labels, rate * took, pod.alive)
        self._count(f"{name}_count", labels, rate, pod.alive)
        self._count(f"{name}_bucket", {**labels, "le": "+Inf"}, rate, pod.alive)
        for bound in _BUCKETS:
            below = 1 - np.exp(-((bound / took) ** 2) * np.pi / 4)
            self._count(f"{name}_bucket", {**labels, "le": str(bound)}, rate * below, pod.alive)

    def _cadvisor(self, pod: Pod) -> None:
        labels = {"job": "kubelet", "instance": f"{_address(pod.node)}:10250", "node": pod.node}
        labels |= {"namespace": self.namespace, "pod": pod.name}
        rate = pod.measured["rate"]
        cpu = (0.02 + 0.004 * rate * pod.effort) * self._noise(0.05)
        pod.measured["cpu"] = cpu * pod.alive
        for container in (pod.service, ""):  # the one without a name is the pod's total
            own = {**labels, "container": container}
            self._count("container_cpu_usage_seconds_total", own, cpu, pod.alive)
            self._gauge("container_memory_working_set_bytes", own, pod.memory, pod.alive)
        network = {**labels, "container": "POD", "interface": "eth0"}
        self._count(
            "container_network_receive_bytes_total", network, 900 * rate * self._noise(0.05), pod.alive
        )

    def _kube_state(self, pod: Pod) -> None:
        exporter = {"job": "kube-state-metrics", "instance": "10.1.0.9:8080", "namespace": self.namespace}
        labels, stateful = {**exporter, "pod": pod.name}, pod.owner == pod.service
        owner = {"owner_kind": "StatefulSet" if stateful else "ReplicaSet", "owner_name": pod.owner}
        container = {**labels, "container": pod.service}
        self._gauge("kube_pod_owner", labels | owner, 1, pod.alive)
        self._gauge(
            "kube_pod_info", {**labels, "node": pod.node, "host_ip": _address(pod.node)}, 1, pod.alive
        )
        self._gauge("kube_pod_container_info", {**container, "image": pod.image}, 1, pod.alive)
        self._gauge("kube_pod_status_ready", {**labels, "condition": "true"}, pod.ready, pod.alive)
        self._gauge("kube_pod_container_status_restarts_total", container, pod.restarts, pod.alive)
        killed = {**container, "reason": "OOMKilled"}
        self._gauge("kube_pod_container_status_last_terminated_reason", killed, 1, pod.restarts > 0)
        if not stateful:
            deployment = {"replicaset": pod.owner, "owner_kind": "Deployment", "owner_name": pod.service}
            self._gauge("kube_replicaset_owner", exporter | deployment, 1, np.cumsum(pod.alive) > 0)
            self._gauge("kube_deployment_spec_replicas", {**exporter, "deployment": pod.service}, 3)

    def _node_exporter(self, node: str) -> None:
        labels, busy = {"job": "node-exporter", "instance": f"{_address(node)}:9100"}, self._busy[node]
        used = (
            (0.3 + sum(pod.measured["cpu"] for pod in self.pods if pod.node == node)) / 4 * self._noise(0.03)
        )
        idle = np.where(busy, 0.01 * self._noise(0.2), 1 - used)
        for cpu in "0123":
            self._count("node_cpu_seconds_total", {**labels, "cpu": cpu, "mode": "idle"}, idle)
        self._count("node_pressure_cpu_waiting_seconds_total", labels, (0.01 + 0.7 * busy) * self._noise(0.1))
        self._gauge("node_memory_MemAvailable_bytes", labels, 9e9 * self._noise(0.005))
        self._gauge("node_memory_MemTotal_bytes", labels, 16e9)
        self._gauge("node_uname_info", {**labels, "nodename": f"ip-{_address(node)}"}, 1)
        self._gauge("up", labels, 1)

    def _count(self, metric: str, labels: Labels, rate: Rows, alive: Rows | bool = True) -> None:
        self._gauge(metric, labels, np.cumsum(rate * STEP * alive), alive)

    def _gauge(self, metric: str, labels: Labels, values: Rows | float, alive: Rows | bool = True) -> None:
        shown = np.broadcast_to(alive, self._rows)
        if shown.any():
            values = np.broadcast_to(values, self._rows)[shown].round(4)
            samples = zip(self.times[shown].tolist(), values.tolist(), strict=True)
            self.history[format_series(metric, labels)] = list(samples)

    def _noise(self, spread: float) -> Rows:
        return np.exp(self._random.laplace(0, spread / 1.4, self._rows))

    def _suffix(self, length: int) -> str:
        return "".join(self._random.choice(_RANDOM, length))


def _address(node: str) -> str:
    return f"10.0.0.{NODES.index(node) + 1}"
