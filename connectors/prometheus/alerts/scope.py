"""Finds the entity that the labels of an alert, or of its series, are about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from connectors.context import SeriesInfo
from connectors.exporters import ANY_NODE_EXPORTER, KUBE_STATE_METRICS, SCRAPE_ONLY_NAME
from connectors.prometheus.discovery.planner import ANY_QUERY
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.naming.directory import Directory
from connectors.prometheus.naming.series import identify_raw
from connectors.prometheus.naming.targets import host_of
from connectors.prometheus.profiles.roles import CLUSTER, TARGET, Attributes, Roles

_ROLES: Roles = {
    **ANY_QUERY.roles,
    "namespace": [
        "destination_workload_namespace",
        "destination_service_namespace",
        *ANY_QUERY.labels["namespace"],
    ],
    "service": [
        "destination_service_name",
        "server",
        "exported_service",
        "container_label_com_docker_compose_service",
        *ANY_QUERY.labels["service"],
        "sloth_service",
    ],
    "workload": [*ANY_QUERY.labels["workload"], "groupname"],
}
# Other exporters use these labels too, so they count only if nothing else is named and the object is known.
_OBJECTS: Roles = {
    "namespace": _ROLES["namespace"],
    "autoscaler": ["horizontalpodautoscaler", "hpa"],
    "batch_job": ["job_name", "cronjob"],
    "endpoints": ["endpointslice", "exported_endpoint", "endpoint"],
}
_TARGET: Roles = {"cluster": CLUSTER, **TARGET}
OWNER_LABELS = tuple(
    dict.fromkeys(label for labels in _ROLES.values() for label in labels if label.isidentifier())
)


@dataclass(frozen=True)
class ResolvedOwner:
    labels: dict[str, str]  # as fetched series carry them
    info: SeriesInfo = field(default_factory=SeriesInfo)
    known: bool = False  # the entity occurs among the fetched series
    exporter: "ResolvedOwner | None" = None  # if the scrape target is an exporter, the exporter itself

    @property
    def names_an_entity(self) -> bool:
        return not self.labels.keys().isdisjoint(("service", "node", "server"))

    @property
    def whole(self) -> "ResolvedOwner":
        """The same owner without the labels that name one replica."""
        return replace(
            self,
            labels={name: value for name, value in self.labels.items() if name not in ("pod", "instance")},
        )


def resolve_owner(
    metric: str, labels: Mapping[str, str], directory: Directory, signals: Sequence[Signal]
) -> ResolvedOwner:
    """Return the owner of a raw series. The profile that reads its metric is asked first."""
    local = {
        name: value for name, value in labels.items() if name != "cluster" or directory.has_cluster(value)
    }
    probe = metric.startswith("probe_") or directory.probed(_attributes(labels, directory))
    readings = [
        identify_raw(directory, metric, local, signals),
        (scope_of(labels, directory), SeriesInfo(role="probe" if probe else None)),
    ]
    owners = [
        ResolvedOwner(named, info, _is_known(named, directory)) for named, info in filter(None, readings)
    ]
    owner = max(owners, key=lambda owner: owner.known)
    itself = directory.exporter(directory.attributes(local, _TARGET)) if metric == "up" else {}
    return replace(owner, exporter=ResolvedOwner(_present(itself)) if itself else None)


def _is_known(named: Mapping[str, str], directory: Directory) -> bool:
    namespace = named.get("server_namespace") or named.get("namespace", "")
    name = named.get("server") or named.get("service", "")
    return "node" in named or directory.knows((named.get("cluster", ""), namespace, name))


def scope_of(labels: Mapping[str, str], directory: Directory) -> dict[str, str]:
    """Return the labels by which fetched series name the entity of an alert."""
    attrs = _attributes(labels, directory)
    if directory.probed(attrs):
        return _present(directory.labels(attrs))
    cluster, instance = attrs["cluster"], attrs.get("instance", "")
    if attrs.keys().isdisjoint(("pod", "workload", "service", "claim")):
        about: Attributes = {**directory.attributes(labels, _OBJECTS), "cluster": cluster}
        if workload := directory.labels(about):
            return _present(workload)
    node = directory.machines.get((cluster, instance))
    if "pod" in attrs and node and ANY_NODE_EXPORTER.search(attrs["pod"]):
        del attrs["pod"]
    if attrs.keys().isdisjoint(("pod", "workload", "claim")):
        if not node and "service" not in attrs:
            node = attrs.get("runs_on") or directory.machines.get((cluster, host_of(instance)))
        if node:
            return _present({"cluster": cluster, "node": node})
    if "workload" in attrs or SCRAPE_ONLY_NAME.search(labels.get("job", "")):
        attrs.pop("instance", None)
    if attrs.keys().isdisjoint(("pod", "workload", "service", "claim")):
        address = directory.address(attrs)
        if address is None or not directory.knows(address):
            attrs.pop("instance", None)
    return _present(directory.labels(attrs) or {"cluster": cluster, "namespace": attrs.get("namespace", "")})


def _attributes(labels: Mapping[str, str], directory: Directory) -> Attributes:
    relevant = {
        name: value
        for name, value in labels.items()
        if name not in _ROLES["service"] or not SCRAPE_ONLY_NAME.search(value)
    }
    if "client" not in labels and "job" in relevant:  # `server` is then a database or a proxy's member
        relevant.pop("server", None)
    if KUBE_STATE_METRICS in relevant.get("pod", "") and "exported_pod" not in relevant:
        del relevant["pod"]
    attrs = directory.attributes(relevant, _ROLES)
    if not directory.has_cluster(attrs["cluster"]):  # an external label, which local series do not carry
        attrs["cluster"] = directory.attributes({}, {})["cluster"]
    return attrs


def _present(labels: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in labels.items() if value}
