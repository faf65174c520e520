"""The data to learn a graph from: one series per workload, with all incidents blanked out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from connectors.arrays import Mask
from connectors.context import Context
from rca_agent.ranking.evidence.deviations import measure
from rca_agent.ranking.evidence.history import History
from rca_agent.ranking.parameters import DEFAULTS, MIN_BASELINE, MIN_INCIDENT, NEW_NORMAL
from rca_agent.ranking.rank import loudest_onset
from rca_agent.window.grid import by_series, has_samples, to_grid
from rca_agent.window.lazy import LazyGrid
from rca_agent.window.merged import MergedValues
from rca_agent.window.pace import at_usual_pace, usual_pace
from rca_agent.window.replicas import aggregation_codes, replica_groups
from rca_agent.window.series import Stated, describe
from rca_agent.window.window import open_window


@dataclass(frozen=True)
class QuietGrid:
    grid: LazyGrid  # from the first of the `times` to the last
    times: pd.Index  # of the rows that are quiet and have samples


def quiet_history(frame: pd.DataFrame, context: Context | None = None) -> pd.DataFrame:
    """Return the quiet history as a frame, which has a row of NaN for each row of an incident."""
    grid, context = to_grid(frame), context or Context()
    return _blanked(grid, _during_incidents(grid, context), context).to_frame()


def quiet_grid(frame: pd.DataFrame, context: Context) -> QuietGrid | None:
    """Return the quiet history without copying `frame`, or None if no row is quiet."""
    grid = to_grid(frame)
    blank = _during_incidents(grid, context)
    if not (used := np.flatnonzero(has_samples(grid.to_numpy()) & ~blank)).size:
        return None
    stretch = slice(used[0], used[-1] + 1)
    quiet = _blanked(grid.iloc[stretch], blank[stretch], context)
    if usual_pace(quiet) > 1:  # the quick series were mostly replicas of each other
        quiet = LazyGrid.of(at_usual_pace(quiet.to_frame()))
    return QuietGrid(quiet, grid.index[used])


def merge_replicas(grid: pd.DataFrame, stated: Stated | None = None) -> LazyGrid:
    """Return one series per workload and metric, named without pod and instance."""
    series = describe(grid.columns, stated)
    groups = replica_groups(series)
    firsts = groups.firsts(series)
    values = MergedValues.of(by_series(grid), groups, aggregation_codes(firsts))
    return LazyGrid([one.shared_name for one in firsts], grid.index, values.dtype, values.__getitem__)


def _blanked(grid: pd.DataFrame, blank: Mask, context: Context) -> LazyGrid:
    merged = merge_replicas(grid, context.series)
    return merged.map(lambda values: np.where(blank, np.nan, values)) if blank.any() else merged


def _during_incidents(grid: pd.DataFrame, context: Context) -> Mask:
    """Mark the rows of past incidents, and of one that is under way."""
    incidents = list(context.past_incidents)
    window = open_window(grid, None, context.series, worst_replicas=False)
    if window.series and len(window.times) >= MIN_BASELINE + MIN_INCIDENT:
        deviations = measure(window, History.of(window, incidents), [], DEFAULTS)
        began = loudest_onset(deviations, DEFAULTS)
        if deviations.score.max() > 2 * DEFAULTS.noise and began > len(grid) * (1 - NEW_NORMAL):
            incidents.append((window.times[began], np.inf))
    during = np.zeros(len(grid), bool)
    for start, end in incidents:
        during |= (grid.index >= start) & (grid.index <= end)
    return during
