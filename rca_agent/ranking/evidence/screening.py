"""One quick pass over a large window, to find the series that are worth measuring."""

import numpy as np

from connectors.arrays import Floats, Indices
from rca_agent.ranking.evidence.samples import RECENT_SAMPLES, means
from rca_agent.window.window import Window

_LEAST_MEASURED, _MOST_MEASURED = 128, 400  # series; all others count as quiet
_NOTABLE = 1.5  # contrast, from which a series is measured beyond the least
_BLOCK, _NOISE_POINTS = 256, 64


def screen(
    window: Window, values: Floats, lengths: Indices, floor: Floats, harmful: Floats, wanted: list[int]
) -> Indices:
    """The rows that moved most, and the `wanted` ones."""
    if len(values) <= _MOST_MEASURED:
        return np.arange(len(values))
    times, splits = np.arange(values.shape[1])[:, None], values.shape[1] - lengths
    before = (times >= splits - lengths - RECENT_SAMPLES) & (times < splits)
    stretches = np.hstack([before, times >= splits]).astype(values.dtype)
    history = slice(0, values.shape[1] * 3 // 4, max(1, values.shape[1] // _NOISE_POINTS))
    blocks = (slice(first, first + _BLOCK) for first in range(0, len(values), _BLOCK))
    scores = np.concatenate(
        [_contrast(values[one], stretches, history, floor[one, None], harmful[one, None]) for one in blocks]
    )
    # A light replica that goes bad moves the mean of all, while a busy one is still the worst.
    worst = np.fromiter(window.worst, np.intp)
    scores[worst] = np.maximum(scores[worst], scores[worst - 1])
    scores[wanted] = np.inf
    measured = np.clip(np.count_nonzero(scores.round(3) > _NOTABLE), _LEAST_MEASURED, _MOST_MEASURED)
    return np.sort(np.argsort(-scores.round(3), kind="stable")[:measured])


def _contrast(values: Floats, stretches: Floats, history: slice, floor: Floats, harmful: Floats) -> Floats:
    """The largest difference of means from before an onset to after it, in units of noise."""
    if (seen := values == values).all():
        averages = values @ stretches / stretches.sum(axis=0)
    else:
        counts = seen.astype(values.dtype) @ stretches
        averages = np.where(seen, values, 0) @ stretches / np.where(counts, counts, np.nan)
    before, since = np.hsplit(averages, 2)
    moved = np.where(harmful, (since - before) * harmful, np.abs(since - before))
    noise = np.nan_to_num(means(np.abs(np.diff(values[:, history]))))
    scale = noise[:, None] + floor * np.abs(before) + np.abs(moved) / 100
    return np.asarray(np.fmax.reduce(moved / np.where(scale > 0, scale, np.nan), axis=1, initial=0))
