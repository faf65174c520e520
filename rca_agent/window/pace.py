"""Keep a few quickly sampled series from setting the grid's step for all."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_SAMPLED_SERIES = 4000


def at_usual_pace(grid: pd.DataFrame) -> pd.DataFrame:
    """Average the rows in blocks if most series steadily skip some.

    Otherwise those series would share no rows and have no lags, and nothing could be learned about them.
    """
    values = grid.to_numpy().T
    # Drawn at random, since every nth column may be the same metric.
    sampled = np.isnan(values[np.sort(np.random.default_rng(0).permutation(len(values))[:_SAMPLED_SERIES])])
    if np.count_nonzero(sampled) <= 0.25 * sampled.size:
        return grid  # too full for half of the series to skip every other row
    missing = np.isnan(values)
    paces = [_pace(gaps) for one in missing if (gaps := np.diff(np.flatnonzero(~one))).size]
    pace = int(np.quantile(paces, 0.5, method="lower")) if paces else 1
    if pace == 1:
        return grid
    blocks = np.arange(len(grid))[::-1] // pace
    return grid.groupby(grid.index[len(grid) - 1 - blocks * pace]).mean()


def _pace(gaps: NDArray[np.intp]) -> int:
    """Return the rows from one sample to the next, or 1 for an irregular series such as an idle service's
    latency.
    """
    counts = np.bincount(gaps)
    return int(counts.argmax()) if 2 * counts.max() > len(gaps) > 1 else 1
