"""Turn series that vanish or appear into series that can be scored like any other."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from connectors.context import Gap
from rca_agent.ranking.kinds import APPEARED, RESOURCES, VANISHED
from rca_agent.window.window import Window

_MISSED_ROWS = 2  # the newest sample is often just late
_RARELY = 0.02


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
        if one.client is None and not missing[row].all():
            owned[one.entity].append(row)

    gone, come = {}, {}
    for rows in owned.values():
        # Requests stop when nobody calls; a process that runs always uses some resource.
        rows = [row for row in rows if window.series[row].kind in RESOURCES] or rows
        absent = missing[rows].mean(axis=0) > 0.5
        born = np.maximum.accumulate(~absent)
        ended = np.minimum.accumulate(absent[::-1])[::-1]
        runs = window.series[rows[0]].kind in RESOURCES
        steady = runs or (absent & born & ~ended).mean() <= _RARELY
        if ended[-_MISSED_ROWS] and born[-1] and steady:
            gone[next(row for row in rows if missing[row, -1])] = np.where(born, absent, np.nan)
        elif absent[0] and born[-1] and runs:
            come[next(row for row in rows if missing[row, 0])] = born.astype(np.float64)

    outage = len(gone) > max(1, len(owned) / 2)
    series, extra = list(window.series), []
    for kind, events in ((VANISHED, gone), (APPEARED, come)):
        if len(events) <= max(1, len(owned) / 2):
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
    return replace(window, series=series, values=values), outage
