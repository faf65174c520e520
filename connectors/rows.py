"""Which samples share a row, where series have times of their own or no steady pace."""

import numpy as np

from connectors.arrays import Floats, Indices


def row_offsets(times: Floats, step: float, moments: Indices, series: Indices) -> Floats:
    """For each of the ascending, distinct `times`, where its row lies, in steps from the last time.

    Each sample has an entry in `moments`, its position in `times`, and in `series`; they are sorted by
    series, then by time. Two samples of a series never share a row, so none is lost: rows lie on whole
    steps where that keeps them apart, and else at the time of their last sample.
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
