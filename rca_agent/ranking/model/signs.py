"""What a place shows, in the words of faults.toml."""

import numpy as np

from connectors.arrays import Floats, Mask
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.changes import timeliness
from rca_agent.ranking.model.observed import Observed
from rca_agent.ranking.model.propagation import SYMPTOMS
from rca_agent.ranking.model.signals import ALERT, Signals
from rca_agent.ranking.parameters import TINY, Parameters

_OF_SIGNALS = (
    *(name for name in kinds.NAMES if name not in (kinds.TRAFFIC, kinds.UNKNOWN, kinds.APPEARED)),
    "load", "idle", "stalled", "retrying", "outside", "hosted",
    "limit", "cpu_full", "memory_full", "disk_full",
)  # fmt: skip
# What befalls an entity, as against what is done to it.
_EVENTS = (
    "restart", "oom_kill", "eviction", "waiting", "failing_probe", "no_endpoints", "node_condition",
    "autoscaler_limit",
)  # fmt: skip
SIGNS = (*_OF_SIGNALS, *_EVENTS, "change")
CHANGES = slice(len(_OF_SIGNALS), None)


def by_signal(
    signals: Signals, between: Floats, unexplained: Floats, owns: Mask, observed: Observed, p: Parameters
) -> Floats:
    """(spans, signals, signs), from 0 to 1: how plainly each is that sign, beside its entity's loudest."""
    same = owns @ owns.T

    def beside(values: Floats) -> Floats:
        return np.asarray((values[:, None] * same).max(axis=2))

    timely = signals.surprise * np.sqrt(signals.timing[:, :, ALERT])
    plain = signals.abnormal * timely / (beside(timely) + TINY) * (1 + unexplained) / 2
    is_symptom, is_traffic = signals.of_kind(*SYMPTOMS), signals.of_kind(kinds.TRAFFIC)
    hosts = observed.structure.hosted if observed.structure else {}
    is_host = np.array([one in hosts for one in (*signals.entities, "")])
    exhausted = signals.exhausted * (1 + unexplained) / 2
    queued = (between * signals.abnormal[:, None] * signals.of_kind(kinds.BACKLOG)).max(axis=2)
    signs = {name: plain * signals.of_kind(name) for name in kinds.NAMES} | {
        "load": plain * is_traffic * (signals.sign > 0) * np.minimum(signals.relative, 1),
        "memory": np.sqrt(plain) * signals.of_kind("memory") * np.minimum(signals.relative / p.swollen, 1),
        "idle": plain * is_traffic * (signals.sign < 0),
        "stalled": plain * is_traffic * (signals.sign < 0) * queued,
        "retrying": plain * signals.of_kind(kinds.CALLING) * beside(signals.abnormal * is_symptom),
        "outside": plain * is_symptom * signals.outside,
        "hosted": plain * is_symptom * signals.inferred * is_host,
        "limit": exhausted * signals.of_kind("saturation"),
        **{f"{name}_full": exhausted * signals.of_kind(name) for name in ("cpu", "memory", "disk")},
    }
    return np.stack([signs[name] for name in _OF_SIGNALS], axis=2)


def by_entity(
    shown: Floats, owns: Mask, entities: list[str], stopped: Floats, observed: Observed, p: Parameters
) -> Floats:
    """From `by_signal` to (spans, entities, `SIGNS`). An event is no sign as far as another `stopped` it."""
    signs = np.zeros((len(shown), len(entities), len(SIGNS)))
    onsets = observed.window.times[observed.moves.starts]
    for number, entity in enumerate(entities):
        signs[:, number, : len(_OF_SIGNALS)] = shown[:, owns[:, number]].max(axis=1)
        for change in observed.changes.get(entity, ()):
            own = signs[:, number, SIGNS.index(change.kind if change.kind in _EVENTS else "change")]
            np.maximum(own, timeliness(change, onsets, observed.window, p) ** 2, out=own)
    signs[:, :, len(_OF_SIGNALS) : -1] *= 1 - stopped[:, :, None]
    return signs
