"""Clips extreme samples, so that one spike decides nothing."""

import numpy as np

from connectors.arrays import Floats


def winsorised(values: Floats, tail: float, margin: float = 0.0) -> Floats:
    """Clip each series of `values` (series, times) to its range without the `tail` share at either end.

    That range is first widened on both sides by `margin` times its width. A series that is constant apart
    from its tails is not clipped, since they are all its information. NaN stays NaN.
    """
    if not values.size:
        return values
    ordered, count = np.sort(values, axis=1), values.shape[1] - np.isnan(values).sum(axis=1)
    rows, cut = np.arange(len(values)), (count * tail).astype(int)
    low, high = ordered[rows, cut, None], ordered[rows, count - 1 - cut, None]
    room = np.where(high > low, margin * (high - low), np.inf)
    return np.asarray(np.clip(values, low - room, high + room, out=ordered))
