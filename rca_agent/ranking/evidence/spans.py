"""Choose the candidate spans of the incident: a grid of onsets, and the episodes of single series."""

from collections.abc import Iterable, Iterator

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence.anomaly import Span
from rca_agent.ranking.evidence.statistics import arcsinh, quantiles
from rca_agent.ranking.parameters import (
    MIN_BASELINE,
    MIN_INCIDENT,
    QUARTILE_SIGMAS,
    QUARTILES,
    TINY,
    Parameters,
)
from rca_agent.window.window import Window


def grid(total: int, p: Parameters) -> list[Span]:
    """Return steps that last to the end of the window, with the latest onset first."""
    lengths, longest = [MIN_INCIDENT], min(total - MIN_BASELINE, int(total * p.max_span_share))
    while lengths[-1] < longest:
        lengths.append(min(int(lengths[-1] * p.span_growth), longest))
    return [Span(total - length, total) for length in lengths]


def excursions(
    values: Floats, floor: Floats, harmful: Floats, oversampling: float, p: Parameters
) -> Iterator[tuple[int, Span, float]]:
    """Yield (series, span, sign) for each series' newest run far from its median, the farthest first.

    These find the faults that are over, which no span of the grid fits.
    """
    low, median, high = quantiles(values, *QUARTILES)
    sigma = np.hypot((high - low) / QUARTILE_SIGMAS, floor * median)
    deviations, min_run = values - median[:, None], round(p.calm_samples * oversampling)
    far = (np.abs(deviations) > 2 * p.abnormal_sigmas * sigma[:, None]) & (deviations * harmful[:, None] >= 0)
    farthest = np.where(far, np.abs(deviations), 0).sum(axis=1) / (sigma + floor)
    for position in np.argsort(-np.nan_to_num(farthest).round(2), kind="stable")[
        : np.count_nonzero(farthest)
    ]:
        rows = np.flatnonzero(np.isfinite(values[position]))
        sides = np.sign(deviations[position, rows]) * far[position, rows]
        starts = np.flatnonzero(np.diff(sides, prepend=np.nan))
        ends = np.append(starts[1:], len(rows))
        lasting = (ends - starts >= min_run) & (sides[starts] != 0) & (rows[starts] >= MIN_BASELINE)
        for start, end in zip(starts[lasting][-1:], ends[lasting][-1:], strict=True):
            yield int(position), Span(int(rows[start]), int(rows[end - 1]) + 1), float(sides[start])


def change_point(values: Floats) -> int:
    """Return the row at which one series most likely changed its level (the CUSUM estimate)."""
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) < MIN_BASELINE + MIN_INCIDENT:
        return 0
    away = values[rows].astype(np.float64) - np.median(values[rows])
    scaled = arcsinh(away / (2 * np.abs(away).mean() + TINY))
    before = np.arange(MIN_BASELINE, len(rows) - MIN_INCIDENT + 1)
    contrast = np.cumsum(scaled - scaled.mean())[before - 1] ** 2 / (before * (len(rows) - before))
    return int(rows[before[contrast.argmax()]])


def jump_at_an_edge(window: Window, row: int, p: Parameters) -> str | None:
    """Say where a series jumped, if it did so in its first rows or its last, which no span covers."""
    values, harmful = window.values[row][np.isfinite(window.values[row])], window.series[row].harmful
    if len(values) < MIN_BASELINE + MIN_INCIDENT:
        return None
    for edge, outer, rest, sign in (
        ("in its newest sample", values[-1:], values[:-1], 1),
        ("at the start of the window", values[:MIN_INCIDENT], values[MIN_BASELINE:], -1),
    ):
        middle, reach = (rest.max() + rest.min()) / 2, (rest.max() - rest.min()) / 2
        away = sign * (outer - middle)
        min_run = 2 * reach + p.abnormal_sigmas * p.noise_floor * abs(middle)
        if ((np.abs(away) > min_run) & (away * harmful >= 0)).all():
            return edge
    return None


def distinct(fitted: Iterable[Span], tried: list[Span], p: Parameters) -> list[Span]:
    """Return the `fitted` spans that are long enough, and unlike each other and those already `tried`."""
    kept: list[Span] = []
    for span in fitted:
        long_enough = span.start >= MIN_BASELINE and span.end - span.start >= MIN_INCIDENT
        if long_enough and not any(is_like(span, other, p) for other in (*kept, *tried)):
            kept.append(span)
    return kept


def is_like(one: Span, other: Span, p: Parameters) -> bool:
    """Return whether two spans count as one. A step's onset must match closely, as its first samples show
    it.
    """
    slack = p.same_span * (one.end - one.start)
    starts = abs(one.start - other.start) <= (min(slack, p.step_samples) if one.shape == "step" else slack)
    return one.shape == other.shape and starts and abs(one.end - other.end) <= slack
