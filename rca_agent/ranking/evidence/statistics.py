"""Statistics of many series at once. Arrays are (series, times), with NaN for missing samples."""

import math

import numpy as np

from connectors.arrays import Floats, Indices
from rca_agent.ranking.parameters import MAX_INTERVALS, MIN_SAMPLES, PACE_QUANTILE, PACE_ROWS


def quantiles(values: Floats, *levels: float) -> Floats:
    """Return (levels, series), ignoring NaN. It is many times faster than `nanquantile`, which loops."""
    if not values.shape[1]:
        return np.full((len(levels), len(values)), np.nan)
    ordered = np.sort(values, axis=1)
    last = np.maximum(count(ordered) - 1, 0)[:, None]
    position, series = last * np.array(levels), np.arange(len(values))[:, None]
    below = position.astype(np.intp)
    lower, upper = ordered[series, below], ordered[series, np.minimum(below + 1, last)]
    return np.asarray(lower + (upper - lower) * (position - below), values.dtype).T


def quantile(samples: Floats, *levels: float) -> list[float]:
    """Return quantiles of a few samples without NaN, in a tenth of the time that NumPy's takes."""
    places = np.array(levels) * (len(samples) - 1)
    return [*np.interp(places, np.arange(len(samples)), np.sort(samples)).tolist()]


def means(values: Floats) -> Floats:
    """Return the mean of each series, ignoring NaN. Unlike `nanmean`, it does not warn of an empty one."""
    totals = values.sum(axis=1)
    if values.size and not np.isnan(totals).any():
        return np.asarray(totals / values.shape[1])
    samples = count(values)
    return np.asarray(np.nansum(values, axis=1) / np.where(samples, samples, np.nan), values.dtype)


def count(values: Floats) -> Indices:
    """Return the number of samples of each series. Only NaN differs from itself."""
    return np.asarray(np.count_nonzero(values == values, axis=1))


def carried_forward(values: Floats) -> Floats:
    """Fill each gap with the sample before it."""
    if (seen := values == values).all():
        return values
    return np.take_along_axis(values, np.maximum.accumulate(seen * np.arange(values.shape[1]), axis=1), 1)


def arcsinh(values: Floats) -> Floats:
    """Compute arcsinh through the logarithm, since NumPy vectorises its own on few processors."""
    result = np.sqrt(values * values + 1)
    result += np.abs(values)
    return np.asarray(np.copysign(np.log(result, out=result), values, out=result))


def _running_totals(values: Floats) -> Floats:
    """Return (series, times + 1): the cumulative sums, from 0.

    NumPy's `cumsum` adds one number at a time. Adding all series and many blocks of time at once takes a
    quarter as long.
    """
    series, times = values.shape
    side = math.isqrt(times) + 1
    totals = np.zeros((side * side + 1, series), values.dtype)
    totals[1 : times + 1] = values.T
    blocks = totals[1:].reshape(side, side, series)
    for row in range(1, side):
        blocks[:, row] += blocks[:, row - 1]
    blocks[1:] += np.cumsum(blocks[:-1, -1:], axis=0)
    return totals[: times + 1].T


class IntervalMeans:
    """Cumulative sums, which give the mean of any interval of times in constant time."""

    def __init__(self, values: Floats) -> None:
        self._totals = _running_totals(values)
        self.counts = np.arange(values.shape[1] + 1, dtype=np.float32)[None]  # one row, unless there are gaps
        if (holed := np.flatnonzero(np.isnan(self._totals[:, -1]))).size:
            seen = (some := values[holed]) == some
            self._totals[holed] = _running_totals(np.where(seen, some, 0))
            self.counts = np.tile(self.counts.T, len(values)).T
            self.counts[holed] = _running_totals(seen.astype(np.float32))

    def mean(self, first: int | Indices, end: int | Indices) -> Floats:
        """Return the mean of each series from `first` to `end`, or NaN where it has no samples."""
        samples = self.counts[:, end] - self.counts[:, first]
        return np.asarray(
            (self._totals[:, end] - self._totals[:, first]) / np.where(samples, samples, np.nan)
        )

    def deviations(self, end: int, length: int, lead: int) -> Floats:
        """Return (series, intervals): each past interval's mean minus that of the `lead` rows before it."""
        length, lead = max(1, length), max(1, lead)
        starts = np.arange(end - length, lead - 1, -max(1, length // 2, end // MAX_INTERVALS))
        return self.mean(starts, starts + length) - self.mean(starts - lead, starts)


def rows_per_sample(values: Floats) -> float:
    """Estimate the rows per fresh sample, which is above 1 where the grid is finer than the scrape.

    Gauges often stand still, so the series that change most often decide.
    """
    steps = np.diff(values[:, :PACE_ROWS], axis=1)
    changing = np.count_nonzero(np.abs(steps) > 0, axis=1) / np.maximum(count(steps), 1)
    if not changing.any():
        return 1.0
    lively = np.quantile(changing[changing > 0], PACE_QUANTILE)
    return float(min(1 / lively, values.shape[1] / MIN_SAMPLES + 1))
