"""Find the series behind an alert, and say whom the alert is about."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from connectors.errors import InputError
from connectors.prometheus import promql
from connectors.prometheus.catalog import ANYTHING
from connectors.prometheus.client import Client
from connectors.prometheus.directory import Clues, Directory, host_of
from connectors.prometheus.matrix import Floats, Grid, labels_of
from connectors.prometheus.profiles import Roles
from connectors.prometheus.rules import Watched, rule_of, watched_by

_ROLES: Roles = {
    **ANYTHING.roles,
    "namespace": [
        "destination_workload_namespace",
        "destination_service_namespace",
        *ANYTHING.labels["namespace"],
    ],
    "service": [
        "destination_service_name",
        "server",
        "exported_service",
        "container_label_com_docker_compose_service",
        *ANYTHING.labels["service"],
    ],
}
# These report on others, so their name in an alert does not say who is ill.
_REPORTER = re.compile(
    r"kubelet|cadvisor|kube-state-metrics|node[-_]?exporter|kubernetes-(pods|nodes|service)"
)
_RECENT_SECONDS = 600
_MAX_CANDIDATES = 2000


@dataclass(frozen=True)
class Found:
    name: str
    query: str
    labels: dict[str, str]  # of the series, and what else the rule and the alert say about its owner
    values: Floats


def find_series(
    client: Client, labels: Mapping[str, str], expression: str | None, grid: Grid
) -> Found | None:
    if expression and (found := _search(client, labels, expression, grid, set())):
        return found
    # A rule's own labels may have overwritten those of the series.
    rule = rule_of(labels, client.alert_rules())
    if rule is None or (expression and not rule.labels):
        return None
    return _search(client, labels, expression or rule.query, grid, set(rule.labels or ()))


def scope_of(labels: Mapping[str, str], directory: Directory) -> dict[str, str]:
    clues = _clues(labels, directory)
    cluster, instance = clues["cluster"], clues.get("instance", "")
    node = directory.machines.get((cluster, instance))
    if "pod" in clues and node and re.search(r"node-?exporter", clues["pod"]):
        del clues["pod"]
    if "pod" not in clues and "workload" not in clues:
        if not node and "service" not in clues:
            node = clues.get("runs_on") or directory.machines.get((cluster, host_of(instance)))
        if node:
            return _present({"cluster": cluster, "node": node})
    if "workload" in clues or _REPORTER.search(labels.get("job", "")):
        clues.pop("instance", None)
    if clues.keys().isdisjoint(("pod", "workload", "service")):
        address = directory.address(clues)
        if address is None or not directory.knows(address):
            clues.pop("instance", None)
    return _present(directory.labels(clues) or {"cluster": cluster, "namespace": clues.get("namespace", "")})


def evaluate(client: Client, query: str, grid: Grid) -> list[Found]:
    """Every series of a person's query. A rule may be pasted whole, since its threshold is removed."""
    for watched in watched_by(query):
        if (size := client.count(watched.query, grid.end)) > _MAX_CANDIDATES:
            raise InputError(f"the query gives {size:,} series. Narrow it with labels, or sum them.")
        if matching := _matching(client, watched.query, {}, grid):
            return [found for each in matching if (found := _choose([each], watched, {}))]
    return []


def _clues(labels: Mapping[str, str], directory: Directory) -> Clues:
    telling = {
        name: value
        for name, value in labels.items()
        if name not in _ROLES["service"] or not _REPORTER.search(value)
    }
    if "kube-state-metrics" in telling.get("pod", "") and "exported_pod" not in telling:
        del telling["pod"]
    clues = directory.clues(telling, _ROLES)
    if not directory.has_cluster(clues["cluster"]):  # an external label, which local series do not carry
        clues["cluster"] = directory.clues({}, {})["cluster"]
    return clues


def _present(labels: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in labels.items() if value}


def _search(
    client: Client, alert: Mapping[str, str], expression: str, grid: Grid, ignored: set[str]
) -> Found | None:
    labels = {name: value for name, value in alert.items() if name not in {"alertname", *ignored}}
    candidates = watched_by(expression)
    if len(candidates) > 1:
        size = min(grid.size, max(1, int(_RECENT_SECONDS / grid.step)))
        recent = grid.part(grid.size - size, size)
        candidates.sort(key=lambda each: not _matching(client, each.condition, labels, recent))
    for watched in candidates:
        matching = _matching(client, watched.query, labels, grid)
        if matching:
            return _choose(matching, watched, alert)
    return None


def _matching(
    client: Client, query: str, labels: dict[str, str], grid: Grid
) -> list[tuple[dict[str, str], Floats]]:
    """An alert also carries external labels, so a series without a label matches as well."""
    narrowed = promql.narrow(query, [promql.one_of(name, (value, "")) for name, value in labels.items()])
    size = client.count(narrowed, grid.end)
    if size > _MAX_CANDIDATES:
        return []
    matrix = client.range(narrowed, grid, size)
    return [
        (series, row)
        for series, row in zip(map(labels_of, matrix.keys), matrix.values, strict=True)
        if all(labels.get(name, value) == value for name, value in series.items()) and not np.isnan(row).all()
    ]


def _choose(
    matching: list[tuple[dict[str, str], Floats]], watched: Watched, alert: Mapping[str, str]
) -> Found | None:
    """Of several that match, only one whose labels are all in the alert will do."""
    exact = [each for each in matching if each[0].keys() - {"__name__"} <= alert.keys()]
    if len(exact or matching) > 1:
        return None
    series, values = (exact or matching)[0]
    query = promql.narrow(watched.query, [promql.one_of(name, [value]) for name, value in series.items()])
    return Found(watched.name, query, {**watched.labels, **alert, **series}, values)
