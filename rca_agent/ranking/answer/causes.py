"""Each suspect as a Cause: its evidence, its path, its changes and its share of the alert."""

from itertools import islice

from connectors.context import Change
from rca_agent.ranking.answer.advice import diagnosis_of
from rca_agent.ranking.answer.exhibits import Exhibits
from rca_agent.ranking.answer.kubernetes_names import KubernetesNames
from rca_agent.ranking.evidence.changes import timeliness
from rca_agent.ranking.model.posterior import Suspect
from rca_agent.ranking.parameters import EVEN_ODDS, MOST_CAUSES, MOST_EVIDENCE, SUREST
from rca_agent.ranking.reading.diagnosis import diagnose
from rca_agent.ranking.reading.effects import explained_symptoms
from rca_agent.ranking.reading.incident import Incident
from rca_agent.ranking.reading.paths import Stop, path_from
from rca_agent.report.model import RIVAL, Cause, Link


def causes_of(incident: Incident, exhibits: Exhibits) -> tuple[list[Cause], list[int]]:
    """The causes, and the rows that their paths pass."""
    observed, (first, *others) = incident.ranking.observed, incident.ranking.posterior.suspects
    window = observed.window
    target = [] if window.target is None else [window.series[window.target].name]
    suspects = [first, *islice((one for one in others if _stands_out(one, incident)), MOST_CAUSES - 1)]
    causes, steps, objects = [], [], KubernetesNames(observed, [one.entity for one in suspects])
    for suspect in suspects:
        origin, *more = incident.rows_of(suspect)
        evidence, diagnosed = [exhibits.of_suspect(origin)], diagnose(suspect, incident)
        telling = exhibits.if_moved(diagnosed.row) if diagnosed.row is not None else None
        end = evidence[0].ended  # what began after that is another fault
        during = (one for one in map(exhibits.if_moved, more) if one and (end is None or one.onset < end))
        unique = {(one.series, one.movement): one for one in (*evidence, *filter(None, [telling]), *during)}
        stops = path_from(suspect, incident) if target else []
        steps += [stop.row for stop in stops]
        links = _links(evidence[0].series, stops, exhibits)
        causes.append(
            Cause(
                suspect.entity,
                evidence[0].series,
                round(min(suspect.confidence, SUREST), 2),
                [evidence[0].series, *(link.effect for link in links)],
                [*evidence, *islice(unique.values(), 1, MOST_EVIDENCE)],
                links,
                _changes(suspect, incident),
                suspect.independent,
                round(suspect.share, 2) if suspect.share and target else None,
                [*dict.fromkeys([*target, *explained_symptoms(suspect, incident)])],
                diagnosis_of(suspect.entity, diagnosed, [telling or evidence[0], *unique.values()], objects),
            )
        )
    return causes, list(dict.fromkeys(steps))


def _stands_out(suspect: Suspect, incident: Incident) -> bool:
    if suspect.share is not None:
        return round(suspect.share, 2) > 0
    own = incident.ranking.hypotheses.signals_of(suspect.entity)
    if incident.ranking.signals.inferred[own].all():
        return suspect.confidence >= RIVAL
    # Noise passes for a move in one span or another, so one with no chance to speak of must be plainer.
    least = incident.p.noise * (1 if suspect.confidence >= RIVAL / 2 else 2)
    return bool((incident.ranking.signals.surprise[:, own] > least).any())


def _changes(suspect: Suspect, incident: Incident) -> list[Change]:
    """Those that count in its score."""
    observed = incident.ranking.observed
    onset = observed.window.times[observed.moves.starts[[suspect.span]]]
    changes = observed.changes.get(suspect.entity, [])
    return [one for one in changes if timeliness(one, onset, observed.window, incident.p)[0] >= EVEN_ODDS]


def _links(start: str, stops: list[Stop], exhibits: Exhibits) -> list[Link]:
    """A series that the way passes twice is told once."""
    names: list[str] = [start]
    links: list[Link] = []
    for stop in stops:
        if (name := exhibits.name(stop.row)) in names:
            del links[names.index(name) :], names[names.index(name) + 1 :]
        else:
            links.append(Link(names[-1], name, stop.basis, stop.lag, stop.weight, stop.confidence))
            names.append(name)
    return links
