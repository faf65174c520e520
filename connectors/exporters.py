"""How the names of jobs, Services and pods show that they belong to an exporter."""

import re

KUBE_STATE_METRICS, NODE_EXPORTER = "kube-state-metrics", "node-exporter"
CONTAINER_EXPORTERS = ("kubelet", "cadvisor")
# These report on all workloads or on a machine, so their own name in a label does not say what is affected.
INFRASTRUCTURE_EXPORTERS = (*CONTAINER_EXPORTERS, KUBE_STATE_METRICS, NODE_EXPORTER)

ANY_NODE_EXPORTER = re.compile(NODE_EXPORTER.replace("-", "[-_]?"))
_INFRASTRUCTURE = "|".join((*INFRASTRUCTURE_EXPORTERS, ANY_NODE_EXPORTER.pattern))
# The whole name of an exporter that reports on many entities, with any prefix that a chart adds.
SHARED_EXPORTER = re.compile(rf"(.*[-_/])?({_INFRASTRUCTURE}|blackbox([-_].*)?)")
# A part of a job's name that says how series are scraped, and not whose they are.
SCRAPE_ONLY_NAME = re.compile(rf"{_INFRASTRUCTURE}|kubernetes-(pods|nodes|service)")
_EXPORTER_AFFIX = re.compile(
    r"((-prometheus-[a-z]+|(?<=kafka)-lag)?[-_]exporter)+([-_]targets)?$"
    r"|^prometheus-(?=.*exporter$)|^(exporters?|collectd)$"
)


def without_exporter(name: str) -> str:
    """Return `orders-db` for `orders-db-exporter`. Any other name is returned as it is."""
    return _EXPORTER_AFFIX.sub("", name)
