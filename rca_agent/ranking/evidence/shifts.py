"""How far each series moved from its own past, given the row at which the incident began."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rca_agent.window.window import Floats, Window

# Strengths are about log(sigmas). Most noise stays below FAINT, nearly all below CLEAR,
# and two STRONG anomalies at one time are no coincidence.
FAINT, CLEAR, STRONG = 0.5, 1.5, 3.0
# However steady a series was, a move of this share of its level is no more than one sigma.
LEVEL_FLOOR = 0.03
# A success rate lives next to its ceiling, where a tenth of a percent matters.
SUCCESS_FLOOR = 0.001
# Leaving zero is infinitely many sigmas; it counts as this many.
FROM_ZERO = 100.0
MOST_SIGMAS = 1000.0  # past this, a larger number only means a steadier past
ALIKE = 0.75  # an earlier stretch with this share of the incident's evidence is a precedent
HALF_KNOWN = 4  # this many samples of history make a move half as sure
HARMLESS_DIRECTION = 0.25
RECENT_SAMPLES = 5
_LEAST_STRIDE = 3  # samples over which the usual pace of change is measured
_NEGLIGIBLE = 1e-6  # a spread below this share of the move is none
_PACE_ROWS = 200  # enough to see how often a series changes
_LEAST_SAMPLES = 20  # however still the series, the window is taken to hold about this many
_LONGEST_HOLD = 10  # rows: a series that changes more rarely is steady rather than stale
_FEW_CHANGES = 4  # too few to tell a series' own pace
_BLOCK = 256  # series scored at once, so that the work stays in the processor's cache
_TAIL, _TAIL_SIGMAS, _STEP_SIGMAS = 0.1, 1.2816, 2.326  # the outer tenth of normal values, and of their steps


@dataclass(frozen=True)
class Shifts:
    """One entry per series."""

    surprise: Floats  # about log(sigmas), less where the move is brief, common or harmless
    settled: Floats  # the same, but no more than so short a history can vouch for
    current: Floats
    reference: Floats  # the usual or the recent level, whichever is nearer to the incident's
    scale: Floats
    sign: Floats


@dataclass(frozen=True)
class Scorer:
    values: Floats  # (series, times)
    floor: Floats
    harmful: Floats
    hold: float  # rows per fresh sample: above 1 where the grid is finer than the scrape
    holds: Floats  # the same for each series, since exporters refresh at their own pace

    @classmethod
    def of(cls, window: Window, values: Floats) -> Self:
        floor = np.array([SUCCESS_FLOOR if one.kind == "success" else LEVEL_FLOOR for one in window.series])
        harmful = np.array([one.harmful for one in window.series], dtype=np.float64)
        hold = _hold(values)
        return cls(values, floor, harmful, hold, _holds(values, hold))

    def only(self, rows: NDArray[np.intp]) -> "Scorer":
        return Scorer(self.values[rows], self.floor[rows], self.harmful[rows], self.hold, self.holds[rows])

    def shifts(self, split: int) -> Shifts:
        blocks = [slice(start, start + _BLOCK) for start in range(0, len(self.values), _BLOCK)]
        return Shifts(*np.concatenate([self._score(block, split) for block in blocks], axis=1))

    def _score(self, block: slice, split: int) -> Floats:
        values = self.values[block]
        past, length = values[:, :split], values.shape[1] - split
        low, usual, high = quantiles(past, _TAIL, 0.5, 1 - _TAIL)
        (recent,) = quantiles(past[:, -max(length, round(RECENT_SAMPLES * self.hold)) :], 0.5)
        current = means(values[:, split:])
        sign = np.where(current >= usual, 1.0, -1.0)
        reference = sign * np.fmax(sign * usual, sign * recent)
        spread = np.maximum(np.where(sign > 0, high - usual, usual - low), (high - low) / 2) / _TAIL_SIGMAS
        spread = np.fmin(spread, self._drift(past, length))
        move = np.abs(current - reference)
        scale = _bounded(np.hypot(spread, self.floor[block] * reference), move)

        surprise = self._surprise(row_surprise(values, reference, scale, sign), split, self.holds[block])
        surprise[self.harmful[block] == -sign] *= HARMLESS_DIRECTION
        known = np.maximum(_count(past) / self.holds[block], 1)
        settled = surprise * _steadiness(values[:, split:] * sign[:, None], move, scale, known)
        return np.array([surprise, settled, current, reference, scale, sign])

    def _drift(self, past: Floats, length: int) -> Floats:
        """How far a series usually moves in `length` rows. With a daily cycle, far less than it spreads."""
        lag = max(1, min(max(length, round(_LEAST_STRIDE * self.hold)), past.shape[1] // 3))
        (stride,) = quantiles(np.abs(past[:, lag:] - past[:, :-lag]), 1 - _TAIL)
        return np.asarray(stride / _STEP_SIGMAS * max(1, length / lag))

    def _surprise(self, rows: NDArray[np.float32], split: int, hold: Floats) -> Floats:
        seen = ~np.isnan(rows)
        total = np.cumsum(np.where(seen, rows, np.float32(0)), axis=1, dtype=np.float32)
        count = np.cumsum(seen, axis=1, dtype=np.float32)
        before, during = count[:, split - 1], count[:, -1] - count[:, split - 1]
        sustained = np.maximum((total[:, -1] - total[:, split - 1]) / np.maximum(during, 1), 0)

        # Metrics are spiky: the chance of this move is a heavy tail's plus how often it happened before.
        span = max(1, min(rows.shape[1] - split, split // 3))
        stretch_total = total[:, span:split] - total[:, : split - span]
        stretch_count = count[:, span:split] - count[:, : split - span]
        alike = (stretch_total > ALIKE * sustained[:, None] * stretch_count).sum(axis=1)
        chance = np.exp(-sustained) + alike / np.maximum(np.count_nonzero(stretch_count, axis=1), 1)
        fresh, known = during / self.hold, before / hold
        return np.asarray(
            np.maximum(-np.log(chance), 0) * fresh / (fresh + 1) * known / (known + HALF_KNOWN), np.float64
        )


def _bounded(scale: Floats, move: Floats) -> Floats:
    """A scale by which every move is a finite number of sigmas."""
    scale = np.where(scale > _NEGLIGIBLE * move, scale, move / FROM_ZERO)
    scale = np.maximum(scale, move / MOST_SIGMAS)
    return np.where(scale > 0, scale, 1.0)


def _steadiness(course: Floats, move: Floats, scale: Floats, known: Floats) -> Floats:
    """From 0 to 1. A short history may have missed bursts, which relapses during the incident hint at."""
    relapse = means(np.fmax.accumulate(course, axis=1) - course) * HALF_KNOWN / known
    half_move = move / 2 + _NEGLIGIBLE * scale
    return np.asarray(
        np.nan_to_num(np.arcsinh(half_move / np.fmax(relapse, scale)) / np.arcsinh(half_move / scale))
    )


def row_surprise(values: Floats, reference: Floats, scale: Floats, sign: Floats) -> NDArray[np.float32]:
    """Sigmas on a logarithmic scale, so that neither one spike nor one near-constant series decides."""
    half_sigmas = (values - reference[:, None]) * (sign / scale / 2)[:, None]
    bounded = half_sigmas.clip(-1 / _NEGLIGIBLE, 1 / _NEGLIGIBLE, out=half_sigmas).astype(np.float32)
    # This is arcsinh, which NumPy vectorises on few processors.
    return np.asarray(np.copysign(np.log(np.abs(bounded) + np.sqrt(bounded * bounded + 1)), bounded))


def quantiles(values: Floats, *levels: float) -> Floats:
    """(levels, series), ignoring NaN. Many times faster than `nanquantile`, which loops over the series."""
    if not values.shape[1]:
        return np.full((len(levels), len(values)), np.nan)
    ordered = np.sort(values, axis=1)
    last = np.maximum(_count(ordered) - 1, 0)[:, None]
    position = last * np.array(levels)
    below = position.astype(np.intp)
    lower = np.take_along_axis(ordered, below, axis=1)
    upper = np.take_along_axis(ordered, np.minimum(below + 1, last), axis=1)
    return np.asarray(lower + (upper - lower) * (position - below)).T


def means(values: Floats) -> Floats:
    """Of each series, ignoring NaN. Unlike `nanmean`, it does not warn of an empty one."""
    count = _count(values)
    return np.asarray(np.nansum(values, axis=1) / np.where(count, count, np.nan))


def _count(values: Floats) -> NDArray[np.intp]:
    """The samples of each series. Only NaN differs from itself."""
    return np.asarray(np.count_nonzero(values == values, axis=1))


def _hold(values: Floats) -> float:
    """Gauges such as memory often stand still, so the liveliest tenth tells the scrape interval."""
    steps = np.diff(values[:, :_PACE_ROWS], axis=1)
    changing = np.count_nonzero(np.abs(steps) > 0, axis=1) / np.maximum(_count(steps), 1)
    if not changing.any():
        return 1.0
    lively = np.quantile(changing[changing > 0], 1 - _TAIL)
    return float(min(1 / lively, values.shape[1] / _LEAST_SAMPLES + 1))


def _holds(values: Floats, least: float) -> Floats:
    """The shortest usual wait between two changes of each series: the lower quartile of its waits."""
    changed = np.abs(np.diff(values[:, -_PACE_ROWS:], axis=1)) > 0
    position = np.arange(changed.shape[1])
    previous = np.maximum.accumulate(np.where(changed, position, -1), axis=1)[:, :-1]
    waits = np.where(changed[:, 1:] & (previous >= 0), position[1:] - previous, np.nan)
    shortest = np.clip(np.nan_to_num(quantiles(waits, 0.25)[0]), least, max(least, _LONGEST_HOLD))
    return np.where(changed.sum(axis=1) > _FEW_CHANGES, shortest, least)
