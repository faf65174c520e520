"""Puts monitoring data on the scale on which their relations are closest to linear."""

import numpy as np
import pandas as pd

from rca_agent.discovery.outliers import winsorised

_CHUNK = 512  # series at once, so that only the result takes much memory


def log_scaled(frame: pd.DataFrame) -> pd.DataFrame:
    """Take the logarithm of each positive column, and clip the spikes of every column.

    Load and queues act by factors, and an old spike must not decide the direction of an edge.
    """
    raw = frame.to_numpy().T
    scaled = np.empty(raw.shape, np.float32 if raw.dtype == np.float32 else np.float64)
    for start in range(0, len(raw), _CHUNK):
        values = raw[start : start + _CHUNK].astype(np.float64)
        np.log(values, out=values, where=~(values <= 0).any(axis=1, keepdims=True))
        scaled[start : start + _CHUNK] = winsorised(values, tail=0.05, margin=0.5)
    return pd.DataFrame(scaled.T, frame.index, frame.columns, copy=False)
