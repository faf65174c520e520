"""Score the hypotheses "this entity was at fault in that span, and the fault spread from there".

Step 4 of docs/concepts/ranking.md has the formulas.
"""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from connectors.arrays import Floats, Indices, Mask
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.deviations import Deviations
from rca_agent.ranking.model import harm, priors, signs
from rca_agent.ranking.model.faults import fault_odds
from rca_agent.ranking.model.hidden_callees import hidden_callee_chance, unscraped_callees
from rca_agent.ranking.model.mechanisms import Mechanisms
from rca_agent.ranking.model.observations import Observations
from rca_agent.ranking.model.propagation import LOAD, OUTAGES, RESOURCES, SYMPTOMS
from rca_agent.ranking.model.signals import ALERT, Signals, abnormal
from rca_agent.ranking.model.structure import Structure
from rca_agent.ranking.model.terms import Terms
from rca_agent.ranking.parameters import LONGEST_PATH, MIN_INCIDENT, TINY, Parameters


@dataclass(frozen=True)
class Hypotheses:
    entities: list[str]
    terms: Terms  # (spans, entities)
    prior: Floats  # (spans, entities): log odds that are not fitted
    unmeasured: Terms  # (spans,): of "the cause is not measured"
    spans: Floats  # and its log odds that are not fitted
    trouble: Terms  # of "something is wrong", but for the term that the best suspect gives
    unseen: (
        Floats  # (spans, entities): the chance that it only passes on the trouble of a callee out of sight
    )
    suffering: Floats  # (spans, entities): the chance that its symptoms are another's doing
    unscraped: dict[str, list[str]]  # callees that have stopped reporting, by caller
    owner: Indices  # of each signal but the alert, into `entities`
    unexplained: Floats  # (spans, signals): the share of each that nothing outside its entity explains
    reach: Floats  # (spans, signals): the chance that it leads to the alert
    reach_others: Floats  # (spans, entities, further alerts): the same for those, times their timing
    influence: Floats  # (spans, cause, effect)
    signs: Floats  # (spans, signals, signs)
    faults: Floats  # (spans, entities, faults): the odds of each entry of the table

    def signals_of(self, entity: str) -> Indices:
        return np.flatnonzero(self.owner == (self.entities.index(entity) if entity in self.entities else -1))


def hypotheses(
    observations: Observations, signals: Signals, links: Mechanisms, spans: Floats, p: Parameters
) -> Hypotheses:
    """Compute the terms for each span and entity. `spans` has the prior log odds of each span."""
    window, deviations, question = observations.window, observations.deviations, observations.question
    entities = list(dict.fromkeys(signals.entities))
    owner = np.array([*map(entities.index, signals.entities)], np.intp)
    owns = np.vstack([owner[:, None] == np.arange(len(entities)), np.zeros(len(entities), bool)])

    def strongest(values: Floats) -> Floats:
        """Reduce (spans, signals) to (spans, entities) by each entity's maximum."""
        return np.asarray((values[:, :, None] * owns).max(axis=1))

    asked = np.array([*(entity in question.entities for entity in signals.entities), False])
    # Any cause of the alert, measured or not, would show in the symptoms of the alerting entity.
    restating_kinds = (*SYMPTOMS, kinds.BACKLOG) if question.kind == kinds.BACKLOG else SYMPTOMS
    restating = asked & signals.of_kind(*restating_kinds) & (question.row is not None)
    evidence = np.where(restating, np.clip(signals.evidence - p.noise, 0, p.noise), signals.evidence)
    unexplained = _unexplained(signals, links, restating, p)
    influence = np.maximum(links.between, links.within)
    reach = _reach(influence, ALERT) if question.entities else np.eye(len(owns))[[ALERT] * len(spans)]
    reach = reach * signals.volume ** np.where(signals.of_kind(kinds.LATENCY), 1 / 2, 1)
    others = np.zeros((len(spans), len(entities), len(question.symptoms)))
    for signal in set(signals.symptoms.tolist()) - {ALERT}:
        leads = _reach(influence, signal) * signals.abnormal * signals.timing[:, :, signal]
        others[:, :, signals.symptoms == signal] = strongest(leads)[:, :, None]
    # A signal that does not lead to the alert, or moves at another time, is a coincidence.
    arrives: Floats = np.ones((len(reach), len(entities)))
    connected = arrives
    if question.entities:
        arrives = p.stray_call + (1 - p.stray_call) * strongest(reach)
        connected = np.maximum(strongest(reach) / (strongest(signals.abnormal) + TINY), p.stray_call)
    is_load, strength = signals.of_kind(*LOAD), signals.score * signals.abnormal
    relevant = np.sqrt(signals.timing[:, :, ALERT]) * (connected @ owns.T)
    relevant *= np.where(signals.of_kind(kinds.TRAFFIC, kinds.FEWER), p.load_weight, 1)
    measures_symptoms = not observations.measured.kinds.isdisjoint(SYMPTOMS)
    matters = (
        harm.unless_harmless(signals, influence, p) if measures_symptoms and not question.entities else 1
    )
    relevant *= matters
    # A fall in load is no evidence, unless a backlog grows behind it.
    stalled = (influence * signals.of_kind(kinds.BACKLOG)).max(axis=2)
    suspicious = unexplained * np.where(is_load & (signals.sign < 0), stalled, 1)
    incriminating = suspicious * relevant
    victims = (_victims(signals, links.between, influence, owns) * (strength * relevant)[:, None]).sum(axis=2)
    alert = _alert(signals, deviations, question.row, asked, window.step, p)
    # A fault in a span in which the target did not move is not the cause of the alert.
    timely = spans + np.log(abnormal(alert, p)) * bool(question.entities)
    if question.row is None:
        alert = np.maximum(alert - p.noise, 0)
    # Further alerts count as far as any one fault could explain them along with the first.
    # They are far from independent, so it is the ratio of their numbers that counts.
    explained = 1 + others.sum(axis=2)
    missed = 2 * np.log(np.minimum(explained / (explained * arrives).max(initial=1), 1))

    shown = signs.by_signal(signals, links.between, unexplained, owns, observations, p)
    stopped = strongest(signals.abnormal * signals.of_kind(*OUTAGES) * (1 - unexplained))
    seen = signs.by_entity(shown * np.expand_dims(matters, -1), owns, entities, stopped, observations, p)
    faults = fault_odds(seen, p)
    recent = -np.log((len(window.times) - deviations.starts) / MIN_INCIDENT)
    late = -priors.lateness(deviations, question, p)
    terms = {
        "own_evidence": np.log1p((evidence * incriminating) @ owns),
        "peer_evidence": np.log1p((signals.largest * matters) @ owns) * (not question.entities),
        "novelty": strongest(signals.novelty * incriminating),
        "victims": np.log1p(victims * connected),
        "fault_fit": np.log1p(faults.sum(axis=2) * connected),
        "inferred": -strongest(signals.abnormal * signals.inferred) / (strongest(signals.abnormal) + TINY),
        "reach": np.log(arrives) + missed,
        "alert": alert[:, None] + 0 * arrives,
        "recency": recent[:, None] + 0 * arrives,
        "late_onset": late[:, None] + 0 * arrives,
        "change": seen[:, :, signs.CHANGES].max(axis=2),
    }
    in_time = signals.abnormal * np.maximum(signals.order[:, :, ALERT], p.stray_call)
    prior = (
        priors.of_entities(window, entities, {*compress(signals.entities, signals.inferred)}, question, p)
        + priors.of_known_faults(observations.faults, entities, deviations, p)
        + timely[:, None]
        + np.log(strongest(in_time * (p.hidden_fault + (1 - p.hidden_fault) * unexplained)) + TINY)
    )
    one: Floats = np.ones(())
    if question.row is None:
        trouble = {"untargeted_bias": one} | harm.terms(signals, spans, measures_symptoms, p)
    else:
        # The deviation of a target of unknown kind is counted once, in the term `target_score`.
        itself = (signals.positions == signals.positions[:, [ALERT]]) & signals.of_kind(kinds.UNKNOWN)
        loud = np.log1p((evidence * relevant * ~itself).sum(axis=1)) * np.sqrt(abnormal(alert + spans, p))
        trouble = {
            "target_bias": one,
            "target_score": np.log1p((alert + spans).max(initial=0)),
            "total_evidence": loud.max(),
        }
    structure = observations.structure or Structure()
    unscraped = unscraped_callees(window, structure, entities)
    calm = 1 - strongest(signals.abnormal * suspicious * ~signals.of_kind(*SYMPTOMS))
    calm *= (1 - terms["change"]) * strongest(signals.abnormal * harm.is_harm(signals))
    return Hypotheses(
        entities,
        terms,
        prior,
        {"unmeasured": np.ones_like(alert), "alert": alert, "recency": recent, "late_onset": late},
        spans if question.row is None else timely,
        trouble,
        calm * hidden_callee_chance(entities, structure, unscraped, p),
        strongest(signals.abnormal * signals.of_kind(*SYMPTOMS) * (1 - unexplained)),
        unscraped,
        owner,
        unexplained,
        reach,
        others,
        influence,
        shown,
        faults,
    )


def _unexplained(signals: Signals, links: Mechanisms, restating: Mask, p: Parameters) -> Floats:
    """Return (spans, signals): the share of each signal that nothing outside its entity explains.

    Load explains the resources that follow it, and other signals inherit what explains the rest of their
    entity. Delays seldom become failures, but failures that come with a delay are its timeouts.
    """
    explained = np.maximum(links.between.max(axis=1), links.elsewhere * restating)
    follows = np.outer(signals.of_kind(*LOAD), signals.of_kind(*RESOURCES))
    timeouts = np.outer(signals.of_kind(kinds.LATENCY), signals.of_kind(kinds.ERRORS))
    within = links.within / np.where(timeouts, np.float32(p.crossing), 1)
    for _ in range(2):  # from load to a delay, and from that to its timeouts
        explained = np.maximum(explained, (within * np.where(follows, 1, explained[:, :, None])).max(axis=1))
    return np.asarray(np.maximum(1 - explained, 0))


def _reach(influence: Floats, goal: int) -> Floats:
    """Return (spans, signals): the largest product of probabilities on a path to the goal."""
    reach = np.zeros(influence.shape[:2], np.float32)
    reach[:, goal] = 1
    for _ in range(LONGEST_PATH):
        reach = np.maximum(reach, (influence * reach[:, None, :]).max(axis=2))
    return reach


def _victims(signals: Signals, between: Floats, influence: Floats, owns: Mask) -> Floats:
    """Return (spans, entities, signals): the probability that an entity accounts for another's signal.

    It may do so directly or, for a symptom, through one other victim. The indirect way is capped by its best
    direct one.
    """
    direct = np.zeros((len(between), *owns.T.shape), np.float32)
    for entity, own in enumerate(owns.T):
        direct[:, entity] = between[:, own].max(axis=1)
    indirect = np.minimum(
        direct @ (influence * signals.of_kind(*SYMPTOMS)), direct.max(axis=2, keepdims=True)
    )
    return np.asarray(np.maximum(direct, indirect) * ~owns.T)


def _alert(
    signals: Signals, deviations: Deviations, row: int | None, asked: Mask, step: float, p: Parameters
) -> Floats:
    """Return the target's anomaly score in each span, or in one that begins a little later.

    For an alert with only labels, it is that of the strongest signal that they fit.
    """
    if row is not None:
        later = (deviations.starts - deviations.starts[:, None]) * step
        alike = (later >= 0) & (later <= p.lag_seconds) & (deviations.ends == deviations.ends[:, None])
        return np.asarray((deviations.score[:, deviations.position(row)] * alike).max(axis=1))
    return np.asarray((signals.score * asked).max(axis=1))
