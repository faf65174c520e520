"""Reads the settings of a pod template, and the addresses and ConfigMaps that it names."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

from connectors.kubernetes.addresses import Address, addresses_in
from connectors.redaction.text import redact

Json = Mapping[str, Any]

REST_OF_TEMPLATE = "pod template"


def settings_of(template: Json) -> dict[str, str | int]:
    """Returns each setting as a text that may be shown or as a hash. A container's are `container: name`."""
    pod, annotations = template["spec"], template.get("metadata", {}).get("annotations", {})
    settings = {
        sys.intern(f"{container['name']}: {name}"): value
        for container in _containers(pod)
        for name, value in _container_settings(container)
    }
    if restarted := annotations.get("kubectl.kubernetes.io/restartedAt"):
        settings["time of restart"] = hash(restarted)
    settings["ConfigMaps"] = sys.intern(" ".join(sorted({name for name, _ in config_maps_of(template)})))
    return settings | {REST_OF_TEMPLATE: hash(repr((pod, annotations)))}


def addresses_of(template: Json) -> Iterator[Address]:
    for container in _containers(template["spec"]):
        words = [*container.get("command", ()), *container.get("args", ())]
        for before, word in zip(["", *words], words, strict=False):
            yield from addresses_in(before if before.startswith("-") and "=" not in before else "", word)
        for variable in container.get("env", ()):
            yield from addresses_in(variable["name"], variable.get("value", ""))


def config_maps_of(template: Json) -> Iterator[tuple[str, str]]:
    """Yields (ConfigMap, key) pairs, with "" as the key where the whole ConfigMap is read."""
    for container in _containers(template["spec"]):
        for variable in container.get("env", ()):
            if source := variable.get("valueFrom", {}).get("configMapKeyRef"):
                yield source.get("name", ""), source["key"]
        whole = (each["configMapRef"] for each in container.get("envFrom", ()) if "configMapRef" in each)
        yield from ((source.get("name", ""), "") for source in whole)
    for volume in template["spec"].get("volumes", ()):
        for part in volume.get("projected", {}).get("sources") or [volume]:
            if source := part.get("configMap"):
                yield from (
                    (source.get("name", ""), item["key"]) for item in source.get("items", [{"key": ""}])
                )


def _containers(pod: Json) -> list[Json]:
    return [*pod["containers"], *pod.get("initContainers", ())]


def _container_settings(container: Json) -> Iterator[tuple[str, str | int]]:
    yield "image", container.get("image", "")
    for bound in ("limit", "request"):
        for resource, amount in container.get("resources", {}).get(f"{bound}s", {}).items():
            yield f"{resource} {bound}", sys.intern(str(amount))
    for purpose in ("readiness", "liveness", "startup"):
        if probe := container.get(f"{purpose}Probe"):
            yield f"{purpose} probe", hash(repr(probe))
            if path := probe.get("httpGet", {}).get("path"):
                yield f"{purpose} probe's path", redact(path)
    if "command" in container or "args" in container:
        yield "command", hash(repr((container.get("command"), container.get("args"))))
    yield from ((f"variable {each['name']}", hash(repr(each))) for each in container.get("env", ()))
