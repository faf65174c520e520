"""Estimate the probability that one signal causes another, from the map and their kinds, sizes and timing.

Arrays of pairs are (spans, cause, effect). Step 3 of docs/concepts/ranking.md has the formula.
"""

from dataclasses import dataclass
from itertools import repeat

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence.kinds import BACKLOG, DOWN, ERRORS, LATENCY, STRAINS, TRAFFIC, UNKNOWN
from rca_agent.ranking.model import propagation
from rca_agent.ranking.model.inventory import Inventory
from rca_agent.ranking.model.observations import Observations
from rca_agent.ranking.model.propagation import OUTAGES, SYMPTOMS, WAITING
from rca_agent.ranking.model.question import Question
from rca_agent.ranking.model.relations import Relations, relations
from rca_agent.ranking.model.signals import ALERT, Signals
from rca_agent.ranking.model.structure import Structure
from rca_agent.ranking.parameters import TINY, Parameters


@dataclass(frozen=True)
class Mechanisms:
    between: Floats  # signals of two entities
    within: Floats  # signals of one
    elsewhere: Floats  # (spans, 1): the chance that the alerting entity's symptoms are not its own doing


def mechanisms(signals: Signals, observations: Observations, p: Parameters) -> Mechanisms:
    """Calls on the map explain first. A node, and then a call that the map lacks, explain what is left."""
    structure, question, measured = (
        observations.structure or Structure(),
        observations.question,
        observations.measured,
    )
    related, ratio = relations(signals, structure, question, measured, p), _size_ratios(signals, p)
    match = _match(signals, ratio, question, p)
    within = match * propagation.within_entity(signals, p) * related.same
    within *= 1 - _held_by_requests(signals, within)[:, :, None]
    match *= ~related.same
    as_strong = np.minimum(signals.score[:, :, None] / np.maximum(signals.score, p.noise)[:, None], 1)

    def explained_by_own(*kinds: str) -> Floats:
        return np.asarray((within * as_strong * signals.of_kind(*kinds)[:, None]).max(axis=1))

    strained = explained_by_own(DOWN, *STRAINS)

    def left_by(chances: Floats) -> Floats:
        return np.asarray(1 - np.maximum(chances.max(axis=1), strained))[:, None]

    upward = _upward(signals, measured, as_strong, p)
    upward[:, related.same[ALERT] & signals.of_kind(BACKLOG)] *= ~signals.of_kind(BACKLOG)
    downward = np.maximum(
        related.serves.T * propagation.to_callees(signals), related.runs_on * propagation.to_node(signals)
    )
    # Moving together corroborates a call less where a far likelier one explains the same effect.
    likeliest = (match * related.serves * upward).max(axis=1, keepdims=True)
    outdone = np.maximum(likeliest - 2 * related.serves, 0)
    serves = np.maximum(related.serves, related.corroborated * (1 - outdone))
    by_calls = match * np.maximum(serves * upward, downward)
    # A symptom that the entity's own CPU could explain is only half attributed to others.
    by_calls *= 1 - (explained_by_own("cpu") * signals.of_kind(*SYMPTOMS))[:, None] / 2

    starving = _starvation(signals, 1 - strained, structure, measured)[:, :, None]
    by_nodes = match * related.hosts * propagation.from_node(signals, p) * starving * left_by(by_calls)
    mapped = np.maximum(
        np.maximum(by_calls, by_nodes), match * propagation.between_machines(signals, structure, p)
    )

    unmapped = (
        related.unmapped * _direction(signals, related, ratio, p) * _rarity(signals, structure, measured, p)
    )
    supposed = np.maximum(unmapped, related.corroborated)
    by_others = match * supposed * upward * left_by(mapped)
    elsewhere = _elsewhere(signals, related, structure, question, p)
    return Mechanisms(mapped + (1 - mapped) * by_others, within, elsewhere)


def _held_by_requests(signals: Signals, within: Floats) -> Floats:
    """Return (spans, signals): the probability that a rise in memory is only what waiting requests hold.

    Such memory follows its entity's delay and rises by under half its share. It is no cause of that delay.
    """
    held = np.outer(signals.of_kind(LATENCY), signals.of_kind("memory"))
    smaller = 1 - np.minimum(2 * signals.relative[:, None] / signals.relative[:, :, None], 1)
    return np.asarray((within * held * smaller).max(axis=1) * (1 - signals.exhausted))


def _elsewhere(
    signals: Signals, related: Relations, structure: Structure, question: Question, p: Parameters
) -> Floats:
    """Return (spans, 1): the probability that the alerting entity's symptoms are not its own fault.

    It is at fault itself only as far as its callees are known and have stayed healthy.
    """
    complete = (
        structure.map.completeness.get(one, 0) * (one in structure.traced or one in structure.components)
        for one in question.entities
    )
    callees = related.serves[:, ALERT] * ~related.same[:, ALERT] * signals.of_kind(*SYMPTOMS, *OUTAGES)
    suffered = np.maximum.accumulate((signals.abnormal**p.sharpening * callees).max(axis=1))
    return np.asarray(np.maximum(1 - min(complete, default=0), suffered))[:, None]


def _size_ratios(signals: Signals, p: Parameters) -> Floats:
    """Return how much more a cause moved than an effect, each as a share of its level.

    Failures compare only as shares of all requests. No queue amplifies those, so their ratio counts more.
    """
    with np.errstate(over="ignore"):
        ratio = np.clip(
            signals.relative[:, :, None] / signals.relative[:, None], 1 / p.max_deviation, p.max_deviation
        )
    shares = signals.is_share[:, :, None] & signals.is_share[:, None]
    return np.where(signals.of_kind(ERRORS), np.where(shares, ratio**p.failure_power, 1), ratio)


def _match(signals: Signals, ratio: Floats, question: Question, p: Parameters) -> Floats:
    """Return how well a cause suits an effect in size, sign and timing, however their entities are related.

    A part moves by a larger share than the whole that it moves, unless a queue amplifies it into symptoms.
    """
    sized = propagation.comparable_in_size(signals)
    sized[:, ALERT] &= question.row is not None
    tail = np.where(signals.of_kind(*SYMPTOMS), np.float32(p.amplification), 1)
    size = np.where(sized, np.minimum(ratio, 1) ** tail, 1)
    # Microseconds explain no seconds.
    size *= np.fmin(p.max_gain * signals.seconds[:, :, None] / (signals.seconds[:, None] + TINY), 1)
    opposed = signals.of_kind(TRAFFIC)[:, None] & (signals.sign[:, :, None] != signals.sign[:, None, :])
    opposed &= ~signals.of_kind(ERRORS, UNKNOWN, BACKLOG)
    return np.asarray(signals.abnormal[:, :, None] * signals.timing * signals.order * size * ~opposed)


def _upward(signals: Signals, measured: Inventory, as_strong: Floats, p: Parameters) -> Floats:
    """Return the probability that each signal spreads to a caller's, by their kinds.

    Series of unknown kind are alike only if they are one metric, and are not assumed to amplify.
    """
    unknown = signals.of_kind(UNKNOWN)[:, None]
    chances = propagation.to_callers(signals, measured, p) * np.where(unknown, as_strong, 1)
    chances[unknown & unknown.T & (signals.metric[:, :, None] != signals.metric[:, None])] *= p.crossing
    return np.asarray(chances)


def _direction(signals: Signals, related: Relations, ratio: Floats, p: Parameters) -> Floats:
    """Return the probability that the cause is the callee, given that a call which the map lacks joins two.

    Between like symptoms, a fault mostly runs from the one that moved more to the one that is known to lead
    to the alert. It never runs from the alerting entity, since alerts are set on what users call.
    """
    leads = p.on_the_path ** np.maximum(related.serves[:, ALERT], related.same[:, ALERT])
    odds = ratio * leads / leads[:, None]
    either_way = np.where(signals.of_kind(*SYMPTOMS, *WAITING), np.float32(1 / 2), 1)[:, None]
    chances = np.where(propagation.same_symptom(signals), odds / (1 + odds), either_way)
    chances *= np.minimum(signals.volume[:, :, None] / (signals.volume[:, None] + TINY), 1)
    return np.asarray(np.where(related.same[ALERT], 1, chances) * ~related.same[:, [ALERT]])


def _rarity(signals: Signals, structure: Structure, measured: Inventory, p: Parameters) -> Floats:
    """Return a factor for each cause. An entity calls few of the unmapped ones, whose resources often move
    by chance.
    """
    everyone = measured.entities - structure.machines
    strangers = len(everyone) - sum(map(structure.map.completeness.get, everyone, repeat(0.0)))
    share = np.float32(min(1, p.typical_callees / max(strangers, 1)))
    return np.where(signals.of_kind(*SYMPTOMS, *OUTAGES), 1, share)[:, None]


def _starvation(signals: Signals, unexplained: Floats, structure: Structure, measured: Inventory) -> Floats:
    """Return (spans, signals): for a node's signals, how far its workloads confirm that it is starved.

    It is certain once half of those with measured symptoms suffer. With none measured, it is a half.
    """
    hurt = signals.abnormal * unexplained * signals.of_kind(*SYMPTOMS, *OUTAGES)
    entities, chances = np.array([*signals.entities, ""]), np.ones_like(hurt)
    for node in set(signals.entities) & (structure.machines | structure.hosted.keys()):
        hosted = structure.hosted.get(node) or measured.entities - structure.machines
        watched = sum(any((one, kind) in measured for kind in SYMPTOMS) for one in hosted)
        suffering = sum(hurt[:, entities == one].max(axis=1) for one in hosted & set(signals.entities))
        chances[:, entities == node] = np.reshape(
            np.minimum((2 * suffering + 1 / 2) / (watched + 1), 1), (-1, 1)
        )
    return np.asarray(np.maximum(chances, np.maximum(signals.exhausted, signals.inferred)))
