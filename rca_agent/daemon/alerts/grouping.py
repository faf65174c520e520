"""Which alerts belong together.

An incident collects ties from its alerts and its report. A new alert joins it if it seeks one of them.
"""

from collections import defaultdict
from collections.abc import Mapping

from connectors.context import Context
from connectors.names import format_series, parse_series
from connectors.pods import workload_of
from rca_agent.report.model import Report
from rca_agent.window.series import describe

Labels = Mapping[str, str]
# name -> (own namespace, other entity as the context writes it)
Neighbours = Mapping[str, set[tuple[str, str]]]

_SEVERITIES = {
    "critical": 0, "page": 0, "fatal": 0, "error": 1, "high": 1, "major": 1,
    "warning": 3, "warn": 3, "minor": 3, "low": 4, "info": 4, "none": 4,
}  # fmt: skip
_EXPORTER_JOBS = ("kube-state-metrics", "kubelet", "cadvisor", "node-exporter")
_WORKLOAD_LABELS = ("deployment", "statefulset", "daemonset", "job_name", "node")


def severity(labels: Labels) -> int:
    """0 is the worst. An unknown severity comes before a warning."""
    return _SEVERITIES.get(labels.get("severity", "").lower(), 2)


def scope(labels: Labels) -> dict[str, str]:
    """The labels, without those that name the exporter instead of what the alert is about.

    A source knows more, but is not asked here: an acknowledgement must not wait for a refresh.
    """
    job = labels.get("job", "")
    exporter = set()
    if any(name in job for name in _EXPORTER_JOBS):
        exporter = {"job", "service", "endpoint", "instance"}
    if "kube-state-metrics" in job and any(label in labels for label in _WORKLOAD_LABELS):
        exporter |= {"pod", "container"}
    if "node-exporter" in job:
        exporter = {"job", "service", "endpoint", "pod", "container", "namespace"}
    return {key: value for key, value in labels.items() if key not in exporter}


def subject(labels: Labels) -> str | None:
    """The entity that the alert names, if any."""
    about = scope(labels)
    entity = describe([format_series("ALERTS", about)])[0].entity
    return entity if entity in (*about.values(), workload_of(about.get("pod", ""))) else None


def neighbours(context: Context) -> Neighbours:
    """Who calls whom, and who runs where, in both directions."""
    found = defaultdict(set)
    for pair in (*context.calls, *((place.entity, place.node) for place in context.placement)):
        for one, other in (pair, pair[::-1]):
            namespace, name = _split(one)
            found[name].add((namespace, other))
    return dict(found)


def alert_ties(labels: Labels, known: Neighbours) -> tuple[set[str], set[str]]:
    """The ties that an alert brings to its incident, and those by which it looks for one."""
    cluster, namespace, name = labels.get("cluster", ""), scope(labels).get("namespace", ""), subject(labels)
    rule = _tie("rule", cluster, namespace, labels.get("alertname", ""))
    inside, whole = _tie("inside", cluster, namespace), _tie("whole", cluster, namespace)
    if name is None:
        return ({rule, inside, whole}, {rule, inside}) if namespace else ({rule}, {rule})
    own = _tie("entity", cluster, namespace, name)
    near = [_split(other) for home, other in known.get(name, ()) if not home or namespace in ("", home)]
    beside = {
        _tie("entity", cluster, space, other) for home, other in near for space in (home, home or namespace)
    }
    return {rule, inside, own}, {rule, whole, own, *beside}


def report_ties(report: Report, labels: Labels) -> set[str]:
    """Ties for later alerts on the first cause and on its victims."""
    if report.top_cause is None:
        return set()
    ties = set()
    for evidence in (*report.top_cause.evidence[:1], *report.affected):
        home = parse_series(evidence.series)[1].get("namespace") or labels.get("namespace", "")
        for namespace in (home, ""):
            ties.add(_tie("entity", labels.get("cluster", ""), namespace, _split(evidence.entity)[1]))
    return ties


def _split(entity: str) -> tuple[str, str]:
    namespace, name = ["", *entity.split("/")][-2:]
    return namespace, name


def _tie(*parts: str) -> str:
    return repr(parts)
