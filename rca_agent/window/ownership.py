"""Whose a series is, going by what is stated and then by its labels."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from connectors.context import Role
from connectors.names import format_series, parse_series
from connectors.pods import workload_of
from rca_agent.window.entities import Address, address_of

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
    "probe": ("blackbox", "blackbox-exporter", "blackbox_exporter"),
}
_HOST = re.compile(r"(?:\w+://)?(?:[^/@]*@)?(\[[^]]*]|[^/:?#]*)")


@dataclass(frozen=True, slots=True)
class Ownership:
    metric: str
    labels: Mapping[str, str]
    owner: Address | None  # None if only the metric's name can tell
    client: Address | None
    instance: str | None
    shared_name: str
    machine: bool
    probe: bool


@lru_cache(maxsize=1 << 17)  # a daemon sees the same names at every alert
def ownership(name: str, entity: str | None, role: Role | None, caller: str | None) -> Ownership:
    metric, labels = parse_series(name)
    cluster, namespace = labels.get("cluster", ""), labels.get("namespace", "")
    probe = role == "probe" or (not role and not caller and metric.startswith("probe_") and bool(labels))
    labelled, machine = _owner(metric, labels)
    if probe and not _workload(metric, labels) and (host := _probed_host(labels)):
        guess, machine = host, False
    else:
        guess = labelled

    def placed(written: str, namespace: str) -> Address:
        address = address_of(written)
        return address[0] or cluster, address[1] or namespace, address[2]

    client = None
    if caller:
        client = placed(caller, labels.get("client_namespace", namespace))
    elif role in (None, "call") and "client" in labels and ("server" in labels or role):
        client = (cluster, labels.get("client_namespace", namespace), labels["client"])
    elif role == "call" and entity and labelled and "server" not in labels:
        client = (cluster, namespace, labelled)
    if entity and entity != guess:
        machine = entity in (labels.get(key) for key in _MACHINE_LABELS)
    home = "" if machine else labels.get("server_namespace", namespace)
    owner = placed(entity, home) if entity else (cluster, home, guess) if guess else None

    instance = None
    if not machine and not (owner and labels.get("instance") == owner[2]):
        instance = labels.get("pod", labels.get("instance"))
    shared_name = name
    if instance and owner:
        shared = _shared_labels(metric, labels, labelled)
        # Without pod and instance, the name must still keep entities apart.
        if client and client[2] != labels.get("client"):
            shared |= {"client": caller or client[2], "server": entity or owner[2]}
        elif owner != (cluster, home, labelled):
            shared["service"] = entity or owner[2]
        shared_name = format_series(metric, shared)
    return Ownership(metric, labels, owner, client, instance, shared_name, machine, probe)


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


def _probed_host(labels: Mapping[str, str]) -> str:
    found = _HOST.match(_first(labels, ("target", "instance")))
    return found[1] if found else ""


def _shared_labels(metric: str, labels: Mapping[str, str], owner: str) -> dict[str, str]:
    if "pod" not in labels:
        return {**labels, "instance": ""}
    own = (*_REPLICA_LABELS, *(_CONTAINER_LABELS if metric.startswith("container_") else ()))
    shared = {key: value for key, value in labels.items() if key not in own}
    return shared if _workload(metric, labels) else {**shared, "service": owner}


def _first(labels: Mapping[str, str], keys: Iterable[str]) -> str:
    return next((labels[key] for key in keys if labels.get(key)), "")
