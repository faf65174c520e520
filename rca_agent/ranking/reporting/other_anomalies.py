"""List the anomalies beside the first cause: those that it explains, and those that are unrelated."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from connectors.arrays import Mask
from rca_agent.ranking.explanation.effects import effects_of
from rca_agent.ranking.explanation.view import IncidentView
from rca_agent.ranking.model.posterior import Suspect
from rca_agent.ranking.model.signals import ALERT
from rca_agent.ranking.model.structure import Structure, likeliest_chances
from rca_agent.ranking.parameters import DIGITS, EVEN_ODDS, MAX_UNRELATED, NOTABLE
from rca_agent.ranking.reporting.evidence import EvidenceBuilder
from rca_agent.report.model import MAX_AFFECTED, RIVAL, Cause, Evidence, Unrelated

_TOO_LITTLE = "too little else bears it out as a cause"


def other_anomalies(
    suspect: Suspect, causes: list[Cause], incident: IncidentView, builder: EvidenceBuilder
) -> tuple[list[Evidence], list[Unrelated]]:
    """Return the evidence of affected entities, and the unrelated anomalies with a reason for each."""
    first, effects = causes[0], effects_of(suspect, incident)
    rivals = [cause for cause in causes if cause is first or cause.confidence >= RIVAL]
    passed = {builder.entity_of(series) for series in first.path}
    spared = {cause.entity for cause in rivals} | {
        builder.entity_of(s) for cause in rivals for s in cause.path
    }
    # An inferred suspect, such as a caller that retries, is shown by another entity's series.
    borrowed = {one.series for cause in causes for one in cause.evidence if one.entity != cause.entity}
    affected: list[Evidence] = []
    unrelated: list[Unrelated] = []
    asked = incident.ranking.observations.question.entities
    weaker = "it explains less of what is seen" if asked else "nothing ties it to the cause"
    apart = {cause.entity for cause in causes if cause is first or cause.independent}

    def has_room(signal: int) -> bool:
        return len(affected) < MAX_AFFECTED if effects[signal] > NOTABLE else len(unrelated) < MAX_UNRELATED

    for signal, evidence in _most_unusual(incident, builder, apart, effects > NOTABLE, has_room):
        victim = effects[signal] > NOTABLE or evidence.entity in passed
        if victim and evidence.onset >= first.evidence[0].onset:
            affected.append(evidence)
        elif evidence.entity not in spared and evidence.series not in borrowed and _lasted(evidence):
            reason = (
                "it began before the cause did"
                if victim
                else _why(signal, evidence, incident, builder, weaker)
            )
            unrelated.append(Unrelated(evidence, reason))
    return affected[:MAX_AFFECTED], unrelated[:MAX_UNRELATED]


def most_unusual(incident: IncidentView, builder: EvidenceBuilder, reason: str | None) -> list[Unrelated]:
    """List the anomalies of a report that names no cause, with the best suspect first.

    Without a `reason` that holds for all, each gets its own.
    """
    entities = np.array([*incident.ranking.signals.entities, ""])
    target = incident.ranking.observations.window.target
    asked = None if target is None else builder.name(target)
    found = _most_unusual(
        incident,
        builder,
        set(),
        np.isin(entities, [one.entity for one in incident.ranking.posterior.suspects[:1]]),
    )
    others = (
        Unrelated(evidence, reason or _why(signal, evidence, incident, builder, _TOO_LITTLE))
        for signal, evidence in found
        if evidence.series != asked and _lasted(evidence)
    )
    return list(islice(others, MAX_UNRELATED))


def _most_unusual(
    incident: IncidentView,
    builder: EvidenceBuilder,
    skipped: set[str],
    preferred: Mask,
    wanted: Callable[[int], bool] = lambda _: True,
) -> Iterator[tuple[int, Evidence]]:
    """Yield one clear signal of each entity with its evidence: the preferred first, then the strongest."""
    signals, done = incident.ranking.signals, set(skipped)
    for signal in np.lexsort((-signals.score.max(axis=0).round(DIGITS), ~preferred)).tolist():
        is_clear = signals.abnormal[:, signal].max() > EVEN_ODDS and not signals.inferred[signal]
        if is_clear and (entity := signals.entities[signal]) not in done:
            row = incident.row_of(signal, int(signals.score[:, signal].round(DIGITS).argmax()))
            if not wanted(signal):
                done.add(entity)
            elif evidence := builder.if_moved(row):
                done.add(entity)
                yield signal, evidence


def _lasted(evidence: Evidence) -> bool:
    """A few spikes in a series that nothing points to are not worth a line."""
    return evidence.measure != "peak"


def _why(
    signal: int, evidence: Evidence, incident: IncidentView, builder: EvidenceBuilder, otherwise: str
) -> str:
    """Say why a signal is not the cause of the alert, judged at its own span."""
    signals, observations = incident.ranking.signals, incident.ranking.observations
    entity, asked = signals.entities[signal], observations.question.entities
    if not asked:
        return "it was over by the time asked about" if evidence.ended else otherwise
    span = int(signals.score[:, signal].round(DIGITS).argmax())
    symptom = None if (target := observations.window.target) is None else builder.if_moved(target)
    if symptom and (evidence.onset - symptom.onset).total_seconds() > max(
        incident.p.lag_seconds, observations.window.step
    ):
        return "it began after the series asked about had moved"
    if signals.timing[span, signal, ALERT] < NOTABLE:
        return "it does not keep time with the alert"
    structure = observations.structure or Structure()
    hosted = [(entity, workload, 1.0) for workload in structure.hosted.get(entity, ())]
    steps = structure.steps_from([entity, *structure.hosted.get(entity, ())])
    if likeliest_chances([*steps, *hosted], [entity], asked)[0, -1] < NOTABLE:
        return "no known or learned path leads from it to the alert"
    return otherwise
