"""Raw counters become per-second rates. A level that happens to rise, such as leaking memory, does not."""

from collections.abc import Container
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from connectors.arrays import Floats
from connectors.files.vocabulary import COUNTERS, words

_RARELY = 0.1  # falls for each rise
_LEAP = 5  # usual steps


def with_rates(
    frame: pd.DataFrame, own_times: Floats | None = None, keep: Container[str] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """The frame, and which of its columns were counters. `own_times` says when each cell was sampled.

    Counters keep their names, but the `_sum` of a histogram becomes its `_mean`.
    """
    times, values, columns = frame.index.to_numpy(np.float64), frame.to_numpy(), frame.columns.tolist()
    names = frozenset(columns)
    # One pass sets aside nearly every gauge: a counter falls only when it is reset.
    falls, rises = (np.count_nonzero(step(values[1:], values[:-1]), axis=0) for step in (np.less, np.greater))
    rates = {}
    may_rise = (rises > 0) | np.isnan(values).any(axis=0)  # also across a gap
    for position in np.flatnonzero((3 * falls <= rises) & may_rise).tolist():
        name = columns[position]
        if name not in keep and _is_counter(name, names, values[:, position]):
            known = np.isfinite(values[:, position])
            sampled = times[known] if own_times is None else own_times[known, position]
            rates[name] = np.full(len(times), np.nan)
            rates[name][known] = _rate(sampled, values[known, position])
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


@lru_cache(maxsize=4096)
def _by_name(metric: str) -> Literal["counter", "events", "level", "neither"]:
    *before, last = words(metric) or [""]
    if last in ("total", "bucket"):
        return "level" if last == "total" and before and before[-1] in COUNTERS["capacities"] else "counter"
    telling = next(
        (w for w in (last, *before[::-1]) if w in COUNTERS["levels"] or w in COUNTERS["events"]), None
    )
    if telling in COUNTERS["events"]:
        return "events"
    return "level" if telling or last in COUNTERS["level_units"] else "neither"


def _is_counter(name: str, names: frozenset[str], column: Floats) -> bool:
    """The surer the name, the less the shape has to show."""
    in_histogram = _sibling(name, "_sum", "_count") in names or _sibling(name, "_count", "_sum") in names
    named = "counter" if in_histogram else _by_name(name.partition("{")[0])
    if named == "level":
        return False
    values = column[np.isfinite(column)]
    steps = np.diff(values)
    falls, rises = steps < 0, steps > 0
    if not rises.any() or values.min() < 0 or 3 * falls.sum() > rises.sum():
        return False
    # A sum over replicas falls part of the way when one restarts: rarely, and by more than a step adds.
    partial = -steps[falls & ~_resets(values) & (values[1:] > values[:-1] / 2)]
    if len(partial) > _RARELY * rises.sum() or (partial < np.median(steps[rises])).any():
        return False
    if named == "events":  # a rate that climbs in an incident was flat before it
        return bool(rises[: len(rises) // 2].sum() >= 3)
    steady = not len(partial) and len(values) >= 20 and rises[: len(rises) // 3].mean() >= 0.9
    return named == "counter" or bool(steady)


def _resets(values: Floats) -> NDArray[np.bool_]:
    """For each step, whether the count starts again from nothing: it ends within what a few steps add."""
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
    usual = int(np.median(waits)) if len(waits) >= 5 else 1
    span = usual if usual > 1 and np.mean(np.abs(waits - usual) <= 1) >= 0.9 else 1
    rate = (total[span:] - total[:-span]) / (times[span:] - times[:-span])
    unknown = np.cumsum(np.append(False, _unknown_steps(values)))
    return np.concatenate([np.full(span, np.nan), np.where(unknown[span:] > unknown[:-span], np.nan, rate)])


def _unknown_steps(values: Floats) -> NDArray[np.bool_]:
    """Where a part of a sum left it, or came back with all that it had counted before."""
    steps = np.diff(values)
    unknown = (steps < 0) & ~_resets(values)
    for fall in np.flatnonzero(unknown & (-steps > _LEAP * np.median(steps[steps > 0]))):
        unknown[fall + np.argmax(steps[fall:] >= -steps[fall])] = True
    return unknown
