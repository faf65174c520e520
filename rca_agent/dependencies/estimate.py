"""Estimates the calls between entities from one window of quiet history."""

from collections.abc import Collection, Iterator

import numpy as np

from connectors.arrays import Floats, Indices
from rca_agent.dependencies.features import pair_features
from rca_agent.dependencies.golden_signals import RawSignals
from rca_agent.dependencies.model import probabilities
from rca_agent.discovery.dependency import Dependency
from rca_agent.discovery.neighbourhoods import Part, grow_parts
from rca_agent.discovery.screening import most_correlated, unit_length

_ALL_PAIRS_UP_TO = 96  # entities; more are judged in parts
_WIDEST_PART = 32
_NEIGHBOURS = 4  # of each entity in its part, by load and again by latency
_MIN_NEIGHBOURS = 1  # kept however little they correlate
_ROWS_PER_SAMPLE = 3  # rates are smoothed, so about this many rows make one independent sample
_TREND_ROWS, _CLIP = 60, 3.0  # for finding those neighbours; the second is in standard deviations
_MAX_CONFIDENCE = 0.98  # no amount of watching proves a call
_MIN_CONFIDENCE = 0.02
_REASONS = (  # a feature, the value from which it is given as a reason, and its wording
    ("slower", 0.15, "the caller is slower"),
    ("slow load significance", 1.2, "their loads move together"),
    ("same rate", 0.3, "both get the same number of requests"),
    ("even split", 0.5, "the callee gets an even share of the caller's requests"),
    ("loads add up", 0.5, "the callee's load is the sum of two callers'"),
    ("latency gain", 1.0, "the callee's delays show in the caller's latency"),
)


def estimate(signals: RawSignals, around: Collection[str] | None = None) -> list[Dependency]:
    """Return every directed call that is at all probable. In a large system, `around` limits the search."""
    found = []
    for part in _parts(signals, around):
        group = signals.cleaned(part.members)
        features = pair_features(group)
        confidences = probabilities(features, group)
        confidences[~np.isin(part.members, list(part.core))] = 0
        for callee, caller in np.argwhere(confidences >= _MIN_CONFIDENCE).tolist():
            reasons = tuple(
                words for name, least, words in _REASONS if features[name][callee, caller] > least
            )
            chance = round(min(float(confidences[callee, caller]), _MAX_CONFIDENCE), 3)
            found.append(
                Dependency(group.entities[caller], group.entities[callee], True, "learned", chance, reasons)
            )
    return found


def _parts(signals: RawSignals, around: Collection[str] | None) -> Iterator[Part]:
    """Split the entities into overlapping parts. Each part estimates the callers of its core."""
    members: Indices = np.arange(len(signals.entities))
    if around is not None and len(members) > _ALL_PAIRS_UP_TO:
        # Moving in one incident picks out callers and callees better than any correlation in quiet times.
        members = members[[entity in around for entity in signals.entities]]
    if len(members) <= _ALL_PAIRS_UP_TO:
        return iter([Part(members, frozenset(members.tolist()))] if len(members) > 1 else [])
    load, latency = _rough_fluctuations(signals.load), _rough_fluctuations(signals.latency)
    latency -= np.einsum("ij,ij->i", latency, load)[:, None] * load  # busy times slow everything down
    wanted = members.tolist()
    nearest = np.hstack([_most_alike(pool, wanted) for pool in (load, unit_length(latency))]).tolist()
    neighbours = {entity: {entity, *row} - {-1} for entity, row in zip(wanted, nearest, strict=True)}
    return grow_parts(neighbours, _WIDEST_PART)


def _most_alike(vectors: Floats, wanted: list[int]) -> Indices:
    """Return the rows that correlate most with each wanted one, and -1 for those that chance explains."""
    queries = vectors[wanted]
    nearest = most_correlated(queries, vectors, 0, _NEIGHBOURS + 1)
    correlations = np.transpose([np.einsum("ij,ij->i", queries, vectors[rows]) for rows in nearest.T])
    # The largest of many chance correlations has a chi-square of about twice the logarithm of their number.
    chance = np.sqrt(2 * np.log(len(vectors)) * _ROWS_PER_SAMPLE / vectors.shape[1])
    return np.where((correlations > chance) | (np.arange(_NEIGHBOURS + 1) <= _MIN_NEIGHBOURS), nearest, -1)


def _rough_fluctuations(signals: Floats) -> Floats:
    """Return `signals` (entities, times) as float32 unit vectors, without trend and spikes.

    This is a few times cheaper than `Fluctuations`, and good enough for finding candidates.
    """
    blocks = max(1, signals.shape[1] // _TREND_ROWS)
    length = signals.shape[1] // blocks * blocks
    peaks = np.fmax.reduce(signals, axis=1, initial=0, keepdims=True)
    scaled = (signals[:, -length:] / np.where(peaks > 0, peaks, 1)).astype(np.float32, order="C", copy=False)
    rest = scaled.reshape(len(signals), blocks, -1)
    gaps = np.isnan(rest)
    rest[gaps] = 0
    rest -= (np.einsum("ijk->ij", rest) / np.maximum(rest.shape[2] - gaps.sum(axis=2, dtype=np.int16), 1))[
        ..., None
    ]
    rest[gaps] = 0
    limits = _CLIP * np.sqrt(np.einsum("ij,ij->i", scaled, scaled) / length)[:, None]
    return unit_length(np.clip(scaled, -limits, limits, out=scaled))
