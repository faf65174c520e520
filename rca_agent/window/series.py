"""What each series is: whose, of which kind, in which unit."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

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
_LAST_RESORT_LABELS = ("container", "name", "job", "instance")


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
        fitting = {self._names[known] for known in self._by_name.get(address[2], ()) if _fit(known, address)}
        if len(fitting) == 1:
            return fitting.pop()
        return "/".join(filter(None, address)) if address[2] in self._by_name else address[2]

    def find(self, written: str) -> str:
        """The entity written as `name`, `namespace/name` or `cluster/namespace/name`."""
        if written in self._by_name:
            return self.name(("", "", written))
        cluster, namespace, name = ["", "", *written.split("/", 2)][-3:]
        return self.name((cluster, namespace, name)) if name in self._by_name else written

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
    replica_label = "pod" if "pod" in labels else "instance"
    shared = {key: value for key, value in labels.items() if key not in ("pod", "instance")}
    owner, machine = _first(labels, _WORKLOAD_LABELS), False
    if not owner and "pod" in labels:
        owner = shared["service"] = workload_of(labels["pod"])
    if not owner:
        owner = _first(
            labels, (*_MACHINE_LABELS, "instance") if metric.startswith("node_") else _MACHINE_LABELS
        )
        machine = bool(owner)
    owner = owner or _first(labels, _LAST_RESORT_LABELS)
    instance = None if machine or labels.get("instance") == owner else labels.get(replica_label)
    client = None
    if "client" in labels and "server" in labels:
        client = (cluster, labels.get("client_namespace", namespace), labels["client"])
    return _Parsed(
        metric,
        labels,
        (cluster, "" if machine else labels.get("server_namespace", namespace), owner) if owner else None,
        client,
        instance,
        format_series(metric, shared) if instance else name,
        machine,
    )


def forget_names() -> None:
    """Let go of the names seen so far, most of which are dead after a while of pod churn."""
    _parse.cache_clear()


def _first(labels: Mapping[str, str], keys: Iterable[str]) -> str:
    return next((labels[key] for key in keys if labels.get(key)), "")


def _fit(one: Address, other: Address) -> bool:
    return all(a == b or not a or not b for a, b in zip(one, other, strict=True))
