"""Which of many series moved at about the onset, beyond what chance gives among so many."""

import math
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from connectors.arrays import Floats
from connectors.leads import Candidate
from rca_agent.report.details import Span

ROWS_BEFORE, ROWS_AFTER = 120, 30  # the onset

_FALSE_ALARMS = 0.01  # the chance that a search keeps any series that is only noise
_EARLIER_ROWS = (0, 3, 10, 25)  # a cause moves before its symptom
_LEAST_QUIET_ROWS = 20
_LEAST_MOVE = 0.1  # share of a series' level that is noise, however steady it was
_FROM_ZERO = 100  # the most standard deviations that a move counts for


def moved(
    candidates: Sequence[Candidate], times: Floats, onset: float, past: Iterable[Span]
) -> list[tuple[Candidate, float]]:
    """Each with its move in standard deviations. The `past` incidents are no measure of what is usual."""
    if not candidates:
        return []
    values = np.array([one.values for one in candidates])
    for began, ended in past:
        if ended < onset:
            values[:, (times >= began) & (times <= ended)] = np.nan
    grains, row = np.array([one.grain for one in candidates]), int(times.searchsorted(onset))
    each = np.array([_shifts(values, grains, row - earlier) for earlier in _EARLIER_ROWS])
    shifts = each[np.abs(each).argmax(axis=0), np.arange(len(candidates))]
    return [(candidates[at], float(shifts[at])) for at in np.flatnonzero(np.abs(shifts) > bar(each.size))]


def bar(tests: int) -> float:
    """In standard deviations: Bonferroni's correction, for noise with the tails of a Laplace distribution."""
    return math.log(tests / _FALSE_ALARMS) / math.sqrt(2)


def _shifts(values: Floats, grains: Floats, row: int) -> Floats:
    """How far each series' level from `row` on lies from its usual one, in standard deviations.

    It is 0 if as long a stretch of its history went half as far.
    """
    quiet, since = values[:, : max(row, 0)], values[:, max(row, 0) :]
    if quiet.shape[1] < _LEAST_QUIET_ROWS or not since.size:
        return np.zeros(len(values))
    length = min(since.shape[1], quiet.shape[1] // 4)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # stretches without a sample
        levels = np.nanmean(sliding_window_view(quiet, length, axis=1)[:, :: 1 + length // 4], axis=2)
        usual = np.nanmedian(levels, axis=1)
        # Events add up, however few rows have any, whereas a level must last.
        now = np.where(grains > 0, np.nanmean(since, axis=1), np.nanmedian(since, axis=1))
        move, away = now - usual, levels - usual[:, None]
        floors = (
            _LEAST_MOVE * np.fmin(np.abs(usual), np.abs(now)),
            np.abs(move) / _FROM_ZERO,
            grains / since.shape[1],
        )
        noise = np.sqrt(np.nanmean(away**2, axis=1) + np.square(floors).sum(axis=0))
        is_new = np.abs(move) > 2 * np.nanmax(away * np.sign(move)[:, None], axis=1)
        is_known = np.isfinite(quiet).sum(axis=1) >= _LEAST_QUIET_ROWS
        return np.where(is_new & is_known, np.nan_to_num(move / noise), 0)
