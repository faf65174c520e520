"""One quick pass over a large window, to find the series that are worth measuring."""

import numpy as np

from connectors.arrays import Floats, Indices
from rca_agent.ranking.evidence.anomaly import Span
from rca_agent.ranking.evidence.kinds import UNKNOWN
from rca_agent.ranking.evidence.statistics import means
from rca_agent.ranking.evidence.strain import Strained
from rca_agent.ranking.parameters import (
    DIGITS,
    LEVEL_POINTS,
    MAX_MEASURED,
    MIN_MEASURED,
    QUARTILES,
    Parameters,
)


def screen(
    values: Strained,
    spans: list[Span],
    floor: Floats,
    harmful: Floats,
    wanted: list[int],
    p: Parameters,
) -> Indices:
    """Return the rows that moved most, and the `wanted` ones, in order. All others count as quiet."""
    window = values.window
    count, total = window.values.shape
    if count <= MAX_MEASURED:
        return np.arange(count)
    times, splits = np.arange(total)[:, None], np.array([span.start for span in spans])
    before = (times >= 2 * splits - total - p.level_samples) & (times < splits)
    intervals = (np.hstack([before, times >= splits]) & ~values.excluded[:, None]).astype(window.values.dtype)
    points = np.arange(0, int(total * QUARTILES[-1]), max(1, total // LEVEL_POINTS))
    blanks = np.where(values.excluded[points], np.nan, 0).astype(intervals.dtype)
    averages, noise = np.empty((count, intervals.shape[1]), intervals.dtype), np.empty(count, intervals.dtype)
    for block, samples in values.chunks():
        averages[block] = _averages(samples, intervals)
        noise[block] = means(np.abs(np.diff(samples.T[points] + blanks[:, None], axis=0)).T)

    def contrasts(floor: Floats) -> Floats:
        return _contrasts(np.ascontiguousarray(averages.T), np.nan_to_num(noise), floor, harmful, p)

    scores = contrasts(floor)
    # A light replica that goes bad moves the mean of all, while a busy one is still the worst.
    worst = np.fromiter(window.worst, np.intp)
    scores[worst] = np.maximum(scores[worst], scores[worst - 1])
    scores[wanted] = np.inf
    measured = np.clip(
        np.count_nonzero(scores.round(DIGITS) > p.screening_contrast), MIN_MEASURED, MAX_MEASURED
    )
    rows = np.argsort(-scores.round(DIGITS), kind="stable")[: max(measured, len(wanted))]
    if window.target is None or window.series[window.target].kind != UNKNOWN:
        return np.sort(rows)
    # In a plain table no move is too small for the equations, however large the level.
    bare = contrasts(0 * floor).round(DIGITS)
    return np.union1d(rows, np.argsort(-bare, kind="stable")[:MIN_MEASURED])


def _averages(values: Floats, intervals: Floats) -> Floats:
    """From (series, times) and the 0/1 weights (times, stretches) to (series, stretches), ignoring NaN."""
    totals, counts = values @ intervals, np.tile(intervals.sum(axis=0), (len(values), 1))
    if (holed := np.flatnonzero(np.isnan(totals[:, 0]))).size:
        seen = (some := values[holed]) == some
        totals[holed], counts[holed] = (
            np.where(seen, some, 0) @ intervals,
            seen.astype(some.dtype) @ intervals,
        )
    return np.asarray(totals / np.where(counts, counts, np.nan))


def _contrasts(averages: Floats, noise: Floats, floor: Floats, harmful: Floats, p: Parameters) -> Floats:
    """The largest difference of means from before an onset to after it, in units of noise.

    `averages` is (2 * onsets, series), with the means before each onset first.
    """
    before, since = np.vsplit(averages, 2)
    moved = np.where(harmful, (since - before) * harmful, np.abs(since - before))
    scale = noise + floor * np.abs(before) + np.abs(moved) / (2 * p.from_zero)
    return np.asarray(np.fmax.reduce(moved / np.where(scale > 0, scale, np.nan), axis=0, initial=0))
