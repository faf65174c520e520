"""The terms of each hypothesis "this entity has been at fault since that onset".

Step 4 of docs/ranking.md has the formulas.
"""

from dataclasses import dataclass

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.moves import Moves
from rca_agent.ranking.evidence.samples import RECENT_SAMPLES, TINY
from rca_agent.ranking.model import priors
from rca_agent.ranking.model.mechanisms import Mechanisms
from rca_agent.ranking.model.propagation import LOAD, RESOURCES, SYMPTOMS
from rca_agent.ranking.model.signals import ALERT, Question, Signals
from rca_agent.ranking.parameters import Parameters
from rca_agent.window.window import Window

TERMS = ("own", "victims", "resource", "reach", "alert", "change", "nothing_wrong", "unmeasured")
_LONGEST_PATH = 5  # mechanisms in a row; one spans any number of calls


@dataclass(frozen=True)
class Hypotheses:
    alerted: bool  # there is a series to account for
    entities: list[str]
    terms: Floats  # (onsets, entities, TERMS)
    prior: Floats  # (onsets, entities): log odds that are not fitted
    others: Floats  # (2, TERMS): "the cause is not measured" and "nothing is wrong"
    owner: Indices  # of each signal but the alert, into `entities`
    unexplained: Floats  # (onsets, signals): the share of each that nothing outside its entity explains
    reach: Floats  # (onsets, signals): the chance that it leads to the alert
    influence: Floats  # (onsets, cause, effect)


def hypotheses(
    window: Window,
    moves: Moves,
    signals: Signals,
    links: Mechanisms,
    question: Question,
    changed: dict[str, Floats],
    p: Parameters,
) -> Hypotheses:
    entities = list(dict.fromkeys(signals.entities))
    owner = np.array([*map(entities.index, signals.entities)], np.intp)
    owns = np.vstack([owner[:, None] == np.arange(len(entities)), np.zeros(len(entities), bool)])

    def strongest(values: Floats) -> Floats:
        """From (onsets, signals) to (onsets, entities)."""
        return np.asarray((values[:, :, None] * owns).max(axis=1))

    alerting = np.array([*(entity in question.entities for entity in signals.entities), False])
    # Any cause of the alert, measured or not, would show in the symptoms of the alerting entity.
    restating = alerting & signals.of_kind(*SYMPTOMS) & (question.row is not None)
    evidence = np.where(restating, np.clip(signals.evidence - p.noise, 0, p.noise), signals.evidence)
    unexplained = _unexplained(signals, links, restating, p)
    influence = np.maximum(links.between, links.within)
    reach = _reach(signals, influence, question)
    # What does not lead to the alert, or keeps another time, is a coincidence and counts for no one.
    arrives: Floats = np.ones((len(reach), len(entities)))
    connected = arrives
    if question.entities:
        arrives = p.stray + (1 - p.stray) * strongest(reach)
        connected = np.maximum(strongest(reach) / (strongest(signals.abnormal) + TINY), p.stray)
    is_load, strength = signals.of_kind(*LOAD), signals.surprise * signals.abnormal
    relevant = np.sqrt(signals.timing[:, :, ALERT]) * (connected @ owns.T) * np.where(is_load, p.load, 1)
    if not question.entities and any(kinds.role(one) in SYMPTOMS for one in window.series):
        relevant *= _unless_harmless_load(signals, influence)
    incriminating = unexplained * relevant * (~is_load | (signals.sign > 0))
    victims = (_victims(signals, links.between, influence, owns) * (strength * relevant)[:, None]).sum(axis=2)
    alert = _alert(signals, moves, question.row, alerting, window.step, p)

    terms = {
        "own": np.log1p((evidence * incriminating) @ owns),
        "victims": np.log1p(victims * connected),
        "resource": strongest(strength * incriminating * _is_fault_in_itself(signals, moves, question)),
        "reach": np.log(arrives),
        "alert": alert[:, None],
        "change": np.array([changed.get(one, np.zeros(len(reach))) for one in entities]).T,
    }
    table, others = np.zeros((*arrives.shape, len(TERMS))), np.zeros((2, len(TERMS)))
    for name, values in terms.items() if entities else ():
        table[:, :, TERMS.index(name)] = values
    others[0, [TERMS.index("unmeasured"), TERMS.index("alert")]] = 1, alert.max()
    others[1, TERMS.index("nothing_wrong")] = 1
    prior = (
        priors.of_entities(window, entities, question, p)
        + priors.of_onsets(moves, window.step, question)[:, None]
        + np.log(strongest(signals.abnormal * (p.hidden + (1 - p.hidden) * unexplained)) + TINY)
    )
    alerted = question.row is not None
    return Hypotheses(alerted, entities, table, prior, others, owner, unexplained, reach, influence)


def _unexplained(signals: Signals, links: Mechanisms, restating: Mask, p: Parameters) -> Floats:
    """Load explains the resources that follow it. Other signals inherit what explains their entity's.

    Delays seldom become failures, but failures that come with a delay are its timeouts.
    """
    explained = np.maximum(links.between.max(axis=1), links.elsewhere * restating)
    follows = np.outer(signals.of_kind(*LOAD), signals.of_kind(*RESOURCES))
    timeouts = np.outer(signals.of_kind(kinds.LATENCY), signals.of_kind(kinds.ERRORS))
    within = links.within / np.where(timeouts, np.float32(p.crossing), 1)
    for _ in range(2):  # from load to a delay, and from that to its timeouts
        explained = np.maximum(explained, (within * np.where(follows, 1, explained[:, :, None])).max(axis=1))
    return np.asarray(np.maximum(1 - explained, 0))


def _reach(signals: Signals, influence: Floats, question: Question) -> Floats:
    """The largest product of chances on a path to the alert, times the share of it that the volume allows."""
    reach = np.zeros_like(signals.surprise)
    reach[:, ALERT] = 1
    if not question.entities:
        return reach
    for _ in range(_LONGEST_PATH):
        reach = np.maximum(reach, (influence * reach[:, None, :]).max(axis=2))
    return np.asarray(reach * signals.volume ** np.where(signals.of_kind(kinds.LATENCY), 0.5, 1))


def _unless_harmless_load(signals: Signals, influence: Floats) -> Floats:
    """With no alert, more load and the resources that follow it count only as far as anything suffers."""
    harm = (signals.abnormal * signals.of_kind(*SYMPTOMS, kinds.DOWN)).max(axis=1, keepdims=True)
    is_load = signals.of_kind(*LOAD)
    follows_load = (influence * is_load[:, None]).max(axis=1) * signals.of_kind(*RESOURCES)
    return np.asarray(1 - (1 - harm) * np.maximum(is_load, follows_load))


def _victims(signals: Signals, between: Floats, influence: Floats, owns: Mask) -> Floats:
    """(onsets, entities, signals): the chance that an entity accounts for a signal of another.

    It may do so directly, or for a symptom through one other victim, though no more surely than for any.
    """
    direct = np.zeros((len(between), *owns.T.shape), np.float32)
    for entity, own in enumerate(owns.T):
        direct[:, entity] = between[:, own].max(axis=1)
    indirect = np.minimum(
        direct @ (influence * signals.of_kind(*SYMPTOMS)), direct.max(axis=2, keepdims=True)
    )
    return np.asarray(np.maximum(direct, indirect) * ~owns.T)


def _alert(
    signals: Signals, moves: Moves, row: int | None, alerting: Mask, step: float, p: Parameters
) -> Floats:
    """By onset, or a little after. For an alert with only labels, the strongest signal that they fit."""
    if row is not None:
        later = (moves.lengths[:, None] - moves.lengths) * step
        return np.asarray(
            (moves.surprise[:, moves.position(row)] * ((later >= 0) & (later <= p.lag))).max(axis=1)
        )
    return np.asarray(np.maximum(signals.surprise * alerting - p.noise, 0).max(axis=1))


def _is_fault_in_itself(signals: Signals, moves: Moves, question: Question) -> Mask:
    """Strain is, and so are symptoms unless an alert is made of them. A delay must have lasted."""
    strain = signals.of_kind(*kinds.STRAINS)
    if question.row is not None:
        return strain
    lasted = (moves.lengths >= RECENT_SAMPLES * moves.hold)[:, None]
    return np.asarray(strain | signals.of_kind(kinds.ERRORS) | (signals.of_kind(kinds.LATENCY) & lasted))
