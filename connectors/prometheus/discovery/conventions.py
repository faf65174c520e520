"""Infers profiles for an application's own metrics from their names and labels."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from connectors.context import Unit
from connectors.prometheus.discovery.sampling import SeriesStats
from connectors.prometheus.profiles.model import Profile, Requests
from connectors.prometheus.profiles.query import Query
from connectors.prometheus.profiles.roles import CALLER, TARGET, Role, Roles
from connectors.prometheus.profiles.spelling import Spelling
from connectors.prometheus.profiles.systems import (
    CATEGORY_OF_WORD,
    SYSTEM_OF_WORD,
    SYSTEMS,
    category_of,
    words_of,
)
from connectors.prometheus.profiles.templates import first_metric
from connectors.prometheus.promql import select

# Runtimes, the monitoring stack, and exporters whose useful metrics a built-in profile already reads.
NOT_AN_APPLICATION = re.compile(
    r"(go|python|nodejs|jvm|dotnet|erlang|promhttp|scrape|net_conntrack|prometheus|alertmanager|rca_agent"
    r"|grafana|thanos|cortex|loki|tempo|jaeger|otelcol|otel|vm|vmagent|vmalert|container|cadvisor|node|kube"
    r"|kubernetes|kubelet|kubeproxy|apiserver|apiextensions|namedprocess|django_http"
    r"|k8s_(pod|node|container|volume)|cnpg_(backends|collector|pg)|coredns_(dns|cache|health|kubernetes)"
    r"|etcd_(debugging|disk|mvcc|network|snap|grpc)"
    r"|windows_(cpu|cs|logical_disk|physical_disk|memory|net|os|system|service)"
    r"|system_(cpu|memory|disk|filesystem|network|paging|processes)"
    r"|workqueue|rest_client|storage_operation|csi|prober|controller_runtime|istio|pilot|envoy|traces|haproxy|nginx(?!_http_)"
    r"|nginxplus|traefik|probe|blackbox|pgbouncer|collectd_memcached|telemetry_scrape|hikaricp|grpc_(server|client)"
    r"|flask_http_request|\w*exporter|\w+_jaeger_tracer)_"
    r"|process_(cpu|runtime|network|io|disk|context|paging|pressure|uptime|reductions|major|minor|\w*voluntary)_"
    r"|.*:"  # the colon marks recording rules, which are smoothed copies
)
# Both a store's exporter and its clients use these prefixes. Only the job tells which it is.
_STORE_PREFIX = re.compile(r"(pg|postgres|mysql|mongodb|elasticsearch|redis|memcached|rabbitmq|kafka)_")
# Likewise, both Kubernetes' control plane and applications use these.
_CONTROL_PLANE_PREFIX = re.compile(r"(aggregator|authentication|authorization|scheduler)_")
_TIME_GAUGE = re.compile(
    r"(?!.*(start|last|max|limit|timeout|target|threshold|config))"
    r".*(latency|duration|delay|(response|query|request|processing|wait|load)_time)_(seconds|milliseconds|ms)"
)
_IN_USE = re.compile(r"_(in_?use|active|busy|used|checked_out|acquired)(?=_|$)")
_LOAD_GAUGE = re.compile(
    r"(in_?flight|in_?progress|active_requests|queue_(length|size|depth)|queued|backlog|pending|waiting|_lag"
    rf"|(pool|conn).*{_IN_USE.pattern})(?!_(max|limit|capacity)$)(_[a-z]+)?$"
)
_TIMED = re.compile(r"(.+?)(?:(?:_duration|_latency)?_(seconds|milliseconds|ms)|_latency)")
_FAILURE = re.compile(r"err|fail|timeout|reject|drop|retr[iy]|exception")
_WORK = re.compile(r"request|quer|queue|call|command|operation|publish|produc|consum|job|task|cache")
_OUTGOING = re.compile(
    r"client|upstream|downstream|outbound|outgoing|dependency|backend|call|external|remote"
)
_REQUESTING = re.compile(rf"{_OUTGOING.pattern}|request|rpc|http|api|quer|response|lookup|fetch|service")
_CONSUMING = re.compile(r"consum|receiv|process|handl|deliver|worker")
_MESSAGING = re.compile(r"(?=.*(messag|queue|event))(?=.*(publish|produc|consum))")
_SURE_CALLEE_LABELS = ("callee", "dependency", "upstream", "downstream", "peer_service", "target_service")
_CALLEE_LABELS = (
    "server",
    "server_address",
    "backend",
    "peer",
    "target",
    "destination",
    "host",
)
_SERVICE_LABELS = ("exported_service", "service")  # the callee, or the caller's name for itself
_STORE_LABELS = ["database", "db", "db_name", "pool", "cache", "addr", "address", "server_address"]
_QUEUE_LABELS = ["queue", "queue_name", "topic", "messaging_destination_name"]
_STATUS_LABELS = ("code", "status", "status_code", "http_status", "result", "outcome")
_FAILED = '=~"(?i)5..|err(or)?|fail(ed|ure)?|timeout|server_error"'
_OTHER_FAILURES = {"error": '="true"', "success": '="false"', "error_type": '!~"[1-4]..|"'}
_JAEGER_RPC = "_request_latency"


@dataclass(frozen=True)
class MetricFamily:
    """A histogram, counter or gauge of an application."""

    stem: str
    kind: Literal["histogram", "counter", "gauge"]
    metric: str  # the one whose series show the family's labels
    spelling: Spelling
    read_with: tuple[str, ...] = ()  # a profile reads the series that have one of these labels

    def unread(self, stats: SeriesStats) -> SeriesStats | None:
        """Return the statistics without the jobs that a profile reads already, or None if no job is left."""
        jobs = tuple(job for job in stats.jobs if job.labels.isdisjoint(self.read_with))
        return replace(stats, jobs=jobs) if jobs or stats.labels.isdisjoint(self.read_with) else None

    @property
    def rank(self) -> int:
        """Lower ranks are read first: latency and failures, gauges, amounts of work, and then the rest."""
        if self.kind == "gauge":
            return 1
        if _TIMED.fullmatch(self.stem) if self.kind == "histogram" else _FAILURE.search(self.stem):
            return 0
        return 2 if self.kind == "counter" and _WORK.search(self.stem) and "byte" not in self.stem else 3

    @property
    def store(self) -> str:
        """The system whose exporter may be the source of this metric."""
        prefix = _STORE_PREFIX.match(self.metric)
        return SYSTEM_OF_WORD[prefix[1]] if prefix else ""

    @property
    def exporter_markers(self) -> tuple[str, ...]:
        """Metrics by which a job that has this family turns out not to be an application."""
        if _CONTROL_PLANE_PREFIX.match(self.metric):
            return ("kubernetes_build_info",)
        system = SYSTEMS.get(self.store)
        return (*system.exporter, *system.native) if system else ()


def may_be_native(spelling: Spelling) -> list[str]:
    """Return the metrics that may be native histograms of durations, which have a bare name like a gauge."""
    timed = (name for name in spelling.metrics if name.endswith(("_seconds", "_milliseconds", "_ms")))
    return sorted(
        name
        for name in timed
        if f"{name}_count" not in spelling.metrics and not NOT_AN_APPLICATION.match(name)
    )


def find_families(
    spelling: Spelling, profiles: Iterable[Profile], native: Container[str]
) -> list[MetricFamily]:
    """Return the families that no profile reads.

    Types are inferred from names, as metadata may be missing.
    """
    taken: set[str | None] = set()
    partly = {}  # applications also define a client library's metric by hand, with other labels
    for profile in profiles:
        taken.add(profile.requests.duration if profile.requests else None)
        taken.update(first_metric(query) for each in profile.signals.values() for query in each.alternatives)
        if (requests := profile.requests) and profile.only_calls and not requests.total:
            partly[f"{requests.duration}_count"] = tuple(profile.labels["server"])
        elif requests:
            taken.update((requests.total, requests.failed, f"{requests.duration}_count"))
    metrics, families = spelling.metrics, []
    for metric in metrics:
        if metric.endswith(f"{_JAEGER_RPC}_count") and _is_jaeger_rpc(
            metric.removesuffix("_count"), spelling
        ):
            service = metric.removesuffix(f"{_JAEGER_RPC}_count")
            taken.update((f"{service}_requests_total", f"{service}_http_requests_total"))
    read = set(map(spelling.spell, filter(None, taken)))
    read.update(set(map(spelling.spell, partly)) - partly.keys())  # no one writes dotted names by hand
    for metric in sorted(metrics):
        stem, _, suffix = metric.rpartition("_")
        if NOT_AN_APPLICATION.match(metric) or spelling.spell(metric) in read or _read_undotted(metric):
            continue
        if suffix == "count" and stem.endswith("_active_seconds"):
            # This is Micrometer's number of running tasks, which only looks like a summary.
            families.append(
                MetricFamily(f"{stem.removesuffix('_active_seconds')}_in_flight", "gauge", metric, spelling)
            )
        elif suffix == "count" and f"{stem}_sum" in metrics:
            families.append(MetricFamily(stem, "histogram", metric, spelling, partly.get(metric, ())))
        elif metric in native:
            families.append(MetricFamily(metric, "histogram", metric, spelling))
        elif suffix == "total":
            families.append(MetricFamily(stem, "counter", metric, spelling))
        elif suffix in ("sum", "count", "bucket", "created") or f"{metric}_count" in metrics:
            continue
        elif _LOAD_GAUGE.search(metric) or _TIME_GAUGE.fullmatch(metric):
            families.append(MetricFamily(metric, "gauge", metric, spelling))
    return [family for family in families if not family.exporter_markers or family.rank < 3]


def profile_for(family: MetricFamily, labels: frozenset[str], own_labels: frozenset[str]) -> Profile:
    """Make a profile for a family.

    `labels` are those that its series carry, and `own_labels` those among them that the scrape did not add.
    """
    stem, timed = family.stem, _TIMED.fullmatch(family.stem) if family.kind == "histogram" else None
    errors = [label + _FAILED for label in _STATUS_LABELS if label in labels]
    errors += [label + matcher for label, matcher in _OTHER_FAILURES.items() if label in labels]
    if _is_jaeger_rpc(stem, family.spelling):
        return Profile(
            title="Jaeger's RPC metrics",
            gives=["requests"],
            constants={"component": stem.removesuffix(_JAEGER_RPC).rpartition("_")[2]},
            requests=Requests(duration=stem, errors=errors),
        )
    requests: Requests | None = None
    signals: dict[str, Query] = {}
    if timed and timed[2]:
        where = ", ".join(f'{label}=""' for label in family.read_with if label in labels)
        requests = Requests(
            duration=stem,
            milliseconds=timed[2] != "seconds",
            errors=errors,
            prefix=f"{timed[1]}_",
            where=where,
        )
    elif family.kind == "histogram":
        total, count = (f"sum by($by)($rate({select(stem + end)}[$window]))" for end in ("_sum", "_count"))
        signals[f"{stem}_mean"] = Query(query=f"{total} / ({count} > 0)", percentile=False)
    elif family.kind == "gauge" and _TIME_GAUGE.fullmatch(stem):
        longest = f"max by($by)(last_over_time({select(family.metric)}[$recent]))"
        unit: Unit = "seconds" if stem.endswith("_seconds") else "milliseconds"
        signals[stem] = Query(query=longest, kind="latency", unit=unit, harmful="up", percentile=True)
    elif family.kind == "gauge":
        level = f"sum by($by)(last_over_time({select(family.metric)}[$recent]))"
        signals[stem] = Query(query=level, kind="saturation", harmful="up")
        signals |= _utilisation(family)
    elif errors:
        requests = Requests(total=family.metric, errors=errors, prefix=re.sub(r"_?requests$", "", stem) + "_")
    else:
        rate = f"sum by($by)($rate({select(family.metric)}[$window]))"
        signals[f"{stem}_per_second"] = Query(query=rate)
    roles, constants = _callee_roles(family, own_labels.difference(family.read_with))
    # A pool and a consumer's handling of messages belong to their owner, though they show a dependency.
    measures_call = "server" in roles or requests or (family.kind == "counter" and family.rank == 0)
    own = not measures_call or "pool" in stem or "consumes" in constants
    return Profile(
        title="Application metrics",
        gives=["requests"] if requests and "request" in stem and "server" not in roles else [],
        labels=roles,
        constants=constants,
        role="own" if own else None,
        process=bool(family.store),
        requests=requests,
        signals=signals,
    )


def _utilisation(gauge: MetricFamily) -> dict[str, Query]:
    """Return a signal for a gauge as a share of its limit: `pool_in_use` and `pool_max` give
    `pool_used_ratio`.
    """
    limits = (_IN_USE.sub(word, gauge.metric, count=1) for word in ("_max", "_limit", "_capacity"))
    limit = next((name for name in limits if name != gauge.metric and gauge.spelling.has(name)), None)
    if limit is None:
        return {}
    query = f"max by($by)(last_over_time({select(gauge.metric)}[$recent]) / ({select(limit)} > 0))"
    name = f"{_IN_USE.sub('', gauge.stem, count=1)}_used_ratio"
    return {name: Query(query=query, kind="saturation", unit="ratio", harmful="up")}


def _callee_roles(family: MetricFamily, labels: frozenset[str]) -> tuple[Roles, dict[Role, str]]:
    """Return the roles and constants that say whom the metric's owner calls, by its name and labels."""
    stem, constants = family.stem, dict[Role, str]()
    # A first word `backend` is as often the application's name, and `client_name` alone names a caller.
    outgoing = _OUTGOING.search(stem if "backend" in labels else stem.removeprefix("backend_"))
    unsure = (*_CALLEE_LABELS, "client_name" if "_client" in stem else "") if outgoing else ()
    if callees := [label for label in (*_SURE_CALLEE_LABELS, *unsure) if label in labels]:
        # Another job's metric of this name may lack the label.
        return {**CALLER, "server": callees, "server_hint": []}, {}
    roles = dict(TARGET)
    if outgoing and (named := [label for label in _SERVICE_LABELS if label in labels]):
        roles["service"] = [label for label in TARGET["service"] if label not in named]
        roles["server_hint"] = named
    elif "cache_manager" in labels or "_evictions" in stem:  # Spring's caches; only a cache's owner evicts
        return roles, constants
    elif system := _system_in(family, queued=not labels.isdisjoint(_QUEUE_LABELS)):
        constants["server_system"] = system
        if category_of(system) != "broker":
            roles["server_hint"] = _STORE_LABELS
        elif _CONSUMING.search(stem):
            roles["consumes"], constants["consumes"] = _QUEUE_LABELS, ""
    if family.kind != "gauge" and _REQUESTING.search(stem):
        constants["mentions"] = stem
    return roles, constants


def _system_in(family: MetricFamily, queued: bool) -> str:
    """Return the system or category that a metric's name mentions.

    A cache late in a name, as in `dns_cache_hits`, is usually inside the process, unless its latency is
    measured.
    """
    words = words_of(family.stem)
    if named := next((SYSTEM_OF_WORD[word] for word in words[:3] if word in SYSTEM_OF_WORD), ""):
        return named if category_of(named) != "proxy" else ""
    for position, word in enumerate(words[:2]):
        if word in CATEGORY_OF_WORD and (word != "cache" or not position or family.kind == "histogram"):
            return CATEGORY_OF_WORD[word]
    return "broker" if _MESSAGING.match(family.stem) or (queued and _CONSUMING.search(family.stem)) else ""


def _is_jaeger_rpc(stem: str, spelling: Spelling) -> bool:
    """Recognise the RPC metrics of Jaeger's clients, which have the service in their name and no unit."""
    service = stem.removesuffix(_JAEGER_RPC)
    return service != stem and all(spelling.has(f"{service}{end}_requests_total") for end in ("", "_http"))


def _read_undotted(metric: str) -> bool:
    """Return whether the metric is dotted, and so is read under the dotted spelling instead."""
    return "." in metric and metric.replace(".", "_").isidentifier()
