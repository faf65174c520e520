"""Raw counters become per-second rates. A level that happens to rise, such as leaking memory, does not."""

import logging

import numpy as np
import pandas as pd

from connectors.files.numbers import Floats
from connectors.files.vocabulary import COUNTERS, words

log = logging.getLogger(__name__)


def with_rates(frame: pd.DataFrame) -> pd.DataFrame:
    """Counters keep their names, but the `_sum` of a histogram becomes its `_mean`."""
    times, values = frame.index.to_numpy(np.float64), frame.to_numpy()
    names = frozenset(frame.columns)
    # One pass sets aside nearly every gauge: a counter falls only when it is reset.
    falls = (values[1:] < values[:-1]).sum(axis=0)
    rates = {}
    for position in np.flatnonzero(3 * falls <= (values[1:] > values[:-1]).sum(axis=0)):
        name, known = frame.columns[position], np.isfinite(values[:, position])
        if _is_counter(name, names, values[known, position]):
            rates[name] = np.full(len(times), np.nan)
            rates[name][known] = _rate(times[known], values[known, position])
    if not rates:
        return frame
    log.warning(
        "Read as counters and turned into rates: %d series, such as %r. --no-rates keeps them as they are.",
        len(rates),
        next(iter(rates)),
    )
    converted, means = values.copy(), {}
    for name, rate in rates.items():
        count, mean = (_sibling(name, "_sum", suffix) for suffix in ("_count", "_mean"))
        if count in rates and mean not in names:
            # The rate of a sum of durations grows with traffic. Only the mean says that requests got slower.
            rate, means[name] = rate / np.where(rates[count] > 0, rates[count], np.nan), mean
        converted[:, frame.columns.get_loc(name)] = rate
    return pd.DataFrame(converted, frame.index, frame.columns, copy=False).rename(columns=means)


def _is_counter(name: str, names: frozenset[str], values: Floats) -> bool:
    """The surer the name, the less the shape has to show."""
    steps = np.diff(values)
    falls, rises = steps < 0, steps > 0
    if not rises.any() or values.min() < 0 or 3 * falls.sum() > rises.sum():
        return False
    # A reset starts again from nothing, so it ends below half, or within what a few steps add.
    if (values[1:][falls] > np.maximum(values[:-1][falls] / 2, 2 * np.median(steps[rises]))).any():
        return False
    *before, last = words(name.partition("{")[0]) or [""]
    if last == "total":
        return not before or before[-1] not in COUNTERS["capacities"]
    in_histogram = _sibling(name, "_sum", "_count") in names or _sibling(name, "_count", "_sum") in names
    if last == "bucket" or in_histogram:
        return True
    telling = next(
        (w for w in (last, *before[::-1]) if w in COUNTERS["levels"] or w in COUNTERS["events"]), None
    )
    if telling in COUNTERS["events"]:
        # A rate that climbs in an incident was flat before it.
        return bool(rises[: len(rises) // 2].sum() >= 3)
    if telling or last in COUNTERS["level_units"]:
        return False
    return len(values) >= 20 and bool(rises[: len(rises) // 3].mean() >= 0.9)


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
    return np.concatenate(
        [np.full(span, np.nan), (total[span:] - total[:-span]) / (times[span:] - times[:-span])]
    )
