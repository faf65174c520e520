"""Express what an entity shows as the signs that faults.toml uses."""

import numpy as np

from connectors.arrays import Floats, Mask
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.changes import timeliness
from rca_agent.ranking.model.observations import Observations
from rca_agent.ranking.model.propagation import SYMPTOMS
from rca_agent.ranking.model.signals import ALERT, Signals
from rca_agent.ranking.parameters import TINY, Parameters

_OF_SIGNALS = (
    *(name for name in kinds.NAMES if name not in (kinds.TRAFFIC, kinds.UNKNOWN, kinds.APPEARED)),
    "load", "idle", "stalled", "retrying", "outside", "hosted",
    "limit", "cpu_full", "memory_full", "disk_full",
)  # fmt: skip
# Things that happen to an entity, as against changes that people make.
_EVENTS = (
    "restart", "oom_kill", "eviction", "waiting", "failing_probe", "no_endpoints", "node_condition",
    "autoscaler_limit",
)  # fmt: skip
SIGNS = (*_OF_SIGNALS, *_EVENTS, "change")
CHANGES = slice(len(_OF_SIGNALS), None)


def by_signal(
    signals: Signals,
    between: Floats,
    unexplained: Floats,
    owns: Mask,
    observations: Observations,
    p: Parameters,
) -> Floats:
    """Return (spans, signals, signs): how clearly each signal is each sign, relative to its entity's
    strongest.
    """
    same = owns @ owns.T

    def beside(values: Floats) -> Floats:
        return np.asarray((values[:, None] * same).max(axis=2))

    timely = signals.score * np.sqrt(signals.timing[:, :, ALERT])
    plain = signals.abnormal * timely / (beside(timely) + TINY) * (1 + unexplained) / 2
    is_symptom, is_traffic = signals.of_kind(*SYMPTOMS), signals.of_kind(kinds.TRAFFIC)
    hosts = observations.structure.hosted if observations.structure else {}
    is_host = np.array([one in hosts for one in (*signals.entities, "")])
    exhausted = signals.exhausted * (1 + unexplained) / 2
    queued = (between * signals.abnormal[:, None] * signals.of_kind(kinds.BACKLOG)).max(axis=2)
    signs = {name: plain * signals.of_kind(name) for name in kinds.NAMES} | {
        "load": plain * is_traffic * (signals.sign > 0) * np.minimum(signals.relative, 1),
        "memory": np.sqrt(plain)
        * signals.of_kind("memory")
        * np.minimum(signals.relative / p.memory_rise, 1),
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
    shown: Floats, owns: Mask, entities: list[str], stopped: Floats, observations: Observations, p: Parameters
) -> Floats:
    """Reduce `by_signal` to (spans, entities, `SIGNS`), and add the entity's changes and events.

    An event such as a restart counts less as far as another entity `stopped` this one.
    """
    signs = np.zeros((len(shown), len(entities), len(SIGNS)))
    onsets = observations.window.times[observations.deviations.starts]
    for number, entity in enumerate(entities):
        signs[:, number, : len(_OF_SIGNALS)] = shown[:, owns[:, number]].max(axis=1)
        for change in observations.changes.get(entity, ()):
            own = signs[:, number, SIGNS.index(change.kind if change.kind in _EVENTS else "change")]
            np.maximum(own, timeliness(change, onsets, observations.window, p) ** 2, out=own)
    signs[:, :, len(_OF_SIGNALS) : -1] *= 1 - stopped[:, :, None]
    return signs
