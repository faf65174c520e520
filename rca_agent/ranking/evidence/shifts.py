"""How far the mean of each series shifted over a span, on a linear scale, as equations need it."""

from typing import NamedTuple

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence.anomaly import Span
from rca_agent.ranking.evidence.statistics import IntervalMeans, means
from rca_agent.ranking.parameters import TINY, Parameters


class Shifts(NamedTuple):
    """One entry per series."""

    mean: Floats
    lasting: Floats  # its size without the farthest sample, so that one spike is no shift
    error: Floats  # the standard error, going by the series' own past

    def sigmas(self, slack: Floats | float = 0.0) -> Floats:
        return np.asarray(self.lasting / (np.hypot(self.error, slack) + TINY))


def shifted(sigmas: Floats, p: Parameters) -> Floats:
    """Return the probability that a shift of so many standard errors is real."""
    odds = np.square(sigmas / p.shift_sigmas) ** 2
    return np.asarray(odds / (1 + odds))


def shifts(values: Floats, span: Span, oversampling: float, p: Parameters) -> Shifts:
    """Measure the shift of each of (series, times) over a span.

    Few intervals of the past are as long as a lasting step, so its beginning may give a smaller error.
    """
    whole, brief = _over(values, span, oversampling, p), span.start // p.min_intervals**2
    if span.end - span.start <= 2 * brief or brief < p.step_samples * oversampling:
        return whole
    head = _over(values, Span(span.start, span.start + brief), oversampling, p)
    shown = np.minimum(head.lasting * (head.mean * whole.mean > 0) / (whole.lasting + TINY), 1)
    return whole._replace(error=np.minimum(whole.error, head.error / (shown + TINY)))


def _over(values: Floats, span: Span, oversampling: float, p: Parameters) -> Shifts:
    sums = IntervalMeans(values)
    start, end, length = span.start, span.end, span.end - span.start
    lead = min(start, max(2 * length, round(p.baseline_samples * oversampling)))
    before = sums.mean(start - lead, start)
    mean = sums.mean(start, end) - before
    deviations = (values[:, start:end] - before[:, None]) * np.sign(mean)[:, None]
    samples = sums.counts[:, end] - sums.counts[:, start]
    lasting = (np.abs(mean) * samples - np.fmax.reduce(deviations, axis=1)) / np.maximum(samples - 1, 1)

    # A short past may happen to be calm, so the error is at least that of white noise.
    horizon = min(length, start // p.min_intervals)
    past = sums.deviations(start, horizon, min(lead, start // p.min_intervals))
    noise = means(np.diff(values[:, :start]) ** 2 / 2) * oversampling**2
    white = noise * (1 / np.maximum(samples, 1) + 1 / lead)
    # Any more is drift. It grows with the span, and is padded where few intervals measure it.
    drift = (
        np.fmax(means(past**2) - white, 0) * length / horizon * (1 + 2 * p.min_intervals * horizon / start)
    )
    return Shifts(*np.nan_to_num([mean, np.maximum(lasting, 0), np.sqrt(white + drift)]))
