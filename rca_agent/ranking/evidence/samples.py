"""Statistics of many series at once, each a row that may have holes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

RECENT_SAMPLES = 5  # that make a level
_PACE_ROWS = 200  # enough to see how often a series changes
_LEAST_SAMPLES = 20  # however still the series, the window is taken to hold about this many
_LIVELIEST = 0.9


def quantiles(values: Numbers, *levels: float) -> Numbers:
    """(levels, series), ignoring NaN. Many times faster than `nanquantile`, which loops over the series."""
    if not values.shape[1]:
        return np.full((len(levels), len(values)), np.nan)
    ordered = np.sort(values, axis=1)
    last = np.maximum(count(ordered) - 1, 0)[:, None]
    position, series = last * np.array(levels), np.arange(len(values))[:, None]
    below = position.astype(np.intp)
    lower, upper = ordered[series, below], ordered[series, np.minimum(below + 1, last)]
    return np.asarray(lower + (upper - lower) * (position - below), values.dtype).T


def means(values: Numbers) -> Numbers:
    """Of each series, ignoring NaN. Unlike `nanmean`, it does not warn of an empty one."""
    samples = count(values)
    return np.asarray(np.nansum(values, axis=1) / np.where(samples, samples, np.nan), values.dtype)


def count(values: Numbers) -> Indices:
    """The samples of each series. Only NaN differs from itself."""
    return np.asarray(np.count_nonzero(values == values, axis=1))


def arcsinh(values: Numbers) -> Numbers:
    """NumPy vectorises its own on few processors."""
    return np.asarray(np.copysign(np.log(np.abs(values) + np.sqrt(values * values + 1)), values))


class Stretches:
    """The mean of any stretch of rows, in constant time."""

    def __init__(self, values: Numbers) -> None:
        seen, shape = values == values, (len(values), values.shape[1] + 1)
        self._totals, self.counts = np.zeros(shape, values.dtype), np.zeros(shape, np.float32)
        np.cumsum(np.where(seen, values, 0), axis=1, out=self._totals[:, 1:])
        np.cumsum(seen, axis=1, dtype=np.float32, out=self.counts[:, 1:])

    def mean(self, first: int | Indices, end: int | Indices) -> Numbers:
        """NaN where a stretch has no samples."""
        samples = self.counts[:, end] - self.counts[:, first]
        return np.asarray(
            (self._totals[:, end] - self._totals[:, first]) / np.where(samples, samples, np.nan)
        )


def rows_per_sample(values: Numbers) -> float:
    """Above 1 where the grid is finer than the scrape. Gauges often stand still, so the liveliest tell."""
    steps = np.diff(values[:, :_PACE_ROWS], axis=1)
    changing = np.count_nonzero(np.abs(steps) > 0, axis=1) / np.maximum(count(steps), 1)
    if not changing.any():
        return 1.0
    lively = np.quantile(changing[changing > 0], _LIVELIEST)
    return float(min(1 / lively, values.shape[1] / _LEAST_SAMPLES + 1))
