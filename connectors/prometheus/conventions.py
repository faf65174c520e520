"""Profiles for an application's own metrics, made from what their names say."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from connectors.prometheus.profiles import CALLER, TARGET, Profile, Requests
from connectors.prometheus.signals import first_metric, select

# Runtimes, the monitoring stack, and exporters of which a built-in profile already reads the telling part.
_NOT_AN_APPLICATION = re.compile(
    r"(go|python|nodejs|jvm|dotnet|process|promhttp|scrape|net_conntrack|prometheus|alertmanager|rca_agent|grafana"
    r"|thanos|cortex|loki|tempo|otelcol|vm|vmagent|vmalert|container|machine|node|kube|kubelet|kubeproxy|apiserver"
    r"|apiextensions|aggregator|authentication|authorization|scheduler|workqueue|rest_client|storage_operation|csi"
    r"|prober|controller_runtime|istio|pilot|envoy|traces|nginx_ingress_controller|pg|postgres_exporter|mysql|redis"
    r"|hikaricp|grpc_server)_|.*:"  # the colon marks recording rules, which are smoothed copies
)
_LOAD_GAUGE = re.compile(
    r"(in_?flight|in_?progress|queue_(length|size|depth)|backlog|pending|_lag)(_[a-z]+)?$"
)
_TELLING = re.compile(r"duration|latency|seconds|error|fail|timeout|request|quer|queue")
_OUTGOING = re.compile(r"client|upstream|downstream|outbound|outgoing|dependency|backend|call")
_CALLEE_LABELS = (
    "server",
    "callee",
    "dependency",
    "upstream",
    "downstream",
    "backend",
    "peer",
    "target",
    "destination",
)
_STATUS_LABELS = ("code", "status", "status_code", "http_status", "result", "outcome")
_FAILED = '=~"(?i)5..|err(or)?|fail(ed|ure)?|timeout|server_error"'


@dataclass(frozen=True)
class Family:
    stem: str
    kind: Literal["histogram", "counter", "gauge"]
    metric: str  # the one whose series show the family's labels


def find_families(metrics: frozenset[str], profiles: Iterable[Profile]) -> list[Family]:
    """Those that no profile reads, the most telling first.

    Types come from names, as backfilled and remote-written series have no metadata.
    """
    taken: set[str | None] = set()
    for profile in profiles:
        taken.update(map(first_metric, profile.signals.values()))
        if requests := profile.requests:
            taken.update((requests.total, requests.failed, f"{requests.duration}_count"))
    families = []
    for metric in sorted(metrics.difference(taken)):
        stem, _, suffix = metric.rpartition("_")
        if _NOT_AN_APPLICATION.match(metric):
            continue
        if suffix == "count" and f"{stem}_sum" in metrics:
            families.append(Family(stem, "histogram", metric))
        elif suffix == "total":
            families.append(Family(stem, "counter", metric))
        elif suffix not in ("sum", "count", "bucket", "created") and _LOAD_GAUGE.search(metric):
            families.append(Family(metric, "gauge", metric))
    return sorted(families, key=lambda family: not _TELLING.search(family.stem))


def profile_for(family: Family, labels: frozenset[str]) -> Profile:
    """`labels` are those that the family's series carry."""
    stem = family.stem
    callees = [label for label in _CALLEE_LABELS if label in labels and _OUTGOING.search(stem)]
    errors = [label + _FAILED for label in _STATUS_LABELS if label in labels]
    timed = re.fullmatch(r"(.+?)(_duration|_latency)?_(seconds|milliseconds|ms)", stem)
    requests: Requests | None = None
    signals: dict[str, str] = {}
    if family.kind == "histogram" and timed:
        requests = Requests(
            duration=stem, milliseconds=timed[3] != "seconds", errors=errors, prefix=f"{timed[1]}_"
        )
    elif family.kind == "histogram":
        total, count = (f"sum by($by)($rate({select(stem + end)}[$window]))" for end in ("_sum", "_count"))
        signals = {f"{stem}_mean": f"{total} / {count}"}
    elif family.kind == "gauge":
        signals = {stem: f"sum by($by)(last_over_time({select(stem)}[$recent]))"}
    elif errors:
        requests = Requests(total=family.metric, errors=errors, prefix=re.sub(r"_?requests$", "", stem) + "_")
    else:
        rate = f"sum by($by)($rate({select(family.metric)}[$window]))"
        signals = {f"{stem}_per_second": rate}
    gives = ["calls"] if callees else ["requests"] if requests and "request" in stem else []
    roles = {**CALLER, "server": callees} if callees else TARGET
    return Profile(title="Application metrics", gives=gives, labels=roles, requests=requests, signals=signals)
