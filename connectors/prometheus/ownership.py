"""Ask who owns each pod and where it runs. The joins are here, as in PromQL one duplicate fails them."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from connectors.prometheus.client import Client
from connectors.prometheus.directory import Address, Directory, host_of
from connectors.prometheus.profiles import CLUSTER, Roles

_WHOSE: Roles = {"cluster": CLUSTER, "namespace": ["exported_namespace", "namespace"]}
_LABELS = {
    "kube_pod_owner": "pod, exported_pod, owner_kind, owner_name",
    "kube_pod_info": "pod, exported_pod, node, exported_node, host_ip, created_by_kind, created_by_name",
    "kube_replicaset_owner": "replicaset, owner_name",
    "kube_job_owner": "job_name, owner_name",
    "node_uname_info": "instance, nodename, node, pod",
}
_NO_OWNER = ("", "<none>")

Rows = list[dict[str, str]]


@dataclass(frozen=True)
class Ownership:
    rows: dict[str, Rows]  # by metric

    def teach(self, directory: Directory) -> None:
        self._teach_owners(directory)
        nodes: dict[Address, set[str]] = defaultdict(set)
        machines = {}
        for pod, row in self._about("kube_pod_info", "pod", directory):
            if node := _own(row, "node"):
                nodes[pod].add(node)
                machines[pod[0], node] = machines[pod[0], row.get("host_ip", node)] = node
        for pod, names in nodes.items():
            directory.version += directory.nodes_of.get(pod, names) != names
            directory.nodes_of[pod] = frozenset(names)
        # A machine that was known only by its address now has a name.
        machines |= {
            key: machines[key[0], old] for key, old in directory.machines.items() if (key[0], old) in machines
        }
        machines |= self._exporters(directory, {**directory.machines, **machines})
        directory.version += any(directory.machines.get(key) != name for key, name in machines.items())
        directory.machines.update(machines)

    def _teach_owners(self, directory: Directory) -> None:
        for key, row in self._about("kube_replicaset_owner", "replicaset", directory):
            owner = row.get("owner_name", "")
            directory.record(directory.replica_sets, key, key[2] if owner in _NO_OWNER else owner)
        jobs = {
            key: row.get("owner_name", "")
            for key, row in self._about("kube_job_owner", "job_name", directory)
        }
        owners = {}
        for metric, prefix in (("kube_pod_info", "created_by"), ("kube_pod_owner", "owner")):
            for pod, row in self._about(metric, "pod", directory):
                if (name := row.get(f"{prefix}_name", "")) not in _NO_OWNER:
                    owners[pod] = row.get(f"{prefix}_kind"), name
        for pod, (kind, name) in owners.items():
            key = (pod[0], pod[1], name)
            if kind == "ReplicaSet":
                name = directory.replica_sets.get(key) or name.rpartition("-")[0] or name
            elif kind == "Job":
                name = jobs[key] if jobs.get(key, "") not in _NO_OWNER else re.sub(r"-\d{8,}$", "", name)
            elif kind == "Node":  # a static pod
                name = pod[2].removesuffix(f"-{name}")
            directory.record(directory.owners, pod, name)
            directory.guessed.discard(pod)

    def _exporters(
        self, directory: Directory, known: dict[tuple[str, str], str]
    ) -> dict[tuple[str, str], str]:
        """Kubernetes' name for a machine wins. A host name serves only if one exporter alone reports it."""
        exporters = list(self._about("node_uname_info", "instance", directory))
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

    def _about(self, metric: str, label: str, directory: Directory) -> list[tuple[Address, dict[str, str]]]:
        rows = ((directory.clues(row, _WHOSE), row) for row in self.rows.get(metric, ()))
        return [
            ((clues["cluster"], clues.get("namespace", ""), _own(row, label)), row) for clues, row in rows
        ]


def read_ownership(client: Client, metrics: frozenset[str], start: float, end: float) -> Ownership:
    """Over the whole stretch, so that the pods that a rollout removed keep their owner."""
    whose = ", ".join(label for labels in _WHOSE.values() for label in labels)
    rows = {}
    for metric in metrics.intersection(_LABELS):
        query = f"count by({whose}, {_LABELS[metric]})(last_over_time({metric}[{int(end - start) + 300}s]))"
        rows[metric] = sorted(
            (each.metric for each in client.instant(query, end)), key=lambda row: sorted(row.items())
        )
    return Ownership(rows)


def _own(row: dict[str, str], label: str) -> str:
    return row.get(f"exported_{label}") or row.get(label, "")
