"""The ways in which one signal can move another, from what is known of the system."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from connectors.context import Context
from rca_agent.discovery.graph import Edge
from rca_agent.ranking.kinds import APPEARED, DOWN, ERRORS, LATENCY, RESOURCES, SYMPTOMS, TRAFFIC, UNKNOWN
from rca_agent.ranking.signals import FAINT, Key, Signals
from rca_agent.report.model import Basis
from rca_agent.window.window import Window

CROSSOVER = 0.5  # latency turns into errors only past a timeout, and errors into latency only with retries
PLAUSIBLE = 0.7


@dataclass(frozen=True)
class Arrow:
    cause: Key
    effect: Key
    basis: Basis
    carries: float  # how surely trouble can travel along it
    explains: float  # how much of the effect's blame an equally abnormal cause takes over
    edge: Edge | None = None


@dataclass(frozen=True)
class Structure:
    calls: frozenset[tuple[str, str]]  # (caller, callee)
    hosts: dict[str, list[str]]  # the entities on each node

    @property
    def entities(self) -> set[str]:
        return {entity for call in self.calls for entity in call}


def known_structure(window: Window, context: Context) -> Structure:
    find = window.entities.find
    calls = {(find(caller), find(callee)) for caller, callee in context.calls}
    calls |= {(one.client, one.entity) for one in window.series if one.client}
    placed = {(find(place.node), find(place.entity)) for place in context.placement}
    placed |= {(one.labels["node"], one.entity) for one in window.series if "node" in one.labels}
    hosts = defaultdict(list)
    for node, entity in sorted(placed):
        if node != entity:
            hosts[node].append(entity)
    return Structure(frozenset(call for call in calls if call[0] != call[1]), dict(hosts))


def dependency(
    callee: str, caller: str, basis: Basis, carries: float, explains: float, edge: Edge | None = None
) -> Iterator[Arrow]:
    """Latency and errors travel from callee to caller, and load the other way."""
    for cause, effect in product(SYMPTOMS, SYMPTOMS):
        share = 1.0 if cause == effect else CROSSOVER
        yield Arrow(Key(callee, cause), Key(caller, effect), basis, carries * share, explains * share, edge)
    for effect in SYMPTOMS:
        yield Arrow(Key(callee, DOWN), Key(caller, effect), basis, carries, explains, edge)
    yield Arrow(Key(caller, TRAFFIC), Key(callee, TRAFFIC), basis, carries, explains, edge)


def known_arrows(window: Window, structure: Structure, signals: Signals, target: Key | None) -> Iterator[Arrow]:
    for caller, callee in sorted(structure.calls):
        yield from dependency(callee, caller, "known", 1.0, 1.0)
    abnormal = {key: signal for key, signal in signals.items() if signal.strength > FAINT}
    for key, signal in abnormal.items():
        yield from _within_entity(key, signal.rose, target)
    for node, guests in structure.hosts.items():
        yield from _on_node(node, guests, abnormal, "known", 1.0)
    machines = {one.entity for one in window.series if one.machine}
    placed = {guest for guests in structure.hosts.values() for guest in guests}
    unplaced = sorted({key.entity for key in abnormal} - machines - placed)
    for node in sorted(machines - set(structure.hosts)):
        yield from _on_node(node, unplaced, abnormal, "assumed", PLAUSIBLE)


def _within_entity(key: Key, rose: bool, target: Key | None) -> Iterator[Arrow]:
    def arrow(kind: str, carries: float, explains: float) -> Arrow:
        return Arrow(key, Key(key.entity, kind), "same_entity", carries, explains)

    if key.kind in SYMPTOMS:
        yield arrow(ERRORS if key.kind == LATENCY else LATENCY, CROSSOVER, 0.0)
    elif key.kind == TRAFFIC:
        yield from (arrow(kind, 1.0, 1.0) for kind in ((*SYMPTOMS, *RESOURCES) if rose else ("network",)))
    else:
        yield from (arrow(kind, 1.0, 1.0) for kind in SYMPTOMS)
    if target and target.entity == key.entity and target != key and not {key.kind, target.kind} <= set(SYMPTOMS):
        yield arrow(target.kind, 1.0 if target.kind in (UNKNOWN, DOWN, TRAFFIC) else PLAUSIBLE, 0.0)


def _on_node(node: str, guests: list[str], abnormal: Signals, basis: Basis, trust: float) -> Iterator[Arrow]:
    """A node explains its pods only if several suffer; one greedy pod explains its node."""
    strained = [Key(node, kind) for kind in (*RESOURCES, DOWN) if Key(node, kind) in abnormal]
    if not strained:
        return
    suffering = sum(
        max((abnormal[key].credibility for kind in (*SYMPTOMS, DOWN) if (key := Key(guest, kind)) in abnormal), default=0)
        for guest in guests
    )
    several = min(max(suffering - 1, 0.0), 1.0) if basis == "known" else 0.0
    for resource in strained:
        for guest, kind in product(guests, (*SYMPTOMS, DOWN)):
            yield Arrow(resource, Key(guest, kind), basis, trust, several)
        if resource.kind == DOWN:
            continue
        users = [key for guest in guests if (key := Key(guest, resource.kind)) in abnormal]
        most = max((abnormal[key].strength for key in users), default=0.0)
        greedy = [key for key in users if abnormal[key].strength > most * 0.75]
        if len(greedy) == 1:
            yield Arrow(greedy[0], resource, basis, trust, trust)
        elif basis == "known":
            yield from (Arrow(resource, key, basis, trust, several) for key in users)
        if basis == "known":
            yield from (Arrow(key, resource, basis, trust, trust) for guest in guests if (key := Key(guest, APPEARED)) in abnormal)
