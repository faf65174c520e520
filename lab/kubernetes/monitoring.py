"""Has Prometheus find its targets through the API server, and label them as kube-prometheus does."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lab.kubernetes.cluster import Cluster
from lab.kubernetes.objects import Objects
from lab.kubernetes.state_metrics import exposition
from lab.programs import UNPACKED
from lab.rig.site import Site
from lab.standin import Reply, serve

Job = dict[str, Any]

_META = "__meta_kubernetes_"
# kube-prometheus drops some of cAdvisor's metrics too. The disks here lie in memory, so theirs go.
_CADVISOR_METRICS = (
    "container_(cpu_(usage_seconds|cfs_.*periods)_total|memory_(working_set_bytes|rss|cache|failcnt)"
    "|oom_events_total|network_(receive|transmit)_(bytes|errors|packets_dropped)_total)"
)


def watch(site: Site, cluster: Cluster) -> None:
    """Add the cluster's scrape jobs, and record its objects, events and containers' logs."""
    site.prometheus = str(UNPACKED / "upstream/bin/prometheus")  # Debian's cannot ask an API server
    objects = Objects(cluster)
    site.journals["objects"] = objects.changes
    for node in cluster.nodes:
        site.logs.follow(f"{node.folder}/pods/*/*/*.log", _log_labels, lambda line: line.split(" ", 3)[-1])
    text = {"Content-Type": "text/plain; version=0.0.4"}
    url = site.enter_context(serve(lambda _: Reply(200, exposition(objects.now()).encode(), text)))
    state = {"targets": [url.removeprefix("http://")], "labels": {"container": "kube-rbac-proxy-main"}}
    site.scrape_configs += [
        {"job_name": "kube-state-metrics", "honor_labels": True, "static_configs": [state]},
        _services(cluster),
        _kubelet(cluster, "/metrics", "kubelet_(volume_stats_.*_bytes|running_.*|evictions)"),
        _kubelet(cluster, "/metrics/cadvisor", _CADVISOR_METRICS),
        _node_exporters(cluster),
    ]


def _services(cluster: Cluster) -> Job:
    """Return the job that a ServiceMonitor for every port named `metrics` would generate."""
    copied = {"namespace": "namespace", "service": "service_name", "job": "service_name", "pod": "pod_name"}
    copied |= {"container": "pod_container_name", "endpoint": "endpoint_port_name"}
    keep = {"source_labels": [f"{_META}endpoint_port_name"], "regex": "metrics", "action": "keep"}
    ended = {"source_labels": [f"{_META}pod_phase"], "regex": "Failed|Succeeded", "action": "drop"}
    return _discovering(cluster, "services", "endpoints", [keep, ended, *_copying(copied)])


def _kubelet(cluster: Cluster, path: str, kept: str) -> Job:
    fixed = {"job": "kubelet", "service": "kubelet", "namespace": "kube-system", "endpoint": "https-metrics"}
    address = {"source_labels": ["__address__"], "target_label": "instance"}
    labels = [address, *_copying({"node": "node_name"}), *_setting(fixed | {"metrics_path": path})]
    return _discovering(cluster, f"kubelet{path}", "node", labels) | {
        "scheme": "https",
        "metrics_path": path,
        "tls_config": {"insecure_skip_verify": True},  # a kubelet signs its own certificate
        "honor_labels": True,
        "honor_timestamps": False,  # or a dead container's series would linger for five minutes
        "metric_relabel_configs": [{"source_labels": ["__name__"], "regex": kept, "action": "keep"}],
    }


def _node_exporters(cluster: Cluster) -> Job:
    port = {"source_labels": [f"{_META}node_address_InternalIP"], "replacement": "$1:9100"}
    fixed = {
        "namespace": "monitoring",
        "service": "node-exporter",
        "endpoint": "https",
        "container": "kube-rbac-proxy",
    }
    return _discovering(
        cluster, "node-exporter", "node", [port | {"target_label": "__address__"}, *_setting(fixed)]
    )


def _discovering(cluster: Cluster, name: str, role: str, relabeling: list[Any]) -> Job:
    discovery = {"role": role, "kubeconfig_file": str(cluster.kubeconfig)}
    return {"job_name": name, "kubernetes_sd_configs": [discovery], "relabel_configs": relabeling}


def _copying(sources: Mapping[str, str]) -> list[Job]:
    return [{"source_labels": [_META + source], "target_label": label} for label, source in sources.items()]


def _setting(values: Mapping[str, str]) -> list[Job]:
    return [{"replacement": value, "target_label": label} for label, value in values.items()]


def _log_labels(file: Path) -> dict[str, str]:
    namespace, pod, _ = file.parents[1].name.split("_")
    return {"namespace": namespace, "pod": pod, "container": file.parent.name}
