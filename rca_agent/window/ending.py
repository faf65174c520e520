"""Where the data really ends."""

from collections.abc import Sequence

import numpy as np

from connectors.arrays import Floats
from rca_agent.window.series import Series

_USUAL_COUNT = 0.75  # quantile of the number of series in a row
_FEW, _NEARLY_ALL = 0.25, 0.95  # shares of the series
_RAGGED_ROWS = 3  # targets are scraped in turn, so their series do not all end in the same row


def rows_with_data(values: Floats, series: Sequence[Series]) -> int:
    """Return the number of times to keep, of (series, times).

    That is all of them, unless nearly every series has stopped while nothing reports its target as down.
    """
    if values.size and np.isnan(values[:, -1]).mean() <= 1 - _FEW:
        return values.shape[1]
    present = ~np.isnan(values)
    count = present.sum(axis=0)
    if not count.size or any(one.kind == "alive" and present[row, -1] for row, one in enumerate(series)):
        return len(count)
    rows = int(np.flatnonzero(count >= _FEW * np.quantile(count, _USUAL_COUNT))[-1]) + 1
    if rows < len(count):
        tail = count[max(rows - _RAGGED_ROWS - 1, 0) : rows][::-1]
        rows -= int(np.argmax(tail >= _NEARLY_ALL * tail.max()))
    return rows
