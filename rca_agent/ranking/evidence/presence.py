"""Turn series and replicas that come or go into series that can be scored like any other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Literal

import numpy as np

from connectors.arrays import Floats, Mask
from connectors.context import Gap
from rca_agent.ranking.evidence.kinds import APPEARED, FEWER, VANISHED, role, with_part
from rca_agent.ranking.parameters import MISSED_ROWS, RARELY_ABSENT
from rca_agent.window.series import Series
from rca_agent.window.window import Window

_RESOURCES, _SYMPTOMS = with_part("resource"), with_part("symptom")
_Event = tuple[Series, Floats]


@dataclass(frozen=True)
class Presence:
    """The window, with a derived series for each entity or replica that appeared or vanished."""

    window: Window  # with a further series for each event
    stopped: int | None  # the row which says that the target has stopped, if it has
    outage: bool  # most entities went at once, which is a fault of the monitoring and counts for none


def with_presence(window: Window, gaps: Sequence[Gap]) -> Presence:
    """Add the derived series, and correct the window's idle latencies and unborn counters."""
    values, unread = window.values, _unread(window, gaps)
    late, stale = np.isnan(values.at(0)), np.isnan(values.at(-1))
    empty = {row for row in np.flatnonzero(late & stale).tolist() if np.isnan(values[row]).all()}

    def own_rows(entity: str) -> Iterator[int]:
        for row in window.by_entity[entity]:
            if window.series[row].client is None and not window.series[row].probe and row not in empty:
                yield row

    events: dict[str, list[_Event]] = {VANISHED: [], APPEARED: [], FEWER: []}
    incomplete = late | stale | _short_of_replicas(window)
    candidates = {window.series[row].entity for row in np.flatnonzero(incomplete).tolist()}
    for rows in sorted(rows for entity in candidates if incomplete[rows := list(own_rows(entity))].any()):
        for kind, one, course in _of_entity(window, unread, rows):
            events[kind].append((replace(one, kind=kind, harmful=-1 if kind == VANISHED else 1), course))
    # Counting stops where it is clear that no kind of event struck most entities.
    reporting = (entity for entity in window.by_entity if next(own_rows(entity), None) is not None)
    most = max(1, len(list(islice(reporting, 2 * max(map(len, events.values()))))) / 2)
    extra = [event for of_kind in events.values() if len(of_kind) <= most for event in of_kind]
    target, stopped, outage = window.target, None, len(events[VANISHED]) > most
    if (
        target is not None
        and not outage
        and not unread[target, -1]
        and _has_stopped(np.isnan(values[target]))
    ):
        stopped = len(window.series) + len(extra)
        one = replace(window.series[target], kind=VANISHED, harmful=-1, probe=True)
        extra.append((one, _presence(np.isnan(values[target]), unread[target])))

    # An error counter is born with its first error, so until then it was zero.
    unborn = {
        row: np.minimum.accumulate(np.isnan(values[row]))
        & ~np.isnan(values[list(own_rows(window.series[row].entity))]).all(axis=0)
        for row in np.flatnonzero(late).tolist()
        if window.series[row].kind == "errors"
    }
    corrected = {row: np.where(times & ~unread[row], 0, values[row]) for row, times in unborn.items()}
    derived = {row: course for row, (_, course) in enumerate(extra, len(window.series))}
    # Every request takes time, so a latency of zero stands for no requests.
    latencies = [row for (_, kind), own in window.by_metric.items() if kind == "latency" for row in own]
    values = values.without_zeros(latencies).with_rows(corrected | derived)
    return Presence(window.extended([one for one, _ in extra], values), stopped, outage)


def _unread(window: Window, gaps: Sequence[Gap]) -> Mask:
    """Return (series, times): where a series could not be read, so that its absence says nothing."""
    unread = np.zeros(window.values.shape, dtype=bool)  # takes no memory until it is written to
    for gap in gaps:
        metrics = (
            own for (name, _), own in window.by_metric.items() if not gap.metrics or name in gap.metrics
        )
        hit = np.fromiter(chain.from_iterable(metrics), np.intp)
        unread[np.ix_(hit, (window.times >= gap.start) & (window.times <= gap.end))] = True
    return unread


def _short_of_replicas(window: Window) -> Mask:
    """Return whether each row is merged from replicas and lacks one at the last time."""
    short, gone = np.zeros(len(window.series), bool), np.isnan(window.replicas.samples[:, -1])
    columns = set(np.flatnonzero(gone).tolist())
    for row in window.rows_of(window.replicas.columns[column].entity for column in columns):
        short[row] = not columns.isdisjoint(window.replicas.positions.get(row, ()))
    return short


def _of_entity(window: Window, unread: Mask, rows: list[int]) -> Iterator[tuple[str, Series, Floats]]:
    """Yield the kind, series and values of each presence event of the entity that owns `rows`."""
    # A process that runs always uses some resource and counts its requests, but a ratio needs requests.
    read = [row for row in rows if not unread[row, -1]]
    resources = [row for row in read if window.series[row].kind in _RESOURCES]
    indicators = resources or [row for row in read if role(window.series[row]) not in _SYMPTOMS]
    if not indicators:
        return
    missing = np.isnan(window.values[indicators])
    if missing[:, [0, -1]].any():
        absent, blind = missing.mean(axis=0) > 1 / 2, unread[indicators].mean(axis=0) > 1 / 2
        born = np.maximum.accumulate(~absent)
        ended = np.minimum.accumulate(absent[::-1])[::-1]
        steady = bool(resources) or (absent & born & ~ended).mean() <= RARELY_ABSENT
        if ended[-MISSED_ROWS] and born[-1] and steady:
            yield (
                VANISHED,
                window.series[indicators[missing[:, -1].argmax()]],
                _presence(absent, blind),
            )
            return
        if absent[0] and born[-1] and resources:
            first = indicators[missing[:, 0].argmax()]
            yield APPEARED, window.series[first], np.where(blind, np.nan, born)
    if joined := next((window.replicas[row] for row in indicators if row in window.replicas), None):
        members, each = joined
        live = np.count_nonzero(each == each, axis=0)
        if 0 < live[-MISSED_ROWS:].max() < live.max():
            last_seen = np.where(np.isnan(each), -1, np.arange(each.shape[1])).max(axis=1)
            lost = members[np.where(last_seen < len(live) - MISSED_ROWS, last_seen, -1).argmax()]
            yield FEWER, lost, 1 / np.where(live, live, np.nan)  # the share of the load that each bears


def presence_event(missing: Mask) -> tuple[Literal["appeared", "vanished"], int] | None:
    """Return the row at which one series stopped, or began if that was in the later half of the window."""
    seen = np.flatnonzero(~missing)
    if _has_stopped(missing):
        return "vanished", int(seen[-1]) + 1
    return ("appeared", int(seen[0])) if _has_stopped(missing[::-1]) and seen[0] >= len(missing) / 2 else None


def _has_stopped(missing: Mask) -> bool:
    """Return whether a series has been missing at the end for more than twice its longest earlier gap."""
    seen = np.flatnonzero(~missing)
    return seen.size > 1 and bool(len(missing) - 1 - seen[-1] > max(2 * np.diff(seen).max(), MISSED_ROWS))


def _presence(absent: Mask, unread: Mask) -> Floats:
    return np.where(np.maximum.accumulate(~absent) & ~unread, ~absent, np.nan)
