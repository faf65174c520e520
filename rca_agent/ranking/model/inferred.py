"""Signals of a place that only others' series show: a caller that calls more, a silent callee, a zone."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.special import expit, logit

from connectors.arrays import Floats
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.samples import means
from rca_agent.ranking.model.observed import Observed
from rca_agent.ranking.model.propagation import OUTAGES, SYMPTOMS, Measured
from rca_agent.ranking.model.signals import Signals, abnormal
from rca_agent.ranking.model.structure import Structure
from rca_agent.ranking.parameters import DIGITS, MOST_INFERRED, TINY, Parameters


@dataclass(frozen=True)
class Inference:
    entity: str
    kind: str
    source: int  # the signal that shows it
    chance: Floats  # (spans,): that the source's move is this entity's doing
    outside: bool = False  # the entity measures this itself, and sees nothing


class Lookup:
    """The signals by entity and kind, and the calls by each of their ends."""

    def __init__(self, signals: Signals, structure: Structure) -> None:
        self.signals = signals
        self.index = {
            (entity, kinds.NAMES[signals.kinds[one]]): one for one, entity in enumerate(signals.entities)
        }
        self.callers: dict[str, dict[str, float]] = defaultdict(dict)
        self.callees: dict[str, dict[str, float]] = defaultdict(dict)
        for one in structure.map.dependencies:
            if one.directed and one.caller != one.callee:
                self.callers[one.callee][one.caller] = self.callees[one.caller][one.callee] = one.confidence

    def moved(self, entity: str, *names: str) -> Floats:
        """(spans,): the chance that any such signal has."""
        own = [self.index[entity, name] for name in names if (entity, name) in self.index]
        return np.asarray(self.signals.abnormal[:, own].max(axis=1, initial=0))


def with_inferred(signals: Signals, observed: Observed, measured: Measured, p: Parameters) -> Signals:
    if not observed.structure:
        return signals
    known = Lookup(signals, observed.structure)
    found = [
        *_calling(known, observed, measured, p),
        *_silent_callees(known, observed, measured, p),
        *_hosts(known, observed, observed.structure, p),
        *_zones(known, observed.structure, measured, p),
    ]
    strongest: dict[tuple[str, str], Inference] = {}

    def strength(one: Inference) -> float:
        return float((one.chance * signals.surprise[:, one.source]).max().round(DIGITS))

    for one in sorted(found, key=strength, reverse=True):
        if strength(one) > p.noise / 2 and len(strongest) < MOST_INFERRED:
            strongest.setdefault((one.entity, one.kind), one)
    return _extended(signals, [*strongest.values()]) if strongest else signals


def _calling(known: Lookup, observed: Observed, measured: Measured, p: Parameters) -> Iterator[Inference]:
    """Load comes from callers. What their own load does not account for, they have added."""
    signals, moves, series = known.signals, observed.moves, observed.window.series
    rose: dict[tuple[str, str], Floats | float] = {
        (one.client, one.entity): 0.0 for one in series if one.client and one.kind == kinds.TRAFFIC
    }
    for position, row in enumerate(moves.rows.tolist()):
        if (one := series[row]).client and one.kind == kinds.TRAFFIC:
            own_rise = abnormal(moves.surprise[:, position], p) * (moves.sign[:, position] > 0)
            rose[one.client, one.entity] = np.maximum(rose[one.client, one.entity], own_rise)
    for (callee, kind), signal in known.index.items():
        if kind != kinds.TRAFFIC or not (callers := known.callers.get(callee)):
            continue
        passed_on = np.zeros(len(signals.sign))
        for caller, confidence in callers.items():
            if (own := known.index.get((caller, kind))) is not None:
                part = signals.relative[:, own] / signals.relative[:, signal]
                passed_on += confidence * np.minimum(2 * part, 1) * (signals.sign[:, own] > 0)
            elif (caller, kind) not in measured:
                passed_on += confidence
        added = np.maximum(1 - passed_on, 0) * (signals.sign[:, signal] > 0)
        # Of several callers it is the one that shows anything else.
        odds = {
            caller: confidence
            * rose.get((caller, callee), 1 / 2**2 + known.moved(caller, *SYMPTOMS, "cpu", "network"))
            for caller, confidence in callers.items()
        }
        for caller, own_odds in odds.items():
            yield Inference(
                caller,
                kinds.CALLING,
                signal,
                added
                * callers[caller]
                * rose.get((caller, callee), 1)
                * own_odds
                / (sum(odds.values()) + TINY),
            )


def _silent_callees(
    known: Lookup, observed: Observed, measured: Measured, p: Parameters
) -> Iterator[Inference]:
    """Where no series measures the calls to a callee, each caller's own symptoms are a vote on them."""
    signals = known.signals
    watched = {(one.entity, kinds.role(one)) for one in observed.window.series if one.client}
    for kind in SYMPTOMS:
        sufferers = {entity: one for (entity, name), one in known.index.items() if name == kind}
        # Symptoms that have another reason say nothing of a callee.
        unexplained = {
            entity: signals.abnormal[:, one] * (1 - _other_reason(entity, kind, known, observed))
            for entity, one in sufferers.items()
        }
        for callee in dict.fromkeys(one for entity in sufferers for one in known.callees.get(entity, ())):
            if (callee, kind) in watched:
                continue
            callers = {one: sure for one, sure in known.callers[callee].items() if (one, kind) in measured}
            bad = {
                sufferers[one]: sure * unexplained[one] for one, sure in callers.items() if one in sufferers
            }
            good = sum(sure * (1 - known.moved(one, kind)) for one, sure in callers.items())
            rivals = min(len(known.callees[signals.entities[one]]) for one in bad)
            prior = p.unseen * (p.hidden if (callee, kind) in measured else 1) / rivals
            # A change to the callee is worth two votes, as where a call is measured.
            first, chance = _voted(bad, good - 2 * observed.changed.get(callee, 0), prior, signals, p)
            chance *= 1 - known.moved(callee, kind)
            yield Inference(callee, kind, first, chance, outside=(callee, kind) in measured)


def _other_reason(entity: str, kind: str, known: Lookup, observed: Observed) -> Floats:
    """Its own strain or change, or a callee that shows trouble."""
    reasons = [known.moved(one, kind, *OUTAGES) * sure for one, sure in known.callees.get(entity, {}).items()]
    reasons.append(known.moved(entity, *kinds.STRAINS, kinds.DOWN))
    return np.asarray(np.maximum(np.max(reasons, axis=0), observed.changed.get(entity, 0)))


def _hosts(known: Lookup, observed: Observed, structure: Structure, p: Parameters) -> Iterator[Inference]:
    """Each workload votes on a node or zone, by whether its replicas there suffer more than the others."""
    signals, window = known.signals, observed.window
    for kind in SYMPTOMS:
        votes: dict[str, dict[int, Floats]] = defaultdict(dict)
        against: Counter[str] = Counter()
        for (entity, name), signal in known.index.items():
            span = int(signals.surprise[:, signal].round(DIGITS).argmax())
            if (
                name != kind
                or (row := observed.moves.rows[signals.positions[span, signal]]) not in window.replicas
            ):
                continue
            members, each = window.replicas[row]
            start, end, *_ = observed.moves.spans[span]
            moved = np.fmax(
                (means(each[:, start:end]) - means(each[:, :start])) * signals.sign[span, signal], 0
            )
            for host in (host for host, hosted in structure.hosted.items() if entity in hosted):
                here = np.array([one.instance in structure.pods.get(host, ()) for one in members])
                if here.any() and not here.all():
                    contrast = max(1 - moved[~here].mean() / (moved[here].mean() + TINY), 0)
                    votes[host][signal] = contrast * signals.abnormal[:, signal]
                    against[host] += contrast < 1 / 2**2
        for host, bad in votes.items():
            first, chance = _voted(bad, against[host], p.unseen * p.hidden, signals, p)
            yield Inference(host, kind, first, chance)


def _zones(known: Lookup, structure: Structure, measured: Measured, p: Parameters) -> Iterator[Inference]:
    """Each node votes on its zone, by whether it shows more than the nodes of other zones."""
    signals = known.signals
    for zone, nodes in structure.zones.items():
        others = structure.machines - nodes - structure.zones.keys()
        for kind in dict.fromkeys(name for entity, name in known.index if entity in nodes):
            elsewhere = [known.index[one, kind] for one in others if (one, kind) in known.index]
            usual = signals.relative[:, elsewhere].sum(axis=1) / max(len(others), 1)
            own = [known.index[one, kind] for one in sorted(nodes) if (one, kind) in known.index]
            bad = {
                one: signals.abnormal[:, one] * np.clip(2 - 2 * usual / signals.relative[:, one], 0, 1)
                for one in own
            }
            good = sum(1 - known.moved(one, kind) for one in nodes if (one, kind) in measured)
            yield Inference(zone, kind, *_voted(bad, good, p.unseen, signals, p))


def _voted(
    bad: Mapping[int, Floats], good: Floats | float, prior: Floats | float, signals: Signals, p: Parameters
) -> tuple[int, Floats]:
    """The plainest sufferer's signal, and the chance that a place which they share is behind it.

    `bad` has the chance that each signal suffers for no other reason, and `good` counts those that are well.
    Each further one that suffers at the same time would otherwise be a coincidence.
    """
    first = max(bad, key=lambda one: (bad[one] * signals.surprise[:, one]).max().round(DIGITS))
    together = sum(chance * signals.timing[:, one, first] for one, chance in bad.items())
    odds = logit(prior) - np.log(p.coincidence) * np.maximum(together - 1, 0) - p.vote * good
    return first, expit(odds) * bad[first]


def _extended(signals: Signals, found: list[Inference]) -> Signals:
    """Each is a copy of its source, placed before the alert."""
    count = len(signals.entities)
    order, added = np.array([*range(count), *(one.source for one in found), count]), slice(count, -1)
    arrays = {one.name: getattr(signals, one.name) for one in fields(signals)}
    copied = {
        name: array[..., order][:, order] if array.ndim > 2 else array[..., order]
        for name, array in arrays.items()
        if name not in ("entities", "symptoms")
    }
    chances = np.stack([one.chance for one in found], axis=1)
    for name in ("surprise", "abnormal", "evidence", "largest", "record"):
        copied[name][:, added] *= chances
    copied["kinds"][added] = [kinds.NAMES.index(one.kind) for one in found]
    copied["inferred"][added], copied["outside"][:, added] = True, [one.outside for one in found]
    return replace(signals, entities=[*signals.entities, *(one.entity for one in found)], **copied)
