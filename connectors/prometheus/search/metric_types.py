"""Infers a metric's type from its name, from Prometheus's metadata and from its samples."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Literal

import numpy as np

from connectors.arrays import Floats
from connectors.prometheus.discovery.unread import FAILURE_WORD

MetricType = Literal["counter", "gauge", "clock"]

# The values of these labels are outcomes that the program defines.
STATUS_LABELS = (
    "code", "status", "status_code", "http_status", "http_status_code", "http_response_status_code",
    "response_code", "grpc_code", "rcode", "result", "outcome", "state", "phase", "reason", "mode",
)  # fmt: skip

_NO_EVIDENCE = re.compile(
    r".*:.*|ALERTS(_FOR_STATE)?|.*_(info|created|bucket)"  # copies of other series, and labels
    r"|promhttp_.*|(.*_)?(scrapes?|exporter)_.*"  # the monitoring's own work
    r"|kube_.*"  # fields of Kubernetes objects; profiles read the useful ones
    r"|.*_(u?id|pid|generation|version|revision|epoch|term|hash|checksum)"  # numbers that name something
    r"|.*_since_.*|(?!.*(duration|latency))(.*_)?last_(.*_)?(time|seconds|ms)"  # clocks that events set back
)
_MEASURE = re.compile(
    r"(_(duration|latency|latencies|time|size|percentiles?|quantiles?|histogram|summary|bytes"
    r"|(milli|micro|nano)?seconds|[mun]?secs?|[mun]s))+$"
)
_LEVELS = ("_bytes", "_ratio", "_percent")  # a counter of these would end in _total
_MIN_RISES = 4  # fewer may be those of a gauge
_YEAR = 365 * 86_400
_PER_SECOND = (1, 1e3, 1e6, 1e9)  # the units in which clocks count


def may_be_evidence(metric: str, excluded: Sequence[str]) -> bool:
    """Return whether a metric is worth searching.

    `excluded` are the user's patterns. One that names a part of a histogram excludes all of it.
    """
    names = metric, family_of(metric), re.sub("_sum$", "_count", metric)
    return not _NO_EVIDENCE.fullmatch(metric.replace(".", "_")) and not any(
        fnmatchcase(name, pattern) for name in names for pattern in excluded
    )


def family_of(metric: str) -> str:
    """Return the histogram or summary that a metric would be part of."""
    return re.sub(r"_(sum|count)$", "", metric)


def counted_by(family: str) -> str:
    """Return a name for a histogram's count, without the words for what the histogram measures."""
    return _MEASURE.sub("", family.replace(".", "_")) + "_calls"


def type_of(metric: str, values: Floats, times: Floats, metadata: Mapping[str, str]) -> MetricType:
    """`values` is (series, times).

    `metadata` has the declared types, which pushed and relayed series lack.
    """
    if _is_clock(values, times):
        return "clock"
    if metadata.get(metric) == "gauge":
        return "gauge"
    is_part = metadata.get(family_of(metric)) in ("histogram", "summary")
    if metadata.get(metric) == "counter" or is_part:
        return "counter"
    steps = np.diff(values)
    falls = ((steps < 0) & (values[:, 1:] > values[:, :-1] / 2)).sum()  # a restart leads back to about 0
    if metric.endswith("_total"):  # a sum also falls when one of its series ends
        return "counter" if falls <= (steps > 0).sum() / _MIN_RISES else "gauge"
    return "gauge" if falls or metric.endswith(_LEVELS) or not _keeps_rising(metric, steps) else "counter"


def rates(values: Floats, step: float) -> Floats:
    """Return the rates per second of counters, as (series, times). They are NaN across a reset."""
    steps = np.diff(values, prepend=np.nan)
    return np.where(steps >= 0, steps / step, np.nan)


def _keeps_rising(metric: str, steps: Floats) -> bool:
    """Return whether a metric rises as a counter does. `steps` are its differences, as (series, times - 1).

    A gauge may also have only risen since a fault, so the rises must come earlier, unless the name speaks of
    failures.
    """
    steps = steps[:, np.isfinite(steps).any(axis=0)]  # the metric may be younger than the search reaches back
    rises = (steps if FAILURE_WORD.search(metric) else steps[:, : steps.shape[1] // 2]) > 0
    return bool((rises.sum(axis=1) >= _MIN_RISES * np.maximum((steps < 0).sum(axis=1), 1)).any())


def _is_clock(values: Floats, times: Floats) -> bool:
    """Return whether a metric holds a date, or changes by one second each second as an uptime does."""
    dates = np.abs(values[values > 0])
    if dates.size and any((np.abs(dates / unit - times[-1]) < _YEAR).all() for unit in _PER_SECOND[:2]):
        return not (dates % 1024 == 0).all()  # as sizes in bytes are
    slopes = np.abs(np.diff(values) / np.diff(times))
    slopes = slopes[np.isfinite(slopes)]
    return bool(slopes.size) and any(np.mean(np.abs(slopes / unit - 1) < 0.02) > 0.9 for unit in _PER_SECOND)
