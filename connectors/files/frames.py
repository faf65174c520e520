"""Builds frames from samples, and joins frames on one time axis."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from connectors.arrays import Floats, Indices
from connectors.errors import InputError
from connectors.files import limits
from connectors.rows import row_offsets

log = logging.getLogger(__name__)

_NEARLY_FULL = 0.9  # the share of cells from which the series cannot have times of their own


@dataclass(frozen=True)
class Samples:
    """A frame of shape (times, series), and the exact time of each cell where that differs from its row's."""

    frame: pd.DataFrame
    times: Floats | None = None  # same shape; without it, the jitter of scrapes would show in every rate


def from_samples(times: Floats, series: Indices, values: Floats, names: Sequence[str]) -> Samples:
    """Builds a frame with one column per name, and averages repeated samples.

    `times`, `series` and `values` have shape (samples,). `series` holds positions in `names`.
    """
    positions, columns = pd.factorize(pd.Index(list(names)))
    series = positions[series]
    rows, distinct = pd.factorize(times, sort=True)
    order = np.argsort(series * len(distinct) + rows, kind="stable")
    spacing = np.diff(times[order])[np.diff(series[order]) == 0]
    slots, index = _shared_rows(distinct, _step(spacing), rows[order], series[order])
    limits.check_density(len(index), len(columns), len(values))
    known = ~np.isnan(values)
    cells, size = (slots[rows] * len(columns) + series)[known], len(index) * len(columns)
    counts = np.bincount(cells, minlength=size)
    with np.errstate(invalid="ignore"):
        means = np.bincount(cells, values[known], size) / counts
    if counts.max() > 1:
        _check_repeats(values[known], means[cells], index)
    frame = pd.DataFrame(means.reshape(len(index), len(columns)), index, columns, copy=False)
    if np.array_equal(index, distinct):
        return Samples(frame)
    own_times = np.full(size, np.nan)
    own_times[cells] = times[known]
    return Samples(frame, own_times.reshape(frame.shape))


def pivot(
    time_codes: Indices, times: Floats, series: Indices, measurements: Sequence[Floats], names: list[str]
) -> Samples | None:
    """A fast path for series that share evenly spaced times without repeats. Returns None for all others.

    `time_codes` (positions in `times`), `series` and each measurement have shape (rows,). `names` lists all
    series of the first measurement, then all of the second, and so on.
    """
    count = len(names) // len(measurements)
    order, size = np.argsort(times), len(times) * count
    spacing = np.diff(times[order])
    if (
        len(time_codes) < _NEARLY_FULL * size
        or len(set(names)) < len(names)
        or not _is_even(spacing, _step(spacing))
    ):
        return None
    limits.check_shape(len(times), len(names))
    cells = (np.argsort(order) * count).take(time_codes)
    cells += series
    if len(cells) == size and (cells[1:] > cells[:-1]).all():  # the rows are in the frame's order already
        blocks = [measured.reshape(-1, count) for measured in measurements]
    else:
        filled = np.zeros(size, np.bool_)
        filled[cells] = True
        if np.count_nonzero(filled) < len(cells):
            return None
        blocks = [np.full((len(times), count), np.nan) for _ in measurements]
        for block, measured in zip(blocks, measurements, strict=True):
            block.ravel()[cells] = measured
    values = np.hstack(blocks) if len(blocks) > 1 else np.require(blocks[0], requirements="W")
    return Samples(pd.DataFrame(values, times[order], names, copy=False))


def sort_by_time(frame: pd.DataFrame) -> pd.DataFrame:
    """Puts the oldest row first, and averages rows that have the same time."""
    if frame.index.has_duplicates:
        means = frame.groupby(level=0).mean()
        _check_repeats(frame.to_numpy(), means.loc[frame.index].to_numpy(), means.index.to_numpy())
        return means
    return frame if frame.index.is_monotonic_increasing else frame.sort_index()


def join(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return join_samples(list(map(Samples, frames))).frame


def join_samples(parts: Sequence[Samples]) -> Samples:
    """Returns the union of all rows and columns. Where parts overlap, the later part wins."""
    if len(parts) == 1:
        return parts[0]
    frames = [part.frame for part in parts]
    columns = frames[0].columns.append([frame.columns for frame in frames[1:]]).unique()
    times, time_codes = np.unique(np.concatenate([frame.index for frame in frames]), return_inverse=True)
    owners = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
    step = min(_step(np.diff(frame.index)) for frame in frames)
    slots, index = _shared_rows(times, step, time_codes, owners)
    limits.check_density(len(index), len(columns), sum(frame.size for frame in frames))
    values = np.full((len(index), len(columns)), np.nan)
    moved = not np.array_equal(index, times) or any(part.times is not None for part in parts)
    own_times = values.copy() if moved else None
    for part, frame in zip(parts, frames, strict=True):
        block = np.ix_(slots[np.searchsorted(times, frame.index)], columns.get_indexer(frame.columns))
        samples = frame.to_numpy()
        values[block] = np.where(np.isnan(samples), values[block], samples)
        if own_times is not None:
            sample_times = frame.index.to_numpy()[:, None] if part.times is None else part.times
            own_times[block] = np.where(np.isnan(samples), own_times[block], sample_times)
    return Samples(pd.DataFrame(values, index, columns, copy=False), own_times)


def _check_repeats(values: Floats, means: Floats, times: Floats) -> None:
    """Warns of averaged repeats, or raises if they look like several series rather than dropped seconds."""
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


def _shared_rows(times: Floats, step: float, time_codes: Indices, series: Indices) -> tuple[Indices, Floats]:
    """Returns the row of each time, and the time of each row.

    Targets are scraped at different offsets, and would otherwise each fill rows of their own.
    """
    if _is_even(np.diff(times), step):
        return np.arange(len(times)), times
    step = float(f"{step:.3g}") if step < 100 else round(step)  # without the scrapes' jitter
    rows, offsets = pd.factorize(row_offsets(times, step, time_codes, series), sort=True)
    return rows, times[-1] + offsets * step
