"""Finds the entity that an alert is about, among those that have series."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from connectors.protocol import Batch
from rca_agent.daemon.alerts import grouping
from rca_agent.daemon.incident import Alert
from rca_agent.report import words
from rca_agent.window.series import Series, describe

_NAMESPACE_LABELS = ("namespace", "server_namespace", "client_namespace")


@dataclass(frozen=True)
class Subjects:
    batch: Batch
    scope: Callable[[Alert], Mapping[str, str]]

    def of_series(self, name: str) -> str:
        return self._series[name].entity

    def of_alert(self, alert: Alert) -> str:
        """The entity that the alert's labels name, or "" if it has no series."""
        namespace, name = self.named_by(alert)
        if not name or self._is_unknown(namespace):
            return ""
        found = self._entities_by_bare_name.get(name, [])
        fitting = [one for one in found if f"/{one}".endswith(f"/{namespace}/{name}")]
        return min(fitting or found, default="")

    def named_by(self, alert: Alert) -> tuple[str, str]:
        """The namespace and the entity's name in the alert's labels. Either may be empty."""
        scope = self.scope(alert)
        return scope.get("namespace", ""), grouping.subject(scope) or ""

    def missing(self, alert: Alert) -> str | None:
        """In words, what the alert's labels name and the data does not have."""
        namespace, name = self.named_by(alert)
        if self._is_unknown(namespace):
            return f"namespace {words.name(namespace)}"
        return f"series of {words.name(name)}" if name and name not in self._entities_by_bare_name else None

    def _is_unknown(self, namespace: str) -> bool:
        """Data without any namespaces rules none out."""
        return bool(namespace and self._namespaces and namespace not in self._namespaces)

    @cached_property
    def _series(self) -> dict[str, Series]:
        return {one.name: one for one in describe(self.batch.frame.columns, self.batch.context.series)}

    @cached_property
    def _entities_by_bare_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for entity in {one.entity for one in self._series.values()}:
            found.setdefault(entity.rpartition("/")[2], []).append(entity)
        return found

    @cached_property
    def _namespaces(self) -> set[str]:
        all_labels = [one.labels for one in self._series.values()]
        return {labels[name] for labels in all_labels for name in _NAMESPACE_LABELS if name in labels}
