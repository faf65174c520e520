"""Roles say what a label stands for, since exporters use different labels for the same thing."""

from typing import Literal

Role = Literal[
    "cluster", "namespace", "pod", "workload", "replicaset", "service", "exporter", "instance", "container",
    "runs_on", "node", "machine", "server", "server_namespace", "server_port", "server_hint",
    "server_system", "mentions", "queue", "consumes", "probe", "site", "component", "job",
    "claim", "autoscaler", "batch_job", "endpoints",
]  # fmt: skip
# Kubernetes's objects that stand for a workload. The first one present counts.
OBJECTS: tuple[Role, ...] = ("claim", "autoscaler", "batch_job", "endpoints")
Roles = dict[Role, list[str]]  # for each role, the labels that may hold it; the first one present counts
Attributes = dict[Role, str]  # for each role, its value in one series

# What scrape configs usually attach. Without honor_labels, a series' own labels are renamed to exported_*.
TARGET: Roles = {
    "namespace": ["k8s_namespace_name", "exported_namespace", "namespace", "kubernetes_namespace"],
    "pod": ["k8s_pod_name", "exported_pod", "pod", "kubernetes_pod_name", "pod_name"],
    "service": [
        "service_name",
        "service",
        "application",
        "app",
        "app_kubernetes_io_name",
        "exported_job",
        "job",
    ],
    "instance": ["exported_instance", "instance"],
    "runs_on": ["k8s_node_name", "node", "kubernetes_node"],
}
CLUSTER = ["cluster", "k8s_cluster_name"]
# The roles of a caller have no pod or instance, so that a call is summed over its replicas.
CALLER: Roles = {"namespace": TARGET["namespace"], "service": TARGET["service"]}
