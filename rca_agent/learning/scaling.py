"""Monitoring data on the scale on which their relations are nearest to linear."""

import numpy as np
import pandas as pd

from rca_agent.discovery.outliers import winsorised


def log_scaled(frame: pd.DataFrame) -> pd.DataFrame:
    """Load and queues act by factors, so take logarithms; and keep old spikes from deciding directions."""
    if frame.empty:
        return frame
    values = frame.to_numpy(np.float64).T
    values = np.log(values, out=values.copy(), where=~(values <= 0).any(axis=1, keepdims=True))
    return pd.DataFrame(winsorised(values, tail=0.05, margin=0.5).T, frame.index, frame.columns, copy=False)
