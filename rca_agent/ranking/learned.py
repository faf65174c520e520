"""Arrows from a learned graph: which entities depend on each other, and which of two is the callee."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import log, tanh

import numpy as np

from rca_agent.ranking.arrows import LIKELY, PLAUSIBLE, POSSIBLE, REMOTE, Arrow, dependency
from rca_agent.ranking.findings import TIGHT, Finding
from rca_agent.ranking.kinds import LATENCY, TRAFFIC, UNKNOWN, role
from rca_agent.ranking.known import Structure
from rca_agent.ranking.signals import Key
from rca_agent.ranking.sizes import DECISIVE, Sizes

CARRIES = 0.95  # how surely trouble travels along a tight learned tie
LEAN_PER_VOTE = 2.0  # so that one unopposed vote all but settles the direction
PER_HOP = 0.99  # of two equally tight ways, the one with fewer hops is shorter
TRAFFIC_VOTES = 2.0  # load flows in straight lines, which is where LiNGAM is right most often
SIZE_VOTES = 3.0  # arithmetic, where the rest is statistics

_Ties = dict[tuple[str, str], list[Finding]]  # under both orders of each two entities


def learned_arrows(
    found: Iterable[Finding], structure: Structure, sizes: Sizes, target: Key | None
) -> Iterator[Arrow]:
    ties: _Ties = defaultdict(list)
    for finding in found:
        ends = finding.cause.entity, finding.effect.entity
        if structure.machines.isdisjoint(ends):
            ties[ends].append(finding)
            ties[ends[::-1]].append(finding)
            if UNKNOWN in (finding.cause.kind, finding.effect.kind):
                yield from _as_learned(finding)
        elif not structure.placement:
            yield from _as_learned(finding)

    distance = _distances(ties, target.entity) if target else {}
    mapped = structure.mapped
    for (callee, caller), tie in sorted(ties.items()):
        if callee in mapped and caller in mapped:
            continue
        farther = float(np.sign(distance.get(callee, 0.0) - distance.get(caller, 0.0)))
        votes = _votes(callee, tie) + farther + SIZE_VOTES * sizes.vote(callee, caller)
        lean = tanh(LEAN_PER_VOTE * votes)
        best = _closest(tie)
        trust = _trust(best)
        carries = CARRIES * trust * (1 + (1 - PLAUSIBLE) * min(lean, 0.0))
        yield from dependency(callee, caller, "learned", carries, LIKELY * trust * max(lean, 0.0), best.edge)


def _trust(finding: Finding) -> float:
    if finding.felt:  # a faint tie may be no more than a shared node
        return (1 - PLAUSIBLE) + PLAUSIBLE * min(finding.correlation / TIGHT, 1.0)
    return PLAUSIBLE + (1 - PLAUSIBLE) * finding.correlation**2  # weak, unless it is all the same load


def _closest(tie: list[Finding]) -> Finding:
    return max(tie, key=lambda finding: (finding.felt, abs(finding.correlation)))


def _votes(callee: str, tie: list[Finding]) -> float:
    """Above zero if this entity seems the callee. No one sign is reliable, so three are added."""
    load = trouble = dilution = 0.0
    for finding in tie:
        side = 1.0 if finding.cause.entity == callee else -1.0
        weight = abs(finding.edge.weight) / DECISIVE if finding.edge else 1.0
        direction = side * min(weight, 1.0) if finding.directed and finding.correlation > 0 else 0.0
        if finding.edge and finding.edge.lag == 1:
            direction = 0.0  # targets are scraped in turn, so a lead of one row proves little
        kinds = role(finding.cause), role(finding.effect)
        if kinds == (TRAFFIC, TRAFFIC):
            load -= direction
        elif finding.felt:
            trouble += direction
            if kinds == (LATENCY, LATENCY):  # a caller's latency is its callee's and more, so it varies less
                dilution += side * finding.livelier / DECISIVE
    return float(np.clip([load, trouble, dilution], -1, 1) @ [TRAFFIC_VOTES, 1, 1])


def _as_learned(finding: Finding) -> Iterator[Arrow]:
    """Where nothing says what two series are to each other, the edge itself is all there is."""
    cause, effect = (Key(one.entity, role(one)) for one in (finding.cause, finding.effect))
    yield Arrow(cause, effect, "learned", CARRIES, LIKELY if finding.directed else 0.0, finding.edge)
    yield Arrow(effect, cause, "learned", POSSIBLE if finding.directed else CARRIES, 0.0, finding.edge)


def _distances(ties: _Ties, start: str) -> dict[str, float]:
    """From the alerting entity, along the closest ties. Causes lie farther out than their victims."""
    neighbours = defaultdict(list)
    for (one, other), tie in ties.items():
        best = _closest(tie)
        neighbours[one].append((other, -log(abs(best.correlation) * (PER_HOP if best.felt else REMOTE))))
    distance: dict[str, float] = {}
    queue = [(0.0, start)]
    while queue:
        far, entity = heapq.heappop(queue)
        if entity not in distance:
            distance[entity] = far
            for other, length in neighbours[entity]:
                heapq.heappush(queue, (far + length, other))
    return distance
