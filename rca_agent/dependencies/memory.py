"""Evidence adds up from one stretch of history to the next, and fades with time and with changes."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from connectors.context import Change
from rca_agent.discovery.arrays import Floats
from rca_agent.discovery.dependency import Dependency, Memory

_HALF_LIFE = 2 * 86_400
_KEPT_AFTER_CHANGE = 0.1
_SAME_CODE = ("restart", "oom_kill", "scaling")  # changes after which a service calls what it did before
_ALIKE = 0.8  # how much two stretches err in the same way, which bounds what repetition proves
_FAINTEST = 0.02


def remembered(
    before: Memory,
    found: Iterable[Dependency],
    entities: Collection[str],
    times: Floats,
    changes: Iterable[Change],
) -> Memory:
    """`before`, with what was `found` among `entities` in the quiet rows at `times`. Rows count once."""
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
        earlier = max(before.rows.get(entity, 0) - (rows - fresh), 0) * decay
        earlier *= _KEPT_AFTER_CHANGE if entity in changed else 1
        weights[entity] = earlier + rows
        shares[entity] = (rows if entity in changed or not earlier else fresh) / weights[entity]

    old, new = ({one.pair: one for one in some} for some in (before.estimates, found))
    estimates = []
    for pair, one in sorted((old | new).items()):
        share = max(shares[end] for end in pair) if all(end in shares for end in pair) else 0
        was, now = (some[pair].confidence if pair in some else 0 for some in (old, new))
        chance = was + share * (now - was)
        if all(end in weights for end in pair) and (pair in new or chance >= _FAINTEST):
            estimates.append(replace(one, confidence=chance))
    changed_at = {entity: time for entity, time in changed_at.items() if entity in weights}
    return Memory(tuple(estimates), weights, rows, max(until, before.until), changed_at)


def last_changes(memory: Memory, changes: Iterable[Change]) -> dict[str, float]:
    """When each entity may last have begun to call others."""
    times = dict(memory.changed_at)
    for change in changes:
        if change.kind not in _SAME_CODE:
            times[change.entity] = max(change.time, times.get(change.entity, -np.inf))
    return times


def beliefs(memory: Memory) -> list[Dependency]:
    """The estimates, each the more decided the more stretches of history agree on it."""
    result = []
    for one in memory.estimates:
        stretches = max(min(memory.rows[one.caller], memory.rows[one.callee]) / memory.stretch, 1)
        gain = stretches / (1 + (stretches - 1) * _ALIKE)
        result.append(
            replace(one, confidence=round(min(float(expit(gain * logit(one.confidence))), 0.99), 3))
        )
    return result
