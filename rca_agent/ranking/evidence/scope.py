"""What an alert without a series is about, going by its labels."""

from collections.abc import Mapping

from connectors.pods import workload_of
from rca_agent.window.window import Window


def entities_in_scope(window: Window, scope: Mapping[str, str]) -> set[str]:
    """Return the entities that the labels select, or none if they narrow nothing down.

    A label that fits no series is ignored.
    """
    series = window.series
    for label in ("cluster", "namespace"):
        if label in scope:
            series = [one for one in series if one.labels.get(label) == scope[label]] or series
    named = [
        scope.get(label, "") for label in ("service", "workload", "deployment", "statefulset", "daemonset")
    ]
    named += [
        workload_of(scope.get("pod", "")),
        *(scope.get(label, "") for label in ("node", "instance", "job")),
    ]
    for name in filter(None, named):
        entity = window.entities.name((scope.get("cluster", ""), scope.get("namespace", ""), name))
        if entity in window.by_entity:
            return {entity}
    return {one.entity for one in series} if len(series) < len(window.series) else set()
