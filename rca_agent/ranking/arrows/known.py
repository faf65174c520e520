"""Arrows from what is known of the system: who calls whom, what runs where, and how a service works."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import product

from connectors.context import Context
from rca_agent.ranking.arrows.arrow import PLAUSIBLE, POSSIBLE, REMOTE, Arrow, dependency
from rca_agent.ranking.evidence.kinds import APPEARED, DOWN, ERRORS, LATENCY, RESOURCES, SYMPTOMS, TRAFFIC
from rca_agent.ranking.evidence.shifts import CLEAR, FAINT
from rca_agent.ranking.evidence.signals import Key, Signals, ramp, strongest
from rca_agent.report.model import Basis
from rca_agent.window.window import Window


@dataclass(frozen=True)
class Structure:
    calls: frozenset[tuple[str, str]] = frozenset()  # (caller, callee)
    placement: frozenset[tuple[str, str]] = frozenset()  # (node, entity)
    machines: frozenset[str] = frozenset()

    measured: frozenset[tuple[str, str]] = frozenset()  # the calls that have series of their own

    @cached_property
    def mapped(self) -> set[str]:
        return {entity for call in self.calls for entity in call}

    def apart_from(self, entity: str) -> set[str]:
        """Those whose calls are known, and neither lead to this entity nor come from it."""
        if entity not in self.mapped:
            return set()
        backwards = _onward((callee, caller) for caller, callee in self.calls)
        return self.mapped - self.called_by(entity) - _reached(entity, backwards)

    def connects(self, one: str, other: str) -> bool:
        """Whether either calls the other, at any remove. If not, a call may just have been left out."""
        return other in self.called_by(one) or one in self.called_by(other)

    @cached_property
    def called_by(self) -> Callable[[str], set[str]]:
        """An entity, and all that it calls at any remove."""
        return cache(partial(_reached, onward=_onward(self.calls)))


def _onward(links: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    onward = defaultdict(set)
    for one, other in links:
        onward[one].add(other)
    return onward


def _reached(start: str, onward: dict[str, set[str]]) -> set[str]:
    found, newest = {start}, {start}
    while newest := {other for one in newest for other in onward.get(one, ())} - found:
        found |= newest
    return found


def known_structure(window: Window, context: Context) -> Structure:
    find = window.entities.find
    calls = {call for written in context.calls for call in window.entities.find_calls(*written)}
    measured = frozenset((one.client, one.entity) for one in window.series if one.client)
    placed = {(find(node), find(entity)) for node, entity in {(p.node, p.entity) for p in context.placement}}
    columns = [*window.series, *(one for members, _ in window.replicas.values() for one in members)]
    # A call or a probe is measured where its caller or its prober runs.
    own = (one for one in columns if "node" in one.labels and not one.client and not one.probe)
    placed |= {(find(one.labels["node"]), one.entity) for one in own}
    return Structure(
        frozenset((caller, callee) for caller, callee in calls | measured if caller != callee),
        frozenset((node, entity) for node, entity in placed if node != entity),
        frozenset(one.entity for one in window.series if one.machine),
        measured,
    )


def known_arrows(structure: Structure, signals: Signals, target: Key | None) -> Iterator[Arrow]:
    for caller, callee in sorted(structure.calls):
        yield from dependency(callee, caller, "known", 1.0, 1.0)
    abnormal = {key: signal for key, signal in signals.items() if signal.force > FAINT}
    for key in abnormal:
        yield from _within_entity(key, signals, target)

    guests = defaultdict(list)
    for node, entity in sorted(structure.placement):
        guests[node].append(entity)
    for node in list(guests):
        yield from _on_node(node, guests[node], abnormal, "known")
    placed = {entity for _, entity in structure.placement}
    unplaced = sorted({key.entity for key in abnormal} - structure.machines - placed)
    for node in sorted(structure.machines - set(guests)):
        yield from _on_node(node, unplaced, abnormal, "assumed")


def _within_entity(key: Key, signals: Signals, target: Key | None) -> Iterator[Arrow]:
    def arrow(kind: str, carries: float = 1.0, explains: float = 1.0) -> Arrow:
        return Arrow(key, Key(key.entity, kind), "same_entity", carries, explains)

    if key.kind == LATENCY:
        yield arrow(ERRORS, POSSIBLE)
    elif key.kind == ERRORS:
        yield arrow(LATENCY, POSSIBLE, 0.0)
    elif key.kind == TRAFFIC and not signals[key].rose:
        yield arrow("network")
    else:
        yield arrow(LATENCY)
        # An overloaded service gets slow before it fails, whereas retries of failures add load.
        overload = key.kind in (TRAFFIC, "cpu") and Key(key.entity, LATENCY) in signals
        yield arrow(ERRORS, POSSIBLE, 0.0) if overload else arrow(ERRORS)
        if key.kind == TRAFFIC:
            yield from map(arrow, RESOURCES)
    if target and target.entity == key.entity and target != key and target.kind not in SYMPTOMS:
        yield arrow(target.kind, PLAUSIBLE if target.kind in RESOURCES else 1.0, 0.0)


def _on_node(node: str, guests: list[str], abnormal: Signals, basis: Basis) -> Iterator[Arrow]:
    """A node explains its pods only if several suffer; one greedy pod explains its node."""
    strained = [key for kind in (*RESOURCES, DOWN) if (key := Key(node, kind)) in abnormal]
    if not strained or not guests:
        return
    trust = 1.0 if basis == "known" else PLAUSIBLE
    suffering = sum(ramp(strongest(abnormal, guest, (*SYMPTOMS, DOWN)), FAINT, CLEAR) for guest in guests)
    several = min(ramp(suffering, 1, 2), ramp(suffering / len(guests), 0, 0.5)) if basis == "known" else 0.0
    for resource in strained:
        for guest, kind in product(guests, (*SYMPTOMS, DOWN)):
            if Key(guest, kind) in abnormal:
                felt = _felt(resource.kind, kind)
                yield Arrow(resource, Key(guest, kind), basis, felt * trust * REMOTE, felt * several)
        if resource.kind != DOWN:
            used = (resource.kind, APPEARED) if basis == "known" else (resource.kind,)
            users = [key for key in map(Key._make, product(guests, used)) if key in abnormal]
            most = max((abnormal[key].strength for key in users), default=0.0)
            greedy = [key for key in users if abnormal[key].strength > most * PLAUSIBLE]
            if len(greedy) == 1:
                yield Arrow(greedy[0], resource, basis, trust, trust)


def _felt(strain: str, symptom: str) -> float:
    """Every busy core delays someone, but memory and disks hurt only once they are nearly full."""
    if strain == "cpu":
        return 1.0 if symptom == LATENCY else POSSIBLE
    return 1.0 if strain == DOWN else REMOTE
