"""Learns calls from past incidents: an entity that suffered from a fault depends on its cause."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from connectors.context import Intervention
from rca_agent.discovery.dependency import LIKELY, Dependency, Pair

_CONFIRMED, _UNCONFIRMED = 0.9, 0.25  # how probable one incident makes a dependency
_MAX_UNCONFIRMED = 0.6  # such answers rest on the map, so repeating them must not make it sure
_KEPT_AFTER_CHANGE = 0.6  # the weight of an incident from before a rollout at either end

_Search = Callable[[str, Callable[[Dependency], bool]], set[str]]
"""Returns an entity and all that it reaches over the calls that pass a test."""


def with_interventions(
    calls: Mapping[Pair, Dependency], interventions: Iterable[Intervention], changed_at: Mapping[str, float]
) -> dict[Pair, Dependency]:
    """Raise the confidence of the calls that past incidents have shown, and add the missing ones."""
    if not (interventions := list(interventions)):
        return dict(calls)
    likely = {pair: one for pair, one in calls.items() if one.confidence >= LIKELY}
    made_by = defaultdict(list)
    for call in likely.values():
        made_by[call.caller].append(call)

    def reached(start: str, passable: Callable[[Dependency], bool]) -> set[str]:
        """Importing NetworkX for this search would add 15 MB to each of the daemon's processes."""
        found, frontier = {start}, {start}
        while frontier:
            frontier = {one.callee for entity in frontier for one in made_by[entity] if passable(one)} - found
            found |= frontier
        return found

    shown: dict[Pair, dict[float, Intervention]] = defaultdict(dict)  # the alerts of an incident count once
    for incident in interventions:
        if caller := _direct_caller(incident, likely, reached):
            shown[caller, incident.cause][incident.time] = incident

    result = dict(calls)
    for pair, by_time in shown.items():
        incidents = by_time.values()
        one = calls.get(pair) or Dependency(*pair, confidence=0)
        if one.basis != "learned":
            continue
        changed = max(changed_at.get(end, 0) for end in pair)
        doubts = {True: 1.0, False: 1.0}
        for incident in incidents:
            probability = _CONFIRMED if incident.confirmed else _UNCONFIRMED
            doubts[incident.confirmed] *= 1 - probability * (
                _KEPT_AFTER_CHANGE if changed > incident.time else 1
            )
        guessed = max(one.confidence, min(1 - (1 - one.confidence) * doubts[False], _MAX_UNCONFIRMED))
        confidence = round(min(1 - (1 - guessed) * doubts[True], 0.99), 3)
        confirmed = sum(incident.confirmed for incident in incidents)
        result[pair] = replace(
            one,
            basis="incident" if confirmed or pair not in likely else "learned",
            confidence=confidence,
            reasons=(_reason(len(incidents), confirmed), *one.reasons),
        )
    return result


def _reason(count: int, confirmed: int) -> str:
    incidents = "1 incident" if count == 1 else f"{count} incidents"
    return f"the callee caused the caller's trouble in {incidents} ({confirmed or 'none'} confirmed)"


def _direct_caller(incident: Intervention, calls: Mapping[Pair, Dependency], reached: _Search) -> str | None:
    """Return the entity that calls the cause directly, or None if the map already explains the incident."""
    victim, cause = incident.victim, incident.cause
    suffering = {victim, *incident.suffering} - {cause}
    # A learned call that the trouble did not take explains nothing.
    below = reached(victim, lambda one: one.basis != "learned" or one.callee in suffering)
    if callers := [entity for entity in below if (entity, cause) in calls]:
        return callers[0] if len(callers) == 1 else None
    # A caller may also bring down its callee.
    if victim in reached(cause, lambda one: one.basis != "learned" or incident.overload):
        return None

    def leads_on(one: Dependency) -> bool:
        """The two directions of a learned link are rival guesses, so only the likelier one is followed."""
        back = calls.get((one.callee, one.caller), one)
        return one.callee in below and one.confidence >= back.confidence

    last = [entity for entity in below & suffering if reached(entity, leads_on) & suffering == {entity}]
    return last[0] if len(last) == 1 else victim
