"""How series move around their usual level, and how those movements depend on each other."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d

from rca_agent.discovery.arrays import Floats, Mask

_TREND_ROWS = 61
_RIDGE = 0.004  # of a variance: series are never taken for exact copies
_PARTIAL_RIDGE = 0.02
_ENTRY, _MOST_TERMS = 3.0, 5  # the chi-square that a term of a regression must gain, and their number
_TINY = 1e-300


def clipped(values: Floats, margin: float, tail: float = 0.1) -> Floats:
    """Each series within `margin` times its range without the tails, so that one spike decides nothing."""
    ordered, count = np.sort(values, axis=1), (~np.isnan(values)).sum(axis=1, keepdims=True)
    cut = (count * tail).astype(int)
    low, high = (np.take_along_axis(ordered, place, axis=1) for place in (cut, count - 1 - cut))
    room = np.where(high > low, margin * (high - low), np.inf)
    return np.asarray(np.clip(values, low - room, high + room))


def _moving_average(values: Floats, rows: int) -> Floats:
    seen = ~np.isnan(values)
    total, count = (
        uniform_filter1d(one, rows, mode="constant") for one in (np.nan_to_num(values), seen * 1.0)
    )
    return np.where(seen, total / np.maximum(count, _TINY), np.nan)


@dataclass(frozen=True)
class Fluctuations:
    """Matrices are symmetric, or indexed [explained, explaining]."""

    directions: Floats  # (series, times), each of length 1, or all 0; 0 in gaps
    sizes: Floats  # the lengths that they had

    @classmethod
    def of(cls, values: Floats, smoothing: int = 1) -> "Fluctuations":
        """Without trend. Averaging rows evens out that targets are scraped at different moments."""
        scale = np.fmax(np.fmax.reduce(np.abs(values), axis=1, keepdims=True), _TINY)
        values = values / scale
        rest = np.nan_to_num(_moving_average(values, smoothing) - _moving_average(values, _TREND_ROWS))
        return cls._normalised(rest, scale[:, 0])

    @classmethod
    def _normalised(cls, rest: Floats, scale: Floats) -> "Fluctuations":
        lengths = np.linalg.norm(rest, axis=1)
        lengths[lengths < 1e-9] = 0  # mere rounding
        return cls(rest / np.where(lengths, lengths, np.inf)[:, None], lengths * scale)

    def given(self, other: "Fluctuations") -> "Fluctuations":
        """What each series does beyond following its counterpart in `other`."""
        slopes = (self.directions * other.directions).sum(axis=1, keepdims=True)
        return self._normalised(
            self.directions - slopes * other.directions * (self.directions != 0), self.sizes
        )

    def smoothed(self, rows: int) -> "Fluctuations":
        return self.of(np.where(self.directions, self.directions * self.sizes[:, None], np.nan), rows)

    @cached_property
    def correlations(self) -> Floats:
        return np.asarray(self.directions @ self.directions.T)

    @cached_property
    def effective_rows(self) -> Floats:
        """How many independent rows each correlation is worth (Bartlett, 1946)."""
        power = np.abs(np.fft.rfft(self.directions)) ** 2
        power /= power.sum(axis=1, keepdims=True) + _TINY
        seen = np.count_nonzero(self.directions, axis=1)
        return np.asarray(np.minimum(2 / (power @ power.T + 1e-9), np.minimum.outer(seen, seen)))

    @cached_property
    def information(self) -> Floats:
        """Mutual information in each row, of series that rise together."""
        return np.asarray(-0.5 * np.log1p(-(np.maximum(self.correlations, 0) ** 2) * (1 - _RIDGE)))

    @property
    def chi_squares(self) -> Floats:
        return 2 * self.effective_rows * self.information

    @property
    def partial_correlations(self) -> Floats:
        """Given all the other series."""
        precision = np.linalg.inv(self.correlations + _PARTIAL_RIDGE * np.eye(len(self.sizes)))
        scale = np.sqrt(np.diagonal(precision))
        return np.asarray(-precision / np.outer(scale, scale))

    def regressions(self, allowed: Mask) -> tuple[Floats, Floats]:
        """Each series on those allowed, chosen stepwise: slopes in their own units, and chi-squares."""
        slopes, gains = np.zeros((2, *allowed.shape))
        moments = self.correlations.copy()
        np.fill_diagonal(moments, 1 + _RIDGE)
        for target, rows in enumerate(self.effective_rows):
            left, free = moments, allowed[target] & (np.arange(len(rows)) != target)
            terms: list[int] = []
            while len(terms) < _MOST_TERMS:
                explained = np.maximum(left[target], 0) ** 2 / (
                    np.diagonal(left) * left[target, target] + 1e-12
                )
                gain = -rows * np.log1p(-np.minimum(explained, 0.999)) * free
                if gain[best := int(gain.argmax())] < _ENTRY:
                    break
                terms.append(best)
                free[best] = False
                left = left - np.outer(left[best], left[best] / left[best, best])
            if terms:
                inverse = np.linalg.inv(moments[np.ix_(terms, terms)])
                found = np.maximum(inverse @ moments[terms, target], 0)
                gains[target, terms] = rows[terms] * np.log1p(
                    found**2 / np.diagonal(inverse) / left[target, target]
                )
                slopes[target, terms] = found * self.sizes[target] / self.sizes[terms]
        return slopes * (gains > _ENTRY), gains
