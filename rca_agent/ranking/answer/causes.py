"""Each suspect as a Cause: its evidence, its path, its changes and its share of the alert."""

from dataclasses import replace
from itertools import islice

from connectors.context import Change
from rca_agent.ranking.answer.exhibits import Exhibits
from rca_agent.ranking.answer.incident import Incident
from rca_agent.ranking.answer.paths import Stop, path_from
from rca_agent.ranking.answer.shares import passed_on
from rca_agent.ranking.evidence.changes import timeliness
from rca_agent.ranking.evidence.kinds import LATENCY
from rca_agent.ranking.model.posterior import EVEN_ODDS, Suspect
from rca_agent.ranking.model.signals import ALERT
from rca_agent.report.model import Cause, Link

MAX_CAUSES, MAX_EVIDENCE = 5, 4
_SUREST, _UNSURE = 0.99, 0.7  # the second for a cause of only a small part of the alert
_A_PART = 0.25  # of the alert, that makes a second cause


def causes_of(incident: Incident, exhibits: Exhibits) -> tuple[list[Cause], list[int]]:
    """The causes, and the rows that their paths pass."""
    ranking = incident.ranking
    abnormal = ranking.signals.abnormal[:, :ALERT].max(axis=0) > EVEN_ODDS
    first, *others = ranking.posterior.suspects
    others = [one for one in others if abnormal[ranking.hypotheses.owner == one.number].any()]
    causes, steps, suspects = [], [], [first, *others[: MAX_CAUSES - 1]]
    for suspect in suspects:
        origin, *more = incident.signals_of(suspect)
        evidence = [exhibits.of_suspect(incident.row_of(origin, suspect.onset))]
        moved = (exhibits.if_moved(incident.row_of(signal, suspect.onset)) for signal in more)
        end = evidence[0].ended  # what began after that is another fault
        during = (one for one in moved if one and (end is None or one.onset < end))
        unique = {(one.series, one.movement): one for one in (*evidence, *during)}
        stops = [] if ranking.observed.window.target is None else path_from(origin, suspect.onset, incident)
        steps += [stop.row for stop in stops]
        links = _links(evidence[0].series, stops, exhibits)
        causes.append(
            Cause(
                suspect.entity,
                evidence[0].series,
                round(min(suspect.confidence, _SUREST), 2),
                [evidence[0].series, *(link.effect for link in links)],
                [*evidence, *islice(unique.values(), 1, MAX_EVIDENCE)],
                links,
                _changes(suspect, incident),
                suspect.independent,
            )
        )
    return _with_shares(causes, suspects, incident, exhibits), list(dict.fromkeys(steps))


def _changes(suspect: Suspect, incident: Incident) -> list[Change]:
    """Those that count in its score."""
    observed = incident.ranking.observed
    onset = observed.window.times[[observed.moves.split(suspect.onset)]]
    changes = observed.changes.get(suspect.entity, [])
    return [one for one in changes if timeliness(one, onset, observed.window)[0] >= EVEN_ODDS]


def _links(start: str, stops: list[Stop], exhibits: Exhibits) -> list[Link]:
    """A series that the way passes twice is told once."""
    names: list[str] = [start]
    links: list[Link] = []
    for stop in stops:
        if (name := exhibits.name(stop.row)) in names:
            del links[names.index(name) :], names[names.index(name) + 1 :]
        else:
            links.append(Link(names[-1], name, stop.basis, support=stop.confidence))
            names.append(name)
    return links


def _with_shares(
    causes: list[Cause], suspects: list[Suspect], incident: Incident, exhibits: Exhibits
) -> list[Cause]:
    """What an entity on the first cause's path adds is its own fault, or as likely a queue's amplifying."""
    first, *others = causes
    if (passed := passed_on(suspects[0], incident)) is None:
        return causes
    shares = {one.entity: passed_on(one, incident) for one in suspects[1:]}
    if first.entity not in incident.ranking.observed.question.entities:  # which would restate the alert
        first = replace(first, share=round(passed, 2))
    added = {}
    for entity in dict.fromkeys(map(exhibits.entity_of, first.path)):
        if (share := shares.get(entity)) is not None:
            added[entity], passed = share - passed, max(share, passed)
    for number, cause in enumerate(others):
        if added.get(cause.entity, 0) >= _A_PART:
            confidence = max(cause.confidence, round(first.confidence * added[cause.entity] / 2, 2))
            others[number] = replace(cause, confidence=confidence, share=round(added[cause.entity], 2))
        elif cause.independent and (share := shares[cause.entity]):
            others[number] = replace(cause, share=round(share, 2))
    # Only delays add up well enough to doubt a cause by its share.
    if first.share is not None and first.share < _A_PART and incident.ranking.signals.of_kind(LATENCY)[ALERT]:
        first = replace(first, confidence=min(first.confidence, _UNSURE))
        others = [replace(one, confidence=min(one.confidence, first.confidence)) for one in others]
    return [first, *sorted(others, key=lambda cause: -cause.confidence)]
