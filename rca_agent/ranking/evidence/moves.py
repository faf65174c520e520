"""The evidence: how far each series that may matter has moved, for each onset that the incident may have."""

from dataclasses import dataclass

import numpy as np

from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.samples import (
    RECENT_SAMPLES,
    Indices,
    Numbers,
    Stretches,
    means,
    rows_per_sample,
)
from rca_agent.ranking.evidence.surprise import move
from rca_agent.ranking.parameters import Parameters
from rca_agent.window.window import Floats, Window

MIN_BASELINE, MIN_INCIDENT = 10, 2
_LONGEST = 0.75  # share of the window that an incident may fill
_GROWTH = 1.5  # of each length that is tried over the one before
_SCANNED = 400  # series that are measured; all others count as quiet
_BLOCK, _NOISE_POINTS = 1024, 64


@dataclass(frozen=True)
class Moves:
    """The arrays are (onsets, rows), with the latest onset first. Sizes are in units of `level`."""

    rows: Indices  # of the window
    lengths: Indices  # of the incident in rows, by onset
    hold: float  # rows per fresh sample
    level: Numbers  # (rows,)
    values: Numbers  # (rows, times)
    surprise: Numbers  # 0 for a move in the harmless direction
    sign: Numbers
    size: Numbers
    reference: Numbers
    spread: Numbers

    def position(self, row: int) -> int:
        return int(np.searchsorted(self.rows, row))

    def split(self, onset: int) -> int:
        """The first row of the incident."""
        return int(self.values.shape[1] - self.lengths[onset])

    def began(self, onset: int, position: int) -> int:
        """The row near that onset at which one series left its level: where a step fits it best."""
        at, length, total = (onset, position), self.lengths[onset], self.values.shape[1]
        course = np.arcsinh((self.values[position] - self.reference[at]) * self.sign[at] / self.spread[at])
        half = np.nansum(course[-length:]) / length / 2
        gain = np.cumsum(np.nan_to_num(course[max(MIN_BASELINE, total - 3 * length) :] - half)[::-1])
        return int(total - 1 - np.argmax(gain))


def measure(window: Window, values: Floats, wanted: list[int], p: Parameters) -> Moves:
    """`values` are the window's, without past incidents. The `wanted` rows are measured in any case."""
    lengths, hold = _lengths(values.shape[1]), rows_per_sample(values)
    floor = np.array([kinds.least_move(one, p.least_move) for one in window.series], np.float32)
    harmful = np.array([one.harmful for one in window.series])
    values = _with_replicas_alike(window, values)
    rows: Indices = np.arange(len(values))
    if len(rows) > _SCANNED:
        blocks = [slice(first, first + _BLOCK) for first in rows[::_BLOCK]]
        rough = np.concatenate([_rough(values[one], lengths, floor[one], harmful[one]) for one in blocks])
        rough[wanted] = np.inf
        rows = np.sort(np.argsort(-rough.round(4), kind="stable")[:_SCANNED])

    level = np.nan_to_num(means(np.abs(values[rows])))
    scaled = (values[rows] / np.where(level > 0, level, 1)[:, None]).astype(np.float32)
    # A job on a schedule is no news in itself, though it may be what sets off an alert.
    found = [move(scaled, n, round(hold), floor[rows], window.target is None, p) for n in lengths.tolist()]
    surprise, sign, *others = np.array(found, np.float32).transpose(1, 0, 2)
    return Moves(rows, lengths, hold, level, scaled, surprise * (sign * harmful[rows] >= 0), sign, *others)


def _with_replicas_alike(window: Window, values: Floats) -> Floats:
    """The worst replica is the one farthest from its own level, so that a busy one hides no other."""
    values, early = values.copy() if window.worst else values, slice(0, max(1, values.shape[1] // 4))
    for row in window.worst:
        if window.series[row].harmful > 0 and window.series[row].kind != kinds.ERRORS:
            each = window.replicas[row][1]
            levels = each[:, early].sum(axis=1)  # NaN for one that came later
            if (known := levels > 0).any():
                factors = np.where(known, levels[known].mean() / np.where(known, levels, 1), 1)
                values[row] = np.fmax.reduce(each * factors[:, None]) + 0 * values[row]
    return values


def _lengths(total: int) -> Indices:
    lengths, longest = [MIN_INCIDENT], min(total - MIN_BASELINE, int(total * _LONGEST))
    while lengths[-1] < longest:
        lengths.append(min(int(lengths[-1] * _GROWTH), longest))
    return np.array(lengths)


def _rough(values: Floats, lengths: Indices, floor: Numbers, harmful: Indices) -> Numbers:
    """The largest contrast of means, in units of noise. It takes one pass."""
    total, course = values.shape[1], Stretches(values)
    splits = total - lengths
    before = course.mean(np.maximum(splits - lengths - RECENT_SAMPLES, 0), splits)
    moved = course.mean(splits, np.full_like(splits, total)) - before
    moved = np.where(harmful[:, None], moved * harmful[:, None], np.abs(moved))
    noise = means(np.abs(np.diff(values[:, : int(total * _LONGEST) : max(1, total // _NOISE_POINTS)])))
    scale = np.nan_to_num(noise)[:, None] + floor[:, None] * np.abs(before) + np.abs(moved) / 100
    return np.asarray(np.nan_to_num(moved / np.where(scale > 0, scale, np.nan)).max(axis=1))
