"""Queries who owns each pod, where it runs, and what each scrape target is.

The results are joined here, because in PromQL a single duplicate series makes a join fail.
"""

import re
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain

from connectors.entity_names import Address
from connectors.pods import workload_of
from connectors.prometheus.api.client import Client
from connectors.prometheus.api.session import CONNECTIONS
from connectors.prometheus.naming.directory import NEW_TARGET, Directory, service_of_slice
from connectors.prometheus.naming.targets import TargetType, host_of
from connectors.prometheus.profiles.roles import CLUSTER, TARGET, Roles
from connectors.prometheus.profiles.systems import SHARED, SYSTEMS

_PLACE_ROLES: Roles = {"cluster": CLUSTER, "namespace": ["exported_namespace", "namespace"]}
_NODE_ZONE = ("label_topology_kubernetes_io_zone", "label_failure_domain_beta_kubernetes_io_zone")
_TARGET_ZONE = ("topology_kubernetes_io_zone", "availability_zone", "zone")
_PROVIDER_ZONE = re.compile(r"(?:aws|gce)://[^/]*/([^/]+)/.+")
_LABELS = {
    "kube_pod_owner": "pod, exported_pod, owner_kind, owner_name",
    "kube_pod_info": (
        "pod, exported_pod, node, exported_node, host_ip, pod_ip, created_by_kind, created_by_name"
    ),
    "kube_replicaset_owner": "replicaset, owner_name",
    "kube_job_owner": "job_name, owner_name",
    "kube_endpoint_address": "endpoint, exported_endpoint, ip",
    "kube_endpointslice_endpoints": "endpointslice, targetref_name",
    "kube_pod_spec_volumes_persistentvolumeclaims_info": "pod, exported_pod, persistentvolumeclaim",
    "kube_horizontalpodautoscaler_info": "horizontalpodautoscaler, scaletargetref_name",
    "kube_node_info": "node, exported_node, provider_id",
    "kube_node_labels": ", ".join(("node", "exported_node", *_NODE_ZONE)),
    "node_uname_info": ", ".join(("instance", "nodename", "node", "pod", *_TARGET_ZONE)),
    "machine_cpu_cores": ", ".join(("instance", "node", "kubernetes_io_hostname", *_TARGET_ZONE)),
}
# A proxy's metric, and the labels of a back end and of one of its servers.
_MEMBERS = {
    "haproxy_server_current_sessions": ("proxy", "server"),
    "nginxplus_upstream_server_state": ("upstream", "server"),
    "nginx_vts_upstream_requests_total": ("upstream", "backend"),
}
# A store's metric, and the labels that may name who is connected.
_CLIENTS = dict.fromkeys(("pg_stat_activity_count", "cnpg_backends_total"), ("application_name", "usename"))
# The scrape's own `instance`, which `up` has too, even where the exporter sets another.
_TARGET_ROLES: Roles = {"cluster": CLUSTER, **TARGET, "instance": ["instance"]}
_ANY_EXPORTER = re.compile(r"(?!jmx_)\w+exporter_build_info")  # the JMX exporter runs inside its application
_MARKER_LIFETIME = 3600  # seconds; a dead exporter leaves only `up`, which must still be attributed
_NO_OWNER = ("", "<none>")

Rows = list[dict[str, str]]


@dataclass(frozen=True)
class Ownership:
    """The label sets of the metrics that describe pods, machines and targets."""

    rows: dict[str, Rows]  # by metric
    markers: dict[str, TargetType]  # metrics that say what their target is

    def record_in(self, directory: Directory) -> None:
        self._record_owners(directory)
        self._record_services(directory)
        self._record_machines(directory)
        self._record_zones(directory)
        self._record_targets(directory)
        directory.clients = [
            (directory.attributes(row, _TARGET_ROLES), row[label])
            for metric, labels in _CLIENTS.items()
            for row in self.rows.get(metric, ())
            for label in row.keys() & labels
        ]

    def _record_machines(self, directory: Directory) -> None:
        nodes: dict[Address, set[str]] = defaultdict(set)
        machines = {}
        for pod, row in self._keyed_rows("kube_pod_info", "pod", directory):
            if node := _original(row, "node"):
                nodes[pod].add(node)
                machines[pod[0], node] = machines[pod[0], row.get("host_ip", node)] = node
        for pod, names in nodes.items():
            directory.version += directory.nodes_of.get(pod, names) != names
            directory.nodes_of[pod] = frozenset(names)
        # A machine that was known only by its address now has a name.
        machines |= {
            key: machines[key[0], old] for key, old in directory.machines.items() if (key[0], old) in machines
        }
        machines |= self._names_of_machines(directory, {**directory.machines, **machines})
        directory.update(directory.machines, machines)

    def _record_zones(self, directory: Directory) -> None:
        """More reliable sources come later and win.

        A target label of kube-state-metrics is only its own zone.
        """
        found: list[tuple[str, str, str]] = []
        for metric in ("machine_cpu_cores", "node_uname_info"):
            for (cluster, _, instance), row in self._keyed_rows(metric, "instance", directory):
                host = _first(row, ("node", "kubernetes_io_hostname")) or host_of(instance)
                node = directory.machines.get((cluster, instance)) or directory.machines.get((cluster, host))
                found.append((cluster, node or host, _first(row, _TARGET_ZONE)))
        for (cluster, _, node), row in self._keyed_rows("kube_node_info", "node", directory):
            if provider := _PROVIDER_ZONE.fullmatch(row.get("provider_id", "")):
                found.append((cluster, node, provider[1]))
        for (cluster, _, node), row in self._keyed_rows("kube_node_labels", "node", directory):
            found.append((cluster, node, _first(row, _NODE_ZONE)))
        directory.zones |= {(cluster, node): zone for cluster, node, zone in found if zone}

    def _record_services(self, directory: Directory) -> None:
        """Map each Service and volume claim to a workload, if all its pods belong to the same one."""
        at_address = defaultdict(set)
        for pod, row in self._keyed_rows("kube_pod_info", "pod", directory):
            at_address[pod[0], pod[1], row.get("pod_ip")].add(pod[2])
        behind: dict[Address, set[str]] = defaultdict(set)
        mounting = defaultdict(set)
        for service, row in self._keyed_rows("kube_endpoint_address", "endpoint", directory):
            pods = at_address[service[0], service[1], row.get("ip", "")]
            behind[service] |= pods if len(pods) == 1 else set()  # an address is used again by later pods
        for key, row in self._keyed_rows("kube_endpointslice_endpoints", "endpointslice", directory):
            behind[key[0], key[1], service_of_slice(key[2])].add(row.get("targetref_name", ""))
        for pod, row in self._keyed_rows(
            "kube_pod_spec_volumes_persistentvolumeclaims_info", "pod", directory
        ):
            mounting[pod[0], pod[1], row.get("persistentvolumeclaim", "")].add(pod[2])
        tables = directory.workloads
        for table, users in ((tables["endpoints"], behind), (tables["claim"], mounting)):
            owners = {
                key: {directory.owners.get((key[0], key[1], pod)) or workload_of(pod) for pod in pods if pod}
                for key, pods in users.items()
            }
            directory.update(table, {key: min(names) for key, names in owners.items() if len(names) == 1})

    def _record_targets(self, directory: Directory) -> None:
        directory.guessed.discard(NEW_TARGET)
        for metric, target_type in self.markers.items():
            for row in self.rows[metric]:
                instance = row.get("instance", "")
                # A multi-target exporter has its target as the instance.
                probed = instance if metric == "probe_success" or "://" in instance else ""
                subject_address = row.get("target" if target_type.system == SHARED else "server") or probed
                directory.set_target_type(
                    directory.attributes(row, _TARGET_ROLES),
                    replace(target_type, subject_address=subject_address),
                )
        members = defaultdict(set)
        for metric, (backend, server) in _MEMBERS.items():
            for key, row in self._keyed_rows(metric, backend, directory):
                members[key[0], key[2]].add(row.get(server, ""))
        directory.update(directory.members, members)

    def _record_owners(self, directory: Directory) -> None:
        jobs = directory.workloads["batch_job"]
        for key, row in self._keyed_rows("kube_replicaset_owner", "replicaset", directory):
            owner = row.get("owner_name", "")
            directory.record(directory.replica_sets, key, key[2] if owner in _NO_OWNER else owner)
        for key, row in self._keyed_rows("kube_job_owner", "job_name", directory):
            owner = row.get("owner_name", "")
            directory.record(jobs, key, _without_schedule_time(key[2]) if owner in _NO_OWNER else owner)
        autoscalers = self._keyed_rows(
            "kube_horizontalpodautoscaler_info", "horizontalpodautoscaler", directory
        )
        scaled = {key: name for key, row in autoscalers if (name := row.get("scaletargetref_name"))}
        directory.update(directory.workloads["autoscaler"], scaled)
        owners = {}
        for metric, prefix in (("kube_pod_info", "created_by"), ("kube_pod_owner", "owner")):
            for pod, row in self._keyed_rows(metric, "pod", directory):
                if (name := row.get(f"{prefix}_name", "")) not in _NO_OWNER:
                    owners[pod] = row.get(f"{prefix}_kind", "").lower(), name  # Azure folds case
        for pod, (kind, name) in owners.items():
            key = (pod[0], pod[1], name)
            if kind == "replicaset":
                name = directory.replica_sets.get(key) or name.rpartition("-")[0] or name
            elif kind == "job":
                name = jobs.get(key) or _without_schedule_time(name)
            elif kind == "node":  # a static pod
                name = pod[2].removesuffix(f"-{name}")
            directory.record(directory.owners, pod, name)
            directory.guessed.discard(pod)

    def _names_of_machines(
        self, directory: Directory, known: dict[tuple[str, str], str]
    ) -> dict[tuple[str, str], str]:
        """Name the machine of each node_exporter.

        Kubernetes' name is preferred, then a host name that is unique.
        """
        exporters = list(self._keyed_rows("node_uname_info", "instance", directory))
        hosts = Counter((key[0], row.get("nodename")) for key, row in dict(exporters).items())
        kubernetes = {node for nodes in directory.nodes_of.values() for node in nodes}
        names = {}
        for (cluster, namespace, instance), row in exporters:
            host, nodename = host_of(instance), row.get("nodename", "")
            candidates = (
                row.get("node"),
                min(directory.nodes_of.get((cluster, namespace, row.get("pod", "")), [""])),
                known.get((cluster, host)) if known.get((cluster, host)) in kubernetes else "",
                nodename if hosts[cluster, nodename] == 1 else instance,
            )
            names[cluster, instance] = name = next(filter(None, candidates), host)
            names.setdefault((cluster, host), name)
        return names

    def _keyed_rows(
        self, metric: str, label: str, directory: Directory
    ) -> list[tuple[Address, dict[str, str]]]:
        """Return a metric's label sets, each with its cluster, its namespace and the value of `label`."""
        rows = ((directory.attributes(row, _PLACE_ROLES), row) for row in self.rows.get(metric, ()))
        return [
            ((attrs["cluster"], attrs.get("namespace", ""), _original(row, label)), row)
            for attrs, row in rows
        ]


def read_ownership(client: Client, metrics: frozenset[str], start: float, end: float) -> Ownership:
    """Query the whole period, so that pods that a rollout removed still have an owner."""
    place, target = (
        ", ".join(dict.fromkeys(chain(*roles.values()))) for roles in (_PLACE_ROLES, _TARGET_ROLES)
    )
    seconds, markers = int(end - start) + 300, _markers(metrics)
    wanted = {metric: (f"{place}, {labels}", seconds) for metric, labels in _LABELS.items()}
    wanted |= {metric: (", ".join((place, *labels)), seconds) for metric, labels in _MEMBERS.items()}
    wanted |= {metric: (", ".join((target, *labels)), seconds) for metric, labels in _CLIENTS.items()}
    wanted |= dict.fromkeys(markers, (f"{target}, server, target", seconds + _MARKER_LIFETIME))

    def read(metric: str) -> Rows:
        labels, span = wanted[metric]
        answer = client.instant(f"count by({labels})(last_over_time({metric}[{span}s]))", end)
        return sorted((each.metric for each in answer), key=lambda row: sorted(row.items()))

    present = [metric for metric in wanted if metric in metrics]
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return Ownership(dict(zip(present, pool.map(read, present), strict=True)), markers)


def _markers(metrics: frozenset[str]) -> dict[str, TargetType]:
    markers = {
        metric: TargetType(name, exporter=metric in system.exporter)
        for name, system in SYSTEMS.items()
        for metric in (*system.exporter, *system.native)
        if metric in metrics
    }
    others = sorted(filter(_ANY_EXPORTER.fullmatch, metrics))
    return dict.fromkeys(others, TargetType("", exporter=True)) | markers


def _original(row: dict[str, str], label: str) -> str:
    """Return a label as the exporter set it. The scrape renames it if the target has one of the same name."""
    return row.get(f"exported_{label}") or row.get(label, "")


def _first(row: dict[str, str], labels: tuple[str, ...]) -> str:
    return next(filter(None, map(row.get, labels)), "")


def _without_schedule_time(job: str) -> str:
    """Remove the time that a CronJob adds to the names of its Jobs."""
    return re.sub(r"-\d{8,}$", "", job)
