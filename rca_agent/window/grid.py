"""Put any frame on one time grid."""

from contextlib import suppress
from datetime import datetime

import numpy as np
import pandas as pd

from connectors.arrays import Floats, Mask
from connectors.errors import InputError
from connectors.rows import row_offsets
from rca_agent.window.pace import at_usual_pace

Moment = datetime | np.datetime64 | str | float
_MAX_STRETCH = 4  # the grid has at most this many rows per row of data
_MAX_SECONDS = 5e10  # the year 3554: a larger number is not in seconds
_ROUNDING = 1e-5  # seconds by which two spellings of one time may differ as floats
_MAX_VALUE = 1e100  # a larger value stands for "none" or "no limit", and would overflow when squared
_MAX_SINGLE = 1e30  # larger values would overflow float32 when summed
_BLOCK = 128  # series that fit the processor's cache
_FIRST_SERIES = 32  # nearly always one of them has every sample, which spares a pass over all


def to_seconds(moment: Moment) -> float:
    """Return a moment as Unix seconds. A time without a zone is in UTC."""
    try:
        seconds = _seconds(moment)
    except (TypeError, ValueError):
        seconds = np.nan
    if not abs(seconds) < _MAX_SECONDS:
        raise InputError(f"{moment!r} is not a time. Write Unix seconds or a date like 2027-01-31T04:05:00Z.")
    return seconds


def _seconds(moment: Moment) -> float:
    if not isinstance(moment, np.datetime64):  # whose float is in a unit of its own
        with suppress(TypeError, ValueError):
            return float(moment)  # type: ignore[arg-type]
    stamp = pd.Timestamp(moment, tz="UTC") if isinstance(moment, str) else pd.Timestamp(moment)
    return stamp.timestamp()


def as_samples(frame: pd.DataFrame, until: float | None = None) -> pd.DataFrame:
    """Return the frame as floats on ascending, distinct Unix seconds, under distinct names. No sample is
    moved.
    """
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a DataFrame with one column per series, not a {type(frame).__name__}.")
    times, values = _times(frame.index), _numbers(frame)
    latest = np.inf if until is None else until + _ROUNDING
    usable = has_samples(values) & (times <= latest)
    if not usable.all():
        rows = _without_a_copy(usable, times)
        times, values = times[rows], values[rows]
    names = frame.columns if frame.columns.inferred_type == "string" else frame.columns.map(str)
    samples = pd.DataFrame(values, index=times, columns=names, copy=False)
    if samples.columns.has_duplicates:
        samples = _join_namesakes(samples)
    in_order = samples.index.is_monotonic_increasing and samples.index.is_unique
    return samples if in_order else samples.groupby(level=0).last()


def to_grid(frame: pd.DataFrame) -> pd.DataFrame:
    return on_grid(as_samples(frame))


def on_grid(grid: pd.DataFrame) -> pd.DataFrame:
    """Put the result of `as_samples` on rows that end at the last sample, with NaN where there is none.

    Rows are evenly spaced, or keep their own times where that would merge two samples of a series. Only
    series that are sampled faster than most are averaged.
    """
    times, values = grid.index.to_numpy(), grid.to_numpy()
    spacing = _spacing(times, values)
    if not spacing.size:
        return grid
    end, step = times.max(), _step(spacing)
    if np.array_equal(np.rint((times - end) / step), np.arange(1 - len(times), 1)):
        return at_usual_pace(grid)
    offsets = np.rint((times - end) / step)
    if not np.diff(offsets).all():
        series, moments = np.nonzero(grid.notna().to_numpy().T)
        offsets = row_offsets(times, step, moments, series)
        grid = grid.groupby(offsets).last()
    return at_usual_pace(_spread(grid, np.unique(offsets), end, step))


def by_series(grid: pd.DataFrame) -> Floats:
    """Return (series, times) in float32, as the daemon holds it, so that every caller gets the same answer.

    `grid` has been through `as_samples`. If a value is too large or too small for float32, the result is
    float64.
    """
    given = grid.to_numpy().T
    with suppress(FloatingPointError), np.errstate(over="raise", under="raise"):
        # A range of the daemon's rows is not contiguous, but each series in it is.
        single = given.astype(np.float32, "K" if given.strides[1] == given.itemsize else "C", copy=False)
        if given.dtype == np.float32 or _is_within(single, _MAX_SINGLE):
            return single
    return given.astype(np.float64, order="C", copy=False)


def _without_a_copy(usable: Mask, times: Floats) -> slice | Mask:
    """Select the usable rows, by a slice if possible. The grid would put a few empty ones back anyway."""
    if not (rows := np.flatnonzero(usable)).size:
        return usable
    stretch = slice(int(rows[0]), int(rows[-1]) + 1)
    steps, share = np.diff(times[stretch]), usable[stretch].mean()
    even = steps.size and steps[0] > 0 and (steps == steps[0]).all()
    return stretch if share == 1 or (even and share > 2 / 3) else usable


def _is_within(values: Floats, bound: float) -> bool:
    """Whether no sample of (series, times) is larger in size. Each block is read from memory once."""
    blocks = (values[first : first + _BLOCK] for first in range(0, len(values), _BLOCK))
    return not any(
        float(np.fmax.reduce(one, None, initial=0)) > bound
        or float(np.fmin.reduce(one, None, initial=0)) < -bound
        for one in blocks
    )


def has_samples(values: Floats) -> Mask:
    """Whether each row of (times, series) holds any sample."""
    filled = np.asarray(~np.isnan(values[:, :_FIRST_SERIES]).all(axis=1))
    filled[~filled] = ~np.isnan(values[~filled]).all(axis=1)
    return filled


def _join_namesakes(frame: pd.DataFrame) -> pd.DataFrame:
    """Merge columns of one name, which are pieces or copies of one series. Refuse them if they disagree."""
    by_name = frame.T.groupby(level=0, sort=False)
    joined = by_name.max()
    if (clashing := (by_name.min() < joined).any(axis=1)).any():
        raise InputError(f"two columns are named {clashing.idxmax()!r} but differ. Rename or drop one.")
    return joined.T


def _spread(grid: pd.DataFrame, offsets: Floats, end: float, step: float) -> pd.DataFrame:
    """Place the rows at their `offsets`, in steps from `end`, with an empty row for each step that they
    skip.
    """
    jumps = np.maximum(np.rint(np.diff(offsets)), 1).astype(np.int64)
    if jumps.sum() > _MAX_STRETCH * len(offsets):  # stretches that lie days apart would fill the memory
        jumps = np.minimum(jumps, _MAX_STRETCH)
    slots = np.append(0, np.cumsum(jumps))
    rows = np.full((slots[-1] + 1, grid.shape[1]), np.nan, grid.to_numpy().dtype)
    rows[slots] = grid.to_numpy()
    index = end + step * np.interp(np.arange(len(rows)), slots, offsets)
    return pd.DataFrame(rows, index=index, columns=grid.columns, copy=False)


def _spacing(times: Floats, values: Floats) -> Floats:
    """Return the intervals of the fullest series. Rows lie closer where each target has its own times."""
    if np.isnan(values[:, :_FIRST_SERIES]).any(axis=0).all() and values.size:
        present = ~np.isnan(values)
        spacing = np.diff(np.unique(times[present[:, present.sum(axis=0).argmax()]]))
        if spacing.size:
            return spacing
    return np.diff(np.unique(times))


def _step(spacing: Floats) -> float:
    typical = np.quantile(spacing, 0.5, method="lower")
    # The mean of the ordinary spacings cancels scrape jitter, which would otherwise add up to a drift.
    return float(spacing[np.abs(spacing - typical) <= typical / 2].mean())


def _times(index: pd.Index) -> Floats:
    if index.dtype.kind == "O":
        with suppress(TypeError, ValueError):
            index = index.astype(np.float64)
    if pd.api.types.is_numeric_dtype(index.dtype):
        seconds = index.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        try:
            stamps = pd.to_datetime(index, utc=True, format="ISO8601")
        except (TypeError, ValueError) as error:
            raise InputError(
                "the frame's index must hold datetimes or Unix seconds; use set_index or to_datetime."
            ) from error
        seconds = (stamps - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy()
    if (np.abs(seconds) >= _MAX_SECONDS).any():
        raise InputError(
            "the frame's index is too large for Unix seconds. If it is milliseconds, divide by 1000."
        )
    return seconds


def _numbers(frame: pd.DataFrame) -> Floats:
    types = set(frame.dtypes.to_numpy())
    if not all(map(pd.api.types.is_numeric_dtype, types)):
        frame = pd.concat([_numeric(column) for _, column in frame.items()], axis=1)
    if types in ({np.dtype(np.float32)}, {np.dtype(np.float64)}):
        values = frame.to_numpy()
    else:
        values = frame.to_numpy(dtype=np.float64, na_value=np.nan)
    bound = _MAX_SINGLE if values.dtype == np.float32 else _MAX_VALUE
    if _is_within(values.T, bound):
        return values
    finite = np.where(np.abs(values) > np.float64(_MAX_VALUE), np.nan, values)
    return finite if _is_within(finite.T, bound) else finite.astype(np.float64)


def _numeric(column: pd.Series) -> pd.Series:
    name = column.name
    if column.dtype.kind == "M":
        raise InputError(f"column {name!r} holds times. Make it the index with set_index({name!r}).")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    try:
        return pd.to_numeric(column)
    except (TypeError, ValueError) as error:
        raise InputError(f"column {name!r} is not numeric ({error}). Drop or convert it.") from error
