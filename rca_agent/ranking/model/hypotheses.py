"""The terms of each hypothesis "this entity has been at fault since that onset"."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from rca_agent.discovery.arrays import Floats, Indices, Mask
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.moves import MIN_INCIDENT, Moves
from rca_agent.ranking.evidence.samples import RECENT_SAMPLES
from rca_agent.ranking.model.mechanisms import LOAD, RESOURCES, SYMPTOMS, Mechanisms
from rca_agent.ranking.model.signals import Question, Signals
from rca_agent.ranking.parameters import Parameters
from rca_agent.window.window import Window

TERMS = ("own", "victims", "resource", "reach", "alert", "change", "nothing_wrong", "unmeasured")
_LONGEST_WAY = 5  # mechanisms in a row; one spans any number of calls
_HALF_HOUR, _SPIKE = 1800.0, 0.25
_TINY = 1e-9


@dataclass(frozen=True)
class Hypotheses:
    alerted: bool  # there is a series to account for
    entities: list[str]
    terms: Floats  # (onsets, entities, TERMS)
    prior: Floats  # (onsets, entities): log odds that are not fitted
    others: Floats  # (2, TERMS): "the cause is not measured" and "nothing is wrong"
    owner: Indices  # of each signal but the alert, into `entities`
    new: Floats  # (onsets, signals): the share of each that nothing outside its entity explains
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
        return np.asarray((values[:, :, None] * owns).max(axis=1))

    alerting = np.array([*(entity in question.entities for entity in signals.entities), False])
    explained = links.between.max(axis=1)
    if question.row is not None:  # any cause of the alert would show in its entity's symptoms
        explained = np.maximum(explained, links.unseen * (alerting & signals.of_kind(*SYMPTOMS)))
    new = _new(explained, signals, links, p)
    origin = strongest(signals.abnormal * (p.hidden + (1 - p.hidden) * new))

    # What does not lead to the alert, or keeps another time, is a coincidence and counts for no one.
    influence, reach = np.maximum(links.between, links.within), np.zeros_like(new)
    reach[:, -1] = 1
    leads: Floats = np.ones((len(new), len(entities)))
    alert: Floats = np.zeros(len(new))
    arrives = leads
    if question.entities:
        for _ in range(_LONGEST_WAY):
            reach = np.maximum(reach, (influence * reach[:, None, :]).max(axis=2))
        reach *= signals.volume ** np.where(signals.of_kind(kinds.LATENCY), 0.5, 1)
        arrives = p.stray + (1 - p.stray) * strongest(reach)
        leads = np.maximum(strongest(reach) / (strongest(signals.abnormal) + _TINY), p.stray)
        alert = _alert(signals, moves, question.row, alerting, window.step, p)
    relevant = np.sqrt(signals.timing[:, :, -1]) * (leads @ owns.T)
    relevant *= np.where(signals.of_kind(*LOAD), p.load, 1)
    counts = new * relevant * (~signals.of_kind(*LOAD) | (signals.sign > 0))
    explains = np.zeros((len(entities), *new.shape))
    np.maximum.at(explains, owner, links.between[:, :-1].transpose(1, 0, 2))
    further = (explains.transpose(1, 0, 2) @ (influence * signals.of_kind(*SYMPTOMS))).transpose(1, 0, 2)
    explains = (
        np.maximum(explains, np.minimum(further, explains.max(axis=2, keepdims=True))) * ~owns.T[:, None]
    )

    terms = {
        "own": np.log1p((signals.evidence * counts) @ owns),
        "victims": np.log1p(
            (explains * signals.surprise * signals.abnormal * relevant).sum(axis=2).T * leads
        ),
        "resource": strongest(
            signals.surprise * signals.abnormal * counts * _grave(signals, moves, question)
        ),
        "reach": np.log(arrives),
        "alert": alert[:, None],
        "change": np.array([changed.get(one, np.zeros(len(new))) for one in entities]).T,
    }
    table, others = np.zeros((*leads.shape, len(TERMS))), np.zeros((2, len(TERMS)))
    for name, values in terms.items() if entities else ():
        table[:, :, TERMS.index(name)] = values
    others[0, [TERMS.index("unmeasured"), TERMS.index("alert")]] = 1, alert.max()
    others[1, TERMS.index("nothing_wrong")] = 1
    prior = _prior(window, entities, question, p) + np.log(origin + _TINY)
    prior += _onset_prior(moves, window.step, question)[:, None]
    return Hypotheses(question.row is not None, entities, table, prior, others, owner, new, reach, influence)


def _new(explained: Floats, signals: Signals, links: Mechanisms, p: Parameters) -> Floats:
    """Resources that follow load are no news. Other signals inherit what explains their entity's.

    Delays seldom become failures, but failures that come with a delay are its timeouts.
    """
    follows = np.outer(signals.of_kind(*LOAD), signals.of_kind(*RESOURCES))
    timeouts = np.outer(signals.of_kind(kinds.LATENCY), signals.of_kind(kinds.ERRORS))
    within = links.within / np.where(timeouts, p.crossing, 1)
    for _ in range(2):  # from load to a delay, and from that to its timeouts
        explained = np.maximum(explained, (within * np.where(follows, 1, explained[:, :, None])).max(axis=1))
    return np.asarray(np.maximum(1 - explained, 0))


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


def _prior(window: Window, entities: list[str], question: Question, p: Parameters) -> Floats:
    """An entity that is known only through probes, or only by the symptom that alerts, is no suspect."""
    restated = window.target is not None and (
        question.kind in (*SYMPTOMS, kinds.UNKNOWN) or "alertname" in window.series[window.target].labels
    )
    asked = window.series[window.target or 0].name if restated else None
    own = Counter(one.entity for one in window.series if not one.probe and one.name != asked)
    searched = len(question.entities or own)
    # Among a handful of series a coincidence is rare, and among thousands of entities it is the rule.
    odds = np.log1p(np.sqrt(p.crowd) / len(window.series)) - np.log1p(searched / p.crowd)
    return np.array([odds if entity in own else -np.inf for entity in entities])


def _onset_prior(moves: Moves, step: float, question: Question) -> Floats:
    """People ask soon after a fault. With no alert, two rows may be one spike that a rate has smeared."""
    spike = (moves.lengths == MIN_INCIDENT) & (question.row is None)
    return np.asarray(np.log(np.where(spike, _SPIKE, 1)) - np.log1p(moves.lengths * step / _HALF_HOUR))


def _grave(signals: Signals, moves: Moves, question: Question) -> Mask:
    """What is a fault in itself: strain, and symptoms unless an alert is made of them. A delay must last."""
    strain = signals.of_kind(*kinds.STRAINS)
    if question.row is not None:
        return strain
    lasted = (moves.lengths >= RECENT_SAMPLES * moves.hold)[:, None]
    return np.asarray(strain | signals.of_kind(kinds.ERRORS) | (signals.of_kind(kinds.LATENCY) & lasted))
