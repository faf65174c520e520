"""Selects parents by stepwise least squares, with the extended BIC (Chen and Chen, 2008).

Monitoring data break the assumptions behind the adaptive lasso's BIC, which then keeps several false edges
for each true one. Here a new parent is penalised for having been picked among many, while a further lag of a
parent has only the plain penalty. Among many series, some also spike together or share a period by chance. So
a parent must stay significant once the extremes are clipped, and its penalty grows with the overlap of its
spectrum and the residual's.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dtrtri

from connectors.arrays import Floats, Indices, Mask
from rca_agent.discovery.jit import scalar_kernel
from rca_agent.discovery.outliers import winsorised
from rca_agent.discovery.regression import EXACT, cholesky, correlation, select, slopes_on
from rca_agent.discovery.sample import Sample

_MAX_TERMS = 48  # per variable, counting each lag
_MIN_VARIANCE = 1e-9  # variance left of a standardised column that adds nothing
_USED_DEGREES = 4  # degrees of freedom: the mean, the trend, and the term being judged
_MIN_CANDIDATES = 20  # below that the criterion would let in an edge too many for every few small tables
_CLIPPED = 0.01  # share of rows at either extreme
_CLIPPED_SHARE = 0.7  # of its penalty that a parent must gain on the clipped data


@dataclass(frozen=True)
class Selection:
    """The sample must be standardised. Pairs that are not `related` were picked `among` that many."""

    sample: Sample
    among: int
    related: Mask

    def parents(self, order: Indices, forbidden: Mask) -> Floats:
        """Return slopes of shape (lags + 1, effect, cause). Same-time parents come earlier in `order`."""
        # The variance of a chance correlation grows with the overlap of the two spectra (Bartlett, 1946).
        causes = self._innovation_spectra
        inflation = np.maximum(_spectra(self._residuals(order)) @ causes.T * causes.shape[1], 1)
        return self.sample.by_lag(self._select(order, forbidden, inflation))

    def _residuals(self, order: Indices) -> Floats:
        """Return what the past and all earlier variables leave of each, as (variables, rows) in any unit."""
        sample, columns = self.sample, self.sample.oldest_first(order)
        factor = cholesky(select(sample.covariances, columns), EXACT)
        factor += np.diag(np.diagonal(factor) == 0)
        weights = np.empty((sample.width, len(columns)))
        weights[np.ix_(order, columns)] = dtrtri(factor, lower=True)[0][-sample.width :]
        return np.asarray(weights @ sample.design.T)

    @cached_property
    def _clipped(self) -> Floats:
        """The correlations of the design's columns, with the extremes of each series clipped."""
        values = self.sample.values
        tail = (math.ceil(_CLIPPED * len(self.sample.rows)) + 0.5) / len(values)  # at least one row
        return correlation(replace(self.sample, values=winsorised(values.T, tail).T).covariances)

    @cached_property
    def _innovation_spectra(self) -> Floats:
        """The spectrum of each variable, without its dependence on its previous row."""
        width, columns = self.sample.width, self.sample.design.T
        if not self.sample.lags:
            return _spectra(columns)
        memory = np.diagonal(self.sample.covariances, width)[:width, None]
        return _spectra(columns[:width] - memory * columns[width : 2 * width])

    def _select(self, order: Indices, forbidden: Mask, inflation: Floats) -> Floats:
        sample, position = self.sample, np.argsort(order)
        allowed = np.tile(~forbidden, sample.lags + 1)
        allowed[:, : sample.width] &= position < position[:, None]
        penalty = math.log(len(sample.rows))
        candidates = np.where(self.related, _MIN_CANDIDATES, max(self.among, _MIN_CANDIDATES))
        searched = 2 * np.log(candidates * (sample.lags + 1))
        entry = ((searched + penalty) * inflation - penalty) * (1 - np.eye(sample.width))
        freedom = max(len(sample.rows) - sample.lags - _USED_DEGREES, 3 * sample.lags + 3)
        most = min(_MAX_TERMS, freedom // 3)
        terms, counts = np.zeros((sample.width, most), np.int64), np.zeros(sample.width, np.int64)
        thresholds = np.where(
            allowed, np.tile(-np.expm1(-(entry + penalty) / freedom), sample.lags + 1), np.inf
        )
        further, basis = -math.expm1(-penalty / freedom), np.zeros((allowed.shape[1], most))
        _add_terms(sample.covariances, thresholds, further, terms, counts, basis, *np.zeros((2, len(basis))))

        factor = np.zeros((most + 1, most + 1))
        _drop_terms(sample.covariances, float(freedom), entry, penalty, terms, counts, factor)
        before = counts.copy()
        _drop_terms(self._clipped, freedom / _CLIPPED_SHARE, entry, penalty, terms, counts, factor)
        changed = counts < before
        again = counts * changed
        _drop_terms(sample.covariances, float(freedom), entry, penalty, terms, again, factor)
        chosen = np.arange(most) < np.where(changed, again, counts)[:, None]
        edges = np.zeros(allowed.shape, bool)
        edges[np.nonzero(chosen)[0], terms[chosen]] = True
        return slopes_on(sample.covariances, edges)


def _spectra(series: Floats) -> Floats:
    """Return the share of each series' power at each frequency, with shape (series, frequencies)."""
    spectrum = np.fft.rfft(series.astype(np.float32), 1 << (series.shape[1] - 1).bit_length())
    power = spectrum.real**2 + spectrum.imag**2
    return np.asarray(power / (power.sum(axis=1, keepdims=True) + _MIN_VARIANCE))


@scalar_kernel
def _add_terms(
    covariances: Floats,
    thresholds: Floats,
    further: float,
    terms: Indices,
    counts: Indices,
    basis: Floats,
    variance: Floats,
    shared: Floats,
) -> None:
    """Select forward. Each variable's row of `terms` gets columns of the design, and `counts` their number.

    A column enters if its squared partial correlation exceeds its entry in `thresholds` (variables, columns),
    or `further` once another lag of it has entered. The last three arguments are work space.
    """
    width, size = thresholds.shape
    for target in range(width):
        for j in range(size):
            variance[j], shared[j] = covariances[j, j], covariances[target, j]
        for count in range(basis.shape[1]):
            # Its own past comes first, so that no other series gets credit for it.
            pick, best = (count + 1) * width + target, variance[target]
            if pick >= size:
                for j in range(size):
                    needed, explained = thresholds[target, j] * variance[j], shared[j] * shared[j]
                    if explained > best * needed and variance[j] > _MIN_VARIANCE:
                        pick, best = j, explained / needed
            if pick >= size or variance[target] <= _MIN_VARIANCE:
                break
            scale = 1 / math.sqrt(variance[pick]) if variance[pick] > _MIN_VARIANCE else 0.0
            load, variable = shared[pick] * scale, pick % width
            for j in range(size):
                value = covariances[pick, j]
                for k in range(count):
                    value -= basis[pick, k] * basis[j, k]
                basis[j, count] = value = value * scale
                variance[j] -= value * value
                shared[j] -= value * load
                if j == variable:
                    variable += width
                    if thresholds[target, j] < math.inf:
                        thresholds[target, j] = further
            terms[target, count], counts[target] = pick, count + 1


@scalar_kernel
def _drop_terms(
    covariances: Floats,
    rows: float,
    entry: Floats,
    penalty: float,
    terms: Indices,
    counts: Indices,
    factor: Floats,
) -> None:
    """Eliminate backward, which shortens `terms` and `counts`.

    In chi-square, each term costs `penalty` and each parent `entry[effect, cause]` more. The term or whole
    parent that is least worth its cost goes, until all are worth it. `factor` is work space.
    """
    width, size = len(terms), len(covariances)
    for target in range(width):
        while True:
            count = counts[target]
            saving, dropped, dropped_modulus, with_all = 0.0, size, size, 1.0
            # An option leaves out the terms congruent to one: that term alone, or all lags of its series.
            for option in range(-1, 2 * count):
                modulus = width if option >= count else size
                without = terms[target, option % count] % modulus if option >= 0 else size
                cost, rest = entry[target, without] if option >= count else 0.0, 0.0
                for row in range(count + 1):  # a Cholesky factor, with reciprocals on its diagonal
                    term = terms[target, row] if row < count else target
                    if row < count and term % modulus == without:
                        factor[row, row], cost = 0.0, cost + penalty
                        continue
                    for column in range(row + 1):
                        rest = covariances[term, terms[target, column] if column < count else target]
                        for k in range(column):
                            rest -= factor[row, k] * factor[column, k]
                        factor[row, column] = rest * factor[column, column]
                    factor[row, row] = 1 / math.sqrt(rest) if rest > _MIN_VARIANCE else 0.0
                unexplained = rest if rest > _MIN_VARIANCE else _MIN_VARIANCE
                with_all = unexplained if option < 0 else with_all
                net = cost - rows * math.log(unexplained / with_all)
                if net > saving:
                    saving, dropped, dropped_modulus = net, without, modulus
            if saving == 0:
                break
            counts[target] = 0
            for k in range(count):
                if terms[target, k] % dropped_modulus != dropped:
                    terms[target, counts[target]] = terms[target, k]
                    counts[target] += 1
