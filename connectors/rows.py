"""Assigns samples to rows when series have timestamps of their own or no steady interval."""

import numpy as np

from connectors.arrays import Floats, Indices


def row_offsets(times: Floats, step: float, moments: Indices, series: Indices) -> Floats:
    """Return the position of the row of each time, in steps from the last time, as (times,).

    `times` is ascending and distinct. `moments` and `series` are (samples,): each sample's position in
    `times`, and its series. They are sorted by series, then by time.

    Two samples of a series never share a row, so none is lost. Rows lie on whole steps if that keeps the
    samples apart, and otherwise at the time of their last sample.
    """
    offsets: Floats = (times - times[-1]) / step
    successive = (np.diff(series) == 0) & (np.diff(moments) > 0)
    earlier, later = moments[:-1][successive], moments[1:][successive]
    nearest = np.rint(offsets)
    if (nearest[earlier] < nearest[later]).all():
        return nearest
    # From the end, each row reaches back for less than a step, and not to a series that it already has.
    reach = np.searchsorted(offsets, offsets - 1, "right")
    np.maximum.at(reach, later, earlier + 1)
    reach = np.maximum.accumulate(reach)
    last = len(times) - 1
    while last >= 0:
        offsets[reach[last] : last] = offsets[last]
        last = min(reach[last], last) - 1
    return offsets
