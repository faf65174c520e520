"""The data to learn a graph from: one series per workload, with all incidents blanked out."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from connectors.arrays import Floats, Indices, Mask
from connectors.context import Context
from rca_agent.ranking.evidence.deviations import measure
from rca_agent.ranking.evidence.history import History
from rca_agent.ranking.parameters import DEFAULTS, MIN_BASELINE, MIN_INCIDENT, NEW_NORMAL
from rca_agent.ranking.rank import loudest_onset
from rca_agent.window.grid import by_series, has_samples, on_grid, to_grid
from rca_agent.window.lazy import LazyGrid
from rca_agent.window.merged import MergedValues
from rca_agent.window.replicas import aggregation_codes, replica_groups
from rca_agent.window.series import Stated, describe
from rca_agent.window.window import open_window


@dataclass(frozen=True)
class QuietGrid:
    grid: LazyGrid  # from the first of the `times` to the last
    times: pd.Index  # of the rows that are quiet and have samples


def quiet_history(frame: pd.DataFrame, context: Context | None = None) -> pd.DataFrame:
    """Return the quiet history as a frame, which has a row of NaN for each row of an incident."""
    context = context or Context()
    quiet = merge_replicas(to_grid(frame), context.series).to_frame()
    quiet.loc[_during_incidents(quiet, context)] = np.nan
    return quiet


def quiet_grid(frame: pd.DataFrame, context: Context) -> QuietGrid | None:
    """Return the quiet history without keeping a copy of `frame`, or None if no row is quiet."""
    merged = merge_replicas(to_grid(frame), context.series)
    quiet = merged.to_frame()
    quiet.loc[blank := _during_incidents(quiet, context)] = np.nan
    if not (used := np.flatnonzero(has_samples(quiet.to_numpy()))).size:
        return None
    stretch = slice(used[0], used[-1] + 1)
    trimmed = quiet.iloc[stretch]
    if (regridded := on_grid(trimmed)) is not trimmed:  # merging has changed the pace of most series
        return QuietGrid(LazyGrid.of(regridded), quiet.index[used])

    def read(rows: Indices) -> Floats:
        return np.where(blank, np.nan, merged[rows])[:, stretch]

    return QuietGrid(replace(merged, times=trimmed.index, read=read), quiet.index[used])


def merge_replicas(grid: pd.DataFrame, stated: Stated | None = None) -> LazyGrid:
    """Return one series per workload and metric, named without pod and instance."""
    series = describe(grid.columns, stated)
    groups = replica_groups(series)
    firsts = groups.firsts(series)
    values = MergedValues.of(by_series(grid), groups, aggregation_codes(firsts))
    return LazyGrid([one.shared_name for one in firsts], grid.index, values.dtype, values.__getitem__)


def _during_incidents(merged: pd.DataFrame, context: Context) -> Mask:
    """Mark the rows of past incidents, and of one that is under way."""
    incidents = list(context.past_incidents)
    window = open_window(merged, None, context.series)
    if window.series and len(window.times) >= MIN_BASELINE + MIN_INCIDENT:
        deviations = measure(window, History.of(window, incidents), [], DEFAULTS)
        began = loudest_onset(deviations, DEFAULTS)
        if deviations.score.max() > 2 * DEFAULTS.noise and began > len(merged) * (1 - NEW_NORMAL):
            incidents.append((window.times[began], np.inf))
    during = np.zeros(len(merged), bool)
    for start, end in incidents:
        during |= (merged.index >= start) & (merged.index <= end)
    return during
