"""Searches for targets, and describes each result."""

import math
from collections import defaultdict

from connectors.protocol import Batch
from rca_agent.daemon.interfaces.client import Match, Matches
from rca_agent.targets.search import Index, describe_batch
from rca_agent.window.series import Series


def find(words: str, batch: Batch, limit: int) -> Matches:
    series, replicas = describe_batch(batch), defaultdict(list)
    for one in series:
        replicas[one.shared_name].append(one)
    names = Index(series).search(words)
    best = [
        _match(replicas[name], batch) if name in replicas else Match(name, name) for name in names[:limit]
    ]
    return Matches(best, len(names))


def _match(replicas: list[Series], batch: Batch) -> Match:
    newest = batch.frame.iloc[-1]
    one = next((each for each in replicas if math.isfinite(newest[each.name])), replicas[0])
    latest, origin = float(newest[one.name]), batch.context.origins.get(one.name)
    return Match(
        one.shared_name,
        one.entity,
        one.kind,
        one.unit,
        len(replicas),
        latest if math.isfinite(latest) else None,
        origin.query if origin else None,
    )
