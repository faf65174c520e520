"""Infer signals that only other entities' series show: of a retrying caller, a silent callee, a node or a
zone.
"""

from dataclasses import fields, replace

import numpy as np

from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.model.inferred import calls, hosts
from rca_agent.ranking.model.inferred.votes import Inference, Lookup
from rca_agent.ranking.model.observations import Observations
from rca_agent.ranking.model.signals import Signals
from rca_agent.ranking.parameters import DIGITS, Parameters

_SOURCES = calls.busy_callers, calls.silent_callees, hosts.by_replicas, hosts.by_nodes


def with_inferred(signals: Signals, observations: Observations, p: Parameters) -> Signals:
    if not observations.structure:
        return signals
    known = Lookup(signals, observations, observations.structure)

    def strength(one: Inference) -> float:
        return float((one.chance * signals.score[:, one.source]).max().round(DIGITS))

    strongest: dict[tuple[str, str], Inference] = {}
    for one in sorted((one for source in _SOURCES for one in source(known, p)), key=strength, reverse=True):
        if strength(one) > p.noise / 2 and len(strongest) < p.max_inferred:
            strongest.setdefault((one.entity, one.kind), one)
    return _extended(signals, [*strongest.values()]) if strongest else signals


def _extended(signals: Signals, found: list[Inference]) -> Signals:
    """Insert each inferred signal before the alert, as a copy of its source scaled by its probability."""
    count = len(signals.entities)
    order, added = np.array([*range(count), *(one.source for one in found), count]), slice(count, -1)
    arrays = {one.name: getattr(signals, one.name) for one in fields(signals)}
    copied = {
        name: array[..., order][:, order] if array.ndim > 2 else array[..., order]
        for name, array in arrays.items()
        if name not in ("entities", "symptoms")
    }
    chances = np.stack([one.chance for one in found], axis=1)
    for name in ("score", "abnormal", "evidence", "largest", "novelty", "exhausted"):
        copied[name][:, added] *= chances
    copied["kinds"][added] = [kinds.NAMES.index(one.kind) for one in found]
    copied["inferred"][added], copied["outside"][:, added] = True, [one.outside for one in found]
    return replace(signals, entities=[*signals.entities, *(one.entity for one in found)], **copied)
