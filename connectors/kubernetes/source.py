"""Keeps a cluster's state up to date in the background. No answer waits for it."""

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
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0


class Kubernetes:
    def __init__(self, settings: KubernetesSettings, clock: Callable[[], float] = time.time) -> None:
        """Checks the settings; asks no server yet. If it is not to be read, its state stays empty."""
        self.settings, self.state, self._clock = settings, ClusterState(settings.cluster), clock
        self.api: Api | None = None
        if settings.is_asked_for:
            self.api = Api(settings)
        elif settings.enabled is None and runs_in_a_pod():
            with suppress(InputError):  # the extra is not installed
                self.api = Api(settings)
        self._tried = {resource: threading.Event() for resource in self._resources()} if self.api else {}
        self._failures: dict[Resource, RcaError] = {}
        self._stopped = threading.Event()

    def start(self) -> None:
        for resource in self._tried:
            threading.Thread(target=self._follow, args=(resource,), name=resource.plural, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        if self.api:
            self.api.close()

    def wait(self, seconds: float) -> bool:
        """Whether everything has been listed once, or has failed."""
        deadline = time.monotonic() + seconds
        return all(tried.wait(deadline - time.monotonic()) for tried in self._tried.values())

    def read_once(self) -> list[str]:
        """For a command: waits a little for the lists that `start` began, stops, and gives the failures."""
        late = [] if self.wait(_COMMAND_SECONDS) else [f"not all was read within {_COMMAND_SECONDS} s."]
        self.stop()
        return [*self.failures(), *late] if self.settings.is_asked_for else []

    def failures(self) -> list[str]:
        """Without a role, all are refused, and one line says so."""
        failures = list(self._failures.copy().values())
        said = sorted({str(each) for each in failures if not isinstance(each, Forbidden)})
        if refused := sorted(
            {f"{each.verb} {each.what}" for each in failures if isinstance(each, Forbidden)}
        ):
            said.append(f"no permission to {', '.join(refused)}. See docs/how-to/kubernetes.md.")
        return said

    def _resources(self) -> Iterator[Resource]:
        for namespace in self.settings.namespaces or ("",):
            for group, plurals in RESOURCES.items():
                for plural in plurals:
                    if not (namespace and plural == "nodes"):
                        yield Resource(group, plural, namespace, "type=Warning" if plural == "events" else "")

    def _follow(self, resource: Resource) -> None:
        pause, version = _SHORTEST_PAUSE, ""
        while not self._stopped.is_set():
            began = time.monotonic()
            try:
                version = version or self._list(resource)
                self._tried[resource].set()
                version = self._watch(resource, version)
            except Expired:
                version = ""
            except Exception as error:  # the status page must tell, rather than the thread end
                unknown = SourceError(f"reading {resource.plural} failed with {type(error).__name__}.")
                self._failures[resource], version = error if isinstance(error, RcaError) else unknown, ""
                self._tried[resource].set()
            pause = (
                _SHORTEST_PAUSE
                if time.monotonic() - began > _LONGEST_PAUSE
                else min(2 * pause, _LONGEST_PAUSE)
            )
            self._stopped.wait(pause / 2)

    def _list(self, resource: Resource) -> str:
        assert self.api
        found, version = list[Digest](), ""
        for objects, version in self.api.pages(resource):  # noqa: B007
            found += filter(None, (_digested(resource, one) for one in objects))
        self.state.listed(resource.plural, resource.namespace, found, self._clock())
        return version

    def _watch(self, resource: Resource, version: str) -> str:
        assert self.api
        with self.api.watching(resource, version) as events:
            self._failures.pop(resource, None)
            for happening, one in events:
                if self._stopped.is_set():
                    break
                version = one["metadata"]["resourceVersion"]
                if happening != "BOOKMARK" and (found := _digested(resource, one)):
                    self.state.watched(found, self._clock(), happening == "DELETED")
        return version


def _digested(resource: Resource, one: dict[str, Any]) -> Digest | None:
    """One odd object must not hide all others of its kind."""
    try:
        return digest(resource.plural, one)
    except (KeyError, TypeError, AttributeError, ValueError):
        log.warning(
            "Left out %s of the %s, which has an unknown form.", one["metadata"]["name"], resource.plural
        )
        return None
