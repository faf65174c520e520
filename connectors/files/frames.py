"""Samples and frames from several places, on one time axis."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from connectors.arrays import Floats
from connectors.errors import InputError
from connectors.files import limits
from connectors.rows import row_offsets

Codes = NDArray[np.intp]

log = logging.getLogger(__name__)

_NEARLY_FULL = 0.9  # the share of cells from which the series cannot have times of their own


@dataclass(frozen=True)
class Sampled:
    frame: pd.DataFrame
    # When each cell was sampled, if not at its row's time. Without it, jitter would show in every rate.
    times: Floats | None = None


def from_samples(times: Floats, series: Codes, values: Floats, names: Sequence[str]) -> Sampled:
    """One column per name; `series` holds each sample's position in `names`. Repeats are averaged."""
    positions, columns = pd.factorize(pd.Index(list(names)))
    series = positions[series]
    rows, distinct = pd.factorize(times, sort=True)
    order = np.argsort(series * len(distinct) + rows, kind="stable")
    spacing = np.diff(times[order])[np.diff(series[order]) == 0]
    slots, index = _shared_rows(distinct, _step(spacing), rows[order], series[order])
    limits.check_filled(len(index), len(columns), len(values))
    known = ~np.isnan(values)
    cells, size = (slots[rows] * len(columns) + series)[known], len(index) * len(columns)
    counts = np.bincount(cells, minlength=size)
    with np.errstate(invalid="ignore"):
        means = np.bincount(cells, values[known], size) / counts
    if counts.max() > 1:
        _check_repeats(values[known], means[cells], index)
    frame = pd.DataFrame(means.reshape(len(index), len(columns)), index, columns, copy=False)
    if np.array_equal(index, distinct):
        return Sampled(frame)
    own_times = np.full(size, np.nan)
    own_times[cells] = times[known]
    return Sampled(frame, own_times.reshape(frame.shape))


def pivoted(
    moments: Codes, times: Floats, series: Codes, measurements: Sequence[Floats], names: list[str]
) -> Sampled | None:
    """The quick way for series that share evenly spaced times, with no repeats. None for all others.

    Each row has its position in `times` and its series. `names` has each series for each measurement.
    """
    count = len(names) // len(measurements)
    order, size = np.argsort(times), len(times) * count
    spacing = np.diff(times[order])
    if (
        len(moments) < _NEARLY_FULL * size
        or len(set(names)) < len(names)
        or not _is_even(spacing, _step(spacing))
    ):
        return None
    limits.check_shape(len(times), len(names))
    cells = series * len(times) + np.argsort(order)[moments]
    taken = np.zeros(size, np.bool_)
    taken[cells] = True
    if np.count_nonzero(taken) < len(cells):
        return None
    values = np.full((len(measurements), size), np.nan)
    for target, measured in zip(values, measurements, strict=True):
        target[cells] = measured
    return Sampled(pd.DataFrame(values.reshape(len(names), -1).T, times[order], names, copy=False))


def in_order(frame: pd.DataFrame) -> pd.DataFrame:
    """Oldest row first, and one row for each time."""
    if frame.index.has_duplicates:
        means = frame.groupby(level=0).mean()
        _check_repeats(frame.to_numpy(), means.loc[frame.index].to_numpy(), means.index.to_numpy())
        return means
    return frame if frame.index.is_monotonic_increasing else frame.sort_index()


def join(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return join_sampled(list(map(Sampled, frames))).frame


def join_sampled(parts: Sequence[Sampled]) -> Sampled:
    """All rows and all columns. Where parts overlap, the later one's samples count."""
    if len(parts) == 1:
        return parts[0]
    frames = [part.frame for part in parts]
    columns = frames[0].columns.append([frame.columns for frame in frames[1:]]).unique()
    times, moments = np.unique(np.concatenate([frame.index for frame in frames]), return_inverse=True)
    owners = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
    step = min(_step(np.diff(frame.index)) for frame in frames)
    slots, index = _shared_rows(times, step, moments, owners)
    limits.check_filled(len(index), len(columns), sum(frame.size for frame in frames))
    values = np.full((len(index), len(columns)), np.nan)
    moved = not np.array_equal(index, times) or any(part.times is not None for part in parts)
    own_times = values.copy() if moved else None
    for part, frame in zip(parts, frames, strict=True):
        block = np.ix_(slots[np.searchsorted(times, frame.index)], columns.get_indexer(frame.columns))
        samples = frame.to_numpy()
        values[block] = np.where(np.isnan(samples), values[block], samples)
        if own_times is not None:
            sampled = frame.index.to_numpy()[:, None] if part.times is None else part.times
            own_times[block] = np.where(np.isnan(samples), own_times[block], sampled)
    return Sampled(pd.DataFrame(values, index, columns, copy=False), own_times)


def _check_repeats(values: Floats, means: Floats, times: Floats) -> None:
    """Several values at one time are one series whose seconds a spreadsheet dropped, or several series."""
    known = ~np.isnan(values)
    differing = np.sum(~np.isclose(values, means, atol=0) & known)
    if 2 * differing > known.sum() and (np.any(times % 60) or len(times) == 1 or np.all(times % 10_000 == 0)):
        raise InputError(
            "most times have several rows with different values. Add the column that says whose each row is, "
            "such as 'service', or save the times with all their digits."
        )
    if differing:
        log.warning("Averaged %d values that repeat a series and a time.", differing)


def _step(spacing: Floats) -> float:
    spacing = spacing[spacing > 0]
    return float(np.median(spacing)) if spacing.size else np.inf


def _is_even(spacing: Floats, step: float) -> bool:
    return bool(np.isinf(step) or np.quantile(spacing, 0.25) > 0.75 * step)


def _shared_rows(times: Floats, step: float, moments: Codes, series: Codes) -> tuple[Codes, Floats]:
    """The row of each time, and the time of each row.

    Targets are scraped at different offsets. Left so, each would fill rows of its own.
    """
    if _is_even(np.diff(times), step):
        return np.arange(len(times)), times
    step = float(f"{step:.3g}") if step < 100 else round(step)  # without the scrapes' jitter
    rows, offsets = pd.factorize(row_offsets(times, step, moments, series), sort=True)
    return rows, times[-1] + offsets * step
