"""What each series is: whose, of which kind, in which unit."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from connectors.names import format_series, parse_series
from connectors.pods import workload_of
from rca_agent.window.plain_names import split_plain_names
from rca_agent.window.vocabulary import Unit, harmful_direction, kind_of, unit_of

Address = tuple[str, str, str]  # cluster, namespace, name; the first two may be empty

_WORKLOAD_LABELS = (
    "server", "service", "workload", "deployment", "statefulset", "daemonset", "destination_workload",
    "service_name", "app", "application",
)  # fmt: skip
_MACHINE_LABELS = ("node", "nodename", "host", "hostname")
_LAST_RESORT_LABELS = ("container", "name", *_WORKLOAD_LABELS, "job", "instance")
# These differ between the replicas of a workload, and for cAdvisor so do the container's own.
_REPLICA_LABELS = ("pod", "instance", "node", "uid", "pod_ip", "container_id")
_CONTAINER_LABELS = ("id", "name", "image")
# Exporters that report on others, by the prefix of their metrics. Scraping labels those with the exporter.
_RELAYS = {
    "container": ("kubelet", "cadvisor"),
    "kube": ("kube-state-metrics",),
    "node": ("node-exporter",),
}


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    metric: str
    labels: Mapping[str, str]
    entity: str
    kind: str
    unit: Unit
    harmful: int  # 1 if more is worse, -1 if less is, 0 if either can be
    shared_name: str  # the name that all replicas have in common
    instance: str | None = None
    client: str | None = None  # the calling entity, if the series describes one call
    machine: bool = False


@dataclass(frozen=True, slots=True)
class _Parsed:
    metric: str
    labels: Mapping[str, str]
    owner: Address | None
    client: Address | None
    instance: str | None
    shared_name: str
    machine: bool


class Entities:
    """Gives each entity its shortest unambiguous name, and finds it again from any longer spelling."""

    def __init__(self, addresses: Iterable[Address]) -> None:
        self._by_name: dict[str, set[Address]] = defaultdict(set)
        for address in addresses:
            self._by_name[address[2]].add(address)
        self._names = {
            address: self._shortest(address) for same in self._by_name.values() for address in same
        }

    def name(self, address: Address) -> str:
        if address in self._names:
            return self._names[address]
        fitting = {self._names[known] for known in self._fitting(address)}
        if len(fitting) == 1:
            return fitting.pop()
        return "/".join(filter(None, address)) if address[2] in self._by_name else address[2]

    def find(self, written: str) -> str:
        """The entity written as `name`, `namespace/name` or `cluster/namespace/name`."""
        address = self._address(written)
        return self.name(address) if address[2] in self._by_name else written

    def find_calls(self, caller: str, callee: str) -> set[tuple[str, str]]:
        """Where a name fits several entities, the call is made within each namespace or cluster."""
        callers, callees = self._fitting(self._address(caller)), self._fitting(self._address(callee))
        pairs = list(product(callers, callees))
        nearby = [(one, other) for one, other in pairs if _fit(one[:2], other[:2])]
        if not nearby and min(len(callers), len(callees)) == 1:
            nearby = pairs  # all of them share the one
        calls = {(self._names[one], self._names[other]) for one, other in nearby}
        return calls or {(self.find(caller), self.find(callee))}

    def _address(self, written: str) -> Address:
        if written in self._by_name:
            return "", "", written
        cluster, namespace, name = ["", "", *written.split("/", 2)][-3:]
        return cluster, namespace, name

    def _fitting(self, address: Address) -> list[Address]:
        return [known for known in self._by_name.get(address[2], ()) if _fit(known, address)]

    def _shortest(self, address: Address) -> str:
        same = self._by_name[address[2]]
        if len({cluster for cluster, _, _ in same} - {""}) > 1:
            return "/".join(filter(None, address))
        if len({namespace for _, namespace, _ in same} - {""}) > 1:
            return "/".join(filter(None, address[1:]))
        return address[2]


def describe(columns: Iterable[object]) -> list[Series]:
    return catalogue(columns)[0]


def catalogue(columns: Iterable[object]) -> tuple[list[Series], Entities]:
    """One Series per column, and the entities that they belong to."""
    parsed = [(name, _parse(name)) for name in map(str, columns)]
    plain = split_plain_names([p.metric for _, p in parsed if p.owner is None])
    owners = [p.owner or ("", p.labels.get("namespace", ""), plain[p.metric][0]) for _, p in parsed]
    entities = Entities(owners)
    series = []
    for (name, p), owner in zip(parsed, owners, strict=True):
        metric = p.metric if p.owner else plain[p.metric][1]
        client = entities.name(p.client) if p.client else None
        series.append(
            Series(
                name, metric, p.labels, entities.name(owner), kind_of(metric), unit_of(metric),
                harmful_direction(metric), p.shared_name, p.instance, client, p.machine,
            )
        )  # fmt: skip
    return series, entities


@lru_cache(maxsize=1 << 17)  # a daemon sees the same names at every alert
def _parse(name: str) -> _Parsed:
    metric, labels = parse_series(name)
    cluster, namespace = labels.get("cluster", ""), labels.get("namespace", "")
    owner, machine = _owner(metric, labels)
    instance = None
    if not machine and labels.get("instance") != owner:
        instance = labels.get("pod", labels.get("instance"))
    client = None
    if "client" in labels and "server" in labels:
        client = (cluster, labels.get("client_namespace", namespace), labels["client"])
    return _Parsed(
        metric,
        labels,
        (cluster, "" if machine else labels.get("server_namespace", namespace), owner) if owner else None,
        client,
        instance,
        _shared_name(metric, labels, owner) if instance else name,
        machine,
    )


def _owner(metric: str, labels: Mapping[str, str]) -> tuple[str, bool]:
    """Whose series it is, if the labels say, and whether that is a machine."""
    of_machine = metric.startswith("node_")
    if workload := _workload(metric, labels):
        return workload, False
    if labels.get("pod") and not of_machine:  # there, the pod is the exporter's
        return workload_of(labels["pod"]), False
    if machine := _first(labels, (*_MACHINE_LABELS, "instance") if of_machine else _MACHINE_LABELS):
        return machine, True
    return workload_of(labels.get("pod", "")) or _first(labels, _LAST_RESORT_LABELS), False


def _workload(metric: str, labels: Mapping[str, str]) -> str:
    relays = _RELAYS.get(metric.partition("_")[0], ())
    names = (labels.get(key, "") for key in _WORKLOAD_LABELS)
    return next((name for name in names if name and not name.endswith(relays)), "")


def _shared_name(metric: str, labels: Mapping[str, str], owner: str) -> str:
    if "pod" not in labels:
        return format_series(metric, {**labels, "instance": ""})
    own = (*_REPLICA_LABELS, *(_CONTAINER_LABELS if metric.startswith("container_") else ()))
    shared = {key: value for key, value in labels.items() if key not in own}
    return format_series(metric, shared if _workload(metric, labels) else {**shared, "service": owner})


def forget_names() -> None:
    """Let go of the names seen so far, most of which are dead after a while of pod churn."""
    _parse.cache_clear()


def _first(labels: Mapping[str, str], keys: Iterable[str]) -> str:
    return next((labels[key] for key in keys if labels.get(key)), "")


def _fit(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    return all(a == b or not a or not b for a, b in zip(one, other, strict=True))
