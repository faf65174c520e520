"""Keeps a cluster's state up to date in background threads, so that no analysis waits for it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from connectors.errors import InputError, RcaError, SourceError
from connectors.kubernetes.api import Api, Expired, Forbidden, Resource
from connectors.kubernetes.connection import runs_in_a_pod
from connectors.kubernetes.objects import Digest, digest
from connectors.kubernetes.settings import KubernetesSettings
from connectors.kubernetes.state import ClusterState

log = logging.getLogger(__name__)

# Never Secrets. The chart's role grants exactly these.
RESOURCES = {
    "api/v1": ("nodes", "pods", "services", "configmaps", "events"),
    "apis/apps/v1": ("deployments", "replicasets", "statefulsets", "daemonsets"),
    "apis/batch/v1": ("cronjobs", "jobs"),
    "apis/autoscaling/v2": ("horizontalpodautoscalers",),
    "apis/discovery.k8s.io/v1": ("endpointslices",),
}
_COMMAND_SECONDS = 10
_MIN_PAUSE, _MAX_PAUSE = 1.0, 60.0


class Kubernetes:
    def __init__(self, settings: KubernetesSettings, clock: Callable[[], float] = time.time) -> None:
        """Checks the settings without contacting a server. If the source is off, its state stays empty."""
        self.settings, self.state, self._clock = settings, ClusterState(settings.cluster), clock
        self.api: Api | None = None
        if settings.is_asked_for:
            self.api = Api(settings)
        elif settings.enabled is None and runs_in_a_pod():
            with suppress(InputError):  # the extra is not installed
                self.api = Api(settings)
        self._first_attempts = (
            {resource: threading.Event() for resource in self._resources()} if self.api else {}
        )
        self._failures: dict[Resource, RcaError] = {}
        self._stopped = threading.Event()

    def start(self) -> None:
        for resource in self._first_attempts:
            threading.Thread(target=self._follow, args=(resource,), name=resource.plural, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        if self.api:
            self.api.close()

    def wait(self, seconds: float) -> bool:
        """Waits until every resource has been listed once or has failed. Returns False on a time-out."""
        deadline = time.monotonic() + seconds
        return all(attempt.wait(deadline - time.monotonic()) for attempt in self._first_attempts.values())

    def read_once(self) -> list[str]:
        """Waits briefly for the lists that `start` began, stops, and returns the failures. For commands."""
        late = [] if self.wait(_COMMAND_SECONDS) else [f"not all was read within {_COMMAND_SECONDS} s."]
        self.stop()
        return [*self.failures(), *late] if self.settings.is_asked_for else []

    def failures(self) -> list[str]:
        """Returns a message for each current failure. All missing permissions share one message."""
        failures = list(self._failures.copy().values())
        messages = sorted({str(each) for each in failures if not isinstance(each, Forbidden)})
        if refused := sorted(
            {f"{each.verb} {each.what}" for each in failures if isinstance(each, Forbidden)}
        ):
            messages.append(f"no permission to {', '.join(refused)}. See docs/how-to/kubernetes.md.")
        return messages

    def _resources(self) -> Iterator[Resource]:
        for namespace in self.settings.namespaces or ("",):
            for group, plurals in RESOURCES.items():
                for plural in plurals:
                    if not (namespace and plural == "nodes"):
                        yield Resource(group, plural, namespace, "type=Warning" if plural == "events" else "")

    def _follow(self, resource: Resource) -> None:
        pause, version = _MIN_PAUSE, ""
        while not self._stopped.is_set():
            began = time.monotonic()
            try:
                version = version or self._list(resource)
                self._first_attempts[resource].set()
                version = self._watch(resource, version)
            except Expired:
                version = ""
            except Exception as error:  # the thread must go on, and the status page shows the failure
                unknown = SourceError(f"reading {resource.plural} failed with {type(error).__name__}.")
                self._failures[resource], version = error if isinstance(error, RcaError) else unknown, ""
                self._first_attempts[resource].set()
            pause = _MIN_PAUSE if time.monotonic() - began > _MAX_PAUSE else min(2 * pause, _MAX_PAUSE)
            self._stopped.wait(pause / 2)

    def _list(self, resource: Resource) -> str:
        assert self.api
        found, version = list[Digest](), ""
        for objects, version in self.api.pages(resource):  # noqa: B007
            found += filter(None, (_digested(resource, manifest) for manifest in objects))
        self.state.listed(resource.plural, resource.namespace, found, self._clock())
        return version

    def _watch(self, resource: Resource, version: str) -> str:
        assert self.api
        with self.api.watching(resource, version) as events:
            self._failures.pop(resource, None)
            for event_type, manifest in events:
                if self._stopped.is_set():
                    break
                version = manifest["metadata"]["resourceVersion"]
                if event_type != "BOOKMARK" and (found := _digested(resource, manifest)):
                    self.state.watched(found, self._clock(), event_type == "DELETED")
        return version


def _digested(resource: Resource, manifest: dict[str, Any]) -> Digest | None:
    """Returns the digest, or None for a malformed object, which must not hide the others of its kind."""
    try:
        return digest(resource.plural, manifest)
    except (KeyError, TypeError, AttributeError, ValueError):
        log.warning(
            "Left out %s of the %s, which has an unknown form.", manifest["metadata"]["name"], resource.plural
        )
        return None
