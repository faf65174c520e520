"""How series fluctuate around their trends, and how those fluctuations depend on each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from connectors.arrays import Floats, Mask

_TREND_ROWS = 61
_RIDGE = 0.004  # of a variance: series are never taken for exact copies
_PARTIAL_RIDGE = 0.02
_ENTRY, _MAX_TERMS = 3.0, 5  # the chi-square that a term of a regression must gain, and their number
_TINY = 1e-300
_FFT_MULTIPLE = 32  # long series are cut to a multiple of it, since prime lengths are several times slower


@dataclass(frozen=True)
class Fluctuations:
    """Matrices have shape (series, series), and are symmetric or indexed [explained, explaining]."""

    directions: Floats  # (series, times), each of length 1, or all 0; 0 in gaps
    sizes: Floats  # the lengths that they had

    @classmethod
    def of(cls, values: Floats, smoothings: Sequence[int] = (1,)) -> list["Fluctuations"]:
        """Take the trend out of `values` (series, times), and average over each odd number of rows.

        Averaging evens out that targets are scraped at different moments.
        """
        scales = np.fmax.reduce(np.abs(values), axis=1, initial=_TINY)
        gaps, scaled = np.isnan(values), values / scales[:, None]
        scaled[gaps] = 0
        times, margin = values.shape[1], _TREND_ROWS // 2
        # Running totals of the values and of their number. Importing scipy.ndimage would take longer.
        totals = np.zeros((len(values), times + _TREND_ROWS), complex)
        totals.real[:, margin + 1 : -margin], totals.imag[:, margin + 1 : -margin] = scaled, ~gaps
        np.cumsum(totals, axis=1, out=totals)

        def average(rows: int) -> Floats:
            sums = totals[:, margin + rows // 2 + 1 :][:, :times] - totals[:, margin - rows // 2 :][:, :times]
            return np.asarray(np.divide(sums.real, sums.imag, out=np.zeros(gaps.shape), where=~gaps))

        trend = average(_TREND_ROWS)
        return [
            cls._normalised((average(rows) if rows > 1 else scaled) - trend, scales) for rows in smoothings
        ]

    @classmethod
    def _normalised(cls, rest: Floats, scale: Floats) -> "Fluctuations":
        lengths = np.sqrt(np.einsum("ij,ij->i", rest, rest))
        lengths[lengths < 1e-9] = 0  # mere rounding
        return cls(rest / np.where(lengths, lengths, np.inf)[:, None], lengths * scale)

    def given(self, other: "Fluctuations") -> "Fluctuations":
        """Regress each series on the one at the same position in `other`, and return the residuals."""
        slopes = np.einsum("ij,ij->i", self.directions, other.directions)[:, None]
        return self._normalised(
            self.directions - slopes * other.directions * (self.directions != 0), self.sizes
        )

    @property
    def log_sizes(self) -> Floats:
        """The logarithms of `sizes`, with NaN for a series that does not move."""
        return np.asarray(np.log(np.where(self.sizes, self.sizes, np.nan)))

    @cached_property
    def correlations(self) -> Floats:
        return np.asarray(self.directions @ self.directions.T)

    @cached_property
    def effective_rows(self) -> Floats:
        """The number of independent rows that each correlation is worth (Bartlett, 1946)."""
        times = self.directions.shape[1]
        length = times if times < _FFT_MULTIPLE**2 / 4 else times - times % _FFT_MULTIPLE
        spectrum = np.fft.rfft(self.directions[:, -length:])
        power = spectrum.real**2 + spectrum.imag**2
        power /= power.sum(axis=1, keepdims=True) + _TINY
        seen = (self.directions != 0).sum(axis=1, dtype=np.int32)
        return np.asarray(
            np.minimum(2 * times / length / (power @ power.T + 1e-9), np.minimum.outer(seen, seen))
        )

    @property
    def least_partial_correlations(self) -> Floats:
        """Each correlation given the one other series that lowers it most, as a common caller would."""
        return _least_partial(self.correlations * (1 - _RIDGE))

    @property
    def partial_correlations(self) -> Floats:
        """Each correlation given all the other series."""
        precision = np.linalg.inv(self.correlations + _PARTIAL_RIDGE * np.eye(len(self.sizes)))
        scale = np.sqrt(np.diagonal(precision))
        return np.asarray(-precision / np.outer(scale, scale))

    def regressions(self, allowed: Mask) -> tuple[Floats, Floats]:
        """Regress each series on its `allowed` ones, stepwise. Returns raw slopes and chi-squares."""
        slopes, gains = _stepwise(self.correlations, self.effective_rows, allowed)
        units = self.sizes[:, None] / np.where(self.sizes, self.sizes, np.inf)
        return slopes * units * (gains > _ENTRY), gains


def _least_partial(correlations: Floats) -> Floats:
    scales = 1 / np.sqrt(1 - correlations**2)
    slopes, given = correlations * scales, np.arange(len(correlations))
    partial = correlations * scales[:, :, None]  # (given, first, second)
    partial *= scales[:, None]
    partial -= slopes[:, :, None] * slopes[:, None]
    partial[given, given] = partial[given, :, given] = np.inf
    return np.asarray(np.minimum(correlations, partial.min(axis=0)))


def _stepwise(correlations: Floats, rows: Floats, allowed: Mask) -> tuple[Floats, Floats]:
    """Select terms with positive slopes forward, for all series at once. Returns slopes and chi-squares."""
    count = len(correlations)
    targets, identity = np.arange(count), np.eye(count, dtype=bool)
    matrix = np.where(identity, 1 + _RIDGE, correlations)
    # Row i holds what is left of each series' variance, and of its covariance with series i.
    variance, shared, candidates = np.full((count, count), 1 + _RIDGE), matrix.copy(), allowed & ~identity
    basis: list[Floats] = []
    picks, used = [], []
    for _ in range(_MAX_TERMS):
        explained = np.maximum(shared, 0) ** 2 / (variance * np.diagonal(variance)[:, None] + 1e-12)
        gains = -rows * np.log1p(-explained.clip(0, 0.999)) * candidates
        pick = gains.argmax(axis=1)
        enters = gains[targets, pick] > _ENTRY
        picks.append(pick)
        used.append(enters)
        if not enters.any():
            break
        direction = matrix[pick] - sum(one[targets, pick, None] * one for one in basis)
        direction *= (enters / np.sqrt(np.where(enters, variance[targets, pick], 1)))[:, None]
        basis.append(direction)
        variance -= direction**2
        shared -= np.diagonal(direction)[:, None] * direction
        candidates[targets[enters], pick[enters]] = False

    terms, chosen = np.transpose(picks), np.transpose(used)
    among = matrix[terms[:, :, None], terms[:, None]]
    precision = np.linalg.inv(np.where(chosen[:, :, None] & chosen[:, None], among, np.eye(len(picks))))
    fitted = np.einsum("tij,tj->ti", precision, matrix[targets[:, None], terms] * chosen)
    squares = fitted**2 / np.einsum("tii->ti", precision) / np.diagonal(variance)[:, None]
    kept = chosen & (fitted > 0)
    pairs = np.nonzero(kept)[0], terms[kept]
    slopes, gains = np.zeros((2, count, count))
    slopes[pairs], gains[pairs] = fitted[kept], rows[pairs] * np.log1p(squares[kept])
    return slopes, gains
