"""Each suspect as a Cause: its evidence, its path, its changes and its share of the alert."""

from itertools import islice

from connectors.context import Change
from rca_agent.ranking.evidence.changes import timeliness
from rca_agent.ranking.explanation.diagnosis import diagnose
from rca_agent.ranking.explanation.effects import explained_symptoms
from rca_agent.ranking.explanation.paths import Stop, path_from
from rca_agent.ranking.explanation.view import IncidentView
from rca_agent.ranking.model.posterior import Suspect
from rca_agent.ranking.parameters import EVEN_ODDS, MAX_CAUSES, MAX_CONFIDENCE, MAX_EVIDENCE
from rca_agent.ranking.reporting.checks import diagnosis_of
from rca_agent.ranking.reporting.evidence import EvidenceBuilder
from rca_agent.ranking.reporting.kubernetes_names import KubernetesNames
from rca_agent.report.model import RIVAL, Cause, Link


def causes_of(incident: IncidentView, builder: EvidenceBuilder) -> tuple[list[Cause], list[int]]:
    """Return the causes, and the rows that their paths pass through."""
    observations, (first, *others) = incident.ranking.observations, incident.ranking.posterior.suspects
    window = observations.window
    target = [] if window.target is None else [window.series[window.target].name]
    suspects = [first, *islice((one for one in others if _stands_out(one, incident)), MAX_CAUSES - 1)]
    causes, steps, objects = [], [], KubernetesNames(observations, [one.entity for one in suspects])
    for suspect in suspects:
        origin, *more = incident.rows_of(suspect)
        evidence, diagnosed = [builder.of_suspect(origin)], diagnose(suspect, incident)
        telling = builder.if_moved(diagnosed.row) if diagnosed.row is not None else None
        end = evidence[0].ended  # what began after that is another fault
        during = (one for one in map(builder.if_moved, more) if one and (end is None or one.onset < end))
        unique = {(one.series, one.movement): one for one in (*evidence, *filter(None, [telling]), *during)}
        stops = path_from(suspect, incident) if target else []
        steps += [stop.row for stop in stops]
        links = _links(evidence[0].series, stops, builder)
        causes.append(
            Cause(
                suspect.entity,
                evidence[0].series,
                round(min(suspect.confidence, MAX_CONFIDENCE), 2),
                [evidence[0].series, *(link.effect for link in links)],
                [*evidence, *islice(unique.values(), 1, MAX_EVIDENCE)],
                links,
                _changes(suspect, incident),
                suspect.independent,
                round(suspect.share, 2) if suspect.share and target else None,
                [*dict.fromkeys([*target, *explained_symptoms(suspect, incident)])],
                diagnosis_of(suspect.entity, diagnosed, [telling or evidence[0], *unique.values()], objects),
            )
        )
    return causes, list(dict.fromkeys(steps))


def _stands_out(suspect: Suspect, incident: IncidentView) -> bool:
    if suspect.share is not None:
        return round(suspect.share, 2) > 0
    own = incident.ranking.hypotheses.signals_of(suspect.entity)
    if incident.ranking.signals.inferred[own].all():
        return suspect.confidence >= RIVAL
    # Noise looks like an anomaly in some span, so an unlikely suspect needs a clearer one.
    least = incident.p.noise * (1 if suspect.confidence >= RIVAL / 2 else 2)
    return bool((incident.ranking.signals.score[:, own] > least).any())


def _changes(suspect: Suspect, incident: IncidentView) -> list[Change]:
    """Return the changes that count in the suspect's score."""
    observations = incident.ranking.observations
    onset = observations.window.times[observations.deviations.starts[[suspect.span]]]
    changes = observations.changes.get(suspect.entity, [])
    return [one for one in changes if timeliness(one, onset, observations.window, incident.p)[0] >= EVEN_ODDS]


def _links(start: str, stops: list[Stop], builder: EvidenceBuilder) -> list[Link]:
    """Turn stops into links, and cut out any loop that passes a series twice."""
    names: list[str] = [start]
    links: list[Link] = []
    for stop in stops:
        if (name := builder.name(stop.row)) in names:
            del links[names.index(name) :], names[names.index(name) + 1 :]
        else:
            links.append(Link(names[-1], name, stop.basis, stop.lag, stop.weight, stop.confidence))
            names.append(name)
    return links
