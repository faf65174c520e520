"""Join the series of a workload's replicas, so that a rollout loses no history."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rca_agent.window.series import Series, Stated, describe


def replica_groups(series: Sequence[Series]) -> dict[str, list[int]]:
    """Positions of the series that differ only in their pod or instance, by the name that they share."""
    groups = defaultdict(list)
    for position, one in enumerate(series):
        groups[one.shared_name].append(position)
    return {name: sorted(groups[name], key=lambda p: series[p].name) for name in sorted(groups)}


def join_replicas(rows: NDArray[np.float64], kind: str) -> NDArray[np.float64]:
    """One series from (replicas, times). Traffic adds up, so that scaling is no change in load."""
    if len(rows) == 1:
        return np.asarray(rows[0])
    present = (~np.isnan(rows)).sum(axis=0)
    divisor = np.where(present, 1 if kind == "traffic" else present, np.nan)
    return np.asarray(np.nansum(rows, axis=0) / divisor)


def merge_replicas(frame: pd.DataFrame, stated: Stated | None = None) -> pd.DataFrame:
    """One column per workload and metric, named without pod and instance."""
    series, values = describe(frame.columns, stated), frame.to_numpy(dtype=np.float64).T
    groups = replica_groups(series)
    merged = np.empty((len(groups), len(frame)))
    for row, members in enumerate(groups.values()):
        merged[row] = join_replicas(values[members], series[members[0]].kind)
    return pd.DataFrame(merged.T, index=frame.index, columns=list(groups), copy=False)
