"""Boils an object down to the little that is kept of it. No value of a ConfigMap or a variable is."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from connectors.kubernetes import templates
from connectors.kubernetes.addresses import Address, addresses_in
from connectors.kubernetes.templates import Json

Key = tuple[str, str, str]  # plural, namespace, name

WORKLOADS = "deployments", "statefulsets", "daemonsets", "cronjobs"
_STUCK = {
    "CrashLoopBackOff",
    "ImagePullBackOff",
    "ErrImagePull",
    "CreateContainerConfigError",
    "InvalidImageName",
}
_EVENTS = {
    "Evicted": ("eviction", "pod {name}"),
    "FailedScheduling": ("waiting", "pod {name} fits on no node"),
    "FailedMount": ("waiting", "pod {name} cannot mount a volume"),
    "FailedCreate": ("waiting", "its pods cannot be created"),
    "Unhealthy": ("failing_probe", "pod {name}"),
}


class Trouble(NamedTuple):
    kind: str  # of the change that it is reported as
    detail: str
    since: float | None  # None if the object does not say


# What a setting is: a text that may be shown, or only a hash.
Settings = Mapping[str, str | int]
_NONE: Mapping[str, Any] = {}


@dataclass(frozen=True, slots=True)
class Digest:
    key: Key
    owner: Key | None = None  # of an event, what it is about; of an EndpointSlice, a ready pod
    created: float = 0.0
    edited: float | None = None  # the last time, by whoever owns its spec or data
    settings: Settings = field(default_factory=lambda: _NONE)
    troubles: tuple[Trouble, ...] = ()
    node: str = ""
    zone: str = ""  # of a node
    serves: str = ""  # of an EndpointSlice that has a ready pod, its Service
    labels: Mapping[str, str] = field(
        default_factory=lambda: _NONE
    )  # of a workload's pods; a Service's selector
    ports: tuple[int, ...] = ()  # of a Service
    addresses: Mapping[str, frozenset[Address]] = field(default_factory=lambda: _NONE)  # by a ConfigMap's key
    reads: frozenset[tuple[str, str]] = frozenset()  # ConfigMaps, each with a key, or "" for all of it


def digest(plural: str, one: Json) -> Digest:
    metadata = one["metadata"]
    namespace = sys.intern(metadata.get("namespace", ""))
    owners = (each for each in metadata.get("ownerReferences", ()) if each.get("controller"))
    edits = (
        each.get("time")
        for each in metadata.get("managedFields", ())
        if {"f:spec", "f:data"} & each.get("fieldsV1", {}).keys()
    )
    plain = Digest(
        (plural, namespace, metadata["name"]),
        next((_key(each, namespace) for each in owners), None),
        _seconds(metadata.get("creationTimestamp")) or 0.0,
        _seconds(max(filter(None, edits), default=None)),
    )
    return _DIGESTS[plural](plain, one) if plural in _DIGESTS else plain


def _workload(plain: Digest, one: Json) -> Digest:
    spec = one["spec"]
    template = spec.get("jobTemplate", {}).get("spec", spec)["template"]
    settings = templates.settings_of(template)
    if plain.key[0] == "replicasets":  # only the record of a rollout
        return replace(plain, settings=settings)
    return replace(
        plain,
        settings=settings | ({"replicas": str(spec["replicas"])} if "replicas" in spec else {}),
        labels=template.get("metadata", {}).get("labels", {}),
        addresses={"": frozenset(templates.addresses_of(template))},
        reads=frozenset(templates.config_maps_of(template)),
    )


def _config_map(plain: Digest, one: Json) -> Digest:
    data = one.get("data", {})
    addresses = {key: found for key, value in data.items() if (found := addresses_in(key, value))}
    hashes = {key: hash(value) for key, value in {**data, **one.get("binaryData", {})}.items()}
    return replace(plain, settings=hashes, addresses=addresses)


def _service(plain: Digest, one: Json) -> Digest:
    spec = one["spec"]
    selector, ports = spec.get("selector", {}), spec.get("ports", ())
    settings = {
        "selector": ",".join(f"{name}={value}" for name, value in sorted(selector.items())),
        "ports": ",".join(f"{each['port']}:{each.get('targetPort', '')}" for each in ports),
    }
    return replace(plain, settings=settings, labels=selector, ports=tuple(each["port"] for each in ports))


def _endpoint_slice(plain: Digest, one: Json) -> Digest:
    """An endpoint whose readiness is not given counts as ready."""
    for each in one.get("endpoints") or ():
        if each.get("conditions", {}).get("ready", True):
            service = one["metadata"].get("labels", {}).get("kubernetes.io/service-name", "")
            pod = each.get("targetRef") or {"kind": "Service", "name": service}
            return replace(plain, owner=_key(pod, plain.key[1]), serves=service)
    return plain


def _pod(plain: Digest, one: Json) -> Digest:
    name, status, troubles = plain.key[2], one.get("status", {}), []
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        for state in (container.get("lastState", {}), container.get("state", {})):
            if (ended := state.get("terminated", {})).get("reason") == "OOMKilled":
                troubles.append(Trouble("oom_kill", f"pod {name}", _seconds(ended.get("finishedAt"))))
        if (reason := container.get("state", {}).get("waiting", {}).get("reason")) in _STUCK:
            troubles.append(Trouble("waiting", f"pod {name} in {reason}", None))
    node = "" if status.get("phase") in ("Succeeded", "Failed") else one["spec"].get("nodeName", "")
    return replace(plain, troubles=tuple(troubles), node=sys.intern(node))


def _node(plain: Digest, one: Json) -> Digest:
    troubles = (
        Trouble(
            "node_condition", f"{each['type']} is {each['status']}", _seconds(each.get("lastTransitionTime"))
        )
        for each in one.get("status", {}).get("conditions", ())
        if (each["type"] == "Ready" and each["status"] != "True")
        or (each["type"].endswith(("Pressure", "Unavailable")) and each["status"] == "True")
    )
    zone = one["metadata"].get("labels", {}).get("topology.kubernetes.io/zone", "")
    return replace(plain, troubles=tuple(troubles), zone=zone)


def _autoscaler(plain: Digest, one: Json) -> Digest:
    troubles = (
        Trouble(
            "autoscaler_limit",
            f"{one['spec']['maxReplicas']} replicas",
            _seconds(each.get("lastTransitionTime")),
        )
        for each in one.get("status", {}).get("conditions") or ()
        if each.get("reason") == "TooManyReplicas" and each["status"] == "True"
    )
    return replace(plain, owner=_key(one["spec"]["scaleTargetRef"], plain.key[1]), troubles=tuple(troubles))


def _event(plain: Digest, one: Json) -> Digest:
    """A message is never kept, since it may quote what a probe printed."""
    about, reason = one["involvedObject"], one.get("reason")
    # A pod that starts or ends fails its readiness probe as a matter of course.
    if reason not in _EVENTS or (reason == "Unhealthy" and not one.get("message", "").startswith("Liveness")):
        return plain
    kind, detail = _EVENTS[reason]
    times = (
        one.get("firstTimestamp"),
        one.get("series", {}).get("lastObservedTime") or one.get("lastTimestamp"),
    )
    said = detail.format(name=about.get("name"))
    troubles = tuple(
        Trouble(kind, said, at) for at in [_seconds(time) for time in times if time] or [plain.created]
    )
    return replace(plain, owner=_key(about, about.get("namespace", "")), troubles=troubles)


def _key(reference: Json, namespace: str) -> Key:
    return (
        sys.intern(f"{reference.get('kind', '').lower()}s"),
        namespace,
        sys.intern(reference.get("name", "")),
    )


def _seconds(time: str | None) -> float | None:
    return datetime.fromisoformat(time).timestamp() if time else None


_DIGESTS: dict[str, Callable[[Digest, Json], Digest]] = {
    **dict.fromkeys((*WORKLOADS, "replicasets"), _workload),
    "configmaps": _config_map,
    "services": _service,
    "endpointslices": _endpoint_slice,
    "pods": _pod,
    "nodes": _node,
    "horizontalpodautoscalers": _autoscaler,
    "events": _event,
}
