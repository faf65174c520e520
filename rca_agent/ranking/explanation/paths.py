"""Trace the path from a cause to the alert."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rca_agent.discovery.dependency import Dependency
from rca_agent.ranking.evidence.equations import Equations
from rca_agent.ranking.evidence.kinds import NAMES, TRAFFIC, with_part
from rca_agent.ranking.explanation.view import IncidentView
from rca_agent.ranking.model.posterior import Suspect
from rca_agent.ranking.model.structure import Structure, likeliest_path
from rca_agent.ranking.parameters import DIGITS, EVEN_ODDS, VIA_OTHER, VIA_VICTIM
from rca_agent.report.model import Basis


@dataclass(frozen=True)
class Stop:
    row: int
    basis: Basis  # of the step that leads here
    confidence: float | None = None  # of a learned call
    lag: int | None = None  # of an edge between series, in rows
    weight: float | None = None  # and its slope


def path_from(suspect: Suspect, incident: IncidentView) -> list[Stop]:
    """Return the stops after the series where the fault began. The last is the target."""
    if suspect.origin is not None and (equations := incident.ranking.observations.equations):
        return list(_by_equations(suspect.origin, equations, incident))
    return _by_mechanisms(incident.signals_of(suspect)[0], suspect.span, incident)


def _by_equations(origin: int, equations: Equations, incident: IncidentView) -> Iterator[Stop]:
    """Follow, at each step, the child through which most of the effect on the target passes."""
    deviations, passed = incident.ranking.observations.deviations, [origin]
    levels = deviations.level[[*map(deviations.position, equations.rows)]]
    while cause := passed[-1]:
        onward = np.abs(equations.slopes[:, cause] * equations.effects[0])
        onward[passed] = 0
        passed.append(effect := int(onward.argmax()))
        weight = float(f"{equations.slopes[effect, cause] * levels[effect] / levels[cause]:.{DIGITS}g}")
        is_learned = weight and not equations.assumed[effect, cause]
        edge = ("learned", None, int(equations.lags[effect, cause]), weight) if is_learned else ("assumed",)
        yield Stop(int(equations.rows[effect]), *edge)


def _by_mechanisms(signal: int, span: int, incident: IncidentView) -> list[Stop]:
    ranking = incident.ranking
    signals, window = ranking.signals, ranking.observations.window
    assert window.target is not None
    entities = [*signals.entities, window.series[window.target].entity]
    alert, structure = len(signals.entities), ranking.observations.structure or Structure()
    felt = signals.abnormal[span] * signals.of_kind(*with_part("symptom"), NAMES[signals.kinds[alert]])
    # Each entity's most abnormal symptom, of the alert's kind if it has one.
    order = np.lexsort((felt.round(DIGITS), signals.kinds == signals.kinds[alert])).tolist()
    victims = {entities[one]: one for one in order if felt[one] > EVEN_ODDS}

    stops = []
    for cause, effect in pairwise(_mechanisms(signal, span, incident)):
        row = window.target if effect == alert else incident.row_of(effect, span)
        start, end = entities[cause], entities[effect]
        if start == end:
            stops.append(Stop(row, "same_entity"))
        elif ranking.required[cause, effect] or structure.hosts(start, end) or structure.hosts(end, start):
            stops.append(Stop(row, "known"))
        elif ranking.hypotheses.influence[span, cause, effect] == 0:
            stops.append(Stop(row, "assumed"))
        else:
            if start in victims and not felt[cause] and NAMES[signals.kinds[effect]] != TRAFFIC:
                stops.append(Stop(incident.row_of(victims[start], span), "same_entity"))
            passed: list[Dependency] = []
            way = _along_calls(start, end, structure, set(victims), NAMES[signals.kinds[effect]] == TRAFFIC)
            for entity, dependency in way[:-1]:
                passed.append(dependency)
                if entity in victims:
                    stops.append(_stop(incident.row_of(victims[entity], span), passed))
                    passed = []
            stops.append(_stop(row, [*passed, way[-1][1]]) if way else Stop(row, "assumed"))
    return stops


def _mechanisms(signal: int, span: int, incident: IncidentView) -> Iterator[int]:
    """Return the signals on the likeliest path to the alert."""
    found, passed = incident.ranking.hypotheses, [signal]
    alert = len(found.owner)
    while (signal := passed[-1]) != alert:
        onward = (found.influence[span, signal] * found.reach[span]).round(DIGITS + 1)
        onward[passed] = 0
        passed.append(alert if onward[alert] >= onward.max() else int(onward.argmax()))
    return iter(passed)


def _stop(row: int, passed: list[Dependency]) -> Stop:
    """Make one stop of several calls, with the confidence of the least certain."""
    learned = [one.confidence for one in passed if one.basis in ("learned", "incident")]
    return Stop(row, "learned", min(learned)) if learned else Stop(row, "known")


def _along_calls(
    start: str, end: str, structure: Structure, victims: set[str], downward: bool
) -> list[tuple[str, Dependency]]:
    """Return each entity after the start with the call that leads to it, or nothing without a path."""
    near = [step[:2] for step in structure.steps_from([start, end, *structure.hosted.get(start, ())])]
    calls = {(ends[::-1] if downward else ends): structure.calls[ends] for ends in sorted(near)}
    for other in sorted(structure.hosted.get(start, ())):
        calls[start, other] = Dependency(other, start, basis="found")
    steps = [
        (*ends, one.confidence * (VIA_VICTIM if ends[1] in victims else VIA_OTHER))
        for ends, one in calls.items()
    ]
    return [(ends[1], calls[ends]) for ends in pairwise(likeliest_path(steps, start, end))]
