"""VAR-LiNGAM and PC on one signal of each entity, with the directions that calls cannot take forbidden."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from connectors.arrays import Floats, Mask
from rca_agent.dependencies.fluctuations import Fluctuations
from rca_agent.discovery.lingam_fit import fit_ranked_lingam
from rca_agent.discovery.pc import fit_pc
from rca_agent.discovery.priors import Prior
from rca_agent.discovery.sample import Sample

Learner = Callable[[Fluctuations, Mask], Mask]
"""From series and the edges [effect, cause] that may exist, those that do."""

_JITTER = 0.05  # deviations; the learners cannot take series that are copies
_ALPHA, _DEPTH = 0.01, 3


def var_lingam(series: Fluctuations, allowed: Mask) -> Mask:
    def fit(sample: Sample, prior: Prior) -> Mask:
        return np.asarray(fit_ranked_lingam(sample, prior).sum(axis=0) > 0)

    return _learned(series, allowed, 1, fit)


def pc(series: Fluctuations, allowed: Mask) -> Mask:
    return _learned(series, allowed, 0, lambda sample, prior: fit_pc(sample, prior, _ALPHA, _DEPTH)[0])


def _learned(series: Fluctuations, allowed: Mask, lags: int, fit: Callable[[Sample, Prior], Mask]) -> Mask:
    edges = np.zeros_like(allowed)
    kept, present = np.flatnonzero(series.sizes), np.asarray(series.directions.any(axis=0))
    values = series.directions[kept] * np.sqrt(present.sum())
    values += _jitter(*values.shape)
    sample = Sample.of(values.T, lags, present)
    if len(sample.rows) < 3 * (lags + 1) * len(kept):
        sample = Sample.of(values.T, 0, present)
    if len(kept) > 1 and len(sample.rows) >= 2 * len(kept) + 4:
        among, nothing = np.ix_(kept, kept), np.zeros((len(kept), len(kept)), bool)
        edges[among] = fit(sample, Prior(~allowed[among] & ~np.eye(len(kept), dtype=bool), *[nothing] * 3))
    return edges


@lru_cache(maxsize=4)  # the parts of a large system have much the same shape
def _jitter(series: int, rows: int) -> Floats:
    return np.random.default_rng(0).normal(0, _JITTER, (series, rows))
