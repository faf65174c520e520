"""Put any frame on one regular time grid."""

from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from connectors.errors import InputError

Moment = datetime | str | float
_MAX_STRETCH = 4  # the grid has at most this many rows per row of data


def to_seconds(moment: Moment) -> float:
    """Unix seconds. A time without a zone is in UTC."""
    try:
        seconds = float(moment)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        try:
            seconds = pd.Timestamp(moment).timestamp()
        except (TypeError, ValueError):
            seconds = np.nan
    if not abs(seconds) < 1e11:
        raise InputError(f"{moment!r} is not a time. Write Unix seconds or a date like 2027-01-31T04:05:00Z.")
    return seconds


def to_grid(frame: pd.DataFrame, until: float | None = None) -> pd.DataFrame:
    """Floats on evenly spaced Unix seconds that end at the last sample, with NaN where there is none."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a DataFrame with one column per series, not a {type(frame).__name__}.")
    times, values = _times(frame.index), _numbers(frame)
    usable = ~np.isnan(values).all(axis=1) & (times <= (np.inf if until is None else until))
    if not usable.all():
        times, values = times[usable], values[usable]
    grid = pd.DataFrame(values, index=times, columns=frame.columns.map(str), copy=False)
    if grid.columns.has_duplicates:
        grid = grid.T.groupby(level=0, sort=False).mean().T
    spacing = np.diff(np.unique(times))
    if not spacing.size:
        return grid.groupby(level=0).last()
    end, step = times.max(), _step(spacing)
    slots = np.rint((times - end) / step).astype(np.int64)
    if np.array_equal(slots, np.arange(1 - len(slots), 1)):
        return grid
    order = np.argsort(times, kind="stable")
    grid = grid.iloc[order].groupby(slots[order]).last()
    slots = _shorten_holes(grid.index.to_numpy())
    rows = np.full((slots[-1] - slots[0] + 1, grid.shape[1]), np.nan)
    rows[slots - slots[0]] = grid.to_numpy()
    index = end + step * np.interp(np.arange(slots[0], slots[-1] + 1), slots, grid.index)
    return pd.DataFrame(rows, index=index, columns=grid.columns, copy=False)


def _step(spacing: NDArray[np.float64]) -> float:
    typical = np.quantile(spacing, 0.5, method="lower")
    # The mean of the ordinary spacings cancels scrape jitter, which would otherwise add up to a drift.
    return float(spacing[np.abs(spacing - typical) <= typical / 2].mean())


def _shorten_holes(slots: NDArray[np.int64]) -> NDArray[np.int64]:
    """Keep memory in proportion to the data when stretches lie days apart."""
    jumps = np.diff(slots, prepend=slots[0])
    if jumps.sum() > _MAX_STRETCH * len(slots):
        jumps = np.minimum(jumps, _MAX_STRETCH)
    return np.cumsum(jumps)


def _times(index: pd.Index) -> NDArray[np.float64]:
    if pd.api.types.is_numeric_dtype(index.dtype):
        seconds = index.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        try:
            stamps = pd.to_datetime(index, utc=True)
        except (TypeError, ValueError) as error:
            raise InputError(
                "the frame's index must hold datetimes or Unix seconds; use set_index."
            ) from error
        seconds = (stamps - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy()
    if (np.abs(seconds) >= 1e11).any():
        raise InputError(
            "the frame's index is too large for Unix seconds. If it is milliseconds, divide by 1000."
        )
    return seconds


def _numbers(frame: pd.DataFrame) -> NDArray[np.float64]:
    dated = [name for name, dtype in frame.dtypes.items() if dtype.kind == "M"]
    if dated:
        raise InputError(f"column {dated[0]!r} holds times. Make it the index with set_index({dated[0]!r}).")
    try:
        values = frame.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        text = next(iter(frame.select_dtypes(exclude=["number", "bool"]).columns), "?")
        raise InputError(f"column {text!r} is not numeric ({error}). Drop or convert it.") from error
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values
