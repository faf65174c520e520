"""Stretches a series: its sample times, and its values if they are timestamps or counters."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from lab.experiment.stretch.clock import Clock
from lab.tsdb.block import Series

_YEAR = 365 * 86_400
# Timestamps are recognised by name as well as by value: 1.8 GB of memory is also a day in 2027.
_TIMESTAMP_NAME = re.compile(
    r"time|created|started|expir|not_(after|before)|last_seen|stats_reset|ALERTS_FOR_STATE"
)
# Counters of one-off events, which do not become more numerous when time is stretched.
_RARE_EVENTS = re.compile(r"restarts|oom_(kill|events)|reloads|kubelet_evictions")
_NOT_SCRAPED = re.compile(r":|^scrape_")  # written by recording rules, or by Prometheus itself
_COUNTER_SUFFIXES = ("_total", "_bucket", "_sum", "_count")


def stretched(series: Series, types: Mapping[str, str], clock: Clock) -> Series:
    """Stretch one series. `types` maps each metric to its type in Prometheus's metadata."""
    metric, values = series.labels["__name__"], series.values.copy()
    finite = np.flatnonzero(np.isfinite(values))
    timestamps = finite[abs(values[finite] - clock.end) < _YEAR]
    if (
        len(timestamps)
        and _TIMESTAMP_NAME.search(metric)
        and not metric.endswith(("_bytes", *_COUNTER_SUFFIXES))
    ):
        values[timestamps] = clock.moved(values[timestamps])
    elif _grows_with_time(metric, types, values[finite]):
        values[finite] *= clock.factor
    times = np.rint(1000 * clock.moved(series.times / 1000)).astype(np.int64)
    return Series(series.labels, times, values)


def _grows_with_time(metric: str, types: Mapping[str, str], values: NDArray[np.float64]) -> bool:
    if _NOT_SCRAPED.search(metric) or _RARE_EVENTS.search(metric):
        return False
    if "uptime" in metric:
        return True
    if (stated := types.get(metric, "unknown")) != "unknown":
        return stated == "counter"  # a summary's own name is that of its quantiles
    if metric.endswith(_COUNTER_SUFFIXES):
        return True
    steps = np.diff(values)  # an untyped counter keeps rising, but for a restart
    return bool(np.sum(steps > 0) > 2 + 10 * np.sum(steps < 0))
