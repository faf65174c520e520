"""Screens many series for a shift near the onset, with a correction for multiple testing."""

import math
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from connectors.arrays import Floats
from connectors.leads import Candidate
from rca_agent.report.details import Span

ROWS_BEFORE, ROWS_AFTER = 120, 30  # rows searched on each side of the onset

_FALSE_ALARM_RATE = 0.01  # the chance that a search keeps any series that is only noise
_ONSET_OFFSETS = (0, 3, 10, 25)  # rows before the onset at which a shift is tested, as a cause moves first
_MIN_BASELINE_ROWS = 20
_MIN_RELATIVE_NOISE = 0.1  # this share of a series' level counts as noise, however steady it was
_MAX_SIGMAS = 100  # caps the score of a series that was constant


def moved(
    candidates: Sequence[Candidate], times: Floats, onset: float, past: Iterable[Span]
) -> list[tuple[Candidate, float]]:
    """Returns the candidates that shifted, each with its shift in standard deviations.

    `times` (rows,) belongs to each candidate's values. The `past` incidents are left out of the baseline.
    """
    if not candidates:
        return []
    values = np.array([one.values for one in candidates])
    for began, ended in past:
        if ended < onset:
            values[:, (times >= began) & (times <= ended)] = np.nan
    grains, row = np.array([one.grain for one in candidates]), int(times.searchsorted(onset))
    each = np.array([_shifts(values, grains, row - earlier) for earlier in _ONSET_OFFSETS])
    shifts = each[np.abs(each).argmax(axis=0), np.arange(len(candidates))]
    return [
        (candidates[at], float(shifts[at])) for at in np.flatnonzero(np.abs(shifts) > threshold(each.size))
    ]


def threshold(tests: int) -> float:
    """Returns the Bonferroni-corrected threshold in standard deviations, for Laplace-distributed noise."""
    return math.log(tests / _FALSE_ALARM_RATE) / math.sqrt(2)


def _shifts(values: Floats, grains: Floats, row: int) -> Floats:
    """Returns the shift (series,) of `values` (series, rows) from `row` on, in standard deviations.

    `grains` (series,) is the value of one event for a rate of events, and otherwise 0. The shift is 0 if an
    equally long stretch of the baseline went half as far.
    """
    before, since = values[:, : max(row, 0)], values[:, max(row, 0) :]
    if before.shape[1] < _MIN_BASELINE_ROWS or not since.size:
        return np.zeros(len(values))
    length = min(since.shape[1], before.shape[1] // 4)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # stretches without a sample
        levels = np.nanmean(sliding_window_view(before, length, axis=1)[:, :: 1 + length // 4], axis=2)
        baseline = np.nanmedian(levels, axis=1)
        # The mean counts rare events, whereas the median requires a level to last.
        now = np.where(grains > 0, np.nanmean(since, axis=1), np.nanmedian(since, axis=1))
        move, deviations = now - baseline, levels - baseline[:, None]
        floors = (
            _MIN_RELATIVE_NOISE * np.fmin(np.abs(baseline), np.abs(now)),
            np.abs(move) / _MAX_SIGMAS,
            grains / since.shape[1],
        )
        noise = np.sqrt(np.nanmean(deviations**2, axis=1) + np.square(floors).sum(axis=0))
        is_new = np.abs(move) > 2 * np.nanmax(deviations * np.sign(move)[:, None], axis=1)
        is_known = np.isfinite(before).sum(axis=1) >= _MIN_BASELINE_ROWS
        return np.where(is_new & is_known, np.nan_to_num(move / noise), 0)
