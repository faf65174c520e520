"""Keep a few quickly sampled series from setting the grid's step for all."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rca_agent.window.lazy import Rows, chunks

_SAMPLED_SERIES = 1000


def at_usual_pace(grid: pd.DataFrame) -> pd.DataFrame:
    """Average the rows in blocks if most series steadily skip some.

    Otherwise those series would share no rows and have no lags, and nothing could be learned about them.
    """
    if (pace := usual_pace(grid.to_numpy().T)) == 1:
        return grid
    blocks = np.arange(len(grid))[::-1] // pace
    return grid.groupby(grid.index[len(grid) - 1 - blocks * pace]).mean()


def usual_pace(values: Rows) -> int:
    """Return the rows from one sample to the next in the median series."""
    count = values.shape[0]
    # Drawn at random, since every nth column may be the same metric.
    sampled = np.isnan(values[np.sort(np.random.default_rng(0).permutation(count)[:_SAMPLED_SERIES])])
    if np.count_nonzero(sampled) <= 0.25 * sampled.size:
        return 1  # too full for half of the series to skip every other row
    present = (one for chunk in chunks(count) for one in ~np.isnan(values[chunk]))
    paces = [_pace(gaps) for one in present if (gaps := np.diff(np.flatnonzero(one))).size]
    return int(np.quantile(paces, 0.5, method="lower")) if paces else 1


def _pace(gaps: NDArray[np.intp]) -> int:
    """Return the rows from one sample to the next, or 1 for an irregular series such as an idle service's
    latency.
    """
    counts = np.bincount(gaps)
    return int(counts.argmax()) if 2 * counts.max() > len(gaps) > 1 else 1
