"""Arrows from a learned graph: which entities depend on each other, and which of two is the callee."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import copysign, log, tanh

import numpy as np

from rca_agent.ranking.arrows.arrow import LIKELY, PLAUSIBLE, POSSIBLE, REMOTE, Arrow, dependency
from rca_agent.ranking.arrows.findings import TIGHT, Finding
from rca_agent.ranking.arrows.known import Structure
from rca_agent.ranking.arrows.sizes import DECISIVE, Sizes
from rca_agent.ranking.evidence.kinds import LATENCY, TRAFFIC, UNKNOWN, role
from rca_agent.ranking.evidence.signals import Key, ramp

CARRIES = 0.95  # how surely trouble travels along a tight learned tie
LEAN_PER_VOTE = 2.0  # so that one unopposed vote all but settles the direction
PER_HOP = 0.99  # of two equally tight ways, the one with fewer hops is shorter
# How much each sign counts that one of two entities is the callee.
VOTES = {
    "direction of load": 2,  # load flows in straight lines, which is where LiNGAM is right most often
    "direction of trouble": 1,
    "livelier load": 1,  # a callee's load is its caller's, with chance added
    "livelier latency": 1,  # a caller's latency is its callee's, diluted
    "quieter in lockstep": 4,  # a callee's move would have been passed on, so the louder one is a full queue
    "farther from the alert": 1,
    "size of symptoms": 3,  # arithmetic, where the rest is statistics
}
_LOCKSTEP = 0.7  # a correlation at which one latency is mostly the other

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
    for (callee, caller), tie in sorted(ties.items()):
        if structure.connects(callee, caller):
            continue
        farther = float(np.sign(distance.get(callee, 0.0) - distance.get(caller, 0.0)))
        votes = callee_votes(callee, tie) + VOTES["farther from the alert"] * farther
        votes += VOTES["size of symptoms"] * sizes.vote(callee, caller)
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


def callee_votes(callee: str, tie: Iterable[Finding]) -> float:
    """Above zero if this entity seems the callee. No one sign is reliable, so all are added."""
    signs: dict[str, float] = defaultdict(float)
    for finding in tie:
        for name, sign in _signs(finding):
            signs[name] += sign if finding.cause.entity == callee else -sign
    return sum(VOTES[name] * max(-1.0, min(sign, 1.0)) for name, sign in signs.items())


def _signs(finding: Finding) -> Iterator[tuple[str, float]]:
    """What speaks for the finding's cause being the callee."""
    edge, kinds = finding.edge, (role(finding.cause), role(finding.effect))
    direction = min(abs(edge.weight) / DECISIVE, 1.0) if edge else 1.0
    # Targets are scraped in turn, so a lead of one row proves little.
    if not finding.directed or finding.correlation < 0 or (edge and edge.lag == 1):
        direction = 0.0
    if kinds == (TRAFFIC, TRAFFIC):
        yield "direction of load", -direction
        yield "livelier load", finding.livelier / DECISIVE
    elif finding.felt:
        yield "direction of trouble", direction
        if kinds == (LATENCY, LATENCY):
            yield "livelier latency", finding.livelier / DECISIVE
            if finding.correlation > _LOCKSTEP:
                unshared = ramp(abs(finding.louder) + log(finding.correlation), log(1.5), log(3))
                yield "quieter in lockstep", -copysign(unshared, finding.louder)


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
