"""Walk back from the alert: discount what cannot reach it, and pass blame on to whatever explains it."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rca_agent.ranking.arrows import Arrow
from rca_agent.ranking.kinds import SYMPTOMS, TRAFFIC
from rca_agent.ranking.signals import FAINT, Key, Signal, Signals

THROUGH_QUIET = 0.6  # trouble that passed through a signal should have left a mark on it
ENOUGH = 0.6  # a cause this strong, as a share of its effect, explains it in full
INHERIT = 0.9
KEPT = 0.25  # an explained signal is still a better guess than a quiet one
SECOND, BOTH_SIDES = 0.25, 0.25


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


def routes_to(targets: Iterable[Key], arrows: Iterable[Arrow], signals: Signals) -> dict[Key, Route]:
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
            if arrow.cause not in routes or reach * arrow.carries > routes[arrow.cause].reach:
                routes[arrow.cause] = Route(reach * arrow.carries, arrow)
                heapq.heappush(queue, (-reach * arrow.carries, hops + 1, arrow.cause))
    return routes


def explanations(arrows: Iterable[Arrow], signals: Signals, predicted: Callable[[Arrow], float]) -> dict[Key, dict[Key, float]]:
    """For each abnormal signal, how far each of its abnormal parents explains it."""
    parents: dict[Key, dict[Key, float]] = defaultdict(dict)
    for arrow in arrows:
        cause, effect = signals.get(arrow.cause), signals.get(arrow.effect)
        if not arrow.explains or cause is None or effect is None or min(cause.strength, effect.strength) <= FAINT:
            continue
        if arrow.cause.kind == arrow.effect.kind == TRAFFIC and cause.rose != effect.rose:
            continue
        share = arrow.explains * cause.credibility * max(_comparable(cause, effect), predicted(arrow))
        parents[arrow.effect][arrow.cause] = max(share, parents[arrow.effect].get(arrow.cause, 0.0))
    return _without_cycles(parents, signals)


def _comparable(cause: Signal, effect: Signal) -> float:
    return min(1.0, cause.strength / effect.strength / ENOUGH)


def _without_cycles(parents: dict[Key, dict[Key, float]], signals: Signals) -> dict[Key, dict[Key, float]]:
    """Signals that explain each other would leave nobody to blame, so each cycle loses its weakest link."""
    links = [(share, signals[cause].strength - signals[effect].strength, cause, effect) for effect, shares in parents.items() for cause, share in shares.items()]
    kept: dict[Key, dict[Key, float]] = defaultdict(dict)
    for share, _, cause, effect in sorted(links, reverse=True):
        if effect not in ancestors(cause, kept):
            kept[effect][cause] = share
    return dict(kept)


def ancestors(key: Key, parents: dict[Key, dict[Key, float]]) -> set[Key]:
    found, pending = {key}, [key]
    while pending:
        new = parents.get(pending.pop(), {}).keys() - found
        found |= new
        pending += new
    return found


def suspects(signals: Signals, parents: dict[Key, dict[Key, float]], reach: Callable[[Key], float]) -> list[Suspect]:
    from graphlib import TopologicalSorter

    blame = {key: signal.strength * reach(key) for key, signal in signals.items() if signal.strength > 0}
    away = dict.fromkeys(blame, 0.0)
    for effect in reversed(list(TopologicalSorter(parents).static_order())):
        if effect not in parents:
            continue
        merit = {cause: share * signals[cause].strength for cause, share in parents[effect].items()}
        for cause, share in parents[effect].items():
            blame[cause] = max(blame[cause], INHERIT * blame[effect] * share * merit[cause] / max(merit.values()))
    for effect in TopologicalSorter(parents).static_order():
        if effect not in parents:
            continue
        merit = {cause: share * signals[cause].strength for cause, share in parents[effect].items()}
        away[effect] = max(
            share * merit[cause] / max(merit.values()) * (away[cause] if cause.entity == effect.entity else 1.0)
            for cause, share in parents[effect].items()
        )
    kept: dict[str, dict[Key, float]] = defaultdict(dict)
    for key in blame:
        kept[key.entity][key] = blame[key] * (1 - (1 - KEPT) * away[key])
    found = []
    for entity, own in kept.items():
        order = sorted(own, key=lambda key: -own[key])
        measured = {key: min(own[key], signals[key].strength) for key in own}
        outside = max((measured[key] for key in own if key.kind in SYMPTOMS), default=0.0)
        inside = max((measured[key] for key in own if key.kind not in (*SYMPTOMS, TRAFFIC)), default=0.0)
        score = own[order[0]] + SECOND * sum(measured[key] for key in order[1:2]) + BOTH_SIDES * min(inside, outside)
        found.append(Suspect(entity, round(score, 5), order, away[order[0]]))
    return sorted(found, key=lambda suspect: (-suspect.score, suspect.entity))
