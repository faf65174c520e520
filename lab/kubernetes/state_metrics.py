"""Stands in for kube-state-metrics, which has no package: the real objects, under its documented names."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from string import ascii_letters

from lab.kubernetes.api_server import Manifest

Sample = tuple[str, Mapping[str, object], float]  # the name after `kube_KIND_`, further labels, value

_PHASES = "Pending", "Running", "Succeeded", "Failed", "Unknown"
_POD_REASONS = "Evicted", "NodeAffinity", "NodeLost", "Shutdown", "UnexpectedAdmissionError"
_UNITS = {"cpu": "core", "memory": "byte", "ephemeral-storage": "byte"}
_SUFFIXES = {
    **{suffix: 1000.0**power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGTPE", 1)},
}


def exposition(objects: Iterable[Manifest]) -> str:
    families: dict[str, list[str]] = defaultdict(list)
    for one in objects:
        kind, metadata = one["kind"].lower(), one["metadata"]
        identity = {"namespace": metadata.get("namespace"), kind: metadata["name"]}
        if kind == "job":
            identity["job_name"] = identity.pop("job")
        for name, labels, value in _SAMPLES[kind](one) if kind in _SAMPLES else ():
            pairs = ",".join(f"{k}={json.dumps(v)}" for k, v in (identity | dict(labels)).items() if v)
            families[f"kube_{kind}_{name}"].append(f"kube_{kind}_{name}{{{pairs}}} {float(value)}\n")
    return "".join(
        f"# TYPE {name} {'counter' if name.endswith('_total') else 'gauge'}\n{''.join(lines)}"
        for name, lines in families.items()
    )


def _pod(pod: Manifest) -> Iterator[Sample]:
    spec, status, uid = pod["spec"], pod["status"], {"uid": pod["metadata"]["uid"]}
    node, [(_, owner, _)] = {"node": spec.get("nodeName")}, _owner(pod)
    creator = {"created_by_kind": owner["owner_kind"], "created_by_name": owner["owner_name"]}
    yield "info", uid | node | creator | {"pod_ip": status.get("podIP"), "host_ip": status.get("hostIP")}, 1
    yield "owner", {**uid, **owner}, 1
    yield from (("status_phase", uid | {"phase": phase}, status["phase"] == phase) for phase in _PHASES)
    yield from (("status_reason", uid | {"reason": why}, status.get("reason") == why) for why in _POD_REASONS)
    for condition in status.get("conditions", ()):
        if condition["type"] == "Ready":
            yield from (
                ("status_ready", uid | {"condition": label}, value)
                for label, value in _condition_states(condition)
            )
    for volume in spec.get("volumes", ()):
        if claim := volume.get("persistentVolumeClaim"):
            names = {"volume": volume["name"], "persistentvolumeclaim": claim["claimName"]}
            yield "spec_volumes_persistentvolumeclaims_info", uid | names, 1
    for container in spec["containers"]:
        labels = uid | node | {"container": container["name"]}
        for bound in ("requests", "limits"):
            yield from _resources(
                f"container_resource_{bound}", labels, container["resources"].get(bound, {})
            )
    images = {container["name"]: container["image"] for container in spec["containers"]}
    for container in status.get("containerStatuses", ()):
        yield from _container(container, uid | {"container": container["name"]}, images[container["name"]])


def _container(status: Manifest, labels: dict[str, str], image: str) -> Iterator[Sample]:
    found = {
        "image": status["image"],
        "image_id": status["imageID"],
        "container_id": status.get("containerID"),
    }
    yield "container_info", labels | found | {"image_spec": image}, 1
    yield "container_status_ready", labels, status["ready"]
    yield "container_status_restarts_total", labels, status["restartCount"]
    for state in ("running", "waiting", "terminated"):
        yield f"container_status_{state}", labels, state in status["state"]
        if reason := status["state"].get(state, {}).get("reason"):
            yield f"container_status_{state}_reason", labels | {"reason": reason}, 1
    if last := status["lastState"].get("terminated"):
        yield "container_status_last_terminated_reason", labels | {"reason": last.get("reason")}, 1
        yield "container_status_last_terminated_exitcode", labels, last["exitCode"]


def _deployment(deployment: Manifest) -> Iterator[Sample]:
    yield "metadata_generation", {}, deployment["metadata"]["generation"]
    yield "spec_replicas", {}, deployment["spec"]["replicas"]
    yield "spec_paused", {}, deployment["spec"].get("paused", False)
    yield from _replicas(deployment, "ready", "available", "unavailable", "updated")
    for condition in deployment["status"].get("conditions", ()):
        for label, value in _condition_states(condition):
            yield "status_condition", {"condition": condition["type"], "status": label}, value


def _stateful_set(stateful: Manifest) -> Iterator[Sample]:
    yield "metadata_generation", {}, stateful["metadata"]["generation"]
    yield "replicas", {}, stateful["spec"]["replicas"]
    yield from _replicas(stateful, "ready", "available", "current", "updated")
    for which in ("current", "update"):
        yield f"status_{which}_revision", {"revision": stateful["status"].get(f"{which}Revision")}, 1


def _replicas(workload: Manifest, *states: str) -> Iterator[Sample]:
    status = workload["status"]
    yield "status_observed_generation", {}, status.get("observedGeneration", 0)
    yield "status_replicas", {}, status.get("replicas", 0)
    yield from ((f"status_replicas_{state}", {}, status.get(f"{state}Replicas", 0)) for state in states)


def _job(job: Manifest) -> Iterator[Sample]:
    yield from _owner(job)
    yield from ((f"status_{how}", {}, job["status"].get(how, 0)) for how in ("active", "succeeded", "failed"))


def _node(node: Manifest) -> Iterator[Sample]:
    status = node["status"]
    addresses = {address["type"]: address["address"] for address in status["addresses"]}
    version = status["nodeInfo"]["kubeletVersion"]
    yield "info", {"internal_ip": addresses["InternalIP"], "kubelet_version": version}, 1
    zone = node["metadata"]["labels"].get("topology.kubernetes.io/zone")
    yield "labels", {"label_topology_kubernetes_io_zone": zone}, 1
    for condition in status["conditions"]:
        for label, value in _condition_states(condition):
            yield "status_condition", {"condition": condition["type"], "status": label}, value


def _endpoint_slice(slice: Manifest) -> Iterator[Sample]:
    yield "info", {"addresstype": slice["addressType"]}, 1
    for endpoint in slice.get("endpoints") or ():
        target = {
            f"targetref_{key}": value for key, value in endpoint.get("targetRef", {}).items() if key != "uid"
        }
        states = {state: str(value).lower() for state, value in endpoint["conditions"].items()}
        place = {"endpoint_nodename": endpoint.get("nodeName"), "endpoint_zone": endpoint.get("zone")}
        yield "endpoints", target | states | place | {"address": endpoint["addresses"][0]}, 1


def _owner(one: Manifest) -> Iterator[Sample]:
    [owner] = one["metadata"].get("ownerReferences", [{}])
    controls = "true" if owner else None
    yield (
        "owner",
        {"owner_kind": owner.get("kind"), "owner_name": owner.get("name"), "owner_is_controller": controls},
        1,
    )


def _resources(name: str, labels: Mapping[str, object], amounts: Mapping[str, str]) -> Iterator[Sample]:
    for resource, amount in amounts.items():
        number = amount.rstrip(ascii_letters)
        unit = "byte" if resource.startswith("hugepages-") else _UNITS.get(resource, "integer")
        described = {**labels, "resource": re.sub(r"\W", "_", resource), "unit": unit}
        yield name, described, float(number) * _SUFFIXES[amount.removeprefix(number)]


def _condition_states(condition: Manifest) -> list[tuple[str, bool]]:
    return [(truth, condition["status"].lower() == truth) for truth in ("true", "false", "unknown")]


_SAMPLES: dict[str, Callable[[Manifest], Iterable[Sample]]] = {
    "pod": _pod,
    "deployment": _deployment,
    "replicaset": _owner,
    "statefulset": _stateful_set,
    "job": _job,
    "cronjob": lambda cron: [("status_active", {}, len(cron["status"].get("active", ())))],
    "node": _node,
    "service": lambda service: [("info", {"cluster_ip": service["spec"].get("clusterIP")}, 1)],
    "endpointslice": _endpoint_slice,
    "configmap": lambda config: [
        ("metadata_resource_version", {}, int(config["metadata"]["resourceVersion"]))
    ],
}
