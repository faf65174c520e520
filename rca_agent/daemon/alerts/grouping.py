"""What an alert's labels say before any analysis."""

from collections.abc import Mapping

from connectors.exporters import (
    INFRASTRUCTURE_EXPORTERS,
    KUBE_STATE_METRICS,
    NODE_EXPORTER,
)
from connectors.names import format_series
from connectors.pods import workload_of
from rca_agent.window.series import describe

Labels = Mapping[str, str]

_SEVERITIES = {
    "critical": 0, "page": 0, "fatal": 0, "error": 1, "high": 1, "major": 1,
    "warning": 3, "warn": 3, "minor": 3, "low": 4, "info": 4, "none": 4,
}  # fmt: skip
_WORKLOAD_LABELS = ("deployment", "statefulset", "daemonset", "job_name", "node")


def severity(labels: Labels) -> int:
    """A rank in which 0 is the most severe. An unknown severity ranks just above a warning."""
    return _SEVERITIES.get(labels.get("severity", "").lower(), 2)


def scope(labels: Labels) -> dict[str, str]:
    """The labels, without those that name the exporter instead of what the alert is about.

    A source could tell more, but is not asked, since an acknowledgement must not wait for a refresh.
    """
    job = labels.get("job", "")
    exporter = set()
    if any(name in job for name in INFRASTRUCTURE_EXPORTERS):
        exporter = {"job", "service", "endpoint", "instance"}
    if KUBE_STATE_METRICS in job and any(label in labels for label in _WORKLOAD_LABELS):
        exporter |= {"pod", "container"}
    if NODE_EXPORTER in job:
        exporter = {"job", "service", "endpoint", "pod", "container", "namespace"}
    return {key: value for key, value in labels.items() if key not in exporter}


def condition(labels: Labels) -> dict[str, str] | None:
    """The labels that survive a restart of the exporter, or None if the exporter's own are not known."""
    job = labels.get("job", "")
    return scope(labels) if KUBE_STATE_METRICS in job or NODE_EXPORTER in job else None


def subject(labels: Labels) -> str | None:
    """The entity that the alert names, if any."""
    about = scope(labels)
    entity = describe([format_series("ALERTS", about)])[0].entity
    return entity if entity in (*about.values(), workload_of(about.get("pod", ""))) else None
