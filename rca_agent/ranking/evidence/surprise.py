"""How often a series, in its own past, moved as far as it has over its last rows.

Step 1 of docs/ranking.md has the formula.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from connectors.arrays import Floats, Mask
from rca_agent.ranking.evidence.samples import RECENT_SAMPLES, Stretches, arcsinh, count, means, quantiles
from rca_agent.ranking.parameters import Parameters

# These bound the work and keep the arithmetic finite.
_INCIDENT_POINTS, _LEVEL_POINTS, _MOST_STRETCHES = 16, 48, 200
_LARGEST_MOVE, _NEGLIGIBLE, _TINY = 1000, 1e-6, 1e-12
_RECURRENCES, _JITTER = 4, 4  # runs of a job that are looked for, and points by which each may be off


class Move(NamedTuple):
    """One entry per series."""

    surprise: Floats  # -log of the chance of so large a move
    sign: Floats
    size: Floats
    reference: Floats  # the level that it moved from
    spread: Floats  # of its past


def move(values: Floats, length: int, hold: int, floor: Floats, scheduled: bool, p: Parameters) -> Move:
    """Over the last `length` rows. With `scheduled`, a move that recurs at even intervals is none."""
    split, stride = values.shape[1] - length, max(1, length // _INCIDENT_POINTS)
    low, usual, high = quantiles(values[:, : split : max(1, split // _LEVEL_POINTS)], 0.25, 0.5, 0.75)
    values, split = values[:, split % stride :: stride], split // stride
    end = values.shape[1]
    lead = min(split, max(end - split, RECENT_SAMPLES * hold // stride))

    # The level just before, unless that was itself astray: coming back to usual is no move.
    (recent,) = quantiles(values[:, split - lead : split], 0.5)
    recent, current = np.where(np.isnan(recent), usual, recent), means(values[:, split:])
    sign = np.where(current >= recent, np.float32(1), np.float32(-1))
    reference = np.where(sign > 0, np.maximum(recent, low), np.minimum(recent, high))
    largest = np.where(np.abs(reference) > _NEGLIGIBLE * np.abs(current), _LARGEST_MOVE, p.from_zero)
    least = np.hypot(floor * reference, (current - reference) / largest.astype(np.float32)) + _TINY
    spread = np.hypot(high - low, least)

    # Means are taken on a logarithmic scale, so that one spike is no lasting move.
    course = Stretches(arcsinh((values - reference[:, None]) * (sign / spread)[:, None]))
    before = np.fmax(np.fmin(course.mean(0, split), course.mean(split - lead, split)), 0)
    size = np.nan_to_num(np.sinh(np.maximum(course.mean(split, end) - before, 0)) * spread)

    span, back = max(1, min(end - split, split // 3)), max(1, min(lead, split // 3))
    starts = np.arange(split - span, back - 1, -max(1, span // 2, split // _MOST_STRETCHES))
    past = np.abs(np.sinh(course.mean(starts, starts + span) - course.mean(starts - back, starts)))
    past *= spread[:, None]
    if span < end - split:
        past *= (((end - split) / span) ** _hurst_exponent(values[:, :split], past, span, least))[:, None]
    past = np.sqrt(past**2 + least[:, None] ** 2)

    stretches = course.counts[:, split] / max(span, hold / stride)
    falls_from = np.where((sign < 0) & (reference > 0) & (current >= 0), reference, np.inf)
    now, past = _as_rise(size, falls_from, p), _as_rise(past, falls_from[:, None], p)
    seen = np.nan_to_num(means((past / (past + now[:, None] / p.tail)) ** p.tail), nan=1)
    unseen = p.unseen_move * least / (p.unseen_move * least + now)
    surprise = np.nan_to_num(-np.log((stretches * seen + unseen) / (stretches + 1)))
    if scheduled:
        rows = np.flatnonzero(surprise > p.noise)
        surprise[rows[_recurs(values[rows] * sign[rows, None], split, lead)]] = 0
    return Move(surprise, sign, size, np.nan_to_num(reference), np.nan_to_num(spread, nan=1))


def _as_rise(size: Floats, level: Floats, p: Parameters) -> Floats:
    """A fall to a tenth is as large as a rise to ten times, though it cannot be farther than zero."""
    return np.asarray(size / np.maximum(1 - size / level, 1 / p.from_zero))


def _hurst_exponent(history: Floats, past: Floats, span: int, least: Floats) -> Floats:
    """The Hurst exponent, by which moves grow with the stretch: 0 for noise, 1 for a trend."""
    growth = (means(past) + least) / (means(np.abs(np.diff(history))) + least)
    return np.asarray(np.clip(np.nan_to_num(np.log(growth)) / float(np.log(max(span, 2))), 0, 1))


def _recurs(rising: Floats, split: int, lead: int) -> Mask:
    """Whether each series rose at least half as far at every multiple of some period, and at least twice."""
    length, course = rising.shape[1] - split, Stretches(rising)
    starts = np.arange(split, lead - 1, -1)
    rises = course.mean(starts, starts + length) - course.mean(starts - lead, starts)
    periods = np.arange(2 * length + 4 * _JITTER, (len(starts) + 1) // 2)
    rose = np.pad(rises > rises[:, :1] / 2, ((0, 0), (_JITTER, _JITTER)))
    alike = sliding_window_view(rose, 1 + 2 * _JITTER, axis=1).any(axis=2)
    alike = np.pad(alike, ((0, 0), (0, len(starts))), constant_values=True)
    every = np.asarray(alike[:, periods[:, None] * np.arange(1, _RECURRENCES + 1)].all(axis=2))
    return np.asarray(every.any(axis=1) & (count(rises[:, :1]) > 0))
