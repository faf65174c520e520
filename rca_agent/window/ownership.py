"""Work out which entity a series belongs to, from what is stated and then from its labels."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from connectors.context import Role
from connectors.entity_names import Address, address_of
from connectors.exporters import CONTAINER_EXPORTERS, KUBE_STATE_METRICS, NODE_EXPORTER
from connectors.names import format_series, parse_series
from connectors.pods import workload_of

_WORKLOAD_LABELS = (
    "server", "service", "workload", "deployment", "statefulset", "daemonset", "destination_workload",
    "service_name", "app", "application",
)  # fmt: skip
_MACHINE_LABELS = ("node", "nodename", "host", "hostname")
_LAST_RESORT_LABELS = ("container", "name", *_WORKLOAD_LABELS, "job", "instance")
# These differ between the replicas of a workload, and for cAdvisor so do the container's own.
_REPLICA_LABELS = frozenset({"pod", "instance", "node", "uid", "pod_ip", "container_id"})
_CONTAINER_LABELS = _REPLICA_LABELS | {"id", "name", "image"}
# Exporters that report on others, by the prefix of their metrics. Scraping labels those with the exporter.
_RELAYS = {
    "container_": CONTAINER_EXPORTERS,
    "kube_": (KUBE_STATE_METRICS,),
    "node_": (NODE_EXPORTER,),
    "probe_": ("blackbox", "blackbox-exporter", "blackbox_exporter"),
}
_HOST = re.compile(r"(?:\w+://)?(?:[^/@]*@)?(\[[^]]*]|[^/:?#]*)")


class Ownership(NamedTuple):
    labels: Mapping[str, str]
    owner: Address | None  # None if only the metric's name can tell
    client: Address | None
    instance: str | None
    shared: str | None  # the labels that all replicas have in common, in braces; None if it is no replica
    machine: bool
    probe: bool


def ownership(name: str, entity: str | None, role: Role | None, caller: str | None) -> tuple[str, Ownership]:
    """Return the metric of a series' name, and its ownership."""
    metric, _, rest = name.partition("{")
    if rest and (relay := _plain_relay(metric)) is not None:
        one = _by_text(relay, rest, entity, role, caller)
        if one:
            return metric, one
    metric, labels = parse_series(name)
    return metric, _by_labels(_relay(metric), labels, entity, role, caller)


def forget_labels() -> None:
    _by_text.cache_clear()


def _relay(metric: str) -> str:
    """Return the metric's prefix if it comes from an exporter that reports on others."""
    return next((prefix for prefix in _RELAYS if metric.startswith(prefix)), "")


@lru_cache(maxsize=4096)
def _plain_relay(metric: str) -> str | None:
    return _relay(metric) if metric == metric.strip() else None


@lru_cache(maxsize=1 << 17)  # the metrics of a pod share their labels
def _by_text(
    relay: str, rest: str, entity: str | None, role: Role | None, caller: str | None
) -> Ownership | None:
    """Read the text after the opening brace. Return None if it is not just labels."""
    metric, labels = parse_series("{" + rest)
    return None if metric else _by_labels(relay, labels, entity, role, caller)


def _by_labels(
    relay: str, labels: dict[str, str], entity: str | None, role: Role | None, caller: str | None
) -> Ownership:
    cluster, namespace = labels.get("cluster", ""), labels.get("namespace", "")
    probe = role == "probe" or (relay == "probe_" and not role and not caller and bool(labels))
    workload = _workload(relay, labels)
    labelled, machine = (workload, False) if workload else _other_owner(relay, labels)
    if probe and not workload and (host := _probed_host(labels)):
        guess, machine = host, False
    else:
        guess = labelled

    client = None
    if caller:
        client = _placed(caller, cluster, labels.get("client_namespace", namespace))
    elif "client" in labels and role in (None, "call") and ("server" in labels or role):
        client = (cluster, labels.get("client_namespace", namespace), labels["client"])
    elif role == "call" and entity and labelled and "server" not in labels:
        client = (cluster, namespace, labelled)
    if entity and entity != guess:
        machine = entity in map(labels.get, _MACHINE_LABELS)
    home = "" if machine else labels.get("server_namespace", namespace)
    owner = _placed(entity, cluster, home) if entity else (cluster, home, guess) if guess else None

    instance = labels.get("instance")
    instance = None if machine or (owner and instance == owner[2]) else labels.get("pod", instance)
    if not (instance and owner):
        return Ownership(labels, owner, client, instance, None, machine, probe)
    shared = _shared_labels(relay, labels, "" if workload else labelled)
    # Without pod and instance, the name must still keep entities apart.
    if client and client[2] != labels.get("client"):
        shared |= {"client": caller or client[2], "server": entity or owner[2]}
    elif owner != (cluster, home, labelled):
        shared["service"] = entity or owner[2]
    return Ownership(labels, owner, client, instance, format_series("", shared), machine, probe)


def _placed(written: str, cluster: str, namespace: str) -> Address:
    address = address_of(written)
    return address[0] or cluster, address[1] or namespace, address[2]


def _workload(relay: str, labels: Mapping[str, str]) -> str:
    exporters = _RELAYS.get(relay, ())
    for key in _WORKLOAD_LABELS:
        if (name := labels.get(key)) and not name.endswith(exporters):
            return name
    return ""


def _other_owner(relay: str, labels: Mapping[str, str]) -> tuple[str, bool]:
    """Return the owner of a series that names no workload, and whether that is a machine."""
    of_machine = relay == "node_"
    if labels.get("pod") and not of_machine:  # there, the pod is the exporter's
        return workload_of(labels["pod"]), False
    if machine := _first(labels, (*_MACHINE_LABELS, "instance") if of_machine else _MACHINE_LABELS):
        return machine, True
    return workload_of(labels.get("pod", "")) or _first(labels, _LAST_RESORT_LABELS), False


def _probed_host(labels: Mapping[str, str]) -> str:
    found = _HOST.match(_first(labels, ("target", "instance")))
    return found[1] if found else ""


def _shared_labels(relay: str, labels: Mapping[str, str], unnamed_workload: str) -> dict[str, str]:
    if "pod" not in labels:
        return {**labels, "instance": ""}
    own = _CONTAINER_LABELS if relay == "container_" else _REPLICA_LABELS
    shared = {key: value for key, value in labels.items() if key not in own}
    return {**shared, "service": unnamed_workload} if unnamed_workload else shared


def _first(labels: Mapping[str, str], keys: Iterable[str]) -> str:
    return next(filter(None, map(labels.get, keys)), "")
