"""Where the data really ends."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from rca_agent.window.merged import MergedValues
from rca_agent.window.series import Series

_USUAL_COUNT = 0.75  # quantile of the number of series in a row
_FEW, _NEARLY_ALL = 0.25, 0.95  # shares of the series
_RAGGED_ROWS = 3  # targets are scraped in turn, so their series do not all end in the same row


def rows_with_data(values: MergedValues, series: Sequence[Series]) -> int:
    """Return the number of times to keep, of (series, times).

    That is all of them, unless nearly every series has stopped while nothing reports its target as down.
    """
    if not all(values.shape):
        return values.shape[1]
    present = ~np.isnan(values.at(-1))
    if present.mean() >= _FEW or any(one.kind == "alive" for one in compress(series, present)):
        return values.shape[1]
    count = values.counts()
    rows = int(np.flatnonzero(count >= _FEW * np.quantile(count, _USUAL_COUNT))[-1]) + 1
    if rows < len(count):
        tail = count[max(rows - _RAGGED_ROWS - 1, 0) : rows][::-1]
        rows -= int(np.argmax(tail >= _NEARLY_ALL * tail.max()))
    return rows
