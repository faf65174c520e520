"""Decide whether a slow or failing call is the fault of its server or of its client."""

from collections import Counter, defaultdict

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.parameters import TINY, Parameters
from rca_agent.window.series import Series


def servers_share(
    calls: list[Series], measured: list[Series], score: Floats, changed: dict[str, Floats], p: Parameters
) -> Floats:
    """Return (spans, measured series): the probability that a call's trouble is its server's.

    Each other view of either end is one vote, and a change to an end is two. The client's healthy calls to
    other servers count as one vote at most. Series that measure no call get 1.
    """
    share, symptoms = np.ones_like(score), kinds.with_part("symptom")
    views = defaultdict(list)
    for position, one in enumerate(measured):
        if (kind := kinds.role(one)) in symptoms:
            views[kind, one.client or one.entity, one.entity].append(position)
    if all(client == server for _, client, server in views):
        return share
    ends = {end for _, *pair in views for end in pair}
    near = (one for one in calls if (one.client in ends or one.entity in ends) and one.client != one.entity)
    every = {(kinds.role(one), one.client, one.entity) for one in near}
    served = Counter((kind, server) for kind, _, server in every)
    made = Counter((kind, client) for kind, client, _ in every)

    kind, client, server = (np.unique(labels, return_inverse=True)[1] for labels in zip(*views, strict=True))
    is_call = np.array([one != other for _, one, other in views])
    worst = np.stack([score[:, own].max(axis=1) for own in views.values()], axis=1)
    for call, ((name, caller, callee), own) in enumerate(views.items()):
        if is_call[call]:
            as_bad = np.minimum(worst / (worst[:, call, None] + TINY), 1) ** 2 * (kind == kind[call])
            as_bad[:, call] = 0
            for_server = 2 * as_bad @ (server == server[call]) - (served[name, callee] - 1)
            for_client = 2 * as_bad @ ((client == client[call]) & is_call) - (made[name, caller] - 1)
            votes = 1 + for_server - np.maximum(for_client, -1)
            votes += 2 * (changed.get(callee, 0) - changed.get(caller, 0))
            share[:, own] = (1 + np.tanh(p.vote * votes / 2))[:, None] / 2
    return share
