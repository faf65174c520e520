"""Accumulates evidence on calls from one window to the next. It fades with time and after rollouts."""

from collections.abc import Collection, Iterable

import numpy as np

from connectors.arrays import Floats
from connectors.context import Change
from rca_agent.discovery.dependency import Dependency, Memory

_HALF_LIFE = 2 * 86_400  # seconds
_KEPT_AFTER_CHANGE = 0.1  # the weight of evidence from before a rollout
# Changes after which a service calls what it did before.
_SAME_CODE = (
    "restart", "oom_kill", "scaling", "eviction", "waiting", "failing_probe", "autoscaler_limit",
    "no_endpoints",
)  # fmt: skip
_ERROR_CORRELATION = 0.8  # between the errors of two windows, which limits what repetition can prove
_MIN_CONFIDENCE = 0.02


def updated_memory(
    before: Memory,
    found: Iterable[Dependency],
    entities: Collection[str],
    times: Floats,
    changes: Iterable[Change],
) -> Memory:
    """Add the calls `found` among `entities`, in the quiet rows at `times`, to the memory `before`.

    Windows overlap, and each row counts only once.
    """
    if not len(times):
        return before
    rows, until = len(times), float(times[-1])
    fresh = int(np.count_nonzero(times > before.until))
    changed_at = last_changes(before, changes)
    changed = {entity for entity, time in changed_at.items() if time > before.changed_at.get(entity, -np.inf)}
    decay = 0.5 ** (max(until - before.until, 0) / _HALF_LIFE)

    # An entity that is idle now keeps its calls for a while.
    weights = {entity: weight * decay for entity, weight in before.rows.items() if weight * decay >= 1}
    shares = {}  # of the new estimate in the average
    for entity in entities:
        # Rows from before a change show how the service used to be.
        current = max(rows - int(times.searchsorted(changed_at[entity])), 1) if entity in changed_at else rows
        added, earlier = min(fresh, current), before.rows.get(entity, 0)
        earlier = earlier * _KEPT_AFTER_CHANGE if entity in changed else max(earlier - (current - added), 0)
        weights[entity] = earlier * decay + current
        shares[entity] = (current if entity in changed or not earlier else added) / weights[entity]

    old, new = ({one.pair: one for one in some} for some in (before.estimates, found))
    estimates = []
    for pair, one in sorted((old | new).items()):
        share = max(shares[end] for end in pair) if all(end in shares for end in pair) else 0
        was, now = (some[pair].confidence if pair in some else 0 for some in (old, new))
        probability = was + share * (now - was)
        if all(end in weights for end in pair) and (pair in new or probability >= _MIN_CONFIDENCE):
            estimates.append(one.with_confidence(probability))
    changed_at = {entity: time for entity, time in changed_at.items() if entity in weights}
    return Memory(tuple(estimates), weights, rows, max(until, before.until), changed_at)


def last_changes(memory: Memory, changes: Iterable[Change]) -> dict[str, float]:
    """Return the time of each entity's last change that could have altered its calls."""
    times = dict(memory.changed_at)
    for change in changes:
        if change.kind not in _SAME_CODE:
            times[change.entity] = max(change.time, times.get(change.entity, -np.inf))
    return times


def pooled_confidences(memory: Memory) -> list[float]:
    """Return the probability of each estimate, which is nearer 0 or 1 the more windows agree on it."""
    rows = np.array([min(memory.rows[one.caller], memory.rows[one.callee]) for one in memory.estimates])
    probabilities = np.array([one.confidence for one in memory.estimates])
    stretches = np.maximum(rows / memory.stretch, 1)
    power = stretches / (1 + (stretches - 1) * _ERROR_CORRELATION)  # of the odds
    return list(
        np.minimum(
            probabilities**power / (probabilities**power + (1 - probabilities) ** power), 0.99
        ).tolist()
    )
