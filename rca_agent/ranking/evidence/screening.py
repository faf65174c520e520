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
    # In a plain table no move is too small for the equations, however large the level.
    is_plain = window.target is not None and window.series[window.target].kind == UNKNOWN
    floors = np.array([floor, 0 * floor] if is_plain else [floor])
    contrasts, lengths = np.empty(floors.shape, intervals.dtype), intervals.sum(axis=0)
    for rows, samples in values.chunks():
        noise = np.nan_to_num(means(np.abs(np.diff(samples.T[points] + blanks[:, None], axis=0)).T))
        contrasts[:, rows] = _contrasts(
            _averages(samples, intervals, lengths), noise, floors[:, rows], harmful[rows], p
        )

    scores = contrasts[0]
    # A light replica that goes bad moves the mean of all, while a busy one is still the worst.
    worst = np.fromiter(window.worst, np.intp)
    scores[worst] = np.maximum(scores[worst], scores[worst - 1])
    scores[wanted] = np.inf
    measured = np.clip(
        np.count_nonzero(scores.round(DIGITS) > p.screening_contrast), MIN_MEASURED, MAX_MEASURED
    )
    rows = _largest(scores, max(measured, len(wanted)))
    return np.union1d(rows, _largest(contrasts[1], MIN_MEASURED)) if is_plain else np.sort(rows)


def _largest(scores: Floats, count: int) -> Indices:
    """Return the positions of the largest scores. Of equal ones, the first are taken."""
    rounded = scores.round(DIGITS)
    enough = np.flatnonzero(rounded >= np.partition(rounded, -count)[-count])
    return enough[np.argsort(-rounded[enough], kind="stable")[:count]]


def _averages(values: Floats, intervals: Floats, lengths: Floats) -> Floats:
    """Return (series, stretches) means, ignoring NaN. `intervals` is 0 or 1, as (times, stretches)."""
    with np.errstate(invalid="ignore"):  # a stretch without samples has no mean
        averages = values @ intervals / lengths
        if (holed := np.flatnonzero(np.isnan(averages).all(axis=1))).size:
            seen = (some := values[holed]) == some
            averages[holed] = np.where(seen, some, 0) @ intervals / (seen.astype(some.dtype) @ intervals)
    return np.asarray(averages)


def _contrasts(averages: Floats, noise: Floats, floors: Floats, harmful: Floats, p: Parameters) -> Floats:
    """The largest difference of means from before an onset to after it, in units of noise.

    `averages` is (series, 2 * onsets), with the means before each onset first. `floors` and the result are
    (floors, series).
    """
    before, since = np.ascontiguousarray(averages.T).reshape(2, -1, len(averages))
    moved = np.where(harmful, (since - before) * harmful, np.abs(since - before))
    scale = noise + floors[:, None] * np.abs(before) + np.abs(moved) / (2 * p.from_zero)
    return np.asarray(np.fmax.reduce(moved / np.where(scale > 0, scale, np.nan), axis=1, initial=0))
