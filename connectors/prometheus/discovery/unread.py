"""Lists the metrics of a server that no signal reads."""

import re
from collections.abc import Iterator

from connectors.prometheus.discovery.conventions import NOT_AN_APPLICATION
from connectors.prometheus.discovery.planner import OWN_QUERIES, QueryPlan
from connectors.prometheus.discovery.signals import Signal
from connectors.prometheus.profiles.systems import SYSTEM_OF_WORD
from connectors.prometheus.profiles.templates import first_metric, selectors_of
from connectors.prometheus.promql import select

_PART = re.compile(r"_(bucket|count|sum|created|total)$")
_RECORD_OF_ALERTS = ("ALERTS", "ALERTS_FOR_STATE")
_BOILERPLATE = re.compile(r".*_(info|created)|process_(max_fds|virtual_memory_\w+)")
FAILURE_WORD = re.compile(r"err|fail|timeout|reject|drop|refus|evict|(^|_)up$")


def read_metrics(plan: QueryPlan) -> set[str]:
    """Return the metrics that occur in the query of a signal."""
    asked = {selector for signal in plan.signals for selector in _selectors(signal)}
    return {name for name in plan.metrics if select(name) in asked}


def unread_metrics(plan: QueryPlan) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the unread metrics of applications, those about failures first, and all other unread metrics.

    Neither includes `plan.left_out`.
    """
    known = read_metrics(plan).union(plan.left_out, _RECORD_OF_ALERTS)
    # A histogram's buckets, and the time at which a counter was created, are not metrics of their own.
    stems = {_PART.sub("", name) for name in known if _PART.search(name)}
    names = {
        _whole(name, plan.metrics)
        for name in plan.metrics - known
        if not (name.endswith("_created") and name.removesuffix("_created") in stems)
    }
    names -= {_whole(name, plan.metrics) for name in known}
    stores = _store_prefixes(plan)
    rest = {
        name
        for name in names
        if NOT_AN_APPLICATION.match(name.replace(".", "_"))
        or _BOILERPLATE.fullmatch(name)
        or name.startswith(stores)
    }
    own = sorted(names - rest, key=lambda name: (not FAILURE_WORD.search(name), name))
    return tuple(own), tuple(sorted(rest))


def _store_prefixes(plan: QueryPlan) -> tuple[str, ...]:
    """Return the metric prefixes of the stores whose exporters a profile reads."""
    profiled = (
        each for each in plan.signals if each.family != OWN_QUERIES and each.family not in plan.metrics
    )
    words = {first_metric(signal.template).partition("_")[0] for signal in profiled}
    return tuple(f"{word}_" for word in words if word in SYSTEM_OF_WORD)


def _selectors(signal: Signal) -> Iterator[str]:
    """Yield a selector for each metric of a signal. In a query that cannot be parsed, any word may be one."""
    metrics = list(selectors_of(signal.template).values()) or re.findall(r"[\w:.]+", signal.template)
    return (signal.spelling.spell(select(metric)) for metric in metrics if metric)


def _whole(name: str, metrics: frozenset[str]) -> str:
    """Return the histogram or summary that a metric is part of, or else the metric itself."""
    stem, _, suffix = name.rpartition("_")
    is_part = suffix in ("bucket", "count", "sum", "created") and f"{stem}_sum" in metrics
    return stem if is_part and f"{stem}_count" in metrics else name
