"""Puts monitoring data on the scale on which their relations are closest to linear."""

import numpy as np

from connectors.arrays import Floats
from rca_agent.discovery.outliers import winsorised
from rca_agent.window.lazy import LazyGrid


def scaled_grid(grid: LazyGrid, logarithms: bool) -> LazyGrid:
    return grid.map(_log_scaled) if logarithms else grid


def _log_scaled(raw: Floats) -> Floats:
    """Take the logarithm of each positive series of (series, times), and clip the spikes of every series.

    Load and queues act by factors, and an old spike must not decide the direction of an edge.
    """
    values = raw.astype(np.float64)
    np.log(values, out=values, where=~(values <= 0).any(axis=1, keepdims=True))
    return winsorised(values, tail=0.05, margin=0.5).astype(raw.dtype, copy=False)
