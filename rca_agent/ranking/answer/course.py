"""The course of one series, read off its samples: where it left its usual level, how far, and until when."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from connectors.arrays import Floats, Mask
from rca_agent.ranking.evidence.samples import quantile
from rca_agent.report.model import Measure, Movement

_ABNORMAL = 3.0  # sigmas
_STRIKING = 6.0  # what it takes without the ranker's word that there was an incident
_LEAST_SAMPLES = 3  # that make a level
_QUARTILE_SIGMAS = 1.349  # between the quartiles of a normal distribution
_BURSTY = 0.25  # a median that moved by less than this share of the mean's move
_GROWING = 1.25  # times the typical move, from which the latest is the news
_NEGLIGIBLE = 0.01  # share of a fault's size that is no fault, if it is also under half of the usual level
_ROUNDING = 1e-5  # share of a level that its figure does not show
_SPARSEST = 0.2  # share of abnormal samples that keeps an episode going


@dataclass(frozen=True)
class Baseline:
    """NaN throughout if there were no samples."""

    level: float
    sigma: float  # robust; 0 for a series that is usually 0
    low: float  # these two hold nine samples in ten
    high: float

    @classmethod
    def of(cls, samples: Floats, floor: float) -> Self:
        """`floor` is the share of the level that counts as one sigma however steady the series is."""
        samples = samples[np.isfinite(samples)]
        if not samples.size:
            return cls(np.nan, np.nan, np.nan, np.nan)
        low, first, level, third, high = (quantile(samples, one) for one in (0.05, 0.25, 0.5, 0.75, 0.95))
        return cls(level, float(np.hypot((third - first) / _QUARTILE_SIGMAS, floor * level)), low, high)


@dataclass(frozen=True)
class Course:
    """Positions are rows of the window, each of which holds a sample."""

    sign: float
    start: int
    end: int | None  # the first that is back to usual for good
    figure: int  # the one to quote
    measure: Measure
    latest: int
    far: bool  # the figure is abnormal
    clear: bool  # it lasts for more than a sample, and even the typical one is abnormal


def course_of(
    values: Floats, baseline: Baseline, began: int, sign: float, hold: float, shown: int
) -> Course | None:
    """`hold` is rows per sample. The figure is of the rows from `shown` on, which are charted.

    None if none of those lies on that side of the usual level.
    """
    rows = began + np.flatnonzero(np.isfinite(values[began:]))
    moves = sign * (values[rows] - baseline.level)
    moves[np.abs(moves) <= _ROUNDING * abs(baseline.level)] = 0
    if not (moves[rows >= shown] > 0).any():
        return None
    abnormal, least = moves > _ABNORMAL * baseline.sigma, round(_LEAST_SAMPLES * hold)
    start, end = int(abnormal.argmax()), _end(moves, abnormal, least, baseline.level)
    while start and moves[start - 1] > baseline.sigma:
        start -= 1
    first = max(start, int(np.searchsorted(rows, shown)))
    episode = moves[first:end]
    if not (episode > 0).any():
        return None
    typical = first + int(np.argsort(episode, kind="stable")[len(episode) // 2])
    recent = quantile(episode[-max(least, len(episode) // 4) :], 0.5)
    measure: Measure
    if end is None and abnormal[-1] and min(recent, moves[-1]) > _GROWING * moves[typical] > 0:
        figure, measure = len(moves) - 1, "latest"
    elif moves[typical] > max(baseline.sigma, _BURSTY * episode.mean()):
        figure, measure = typical, "typical"
    else:
        figure, measure = first + int(episode.argmax()), "peak"
    clear = bool(abnormal[typical]) and len(moves[start:end]) >= (least if end else hold + 1)
    ended = None if end is None else int(rows[end])
    return Course(
        sign,
        int(rows[start]),
        ended,
        int(rows[figure]),
        measure,
        int(rows[-1]),
        bool(abnormal[figure]),
        clear,
    )


def _end(moves: Floats, abnormal: Mask, least: int, level: float) -> int | None:
    """To call a fault over in error is the worse mistake, so the calm must outlast every lull before it."""
    if not abnormal.any():
        return None
    negligible = min(_NEGLIGIBLE * quantile(moves[abnormal], 0.75), abs(level) / 2 or np.inf)
    abnormal = abnormal & (moves > negligible)
    size, first = quantile(moves[abnormal], 0.5), int(abnormal.argmax())
    sustained = first + int(np.cumsum(abnormal[first:] - _SPARSEST).argmax())
    last = max(sustained, int(np.flatnonzero(abnormal & (moves >= size / 2))[-1]))
    calm = moves[last + 1 :]
    lull = np.diff(np.flatnonzero(abnormal[: last + 1])).max(initial=1) - 1
    if len(calm) < max(least, 2 * lull) or abnormal[-1] or quantile(calm, 0.5) > size / 4:
        return None
    return last + 1


def last_departure(values: Floats, floor: float, hold: float, harmful: int) -> tuple[int, float] | None:
    """The first row and the direction of the newest stretch that lies far from the usual level.

    That is the median, unless trouble fills most of the window: then it is the level at its start.
    """
    least, rows = round(_LEAST_SAMPLES * hold), np.flatnonzero(np.isfinite(values))
    usual, first = (Baseline.of(values[some], floor) for some in (rows, rows[: 3 * least]))
    if harmful * (usual.level - first.level) > _STRIKING * max(first.sigma, usual.sigma):
        usual = first
    moves = values[rows] - usual.level
    sides = np.sign(moves) * (np.abs(moves) > _STRIKING * usual.sigma)
    starts = np.flatnonzero(np.diff(sides, prepend=np.nan))
    lasting = starts[(np.diff(starts, append=len(sides)) >= least) & (sides[starts] != 0) & (starts >= least)]
    return (int(rows[lasting[-1]]), float(sides[lasting[-1]])) if lasting.size else None


def is_steady(before: Floats, since: Floats, floor: float) -> bool:
    """Whether a series goes on as it did, in level and in range."""
    if np.isnan(before).all() or np.isnan(since[-_LEAST_SAMPLES:]).all():
        return False
    baseline = Baseline.of(before, floor)
    low = min(float(np.nanmin(before)), baseline.level - (_ABNORMAL + 1) * baseline.sigma)
    high = max(float(np.nanmax(before)), baseline.level + (_ABNORMAL + 1) * baseline.sigma)
    shift = abs(np.nanmedian(since) - baseline.level)
    return bool(shift <= baseline.sigma and low <= np.nanmin(since) and np.nanmax(since) <= high)


def is_flat(values: Floats, floor: float, hold: float) -> bool:
    """Whether no sample strays far, and no stretch of them is abnormal."""
    samples = values[np.isfinite(values)]
    level = np.median(samples)
    # Quartiles would take a second level that lasts for a third of the time for spread.
    sigma = np.hypot(np.median(np.abs(samples - level)) * 2 / _QUARTILE_SIGMAS, floor * level)
    stretches = sliding_window_view(samples, min(len(samples), 2 * round(_LEAST_SAMPLES * hold) - 1))
    return bool(
        np.abs(samples - level).max() <= _STRIKING * sigma
        and np.abs(np.median(stretches, axis=1) - level).max() <= _ABNORMAL * sigma
    )


def came_or_went(values: Floats, hold: float) -> tuple[Movement, int] | None:
    """Where the samples stop or start, if that is for longer than any other hole in them."""
    rows = np.flatnonzero(np.isfinite(values))
    if not rows.size:
        return None
    usual_hole = max(2 * np.diff(rows).max(initial=1), _LEAST_SAMPLES * hold)
    if len(values) - 1 - rows[-1] >= usual_hole:
        return "vanished", int(rows[-1]) + 1
    return ("appeared", int(rows[0])) if rows[0] >= max(usual_hole, len(values) / 2) else None
