"""The features from which the model estimates each call. Matrices are indexed [callee, caller].

Load flows down the calls and is conserved, and a caller's latency is its own plus that of its callees. Each
feature is scaled to about the size of 1, and is 0 where a signal that it needs is not measured.
"""

import numpy as np

from connectors.arrays import Floats, Mask
from rca_agent.dependencies.fluctuations import Fluctuations
from rca_agent.dependencies.golden_signals import GoldenSignals

Features = dict[str, Floats]  # each broadcasts to (callees, callers)

_MAX_LOG_RATIO = 8  # larger ratios carry no more information
_LINKED = 1.35  # a significance, as the features give it, of 3.6 standard errors
_SMOOTHING = 7  # rows, over which it matters little that targets are scraped at different moments


def pair_features(signals: GoldenSignals) -> Features:
    """Return the features that describe each possible call by itself."""
    slower, busier = _log_ratios(signals.log_latency), _log_ratios(signals.log_rate)
    # A caller is slower than its callee, unless few of its requests make the call.
    may_call = slower + busier / 2 > -0.1
    load, slow_load = Fluctuations.of(signals.load, (1, _SMOOTHING))
    latency = Fluctuations.of(signals.latency)[0].given(load)  # busy times slow everything down
    moves = {
        **_prefixed("load", _load_features(load, signals.log_rate, may_call)),
        **_prefixed("slow load", _load_features(slow_load, signals.log_rate, may_call)),
        **_prefixed("latency", _latency_features(latency, np.minimum(np.exp(-busier), 1), may_call)),
    }
    significance = np.max(
        [moves[f"{name} significance"] for name in ("load", "slow load", "latency")], axis=(0, 1)
    )
    return {
        "entities": np.log([len(slower)]) - 2.5,
        "rows": np.log1p([np.isfinite(signals.load).any(axis=0).sum()]) - 5,
        **_level_features(signals, slower, busier, significance > _LINKED),
        **_conservation_features(signals.log_rate, slower, busier),
        **moves,
    }


def graph_features(chances: Floats, signals: GoldenSignals, pairs: Features) -> Features:
    """Return the features that describe how each call fits the current `chances` of all the others."""
    load, latency = (
        np.nan_to_num(np.exp(level - np.fmax.reduce(level))) + 1e-12
        for level in (signals.log_rate, signals.log_latency)
    )
    two_steps, callers, callees = chances @ chances, chances.sum(axis=1, keepdims=True), chances.sum(axis=0)
    supplied = (chances @ load)[:, None] - chances * load  # to the callee, by its other callers
    time = np.minimum(np.minimum(load[:, None] / load, 1) * latency[:, None] / latency, 1)
    spent = (chances * time).sum(axis=0) - chances * time  # by the caller, on its other callees
    return {
        "log odds": np.log((chances + 1e-4) / (1 + 1e-4 - chances)) / 3,
        "chance": chances,
        "share of callers": chances / (callers + 0.02),
        "share of best caller": chances / (chances.max(axis=1, keepdims=True) + 0.02),
        "grandparent": np.minimum(two_steps, 1.5),
        "great-grandparent": np.minimum(two_steps @ chances, 1.5),
        "common caller": np.minimum(chances @ chances.T, 1.5),
        "common callee": np.minimum(chances.T @ chances, 1.5),
        "reverse": chances.T,
        "grandchild": np.minimum(two_steps.T, 1),
        "other callers": np.minimum(callers - chances, 2),
        "other callees": np.log1p(callees - chances),
        "hub": (callees - chances) / (callees.max() + 0.1),
        "caller's callers": np.minimum(callers - chances, 2).T,
        "callee's callees": np.log1p(callees - chances).T,
        "load unexplained": np.clip(1 - supplied / load[:, None], 0, 1),
        "latency unexplained": np.clip(1 - spent, -1, 1),
        "share of latency": time,
        "share with a caller": np.minimum(callers, 1).mean(axis=0),
        "load left": _given_others(pairs["load correlation"], chances),
        "slow load left": _given_others(pairs["slow load correlation"], chances),
        "latency left": _given_others(pairs["latency correlation"], chances.T).T,
    }


def _given_others(fisher_z: Floats, parents: Floats) -> Floats:
    """Return the partial correlation of [child, parent], given the weighted sum of the other `parents`."""
    correlations = np.tanh(fisher_z) + np.eye(len(parents))
    with_all = parents @ correlations
    with_child, with_parent = np.diagonal(with_all)[:, None] - parents * correlations, with_all - parents
    variance = (
        np.abs((with_all * parents).sum(axis=1, keepdims=True) - parents * (with_all + with_parent)) + 0.01
    )
    left = np.maximum(1 - with_child**2 / variance, 0.004) * np.maximum(1 - with_parent**2 / variance, 0.004)
    return 2 * _fisher_z((correlations - with_child * with_parent / variance) / np.sqrt(left))


def _level_features(signals: GoldenSignals, slower: Floats, busier: Floats, linked: Mask) -> Features:
    """Compare the mean rates and latencies. Entry points tend to be the busiest and the slowest."""
    rate, latency = signals.log_rate, signals.log_latency
    of_entity = {
        "below slowest": _below_largest(latency, linked),
        "below busiest": _below_largest(rate, linked),
        "below most concurrent": _below_largest(
            rate + latency, linked
        ),  # requests in flight, by Little's law
        "without latency": np.isnan(latency) * 1.0,
        "without requests": np.isnan(rate) * 1.0,
    }
    return {
        "slower": _asinh_scaled(slower / 0.3),
        "busier": _asinh_scaled(busier / 0.1),
        "more concurrent": _asinh_scaled((slower + busier) / 0.3),
        **_for_both_ends(of_entity),
    }


def _conservation_features(rate: Floats, slower: Floats, busier: Floats) -> Features:
    """Look for requests that are passed on one for one, split evenly, or joined from two callers."""
    counted = ~np.isnan(rate + rate[:, None])

    def near(difference: Floats, tolerance: float) -> Floats:
        return np.asarray(np.exp(-np.abs(difference) / tolerance) * counted)

    twins = np.log(np.maximum(near(busier, 0.015).sum(axis=1), 1))  # entities with the same rate
    factor = np.minimum(np.abs(busier), 2)
    shares = np.exp(np.minimum(busier, 1))
    shares[(slower < 0) | (np.abs(shares - 0.5) > 0.45)] = np.inf
    sums = shares[:, :, None] + shares[:, None, :] + np.eye(len(rate))
    return {
        "same rate": near(busier, 0.01),
        "similar rate": near(busier, 0.06),
        "whole multiple": near(factor - np.log(np.maximum(np.exp(factor).round(), 2)), 0.015)
        * (factor < 1.5),
        "even split": near(busier - twins[:, None], 0.05) * (twins[:, None] > 0.25),
        "loads add up": near(np.abs(sums - 1).min(axis=2), 0.01),
        **_for_both_ends({"twins": twins}),
    }


def _load_features(load: Fluctuations, rate: Floats, may_call: Mask) -> Features:
    """Relative to its mean, a callee's load is a weighted mean of its callers' loads, plus noise."""
    variation = load.log_sizes - rate
    counted = ~np.isnan(variation + variation[:, None])
    ratio = np.exp(_log_ratios(variation))
    slopes, gains = load.regressions(may_call)
    return _association_features(load) | {
        "more variable": _asinh_scaled(np.log(ratio) / 0.1),
        "elasticity": np.clip(load.correlations / ratio, -1, 2) * counted,
        "distance": np.log(np.clip(1 + ratio**2 - 2 * ratio * load.correlations, 0.002, 4)) / 2 * counted,
        "share": np.clip(slopes * np.exp(_log_ratios(rate)), 0, 1.5) * counted,
        "gain": np.log1p(gains) / 2,
    }


def _latency_features(latency: Fluctuations, calls_per_request: Floats, may_call: Mask) -> Features:
    """A callee's delays appear in its caller's latency, scaled by the calls per request."""
    slopes, gains = (matrix.T for matrix in latency.regressions(may_call.T))
    # The correlation that the call would bring about. At least half of it should show.
    expected = np.exp(-_log_ratios(latency.log_sizes)) * calls_per_request
    shortfall = np.maximum(expected / 2 * (expected / 2 - 2 * latency.correlations), 0)
    return _association_features(latency) | {
        "passed on whole": np.exp(-(np.log(slopes / calls_per_request + 1e-9) ** 2) / 0.8),
        "gain": np.log1p(gains) / 2,
        "expected": np.minimum(expected, 2),
        "missing": np.log1p(latency.effective_rows / 2 * np.log1p(shortfall)) / 2,
    }


def _association_features(series: Fluctuations) -> Features:
    plain = _fisher_z(series.correlations) * (1 - np.eye(len(series.sizes)))
    direct, precision = _fisher_z(series.least_partial_correlations), np.sqrt(series.effective_rows)
    return {
        "correlation": plain,
        "significance": 2 * _asinh_scaled(plain * precision / 2),
        "partial correlation": 2 * _fisher_z(series.partial_correlations),
        "direct correlation": 2 * direct,
        "direct significance": 2 * _asinh_scaled(direct * precision / 2),
        "below callee's best": np.minimum(plain.max(axis=1, keepdims=True) - plain, 2),
        "below caller's best": np.minimum(plain.max(axis=0) - plain, 2),
    }


def _prefixed(prefix: str, features: Features) -> Features:
    return {f"{prefix} {name}": values for name, values in features.items()}


def _for_both_ends(of_entity: Features) -> Features:
    return _prefixed("caller", of_entity) | _prefixed("callee", {k: v[:, None] for k, v in of_entity.items()})


def _log_ratios(logarithms: Floats) -> Floats:
    """Return the logarithm of the caller's value over the callee's, or 0 where either is unknown."""
    differences = logarithms - logarithms[:, None]
    return np.where(np.isnan(differences), 0, differences).clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)


def _below_largest(logarithms: Floats, linked: Mask) -> Floats:
    """Return how far each entity is below the largest one that is `linked` to any other.

    An unrelated batch job says nothing about which service is the entry point.
    """
    among = logarithms[linked] if np.isfinite(logarithms[linked]).any() else logarithms
    return _asinh_scaled(np.fmax(np.fmax.reduce(among) - logarithms, 0).clip(0, _MAX_LOG_RATIO) / 0.5)


def _asinh_scaled(values: Floats) -> Floats:
    """Scale linearly near 0, and logarithmically far from it."""
    return np.asarray(np.arcsinh(values) / 2)


def _fisher_z(correlations: Floats) -> Floats:
    return np.asarray(np.arctanh(np.clip(correlations, -0.995, 0.995)))
