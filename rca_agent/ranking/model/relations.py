"""How the entities of two signals are related."""

from dataclasses import dataclass

import numpy as np

from connectors.arrays import Floats, Mask
from rca_agent.ranking.evidence.kinds import TRAFFIC
from rca_agent.ranking.model.inventory import Inventory
from rca_agent.ranking.model.question import Question
from rca_agent.ranking.model.signals import ALERT, Signals
from rca_agent.ranking.model.structure import Structure, likeliest_chances
from rca_agent.ranking.parameters import MAX_CONFIDENCE, Parameters


@dataclass(frozen=True)
class Relations:
    """For each (cause, effect) pair of signals, the probability of each relation of their entities."""

    same: Mask
    serves: Floats  # the first is called by the second, at any remove
    unmapped: Floats  # either calls the other, though the map does not show it
    corroborated: Floats  # `serves`, given that both moved at once, unless a declared call speaks against it
    hosts: Floats  # the first is the node of the second, or of something that serves it
    runs_on: Floats


def relations(
    signals: Signals, structure: Structure, question: Question, measured: Inventory, p: Parameters
) -> Relations:
    names = list(dict.fromkeys(signals.entities))
    members = [*({name} for name in names), set(question.entities)]
    same = np.eye(len(members), dtype=bool)
    same[ALERT] = same[:, ALERT] = [not one.isdisjoint(question.entities) for one in members]

    def square(ways: Floats) -> Floats:
        """Add the alert's row, which leads to nothing."""
        return np.vstack([ways, np.zeros(len(members))])

    known = [[structure.map.completeness.get(name, 0.0) for name in group] for group in members]
    complete = np.array([sum(group) / max(len(group), 1) for group in known])
    machine = np.array([bool(group) and group <= structure.machines for group in members])
    # A topology that falls into components says nothing of calls between them, unless their loads would.
    component = np.array(
        [max((structure.components.get(name, -1) for name in group), default=-1) for group in members]
    )
    apart = (component[:, None] != component) & (np.minimum.outer(component, component) >= 0)
    loaded = np.array([any((name, TRAFFIC) in measured for name in group) for group in members])
    apart &= ~np.outer(loaded, loaded)
    watched = np.array([bool(group) and group <= structure.traced for group in members])
    seen = np.where(watched, complete, np.sqrt(np.outer(complete, complete)) * ~apart)
    unmapped = p.stray_call + (p.unmapped - p.stray_call) * (1 - seen)
    serves = square(likeliest_chances(structure.steps_from(names), names, question.entities))
    # Alerts are set on what users call, so a learned call to the alerting entity is ignored.
    serves[same[ALERT]] *= serves[same[ALERT]] > MAX_CONFIDENCE

    hosts: Floats = np.outer(machine, ~machine) * np.float64(p.unmapped)
    below = hosts
    if structure.hosted:
        hosted = [structure.hosted.get(name, set()) for name in (*names, "")]
        hosts = np.array([[float(not own.isdisjoint(group)) for group in members] for own in hosted])
        steps = [(node, workload, 1.0) for node in names for workload in structure.hosted.get(node, ())]
        steps = [step for step in steps if step[:2] not in structure.calls]
        onward = structure.steps_from([*names, *(workload for _, workload, _ in steps)])
        below = square(likeliest_chances([*onward, *steps], names, question.entities))
        below = np.maximum(below, unmapped / 2) * np.array([bool(own) for own in hosted])[:, None]
    unmapped *= np.outer(~machine, ~machine) * (1 - serves.T)
    for caller, callee in structure.map.absent:
        unmapped[np.ix_([one == {callee} for one in members], [one == {caller} for one in members])] = 0
    corroborated = serves / (serves + serves.T + p.coincidence * (1 - serves)) * (component < 0)
    owners = np.array([*map(names.index, signals.entities), len(names)])
    at = np.ix_(owners, owners)
    chances = serves, unmapped, corroborated, np.maximum(hosts, p.hidden_fault * below), hosts.T
    return Relations(same[at], *(one.astype(np.float32)[at] for one in chances))
