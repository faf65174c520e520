"""The targets that a search finds, each with what it measures."""

import math
from collections import defaultdict
from dataclasses import dataclass

from connectors.context import Unit
from connectors.protocol import Batch
from rca_agent.targets.search import Index, described
from rca_agent.window.series import Series


@dataclass(frozen=True)
class Match:
    """A series, or with no `kind` a whole service or machine."""

    target: str
    entity: str
    kind: str | None = None
    unit: Unit | None = None
    replicas: int | None = None  # `latest` and `query` are of one of them, which has samples if any does
    latest: float | None = None  # in the newest row
    query: str | None = None


@dataclass(frozen=True)
class Matches:
    targets: list[Match]
    total: int


def find(words: str, batch: Batch, limit: int) -> Matches:
    series, replicas = described(batch), defaultdict(list)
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
