"""Lays newer samples, and their context, over older ones."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from connectors.arrays import Floats
from connectors.context import Context, Gap, ordered_union
from connectors.protocol import Batch
from rca_agent.daemon.memory import release_memory
from rca_agent.daemon.worker.shared import compact, shared_array

T = TypeVar("T")

_SAMPLES_AT_ONCE = 1 << 17
_MANY_SAMPLES = 1 << 22


def no_samples() -> Batch:
    return Batch(pd.DataFrame(index=pd.Index([], dtype=float), dtype=np.float32))


def overlay(under: Batch, over: Batch, first: float = -math.inf) -> Batch:
    """The rows of both batches after the time `first`, as float32, without the series that are empty there.

    Where both have a sample, that of `over` is taken.
    """
    lower, upper = (one.frame.iloc[one.frame.index.searchsorted(first, "right") :] for one in (under, over))
    times = np.union1d(lower.index.to_numpy(float), upper.index.to_numpy(float))
    names = lower.columns.union(upper.columns, sort=False)
    if len(names) * len(times) > _MANY_SAMPLES:
        release_memory()  # that of the source's replies, since the process is about to be at its largest
    values = shared_array(len(names), len(times))  # series by series, as pandas keeps them
    values.fill(np.nan)
    with np.errstate(over="ignore"):  # beyond 1e38 a value stands for "no limit", as infinity does
        for frame in (lower, upper):
            _write(values, frame, names, times)
    alive = np.asarray(~np.isnan(values[:, -1:]).all(axis=1))
    alive[~alive] = ~np.isnan(values[~alive]).all(axis=1)
    if not alive.all():
        values, names = compact(values, np.flatnonzero(alive).tolist()), names[alive]
    old, new, listed = under.context, over.context, names.tolist()
    context = Context(
        calls=ordered_union(old.calls, new.calls),
        placement=ordered_union(old.placement, new.placement),
        changes=tuple(sorted({change for change in old.changes + new.changes if change.time > first})),
        gaps=_merged_gaps(old.gaps + new.gaps, first),
        origins=_restricted(listed, old.origins | new.origins),
        series=_restricted(listed, old.series | new.series),
        zones=old.zones | new.zones,
        stores=ordered_union(old.stores, new.stores),
    )
    return Batch(pd.DataFrame(values.T, index=times, columns=names, copy=False), context)


def gaps_outside(gaps: Iterable[Gap], start: float, end: float) -> Iterable[Gap]:
    """The parts of the gaps that lie before `start` or after `end`."""
    for gap in gaps:
        if gap.start < start:
            yield replace(gap, end=min(gap.end, start))
        if gap.end > end:
            yield replace(gap, start=max(gap.start, end))


def _write(values: Floats, frame: pd.DataFrame, names: pd.Index, times: Floats) -> None:
    """Writes the frame's samples into `values`, of shape (names, times), and skips its NaNs.

    It goes piece by piece, so that no temporary array is as large as the window.
    """
    if frame.empty:
        return
    samples, places = frame.to_numpy().T, times.searchsorted(frame.index.to_numpy(float))
    in_order = frame.columns.equals(names[: frame.shape[1]])
    rows, stretch = (
        None if in_order else names.get_indexer(frame.columns),
        values[:, places[0] : places[-1] + 1],
    )
    at_once = 1 + _SAMPLES_AT_ONCE // stretch.shape[1]
    for first in range(0, len(samples), at_once):
        piece = samples[first : first + at_once]
        if len(places) < stretch.shape[1]:
            spread = np.full((len(piece), stretch.shape[1]), np.nan, np.float32)
            spread[:, places - places[0]], piece = piece, spread
        some = slice(first, first + len(piece)) if rows is None else rows[first : first + at_once]
        missing = np.isnan(piece)
        stretch[some] = np.where(missing, stretch[some], piece) if missing.any() else piece


def _restricted(names: list[str], known: Mapping[str, T]) -> dict[str, T]:
    return {name: known[name] for name in names if name in known}


def _merged_gaps(gaps: Iterable[Gap], first: float) -> tuple[Gap, ...]:
    """One gap for each run of fetches that failed for the same reason, cut off at the time `first`."""
    joined: list[Gap] = []
    for gap in sorted((gap for gap in gaps if gap.end > first), key=lambda g: (g.reason, g.metrics, g.start)):
        last = joined[-1] if joined else None
        if last and (last.reason, last.metrics) == (gap.reason, gap.metrics) and gap.start <= last.end:
            joined[-1] = replace(last, end=max(last.end, gap.end))
        else:
            joined.append(replace(gap, start=max(gap.start, first)))
    return tuple(sorted(joined))
