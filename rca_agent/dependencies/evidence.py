"""What speaks for and against each call. Matrices are indexed [callee, caller].

Load flows down and is conserved, and a caller's latency is its own plus that of its callees.
"""

from collections.abc import Callable

import numpy as np

from rca_agent.dependencies.fluctuations import Fluctuations
from rca_agent.dependencies.golden_signals import GoldenSignals
from rca_agent.discovery.arrays import Floats, Mask
from rca_agent.discovery.lingam_fit import fit_ranked_lingam
from rca_agent.discovery.pc import fit_pc
from rca_agent.discovery.priors import Prior
from rca_agent.discovery.sample import Sample

Features = dict[str, Floats]
Learner = Callable[[Fluctuations, Mask], Mask]
"""From series and the edges [effect, cause] that may exist, those that do."""

_LOAD_SMOOTHING, _DELAY_SMOOTHING = 7, 5  # rows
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
    values += np.random.default_rng(0).normal(0, _JITTER, values.shape)
    sample = Sample.of(values.T, lags, present)
    if len(sample.rows) < 3 * (lags + 1) * len(kept):
        sample = Sample.of(values.T, 0, present)
    if len(kept) > 1 and len(sample.rows) >= 2 * len(kept) + 4:
        among, nothing = np.ix_(kept, kept), np.zeros((len(kept), len(kept)), bool)
        edges[among] = fit(sample, Prior(~allowed[among] & ~np.eye(len(kept), dtype=bool), *[nothing] * 3))
    return edges


def features_of(signals: GoldenSignals, learner: Learner) -> Features:
    slower, busier = _log_ratios(signals.log_latency), _log_ratios(signals.log_rate)
    # A caller is slower than its callee, unless few of its requests make the call.
    may_call = slower + busier / 2 > -0.1
    loads = signals.load
    load = Fluctuations.of(loads)
    delay = Fluctuations.of(signals.latency).given(load)  # busy times slow everything down
    features = {
        **_of_levels(signals, slower, busier),
        **_of_load(Fluctuations.of(loads, _LOAD_SMOOTHING), signals.log_rate, may_call),
        **_of_delay(delay, np.minimum(np.exp(-busier), 1), may_call),
        "learned load edge": learner(load, may_call) * 1.0,
        "learned delay edge": learner(delay, may_call.T).T * 1.0,
    }
    return {name: np.broadcast_to(values, slower.shape) for name, values in features.items()}


def _log_ratios(logarithms: Floats) -> Floats:
    """Of the caller's to the callee's; 0 where either is unknown."""
    return np.nan_to_num(logarithms - logarithms[:, None])


def _shares_of_largest(logarithms: Floats) -> Floats:
    return np.asarray(np.nan_to_num(np.exp(logarithms - np.fmax.reduce(logarithms))))


def _of_levels(signals: GoldenSignals, slower: Floats, busier: Floats) -> Features:
    count = len(slower)
    room = slower + np.maximum(busier, 0)  # for the callee's latency within the caller's
    shares = np.exp(busier)
    shares[(slower <= 0) | (np.abs(shares - 0.5) > 0.4)] = np.inf
    sums = shares[:, :, None] + shares[:, None, :] + np.eye(count)
    return {
        "constant": np.ones(1),
        "entities": np.log([count]),
        "slower": np.tanh(slower / 0.3),
        "room": np.log1p(np.maximum(room, 0)),
        "no room": np.clip(-room, 0, 2),
        "slowest caller": _shares_of_largest(signals.log_latency),
        "busiest callee": _shares_of_largest(signals.log_latency + signals.log_rate)[:, None] ** 2,
        "busier": np.tanh(busier / 0.1),
        "much busier": np.log1p(np.maximum(busier, 0)),
        "less busy": np.clip(-busier, 0, 2),
        "loads add up": np.exp(-((np.abs(sums - 1).min(axis=2) / 0.01) ** 2)),
        "no latency": np.isnan(signals.log_latency + signals.log_latency[:, None]) * 1.0,
        "no requests": np.isnan(signals.log_rate + signals.log_rate[:, None]) * 1.0,
    }


def _of_load(load: Fluctuations, rate: Floats, may_call: Mask) -> Features:
    slopes, _ = load.regressions(may_call)
    unrest = np.log(np.where(load.sizes, load.sizes, np.nan)) - rate
    return {
        "load information": load.information,
        "load significance": np.log1p(load.chi_squares),
        "load share": np.clip(slopes * np.exp(_log_ratios(rate)), 0, 1) * ~np.isnan(rate + rate[:, None]),
        "load calmer": np.clip(_log_ratios(unrest), 0, 1),  # calls only ever add chance to a load
    }


def _of_delay(delay: Fluctuations, calls_per_request: Floats, may_call: Mask) -> Features:
    features: Features = {}
    for name, one in (("delay", delay), ("slow delay", delay.smoothed(_DELAY_SMOOTHING))):
        slopes, gains = (matrix.T for matrix in one.regressions(may_call.T))
        features |= {
            f"{name} information": one.information,
            f"{name} partial correlation": np.maximum(one.partial_correlations, 0),
            f"{name} passed on whole": np.exp(-(np.log(slopes / calls_per_request + 1e-9) ** 2) / 0.8),
            f"{name} gain": np.log1p(gains),
        }
    # If the call existed, at least half of the callee's delays would show in the caller's.
    expected = (
        np.exp(-_log_ratios(np.log(np.where(delay.sizes, delay.sizes, np.nan)))) * calls_per_request / 2
    )
    worse = np.maximum(expected * (expected - 2 * delay.correlations), 0)
    return features | {
        "delay significance": np.log1p(delay.chi_squares),
        "delay missing": np.log1p(delay.effective_rows / 2 * np.log1p(worse)),
    }


def structure_of(chances: Floats, signals: GoldenSignals) -> Features:
    """How each call fits among the others, whose `chances` are a first guess."""
    load, latency = (_shares_of_largest(levels) + 1e-12 for levels in (signals.log_rate, signals.log_latency))
    twice = chances @ chances
    supplied = (chances @ load)[:, None] - chances * load
    time = np.minimum(np.minimum(load[:, None] / load, 1) * latency[:, None] / latency, 1)
    spent = (chances * time).sum(axis=0) - chances * time
    return {
        "first guess": np.log(chances),
        "first guess against": -np.log1p(-chances),
        "grandparent": np.minimum(twice + twice @ chances, 1),
        "sibling": np.minimum(chances @ chances.T, 1),
        "reverse": chances.T,
        "other callers": np.minimum(chances.sum(axis=1, keepdims=True) - chances, 1),
        "other callees": np.log1p(chances.sum(axis=0) - chances),
        "load unexplained": np.clip(1 - supplied / load[:, None], 0, 1),
        "latency unexplained": np.clip(1 - spent, 0, 1) * time,
    }
