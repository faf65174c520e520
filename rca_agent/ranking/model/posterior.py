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
from rca_agent.ranking.parameters import DIGITS, EVEN_ODDS, FELT, SURE, TINY, Parameters


@dataclass(frozen=True)
class Suspect:
    entity: str
    span: int  # the likeliest
    confidence: float
    origin: int | None = None  # its disturbed equation, if that explains better than trouble that travelled
    independent: bool = False
    share: float | None = None  # of the target's move


@dataclass(frozen=True)
class Posterior:
    suspects: list[Suspect]  # likeliest first
    unmeasured: float
    nothing_wrong: float
    trouble: float  # the chance that the series show any, whatever is alerting

    def verdict(
        self, question: Question, p: Parameters
    ) -> Literal["cause_found", "cause_unknown", "no_anomaly"]:
        """Between naming a cause and saying that all is well lies a doubt, which is told as one."""
        if self.nothing_wrong >= EVEN_ODDS:
            return "no_anomaly"
        best = self.suspects[0].confidence if self.suspects else 0.0
        if question.entities:
            plain = question.alerting or question.row is None or self.trouble >= p.least_asked_trouble
        else:
            plain = self.trouble >= p.least_trouble and best >= p.least_guess
        worth = best > p.worth_naming * (self.unmeasured + self.nothing_wrong)
        return "cause_found" if plain and worth else "cause_unknown"


def posterior(found: Hypotheses, linear: Disturbances | None, question: Question, p: Parameters) -> Posterior:
    """The equations count as far as they hold, and the knowledge of how trouble travels carries the rest."""
    trouble = float(expit(weighted(trouble_terms(found, linear, p), p)))
    travelled = _travelled(found, p)
    disturbed = _disturbed(linear, found, p) if linear else []
    # That a target disturbed itself says only that no equation leads to its cause.
    itself = [one for one in disturbed if one.origin == 0 and question.row is not None]
    beyond = sum(one.confidence for one in itself) if linear and linear.restating else 0
    disturbed = [one for one in disturbed if one not in itself]
    holding = beyond + sum(one.confidence for one in disturbed if not one.independent)
    # That a target shifted as the equations foretold is evidence of its own, unlike for the loudest series.
    scale = trouble if question.row is None else 1
    parts = defaultdict(list)
    for weight, some in (((1 - holding) * trouble, travelled), (scale, disturbed)):
        for one in some:
            parts[one.entity].append(replace(one, confidence=one.confidence * weight))
    traced = {one.entity for one in travelled if one.confidence > EVEN_ODDS and _is_traced(one, found)}
    suspects = in_order([_joined(own, entity in traced) for entity, own in parts.items()])
    named = sum(one.confidence for one in travelled if not one.independent)
    unmeasured = (1 - holding) * trouble * (1 - named) + beyond
    trouble = (1 - holding) * trouble + holding * scale
    if question.alerting:
        return Posterior(suspects, unmeasured + 1 - trouble, 0.0, trouble)
    return Posterior(suspects, unmeasured, 1 - trouble, trouble)


def _is_traced(suspect: Suspect, found: Hypotheses) -> bool:
    return bool(
        not found.terms["reach"].any()
        or found.reach[suspect.span, found.signals_of(suspect.entity)].max() > SURE
    )


def _joined(hypotheses: list[Suspect], traced: bool) -> Suspect:
    """Of one entity. Trouble `traced` to the alert tells more than an equation, whose share it keeps."""
    likeliest = max(hypotheses, key=lambda one: one.confidence)
    told = replace(likeliest, span=hypotheses[0].span, origin=None) if traced else likeliest
    return replace(told, confidence=sum(one.confidence for one in hypotheses))


def in_order(suspects: list[Suspect]) -> list[Suspect]:
    """The likeliest first, but of sure faults the largest. Other likely ones are further faults."""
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
            replace(one, independent=one.independent and one.confidence > FELT)
            for one in suspects[len(faults) :]
        ),
    ]


def trouble_terms(found: Hypotheses, linear: Disturbances | None, p: Parameters) -> Terms:
    """With no target, the suspects are all that speaks for it. A fault is none the less for having lasted."""
    if "asked" in found.trouble:
        return found.trouble
    scores = weighted(found.terms, p) + found.prior
    carried = (
        linear.terms["effects"] @ _normalised(weighted(linear.terms, p) + linear.prior, np.zeros(()))
        if linear
        else 0.0
    )
    chances = _normalised(scores, np.zeros(()))
    changed = chances.sum(axis=1) @ found.terms["change"].max(axis=1, initial=0)
    return found.trouble | {
        "planned": found.trouble["unharmed"] * changed,
        "best": (scores - p.recent * found.terms["recent"]).max(initial=0),
        "carried": carried * (1 + found.trouble["unharmed"]),
        "clear": chances.sum(axis=0).max(initial=0),
    }


def equation_terms(linear: Disturbances, found: Hypotheses, p: Parameters) -> Terms:
    """They compete with the best case for another entity, apart from the alert, which all share."""
    terms = {name: term for name, term in found.terms.items() if name != "alert"}
    scores = (weighted(terms, p) + found.prior).max(axis=0)
    rivals = [
        scores[~np.isin(found.entities, [one, *linear.restating])].max(initial=0) for one in linear.entities
    ]
    return linear.terms | {"rival": -np.array(rivals), "victim": -_by_origin(found.suffering, linear, found)}


def _by_origin(chances: Floats, linear: Disturbances, found: Hypotheses) -> Floats:
    """From (spans, entities) to the largest for each origin's entity, within the span of the equations."""
    same = np.equal.outer(np.array(found.entities, str), np.array(linear.entities, str))
    return np.asarray(chances[linear.within].max(axis=0) @ same)


def _travelled(found: Hypotheses, p: Parameters) -> list[Suspect]:
    """Given that something is wrong."""
    scores = weighted(found.terms, p) + found.prior
    unmeasured = weighted(found.unmeasured, p) + found.spans
    chances = (_normalised(scores, unmeasured) * (1 - found.unseen)).sum(axis=0)
    if not (order := _likeliest_first(scores)):
        return []
    suspects = [
        Suspect(found.entities[one], int(scores[:, one].argmax()), float(chances[one])) for one in order
    ]
    # Faults with ways of their own to the alert do not compete with each other.
    faulty = expit(
        weighted({name: found.terms[name] for name in ("own", "record", "fault", "change")}, p) - p.apart
    )
    further = {
        one: float(faulty[one.span, number])
        for number, one in zip(order[1:], suspects[1:], strict=True)
        if faulty[one.span, number] > EVEN_ODDS and _is_apart(one, suspects[0], found)
    }
    return _with_further(suspects, further)


def _disturbed(linear: Disturbances, found: Hypotheses, p: Parameters) -> list[Suspect]:
    """Against the chance that the equations do not hold."""
    scores = weighted(equation_terms(linear, found, p), p) + linear.prior
    chances = _normalised(scores, np.zeros(())) * linear.directed
    chances *= 1 - _by_origin(found.unseen, linear, found)
    # A queue that amplifies another's delay looks like a disturbed equation too.
    victims, parts = _by_origin(found.suffering, linear, found) > EVEN_ODDS, defaultdict(list)
    for one in _likeliest_first(scores[None]):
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
        if one is suspects[0] or (one.origin and (one.share or 0) >= p.least_share and not victims[own[0]])
    ]
    first = max(together, key=lambda one: one.share or 0)
    further = {one: 1.0 for one in together if one is not first}
    return _with_further([first, *(one for one in suspects if one is not first)], further)


def _with_further(suspects: list[Suspect], further: dict[Suspect, float]) -> list[Suspect]:
    """Where a further fault is the cause, the first is one too. None is surer than the first."""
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


def _normalised(scores: Floats, rest: Floats) -> Floats:
    return np.asarray(np.exp(scores - logsumexp(np.append(scores, rest))))


def _likeliest_first(scores: Floats) -> list[int]:
    totals = np.logaddexp.reduce(scores, axis=0)
    return [
        one for one in np.argsort(-totals.round(DIGITS), kind="stable").tolist() if np.isfinite(totals[one])
    ]


def _is_apart(one: Suspect, first: Suspect, found: Hypotheses) -> bool:
    """Whether both surely reach the alert in one span, and neither by way of the other."""
    own, firsts = found.signals_of(one.entity), found.signals_of(first.entity)
    reach, influence = found.reach[first.span], found.influence[first.span]
    if min(reach[own].max(), reach[firsts].max()) <= SURE:
        return False
    return bool(max(influence[np.ix_(own, firsts)].max(), influence[np.ix_(firsts, own)].max()) < EVEN_ODDS)
