"""Weigh the hypotheses against each other. Step 6 of docs/concepts/ranking.md has the formulas."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import expit, logsumexp

from connectors.arrays import Floats
from rca_agent.ranking.model.disturbances import Disturbances
from rca_agent.ranking.model.hypotheses import Hypotheses
from rca_agent.ranking.model.question import Question
from rca_agent.ranking.model.terms import Terms, weighted
from rca_agent.ranking.parameters import DIGITS, EVEN_ODDS, NOTABLE, SURE, TINY, Parameters


@dataclass(frozen=True)
class Suspect:
    entity: str
    span: int  # the likeliest
    confidence: float
    origin: int | None = None  # its disturbed equation, if that explains better than propagation does
    independent: bool = False
    share: float | None = None  # of the target's move


@dataclass(frozen=True)
class Posterior:
    suspects: list[Suspect]  # likeliest first
    unmeasured: float
    nothing_wrong: float
    trouble: float  # the probability that the series show a fault, whatever is alerting

    def verdict(
        self, question: Question, p: Parameters
    ) -> Literal["cause_found", "cause_unknown", "no_anomaly"]:
        """Name a cause, say that all is well, or say that the evidence lies in between."""
        if self.nothing_wrong >= EVEN_ODDS:
            return "no_anomaly"
        best = self.suspects[0].confidence if self.suspects else 0.0
        if question.entities:
            plain = question.alerting or question.row is None or self.trouble >= p.min_target_trouble
        else:
            plain = self.trouble >= p.min_trouble and best >= p.min_untargeted_confidence
        worth = best > p.min_naming_odds * (self.unmeasured + self.nothing_wrong)
        return "cause_found" if plain and worth else "cause_unknown"


def posterior(
    hypotheses: Hypotheses, linear: Disturbances | None, question: Question, p: Parameters
) -> Posterior:
    """Mix the two families of hypotheses. The equations count as far as they hold, and propagation has the
    rest.
    """
    trouble = float(expit(weighted(trouble_terms(hypotheses, linear, p), p)))
    propagated = _propagated(hypotheses, p)
    disturbed = _disturbed(linear, hypotheses, p) if linear else []
    # A disturbance of the target itself says only that no equation leads to its cause.
    itself = [one for one in disturbed if one.origin == 0 and question.row is not None]
    beyond = sum(one.confidence for one in itself) if linear and linear.restating else 0
    disturbed = [one for one in disturbed if one not in itself]
    holding = beyond + sum(one.confidence for one in disturbed if not one.independent)
    # A target that shifted as predicted is evidence of its own. The loudest series is not.
    scale = trouble if question.row is None else 1
    parts = defaultdict(list)
    for weight, some in (((1 - holding) * trouble, propagated), (scale, disturbed)):
        for one in some:
            parts[one.entity].append(replace(one, confidence=one.confidence * weight))
    traced = {one.entity for one in propagated if one.confidence > EVEN_ODDS and _is_traced(one, hypotheses)}
    suspects = in_order([_joined(own, entity in traced) for entity, own in parts.items()])
    named = sum(one.confidence for one in propagated if not one.independent)
    unmeasured = (1 - holding) * trouble * (1 - named) + beyond
    trouble = (1 - holding) * trouble + holding * scale
    if question.alerting:
        return Posterior(suspects, unmeasured + 1 - trouble, 0.0, trouble)
    return Posterior(suspects, unmeasured, 1 - trouble, trouble)


def _is_traced(suspect: Suspect, hypotheses: Hypotheses) -> bool:
    return bool(
        not hypotheses.terms["reach"].any()
        or hypotheses.reach[suspect.span, hypotheses.signals_of(suspect.entity)].max() > SURE
    )


def _joined(hypotheses: list[Suspect], traced: bool) -> Suspect:
    """Merge the hypotheses about one entity.

    If its fault was `traced` to the alert, that explanation is shown, with the share that the equations
    gave.
    """
    likeliest = max(hypotheses, key=lambda one: one.confidence)
    shown = replace(likeliest, span=hypotheses[0].span, origin=None) if traced else likeliest
    return replace(shown, confidence=sum(one.confidence for one in hypotheses))


def in_order(suspects: list[Suspect]) -> list[Suspect]:
    """Sort by confidence, but put the sure fault with the largest share first, and mark the other likely
    ones.
    """
    suspects = sorted(
        suspects, key=lambda one: (-round(np.log(one.confidence + TINY**2), DIGITS), one.independent)
    )
    if not (faults := [one for one in suspects if one.confidence > EVEN_ODDS]):
        return suspects
    first = max(faults, key=lambda one: (one.share or 0) * (one.confidence >= SURE))
    further = (one for one in faults if one is not first)
    return [
        replace(first, independent=False),
        *(
            replace(one, confidence=min(one.confidence, first.confidence), independent=True)
            for one in further
        ),
        *(
            replace(one, independent=one.independent and one.confidence > NOTABLE)
            for one in suspects[len(faults) :]
        ),
    ]


def trouble_terms(hypotheses: Hypotheses, linear: Disturbances | None, p: Parameters) -> Terms:
    """Return the terms of the log odds that anything is wrong.

    With no target, only the suspects speak for it. Recency is left out, as a lasting fault is still a fault.
    """
    if "target_bias" in hypotheses.trouble:
        return hypotheses.trouble
    log_odds = weighted(hypotheses.terms, p) + hypotheses.prior
    carried = (
        linear.terms["shifted_effects"] @ _normalised(weighted(linear.terms, p) + linear.prior, np.zeros(()))
        if linear
        else 0.0
    )
    chances = _normalised(log_odds, np.zeros(()))
    changed = chances.sum(axis=1) @ hypotheses.terms["change"].max(axis=1, initial=0)
    return hypotheses.trouble | {
        "planned_change": hypotheses.trouble["no_harm"] * changed,
        "best_suspect": (log_odds - p.recency * hypotheses.terms["recency"]).max(initial=0),
        "propagated": carried * (1 + hypotheses.trouble["no_harm"]),
        "margin": chances.sum(axis=0).max(initial=0),
    }


def equation_terms(linear: Disturbances, hypotheses: Hypotheses, p: Parameters) -> Terms:
    """Add the terms by which each origin competes with the best other suspect. The shared `alert` is left
    out.
    """
    terms = {name: term for name, term in hypotheses.terms.items() if name != "alert"}
    log_odds = (weighted(terms, p) + hypotheses.prior).max(axis=0)
    rivals = [
        log_odds[~np.isin(hypotheses.entities, [one, *linear.restating])].max(initial=0)
        for one in linear.entities
    ]
    return linear.terms | {
        "best_rival": -np.array(rivals),
        "is_victim": -_by_origin(hypotheses.suffering, linear, hypotheses),
    }


def _by_origin(chances: Floats, linear: Disturbances, hypotheses: Hypotheses) -> Floats:
    """Reduce (spans, entities) to the maximum for each origin's entity, within the span of the equations."""
    same = np.equal.outer(np.array(hypotheses.entities, str), np.array(linear.entities, str))
    return np.asarray(chances[linear.within].max(axis=0) @ same)


def _propagated(hypotheses: Hypotheses, p: Parameters) -> list[Suspect]:
    """Return the suspects by propagation, with their probabilities given that something is wrong."""
    log_odds = weighted(hypotheses.terms, p) + hypotheses.prior
    unmeasured = weighted(hypotheses.unmeasured, p) + hypotheses.spans
    chances = (_normalised(log_odds, unmeasured) * (1 - hypotheses.unseen)).sum(axis=0)
    if not (order := _likeliest_first(log_odds)):
        return []
    suspects = [
        Suspect(hypotheses.entities[one], int(log_odds[:, one].argmax()), float(chances[one]))
        for one in order
    ]
    # Faults with ways of their own to the alert do not compete with each other.
    faulty = expit(
        weighted(
            {name: hypotheses.terms[name] for name in ("own_evidence", "novelty", "fault_fit", "change")}, p
        )
        - p.independent_fault
    )
    further = {
        one: float(faulty[one.span, number])
        for number, one in zip(order[1:], suspects[1:], strict=True)
        if faulty[one.span, number] > EVEN_ODDS and _is_independent(one, suspects[0], hypotheses)
    }
    return _with_further(suspects, further)


def _disturbed(linear: Disturbances, hypotheses: Hypotheses, p: Parameters) -> list[Suspect]:
    """Return the suspects by disturbed equations, weighed against the chance that the equations fail."""
    log_odds = weighted(equation_terms(linear, hypotheses, p), p) + linear.prior
    chances = _normalised(log_odds, np.zeros(())) * linear.directed
    chances *= 1 - _by_origin(hypotheses.unseen, linear, hypotheses)
    # A queue that amplifies another's delay looks like a disturbed equation too.
    victims, parts = _by_origin(hypotheses.suffering, linear, hypotheses) > EVEN_ODDS, defaultdict(list)
    for one in _likeliest_first(log_odds[None]):
        parts[linear.entities[one], linear.origins[one] == 0].append(one)
    suspects = [
        Suspect(
            entity,
            linear.span,
            float(chances[own].sum()),
            int(linear.origins[own[0]]),
            share=float(linear.shares[own].sum()),
        )
        for (entity, _), own in parts.items()
    ]
    if not suspects or suspects[0].origin == 0:
        return suspects
    together = [
        one
        for one, own in zip(suspects, parts.values(), strict=True)
        if one is suspects[0] or (one.origin and (one.share or 0) >= p.min_share and not victims[own[0]])
    ]
    first = max(together, key=lambda one: one.share or 0)
    further = {one: 1.0 for one in together if one is not first}
    return _with_further([first, *(one for one in suspects if one is not first)], further)


def _with_further(suspects: list[Suspect], further: dict[Suspect, float]) -> list[Suspect]:
    """Mark the `further` suspects as independent faults, none surer than the first.

    The first gains their probability, since it is a cause as well wherever one of them is.
    """
    first, *others = suspects
    first = replace(first, confidence=first.confidence + sum(one.confidence for one in further))
    return [
        first,
        *(
            replace(one, confidence=min(further[one], first.confidence), independent=True)
            if one in further
            else one
            for one in others
        ),
    ]


def _normalised(log_odds: Floats, rest: Floats) -> Floats:
    return np.asarray(np.exp(log_odds - logsumexp(np.append(log_odds, rest))))


def _likeliest_first(log_odds: Floats) -> list[int]:
    totals = np.logaddexp.reduce(log_odds, axis=0)
    return [
        one for one in np.argsort(-totals.round(DIGITS), kind="stable").tolist() if np.isfinite(totals[one])
    ]


def _is_independent(one: Suspect, first: Suspect, hypotheses: Hypotheses) -> bool:
    """Return whether both surely reach the alert in one span, and neither by way of the other."""
    own, firsts = hypotheses.signals_of(one.entity), hypotheses.signals_of(first.entity)
    reach, influence = hypotheses.reach[first.span], hypotheses.influence[first.span]
    if min(reach[own].max(), reach[firsts].max()) <= SURE:
        return False
    return bool(max(influence[np.ix_(own, firsts)].max(), influence[np.ix_(firsts, own)].max()) < EVEN_ODDS)
