"""Fit one series' anomaly: its baseline, and its onset, end and shape."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.special import rel_entr

from connectors.arrays import Floats, Indices, Mask
from rca_agent.ranking.evidence.statistics import arcsinh, quantile
from rca_agent.ranking.parameters import (
    BASELINE_RANGE,
    MIN_BASELINE,
    QUARTILE_SIGMAS,
    QUARTILES,
    ROUNDING,
    TINY,
    Parameters,
)

Shape = Literal["step", "ramp", "bursts"]


class Span(NamedTuple):
    """A range of the window's rows. `end` is the first row back at the baseline, or the number of rows."""

    start: int
    end: int
    shape: Shape = "step"
    lull: int = 0  # the longest gap between two bursts, in rows


@dataclass(frozen=True)
class Baseline:
    """The normal level and range of a series. All fields are NaN if there were no samples."""

    level: float
    sigma: float  # robust; 0 for a series that is usually 0
    low: float  # `low` and `high` bound the normal range
    high: float

    @classmethod
    def of(cls, samples: Floats, floor: float) -> Self:
        """`floor` is the share of the level that counts as one sigma however steady the series is."""
        samples = samples[np.isfinite(samples)]
        if not samples.size:
            return cls(np.nan, np.nan, np.nan, np.nan)
        first, level, third, low, high = quantile(samples, *QUARTILES, *BASELINE_RANGE)
        return cls(level, float(np.hypot((third - first) / QUARTILE_SIGMAS, floor * level)), low, high)


class Anomaly(NamedTuple):
    span: Span
    sign: float
    baseline: Baseline


def fit_anomaly(
    values: Floats, history: Floats, near: Span, sign: float, floor: float, oversampling: float, p: Parameters
) -> Anomaly | None:
    """Fit the anomaly near a span. Return None if no sample there lies on the `sign` side of the baseline.

    `values` and `history` are (times,), and `history` has past incidents blanked out.
    """
    before = history[: near.start][np.isfinite(history[: near.start])]
    lead = before[-max(near.end - near.start, round(p.baseline_samples * oversampling)) :]
    baseline, latest = (
        Baseline.of(some, floor) for some in (lead, lead[-round(p.level_samples * oversampling) :])
    )
    rows = np.flatnonzero(np.isfinite(values))
    first, last = np.searchsorted(rows, near[:2])
    # Where an earlier fault fills the baseline, only the latest samples show what the series left.
    if first < last and sign * (values[rows[first:last]].mean() - baseline.level) <= 0:
        baseline, lead = latest, lead[-round(p.level_samples * oversampling) :]
    deviations = sign * (values[rows].astype(np.float64) - baseline.level)
    deviations[np.abs(deviations) <= ROUNDING * abs(baseline.level)] = 0
    if not (deviations[first:last] > 0).any():
        return None
    sigma = max(baseline.sigma, deviations[first:last].max() / p.max_deviation)
    scaled = np.maximum(arcsinh(deviations / sigma), 0)
    typical = scaled[first:last] @ scaled[first:last] / scaled[first:last].sum()
    hot, size = scaled > typical / 2, np.sinh(typical) * sigma
    # Recovery is judged against the series' own range, however large the fault was.
    wildest = min(float((sign * (lead - baseline.level)).max()), p.residue_share * size)
    abnormal = hot | (deviations > max(p.abnormal_sigmas * baseline.sigma, wildest))

    start = _start(hot, abnormal, first, last, p)
    end = _end(abnormal, deviations > size / 2, start, round(p.calm_samples * oversampling), p)
    lull = int(np.diff(rows[start:end][hot[start:end]]).max(initial=1)) - 1
    shape: Shape = "bursts" if hot[start:end].mean() <= 1 / 2 else "step"
    if (foot := _foot_of_ramp(deviations[:end], start, p)) is not None:
        start, shape = min(foot, start), "ramp"
    ended = int(rows[end]) if end < len(rows) else len(values)
    return Anomaly(Span(int(rows[start]), ended, shape, lull * (shape == "bursts")), sign, baseline)


def _start(hot: Mask, abnormal: Mask, first: int, last: int, p: Parameters) -> int:
    """Return the sample near `first` from which strongly deviating (`hot`) samples become more frequent."""
    earliest = min(first, max(MIN_BASELINE, first - (last - first) // 2 - 1))
    starts = earliest + np.flatnonzero(hot[earliest:last])
    evidence = _excess(np.arange(len(starts), 0, -1), starts[-1] + 1 - starts, hot[:earliest], p)
    start = int(starts[evidence.argmax()])
    while start > MIN_BASELINE and abnormal[start - 1] and (start > earliest or hot[start - 1]):
        start -= 1
    return start


def _end(abnormal: Mask, large: Mask, start: int, min_calm: int, p: Parameters) -> int:
    """Return the sample at which the anomaly ended, or the number of samples if it goes on.

    Calling a fault over in error is the worse mistake, so the calm must be too long for a gap between
    bursts.
    """
    ends = start + 1 + np.flatnonzero(abnormal[start:])
    evidence = _excess(np.arange(len(ends)) + 1, ends - start, abnormal[:start], p)
    lasting = _excess(np.array([len(ends)]), np.array([len(abnormal) - start]), abnormal[:start], p)
    evidence[ends <= start + np.flatnonzero(large[start:]).max(initial=0)] = -np.inf
    end = int(ends[evidence.argmax()])
    return (
        end if len(abnormal) - end >= min_calm and evidence.max() > lasting[0] + p.recovery else len(abnormal)
    )


def _excess(counts: Indices, lengths: Indices, before: Mask, p: Parameters) -> Floats:
    """Return the log likelihood ratio of the marked samples, at their own rate against the earlier rate."""
    base_rate = float(np.clip(np.count_nonzero(before) / max(len(before), 1), p.stray_sample, 1 / 2))
    rate = np.maximum(counts / lengths, base_rate)
    return np.asarray(lengths * (rel_entr(rate, base_rate) + rel_entr(1 - rate, 1 - base_rate)))


def _foot_of_ramp(deviations: Floats, start: int, p: Parameters) -> int | None:
    """Return the first sample of the best-fitting ramp, if a ramp fits far better than any step."""
    length = min(2 * (len(deviations) - start), len(deviations) - MIN_BASELINE)
    if len(deviations) - start < p.level_samples or length < p.level_samples:
        return None
    newest_first, counts = deviations[::-1][:length], np.arange(length) + 1.0
    sums = np.cumsum(newest_first)
    steps = np.maximum(sums, 0) ** 2 / counts
    ramps = np.maximum(np.cumsum(sums), 0) ** 2 / np.cumsum(counts**2)
    squares = newest_first @ newest_first
    better = (
        length
        / 2
        * np.log((squares - steps.max() + TINY * squares) / (squares - ramps.max() + TINY * squares))
    )
    return len(deviations) - 1 - int(ramps.argmax()) if better > p.ramp else None
