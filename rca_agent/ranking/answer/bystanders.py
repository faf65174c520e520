"""What is abnormal beside the first cause: its victims, and the anomalies that are set aside."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from connectors.arrays import Mask
from rca_agent.ranking.answer.exhibits import Exhibits
from rca_agent.ranking.model.posterior import Suspect
from rca_agent.ranking.model.signals import ALERT
from rca_agent.ranking.model.structure import Structure, likeliest_chances
from rca_agent.ranking.parameters import DIGITS, EVEN_ODDS, FELT, MOST_UNRELATED
from rca_agent.ranking.reading.effects import effects_of
from rca_agent.ranking.reading.incident import Incident
from rca_agent.report.model import MAX_AFFECTED, RIVAL, Cause, Evidence, Unrelated

_TOO_LITTLE = "too little else bears it out as a cause"


def bystanders(
    suspect: Suspect, causes: list[Cause], incident: Incident, exhibits: Exhibits
) -> tuple[list[Evidence], list[Unrelated]]:
    first, effects = causes[0], effects_of(suspect, incident)
    rivals = [cause for cause in causes if cause is first or cause.confidence >= RIVAL]
    passed = {exhibits.entity_of(series) for series in first.path}
    spared = {cause.entity for cause in rivals} | {
        exhibits.entity_of(s) for cause in rivals for s in cause.path
    }
    affected: list[Evidence] = []
    unrelated: list[Unrelated] = []
    asked = incident.ranking.observed.question.entities
    weaker = "it explains less of what is seen" if asked else "nothing ties it to the cause"
    apart = {cause.entity for cause in causes if cause is first or cause.independent}

    def has_room(signal: int) -> bool:
        return len(affected) < MAX_AFFECTED if effects[signal] > FELT else len(unrelated) < MOST_UNRELATED

    for signal, evidence in _most_unusual(incident, exhibits, apart, effects > FELT, has_room):
        victim = effects[signal] > FELT or evidence.entity in passed
        if victim and evidence.onset >= first.evidence[0].onset:
            affected.append(evidence)
        elif evidence.entity not in spared and _lasted(evidence):
            reason = (
                "it began before the cause did"
                if victim
                else _why(signal, evidence, incident, exhibits, weaker)
            )
            unrelated.append(Unrelated(evidence, reason))
    return affected[:MAX_AFFECTED], unrelated[:MOST_UNRELATED]


def most_unusual(incident: Incident, exhibits: Exhibits, reason: str | None) -> list[Unrelated]:
    """Where no cause is named. The best suspect leads the list.

    Without a `reason` that holds for all, each gets its own.
    """
    entities = np.array([*incident.ranking.signals.entities, ""])
    target = incident.ranking.observed.window.target
    asked = None if target is None else exhibits.name(target)
    found = _most_unusual(
        incident,
        exhibits,
        set(),
        np.isin(entities, [one.entity for one in incident.ranking.posterior.suspects[:1]]),
    )
    others = (
        Unrelated(evidence, reason or _why(signal, evidence, incident, exhibits, _TOO_LITTLE))
        for signal, evidence in found
        if evidence.series != asked and _lasted(evidence)
    )
    return list(islice(others, MOST_UNRELATED))


def _most_unusual(
    incident: Incident,
    exhibits: Exhibits,
    skipped: set[str],
    preferred: Mask,
    wanted: Callable[[int], bool] = lambda _: True,
) -> Iterator[tuple[int, Evidence]]:
    """One signal of each entity that has a clear one: the preferred first, then the strongest."""
    signals, done = incident.ranking.signals, set(skipped)
    for signal in np.lexsort((-signals.surprise.max(axis=0).round(DIGITS), ~preferred)).tolist():
        is_clear = signals.abnormal[:, signal].max() > EVEN_ODDS and not signals.inferred[signal]
        if is_clear and (entity := signals.entities[signal]) not in done:
            row = incident.row_of(signal, int(signals.surprise[:, signal].round(DIGITS).argmax()))
            if not wanted(signal):
                done.add(entity)
            elif evidence := exhibits.if_moved(row):
                done.add(entity)
                yield signal, evidence


def _lasted(evidence: Evidence) -> bool:
    """A few spikes in a series that nothing points to are not worth a line."""
    return evidence.measure != "peak"


def _why(signal: int, evidence: Evidence, incident: Incident, exhibits: Exhibits, otherwise: str) -> str:
    """Why it is not the cause of the alert, judged at its own span."""
    signals, observed = incident.ranking.signals, incident.ranking.observed
    entity, asked = signals.entities[signal], observed.question.entities
    if not asked:
        return "it was over by the time asked about" if evidence.ended else otherwise
    span = int(signals.surprise[:, signal].round(DIGITS).argmax())
    symptom = None if (target := observed.window.target) is None else exhibits.if_moved(target)
    if symptom and (evidence.onset - symptom.onset).total_seconds() > max(
        incident.p.lag, observed.window.step
    ):
        return "it began after the series asked about had moved"
    if signals.timing[span, signal, ALERT] < FELT:
        return "it does not keep time with the alert"
    structure = observed.structure or Structure()
    hosted = [(entity, workload, 1.0) for workload in structure.hosted.get(entity, ())]
    steps = structure.steps_from([entity, *structure.hosted.get(entity, ())])
    if likeliest_chances([*steps, *hosted], [entity], asked)[0, -1] < FELT:
        return "no known or learned path leads from it to the alert"
    return otherwise
