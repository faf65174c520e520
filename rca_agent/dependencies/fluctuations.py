"""How series move around their usual level, and how those movements depend on each other."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from connectors.arrays import Floats, Mask
from rca_agent.discovery.jit import helper, kernel

_TREND_ROWS = 61
_RIDGE = 0.004  # of a variance: series are never taken for exact copies
_PARTIAL_RIDGE = 0.02
_ENTRY, _MOST_TERMS = 3.0, 5  # the chi-square that a term of a regression must gain, and their number
_TINY = 1e-300


@dataclass(frozen=True)
class Fluctuations:
    """Matrices are symmetric, or indexed [explained, explaining]."""

    directions: Floats  # (series, times), each of length 1, or all 0; 0 in gaps
    sizes: Floats  # the lengths that they had

    @classmethod
    def of(cls, values: Floats, smoothing: int = 1) -> "Fluctuations":
        """Without trend. Averaging rows evens out that targets are scraped at different moments."""
        return cls._normalised(*_band_pass(np.ascontiguousarray(values), smoothing, _TREND_ROWS))

    @classmethod
    def _normalised(cls, rest: Floats, scale: Floats) -> "Fluctuations":
        lengths = np.sqrt(np.einsum("ij,ij->i", rest, rest))
        lengths[lengths < 1e-9] = 0  # mere rounding
        return cls(rest / np.where(lengths, lengths, np.inf)[:, None], lengths * scale)

    def given(self, other: "Fluctuations") -> "Fluctuations":
        """What each series does beyond following its counterpart in `other`."""
        slopes = np.einsum("ij,ij->i", self.directions, other.directions)[:, None]
        return self._normalised(
            self.directions - slopes * other.directions * (self.directions != 0), self.sizes
        )

    @property
    def log_sizes(self) -> Floats:
        """NaN for a series that does not move."""
        return np.asarray(np.log(np.where(self.sizes, self.sizes, np.nan)))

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

    @property
    def least_partial_correlations(self) -> Floats:
        """Given whichever one other series explains most of each correlation, as a common caller does."""
        return _least_partial(self.correlations * (1 - _RIDGE))

    @property
    def partial_correlations(self) -> Floats:
        """Given all the other series."""
        precision = np.linalg.inv(self.correlations + _PARTIAL_RIDGE * np.eye(len(self.sizes)))
        scale = np.sqrt(np.diagonal(precision))
        return np.asarray(-precision / np.outer(scale, scale))

    def regressions(self, allowed: Mask) -> tuple[Floats, Floats]:
        """Each series on those allowed, chosen stepwise: slopes in their own units, and chi-squares."""
        slopes, gains = _stepwise(self.correlations, self.effective_rows, np.ascontiguousarray(allowed))
        units = self.sizes[:, None] / np.where(self.sizes, self.sizes, np.inf)
        return slopes * units * (gains > _ENTRY), gains


@kernel
def _band_pass(values: Floats, short: int, long: int) -> tuple[Floats, Floats]:
    """The moving average over `short` rows less that over `long`, in units of each series' largest value."""
    count, length = values.shape
    rest, scales = np.zeros((count, length)), np.full(count, _TINY)
    sums, seen = np.zeros(length + 1), np.zeros(length + 1)
    for i in range(count):
        for value in values[i]:
            scales[i] = abs(value) if abs(value) > scales[i] else scales[i]
        for t in range(length):
            present = not np.isnan(values[i, t])
            sums[t + 1] = sums[t] + (values[i, t] / scales[i] if present else 0.0)
            seen[t + 1] = seen[t] + present
        for t in range(length):
            if seen[t + 1] > seen[t]:
                rest[i, t] = _average(sums, seen, t, short) - _average(sums, seen, t, long)
    return rest, scales


@helper
def _average(sums: Floats, seen: Floats, centre: int, rows: int) -> float:
    start, end = np.uint64(max(centre - rows // 2, 0)), np.uint64(min(centre + rows // 2 + 1, len(sums) - 1))
    return float((sums[end] - sums[start]) / (seen[end] - seen[start]))


@kernel
def _least_partial(correlations: Floats) -> Floats:
    least = correlations.copy()
    scales = np.zeros(len(least))
    for given in range(len(least)):
        with_given = correlations[given]
        for i in range(len(least)):
            scales[i] = 1 / np.sqrt(1 - with_given[i] ** 2)
        for i in range(len(least)):
            for j in range(len(least)):
                partial = (correlations[i, j] - with_given[i] * with_given[j]) * scales[i] * scales[j]
                if given not in (i, j) and partial < least[i, j]:
                    least[i, j] = partial
    return least


@kernel
def _stepwise(correlations: Floats, rows: Floats, allowed: Mask) -> tuple[Floats, Floats]:
    """Forward selection of terms with positive slopes, by the sweep operator (Goodnight, 1979)."""
    count = len(correlations)
    slopes, gains = np.zeros((count, count)), np.zeros((count, count))
    swept, chosen = np.zeros((count, count)), np.zeros(count, np.bool_)
    for target in range(count):
        for i in range(count):
            chosen[i] = False
            for j in range(count):
                swept[i, j] = 1 + _RIDGE if i == j else correlations[i, j]
        for _ in range(_MOST_TERMS):
            best, most = -1, _ENTRY
            for j in range(count):
                if allowed[target, j] and j != target and not chosen[j] and swept[target, j] > 0:
                    explained = swept[target, j] ** 2 / (swept[j, j] * swept[target, target] + 1e-12)
                    gain = -rows[target, j] * np.log1p(-min(explained, 0.999))
                    if gain > most:
                        best, most = j, gain
            if best < 0:
                break
            chosen[best] = True
            _sweep(swept, best)
        for j in range(count):
            if chosen[j] and swept[j, target] > 0:
                slope = slopes[target, j] = swept[j, target]
                gains[target, j] = rows[target, j] * np.log1p(slope**2 / swept[j, j] / swept[target, target])
    return slopes, gains


@helper
def _sweep(matrix: Floats, k: int) -> None:
    pivot = matrix[k, k]
    matrix[k, k] = 1.0
    for j in range(len(matrix)):
        matrix[k, j] /= pivot
    for i in range(len(matrix)):
        if i != k:
            factor = matrix[i, k]
            matrix[i, k] = 0.0
            for j in range(len(matrix)):
                matrix[i, j] -= factor * matrix[k, j]
