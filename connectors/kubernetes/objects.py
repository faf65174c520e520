"""Reduces an object to the digest that is kept of it. Values of ConfigMaps and variables are never kept."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from connectors.kubernetes import pod_templates
from connectors.kubernetes.addresses import Address, addresses_in
from connectors.kubernetes.pod_templates import Json

Key = tuple[str, str, str]  # plural, namespace, name

WORKLOADS = "deployments", "statefulsets", "daemonsets", "cronjobs"
_STUCK_REASONS = {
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


class Problem(NamedTuple):
    kind: str  # of the change that it is reported as
    detail: str
    since: float | None  # None if the object does not say


# Each setting is a text that may be shown, or else the hash of its value.
Settings = Mapping[str, str | int]
_NONE: Mapping[str, Any] = {}


@dataclass(frozen=True, slots=True)
class Digest:
    key: Key
    owner: Key | None = None  # of an event, what it is about; of an EndpointSlice, a ready pod
    created: float = 0.0
    edited: float | None = None  # the last time, by whoever owns its spec or data
    settings: Settings = field(default_factory=lambda: _NONE)
    problems: tuple[Problem, ...] = ()
    node: str = ""
    zone: str = ""  # of a node
    serves: str = ""  # of an EndpointSlice that has a ready pod, its Service
    labels: Mapping[str, str] = field(default_factory=lambda: _NONE)  # pods' labels, or a Service's selector
    ports: tuple[int, ...] = ()  # of a Service
    addresses: Mapping[str, frozenset[Address]] = field(default_factory=lambda: _NONE)  # by a ConfigMap's key
    reads: frozenset[tuple[str, str]] = frozenset()  # ConfigMaps, each with a key, or "" for all of it


def digest(plural: str, manifest: Json) -> Digest:
    metadata = manifest["metadata"]
    namespace = sys.intern(metadata.get("namespace", ""))
    owners = (each for each in metadata.get("ownerReferences", ()) if each.get("controller"))
    edits = (
        each.get("time")
        for each in metadata.get("managedFields", ())
        if {"f:spec", "f:data"} & each.get("fieldsV1", {}).keys()
    )
    base = Digest(
        (plural, namespace, metadata["name"]),
        next((_key(each, namespace) for each in owners), None),
        _seconds(metadata.get("creationTimestamp")) or 0.0,
        _seconds(max(filter(None, edits), default=None)),
    )
    return _DIGESTS[plural](base, manifest) if plural in _DIGESTS else base


def _workload(base: Digest, manifest: Json) -> Digest:
    spec = manifest["spec"]
    template = spec.get("jobTemplate", {}).get("spec", spec)["template"]
    settings = pod_templates.settings_of(template)
    if base.key[0] == "replicasets":  # only the record of a rollout
        return replace(base, settings=settings)
    return replace(
        base,
        settings=settings | ({"replicas": str(spec["replicas"])} if "replicas" in spec else {}),
        labels=template.get("metadata", {}).get("labels", {}),
        addresses={"": frozenset(pod_templates.addresses_of(template))},
        reads=frozenset(pod_templates.config_maps_of(template)),
    )


def _config_map(base: Digest, manifest: Json) -> Digest:
    data = manifest.get("data", {})
    addresses = {key: found for key, value in data.items() if (found := addresses_in(key, value))}
    hashes = {key: hash(value) for key, value in {**data, **manifest.get("binaryData", {})}.items()}
    return replace(base, settings=hashes, addresses=addresses)


def _service(base: Digest, manifest: Json) -> Digest:
    spec = manifest["spec"]
    selector, ports = spec.get("selector", {}), spec.get("ports", ())
    settings = {
        "selector": ",".join(f"{name}={value}" for name, value in sorted(selector.items())),
        "ports": ",".join(f"{each['port']}:{each.get('targetPort', '')}" for each in ports),
    }
    return replace(base, settings=settings, labels=selector, ports=tuple(each["port"] for each in ports))


def _endpoint_slice(base: Digest, manifest: Json) -> Digest:
    """Keeps the first ready endpoint. One whose readiness is not given counts as ready."""
    for each in manifest.get("endpoints") or ():
        if each.get("conditions", {}).get("ready", True):
            service = manifest["metadata"].get("labels", {}).get("kubernetes.io/service-name", "")
            pod = each.get("targetRef") or {"kind": "Service", "name": service}
            return replace(base, owner=_key(pod, base.key[1]), serves=service)
    return base


def _pod(base: Digest, manifest: Json) -> Digest:
    name, status, problems = base.key[2], manifest.get("status", {}), []
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        for state in (container.get("lastState", {}), container.get("state", {})):
            if (ended := state.get("terminated", {})).get("reason") == "OOMKilled":
                problems.append(Problem("oom_kill", f"pod {name}", _seconds(ended.get("finishedAt"))))
        if (reason := container.get("state", {}).get("waiting", {}).get("reason")) in _STUCK_REASONS:
            problems.append(Problem("waiting", f"pod {name} in {reason}", None))
    node = "" if status.get("phase") in ("Succeeded", "Failed") else manifest["spec"].get("nodeName", "")
    return replace(base, problems=tuple(problems), node=sys.intern(node))


def _node(base: Digest, manifest: Json) -> Digest:
    problems = (
        Problem(
            "node_condition", f"{each['type']} is {each['status']}", _seconds(each.get("lastTransitionTime"))
        )
        for each in manifest.get("status", {}).get("conditions", ())
        if (each["type"] == "Ready" and each["status"] != "True")
        or (each["type"].endswith(("Pressure", "Unavailable")) and each["status"] == "True")
    )
    zone = manifest["metadata"].get("labels", {}).get("topology.kubernetes.io/zone", "")
    return replace(base, problems=tuple(problems), zone=zone)


def _autoscaler(base: Digest, manifest: Json) -> Digest:
    problems = (
        Problem(
            "autoscaler_limit",
            f"{manifest['spec']['maxReplicas']} replicas",
            _seconds(each.get("lastTransitionTime")),
        )
        for each in manifest.get("status", {}).get("conditions") or ()
        if each.get("reason") == "TooManyReplicas" and each["status"] == "True"
    )
    return replace(
        base, owner=_key(manifest["spec"]["scaleTargetRef"], base.key[1]), problems=tuple(problems)
    )


def _event(base: Digest, manifest: Json) -> Digest:
    """Keeps an event's reason but never its message, which may quote what a probe printed."""
    about, reason = manifest["involvedObject"], manifest.get("reason")
    # A pod that starts or ends fails its readiness probe as a matter of course.
    if reason not in _EVENTS or (
        reason == "Unhealthy" and not manifest.get("message", "").startswith("Liveness")
    ):
        return base
    kind, detail = _EVENTS[reason]
    times = (
        manifest.get("firstTimestamp"),
        manifest.get("series", {}).get("lastObservedTime") or manifest.get("lastTimestamp"),
    )
    message = detail.format(name=about.get("name"))
    problems = tuple(
        Problem(kind, message, at) for at in [_seconds(time) for time in times if time] or [base.created]
    )
    return replace(base, owner=_key(about, about.get("namespace", "")), problems=problems)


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
