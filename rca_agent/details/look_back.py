"""The look-back: checks whether an anomaly also occurred at the same hour yesterday or a week ago."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from connectors.arrays import Floats
from rca_agent.details.focus import BASELINE_SECONDS, LEAD_SECONDS, Focus
from rca_agent.report.details import Move, Recurrence, Span
from rca_agent.report.series_rows import evidence_on

Fetch = Callable[[Move, Span], tuple[Floats, Floats] | None]  # times (rows,) and values (replicas, rows)

DAYS_AGO = (1, 7)
_DAY = 86_400
_JITTER = 300  # seconds by which a scheduled job may start earlier or later
_SHIFTS = sorted(np.linspace(-_JITTER, _JITTER, 41).tolist(), key=abs)
_MIN_SIMILARITY = 2 / 3  # an earlier move counts as the same from this share of today's size
# The target was affected on an earlier day above the first share of today's move, and well below the second.
_MOVED_SHARE, _WELL_SHARE = 1 / 2, 1 / 4
_MIN_SIGMAS = 2  # a move must exceed this many standard deviations of the baseline
_MIN_SAMPLES = 3
_MAX_SERIES = 16


@dataclass(frozen=True)
class _Step:
    """The level before and after an onset, and the baseline's standard deviation. Each is (statistics,)."""

    before: Floats
    during: Floats
    spread: Floats

    @property
    def size(self) -> Floats:
        return self.during - self.before


@dataclass(frozen=True)
class _History:
    """Statistics over a series' replicas on one day, signed so that today's move is upwards."""

    times: Floats
    values: Floats  # (statistics, rows)

    def step(self, onset: float, end: float) -> _Step | None:
        known, baseline_end = np.isfinite(self.values).all(axis=0), onset - LEAD_SECONDS
        before = self.values[
            :, known & (self.times >= baseline_end - BASELINE_SECONDS) & (self.times < baseline_end)
        ]
        # The incident may have only a single row so far.
        during = self.values[:, known & (self.times >= onset) & (self.times <= end)]
        if before.shape[1] < _MIN_SAMPLES or not during.size:
            return None
        level = np.median(before, axis=1)
        spread = 1.4826 * np.median(np.abs(before - level[:, None]), axis=1)
        return _Step(level, during.mean(axis=1), spread)


def look_back(focus: Focus, fetch: Fetch) -> Iterator[Recurrence]:
    if not (moves := _moves_to_check(focus)):
        return
    onsets = [move.onset for move, _ in moves]
    start, end = min(onsets) - LEAD_SECONDS - BASELINE_SECONDS - _JITTER, max(focus.end, *onsets)

    @cache
    def history(move: Move, days_ago: int) -> _History | None:
        back = days_ago * _DAY
        fetched = fetch(move, (start - back, end - back + _JITTER if back else end))
        return _History(fetched[0] + back, _statistics(move, fetched[1])) if fetched else None

    for move, symptom in moves:
        shifts = {days: _matching_shift(move, end, history, days) for days in DAYS_AGO}
        found = {days: shift for days, shift in shifts.items() if shift is not None}
        states = {_target_state(symptom, move, end, history, days, shift) for days, shift in found.items()}
        if found:
            # One day on which the target suffered too is enough to keep a suspect.
            yield Recurrence(move, list(found), min(states, key=("moved", "unknown", "well").index), symptom)


_HistoryOf = Callable[[Move, int], _History | None]


def _moves_to_check(focus: Focus) -> list[tuple[Move, Move | None]]:
    """Returns the moves to look for, each with the symptom that it would explain."""
    report, symptom = focus.report, _symptom(focus)
    # A series that was ruled out is no longer a suspect. It is checked again, since its move may have grown.
    earlier = report.details.look_back if report.details else []
    moves = {one.move.series: (one.move, one.symptom) for one in earlier if one.target == "well"}
    suspected = (focus.move(one) for suspect in focus.suspects for one in suspect.evidence)
    for move in list(filter(None, suspected))[:_MAX_SERIES]:
        if len(moves) < 2 * _MAX_SERIES:
            moves.setdefault(move.series, (move, symptom))
    if symptom and evidence_on(report, report.target):
        moves.setdefault(symptom.series, (symptom, symptom))
    return list(moves.values())


def _symptom(focus: Focus) -> Move | None:
    report = focus.report
    moved = evidence_on(report, report.target) if report.target else next(iter(report.affected), None)
    if moved:
        return focus.move(moved)
    chart = report.charts.get(report.target or "")
    if not (report.target and chart and chart.origin):
        return None
    return Move(chart.entity, report.target, "rose", focus.onset, chart.origin)


def _statistics(move: Move, replicas: Floats) -> Floats:
    """Reduces (replicas, rows) to (statistics, rows): the mean and the extreme, or the number present.

    With both, a job on one replica does not look like a fault of all.
    """
    present = np.isfinite(replicas).sum(axis=0).astype(np.float64)
    if move.movement == "vanished":
        return np.array([-present])
    if move.movement == "appeared":
        return np.array([present, np.nansum(replicas, axis=0)])
    signed = replicas * (1 if move.movement == "rose" else -1)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # rows without a sample
        return np.array([np.nanmean(signed, axis=0), np.nanmax(signed, axis=0)])


def _matching_shift(move: Move, end: float, history: _HistoryOf, days_ago: int) -> float | None:
    """Returns by how many seconds later the same move came on that day, or None if it did not occur."""
    then = history(move, days_ago)
    now = history(move, 0) if then else None
    today = now.step(move.onset, end) if now else None
    if then is None or today is None or not (moved := today.size > _MIN_SIGMAS * today.spread).any():
        return None
    similarity = {}
    for shift in _SHIFTS:
        if step := then.step(move.onset + shift, end + shift):
            # Compare both size and level: the same growth from a higher start may hit a limit.
            reach = np.minimum(step.size, step.during - today.before)[moved]
            if (step.size > _MIN_SIGMAS * step.spread)[moved].all():
                similarity[shift] = float((reach / today.size[moved]).min())
    best = max(similarity, key=similarity.__getitem__, default=None)
    return best if best is not None and similarity[best] >= _MIN_SIMILARITY else None


def _target_state(
    target: Move | None, move: Move, end: float, history: _HistoryOf, days_ago: int, shift: float
) -> Literal["moved", "well", "unknown"]:
    """Says whether the target also moved when `move` occurred on the earlier day."""
    if target and target.series == move.series:
        return "moved"
    now, then = (history(target, days) if target else None for days in (0, days_ago))
    today = now.step(move.onset, end) if now else None
    step = then.step(move.onset + shift, end + shift) if then else None
    if today is None or step is None or not (moved := np.abs(today.size) > _MIN_SIGMAS * today.spread).any():
        return "unknown"
    share = float((step.size[moved] / today.size[moved]).max())
    return "moved" if share >= _MOVED_SHARE else "well" if share < _WELL_SHARE else "unknown"
