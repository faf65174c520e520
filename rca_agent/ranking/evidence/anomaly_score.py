"""The anomaly score: how seldom a series, in its own past, deviated as far as it has over a span.

Step 1 of docs/concepts/ranking.md has the formula.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d

from connectors.arrays import Floats, Mask
from rca_agent.ranking.evidence.anomaly import Span
from rca_agent.ranking.evidence.statistics import IntervalMeans, arcsinh, count, means, quantiles
from rca_agent.ranking.parameters import (
    INTERVAL_POINTS,
    LEVEL_POINTS,
    MAX_INTERVALS,
    NEGLIGIBLE,
    QUARTILES,
    TINY,
    Parameters,
)


class NoiseFloors(NamedTuple):
    """The deviations that count as noise, however steady a series was. One entry per series."""

    relative: Floats  # as a share of its level
    absolute: Floats


class Deviation(NamedTuple):
    """The deviation of each series over one span. One entry per series."""

    score: Floats  # minus the log probability of so large a deviation
    sign: Floats
    size: Floats
    reference: Floats  # the level that it moved from
    spread: Floats  # of its past
    left: Floats  # the share of the move that is left at the end of the span
    novelty: Floats  # the deviation over the farthest that the series had gone that way before


def deviation(
    values: Floats, span: Span, oversampling: int, floors: NoiseFloors, scheduled: bool, p: Parameters
) -> Deviation:
    """Score (series, times) over a span. With `scheduled`, a deviation that recurs at even intervals scores
    0.
    """
    split, length = span.start, span.end - span.start
    horizon = max(1, min(length, split // p.min_intervals))
    stride = max(1, horizon // INTERVAL_POINTS)
    low, median, high = quantiles(values[:, : split : max(1, split // LEVEL_POINTS)], *QUARTILES)
    whole, values = values, values[:, split % stride : span.end : stride]
    split, end, horizon = split // stride, values.shape[1], horizon // stride
    lead = min(split, max(end - split, p.level_samples * oversampling // stride))

    # The reference is the level just before, unless that was abnormal: a recovery is no deviation.
    (recent,) = quantiles(values[:, split - lead : split], QUARTILES[1])
    recent, current = np.where(np.isnan(recent), median, recent), means(values[:, split:])
    sign = np.where(current >= recent, np.float32(1), np.float32(-1))
    reference = np.where(sign > 0, np.maximum(recent, low), np.minimum(recent, high))
    largest = np.where(np.abs(reference) > NEGLIGIBLE * np.abs(current), p.max_deviation, p.from_zero)
    floor = np.hypot(floors.relative * reference, (current - reference) / largest.astype(np.float32))
    floor = np.hypot(floor, floors.absolute) + TINY
    spread = np.hypot(high - low, floor)
    falls_from = np.where((sign < 0) & (reference > 0) & (current >= 0), reference, np.inf)

    def course_of(samples: Floats) -> IntervalMeans:
        """Means are taken on a logarithmic scale, so that one spike is no lasting deviation."""
        scaled = samples - reference[:, None]
        scaled = arcsinh(np.multiply(scaled, (sign / spread)[:, None], out=scaled))
        return IntervalMeans(_envelope(scaled, span.lull // stride) if span.lull else scaled)

    course = course_of(values)
    before = np.fmax(np.fmin(course.mean(0, split), course.mean(split - lead, split)), 0)

    def moved(intervals: IntervalMeans, first: int, last: int) -> Floats:
        return np.asarray(np.sinh(np.maximum(intervals.mean(first, last) - before, 0)) * spread)

    def past_deviations(intervals: IntervalMeans, last: int, points: int, before: int) -> Floats:
        return np.asarray(np.abs(np.sinh(intervals.deviations(last, points, before))) * spread[:, None])

    def score_of(size: Floats, past: Floats, intervals: Floats) -> Floats:
        now = _as_rise(size, falls_from, p)
        past = _as_rise(np.sqrt(past * past + (floor * floor)[:, None]), falls_from[:, None], p)
        seen = np.nan_to_num(means((past / (past + now[:, None] / p.tail_index)) ** p.tail_index), nan=1)
        unseen = p.unseen_deviation * floor / (p.unseen_deviation * floor + now)
        return np.asarray(np.nan_to_num(-np.log((intervals * seen + unseen) / (intervals + 1))))

    size = np.nan_to_num(moved(course, split, end))
    last = moved(course, end - max(1, (end - split) // p.last_part), end)
    if span.shape == "ramp":
        size = np.fmax(size, last)
    past = past_deviations(course, split, horizon, min(lead, split // p.min_intervals))
    if horizon < end - split:
        hurst = _hurst_exponent(values[:, :split], past, horizon, floor, p)
        past *= (((end - split) / horizon) ** hurst)[:, None]
    score = score_of(size, past, course.counts[:, split] / max(horizon, oversampling / stride))

    # Few intervals of the past are as long as a lasting step, so its beginning is scored as well.
    if (
        span.shape != "ramp"
        and length >= 2 * (brief := min(p.step_samples * oversampling, span.start // p.min_intervals)) > 0
    ):
        first = max(0, span.start - brief * MAX_INTERVALS // 2)
        early, onset = course_of(whole[:, first : span.start + 2 * brief]), span.start - first
        later, earlier = (np.sinh(early.mean(row, row + brief)) for row in (onset + brief, onset - brief))
        jump = np.fmin(np.fmin(size, last), np.maximum(np.nan_to_num(later - earlier), 0) * spread)
        past = past_deviations(early, onset, brief, brief)
        stepped = score_of(jump, past, early.counts[:, onset] / brief)
        score = np.maximum(score, stepped) + p.persistence * np.minimum(score, stepped)
    if scheduled:
        rows = np.flatnonzero(score > p.noise)
        score[rows[_recurs(values[rows] * sign[rows, None], split, lead, p)]] = 0
    left = np.fmin(last / (size + TINY), 1)
    earlier = values[:, : max(2, split - p.calm_samples)] * sign[:, None]
    extreme = np.fmax.reduce(np.minimum(earlier[:, 1:], earlier[:, :-1]), axis=1, initial=-np.inf)
    farthest = np.fmax(extreme - reference * sign, 0)
    novelty = np.nan_to_num(size / (farthest + floor))
    return Deviation(score, sign, size, np.nan_to_num(reference), np.nan_to_num(spread, nan=1), left, novelty)


def _envelope(scaled: Floats, lull: int) -> Floats:
    """Return the running maximum of the last few samples, which turns bursts into a step."""
    highest = maximum_filter1d(np.nan_to_num(scaled), lull + 1, axis=1, origin=lull // 2)
    return np.asarray(highest + 0 * scaled)  # keeps holes


def _as_rise(size: Floats, level: Floats, p: Parameters) -> Floats:
    """Express a fall as the rise by the same factor, since no series can fall farther than to zero."""
    return np.asarray(size / np.maximum(1 - size / level, 1 / p.from_zero))


def _hurst_exponent(history: Floats, past: Floats, horizon: int, floor: Floats, p: Parameters) -> Floats:
    """Estimate how deviations grow with the interval: 0 for white noise, and a half for a random walk."""
    growth = (means(past) + floor) / (means(np.abs(np.diff(history))) + floor)
    return np.asarray(np.clip(np.nan_to_num(np.log(growth)) / float(np.log(max(horizon, 2))), 0, p.max_hurst))


def _recurs(rising: Floats, split: int, lead: int, p: Parameters) -> Mask:
    """Return whether each series rose half as far at every multiple of some period, at least twice."""
    length, course = rising.shape[1] - split, IntervalMeans(rising)
    starts = np.arange(split, lead - 1, -1)
    rises = course.mean(starts, starts + length) - course.mean(starts - lead, starts)
    periods = np.arange(2 * (length + 2 * p.jitter), (len(starts) + 1) // 2)
    rose = np.pad(rises > rises[:, :1] / 2, ((0, 0), (p.jitter, p.jitter)))
    alike = sliding_window_view(rose, 1 + 2 * p.jitter, axis=1).any(axis=2)
    alike = np.pad(alike, ((0, 0), (0, len(starts))), constant_values=True)
    every = np.asarray(alike[:, periods[:, None] * np.arange(1, p.recurrences + 1)].all(axis=2))
    return np.asarray(every.any(axis=1) & (count(rises[:, :1]) > 0))
