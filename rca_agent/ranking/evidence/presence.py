"""Turn series that vanish or appear into series that can be scored like any other."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from connectors.context import Gap
from rca_agent.ranking.evidence.kinds import APPEARED, RESOURCES, VANISHED
from rca_agent.window.window import Floats, Window

_MISSED_ROWS = 2  # the newest sample is often just late
_RARELY = 0.02  # share of rows in which an entity may be absent and still count as always there
_Events = dict[int, Floats]  # by the row that shows it, 1 from when it happened


def with_presence(window: Window, gaps: Sequence[Gap]) -> tuple[Window, bool]:
    """The window with a 0/1 series for each entity that came or went, and whether most went at once.

    Most entities going at once is a fault of the monitoring, so it counts for none of them.
    """
    missing = np.isnan(window.values)
    unread = np.zeros(len(window.times), dtype=bool)
    for gap in gaps:
        unread |= (window.times >= gap.start) & (window.times <= gap.end)
    owned = defaultdict(list)
    for row, one in enumerate(window.series):
        if one.client is None and not one.probe and not missing[row].all():
            owned[one.entity].append(row)

    gone, come = _events(window, missing, owned.values())
    most = max(1, len(owned) / 2)
    series, extra = list(window.series), []
    for kind, events in ((VANISHED, gone), (APPEARED, come)):
        if len(events) <= most:
            series += [replace(window.series[row], kind=kind, harmful=1) for row in events]
            extra += [np.where(unread, np.nan, event) for event in events.values()]
    values = np.vstack([window.values, *extra])

    for row, one in enumerate(window.series):
        if one.kind == "latency":  # no request takes no time: a zero stands for no requests
            values[row, values[row] == 0] = np.nan
        # An error counter is born with its first error, so until then it was zero.
        if one.kind == "errors" and missing[row, 0] and one.entity in owned:
            watched = ~missing[owned[one.entity]].all(axis=0) & ~unread
            values[row, np.minimum.accumulate(missing[row]) & watched] = 0.0
    return replace(window, series=series, values=values), len(gone) > most


def _events(
    window: Window, missing: NDArray[np.bool_], entities: Iterable[list[int]]
) -> tuple[_Events, _Events]:
    """The entities that went, and those that came. Each is given by the rows of its series."""
    gone, come = {}, {}
    for rows in entities:
        # Requests stop when nobody calls; a process that runs always uses some resource.
        resources = [row for row in rows if window.series[row].kind in RESOURCES]
        telling = resources or rows
        absent = missing[telling].mean(axis=0) > 0.5
        born = np.maximum.accumulate(~absent)
        ended = np.minimum.accumulate(absent[::-1])[::-1]
        steady = bool(resources) or (absent & born & ~ended).mean() <= _RARELY
        if ended[-_MISSED_ROWS] and born[-1] and steady:
            gone[next(row for row in telling if missing[row, -1])] = np.where(born, absent, np.nan)
        elif absent[0] and born[-1] and resources:
            come[next(row for row in telling if missing[row, 0])] = born.astype(np.float64)
    return gone, come
