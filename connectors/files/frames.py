"""Samples and frames from several places, on one time axis."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from connectors.files import limits
from connectors.files.numbers import Floats


def from_samples(
    times: Floats, series: NDArray[np.intp], values: Floats, names: Sequence[str]
) -> pd.DataFrame:
    """One column per name; `series` holds each sample's position in `names`. Repeats are averaged."""
    positions, columns = pd.factorize(pd.Index(list(names)))
    series = positions[series]
    rows, index = pd.factorize(times, sort=True)
    order = np.argsort(series * len(index) + rows, kind="stable")
    spacing = np.diff(times[order])[np.diff(series[order]) == 0]
    slots, index = pd.factorize(_shared_clock(index, _step(spacing)), sort=True)
    limits.check_shape(len(index), len(columns))
    known = ~np.isnan(values)
    cells, size = (slots[rows] * len(columns) + series)[known], len(index) * len(columns)
    with np.errstate(invalid="ignore"):
        means = np.bincount(cells, values[known], size) / np.bincount(cells, minlength=size)
    return pd.DataFrame(means.reshape(len(index), len(columns)), index, columns, copy=False)


def in_order(frame: pd.DataFrame) -> pd.DataFrame:
    """Oldest row first, and one row for each time."""
    if frame.index.has_duplicates:
        return frame.groupby(level=0).mean()
    return frame if frame.index.is_monotonic_increasing else frame.sort_index()


def join(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """All rows and all columns. Where frames overlap, the later one's samples count."""
    if len(frames) == 1:
        return frames[0]
    columns = frames[0].columns.append([frame.columns for frame in frames[1:]]).unique()
    times = np.unique(np.concatenate([frame.index for frame in frames]))
    step = min(_step(np.diff(frame.index)) for frame in frames)
    slots, index = pd.factorize(_shared_clock(times, step), sort=True)
    limits.check_shape(len(index), len(columns))
    values = np.full((len(index), len(columns)), np.nan)
    for frame in frames:
        block = np.ix_(slots[np.searchsorted(times, frame.index)], columns.get_indexer(frame.columns))
        samples = frame.to_numpy()
        values[block] = np.where(np.isnan(samples), values[block], samples)
    return pd.DataFrame(values, index, columns, copy=False)


def _step(spacing: Floats) -> float:
    spacing = spacing[spacing > 0]
    return float(np.median(spacing)) if spacing.size else np.inf


def _shared_clock(times: Floats, step: float) -> Floats:
    """Targets are scraped at different offsets. Left so, each would fill rows of its own."""
    if np.isinf(step) or np.quantile(np.diff(times), 0.25) > 0.75 * step:
        return times
    step = float(f"{step:.3g}") if step < 100 else round(step)  # without the scrapes' jitter
    aligned: Floats = times[-1] + np.rint((times - times[-1]) / step) * step
    return aligned
