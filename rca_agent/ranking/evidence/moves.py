"""The evidence: how far each series that may matter has moved, for each onset that the incident may have."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from connectors.arrays import Floats, Indices
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.samples import means, quantiles, rows_per_sample
from rca_agent.ranking.evidence.screening import screen
from rca_agent.ranking.evidence.surprise import move
from rca_agent.ranking.parameters import Parameters
from rca_agent.window.window import Window

MIN_BASELINE, MIN_INCIDENT = 10, 2
_LONGEST, _LONGEST_ASKED = 0.75, 0.93  # share of the window that an incident may fill; with a target
_LEVEL_POINTS, _LARGEST = 64, 1e6  # a series is scaled by its upper quartile, which no glitch moves
_GROWTH = 1.5  # of each length that is tried over the one before


@dataclass(frozen=True)
class Moves:
    """The arrays are (onsets, rows), with the latest onset first. Sizes are in units of `level`."""

    rows: Indices  # of the window
    lengths: Indices  # of the incident in rows, by onset
    hold: float  # rows per fresh sample
    level: Floats  # (rows,)
    values: Floats  # (rows, times)
    surprise: Floats  # 0 for a move in the harmless direction
    sign: Floats
    size: Floats
    reference: Floats
    spread: Floats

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


def measure(
    window: Window, values: Floats, wanted: list[int], p: Parameters, usual: Collection[str] = ()
) -> Moves:
    """`values` are the window's, without past incidents.

    The `wanted` rows are measured in any case. Other series that are named as `usual` are no surprise.
    """
    lengths, hold = (
        _lengths(values.shape[1], _LONGEST if window.target is None else _LONGEST_ASKED),
        rows_per_sample(values),
    )
    floor = np.array([kinds.least_move(one, p.least_move) for one in window.series], np.float32)
    harmful = np.array([one.harmful for one in window.series], np.float32)
    rows = screen(window, values, lengths, floor, harmful, wanted)
    chosen = _with_replicas_alike(window, values[rows], rows)
    (typical,) = quantiles(np.abs(chosen[:, :: 1 + values.shape[1] // _LEVEL_POINTS]), 0.75)
    level = np.nan_to_num(np.where(typical > 0, typical, means(np.abs(chosen))))
    with np.errstate(over="ignore"):
        scaled = np.clip(chosen / np.where(level > 0, level, 1)[:, None], -_LARGEST, _LARGEST).astype(
            np.float32
        )
    # A job on a schedule is no news in itself, though it may be what sets off an alert.
    found = [move(scaled, n, round(hold), floor[rows], window.target is None, p) for n in lengths.tolist()]
    surprise, sign, *others = np.array(found, np.float32).transpose(1, 0, 2)
    counts = [row in wanted or not _is_among(window, row, usual) for row in rows.tolist()]
    return Moves(
        rows, lengths, hold, level, scaled, surprise * (sign * harmful[rows] >= 0) * counts, sign, *others
    )


def _is_among(window: Window, row: int, names: Collection[str]) -> bool:
    return bool(names) and any(
        one.name in names for one in (window.series[row], *window.members.get(row, ()))
    )


def _with_replicas_alike(window: Window, values: Floats, rows: Indices) -> Floats:
    """The worst replica is the one farthest from its own level, so that a busy one hides no other."""
    early = slice(0, max(1, values.shape[1] // 4))
    for position, row in enumerate(rows.tolist()):
        if row in window.worst and window.series[row].harmful > 0 and window.series[row].kind != kinds.ERRORS:
            each = window.replicas[row][1]
            levels = each[:, early].sum(axis=1)  # NaN for one that came later
            if (known := levels > 0).any():
                factors = np.where(known, levels[known].mean() / np.where(known, levels, 1), 1)
                values[position] = (
                    np.fmax.reduce(each * factors[:, None]) + 0 * values[position]
                )  # keeps holes
    return values


def _lengths(total: int, share: float) -> Indices:
    lengths, longest = [MIN_INCIDENT], min(total - MIN_BASELINE, int(total * share))
    while lengths[-1] < longest:
        lengths.append(min(int(lengths[-1] * _GROWTH), longest))
    return np.array(lengths)
