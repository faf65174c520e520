"""The look-back: whether a move also happened at the same hour yesterday or a week ago."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from connectors.arrays import Floats
from rca_agent.details.focus import LEAD_SECONDS, QUIET_SECONDS, Focus
from rca_agent.report.details import Move, Recurrence, Span
from rca_agent.report.series_rows import evidence_on

Fetch = Callable[[Move, Span], tuple[Floats, Floats] | None]  # the times, and the values of each replica

DAYS_AGO = (1, 7)
_DAY = 86_400
_JITTER = 300  # seconds by which a scheduled job may start earlier or later
_SHIFTS = sorted(np.linspace(-_JITTER, _JITTER, 41).tolist(), key=abs)
_SAME = 2 / 3  # of today's move, from which an earlier one counts as the same
_MOVED, _WELL = 1 / 2, 1 / 4  # of today's move of the target
_CLEAR = 2  # times the quiet stretch's standard deviation
_LEAST_SAMPLES = 3
_MOST_SERIES = 16


@dataclass(frozen=True)
class _Step:
    """The level before and after an onset, of each statistic over the replicas."""

    before: Floats
    during: Floats
    spread: Floats

    @property
    def size(self) -> Floats:
        return self.during - self.before


@dataclass(frozen=True)
class _Course:
    """Statistics over a series' replicas, signed so that today's move is upwards."""

    times: Floats
    values: Floats  # (statistics, times)

    def step(self, onset: float, end: float) -> _Step | None:
        known, quiet_end = np.isfinite(self.values).all(axis=0), onset - LEAD_SECONDS
        before = self.values[:, known & (self.times >= quiet_end - QUIET_SECONDS) & (self.times < quiet_end)]
        # A single row may be all that there is of the incident yet.
        during = self.values[:, known & (self.times >= onset) & (self.times <= end)]
        if before.shape[1] < _LEAST_SAMPLES or not during.size:
            return None
        level = np.median(before, axis=1)
        spread = 1.4826 * np.median(np.abs(before - level[:, None]), axis=1)
        return _Step(level, during.mean(axis=1), spread)


def look_back(focus: Focus, fetch: Fetch) -> Iterator[Recurrence]:
    if not (questions := _questions(focus)):
        return
    onsets = [move.onset for move, _ in questions]
    start, end = min(onsets) - LEAD_SECONDS - QUIET_SECONDS - _JITTER, max(focus.end, *onsets)

    @cache
    def course(move: Move, days_ago: int) -> _Course | None:
        back = days_ago * _DAY
        fetched = fetch(move, (start - back, end - back + _JITTER if back else end))
        return _Course(fetched[0] + back, _statistics(move, fetched[1])) if fetched else None

    for move, symptom in questions:
        shifts = {days: _same_move(move, end, course, days) for days in DAYS_AGO}
        found = {days: shift for days, shift in shifts.items() if shift is not None}
        states = {_target_state(symptom, move, end, course, days, shift) for days, shift in found.items()}
        if found:
            # One day on which the target suffered too is enough to keep a suspect.
            yield Recurrence(move, list(found), min(states, key=("moved", "unknown", "well").index), symptom)


def ruled_out_series(
    recurrences: Iterable[Recurrence], replicas: Callable[[str], Sequence[str]]
) -> list[str]:
    """The columns that are no evidence, as `Context.usual` takes them."""
    usual = (one.move.series for one in recurrences if one.target == "well")
    return sorted({name for series in usual for name in (series, *replicas(series))})


Courses = Callable[[Move, int], _Course | None]


def _questions(focus: Focus) -> list[tuple[Move, Move | None]]:
    """The moves to look for, each with the symptom that it would explain."""
    report, symptom = focus.report, _symptom(focus)
    # What was found usual is no suspect any more, but is checked again: it may have grown.
    earlier = report.details.look_back if report.details else []
    questions = {one.move.series: (one.move, one.symptom) for one in earlier if one.target == "well"}
    suspected = (focus.move(one) for suspect in focus.suspects for one in suspect.evidence)
    for move in list(filter(None, suspected))[:_MOST_SERIES]:
        if len(questions) < 2 * _MOST_SERIES:
            questions.setdefault(move.series, (move, symptom))
    if symptom and evidence_on(report, report.target):
        questions.setdefault(symptom.series, (symptom, symptom))
    return list(questions.values())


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
    """The mean and the extreme, so that a job on one replica and a fault of all do not look alike."""
    present = np.isfinite(replicas).sum(axis=0).astype(np.float64)
    if move.movement == "vanished":
        return np.array([-present])
    if move.movement == "appeared":
        return np.array([present, np.nansum(replicas, axis=0)])
    signed = replicas * (1 if move.movement == "rose" else -1)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # rows without a sample
        return np.array([np.nanmean(signed, axis=0), np.nanmax(signed, axis=0)])


def _same_move(move: Move, end: float, course: Courses, days_ago: int) -> float | None:
    """By how many seconds the same move came later on that day; None if there was none."""
    then = course(move, days_ago)
    now = course(move, 0) if then else None
    today = now.step(move.onset, end) if now else None
    if then is None or today is None or not (moved := today.size > _CLEAR * today.spread).any():
        return None
    likeness = {}
    for shift in _SHIFTS:
        if step := then.step(move.onset + shift, end + shift):
            # As far, and as high: the same growth from a higher start may be what reaches a limit.
            reach = np.minimum(step.size, step.during - today.before)[moved]
            if (step.size > _CLEAR * step.spread)[moved].all():
                likeness[shift] = float((reach / today.size[moved]).min())
    best = max(likeness, key=likeness.__getitem__, default=None)
    return best if best is not None and likeness[best] >= _SAME else None


def _target_state(
    target: Move | None, move: Move, end: float, course: Courses, days_ago: int, shift: float
) -> Literal["moved", "well", "unknown"]:
    if target and target.series == move.series:
        return "moved"
    now, then = (course(target, days) if target else None for days in (0, days_ago))
    today = now.step(move.onset, end) if now else None
    step = then.step(move.onset + shift, end + shift) if then else None
    if today is None or step is None or not (moved := np.abs(today.size) > _CLEAR * today.spread).any():
        return "unknown"
    share = float((step.size[moved] / today.size[moved]).max())
    return "moved" if share >= _MOVED else "well" if share < _WELL else "unknown"
