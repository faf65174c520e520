"""Converts raw counters to rates per second. A gauge that only rises, such as leaking memory, is kept."""

from collections.abc import Container
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from connectors.arrays import Floats, Mask
from connectors.files.vocabulary import COUNTERS, words

_MAX_FALLS_PER_RISE = 0.1
_LARGE_FALL = 5  # in median steps


def with_rates(
    frame: pd.DataFrame, own_times: Floats | None = None, keep: Container[str] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """Returns the frame with rates in place of counters, and the names of those counters.

    Counters keep their names, but the `_sum` of a histogram becomes its `_mean`. `own_times` has the frame's
    shape, and says when each cell was sampled. Columns in `keep` are never converted.
    """
    times, values, columns = frame.index.to_numpy(np.float64), frame.to_numpy(), frame.columns.tolist()
    names = frozenset(columns)
    rates = {}
    for position in _mostly_rising(values):
        name = columns[position]
        if name not in keep and _is_counter(name, names, values[:, position]):
            known = np.isfinite(values[:, position])
            sample_times = times[known] if own_times is None else own_times[known, position]
            rates[name] = np.full(len(times), np.nan)
            rates[name][known] = _rate(sample_times, values[known, position])
    if not rates:
        return frame, []
    converted, means = values.copy(), {}
    for name, rate in rates.items():
        count, mean = (_sibling(name, "_sum", suffix) for suffix in ("_count", "_mean"))
        if count in rates and mean not in names:
            # The rate of a sum of durations grows with traffic. Only the mean says that requests got slower.
            rate, means[name] = rate / np.where(rates[count] > 0, rates[count], np.nan), mean
        converted[:, frame.columns.get_loc(name)] = rate
    return pd.DataFrame(converted, frame.index, frame.columns, copy=False).rename(columns=means), list(rates)


def _mostly_rising(values: Floats) -> list[int]:
    """Returns the columns of `values` (rows, series) that rise at least three times as often as they fall."""
    falls = (values[1:] < values[:-1]).sum(axis=0, dtype=np.int32)
    columns = np.flatnonzero(4 * falls < len(values))  # this one pass rules out nearly every noisy gauge
    rest = values[:, columns]
    rises = (rest[1:] > rest[:-1]).sum(axis=0, dtype=np.int32)
    may_rise = (rises > 0) | np.isnan(rest).any(axis=0)  # a rise may be hidden by a gap
    return list(columns[(3 * falls[columns] <= rises) & may_rise].tolist())


@lru_cache(maxsize=4096)
def _kind_by_name(metric: str) -> Literal["counter", "events", "level", "neither"]:
    *before, last = words(metric) or [""]
    if last in ("total", "bucket"):
        return "level" if last == "total" and before and before[-1] in COUNTERS["capacities"] else "counter"
    decisive = next(
        (w for w in (last, *before[::-1]) if w in COUNTERS["levels"] or w in COUNTERS["events"]), None
    )
    if decisive in COUNTERS["events"]:
        return "events"
    return "level" if decisive or last in COUNTERS["level_units"] else "neither"


def _is_counter(name: str, names: frozenset[str], column: Floats) -> bool:
    """Judges by name and shape. The more the name suggests a counter, the less the shape has to show."""
    in_histogram = _sibling(name, "_sum", "_count") in names or _sibling(name, "_count", "_sum") in names
    named = "counter" if in_histogram else _kind_by_name(name.partition("{")[0])
    if named == "level":
        return False
    values = column[np.isfinite(column)]
    steps = np.diff(values)
    falls, rises = steps < 0, steps > 0
    if not rises.any() or values.min() < 0 or 3 * falls.sum() > rises.sum():
        return False
    # A sum over replicas falls part of the way when one restarts: rarely, and by more than a step adds.
    partial = -steps[falls & ~_resets(values) & (values[1:] > values[:-1] / 2)]
    if len(partial) > _MAX_FALLS_PER_RISE * rises.sum() or (partial < np.median(steps[rises])).any():
        return False
    if named == "events":  # a rate that climbs in an incident was flat before it
        return bool(rises[: len(rises) // 2].sum() >= 3)
    steady = not len(partial) and len(values) >= 20 and rises[: len(rises) // 3].mean() >= 0.9
    return named == "counter" or bool(steady)


def _resets(values: Floats) -> Mask:
    """Marks the steps at which the counter restarts, which is when it falls to what two steps add or less."""
    steps = np.diff(values)
    return np.asarray((steps < 0) & (values[1:] <= 2 * np.median(steps[steps > 0])))


def _sibling(name: str, suffix: str, other: str) -> str | None:
    metric, brace, labels = name.partition("{")
    return f"{metric.removesuffix(suffix)}{other}{brace}{labels}" if metric.endswith(suffix) else None


def _rate(times: Floats, values: Floats) -> Floats:
    steps = np.diff(values, prepend=values[0])
    total = np.cumsum(np.where(steps < 0, values, steps))
    # Saved at a finer step than it was scraped, a counter moves only every few rows.
    waits = np.diff(np.flatnonzero(steps))
    typical = int(np.median(waits)) if len(waits) >= 5 else 1
    span = typical if typical > 1 and np.mean(np.abs(waits - typical) <= 1) >= 0.9 else 1
    rate = (total[span:] - total[:-span]) / (times[span:] - times[:-span])
    unknown = np.cumsum(np.append(False, _unknown_steps(values)))
    return np.concatenate([np.full(span, np.nan), np.where(unknown[span:] > unknown[:-span], np.nan, rate)])


def _unknown_steps(values: Floats) -> Mask:
    """Marks the steps at which one counter of a sum left it, or came back with its earlier count."""
    steps = np.diff(values)
    unknown = (steps < 0) & ~_resets(values)
    for fall in np.flatnonzero(unknown & (-steps > _LARGE_FALL * np.median(steps[steps > 0]))):
        unknown[fall + np.argmax(steps[fall:] >= -steps[fall])] = True
    return unknown
