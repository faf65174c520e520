"""Walk back from the alert: discount what cannot reach it, and pass blame on to whatever explains it."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from graphlib import TopologicalSorter
from math import log1p

from rca_agent.ranking.arrows.arrow import LIKELY, PLAUSIBLE, Arrow
from rca_agent.ranking.blame.explain import Parents
from rca_agent.ranking.evidence.kinds import BACKLOG, LATENCY, SYMPTOMS, TRAFFIC
from rca_agent.ranking.evidence.signals import Key, Signals

THROUGH_QUIET = 0.6  # trouble that passed through a signal should have left a mark on it
KEPT = 0.25  # an explained signal is still a better guess than a quiet one
CORROBORATION = 0.25  # what a second sign of the same fault adds
BOTH_SIDES = 0.5  # and what trouble inside adds to trouble outside
PER_VICTIM = 0.15  # what the trouble that a suspect accounts for adds, on a logarithmic scale
HEAD_START = 1.5  # of an entity's own fault over a callee's, and the most that blame may exceed evidence by
_VICTIMS = 50  # the most abnormal signals, which are traced to each of their causes


@dataclass(frozen=True)
class Route:
    reach: float
    first: Arrow | None  # the first step toward the target


@dataclass(frozen=True)
class Suspect:
    entity: str
    score: float
    signals: list[Key]  # most to blame first
    explained: float  # how far other entities account for its first signal


def routes_to(
    targets: Iterable[Key], arrows: Iterable[Arrow], signals: Signals, parents: Parents
) -> dict[Key, Route]:
    """The most believable way from each signal to a target."""
    into = defaultdict(list)
    for arrow in arrows:
        into[arrow.effect].append(arrow)
    routes = {key: Route(1.0, None) for key in targets}
    felt = max((signals[key].credibility for key in routes if key in signals), default=0.0)
    queue = [(-1.0, 0, key) for key in sorted(routes)]
    while queue:
        negative, hops, key = heapq.heappop(queue)
        reach = -negative
        if reach < routes[key].reach:
            continue
        if hops and key in signals:
            reach *= 1 - felt * (1 - THROUGH_QUIET) * (1 - signals[key].credibility)
        for arrow in into[key]:
            explained = (
                min(parents.get(key, {}).get(arrow.cause, 0.0), arrow.explains) if arrow.carries else 0.0
            )
            further = round(reach * max(arrow.carries, explained), 6)
            if further > (routes[arrow.cause].reach if arrow.cause in routes else 0.0):
                routes[arrow.cause] = Route(further, arrow)
                heapq.heappush(queue, (-further, hops + 1, arrow.cause))
    return routes


def suspects(signals: Signals, parents: Parents, reach: Callable[[Key], float]) -> list[Suspect]:
    """Every entity with any evidence, best first."""
    own = {key: signal.strength * reach(key) for key, signal in signals.items() if signal.strength > 0}
    flows = _flows(parents, signals)
    blame, victims = _pass_blame(own, flows, signals)
    explained = _explained_from_outside(own, flows)
    kept: dict[str, dict[Key, float]] = defaultdict(dict)
    for key in own:
        kept[key.entity][key] = 1 - (1 - KEPT) * explained[key]

    found = []
    for entity, shares in kept.items():
        order = sorted(shares, key=lambda key: -round(blame[key] * shares[key], 5))
        first, measured = order[0], {key: own[key] * share for key, share in shares.items()}
        # Latency and errors are one sign, since each brings the other.
        second = max(
            (measured[key] for key in order[1:] if not {key.kind, first.kind} <= {*SYMPTOMS}), default=0
        )
        outside = max((own[key] for key in order if key.kind in SYMPTOMS), default=0.0)
        inside = max((measured[key] for key in order if key.kind not in (*SYMPTOMS, TRAFFIC)), default=0.0)
        score = blame[first] * shares[first] + CORROBORATION * second + BOTH_SIDES * min(inside, outside)
        covered = sum(value for victim, value in victims[first].items() if victim != entity)
        score *= 1 + PER_VICTIM * log1p(covered / signals[first].force)
        found.append(Suspect(entity, round(score, 4), order, explained[first]))
    return sorted(found, key=lambda suspect: (-suspect.score, suspect.entity))


def _flows(parents: Parents, signals: Signals) -> Parents:
    """Shares with causes before their effects. Where parents compete, the weaker ones get less."""
    flows = {}
    for effect in TopologicalSorter(parents).static_order():
        if effect in parents:
            merit = {cause: share * signals[cause].force for cause, share in parents[effect].items()}
            for cause in merit.keys() - parents.keys():
                if cause.entity == effect.entity and cause.kind not in (*BACKLOG, TRAFFIC):
                    merit[cause] *= HEAD_START
            best = max(merit.values())
            flows[effect] = {cause: share * merit[cause] / best for cause, share in parents[effect].items()}
    return flows


def _pass_blame(
    own: dict[Key, float], flows: Parents, signals: Signals
) -> tuple[dict[Key, float], dict[Key, dict[str, float]]]:
    """Each signal's blame, its own or inherited, and the entities whose trouble it accounts for."""
    blame = dict(own)
    victims: dict[Key, dict[str, float]] = defaultdict(dict)
    for key in heapq.nlargest(_VICTIMS, own, key=lambda key: signals[key].strength):
        victims[key][key.entity] = signals[key].strength * signals[key].credibility
    for effect, shares in reversed(flows.items()):
        for cause, share in shares.items():
            inherited = min(LIKELY * share * blame[effect], HEAD_START * signals[cause].force)
            blame[cause] = max(blame[cause], inherited)
            for victim, value in victims[effect].items():
                victims[cause][victim] = max(victims[cause].get(victim, 0.0), share * value)
    return blame, victims


def _explained_from_outside(own: dict[Key, float], flows: Parents) -> dict[Key, float]:
    explained = dict.fromkeys(own, 0.0)
    for effect, shares in flows.items():
        explained[effect] = max(
            share * (explained[cause] if cause.entity == effect.entity else 1.0)
            for cause, share in shares.items()
        )
    for key in own:
        if key.kind in BACKLOG:
            explained[key] = max(explained[key], PLAUSIBLE * explained.get(Key(key.entity, LATENCY), 0.0))
    return explained
