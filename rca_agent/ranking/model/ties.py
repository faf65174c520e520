"""How the entities of two signals are related."""

from dataclasses import dataclass

import numpy as np

from rca_agent.discovery.arrays import Floats, Mask
from rca_agent.ranking.evidence.kinds import TRAFFIC
from rca_agent.ranking.model.signals import Question, Signals
from rca_agent.ranking.model.structure import Structure, likeliest_ways
from rca_agent.ranking.parameters import Parameters

_CERTAIN = 0.99


@dataclass(frozen=True)
class Ties:
    """The chance that the entity of one signal is so related to that of another."""

    same: Mask
    serves: Floats  # at any remove
    unmapped: Floats  # either serves the other, though the map does not show it
    believed: Floats  # `serves`, given that both moved at once, unless a declared call speaks against it
    hosts: Floats  # it, or something that serves it
    runs_on: Floats


def ties(
    signals: Signals, structure: Structure, question: Question, measured: set[tuple[str, str]], p: Parameters
) -> Ties:
    names = list(dict.fromkeys(signals.entities))
    members = [*({name} for name in names), set(question.entities)]
    same = np.array([[not one.isdisjoint(other) for other in members] for one in members])

    def square(ways: Floats) -> Floats:
        """The alert leads to nothing."""
        return np.vstack([ways, np.zeros(len(members))])

    known = [[structure.map.completeness.get(name, 0.0) for name in group] for group in members]
    complete = np.array([sum(group) / max(len(group), 1) for group in known])
    machine = np.array([bool(group) and group <= structure.machines for group in members])
    # A topology that falls into pieces says nothing of calls between them, unless their loads would.
    piece = np.array(
        [max((structure.pieces.get(name, -1) for name in group), default=-1) for group in members]
    )
    apart = (piece[:, None] != piece) & (np.minimum.outer(piece, piece) >= 0)
    loaded = np.array([any((name, TRAFFIC) in measured for name in group) for group in members])
    apart &= ~np.outer(loaded, loaded)
    watched = np.array([bool(group) and group <= structure.watched for group in members])
    seen = np.where(watched, complete, np.sqrt(np.outer(complete, complete)) * ~apart)
    unmapped = p.stray + (p.unmapped - p.stray) * (1 - seen)
    serves = square(likeliest_ways(structure.steps, names, question.entities))
    serves[same[-1]] *= serves[same[-1]] > _CERTAIN  # alerts are set where users are

    hosts: Floats = np.outer(machine, ~machine) * np.float64(p.unmapped)
    below = hosts
    if structure.placement:
        guests = [structure.guests.get(name, set()) for name in (*names, "")]
        hosts = np.array([[float(not own.isdisjoint(group)) for group in members] for own in guests])
        steps = [(node, guest, 1.0) for node in names for guest in structure.guests.get(node, ())]
        steps = [step for step in steps if step[:2] not in structure.calls]
        below = square(likeliest_ways([*structure.steps, *steps], names, question.entities))
        below = np.maximum(below, unmapped / 2) * np.array([bool(own) for own in guests])[:, None]
    unmapped *= np.outer(~machine, ~machine) * (1 - serves.T)
    believed = serves / (serves + p.coincidence * (1 - serves)) * (piece < 0)
    owners = np.array([*map(names.index, signals.entities), len(names)])
    at = np.ix_(owners, owners)
    chances = serves, unmapped, believed, np.maximum(hosts, p.hidden * below), hosts.T
    return Ties(same[at], *(one.astype(np.float32)[at] for one in chances))
