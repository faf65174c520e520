"""Watches the API server's objects and events, and keeps their current state and every change."""

import json
import threading
import time
from contextlib import suppress

import msgspec
import requests

from lab.kubernetes.api_server import Manifest
from lab.kubernetes.cluster import Cluster

# Never Secrets.
_RESOURCES = {
    "api/v1": "namespaces nodes pods services configmaps events persistentvolumeclaims",
    "apis/apps/v1": "deployments replicasets statefulsets",
    "apis/batch/v1": "cronjobs jobs",
    "apis/autoscaling/v2": "horizontalpodautoscalers",
    "apis/discovery.k8s.io/v1": "endpointslices",
    "apis/networking.k8s.io/v1": "ingresses",
}
_A_WEEK = 604_800


class Change(msgspec.Struct, frozen=True):
    """A watch event, with the time at which it came."""

    time: float
    type: str  # ADDED, MODIFIED or DELETED
    object: Manifest


class Objects:
    def __init__(self, cluster: Cluster) -> None:
        self.changes: list[Change] = []
        self._broken = False
        self._now: dict[str, Manifest] = {}
        for group, resources in _RESOURCES.items():
            for resource in resources.split():
                watch = cluster.get(f"/{group}/{resource}?watch=1&timeoutSeconds={_A_WEEK}", stream=True)
                threading.Thread(target=self._follow, args=(watch,), daemon=True).start()

    def now(self) -> list[Manifest]:
        if self._broken:
            raise RuntimeError("a watch has ended, so the objects are out of date")
        return list(self._now.values())

    def _follow(self, watch: requests.Response) -> None:
        with suppress(requests.RequestException):  # the cluster has ended
            for line in filter(None, watch.iter_lines(chunk_size=None)):
                change = Change(round(time.time(), 3), **json.loads(line))
                metadata = change.object["metadata"]
                metadata.pop("managedFields", None)
                if machine := change.object.get("status", {}).get("nodeInfo"):
                    machine.update(machineID="", systemUUID="", bootID="")  # they are the real machine's
                self.changes.append(change)
                if change.type == "DELETED":
                    self._now.pop(metadata["uid"], None)
                else:
                    self._now[metadata["uid"]] = change.object
        self._broken = True
