"""How often a series, in its own past, moved as far as it has over a span.

Step 1 of docs/concepts/ranking.md has the formula.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d

from connectors.arrays import Floats, Mask
from rca_agent.ranking.evidence.course import Span
from rca_agent.ranking.evidence.samples import Stretches, arcsinh, count, means, quantiles
from rca_agent.ranking.parameters import (
    LEVEL_POINTS,
    MOST_STRETCHES,
    NEGLIGIBLE,
    QUARTILES,
    STRETCH_POINTS,
    TINY,
    Parameters,
)


class Floors(NamedTuple):
    """What is no move, however steady a series was. One entry per series."""

    relative: Floats  # as a share of its level
    absolute: Floats


class Move(NamedTuple):
    """One entry per series."""

    surprise: Floats  # -log of the chance of so large a move
    sign: Floats
    size: Floats
    reference: Floats  # the level that it moved from
    spread: Floats  # of its past
    left: Floats  # the share of the move that is left at the end of the span
    record: Floats  # the move over the farthest that the series had gone that way


def move(values: Floats, span: Span, hold: int, floors: Floors, scheduled: bool, p: Parameters) -> Move:
    """With `scheduled`, a move that recurs at even intervals is none."""
    split, length = span.start, span.end - span.start
    horizon = max(1, min(length, split // p.least_stretches))
    stride = max(1, horizon // STRETCH_POINTS)
    low, usual, high = quantiles(values[:, : split : max(1, split // LEVEL_POINTS)], *QUARTILES)
    whole, values = values, values[:, split % stride : span.end : stride]
    split, end, horizon = split // stride, values.shape[1], horizon // stride
    lead = min(split, max(end - split, p.level_samples * hold // stride))

    # The level just before, unless that was itself astray: coming back to usual is no move.
    (recent,) = quantiles(values[:, split - lead : split], QUARTILES[1])
    recent, current = np.where(np.isnan(recent), usual, recent), means(values[:, split:])
    sign = np.where(current >= recent, np.float32(1), np.float32(-1))
    reference = np.where(sign > 0, np.maximum(recent, low), np.minimum(recent, high))
    largest = np.where(np.abs(reference) > NEGLIGIBLE * np.abs(current), p.largest_move, p.from_zero)
    least = np.hypot(floors.relative * reference, (current - reference) / largest.astype(np.float32))
    least = np.hypot(least, floors.absolute) + TINY
    spread = np.hypot(high - low, least)
    falls_from = np.where((sign < 0) & (reference > 0) & (current >= 0), reference, np.inf)

    def course_of(samples: Floats) -> Stretches:
        """Means are taken on a logarithmic scale, so that one spike is no lasting move."""
        scaled = arcsinh((samples - reference[:, None]) * (sign / spread)[:, None])
        return Stretches(_envelope(scaled, span.lull // stride) if span.lull else scaled)

    course = course_of(values)
    before = np.fmax(np.fmin(course.mean(0, split), course.mean(split - lead, split)), 0)

    def moved(stretches: Stretches, first: int, last: int) -> Floats:
        return np.asarray(np.sinh(np.maximum(stretches.mean(first, last) - before, 0)) * spread)

    def past_moves(stretches: Stretches, last: int, points: int, before: int) -> Floats:
        return np.asarray(np.abs(np.sinh(stretches.moves(last, points, before))) * spread[:, None])

    def surprise_of(size: Floats, past: Floats, stretches: Floats) -> Floats:
        now = _as_rise(size, falls_from, p)
        past = _as_rise(np.hypot(past, least[:, None]), falls_from[:, None], p)
        seen = np.nan_to_num(means((past / (past + now[:, None] / p.tail)) ** p.tail), nan=1)
        unseen = p.unseen_move * least / (p.unseen_move * least + now)
        return np.asarray(np.nan_to_num(-np.log((stretches * seen + unseen) / (stretches + 1))))

    size = np.nan_to_num(moved(course, split, end))
    last = moved(course, end - max(1, (end - split) // p.last_part), end)
    if span.shape == "ramp":
        size = np.fmax(size, last)
    past = past_moves(course, split, horizon, min(lead, split // p.least_stretches))
    if horizon < end - split:
        hurst = _hurst_exponent(values[:, :split], past, horizon, least, p)
        past *= (((end - split) / horizon) ** hurst)[:, None]
    surprise = surprise_of(size, past, course.counts[:, split] / max(horizon, hold / stride))

    # A step is no less surprising for having lasted, though few stretches of the past are as long.
    if (
        span.shape != "ramp"
        and length >= 2 * (brief := min(p.step_samples * hold, span.start // p.least_stretches)) > 0
    ):
        first = max(0, span.start - brief * MOST_STRETCHES // 2)
        early, onset = course_of(whole[:, first : span.start + 2 * brief]), span.start - first
        later, earlier = (np.sinh(early.mean(row, row + brief)) for row in (onset + brief, onset - brief))
        jump = np.fmin(np.fmin(size, last), np.maximum(np.nan_to_num(later - earlier), 0) * spread)
        past = past_moves(early, onset, brief, brief)
        stepped = surprise_of(jump, past, early.counts[:, onset] / brief)
        surprise = np.maximum(surprise, stepped) + p.persistence * np.minimum(surprise, stepped)
    if scheduled:
        rows = np.flatnonzero(surprise > p.noise)
        surprise[rows[_recurs(values[rows] * sign[rows, None], split, lead, p)]] = 0
    left = np.fmin(last / (size + TINY), 1)
    away = (values[:, : max(2, split - p.calm_samples)] - reference[:, None]) * sign[:, None]
    farthest = np.fmax.reduce(np.minimum(away[:, 1:], away[:, :-1]), axis=1, initial=0)
    record = np.nan_to_num(size / (farthest + least))
    return Move(surprise, sign, size, np.nan_to_num(reference), np.nan_to_num(spread, nan=1), left, record)


def _envelope(scaled: Floats, lull: int) -> Floats:
    """The highest of the last few samples, which is a step where bursts begin."""
    highest = maximum_filter1d(np.nan_to_num(scaled), lull + 1, axis=1, origin=lull // 2)
    return np.asarray(highest + 0 * scaled)  # keeps holes


def _as_rise(size: Floats, level: Floats, p: Parameters) -> Floats:
    """A fall to a tenth is as large as a rise to ten times, though it cannot be farther than zero."""
    return np.asarray(size / np.maximum(1 - size / level, 1 / p.from_zero))


def _hurst_exponent(history: Floats, past: Floats, horizon: int, least: Floats, p: Parameters) -> Floats:
    """By which moves grow with the stretch: 0 for noise, a half for a random walk."""
    growth = (means(past) + least) / (means(np.abs(np.diff(history))) + least)
    return np.asarray(np.clip(np.nan_to_num(np.log(growth)) / float(np.log(max(horizon, 2))), 0, p.drift))


def _recurs(rising: Floats, split: int, lead: int, p: Parameters) -> Mask:
    """Whether each series rose at least half as far at every multiple of some period, and at least twice."""
    length, course = rising.shape[1] - split, Stretches(rising)
    starts = np.arange(split, lead - 1, -1)
    rises = course.mean(starts, starts + length) - course.mean(starts - lead, starts)
    periods = np.arange(2 * (length + 2 * p.jitter), (len(starts) + 1) // 2)
    rose = np.pad(rises > rises[:, :1] / 2, ((0, 0), (p.jitter, p.jitter)))
    alike = sliding_window_view(rose, 1 + 2 * p.jitter, axis=1).any(axis=2)
    alike = np.pad(alike, ((0, 0), (0, len(starts))), constant_values=True)
    every = np.asarray(alike[:, periods[:, None] * np.arange(1, p.recurrences + 1)].all(axis=2))
    return np.asarray(every.any(axis=1) & (count(rises[:, :1]) > 0))
